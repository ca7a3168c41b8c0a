"""Times our workers on a filled topic, from the assignment of partitions to the last window."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from benchmarks import answers, topics
from benchmarks.bench import Bench
from benchmarks.commands import Worker, so_far
from benchmarks.tables import Result
from benchmarks.workload import Workload
from streams.topics import WINDOWS


def catch_up(bench: Bench, load: Workload, wire: str, count: int = 1) -> Result:
    expected, cluster = bench.expected(load), topics.filled(bench, load, wire)
    with ExitStack() as stack:
        # Waiting on the topic takes nothing from a worker, as frequent scrapes would.
        consumer = KafkaConsumer(bootstrap_servers=cluster.kafka, auto_offset_reset="earliest")
        stack.enter_context(closing(consumer)).assign([TopicPartition(cluster.topic(WINDOWS), 0)])
        arguments = [*topics.options(cluster), *bench.measure]
        workers = [stack.enter_context(Worker(*arguments)) for _ in range(count)]
        assigned = workers[0].assigned()
        startup = replace(so_far(workers), seconds=assigned - workers[0].started)
        rows: dict[bytes, Any] = {}
        while len(rows) < len(expected):
            for records in consumer.poll(500).values():
                rows |= {record.key: json.loads(record.value) for record in records}
            for worker in workers:
                worker.require_running(assigned)
        cost = so_far(workers).after(startup)
    answers.require_same("worker", answers.from_rows(rows.values()), expected)
    return Result(load.impressions, cost)
