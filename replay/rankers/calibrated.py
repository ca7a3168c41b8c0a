"""Keeps the share of positive authors in a feed near a target, at a small cost in score.

The feed's length is known, so only the whole of it need be in balance. Calibration chooses how
many authors each side gets, admits the best of each, and leaves their posts in the base order.
`every_prefix.py` is the variant for a feed that may be left at any point.
"""

import math

from monitors.arrays import Floats, Ints
from monitors.errors import FeedskewError
from monitors.native import kernel
from replay.rankers.base import Ranker, Setup
from replay.rankers.batches import (
    NEGATIVE,
    POSITIVE,
    Exposure,
    Feedback,
    Feeds,
    Labels,
    Numbers,
    Sessions,
)
from replay.rankers.lineup import FREE, Lineup, line_up, ranked
from replay.rankers.registry import make_ranker
from replay.rankers.utility import discounts

# Within the tolerance, a feed may give up this much NDCG, over the tolerance, for each unit of
# bias that it sheds: at 0.75, half a point of NDCG for one of `abs_blocal`.
_PRICE_OF_BIAS = 0.375
_ROUNDING = 1e-9


class Calibrated(Ranker):
    uses_trait = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._base = base_ranker(setup)
        self.needs_reposts, self.columns = self._base.needs_reposts, self._base.columns

    def score(self, sessions: Sessions) -> Floats:
        return self._base.score(sessions)

    def pick(
        self, sessions: Sessions, scores: Floats, length: int, exposure: Exposure | None = None
    ) -> Feeds:
        assert exposure is not None
        return calibrate(sessions, scores, length, exposure, self.setup.tolerance)

    def learn(self, feedback: Feedback) -> None:
        self._base.learn(feedback)


def base_ranker(setup: Setup) -> Ranker:
    base = None if setup.base == "calibrated" else make_ranker(setup.base, setup)
    if base is None or base.uses_trait:
        raise FeedskewError(
            f"{setup.base} cannot be the base ranker, because it depends on the trait. Give "
            "--base one that does not, such as popularity."
        )
    return base


def calibrate(
    sessions: Sessions, gains: Floats, length: int, exposure: Exposure, tolerance: float
) -> Feeds:
    feeds, order = sessions.blank_feeds(length), ranked(sessions, gains)
    _calibrate(
        Lineup.of(sessions, exposure),
        (sessions.starts, order, sessions.author, gains.take(order)),
        (exposure.labels, exposure.target, exposure.seen_starts, exposure.seen),
        (feeds.starts, feeds.picks, discounts(feeds)),
        float(tolerance),
    )
    return feeds


@kernel
def _calibrate(
    lineup: Lineup,
    candidates: tuple[Ints, Ints, Numbers, Floats],
    exposure: tuple[Labels, Floats, Ints, Numbers],
    feeds: tuple[Ints, Ints, Floats],
    tolerance: float,
) -> None:
    starts, orders, author, all_gains = candidates
    labels, targets, seen_starts, seen = exposure
    feed_starts, picks, discount = feeds
    for session, target in enumerate(targets):
        first, stop = starts[session], starts[session + 1]
        order, gains = orders[first:stop], all_gains[first:stop]
        feed = picks[feed_starts[session] : feed_starts[session + 1]]
        if len(feed) == len(order) or math.isnan(target):
            for position in range(len(feed)):
                feed[position] = order[position]
            continue
        known = seen[seen_starts[session] : seen_starts[session + 1]]
        line_up(lineup, order, author, labels, known)
        side, share = (POSITIVE, target) if target <= 0.5 else (NEGATIVE, 1 - target)
        rare, common = _best_quotas(lineup, side, share, tolerance, gains, discount, feed)
        _fill(lineup, side, rare, common, common, gains, discount, feed)
        for position in range(len(feed)):
            feed[position] = order[feed[position]]


