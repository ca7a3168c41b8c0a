"""Live pipelines on a real broker: the clock, bad records, misuse and lost records."""

import json
import signal
import time

import pyarrow.csv
import pytest
from kafka import TopicPartition

from deploy.local_kafka import LocalKafka
from tests.support import traffic
from tests.support.paths import EXAMPLE
from tests.support.pipelines import PipelineUnderTest
from tests.support.processes import assert_refused, eventually, run

QUICK = ["--window", "6s", "--step", "1s", "--grace", "1s"]


def now_ms():
    return round(time.time() * 1000)


def send(pipeline, producer, viewer="ann", partition=None, **fields):
    row = {"time": now_ms(), "viewer": viewer, "author": "a"} | fields
    topic, key = pipeline.topic("impressions"), viewer.encode()
    producer.send(topic, traffic.value([row]), key, partition=partition).get()
    return row


def test_every_codec_is_read_and_a_feed_that_goes_silent_loses_its_series(pipeline):
    worker = pipeline.worker(*QUICK).ready()
    codecs = [None, "gzip", "snappy", "lz4", "zstd"]
    for producer in [pipeline.producer(compression_type=codec) for codec in codecs]:
        send(pipeline, producer, padding="compressible " * 100)
    eventually(lambda: worker.metric("window_impressions") == [len(codecs)])
    eventually(lambda: not worker.metric("window_impressions"))
    assert worker.get("/healthz")[0] == 200
    assert_refused(run("replay", EXAMPLE / "impressions.csv", *pipeline.options), "is live")


def test_rejected_records_keep_their_bytes_origin_and_reason(pipeline):
    worker = pipeline.worker().ready()
    producer, home = (
        pipeline.producer(compression_type="gzip", max_request_size=2**25),
        traffic.home("ann", 4),
    )
    producer.send(pipeline.topic("impressions"), b"private {", partition=home).get()
    sent = {
        "expired": send(pipeline, producer, time=now_ms() - 2 * 86_400_000),
        "future": send(pipeline, producer, time=now_ms() + 3_600_000),
        "oversized": send(pipeline, producer, text="x" * (9 << 20)),
        "misplaced": send(pipeline, producer, partition=(home + 1) % 4),
    }
    send(pipeline, producer)

    eventually(lambda: len(pipeline.rejected()) == 5)
    log = {(str(r.partition), str(r.offset)): r.value for r in pipeline.records("impressions")}
    for entry in pipeline.rejected():
        assert log[entry["partition"], entry["offset"]] == entry["value"]
        if entry["reason"] != "malformed":
            assert json.loads(entry["value"]) == sent[entry["reason"]]
    for outcome in ("counted", "malformed", *sent):
        eventually(lambda o=outcome: worker.metric("impressions_total", outcome=o) == [1])
    assert "partitioner=murmur2_random" in worker.log
    assert "feedskew replay" in worker.log
    assert "private" not in worker.log


def test_other_settings_are_refused(pipeline):
    pipeline.worker("--trait", "party=R").ready()
    other = pipeline.worker("--trait", "party=D", "--step", "30m").ended()
    assert_refused(other, "--step is 1h there and 30m here", "party=R there and party=D here")
    assert_refused(pipeline.worker("--trait", "party=R", "--partitions", 2).ended(), "has 4")


def test_added_partitions_stop_the_pipeline(pipeline):
    worker = pipeline.worker(*QUICK).ready()
    send(pipeline, pipeline.producer())
    eventually(pipeline.windows)
    pipeline.admin().create_partitions({pipeline.topic("impressions"): 8})
    for ended in (worker.ended(), pipeline.worker(*QUICK).ended()):
        assert_refused(ended, "began with 4 partitions and now has 8", "--pipeline")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, "message.timestamp.type=LogAppendTime"),
        ({"message.timestamp.type": "LogAppendTime", "retention.ms": "60000"}, "retention.ms"),
    ],
)
def test_an_existing_topic_is_checked(pipeline, config, words):
    pipeline.admin().create_topics({pipeline.topic("impressions"): {"configs": config}})
    assert_refused(pipeline.worker().ended(), words)


