"""False alarms and delays of the drift detector, beside others: `python -m benchmarks.drift`."""

import argparse
import math
import statistics
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from river import drift

from benchmarks.drift_series import HOUR_MS, KINDS, Kind
from monitors.arrays import Floats, Ints
from monitors.drift.series import Observation, Series
from monitors.drift.spread import Spread

WEEK = 168
YEAR = 8760
PATIENCE = 2 * WEEK

Detector = Callable[[Kind, Floats, Floats, Ints], Iterator[int]]
"""Yields the steps at which alerts start."""


def ours(
    kind: Kind, mean: Floats, spread: Floats, viewers: Ints, is_difference: bool = False
) -> Iterator[int]:
    series = Series(HOUR_MS, 1, kind.min_effect, is_difference)
    steady = Spread(is_count=kind.rare is not None)
    for step, (value, variance, count) in enumerate(np.c_[mean, spread, viewers].tolist()):
        was_alerting = series.shift
        if count >= 10:
            series.update(Observation(step, value, steady.sampling(variance, count)))
        if series.shift and not was_alerting:
            yield step


def from_river(name: str, _: Kind, mean: Floats, __: Floats, ___: Ints) -> Iterator[int]:
    """At its defaults, on values in deviations of the first week from its daily profile."""
    profile = np.resize(mean[:WEEK].reshape(7, 24).mean(axis=0), len(mean))
    errors = (mean - profile) / (np.std((mean - profile)[:WEEK]) * 7 / 6)
    detector = getattr(drift, name)(**({"seed": 0} if name == "KSWIN" else {}))
    for step, error in enumerate(errors.tolist()):
        detector.update(error)
        if detector.drift_detected and step >= WEEK:
            yield step


def three_deviations(_: Kind, mean: Floats, __: Floats, ___: Ints) -> Iterator[int]:
    """Outside the mean ± 3 SD of the past week."""
    past, was_outside = deque(mean[:WEEK], WEEK), False
    for step in range(WEEK, len(mean)):
        week = np.array(past)
        is_outside = abs(mean[step] - week.mean()) > 3 * week.std()
        if is_outside and not was_outside:
            yield step
        was_outside = is_outside
        past.append(mean[step])


DETECTORS: dict[str, Detector] = {
    "feedskew": ours,
    **{name: partial(from_river, name) for name in ("ADWIN", "PageHinkley", "KSWIN")},
    "mean ± 3 SD": three_deviations,
}


def false_alarms(detector: Detector, kind: Kind, years: int) -> float:
    """Each year is a new series, so that the weeks of learning count too."""
    runs = (kind.draw(YEAR, seed)[:3] for seed in range(1000, 1000 + years))
    return sum(len([*detector(kind, *run)]) for run in runs) / years


def delay(
    detector: Detector, kind: Kind, trials: int, ramp: int = 1, after: int = 3 * WEEK
) -> float:
    """The median steps from the start of a shift, up or down, that takes `ramp` steps to build."""
    delays = []
    for seed in range(2000, 2000 + trials):
        start = after + (seed * 37 % WEEK if after else 0)
        mean, spread, viewers, deviation = kind.draw(start + PATIENCE, seed)
        size = max(4 * deviation[start], 2 * kind.min_effect) * (
            -1 if seed % 2 and not kind.rare else 1
        )
        mean = mean + size * np.clip((np.arange(len(mean)) - start + 1) / ramp, 0, 1)
        alerts = (step for step in detector(kind, mean, spread, viewers) if step >= start)
        delays.append(next(alerts, math.inf) - start + 1)
    return statistics.median(delays)


def as_difference(kind: Kind) -> Kind:
    """What two arms share cancels. The rest of their noise stays."""
    return replace(kind, daily=0, weekend=0, centre=0)


def row(years: int, trials: int, name: str) -> str:
    kind, cells = KINDS[name], [name]
    for detector in DETECTORS.values():
        share = 1 if detector is ours else 5  # the others miss by far more than the noise
        alarms = false_alarms(detector, kind, max(years // share, 1))
        delays = (delay(detector, kind, trials // share, ramp) for ramp in (1, 72))
        cells.append(
            " / ".join(
                [f"{alarms:.2g}" if alarms < 10 else f"{alarms:.0f}", *(f"{d:g}" for d in delays)]
            )
        )
    if kind.rare is None:
        arms, against = as_difference(kind), partial(ours, is_difference=True)
        cells.append(
            f"{false_alarms(against, arms, years):.2g} / {delay(against, arms, trials, after=0):g}"
        )
    else:
        cells.append("")
    return f"| {' | '.join(cells)} |".replace("inf", "-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--trials", type=int, default=55)
    options = parser.parse_args()
    print("False alarms a year / median delay for a shift / for a 3-day ramp, in steps")
    print(f"| Series | {' | '.join(DETECTORS)} | feedskew, against a baseline |")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(row, options.years, options.trials), KINDS):
            print(line, flush=True)


if __name__ == "__main__":
    main()
