"""An owner joins the protocol to Kafka: it recovers one log's state, and follows that log.

It runs on pool threads. Fetches are read side by side, and taken one at a time.
"""

import logging
import time
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from monitors.errors import FeedskewError
from streams.topics import IMPRESSIONS
from streams.wire.records import Records
from streams.worker.duty import Duty
from streams.worker.transport import Fetch

log = logging.getLogger(__name__)

_WARN_EVERY_S = 300

_Content = TypeVar("_Content")


class Owner(ABC, Generic[_Content]):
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

    def read(self, fetch: Fetch) -> _Content | None:
        """The part of the work that depends on no state."""
        return self._read(records) if (records := fetch.records()) else None

    def take(self, fetch: Fetch, content: _Content | None) -> int | None:
        """Process what was read, or return the offset that the next fetch must start from."""
        # A fault leaves the state half changed, and more fetches come before the worker has ended.
        if self._is_broken:
            return None
        self._is_broken = True
        wanted = self._take(fetch, content)
        self._is_broken = False
        return wanted

    def _take(self, fetch: Fetch, content: _Content | None) -> int | None:
        if self.position is None:
            self._end_at_takeover = fetch.committed_end
            self.position = self._recover(has_records=fetch.end > 0)
        if self.position is not None and fetch.start != self.position:
            self._require_in_log(self.position)
            return self.position
        if self.position is not None:
            if content:
                self._process(content)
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
    def _read(self, records: Records) -> _Content: ...

    @abstractmethod
    def _process(self, content: _Content) -> None: ...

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
