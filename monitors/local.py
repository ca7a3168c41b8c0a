"""Monitoring within one process: engines on threads, each with a share of the viewers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.engine import Engine
from monitors.intake import Intake
from monitors.measures import window_table
from monitors.status import EngineStatus, LatestWindow, Status
from monitors.study import Rows, Study
from monitors.sums import Sums
from monitors.windows import DAWN

# Bounds the results that are held at once when many windows close together.
_WINDOWS_AT_ONCE = 256

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Published:
    """Some windows, in order."""

    sums: list[Sums]
    windows: pa.Table
    viewers: pa.Table | None


class LocalMonitor:
    def __init__(
        self, study: Study, per_viewer: bool = False, watch: Sequence[str] = (), threads: int = 1
    ) -> None:
        self.study = study
        self.intake = Intake(study)
        self.status = Status()
        self._windows = study.settings.windows
        self._per_viewer, self._watch = per_viewer, pa.array(watch, pa.string())
        self._engines = [Engine(study) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)
        self._clock_ms = DAWN
        self._last_window = DAWN
        self._latest: LatestWindow | None = None
        self._watched: pa.Table | None = None

    def add_history(self, rows: Rows, arrival_ms: Ints, settled_ms: int) -> Iterator[Published]:
        """Rows in any order, of which no more will arrive before `settled_ms`."""
        self._add(rows, arrival_ms)
        return self._close(self._windows.first_after(settled_ms) - 1)

    def add_stream(self, rows: Rows) -> Iterator[Published]:
        """The clock is the highest event time so far, less the grace, row by row."""
        readings = np.where(rows.accepted, rows.time_ms - self._windows.grace_ms, DAWN)
        clock_ms = np.maximum.accumulate(np.maximum(readings, self._clock_ms))
        self._clock_ms = int(clock_ms.max(initial=self._clock_ms))
        self._add(rows, clock_ms)
        if self._clock_ms == DAWN:
            return self._close(DAWN)
        return self._close(self._windows.first_after(self._clock_ms) - 1)

    def finish(self) -> Iterator[Published]:
        """Close the windows up to the first that ends after the last row."""
        return self._close(self._last_window)

    @cached_property
    def nothing(self) -> Published:
        """No window, in tables that have all their columns."""
        viewers = self._engines[0].viewers(pa.array([], pa.string()))
        return self._published({}, [viewers])

    def _add(self, rows: Rows, clock_ms: Ints) -> None:
        first_windows = rows.arrive(self._windows, self._windows.first_after(clock_ms))
        self.intake.note(rows)
        self._last_window = int(first_windows.max(initial=self._last_window, where=rows.accepted))
        shard = (rows.viewer_key >> np.uint64(48)).astype(np.uint16) % len(self._engines)
        self._on_each(lambda n: self._engines[n].add(rows, first_windows, shard == n))

    def _close(self, through: int) -> Iterator[Published]:
        while self._engines[0].last_closed < through:
            busy = (engine.next_busy_window for engine in self._engines)
            first = min((window for window in busy if window is not None), default=through)
            stop = min(through, first + (0 if self._per_viewer else _WINDOWS_AT_ONCE))
            published = self._close_together(stop)
            self._report()
            if published.sums:
                yield published
        self._report()

    def _close_together(self, through: int) -> Published:
        parts: dict[int, list[Sums]] = defaultdict(list)
        viewers, watched = [], []

        def close(shard: int) -> list[tuple[int, Sums]]:
            engine, closed_sums = self._engines[shard], []
            for closed in engine.close(through):
                if closed.sums.feeds:
                    closed_sums.append((closed.window, closed.sums))
                    if self._per_viewer:
                        viewers.append(engine.viewers())
                    if len(self._watch) and closed.window == through:
                        watched.append(engine.viewers(self._watch))
            return closed_sums

        for closed_sums in self._on_each(close):
            for window, sums in closed_sums:
                parts[window].append(sums)
        merged = {window: Sums.merged(parts[window]) for window in sorted(parts)}
        last = merged.get(through) or Sums.empty(len(self.study.traits))
        end_ms = self._windows.end_ms(through)
        self._latest = LatestWindow(end_ms, last, self.study.traits, self.study.prevalence)
        self._watched = pa.concat_tables(watched) if watched else None
        return self._published(merged, viewers)

    def _published(self, merged: dict[int, Sums], viewers: list[pa.Table]) -> Published:
        ends = [(self._windows.end_ms(window), sums) for window, sums in merged.items()]
        windows = window_table(ends, self.study.traits, self.study.prevalence)
        if not (self._per_viewer and viewers):
            return Published([*merged.values()], windows, None)
        order = [("feed", "ascending"), ("viewer", "ascending")]
        return Published([*merged.values()], windows, pa.concat_tables(viewers).sort_by(order))

    def _on_each(self, work: Callable[[int], _Result]) -> list[_Result]:
        shards = range(len(self._engines))
        return [work(0)] if len(shards) == 1 else list(self._pool.map(work, shards))

    def _report(self) -> None:
        engines = EngineStatus.of(self._engines, self.intake.event_time_ms, self._watched)
        self.status = Status(self._latest, self.intake.outcomes.copy(), {0: engines})
