"""Sums over viewers, in integers, so that partitions merge exactly and in any order.

A share is rounded once, to a multiple of 2**-48. Its sum is held in limbs of 24 bits each,
least significant first, which leaves every limb room for 2**37 viewers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from monitors.arrays import Ints

LIMB_BITS = 24
ONE = 1 << (2 * LIMB_BITS)

# The ledger stores sums in this layout: a change needs a new format version.
(
    VIEWERS,
    LABELLED_VIEWERS,
    ILLUSION_VIEWERS,
    FOLLOWING_VIEWERS,
    BOTH_SHARES_VIEWERS,
    IMPRESSIONS,
    LABELLED_IMPRESSIONS,
) = range(7)
(  # two limbs each
    AUTHOR_SHARE,
    IMPRESSION_SHARE,
    ABS_BLOCAL,
    GINI,
    GINI_FOLLOWS,
    FOLLOW_SHARE,
    FEED_EFFECT,
) = range(7, 21, 2)
# Four limbs each, for the standard errors.
AUTHOR_SHARE_SQUARED, IMPRESSION_SHARE_SQUARED, GINI_SQUARED = range(21, 33, 4)
# Viewers by value, in buckets that include their upper edge: -1, -0.95 ... 1, and 0, 0.05 ... 1.
BUCKETS_PER_UNIT = 20
BLOCAL_BUCKETS = 33
GINI_BUCKETS = BLOCAL_BUCKETS + 2 * BUCKETS_PER_UNIT + 1
FIELDS = GINI_BUCKETS + BUCKETS_PER_UNIT + 1


@dataclass(frozen=True)
class Sums:
    feeds: list[str]
    """In ascending order; only those with a viewer."""
    values: Ints
    """Indexed by feed, trait and field."""

    @classmethod
    def empty(cls, traits: int) -> Self:
        return cls([], np.zeros((0, traits, FIELDS), np.int64))

    @classmethod
    def merged(cls, parts: Sequence["Sums"], traits: int) -> "Sums":
        """The sums over the viewers of all parts, which share no viewer."""
        if len(parts) == 1:
            return parts[0]
        feeds = sorted({feed for part in parts for feed in part.feeds})
        rows = {feed: row for row, feed in enumerate(feeds)}
        values = np.zeros((len(feeds), traits, FIELDS), np.int64)
        for part in parts:
            values[[rows[feed] for feed in part.feeds]] += part.values
        return cls(feeds, values)


def joined(fields: Any, first: int, limbs: int) -> Any:
    """A sum from its limbs. `fields` holds Python integers, or arrays of them."""
    return sum(fields[first + limb] << (limb * LIMB_BITS) for limb in range(limbs))


def scatter(fields: Any, total: int, squares: int, count: Any) -> Any:
    """`count` times the sum of squared deviations, exactly: in floats it would cancel to noise."""
    return count * joined(fields, squares, 4) - joined(fields, total, 2) ** 2
