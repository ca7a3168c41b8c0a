"""Platforms' own JSON. Each format's file turns records into `Item`s, and keeps no post text."""
