"""Puts batches in order, however many there are."""

import itertools
from collections.abc import Iterator

import pyarrow as pa

from monitors.errors import FeedskewError
from replay.readers.database import allow_spilling, query


def sorted_by_last_column(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """DuckDB spills to disk what does not fit in memory."""
    allow_spilling()
    first = next(batches)
    # Names that differ only in case would clash in DuckDB.
    numbered = [f"c{index}" for index in range(first.num_columns)]
    faults: list[FeedskewError] = []

    def unsorted() -> Iterator[pa.RecordBatch]:
        try:
            for batch in itertools.chain([first], batches):
                yield batch.rename_columns(numbered)
        except FeedskewError as fault:  # raised through DuckDB, it would lose its message
            faults.append(fault)

    stream = pa.RecordBatchReader.from_batches(first.rename_columns(numbered).schema, unsorted())
    for batch in query(f"FROM rows ORDER BY {numbered[-1]}", "the impressions", rows=stream):
        if faults:
            raise faults[0]
        yield batch.rename_columns(first.schema.names).cast(first.schema)
