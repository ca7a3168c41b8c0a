"""Wires JSON lines, as they come, to a monitor in this process."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from feedskew.plan import Plan
from monitors.errors import FeedskewError
from monitors.local import LocalMonitor, Published
from monitors.outcomes import Outcome
from monitors.windows import FUTURE_TOLERANCE_MS
from replay.readers.json_records import MAX_RECORD_BYTES, JsonRecords
from replay.readers.screening import Rejection, rejections, screened
from replay.readers.source import HANDLE_COLUMNS, Block

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 20
_BATCH_BYTES = 8 << 20
_CHUNKS_AHEAD = 128


class StreamRun:
    """Iterating reads to the end. Results come as windows close; None is mere progress.

    A bad line must not end a stream that cannot be read again, so it is kept and reported.
    """

    rows = None

    def __init__(
        self,
        read: Callable[[int], bytes],
        plan: Plan,
        keep: Callable[[int, bytes, Rejection], None],
        per_viewer: bool = False,
        watch: Sequence[str] = (),
    ) -> None:
        if plan.viewer or plan.viewer_from:
            raise FeedskewError("--viewer and --viewer-from are for files, not standard input.")
        self._read, self._keep, self._layout = read, keep, plan.layout()
        self.plan, self._last_lines = plan, list[bytes]()
        self.monitor = LocalMonitor(plan.study(), per_viewer, watch, drift=plan.drift)
        self._first_faults: dict[Outcome, str] = {}

    def __iter__(self) -> Iterator[Published | None]:
        lines_before = 0
        for lines in _line_batches(self._read):
            numbered = {n: line for n, line in enumerate(lines, lines_before + 1) if line.strip()}
            lines_before += len(lines)
            if numbered:
                numbers, texts = [*numbered], [*numbered.values()]
                self._last_lines = texts
                others = self.monitor.study.label_columns
                source = JsonRecords("standard input", texts, self._layout.wire_fields(others))
                for batch, block in self._layout.read(source, others):
                    yield from self._add(batch, block, numbers, texts)
            yield None
        yield from self.monitor.finish()

    def check(self) -> None:
        """Once the results are safe: stop if some lines could not be read."""
        for reason in (Outcome.MALFORMED, Outcome.OVERSIZED):
            if fault := self._first_faults.get(reason):
                raise FeedskewError(f"Some lines are not counted. The first is {fault}.")
        if not self.monitor.intake.outcomes.any():
            raise FeedskewError("Standard input held no impressions. Check what feeds the pipe.")
        if mismatch := self.monitor.intake.mismatch():
            fields = [*self._layout.wire_fields(()), *HANDLE_COLUMNS.values()]
            last = JsonRecords("standard input", self._last_lines, fields)
            raise FeedskewError(self.plan.explained(mismatch, last))

    def _add(
        self, batch: pa.RecordBatch, block: Block, numbers: list[int], texts: list[bytes]
    ) -> Iterator[Published]:
        rows = screened(self.monitor.study, batch, block)
        # One wrong clock would otherwise close every window up to its date.
        rows.reject(rows.pages.time_ms > time.time() * 1000 + FUTURE_TOLERANCE_MS, Outcome.FUTURE)
        published = self.monitor.add_stream(rows)
        for rejection in rejections(rows, block.places - 1, block.problems):
            line = numbers[rejection.record]
            self._keep(line, texts[rejection.record], rejection)
            if rejection.reason not in self._first_faults:
                self._first_faults[rejection.reason] = f"line {line}: {rejection.detail}"
                log.warning("Line %d is not counted: %s.", line, rejection.detail)
        return published


def _line_batches(read: Callable[[int], bytes]) -> Iterator[list[bytes]]:
    """Whatever lines have come: one at a time from a trickle, megabytes from a flood."""
    chunks: queue.Queue[bytes] = queue.Queue(_CHUNKS_AHEAD)

    def pump() -> None:
        try:
            while chunk := read(_CHUNK_BYTES):
                chunks.put(chunk)
        finally:
            chunks.put(b"")

    threading.Thread(target=pump, daemon=True).start()
    unfinished, is_open = b"", True
    while is_open:
        taken = [chunks.get()]
        size = len(taken[0])
        while size < _BATCH_BYTES and not chunks.empty():
            taken.append(chunks.get())
            size += len(taken[-1])
        is_open = bool(taken[-1])
        *lines, unfinished = b"".join([unfinished, *taken]).split(b"\n")
        # Of a line without end, keep only enough to know that it is too long.
        unfinished = unfinished[: MAX_RECORD_BYTES + 1]
        yield lines if is_open else [*lines, unfinished]
