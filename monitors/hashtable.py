"""A hash table from (owner, key) to a positive count, in 18 bytes a place.

A bucket is two cache lines: a head, and seven places. The head has a tag byte for each place, all
compared at once, and counts the entries that passed it because it was full, as in Facebook's F14.
So most searches take one trip to memory, and a removal moves nothing.
"""

from typing import Any, Self

import numpy as np

from monitors.arrays import Keys, Slots, Structs
from monitors.native import LOOKAHEAD, kernel, prefetch, trailing_zeros

# `passed` is eight counts of a byte each, by tag, so that few searches need to look further.
_HEAD = np.dtype([("tags", np.uint64), ("passed", np.uint64)], align=True)
_ENTRY = np.dtype([("key", np.uint64), ("owner", np.uint32), ("count", np.uint32)], align=True)

_WIDTH, _PLACES, _BUCKET_BYTES = 8, 7, 128
_FULL, _ROOMY, _SPARSE = 0.72, 0.53, 0.18
_MIN_BUCKETS, _SMALL = 8, 1 << 19
_MOVE_AT_ONCE = 1 << 16
# The lowest byte of the tags stands for the head itself, and is never used.
_LOW_BITS, _HIGH_BITS = np.uint64(0x0101010101010100), np.uint64(0x8080808080808000)
_BYTE = np.uint64(0xFF)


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
        return int(self._memory.nbytes)

    def get(self, keys: Keys) -> Slots:
        """The count of each key of owner 0, or 0."""
        counts = np.zeros(len(keys), np.uint32)
        _get(self.heads, self.entries, keys, counts)
        return counts

    def count(self, owners: Slots, keys: Keys, sign: int) -> Slots:
        """Add `sign` (1 or -1) to each pair in turn; give the larger of its old and new count."""
        if sign > 0 and self.size + len(keys) > _FULL * _PLACES * len(self.heads):
            # A small table can afford to grow in fewer steps.
            self._resize(self.size + len(keys) + min(self.size, _SMALL) // 2)
        counts = np.empty(len(keys), np.uint32)
        self.size += _count(self.heads, self.entries, owners, keys, sign, counts)
        return counts

    def trim(self) -> None:
        """Give memory back if most entries have gone."""
        if self.size < _PLACES * (_SPARSE * len(self.heads) - _MIN_BUCKETS):
            self._resize(self.size)

    def clear(self) -> None:
        self._memory.fill(0)
        self.size = 0

    def _allocate(self, room: int) -> None:
        buckets = int(room / _ROOMY) // _PLACES + _MIN_BUCKETS
        self._memory = np.zeros((buckets + 1) * _BUCKET_BYTES, np.uint8)
        self._start = -self._memory.ctypes.data % _BUCKET_BYTES
        self.entries: Structs = self._memory[self._start :][: buckets * _BUCKET_BYTES].view(_ENTRY)
        self.heads: Structs = self.entries.view(_HEAD)[::_WIDTH]

    def _resize(self, room: int) -> None:
        old, start, buckets = self._memory, self._start, len(self.heads)
        self._allocate(room)
        # Entries keep their order, so the new table's pages fill as the old one's are freed.
        for first in reversed(range(0, buckets, _MOVE_AT_ONCE)):
            kept = start + first * _BUCKET_BYTES
            part = old[kept:][: min(_MOVE_AT_ONCE, buckets - first) * _BUCKET_BYTES].view(_ENTRY)
            _move(self.heads, self.entries, part.view(_HEAD)[::_WIDTH], part)
            old.resize(kept, refcheck=False)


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
    return bucket * _WIDTH + np.int64(trailing_zeros(places) >> np.uint64(3))


@kernel
def _byte(number: Any) -> Any:
    """The shift to one of a word's eight bytes."""
    return np.uint64(8) * (np.uint64(number) & np.uint64(7))


@kernel
def _note_passing(head: Any, tag: Any, sign: int) -> None:
    """A count that has reached its limit stays there, which only lengthens searches."""
    if (head["passed"] >> _byte(tag)) & _BYTE != _BYTE:
        head["passed"] += np.uint64(sign) << _byte(tag)


@kernel
def ask_for_bucket(heads: Structs, entries: Structs, owner: Any, key: Any) -> None:
    start = _home(heads, owner, key)[0] * _WIDTH
    prefetch(entries, start)
    prefetch(entries, start + _WIDTH // 2)


@kernel
def _ask_for_overflow(heads: Structs, entries: Structs, owner: Any, key: Any) -> None:
    """Once a pair's bucket has come: the next one too, if the pair may belong there."""
    bucket, tag = _home(heads, owner, key)
    is_full = heads[bucket]["tags"] & _HIGH_BITS == _HIGH_BITS
    was_passed = (heads[bucket]["passed"] >> _byte(tag)) & _BYTE != 0
    start = (bucket + (is_full | was_passed)) * _WIDTH
    prefetch(entries, start)
    prefetch(entries, start + _WIDTH // 2)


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
        if not (heads[bucket]["passed"] >> _byte(tag)) & _BYTE:
            break
        bucket = _next(heads, bucket)
    return -1


@kernel
def insert(heads: Structs, entries: Structs, owner: Any, key: Any, count: Any) -> None:
    bucket, tag = _home(heads, owner, key)
    while heads[bucket]["tags"] & _HIGH_BITS == _HIGH_BITS:
        _note_passing(heads[bucket], tag, 1)
        bucket = _next(heads, bucket)
    place = _first(bucket, ~heads[bucket]["tags"] & _HIGH_BITS)
    heads[bucket]["tags"] |= tag << _byte(place)
    entry = entries[place]
    entry["key"], entry["owner"], entry["count"] = key, owner, count


@kernel
def remove(heads: Structs, entries: Structs, place: Any) -> None:
    bucket, tag = _home(heads, entries[place]["owner"], entries[place]["key"])
    while bucket != place // _WIDTH:
        _note_passing(heads[bucket], tag, -1)
        bucket = _next(heads, bucket)
    heads[bucket]["tags"] &= ~(_BYTE << _byte(place))


@kernel
def _insert_all(heads: Structs, entries: Structs, additions: Structs) -> None:
    for row in range(len(additions)):
        if row + LOOKAHEAD < len(additions):
            coming = additions[row + LOOKAHEAD]
            ask_for_bucket(heads, entries, coming["owner"], coming["key"])
        addition = additions[row]
        if addition["count"]:
            insert(heads, entries, addition["owner"], addition["key"], addition["count"])


@kernel
def _move(heads: Structs, entries: Structs, old_heads: Structs, old_entries: Structs) -> None:
    for bucket in range(len(old_heads)):
        taken = old_heads[bucket]["tags"] & _HIGH_BITS
        while taken:
            entry = old_entries[_first(bucket, taken)]
            insert(heads, entries, entry["owner"], entry["key"], entry["count"])
            taken &= taken - np.uint64(1)


@kernel
def _get(heads: Structs, entries: Structs, keys: Keys, counts: Slots) -> None:
    nobody = np.uint32(0)
    for row in range(len(keys)):
        if row + LOOKAHEAD < len(keys):
            ask_for_bucket(heads, entries, nobody, keys[row + LOOKAHEAD])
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
            ask_for_bucket(heads, entries, owners[row + 2 * LOOKAHEAD], keys[row + 2 * LOOKAHEAD])
            _ask_for_overflow(heads, entries, owners[row + LOOKAHEAD], keys[row + LOOKAHEAD])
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
