"""Whatever yields impressions without a network."""
