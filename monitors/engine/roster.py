"""Gives each viewer of each feed a slot number for as long as it has rows in the engine."""

from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Ints, Keys, Slots, Structs, grown
from monitors.hashtable import HashTable, ask_for_bucket, find, insert, remove
from monitors.ids import Offsets, text_buffers
from monitors.native import LOOKAHEAD, kernel, prefetch, word_at
from monitors.study import Rows

_MEMBER = np.dtype(
    [("key", "u8"), ("rows", "i8"), ("name_start", "i8"), ("name_length", "u4"), ("feed", "u4")],
    align=True,
)
_FREE_SLOTS, _NAME_BYTES = range(2)
_MIN_SLOTS = 64


class Roster:
    """Viewers are told apart by their whole id: its hash only finds the candidates."""

    def __init__(self) -> None:
        self.members: Structs = np.zeros(0, _MEMBER)
        self.feeds: list[str] = []
        """By feed number. A feed without viewers keeps its place until another takes it."""
        self._feed_numbers: dict[str, int] = {}
        self._free_feeds: list[int] = []
        self._feed_sizes: Ints = np.zeros(0, np.int64)
        self._names: Bytes = np.zeros(0, np.uint8)
        self._used = np.zeros(2, np.int64)
        self._resize(_MIN_SLOTS)

    def __len__(self) -> int:
        return len(self.members) - int(self._used[_FREE_SLOTS])

    @property
    def nbytes(self) -> int:
        arrays = self.members, self._names, self._free, self._index
        return sum(array.nbytes for array in arrays)

    @property
    def is_sparse(self) -> bool:
        return len(self.members) > 4 * len(self) + 16 * _MIN_SLOTS

    def admit(self, rows: Rows, chosen: Ints) -> Slots:
        """The slot of each chosen row's viewer, held until each row is released."""
        feeds = self._number_feeds(rows.feed, chosen)
        keys, slots = rows.viewer_key[chosen], np.empty(len(chosen), np.uint32)
        offsets, data = text_buffers(rows.viewer)
        done = 0
        while True:
            state = *self._state(), self._names
            done = _admit(*state, offsets, data, chosen, keys, feeds, slots, done)
            if done == len(chosen):
                return slots
            if self._used[_FREE_SLOTS]:
                self._repack_names(room=int(np.diff(offsets).max()))
            else:
                self._resize(len(self.members) * 3 // 2)

    def release(self, slots: Slots) -> None:
        _release(*self._state(), slots)
        for number in np.flatnonzero(self._feed_sizes == 0).tolist():
            if self._feed_numbers.get(self.feeds[number]) == number:
                del self._feed_numbers[self.feeds[number]]
                self._free_feeds.append(number)

    def compact(self) -> Slots:
        """Close the gaps between slots. Returns the new number of each old slot."""
        taken = self.members["rows"] > 0
        self.members = self.members[taken]
        self._resize(len(self.members) * 3 // 2 + _MIN_SLOTS)
        self._repack_names(room=0)
        return (np.cumsum(taken) - 1).astype(np.uint32)

    def names(self, slots: Ints) -> pa.Array:
        offsets, data = self._gather_names(slots)
        buffers = pa.py_buffer(offsets), pa.py_buffer(data)
        return pa.LargeStringArray.from_buffers(len(slots), *buffers).cast(pa.string())

    def _state(self) -> tuple[Structs, Structs, Structs, Slots, Ints, Ints]:
        index = self._index
        return index.heads, index.entries, self.members, self._free, self._used, self._feed_sizes

    def _number_feeds(self, feeds: pa.DictionaryArray, chosen: Ints) -> Slots:
        codes = np.asarray(feeds.indices)[chosen]
        present = np.zeros(len(feeds.dictionary), np.bool_)
        present[codes] = True
        numbers = np.zeros(len(present), np.uint32)
        names = feeds.dictionary.to_pylist()
        for code in np.flatnonzero(present).tolist():
            if (name := names[code]) not in self._feed_numbers:
                number = self._free_feeds.pop() if self._free_feeds else len(self.feeds)
                self.feeds[number : number + 1] = [name]
                self._feed_numbers[name] = number
            numbers[code] = self._feed_numbers[name]
        self._feed_sizes = grown(self._feed_sizes, len(self.feeds))
        return numbers.take(codes)

    def _resize(self, capacity: int) -> None:
        self.members = grown(self.members, capacity)
        taken = np.flatnonzero(self.members["rows"])
        keys, feeds = self.members["key"][taken], self.members["feed"][taken]
        self._index = HashTable.of(keys, taken + 1, feeds, room=capacity)
        free = np.flatnonzero(self.members["rows"] == 0)[::-1]
        self._free = grown(free.astype(np.uint32), capacity)
        self._used[_FREE_SLOTS] = len(free)

    def _repack_names(self, room: int) -> None:
        """Drop the names of viewers who have left."""
        taken = np.flatnonzero(self.members["rows"])
        offsets, data = self._gather_names(taken)
        self.members["name_start"][taken] = offsets[:-1]
        self._names = grown(data, len(data) * 3 // 2 + room + len(self.members))
        self._used[_NAME_BYTES] = len(data)

    def _gather_names(self, slots: Ints) -> tuple[Ints, Bytes]:
        offsets = np.zeros(len(slots) + 1, np.int64)
        np.cumsum(self.members["name_length"][slots], out=offsets[1:])
        data = np.empty(offsets[-1], np.uint8)
        _gather(self._names, self.members["name_start"][slots], offsets, data)
        return offsets, data


@kernel
def _gather(names: Bytes, starts: Ints, offsets: Ints, data: Bytes) -> None:
    for row in range(len(starts)):
        for byte in range(offsets[row + 1] - offsets[row]):
            data[offsets[row] + byte] = names[starts[row] + byte]


@kernel
def _is_named(member: Any, names: Bytes, data: Bytes, start: Any, length: Any) -> bool:
    if member["name_length"] != length:
        return False
    held, differences = member["name_start"], np.uint64(0)
    if length < 8:
        for byte in range(length):
            differences |= np.uint64(names[held + byte] ^ data[start + byte])
    else:
        differences = word_at(names, held + length - 8) ^ word_at(data, start + length - 8)
        for byte in range(0, length - 8, 8):
            differences |= word_at(names, held + byte) ^ word_at(data, start + byte)
    return not differences


@kernel
def _admit(
    heads: Structs,
    index: Structs,
    members: Structs,
    free: Slots,
    used: Ints,
    feed_sizes: Ints,
    names: Bytes,
    offsets: Offsets,
    data: Bytes,
    chosen: Ints,
    keys: Keys,
    feeds: Slots,
    slots: Slots,
    first_row: int,
) -> int:
    """Fill `slots` from `first_row` on, until a new viewer finds no room. Returns that row."""
    for row in range(first_row, len(chosen)):
        key, feed = keys[row], feeds[row]
        if row + 2 * LOOKAHEAD < len(chosen) and key != keys[row - 1]:
            far, near = row + 2 * LOOKAHEAD, row + LOOKAHEAD
            ask_for_bucket(heads, index, feeds[far], keys[far])
            place = find(heads, index, feeds[near], keys[near], np.int64(0))
            prefetch(members, index[place]["count"] - 1)
        start = np.int64(offsets[chosen[row]])
        length = offsets[chosen[row] + 1] - start
        is_same_page = row > 0 and key == keys[row - 1] and feed == feeds[row - 1]
        if is_same_page and _is_named(members[slots[row - 1]], names, data, start, length):
            slots[row] = slots[row - 1]
            members[slots[row]]["rows"] += 1
            continue
        namesakes = np.int64(0)
        while True:
            place = find(heads, index, feed, key, namesakes)
            slots[row] = index[place]["count"] - 1
            if place < 0 or _is_named(members[slots[row]], names, data, start, length):
                break
            namesakes += 1
        if place < 0:
            if not used[_FREE_SLOTS] or used[_NAME_BYTES] + length > len(names):
                return row
            used[_FREE_SLOTS] -= 1
            slots[row] = free[used[_FREE_SLOTS]]
            insert(heads, index, feed, key, np.uint32(slots[row] + 1))
            member = members[slots[row]]
            member["key"], member["feed"] = key, feed
            member["name_start"], member["name_length"] = used[_NAME_BYTES], length
            for byte in range(length):
                names[used[_NAME_BYTES] + byte] = data[start + byte]
            used[_NAME_BYTES] += length
            feed_sizes[feed] += 1
        members[slots[row]]["rows"] += 1
    return len(chosen)


@kernel
def _release(
    heads: Structs,
    index: Structs,
    members: Structs,
    free: Slots,
    used: Ints,
    feed_sizes: Ints,
    slots: Slots,
) -> None:
    for row in range(len(slots)):
        if row + LOOKAHEAD < len(slots):
            prefetch(members, slots[row + LOOKAHEAD])
        member = members[slots[row]]
        member["rows"] -= 1
        if not member["rows"]:
            namesakes = np.int64(0)
            while True:
                place = find(heads, index, member["feed"], member["key"], namesakes)
                if index[place]["count"] == slots[row] + 1:
                    break
                namesakes += 1
            remove(heads, index, place)
            free[used[_FREE_SLOTS]] = slots[row]
            used[_FREE_SLOTS] += 1
            feed_sizes[member["feed"]] -= 1
