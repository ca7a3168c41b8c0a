"""From a JSON topic that a platform already has to `NAME.impressions`."""
