"""A mean over viewers, with a 95% interval or the reason why there is none."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from monitors.arrays import Floats, Ints

TAILS = (0.025, 0.975)
BOOTSTRAP_DRAWS = 1000
# Measures are rounded to 12 decimals, so a smaller spread than this is only that rounding.
NO_SPREAD = 1e-11


@dataclass(frozen=True)
class Sample:
    viewers: Ints
    """Ascending. The same number is the same viewer in every sample."""
    values: Floats
    doubt: str | None = None
    """Why these values support no inference, if that is known beforehand."""

    @classmethod
    def of(cls, viewers: Any, values: Any, doubt: str | None = None) -> Self:
        """Viewers whose value is NaN are left out."""
        viewers, values = np.asarray(viewers), np.asarray(values, float)
        order = np.argsort(viewers, kind="stable")
        order = order[~np.isnan(values[order])]
        return cls(viewers[order], values[order], doubt)

    @classmethod
    def in_order(cls, values: Any) -> Self:
        """Where the viewers are numbered by the places of their values."""
        return cls.of(np.arange(len(values)), values)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @cached_property
    def deviation(self) -> float:
        return float(self.values.std(ddof=1))

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return self.deviation / math.sqrt(len(self))

    @property
    def shortfall(self) -> str | None:
        too_few = ("no viewer has a value", "there is only one viewer")
        return self.doubt or (too_few[len(self)] if len(self) < 2 else None)


class Level(NamedTuple):
    viewers: int
    mean: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    """Where there is no interval: `cannot tell, because ...`."""


def cannot_tell(reason: str) -> str:
    return f"cannot tell, because {reason}"


def t_margin(error: Any, df: Any) -> Any:
    """Half the width of an interval. Takes numbers, or arrays of them."""
    return special.stdtrit(df, TAILS[1]) * error


def level(sample: Sample) -> Level:
    """With Student's t interval."""
    if reason := sample.shortfall:
        return Level(len(sample), sample.mean if len(sample) else None, reason=cannot_tell(reason))
    if sample.deviation < NO_SPREAD:
        return Level(len(sample), sample.mean, reason=cannot_tell("viewers do not vary"))
    margin = float(t_margin(sample.error, len(sample) - 1))
    return Level(len(sample), sample.mean, sample.mean - margin, sample.mean + margin)


def share_level(sample: Sample) -> Level:
    """For values from 0 to 1 that crowd at one end, where a t interval is too short.

    A few viewers often miss the rare one at the other end, so half a viewer is added at each. The
    interval is that of the beta distribution with the mean and variance that a Bayesian bootstrap
    then gives. For values that are all 0 or 1, it is Jeffreys' interval.
    """
    if sample.shortfall:
        return level(sample)
    weight = len(sample) + 1
    mean = (sample.values.sum() + 0.5) / weight
    variance = ((np.square(sample.values).sum() + 0.5) / weight - mean**2) / (weight + 1)
    size = mean * (1 - mean) / variance - 1
    low, high = special.betaincinv(mean * size, (1 - mean) * size, TAILS).tolist()
    return Level(len(sample), sample.mean, min(low, sample.mean), max(high, sample.mean))


def bootstrap_level(sample: Sample, seed: int) -> Level:
    """With a percentile bootstrap over viewers, which is too short for a few of them."""
    from scipy import stats

    if (plain := level(sample)).reason:
        return plain
    low, high = stats.bootstrap(
        [sample.values],
        np.mean,
        n_resamples=BOOTSTRAP_DRAWS,
        batch=max(1, 4_000_000 // len(sample)),
        method="percentile",
        rng=np.random.default_rng(seed),
    ).confidence_interval
    return plain._replace(low=float(low), high=float(high))
