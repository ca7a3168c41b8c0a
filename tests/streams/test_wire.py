"""The three shapes, there and back, and what becomes of records that are none of them."""

import json
import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedskew.plan import Plan
from monitors.outcomes import Outcome
from replay.readers.layout import Layout
from replay.readers.source import MemorySource
from streams.protocol import feed_limit
from streams.protocol.book import Start
from streams.protocol.messages import Summary
from streams.protocol.partition import Job, Partition, Rejected
from streams.wire.control import Mark
from streams.wire.decode import Decoder
from streams.wire.encode import WIRES
from streams.wire.partitioning import partitions_of
from tests.support import traffic
from tests.support.rows import table_of
from tests.support.simulation import Record, columns_of

GOOD = {"time": 1714554300000, "viewer": "ann", "author": "a", "score": "1"}
ids = st.text(st.characters(codec="utf-8"), min_size=1, max_size=20)


def records(values):
    return columns_of([Record(n, GOOD["time"], b"key", value) for n, value in enumerate(values)])


def process(values):
    study = Plan(trait="score>0").study()
    job = Job(study, "", 1, "replay", archive=True)
    partition = Partition(0, job, Start())
    sent = records([*values, Mark(GOOD["time"], True).encode()])
    effects = [*partition.process(Decoder(Layout(), study.label_columns).decode(sent))]
    rejected = [effect.rejection for effect in effects if isinstance(effect, Rejected)]
    return partition.intake.outcomes[Outcome.COUNTED], rejected, effects


def as_json(**fields):
    return json.dumps(GOOD | fields).encode()


def as_arrow(**columns):
    length = max(map(len, columns.values()), default=1)
    return traffic.arrow_value(pa.table({k: [v] * length for k, v in GOOD.items()} | columns))


@given(st.lists(ids, max_size=20), st.integers(1, 1000))
def test_partitions_agree_with_kafka_python(viewers, partitions):
    homes = partitions_of(pa.array(viewers, pa.string()), partitions).tolist()
    assert homes == [traffic.home(viewer, partitions) for viewer in viewers]


impressions = st.fixed_dictionaries(
    {
        "time": st.sampled_from([0, 1, 1001, 99_999_999_999, 1714554300001]),
        "viewer": st.sampled_from(["ann", "true", "1.5", '{"a": 1}']) | ids,
        "author": st.none() | ids,
        "feed": st.sampled_from(["a", '"b"\n']),
        "via": st.none() | ids,
        "promoted": st.none() | st.booleans(),
        "Odd 'name\"": st.none() | ids,
    }
)


@pytest.mark.parametrize("wire", WIRES)
@settings(max_examples=40)
@given(st.lists(impressions, min_size=1, max_size=12))
def test_each_shape_carries_every_cell(wire, rows):
    layout, others = Layout(), ["Odd 'name\""]
    ((batch, _),) = layout.read(MemorySource("rows", table_of(rows, *others)), others)
    values = [outgoing.value for outgoing in WIRES[wire](batch, 1)]
    ((decoded, block),) = Decoder(layout, others).decode(records(values)).batches
    assert (decoded.to_pylist(), block.problems) == (batch.to_pylist(), {})


@pytest.mark.parametrize("wire", ["arrow", "pages"])
def test_one_huge_page_is_cut_to_fit_a_broker(wire):
    page = {"time": [0] * 100_000, "viewer": ["v"] * 100_000, "author": [*"ab"] * 50_000}
    ((batch, _),) = Layout().read(MemorySource("page", page), ())
    values = [outgoing.value for outgoing in WIRES[wire](batch, 1)]
    assert max(map(len, values)) < 1_000_000
    assert process(values)[:2] == (100_000, [])


BAD = {
    "half an object": (b'{"time": 1, "viewer": "a", ', "malformed"),
    "two objects": (as_json() * 2, "malformed"),
    "no object": (b"42", "malformed"),
    "no text": (b"\x80\x81", "malformed"),
    "nothing, with a key": (b"", "malformed"),
    "a tombstone": (None, "malformed"),
    "deep": (b"[" * 200_000 + b"]" * 200_000, "malformed"),
    "no time": (as_json(time=None), "malformed"),
    "a huge time": (as_json(time=1e300), "malformed"),
    "no viewer": (as_json(viewer=""), "malformed"),
    "an object for an id": (as_json(author={"id": 1}), "malformed"),
    "a float for an id": (as_json(viewer=7.1e18), "malformed"),
    "items that are no list": (as_json(author=None, items="a"), "malformed"),
    "an item that is no object": (as_json(author=None, items=["b"]), "malformed"),
    "a trait that is no number": (as_json(score="high"), "malformed"),
    "a long id": (as_json(via="x" * 1025), "oversized"),
    "a long feed": (as_json(feed="x" * 257), "oversized"),
    "a long page": (as_json(items=[{}] * 10_001), "oversized"),
    "a page that would be huge": (as_json(viewer="x" * 10**6, items=[{}] * 10_000), "oversized"),
    "a large record": (as_json(text="x" * (8 << 20)), "oversized"),
    "half an Arrow stream": (as_arrow()[:-40], "malformed"),
    "Arrow without a viewer": (traffic.arrow_value(pa.table({"time": [1]})), "malformed"),
    "Arrow with a list for an id": (as_arrow(author=[["a"]]), "malformed"),
    "Arrow with bytes for an id": (as_arrow(author=[b"\xff"]), "malformed"),
    "Arrow with a duration for a time": (
        as_arrow(time=pa.array([-1], pa.duration("s"))),
        "malformed",
    ),
    "Arrow with too many rows": (
        traffic.arrow_value(pa.table({"a": pa.nulls(10**9)})),
        "oversized",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_record_is_rejected_and_its_neighbours_count(name):
    value, reason = BAD[name]
    counted, rejected, _ = process([as_arrow(), as_json(), value, as_json(), as_arrow(), value])
    assert counted == 4
    assert sorted((r.record, str(r.reason)) for r in rejected) == [(2, reason), (5, reason)]


def test_a_bad_item_spoils_only_itself():
    page = as_json(items=[{"author": "b"}, {"author": [1]}, {"author": 7}])
    counted, rejected, _ = process([page, as_arrow(viewer=[None, "ann"])])
    assert (counted, [rejection.items for rejection in rejected]) == (3, [[1], [0]])


def test_damaged_records_never_raise_or_touch_their_neighbours():
    rng, damaged = random.Random(0), []
    for _ in range(600):
        value = bytearray(rng.choice([as_json(items=[{"via": 1}, {"author": "é"}]), as_arrow()]))
        for _ in range(rng.randint(1, 3)):
            value[rng.randrange(len(value))] = rng.randrange(256)
        damaged.append(bytes(value))
    _, rejected, _ = process([part for value in sorted(damaged) for part in (as_json(), value)])
    assert len(rejected) > 200
    assert all(rejection.record % 2 for rejection in rejected)


def test_only_the_first_feeds_of_a_step_get_in(monkeypatch):
    monkeypatch.setattr(feed_limit, "MAX_FEEDS", 2)
    counted, rejected, effects = process([as_json(feed=feed) for feed in "cacbc"])
    assert (counted, [(r.record, str(r.reason)) for r in rejected]) == (4, [(3, "too_many_feeds")])
    assert [e for e in effects if isinstance(e, Summary)][-1].sums.feeds == ["a", "c"]
