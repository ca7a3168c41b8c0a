"""From a batch of impressions to Kafka records, in each of the three shapes."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.ids import run_edges
from replay.readers.database import literal, query
from streams.wire.partitioning import partitions_of
from streams.wire.runs import by_partition, part

# Below a broker's default limit of 1 MiB, with room for the envelope.
_RECORD_BYTES = 900_000
_PAGE_BYTES = 100_000
_OF_THE_PAGE = ("time", "viewer", "feed")


class Outgoing(NamedTuple):
    partition: int
    key: bytes | None
    value: bytes


def arrow_records(batch: pa.RecordBatch, partitions: int) -> Iterator[Outgoing]:
    for partition, rows in by_partition(_without_empty_columns(batch), partitions):
        yield from (Outgoing(partition, None, value) for value in _ipc(rows))


def json_records(batch: pa.RecordBatch, partitions: int) -> Iterator[Outgoing]:
    return _keyed(batch["viewer"], _json_objects(_without_empty_columns(batch)), partitions)


def page_records(batch: pa.RecordBatch, partitions: int) -> Iterator[Outgoing]:
    """Rows that follow each other with the same time, viewer and feed make one page."""
    items = _json_objects(_without_empty_columns(batch).drop_columns(_OF_THE_PAGE))
    # A cut every so many bytes keeps the longest page within the limits.
    cuts = np.cumsum(pc.binary_length(items)) // _PAGE_BYTES
    edges = run_edges(cuts, np.asarray(batch["time"]), batch["viewer"], batch["feed"])
    lists = pa.ListArray.from_arrays(edges.astype(np.int32), items)
    heads = batch.select(_OF_THE_PAGE).take(edges[:-1])
    opened = pc.utf8_slice_codeunits(_json_objects(heads), 0, -1)
    pages = pc.binary_join_element_wise(opened, ',"items":[', pc.binary_join(lists, ","), "]}", "")
    return _keyed(heads["viewer"], pages, partitions)


WIRES: dict[str, Callable[[pa.RecordBatch, int], Iterator[Outgoing]]] = {
    "arrow": arrow_records,
    "pages": page_records,
    "json": json_records,
}


def require_wire(wire: str) -> None:
    if wire not in WIRES:
        raise FeedskewError(f"--wire is one of {', '.join(WIRES)}; not {wire!r}.")


def _without_empty_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
    names = batch.schema.names
    return batch.select([n for n in names if n == "author" or batch[n].null_count < len(batch)])


def _ipc(batch: pa.RecordBatch) -> Iterator[bytes]:
    _write(batch, measure := pa.MockOutputStream())
    if (pieces := min(measure.size() // _RECORD_BYTES + 1, len(batch))) > 1:
        for start, stop in pairwise(np.linspace(0, len(batch), pieces + 1, dtype=int)):
            yield from _ipc(part(batch, start, stop))
        return
    # A buffer that had to grow would be copied several times.
    _write(batch, pa.FixedSizeBufferWriter(value := pa.allocate_buffer(measure.size())))
    yield value.to_pybytes()


def _write(batch: pa.RecordBatch, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)


def _json_objects(batch: pa.RecordBatch) -> pa.StringArray:
    """One object for each row."""
    values = {name: f"c{index}" for index, name in enumerate(batch.schema.names)}
    rows = pa.table(batch.columns, [*values.values()])
    if "items" in values:
        raise FeedskewError("In JSON a column cannot be named items. Use --wire arrow.")
    if time := values.get("time"):
        # A number this small would be read as seconds.
        is_early = pc.min(batch["time"].view(pa.int64())).as_py() < 10**11
        values["time"] = f"epoch_ms({time})" + " / 1000" * is_early
    pairs = ", ".join(f"{literal(name)}, {value}" for name, value in values.items())
    written = query(f"SELECT json_object({pairs})::VARCHAR FROM rows", "the impressions", rows=rows)
    return pa.concat_arrays([chunk[0] for chunk in written])


def _keyed(viewers: pa.StringArray, values: pa.StringArray, partitions: int) -> Iterator[Outgoing]:
    homes: Ints = partitions_of(viewers, partitions)
    keys, texts = (column.view(pa.binary()).to_pylist() for column in (viewers, values))
    return map(Outgoing, homes.tolist(), keys, texts)
