"""The Faust application: one agent counts impressions, and one merges the summaries."""

import asyncio
import logging
import signal
from collections import defaultdict
from collections.abc import AsyncIterable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import aiokafka.errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from monitors.cores import THREADS
from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.topics import IMPRESSIONS, SUMMARIES
from streams.wire.control import HEARTBEAT
from streams.worker.holdings import Holdings
from streams.worker.transport import App, AsItIs, Fetch, Log, Transport, WholeFetches

log = logging.getLogger(__name__)

# One more than the cores, since a fetch now and then waits for its turn or for the broker.
_FETCHES_AT_ONCE = THREADS + 1
_TICK_S = 1
_STOP_S = 5


def consumer_options(cluster: Cluster) -> dict[str, Any]:
    return cluster.connection() | {
        "group_id": cluster.pipeline,
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        # A partition that stays with its worker need not be read again.
        "partition_assignment_strategy": [StickyPartitionAssignor],
        # A restarting broker can say that it has no topics. The group then assigns nothing to
        # anyone, until its leader next asks.
        "metadata_max_age_ms": 5_000,
        "session_timeout_ms": 10_000,
        "heartbeat_interval_ms": 1_000,
        # Each fetch has a fixed cost of some milliseconds, so live records are let build up.
        "fetch_min_bytes": 8 << 20,
        "fetch_max_wait_ms": 100,
        "max_partition_fetch_bytes": 16 << 20,
        "fetch_max_bytes": 16 << 20,
    }


class Worker:
    def __init__(self, holdings: Holdings) -> None:
        self._holdings, self._pipeline = holdings, holdings.duty.pipeline
        # The merger has one to itself.
        self._pool = ThreadPoolExecutor(_FETCHES_AT_ONCE + 1)
        self._turns: dict[Log, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[None]] = set()

    def run(self) -> None:
        """Until SIGTERM, Ctrl-C or any fault. The process must then end: threads may run on."""
        try:
            asyncio.new_event_loop().run_until_complete(self._run())
        except aiokafka.errors.KafkaError as error:
            raise FeedskewError(f"Kafka refused the worker's group or fetch: {error!r}") from error

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        self._outcome: asyncio.Future[None] = loop.create_future()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(signal_number, self._end)
        self._app = self._build_app()
        for work in (self._serve(), self._beat(), self._report_positions()):
            self._spawn(work)
        try:
            await self._outcome
        finally:  # leaving the group lets the others take over at once
            await asyncio.wait([asyncio.ensure_future(self._app.stop())], timeout=_STOP_S)

    def _build_app(self) -> App:
        cluster = self._pipeline.cluster
        app = App(
            cluster.pipeline,
            broker=[f"kafka://{broker}" for broker in cluster.brokers],
            ConsumerScheduler=WholeFetches,
            stream_buffer_maxsize=1,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        app.transport = Transport(app, consumer_options(cluster))
        impressions, summaries = (
            app.topic(cluster.topic(role), schema=AsItIs(), acks=False)
            for role in (IMPRESSIONS, SUMMARIES)
        )

        async def count(fetches: AsyncIterable[Fetch]) -> None:
            await self._dispatch(fetches, asyncio.Semaphore(_FETCHES_AT_ONCE))

        async def merge(fetches: AsyncIterable[Fetch]) -> None:
            await self._dispatch(fetches, asyncio.Semaphore(1))

        async def revoked(*_: Any, **__: Any) -> None:
            self._holdings.revoke()

        async def assigned(_: App, logs: set[Log], **__: Any) -> None:
            self._holdings.assign(Log(*key) for key in logs)

        app.agent(impressions)(count)
        app.agent(summaries)(merge)
        app.on_partitions_revoked.connect(revoked)
        app.on_partitions_assigned.connect(assigned)
        return app

    async def _dispatch(self, fetches: AsyncIterable[Fetch], threads: asyncio.Semaphore) -> None:
        async for fetch in fetches:
            await threads.acquire()
            self._spawn(self._take(fetch)).add_done_callback(lambda _: threads.release())

    async def _take(self, fetch: Fetch) -> None:
        """Fetches are read side by side. A log's are then taken in turn."""
        consumer, loop = self._app.consumer, asyncio.get_running_loop()
        if not (owner := self._holdings.owners.get(fetch.log)):
            return
        reading = loop.run_in_executor(self._pool, owner.read, fetch)
        async with self._turns[fetch.log]:
            content = await reading
            if owner is self._holdings.owners.get(fetch.log) and not consumer.is_stale(fetch):
                wanted = await loop.run_in_executor(self._pool, owner.take, fetch, content)
                if wanted is not None:
                    await consumer.jump(fetch.log, wanted)

    async def _serve(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise self._app.crash_reason or FeedskewError("Faust stopped. Start the worker again.")

    async def _beat(self) -> None:
        """A heartbeat's append time moves the clock of a quiet live partition."""
        topic, was_unwell = self._pipeline.cluster.topic(IMPRESSIONS), None
        while True:
            await asyncio.sleep(_TICK_S)
            for number, owner in self._holdings.partitions.items():
                if owner.is_live:
                    await asyncio.to_thread(
                        self._pipeline.producer.send, topic, HEARTBEAT, partition=number
                    )
            if (unwell := self._holdings.why_unhealthy()) and not was_unwell:
                log.warning("Unhealthy: %s. Is Kafka reachable?", unwell)
            was_unwell = unwell

    async def _report_positions(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            owners = self._holdings.owners.items()
            if positions := {key: o.position for key, o in owners if o.position is not None}:
                await self._app.consumer.report(positions)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._end(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task

    def _end(self, error: BaseException | None = None) -> None:
        if self._outcome.done():
            return
        if error:
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(None)
