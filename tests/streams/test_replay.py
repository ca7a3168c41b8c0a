"""History through a real broker and real workers."""

import json

import pytest
from kafka import TopicPartition

import feedskew
from deploy.local_kafka import free_port
from tests.support import traffic
from tests.support.paths import EXAMPLE, EXAMPLE_OPTIONS
from tests.support.processes import (
    assert_promtool_accepts,
    assert_refused,
    eventually,
    prometheus,
    run,
)
from tests.support.rows import assert_same_rows, read_csv

IMPRESSIONS = EXAMPLE / "impressions.csv"
EXPECTED = read_csv(EXAMPLE / "expected-windows.csv")
EXAMPLE_END_MS = 1_714_564_800_000
TIKTOK_END_MS = 1_738_735_200_000


@pytest.mark.parametrize("wire", ["arrow", "pages", "json"])
def test_the_tiktok_log_reaches_prometheus(data, prometheus_tools, pipeline, tmp_path, wire):
    folder = data / "tiktok"
    worker = pipeline.worker("--accounts", folder / "accounts.csv", "--trait", "verified=true")
    with prometheus(tmp_path, [worker.address]) as query:
        pipeline.replay(folder / "impressions.csv", "--wire", wire)

        rows, expected = (
            pipeline.windows_through(TIKTOK_END_MS),
            read_csv(folder / "expected-windows.csv"),
        )
        assert len(rows) == 587
        assert_same_rows(rows, expected, ["trait"])
        assert_promtool_accepts(worker.get("/metrics")[1])
        assert worker.metric("impressions_total", outcome="no_author") == [767]

        eventually(
            lambda: query(f"feedskew_window_end_timestamp_seconds == {TIKTOK_END_MS // 1000}")
        )
        series = query('feedskew_blocal{trait="verified=true"}')
        blocal = {one["metric"]["feed"]: float(one["value"][1]) for one in series}
        assert blocal == pytest.approx(
            {row["feed"]: row["blocal"] for row in expected[-2:]}, abs=2e-12
        )


def test_a_paced_replay_with_an_archive_and_a_restart(pipeline, tmp_path):
    options = [*EXAMPLE_OPTIONS, "--archive", tmp_path / "archive", "--watch", "bob"]
    worker = pipeline.worker(*options).ready()
    pipeline.replay(IMPRESSIONS, "--speed", 3600)
    assert_same_rows(pipeline.windows_through(EXAMPLE_END_MS), EXPECTED, ["trait"])
    assert worker.metric("watched_gini_follows", viewer="bob") == [0.666666666667]

    logs = [TopicPartition(pipeline.topic("impressions"), number) for number in range(4)]
    records, admin = pipeline.records("impressions"), pipeline.admin()

    def committed():
        offsets = admin.list_group_offsets({pipeline.name: logs})[pipeline.name]
        return sum(offsets[log].offset for log in logs)

    eventually(lambda: committed() == len(records))
    assert worker.stop().returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["archive"]

    run("monitor", tmp_path / "archive", *EXAMPLE_OPTIONS, "--out", tmp_path / "out")
    assert_same_rows(read_csv(tmp_path / "out" / "windows.csv"), EXPECTED, ["trait"])
    assert len([*tmp_path.glob("archive/windows/2024-05-01/*.parquet")]) == 3
    assert pipeline.worker(*options).ready().metric("blocal") == [-0.4, -0.4]
    assert len(pipeline.records("windows")) == len(EXPECTED)


def test_labels_on_impressions_and_feeds_built_before_sending(pipeline, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("at,viewer,author,arm,party\n1,v,a,x,R\n2,v,b,x,D\n3,v,a,x,D\n4,w,a,y,R\n")
    pipeline.replay(path, "--column", "time=at", "--feed", "arm", "--wire", "pages")
    pipeline.worker("--trait", "party=R", "--prevalence", 0.25)
    options = {"trait": "party=R", "prevalence": 0.25, "columns": {"time": "at"}, "feed": "arm"}
    assert_same_rows(pipeline.windows_through(3_600_000), feedskew.measure(path, **options).windows)


def test_a_used_pipeline_takes_no_more(pipeline, tmp_path):
    broken = tmp_path / "broken.csv"
    broken.write_text(IMPRESSIONS.read_text().replace("cat", ""))
    assert_refused(run("replay", broken, *pipeline.options), "line 12")
    pipeline.replay(IMPRESSIONS)
    assert_refused(run("replay", IMPRESSIONS, *pipeline.options), "has had a replay", "--pipeline")

    stray = {"time": EXAMPLE_END_MS, "viewer": "ann", "author": "a"}
    pipeline.producer().send(pipeline.topic("impressions"), traffic.value([stray]), b"ann").get()
    pipeline.worker(*EXAMPLE_OPTIONS)
    assert_same_rows(pipeline.windows_through(EXAMPLE_END_MS), EXPECTED, ["trait"])
    assert [entry["reason"] for entry in eventually(pipeline.rejected)] == ["replay_over"]


def test_workers_share_the_viewers_and_one_exports_the_windows(pipeline):
    workers = [pipeline.worker(*EXAMPLE_OPTIONS), pipeline.worker(*EXAMPLE_OPTIONS)]
    eventually(
        lambda: (
            [len(worker.metric("state_bytes")) for worker in workers] in ([1, 3], [2, 2], [3, 1])
        )
    )
    pipeline.replay(IMPRESSIONS)
    pipeline.windows_through(EXAMPLE_END_MS)
    assert sorted(len(worker.metric("blocal")) for worker in workers) == [0, 2]

    answers = sorted(worker.get("/viewer?id=ann") for worker in workers)
    (found, mine), (elsewhere, theirs) = [(status, json.loads(body)) for status, body in answers]
    assert (found, elsewhere) == (200, 404)
    assert mine["partition"] == theirs["partition"] == traffic.home("ann", 4)
    (row,) = mine["rows"]
    assert (row["window_end"], row["blocal"]) == ("2024-05-01T12:00:00Z", -0.4)


@pytest.mark.parametrize("command", [["replay", IMPRESSIONS], ["worker"]])
def test_an_unreachable_broker(command):
    address = f"127.0.0.1:{free_port()}"
    done = run(*command, "--kafka", address)
    assert_refused(done, f"Cannot reach Kafka at {address}")
    assert done.stderr.count("\n") == 1
