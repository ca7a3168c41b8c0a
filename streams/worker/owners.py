"""Owners join the protocol to Kafka: each recovers one log's state, and carries out its effects.

An owner runs on a pool thread, one fetch at a time.
"""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa

from monitors.errors import FeedskewError
from monitors.measures import plain_rows
from monitors.outcomes import Outcome
from monitors.status import EngineStatus, LatestWindow
from monitors.windows import time_text
from streams.protocol.merger import Merger
from streams.protocol.messages import Entry, Summary, Takeover, decode_summary
from streams.protocol.partition import Accepted, Partition, Rejected
from streams.topics import IMPRESSIONS, LEDGER, REJECTED, SUMMARIES, WINDOWS
from streams.wire.decode import Record
from streams.worker.duty import Duty
from streams.worker.transport import Fetch

log = logging.getLogger(__name__)

_KEPT_OF_A_RECORD = 48 << 20
_WARN_EVERY_S = 300
_ENOUGH_TO_JUDGE_LABELS = 100


class Owner(ABC):
    role: str

    def __init__(self, duty: Duty, number: int) -> None:
        self._duty, self._pipeline, self.number = duty, duty.pipeline, number
        self._sender = duty.pipeline.sender()
        self.position: int | None = None
        """The next offset to read, once recovery has told."""
        self.lag = 0
        self.is_caught_up = False
        self.progressed_at = time.monotonic()
        self._warned_at: dict[object, float] = {}
        self._end_at_takeover = 0
        self._is_broken = False

    def take(self, fetch: Fetch) -> int | None:
        """Process a fetch, or return the offset that the next one must start from."""
        # A fault leaves the state half changed, and more fetches come before the worker has ended.
        if self._is_broken:
            return None
        self._is_broken = True
        wanted = self._take(fetch)
        self._is_broken = False
        return wanted

    def _take(self, fetch: Fetch) -> int | None:
        if self.position is None:
            self._end_at_takeover = fetch.committed_end
            self.position = self._recover(has_records=fetch.end > 0)
        if self.position is not None and fetch.start != self.position:
            self._require_in_log(self.position)
            return self.position
        if self.position is not None:
            if fetch.records:
                self._process(fetch.records)
            self.position = fetch.stop
        self.lag = max(fetch.end - fetch.stop, 0)
        self.is_caught_up |= fetch.stop >= self._end_at_takeover
        if fetch.stop > fetch.start or fetch.stop >= fetch.committed_end:
            self.progressed_at = time.monotonic()
        return None

    @abstractmethod
    def _recover(self, has_records: bool) -> int | None:
        """Start from the ledger, and return the offset to resume from; None if it is too soon."""

    @abstractmethod
    def _process(self, records: Sequence[Record]) -> None: ...

    def _require_in_log(self, offset: int) -> None:
        first, end = self._pipeline.ledger.bounds(self.role, self.number)
        if first <= offset <= end:
            return
        claim = self._pipeline.ledger.read().claim
        can_skip = self.role == IMPRESSIONS and offset < first and claim and claim.mode == "live"
        way_out = (
            "To carry on without those windows, start one worker with --skip-lost, and raise "
            "the topic's retention."
            if can_skip
            else "Start again under a new --pipeline."
        )
        raise FeedskewError(
            f"Windows need partition {self.number} of {self._pipeline.cluster.topic(self.role)} "
            f"from offset {offset}, but records were deleted: it now spans {first} to {end}. "
            + way_out
        )

    def _warn(self, about: object, message: str) -> None:
        """The same warning is not repeated for a while."""
        if time.monotonic() > self._warned_at.get(about, -_WARN_EVERY_S) + _WARN_EVERY_S:
            self._warned_at[about] = time.monotonic()
            log.warning("%s", message)


