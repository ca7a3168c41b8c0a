"""HTTP: the server, and its routes."""
