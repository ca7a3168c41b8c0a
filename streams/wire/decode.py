"""From Kafka records, in any mix of shapes, to batches of impressions. Nothing here raises."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.outcomes import Outcome
from replay.readers.cells import OVER_LIMIT
from replay.readers.json_records import MAX_RECORD_BYTES, TOO_LARGE, JsonRecords
from replay.readers.layout import Layout
from replay.readers.screening import Rejection
from replay.readers.source import Block, MemorySource
from streams.wire.control import Mark
from streams.wire.records import Records

MAX_ARROW_ROWS = 1_000_000
MAX_ARROW_BYTES = 64 << 20

_ARROW_FIRST_BYTE, _MARK_FIRST_BYTE = 0xFF, ord("f")
_ALIGNED = pa.ipc.IpcReadOptions(ensure_alignment=pa.ipc.Alignment.DataTypeSpecific)
_UNREADABLE = (FeedskewError, pa.ArrowException, OSError, ValueError, OverflowError)


@dataclass
class Decoded:
    """Records are named by their index among those given."""

    records: Records
    batches: list[tuple[pa.RecordBatch, Block]] = field(default_factory=list)
    """In the order of the log. A block's `places` are its rows' records."""
    marks: dict[int, Mark] = field(default_factory=dict)
    unreadable: list[Rejection] = field(default_factory=list)

    def refuse(self, record: int, detail: str) -> None:
        reason = Outcome.OVERSIZED if detail.startswith(OVER_LIMIT) else Outcome.MALFORMED
        self.unreadable.append(Rejection(record, reason, detail, None))


class Decoder:
    def __init__(self, layout: Layout, others: Sequence[str]) -> None:
        """`others` are the columns that are wanted beyond the core ones."""
        self._layout, self._others = layout, others

    def decode(self, records: Records) -> Decoded:
        decoded = Decoded(records)
        values, first_bytes = records.values, records.first_bytes()
        has_rows = np.ones(len(values), np.bool_)
        for index in np.flatnonzero(
            (first_bytes == 0) | (first_bytes == _MARK_FIRST_BYTE)
        ).tolist():
            if mark := Mark.decode(value := values[index].as_py()):
                decoded.marks[index] = mark
            is_heartbeat = not value and not records.keys[index].as_py()
            has_rows[index] = not (mark or is_heartbeat)
        indexes = np.flatnonzero(has_rows)
        is_arrow = first_bytes[indexes] == _ARROW_FIRST_BYTE
        for run in np.split(indexes, np.flatnonzero(np.diff(is_arrow)) + 1) if len(indexes) else ():
            if first_bytes[run[0]] == _ARROW_FIRST_BYTE:
                self._decode_arrow(run, values, decoded)
            else:
                _isolating_faults(self._read_json, run, _taken(values, run), decoded)
        return decoded

    def _decode_arrow(self, run: Ints, values: pa.Array, decoded: Decoded) -> None:
        tables = {}
        for index in run.tolist():
            try:
                tables[index] = _arrow_table(values[index].as_buffer())
            except _UNREADABLE as error:
                decoded.refuse(index, str(error))
        for _, alike in groupby(tables, lambda index: tables[index].schema):
            indexes = [*alike]
            _isolating_faults(
                self._read_arrow, np.array(indexes), [*map(tables.get, indexes)], decoded
            )

    def _read_json(self, indexes: Ints, texts: pa.Array) -> Iterator[tuple[pa.RecordBatch, Block]]:
        source = JsonRecords("the record", texts, self._layout.wire_fields(self._others))
        for batch, block in self._layout.read(source, self._others, coded=True):
            block.places = indexes[block.places - 1]
            yield batch, block

    def _read_arrow(
        self, indexes: Ints, tables: list[pa.Table]
    ) -> Iterator[tuple[pa.RecordBatch, Block]]:
        # One block for all, so that a record is never split between two.
        source = MemorySource("the record", pa.concat_tables(tables), block_rows=1 << 31)
        for batch, block in self._layout.read(source, self._others, coded=True):
            block.places = indexes.repeat([len(table) for table in tables])
            yield batch, block


def _isolating_faults(
    read: Callable[[Ints, Any], Iterator[tuple[pa.RecordBatch, Block]]],
    indexes: Ints,
    values: Any,
    decoded: Decoded,
) -> None:
    """Read records together; if that fails, by halves, until the fault is one record's."""
    try:
        decoded.batches += [*read(indexes, values)]
    except _UNREADABLE as error:
        if len(indexes) == 1:
            decoded.refuse(int(indexes[0]), str(error))
            return
        half = len(indexes) // 2
        _isolating_faults(read, indexes[:half], values[:half], decoded)
        _isolating_faults(read, indexes[half:], values[half:], decoded)


def _taken(values: pa.Array, indexes: Ints) -> pa.ChunkedArray:
    """Without a copy: marks and heartbeats leave few gaps."""
    runs = np.split(indexes, np.flatnonzero(np.diff(indexes) > 1) + 1)
    return pa.chunked_array([values[run[0] : run[-1] + 1] for run in runs])


def _arrow_table(value: pa.Buffer) -> pa.Table:
    if len(value) > MAX_RECORD_BYTES:
        raise FeedskewError(TOO_LARGE)
    stream = pa.ipc.open_stream(value, options=_ALIGNED)
    batches, rows, size = [], 0, 0
    for batch in stream:
        batches.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows > MAX_ARROW_ROWS or size > MAX_ARROW_BYTES:
            raise FeedskewError(
                f"{OVER_LIMIT}an Arrow record has at most {MAX_ARROW_ROWS} rows, and "
                f"{MAX_ARROW_BYTES >> 20} MiB once unpacked"
            )
        # Kernels trust a batch's offsets.
        batch.validate(full=True)
    return pa.Table.from_batches(batches, stream.schema)
