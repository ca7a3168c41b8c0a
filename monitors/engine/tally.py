"""Per-viewer counters over a set of impressions, with constant work to add or remove one."""

import numpy as np

from monitors.arrays import Bools, Bytes, Ints, Slots, Structs, grown
from monitors.engine.chunk import Chunk
from monitors.engine.counters import COUNTERS, contribute
from monitors.engine.roster import Roster
from monitors.engine.sightings import Sightings
from monitors.native import LOOKAHEAD, kernel, prefetch
from monitors.study import Study
from monitors.sums import FIELDS, Sums
from monitors.traits import POSITIVE, UNLABELLED

_LABEL_SALT = np.uint64(0xD6E8FEB86659FD93)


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
        # An author under two labels is two authors, but only for the trait whose label changed.
        apart = study.labels_on_impressions
        groups = [[trait] for trait in range(traits)] if apart else [[*range(traits)]]
        self._sightings = [(Sightings(), group) for group in groups]

    @property
    def nbytes(self) -> int:
        arrays = self.counters.nbytes + self._changed.nbytes + self._sums.nbytes
        return arrays + sum(sightings.nbytes for sightings, _ in self._sightings)

    def count(self, chunk: Chunk, sign: int) -> None:
        """Add impressions, or with a sign of -1 remove ones that were added."""
        self.counters = grown(self.counters, len(self._roster.members))
        self._changed = grown(self._changed, len(self._roster.members))
        self._sums = grown(self._sums, len(self._roster.feeds))
        fresh = np.empty(len(chunk.slots), np.int64)
        self._contribute(fresh[: _mark(self._changed, self.counters, chunk.slots, fresh)], -1)

        for number, (sightings, traits) in enumerate(self._sightings):
            sightings.make_room(len(self.counters))
            authors = chunk.authors
            if self._study.labels_on_impressions:
                authors = authors ^ (chunk.labels[:, number] * _LABEL_SALT)
            repeats = sightings.count(chunk.slots, chunk.ends, authors, sign)
            rows = chunk.slots, chunk.ends, chunk.labels, chunk.followed, *repeats
            for trait in traits:
                _update(self.counters, trait, *rows, sign)

    def sums(self) -> Sums:
        self._summed = np.flatnonzero(self._changed)
        self._contribute(self._summed, 1)
        self._changed[self._summed] = False
        for sightings, _ in self._sightings:
            sightings.trim()
        names = self._roster.feeds
        feeds = sorted(np.flatnonzero(self._sums[:, 0, 0]).tolist(), key=names.__getitem__)
        return Sums([names[feed] for feed in feeds], self._sums[feeds])

    def clear(self) -> None:
        """Remove every impression, from a tally whose first `sums` were just taken."""
        self.counters.view(np.int64)[self._summed] = 0
        self._sums[:] = 0
        for sightings, _ in self._sightings:
            sightings.clear()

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
def _update(
    counters: Structs,
    trait: int,
    slots: Slots,
    ends: Slots,
    labels: Bytes,
    followed: Bools,
    is_only: Bools,
    squares: Ints,
    sign: int,
) -> None:
    start = np.uint32(0)
    for page in range(len(slots)):
        prefetch(counters[slots[min(page + LOOKAHEAD, len(slots) - 1)]], trait)
        labelled = positive = authors = labelled_authors = positive_authors = followed_authors = 0
        for row in range(start, ends[page]):
            is_labelled = labels[row, trait] != UNLABELLED
            is_positive = labels[row, trait] == POSITIVE
            labelled += is_labelled
            positive += is_positive
            authors += is_only[row]
            labelled_authors += is_only[row] & is_labelled
            positive_authors += is_only[row] & is_positive
            followed_authors += is_only[row] & followed[row]
        seen = counters[slots[page], trait]
        seen["impressions"] += sign * np.int64(ends[page] - start)
        seen["labelled_impressions"] += sign * labelled
        seen["positive_impressions"] += sign * positive
        seen["authors"] += sign * authors
        seen["labelled_authors"] += sign * labelled_authors
        seen["positive_authors"] += sign * positive_authors
        seen["followed_authors"] += sign * followed_authors
        seen["repeat_squares"] += sign * squares[page]
        start = ends[page]
