"""How far a series strays from its forecast when nothing has changed."""

from typing import Any, NamedTuple, Self

import numpy as np

from monitors.arrays import Floats
from monitors.drift.history import Histories

# The shift that is looked for, in standard deviations of the forecast's error.
SHIFT = 3.5

_LAGS = 6
_SCALE_AT_NEW_LEVEL = 1.2
_HEAVY_KURTOSIS = 3.6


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

    @classmethod
    def fit(cls, past: Histories, errors: Floats, inflation: Any = 1.0) -> Self:
        # A variance from few steps is often too low, and the far tail is what counts.
        inflation = inflation * (1.05 + 25 / past.lengths)
        covariances = _covariances(past, errors).clip(0)
        persistence = (covariances[1:].sum(0) / (covariances[:-1].sum(0) + 1e-30)).clip(max=0.97)
        total, sampled = past.mean(errors**2), past.mean(past.sampling)
        lingering = np.minimum(covariances[0] / persistence.clip(0.3), 0.98 * total)
        rest = total - lingering
        squares = errors**2 / (past.sampling + past.by_step((total - sampled).clip(0)))
        return cls(
            inflation * lingering,
            persistence,
            inflation * (rest - sampled).clip(0),
            # Trust a lower scale only as far as there are steps to show it.
            inflation * (rest / sampled + 20 / past.lengths).clip(max=1),
            past.mean(squares**2) > _HEAVY_KURTOSIS * past.mean(squares) ** 2,
        )

    def at_new_level(self, has_moved: Any = True) -> Self:
        """Steps at another level cannot show that this one varies less than samples would."""
        scale = np.maximum(self.sampling_scale, _SCALE_AT_NEW_LEVEL * has_moved)
        return self._replace(sampling_scale=scale)

    def fresh(self, sampling: Any) -> Any:
        """The variance that is new in a step with this sampling variance."""
        return self.passing + self.sampling_scale * sampling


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
