"""The correlation of two daily series."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from monitors.arrays import Floats
from offline.statistics.levels import NO_SPREAD, TAILS, cannot_tell

MIN_DAYS = 7


class Correlation(NamedTuple):
    days: int
    r: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


def pearson(first: Floats, second: Floats) -> float:
    """0 where there is no variation to go by."""
    if len(first) < 2 or min(first.std(), second.std()) < NO_SPREAD:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def correlation(first: Floats, second: Floats) -> Correlation:
    """With Fisher's interval. Days that resemble the day before count for less (Bartlett)."""
    known = ~np.isnan(first + second)
    first, second, days = first[known], second[known], int(known.sum())
    if days < MIN_DAYS:
        return Correlation(days, reason=cannot_tell(f"there are fewer than {MIN_DAYS} days"))
    if min(first.std(), second.std()) < NO_SPREAD:
        return Correlation(days, reason=cannot_tell("one of the series does not vary"))
    r = pearson(first, second)
    memory = max(pearson(first[1:], first[:-1]) * pearson(second[1:], second[:-1]), 0)
    independent_days = days * (1 - memory) / (1 + memory)
    if independent_days < 4:
        return Correlation(days, r, reason=cannot_tell("both series drift slowly"))
    centre = math.atanh(np.clip(r, NO_SPREAD - 1, 1 - NO_SPREAD))
    low, high = np.tanh(centre + special.ndtri(TAILS) / math.sqrt(independent_days - 3)).tolist()
    return Correlation(days, r, low, high)