def test_a_rolling_restart_brings_in_new_labels(pipeline, tmp_path):
    def worker(version):
        pyarrow.csv.write_csv(traffic.accounts_table(version), tmp_path / f"{version}.csv")
        return pipeline.worker(*QUICK, "--trait", "red=yes", "--accounts", f"{version}.csv")

    old, producer = worker(0).ready(), pipeline.producer()
    send(pipeline, producer, author=traffic.AUTHORS[0])
    eventually(lambda: old.metric("prevalence") == [0.4])
    new = worker(1)
    eventually(lambda: old.metric("label_versions") + new.metric("label_versions") == [2])
    assert "different accounts or follows" in old.log + new.log
    row = send(pipeline, producer, author=traffic.AUTHORS[3], feed="during")
    time.sleep(4)
    assert pipeline.published_through() * 1000 <= row["time"]

    old.stop()
    rows = pipeline.windows_through(row["time"] + 7000, step_ms=1000)
    assert [row["blocal"] for row in rows if row["feed"] == "during"] == [-0.3] * 6
    assert new.metric("label_versions") == [1]


def test_a_slow_rebalance_is_not_followed_by_others(pipeline):
    workers = waiting, slow, leaving = [pipeline.worker(*QUICK) for _ in range(3)]
    for worker in workers:
        worker.ready()
    send(pipeline, pipeline.producer())
    pipeline.windows_through(now_ms(), step_ms=1000)
    before = waiting.log.count("Holding")

    slow.process.send_signal(signal.SIGSTOP)
    leaving.process.terminate()
    time.sleep(4)  # in which the one that waits would commit its offsets
    slow.process.send_signal(signal.SIGCONT)
    pipeline.windows_through(now_ms() + 3000, step_ms=1000)
    assert waiting.log.count("Holding") == before + 1


def test_windows_that_need_deleted_records_are_never_published(pipeline):
    options = ["--window", "1h", "--step", "1s", "--grace", "1s", "--partitions", 1]
    worker, producer = pipeline.worker(*options).ready(), pipeline.producer()
    send(pipeline, producer)
    eventually(pipeline.windows)
    worker.stop()
    before = pipeline.windows()
    send(pipeline, producer, "bob")
    end = len(pipeline.records("impressions"))
    pipeline.admin().delete_records({TopicPartition(pipeline.topic("impressions"), 0): end - 1})

    assert_refused(pipeline.worker(*options).ended(), "records were deleted", "--skip-lost")
    worker = pipeline.worker(*options, "--skip-lost").ready()
    assert pipeline.windows_through(now_ms(), step_ms=1000) == before
    assert "The next window to be published ends at" in worker.log
    worker.stop()
    assert pipeline.worker(*options).ready().metric("state_viewers") == [1]


def test_viewers_are_looked_up_only_on_loopback_or_with_the_token(pipeline):
    # With a grace, the window that is filling just after the hour is the one before.
    options = ["--trait", "party=R", "--prevalence", 0.4, "--grace", "0s"]
    worker, producer = pipeline.worker(*options).ready(), pipeline.producer()
    for viewer, parties in {"even": "RD", "red": "RR", "blue": "DD"}.items():
        for author, party in enumerate(parties):
            send(pipeline, producer, viewer, author=author, party=party)
    eventually(lambda: sum(worker.metric("state_impressions")) == 6)

    def skewed(worker, **headers):
        status, body = worker.get("/skewed?feed=default&limit=2", **headers)
        return [row["viewer"] for row in json.loads(body)["rows"]] if status == 200 else status

    eventually(lambda: skewed(worker) == ["red", "blue"])
    assert skewed(worker, Host="elsewhere.example") == 403
    assert worker.get("/viewer?id=nobody")[0] == 404
    worker.stop()
    worker = pipeline.worker(*options, env={"FEEDSKEW_TOKEN": "sesame"}).ready()
    assert skewed(worker) == skewed(worker, Authorization="Bearer wrong") == 401
    assert skewed(worker, Authorization="Bearer sesame") == ["red", "blue"]
    assert "sesame" not in worker.log


def test_health_fails_while_the_broker_is_away_and_the_worker_still_stops(java, tmp_path):
    with (
        LocalKafka(tmp_path / "kafka") as broker,
        PipelineUnderTest(broker.address, tmp_path) as pipeline,
    ):
        worker = pipeline.worker(*QUICK).ready()
        send(pipeline, pipeline.producer())
        eventually(pipeline.windows)
        broker.process.kill()
        eventually(lambda: worker.get("/healthz")[0] == worker.get("/readyz")[0] == 503)
        worker.process.terminate()
        assert worker.process.wait(20) == 0
        assert "Traceback" not in worker.log
