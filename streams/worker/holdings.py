"""The logs that this worker holds, and what it can say about them. Readable from any thread."""

import logging
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from monitors.outcomes import Outcome
from monitors.status import Status
from streams.topics import SUMMARIES
from streams.worker.duty import Duty
from streams.worker.merge_owner import MergeOwner
from streams.worker.owner import Owner
from streams.worker.partition_owner import PartitionOwner
from streams.worker.transport import Log

log = logging.getLogger(__name__)

STALLED_AFTER_S = 30


class Holdings:
    def __init__(self, duty: Duty) -> None:
        self.duty = duty
        # Replaced whole and never changed, with the outcomes of the partitions that have left.
        self._state: tuple[dict[Log, Owner[Any]], np.ndarray] = {}, np.zeros(len(Outcome), np.int64)
        self._unassigned_since: float | None = time.monotonic()

    @property
    def owners(self) -> dict[Log, Owner[Any]]:
        return self._state[0]

    @property
    def partitions(self) -> dict[int, PartitionOwner]:
        return {o.number: o for o in self.owners.values() if isinstance(o, PartitionOwner)}

    def revoke(self) -> None:
        """Every rebalance revokes all logs. Their state is kept, in case they come back."""
        self._unassigned_since = self._unassigned_since or time.monotonic()

    def assign(self, logs: Iterable[Log]) -> None:
        before, outcomes = self._state
        owners = {key: before.get(key) or self._new_owner(key) for key in sorted(logs)}
        for key, owner in before.items():
            if key not in owners and isinstance(owner, PartitionOwner):
                outcomes = outcomes + owner.outcomes
        self._state, self._unassigned_since = (owners, outcomes), None
        merges = any(isinstance(owner, MergeOwner) for owner in owners.values())
        log.info("Holding partitions %s%s.", [*self.partitions], " and the merger" * merges)

    def status(self) -> Status:
        owners, outcomes = self._state
        partitions = [owner for owner in owners.values() if isinstance(owner, PartitionOwner)]
        merger = next((o for o in owners.values() if isinstance(o, MergeOwner)), None)
        # Out of touch with the group, this worker may no longer be the one that merges.
        merger = merger if self._unassigned_since is None else None
        return Status(
            timeline=merger.timeline if merger else None,
            outcomes=sum((owner.outcomes for owner in partitions), outcomes),
            engines={owner.number: owner.status for owner in partitions},
            lag={owner.number: owner.lag for owner in partitions},
            label_versions=merger.label_versions if merger else None,
            due_after_ms=merger.due_after_ms if merger else None,
        )

    def why_unhealthy(self) -> str | None:
        long_ago = time.monotonic() - STALLED_AFTER_S
        for key, owner in self.owners.items():
            if owner.progressed_at < long_ago:
                return f"no progress on partition {key.partition} of {key.topic}"
        if self._unassigned_since is not None and self._unassigned_since < long_ago:
            return "not a member of the group"
        return None

    def why_unready(self) -> str | None:
        if self._unassigned_since is not None:
            return "waiting for partitions"
        if not all(owner.is_caught_up for owner in self.owners.values()):
            return "catching up"
        return self.why_unhealthy()

    def _new_owner(self, key: Log) -> Owner[Any]:
        is_merger = key.topic == self.duty.pipeline.cluster.topic(SUMMARIES)
        return (MergeOwner if is_merger else PartitionOwner)(self.duty, key.partition)
