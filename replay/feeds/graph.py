"""Who follows whom, with accounts numbered from 0; and a generated graph with a heavy tail."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitors.arrays import Floats, Ints
from monitors.errors import FeedskewError
from replay.rankers.batches import Numbers, starts_of

ACCOUNTS, CORE, FOLLOWS = 173_000, 5_599, 1_500_000


@dataclass(frozen=True)
class Graph:
    starts: Ints
    followed: Numbers
    """Account `a` follows `followed[starts[a]:starts[a + 1]]`, in ascending order."""

    @classmethod
    def of(cls, accounts: int, follower: Numbers | Ints, followed: Numbers | Ints) -> "Graph":
        """Self-follows and repeats are dropped."""
        pairs = _distinct((follower.astype(np.int64) * accounts + followed)[follower != followed])
        sizes = np.bincount(pairs // accounts, minlength=accounts)
        return cls(starts_of(sizes), (pairs % accounts).astype(np.int32))

    @property
    def accounts(self) -> int:
        return len(self.starts) - 1

    @property
    def follower(self) -> Numbers:
        """Beside `followed`."""
        return np.arange(self.accounts, dtype=np.int32).repeat(np.diff(self.starts))

    @cached_property
    def core(self) -> Numbers:
        """The accounts whose follows are known."""
        return np.flatnonzero(np.diff(self.starts)).astype(np.int32)

    @cached_property
    def followers(self) -> Floats:
        return np.bincount(self.followed, minlength=self.accounts).astype(np.float64)


def generate_graph(
    random: np.random.Generator,
    accounts: int = ACCOUNTS,
    core: int = CORE,
    follows: int = FOLLOWS,
    tail: float = 0.8,
) -> Graph:
    """Each follow starts at a random core account, and ends at one drawn by `rank ** -tail`."""
    if not 0 < core <= accounts or not 0 < follows <= core * (accounts - 1) // 2:
        raise FeedskewError(
            f"Cannot generate {follows:,} follows from {core:,} of {accounts:,} accounts. The core "
            "is part of the accounts, and follows at most half of them."
        )
    members, by_rank = random.choice(accounts, core, replace=False), random.permutation(accounts)
    weights = np.arange(1, accounts + 1) ** -tail
    pairs = np.zeros(0, np.int64)
    # A repeat or a self-follow is drawn again.
    while missing := follows - len(pairs):
        followed = by_rank.repeat(random.multinomial(missing, weights / weights.sum()))
        follower = random.choice(members, missing)
        drawn = _distinct((follower * accounts + followed)[follower != followed])
        places = pairs.searchsorted(drawn)
        is_new = places == pairs.searchsorted(drawn, "right")
        pairs = np.insert(pairs, places[is_new], drawn[is_new])
    return Graph.of(accounts, pairs // accounts, pairs % accounts)


def _distinct(values: Ints) -> Ints:
    """Sorts in place: many times faster than `np.unique`, which hashes."""
    values.sort()
    return values.compress(np.diff(values, prepend=-1) != 0)
