"""What became of each impression. Every impression has exactly one outcome."""

from enum import IntEnum

import numpy as np

from monitors.arrays import Bytes, Ints


class Outcome(IntEnum):
    COUNTED = 0
    LATE = 1
    NO_AUTHOR = 2
    PROMOTED = 3
    OWN_POST = 4
    # From here on the impression is rejected: kept aside, and not part of the accepted input.
    EXPIRED = 5
    FUTURE = 6
    MALFORMED = 7
    OVERSIZED = 8
    MISPLACED = 9
    TOO_MANY_FEEDS = 10
    REPLAY_OVER = 11

    def __str__(self) -> str:
        return self.name.lower()


LEFT_OUT = {
    Outcome.NO_AUTHOR: "without an author",
    Outcome.PROMOTED: "promoted (--keep-promoted counts them)",
    Outcome.OWN_POST: "viewers' own posts",
    Outcome.EXPIRED: "expired: their windows had closed (unsorted history belongs in a file)",
    Outcome.FUTURE: "dated in the future",
    Outcome.MALFORMED: "malformed",
    Outcome.OVERSIZED: "oversized",
}


def outcome_counts(outcomes: Bytes) -> Ints:
    """How many there are of each outcome."""
    others = outcomes[outcomes != Outcome.COUNTED.value]
    counts = np.bincount(others, minlength=len(Outcome))
    counts[Outcome.COUNTED] = len(outcomes) - len(others)
    return counts
