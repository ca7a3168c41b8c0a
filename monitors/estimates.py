"""The measures that are compared and alerted on, each with its spread over viewers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitors import sums as field
from monitors.sums import ONE, Sums, joined, scatter


class Estimate(NamedTuple):
    value: float
    spread: float
    """The sample variance over viewers."""
    viewers: int


def compared_measures(trait: str | None, prevalence: float | None) -> list[str]:
    share = "author_share" if prevalence is None else "blocal"
    return [share, "impression_share", "gini", "illusion_share"] if trait else ["gini"]


def estimates(
    sums: Sums, prevalence: Sequence[float | None], min_viewers: int = 2
) -> Iterator[tuple[tuple[str, int, str], Estimate]]:
    """By feed, number of the trait, and measure; where there are enough viewers."""
    for row, trait in np.argwhere(sums.values[:, :, field.VIEWERS] >= min_viewers).tolist():
        total, feed = sums.values[row, trait, : field.BLOCAL_BUCKETS].tolist(), sums.feeds[row]
        yield (feed, trait, "gini"), _mean(total, field.GINI, field.GINI_SQUARED, field.VIEWERS)
        if (viewers := total[field.LABELLED_VIEWERS]) < min_viewers:
            continue
        share = _mean(total, field.AUTHOR_SHARE, field.AUTHOR_SHARE_SQUARED)
        if (p := prevalence[trait]) is None:
            yield (feed, trait, "author_share"), share
        else:
            yield (feed, trait, "blocal"), share._replace(value=share.value - p)
        by_impression = _mean(total, field.IMPRESSION_SHARE, field.IMPRESSION_SHARE_SQUARED)
        yield (feed, trait, "impression_share"), by_impression
        illusion = total[field.ILLUSION_VIEWERS] / viewers
        spread = illusion * (1 - illusion) * viewers / (viewers - 1)
        yield (feed, trait, "illusion_share"), Estimate(illusion, spread, viewers)


def _mean(
    total: list[int], first: int, squares: int, count: int = field.LABELLED_VIEWERS
) -> Estimate:
    n, sum_ = total[count], joined(total, first, 2)
    return Estimate(sum_ / (n * ONE), scatter(total, first, squares, n) / (n * (n - 1) * ONE**2), n)
