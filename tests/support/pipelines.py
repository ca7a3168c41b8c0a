"""A pipeline of its own for each test, on a real broker."""

import json
import uuid
from contextlib import ExitStack, closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.support.processes import Serving, eventually, run


class PipelineUnderTest(ExitStack):
    def __init__(self, address, folder):
        super().__init__()
        self.address, self.folder = address, folder
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.options = ["--kafka", address, "--pipeline", self.name]

    def topic(self, role):
        return f"{self.name}.{role}"

    def replay(self, *arguments):
        done = run("replay", *arguments, *self.options)
        assert done.returncode == 0, done.stderr

    def worker(self, *arguments, env=None):
        return self.enter_context(
            Serving(self.folder, "worker", *self.options, *arguments, env=env)
        )

    def producer(self, **options):
        producer = KafkaProducer(bootstrap_servers=self.address, **options)
        self.callback(producer.close, timeout=1)
        return producer

    def admin(self):
        return self.enter_context(closing(KafkaAdminClient(bootstrap_servers=self.address)))

    def records(self, role):
        """All that is committed on a topic now."""
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20}
        with closing(KafkaConsumer(bootstrap_servers=self.address, **options)) as consumer:
            numbers = consumer.partitions_for_topic(self.topic(role)) or ()
            logs = [TopicPartition(self.topic(role), number) for number in numbers]
            if not logs:
                return []
            consumer.assign(logs)
            consumer.seek_to_beginning()
            ends, records = consumer.end_offsets(logs), []
            while any(consumer.position(log) < ends[log] for log in logs):
                records += [record for part in consumer.poll(100).values() for record in part]
            return records

    def windows(self):
        """The distinct rows. One that was sent twice must be the same to the byte."""
        rows = {}
        for record in self.records("windows"):
            assert rows.setdefault(record.key, record.value) == record.value
        return [json.loads(value) for value in rows.values()]

    def published_through(self):
        entries = [json.loads(record.value) for record in self.records("ledger")]
        return max((entry["window"] for entry in entries if entry["type"] == "entry"), default=0)

    def windows_through(self, end_ms, step_ms=3_600_000, seconds=90):
        eventually(lambda: self.published_through() * step_ms >= end_ms, seconds)
        return self.windows()

    def rejected(self):
        """By origin and reason: the headers, and the value."""
        found = {}
        for record in self.records("rejected"):
            entry = {name: text.decode() for name, text in record.headers} | {"value": record.value}
            assert (
                found.setdefault((entry["partition"], entry["offset"], entry["reason"]), entry)
                == entry
            )
        return [*found.values()]
