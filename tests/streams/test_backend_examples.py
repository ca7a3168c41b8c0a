"""The examples of docs/backend.md as they stand, and the schema against the decoder."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from replay.readers.layout import CARRIED, Layout
from streams.wire.decode import Decoder
from tests.streams.collect.conftest import invoke
from tests.support.docs import example
from tests.support.paths import ROOT, need
from tests.support.processes import Serving, eventually
from tests.support.simulation import Record, columns_of

SCHEMA = json.loads((ROOT / "docs" / "wire.schema.json").read_text())
GOOD = {"time": 1, "viewer": "ann", "author": "a"}


def test_the_producer_kcat_and_the_relay_feed_a_worker(pipeline, monkeypatch):
    need(shutil.which("kcat"), "kcat is not installed")
    options = "--window", "1h", "--step", "1s", "--grace", "1s", "--prevalence", 0.25
    worker = pipeline.worker("--trait", "verified=true", *options).ready()

    def here(words):
        text = example("backend.md", words).replace("127.0.0.1:9092", pipeline.address)
        return text.replace("feedskew.", f"{pipeline.name}.").replace('"feedskew"', "pipeline")

    exec(here("import Producer"), names := {"pipeline": pipeline.name})
    names["producer"].close(60)
    subprocess.run(["sh", "-c", here("kcat -P")], check=True, timeout=60, env=os.environ)

    served = json.loads(here('"results": [')) | {"ts": time.time()}
    pipeline.admin().create_topics({pipeline.topic("served"): {}})
    pipeline.producer().send(pipeline.topic("served"), json.dumps(served).encode()).get()
    relay = shlex.split(here("feedskew relay").replace("\\\n", ""))[1:]
    invoke(*relay, *pipeline.options, "--from", pipeline.topic("served"), "--once")

    eventually(lambda: worker.metric("window_impressions", feed="ranked") == [5])
    eventually(lambda: worker.metric("blocal", feed="home/control") == [0.75])
    assert not pipeline.rejected()


def test_the_feed_generators_logger_feeds_the_monitor(tmp_path):
    logger = example("backend.md", "def log_page")
    assert len([*filter(None, logger.splitlines())]) == 10
    repost = {"$type": "app.bsky.feed.defs#skeletonReasonRepost", "repost": "at://did:plc:r/c/1"}
    pin = {"$type": "app.bsky.feed.defs#skeletonReasonPin"}
    skeleton = [{"post": "at://did:plc:e/app.bsky.feed.post/1"}]
    skeleton += [{"post": "at://did:plc:d/app.bsky.feed.post/2", "reason": repost}]
    skeleton += [{"post": "at://did:plc:e/app.bsky.feed.post/3", "reason": pin}]
    (tmp_path / "accounts.csv").write_text(
        "account,party\ndid:plc:r,R\ndid:plc:d,D\ndid:plc:e,D\ndid:plc:unseen,D\n"
    )
    script = f"{logger}\nlog_page('did:plc:ann', 'science', {skeleton!r})"
    options = example("backend.md", "python generator.py").partition("| feedskew")[2].split()
    with (
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as generator,
        Serving(tmp_path, *options, stdin=generator.stdout) as monitor,
    ):
        blocal = eventually(lambda: monitor.metric("blocal", feed="science"))
    assert blocal == pytest.approx([1 / 2 - 1 / 4])  # r and e are credited, and d is not


def read(records):
    """Whether the decoder takes all of each."""
    values = [json.dumps(record).encode() for record in records]
    sent = columns_of([Record(offset, 0, b"k", value) for offset, value in enumerate(values)])
    decoded = Decoder(Layout(), CARRIED).decode(sent)
    refused = {rejection.record for rejection in decoded.unreadable}
    refused |= {block.places[row] for _, block in decoded.batches for row in block.problems}
    return [index not in refused for index in range(len(records))]


def test_the_schema_and_the_decoder_agree_at_the_edges():
    Draft202012Validator.check_schema(SCHEMA)
    times = [0, 1.5, 7258118399, 10**11, 1714554300000.5, 10**14, 10**17, "2199-12-31 23:59:59"]
    times += ["2024-05-01T09:05:00.123456789+05:30", "2024-05-01T09:05:00-0800"]
    good = [*SCHEMA["examples"], *(GOOD | {"time": at} for at in times), GOOD | {"items": []}]
    good += [GOOD | {"viewer": "v" * 1024, "feed": "f" * 256}, GOOD | {"items": [{}] * 10_000}]
    good += [{"time": 1, "viewer": 2**64, "items": None, "labels": ["any", {"thing": 1}]}]
    changes = [{"time": at} for at in (-1, 7258118400, 10**13, None, "soon", "2024-13-01T00:00:00")]
    changes += [{"viewer": one} for one in ("", None, 1.5, True, ["a"], "v" * 1025)]
    changes += [{"author": {}}, {"via": 1.5}, {"feed": "f" * 257}, {"promoted": "maybe"}]
    bad = [GOOD | change for change in changes] + [[GOOD], {"viewer": "ann"}, {"time": 1}]
    bad += [GOOD | {"items": items} for items in ([{"author": 1.5}], [{}] * 10_001)]
    bad += [{"time": 1, "viewer": "ann", "items": items} for items in ("a", ["a"], {})]
    expected = [True] * len(good) + [False] * len(bad)
    assert [*map(Draft202012Validator(SCHEMA).is_valid, good + bad)] == expected
    assert read(good + bad) == expected


values = st.none() | st.booleans() | st.integers(0, 2**70) | st.text(max_size=5) | st.just("yes")
items = st.dictionaries(
    st.sampled_from(["author", "via", "feed", "promoted", *CARRIED, "x"]), values
)
heads = st.fixed_dictionaries(
    {"time": st.integers(0, 2 * 10**12) | st.floats(1, 2e9), "viewer": values},
    optional={"items": st.lists(items, max_size=2)},
)


@settings(max_examples=25)
@given(st.lists(st.builds(dict.__or__, heads, items), min_size=10, max_size=20))
def test_whatever_keeps_to_the_schema_is_read(records):
    assert all(read([*filter(Draft202012Validator(SCHEMA).is_valid, records), GOOD]))
