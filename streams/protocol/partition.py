"""One partition of `NAME.impressions`: records in, summaries out."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.engine import Closed, Engine
from monitors.ids import by_run
from monitors.intake import Intake
from monitors.measures import TIME
from monitors.outcomes import Outcome
from monitors.status import EngineStatus
from monitors.study import Study
from monitors.windows import DAWN, FUTURE_TOLERANCE_MS
from replay.readers.history import FIRST_WINDOW, WORKER_STEP
from replay.readers.screening import Rejection, rejections, screened
from replay.readers.source import Block
from streams.protocol.book import Start
from streams.protocol.feed_limit import FeedLimit
from streams.protocol.messages import Mode, Offsets, PackedSums, Summary
from streams.wire.decode import Decoded, Decoder
from streams.wire.partitioning import partitions_of
from streams.wire.records import Records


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
    decoder: Decoder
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

    def process(self, records: Records) -> Iterator[Effect]:
        """Take the next records. Each effect must be lasting before a later summary is sent."""
        offsets, append_ms = records.offsets, records.append_ms
        decoded = self._job.decoder.decode(records)
        readings = self._readings(decoded, offsets, append_ms)
        closed = np.maximum.accumulate(np.maximum(readings, self._last_closed))
        # Below the closing offset, the previous owner has rejected and archived already.
        is_new = offsets >= self._start.closing

        refused = [rejection for rejection in decoded.unreadable if is_new[rejection.record]]
        for rejection in refused:
            self.intake.outcomes[rejection.reason] += 1
        for batch, block in decoded.batches:
            of_rows = (column[block.places] for column in (offsets, append_ms, closed))
            refused += self._count(batch, block, *of_rows)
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

    def _count(
        self, batch: pa.RecordBatch, block: Block, offsets: Ints, append_ms: Ints, closed: Ints
    ) -> Iterator[Rejection]:
        rows = screened(self._job.study, batch, block)
        viewers, lengths = by_run(rows.viewer, rows.viewer_key)
        is_away = partitions_of(viewers, self._job.partitions) != self.number
        if is_away.any():
            rows.reject(is_away.repeat(lengths), Outcome.MISPLACED)
        if self._job.mode == "live":
            rows.reject(rows.time_ms > append_ms + FUTURE_TOLERANCE_MS, Outcome.FUTURE)
        elif self._replay_end is not None:
            rows.reject(offsets > self._replay_end, Outcome.REPLAY_OVER)
        first_windows = rows.arrive(self._windows, closed + 1)
        steps = rows.time_ms // self._windows.step_ms
        self._feed_limit.apply(rows, steps)

        self.engine.add(rows, first_windows)
        self._note_first_offsets(steps[rows.counted], offsets[rows.counted])
        is_new = offsets >= self._start.closing
        self.intake.note(rows, is_new)
        if self._job.archive:
            kept = rows.accepted & is_new
            ends = pa.array(first_windows * self._windows.step_ms, TIME)
            batch = batch.append_column(FIRST_WINDOW, ends)
            batch = batch.append_column(WORKER_STEP, pa.repeat(self._windows.step_ms, len(batch)))
            self._unarchived.append((offsets[kept], batch.filter(kept)))
        return rejections(rows, block.places, block.problems)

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
