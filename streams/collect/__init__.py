"""Polling the feeds of accounts on a platform. One file for each platform; no post text is kept."""
