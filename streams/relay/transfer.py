"""The relay's loop. What it writes and how far it has read are committed together.

It uses aiokafka, whose compiled record batches cost a fraction of kafka-python's.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiokafka import AIOKafkaProducer, errors

from monitors.errors import FeedskewError
from streams.cluster import OUTAGE_S, Cluster
from streams.relay.outflow import Outflow
from streams.relay.sorting import RELAYED, UNMAPPABLE, Sorted, Sorter
from streams.relay.source import Source
from streams.topics import IMPRESSIONS, LARGEST_MESSAGE, REJECTED

log = logging.getLogger(__name__)

_TRANSACTION_S = 0.5
# After a kill, the open transaction holds the workers back for this long, or until a restart.
_TRANSACTION_TIMEOUT_MS = 30_000
_BATCH_BYTES = 900_000
_KEPT_BYTES = 48 << 20
_TRIAL_RECORDS = 20
_REPORT_S = 60
_CLOSE_S = _RECONNECT_S = 2
# Kafka forgets offsets that are not committed again for days.
_RENEW_S = 3600


def outcomes_text(outcomes: Counter[str]) -> str:
    shown = {RELAYED: 0} | +outcomes
    return ", ".join(f"{count:,} {outcome}" for outcome, count in shown.items())


class Relay:
    def __init__(
        self, cluster: Cluster, partitions: int, topic: str, sorter: Sorter, from_latest: bool
    ) -> None:
        self._cluster, self._partitions, self._sorter = cluster, partitions, sorter
        self._topic, self._from_latest = topic, from_latest
        self._group = cluster.topic(f"relay.{topic}")
        self._causes: set[str] = set()
        self._renew_at, self._working_at = 0.0, time.monotonic()
        self.outcomes: Counter[str] = Counter()
        """Of the records in committed transactions."""

    async def run(
        self, source_partitions: int, once: bool, is_stopping: Callable[[], bool]
    ) -> None:
        """Connects afresh after a fault that may pass, as while a broker restarts."""
        while not is_stopping():
            try:
                async with AsyncExitStack() as stack:
                    await self._open(stack, source_partitions)
                    await self._relay(once, is_stopping)
                    return
            except (errors.KafkaError, TimeoutError) as error:
                is_passing = getattr(error, "retriable", False)
                if not is_passing or time.monotonic() > self._working_at + OUTAGE_S:
                    raise self._explained(error) from error
                log.warning("Connecting again after %s.", type(error).__name__)
                await asyncio.sleep(_RECONNECT_S)

    async def _relay(self, once: bool, is_stopping: Callable[[], bool]) -> None:
        report_at = time.monotonic() + _REPORT_S
        while not is_stopping():
            async with asyncio.timeout(OUTAGE_S):
                await self._transact(once)
                if once and await self._source.has_caught_up():
                    return
                await self._source.follow_growth()
            self._working_at = time.monotonic()
            if self._working_at > report_at:
                log.info("Records so far: %s.", outcomes_text(self.outcomes))
                report_at = self._working_at + _REPORT_S

    async def _open(self, stack: AsyncExitStack, source_partitions: int) -> None:
        self._producer = AIOKafkaProducer(
            **self._cluster.connection(),
            transactional_id=self._group,
            transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
            max_batch_size=_BATCH_BYTES,
            max_request_size=LARGEST_MESSAGE,
        )
        self._source = Source(self._cluster, self._topic, self._group, self._from_latest)
        async with asyncio.timeout(OUTAGE_S):
            # The producer first: its start settles a predecessor's transaction, offsets and all.
            for client in (self._producer, self._source.consumer):
                stack.push_async_callback(_briefly, client.stop)
                await client.start()
            await self._source.resume(source_partitions)
        log.info("Relaying %s to %s.", self._topic, self._cluster.topic(IMPRESSIONS))

    async def _transact(self, once: bool) -> None:
        records = await self._source.poll()
        is_idle = not records and await self._source.positions() == self._source.committed
        if is_idle and time.monotonic() < self._renew_at:
            return
        outcomes: Counter[str] = Counter()
        deliveries, ends_at = [], time.monotonic() + _TRANSACTION_S
        outflow = Outflow(self._producer, self._cluster.topic(IMPRESSIONS), self._partitions)
        await self._producer.begin_transaction()
        try:
            while records:
                batch = self._sorter.sort(records)
                outcomes += batch.outcomes
                self._try_mapping(batch, outcomes)
                await outflow.add(batch.keys, batch.values)
                deliveries += await self._keep(batch)
                is_due = time.monotonic() > ends_at or (once and await self._source.has_caught_up())
                records = [] if is_due else await self._source.poll()
            await outflow.flush()
            await asyncio.gather(*deliveries)
            positions = await self._source.positions()
            await self._producer.send_offsets_to_transaction(positions, self._group)
        except Exception:
            await _briefly(self._producer.abort_transaction)
            raise
        await self._producer.commit_transaction()
        self._source.committed, self._renew_at = positions, time.monotonic() + _RENEW_S
        self.outcomes += outcomes

    def _try_mapping(self, batch: Sorted, outcomes: Counter[str]) -> None:
        """A slip in a path must not turn a whole topic into rejected records."""
        so_far = outcomes + self.outcomes
        if self._source.is_new and not so_far[RELAYED] and outcomes[UNMAPPABLE] >= _TRIAL_RECORDS:
            raise FeedskewError(
                f"None of the first {so_far[UNMAPPABLE]:,} records of {self._topic} can be mapped. "
                f"Of one, {batch.unmappable[0][1]}. Check --column; or pass over them with "
                "--where, or with --start latest."
            )

    async def _keep(self, batch: Sorted) -> list[Any]:
        topic, deliveries = self._cluster.topic(REJECTED), []
        for record, cause in batch.unmappable:
            value = record.value or b""
            facts = {"reason": UNMAPPABLE, "detail": cause, "topic": record.topic}
            facts |= {"partition": record.partition, "offset": record.offset}
            facts |= {"cut_from_bytes": len(value)} if len(value) > _KEPT_BYTES else {}
            headers = [(name, str(fact).encode()) for name, fact in facts.items()]
            sending = self._producer.send(topic, value[:_KEPT_BYTES], record.key, headers=headers)
            deliveries.append(await sending)
            if (kind := cause.partition(":")[0]) not in self._causes:
                self._causes.add(kind)
                place = f"Offset {record.offset} of partition {record.partition}"
                log.warning("%s is kept in %s, as are any like it: %s.", place, topic, cause)
        return deliveries

    def _explained(self, error: Exception) -> FeedskewError:
        if isinstance(error, errors.ProducerFenced | errors.InvalidProducerEpoch):
            return FeedskewError(
                f"Another relay of {self._topic} to this pipeline has taken over, or a transaction "
                "timed out. Nothing is lost or repeated. Run one relay for each topic."
            )
        if isinstance(error, errors.OffsetOutOfRangeError):
            return FeedskewError(
                f"Retention deleted records of {self._topic} before they were relayed. Start the "
                "relay again to go on with the oldest that are left."
            )
        if isinstance(error, TimeoutError):
            return self._cluster.failure(f"no answer for {OUTAGE_S} s", is_passing=True)
        return self._cluster.failure(repr(error), getattr(error, "retriable", False))


async def _briefly(tidy_up: Callable[[], Awaitable[None]]) -> None:
    """The next start would tidy up too, so a broker that is away is not waited for."""
    with suppress(Exception):
        await asyncio.wait_for(tidy_up(), _CLOSE_S)
