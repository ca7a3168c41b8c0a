"""Hands kafka-python whole batches of records.

Four fifths of what its `send` costs go to checks and a future for each record. These batches join
its queue directly, and it still numbers, retries, splits and expires them. That queue is not
public: no other file depends on the inside of kafka-python's producer.
"""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import FinalState, ProducerBatch
from kafka.record import MemoryRecordsBuilder

Record = tuple[int, bytes | None, bytes]
"""The partition, the key and the value."""

_FORMAT, _UNCOMPRESSED = 2, 0


class Batch(ProducerBatch):  # type: ignore[misc]
    """Stands for the futures of all its records."""

    def __init__(self, log: TopicPartition, records: MemoryRecordsBuilder) -> None:
        super().__init__(log, records)
        del self._record_futures

    @cached_property
    def _record_futures(self) -> list[Any]:
        """Made only if the batch fails, or is split because the topic takes none so large."""
        places = range(self.record_count)
        return [FutureRecordMetadata(self.produce_future, at, 0, None, 0, 0, 0) for at in places]

    def try_append(self, *_: object, **__: object) -> None:
        """A later `send` begins a batch of its own."""

    def succeeded(self) -> bool:
        return self.final_state is FinalState.SUCCEEDED

    def confirmed(self) -> int:
        """How many of its records the broker has confirmed so far."""
        if self.succeeded():
            return int(self.record_count)
        return sum(future.succeeded() for future in vars(self).get("_record_futures", ()))

    def get(self) -> None:
        self.produce_future.wait()  # a split ends this wait too
        if not self.succeeded():
            wait_for_all(self._record_futures)


def wait_for_all(futures: Iterable[Any]) -> None:
    """Until each has arrived or failed. Then raise, if one has failed."""
    failure = None
    for future in futures:
        try:
            future.get()
        except errors.KafkaError as error:
            failure = failure or error
    if failure:
        raise failure


def send_batches(producer: KafkaProducer, topic: str, records: Iterable[Record]) -> Iterator[Batch]:
    """Yields each batch once it is queued. A partition's records keep their order."""
    partitions, queues = producer.partitions_for(topic), producer._accumulator
    for partition, packed in _packed(records, producer.config["batch_size"]):
        if partition not in partitions:
            raise errors.UnknownTopicOrPartitionError(f"partition {partition} of {topic}")
        producer._ensure_valid_record_size(packed.size_in_bytes())
        batch = Batch(log := TopicPartition(topic, partition), packed)
        with queues._tp_lock(log):
            queues._batches[log].append(batch)
            queues._incomplete.add(batch)
        producer._sender.wakeup()
        yield batch


def _packed(records: Iterable[Record], size: int) -> Iterator[tuple[int, MemoryRecordsBuilder]]:
    filling: dict[int, MemoryRecordsBuilder] = {}
    now_ms = time.time_ns() // 1_000_000
    for partition, key, value in records:
        if packed := filling.get(partition):
            # `append` would copy a large value before it found that there is no room.
            if not packed.is_full() and packed.append(now_ms, key, value, ()):
                continue
            yield partition, packed
        filling[partition] = MemoryRecordsBuilder(_FORMAT, _UNCOMPRESSED, size)
        filling[partition].append(now_ms, key, value, ())
    yield from filling.items()
