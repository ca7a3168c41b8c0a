"""One partition of `NAME.impressions`: records in, summaries out."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.arrays import Bools, Ints
from monitors.engine import Closed, Engine
from monitors.ids import run_edges
from monitors.intake import Intake
from monitors.measures import TIME
from monitors.outcomes import Outcome
from monitors.rows import Rows
from monitors.status import EngineStatus
from monitors.study import Study
from monitors.windows import DAWN, FUTURE_TOLERANCE_MS
from replay.readers.history import FIRST_WINDOW, WORKER_STEP
from replay.readers.screening import Rejection, rejections, screened
from streams.protocol.book import Start
from streams.protocol.feed_limit import FeedLimit
from streams.protocol.messages import Mode, Offsets, PackedSums, Summary
from streams.wire.decode import Decoded
from streams.wire.partitioning import partitions_of


@dataclass(frozen=True)
class Rejected:
    offset: int
    key: bytes | None
    value: bytes
    rejection: Rejection


@dataclass(frozen=True)
class Accepted:
    """The impressions that were accepted between the last close and that of `window`."""

    window: int
    impressions: pa.Table


Effect = Rejected | Accepted | Summary


@dataclass(frozen=True)
class Job:
    """What a partition's owner has been told to do."""

    study: Study
    labels: str
    partitions: int
    mode: Mode
    archive: bool = False
    watch: Sequence[str] = ()


