import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.calibration import Population, correlation_coverage
from offline.audit.chance import expected
from offline.statistics import Sample, difference, holm, level, share_level

POPULATION = Population(viewers=1000, days=14, draws=2000)


def sample(values, first=0):
    return Sample.of(np.arange(len(values)) + first, values)


@pytest.mark.parametrize("seed", range(5))
def test_intervals_and_tests_agree_with_scipy(seed):
    a, b = np.random.default_rng(seed).normal([[0], [1]], [[1], [3]], (2, 5 + seed))
    for ours, theirs in (
        (difference(sample(a), sample(b)), stats.ttest_rel(a, b)),
        (difference(sample(a), sample(b[1:], 100)), stats.ttest_ind(a, b[1:], equal_var=False)),
    ):
        assert (ours.statistic, ours.df, ours.p_value, ours.low, ours.high) == pytest.approx(
            (theirs.statistic, theirs.df, theirs.pvalue, *theirs.confidence_interval())
        )
    assert level(sample(a))[2:4] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())


def test_the_test_follows_from_who_is_shared():
    values = np.arange(6.0) ** 2
    tests = [difference(sample(values), sample(-values, first)).test for first in (0, 3, 6)]
    assert tests == ["paired", "derrick", "welch"]


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(0).random(40).round(2) ** 4
    assert holm(p_values.tolist()) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_holm_leaves_out_tests_that_were_not_made():
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


def test_the_share_interval_is_jeffreys_for_zeros_and_ones():
    found = share_level(sample([1, 1, 0, 0, 0, 0, 0]))
    assert found[2:4] == pytest.approx(stats.beta.ppf([0.025, 0.975], 2.5, 5.5))


@pytest.mark.parametrize("accounts", [None, 40])
def test_chance_is_the_mean_over_every_draw_of_labels(accounts):
    for n, size, majority in zip(
        range(1, 41), *expected(np.arange(1, 41), 0.3, accounts), strict=True
    ):
        positive = np.arange(n + 1)
        odds = (stats.hypergeom(40, 12, n) if accounts else stats.binom(n, 0.3)).pmf(positive)
        assert size == pytest.approx(odds @ abs(positive / n - 0.3), abs=1e-12)
        assert majority == pytest.approx(odds @ (positive / n > 0.5), abs=1e-12)


@pytest.mark.parametrize("viewers", [4, 12])
def test_intervals_cover_the_truth(viewers):
    for measure in ("blocal", "impression_share", "blocal_slope"):
        assert 0.93 <= POPULATION.coverage(measure, viewers) <= 0.97
    assert POPULATION.coverage("illusion_share", viewers) >= 0.93
    assert POPULATION.coverage("illusion_share", viewers, "plain") < 0.92


@pytest.mark.parametrize(("viewers", "shared"), [(4, 0), (4, 4), (12, 0), (12, 6), (12, 12)])
def test_one_test_in_twenty_finds_a_difference_that_is_not_there(viewers, shared):
    for measure in ("blocal", "impression_share", "gini", "blocal_slope"):
        assert 0.03 <= POPULATION.false_positives(measure, viewers, shared) <= 0.07, measure


def test_two_shared_viewers_err_on_the_safe_side():
    assert POPULATION.false_positives("blocal", 4, 2) <= 0.05


def test_a_correlations_interval_allows_for_days_that_resemble_each_other():
    assert 0.92 <= correlation_coverage(60, memory=0.6, draws=1000) <= 0.97
