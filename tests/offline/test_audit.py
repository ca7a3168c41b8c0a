import csv
import re
from datetime import UTC, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import feedskew
from monitors.errors import FeedskewError
from offline.audit import imputation, shards
from offline.audit.reach import store_reach
from offline.audit.report.findings import _compared
from offline.output import output
from tests.offline.puppets import DAY_MS, START_MS, Puppets
from tests.support.browser import opened_report
from tests.support.paths import EXAMPLE, EXAMPLE_OPTIONS
from tests.support.processes import assert_refused, run

TRAIT = "side=right"


def rows(table, **where):
    return [row for row in table.to_pylist() if where.items() <= row.items()]


def one(table, **where):
    (row,) = rows(table, **where)
    return row


def report_text(folder):
    page = (folder / "report.html").read_text()
    return page[page.index("<body>") : page.index("<footer>")]


def assert_no_stray_value(folder):
    for text in (report_text(folder), (folder / "comparisons.csv").read_text()):
        assert not re.search(r"\b(nan|NaN|inf|Infinity|None)\b", text)


@pytest.fixture(scope="module")
def inputs():
    return Puppets().tables()


@pytest.fixture(scope="module")
def full(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("audit")
    return feedskew.audit(**inputs, trait=TRAIT, by="liking", out=out), out


def test_the_planted_difference_trend_and_parts_are_recovered(full):
    tables, _ = full
    taste = np.array([1, 0.6, 1.6])[:, None]
    odds = 3 * 1.5 * 1.01 ** np.arange(35) * taste  # three in four posts are from the right
    daily = (odds / (1 + odds)).mean(axis=0)
    gap = one(
        tables["comparisons"], measure="impression_share", feed_b="chronological", segment_a=None
    )
    assert gap["difference"] == pytest.approx(daily.mean() - 0.75, abs=0.015)
    assert gap["p_adjusted"] < 0.05
    truths = {"ranked": np.polyfit(np.arange(35), daily, 1)[0], "chronological": 0}
    for feed, truth in truths.items():
        slope = one(tables["levels"], measure="impression_share_slope", feed=feed, segment=None)
        assert slope["low"] < truth < slope["high"]
        assert slope["high"] - slope["low"] < 0.002
    for feed, ranking in {"ranked": daily.mean() - 0.75, "chronological": 0}.items():
        parts = rows(tables["decomposition"], measure="impression_share", feed=feed)
        assert {part["part"]: part["mean"] for part in parts} == pytest.approx(
            {"network": 0.1, "activity": 0.15, "ranking": ranking, "total": 0.25 + ranking},
            abs=0.015,
        )
        assert sum(part["mean"] for part in parts[:3]) == pytest.approx(parts[3]["mean"])
    correlate = one(tables["correlates"], feed="chronological", measure="blocal", side="positive")
    assert correlate["low"] > 0


def test_levels_and_slopes_are_means_over_viewers_of_monitors_rows(inputs, full):
    tables, _ = full
    given = {name: inputs[name] for name in ("impressions", "accounts", "follows")}
    results = feedskew.measure(**given, trait=TRAIT, step="24h")
    assert tables["windows"] == results.windows
    days = results.viewers.to_pandas().query("feed == 'ranked'")
    days["day"] = (days.window_end - days.window_end.min()).dt.days
    slopes = [np.polyfit(own.day, own.blocal, 1)[0] for _, own in days.groupby("viewer")]
    truths = {"blocal_slope": np.mean(slopes)}
    truths |= days.groupby("viewer")[["blocal", "gini", "gini_follows"]].mean().mean().to_dict()
    for measure, truth in truths.items():
        level = one(tables["levels"], measure=measure, feed="ranked", segment=None)
        assert level["mean"] == pytest.approx(truth, abs=1e-10)
    unfilled = one(tables["imputed_trends"], feed="ranked", method="none")
    assert unfilled["mean"] == pytest.approx(truths["blocal_slope"])
    assert (
        len(
            rows(
                tables["imputed_trends"], filled=one(tables["feeds"], feed="ranked")["missing_days"]
            )
        )
        == 4
    )


def test_the_activity_baseline_is_every_post_of_a_follow_on_a_day_read(inputs, full):
    connection = duckdb.connect()
    for name, table in inputs.items():
        connection.register(name, table)
    everything = connection.sql(
        f"""SELECT posts.time, viewer, author, feed || ' (activity baseline)' AS feed
        FROM (SELECT DISTINCT viewer, feed, time // {DAY_MS} AS day FROM impressions)
        JOIN follows ON follower = viewer
        JOIN posts ON author = followed AND time // {DAY_MS} = day"""
    ).to_arrow_table()
    tables = {name: inputs[name] for name in ("accounts", "follows")}
    expected = feedskew.measure(everything, **tables, trait=TRAIT, step="24h").windows
    assert full[0]["activity_windows"] == expected


def test_reach_and_concentration_count_authors(inputs, full):
    seen = inputs["impressions"].to_pandas().query("feed == 'ranked'")
    seen["day"] = seen.time // DAY_MS
    reach = rows(full[0]["reach"], feed="ranked")
    assert [row["authors"] for row in reach] == seen.groupby("day").author.nunique().tolist()
    assert sum(row["new_authors"] for row in reach) == seen.author.nunique()
    times = seen.author.value_counts().to_numpy()
    found = one(full[0]["concentration"], feed="ranked")
    assert found["gini"] == pytest.approx(abs(times - times[:, None]).mean() / 2 / times.mean())
    assert found["top_1_share"] == pytest.approx(times[:4].sum() / times.sum())


def test_shards_and_row_order_change_nothing(inputs, full, monkeypatch, tmp_path):
    monkeypatch.setattr(shards, "_CELLS_IN_A_SHARD", 60_000)
    order = np.random.default_rng(0).permutation(len(inputs["impressions"]))
    shuffled = inputs | {"impressions": inputs["impressions"].take(order)}
    assert feedskew.audit(**shuffled, trait=TRAIT, by="liking", out=tmp_path) == full[0]
    for name in ("report.html", "windows.csv", "comparisons.csv"):
        assert (tmp_path / name).read_bytes() == (full[1] / name).read_bytes()


def test_the_report_has_every_section_and_its_charts_download(full):
    tables, out = full
    assert_no_stray_value(out)
    assert "puppet-" not in report_text(out)
    with duckdb.connect(out / "results.duckdb", read_only=True) as database:
        assert {name for (name,) in database.sql("SHOW TABLES").fetchall()} == {*tables}
    assert all(map(len, tables.values()))
    with opened_report(out / "report.html") as page:
        assert page.locator("h2").count() == 9
        assert (
            page.locator("figure .main-svg .cartesianlayer").count()
            == page.locator("figure").count()
        )
        chart = page.locator("figure").first
        assert chart.locator(".scatterlayer .trace").first.locator(".point").count() == 12
        saved = {}
        for form in ("SVG", "CSV"):
            with page.expect_download() as download:
                chart.get_by_role("button", name=form).click()
            saved[form] = download.value.path().read_text()
    assert saved["SVG"].startswith("<svg")
    assert "ranked (activity baseline)" in saved["SVG"]
    dots = [row for row in csv.DictReader(saved["CSV"].splitlines()) if row["group"] == "ranked"]
    assert float(dots[0]["mean"]) == pytest.approx(np.mean([float(d["value"]) for d in dots[1:]]))


def test_tiktok_equals_monitor_and_cannot_tell_by_scenario(data, tmp_path):
    tiktok = data / "tiktok"
    given = [tiktok / "impressions.csv", "--accounts", tiktok / "accounts.csv"]
    given += ["--trait", "verified=true"]
    done = run("audit", *given, "--by", "scenario", "--out", tmp_path / "audit")
    assert "Feeds within a segment. Blocal: cannot tell, because" in done.stdout, done.stderr
    assert "p = " in " ".join(done.stdout.split())
    run("monitor", *given, "--step", "24h", "--out", tmp_path / "monitor")
    ours, monitors = ((tmp_path / n / "windows.csv").read_text() for n in ("audit", "monitor"))
    assert ours == monitors
    assert_no_stray_value(tmp_path / "audit")
    tests = pyarrow.csv.read_csv(tmp_path / "audit" / "comparisons.csv")
    assert one(tests, measure="blocal", segment_a="")["test"] == "welch"


def test_other_windows_equal_monitors_and_a_failed_run_keeps_them(tmp_path):
    given = [EXAMPLE / "impressions.csv", *EXAMPLE_OPTIONS, "--step", "1h", "--out"]
    assert run("audit", *given, tmp_path / "audit").returncode == 0
    run("monitor", *given, tmp_path)
    before = {file.name: file.read_bytes() for file in (tmp_path / "audit").iterdir()}
    assert before["windows.csv"] == (tmp_path / "windows.csv").read_bytes()
    assert_refused(run("audit", *given, tmp_path / "audit", "--baseline", "x"), "No feed is named")
    assert {file.name: file.read_bytes() for file in (tmp_path / "audit").iterdir()} == before


def test_days_follow_the_time_zone_through_daylight_saving():
    midnight = datetime(2024, 3, 9, 5, tzinfo=UTC).timestamp()
    hourly = {"time": midnight + 3600 * np.arange(71), "viewer": ["v"] * 71, "author": ["a"] * 71}
    windows = feedskew.audit(hourly, timezone="America/New_York")["windows"]
    assert windows["impressions"].to_pylist() == [24, 23, 24]
    assert [end.hour for end in windows["window_end"].to_pylist()] == [5, 4, 4]


def log(*lines, **columns):
    """Each line is a viewer, a feed, a day, and a letter for each author seen."""
    seen = [
        {"time": START_MS + day * DAY_MS, "viewer": viewer, "feed": feed, "author": author}
        for viewer, feed, day, authors in lines
        for author in authors
    ]
    return pa.table(pa.Table.from_pylist(seen).to_pydict() | columns)


ACCOUNTS = {"account": [*"abcdefuv"], "side": ["right", "left"] * 4}


@pytest.mark.parametrize(
    ("lines", "measure", "reason"),
    [
        ([("u", "x", 0, "abc"), ("v", "y", 0, "abd")], "blocal", "only one viewer"),
        ([(v, f, 0, "abc" + s) for v, s in ("ud", "ve") for f in "xy"], "blocal_slope", "one day"),
        ([(v, f, d, "abc") for v in "uv" for f in "xy" for d in (0, 1)], "blocal", "not vary"),
        (
            [(v, f, d, "az"[d > 0]) for v in "uv" for f in "xy" for d in (0, 1)],
            "blocal",
            "labelled",
        ),
    ],
)
def test_too_little_data_cannot_tell(lines, measure, reason, tmp_path):
    tables = feedskew.audit(log(*lines), accounts=ACCOUNTS, trait=TRAIT, out=tmp_path)
    test = one(tables["comparisons"], measure=measure)
    assert re.match(f"cannot tell, because .*{reason}", test["test"])
    assert (test["low"], test["p_value"], test["p_adjusted"]) == (None, None, None)
    assert one(tables["levels"], measure=measure, feed="x")["low"] is None
    assert_no_stray_value(tmp_path)


def test_equal_depth_takes_the_first_by_position_and_in_network_only_follows():
    seen = log(("u", "x", 0, "aaab"), ("v", "x", 0, "aa"), position=[10, 9, 2, 1, 1, 2])
    depths = feedskew.audit(seen, depth=3)["viewer_depths"]
    assert [(row["viewer"], row["gini"]) for row in depths.to_pylist()] == [
        ("u", pytest.approx(1 / 6))
    ]
    follows = {"follower": ["u"], "followed": ["a"]}
    kept = feedskew.audit(seen, follows=follows, in_network=True)["viewer_days"]
    assert [(row["viewer"], row["impressions"]) for row in kept.to_pylist()] == [("u", 3)]


def test_iterative_filling_follows_the_other_viewers_and_only_inside_a_span():
    truth = np.random.default_rng(0).uniform(0.2, 0.8, (30, 1)) + np.array([0, 0.1, -0.1])
    shares = truth.copy()
    shares[[7, 20], 0] = shares[:2, 2] = np.nan
    truth[:2, 2] = np.nan
    filled = dict(imputation._filled(shares))["iterative"]
    assert filled == pytest.approx(truth, abs=0.01, nan_ok=True)


@pytest.mark.parametrize(("low", "p_value"), [(0.002, 0.02), (-0.002, 0.1)])
def test_a_difference_lost_to_holms_correction_is_explained(low, p_value):
    pair = {"feed_a": "x", "feed_b": "y", "segment_a": None, "segment_b": None}
    pair |= {"difference": 0.009, "low": low, "high": 0.016, "p_value": p_value, "p_adjusted": 0.19}
    text = _compared("blocal", [pair], "feeds")
    assert "no difference is shown" in text
    assert ("after allowing for the other pairs" in text) == (low > 0)


def test_amplification_is_reach_over_the_baselines():
    seen = log(*[(v, "ranked", 0, "ab") for v in "klm"], ("n", "ranked", 0, "b"))
    seen = pa.concat_tables(
        [seen, log(("o", "control", 0, "ab"), *[(v, "control", 0, "b") for v in "pqr"])]
    )
    found = one(
        feedskew.audit(seen, accounts=ACCOUNTS, trait=TRAIT)["amplification"], side="positive"
    )
    assert (found["baseline"], found["reached"], found["amplification"]) == ("control", 0.75, 3)
    assert found["low"] < 3 < found["high"]


@pytest.mark.parametrize(
    ("by", "segments"),
    [
        ("Screen", ["phone", "unknown"]),
        ("side", ["not side=right", "side=right"]),
        ("follows", ["1", "2"]),
        ("rank", ["0 to 2", "3 to 5", "6 to 8", "9 to 11"]),
        ("joined", [f"{20240501 + n} to {20240503 + n}" for n in (0, 3, 6, 9)]),
    ],
)
def test_segments_come_from_impressions_accounts_or_follows(by, segments):
    columns = {"screen": ["phone", None] * 6, "rank": range(12), "joined": 20240501 + np.arange(12)}
    seen = log(("u", "x", 0, "abcdef"), ("v", "x", 0, "abcdef"), **columns)
    follows = {"follower": [*"uvv"], "followed": [*"aab"]}
    tables = feedskew.audit(seen, accounts=ACCOUNTS, trait=TRAIT, follows=follows, by=by)
    pooled = tables["segment_viewer_windows"].filter(pc.field("feed").is_null())
    assert sorted({*pooled["segment"].to_pylist()}) == segments
    assert pc.sum(pooled["impressions"]).as_py() == 12


def test_names_stay_text(tmp_path):
    name = "=</script><img src=x onerror=boom()>\r'\"{}日本"
    lines = [(name + v, f, 0, "abc" + v) for v in "de" for f in (name, "x")]
    seen = log(*lines, **{name: [name] * 16, "odd'": [name, "no"] * 8})
    feedskew.audit(seen, trait=f"odd'= {name}", by=name, name_viewers=True, out=tmp_path)
    with (tmp_path / "comparisons.csv").open(newline="") as file:
        assert next(csv.DictReader(file))["feed_a"] == f"'{name}"
    with opened_report(tmp_path / "report.html") as page:
        assert page.locator("img").count() == 0
        assert page.locator("td", has_text="onerror=boom()").count()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "mood"}, "names no column"),
        ({"in_network": True}, "Add --follows"),
        ({"in_network": True, "follows": {"follower": ["k"], "followed": ["a"]}}, "same ids"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"interval": "z"}, "t or bootstrap"),
        ({"depth": 2.5}, "--depth takes whole numbers"),
        ({"seed": "1"}, "--seed takes whole numbers"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(feedskew.FeedskewError, match=words):
        feedskew.audit(log(("u", "x", 0, "ab")), **options)


def test_follows_and_posts_that_match_nothing_are_reported(tmp_path):
    others = {
        "follows": {"follower": ["k"], "followed": ["a"]},
        "posts": {"time": [0], "author": ["z"]},
    }
    seen = log(("u", "x", 0, "abc"), ("v", "x", 0, "abd"))
    feedskew.audit(
        seen, accounts=ACCOUNTS, trait=TRAIT, interval="bootstrap", out=tmp_path, **others
    )
    assert "Check that the follows use the same ids" in report_text(tmp_path)
    assert_no_stray_value(tmp_path)


def test_authors_are_counted_in_less_memory_than_all_of_them_take(monkeypatch):
    monkeypatch.setattr("offline.output._MEMORY_LIMIT", "40MB")
    part = "SELECT 'ranked' AS feed, 0 AS day, hash(range) AS author_key FROM range({}, {})".format
    queries = [part(start, start + 60_000) for start in range(0, 1_500_000, 60_000)]
    with output(None) as results:
        results.database.execute("ATTACH ':memory:' AS work")
        results.add("viewer_days", "SELECT DATE '1970-01-01' AS day, 'ranked' feed, 1 impressions")
        store_reach(results, shards.Shards(queries, None))
        assert results.fetch("SELECT authors FROM reach")[0].to_pylist() == [1_500_000]


def test_running_out_of_memory_is_not_blamed_on_the_out_folder(monkeypatch):
    monkeypatch.setattr("offline.output._MEMORY_LIMIT", "10MB")
    with pytest.raises(FeedskewError, match="ran out of memory") as caught, output(None) as results:
        results.fetch("SELECT list(range) FROM range(10_000_000)")
    assert "SET " not in str(caught.value)
