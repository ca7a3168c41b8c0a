"""Calibration for a feed that may be left at any point: each start of it is kept in balance."""

import numpy as np

from monitors.arrays import Floats, Ints, Keys
from monitors.native import kernel, trailing_zeros
from replay.rankers.batches import POSITIVE, Exposure, Feeds, Labels, Numbers, Sessions
from replay.rankers.lineup import FREE, Lineup, line_up, ranked

LEAST_TOLERANCE = 0.5
"""Below this there are steps at which neither side is allowed, and the balance is lost."""

_ROUNDING = 1e-9


def calibrate_every_prefix(
    sessions: Sessions, scores: Floats, length: int, exposure: Exposure, tolerance: float
) -> Feeds:
    """Going down the feed, take the best candidate that moves no count, or that leaves the
    positive authors within `tolerance` of their target. If there is none, take the best left.
    """
    feeds, lineup = sessions.blank_feeds(length), Lineup.of(sessions, exposure)
    _calibrate(
        lineup,
        (sessions.starts, ranked(sessions, scores), sessions.author),
        (exposure.labels, exposure.target, exposure.seen_starts, exposure.seen),
        (feeds.starts, feeds.picks),
        np.zeros((3, len(lineup.places) // 64 + 1), np.uint64),
        float(tolerance),
    )
    return feeds


@kernel
def _calibrate(
    lineup: Lineup,
    candidates: tuple[Ints, Ints, Numbers],
    exposure: tuple[Labels, Floats, Ints, Numbers],
    feeds: tuple[Ints, Ints],
    waiting: Keys,
    tolerance: float,
) -> None:
    """`waiting` has three sets of ranks: each side's new authors, and the posts that are free."""
    starts, orders, author = candidates
    labels, targets, seen_starts, seen = exposure
    feed_starts, picks = feeds
    places, counts = lineup.places, lineup.seen
    for session, target in enumerate(targets):
        order = orders[starts[session] : starts[session + 1]]
        known = seen[seen_starts[session] : seen_starts[session + 1]]
        line_up(lineup, order, author, labels, known)
        waiting[:] = 0
        for rank in range(len(order)):
            if places[rank]["is_first"] or places[rank]["side"] == FREE:
                _flip(waiting[places[rank]["side"]], rank)
        for pick in range(feed_starts[session], feed_starts[session + 1]):
            chosen = best_left = _lowest(waiting[FREE], len(order))
            for side in range(2):
                rank = _lowest(waiting[side], len(order))
                best_left = min(best_left, rank)
                gap = counts[POSITIVE] + side - target * (counts[0] + counts[1] + 1)
                if not abs(gap) > tolerance + _ROUNDING:
                    chosen = min(chosen, rank)
            if chosen == len(order):
                chosen = best_left
            picks[pick], place = order[chosen], places[chosen]
            _flip(waiting[place["side"] if place["is_first"] else FREE], chosen)
            if place["is_first"]:
                counts[place["side"]] += 1
            if place["next"] >= 0:
                _flip(waiting[FREE], place["next"])


@kernel
def _flip(ranks: Keys, rank: int) -> None:
    ranks[rank >> 6] ^= np.uint64(1) << np.uint64(rank & 63)


@kernel
def _lowest(ranks: Keys, otherwise: int) -> int:
    for word in range(len(ranks)):
        if ranks[word]:
            return 64 * word + int(np.int64(trailing_zeros(ranks[word])))
    return otherwise