@kernel
def _best_quotas(
    lineup: Lineup,
    side: int,
    share: float,
    tolerance: float,
    gains: Floats,
    discount: Floats,
    feed: Ints,
) -> tuple[int, int]:
    """How many new authors to show of the rare `side`, whose target is `share`, and of the other.

    The rare side's quota walks from the base ranker's number toward the target. At each, the
    common side gets what it would take unchecked, what balances best, and the middle of the two.
    """
    length, other, ideal, rare, common = len(feed), 1 - side, 0.0, 0, 0
    for rank in range(length):
        place = lineup.places[rank]
        ideal += gains[rank] * discount[rank]
        rare += place["is_first"] and place["side"] == side
        common += place["is_first"] and place["side"] == other
    seen, all_seen = lineup.seen[side], lineup.seen[side] + lineup.seen[other]
    best, best_merit = (rare, common), -math.inf
    step = -1 if seen + rare > share * (all_seen + rare + common) else 1
    fewest = _fewest(lineup, side, lineup.authors[other], length)
    if step < 0:
        rare = max(fewest, int(min(rare, share * (all_seen + length) + tolerance - seen + 1)))

    while fewest <= rare <= min(lineup.authors[side], length):
        most = min(lineup.authors[other], length - rare)
        unchecked_dcg, unchecked = _fill(lineup, side, rare, 0, most, gains, discount, feed)
        if unchecked_dcg < best_merit * ideal:
            break
        balanced = unchecked  # with no rare author, no number of others changes the share
        if seen + rare:
            wanted = min((seen + rare) / share - all_seen - rare + 0.5, most)
            balanced = max(int(wanted), _fewest(lineup, other, rare, length))
        tried = -1
        for common in (unchecked, (unchecked + balanced) // 2, balanced):
            labelled = all_seen + rare + common
            gap = abs(seen + rare - share * labelled)
            if common != tried and _merit(1.0, gap, labelled, tolerance) > best_merit:
                dcg = unchecked_dcg
                if common != unchecked:
                    dcg = _fill(lineup, side, rare, common, common, gains, discount, feed)[0]
                merit = _merit(dcg / ideal if ideal else 1.0, gap, labelled, tolerance)
                if merit > best_merit:
                    best, best_merit = (rare, common), merit
            tried = common
        if step * (seen + rare - share * (all_seen + rare + unchecked)) >= 0:
            break
        rare += step
    return best


@kernel
def _merit(ndcg: float, gap: float, labelled: int, tolerance: float) -> float:
    """Any feed within the tolerance beats all outside it, where NDCG only breaks ties."""
    bias = gap / max(labelled, 1)
    if gap <= tolerance + _ROUNDING:
        return ndcg - _PRICE_OF_BIAS * bias / (tolerance + _ROUNDING)
    return -2 - bias + _ROUNDING * ndcg


@kernel
def _fewest(lineup: Lineup, side: int, others: int, length: int) -> int:
    """The fewest authors of a side that fill the feed, beside `others` of the other side."""
    missing = length - lineup.posts[FREE, 0] - lineup.posts[1 - side, others]
    authors = 0
    while lineup.posts[side, authors] < missing:
        authors += 1
    return authors


@kernel
def _fill(
    lineup: Lineup,
    side: int,
    rare: int,
    least: int,
    most: int,
    gains: Floats,
    discount: Floats,
    feed: Ints,
) -> tuple[float, int]:
    """The best feed by `rare` authors of `side` and `least` to `most` of the other, as ranks.

    Returns its DCG, and the number of those other authors.
    """
    spare, filled, common, dcg = len(feed) - rare - least, 0, 0, 0.0
    for rank in range(len(gains)):
        place = lineup.places[rank]
        is_rare, is_common = place["side"] == side, place["side"] == 1 - side
        if (is_rare and place["nth"] >= rare) or (is_common and place["nth"] >= most):
            continue
        is_promised = place["is_first"] and (is_rare or place["nth"] < least)
        if is_promised or spare:
            spare -= not is_promised
            common += is_common and place["is_first"]
            dcg += gains[rank] * discount[filled]
            feed[filled] = rank
            filled += 1
            if filled == len(feed):
                break
    return dcg, common
