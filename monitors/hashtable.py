"""A hash table from (owner, key) to a positive count: 16 bytes an entry, linear probing."""

from typing import Any, Self

import numpy as np

from monitors.arrays import Keys, Slots, Structs
from monitors.native import LOOKAHEAD, kernel, prefetch

ENTRY = np.dtype([("key", np.uint64), ("owner", np.uint32), ("count", np.uint32)], align=True)

_FULL, _ROOMY, _SPARSE = 0.75, 0.5, 0.2
_MIN_CAPACITY = 64
_MOVE_AT_ONCE = 1 << 19


class HashTable:
    """Counts that vanish at zero, in memory that follows their number."""

    def __init__(self, room: int = 0) -> None:
        self.entries = _entries_for(room)
        self.size = 0

    @classmethod
    def of(cls, keys: Keys, counts: Any, owners: Any = 0, room: int = 0) -> Self:
        """A table of the given entries, with room for `room` in all."""
        table = cls(max(room, len(keys)))
        entries = np.empty(len(keys), ENTRY)
        entries["key"], entries["owner"], entries["count"] = keys, owners, counts
        _insert(table.entries, entries)
        table.size = len(keys)
        return table

    def get(self, keys: Keys) -> Slots:
        """The count of each key of owner 0, or 0."""
        counts = np.empty(len(keys), np.uint32)
        _get(self.entries, keys, counts)
        return counts

    def count(self, owners: Slots, keys: Keys, sign: int) -> Slots:
        """Add `sign` (1 or -1) to each pair in turn; give the larger of its old and new count."""
        if sign > 0 and self.size + len(keys) > _FULL * len(self.entries):
            self._resize(self.size + len(keys))
        counts = np.empty(len(keys), np.uint32)
        self.size += _count(self.entries, owners, keys, sign, counts)
        return counts

    def trim(self) -> None:
        """Give memory back if most entries have gone."""
        if self.size < _SPARSE * len(self.entries) - _MIN_CAPACITY:
            self._resize(self.size)

    def clear(self) -> None:
        self.entries.view(np.uint8).fill(0)
        self.size = 0

    def _resize(self, room: int) -> None:
        old, self.entries = self.entries, _entries_for(room)
        # Entries keep their order, so the new table's pages fill as the old one's are freed.
        while len(old):
            rest = max(len(old) - _MOVE_AT_ONCE, 0)
            _insert(self.entries, old[rest:])
            old.resize(rest, refcheck=False)


def _entries_for(room: int) -> Structs:
    return np.zeros(int(room / _ROOMY) + _MIN_CAPACITY, ENTRY)


@kernel
def home(entries: Structs, owner: Any, key: Any) -> Any:
    """Where the search for a pair starts."""
    spread = (key ^ (np.uint64(owner) << np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((spread >> np.uint64(32)) * np.uint64(len(entries))) >> np.uint64(32))


@kernel
def after(entries: Structs, position: Any) -> Any:
    return position + 1 if position + 1 < len(entries) else 0


@kernel
def remove(entries: Structs, hole: Any) -> None:
    """Empty an entry, and shift back those that a search would no longer reach."""
    position = after(entries, hole)
    while entries[position]["count"]:
        start = home(entries, entries[position]["owner"], entries[position]["key"])
        # Whether start, hole and position come in this order around the table.
        if (start <= hole) + (hole < position) + (position < start) == 2:
            entries[hole] = entries[position]
            hole = position
        position = after(entries, position)
    entries[hole]["count"] = 0


@kernel
def _find(entries: Structs, owner: Any, key: Any) -> Any:
    position = home(entries, owner, key)
    while entries[position]["count"] and (
        entries[position]["key"] != key or entries[position]["owner"] != owner
    ):
        position = after(entries, position)
    return position


@kernel
def _insert(entries: Structs, additions: Structs) -> None:
    for row in range(len(additions)):
        if additions[row]["count"]:
            position = home(entries, additions[row]["owner"], additions[row]["key"])
            while entries[position]["count"]:
                position = after(entries, position)
            entries[position] = additions[row]


@kernel
def _get(entries: Structs, keys: Keys, counts: Slots) -> None:
    nobody = np.uint32(0)
    for row in range(len(keys)):
        if row + LOOKAHEAD < len(keys):
            prefetch(entries, home(entries, nobody, keys[row + LOOKAHEAD]))
        counts[row] = entries[_find(entries, nobody, keys[row])]["count"]


@kernel
def _count(entries: Structs, owners: Slots, keys: Keys, sign: int, counts: Slots) -> int:
    growth = 0
    for row in range(len(keys)):
        if row + LOOKAHEAD < len(keys):
            ahead = home(entries, owners[row + LOOKAHEAD], keys[row + LOOKAHEAD])
            prefetch(entries, ahead)
            prefetch(entries, ahead + 4)  # a probe often runs into the next cache line
        position = _find(entries, owners[row], keys[row])
        entry = entries[position]
        if sign > 0:
            entry["key"], entry["owner"] = keys[row], owners[row]
            entry["count"] += 1
        counts[row] = entry["count"]
        if counts[row] == 1:
            growth += sign
        if sign < 0:
            entry["count"] -= 1
            if not entry["count"]:
                remove(entries, position)
    return growth
