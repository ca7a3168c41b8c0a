"""A hash table from (owner, key) to a positive count, in 18 bytes a place.

Places come in buckets of eight. A bucket's head has a tag byte for each place, all compared at
once, and counts the entries that passed it because it was full, as in Facebook's F14. So most
searches end at one head, and a removal moves nothing.
"""

from typing import Any, Self

import numpy as np

from monitors.arrays import Keys, Slots, Structs
from monitors.native import LOOKAHEAD, kernel, prefetch, trailing_zeros

_HEAD = np.dtype([("tags", np.uint64), ("passed", np.int64)], align=True)
_ENTRY = np.dtype([("key", np.uint64), ("owner", np.uint32), ("count", np.uint32)], align=True)

_PLACES = 8
_FULL, _ROOMY, _SPARSE = 0.8, 0.58, 0.2
_MIN_BUCKETS = 8
_MOVE_AT_ONCE = 1 << 19
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)


class HashTable:
    """Counts that vanish at zero, in memory that follows their number."""

    def __init__(self, room: int = 0) -> None:
        self._allocate(room)
        self.size = 0

    @classmethod
    def of(cls, keys: Keys, counts: Any, owners: Any = 0, room: int = 0) -> Self:
        """A table of the given entries, with room for `room` in all."""
        table = cls(max(room, len(keys)))
        entries = np.empty(len(keys), _ENTRY)
        entries["key"], entries["owner"], entries["count"] = keys, owners, counts
        _insert_all(table.heads, table.entries, entries)
        table.size = len(keys)
        return table

    @property
    def nbytes(self) -> int:
        return int(self.heads.nbytes + self.entries.nbytes)

    def get(self, keys: Keys) -> Slots:
        """The count of each key of owner 0, or 0."""
        counts = np.zeros(len(keys), np.uint32)
        _get(self.heads, self.entries, keys, counts)
        return counts

    def count(self, owners: Slots, keys: Keys, sign: int) -> Slots:
        """Add `sign` (1 or -1) to each pair in turn; give the larger of its old and new count."""
        if sign > 0 and self.size + len(keys) > _FULL * len(self.entries):
            self._resize(self.size + len(keys))
        counts = np.empty(len(keys), np.uint32)
        self.size += _count(self.heads, self.entries, owners, keys, sign, counts)
        return counts

    def trim(self) -> None:
        """Give memory back if most entries have gone."""
        if self.size < _SPARSE * len(self.entries) - _MIN_BUCKETS * _PLACES:
            self._resize(self.size)

    def clear(self) -> None:
        self.heads.view(np.uint8).fill(0)
        self.entries.view(np.uint8).fill(0)
        self.size = 0

    def _allocate(self, room: int) -> None:
        buckets = int(room / _ROOMY) // _PLACES + _MIN_BUCKETS
        self.heads: Structs = np.zeros(buckets, _HEAD)
        self.entries: Structs = np.zeros(buckets * _PLACES, _ENTRY)

    def _resize(self, room: int) -> None:
        old = self.entries
        self._allocate(room)
        # Entries keep their order, so the new table's pages fill as the old one's are freed.
        while len(old):
            rest = max(len(old) - _MOVE_AT_ONCE, 0)
            _insert_all(self.heads, self.entries, old[rest:])
            old.resize(rest, refcheck=False)


