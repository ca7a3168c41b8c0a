"""Carries out what a partition asks for: rejecting, archiving, and then its summaries."""

import logging
import threading

import numpy as np
import pyarrow as pa

from monitors.outcomes import Outcome
from monitors.status import EngineStatus
from streams.protocol.messages import Summary, Takeover
from streams.protocol.partition import Accepted, Partition, Rejected
from streams.topics import IMPRESSIONS, REJECTED, SUMMARIES
from streams.wire.decode import Decoded
from streams.wire.records import Records
from streams.worker.duty import Duty
from streams.worker.owner import Owner

log = logging.getLogger(__name__)

_KEPT_OF_A_RECORD = 48 << 20
_ENOUGH_TO_JUDGE_LABELS = 100


class PartitionOwner(Owner[Decoded]):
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
        book = ledger.read()
        book.require_partitions(self._pipeline.topics.partitions())
        start = book.start(self.number)
        self._partition = Partition(self.number, self._duty.job(self.number, claim.mode), start)
        self.is_live = claim.mode == "live"
        takeover = Takeover(partition=self.number, labels=self._duty.labels.version)
        self._sender.send(SUMMARIES, takeover.encode())
        log.info("Partition %d (%s) starts from offset %d.", self.number, claim.mode, start.resume)
        return start.resume

    def _read(self, records: Records) -> Decoded:
        return self._duty.decoder.decode(records)

    def _process(self, decoded: Decoded) -> None:
        assert self._partition
        with self._lock:
            effects = [*self._partition.process(decoded)]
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
        rejection, value, topic = rejected.rejection, rejected.value, self._pipeline.cluster.topic
        headers = {
            "reason": rejection.reason,
            "detail": rejection.detail,
            "topic": topic(IMPRESSIONS),
            "partition": self.number,
            "offset": rejected.offset,
            "items": rejection.items and ",".join(map(str, rejection.items)),
            "cut_from_bytes": len(value) if len(value) > _KEPT_OF_A_RECORD else None,
        }
        encoded = [(name, str(text).encode()) for name, text in headers.items() if text is not None]
        key = rejected.key and rejected.key[: _KEPT_OF_A_RECORD // 8]
        self._sender.send(REJECTED, value[:_KEPT_OF_A_RECORD], key, headers=encoded)
        # A malformed record's detail may quote it, which has no place in a log.
        why = "" if rejection.reason == Outcome.MALFORMED else f": {rejection.detail}"
        self._warn(
            rejection.reason,
            f"Offset {rejected.offset} of partition {self.number} is rejected as "
            f"{rejection.reason}{why}. It and any like it are on {topic(REJECTED)}.",
        )
