"""MinimizeRho (Bartley 2024): a feed whose positive authors have as many followers as the rest."""

import math
from typing import Any

import numpy as np

from monitors.arrays import Floats, Ints, Keys
from monitors.ids import scramble
from monitors.native import kernel
from replay.rankers.base import Ranker
from replay.rankers.batches import POSITIVE, Exposure, Feeds, Labels, Numbers, Sessions
from replay.rankers.lineup import ranked

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class MinimizeRho(Ranker):
    uses_trait = True

    def score(self, sessions: Sessions) -> Floats:
        """Not a preference, but what `pick` balances: the author's followers."""
        return self.setup.followers.take(sessions.author).astype(np.float64, copy=False)

    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        assert exposure is not None
        return minimize_rho(sessions, scores, length, exposure.labels, self.setup.seed)


def minimize_rho(
    sessions: Sessions, followers: Floats, length: int, labels: Labels, seed: int | None
) -> Feeds:
    """`followers` is by candidate. A feed does not depend on the batch that it comes in."""
    feeds, most = sessions.blank_feeds(length), sessions.sizes.max(initial=0)
    _minimize(
        (sessions.starts, ranked(sessions, followers), sessions.author, followers),
        (sessions.viewer, sessions.time_ms),
        labels,
        (feeds.starts, feeds.picks),
        np.empty((2, most), np.int64),
        np.random.SeedSequence(seed).generate_state(2, np.uint64).view(np.uint64),
    )
    return feeds


@kernel
def _minimize(
    candidates: tuple[Ints, Ints, Numbers, Floats],
    visits: tuple[Numbers, Ints],
    labels: Labels,
    feeds: tuple[Ints, Ints],
    sides: Ints,
    dice: Keys,
) -> None:
    """`dice` holds a random stream's state, and the seed from which each session starts one."""
    starts, orders, author, followers = candidates
    (viewer, time_ms), (feed_starts, picks) = visits, feeds
    for session in range(len(viewer)):
        order = orders[starts[session] : starts[session + 1]]
        feed = picks[feed_starts[session] : feed_starts[session + 1]]
        dice[0] = scramble(dice[1] ^ np.uint64(viewer[session])) + np.uint64(time_ms[session])
        run = 0
        for rank in range(1, len(order) + 1):
            if rank == len(order) or followers[order[rank]] != followers[order[run]]:
                _shuffle(order[run:rank], dice)
                run = rank
        others = positives = 0
        for candidate in order:
            is_positive = labels[author[candidate]] == POSITIVE
            sides[0, others] = sides[1, positives] = candidate
            positives += is_positive
            others += not is_positive
        if positives and len(feed) < len(order):
            _balance(sides[0, :others], sides[1, :positives], followers, feed, dice)
        else:
            _shuffle(order, dice)
            for position in range(len(feed)):
                feed[position] = order[position]
        _shuffle(feed, dice)


@kernel
def _balance(others: Ints, positives: Ints, followers: Floats, feed: Ints, dice: Keys) -> None:
    """Both lists are in falling order of followers. Each running mean starts with weight 1."""
    positive_sum = _total(positives, followers)
    all_sum = (positive_sum + _total(others, followers)) / (len(positives) + len(others))
    positive_sum, positive_weight = positive_sum / len(positives), 1
    for position in range(len(feed)):
        # Once a candidate is added, the gap between the means is a line in its followers.
        weight, joined = position + 2, positive_weight + 1
        offset = all_sum / weight - positive_sum / positive_weight
        other, other_gap = _closest(others, followers, 1 / weight, offset, dice)
        offset = all_sum / weight - positive_sum / joined
        positive, gap = _closest(positives, followers, 1 / weight - 1 / joined, offset, dice)
        if gap < other_gap or (gap == other_gap and _below(2, dice)):
            feed[position], positives = _take(positives, positive), positives[:-1]
            positive_sum, positive_weight = positive_sum + followers[feed[position]], joined
        else:
            feed[position], others = _take(others, other), others[:-1]
        all_sum += followers[feed[position]]


@kernel
def _closest(
    side: Ints, followers: Floats, slope: float, offset: float, dice: Keys
) -> tuple[int, float]:
    """The place in `side` where `slope * followers + offset` is nearest 0, and how near."""
    if not len(side):
        return 0, math.inf
    if not slope:
        return _below(len(side), dice), abs(offset)
    root, place, size = -offset / slope, 0, len(side)
    while size > 1:
        half = size >> 1
        place += half * (followers[side[place + half]] >= root)
        size -= half
    after = min(place + 1, len(side) - 1)
    gap = abs(slope * followers[side[place]] + offset)
    next_gap = abs(slope * followers[side[after]] + offset)
    if next_gap < gap or (next_gap == gap and _below(2, dice)):
        return after, next_gap
    return place, gap


@kernel
def _take(side: Ints, place: int) -> Any:
    """The candidate at a place, which those after it move up to fill."""
    candidate, tail = side[place], side[place:]
    for index in range(len(tail) - 1):
        tail[index] = tail[index + 1]
    return candidate


@kernel
def _total(side: Ints, followers: Floats) -> float:
    total = 0.0
    for candidate in side:
        total += followers[candidate]
    return total


@kernel
def _shuffle(items: Ints, dice: Keys) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = _below(last + 1, dice)
        items[last], items[other] = items[other], items[last]


@kernel
def _below(bound: int, dice: Keys) -> Any:
    """A random whole number, from SplitMix64."""
    dice[0] += _GOLDEN
    return np.int64((scramble(dice[0]) >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32))
