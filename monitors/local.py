"""Monitoring within one process: engines on threads, each with a share of the viewers."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.drift.alert import Alert
from monitors.drift.settings import DriftSettings
from monitors.engine import Closed, Engine
from monitors.intake import Intake
from monitors.measures import window_table
from monitors.rows import Rows
from monitors.status import EngineStatus, Status
from monitors.study import Study
from monitors.sums import Sums
from monitors.timeline import Timeline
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
    alerts: list[Alert]
    """Those that were raised or resolved."""


class LocalMonitor:
    def __init__(
        self,
        study: Study,
        per_viewer: bool = False,
        watch: Sequence[str] = (),
        threads: int = 1,
        drift: DriftSettings | None = None,
    ) -> None:
        self.study = study
        self.intake = Intake(study)
        self.status = Status()
        self._windows = study.settings.windows
        self._per_viewer, self._watch = per_viewer, pa.array(watch, pa.string())
        self._engines = [Engine(study) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)
        self._clock_ms = DAWN
        self._last_window = self._last_closed = DAWN
        self._timeline = Timeline(drift or DriftSettings(), self._windows.step_ms, study.traits)
        self._lock = threading.Lock()
        self._watched: pa.Table | None = None

    def add_history(self, rows: Rows, arrival_ms: Ints, settled_ms: int) -> Iterator[Published]:
        """Pages in any order, each with its arrival. No more will arrive before `settled_ms`."""
        self._add(rows, arrival_ms)
        return self._close(self._windows.first_after(settled_ms) - 1)

    def add_stream(self, rows: Rows) -> Iterator[Published]:
        """The clock is the highest event time so far, less the grace, row by row."""
        readings = np.where(rows.accepted_pages, rows.pages.time_ms - self._windows.grace_ms, DAWN)
        clock_ms = np.maximum.accumulate(np.maximum(readings, self._clock_ms))
        self._clock_ms = int(clock_ms.max(initial=self._clock_ms))
        self._add(rows, clock_ms)
        if self._clock_ms == DAWN:
            return self._close(DAWN)
        return self._close(self._windows.first_after(self._clock_ms) - 1)

    def finish(self) -> Iterator[Published]:
        """Close the windows up to the first that ends after the last row."""
        return self._close(self._last_window, is_last=True)

    def viewers(self, names: pa.StringArray | None) -> list[pa.Table]:
        """All viewers or those named, in the window that is filling. For any thread."""
        with self._lock:
            return [engine.viewers(names) for engine in self._engines]

    @cached_property
    def nothing(self) -> Published:
        """No window, in tables that have all their columns."""
        viewers = self._engines[0].viewers(pa.array([], pa.string()))
        return self._published({}, [viewers], [])

    def _add(self, rows: Rows, clock_ms: Ints) -> None:
        first_windows = rows.arrive(self._windows, self._windows.first_after(clock_ms))
        self.intake.note(rows)
        accepted = first_windows[rows.accepted_pages]
        self._last_window = int(accepted.max(initial=self._last_window))
        shard = (rows.pages.viewer_key >> np.uint64(48)).astype(np.uint16) % len(self._engines)
        with self._lock:
            self._on_each(lambda n: self._engines[n].add(rows, first_windows, shard == n))

    def _close(self, through: int, is_last: bool = False) -> Iterator[Published]:
        while self._last_closed < through:
            busy = (engine.next_busy_window for engine in self._engines)
            first = min((window for window in busy if window is not None), default=through)
            stop = min(through, first + (0 if self._per_viewer else _WINDOWS_AT_ONCE))
            with self._lock:
                published = self._close_together(stop, is_last and stop == through)
            self._last_closed = stop
            self._report()
            if published.sums or published.alerts:
                yield published
        self._report()

    def _close_together(self, through: int, is_last: bool) -> Published:
        viewers, watched = [], []

        def close(shard: int) -> Iterator[Closed]:
            engine = self._engines[shard]
            for closed in engine.close(through, is_last):
                if closed.sums.feeds:
                    yield closed
                    if self._per_viewer:
                        viewers.append(engine.viewers())
                    if len(self._watch) and closed.window == through:
                        watched.append(engine.viewers(self._watch))

        parts: dict[int, list[Closed]] = defaultdict(list, {through: []})
        for closed in chain.from_iterable(self._on_each(lambda shard: [*close(shard)])):
            parts[closed.window].append(closed)
        self._watched = pa.concat_tables(watched) if watched else None

        merged, alerts, traits = {}, [], len(self.study.traits)
        for window, its in sorted(parts.items()):
            sums = Sums.merged([closed.sums for closed in its], traits)
            step_sums = Sums.merged([closed.step_sums for closed in its], traits)
            alerts += self._timeline.add(window, sums, step_sums, self.study.prevalence)
            if its:
                merged[self._windows.end_ms(window)] = sums
        return self._published(merged, viewers, alerts)

    def _published(
        self, by_end: dict[int, Sums], viewers: list[pa.Table], alerts: list[Alert]
    ) -> Published:
        windows = window_table([*by_end.items()], self.study.traits, self.study.prevalence)
        order = [("feed", "ascending"), ("viewer", "ascending")]
        table = pa.concat_tables(viewers).sort_by(order) if self._per_viewer and viewers else None
        return Published([*by_end.values()], windows, table, alerts)

    def _on_each(self, work: Callable[[int], _Result]) -> list[_Result]:
        shards = range(len(self._engines))
        return [work(0)] if len(shards) == 1 else list(self._pool.map(work, shards))

    def _report(self) -> None:
        engines = EngineStatus.of(self._engines, self.intake.event_time_ms, self._watched)
        self.status = Status(self._timeline, self.intake.outcomes.copy(), {0: engines})
