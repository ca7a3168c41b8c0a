"""A pipeline's five topics: creating them, and checking those that exist."""

from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource

from monitors.errors import FeedskewError
from streams.cluster import Cluster, patiently

IMPRESSIONS, SUMMARIES, LEDGER = "impressions", "summaries", "ledger"
WINDOWS, REJECTED = "windows", "rejected"

DEFAULT_PARTITIONS = 4
MAX_PARTITIONS = 1_000
LARGEST_MESSAGE = 64 << 20
LARGEST_PAGE = 1_000_000
"""Within a broker's default limit of 1 MiB, with room for the key and the envelope."""

_WEEK_MS = 7 * 86_400_000
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_LARGE = {"max.message.bytes": str(LARGEST_MESSAGE)}

# Without these, results would be wrong or lost.
_ESSENTIAL = {
    IMPRESSIONS: {"message.timestamp.type": "LogAppendTime", "cleanup.policy": "delete"},
    SUMMARIES: {"cleanup.policy": "delete"},
    LEDGER: _FOR_EVER,
}


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin = KafkaAdminClient(**cluster.blocking_client())

    def close(self) -> None:
        self._admin.close()

    def exists(self, name: str) -> bool:
        return name in self._admin.list_topics()

    def prepare(self, partitions: int | None, window_ms: int = 0) -> int:
        """Create what is missing. Returns the number of partitions of the impressions."""
        if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
            raise FeedskewError(f"--partitions is from 1 to {MAX_PARTITIONS}.")
        configs = {
            IMPRESSIONS: _ESSENTIAL[IMPRESSIONS] | {"retention.ms": str(window_ms + _WEEK_MS)},
            SUMMARIES: _FOR_EVER | _LARGE,
            LEDGER: _FOR_EVER | _LARGE,
            WINDOWS: _FOR_EVER,
            REJECTED: _LARGE,
        }
        existing = self._admin.list_topics()
        for role, config in configs.items():
            if (name := self._cluster.topic(role)) not in existing:
                count = (partitions or DEFAULT_PARTITIONS) if role == IMPRESSIONS else 1
                with suppress(errors.TopicAlreadyExistsError):  # another process was quicker
                    self._admin.create_topics({name: {"num_partitions": count, "configs": config}})
        self._admin.wait_for_topics([self._cluster.topic(role) for role in configs], 30_000)
        for role in _ESSENTIAL:
            self._check(role)
        if partitions not in (None, found := self.partitions()):
            raise FeedskewError(
                f"{self._cluster.topic(IMPRESSIONS)} has {found} partitions, not {partitions}. "
                "Leave out --partitions, or start a new --pipeline."
            )
        return found

    def partitions(self, role: str = IMPRESSIONS) -> int:
        """As the broker has it now."""
        return self.partitions_of(self._cluster.topic(role))

    def partitions_of(self, name: str) -> int:
        def ask() -> int:
            (topic,) = self._admin.describe_topics([name])
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])(name)
            return len(topic["partitions"])

        return patiently(ask)

    def require_retention(self, needed_ms: int) -> None:
        if 0 <= int(kept := self._config(IMPRESSIONS)["retention.ms"]) <= needed_ms:
            raise FeedskewError(
                f"{self._cluster.topic(IMPRESSIONS)} keeps records for {kept} ms, less than a "
                "window, so a worker could not recover. Raise the topic's retention.ms to at "
                f"least {needed_ms} plus the longest outage."
            )

    def _check(self, role: str) -> None:
        name, config = self._cluster.topic(role), self._config(role)
        for key, value in _ESSENTIAL[role].items():
            if config[key] != value:
                raise FeedskewError(
                    f"The topic {name} has {key}={config[key]}, and needs {key}={value}. "
                    "Alter the topic, or let feedskew create its own under a new --pipeline."
                )
        if role != IMPRESSIONS and self.partitions(role) != 1:
            raise FeedskewError(f"The topic {name} must have one partition. Use a new --pipeline.")

    def _config(self, role: str) -> dict[str, Any]:
        name = self._cluster.topic(role)
        resources = [ConfigResource("topic", name)]
        described = patiently(lambda: self._admin.describe_configs(resources, config_filter="all"))
        return {key: setting["value"] for key, setting in described["topic"][name].items()}