class Partition:
    def __init__(self, number: int, job: Job, start: Start) -> None:
        self.number, self._job, self._start = number, job, start
        self._windows = job.study.settings.windows
        self.engine = Engine(job.study, start.last_closed)
        self.intake = Intake(job.study)
        self._last_closed = start.last_closed
        self._replay_end: int | None = None
        """The offset of a replay's last mark."""
        self._feed_limit = FeedLimit()
        self._first_offsets: dict[int, int] = {}
        """By step in the engine, the offset of its oldest record."""
        self._unarchived: list[tuple[Ints, pa.RecordBatch]] = []
        self._watched: pa.Table | None = None

    def status(self) -> EngineStatus:
        return EngineStatus.of([self.engine], self.intake.event_time_ms, self._watched)

    def process(self, decoded: Decoded) -> Iterator[Effect]:
        """Take the next records. Each effect must be lasting before a later summary is sent."""
        records = decoded.records
        offsets, append_ms = records.offsets, records.append_ms
        readings = self._readings(decoded, offsets, append_ms)
        closed = np.maximum.accumulate(np.maximum(readings, self._last_closed))
        # Below the closing offset, the previous owner has rejected and archived already.
        is_new = offsets >= self._start.closing

        refused = [rejection for rejection in decoded.unreadable if is_new[rejection.record]]
        for rejection in refused:
            self.intake.outcomes[rejection.reason] += 1
        # Records that follow each other may share a page, if they arrive alike.
        edges = run_edges(append_ms, closed, is_new, self._is_after_replay(offsets))
        arrival = np.arange(len(edges) - 1).repeat(np.diff(edges))
        for batch, block in decoded.batches:
            rows = screened(self._job.study, batch, block, arrival[block.places])
            first = block.places[rows.pages.starts]
            first_windows = self._count(rows, offsets[first], append_ms[first], closed[first])
            if self._job.archive:
                self._keep(batch, rows, first_windows, offsets[block.places])
            refused += rejections(rows, block.places, block.problems)
        for rejection in refused:
            if is_new[index := rejection.record]:
                key, value = records.keys[index].as_py(), records.values[index].as_py()
                yield Rejected(int(offsets[index]), key, value, rejection)

        for index in np.flatnonzero(np.diff(closed, prepend=self._last_closed)).tolist():
            yield from self._close(int(closed[index]), int(offsets[index]))

    def _readings(self, decoded: Decoded, offsets: Ints, append_ms: Ints) -> Ints:
        """For each record, the last window whose end its reading has reached."""
        step_ms = self._windows.step_ms
        if self._job.mode == "live":
            for index in decoded.marks:
                decoded.refuse(index, "it is a replay's mark, and this pipeline is live")
            readings: Ints = (append_ms - self._windows.grace_ms) // step_ms
            return readings
        readings = np.full(len(offsets), DAWN)
        for index, mark in decoded.marks.items():
            if self._replay_end is None:
                readings[index] = mark.time_ms // step_ms + mark.is_last
                self._replay_end = int(offsets[index]) if mark.is_last else None
        return readings

    def _is_after_replay(self, offsets: Ints) -> Bools:
        return offsets > (offsets.max(initial=0) if self._replay_end is None else self._replay_end)

    def _count(self, rows: Rows, offsets: Ints, append_ms: Ints, closed: Ints) -> Ints:
        """The arguments, and the first windows that are returned, are by page."""
        pages = rows.pages
        homes = partitions_of(pages.viewer, self._job.partitions)
        rows.reject(homes != self.number, Outcome.MISPLACED)
        if self._job.mode == "live":
            rows.reject(pages.time_ms > append_ms + FUTURE_TOLERANCE_MS, Outcome.FUTURE)
        rows.reject(self._is_after_replay(offsets), Outcome.REPLAY_OVER)
        first_windows = rows.arrive(self._windows, closed + 1)
        steps = pages.time_ms // self._windows.step_ms
        self._feed_limit.apply(rows, steps)

        self.engine.add(rows, first_windows)
        counted = rows.counted_pages
        self._note_first_offsets(steps[counted], offsets[counted])
        self.intake.note(rows, offsets >= self._start.closing)
        return first_windows

    def _keep(self, batch: pa.RecordBatch, rows: Rows, first_windows: Ints, offsets: Ints) -> None:
        """For the archive."""
        kept = rows.accepted & (offsets >= self._start.closing)
        ends = pa.array(rows.pages.by_row(first_windows * self._windows.step_ms), TIME)
        for name in ("viewer", "feed"):
            batch = batch.set_column(
                batch.schema.names.index(name), name, batch[name].cast(pa.string())
            )
        batch = batch.append_column(FIRST_WINDOW, ends)
        batch = batch.append_column(WORKER_STEP, pa.repeat(self._windows.step_ms, len(batch)))
        self._unarchived.append((offsets[kept], batch.filter(kept)))

    def _note_first_offsets(self, steps: Ints, offsets: Ints) -> None:
        runs = np.flatnonzero(np.diff(steps, prepend=DAWN))
        distinct, first = np.unique(steps[runs], return_index=True)
        for step, offset in zip(distinct.tolist(), offsets[runs[first]].tolist(), strict=True):
            self._first_offsets.setdefault(step, offset)

    def _close(self, through: int, closing: int) -> Iterator[Accepted | Summary]:
        if accepted := self._accepted_before(closing):
            yield Accepted(through, pa.Table.from_batches(accepted))
        oldest = [(offset, step) for step, offset in self._first_offsets.items()]
        heapq.heapify(oldest)
        for closed in self.engine.close(through, is_last=closing == self._replay_end):
            while oldest and oldest[0][1] + self._windows.span <= closed.window:
                heapq.heappop(oldest)
            resume = min(closing, oldest[0][0]) if oldest else closing
            yield self._summary(closed, Offsets(closing, resume))
            if closed.window == through:
                watch = pa.array(self._job.watch, pa.string())
                self._watched = self.engine.viewers(watch) if len(watch) else None
        expired = through - self._windows.span
        self._first_offsets = {step: offset for offset, step in oldest if step > expired}
        self._feed_limit.forget(expired)
        self._last_closed = through

    def _accepted_before(self, closing: int) -> list[pa.RecordBatch]:
        before, later = [], []
        for offsets, batch in self._unarchived:
            cut = int(np.searchsorted(offsets, closing))
            if cut:
                before.append(batch[:cut])
            if cut < len(batch):
                later.append((offsets[cut:], batch[cut:]))
        self._unarchived = later
        return before

    def _summary(self, closed: Closed, offsets: Offsets) -> Summary:
        return Summary(
            partition=self.number,
            after=closed.after,
            window=closed.window,
            labels=self._job.labels,
            prevalence=self._job.study.prevalence,
            sums=PackedSums.of(closed.sums),
            step_sums=PackedSums.of(closed.step_sums),
            last_broken_window=self._start.last_broken_window,
            offsets=offsets,
        )