@kernel
def _home(heads: Structs, owner: Any, key: Any) -> tuple[Any, Any]:
    """A pair's first bucket, and its tag."""
    spread = (key ^ np.uint64(owner) * np.uint64(0xD6E8FEB86659FD93)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    bucket = ((spread >> np.uint64(32)) * np.uint64(len(heads))) >> np.uint64(32)
    return np.int64(bucket), (spread >> np.uint64(25)) & np.uint64(0x7F) | np.uint64(0x80)


@kernel
def _next(heads: Structs, bucket: Any) -> Any:
    return bucket + 1 if bucket + 1 < len(heads) else 0


@kernel
def _tagged(tags: Any, tag: Any) -> Any:
    """A bit for each place that has the tag, and rarely for one above it that has another."""
    differences = tags ^ (tag * _LOW_BITS)
    return (differences - _LOW_BITS) & ~differences & _HIGH_BITS


@kernel
def _first(bucket: Any, places: Any) -> Any:
    return bucket * _PLACES + np.int64(trailing_zeros(places) >> np.uint64(3))


@kernel
def ask_for_head(heads: Structs, owner: Any, key: Any) -> None:
    prefetch(heads, _home(heads, owner, key)[0])


@kernel
def ask_for_entry(heads: Structs, entries: Structs, owner: Any, key: Any) -> Any:
    """Once its head has come: prefetch the place where a pair probably is, or will be."""
    bucket, tag = _home(heads, owner, key)
    tags = heads[bucket]["tags"]
    tagged = _tagged(tags, tag)
    place = _first(bucket, tagged if tagged else (~tags & _HIGH_BITS) | np.uint64(1 << 63))
    prefetch(entries, place)
    return place


@kernel
def find(heads: Structs, entries: Structs, owner: Any, key: Any, skip: Any) -> Any:
    """The place of a pair, after skipping that many that equal it; or -1."""
    bucket, tag = _home(heads, owner, key)
    for _ in range(len(heads)):
        candidates = _tagged(heads[bucket]["tags"], tag)
        while candidates:
            place = _first(bucket, candidates)
            if entries[place]["key"] == key and entries[place]["owner"] == owner:
                if not skip:
                    return place
                skip -= 1
            candidates &= candidates - np.uint64(1)
        if not heads[bucket]["passed"]:
            break
        bucket = _next(heads, bucket)
    return -1


@kernel
def insert(heads: Structs, entries: Structs, owner: Any, key: Any, count: Any) -> None:
    bucket, tag = _home(heads, owner, key)
    while heads[bucket]["tags"] & _HIGH_BITS == _HIGH_BITS:
        heads[bucket]["passed"] += 1
        bucket = _next(heads, bucket)
    place = _first(bucket, ~heads[bucket]["tags"] & _HIGH_BITS)
    heads[bucket]["tags"] |= tag << np.uint64(8 * (place & (_PLACES - 1)))
    entry = entries[place]
    entry["key"], entry["owner"], entry["count"] = key, owner, count


@kernel
def remove(heads: Structs, entries: Structs, place: Any) -> None:
    bucket, _ = _home(heads, entries[place]["owner"], entries[place]["key"])
    while bucket != place // _PLACES:
        heads[bucket]["passed"] -= 1
        bucket = _next(heads, bucket)
    heads[bucket]["tags"] &= ~(np.uint64(0xFF) << np.uint64(8 * (place & (_PLACES - 1))))
    entries[place]["count"] = 0


@kernel
def _insert_all(heads: Structs, entries: Structs, additions: Structs) -> None:
    for row in range(len(additions)):
        addition = additions[row]
        if addition["count"]:
            insert(heads, entries, addition["owner"], addition["key"], addition["count"])


@kernel
def _get(heads: Structs, entries: Structs, keys: Keys, counts: Slots) -> None:
    nobody = np.uint32(0)
    for row in range(len(keys)):
        if row + 2 * LOOKAHEAD < len(keys):
            ask_for_head(heads, nobody, keys[row + 2 * LOOKAHEAD])
            ask_for_entry(heads, entries, nobody, keys[row + LOOKAHEAD])
        place = find(heads, entries, nobody, keys[row], np.int64(0))
        if place >= 0:
            counts[row] = entries[place]["count"]


@kernel
def _count(
    heads: Structs, entries: Structs, owners: Slots, keys: Keys, sign: int, counts: Slots
) -> int:
    growth = 0
    for row in range(len(keys)):
        if row + 2 * LOOKAHEAD < len(keys):
            ask_for_head(heads, owners[row + 2 * LOOKAHEAD], keys[row + 2 * LOOKAHEAD])
            ask_for_entry(heads, entries, owners[row + LOOKAHEAD], keys[row + LOOKAHEAD])
        place = find(heads, entries, owners[row], keys[row], np.int64(0))
        if place < 0:
            counts[row] = 1
            insert(heads, entries, owners[row], keys[row], counts[row])
            growth += 1
            continue
        counts[row] = entries[place]["count"] + (sign > 0)
        entries[place]["count"] += sign
        if not entries[place]["count"]:
            remove(heads, entries, place)
            growth -= 1
    return growth
