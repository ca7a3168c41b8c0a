"""Gives each viewer of each feed a slot number for as long as it has rows in the engine."""

from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Ints, Keys, Slots, Structs, grown
from monitors.hashtable import find, insert, new_table, remove, values_in
from monitors.ids import Offsets, is_same_text, text_buffers
from monitors.native import LOOKAHEAD, kernel, prefetch
from monitors.rows import Pages

_MEMBER = np.dtype(
    [("key", "u8"), ("pages", "i8"), ("name_start", "i8"), ("name_length", "u4"), ("feed", "u4")],
    align=True,
)
_FREE_SLOTS, _NAME_BYTES = range(2)
_FEED_SALT = np.uint64(0xD6E8FEB86659FD93)
_NOBODY = np.uint32(0xFFFFFFFF)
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

    def admit(self, pages: Pages, chosen: Ints) -> Slots:
        """The slot of each chosen page's viewer, held until each page is released."""
        keys, feeds = pages.viewer_key[chosen], self._number_feeds(pages.feed, chosen)
        slots = values_in(self._index, keys + feeds * _FEED_SALT) - np.uint32(1)
        offsets, data = text_buffers(pages.viewer)
        arrivals: tuple[Any, ...] = offsets, data, chosen, keys, feeds, slots
        done = 0
        while (done := _admit(*self._state(), self._names, done, *arrivals)) < len(chosen):
            if self._used[_FREE_SLOTS]:
                self._repack_names(room=int(np.diff(offsets).max()))
            else:
                self._resize(len(self.members) * 3 // 2)
        return slots

    def release(self, slots: Slots) -> None:
        _release(*self._state(), slots)
        for number in np.flatnonzero(self._feed_sizes == 0).tolist():
            if self._feed_numbers.get(self.feeds[number]) == number:
                del self._feed_numbers[self.feeds[number]]
                self._free_feeds.append(number)

    def compact(self) -> Slots:
        """Close the gaps between slots. Returns the new number of each old slot."""
        taken = self.members["pages"] > 0
        self.members = self.members[taken]
        self._resize(len(self.members) * 3 // 2 + _MIN_SLOTS)
        self._repack_names(room=0)
        return (np.cumsum(taken) - 1).astype(np.uint32)

    def names(self, slots: Ints) -> pa.Array:
        offsets, data = self._gather_names(slots)
        buffers = pa.py_buffer(offsets), pa.py_buffer(data)
        return pa.LargeStringArray.from_buffers(len(slots), *buffers).cast(pa.string())

    def _state(self) -> tuple[Structs, Structs, Slots, Ints, Ints]:
        return self._index, self.members, self._free, self._used, self._feed_sizes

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
        taken = np.flatnonzero(self.members["pages"])
        self._index = new_table(capacity)
        _index_all(self._index, self.members, taken)
        free = np.flatnonzero(self.members["pages"] == 0)[::-1]
        self._free = grown(free.astype(np.uint32), capacity)
        self._used[_FREE_SLOTS] = len(free)

    def _repack_names(self, room: int) -> None:
        """Drop the names of viewers who have left."""
        taken = np.flatnonzero(self.members["pages"])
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
def _index_key(key: Any, feed: Any) -> Any:
    return key + feed * _FEED_SALT


@kernel
def _index_all(index: Structs, members: Structs, slots: Ints) -> None:
    for slot in slots:
        insert(index, _index_key(members[slot]["key"], members[slot]["feed"]), slot + 1)


@kernel
def _is(member: Any, names: Bytes, feed: Any, name: Bytes) -> bool:
    is_alike = member["feed"] == feed and member["name_length"] == len(name)
    return is_alike and is_same_text(names, member["name_start"], name, 0, len(name))


@kernel
def _search(
    index: Structs, members: Structs, names: Bytes, key: Any, feed: Any, name: Bytes
) -> Any:
    """A viewer's slot, or `_NOBODY`."""
    namesakes = np.int64(0)
    while True:
        place = find(index, _index_key(key, feed), namesakes)
        slot = np.uint32(index[place]["value"] - 1) if place else _NOBODY
        if not place or _is(members[slot], names, feed, name):
            return slot
        namesakes += 1


@kernel
def _admit(
    index: Structs,
    members: Structs,
    free: Slots,
    used: Ints,
    feed_sizes: Ints,
    names: Bytes,
    first: int,
    offsets: Offsets,
    data: Bytes,
    chosen: Ints,
    keys: Keys,
    feeds: Slots,
    slots: Slots,
) -> int:
    """Correct the guesses in `slots` until a new viewer finds no room. Returns that page."""
    for page in range(first, len(chosen)):
        if page + 2 * LOOKAHEAD < len(chosen):
            prefetch(members, slots[page + 2 * LOOKAHEAD])
            prefetch(names, members[min(slots[page + LOOKAHEAD], len(members) - 1)]["name_start"])
        key, feed = keys[page], feeds[page]
        name = data[offsets[chosen[page]] : offsets[chosen[page] + 1]]
        if slots[page] == _NOBODY or not _is(members[slots[page]], names, feed, name):
            slots[page] = _search(index, members, names, key, feed, name)
        if slots[page] == _NOBODY:
            if not used[_FREE_SLOTS] or used[_NAME_BYTES] + len(name) > len(names):
                return page
            used[_FREE_SLOTS] -= 1
            slots[page] = free[used[_FREE_SLOTS]]
            insert(index, _index_key(key, feed), slots[page] + 1)
            member = members[slots[page]]
            member["key"], member["feed"] = key, feed
            member["name_start"], member["name_length"] = used[_NAME_BYTES], len(name)
            for byte in range(len(name)):
                names[used[_NAME_BYTES] + byte] = name[byte]
            used[_NAME_BYTES] += len(name)
            feed_sizes[feed] += 1
        members[slots[page]]["pages"] += 1
    return len(chosen)


@kernel
def _release(
    index: Structs, members: Structs, free: Slots, used: Ints, feed_sizes: Ints, slots: Slots
) -> None:
    for page in range(len(slots)):
        prefetch(members, slots[min(page + LOOKAHEAD, len(slots) - 1)])
        member = members[slots[page]]
        member["pages"] -= 1
        if not member["pages"]:
            key, namesakes = _index_key(member["key"], member["feed"]), np.int64(0)
            while index[find(index, key, namesakes)]["value"] != slots[page] + 1:
                namesakes += 1
            remove(index, find(index, key, namesakes))
            free[used[_FREE_SLOTS]] = slots[page]
            used[_FREE_SLOTS] += 1
            feed_sizes[member["feed"]] -= 1
