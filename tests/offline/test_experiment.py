"""The experiment against feeds rebuilt with pandas, and against the monitor."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import feedskew
from feedskew import FeedskewError
from feedskew.experimenting import experiment
from offline.experiment import run
from replay.feeds import archive as sessions
from replay.feeds import archive_posts
from tests.support import archives

ZONE = "America/New_York"
RANKERS = ["chronological", "random", "popularity", "minimize-rho", "calibrated", "column:quality"]
OPTIONS = {"trait": "party=R", "rankers": RANKERS, "lengths": [5, 20, "all"], "timezone": ZONE}


@pytest.fixture(scope="module")
def tables():
    return archives.archive()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("experiment")


@pytest.fixture(scope="module")
def found(tables, folder):
    return experiment(**tables, **OPTIONS, out=folder, save=folder)


@pytest.fixture(scope="module")
def shown(found, folder):
    seen = pd.read_parquet(folder / "impressions.parquet")
    return seen.assign(day=seen.time.dt.tz_convert(ZONE).dt.date)


def candidates(tables, zone=ZONE, every_day=False, least=10):
    posts = tables["posts"].assign(day=tables["posts"].time.dt.tz_convert(zone).dt.date)
    follows = tables["follows"].drop_duplicates().query("follower != followed")
    rows = follows.set_axis(["viewer", "author"], axis=1).merge(posts)
    if not every_day:
        rows = rows.merge(
            posts[["author", "day"]].drop_duplicates().rename(columns={"author": "viewer"})
        )
    return rows[rows.groupby(["viewer", "day"]).post.transform("size") >= least]


def first(rows, column, length):
    ordered = rows.sort_values([column, "time"], ascending=False)
    return ordered.groupby(["viewer", "day"]).head(length)


def pages(rows):
    return rows.groupby(["viewer", "day"]).author.agg(list).to_dict()


def row_of(table, **key):
    (row,) = (row for row in table.to_pylist() if key.items() <= row.items())
    return row


@pytest.mark.parametrize(
    ("ranker", "column"),
    [("chronological", "time"), ("popularity", "reposts"), ("column:quality", "quality")],
)
def test_feeds_are_the_days_posts_by_follows_in_order(tables, shown, ranker, column):
    for name, length in {"5": 5, "20": 20, "all": 10_000}.items():
        expected = first(candidates(tables).assign(key=lambda rows: rows[column]), "key", length)
        assert pages(shown[shown.feed == f"{ranker}/{name}"]) == pages(expected)


def test_which_sessions_there_are(tables):
    for every_day, least in [(False, 10), (True, 10), (True, 80)]:
        options = OPTIONS | {"rankers": "random", "every_day": every_day, "min_candidates": least}
        row = row_of(experiment(**tables, **options).results, length="all")
        expected = candidates(tables, ZONE, every_day, least)
        assert (row["sessions"], row["impressions"]) == (len(pages(expected)), len(expected))


def viewer_days(tables, folder, **labels):
    labels = labels or {"accounts": tables["accounts"], "trait": "party=R"}
    options = {"follows": tables["follows"], "window": "24h", "step": "24h", **labels}
    days = feedskew.measure(folder / "impressions.parquet", **options).viewers.to_pandas()
    return days.assign(
        abs_blocal=days.blocal.abs(),
        illusion_share=days.illusion.astype(float),
        feed_effect=days.author_share - days.follow_share,
        network_blocal=days.follow_share - days.author_share + days.blocal,
    )


def test_results_are_means_over_viewers_of_what_the_monitor_measures(tables, found, folder):
    days = viewer_days(tables, folder)
    assert len(found.results) == days.feed.nunique() == 18
    for row in found.results.to_pylist():
        own = days[days.feed == f"{row['ranker']}/{row['length']}"]
        assert (row["viewers"], row["impressions"]) == (own.viewer.nunique(), own.impressions.sum())
        by_day = own.groupby("window_end").illusion_share.sum()
        assert row["illusion_viewers"] == pytest.approx(by_day.mean())
        for measure in {name.removesuffix("_se") for name in row if name.endswith("_se")} - {
            "ndcg"
        }:
            means = own.groupby("viewer")[measure].mean()
            assert row[measure] == pytest.approx(means.mean(), abs=1e-11)
            assert row[f"{measure}_se"] == pytest.approx(means.sem(), abs=1e-11)


def test_ndcg_takes_its_gains_from_the_base_ranker(tables, found):
    def dcg(column):
        top = first(candidates(tables).assign(key=lambda rows: rows[column]), "key", 5)
        discount = np.log2(top.groupby(["viewer", "day"]).cumcount() + 2)
        return (np.log1p(top.reposts) / discount).groupby([top.viewer, top.day]).sum()

    expected = (dcg("time") / dcg("reposts")).groupby("viewer").mean().mean()
    assert row_of(found.results, ranker="chronological", length="5")["ndcg"] == pytest.approx(
        expected
    )
    assert row_of(found.results, ranker="popularity", length="5")["ndcg"] == 1


@pytest.mark.parametrize(("a", "b"), [("random/5", "calibrated/5"), ("random/5", "random/all")])
def test_tests_are_paired_over_viewers(tables, found, folder, a, b):
    means = viewer_days(tables, folder).groupby(["feed", "viewer"]).abs_blocal.mean()
    names = ["ranker_a", "length_a", "ranker_b", "length_b"]
    key = dict(zip(names, f"{a}/{b}".split("/"), strict=True))
    row = row_of(found.comparisons, measure="abs_blocal", **key)
    expected = stats.ttest_rel(means[a], means[b])
    assert (row["test"], row["df"]) == ("paired", 11)
    assert row["p_value"] == pytest.approx(expected.pvalue)
    assert row["p_adjusted"] > row["p_value"]


def test_the_files_hold_the_results(found, folder):
    written = pd.read_csv(folder / "results.csv")
    assert [*written.columns[:5]] == ["ranker", "length", "prevalence", "rho", "ndcg"]
    assert written.blocal.tolist() == pytest.approx(found.results["blocal"].to_pylist())
    with duckdb.connect(folder / "results.duckdb", read_only=True) as database:
        assert database.sql("SHOW TABLES").fetchall() == [("comparisons",), ("days",), ("results",)]


def test_row_order_repeats_batches_and_threads_change_nothing(tables, found, monkeypatch):
    monkeypatch.setattr(run, "BATCH_CANDIDATES", 500)
    monkeypatch.setattr(run, "THREADS", 3)
    monkeypatch.setattr(sessions, "_CANDIDATES_AT_ONCE", 1200)
    jumbled = {
        name: pd.concat([own, own[:7]]).sample(frac=1, random_state=1)
        for name, own in tables.items()
    }
    again = experiment(**jumbled, **OPTIONS)
    assert again.results.equals(found.results)
    assert "Left out 7 rows of the posts as repeats." in again.notices


def test_posts_of_one_moment_fall_the_same_way_in_any_row_order(tables, monkeypatch):
    monkeypatch.setattr(archive_posts, "_ENOUGH_POSTS", 1)
    posts = tables["posts"].assign(time=tables["posts"].time.dt.floor("D")).drop(columns="post")
    options = tables | OPTIONS | {"rankers": "chronological,random"}
    one, other = (experiment(**options | {"posts": own}) for own in (posts, posts[::-1]))
    assert one.results.equals(other.results)
    assert not experiment(**options | {"posts": posts, "seed": 1}).results.equals(one.results)


def test_a_drawn_trait_reaches_each_rho_up_to_the_ceiling(tables, tmp_path):
    options = {"rankers": "popularity,calibrated", "lengths": 5, "prevalence": [0.1, 0.5]}
    drawn = experiment(**tables, **options, rho="0.2,0.98,0.99", save=tmp_path)
    assert drawn.results["rho_target"].to_pylist() == [0.2, 0.98] * 4
    assert sum("rho of at most" in notice for notice in drawn.notices) == 2
    accounts = pd.read_parquet(tmp_path / "accounts.parquet")
    traits = drawn.results["trait"].unique().to_pylist()
    days = viewer_days(tables, tmp_path, accounts=accounts, trait=traits)
    for row in drawn.results.to_pylist():
        labels = accounts[column := row["trait"].removesuffix("=true")]
        assert (labels.mean(), labels.corr(accounts.followers)) == pytest.approx(
            (row["prevalence"], row["rho"])
        )
        if row["rho_target"] == 0.2:
            assert row["rho"] == pytest.approx(0.2, abs=0.1)
        else:
            assert accounts.followers[labels].min() >= accounts.followers[~labels].max()
        feed = "popularity" if row["ranker"] == "popularity" else f"calibrated/{column}"
        own = days[(days.feed == feed) & (days.trait == row["trait"])]
        for measure in ("blocal", "feed_effect"):
            assert row[measure] == pytest.approx(own.groupby("viewer")[measure].mean().mean())

    alone = experiment(**tables, **options | {"prevalence": 0.5}, rho=0.2).results.to_pylist()
    assert all(row in drawn.results.to_pylist() for row in alone)


def test_calibrating_to_follows_leaves_the_feed_no_effect(tables):
    options = tables | OPTIONS | {"rankers": "calibrated", "lengths": 10, "prevalence": 0.8}
    to_follows, to_all = (
        experiment(**options, target=target).results.to_pylist()[0]
        for target in ("follows", "prevalence")
    )
    assert abs(to_follows["feed_effect"]) < 0.02 < 0.3 < to_all["feed_effect"]


@pytest.mark.parametrize("spy", ["Spy", "PickingSpy"])
def test_a_learner_knows_every_earlier_day_and_nothing_later(tables, spy):
    archives.Spy.calls.clear()
    options = OPTIONS | {"rankers": f"tests.support.archives:{spy}", "lengths": 5}
    experiment(**tables, **options)
    posts = tables["posts"].assign(day=tables["posts"].time.dt.tz_convert(ZONE).dt.date)
    by_viewers = posts.author.isin(tables["follows"].follower)
    reposts = posts[by_viewers & posts.repost_of.notna() & (posts.repost_of != posts.author)]
    reposted = set(zip(reposts.author, reposts.repost_of, reposts.day, strict=True))
    offered = first(candidates(tables), "day", 100)
    offered = offered.assign(origin=offered.repost_of.fillna(offered.author))
    assert len(archives.Spy.calls) == offered.day.nunique() > 5
    for (time_ms,), taught in archives.Spy.calls:
        today = pd.Timestamp(time_ms, unit="ms", tz=ZONE).date()
        engaged = [(r.author, r.repost_of, True) for r in reposts.itertuples() if r.day < today]
        ignored = [
            (row.viewer, row.author, False)
            for row in offered.itertuples()
            if row.day < today and (row.viewer, row.origin, row.day) not in reposted
        ]
        assert taught == sorted(engaged + ignored)


def test_learned_rankers_run_and_can_be_calibrated(tables):
    options = OPTIONS | {"rankers": "nmf,logistic,calibrated", "base": "logistic", "lengths": 10}
    nmf, logistic, calibrated = experiment(**tables, **options).results.to_pylist()
    assert nmf["ndcg"] < calibrated["ndcg"] < logistic["ndcg"] == 1
    assert calibrated["abs_blocal"] < logistic["abs_blocal"] / 2


def changed(name, **columns):
    return lambda tables: {name: tables[name].assign(**columns)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rankers": "best"}, "no ranker named 'best'"),
        ({"base": "calibrated"}, "cannot be the base"),
        ({"rankers": "column:score"}, "score"),
        ({"lengths": "10,0"}, "--lengths takes"),
        ({"rho": 0.1}, "--rho is for a drawn trait"),
        ({"accounts": None}, "Add --accounts"),
        ({"trait": (), "prevalence": 5}, "--prevalence is a share"),
        ({"trait": (), "rho": "high"}, "--rho takes numbers"),
        ({"trait": (), "rho": np.linspace(0, 1, 40)}, "at most 100"),
        ({"timezone": "Mars"}, "not a time zone"),
        ({"min_candidates": 1000}, r"too little data.* the most is \d\d+\."),
        (changed("posts", author="nobody"), "follows match no author.*'nobody'"),
        (changed("posts", author="u0"), "Add --every-day"),
        (changed("posts", reposts=-1), "-1 in reposts"),
        (changed("accounts", followers=-3), "-3 followers"),
        (changed("accounts", account=lambda rows: "x" + rows.account), "No followed account"),
        (changed("follows", followed=lambda rows: rows.follower), "only themselves"),
        (
            lambda tables: {"rankers": "nmf", "posts": tables["posts"].drop(columns="repost_of")},
            "nmf learns from reposts",
        ),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tables, tmp_path, change, message):
    options = tables | OPTIONS | (change(tables) if callable(change) else change)
    with pytest.raises(FeedskewError, match=message):
        experiment(**options, out=tmp_path)
    assert not [*tmp_path.iterdir()]
