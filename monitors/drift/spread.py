"""A step's standard error, made safe to divide by."""

_MEMORY = 0.05


class Spread:
    """A few viewers often happen to agree, and so understate the error, even as 0."""

    def __init__(self, is_count: bool) -> None:
        # A share of viewers is as uncertain as if one of them differed; any other, by a little.
        self._floor = 1 if is_count else 1e-4
        self._usual = 0.0

    def sampling(self, spread: float, viewers: float) -> float:
        """The squared standard error, given the variance over this step's viewers."""
        usual = self._usual or spread
        self._usual = usual + _MEMORY * (spread - usual)
        return max(spread, usual, self._floor / viewers) / viewers
