"""The relay on a real broker: bad records, kills, take-overs, and topics that change."""

import json
import subprocess
from collections import Counter

from aiokafka import AIOKafkaProducer, errors
from kafka import KafkaConsumer, TopicPartition

from tests.streams.collect.conftest import invoke
from tests.support import traffic
from tests.support.processes import command, eventually

COLUMNS = ["--column", "viewer=user.id", "--column", "author=by", "--column", "post=n"]


class Served:
    """A platform's topic, keyed by nothing."""

    def __init__(self, pipeline):
        self._pipeline, self.topic, self.count = pipeline, pipeline.topic("served"), 0
        self.admin = pipeline.admin()
        self.admin.create_topics({self.topic: {"num_partitions": 2}})
        self.producer = pipeline.producer(compression_type="zstd", linger_ms=5)
        self.arguments = ["relay", "--from", self.topic, *pipeline.options, *COLUMNS]

    def send(self, count, partition=None, author="a"):
        for n in range(self.count, self.count + count):
            value = json.dumps({"user": {"id": f"v{n % 50}"}, "by": author, "n": n}).encode()
            self.producer.send(self.topic, value, partition=partition)
        self.producer.flush()
        self.count += count

    def start(self):
        process = subprocess.Popen(command(*self.arguments), stderr=subprocess.PIPE, text=True)
        self._pipeline.callback(process.kill)
        assert "Relaying" in process.stderr.readline()
        return process

    def relayed(self):
        records = self._pipeline.records("impressions")
        return sorted(json.loads(record.value)["post"] for record in records)


def test_a_kill_in_a_transaction_repeats_and_skips_nothing(pipeline):
    served = Served(pipeline)
    asking = KafkaConsumer(bootstrap_servers=pipeline.address)
    pipeline.callback(asking.close)
    logs = [TopicPartition(pipeline.topic("impressions"), number) for number in range(4)]

    def written():
        return sum(asking.end_offsets(logs).values())

    for _ in range(2):
        relay = served.start()
        before = written()
        while written() < before + 1000:
            served.send(100)
            served.producer.send(served.topic, b"{")
        relay.kill()
        relay.wait()

    first, second = served.start(), served.start()
    served.send(100)
    assert first.wait(60) == 1
    assert "has taken over" in first.stderr.read()
    eventually(lambda: len(served.relayed()) >= served.count)
    second.terminate()
    assert second.wait(60) == 0

    assert served.relayed() == [*range(served.count)]
    for record in pipeline.records("impressions")[::50]:
        assert record.key.decode() == json.loads(record.value)["viewer"]
        assert record.partition == traffic.home(record.key.decode(), 4)
    values = Counter(record.value for record in pipeline.records("served"))
    assert len(pipeline.records("rejected")) == len(pipeline.rejected()) == values[b"{"]


def test_an_unmappable_record_is_kept_and_counted_and_an_aborted_one_is_not_read(pipeline):
    served = Served(pipeline)
    aborting = pipeline.producer(transactional_id=pipeline.name)
    aborting.init_transactions()
    aborting.begin_transaction()
    aborting.send(served.topic, b"aborted", partition=1).get()
    aborting.abort_transaction()
    served.producer.send(served.topic, b'{"private": 1}', b"key", partition=0)
    served.send(3, partition=0)
    said = invoke(*served.arguments, "--once")
    assert "3 relayed, 1 unmappable" in said
    assert "private" not in said
    assert pipeline.rejected() == [
        {"reason": "unmappable", "detail": "it has no text or whole number at user.id"}
        | {"topic": served.topic, "partition": "0", "offset": "0", "value": b'{"private": 1}'}
    ]
    assert ": 0 relayed." in invoke(*served.arguments, "--once")


def test_a_backlog_that_fills_many_batches_arrives_whole_and_in_order(pipeline):
    served = Served(pipeline)
    served.send(12_000, partition=0, author="a" * 900)
    invoke(*served.arguments, "--once")
    records = pipeline.records("impressions")
    for home in range(4):
        posts = [json.loads(record.value)["post"] for record in records if record.partition == home]
        assert posts == [n for n in range(12_000) if traffic.home(f"v{n % 50}", 4) == home]


def test_a_passing_fault_in_a_transaction_is_ridden_out(pipeline, monkeypatch):
    served = Served(pipeline)
    served.send(10)

    async def fail_once(*_):
        monkeypatch.undo()
        raise errors.UnknownTopicOrPartitionError

    monkeypatch.setattr(AIOKafkaProducer, "send_offsets_to_transaction", fail_once)
    said = invoke(*served.arguments, "--once")
    assert "Connecting again" in said
    assert ": 10 relayed." in said
    assert served.relayed() == [*range(10)]


def test_a_wrong_path_or_topic_uses_nothing_up(pipeline):
    served = Served(pipeline)
    served.send(30)
    invoke(*served.arguments, "--once", "--column", "author=typo", fails="no author at typo")
    invoke(*served.arguments, "--from", "absent", fails="has no topic 'absent'")
    invoke(*served.arguments, "--from", pipeline.topic("impressions"), fails="another --pipeline")
    invoke(*served.arguments, "--once")
    assert (served.relayed(), pipeline.rejected()) == ([*range(30)], [])


def test_the_latest_start_lost_records_and_added_partitions(pipeline):
    served = Served(pipeline)
    served.send(5, partition=0)
    invoke(*served.arguments, "--once", "--start", "latest")
    served.send(5, partition=0)
    served.admin.delete_records({TopicPartition(served.topic, 0): 7})
    assert "deleted 2 offsets" in invoke(*served.arguments, "--once", "--start", "latest")
    served.start()
    served.admin.create_partitions({served.topic: 3})
    eventually(lambda: len(pipeline.producer().partitions_for(served.topic)) == 3)
    served.producer = pipeline.producer()
    served.send(1, partition=2)
    eventually(lambda: served.relayed() == [7, 8, 9, 10])
