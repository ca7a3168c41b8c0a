"""The kernels against their definitions, written out naively, through the serving functions."""

import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.det_const_sort import det_const_sort
from feedskew import FeedskewError
from feedskew.serving import calibrated, minimize_rho


def requests(count, most=60):
    """Scores, labels and authors by candidate, the labels of authors seen, and a target."""
    for seed in range(count):
        random = np.random.default_rng(seed)
        size, accounts = random.integers(1, most), random.integers(2, most)
        weights = random.dirichlet([2, 2, 0.3])
        sides = random.choice([True, False, None], accounts, p=weights).tolist()
        authors = random.integers(accounts, size=size).tolist()
        seen = {a: sides[a] for a in random.integers(accounts, size=seed % 3 * 2).tolist()}
        scores = random.integers(0, 25, size).tolist()
        target = float(random.choice([0, 0.05, 0.1, 0.3, 0.5, 0.8, 1]))
        yield scores, [sides[author] for author in authors], authors, seen, target


def counts(picks, labels, authors, seen):
    sides = [*(seen | {authors[pick]: labels[pick] for pick in picks}).values()]
    return sides.count(True), len(sides) - sides.count(None)


def gap(picks, labels, authors, seen, target):
    positive, labelled = counts(picks, labels, authors, seen)
    return abs(positive - target * labelled)


def best_first(scores):
    return sorted(range(len(scores)), key=lambda index: -scores[index])


def test_without_a_length_each_step_takes_the_best_candidate_allowed():
    for scores, labels, authors, seen, target in requests(120, most=90):
        left, expected = best_first(scores), []
        while left:
            known = {*seen, *(authors[pick] for pick in expected)}
            allowed = (
                pick
                for pick in left
                if labels[pick] is None
                or authors[pick] in known
                or gap([*expected, pick], labels, authors, seen, target) <= 0.75 + 1e-9
            )
            expected.append(next(allowed, left[0]))
            left.remove(expected[-1])
        assert calibrated(scores, labels, target, authors=authors, seen=seen).tolist() == expected


def test_a_feed_of_known_length_is_full_and_in_the_base_order():
    for number, (scores, labels, authors, seen, target) in enumerate(requests(400)):
        length = number % 30
        picks = calibrated(scores, labels, target, length=length, authors=authors, seen=seen)
        assert len(picks) == min(length, len(scores))
        assert picks.tolist() == [pick for pick in best_first(scores) if pick in picks]


def test_the_tolerance_is_met_whenever_any_feed_meets_it():
    """With an author to each post, and every label known."""
    met = 0
    for seed in range(300):
        random = np.random.default_rng(seed)
        scores, labels = random.random(9), (random.random(9) < random.random()).tolist()
        length, target, rest = 1 + seed % 8, random.random(), (labels, range(9), {})
        least = min(gap(feed, *rest, target) for feed in itertools.combinations(range(9), length))
        found = gap(calibrated(scores, labels, target, length=length), *rest, target)
        assert found <= max(least, 0.75) + 1e-9
        met += least <= 0.75
    assert 100 < met < 300


def test_authors_already_seen_count_toward_the_balance():
    scores, labels = [6, 5, 4, 3, 2, 1], [True, True, True, False, False, False]
    options = {"length": 2, "authors": [*"abcxyz"]}
    assert calibrated(scores, labels, 0.5, **options).tolist() == [0, 3]
    assert calibrated(scores, labels, 0.5, seen={"p": 1, "q": 1}, **options).tolist() == [3, 4]
    seen = {"a": 1, "b": 1, "p": 0, "q": 0}
    assert calibrated(scores, labels, 0.5, seen=seen, **options).tolist() == [0, 1]


def test_a_feed_is_not_narrowed_where_that_cannot_help():
    authors = [*"abcdefghij", *"aaaaaaaaaa"]
    picks = calibrated(range(20, 0, -1), [False] * 20, 0.3, length=10, authors=authors)
    assert picks.tolist() == [*range(10)]


