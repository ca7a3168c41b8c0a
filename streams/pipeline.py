"""The blocking clients of one pipeline, opened and closed together."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from kafka import KafkaProducer

from streams.cluster import Cluster
from streams.ledger import Ledger
from streams.sender import Sender, open_producer
from streams.topics import Topics


@dataclass(frozen=True)
class Pipeline:
    cluster: Cluster
    partitions: int
    topics: Topics
    ledger: Ledger
    producer: KafkaProducer

    def sender(self) -> Sender:
        return Sender(self.producer, self.cluster)


@contextmanager
def open_pipeline(
    cluster: Cluster, partitions: int | None, window_ms: int = 0
) -> Iterator[Pipeline]:
    """Creates the topics if they are missing."""
    with cluster.explaining(), ExitStack() as stack:
        topics = stack.enter_context(closing(Topics(cluster)))
        partitions = topics.prepare(partitions, window_ms)
        producer = open_producer(cluster, linger_ms=1)  # someone is waiting for each record
        # What matters has been confirmed by then.
        stack.callback(producer.close, timeout=1)
        ledger = stack.enter_context(closing(Ledger(cluster, producer)))
        ledger.read().require_partitions(partitions)
        yield Pipeline(cluster, partitions, topics, ledger, producer)
