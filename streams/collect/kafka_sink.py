"""Collected pages to Kafka. Each delivery is a transaction, which also commits its receipt."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition, errors

from monitors.errors import FeedskewError
from streams.cluster import OUTAGE_S, Cluster
from streams.collect.sinks import Delivery
from streams.sender import Sender, open_producer
from streams.topics import IMPRESSIONS, LEDGER

log = logging.getLogger(__name__)

_TRANSACTION_S = 15
_RETRY_S = 1


class KafkaSink:
    def __init__(self, cluster: Cluster, collector: str) -> None:
        self._cluster, self.name = cluster, cluster.topic(IMPRESSIONS)
        self._group = cluster.topic(f"collect.{collector}")
        # A receipt is the metadata of the group's offset here. The offset itself means nothing.
        self._anchor = TopicPartition(cluster.topic(LEDGER), 0)
        with cluster.explaining():
            self._producer = self._connect()

    def receipt(self) -> str:
        return uuid.uuid4().hex

    def deliver(self, delivery: Delivery) -> None:
        try:
            with self._cluster.explaining():
                self._transact(delivery)
        except FeedskewError as error:
            log.warning("Trying again. %s", error)
            self.deliver_again(delivery)

    def deliver_again(self, delivery: Delivery) -> None:
        deadline = time.monotonic() + OUTAGE_S
        while True:
            try:
                with self._cluster.explaining():
                    self.close()
                    self._producer = self._connect()
                    if self._last_receipt() != delivery.receipt:
                        self._transact(delivery)
                    return
            except FeedskewError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_S)

    def close(self) -> None:
        with suppress(errors.KafkaError):  # the journal has whatever is unconfirmed
            self._producer.close(timeout=1)

    def _connect(self) -> KafkaProducer:
        """Settles the transaction of any earlier producer, and shuts that one out."""
        producer = open_producer(
            self._cluster,
            transactional_id=self._group,
            transaction_timeout_ms=2 * _TRANSACTION_S * 1000,
        )
        try:
            producer.init_transactions()
        except errors.KafkaError:
            producer.close(timeout=1)
            raise
        return producer

    def _transact(self, delivery: Delivery) -> None:
        producer, sender = self._producer, Sender(self._producer, self._cluster)

        def transact() -> None:
            producer.begin_transaction()
            for page in delivery.pages:
                sender.send(IMPRESSIONS, page.encode(), delivery.viewer.encode())
            sender.confirm()
            receipt = {self._anchor: OffsetAndMetadata(0, delivery.receipt, -1)}
            producer.send_offsets_to_transaction(receipt, self._group)
            producer.commit_transaction()

        _within(_TRANSACTION_S, transact)

    def _last_receipt(self) -> str | None:
        options = self._cluster.blocking_client() | {"isolation_level": "read_committed"}
        consumer = KafkaConsumer(**options, group_id=self._group, enable_auto_commit=False)
        with closing(consumer):
            last = consumer.committed(self._anchor, True, _TRANSACTION_S * 1000)
        return str(last.metadata) if last else None


def _within(seconds: float, work: Callable[[], None]) -> None:
    """kafka-python's transactions take no time limit, and can stall when a broker restarts."""
    outcome: queue.Queue[BaseException | None] = queue.Queue()

    def run() -> None:
        try:
            work()
            outcome.put(None)
        except BaseException as error:
            outcome.put(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        if error := outcome.get(timeout=seconds):
            raise error
    except queue.Empty:
        raise errors.KafkaTimeoutError(f"no commit in {seconds} s") from None
