"""Where generated impressions go: to files, to Kafka, or to both."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitors.errors import FeedskewError
from replay.readers.history import Arrivals
from streams.wire.encode import require_wire

if TYPE_CHECKING:
    from streams.cluster import Cluster

Batches = Iterable[pa.RecordBatch]

_TABLES = ("accounts", "follows", "impressions")
# These names are also the usual ones for real tables, which must not be written over.
_MARK = {b"feedskew": b"generated"}


@dataclass(frozen=True)
class Destination:
    folder: Path | None = None
    cluster: "Cluster | None" = None
    partitions: int | None = None
    wire: str = "arrow"
    speed: float | None = None

    def __post_init__(self) -> None:
        require_wire(self.wire)

    def deliver(self, impressions: Batches, accounts: pa.Table, follows: Batches) -> int:
        """Returns the number of impressions.

        They come in time order, within and between batches, as `impression_batch` makes them
        and with any further columns. They are drawn only once the destination has been checked.
        The accounts and follows are written first, so that a worker can start on them.
        """
        with ExitStack() as stack:
            batches: Iterator[pa.RecordBatch] = _not_empty(impressions)
            if self.cluster:
                from streams.pipeline import open_pipeline
                from streams.replayer import require_unused, send_history

                pipeline = stack.enter_context(open_pipeline(self.cluster, self.partitions))
                require_unused(pipeline)
            if self.folder:
                drafts = stack.enter_context(_drafts(self.folder, early=bool(self.cluster)))
                for name, table in {"accounts": accounts.to_batches(), "follows": follows}.items():
                    _rows(_written(table, drafts[name]))
                batches = _written(batches, drafts["impressions"])
            if not self.cluster:
                return _rows(batches)
            return max(send_history(pipeline, _arrivals(batches), self.wire, self.speed))

    def describe(self, impressions: int) -> str:
        places = [f"wrote them to {self.folder}, with the accounts and follows"] * bool(self.folder)
        if self.cluster:
            places.append(f"sent them to the pipeline {self.cluster.pipeline}")
        return f"Made {impressions:,} impressions and {', and '.join(places)}."


def _not_empty(batches: Batches) -> Iterator[pa.RecordBatch]:
    filled = filter(len, batches)
    if (first := next(filled, None)) is None:
        raise FeedskewError("No viewer had a post to read, so there are no impressions to give.")
    yield from chain([first], filled)


def _arrivals(batches: Batches) -> Iterator[Arrivals]:
    for batch in batches:
        time_ms = np.asarray(batch["time"].view(pa.int64()))
        yield Arrivals(batch, time_ms, int(time_ms[-1]))


def _rows(batches: Batches) -> int:
    return sum(map(len, batches))


def _written(batches: Batches, path: Path) -> Iterator[pa.RecordBatch]:
    """Passes each batch on once it is in the file."""
    with ExitStack() as stack:
        writer = None
        for batch in batches:
            schema = batch.schema.with_metadata(_MARK)
            writer = writer or stack.enter_context(pq.ParquetWriter(path, schema))
            writer.write_batch(batch)
            yield batch


@contextmanager
def _drafts(folder: Path, early: bool) -> Iterator[dict[str, Path]]:
    """Files replace those of an earlier run when all are whole, bar those wanted `early`."""
    try:
        for name in _TABLES:
            _require_replaceable(folder / f"{name}.parquet")
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as hidden:
            homes = dict.fromkeys(_TABLES, folder if early else Path(hidden))
            homes["impressions"] = Path(hidden)
            yield {name: home / f"{name}.parquet" for name, home in homes.items()}
            for draft in Path(hidden).iterdir():
                draft.replace(folder / draft.name)
    except OSError as error:
        raise FeedskewError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose another --save."
        ) from error


def _require_replaceable(path: Path) -> None:
    with suppress(pa.ArrowInvalid):
        if not path.exists() or pq.read_schema(path).metadata == _MARK:
            return
    raise FeedskewError(
        f"{path} exists, and is not from an earlier run like this. Move it, or choose another "
        "--save."
    )
