"""Sending with proof: kafka-python's `flush` alone does not tell whether a record arrived."""

from collections.abc import Iterable, Sequence
from typing import Any

from kafka import KafkaProducer

from streams.batches import Record, send_batches
from streams.cluster import Cluster
from streams.topics import LARGEST_MESSAGE

_BATCH_BYTES = 512 << 10


def open_producer(cluster: Cluster, linger_ms: int = 10, **options: Any) -> KafkaProducer:
    return KafkaProducer(
        **cluster.blocking_client(),
        enable_idempotence=True,
        allow_auto_create_topics=False,
        batch_size=_BATCH_BYTES,
        linger_ms=linger_ms,
        max_request_size=LARGEST_MESSAGE,
        metrics_enabled=False,
        **options,
    )


class Sender:
    """For one thread. Several can share a producer."""

    def __init__(self, producer: KafkaProducer, cluster: Cluster) -> None:
        self._producer, self._cluster = producer, cluster
        self._unconfirmed: list[Any] = []

    def send(
        self,
        role: str,
        value: bytes | None,
        key: bytes | None = None,
        partition: int | None = None,
        headers: Sequence[tuple[str, bytes]] = (),
    ) -> None:
        topic = self._cluster.topic(role)
        sent = self._producer.send(topic, value, key, [*headers], partition)
        self._unconfirmed.append(sent)

    def send_all(self, role: str, records: Iterable[Record]) -> None:
        """Several times faster than `send`, but not for a transaction."""
        self._unconfirmed += send_batches(self._producer, self._cluster.topic(role), records)

    def confirm(self) -> None:
        """Wait until the broker has all that was sent, or raise."""
        sent, self._unconfirmed = self._unconfirmed, []
        for record in reversed(sent):
            if not record.succeeded():
                record.get()
