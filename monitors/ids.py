"""Text ids as 64-bit keys, computed straight from Arrow's buffers."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitors.arrays import Bools, Bytes, Ints, Keys
from monitors.native import kernel, word_at

NO_ID = np.uint64(0)

Offsets = NDArray[np.int32]


def text_buffers(texts: pa.StringArray) -> tuple[Offsets, Bytes]:
    """The offsets and bytes of `texts`, without a copy. A null reads as empty."""
    if texts.null_count:
        texts = texts.fill_null("")
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1, 4 * texts.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    # Numba compiles a kernel anew for each mix of writable and read-only arguments.
    offsets.flags.writeable = data.flags.writeable = False
    return offsets, data


def id_keys(ids: pa.StringArray) -> Keys:
    """A hash of each id, the same in every process. A null or empty id is `NO_ID`."""
    keys = np.zeros(len(ids), np.uint64)
    if ids.null_count < len(ids):
        offsets, data = text_buffers(ids)
        _hash(offsets, data, keys)
    return keys


def run_edges(*columns: pa.Array | Ints) -> Ints:
    """Where each run of rows that agree in every column starts, and where the last one ends."""
    is_edge = np.zeros(len(columns[0]) + 1, np.bool_)
    is_edge[0] = is_edge[-1] = True
    for column in columns:
        if isinstance(column, pa.StringArray):
            _mark_changes(*text_buffers(column), is_edge)
        else:
            codes = np.asarray(column.indices) if isinstance(column, pa.DictionaryArray) else column
            is_edge[1:-1] |= codes[1:] != codes[:-1]
    return np.flatnonzero(is_edge)


@kernel
def is_same_text(data: Bytes, start: Any, other: Bytes, other_start: Any, length: Any) -> bool:
    differences = np.uint64(0)
    if length < 8:
        for byte in range(length):
            differences |= np.uint64(data[start + byte] ^ other[other_start + byte])
        return not differences
    for byte in (0, max(length - 16, 0), length - 8):  # most ids need no loop
        differences |= word_at(data, start + byte) ^ word_at(other, other_start + byte)
    for byte in range(8, length - 16, 8):
        differences |= word_at(data, start + byte) ^ word_at(other, other_start + byte)
    return not differences


@kernel
def _mark_changes(offsets: Offsets, data: Bytes, is_edge: Bools) -> None:
    for row in range(1, len(offsets) - 1):
        if not is_edge[row]:
            before, start = np.int64(offsets[row - 1]), np.int64(offsets[row])
            is_as_long = offsets[row + 1] - start == start - before
            is_edge[row] = not (
                is_as_long and is_same_text(data, start, data, before, start - before)
            )


@kernel
def scramble(word: Any) -> Any:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014): a bijection with full avalanche."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _hash(offsets: Offsets, data: Bytes, keys: Keys) -> None:
    for row in range(len(keys)):
        start, end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        key = scramble(np.uint64(end - start))
        last_word = np.uint64(0)
        if end - start >= 8:
            while start < end - 8:
                key, start = scramble(key ^ word_at(data, start)), start + 8
            last_word = word_at(data, end - 8)
        else:
            for position in range(start, end):
                last_word = (last_word << np.uint64(8)) | np.uint64(data[position])
        keys[row] = scramble(key ^ last_word)
