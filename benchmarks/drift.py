"""False alarms and delays of the drift detector, beside others: `python -m benchmarks.drift`."""

import argparse
import math
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from river import drift

from benchmarks.drift_series import HOUR_MS, KINDS, Kind, Run
from monitors.arrays import Floats
from monitors.drift.series import SeriesSet
from monitors.drift.shift import Shift
from monitors.drift.spread import steadied

WEEK = 168
YEAR = 8760
PATIENCE = 2 * WEEK

Detector = Callable[[Kind, Sequence[Run]], list[list[int]]]
"""For each run, the steps at which alerts start."""


def shifts(
    kind: Kind, runs: Sequence[Run], is_difference: bool = False, step_ms: int = HOUR_MS
) -> Iterator[tuple[int, int, Shift]]:
    """The run and the step of each shift, as it begins and as it ends."""
    watched, usual = SeriesSet(step_ms, 1, is_difference), np.zeros(len(runs))
    steps = np.zeros((max(len(run.mean) for run in runs), 3, len(runs)))
    for number, run in enumerate(runs):
        steps[: len(run.mean), :, number] = np.c_[run.mean, run.spread, run.viewers]
        watched.start(number, int(np.argmax(run.viewers >= 10)), kind.min_effect)
    for step, (mean, spread, viewers) in enumerate(steps):
        seen = np.flatnonzero(viewers >= 10)
        sampling, usual[seen] = steadied(usual[seen], spread[seen], viewers[seen], bool(kind.rare))
        for number, shift in watched.update(step, seen, mean[seen], sampling).items():
            yield number, step, shift


def ours(kind: Kind, runs: Sequence[Run], is_difference: bool = False) -> list[list[int]]:
    starts: list[list[int]] = [[] for _ in runs]
    for run, step, shift in shifts(kind, runs, is_difference):
        if not shift.ending:
            starts[run].append(step)
    return starts


def one_by_one(alerts: Callable[[Floats], Iterator[int]]) -> Detector:
    return lambda _, runs: [[*alerts(run.mean)] for run in runs]


def from_river(name: str, mean: Floats) -> Iterator[int]:
    """At its defaults, on values in deviations of the first week from its daily profile."""
    profile = np.resize(mean[:WEEK].reshape(7, 24).mean(axis=0), len(mean))
    errors = (mean - profile) / (np.std((mean - profile)[:WEEK]) * 7 / 6)
    detector = getattr(drift, name)(**({"seed": 0} if name == "KSWIN" else {}))
    for step, error in enumerate(errors.tolist()):
        detector.update(error)
        if detector.drift_detected and step >= WEEK:
            yield step


def three_deviations(mean: Floats) -> Iterator[int]:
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
    **{name: one_by_one(partial(from_river, name)) for name in ("ADWIN", "PageHinkley", "KSWIN")},
    "mean ± 3 SD": one_by_one(three_deviations),
}


def false_alarms(detector: Detector, kind: Kind, years: int) -> float:
    """Each year is a new series, so that the weeks of learning count too."""
    runs = [kind.draw(YEAR, seed) for seed in range(1000, 1000 + years)]
    return sum(map(len, detector(kind, runs))) / years


def shifted(
    kind: Kind, trials: int, ramp: int = 1, after: int = 3 * WEEK, deviations: float = 4
) -> tuple[list[int], list[Run]]:
    """Runs with a shift, up or down, that takes `ramp` steps to build; and where each starts."""
    starts, runs = [], []
    for seed in range(2000, 2000 + trials):
        start = after + (seed * 37 % WEEK if after else 0)
        run = kind.draw(start + PATIENCE, seed)
        sign = -1 if seed % 2 and not kind.rare else 1
        size = sign * max(deviations * run.deviation[start], 2 * kind.min_effect)
        built = np.clip((np.arange(len(run.mean)) - start + 1) / ramp, 0, 1)
        starts.append(start)
        runs.append(run._replace(mean=run.mean + size * built))
    return starts, runs


def delay(
    detector: Detector, kind: Kind, trials: int, ramp: int = 1, after: int = 3 * WEEK
) -> float:
    """The median steps from the start of a shift to an alert."""
    starts, runs = shifted(kind, trials, ramp, after)
    return statistics.median(
        next((step - start + 1 for step in alerts if step >= start), math.inf)
        for start, alerts in zip(starts, detector(kind, runs), strict=True)
    )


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
