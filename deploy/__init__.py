"""What it takes to run feedskew's neighbours. Not part of the installed package."""
