"""Which partition a viewer belongs on: Kafka's default, murmur2 of the key."""

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Ints
from monitors.ids import Offsets, text_buffers
from monitors.native import kernel

_SEED, _MULTIPLIER, _LOW_32 = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF


def partitions_of(viewers: pa.StringArray, partitions: int) -> Ints:
    chosen = np.zeros(len(viewers), np.int64)
    if partitions > 1:
        offsets, data = text_buffers(viewers)
        _murmur2(offsets, data, partitions, chosen)
    return chosen


@kernel
def _murmur2(offsets: Offsets, data: Bytes, partitions: int, chosen: Ints) -> None:
    """After Austin Appleby's MurmurHash2."""
    for row in range(len(chosen)):
        position, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        state = _SEED ^ (end - position)
        while position + 4 <= end:
            word = _little_endian(data, position, 4) * _MULTIPLIER & _LOW_32
            word = (word ^ (word >> 24)) * _MULTIPLIER
            state = (state * _MULTIPLIER ^ word) & _LOW_32
            position += 4
        if position < end:
            state = (state ^ _little_endian(data, position, end - position)) * _MULTIPLIER & _LOW_32
        state = (state ^ (state >> 13)) * _MULTIPLIER & _LOW_32
        chosen[row] = np.uint32((state ^ (state >> 15)) & 0x7FFFFFFF) % np.uint32(partitions)


@kernel
def _little_endian(data: Bytes, position: np.int64, length: int | np.int64) -> int:
    word = 0
    for byte in range(length):
        word |= int(data[np.uint64(position + byte)]) << (8 * byte)
    return word
