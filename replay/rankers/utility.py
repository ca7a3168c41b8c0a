"""How much of the base ranker's score a feed keeps."""

import numpy as np

from monitors.arrays import Floats, Ints
from monitors.native import kernel
from replay.rankers.batches import Feeds


def discounts(feeds: Feeds) -> Floats:
    by_position: Floats = 1 / np.log2(np.arange(feeds.sizes.max(initial=0)) + 2)
    return by_position


def dcg(feeds: Feeds, gains: Floats) -> Floats:
    """By session: the discounted cumulative gain (Järvelin and Kekäläinen 2002)."""
    totals = np.zeros(len(feeds.sizes))
    _add_up(feeds.starts, feeds.picks, gains, discounts(feeds), totals)
    return totals


def ndcg(feeds: Feeds, gains: Floats, ideal: Floats) -> Floats:
    """`ideal` is the `dcg` of the base ranker's own feeds. NaN where nothing has any gain."""
    shares: Floats = np.full(len(ideal), np.nan)
    np.divide(dcg(feeds, gains), ideal, out=shares, where=ideal > 0)
    return shares


@kernel
def _add_up(starts: Ints, picks: Ints, gains: Floats, discount: Floats, totals: Floats) -> None:
    for session in range(len(totals)):
        total = 0.0
        for position, pick in enumerate(picks[starts[session] : starts[session + 1]]):
            total += gains[pick] * discount[position]
        totals[session] = total
