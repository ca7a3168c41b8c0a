"""Sorts a batch's rows by partition, copying a page's text in one piece."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Ints
from monitors.ids import Offsets, by_run, id_keys, text_buffers
from monitors.native import kernel
from streams.wire.partitioning import partitions_of


def by_partition(batch: pa.RecordBatch, partitions: int) -> dict[int, pa.RecordBatch]:
    """The rows of each partition that has some, in their order."""
    viewers, lengths = by_run(batch["viewer"], id_keys(batch["viewer"]))
    homes = partitions_of(viewers, partitions).astype(np.min_scalar_type(partitions))
    order = np.argsort(homes, kind="stable")
    starts, lengths = (np.cumsum(lengths) - lengths)[order], lengths[order]
    rows = np.arange(len(batch)) + (starts - np.cumsum(lengths) + lengths).repeat(lengths)
    columns = [
        _texts_in_runs(column, starts, lengths, rows)
        if column.type == pa.string()
        else column.take(rows)
        for column in batch.columns
    ]
    regrouped = pa.record_batch(columns, schema=batch.schema)
    edges = pairwise([0, *np.bincount(homes[order], lengths).cumsum().astype(int).tolist()])
    return {home: regrouped[start:stop] for home, (start, stop) in enumerate(edges) if start < stop}


def _texts_in_runs(texts: pa.StringArray, starts: Ints, lengths: Ints, rows: Ints) -> pa.Array:
    """As `take(rows)`, where the rows are these runs."""
    offsets, data = text_buffers(texts)
    new_offsets, new_data = np.zeros_like(offsets), np.empty(offsets[-1] - offsets[0], np.uint8)
    _copy_runs(offsets, data, starts, lengths, new_offsets, new_data)
    validity = texts.is_valid().take(rows).buffers()[1] if texts.null_count else None
    return pa.StringArray.from_buffers(
        len(texts), pa.py_buffer(new_offsets), pa.py_buffer(new_data), validity
    )


@kernel
def _copy_runs(
    offsets: Offsets,
    data: Bytes,
    starts: Ints,
    lengths: Ints,
    new_offsets: Offsets,
    new_data: Bytes,
) -> None:
    row = 0
    for run in range(len(starts)):
        old = offsets[starts[run] : starts[run] + lengths[run] + 1]
        new = new_offsets[row : row + len(old)]
        shift = new[0] - old[0]
        for place in range(len(old)):
            new[place] = old[place] + shift
        source, target = data[old[0] : old[-1]], new_data[new[0] : new[-1]]
        for byte in range(len(source)):
            target[byte] = source[byte]
        row += lengths[run]
