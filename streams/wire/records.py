"""Kafka records as columns.

Clients give a Python object for each record, which takes as long as all the work on it. So the
batches that they have fetched and checked are split here, by Kafka's message format 2.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from monitors.arrays import Bools, Bytes, Ints, Structs
from monitors.errors import FeedskewError
from monitors.native import kernel
from replay.readers.views import INLINE_BYTES, VIEW, views_of

BATCH = np.dtype(
    [
        (name, np.int64)
        for name in ("start", "stop", "records", "offset", "time_ms", "has_own_times")
    ]
)
"""Where a batch's records lie once decompressed, how many they are, and what they count from."""

# A view's start has 31 bits, and a fetch can unpack to more: each gibibyte begins a buffer.
_START_BITS = 30


@dataclass(frozen=True)
class Records:
    offsets: Ints
    append_ms: Ints
    keys: pa.BinaryViewArray
    values: pa.BinaryViewArray
    """A null value is empty."""

    @classmethod
    def unpacked(cls, packed: bytes | memoryview, batches: Structs, start: int) -> Self:
        """The records of some `BATCH`es, from the offset `start` on. Nothing long is copied."""
        count, data = int(batches["records"].sum()), np.frombuffer(packed, np.uint8)
        numbers, views = np.empty((2, count), np.int64), np.zeros((2, count), VIEW)
        has_key, data.flags.writeable = np.empty(count, np.bool_), False
        if not _split(data, batches, numbers, has_key, *views):
            raise FeedskewError("Kafka gave a batch of records that cannot be read.")
        first = np.searchsorted(numbers[0], start)

        whole = pa.py_buffer(packed)
        tails = [whole[start:] for start in range(0, len(whole) + 1, 1 << _START_BITS)]

        def column(own: Structs, validity: pa.Buffer | None = None) -> pa.BinaryViewArray:
            buffers = [validity, pa.py_buffer(own.view(np.uint8)), *tails]
            return pa.Array.from_buffers(pa.binary_view(), count, buffers)[first:]

        keys = column(views[0], pa.py_buffer(np.packbits(has_key, bitorder="little")))
        return cls(numbers[0, first:], numbers[1, first:], keys, column(views[1]))

    def __len__(self) -> int:
        return len(self.offsets)

    def first_bytes(self) -> Bytes:
        """Of each value, or 0."""
        return views_of(self.values)["bytes"][:, 0]


@kernel
def _varint(data: Bytes, place: Any, stop: Any) -> tuple[Any, Any]:
    """A zigzag number, and the place after it. That is past `stop` if the number is cut off."""
    number, shift = np.int64(0), 0
    while place < stop and shift < 64:
        number |= (np.int64(data[place]) & 0x7F) << shift
        place, shift = place + 1, shift + 7
        if data[place - 1] < 0x80:
            return (number >> 1) ^ -(number & 1), place
    return 0, stop + 1


@kernel
def _field(data: Bytes, place: Any, stop: Any, view: Any) -> Any:
    """Note where a key or a value is, and give the place after it."""
    length, place = _varint(data, place, stop)
    if place > stop or length > stop - place:
        return stop + 1
    view["length"] = length = max(length, 0)
    for byte in range(length if length <= INLINE_BYTES else 4):
        view["bytes"][byte] = data[place + byte]
    for byte in range(0 if length <= INLINE_BYTES else 4):
        view["bytes"][4 + byte] = place >> _START_BITS >> (8 * byte)
        view["bytes"][8 + byte] = place % (1 << _START_BITS) >> (8 * byte)
    return place + length


@kernel
def _split(
    data: Bytes, batches: Structs, numbers: Ints, has_key: Bools, keys: Structs, values: Structs
) -> bool:
    row = 0
    for index in range(len(batches)):
        batch = batches[index]
        place = batch["start"]
        for _ in range(batch["records"]):
            length, place = _varint(data, place, batch["stop"])
            if not 0 < length <= batch["stop"] - place:
                return False
            stop = place + length
            later_ms, place = _varint(data, place + 1, stop)  # after a byte of attributes
            further, place = _varint(data, place, stop)
            numbers[0, row] = batch["offset"] + further
            numbers[1, row] = batch["time_ms"] + later_ms * batch["has_own_times"]
            has_key[row] = _varint(data, place, stop)[0] >= 0
            place = _field(data, place, stop, keys[row])
            if _field(data, place, stop, values[row]) > stop:
                return False
            place, row = stop, row + 1  # past the headers
    return True
