"""Benchmarks: `make bench`. They are not tests, and CI does not run them."""
