"""Wires a finite set of impressions to a monitor in this process."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from feedskew.plan import Plan
from monitors.arrays import Ints
from monitors.cores import THREADS
from monitors.errors import FeedskewError
from monitors.local import LocalMonitor, Published
from monitors.rows import Rows
from monitors.study import Study
from replay.pacing import paced
from replay.readers.ahead import read_ahead
from replay.readers.files import Table
from replay.readers.history import Arrivals, History

_MAX_THREADS = 4
# Below this, the fixed cost of closing a window on each thread outweighs the gain.
_ROWS_PER_STEP_FOR_THREADS = 5_000


class HistoryRun:
    """Iterating reads the whole input. Results come as windows close; None is mere progress."""

    def __init__(
        self,
        impressions: Table,
        plan: Plan,
        per_viewer: bool = False,
        watch: Sequence[str] = (),
        speed: float | None = None,
    ) -> None:
        step_ms = plan.settings.windows.step_ms
        self._impressions, self.plan = impressions, plan
        self._study, self._speed = plan.study(), speed
        self._history = History(impressions, plan.layout(), step_ms, self._study.label_columns)
        self._history.require(self._study.label_columns)
        self.rows = self._history.rows
        is_dense = self.rows / (self._history.span_ms / step_ms + 1) > _ROWS_PER_STEP_FOR_THREADS
        threads = min(THREADS, _MAX_THREADS) if is_dense else 1
        self.monitor = LocalMonitor(self._study, per_viewer, watch, threads, plan.drift)

    def __iter__(self) -> Iterator[Published | None]:
        if self._speed:
            arrivals = paced(self._history.in_order(), self._speed)
        else:
            arrivals = self._history.in_any_order()
        for rows, part in encoded(self._history, arrivals, self._study):
            yield from self.monitor.add_history(rows, part.arrival_ms, part.settled_ms)
            yield None
        yield from self.monitor.finish()
        if mismatch := self.monitor.intake.mismatch():
            raise FeedskewError(self.plan.explained(mismatch, self._impressions))


def encoded(
    history: History, arrivals: Iterator[Arrivals], study: Study
) -> Iterator[tuple[Rows, Arrivals]]:
    def encode(part: Arrivals) -> tuple[Rows, Arrivals]:
        try:
            return strictly_encoded(study, part.batch, part.arrival_ms), part
        except FeedskewError:
            history.require_labels(study.settings.traits)  # to say which line it is
            raise

    return read_ahead(map(encode, arrivals), depth=3)  # closing windows comes in bursts


def strictly_encoded(study: Study, batch: pa.RecordBatch, apart: Ints | None = None) -> Rows:
    rows = study.encode(batch, apart)
    for complaint in study.complaints(batch, rows).values():
        raise FeedskewError(f"In the impressions, {complaint}. Correct that cell or empty it.")
    return rows
