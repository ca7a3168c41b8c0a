"""Alerts come soon after a shift, seldom without one, and end when they should."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from river.base import DriftDetector

import feedskew
from benchmarks.drift import WEEK, as_difference, delay, false_alarms, ours, shifted, shifts
from benchmarks.drift_series import HOUR_MS, KINDS, Kind, Run
from feedskew.demo_platform import CHANGE_MS, TRAIT, demo_platform
from monitors.drift.alert import Key
from monitors.drift.cusum import ShiftDetector
from monitors.drift.series import SeriesSet, State
from monitors.drift.settings import DriftSettings
from monitors.drift.watch import DriftWatch
from monitors.sums import FIELDS, ILLUSION_VIEWERS, LABELLED_VIEWERS, VIEWERS, Sums


@pytest.mark.parametrize("name", KINDS)
def test_few_false_alarms_and_short_delays(name):
    assert false_alarms(ours, KINDS[name], years=4) < 1
    assert delay(ours, KINDS[name], trials=9) <= 3


@pytest.mark.parametrize("name", ["daily cycle", "autocorrelated"])
def test_a_difference_needs_no_warm_up(name):
    against, arms = partial(ours, is_difference=True), as_difference(KINDS[name])
    assert delay(against, arms, trials=9, after=0) <= 3
    assert false_alarms(against, arms, years=10) < 1


QUIET = Kind(viewers=50_000, weekend=0.04)


def states(shift, hours, kind=QUIET, min_effect=0.01):
    """For each hour, with `shift(hour)` added."""
    mean, spread, viewers, _ = kind.draw(hours, seed=1)
    series, seen = SeriesSet(HOUR_MS, false_alarms=1), []
    series.start(0, 0, min_effect)
    for hour in range(hours):
        value, sampling = mean[[hour]] + shift(hour), spread[[hour]] / viewers[hour]
        series.update(hour, np.array([0]), value, sampling)
        seen.append(series.state(0))
    return seen


def alerting(*arguments, **options):
    return [hour for hour, state in enumerate(states(*arguments, **options)) if state == "alerting"]


def test_learning_takes_a_week_and_then_two_more():
    seen = states(lambda _: 0, 4 * WEEK)
    assert (seen.index(State.LEARNING_WEEK), seen.index(State.WATCHING)) == (WEEK - 1, 3 * WEEK - 1)


def test_an_alert_resolves_when_the_value_returns():
    assert alerting(lambda hour: 0.1 * (600 <= hour < 610), 1000) == [*range(601, 612)]


def test_a_new_level_is_accepted_after_a_day_and_then_watched():
    hours = alerting(lambda hour: -0.1 * (600 <= hour < 800), 1500)
    assert hours == [*range(601, 624), *range(801, 824)]


def test_a_step_that_was_high_by_chance_is_no_part_of_a_large_shift():
    run = Kind(viewers=100).draw(700, seed=1)
    run.mean[599] += 4 * run.deviation[599]
    run.mean[600:] += 0.3
    (_, _, shift), _ = shifts(Kind(), [run])
    assert shift.first_step == 600
    assert shift.value - shift.expected == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize(
    "name", ["autocorrelated", "large weekend effect", "very large, with outliers"]
)
def test_a_large_shift_is_dated_to_its_step(name):
    starts, runs = shifted(KINDS[name], trials=50, deviations=15)
    found = {(run, shift.first_step) for run, _, shift in shifts(KINDS[name], runs)}
    assert len(found & {*enumerate(starts)}) >= 49


def rare_then_common(seed, common_hours):
    """A share of 20 viewers, which is 0.22 from hour 600."""
    chance = np.full(700, 0.01)
    chance[600 : 600 + common_hours] = 0.22
    mean = np.random.default_rng(seed).binomial(20, chance) / 20
    return Run(mean, mean * (1 - mean) * 20 / 19, np.full(700, 20), chance)


def test_a_share_of_few_viewers_resolves_when_it_returns_and_not_by_chance():
    def endings(common_hours):
        runs = [rare_then_common(seed, common_hours) for seed in range(200)]
        return [(step, s.ending) for _, step, s in shifts(Kind(rare=0.01), runs) if s.ending]

    assert [ending for _, ending in endings(100)] == ["the new level has held"] * 200
    steps, reasons = zip(*endings(12), strict=True)
    assert {*reasons} == {"back to normal"}
    assert 612 < np.median(steps) <= 612 + 6


def with_bursts(run, seed):
    """About one a day, of one to four hours, and now and then of ten deviations or more."""
    random, mean = np.random.default_rng(seed), run.mean.copy()
    for start in np.flatnonzero(random.random(len(mean)) < 1 / 24):
        mean[start : start + random.integers(1, 5)] += 0.01 * random.lognormal(0, 0.7)
    return run._replace(mean=mean)


def test_few_of_a_years_365_bursts_alert_and_a_shift_among_them_does():
    def among_bursts(kind, runs):
        return ours(kind, [with_bursts(run, seed) for seed, run in enumerate(runs)])

    assert false_alarms(among_bursts, Kind(), years=5) < 8
    assert delay(among_bursts, Kind(wander=0.01), trials=9) <= 6


@pytest.mark.parametrize("seed", [0, 9])
def test_large_accounts_raise_no_alert_before_the_ranker_changes(seed, monkeypatch):
    monkeypatch.setattr("feedskew.demo_platform._TAIL", 0.8)
    demo = demo_platform(seed)
    options = {"trait": TRAIT, "accounts": demo.accounts, "step": "15m"}
    found = feedskew.measure(demo.impressions, per_viewer=False, **options).alerts.to_pylist()
    assert {row["feed"] for row in found} == {"ranked"}
    assert "blocal" in {row["measure"] for row in found}
    assert min(1000 * row["since"].timestamp() for row in found) == CHANGE_MS


def test_a_series_alerts_the_same_alone_as_among_others():
    kind = Kind(viewers=16, weekend=0.02)  # many steps are skipped
    _, runs = shifted(kind, trials=30, after=10 * 24, deviations=6)
    together = [(run, step, s.value) for run, step, s in shifts(kind, runs)]
    for number in (0, 13, 29):
        alone = [(number, step, s.value) for _, step, s in shifts(kind, [runs[number]])]
        assert alone == [found for found in together if found[0] == number] != []


def test_the_detector_works_as_any_of_rivers():
    detector, found = ShiftDetector(steps_per_false_alarm=1000), []
    detector.start(0, min_effect=0.01)
    assert isinstance(detector, DriftDetector)
    for error in [0, 0, 0.1, 0.1, 0]:
        detector.update(error)
        found.append(detector.drift_detected)
    assert found == [False, False, False, True, False]


def test_a_release_that_was_rolled_back_does_not_hide_the_next():
    hours = alerting(lambda hour: 0.05 * (600 <= hour < 604 or 650 <= hour < 654), 700)
    assert hours == [*range(601, 606), *range(652, 656)]  # by then, it has outliers


def test_one_wild_step_is_no_alert():
    assert alerting(lambda hour: 0.5 * (hour == 600), 1000) == []


def test_a_certain_but_tiny_shift_is_no_alert():
    shifted = partial(alerting, lambda hour: 0.008 * (hour >= 600), 900, Kind(viewers=1e7))
    assert shifted() == []
    assert shifted(min_effect=0.002)[0] == 601


def platform(hours, chance, viewers=200):
    """Two feeds. `chance(hour, is_test)` is how likely an impression is to be positive."""
    random = np.random.default_rng(0)
    hour, viewer, _ = np.indices((hours, viewers, 10)).reshape(3, -1)
    is_positive = random.random(len(hour)) < chance(hour, viewer % 2)
    return pa.table(
        {
            "time": 1_714_521_600 + hour * 3600,
            "viewer": viewer,
            "author": 1000 + 2 * random.integers(10**6, size=len(hour)) + is_positive,
            "feed": np.array(["control", "test"])[viewer % 2],
            "red": is_positive,
        }
    )


def alerts(table, **options):
    results = feedskew.measure(table, per_viewer=False, trait="red=true", **options)
    return {(row["feed"], row["measure"]): row for row in results.alerts.to_pylist()}


def test_a_launch_differs_from_the_baseline_at_once_and_news_does_not():
    launch = alerts(platform(6, lambda _, test: 0.1 + 0.15 * test), baseline="control")
    row = launch["test", "author_share_difference"]
    assert (row["window_end"].hour, row["since"].hour, row["expected"]) == (2, 0, 0)
    assert (row["direction"], row["value"]) == ("up", pytest.approx(0.15, abs=0.03))

    news = alerts(platform(200, lambda hour, _: 0.1 + 0.15 * (hour > 190)), baseline="control")
    assert {("control", "author_share"), ("test", "author_share")} <= {*news}
    assert not [measure for _, measure in news if "difference" in measure]


def test_steps_with_few_viewers_are_skipped():
    few = platform(6, lambda _, test: 0.1 + 0.8 * test, viewers=18)
    assert not alerts(few, baseline="control")
    assert alerts(few, baseline="control", min_viewers=9)


def test_viewers_who_all_agree_raise_no_alert_until_they_move():
    found = alerts(platform(220, lambda hour, test: test * (hour >= 210), 40), prevalence=0.1)
    assert {feed for feed, _ in found} == {"test"}
    assert (found["test", "blocal"]["expected"], found["test", "blocal"]["value"]) == (-0.1, 0.9)


@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_a_rare_illusion_that_becomes_common_and_noisy_alerts_once(seed):
    demo = demo_platform(seed)
    options = {"trait": TRAIT, "accounts": demo.accounts, "step": "15m"}
    found = feedskew.measure(demo.impressions, per_viewer=False, **options).alerts.to_pylist()
    assert [row["feed"] for row in found if row["measure"] == "illusion_share"] == ["ranked"]


@pytest.mark.parametrize("seed", [1, 4])
def test_the_demo_alerts_soon_after_its_change_and_nowhere_else(seed):
    demo = demo_platform(seed)
    found = feedskew.measure(
        demo.impressions, trait=TRAIT, accounts=demo.accounts, per_viewer=False
    )
    raised = found.alerts.to_pylist()
    assert [(row["feed"], row["direction"]) for row in raised] == [("ranked", "up")] * 4
    assert all(
        0 < 1000 * row["window_end"].timestamp() - CHANGE_MS <= 4 * HOUR_MS for row in raised
    )
    assert {1000 * row["since"].timestamp() for row in raised} == {CHANGE_MS}


def test_a_silent_feed_is_forgotten_and_leaves_nothing_to_the_next():
    def step(feed, illusion_viewers):
        values = np.zeros((1, 1, FIELDS), np.int64)
        values[0, 0, [VIEWERS, LABELLED_VIEWERS, ILLUSION_VIEWERS]] = 100, 100, illusion_viewers
        return Sums([feed], values)

    watch = DriftWatch(DriftSettings(), HOUR_MS, ["red"])
    steps = {hour: step("old", 10 + 50 * (hour > 200)) for hour in range(205)}
    steps |= {1000: Sums.empty(1)} | {hour: step("new", 90) for hour in range(1001, 1200)}
    changes = [alert for hour, sums in steps.items() for alert in watch.update(hour, sums, [0.1])]
    assert [(alert.key.feed, alert.ending) for alert in changes] == [
        ("old", ""),
        ("old", "too few viewers for four weeks"),
    ]
    states = [watch.state(Key(feed, "red", "illusion_share")) for feed in ("old", "new")]
    assert states == [State.TOO_FEW_VIEWERS, State.LEARNING_WEEK]


def test_daily_steps_are_watched_too():
    table = platform(40 * 24, lambda hour, test: 0.1 + 0.1 * test * (hour >= 35 * 24), 40)
    assert {feed for feed, _ in alerts(table, step="24h")} == {"test"}
