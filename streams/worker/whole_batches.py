"""Makes aiokafka give a fetch as record batches, so that it spends no Python on each record."""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from aiokafka import codec
from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record import MemoryRecords
from crc32c import crc32c

from streams.wire.records import BATCH, Records

# The header of a batch, its attributes, and its codecs by number, in Kafka's message format 2.
_HEADER = struct.Struct(">qi4xbIhiqqq6xi")
_LENGTH, _AFTER_LENGTH, _AFTER_CHECKSUM = 8, 12, 21
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_DECODERS = (bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)


class Batch:
    """Passes through aiokafka's filter for transactions as if it were one record."""

    def __init__(self, fetched: memoryview, start: int) -> None:
        header = _HEADER.unpack_from(fetched, start)
        self.base_offset, length, version, self._checksum, attributes, last_delta = header[:6]
        first_ms, append_ms, self.producer_id, count = header[6:]
        if version != 2 or _AFTER_LENGTH + length < _HEADER.size:
            raise CorruptRecordException("a batch is not in message format 2")
        self.fetched, self.start, self.stop = fetched, start, start + _AFTER_LENGTH + length
        self.offset = self.base_offset + last_delta
        self.next_offset, self.codec = self.offset + 1, attributes & _CODEC
        self.is_transactional = attributes & _TRANSACTIONAL
        self.is_control_batch = attributes & _CONTROL
        has_own_times = not attributes & _APPEND_TIME
        time_ms = first_ms if has_own_times else append_ms
        self.facts = count, self.base_offset, time_ms, has_own_times
        """The fields of a `BATCH` that follow its place."""

    def validate_crc(self) -> bool:
        """aiokafka's own check does without the processor's instruction for it."""
        return bool(
            crc32c(self.fetched[self.start + _AFTER_CHECKSUM : self.stop]) == self._checksum
        )

    def __iter__(self) -> Iterator[Self]:
        return iter([self])

    def __next__(self) -> Any:
        """A control batch's marker."""
        return next(MemoryRecords(bytes(self.fetched[self.start : self.stop])).next_batch())


class _Batches:
    def __init__(self, fetched: bytes | memoryview) -> None:
        self._fetched, self._start = memoryview(fetched), 0

    def size_in_bytes(self) -> int:
        return len(self._fetched)

    def has_next(self) -> bool:
        """A fetch ends wherever its limit falls."""
        unread = self._fetched[self._start :]
        return len(unread) >= _AFTER_LENGTH + int.from_bytes(unread[_LENGTH:_AFTER_LENGTH])

    def next_batch(self) -> Batch:
        batch = Batch(self._fetched, self._start)
        self._start = batch.stop
        return batch


def keep_batches_whole() -> None:
    """For every consumer in this process."""
    fetcher.MemoryRecords = _Batches
    fetcher.PartitionRecords._consumer_record = lambda _, __, batch: batch


def records_of(batches: Sequence[Batch], start: int) -> Records:
    """The batches are of one fetch. The first may begin before the offset `start`."""
    places = [(batch.start + _HEADER.size, batch.stop) for batch in batches]
    if batches and not any(batch.codec for batch in batches):
        packed = batches[0].fetched
    else:
        parts = [
            _DECODERS[batch.codec](bytes(batch.fetched[slice(*place)]))
            for batch, place in zip(batches, places, strict=True)
        ]
        packed = memoryview(b"".join(parts))
        places = [*pairwise(accumulate(map(len, parts), initial=0))]
    table = [(*place, *batch.facts) for place, batch in zip(places, batches, strict=True)]
    return Records.unpacked(packed, np.array(table, BATCH), start)
