"""What is on `NAME.impressions`: three shapes of impressions, marks and heartbeats."""
