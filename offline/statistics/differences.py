"""Whether two means over viewers differ."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from offline.statistics.correlations import pearson
from offline.statistics.levels import NO_SPREAD, Sample, cannot_tell, t_margin


class Difference(NamedTuple):
    n_a: int
    n_b: int
    difference: float | None
    """The first mean less the second."""
    low: float | None = None
    high: float | None = None
    test: str = ""
    """`paired`, `welch`, `derrick`, or `cannot tell, because ...`."""
    statistic: float | None = None
    df: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """For the number of pairs, where it is from `compare_all`."""


def difference(a: Sample, b: Sample) -> Difference:
    """The partially overlapping samples test of Derrick, Russ, Toher and White (2017).

    It is the paired t test where the samples have the same viewers, and Welch's where they share
    none.
    """
    n_a, n_b = len(a), len(b)
    gap = a.mean - b.mean if n_a and n_b else None
    if (reason := a.shortfall or b.shortfall) or gap is None:
        return Difference(n_a, n_b, gap, test=cannot_tell(f"in one of the two, {reason}"))
    _, in_a, in_b = np.intersect1d(a.viewers, b.viewers, assume_unique=True, return_indices=True)
    shared, part_a, part_b = len(in_a), a.deviation**2 / n_a, b.deviation**2 / n_b
    if shared == n_a == n_b:
        # Taken from the differences, since the general form would cancel to noise.
        test, variance = "paired", float((a.values - b.values).var(ddof=1)) / shared
    else:
        r = pearson(a.values[in_a], b.values[in_b])
        test = "derrick" if shared else "welch"
        variance = part_a + part_b - 2 * r * a.deviation * b.deviation * shared / (n_a * n_b)
    if variance * max(n_a, n_b) < NO_SPREAD**2:
        what = "the difference does" if test == "paired" else "viewers do"
        return Difference(n_a, n_b, gap, test=cannot_tell(f"{what} not vary"))
    welch_df = (part_a + part_b) ** 2 / (part_a**2 / (n_a - 1) + part_b**2 / (n_b - 1))
    df = shared - 1 + (welch_df - shared + 1) * (n_a + n_b - 2 * shared) / (n_a + n_b)
    statistic, margin = gap / math.sqrt(variance), float(t_margin(math.sqrt(variance), df))
    p_value = 2 * float(special.stdtr(df, -abs(statistic)))
    return Difference(n_a, n_b, gap, gap - margin, gap + margin, test, statistic, df, p_value)


def compare_all(pairs: Iterable[tuple[Sample, Sample]]) -> list[Difference]:
    """A family of tests, over which Holm's correction runs."""
    found = [difference(a, b) for a, b in pairs]
    adjusted = holm([test.p_value for test in found])
    return [test._replace(p_adjusted=p) for test, p in zip(found, adjusted, strict=True)]


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted for the number of tests. One that could not be made does not count."""
    tested = [p for p in p_values if p is not None]
    # statsmodels' version collects garbage on each call, which takes longer than all the tests.
    order, adjusted = np.argsort(tested), np.empty(len(tested))
    adjusted[order] = np.maximum.accumulate(np.sort(tested) * np.arange(len(tested), 0, -1))
    capped = iter(adjusted.clip(max=1).tolist())
    return [None if p is None else next(capped) for p in p_values]
