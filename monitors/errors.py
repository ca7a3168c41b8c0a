"""The one exception that users are meant to read."""


class FeedskewError(ValueError):
    """Something the user can put right. The message names the cause and the way out."""
