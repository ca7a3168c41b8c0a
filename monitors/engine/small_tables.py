"""A hash table for each viewer, all in one array. A table moves as it grows and shrinks."""

from typing import Any

import numpy as np

from monitors.arrays import Ints, Structs, grown
from monitors.hashtable import ENTRY, PLACES, WIDTH, clear, move
from monitors.native import kernel, prefetch, section

# `start` counts in buckets, and `grade` is an index of the arrays below.
_TABLE = np.dtype([("start", np.uint32), ("grade", np.uint32), ("taken", np.uint32)])
BUCKETS = np.array(sorted({0, 1, *(first << n for first in (2, 3) for n in range(28))}))
SIZE = BUCKETS * WIDTH
MOST = (BUCKETS * PLACES * 0.85).astype(np.int64)
LEAST = np.where(BUCKETS > 1, MOST // 3, BUCKETS)

# `space` has the start of a free table of each grade, or 0, and each of those leads to the next.
# Then come two counts of buckets.
_END, _IN_USE = len(BUCKETS), len(BUCKETS) + 1


class SmallTables:
    def __init__(self) -> None:
        self.tables: Structs = np.zeros(0, _TABLE)
        self.entries: Structs = np.zeros(0, ENTRY)
        self.space = _empty_space()

    @property
    def nbytes(self) -> int:
        return self.tables.nbytes + self.entries.nbytes

    def make_room(self, viewers: int) -> None:
        self.tables = grown(self.tables, viewers)

    def widen(self, least: int) -> None:
        # In place, since a copy would double the peak.
        self.entries.resize(len(self.entries) * 17 // 16 + least, refcheck=False)

    def clear(self) -> None:
        self.tables.view(np.uint8).fill(0)
        self.space = _empty_space()

    def trim(self) -> None:
        """Give memory back if much of it is unused."""
        needed = (self.space[_IN_USE] + 1) * WIDTH
        if len(self.entries) > 1.3 * needed + len(self.tables):
            old, self.entries, self.space = self.entries, np.empty(needed, ENTRY), _empty_space()
            _pack(self.tables, old, self.entries, self.space)


def _empty_space() -> Ints:
    space = np.zeros(_IN_USE + 1, np.int64)
    space[_END] = 1  # so that a start of 0 can mean none
    return space


@kernel
def _allocate(entries: Structs, space: Ints, grade: Any) -> int:
    """The start of a table, or 0 if there is no room."""
    start = space[grade]
    if start:
        space[grade] = entries[start * WIDTH]["key"]
        prefetch(entries, space[grade] * WIDTH)
    elif space[_END] * WIDTH + SIZE[grade] <= len(entries):
        start = space[_END]
        space[_END] += BUCKETS[grade]
    space[_IN_USE] += BUCKETS[grade] if start else 0
    return int(start)


@kernel
def rebuild(table: Any, entries: Structs, space: Ints, room: Any) -> bool:
    """Move a table to one with room for so many entries, if there is space for it."""
    grade = np.uint32(0)
    while MOST[grade] < room:
        grade += np.uint32(1)
    start = _allocate(entries, space, grade) if grade else 0
    if grade and not start:
        return False
    new = section(entries, start * WIDTH, SIZE[grade])
    clear(new)
    if table["grade"]:
        old = section(entries, table["start"] * WIDTH, SIZE[table["grade"]])
        move(old, new)
        old[0]["key"], space[table["grade"]] = space[table["grade"]], table["start"]
        space[_IN_USE] -= BUCKETS[table["grade"]]
    table["start"], table["grade"] = start, grade
    return True


@kernel
def _pack(tables: Structs, old: Structs, entries: Structs, space: Ints) -> None:
    for table in tables:
        if table["grade"]:
            source = np.uint64(table["start"] * WIDTH)
            table["start"] = _allocate(entries, space, table["grade"])
            target = np.uint64(table["start"] * WIDTH)
            for place in range(np.uint64(SIZE[table["grade"]])):
                entries[target + place] = old[source + place]
