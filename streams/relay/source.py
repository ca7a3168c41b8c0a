"""Reading the platform's topic, from where the last committed transaction left it."""

import logging
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.cluster import Cluster

log = logging.getLogger(__name__)

_POLL_MS = 100
# Few, so that the broker stores one batch while the next is mapped.
_POLL_RECORDS = 500
_FETCH_BYTES = 4 << 20
_METADATA_S = 5


class Source:
    """Takes every partition itself: a group would wait out a killed member's session."""

    def __init__(self, cluster: Cluster, topic: str, group: str, from_latest: bool) -> None:
        self.topic, self.group, self._from_latest = topic, group, from_latest
        self.consumer = AIOKafkaConsumer(
            **cluster.connection(),
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            fetch_max_wait_ms=_POLL_MS,
            max_partition_fetch_bytes=_FETCH_BYTES,
            metadata_max_age_ms=_METADATA_S * 1000,
        )
        self.committed: dict[TopicPartition, int] = {}
        self.is_new = False
        """Whether the group had committed nothing at the start."""
        self._logs: list[TopicPartition] = []
        self._ends: dict[TopicPartition, int] = {}

    async def resume(self, partitions: int) -> None:
        self._logs = [TopicPartition(self.topic, number) for number in range(partitions)]
        self.consumer.assign(self._logs)
        firsts = await self.consumer.beginning_offsets(self._logs)
        self._ends = await self.consumer.end_offsets(self._logs)
        offsets = {part: await self.consumer.committed(part) for part in self._logs}
        self.committed = {part: offset for part, offset in offsets.items() if offset is not None}
        self.is_new = not self.committed
        for part, first in firsts.items():
            offset = self.committed.get(part, first)
            if self.is_new and self._from_latest:
                offset = self._ends[part]
            elif offset < first:
                lost = f"{first - offset:,} offsets of partition {part.partition}"
                log.warning("Retention deleted %s before they were relayed.", lost)
                offset = first
            elif offset > self._ends[part]:
                log.warning("Partition %d has begun anew, and is read again.", part.partition)
                offset = first
            self.consumer.seek(part, offset)

    async def follow_growth(self) -> None:
        """Between transactions: take the partitions that were added to the topic."""
        partitions = len(self.consumer.partitions_for_topic(self.topic) or ())
        if partitions > len(self._logs):
            await self.resume(partitions)

    async def poll(self) -> list[Any]:
        fetched = await self.consumer.getmany(timeout_ms=_POLL_MS, max_records=_POLL_RECORDS)
        return [record for records in fetched.values() for record in records]

    async def positions(self) -> dict[TopicPartition, int]:
        return {part: await self.consumer.position(part) for part in self._logs}

    async def has_caught_up(self) -> bool:
        """With the topic as it was at the start."""
        return all(offset >= self._ends[part] for part, offset in (await self.positions()).items())
