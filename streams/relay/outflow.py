"""A transaction's records on their way to the viewers' partitions, in full batches."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable
from typing import Any

import pyarrow as pa
from aiokafka import AIOKafkaProducer

from streams.wire.partitioning import partitions_of


class Outflow:
    def __init__(self, producer: AIOKafkaProducer, topic: str, partitions: int) -> None:
        self._producer, self._topic, self._partitions = producer, topic, partitions
        self._batches: dict[int, Any] = defaultdict(producer.create_batch)
        self._deliveries: list[Awaitable[object]] = []

    async def add(self, keys: list[bytes], values: list[bytes]) -> None:
        homes = partitions_of(pa.array(keys, pa.string()), self._partitions).tolist()
        for home, key, value in zip(homes, keys, values, strict=True):
            while not self._batches[home].append(key=key, value=value, timestamp=None):
                await self._send(home)

    async def flush(self) -> None:
        """Returns once the broker has every record."""
        for home in [*self._batches]:
            await self._send(home)
        await asyncio.gather(*self._deliveries)

    async def _send(self, home: int) -> None:
        batch = self._batches.pop(home)
        self._deliveries.append(await self._producer.send_batch(batch, self._topic, partition=home))
