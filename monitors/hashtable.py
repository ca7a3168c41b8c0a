"""Hash tables from 64-bit keys to 32-bit values, and the simplest use of one: to number keys.

A table is an array of buckets. A bucket has a tag byte for each of its places, all compared at
once, and counts the entries that passed it because it was full, as in Facebook's F14. So a search
seldom takes a branch that the processor cannot foresee, and a removal moves nothing.
"""

from typing import Any

import numpy as np

from monitors.arrays import Bools, Keys, Slots, Structs
from monitors.native import LOOKAHEAD, bytes_equal, kernel, prefetch, set_byte, trailing_zeros

ENTRY = np.dtype([("key", np.uint64), ("value", np.uint32)])
# A bucket is 16 entries. The first two give their room to the tags, and to the count as a value.
WIDTH, PLACES = 16, 14
NOWHERE = np.uint64(0)

_PLACE_BITS, _EMPTY = np.uint64(0xFFFC), np.uint64(0)
_WIDTH, _ONE = np.uint64(WIDTH), np.uint64(1)
_FULL, _ROOMY = 0.8, 0.7


class Numbering:
    """Numbers distinct keys from 1, in the order in which they first come."""

    def __init__(self, keys: Keys | None = None) -> None:
        self._table, self._size = new_table(0), 0
        if keys is not None:
            self.add(keys)

    def __len__(self) -> int:
        return self._size

    def add(self, keys: Keys) -> Bools:
        """Tells which keys are new."""
        if (most := self._size + len(keys)) > _FULL * PLACES * len(self._table) / WIDTH:
            old, self._table = self._table, new_table(most + self._size)
            move(old, self._table)
        is_new = np.empty(len(keys), np.bool_)
        self._size = _number(self._table, self._size, keys, is_new)
        return is_new

    def of(self, keys: Keys) -> Slots:
        """The number of each key, or 0."""
        return values_in(self._table, keys)


def new_table(room: int) -> Structs:
    return np.zeros((int(room / _ROOMY) // PLACES + 1) * WIDTH, ENTRY)


def values_in(table: Structs, keys: Keys) -> Slots:
    values = np.empty(len(keys), np.uint32)
    _look_up(table, keys, values)
    return values


@kernel
def home(table: Structs, key: Any) -> tuple[Any, Any]:
    """The start of a key's first bucket, and its tag."""
    spread = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bucket = ((spread >> np.uint64(32)) * (np.uint64(len(table)) // _WIDTH)) >> np.uint64(32)
    return bucket * _WIDTH, max((spread >> np.uint64(24)) & np.uint64(0xFF), _ONE)


@kernel
def _next(table: Structs, bucket: Any) -> Any:
    return bucket + _WIDTH if bucket + _WIDTH < np.uint64(len(table)) else np.uint64(0)


@kernel
def _tagged(table: Structs, bucket: Any, tag: Any) -> Any:
    """A bit for each place that has the tag."""
    return bytes_equal(table, bucket, tag) & _PLACE_BITS


@kernel
def find(table: Structs, key: Any, skip: Any = 0) -> Any:
    """The place of a key, after skipping that many that equal it; or `NOWHERE`."""
    first, tag = home(table, key)
    bucket = first
    while True:
        candidates = _tagged(table, bucket, tag)
        while candidates:
            place = bucket + trailing_zeros(candidates)
            if table[place]["key"] == key:
                if not skip:
                    return place
                skip -= 1
            candidates &= candidates - _ONE
        if not table[bucket + _ONE]["value"]:
            return NOWHERE
        bucket = _next(table, bucket)
        if bucket == first:
            return NOWHERE


@kernel
def insert(table: Structs, key: Any, value: Any) -> None:
    """There must be room."""
    bucket, tag = home(table, key)
    while not _tagged(table, bucket, _EMPTY):
        table[bucket + _ONE]["value"] += 1
        bucket = _next(table, bucket)
    place = trailing_zeros(_tagged(table, bucket, _EMPTY))
    set_byte(table, bucket, place, tag)
    table[bucket + place]["key"], table[bucket + place]["value"] = key, value


@kernel
def remove(table: Structs, place: Any) -> None:
    bucket = home(table, table[place]["key"])[0]
    while bucket != place - place % _WIDTH:
        table[bucket + _ONE]["value"] -= 1
        bucket = _next(table, bucket)
    set_byte(table, bucket, place % _WIDTH, _EMPTY)


@kernel
def clear(table: Structs) -> None:
    for bucket in range(0, len(table), WIDTH):
        for head in range(bucket, bucket + WIDTH - PLACES):
            table[head]["key"], table[head]["value"] = 0, 0


@kernel
def move(old: Structs, new: Structs) -> None:
    for bucket in range(np.uint64(0), np.uint64(len(old)), _WIDTH):
        taken = ~_tagged(old, bucket, _EMPTY) & _PLACE_BITS
        while taken:
            entry = old[bucket + trailing_zeros(taken)]
            insert(new, entry["key"], entry["value"])
            taken &= taken - _ONE


@kernel
def ask_for_bucket(table: Structs, bucket: Any) -> None:
    """It is three cache lines."""
    for place in (0, 5, 11):
        prefetch(table, np.int64(bucket) + place)


@kernel
def _ask_ahead(table: Structs, keys: Keys, row: int) -> None:
    """First for a key's tags, and once those have come, for its entry."""
    if row + 2 * LOOKAHEAD < len(keys):
        prefetch(table, home(table, keys[np.uint64(row + 2 * LOOKAHEAD)])[0])
        bucket, tag = home(table, keys[np.uint64(row + LOOKAHEAD)])
        prefetch(table, bucket + trailing_zeros(_tagged(table, bucket, tag) | _ONE << _WIDTH))


@kernel
def _look_up(table: Structs, keys: Keys, values: Slots) -> None:
    for row in range(len(keys)):
        _ask_ahead(table, keys, row)
        place = find(table, keys[row])
        values[row] = table[place]["value"] if place else 0


@kernel
def _number(table: Structs, size: int, keys: Keys, is_new: Bools) -> int:
    for row in range(len(keys)):
        _ask_ahead(table, keys, row)
        is_new[row] = not find(table, keys[row])
        if is_new[row]:
            size += 1
            insert(table, keys[row], size)
    return size
