"""`feedskew experiment` as users run it: its page in a browser, and its feeds through Kafka."""

from datetime import UTC, datetime, time, timedelta

import duckdb
import pytest

from tests.support import archives
from tests.support.browser import opened_report
from tests.support.paths import SHARED_DATA
from tests.support.processes import run
from tests.support.rows import assert_same_rows

DAY_MS = 86_400_000


def test_a_drawn_grid_makes_a_report(tmp_path):
    tables = archives.archive()
    tables["posts"] = tables["posts"].drop(columns="repost_of")
    options = [*archives.as_options(tables, tmp_path), "--rho", "0,0.1"]
    done = run("experiment", *options, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "Left out nmf, logistic, ncf, wide-deep, which need reposts" in done.stdout
    with opened_report(tmp_path / "out" / "report.html") as page:
        text = page.inner_text("body")
        for words in ("Prevalence 0.05", "Blocal against rho", "Bias against utility", "Tests"):
            assert words in text
        assert page.locator(".js-plotly-plot").count() >= 3 * 8


@pytest.fixture
def tables(tmp_path):
    """The senators where they are at hand, else a made-up archive."""
    if (senate := SHARED_DATA / "senate").is_dir():
        return [f"--{name}={senate / name}.csv" for name in ("posts", "follows", "accounts")]
    return archives.as_options(archives.archive(), tmp_path)


def test_its_feeds_give_a_worker_the_same_measures(tables, pipeline, tmp_path):
    labels = [*tables[1:], "--trait", "party=R"]
    grid = ["--rankers", "random,popularity,calibrated", "--lengths", 10]
    done = run("experiment", tables[0], *labels, *grid, *pipeline.options, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    with duckdb.connect(tmp_path / "results.duckdb", read_only=True) as database:
        days = database.sql("SELECT * EXCLUDE length FROM days").to_arrow_table().to_pylist()
    for row in days:
        row["window_end"] = datetime.combine(row.pop("day") + timedelta(1), time(), UTC)
        row["feed"] = row.pop("ranker")
    assert {row["feed"] for row in days} == {"random", "popularity", "calibrated"}

    pipeline.worker(*labels, "--window", "24h", "--step", "24h")
    end_ms = 1000 * int(max(row["window_end"] for row in days).timestamp())
    assert_same_rows(pipeline.windows_through(end_ms, DAY_MS), days)
