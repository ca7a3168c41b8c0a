"""A finite set of impressions, read in time order whatever the order of its rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.rows import Rows
from monitors.study import Study
from monitors.traits import NOT_A_NUMBER, Trait
from replay.readers import cells
from replay.readers.files import Table, open_table
from replay.readers.gathering import gathered
from replay.readers.layout import CORE, REQUIRED, Layout
from replay.readers.people import read_people, spellings_of
from replay.readers.screening import strictly_encoded
from replay.readers.sorting import sorted_by_last_column
from replay.readers.source import ARCHIVE_COLUMNS, Block, Source, folded
from replay.readers.spool import Spool
from replay.readers.survey import Survey
from replay.readers.times import Times

FIRST_WINDOW, WORKER_STEP = ARCHIVE_COLUMNS

# Small files are joined into batches of this size.
MIN_BATCH_ROWS = 1 << 15


class Arrivals(NamedTuple):
    batch: pa.RecordBatch
    arrival_ms: Ints
    """For each row its time, or for a late row of an archive, when it came in."""
    settled_ms: int
    """No row that is still to come arrives before this."""


class History:
    def __init__(
        self,
        impressions: Table,
        layout: Layout,
        step_ms: int | None = None,
        others: Sequence[str] | None = None,
        required: Sequence[str] = (),
    ) -> None:
        """`step_ms` is the step that will be measured, if any is.

        `others` are the columns wanted beyond the core ones. Without them all are, and every row
        is checked at once, for a caller who cannot undo what it did with the first. Those that
        are `required` must be there.
        """
        self._layout, self._step_ms = layout, step_ms
        self._sources = open_table(impressions, "impressions", REQUIRED, layout.reading)
        for source in self._sources:
            spellings_of(source, [*REQUIRED, *required], [], layout.reading)
        self._others = self.other_columns() if others is None else others
        self._is_text = any(source.is_text for source in self._sources)
        self._spool = Spool[pa.RecordBatch]()
        batches = self._parsed() if self._is_text or others is None else self._arrivals()
        self.survey = Survey(self._first_pass(batches))
        self.rows = self.survey.rows
        if not self.rows:
            why = " ".join(layout.reading.notes.sentences()) or "Check the input."
            raise FeedskewError(f"{self._sources[0].name} has no impressions. {why}")

    def encode(self, study: Study, batch: pa.RecordBatch, arrival_ms: Ints) -> Rows:
        try:
            return strictly_encoded(study, batch, arrival_ms)
        except FeedskewError:
            self._require_labels(study.settings.traits)
            raise

    def _require_labels(self, traits: Sequence[Trait]) -> None:
        """Stop at the first cell that gives no label, and say where it is."""
        columns = [trait.column for trait in traits]
        for source in self._sources:
            for block in read_people(source, columns, [], self._layout.reading):
                for trait in traits:
                    texts = cells.texts(block, trait.column)
                    for row in np.flatnonzero(trait.labels(texts) == NOT_A_NUMBER)[:1].tolist():
                        complaint = trait.complaint(texts[row].as_py())
                        block.problems.setdefault(
                            row, f"{complaint}; correct that cell or empty it"
                        )
                source.check(block)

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

    def in_order(self) -> Iterator[Arrivals]:
        batches = self._batches()
        for batch in batches if self.survey.is_sorted else sorted_by_last_column(batches):
            arrival_ms = np.asarray(batch.columns[-1])
            yield Arrivals(_without_last_column(batch), arrival_ms, int(arrival_ms[-1]))

    def as_stored(self) -> Iterator[Arrivals]:
        rows = 0
        for batch in self._batches():
            rows += len(batch)
            arrival_ms = np.asarray(batch.columns[-1])
            yield Arrivals(_without_last_column(batch), arrival_ms, self.survey.settled_after(rows))

    def _first_pass(self, batches: Iterator[pa.RecordBatch]) -> Iterator[Ints]:
        for batch in gathered(batches, MIN_BATCH_ROWS):
            if self._is_text:
                self._keep(batch)
            yield np.asarray(batch.columns[-1])

    def _keep(self, batch: pa.RecordBatch) -> None:
        self._spool.add(batch)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """The last column is the arrival."""
        return iter(self._spool or gathered(self._parsed(), MIN_BATCH_ROWS))

    def _arrivals(self) -> Iterator[pa.RecordBatch]:
        for source in self._sources:
            times = Times(source, self._layout.reading)
            for block in source.read(source.find(["time"], ARCHIVE_COLUMNS, self._layout.renames)):
                arrival_ms = self._arrival_ms(times.read(block), block, source)
                source.check(block)
                yield pa.record_batch({"arrival": arrival_ms})

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        names = self._layout.columns(self._others)
        for source in self._sources:
            is_archive = all(map(source.spelling, ARCHIVE_COLUMNS))
            wanted = [*self._others, *ARCHIVE_COLUMNS] if is_archive else self._others
            for batch, block in self._layout.read(source, wanted):
                arrival_ms = pa.array(self._arrival_ms(batch["time"], block, source))
                source.check(block)
                yield batch.select(names).append_column("arrival", arrival_ms)

    def _arrival_ms(self, times: pa.TimestampArray, block: Block, source: Source) -> Ints:
        time_ms: Ints = np.asarray(times.view(pa.int64()))
        if not self._step_ms or not {*ARCHIVE_COLUMNS} <= block.columns.keys():
            return time_ms
        # Under another step there is no telling which rows would have been late.
        same_step = np.asarray(block.columns[WORKER_STEP]) == self._step_ms
        first_windows = Times(source, self._layout.reading).read(block, FIRST_WINDOW)
        opened_ms = np.asarray(first_windows.view(pa.int64())) - self._step_ms
        return np.where(same_step, np.maximum(time_ms, opened_ms), time_ms)


def _without_last_column(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.remove_column(batch.num_columns - 1)
