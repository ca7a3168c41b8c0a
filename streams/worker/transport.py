"""Makes Faust hand over whole fetches, and leave positions to us.

Faust spends about 50 microseconds on a message, so here a message is all that one fetch brought
for one partition. Only this file and the two `whole_` ones use undocumented parts of Faust and
aiokafka.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import aiokafka
import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from streams.wire.records import Records
from streams.worker.whole_answers import keep_answers_whole
from streams.worker.whole_batches import keep_batches_whole, records_of

_IDLE_REPORT_S = 0.5


class Log(NamedTuple):
    topic: str
    partition: int


@dataclass(frozen=True)
class Fetch:
    """All committed records from `start` to before `stop`: transactions leave holes.

    Faust can drop or repeat a fetch in a rebalance, which `start` shows. While a log is quiet
    and its broker answers, there is an empty fetch now and then.
    """

    log: Log
    start: int
    stop: int
    records: Callable[[], Records]
    """Unpacks them, on the thread that will use them."""
    committed_end: int
    end: int
    seeks: int
    """How many seeks came before it."""


class _Thread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    def __post_init__(self) -> None:
        super().__post_init__()
        self.seeks: Counter[Log] = Counter()
        self._answered_ms: dict[Log, int] = {}

    def _create_worker_consumer(self, transport: "Transport") -> aiokafka.AIOKafkaConsumer:
        keep_answers_whole()
        keep_batches_whole()
        return aiokafka.AIOKafkaConsumer(**transport.consumer_options)

    async def on_start(self) -> None:
        """The broker answered a moment ago, so it is waited for, as it would be later on."""
        while True:
            try:
                await super().on_start()
                return
            except aiokafka.errors.KafkaConnectionError:
                await self._consumer.stop()
                await asyncio.sleep(1)

    async def on_thread_stop(self) -> None:
        with suppress(asyncio.CancelledError):  # aiokafka lets it out while the broker is away
            await super().on_thread_stop()

    async def _fetch_records(
        self, consumer: aiokafka.AIOKafkaConsumer, active: set[TP], **_: Any
    ) -> dict[TP, list[Fetch]]:
        fetcher, subscriptions = consumer._fetcher, consumer._subscription
        consumer._coordinator.check_errors()
        with subscriptions.fetch_context():
            if not fetcher._records or not self.consumer.flow_active:
                waiter = fetcher._create_fetch_waiter()
                await asyncio.wait([waiter], timeout=_IDLE_REPORT_S)
                waiter.cancel()
            if subscriptions.reassignment_in_progress or not self.consumer.flow_active:
                await asyncio.sleep(0.05)
                return {}
            # Nothing below gives up control, so no rebalance or seek can come between.
            assignment = subscriptions.subscription.assignment
            states = {tp: assignment.state_value(tp) for tp in active if tp in assignment.tps}
            starts = {tp: s.position for tp, s in states.items() if s.has_valid_position}
            batches = await fetcher.fetched_records([*starts] or [None])
        fetches = {}
        for tp, start in starts.items():
            state, key = states[tp], Log(*tp)
            answered_ms = state.timestamp or 0
            if state.position > start or answered_ms > self._answered_ms.get(key, 0) + 500:
                self._answered_ms[key] = answered_ms
                ends = state.lso or 0, state.highwater or 0
                records = partial(records_of, batches.get(tp, ()), start)
                fetches[tp] = [Fetch(key, start, state.position, records, *ends, self.seeks[key])]
        return fetches


class Consumer(driver.Consumer):  # type: ignore[misc]
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, fetch: Fetch) -> ConsumerMessage:
        # With every offset at 0, Faust's own filter for repeats lets all through.
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            *tp, 0, time.time(), 0, (), None, fetch, None, 0, 0, tp, generation_id=generation
        )

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Committed offsets are for lag tools. An owner that gets the wrong fetch calls `jump`."""
        return {}

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds the fetcher back already; Faust would also idle for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's watchdog counts acknowledgements, and there are none."""

    def is_stale(self, fetch: Fetch) -> bool:
        return bool(fetch.seeks < self._thread.seeks[fetch.log])

    async def jump(self, log: Log, offset: int) -> None:
        async def seek(consumer: aiokafka.AIOKafkaConsumer) -> None:
            if (tp := aiokafka.TopicPartition(*log)) in consumer.assignment():
                consumer.seek(tp, offset)
                self._thread.seeks[log] += 1

        await self._on_thread(seek(self._thread._ensure_consumer()))

    async def report(self, positions: Mapping[Log, int]) -> None:
        """Commit offsets. Nothing depends on them, so a failure can wait for the next time."""
        offsets = {aiokafka.TopicPartition(*key): offset for key, offset in positions.items()}

        async def commit(consumer: aiokafka.AIOKafkaConsumer) -> None:
            # In a rebalance it would be refused as stale, and that starts the next rebalance.
            if not consumer._subscription.reassignment_in_progress:
                await consumer.commit(offsets)

        with suppress(aiokafka.errors.KafkaError):
            await self._on_thread(commit(self._thread._ensure_consumer()))

    async def _on_thread(self, work: Coroutine[Any, Any, None]) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop))


class Transport(driver.Transport):  # type: ignore[misc]
    Consumer = Consumer

    def __init__(self, app: faust.App, consumer_options: dict[str, Any]) -> None:
        super().__init__(app.conf.broker, app)
        self.consumer_options = consumer_options


class WholeFetches:
    """For Faust's `ConsumerScheduler` setting."""

    def iterate(self, fetches: Mapping[TP, list[Fetch]]) -> Iterator[tuple[TP, Fetch]]:
        """The shortest first, so that summaries do not queue behind impressions."""
        pairs = ((tp, fetch) for tp, (fetch,) in fetches.items())
        return iter(sorted(pairs, key=lambda pair: pair[1].stop - pair[1].start))


class AsItIs(faust.Schema):  # type: ignore[misc]
    def loads_value(self, app: faust.App, message: ConsumerMessage, **_: Any) -> Fetch:
        fetch: Fetch = message.value
        return fetch


class App(faust.App):  # type: ignore[misc]
    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
        # Faust's producer is not idempotent, and its web views have no authentication.
        enable_kafka_producer = False
        enable_web = False

    async def on_first_start(self) -> None:
        """Faust would create data folders here, for tables that do not exist."""
