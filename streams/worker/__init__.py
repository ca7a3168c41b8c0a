"""The worker. A fetch goes from `transport` through an agent in `app` to an `owner`."""