def greedy_feeds(followers, labels, length):
    """Every set of picks that MinimizeRho can reach, whichever way its ties fall."""
    positives = [count for count, label in zip(followers, labels, strict=True) if label]
    feeds = {frozenset()}

    def distance(picks):
        own = [followers[pick] for pick in picks if labels[pick]]
        every = [np.mean(followers), *(followers[pick] for pick in picks)]
        return abs(np.mean(every) - np.mean([np.mean(positives), *own]))

    for _ in range(length):
        longer = set()
        for feed in feeds:
            options = [feed | {pick} for pick in range(len(labels)) if pick not in feed]
            least = min(map(distance, options))
            longer |= {option for option in options if distance(option) <= least + 1e-9}
        feeds = longer
    return feeds


def test_minimize_rho_takes_the_candidate_that_closes_the_gap():
    for seed in range(60):
        random = np.random.default_rng(seed)
        followers = np.floor(random.lognormal(3, 2, 12)).tolist()
        labels = [True, *random.choice([True, False, False, False, None], 11).tolist()]
        length = 1 + seed % 6
        picks = minimize_rho(followers, labels, length=length, seed=seed).tolist()
        assert frozenset(picks) in greedy_feeds(followers, labels, length)


@pytest.mark.parametrize(
    ("followers", "labels"), [(range(10), [0] * 10), ([5] * 10, [1] * 10), (range(10), [1] * 10)]
)
def test_minimize_rho_is_random_where_nothing_decides(followers, labels):
    firsts = [minimize_rho(followers, labels, length=3, seed=seed)[0] for seed in range(1000)]
    assert np.bincount(firsts, minlength=10).tolist() == pytest.approx([100] * 10, abs=35)


def test_det_const_sort_keeps_its_minimums_in_every_prefix():
    for seed, share in itertools.product(range(20), (0.05, 0.1, 0.5, 0.7)):
        is_positive = np.random.default_rng(seed).random(400) < (0.2, 0.8)[seed % 2]
        feed = det_const_sort(is_positive, share, 30)
        assert len(set(feed)) == 30
        for prefix, positives in enumerate(is_positive[feed].cumsum(), 1):
            assert positives >= math.floor(prefix * share + 1e-9)
            assert prefix - positives >= math.floor(prefix * (1 - share) + 1e-9)
    assert det_const_sort(np.arange(40) % 2 == 0, 0.5, 10) == [*range(10)]


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pa.array, pd.Categorical])
def test_any_kind_of_array_serves(kind):
    authors, labels = kind([*"aabcde"]), kind([True, True, True, False, None, False])
    picks = calibrated(kind([-1, -2, -3, -4, -5, -6]), labels, 0.3, length=5, authors=authors)
    assert picks.tolist() == [0, 1, 3, 4, 5]


def test_no_candidates_give_an_empty_feed():
    assert not len(calibrated([], [], 0.1, authors=[], seen={"a": True}))
    assert not len(calibrated([], [], 0.1, length=5, authors=[]))
    assert not len(minimize_rho([], [], length=5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [1, math.nan]}, r"scores\[1\] is nan"),
        ({"scores": [[1, 2]]}, "flat list"),
        ({"labels": ["R", "D"]}, "labels must be"),
        ({"labels": [1, -1]}, "true, false or None"),
        ({"labels": [1]}, "1 labels for 2 candidates"),
        ({"target": 10}, "share from 0 to 1"),
        ({"tolerance": -1}, "number of authors"),
        ({"tolerance": 0.2}, "Give a length"),
        ({"length": 2.5}, "whole number"),
        ({"authors": ["a"]}, "an id for each"),
        ({"authors": ["a", None]}, "an id for each"),
        ({"authors": ["a", "a"]}, "'a' has two labels"),
        ({"authors": ["a", "b"], "seen": {7: True}}, "ids of one kind"),
        ({"seen": {"a"}}, "maps each author"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(FeedskewError, match=message):
        calibrated(**{"scores": [1, 2], "labels": [1, 0], "target": 0.1} | change)
