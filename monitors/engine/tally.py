"""Per-viewer counters over a set of impressions, with constant work to add or remove one."""

from typing import NamedTuple

import numpy as np

from monitors.arrays import Bools, Bytes, Ints, Keys, Slots, Structs, grown
from monitors.engine.counters import COUNTERS, contribute
from monitors.engine.roster import Roster
from monitors.hashtable import HashTable
from monitors.native import LOOKAHEAD, kernel, prefetch
from monitors.study import Study
from monitors.sums import FIELDS, Sums
from monitors.traits import POSITIVE, UNLABELLED

_LABEL_SALT = np.uint64(0xD6E8FEB86659FD93)


class Chunk(NamedTuple):
    """Impressions as they are held until they expire: 13 bytes each, and one for each trait."""

    slots: Slots
    authors: Keys
    labels: Bytes
    followed: Bools


class Tally:
    """The sums leave a viewer out from its first change until they are next asked for.

    So closing a window costs work for the viewers who changed, not for all who are in it.
    """

    def __init__(self, study: Study, roster: Roster) -> None:
        self._study, self._roster = study, roster
        traits = len(study.traits)
        self._prevalence = np.array([share or 0.0 for share in study.prevalence])
        self._follows = study.follows.totals
        if not len(study.follows):
            self._follows = np.zeros((1, traits, 3), np.int64)
        self.counters: Structs = np.zeros((0, traits), COUNTERS)
        self._changed: Bools = np.zeros(0, np.bool_)
        self._summed: Ints = np.zeros(0, np.int64)
        self._sums: Ints = np.zeros((0, traits, FIELDS), np.int64)
        self._times_seen = HashTable()  # (viewer, author) -> impressions
        self._at_least = HashTable()  # (viewer, k) -> authors seen at least k times, for k >= 2

    @property
    def nbytes(self) -> int:
        parts = self.counters, self._changed, self._sums, self._times_seen, self._at_least
        return sum(part.nbytes for part in parts)

    def count(self, chunk: Chunk, sign: int) -> None:
        """Add impressions, or with a sign of -1 remove ones that were added."""
        self.counters = grown(self.counters, len(self._roster.members))
        self._changed = grown(self._changed, len(self._roster.members))
        self._sums = grown(self._sums, len(self._roster.feeds))
        fresh = np.empty(len(chunk.slots), np.int64)
        self._contribute(fresh[: _mark(self._changed, self.counters, chunk.slots, fresh)], -1)

        traits = chunk.labels.shape[1]
        if not self._study.labels_on_impressions:
            self._count_for(0, traits, chunk.authors, chunk, sign)
            return
        # An author under two labels is two authors, but only for the trait whose label changed.
        for trait in range(traits):
            salt = (chunk.labels[:, trait] + np.uint64(4 * trait)) * _LABEL_SALT
            self._count_for(trait, trait + 1, chunk.authors ^ salt, chunk, sign)

    def sums(self) -> Sums:
        self._summed = np.flatnonzero(self._changed)
        self._contribute(self._summed, 1)
        self._changed[self._summed] = False
        self._times_seen.trim()
        self._at_least.trim()
        names = self._roster.feeds
        feeds = sorted(np.flatnonzero(self._sums[:, 0, 0]).tolist(), key=names.__getitem__)
        return Sums([names[feed] for feed in feeds], self._sums[feeds])

    def clear(self) -> None:
        """Remove every impression, from a tally whose first `sums` were just taken."""
        self.counters.view(np.int64)[self._summed] = 0
        self._sums[:] = 0
        self._times_seen.clear()
        self._at_least.clear()

    def follow_totals(self, slots: Ints) -> Ints:
        return self._follows[self._followers(slots)]

    def _followers(self, slots: Ints) -> Slots:
        if not len(self._study.follows):
            return np.zeros(len(slots), np.uint32)
        return self._study.follows.numbers(self._roster.members["key"][slots])

    def _contribute(self, slots: Ints, sign: int) -> None:
        if len(slots):
            viewers = slots, self._roster.members["feed"][slots], self._followers(slots)
            contribute(self._sums, self.counters, *viewers, self._follows, self._prevalence, sign)

    def _count_for(self, first: int, stop: int, authors: Keys, chunk: Chunk, sign: int) -> None:
        """Count for the traits from `first` to `stop`, which agree on who is one author."""
        times = self._times_seen.count(chunk.slots, authors, sign)
        owners, levels = np.empty_like(chunk.slots), np.empty_like(authors)
        found = _repeated(chunk.slots, times, chunk.labels.shape[1], first, owners, levels)
        peers = self._at_least.count(owners[:found], levels[:found], sign)
        rows = chunk.slots, chunk.labels, chunk.followed, times, peers
        for trait in range(first, stop):
            _update(self.counters, trait, *rows, sign)


@kernel
def _mark(changed: Bools, counters: Structs, slots: Slots, fresh: Ints) -> int:
    """Mark slots as changed. List in `fresh` those that are still part of the sums."""
    found = 0
    for row in range(len(slots)):
        if row + LOOKAHEAD < len(slots):
            prefetch(counters, slots[row + LOOKAHEAD])
        slot = slots[row]
        if not changed[slot]:
            changed[slot] = True
            fresh[found] = slot
            found += counters[slot, 0]["impressions"] > 0
    return found


@kernel
def _repeated(
    slots: Slots, times: Slots, traits: int, trait: int, owners: Slots, keys: Keys
) -> int:
    """List the impressions whose author was seen before, as entries of `_at_least`."""
    found = 0
    for row in range(len(slots)):
        owners[found], keys[found] = slots[row], np.int64(times[row]) * traits + trait
        found += times[row] > 1
    return found


@kernel
def _update(
    counters: Structs,
    trait: int,
    slots: Slots,
    labels: Bytes,
    followed: Bools,
    times: Slots,
    peers: Slots,
    sign: int,
) -> None:
    """The rows of a page are added up first, and their viewer is touched once."""
    start = repeats = 0
    while start < len(slots):
        if start + LOOKAHEAD < len(slots):
            prefetch(counters[slots[start + LOOKAHEAD]], trait)
        row = start
        labelled = positive = labelled_authors = positive_authors = followed_authors = 0
        repeats_before, squares = repeats, 0
        while row < len(slots) and slots[row] == slots[start]:
            is_labelled, is_positive = (
                labels[row, trait] != UNLABELLED,
                labels[row, trait] == POSITIVE,
            )
            labelled += is_labelled
            positive += is_positive
            if times[row] > 1:
                # n squared less (n - 1) squared, where n authors were seen this often or more.
                squares += 2 * int(peers[repeats]) - 1
                repeats += 1
            else:
                labelled_authors += is_labelled
                positive_authors += is_positive
                followed_authors += followed[row]
            row += 1
        seen = counters[slots[start], trait]
        seen["impressions"] += sign * (row - start)
        seen["labelled_impressions"] += sign * labelled
        seen["positive_impressions"] += sign * positive
        seen["authors"] += sign * (row - start - (repeats - repeats_before))
        seen["labelled_authors"] += sign * labelled_authors
        seen["positive_authors"] += sign * positive_authors
        seen["followed_authors"] += sign * followed_authors
        seen["repeat_squares"] += sign * squares
        start = row
