"""The simulator against a plain reading of its rules, and as users run it."""

import statistics
from collections import Counter, defaultdict

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scipy import stats

import feedskew
from feedskew.commands import demo
from feedskew.simulation import Request, simulate
from replay.feeds import simulation as model
from replay.feeds.graph import generate_graph
from replay.feeds.labels import draw_labels
from replay.feeds.world import START_MS, TICK_MS, generate_world
from replay.rankers.base import Setup
from replay.rankers.simple import Random
from tests.support.browser import opened_report
from tests.support.processes import assert_refused, run

SMALL = {"population": 3_000, "core": 120}
SMALL_OPTIONS = ["--population", 3_000, "--core", 120]
PROMISED = "ranker,length,prevalence,tick,blocal,author_gini,pairs_seen,mean_likes,precision_10,"
PROMISED += "precision_30"


class Spy(Random):
    uses_trait = True

    def __init__(self, setup):
        super().__init__(setup)
        self.learned = []

    def pick(self, sessions, scores, length, exposure=None):
        self.exposure = exposure
        return super().pick(sessions, scores, length)

    def learn(self, feedback):
        self.learned.append(feedback)


@pytest.mark.parametrize(("follows", "limit"), [(200, 7), (1_500, 40), (1_500, 1_000)])
def test_each_session_is_given_what_the_rules_say(follows, limit):
    random = np.random.default_rng(follows + limit)
    graph = generate_graph(random, 500, 100, follows)
    world, ranker = generate_world(graph, graph.core, 60, random), Spy(Setup(graph.followers))
    followed = [set(own.tolist()) for own in np.split(graph.followed, graph.starts[1:-1])]
    read, likes, feedback = defaultdict(set), Counter(), []
    ticks = model.simulate(world, draw_labels(500, 0.3, random), 0.3, ranker, 5, random, limit)
    for number, tick in enumerate(ticks):
        if number % 24 == 0:
            seen = defaultdict(set)
        sessions, posts, exposure = tick.sessions, tick.sessions.posts, ranker.exposure
        assert [*map(id, ranker.learned)] == [*map(id, feedback)]
        assert posts.reposts.tolist() == [likes[post] for post in range(len(posts.author))]
        assert (np.diff(posts.time_ms) >= 0).all()
        assert (posts.time_ms[-1] < sessions.time_ms).all()
        for n, viewer in enumerate(sessions.viewer.tolist()):
            reach = followed[viewer].union(*(followed[a] for a in followed[viewer])) - {viewer}
            within = np.flatnonzero(np.isin(posts.author, [*reach])).tolist()
            unread = [post for post in within if post not in read[viewer]]
            assert sorted(sessions.post[slice(*sessions.starts[n : n + 2])]) == unread[-limit:]
            assert sorted(exposure.seen[slice(*exposure.seen_starts[n : n + 2])]) == sorted(
                seen[viewer]
            )
            shown = sessions.post[tick.feeds.picks[slice(*tick.feeds.starts[n : n + 2])]]
            read[viewer].update(shown.tolist())
            seen[viewer].update(posts.author[shown].tolist())
        likes.update(sessions.post[tick.feeds.picks][tick.feedback.engaged].tolist())
        feedback.append(tick.feedback)
    assert sum(likes.values()) > 20


