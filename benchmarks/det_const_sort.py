"""DetConstSort (Geyik, Ambler and Kenthapadi 2019), for two groups, to compare with.

As published, it counts posts rather than authors, and sets minimums only: the first k of a feed
hold at least floor(k * share) of each group, as far as the candidates allow.
"""

import math

import numpy as np

from monitors.arrays import Bools, Floats
from replay.rankers.batches import POSITIVE, Exposure, Feeds, Sessions
from replay.rankers.calibrated import Calibrated
from replay.rankers.lineup import ranked


class DetConstSort(Calibrated):
    """Takes its scores from the base ranker, as `Calibrated` does."""

    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        assert exposure is not None
        is_positive = exposure.labels[sessions.author] == POSITIVE
        orders = np.split(ranked(sessions, scores), sessions.starts[1:-1])
        picks = [
            order[det_const_sort(is_positive[order], target, length)]
            for order, target in zip(orders, exposure.target.tolist(), strict=True)
        ]
        return Feeds(sessions.blank_feeds(length).starts, np.concatenate(picks))


def det_const_sort(is_positive: Bools, share: float, length: int) -> list[int]:
    """The candidates come best first, so that a lower rank is a higher score."""
    length = min(length, len(is_positive))
    groups = [np.flatnonzero(is_positive == side)[:length].tolist() for side in (False, True)]
    taken, prefix = [0, 0], 0
    feed: list[tuple[int, int]] = []  # each rank, with the last position that it may have, from 1
    while len(feed) < length:
        prefix += 1
        due = [
            (groups[side][taken[side]], side)
            for side, own in enumerate((1 - share, share))
            if taken[side] < min(math.floor(prefix * own + 1e-9), len(groups[side]))
        ]
        for rank, side in sorted(due):
            taken[side] += 1
            place = len(feed)
            # It moves ahead of worse candidates that can afford to move down by one.
            while place and feed[place - 1][1] > place and feed[place - 1][0] > rank:
                place -= 1
            feed.insert(place, (rank, prefix))
    return [rank for rank, _ in feed[:length]]
