"""The Quix Streams peer, which runs in a virtual environment of its own."""
