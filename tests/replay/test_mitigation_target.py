"""What `calibrated` promises at its defaults, on the bench of `benchmarks.mitigation`."""

import pytest

from benchmarks.mitigation import Bench, generated_network
from feedskew.plan import Plan
from replay.feeds.network import Network


@pytest.fixture(scope="module")
def generated():
    return Bench(generated_network(), most_viewers=100)


@pytest.fixture(scope="module")
def twitch(data):
    return Bench(Network(Plan(follows=data / "twitch" / "follows.csv").follow_batches()))


def measured(bench, prevalence, rho):
    names = ("popularity", "random", "minimize-rho", "calibrated", "every-prefix")
    found = bench.measure(prevalence, rho, {name: bench.rankers()[name] for name in names})
    rival = min(found[name]["abs_blocal"] for name in ("random", "minimize-rho"))
    return found["calibrated"], found["every-prefix"], rival


@pytest.mark.parametrize(
    ("graph", "rho", "least_ndcg"),
    [
        ("generated", 0, 0.97),
        ("generated", 0.1, 0.85),
        ("twitch", 0, 0.97),
        ("twitch", 0.1, 0.85),
        ("twitch", 1, 0.85),
    ],
)
def test_it_halves_the_bias_of_its_rivals_and_keeps_the_score(request, graph, rho, least_ndcg):
    calibrated, _, rival = measured(request.getfixturevalue(graph), 0.1, rho)
    assert calibrated["abs_blocal"] <= rival / 2
    assert calibrated["ndcg"] >= least_ndcg


def test_planning_for_the_length_beats_balancing_every_prefix(generated):
    planned, plain, rival = measured(generated, 0.05, 0)
    assert planned["abs_blocal"] < min(0.5 * rival, 0.7 * plain["abs_blocal"])
    planned, plain, rival = measured(generated, 0.1, 1)
    assert planned["ndcg"] > plain["ndcg"] + 0.05
    assert planned["abs_blocal"] < 0.1 * rival
