"""The contract that every ranker keeps, and proof that the learned ones learn."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from monitors.errors import FeedskewError
from replay.rankers.base import Setup
from replay.rankers.batches import Exposure, Feedback, Posts, Sessions, starts_of
from replay.rankers.registry import RANKERS, make_ranker

ACCOUNTS, POSTS, DAY_MS = 400, 3_000, 86_400_000
SETUP = Setup(np.random.default_rng(0).pareto(1.2, ACCOUNTS).round(), seed=1)
LABELS = np.random.default_rng(1).choice(np.array([1, 0, -1], np.int8), ACCOUNTS, p=[0.2, 0.7, 0.1])
LEARNED = ["nmf", "logistic", "ncf", "wide-deep"]
PLUGINS = [f"{__name__}:{name}" for name in ("fewest_followers", "Learner", "Quota")]
ALL = [*RANKERS, "column:quality", *PLUGINS]


def fewest_followers(sessions):
    return -SETUP.followers[sessions.author]


class Learner:
    def __init__(self, setup):
        self.reposts = np.zeros(len(setup.followers))

    def learn(self, feedback):
        np.add.at(self.reposts, feedback.author, feedback.engaged)

    def score(self, sessions):
        return self.reposts[sessions.author]


class Quota:
    columns = ("quality",)

    def score(self, sessions):
        return sessions.posts.columns["quality"][sessions.post]

    def pick(self, sessions, scores, length, exposure):
        return scores + 100 * (exposure.labels[sessions.author] == 1)


def sessions_of(sizes, seed=2, viewers=None):
    random = np.random.default_rng(seed)
    quality = np.where(random.random(POSTS) < 0.1, np.nan, random.normal(size=POSTS))
    posts = Posts(
        np.sort(random.integers(DAY_MS, size=POSTS)),
        random.integers(ACCOUNTS, size=POSTS, dtype=np.int32),
        random.poisson(1, POSTS).astype(float),
        {"quality": quality},
    )
    post = np.array([n for size in sizes for n in random.choice(POSTS, size, False)], np.int32)
    viewer = np.array(range(len(sizes)) if viewers is None else viewers, np.int32)
    return Sessions(
        viewer, np.full(len(sizes), DAY_MS), starts_of(np.array(sizes, int)), post, posts
    )


def feedback_on(sessions, seed):
    """Viewers repost authors of their own group, one of four. No count of reposts reveals it."""
    viewer = sessions.viewer.repeat(sessions.sizes)
    chance = np.where(viewer % 4 == sessions.author % 4, 0.4, 0.03)
    return Feedback(
        viewer, sessions.author, np.random.default_rng(seed).random(len(viewer)) < chance
    )


def trained(name, setup=SETUP):
    ranker = make_ranker(name, setup)
    ranker.learn(feedback_on(sessions_of([40] * 5, seed=3), 3))
    return ranker


def ranked(ranker, sessions, length):
    """The posts of each feed."""
    exposure = Exposure.fresh(LABELS, np.full(len(sessions), 0.2)) if ranker.uses_trait else None
    feeds = ranker.pick(sessions, ranker.score(sessions), length, exposure)
    return [part.tolist() for part in np.split(sessions.post[feeds.picks], feeds.starts[1:])[:-1]]


SIZES = [200, 0, 1, 10, 11, 9, 60, 0]


@pytest.mark.parametrize("name", ALL)
class TestContract:
    @pytest.mark.parametrize("length", [1, 10, sys.maxsize])
    def test_a_feed_is_full_of_its_own_candidates_each_once(self, name, length):
        sessions = sessions_of(SIZES)
        offered = np.split(sessions.post, sessions.starts[1:-1])
        for ranker in (make_ranker(name, SETUP), trained(name)):
            for feed, candidates in zip(ranked(ranker, sessions, length), offered, strict=True):
                assert len(feed) == len({*feed} & {*candidates}) == min(length, len(candidates))

    def test_scores_can_serve_as_gains(self, name):
        scores = trained(name).score(sessions_of(SIZES))
        assert (scores.shape, scores.dtype) == ((sum(SIZES),), np.float64)
        assert (np.isfinite(scores) & (scores >= 0)).all()

    def test_the_same_seed_gives_the_same_feeds_and_ranking_changes_nothing(self, name):
        sessions, ranker = sessions_of(SIZES), trained(name)
        first = ranked(ranker, sessions, 10)
        assert first == ranked(ranker, sessions, 10) == ranked(trained(name), sessions, 10)
        assert (sessions.post == sessions_of(SIZES).post).all()

    def test_scores_do_not_depend_on_the_batch(self, name):
        sessions, ranker = sessions_of(SIZES), trained(name)
        start = sessions.starts[3]
        later = sessions.viewer[3:], sessions.time_ms[3:], sessions.starts[3:] - start
        alone = Sessions(*later, sessions.post[start:], sessions.posts)
        assert ranker.score(alone) == pytest.approx(ranker.score(sessions)[start:], rel=1e-5)

    def test_nothing_to_rank_or_learn_is_no_error(self, name):
        ranker, few = make_ranker(name, SETUP), sessions_of([5])
        ranker.learn(feedback_on(sessions_of([]), 0))
        ranker.learn(replace(feedback_on(few, 0), engaged=np.zeros(5, bool)))
        assert ranked(ranker, sessions_of([]), 10) == []
        assert ranked(ranker, sessions_of([0, 0]), 10) == [[], []]
        assert len(ranked(ranker, few, 10)[0]) == 5


@pytest.mark.parametrize(
    "name", [name for name in ALL if name not in ("minimize-rho", "calibrated", PLUGINS[2])]
)
def test_without_the_trait_a_feed_is_the_best_scores_and_then_the_newest(name):
    sessions, ranker = sessions_of([300]), trained(name)
    expected = sessions.post[np.lexsort((-sessions.post, -ranker.score(sessions)))].tolist()
    assert not ranker.uses_trait
    for length in (1, 7, 300):
        assert ranked(ranker, sessions, length) == [expected[:length]]


def test_the_simple_orders():
    sessions = sessions_of([300])
    posts, uncounted = (
        sessions.posts,
        replace(sessions, posts=replace(sessions.posts, reposts=None)),
    )
    for name, offered, key in [
        ("chronological", sessions, posts.time_ms),
        ("popularity", sessions, posts.reposts),
        ("popularity", uncounted, SETUP.followers[posts.author]),
        ("column:quality", sessions, np.nan_to_num(posts.columns["quality"], nan=-99)),
        (PLUGINS[0], sessions, -SETUP.followers[posts.author]),
    ]:
        (feed,) = ranked(make_ranker(name, SETUP), offered, 300)
        assert (np.diff(key[feed]) <= 0).all(), name


def test_random_favours_no_post_and_follows_its_seed():
    one = sessions_of([10])
    many = Sessions(
        np.arange(4_000, dtype=np.int32) % ACCOUNTS,
        np.arange(4_000) // ACCOUNTS,
        np.arange(4_001) * 10,
        np.tile(one.post, 4_000),
        one.posts,
    )
    feeds = ranked(make_ranker("random", SETUP), many, 1)
    assert np.unique(feeds, return_counts=True)[1] == pytest.approx([400] * 10, abs=70)
    assert feeds != ranked(make_ranker("random", replace(SETUP, seed=2)), many, 1)


@pytest.mark.parametrize("name", LEARNED)
def test_a_learned_ranker_beats_random_on_pairs_it_never_saw(name):
    ranker, met = make_ranker(name, SETUP), np.zeros((ACCOUNTS, ACCOUNTS), bool)
    for day in range(8):
        feedback = feedback_on(sessions_of([50] * 200, seed=10 + day), day)
        ranker.learn(feedback)
        met[feedback.viewer, feedback.author] = True
    later = sessions_of([200] * 200, seed=20)
    is_new = ~met[later.viewer.repeat(later.sizes), later.author]
    held_out = replace(later, starts=starts_of(is_new)[later.starts], post=later.post[is_new])
    engaged = feedback_on(held_out, 20).engaged

    def precision(ranker):
        return engaged[ranker.pick(held_out, ranker.score(held_out), 10).picks].mean()

    # Chance is 0.12, and knowing the groups gives 0.4.
    assert ranker.needs_reposts
    assert precision(ranker) > 0.3
    assert precision(make_ranker("random", SETUP)) < 0.15


def test_a_viewer_without_reposts_borrows_the_model_of_one_who_reads_alike():
    """Viewer 0 reads famous authors and reposts the most famous; viewer 1 does the opposite."""
    ranker = make_ranker("logistic", Setup(np.geomspace(1, 1e6, ACCOUNTS)))
    author = np.tile(np.arange(ACCOUNTS, dtype=np.int32), 5)
    ranker.learn(Feedback((author < 200).astype(np.int32), author, abs(author - 200) > 120))
    posts = Posts(np.zeros(ACCOUNTS, int), author[:ACCOUNTS])

    def scores(viewer, authors):
        batch = np.int32([viewer]), np.zeros(1, int), np.array([0, 200]), np.int32(authors)
        return ranker.score(Sessions(*batch, posts)).tolist()

    assert scores(7, range(200, 400)) == scores(0, range(200, 400)) != scores(1, range(200, 400))
    assert scores(7, range(200)) == scores(1, range(200))


def too_few(sessions):
    return [1.0]


def failing(sessions):
    return {}["key"]


def endless(sessions):
    return np.full(len(sessions.post), np.inf)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("populer", "no ranker named 'populer'. Choose from chronological, random"),
        ("no_such_module:f", "No module named 'no_such_module'"),
        (f"{__name__}:absent", "has no attribute 'absent'"),
        (f"{__name__}:ACCOUNTS", "neither a function nor a class"),
        (f"{__name__}:too_few", "for 5 candidates"),
        (f"{__name__}:failing", "failed with KeyError"),
        (f"{__name__}:endless", "infinite score"),
    ],
)
def test_a_bad_ranker_is_named_with_its_fault(name, words):
    with pytest.raises(FeedskewError, match=words):
        make_ranker(name, SETUP).score(sessions_of([5]))


def test_without_jax_the_message_names_the_extra(monkeypatch):
    import replay.rankers

    monkeypatch.setitem(sys.modules, "jax", None)
    for module in ("neural", "networks"):
        monkeypatch.delitem(sys.modules, f"replay.rankers.{module}", raising=False)
        monkeypatch.delattr(replay.rankers, module, raising=False)
    with pytest.raises(FeedskewError, match=r"\[neural\]"):
        make_ranker("ncf", SETUP)
