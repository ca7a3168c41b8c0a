"""Rows in runs that share a viewer and a feed, as a page's do: such a run is moved in one piece."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from monitors.arrays import Bytes, Ints
from monitors.ids import Offsets, run_edges, text_buffers
from monitors.native import kernel
from streams.wire.partitioning import partitions_of

_SHARED = ("viewer", "feed")
# Under this mean length of a run, a dictionary saves little.
_CODED_ROWS = 3


def by_partition(batch: pa.RecordBatch, partitions: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each partition's rows, in their order. What long runs share is held once for each."""
    edges = run_edges(*batch.select(_SHARED).columns)
    homes = partitions_of(batch["viewer"].take(edges[:-1]), partitions)
    order = np.argsort(homes.astype(np.min_scalar_type(partitions)), kind="stable")
    starts, lengths = edges[order], np.diff(edges)[order]
    runs = np.arange(len(starts), dtype=np.int32).repeat(lengths)
    rows = np.arange(len(batch)) + (starts - np.cumsum(lengths) + lengths).repeat(lengths)

    def moved(name: str, column: pa.Array) -> pa.Array:
        if name in _SHARED and len(batch) >= _CODED_ROWS * len(starts):
            return pa.DictionaryArray.from_arrays(runs, column.take(starts), safe=False)
        is_text = column.type == pa.string()
        return _texts_in_runs(column, starts, lengths, rows) if is_text else column.take(rows)

    names = batch.schema.names
    regrouped = pa.record_batch([*map(moved, names, batch.columns)], names)
    ends = np.bincount(homes[order], lengths).cumsum().astype(int).tolist()
    for home, (start, stop) in enumerate(pairwise([0, *ends])):
        if start < stop:
            yield home, part(regrouped, start, stop)


def part(batch: pa.RecordBatch, start: int, stop: int) -> pa.RecordBatch:
    """Some rows of what `by_partition` gave. A plain slice would keep the whole dictionaries."""
    columns = dict(zip(batch.schema.names, batch[start:stop].columns, strict=True))
    if pa.types.is_dictionary(columns["viewer"].type):
        runs = np.asarray(columns["viewer"].indices)
        for name in _SHARED:
            held = columns[name].dictionary[runs[0] : runs[-1] + 1]
            columns[name] = pa.DictionaryArray.from_arrays(runs - runs[0], held, safe=False)
    return pa.record_batch(columns)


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
