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

BATCH = np.dtype(
    [
        (name, np.int64)
        for name in ("start", "stop", "records", "offset", "time_ms", "has_own_times")
    ]
)
"""Where a batch's records lie once decompressed, how many they are, and what they count from."""


@dataclass(frozen=True)
class Records:
    offsets: Ints
    append_ms: Ints
    keys: pa.LargeBinaryArray
    values: pa.LargeBinaryArray
    """A null value is empty."""

    @classmethod
    def unpacked(cls, packed: bytes, batches: Structs, start: int) -> Self:
        """The records of some `BATCH`es, from the offset `start` on."""
        count, size = int(batches["records"].sum()), (batches["stop"] - batches["start"]).sum()
        numbers, has_key = np.zeros((4, count + 1), np.int64), np.zeros(count, np.bool_)
        keys, values = (np.asarray(pa.allocate_buffer(size)).view(np.uint8) for _ in range(2))
        if not _split(np.frombuffer(packed, np.uint8), batches, numbers, has_key, keys, values):
            raise FeedskewError("Kafka gave a batch of records that cannot be read.")
        offsets, append_ms, key_ends, value_ends = numbers
        first = np.searchsorted(offsets[1:], start)
        return cls(
            offsets[1 + first :],
            append_ms[1 + first :],
            _binary(key_ends, keys, np.packbits(has_key, bitorder="little"))[first:],
            _binary(value_ends, values)[first:],
        )

    def __len__(self) -> int:
        return len(self.offsets)

    def first_bytes(self) -> Bytes:
        """Of each value, or 0."""
        _, offset_buffer, data = self.values.buffers()
        ends = np.frombuffer(offset_buffer, np.int64, len(self) + 1, 8 * self.values.offset)
        firsts = np.frombuffer(data or b"\0", np.uint8).take(ends[:-1], mode="clip")
        return np.where(ends[1:] > ends[:-1], firsts, 0)


def _binary(ends: Ints, data: Bytes, validity: Bytes | None = None) -> pa.LargeBinaryArray:
    buffers = [None if part is None else pa.py_buffer(part) for part in (validity, ends, data)]
    return pa.Array.from_buffers(pa.large_binary(), len(ends) - 1, buffers)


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
def _field(data: Bytes, place: Any, stop: Any, ends: Ints, row: int, into: Bytes) -> Any:
    """Copy a key or a value, and give the place after it."""
    length, place = _varint(data, place, stop)
    if place > stop or length > stop - place:
        return stop + 1
    length = max(length, 0)
    source, target = data[place : place + length], into[ends[row] : ends[row] + length]
    for byte in range(len(source)):
        target[byte] = source[byte]
    ends[row + 1] = ends[row] + length
    return place + length


@kernel
def _split(
    data: Bytes, batches: Structs, numbers: Ints, has_key: Bools, keys: Bytes, values: Bytes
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
            numbers[0, row + 1] = batch["offset"] + further
            numbers[1, row + 1] = batch["time_ms"] + later_ms * batch["has_own_times"]
            has_key[row] = _varint(data, place, stop)[0] >= 0
            place = _field(data, place, stop, numbers[2], row, keys)
            if _field(data, place, stop, numbers[3], row, values) > stop:
                return False
            place, row = stop, row + 1  # past the headers
    return True