def test_activity_posting_and_likes_come_at_their_rates():
    random = np.random.default_rng(0)
    graph = generate_graph(random, 20_000, 2_000, 100_000)
    world, labels = generate_world(graph, graph.core, 30, random), draw_labels(20_000, 0.3, random)
    posts_each = stats.lognorm(1).sf(np.arange(1, 2_000)).sum()
    assert len(world.previous) / 30 / 20_000 == pytest.approx(0.083 * posts_each, rel=0.03)
    assert np.mean([len(t.viewer) for t in world.ticks]) / 2_000 == pytest.approx(0.083, rel=0.05)
    ticks = model.simulate(world, labels, 0.3, Random(Setup(graph.followers)), 30, random)
    viewer, author, liked = map(
        np.concatenate, zip(*(vars(t.feedback).values() for t in ticks), strict=True)
    )
    alike = labels[viewer] == labels[author]
    assert (liked[alike].mean(), liked[~alike].mean()) == pytest.approx((0.2, 0.05), abs=0.005)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    (folder / "mine.py").write_text("def oldest(sessions):\n    return -sessions.post\n")
    grid = [
        "--rankers",
        "random,mine:oldest",
        "--lengths",
        "5,40",
        "--prevalence",
        0.2,
        "--ticks",
        27,
    ]
    options = [*SMALL_OPTIONS, *grid, "--replicates", 3, "--rho", 0.1, "--save", ".", "--out", "."]
    done = run("simulate", *options, cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


def stored(folder, sql):
    with duckdb.connect(folder / "results.duckdb", read_only=True) as database:
        return database.sql(sql).to_arrow_table().to_pylist()


def test_each_measure_follows_from_the_saved_impressions(folder):
    table = pq.read_table(folder / "impressions.parquet")
    table = table.append_column(
        "tick", pa.array((np.asarray(table["time"]).astype(int) - START_MS) // TICK_MS + 1)
    )
    accounts = pq.read_table(folder / "accounts.parquet").to_pylist()
    positive = {row["account"] for row in accounts if row["positive"]}
    followed = len(pq.read_table(folder / "follows.parquet")["followed"].unique())
    rows = stored(folder, "FROM runs WHERE replicate = 1 AND tick IN (1, 2, 24, 25, 27)")
    assert len(rows) == 20
    for row in rows:
        own = (pc.field("feed") == f"{row['ranker']}/{row['length']}") & (
            pc.field("tick") <= row["tick"]
        )
        so_far, seen, pages = (
            table.filter(own).drop_columns("time").to_pylist(),
            defaultdict(set),
            defaultdict(list),
        )
        for one in so_far:
            if (one["tick"] > 24) == (row["tick"] > 24):
                seen[one["viewer"]].add(one["author"])
            if one["tick"] == row["tick"]:
                pages[one["viewer"]].append(one["liked"])
        bias = [len(authors & positive) / len(authors) - 0.2 for authors in seen.values()]
        reach = np.array([*Counter(a for authors in seen.values() for a in authors).values()])
        expected = {
            "blocal": np.mean(bias),
            "abs_blocal": np.abs(bias).mean(),
            "author_gini": np.abs(reach - reach[:, None]).mean() / 2 / reach.mean(),
            "pairs_seen": reach.sum(),
            "mean_likes": sum(one["liked"] for one in so_far) / followed,
            "precision_10": np.mean([np.mean(page[:10]) for page in pages.values()]),
            "precision_30": np.mean([np.mean(page[:30]) for page in pages.values()]),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-10)
        assert row["rho"] == pytest.approx(0.1, abs=0.01)


def test_means_and_intervals_are_over_replicates(folder):
    assert (folder / "ticks.csv").read_text().startswith(PROMISED)
    at = "WHERE tick = 24 AND length = 40"
    runs = stored(folder, f"FROM runs {at} ORDER BY ranker DESC, replicate")
    first, second = np.array([row["blocal"] for row in runs]).reshape(2, 3)
    (mean,) = stored(folder, f"FROM ticks {at} AND ranker = 'random'")
    (gap,) = stored(folder, f"FROM differences {at} AND measure = 'blocal'")
    assert mean["blocal"] == pytest.approx(statistics.mean(first))
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert (mean["blocal_low"], mean["blocal_high"]) == pytest.approx(interval)
    interval = stats.ttest_rel(second, first).confidence_interval()
    assert (gap["low"], gap["high"]) == pytest.approx(interval)


def test_the_report_draws_each_measure(folder):
    with opened_report(folder / "report.html") as page:
        assert page.locator(".js-plotly-plot").count() == 7 * 2
        assert "Difference from random at tick 24" in page.inner_text("body")


def test_a_cell_depends_on_the_seed_and_not_on_the_rest_of_the_grid():
    options = SMALL | {"ticks": 4}
    grid = simulate(rankers="all", prevalence=[0.5, 0.1], seed=7, **options).ticks
    assert len(grid) == 9 * 2 * 4
    for ranker in grid["ranker"].unique().to_pylist():
        own = grid.filter((pc.field("ranker") == ranker) & (pc.field("prevalence") == 0.1))
        assert own == simulate(rankers=ranker, prevalence=0.1, seed=7, **options).ticks
    assert own != simulate(rankers=ranker, prevalence=0.1, seed=8, **options).ticks


def test_several_rankers_go_through_kafka_to_the_same_measures(pipeline, tmp_path):
    options = [*SMALL_OPTIONS, "--rankers", "random,popularity", "--ticks", 24, "--out", tmp_path]
    done = run("simulate", *options, "--save", tmp_path, "--wire", "pages", *pipeline.options)
    assert "--trait positive=true --prevalence 0.15" in done.stdout, done.stderr
    pipeline.worker("--trait", "positive=true", "--prevalence", 0.15)
    windows = pipeline.windows_through(START_MS + 24 * TICK_MS)
    live = [
        row["blocal"] for feed in ("random", "popularity") for row in windows if row["feed"] == feed
    ]
    assert live == pytest.approx(
        [row["blocal"] for row in stored(tmp_path, "FROM ticks")], abs=1e-10
    )
    tables = {"trait": "positive=true", "accounts": tmp_path / "accounts.parquet"}
    from_files = feedskew.measure(tmp_path / "impressions.parquet", **tables).windows
    assert [row["gini"] for row in windows] == from_files["gini"].to_pylist()
    assert_refused(run("simulate", *options, *pipeline.options), "has had a replay")


def test_a_real_graph_and_trait(data):
    tables = {name: data / "twitch" / f"{name}.csv" for name in ("follows", "accounts")}
    last = simulate(rankers="random", trait="partner=true", ticks=12, **tables).ticks.to_pylist()[
        -1
    ]
    assert last["prevalence"] == pytest.approx(0.145921, abs=1e-6)
    # Partners have more friends, so they are more often within two follows.
    assert min(last["rho"], last["blocal"]) > 0.05


RING = {"follower": [*"abcd"], "followed": [*"bcda"]}
OWN = {"population": None, "follows": RING}
TRAITS = {"account": [*"abcd"], "x": [1, 0, 0, 0], "y": [0, 1, 1, 0]}


def test_lists_may_be_text_as_on_the_command_line():
    options = SMALL | {"ticks": 2}
    as_text = simulate(rankers=["random, popularity"], lengths="5,9", prevalence="0.2", **options)
    rankers = ["random", "popularity"]
    assert as_text == simulate(rankers=rankers, lengths=[5, 9], prevalence=0.2, **options)


def test_the_order_of_follows_does_not_matter_and_quiet_ticks_have_no_value():
    options = {"rankers": "popularity", "prevalence": 0.5, "ticks": 100}
    ticks = simulate(follows=RING, **options).ticks
    assert ticks == simulate(follows={k: v[::-1] for k, v in RING.items()}, **options).ticks
    assert 0 < ticks["blocal"].null_count < ticks["precision_10"].null_count < 100


def test_a_rho_beyond_the_ceiling_runs_there_with_a_notice():
    with pytest.warns(UserWarning, match="cannot reach rho 0.99"):
        ticks = simulate(rankers="random", rho=0.99, ticks=1, **SMALL).ticks
    assert 0.3 < ticks["rho"][0].as_py() < 0.99


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rankers": "random,best"}, "no ranker named 'best'"),
        ({"rankers": "random,random"}, "each only once"),
        ({"rankers": "column:score"}, "simulated posts have no columns"),
        ({"lengths": [0]}, "--lengths takes whole numbers"),
        ({"ticks": 10**9}, "--ticks takes whole numbers"),
        ({"seed": -1}, "--seed takes whole numbers"),
        ({"prevalence": 15}, "between 0 and 1"),
        ({"rho": 2}, "from -1 to 1"),
        ({"rho": [0, 0.1]}, "takes one --rho"),
        ({"tolerance": "wide"}, "--tolerance is a number"),
        ({"population": "many", "core": None}, "--population takes whole numbers"),
        (OWN | {"accounts": TRAITS, "trait": ["x=1", "y=1"]}, "takes one --trait"),
        (OWN | {"accounts": {"account": ["a"], "followers": [-1]}}, "'a' has -1 followers"),
        ({"core": 4_000}, "--core takes whole numbers from 1 to 3,000"),
        ({"trait": "party=R"}, "names a column of --accounts"),
        ({"follows": RING}, "sizes a generated graph"),
        (
            {"population": None, "follows": {"follower": ["a"], "followed": ["a"]}},
            "only themselves",
        ),
        (
            {
                "population": None,
                "follows": RING,
                "trait": "x=1",
                "accounts": {"account": [*"yz"], "x": [0, 1]},
            },
            "same kind of id",
        ),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(feedskew.FeedskewError, match=words):
        simulate(**SMALL | options)


def test_stated_follower_counts_replace_those_of_the_graph():
    stated = {"account": [*"abza"], "followers": [50, None, 7, 20]}
    for accounts, expected in [(stated, [50, 1, 1, 1]), ({"account": ["a"]}, [1] * 4)]:
        society = Request(follows=RING, accounts=accounts, prevalence=0.5).runs().society
        assert society.followers.tolist() == expected


def test_saving_replaces_only_its_own_files_and_only_when_all_went_well(tmp_path):
    code = "def late(s):\n    return s.post if len(s.posts.author) < 900 else 1 / 0\n"
    (tmp_path / "mine.py").write_text(code)
    out = tmp_path / "out"

    def saved(*options):
        return run("simulate", *SMALL_OPTIONS, "--save", out, "--out", out, *options, cwd=tmp_path)

    def files():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    assert saved("--rankers", "random").returncode == 0
    earlier = files()
    assert_refused(saved("--rankers", "random,mine:late", "--seed", 1), "ZeroDivisionError")
    assert files() == earlier

    pq.write_table(pa.table(RING), out / "follows.parquet")
    earlier = files()
    assert_refused(saved(), "follows.parquet exists")
    assert files() == earlier


def test_the_demo_saves_over_its_own_files_and_no_others(tmp_path):
    for _ in range(2):
        demo.save(tmp_path, seed=1)
    pq.write_table(pa.table(RING), tmp_path / "follows.parquet")
    with pytest.raises(feedskew.FeedskewError, match=r"follows\.parquet exists"):
        demo.save(tmp_path, seed=1)
    assert pq.read_table(tmp_path / "follows.parquet").to_pydict() == RING
