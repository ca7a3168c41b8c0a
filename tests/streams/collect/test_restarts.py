"""A kill at each step of a delivery, then real kills, with a real broker and worker."""

import subprocess
import threading
from contextlib import closing

import pytest
from kafka import KafkaConsumer, TopicPartition

from streams.cluster import Cluster
from streams.collect.journal import Journal
from streams.collect.kafka_sink import KafkaSink
from streams.collect.sinks import Delivery, FileSink
from streams.live import prepare_live
from tests.streams.collect.conftest import rows_of
from tests.support.platforms import entry, status
from tests.support.processes import command, eventually

PAGES = ['{"n":1}', '{"n":"é"}']


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed


def settled(pipeline):
    """The one partition's values. A broker answers a commit before readers can see it."""
    log = [TopicPartition(pipeline.topic("impressions"), 0)]

    def end(level):
        consumer = KafkaConsumer(bootstrap_servers=pipeline.address, isolation_level=level)
        with closing(consumer):
            return consumer.end_offsets(log)

    eventually(lambda: end("read_committed") == end("read_uncommitted"))
    return [record.value.decode() for record in pipeline.records("impressions")]


def test_a_file_is_whole_after_a_kill_at_any_byte(tmp_path):
    whole = "".join(f"{page}\n" for page in PAGES).encode()
    for written in range(len(whole) + 1):
        out, state = tmp_path / f"{written}.jsonl", tmp_path / f"{written}-state"
        out.write_bytes(whole)  # the same pages once before
        sink = FileSink(out)
        sink.deliver = lambda _: kill(out.write_bytes(whole + whole[:written]))  # noqa: B023
        with closing(Journal(state)) as journal, pytest.raises(Killed):
            journal.deliver(sink, "ann", PAGES, {"place": 1})
        for _ in range(2):
            with closing(Journal(state)) as journal:
                journal.recover(FileSink(out))
                assert (out.read_bytes(), journal.get("place")) == (whole * 2, 1)


def test_kafka_holds_a_delivery_once_after_a_kill_at_any_step(pipeline, tmp_path):
    prepare_live(cluster := Cluster(pipeline.address, pipeline.name), 1)
    steps = ["begin_transaction", "send_offsets_to_transaction", "commit_transaction", None]
    for done, step in enumerate(steps, 1):
        with closing(Journal(tmp_path / "state")) as journal:
            sink = KafkaSink(cluster, journal.identity)
            pipeline.callback(sink.close)
            if step:
                setattr(sink._producer, step, kill)
            else:
                sink.deliver = lambda pages, send=sink.deliver: kill(send(pages))
            with pytest.raises(Killed):
                journal.deliver(sink, "ann", PAGES, {})
        with closing(Journal(tmp_path / "state")) as journal:
            with pytest.raises(ValueError, match="on their way to"):
                journal.recover(FileSink(tmp_path / "other.jsonl"))
            with closing(KafkaSink(cluster, journal.identity)) as sink:
                journal.recover(sink)
        assert settled(pipeline) == PAGES * done


def test_a_commit_that_is_never_answered_is_asked_about(pipeline, monkeypatch):
    prepare_live(cluster := Cluster(pipeline.address, pipeline.name), 1)
    monkeypatch.setattr("streams.collect.kafka_sink._TRANSACTION_S", 3)
    released = threading.Event()
    pipeline.callback(released.set)
    with closing(KafkaSink(cluster, "stalled")) as sink:
        commit = sink._producer.commit_transaction
        sink._producer.commit_transaction = lambda: commit() or released.wait()
        sink.deliver(Delivery(sink.receipt(), "ann", PAGES))
    assert settled(pipeline) == PAGES


def test_both_collectors_feed_a_worker_through_kills(bluesky, mastodon, pipeline):
    options = "--window", "1h", "--step", "1s", "--grace", "1s", "--prevalence", 0.25
    worker = pipeline.worker("--trait", "bot=true", *options)
    feeds = {entry: bluesky.server.timelines["ann"], status: mastodon.server.homes["ann"]}
    for collector in (bluesky, mastodon):
        collector.once(*pipeline.options)

    def post():
        for make, feed in feeds.items():
            feed[:0] = [make(len(feed) + 2, "a", by="robot"), make(len(feed) + 1)]

    def polls():
        return len(bluesky.server.asked("getTimeline")), len(mastodon.server.asked("home"))

    for end in (subprocess.Popen.kill, subprocess.Popen.terminate):
        before, running = polls(), []
        for collector in (bluesky, mastodon):
            arguments = collector.arguments(*pipeline.options, "--every", "1s")
            running.append(subprocess.Popen(command(*arguments), stderr=subprocess.PIPE))
            pipeline.callback(running[-1].kill)
        for index, process in enumerate(running):
            eventually(lambda i=index, b=before: post() or polls()[i] > b[i] + 2)
            end(process)
            said = process.communicate(timeout=30)[1]
            assert process.returncode == (0 if end is subprocess.Popen.terminate else -9), said
    for collector in (bluesky, mastodon):
        collector.once(*pipeline.options)

    posted = len(feeds[entry])
    rows = rows_of(record.value for record in pipeline.records("impressions") if record.value)
    assert len(rows) == len({row["post"] for row in rows}) == 2 * posted
    eventually(lambda: worker.metric("window_impressions") == [posted, posted])
    assert worker.metric("blocal") == [0.25, 0.25]
    assert not pipeline.rejected()
