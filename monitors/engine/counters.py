"""One viewer's counters under one trait, its measures, and what it adds to a window's sums."""

import math
from typing import Any

import numpy as np

from monitors import sums as field
from monitors.arrays import Floats, Ints, Slots, Structs
from monitors.follows import FOLLOWED, FOLLOWED_LABELLED, FOLLOWED_POSITIVE
from monitors.native import LOOKAHEAD, kernel, prefetch
from monitors.sums import BUCKETS_PER_UNIT, LIMB_BITS, ONE

COUNTERS = np.dtype(
    [
        ("impressions", np.int64),
        ("labelled_impressions", np.int64),
        ("positive_impressions", np.int64),
        ("authors", np.int64),
        ("labelled_authors", np.int64),
        ("positive_authors", np.int64),
        ("followed_authors", np.int64),
        # The sum over k >= 2 of (authors seen at least k times) squared.
        ("repeat_squares", np.int64),
    ],
    align=True,
)

SHARES = ("author_share", "impression_share", "gini", "gini_follows", "follow_share")

_LIMB = (1 << LIMB_BITS) - 1


@kernel
def shares(seen: Any, follows: Ints) -> tuple[float, float, float, float, float]:
    """The `SHARES` of a viewer. One with nothing to be computed from is 0 / 0, which is NaN."""
    squares = seen["authors"] ** 2 + seen["repeat_squares"]
    seen_or_followed = seen["authors"] + follows[FOLLOWED] - seen["followed_authors"]
    return (
        seen["positive_authors"] / seen["labelled_authors"],
        seen["positive_impressions"] / seen["labelled_impressions"],
        1 - squares / (seen["authors"] * seen["impressions"]),
        1 - squares / (seen_or_followed * seen["impressions"]) if follows[FOLLOWED] else math.nan,
        follows[FOLLOWED_POSITIVE] / follows[FOLLOWED_LABELLED],
    )


@kernel
def fill_shares(counters: Structs, follows: Ints, columns: Floats) -> None:
    for row in range(len(counters)):
        for column, share in enumerate(shares(counters[row], follows[row])):
            columns[column, row] = share


@kernel
def contribute(
    sums: Ints,
    counters: Structs,
    slots: Ints,
    feeds: Slots,
    followers: Slots,
    follows: Ints,
    prevalence: Floats,
    sign: int,
) -> None:
    """Add the viewers in `slots` to the sums of their feeds, or with a sign of -1 take them out."""
    for row in range(len(slots)):
        if row + LOOKAHEAD < len(slots):
            prefetch(counters, slots[row + LOOKAHEAD])
        if not counters[slots[row], 0]["impressions"]:
            continue
        for trait in range(len(prevalence)):
            seen, total = counters[slots[row], trait], sums[feeds[row], trait]
            by_author, by_impression, gini, gini_follows, follow_share = shares(
                seen, follows[followers[row], trait]
            )
            total[field.VIEWERS] += sign
            total[field.IMPRESSIONS] += sign * seen["impressions"]
            total[field.LABELLED_IMPRESSIONS] += sign * seen["labelled_impressions"]
            total[field.GINI_BUCKETS + _bucket(gini)] += sign
            _add(total[field.GINI :], _fixed(gini), sign)
            _add_square(total[field.GINI_SQUARED :], _fixed(gini), sign)
            if not math.isnan(gini_follows):
                total[field.FOLLOWING_VIEWERS] += sign
                _add(total[field.GINI_FOLLOWS :], _fixed(gini_follows), sign)
            if math.isnan(by_author):
                continue
            blocal = by_author - prevalence[trait]
            total[field.LABELLED_VIEWERS] += sign
            total[field.ILLUSION_VIEWERS] += sign * (by_author > 0.5)
            total[field.BLOCAL_BUCKETS + _bucket(blocal + 1)] += sign
            _add(total[field.AUTHOR_SHARE :], _fixed(by_author), sign)
            _add_square(total[field.AUTHOR_SHARE_SQUARED :], _fixed(by_author), sign)
            _add(total[field.IMPRESSION_SHARE :], _fixed(by_impression), sign)
            _add_square(total[field.IMPRESSION_SHARE_SQUARED :], _fixed(by_impression), sign)
            _add(total[field.ABS_BLOCAL :], _fixed(abs(blocal)), sign)
            if not math.isnan(follow_share):
                total[field.BOTH_SHARES_VIEWERS] += sign
                _add(total[field.FOLLOW_SHARE :], _fixed(follow_share), sign)
                _add(total[field.FEED_EFFECT :], _fixed(by_author) - _fixed(follow_share), sign)


@kernel
def _fixed(share: float) -> int:
    return int(share * ONE + 0.5)


@kernel
def _bucket(value: float) -> int:
    # A value on an edge belongs below it, whatever float noise says.
    return int(value * BUCKETS_PER_UNIT + (1 - 1e-10))


@kernel
def _add(limbs: Ints, value: int, sign: int) -> None:
    limbs[0] += sign * (value & _LIMB)
    limbs[1] += sign * (value >> LIMB_BITS)


@kernel
def _add_square(limbs: Ints, value: int, sign: int) -> None:
    low, high = value & _LIMB, value >> LIMB_BITS
    _add(limbs, low * low, sign)
    _add(limbs[1:], 2 * low * high, sign)
    _add(limbs[2:], high * high, sign)
