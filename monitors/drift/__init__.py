"""Drift: `forecast` says what a step should look like, `cusum` tests it, `shift` follows it."""
