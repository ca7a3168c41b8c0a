"""How far a series strays from its forecast when nothing has changed."""

from typing import Any, NamedTuple, Self

import numpy as np

from monitors.arrays import Bools, Floats
from monitors.drift.history import Histories

_LAGS = 6
_SCALE_AT_NEW_LEVEL = 1.2
_HEAVY_KURTOSIS = 3.6
# A forecast is steep where its squared change is this many times the mean.
_STEEP = 3
# With less correlation from step to step, a jump is an outlier and no burst.
_LASTING = 0.15
# A tail starts at so many deviations, beyond which lies about this share of steps.
_TAIL_START, _TAIL_SHARE = 1.75, 0.07


class Noise(NamedTuple):
    """A part that lingers from step to step, and one that does not.

    Each field is a number, or an array with one for each series.
    """

    lingering: Any = 0.0
    persistence: Any = 0.0
    passing: Any = 0.0
    sampling_scale: Any = 1.0
    """Below 1 where the same viewers return, so that steps differ less than samples would."""
    has_outliers: Any = False
    has_bursts: Any = False
    """What is new in a step has heavy tails, as when one large account posts a lot."""
    tail: Any = 1.0
    """The power by which the share of steps beyond an error falls with that error."""

    @classmethod
    def fit(cls, past: Histories, errors: Floats, inflation: Any = 1.0) -> Self:
        # A variance from few steps is often too low, and the far tail is what counts.
        inflation = inflation * (1.05 + 25 / past.lengths)
        covariances = _covariances(past, errors).clip(0)
        persistence = (covariances[1:].sum(0) / (covariances[:-1].sum(0) + 1e-30)).clip(max=0.97)
        total, sampled = past.mean(errors**2), past.mean(past.sampling)
        lingering = np.minimum(covariances[0] / persistence.clip(0.3), 0.98 * total)
        rest = total - lingering
        squares = _squares(past, errors, past.sampling)
        return cls(
            inflation * lingering,
            persistence,
            inflation * (rest - sampled).clip(0),
            # Trust a lower scale only as far as there are steps to show it.
            inflation * (rest / sampled + 20 / past.lengths).clip(max=1),
            _kurtosis(past, squares) > _HEAVY_KURTOSIS,
            _has_bursts(past, errors),
            _tail(past, squares),
        )

    def at_new_level(self, has_moved: Any = True) -> Self:
        """Steps at another level cannot show that this one varies less than samples would."""
        scale = np.maximum(self.sampling_scale, _SCALE_AT_NEW_LEVEL * has_moved)
        return self._replace(sampling_scale=scale)

    def fresh(self, sampling: Any) -> Any:
        """The variance that is new in a step with this sampling variance."""
        return self.passing + self.sampling_scale * sampling

    def variance(self, sampling: Any) -> Any:
        return self.lingering + self.fresh(sampling)

    def chance_of_burst(self, error: Any, sampling: Any, in_a_row: Any) -> Any:
        """Roughly, that a step is this far out and ends so long a run of high ones."""
        variance = self.variance(sampling)
        height = np.maximum(np.abs(error) / np.sqrt(variance) / _TAIL_START, 1)
        # Where noise lingers, it takes this many steps to see something new.
        memory = 1 + 2 * self.lingering / variance * self.persistence / (1 - self.persistence)
        return self.has_bursts * _TAIL_SHARE ** (1 + (in_a_row - 1) / memory) / height**self.tail


def _squares(past: Histories, errors: Floats, sampling: Floats) -> Floats:
    """In each step's own variance, since changing traffic alone would make tails look heavy."""
    squares = errors**2
    return np.asarray(squares / (sampling + past.by_step(past.mean(squares - sampling).clip(0))))


def _has_bursts(past: Histories, errors: Floats) -> Bools:
    """Whether errors last, and the part that the step before does not explain has heavy tails."""
    before = past.before(errors)
    correlation = past.sum(errors * before) / (past.sum(before**2) + 1e-30)
    carried = past.by_step(correlation)
    sampling = past.sampling + carried**2 * past.before(past.sampling)
    squares = _squares(past, errors - carried * before, sampling)
    # Errors also jump where the forecast does, as at the start of a weekend.
    slopes = past.changes(past.values - errors, first=0) ** 2
    is_gentle = slopes <= past.by_step(_STEEP * past.mean(slopes) + 1e-20)
    kurtosis = _kurtosis(past, squares * is_gentle) * past.mean(is_gentle)
    # A normal sample's kurtosis is 3, with a variance of 24 / n.
    is_heavy = kurtosis > 3 + 2 * np.sqrt(24 / past.sum(is_gentle))
    return np.asarray(is_heavy & (correlation > _LASTING))


def _kurtosis(past: Histories, squares: Floats) -> Floats:
    return past.mean(squares**2) / (past.mean(squares) ** 2 + 1e-30)


def _tail(past: Histories, squares: Floats) -> Floats:
    """Hill's estimator (1975), with one more step's worth of a power of 4."""
    heights = np.log((squares / _TAIL_START**2).clip(1)) / 2
    return (past.sum(heights > 0) + 1) / (past.sum(heights) + 1 / 4)


def _covariances(past: Histories, errors: Floats) -> Floats:
    """By lag from 1, and series."""
    # Skipped steps leave holes, though none longer than the lags can see. One parts the series.
    hole = _LAGS + 2
    places = past.changes(past.steps, first=hole).clip(max=hole).cumsum()
    spaced = np.zeros((2, places[-1] + hole))
    spaced[0, places], spaced[1, places] = errors, 1
    lagged = (spaced[:, lag:] * spaced[:, :-lag] for lag in range(1, hole))
    sums = (np.add.reduceat(products, places[past.starts], axis=1) for products in lagged)
    return np.array([total / pairs.clip(10) for total, pairs in sums])
