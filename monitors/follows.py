"""The follows table: whom each viewer follows, and how many of those have each trait."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from monitors.accounts import Accounts
from monitors.arrays import Bools, Bytes, Ints, Keys, Slots
from monitors.hashtable import Numbering
from monitors.ids import id_keys
from monitors.native import kernel
from monitors.traits import POSITIVE, UNLABELLED

FOLLOWED, FOLLOWED_LABELLED, FOLLOWED_POSITIVE = range(3)


def follow_keys(batch: pa.RecordBatch) -> Keys:
    """One (follower, followed) pair of keys for each row."""
    return np.column_stack([id_keys(batch["follower"]), id_keys(batch["followed"])])


class _Piece(NamedTuple):
    """Some follows, in less room than their pairs of keys."""

    followers: pa.DictionaryArray
    followed: Keys

    @classmethod
    def of(cls, pairs: Keys) -> Self:
        is_other = pairs[:, 0] != pairs[:, 1]
        return cls(pa.array(pairs[:, 0][is_other]).dictionary_encode(), pairs[:, 1][is_other])


class Follows:
    """Followers are numbered from 1; number 0 follows nobody."""

    def __init__(self, pieces: Iterable[Keys], accounts: Accounts | None) -> None:
        """`pieces` come from `follow_keys`. Self-follows and repeated pairs are ignored."""
        held = [*map(_Piece.of, pieces)]
        listed = [piece.followers.dictionary for piece in held]
        followers = np.array(pa.chunked_array(listed, pa.uint64()).unique())
        self._numbers = Numbering(followers)
        self._followed, self._starts = self._sorted_by_follower(held)
        self.totals: Ints = self._totals(accounts)
        """Indexed by follower number, trait, and `FOLLOWED` or one of its like."""

    def __len__(self) -> int:
        return len(self._followed)

    def numbers(self, viewers: Keys) -> Slots:
        return self._numbers.of(viewers)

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
            _count_labels(self._starts, accounts.numbers(self._followed), accounts.labels, totals)
        return totals

    def _sorted_by_follower(self, pieces: list[_Piece]) -> tuple[Keys, Ints]:
        """Each follower's distinct keys in ascending order, and where each follower's begin."""
        sizes = np.zeros(len(self._numbers) + 1, np.int64)
        for followers, _ in pieces:
            sizes[self.numbers(np.array(followers.dictionary))] += np.bincount(followers.indices)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        grouped, cursors = np.empty(starts[-1], np.uint64), starts.copy()
        while pieces:
            followers, followed = pieces.pop()
            numbers = self.numbers(np.array(followers.dictionary)).take(followers.indices)
            _group(numbers, followed, cursors, grouped)
        for number in np.flatnonzero(sizes > 1):
            grouped[starts[number] : starts[number + 1]].sort()
        return grouped[: _drop_repeats(grouped, starts)] if len(grouped) else grouped, starts


@kernel
def _group(numbers: Slots, followed: Keys, cursors: Ints, grouped: Keys) -> None:
    for row in range(len(numbers)):
        grouped[cursors[numbers[row]]] = followed[row]
        cursors[numbers[row]] += 1


@kernel
def _drop_repeats(followed: Keys, starts: Ints) -> int:
    kept = 0
    for number in range(len(starts) - 1):
        start, starts[number] = starts[number], kept
        for row in range(start, starts[number + 1]):
            if row == start or followed[row] != followed[kept - 1]:
                followed[kept] = followed[row]
                kept += 1
    starts[-1] = kept
    return kept


@kernel
def _count_labels(starts: Ints, accounts: Slots, labels: Bytes, totals: Ints) -> None:
    for number in range(len(totals)):
        for row in range(starts[number], starts[number + 1]):
            for trait in range(labels.shape[1]):
                label = labels[accounts[row], trait]
                totals[number, trait, FOLLOWED_LABELLED] += label != UNLABELLED
                totals[number, trait, FOLLOWED_POSITIVE] += label == POSITIVE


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
