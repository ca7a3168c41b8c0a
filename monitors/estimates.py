"""The measures that are compared and alerted on, each with its spread over viewers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitors import sums as field
from monitors.arrays import Floats, Ints
from monitors.sums import ONE, Sums, joined, scatter

MEASURES = "gini", "author_share", "blocal", "impression_share", "illusion_share"
_GINI, _AUTHOR_SHARE, _BLOCAL, _, ILLUSION = range(len(MEASURES))

Name = tuple[str, str | None, str]
"""A feed, a trait and a measure."""

# By measure: where its viewers are counted, and the limbs of its sum and its sum of squares.
_COUNTS = np.array([field.VIEWERS, *[field.LABELLED_VIEWERS] * 4])
_LIMBS = np.array(
    [
        [*range(total, total + 2), *range(squares, squares + 4)]
        for total, squares in [
            (field.GINI, field.GINI_SQUARED),
            *[(field.AUTHOR_SHARE, field.AUTHOR_SHARE_SQUARED)] * 2,
            (field.IMPRESSION_SHARE, field.IMPRESSION_SHARE_SQUARED),
        ]
    ]
)


def compared_measures(trait: str | None, prevalence: float | None) -> list[str]:
    share = "author_share" if prevalence is None else "blocal"
    return [share, "impression_share", "gini", "illusion_share"] if trait else ["gini"]


@dataclass(frozen=True)
class Estimates:
    """One entry for each feed, trait and measure that has enough viewers."""

    names: list[Name]
    measure: Ints
    value: Floats
    spread: Floats
    """The sample variance over viewers."""
    viewers: Ints

    @classmethod
    def of(
        cls,
        sums: Sums,
        traits: Sequence[str | None],
        prevalence: Sequence[float | None],
        min_viewers: int = 2,
    ) -> Self:
        counts = sums.values[:, :, _COUNTS]
        for number, share in enumerate(prevalence):
            counts[:, number, _BLOCAL if share is None else _AUTHOR_SHARE] = 0
        feed, trait, measure = np.nonzero(counts >= min_viewers)
        viewers = counts[feed, trait, measure]

        value = sums.values[feed, trait, field.ILLUSION_VIEWERS] / viewers
        spread = value * (1 - value) * viewers / (viewers - 1)
        means = np.flatnonzero(measure != ILLUSION)
        limbs = sums.values[feed[means], trait[means], _LIMBS[measure[means]].T]
        value[means], spread[means] = _mean_and_variance(limbs, viewers[means])
        value -= np.where(measure == _BLOCAL, np.array(prevalence, float)[trait], 0)

        cells = zip(feed.tolist(), trait.tolist(), measure.tolist(), strict=True)
        names = [(sums.feeds[f], traits[t], MEASURES[m]) for f, t, m in cells]
        return cls(names, measure, value, spread, viewers)

    def beside(self, baseline: str | None) -> tuple[Ints, Ints]:
        """The other feeds' entries that the baseline has too, and the baseline's for each."""
        bases = {name[1:]: entry for entry, name in enumerate(self.names) if name[0] == baseline}
        base = np.array([bases.get(name[1:], -1) for name in self.names], np.int64)
        own = np.flatnonzero((base >= 0) & (base != np.arange(len(base))))
        return own, base[own]


def _mean_and_variance(limbs: Ints, n: Ints) -> tuple[Floats, Floats]:
    exact = limbs.astype(object)
    total, deviations = joined(exact, 0, 2), scatter(exact, 0, 2, n.astype(object))
    return total.astype(float) / ONE / n, deviations.astype(float) / ONE / ONE / n / (n - 1)
