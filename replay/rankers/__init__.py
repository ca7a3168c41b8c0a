"""Rankers. `base.py` has the interface, `batches.py` its data, and `registry.py` the names."""