class PartitionOwner(Owner):
    role = IMPRESSIONS

    def __init__(self, duty: Duty, number: int) -> None:
        super().__init__(duty, number)
        self.is_live = False
        self.status = EngineStatus()
        self.outcomes = np.zeros(len(Outcome), np.int64)
        self._partition: Partition | None = None
        self._lock = threading.Lock()

    def viewers(self, names: pa.StringArray | None = None) -> pa.Table | None:
        """For any thread."""
        with self._lock:
            return self._partition.engine.viewers(names) if self._partition else None

    def _recover(self, has_records: bool) -> int | None:
        ledger = self._pipeline.ledger
        claim = ledger.read().claim
        if not claim and has_records:
            claim, _ = ledger.claim("live", self._pipeline.partitions)
        if not claim:
            return None
        start = ledger.read().start(self.number)
        self._partition = Partition(self.number, self._duty.job(self.number, claim.mode), start)
        self.is_live = claim.mode == "live"
        takeover = Takeover(partition=self.number, labels=self._duty.labels.version)
        self._sender.send(SUMMARIES, takeover.encode())
        log.info("Partition %d (%s) starts from offset %d.", self.number, claim.mode, start.resume)
        return start.resume

    def _process(self, records: Sequence[Record]) -> None:
        assert self._partition
        with self._lock:
            effects = [*self._partition.process(records)]
            self.status = self._partition.status()
        intake = self._partition.intake
        self.outcomes = intake.outcomes.copy()
        if intake.counted >= _ENOUGH_TO_JUDGE_LABELS and (mismatch := intake.mismatch()):
            self._warn("labels", f"On partition {self.number} so far: {mismatch}")

        step_ms = self._duty.labels.shared.settings.windows.step_ms
        for effect in effects:
            if isinstance(effect, Rejected):
                self._reject(effect)
            elif isinstance(effect, Accepted) and (archive := self._duty.archive):
                archive.write_impressions(self.number, effect.window * step_ms, effect.impressions)
        self._sender.confirm()
        for effect in effects:
            if isinstance(effect, Summary):
                self._sender.send(SUMMARIES, effect.encode())
        self._sender.confirm()

    def _reject(self, rejected: Rejected) -> None:
        record, rejection = rejected.record, rejected.rejection
        value, topic = record.value or b"", self._pipeline.cluster.topic
        headers = {
            "reason": rejection.reason,
            "detail": rejection.detail,
            "topic": topic(IMPRESSIONS),
            "partition": self.number,
            "offset": record.offset,
            "items": rejection.items and ",".join(map(str, rejection.items)),
            "cut_from_bytes": len(value) if len(value) > _KEPT_OF_A_RECORD else None,
        }
        encoded = [(name, str(text).encode()) for name, text in headers.items() if text is not None]
        key = record.key and record.key[: _KEPT_OF_A_RECORD // 8]
        self._sender.send(REJECTED, value[:_KEPT_OF_A_RECORD], key, headers=encoded)
        # A malformed record's detail may quote it, which has no place in a log.
        why = "" if rejection.reason == Outcome.MALFORMED else f": {rejection.detail}"
        self._warn(
            rejection.reason,
            f"Offset {record.offset} of partition {self.number} is rejected as "
            f"{rejection.reason}{why}. It and any like it are on {topic(REJECTED)}.",
        )


class MergeOwner(Owner):
    role = SUMMARIES

    def __init__(self, duty: Duty, number: int) -> None:
        super().__init__(duty, number)
        self.latest: LatestWindow | None = None
        self.label_versions = 1

    def _recover(self, has_records: bool) -> int:
        entry = self._pipeline.ledger.read().latest
        self._merger = Merger(self._pipeline.partitions, entry)
        self.latest = self._window(entry) if entry else None
        return entry.summaries_resume if entry else 0

    def _process(self, records: Sequence[Record]) -> None:
        entries = [
            entry
            for record in records
            for entry in self._merger.take(record.offset, decode_summary(record.value))
        ]
        self._note_label_versions(self._merger.label_versions)
        if not entries:
            return
        # Records on a partition that was added would be missing from these windows.
        self._pipeline.ledger.read().require_partitions(self._pipeline.topics.partitions())
        windows = [self._window(entry) for entry in entries]
        for entry, window in zip(entries, windows, strict=True):
            if not entry.is_whole:
                ending = time_text(window.end_ms)
                self._warn("lost", f"The window to {ending} is withheld: it needs lost records.")
            elif window.sums.feeds:
                self._publish(window)
        self._sender.confirm()
        for entry in entries:
            self._sender.send(LEDGER, entry.encode())
        self.latest = windows[-1]
        self._sender.confirm()

    def _publish(self, window: LatestWindow) -> None:
        table = window.table()
        for row in plain_rows(table):
            key = msgspec.json.encode([row["window_end"], row["feed"], row["trait"]])
            self._sender.send(WINDOWS, msgspec.json.encode(row), key)
        if self._duty.archive:
            self._duty.archive.write_window(window.end_ms, table)

    def _window(self, entry: Entry) -> LatestWindow:
        study = self._duty.labels.shared
        end_ms = study.settings.windows.end_ms(entry.window)
        sums = entry.sums.unpacked(len(study.traits))
        return LatestWindow(end_ms, sums, study.traits, entry.prevalence)

    def _note_label_versions(self, versions: int) -> None:
        if versions > 1:
            self._warn(
                "versions",
                "Workers have different accounts or follows files. Publishing is paused until "
                "all have the same.",
            )
        elif self.label_versions > 1:
            self._warned_at.pop("versions")
            log.info("All workers have the same accounts and follows files again.")
        self.label_versions = versions
