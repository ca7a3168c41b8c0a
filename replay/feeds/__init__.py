"""Feeds that are generated, not recorded."""
