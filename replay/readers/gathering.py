"""Joins small batches, since each has a fixed cost."""

from collections.abc import Iterator

import pyarrow as pa


def gathered(batches: Iterator[pa.RecordBatch], least_rows: int) -> Iterator[pa.RecordBatch]:
    """Only the last may be shorter, and none is empty."""
    held, rows = [], 0
    for batch in filter(len, batches):
        held.append(batch)
        if (rows := rows + len(batch)) >= least_rows:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows = [], 0
    if held:
        yield pa.concat_batches(held)
