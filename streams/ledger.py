"""`NAME.ledger` on Kafka, and questions about the ends of the other logs."""

import threading
import uuid
from copy import copy

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from streams.cluster import Cluster, patiently
from streams.protocol.book import Book
from streams.protocol.messages import Claim, LedgerMessage, Mode, decode_ledger
from streams.sender import Sender
from streams.topics import IMPRESSIONS, LEDGER

_SILENT_POLLS = 20
_POLL_MS = 500


class Ledger:
    """Any thread may call."""

    def __init__(self, cluster: Cluster, producer: KafkaProducer) -> None:
        self._cluster, self._producer = cluster, producer
        self._consumer = KafkaConsumer(
            **cluster.blocking_client(),
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
        )
        self._log = TopicPartition(cluster.topic(LEDGER), 0)
        self._consumer.assign([self._log])
        self._lock = threading.Lock()
        self._book = Book()

    def close(self) -> None:
        self._consumer.close()

    def read(self) -> Book:
        """The ledger to its present end."""
        with self._lock:
            patiently(self._catch_up)
            return copy(self._book)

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

    def _catch_up(self) -> None:
        end, silent = self._consumer.end_offsets([self._log])[self._log], 0
        while self._consumer.position(self._log) < end:
            records = self._consumer.poll(_POLL_MS).get(self._log, ())
            for record in records:
                self._book.take(decode_ledger(record.value))
            if (silent := 0 if records else silent + 1) > _SILENT_POLLS:
                raise errors.KafkaTimeoutError("no answer on the ledger")
