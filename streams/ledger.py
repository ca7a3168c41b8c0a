"""`NAME.ledger` on Kafka, and questions about the ends of the other logs."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from streams.cluster import Cluster, patiently
from streams.protocol.book import Book
from streams.protocol.messages import Claim, Entry, LedgerMessage, Mode, decode_ledger
from streams.sender import Sender
from streams.topics import IMPRESSIONS, LEDGER

_POLL_MS = 500


class Ledger:
    """Any thread may call."""

    def __init__(self, cluster: Cluster, producer: KafkaProducer) -> None:
        self._cluster, self._producer = cluster, producer
        self._log = TopicPartition(cluster.topic(LEDGER), 0)
        self._consumer = self._open()
        self._lock = threading.Lock()
        self._book = Book()

    def close(self) -> None:
        self._consumer.close()

    def read(self) -> Book:
        """The ledger to its present end."""
        with self._lock:
            for message in self._to_the_end(self._consumer):
                self._book.take(message)
            return copy(self._book)

    def entries(self) -> Iterator[Entry]:
        """From the beginning, repeats and all."""
        with closing(patiently(self._open)) as consumer:
            yield from (entry for entry in self._to_the_end(consumer) if isinstance(entry, Entry))

    def append(self, message: LedgerMessage) -> None:
        sender = Sender(self._producer, self._cluster)
        sender.send(LEDGER, message.encode())
        sender.confirm()

    def claim(self, mode: Mode, partitions: int) -> tuple[Claim, bool]:
        """The claim that holds, and whether it is this one."""
        mine = Claim(partitions=partitions, mode=mode, claimant=uuid.uuid4().hex)
        while not (claim := self.read().claim):
            self.append(mine)
        return claim, claim == mine

    def bounds(self, role: str, partition: int) -> tuple[int, int]:
        """The offset of a log's first record, and the one after its last."""
        log = TopicPartition(self._cluster.topic(role), partition)
        with self._lock:
            first = patiently(lambda: self._consumer.beginning_offsets([log]))
            end = patiently(lambda: self._consumer.end_offsets([log]))
        return first[log], end[log]

    def first_append_ms(self, partition: int) -> int:
        """When the oldest record that is left of some impressions came. There must be one."""
        log = TopicPartition(self._cluster.topic(IMPRESSIONS), partition)
        with self._lock:
            return int(patiently(lambda: self._consumer.offsets_for_times({log: 0}))[log].timestamp)

    def _open(self) -> KafkaConsumer:
        consumer = KafkaConsumer(
            **self._cluster.blocking_client(),
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
        )
        consumer.assign([self._log])
        return consumer

    def _to_the_end(self, consumer: KafkaConsumer) -> Iterator[LedgerMessage | None]:
        end = patiently(lambda: consumer.end_offsets([self._log]))[self._log]

        def poll() -> list[Any]:
            if records := consumer.poll(_POLL_MS).get(self._log):
                return list(records)
            raise errors.KafkaTimeoutError("no answer on the ledger")

        while patiently(lambda: consumer.position(self._log)) < end:
            yield from (decode_ledger(record.value) for record in patiently(poll))
