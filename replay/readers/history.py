"""A finite set of impressions, read in time order whatever the order of its rows."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from replay.readers import cells
from replay.readers.database import allow_spilling, query
from replay.readers.files import Table, open_table
from replay.readers.layout import CORE, REQUIRED, Layout
from replay.readers.source import Block, folded

# A worker's archive records each row's first window, and the step that the worker used.
FIRST_WINDOW, WORKER_STEP = "first_window", "worker_step_ms"

# The engine holds a row that comes early in 14 bytes, far more cheaply than a sort would.
# Past either of these limits the input is sorted after all, on disk if need be.
MAX_EARLY_ROWS = 50_000_000
MAX_STEPS_IN_A_BATCH = 2_000


class Arrivals(NamedTuple):
    batch: pa.RecordBatch
    arrival_ms: Ints
    """For each row its time, or for a late row of an archive, when it came in."""
    settled_ms: int
    """No row that is still to come arrives before this."""


class History:
    def __init__(self, impressions: Table, layout: Layout, step_ms: int | None = None) -> None:
        """`step_ms` is the step that will be measured, if any is."""
        self._layout, self._step_ms = layout, step_ms
        self._sources = open_table(impressions, "impressions", REQUIRED, layout.renames)
        self.require(REQUIRED)
        sizes, self._earliest, self._latest, jumbled = (
            np.array([*self._survey()], np.int64).reshape(-1, 4).T
        )
        self._ends = np.cumsum(sizes)
        self._jumbled = jumbled > 0
        self.rows = int(sizes.sum())
        if not self.rows:
            raise FeedskewError(f"{self._sources[0].name} has no impressions. Check the input.")
        self.span_ms = int(self._latest.max() - self._earliest.min())
        self._settled = np.minimum.accumulate(self._earliest[::-1])[::-1]
        self._is_sorted = not jumbled.any() and (self._latest[:-1] <= self._earliest[1:]).all()

    def require(self, columns: Sequence[str]) -> None:
        for source in self._sources:
            source.find(columns, [], self._layout.renames)

    def other_columns(self) -> list[str]:
        """Every column but the `CORE` ones, under its standard name if it has one."""
        standard = {folded(own): name for name, own in self._layout.renames.items()}
        names: dict[str, str] = {}
        for source in self._sources:
            for column in source.column_names:
                name = standard.get(folded(column), column.strip())
                names.setdefault(folded(name), name)
        left_out = (*CORE, FIRST_WINDOW, WORKER_STEP, "")
        return [name for key, name in names.items() if key not in left_out]

    def check(self, others: Sequence[str]) -> None:
        """Stop now if any row is bad. Sorting reads every row first, so it needs no check."""
        if self._is_sorted:
            for _ in self._batches(others):
                pass

    def in_order(self, others: Sequence[str]) -> Iterator[Arrivals]:
        batches = self._batches(others)
        for batch in batches if self._is_sorted else _sorted_by_last_column(batches):
            arrival_ms = np.asarray(batch.columns[-1])
            yield Arrivals(_without_last_column(batch), arrival_ms, int(arrival_ms[-1]))

    def in_any_order(self, others: Sequence[str]) -> Iterator[Arrivals]:
        """Faster, for a reader that can let rows wait their turn."""
        if self._is_sorted or not self._is_orderly():
            yield from self.in_order(others)
            return
        rows = 0
        for batch in self._batches(others):
            rows += len(batch)
            block = np.searchsorted(self._ends[:-1], rows, side="right")
            arrival_ms = np.asarray(batch.columns[-1])
            yield Arrivals(_without_last_column(batch), arrival_ms, int(self._settled[block]))

    def _is_orderly(self) -> bool:
        oldest_early_block = np.searchsorted(np.maximum.accumulate(self._latest), self._settled)
        early_rows = self._ends - np.concatenate([[0], self._ends])[oldest_early_block]
        spread_ms = (self._latest - self._earliest)[self._jumbled].max(initial=0)
        most_ms = MAX_STEPS_IN_A_BATCH * (self._step_ms or 1)
        return bool(early_rows.max() <= MAX_EARLY_ROWS and spread_ms <= most_ms)

    def _survey(self) -> Iterator[tuple[int, int, int, np.bool_]]:
        """For each block: its size, first and last arrival, and whether it is out of order."""
        for source in self._sources:
            spellings = source.find(["time"], [FIRST_WINDOW, WORKER_STEP], self._layout.renames)
            for block in source.read(spellings):
                times = self._arrival_ms(cells.times(block, "time"), block)
                source.check(block)
                if len(block):
                    yield len(block), times.min(), times.max(), (times[1:] < times[:-1]).any()

    def _batches(self, others: Sequence[str]) -> Iterator[pa.RecordBatch]:
        names = self._layout.columns(others)
        for source in self._sources:
            is_archive = {FIRST_WINDOW, WORKER_STEP} <= {*source.column_names}
            wanted = [*others, FIRST_WINDOW, WORKER_STEP] if is_archive else others
            for batch, block in self._layout.read(source, wanted):
                arrival_ms = pa.array(self._arrival_ms(batch["time"], block))
                source.check(block)
                if len(batch):
                    yield batch.select(names).append_column("arrival", arrival_ms)

    def _arrival_ms(self, times: pa.TimestampArray, block: Block) -> Ints:
        time_ms: Ints = np.asarray(times.view(pa.int64()))
        if not self._step_ms or not {FIRST_WINDOW, WORKER_STEP} <= block.columns.keys():
            return time_ms
        # Under another step there is no telling which rows would have been late.
        same_step = np.asarray(block.columns[WORKER_STEP]) == self._step_ms
        opened_ms = np.asarray(cells.times(block, FIRST_WINDOW).view(pa.int64())) - self._step_ms
        return np.where(same_step, np.maximum(time_ms, opened_ms), time_ms)


def _without_last_column(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.remove_column(batch.num_columns - 1)


def _sorted_by_last_column(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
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
