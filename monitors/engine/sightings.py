"""How often each viewer saw each author.

Each viewer has a small hash table of its own, so that a page is counted within a few cache lines.
Beside the authors it holds, for each k >= 2, how many of them were seen at least k times.
"""

from typing import Any

import numpy as np

from monitors.arrays import Bools, Ints, Keys, Slots, Structs, grown
from monitors.hashtable import (
    ENTRY,
    PLACES,
    WIDTH,
    ask_for_bucket,
    clear,
    find,
    home,
    insert,
    move,
    remove,
)
from monitors.native import LOOKAHEAD, kernel, prefetch, section

# All tables lie in one array. `start` counts in buckets, and `grade` is an index of `_BUCKETS`.
_TABLE = np.dtype([("start", np.uint32), ("grade", np.uint32), ("taken", np.uint32)])
_BUCKETS = np.array(sorted({0, 1, *(first << n for first in (2, 3) for n in range(28))}))
_SIZE, _MOST = _BUCKETS * WIDTH, (_BUCKETS * PLACES * 0.85).astype(np.int64)
_LEAST = np.where(_BUCKETS > 1, _MOST // 3, _BUCKETS)
# `space` has the start of a free table of each grade, or 0; each of those leads to the next.
_END, _IN_USE = len(_BUCKETS), len(_BUCKETS) + 1
_MOST_ASKED_FOR = 64


class Sightings:
    def __init__(self) -> None:
        self._tables: Structs = np.zeros(0, _TABLE)
        self._entries: Structs = np.zeros(0, ENTRY)
        self._space = _empty_space()

    @property
    def nbytes(self) -> int:
        return self._tables.nbytes + self._entries.nbytes

    def make_room(self, viewers: int) -> None:
        self._tables = grown(self._tables, viewers)

    def count(self, slots: Slots, ends: Slots, authors: Keys, sign: int) -> tuple[Bools, Ints]:
        """Add pages, or with a sign of -1 remove them.

        Tells for each row whether it is its author's only one, and for each page by how much the
        sum of the squares of the levels differs with it.
        """
        is_only, squares = np.empty(len(authors), np.bool_), np.empty(len(slots), np.int64)
        pages, done = (slots, ends, authors, sign, is_only, squares), 0
        while (done := _count(self._tables, self._entries, self._space, *pages, done)) < len(slots):
            # In place, since a copy would double the peak.
            self._entries.resize(len(self._entries) * 17 // 16 + len(authors), refcheck=False)
        return is_only, squares

    def clear(self) -> None:
        self._tables.view(np.uint8).fill(0)
        self._space = _empty_space()

    def trim(self) -> None:
        """Give memory back if most of it is unused."""
        needed = (self._space[_IN_USE] + 1) * WIDTH
        if len(self._entries) > 1.3 * needed + len(self._tables):
            old, self._entries = self._entries, np.empty(needed, ENTRY)
            self._space = _empty_space()
            _pack(self._tables, old, self._entries, self._space)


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
    elif space[_END] * WIDTH + _SIZE[grade] <= len(entries):
        start = space[_END]
        space[_END] += _BUCKETS[grade]
    space[_IN_USE] += _BUCKETS[grade] if start else 0
    return int(start)


@kernel
def _rebuild(table: Any, entries: Structs, space: Ints, room: Any) -> bool:
    """Move a table to one with room for so many entries, if there is space for it."""
    grade = np.uint32(0)
    while _MOST[grade] < room:
        grade += np.uint32(1)
    start = _allocate(entries, space, grade) if grade else 0
    if grade and not start:
        return False
    new = section(entries, start * WIDTH, _SIZE[grade])
    clear(new)
    if table["grade"]:
        old = section(entries, table["start"] * WIDTH, _SIZE[table["grade"]])
        move(old, new)
        old[0]["key"], space[table["grade"]] = space[table["grade"]], table["start"]
        space[_IN_USE] -= _BUCKETS[table["grade"]]
    table["start"], table["grade"] = start, grade
    return True


@kernel
def _pack(tables: Structs, old: Structs, entries: Structs, space: Ints) -> None:
    for table in tables:
        if table["grade"]:
            source = np.uint64(table["start"] * WIDTH)
            table["start"] = _allocate(entries, space, table["grade"])
            target = np.uint64(table["start"] * WIDTH)
            for place in range(np.uint64(_SIZE[table["grade"]])):
                entries[target + place] = old[source + place]


@kernel
def _ask_for(table: Any, entries: Structs, authors: Keys) -> None:
    """The buckets that a page will need."""
    own = section(entries, table["start"] * WIDTH, _SIZE[table["grade"]])
    buckets = _BUCKETS[table["grade"]]
    for n in range(min(buckets, len(authors), _MOST_ASKED_FOR)):
        ask_for_bucket(
            own, n * WIDTH if buckets <= len(authors) else np.int64(home(own, authors[n])[0])
        )


@kernel
def _change(own: Structs, key: Any, sign: int) -> int:
    """The larger of a key's old and new counts."""
    place = find(own, key)
    if not place:
        insert(own, key, 1)
        return 1
    count = np.int64(own[place]["value"])
    own[place]["value"] = count + sign
    if not count + sign:
        remove(own, place)
    return int(count + (sign > 0))


@kernel
def _count(
    tables: Structs,
    entries: Structs,
    space: Ints,
    slots: Slots,
    ends: Slots,
    authors: Keys,
    sign: int,
    is_only: Bools,
    squares: Ints,
    first_page: int,
) -> int:
    """Count from `first_page` on, until a page finds no space. Returns that page."""
    last = len(slots) - 1
    distance = max(LOOKAHEAD * len(slots) // len(authors), 2)
    start = ends[first_page - 1] if first_page else np.uint32(0)
    for page in range(first_page, len(slots)):
        prefetch(tables, slots[np.uint64(min(page + 2 * distance, last))])
        coming = np.uint64(min(page + distance, last))
        if coming:
            begun = ends[coming - np.uint64(1)]
            _ask_for(tables[slots[coming]], entries, section(authors, begun, ends[coming] - begun))
        table = tables[slots[page]]
        most = np.int64(table["taken"]) + np.int64(ends[page] - start)
        if sign > 0 and most > _MOST[table["grade"]] and not _rebuild(table, entries, space, most):
            return page
        own = section(entries, table["start"] * WIDTH, _SIZE[table["grade"]])
        changed = page_squares = 0
        for row in range(start, ends[page]):
            times = level = _change(own, authors[row], sign)
            is_only[row] = times == 1
            if times > 1:
                level = _change(own, np.uint64(times), sign)
                page_squares += 2 * level - 1  # its square, less that of the level below
            changed += level == 1
        squares[page], start = page_squares, ends[page]
        table["taken"] += sign * changed
        if table["taken"] < _LEAST[table["grade"]]:
            _rebuild(table, entries, space, np.int64(table["taken"]) * 3 // 2)
    return len(slots)
