"""The generated graph, and labels drawn and swapped on it."""

import numpy as np
import pytest

from monitors.errors import FeedskewError
from replay.feeds.graph import Graph, generate_graph
from replay.feeds.labels import correlation, draw_labels, swap_to


@pytest.fixture(scope="module")
def graph():
    return generate_graph(np.random.default_rng(1), 17_300, 560, 60_000)


def test_the_graph_has_the_size_asked_for_and_a_heavy_tail(graph):
    pairs = set(zip(graph.follower.tolist(), graph.followed.tolist(), strict=True))
    assert (graph.accounts, len(graph.core), len(pairs)) == (17_300, 560, 60_000)
    assert (graph.follower != graph.followed).all()
    by_rank = np.sort(graph.followers)[::-1]
    slope = np.polyfit(np.log(np.arange(30, 600)), np.log(by_rank[29:599]), 1)[0]
    assert slope == pytest.approx(-0.8, abs=0.07)


def test_self_follows_and_repeats_are_dropped():
    graph = Graph.of(3, np.array([2, 0, 2, 1, 2]), np.array([1, 0, 1, 0, 0]))
    assert (graph.follower.tolist(), graph.followed.tolist()) == ([1, 2, 2], [0, 0, 1])


@pytest.mark.parametrize("target", [-0.02, 0.0, 0.05, 0.2])
def test_swapping_reaches_the_target_and_keeps_the_prevalence(graph, target):
    random = np.random.default_rng(2)
    labels = draw_labels(graph.accounts, 0.1, random)
    labels[::7] = -1
    swapped = swap_to(labels, graph.followers, target, random)
    known = labels >= 0
    pearson = np.corrcoef(swapped.labels[known], graph.followers[known])[0, 1]
    assert swapped.rho == pytest.approx(pearson) == pytest.approx(target, abs=0.01)
    assert not swapped.at_limit
    assert swapped.labels.sum() == labels.sum()
    assert (swapped.labels[~known] == -1).all()


def test_a_target_above_the_ceiling_stops_there(graph):
    random = np.random.default_rng(3)
    swapped = swap_to(draw_labels(graph.accounts, 0.1, random), graph.followers, 0.99, random)
    best = np.zeros(graph.accounts, np.int8)
    best[np.argsort(-graph.followers)[:1_730]] = 1
    assert swapped.at_limit
    assert swapped.rho == pytest.approx(correlation(best, graph.followers))


def test_equal_follower_counts_leave_nothing_to_swap():
    random = np.random.default_rng(4)
    assert swap_to(draw_labels(10, 0.5, random), np.ones(10), 0.3, random)[1:] == (0, True)


@pytest.mark.parametrize("prevalence", [0, 1, 0.01, float("nan")])
def test_a_prevalence_that_gives_one_label_is_refused(prevalence):
    with pytest.raises(FeedskewError, match="prevalence"):
        draw_labels(10, prevalence, np.random.default_rng(5))
