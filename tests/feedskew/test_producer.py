import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

from deploy.local_kafka import LocalKafka, free_port
from feedskew import FeedskewError
from feedskew.producer import Producer
from streams.cluster import Cluster
from streams.outbox import Counts
from tests.support import traffic
from tests.support.pipelines import PipelineUnderTest
from tests.support.processes import eventually

ITEMS = [{"author": "a"}]


def test_pages_from_many_threads_arrive_once_on_their_viewers_partitions(pipeline):
    with Producer(pipeline.address, pipeline.name) as producer, ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda n: producer.log(f"é{n % 50}", ITEMS, time=n), range(2000)))
        assert producer.flush(60)
    assert producer.counts == Counts(sent=2000)
    records = pipeline.records("impressions")
    assert sorted(json.loads(record.value)["time"] for record in records) == [*range(2000)]
    for record in records[::40]:
        assert record.partition == traffic.home(json.loads(record.value)["viewer"], 4)


def test_a_backends_own_types_are_sent_and_bad_pages_are_counted(pipeline, caplog):
    with Producer(pipeline.address, pipeline.name) as producer:
        ranked = ({"author": author} for author in np.array([2**60 + 1]))
        assert producer.log(np.int64(7), ranked, "new", datetime(2024, 5, 1, tzinfo=UTC), arm="b")
        assert producer.log(uuid.UUID(int=1), ())
        bad = [(None, ITEMS), ("", ITEMS), (1.5, ITEMS), ("\ud800", ITEMS), ("ann", None)]
        bad += [("ann", ["a"]), ("ann", [{"author": object()}]), ("ann", ITEMS * 100_000)]
        assert not any(producer.log(*page) for page in bad)
        assert producer.flush(60)
    assert not producer.log("ann", ITEMS)
    assert producer.counts == Counts(sent=2, invalid=len(bad), failed=1)
    assert caplog.text.count("A page was dropped") == 2
    pages = {record.key: json.loads(record.value) for record in pipeline.records("impressions")}
    assert pages[b"7"] == {
        **{"time": "2024-05-01T00:00:00Z", "viewer": "7", "feed": "new", "arm": "b"},
        "items": [{"author": 2**60 + 1}],
    }


def test_pages_that_the_broker_refuses_are_counted_and_later_ones_are_sent(pipeline):
    small = {"configs": {"max.message.bytes": "2000"}}
    pipeline.admin().create_topics({pipeline.topic("impressions"): small})
    with Producer(pipeline.address, pipeline.name) as producer:
        for items in (ITEMS * 1000, ITEMS):
            producer.log("ann", items)
            assert producer.flush(60)
    assert producer.counts == Counts(sent=1, failed=1)


def test_a_topic_that_takes_only_small_batches_gets_each_page_once_and_in_order(pipeline):
    small = {"configs": {"max.message.bytes": "2000"}}
    pipeline.admin().create_topics({pipeline.topic("impressions"): small})
    with Producer(pipeline.address, pipeline.name) as producer:
        for time in range(300):
            producer.log("ann", ITEMS, time=time)
        assert producer.flush(60)
    assert producer.counts == Counts(sent=300)
    times = [json.loads(record.value)["time"] for record in pipeline.records("impressions")]
    assert times == [*range(300)]


def test_without_a_broker_pages_wait_or_overflow_and_go_when_it_comes(java, tmp_path):
    broker = LocalKafka(tmp_path / "kafka", free_port())
    producer, abandoned = Producer(broker.address, buffer_mb=0.001), Producer(broker.address)
    kept = sum(producer.log("ann", ITEMS) for _ in range(100))
    assert 0 < kept < 100
    assert not producer.flush(0.01)
    assert producer.counts == Counts(waiting=kept, overflowed=100 - kept)
    abandoned.log("ann", ITEMS)
    abandoned.close(0)
    assert abandoned.counts == Counts(failed=1)

    with broker, producer, PipelineUnderTest(broker.address, tmp_path) as pipeline:
        eventually(lambda: producer.counts.sent == kept)
        assert producer.log("ann", ITEMS)
        assert producer.flush(60)
        pipeline.name = "feedskew"
        assert len(pipeline.records("impressions")) == kept + 1


def test_it_is_light_and_sends_from_forked_processes_and_at_exit(pipeline):
    script = f"""
import os, sys
from feedskew.producer import Producer
producer = Producer({pipeline.address!r}, {pipeline.name!r})
assert not {{"numba", "numpy", "pyarrow", "duckdb"}} & set(sys.modules)
producer.log("before", [])
assert producer.flush(60)
producer.log("parent", [])
if os.fork():
    assert os.wait()[1] == 0
else:
    producer.log("child", [])
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=90)
    keys = sorted(record.key for record in pipeline.records("impressions"))
    assert keys == [b"before", b"child", b"parent"]


def test_wrong_settings_fail_at_start_up():
    with pytest.raises(FeedskewError, match="HOST:PORT"):
        Producer("nowhere")
    with pytest.raises(FeedskewError, match="HOST:PORT"):
        Cluster("127.0.0.1:90920")
    with pytest.raises(FeedskewError, match="buffer_mb"):
        Producer("127.0.0.1:1", buffer_mb=0)
