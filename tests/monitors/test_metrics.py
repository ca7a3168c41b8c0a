from prometheus_client import CollectorRegistry, generate_latest

from feedskew.history_run import HistoryRun
from feedskew.plan import Plan
from monitors.metrics import WINDOW_COLUMNS, StatusCollector
from tests.support.paths import EXAMPLE
from tests.support.processes import assert_promtool_accepts, samples

ODD_FEED = 'a "feed"\\\n<script>'
SEEN = {
    "time": [0, 0, 0, 0, 0, 0, 0],
    "viewer": ["ann", "ann", "ann", "ann", "bob", "bob", "cat"],
    "author": [*"aaab", *"bc", "c"],
    "party": [*"RRRD", *"DD", "D"],
    "feed": [ODD_FEED] * 7,
}


def scrape(impressions, watch=(), **options):
    run = HistoryRun(impressions, Plan(trait="party=R", **options), watch=watch)
    registry = CollectorRegistry()
    registry.register(StatusCollector(lambda: run.monitor.status))
    published = [part for part in run if part]
    return generate_latest(registry).decode(), published[-1].windows.to_pylist()


def test_every_column_of_the_latest_window_is_a_gauge(prometheus_tools):
    tables = {name: EXAMPLE / f"{name}.csv" for name in ("accounts", "follows")}
    text, rows = scrape(EXAMPLE / "impressions.csv", ["bob"], window="2h", **tables)
    assert_promtool_accepts(text)
    assert {*rows[-1]} == {"window_end", "feed", "trait", *WINDOW_COLUMNS}
    for row in rows[-2:]:
        for column in WINDOW_COLUMNS:
            name = "feedskew_" + {"impressions": "window_impressions"}.get(column, column)
            wanted = [] if row[column] is None else [row[column]]
            assert samples(text, name, feed=row["feed"], trait="party=R") == wanted
    assert samples(text, "feedskew_impressions_total", outcome="promoted") == [1]
    assert samples(text, "feedskew_window_end_timestamp_seconds") == [1714564800]


def test_buckets_include_their_upper_edge(prometheus_tools):
    text, _ = scrape(SEEN, prevalence=0.2)
    assert_promtool_accepts(text)

    def at_most(measure, *edges):
        name = f"feedskew_{measure}_distribution_bucket"
        return [samples(text, name, feed=ODD_FEED, le=edge)[0] for edge in edges]

    assert at_most("blocal", "-0.25", "-0.2", "0.25", "0.3", "+Inf") == [0, 2, 2, 3, 3]
    assert at_most("gini", "0.0", "0.2", "0.25") == [2, 2, 3]


def test_without_prevalence_the_author_share_takes_blocals_place():
    text, _ = scrape(SEEN)
    assert "feedskew_blocal" not in text
    assert samples(text, "feedskew_author_share_distribution_bucket", le="0.45") == [2]


def test_only_watched_viewers_get_series():
    text, _ = scrape(SEEN, ["ann", "nobody"], prevalence=0.2)
    assert samples(text, "feedskew_watched_blocal", viewer="ann") == [0.3]
    assert "bob" not in text


def test_a_silent_feed_loses_its_series():
    seen = SEEN | {"time": [0] * 6 + [86_400], "feed": ["old"] * 6 + ["new"]}
    text, _ = scrape(seen, ["ann"])
    assert samples(text, "feedskew_viewers") == samples(text, "feedskew_viewers", feed="new") == [1]
    assert "old" not in text
