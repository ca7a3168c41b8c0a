"""What each command does, one to a file. `feedskew.cli` only declares them."""
