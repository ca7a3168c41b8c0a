"""How often each viewer saw each author.

Each viewer has a hash table of its own, so that a page is counted within a few cache lines. Beside
the authors it holds the viewer's levels: for each k >= 2, how many were seen at least k times.
"""

from typing import Any

import numpy as np

from monitors.arrays import Bools, Ints, Keys, Slots, Structs
from monitors.engine.small_tables import BUCKETS, LEAST, MOST, SIZE, SmallTables, rebuild
from monitors.hashtable import WIDTH, ask_for_bucket, find, home, insert, remove
from monitors.native import LOOKAHEAD, kernel, prefetch, section

_MOST_ASKED_FOR = 64


class Sightings(SmallTables):
    def count(self, slots: Slots, ends: Slots, authors: Keys, sign: int) -> tuple[Bools, Ints]:
        """Add pages, or with a sign of -1 remove them.

        Tells for each row whether it is its author's only one, and for each page by how much the
        sum of the squares of the levels differs with it.
        """
        is_only, squares = np.empty(len(authors), np.bool_), np.empty(len(slots), np.int64)
        pages, done = (slots, ends, authors, sign, is_only, squares), 0
        while (done := _count(self.tables, self.entries, self.space, *pages, done)) < len(slots):
            self.widen(len(authors))
        return is_only, squares


@kernel
def _ask_for(table: Any, entries: Structs, authors: Keys) -> None:
    """The buckets that a page will need."""
    own = section(entries, table["start"] * WIDTH, SIZE[table["grade"]])
    buckets = BUCKETS[table["grade"]]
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
        if sign > 0 and most > MOST[table["grade"]] and not rebuild(table, entries, space, most):
            return page
        own = section(entries, table["start"] * WIDTH, SIZE[table["grade"]])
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
        if table["taken"] < LEAST[table["grade"]]:
            rebuild(table, entries, space, np.int64(table["taken"]) * 3 // 2)
    return len(slots)
