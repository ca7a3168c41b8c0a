"""Records on their way out: sorted by partition, and handed to Kafka in whole batches."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.pipeline import open_pipeline
from streams.topics import IMPRESSIONS
from streams.wire.encode import arrow_records
from tests.support import traffic

SCHEMA = pa.schema(
    {
        "viewer": pa.string(),
        "feed": pa.string(),
        "author": pa.string(),
        "position": pa.int32(),
        "kind": pa.dictionary(pa.int8(), pa.string()),
    }
)
rows = st.fixed_dictionaries(
    {
        "viewer": st.sampled_from(["ann", "bob", "é" * 20, "7"]),
        "feed": st.sampled_from(["new", "top"]),
        "author": st.none() | st.text(st.characters(codec="utf-8"), max_size=70),
        "kind": st.sampled_from("ab"),
    }
)


@pytest.mark.parametrize("page", [1, 5])
@given(st.lists(rows, min_size=4, max_size=30), st.integers(0, 3), st.sampled_from([1, 3, 300]))
def test_arrow_records_hold_each_partitions_rows_in_order(page, rows, skipped, partitions):
    rows = [row | {"position": place} for row in rows for place in range(page)]
    batch = pa.RecordBatch.from_pylist(rows, SCHEMA)[skipped:]
    expected = {}
    for row in rows[skipped:]:
        expected.setdefault(traffic.home(row["viewer"], partitions), []).append(row)
    sent = {
        partition: pa.ipc.open_stream(value).read_all().to_pylist()
        for partition, _, value in arrow_records(batch, partitions)
    }
    assert sent == expected


def test_a_large_batch_is_cut_into_records_that_each_name_only_their_own_viewers():
    viewers = [f"viewer {number // 30}" for number in range(150_000)]
    batch = pa.record_batch({"viewer": viewers, "feed": ["top"] * 150_000, "author": viewers})
    tables = [pa.ipc.open_stream(value).read_next_batch() for *_, value in arrow_records(batch, 1)]
    assert len(tables) > 1
    assert pa.Table.from_batches(tables).to_pydict() == batch.to_pydict()
    for table in tables:
        assert {*table["viewer"].dictionary.to_pylist()} == {*table["author"].to_pylist()}


@pytest.mark.parametrize("limit", [1_000_000, 100_000])
def test_batches_and_single_records_arrive_once_and_in_order(pipeline, limit):
    configs = {"max.message.bytes": str(limit), "message.timestamp.type": "LogAppendTime"}
    topic = {"num_partitions": 2, "configs": configs}
    pipeline.admin().create_topics({pipeline.topic(IMPRESSIONS): topic})
    records = [(number % 2, b"%d" % number, b"x" * (number * 7)) for number in range(1000)]
    with open_pipeline(Cluster(pipeline.address, pipeline.name), None) as opened:
        sender = opened.sender()
        sender.send_all(IMPRESSIONS, records[:900])
        for partition, key, value in records[900:950]:
            sender.send(IMPRESSIONS, value, key, partition)
        sender.send_all(IMPRESSIONS, records[950:])
        sender.confirm()
    arrived = [(one.partition, one.key, one.value) for one in pipeline.records(IMPRESSIONS)]
    assert sorted(arrived, key=lambda one: one[0]) == records[::2] + records[1::2]


@pytest.mark.parametrize(
    ("record", "cause"),
    [((0, None, b"x" * 2_000_000), "max.message.bytes"), ((4, None, b"x"), "partition 4")],
    ids=["too large", "no such partition"],
)
def test_a_batch_that_is_refused_is_not_confirmed(pipeline, record, cause):
    def send():
        with open_pipeline(Cluster(pipeline.address, pipeline.name), 4) as opened:
            sender = opened.sender()
            sender.send_all(IMPRESSIONS, [record, (1, None, b"fine")])
            sender.confirm()

    with pytest.raises(FeedskewError, match=cause):
        send()
