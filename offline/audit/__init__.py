"""The audit of recorded feeds. `run` names its stages, and each stores tables for the next."""
