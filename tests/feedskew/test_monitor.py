"""`feedskew monitor` and `feedskew demo`, run as users run them."""

import csv
import json
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from tests.support.paths import EXAMPLE, EXAMPLE_OPTIONS
from tests.support.processes import Serving, assert_refused, eventually, run
from tests.support.rows import assert_same_rows, read_csv

IMPRESSIONS = EXAMPLE / "impressions.csv"
EXPECTED = read_csv(EXAMPLE / "expected-windows.csv")
LINES = [json.dumps(row) + "\n" for row in csv.DictReader(IMPRESSIONS.read_text().splitlines())]


def assert_is_the_example(folder):
    assert_same_rows(read_csv(folder / "windows.csv"), EXPECTED, ["trait"])


def test_the_tiktok_log(data, tmp_path):
    folder = data / "tiktok"
    options = ["--accounts", folder / "accounts.csv", "--trait", "verified=true"]
    done = run("monitor", folder / "impressions.csv", *options, "--out", tmp_path)

    rows = read_csv(tmp_path / "windows.csv")
    assert len(rows) == 587
    assert_same_rows(rows, read_csv(folder / "expected-windows.csv"), ["trait"])
    for words in ("42,434", "767 without an author", "1,321 promoted", "relative to those"):
        assert words in done.stdout


def test_viewer_rows_and_settings_from_a_file_and_the_environment(tmp_path):
    config = tmp_path / "feedskew.toml"
    config.write_text('trait = "party=R"\nwindow = "5h"\nper-viewer = true\nkafka = "unused:1"')
    tables = {f"FEEDSKEW_{n.upper()}": str(EXAMPLE / f"{n}.csv") for n in ("accounts", "follows")}
    run("monitor", IMPRESSIONS, "--config", config, "--window", "2h", env=tables, cwd=tmp_path)

    assert_is_the_example(tmp_path / "feedskew-out")
    first = pq.read_table(tmp_path / "feedskew-out" / "viewers.parquet").to_pylist()[0]
    assert (first["viewer"], first["authors"], first["gini_follows"]) == ("ann", 3, 0.5)


def test_standard_input(tmp_path):
    done = run("monitor", "-", *EXAMPLE_OPTIONS, "--out", tmp_path, stdin="\n".join(LINES).strip())
    assert done.returncode == 0, done.stderr
    assert_is_the_example(tmp_path)


def test_bad_lines_on_standard_input_are_kept_and_spoil_nothing(tmp_path):
    bad = [
        "{oops\n",
        LINES[0].replace("2024", "2150"),
        LINES[0].replace("2024", "2023"),
        "x" * 10**7 + "\n",
    ]
    stdin = "".join([*LINES[:3], *bad, *LINES[3:]])
    done = run("monitor", "-", *EXAMPLE_OPTIONS, "--out", tmp_path, stdin=stdin)

    assert_refused(done, "line 4", "history belongs in a file")
    assert_is_the_example(tmp_path)
    kept = [json.loads(line) for line in (tmp_path / "rejected.jsonl").read_text().splitlines()]
    assert [(entry["line"], entry["reason"]) for entry in kept] == [
        *enumerate(["malformed", "future", "expired", "oversized"], 4)
    ]
    assert kept[0]["record"] == "{oops"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_stream_is_served_as_it_comes_and_keeps_its_windows_when_stopped(tmp_path, ending):
    arguments = ["monitor", "-", *EXAMPLE_OPTIONS, "--serve", "--out", "."]
    with Serving(tmp_path, *arguments, stdin=subprocess.PIPE) as monitor, monitor.process.stdin:
        monitor.process.stdin.write("".join(LINES[:11]).encode())
        monitor.process.stdin.flush()
        assert eventually(lambda: monitor.metric("blocal")) == [EXPECTED[0]["blocal"]]
        eventually(lambda: read_csv(tmp_path / "windows.csv"))
        monitor.process.send_signal(ending)
        assert monitor.ended().returncode == 0
    assert_same_rows(read_csv(tmp_path / "windows.csv"), EXPECTED[:1], ["trait"])


def test_a_paced_file_shows_each_window_in_turn(tmp_path):
    arguments = ["monitor", IMPRESSIONS, *EXAMPLE_OPTIONS, "--serve", "--speed", 1800, "--out", "."]
    with Serving(tmp_path, *arguments) as monitor:
        for row in (EXPECTED[0], EXPECTED[3]):
            eventually(lambda row=row: monitor.metric("blocal", feed="ranked") == [row["blocal"]])
        eventually(lambda: "Still serving" in monitor.log)
        taken = run("demo", "--listen", monitor.address, "--out", tmp_path / "demo")
        assert_refused(taken, "Cannot listen", "--listen")
        assert monitor.stop().returncode == 0
    assert_is_the_example(tmp_path)


def test_names_stay_text(tmp_path):
    feeds = ["=1+1", '[red]"a",\nb', "\x1b[2J世界"]
    lines = [json.dumps({"time": 0, "viewer": "v", "author": "a", "feed": feed}) for feed in feeds]
    done = run("monitor", "-", "--out", tmp_path, stdin="\n".join(lines))
    assert {row["feed"] for row in read_csv(tmp_path / "windows.csv")} == {"'=1+1", *feeds[1:]}
    assert "[red]" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_failed_run_leaves_earlier_results_whole(tmp_path):
    out, strangers = tmp_path / "out", tmp_path / "strangers.csv"
    run("monitor", IMPRESSIONS, *EXAMPLE_OPTIONS, "--out", out)
    strangers.write_text("account,party\n@a,R\n@b,D\n")
    done = run("monitor", IMPRESSIONS, "--trait", "party=R", "--accounts", strangers, "--out", out)
    assert_refused(done, "No author", "@a")
    assert sorted(path.name for path in out.iterdir()) == ["alerts.csv", "windows.csv"]
    assert_is_the_example(out)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.csv"], "no data file at absent.csv"),
        ([EXAMPLE / "follows.csv"], "no column 'time'"),
        ([IMPRESSIONS, "--speed", "0"], "--speed"),
        ([IMPRESSIONS, "--column", "user=viewer"], "feedskew's name first"),
        ([IMPRESSIONS, "--config", "typo.toml"], "unknown key 'windo'"),
        ([IMPRESSIONS, "--out", "typo.toml"], "Cannot write"),
    ],
)
def test_mistakes_get_one_message(tmp_path, arguments, words):
    (tmp_path / "typo.toml").write_text('windo = "2h"')
    done = run("monitor", *arguments, cwd=tmp_path)
    assert_refused(done, words)
    assert done.stderr.count("\n") == 1


def test_the_demo_shows_the_ranker_change_and_repeats(tmp_path):
    for folder in ("a", "b"):
        assert run("demo", "--no-serve", "--out", tmp_path / folder).returncode == 0
    rows = read_csv(tmp_path / "a" / "windows.csv")
    assert rows == read_csv(tmp_path / "b" / "windows.csv")

    def change(feed):
        series = [row["blocal"] for row in rows if row["feed"] == feed]
        return series[-1] - series[48]

    assert change("ranked") > 0.1
    assert abs(change("chronological")) < 0.02


def test_help_loads_no_heavy_library():
    code = "import sys, feedskew.cli; print({'numba', 'pyarrow', 'duckdb'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
