"""The follows table: whom each viewer follows, and how many of those have each trait."""

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Bools, Ints, Keys, Slots
from monitors.hashtable import HashTable
from monitors.ids import id_keys
from monitors.native import kernel
from monitors.traits import POSITIVE, UNLABELLED

FOLLOWED, FOLLOWED_LABELLED, FOLLOWED_POSITIVE = range(3)


def follow_keys(batch: pa.RecordBatch) -> Keys:
    """One (follower, followed) pair of keys for each row."""
    return np.column_stack([id_keys(batch["follower"]), id_keys(batch["followed"])])


class Follows:
    """Followers are numbered from 1; number 0 follows nobody."""

    def __init__(self, pairs: Keys, accounts: Accounts | None) -> None:
        """`pairs` come from `follow_keys`. Self-follows and repeated pairs are ignored."""
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        followers = pa.array(pairs[:, 0]).dictionary_encode()
        self._numbers = HashTable.of(
            np.asarray(followers.dictionary), np.arange(1, len(followers.dictionary) + 1)
        )
        self._followed, self._starts = _sorted_by_follower(
            np.asarray(followers.indices) + 1, np.ascontiguousarray(pairs[:, 1])
        )
        self.totals: Ints = self._totals(accounts)
        """Indexed by follower number, trait, and `FOLLOWED` or one of its like."""

    def __len__(self) -> int:
        return len(self._followed)

    def numbers(self, viewers: Keys) -> Slots:
        return self._numbers.get(viewers)

    def contains(self, viewers: Keys, authors: Keys) -> Bools:
        """Whether each viewer follows the author beside it."""
        found = np.zeros(len(viewers), np.bool_)
        if len(self):
            _search(self._followed, self._starts, self.numbers(viewers), authors, found)
        return found

    def of(self, viewers: Keys) -> tuple[Keys, Keys]:
        """The follower and the followed, for each follow of these viewers."""
        numbers = self.numbers(viewers)
        starts, sizes = self._starts[numbers], np.diff(self._starts)[numbers]
        places = np.arange(sizes.sum()) + (starts - np.cumsum(sizes) + sizes).repeat(sizes)
        return viewers.repeat(sizes), self._followed[places]

    def _totals(self, accounts: Accounts | None) -> Ints:
        traits = accounts.labels.shape[1] if accounts else 1
        totals = np.zeros((len(self._starts) - 1, traits, 3), np.int64)
        totals[:, :, FOLLOWED] = np.diff(self._starts)[:, None]
        if accounts and len(self):
            numbers, starts = accounts.numbers(self._followed), self._starts[1:-1]
            for trait in range(traits):
                labels = accounts.labels[:, trait][numbers]
                totals[1:, trait, FOLLOWED_LABELLED] = np.add.reduceat(labels != UNLABELLED, starts)
                totals[1:, trait, FOLLOWED_POSITIVE] = np.add.reduceat(labels == POSITIVE, starts)
        return totals


def _sorted_by_follower(numbers: Ints, followed: Keys) -> tuple[Keys, Ints]:
    """Each follower's distinct keys in ascending order, and where each follower's begin."""
    sizes = np.bincount(numbers, minlength=1)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    if not len(numbers):
        return followed, starts
    grouped = np.empty_like(followed)
    _group(numbers, followed, starts.copy(), grouped)
    for number in np.flatnonzero(sizes > 1):
        grouped[starts[number] : starts[number + 1]].sort()
    distinct = np.concatenate([[True], grouped[1:] != grouped[:-1]])
    distinct[starts[:-1]] = True
    return grouped[distinct], starts - np.searchsorted(np.flatnonzero(~distinct), starts)


@kernel
def _group(numbers: Ints, followed: Keys, cursors: Ints, grouped: Keys) -> None:
    for row in range(len(numbers)):
        grouped[cursors[numbers[row]]] = followed[row]
        cursors[numbers[row]] += 1


@kernel
def _search(followed: Keys, starts: Ints, numbers: Slots, authors: Keys, found: Bools) -> None:
    for row in range(len(numbers)):
        low = starts[numbers[row]]
        size = starts[numbers[row] + 1] - low
        while size > 1:
            half = size >> 1
            low += half * (followed[low + half] <= authors[row])
            size -= half
        found[row] = size > 0 and followed[low] == authors[row]
