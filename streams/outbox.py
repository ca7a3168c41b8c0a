"""Sending from a thread of its own, so that the caller never waits for a broker."""

import logging
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

from kafka import KafkaProducer, errors
from kafka.partitioner import murmur2

from streams.batches import Batch, send_batches, wait_for_all
from streams.cluster import Cluster
from streams.sender import open_producer
from streams.topics import IMPRESSIONS, Topics

log = logging.getLogger(__name__)

_ROUND_RECORDS = 50_000
_RECONNECT_S = 2
_WARN_EVERY_S = 60


@dataclass(frozen=True)
class Counts:
    """Pages. Each one that was logged is in exactly one count."""

    sent: int = 0
    """The broker has confirmed them."""
    waiting: int = 0
    overflowed: int = 0
    """The buffer was full."""
    invalid: int = 0
    failed: int = 0
    """The broker refused them, or had not confirmed them after two minutes or at closing."""

    @property
    def dropped(self) -> int:
        return self.overflowed + self.invalid + self.failed


class Outbox:
    """Any thread may call. Holds at most `capacity` bytes that the broker has not confirmed."""

    def __init__(self, cluster: Cluster, capacity: int) -> None:
        self._cluster, self._room = cluster, capacity
        self._queued: list[tuple[bytes, bytes]] = []
        self._in_flight: list[Batch] = []
        self._waiting = 0
        self._outcomes: Counter[str] = Counter()
        self._warned_at: dict[str, float] = {}
        self._is_closed = False
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._thread = threading.Thread(target=self._run, name="feedskew-producer", daemon=True)
        self._thread.start()

    def put(self, key: bytes, value: bytes) -> bool:
        with self._lock:
            if len(value) <= self._room and not self._is_closed:
                self._room -= len(value)
                self._waiting += 1
                self._queued.append((key, value))
                if len(self._queued) == 1:
                    self._changed.notify_all()
                return True
        if self._is_closed:
            return self.drop("failed", "the producer is closed")
        return self.drop("overflowed", "the buffer is full, because the broker is away or slow")

    def drop(self, outcome: str, cause: str) -> bool:
        with self._lock:
            self._outcomes[outcome] += 1
        self._warn(outcome, f"A page was dropped: {cause}.")
        return False

    def counts(self) -> Counts:
        with self._lock:
            return Counts(waiting=self._waiting, **self._outcomes)

    def flush(self, timeout_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, timeout_s)

    def close(self, timeout_s: float) -> None:
        self.flush(timeout_s)
        with self._changed:
            sent = sum(map(Batch.confirmed, self._in_flight))
            lost = self._waiting - sent
            self._outcomes.update(sent=sent, failed=lost)
            self._queued, self._in_flight, self._waiting, self._is_closed = [], [], 0, True
            self._changed.notify_all()
        if lost:
            log.warning("The producer closed with %d pages that Kafka had not confirmed.", lost)

    def _run(self) -> None:
        while not self._is_closed:
            try:
                with self._cluster.explaining(quiet=False):  # the log is the host's
                    self._connect_and_send()
            except Exception as error:  # whatever it is, the host goes on serving
                self._warn("connection", f"Pages are not being sent, for now. {error}")
                time.sleep(_RECONNECT_S)

    def _connect_and_send(self) -> None:
        with closing(Topics(self._cluster)) as topics:
            # Where the topic is there, the right to write to it is enough.
            if not topics.exists(self._cluster.topic(IMPRESSIONS)):
                topics.prepare(None)
        producer = open_producer(self._cluster)
        try:
            partitions = len(producer.partitions_for(self._cluster.topic(IMPRESSIONS)))
            while records := self._next_round():
                self._send(producer, partitions, records)
        finally:
            with suppress(errors.KafkaError):
                producer.close(timeout=0)

    def _next_round(self) -> list[tuple[bytes, bytes]]:
        with self._changed:
            self._changed.wait_for(lambda: self._queued or self._is_closed)
            records = self._queued[:_ROUND_RECORDS]
            del self._queued[:_ROUND_RECORDS]
            return records

    def _send(
        self, producer: KafkaProducer, partitions: int, records: list[tuple[bytes, bytes]]
    ) -> None:
        topic, batches = self._cluster.topic(IMPRESSIONS), self._in_flight
        # As Kafka's default partitioner.
        homed = (((murmur2(key) & 0x7FFFFFFF) % partitions, key, value) for key, value in records)
        try:
            batches += send_batches(producer, topic, homed)
            wait_for_all(batches)
        finally:
            with self._changed:
                if not self._is_closed:
                    sent = sum(map(Batch.confirmed, batches))
                    self._outcomes.update(sent=sent, failed=len(records) - sent)
                    self._waiting -= len(records)
                    self._room += sum(len(value) for _, value in records)
                    self._in_flight = []
                    self._changed.notify_all()

    def _warn(self, kind: str, message: str) -> None:
        if (now := time.monotonic()) >= self._warned_at.get(kind, -_WARN_EVERY_S) + _WARN_EVERY_S:
            self._warned_at[kind] = now
            log.warning("%s", message)
