"""Makes aiokafka give a fetch as record batches, so that it spends no Python on each record."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from aiokafka import codec
from aiokafka.consumer import fetcher
from aiokafka.record import MemoryRecords
from crc32c import crc32c

from streams.wire.records import BATCH, Records

# Places in the header of a batch, and its codecs by number, as Kafka's message format has them.
_LENGTH, _AFTER_LENGTH, _AFTER_CHECKSUM, _COUNT, _HEADER_BYTES = 8, 12, 21, 57, 61
_DECODERS = (bytes, codec.gzip_decode, codec.snappy_decode, codec.lz4_decode, codec.zstd_decode)
_CREATE_TIME = 0


class Batch:
    """Passes through aiokafka's filter for transactions as if it were one record."""

    def __init__(self, header: Any, fetched: bytes, start: int) -> None:
        self.header, self.fetched, self.start = header, fetched, start
        size = _AFTER_LENGTH + int.from_bytes(fetched[start + _LENGTH : start + _AFTER_LENGTH])
        self.packed = memoryview(fetched)[start : start + size]
        self.base_offset, self.next_offset = header.base_offset, header.next_offset
        self.offset = self.next_offset - 1
        self.producer_id, self.is_transactional = header.producer_id, header.is_transactional
        self.is_control_batch = header.is_control_batch

    def validate_crc(self) -> bool:
        """aiokafka's own check does without the processor's instruction for it."""
        return bool(crc32c(self.packed[_AFTER_CHECKSUM:]) == self.header.crc)

    def __iter__(self) -> Iterator[Self]:
        return iter([self])

    def __next__(self) -> Any:
        """A control batch's marker."""
        return next(self.header)

    def facts(self) -> tuple[int, int, int, bool]:
        """The fields of a `BATCH` that follow its place."""
        has_own_times = self.header.timestamp_type == _CREATE_TIME
        time_ms = self.header.first_timestamp if has_own_times else self.header.max_timestamp
        count = int.from_bytes(self.packed[_COUNT:_HEADER_BYTES])
        return count, self.base_offset, time_ms, has_own_times


class _Batches:
    def __init__(self, fetched: bytes) -> None:
        self._headers, self._fetched, self._start = MemoryRecords(fetched), fetched, 0
        self.has_next, self.size_in_bytes = self._headers.has_next, self._headers.size_in_bytes

    def next_batch(self) -> Batch:
        batch = Batch(self._headers.next_batch(), self._fetched, self._start)
        self._start += len(batch.packed)
        return batch


def keep_batches_whole() -> None:
    """For every consumer in this process."""
    fetcher.MemoryRecords = _Batches
    fetcher.PartitionRecords._consumer_record = lambda _, __, batch: batch


def records_of(batches: Sequence[Batch], start: int) -> Records:
    """The batches are of one fetch. The first may begin before the offset `start`."""
    if batches and not any(batch.header.compression_type for batch in batches):
        packed = batches[0].fetched
        places = [(b.start + _HEADER_BYTES, b.start + len(b.packed)) for b in batches]
    else:
        parts = [
            _DECODERS[batch.header.compression_type](bytes(batch.packed[_HEADER_BYTES:]))
            for batch in batches
        ]
        packed, places = b"".join(parts), [*pairwise(accumulate(map(len, parts), initial=0))]
    table = [(*place, *batch.facts()) for place, batch in zip(places, batches, strict=True)]
    return Records.unpacked(packed, np.array(table, BATCH), start)
