"""What a series should look like, fitted to its recent steps: its cycles, and its noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitors.arrays import Floats, Ints

DAY_MS = 86_400_000
WEEK_MS = 7 * DAY_MS

_QUARTER_HOUR_MS, _HOUR_MS = 900_000, 3_600_000
# How many steps' worth of "no effect" may be mixed into each slot of a cycle.
_SHRINKAGES = (0.01, 0.5, 2.0, 8.0, 32.0, 1e9)
_LAGS = 6
_HEAVY_KURTOSIS = 3.6


@dataclass(frozen=True)
class Cycle:
    slot_ms: int
    effects: list[float]

    def at(self, time_ms: int) -> float:
        return self.effects[time_ms // self.slot_ms % len(self.effects)]


@dataclass(frozen=True)
class Noise:
    """A forecast's error: a part that lingers from step to step, and one that does not."""

    lingering: float = 0.0
    persistence: float = 0.0
    passing: float = 0.0
    sampling_scale: float = 1.0
    """Below 1 where the same viewers return, so that steps differ less than samples would."""
    has_outliers: bool = False

    @classmethod
    def fit(cls, steps: Ints, errors: Floats, sampling: Floats, inflation: float) -> Self:
        # Skipped steps leave holes, though none longer than the lags can see.
        places = np.concatenate([[0], np.minimum(np.diff(steps), _LAGS + 2).cumsum()])
        by_step, is_known = np.zeros((2, places[-1] + 1))
        by_step[places], is_known[places] = errors, 1
        covariances = np.array(
            [
                by_step[lag:] @ by_step[:-lag] / max(is_known[lag:] @ is_known[:-lag], 10)
                for lag in range(1, _LAGS + 2)
            ]
        ).clip(0)
        persistence = min(covariances[1:].sum() / (covariances[:-1].sum() + 1e-30), 0.97)
        total, sampled = float(np.mean(errors**2)), float(sampling.mean())
        lingering = min(covariances[0] / max(persistence, 0.3), 0.98 * total)
        rest = total - lingering
        squares = errors**2 / (sampling + max(total - sampled, 0))
        return cls(
            inflation * lingering,
            persistence,
            inflation * max(rest - sampled, 0),
            # Trust a lower scale only as far as there are steps to show it.
            inflation * min(rest / sampled + 20 / len(steps), 1),
            bool(np.mean(squares**2) > _HEAVY_KURTOSIS * np.mean(squares) ** 2),
        )

    def fresh(self, sampling: float) -> float:
        """The variance that is new in a step with this sampling variance."""
        return self.passing + self.sampling_scale * sampling


@dataclass(frozen=True)
class Forecast:
    level: float = 0.0
    cycles: tuple[Cycle, ...] = ()
    noise: Noise = Noise()

    def at(self, time_ms: int) -> float:
        return self.level + sum(cycle.at(time_ms) for cycle in self.cycles)

    @classmethod
    def flat(cls, level: float, steps: Ints, values: Floats, sampling: Floats) -> Self:
        return cls(level, (), Noise.fit(steps, values - level, sampling, _inflation(len(steps))))

    @classmethod
    def seasonal(cls, step_ms: int, steps: Ints, values: Floats, sampling: Floats) -> Self:
        """Each cycle is shrunk by what best predicts the days or weeks that were held out."""
        time_ms = steps * step_ms
        weights = 1 / (sampling + np.median(sampling) + np.var(np.diff(values)) / 4)
        weights /= weights.mean()
        level = float(np.average(values, weights=weights))
        left = errors = values - level
        cycles, inflation = [], _inflation(len(steps))
        is_first_week = time_ms[-1] - time_ms[0] < 2 * WEEK_MS - DAY_MS // 2
        shapes = (_QUARTER_HOUR_MS, DAY_MS), (DAY_MS, WEEK_MS), (_HOUR_MS, WEEK_MS)
        for slot_ms, period_ms in shapes[:: 2 if is_first_week else 1]:
            slots = _Slots(time_ms, slot_ms, period_ms, left, weights)
            if is_first_week and period_ms == WEEK_MS:
                # No week can be held out yet, so all that sampling cannot explain may repeat.
                share = max(1 - sampling.mean() / (np.mean(errors**2) + 1e-30), 1e-9)
                shrinkage, inflation = 1 / share - 1, inflation * (1 + share**2)
            else:
                misses = [weights @ (errors - slots.held_out(s)) ** 2 for s in _SHRINKAGES]
                shrinkage = _SHRINKAGES[int(np.argmin(misses))]
                errors = errors - slots.held_out(shrinkage)
            effects = slots.effects(shrinkage)
            left = left - effects[slots.of_step]
            cycles.append(Cycle(slot_ms, effects.tolist()))
        return cls(level, tuple(cycles), Noise.fit(steps, errors, sampling, inflation))


class _Slots:
    """Weighted sums for each slot of a cycle, with and without each step's own turn of it."""

    def __init__(
        self, time_ms: Ints, slot_ms: int, period_ms: int, values: Floats, weights: Floats
    ) -> None:
        count = period_ms // slot_ms
        self.of_step = time_ms // slot_ms % count
        visit = np.cumsum(np.diff(time_ms // slot_ms, prepend=time_ms[0] // slot_ms) > 0)
        parts = weights * values, weights
        self._total, self._weight = (np.bincount(self.of_step, part, count) for part in parts)
        own_total, own_weight = (np.bincount(visit, part)[visit] for part in parts)
        self._other_total = self._total[self.of_step] - own_total
        self._other_weight = self._weight[self.of_step] - own_weight
        self._visit_weight = len(values) / (visit[-1] + 1)

    def effects(self, shrinkage: float) -> Floats:
        return np.asarray(self._total / (self._weight + shrinkage * self._visit_weight + 1e-9))

    def held_out(self, shrinkage: float) -> Floats:
        return np.asarray(self._other_total / (self._other_weight + shrinkage * self._visit_weight))


def _inflation(steps: int) -> float:
    """A variance from few steps is often too low, and the far tail is what counts."""
    return 1.05 + 25 / steps
