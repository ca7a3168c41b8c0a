"""A step's standard errors, made safe to divide by."""

import numpy as np

from monitors.arrays import Bools, Floats, Ints

_MEMORY = 0.05


def steadied(
    usual: Floats, spread: Floats, viewers: Floats | Ints, is_count: Bools | bool
) -> tuple[Floats, Floats]:
    """The squared standard errors, and the usual spreads for the next step. At first those are 0.

    A few viewers often happen to agree, and so understate the error, even as 0.
    """
    usual = np.where(usual, usual, spread)
    # A share of viewers is as uncertain as if one of them differed; any other, by a little.
    floor = np.where(is_count, 1, 1e-4) / viewers
    sampling = np.maximum(np.maximum(spread, usual), floor) / viewers
    return sampling, usual + _MEMORY * (spread - usual)
