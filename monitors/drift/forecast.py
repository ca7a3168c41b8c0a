"""What series should look like, fitted to their recent steps: a level, cycles, and noise."""

from typing import NamedTuple, Self

import numpy as np

from monitors.arrays import Floats
from monitors.drift.history import DAY_MS, WEEK_MS, Histories
from monitors.drift.noise import Noise

_QUARTER_HOUR_MS, _HOUR_MS = 900_000, 3_600_000
# How many steps' worth of "no effect" may be mixed into each slot of a cycle.
_SHRINKAGES = np.array([0.01, 0.5, 2.0, 8.0, 32.0, 1e9])


class Cycle(NamedTuple):
    slot_ms: int
    slots: int
    first: int
    """The column of its first slot, among the effects of all cycles."""


_TIME_OF_DAY = Cycle(_QUARTER_HOUR_MS, 96, 0)
_DAY_OF_WEEK = Cycle(DAY_MS, 7, 96)
_HOUR_OF_WEEK = Cycle(_HOUR_MS, 168, 96 + 7)
_CYCLES = _TIME_OF_DAY, _DAY_OF_WEEK, _HOUR_OF_WEEK
SLOTS = sum(cycle.slots for cycle in _CYCLES)


def slots_at(time_ms: int) -> list[int]:
    """The effects that, with the level, add up to the forecast for this time."""
    return [first + time_ms // slot_ms % slots for slot_ms, slots, first in _CYCLES]


def can_hold_out_a_week(span_ms: int) -> bool:
    return span_ms >= 2 * WEEK_MS - DAY_MS // 2


class Forecast(NamedTuple):
    """By series."""

    level: Floats
    effects: Floats
    noise: Noise

    @classmethod
    def flat(cls, past: Histories, level: Floats) -> Self:
        noise = Noise.fit(past, past.values - past.by_step(level))
        return cls(level, np.zeros((len(level), SLOTS)), noise)

    @classmethod
    def seasonal(cls, past: Histories, step_ms: int, is_first_week: bool) -> Self:
        """Each cycle is shrunk by what best predicts the days or weeks that were held out."""
        jitter = past.mean(past.changes(past.values, first=0) ** 2) / 4
        weights = 1 / (past.sampling + past.by_step(past.mean(past.sampling) + jitter))
        weights /= past.by_step(past.mean(weights))
        level = past.mean(weights * past.values)
        left = errors = past.values - past.by_step(level)
        effects, inflation = np.zeros((len(level), SLOTS)), np.ones(len(level))
        for cycle in (_TIME_OF_DAY, _HOUR_OF_WEEK) if is_first_week else _CYCLES:
            slots = _Slots(past, step_ms, cycle, left, weights)
            if is_first_week and cycle is _HOUR_OF_WEEK:
                # No week can be held out yet, so all that sampling cannot explain may repeat.
                share = (1 - past.sum(past.sampling) / (past.sum(errors**2) + 1e-30)).clip(1e-9)
                shrinkage, inflation = 1 / share - 1, 1 + share**2
            else:
                misses = [
                    past.sum(weights * (errors - slots.held_out(s)) ** 2) for s in _SHRINKAGES
                ]
                shrinkage = _SHRINKAGES[np.argmin(misses, axis=0)]
                errors = errors - slots.held_out(past.by_step(shrinkage))
            found = effects[:, cycle.first : cycle.first + cycle.slots] = slots.effects(shrinkage)
            left = left - found.take(slots.of_step)
        return cls(level, effects, Noise.fit(past, errors, inflation))


class _Slots:
    """Weighted sums for each slot of a cycle, with and without each step's own turn of it."""

    def __init__(
        self, past: Histories, step_ms: int, cycle: Cycle, values: Floats, weights: Floats
    ) -> None:
        series, turn = len(past.lengths), past.steps * step_ms // cycle.slot_ms
        self.of_step = past.by_step(np.arange(series) * cycle.slots) + turn % cycle.slots
        is_new_visit = past.changes(turn, first=1) > 0
        visit, parts = is_new_visit.cumsum(), (weights * values, weights)
        sums = [np.bincount(self.of_step, part, series * cycle.slots) for part in parts]
        self._total, self._weight = (each.reshape(series, -1) for each in sums)
        self._other_total, self._other_weight = (
            each[self.of_step] - np.bincount(visit, part)[visit]
            for each, part in zip(sums, parts, strict=True)
        )
        self._visit_weight = past.lengths / past.sum(is_new_visit)
        self._own_visit_weight = past.by_step(self._visit_weight)

    def effects(self, shrinkage: Floats) -> Floats:
        """By series and slot."""
        prior = shrinkage * self._visit_weight + 1e-9
        return np.asarray(self._total / (self._weight + prior[:, None]))

    def held_out(self, shrinkage: Floats) -> Floats:
        prior = shrinkage * self._own_visit_weight
        return np.asarray(self._other_total / (self._other_weight + prior))
