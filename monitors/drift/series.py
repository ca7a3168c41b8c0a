"""One measure of one feed, step by step: learning, watching, alerting and settling again."""

import statistics
from collections import deque
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitors.drift.forecast import DAY_MS, WEEK_MS, Forecast
from monitors.windows import DAWN

if TYPE_CHECKING:
    from monitors.drift.cusum import ShiftDetector

MEMORY_MS = 4 * WEEK_MS

_YEAR_MS = 365 * DAY_MS
_FEWEST_TO_FIT, _FEWEST_REMEMBERED = 14, 112
_STEPS_TO_RETURN = 3
_FEWEST_TO_SETTLE = 6
_SCALE_AFTER_MOVE = 1.2


class State(StrEnum):
    WARMING_UP = "warming_up"
    LEARNING_WEEK = "learning_week"
    WATCHING = "watching"
    ALERTING = "alerting"
    TOO_FEW_VIEWERS = "too_few_viewers"


class Observation(NamedTuple):
    step: int
    value: float
    sampling: float
    """The squared standard error."""


@dataclass(frozen=True)
class Shift:
    first_step: int
    value: float
    expected: float


class Series:
    """A difference between feeds is expected to be 0, so it needs no warm-up and has no cycles."""

    def __init__(
        self, step_ms: int, false_alarms: float, min_effect: float, is_difference: bool = False
    ) -> None:
        self._step_ms, self._min_effect, self._is_difference = step_ms, min_effect, is_difference
        self._steps_per_false_alarm = _YEAR_MS / step_ms / false_alarms
        self._history: deque[Observation] = deque()
        self._shifted: list[Observation] = []
        self._forecast: Forecast | None = Forecast() if is_difference else None
        self._detector: ShiftDetector | None = None
        self._moved_step = DAWN
        self._fitted_step, self._fitted_length = 0, _FEWEST_TO_FIT // 2
        self.shift: Shift | None = None
        """Set while an alert fires."""
        self.ending = ""
        """Why the last alert ended."""

    @property
    def state(self) -> State:
        if self.shift:
            return State.ALERTING
        if not self._forecast:
            return State.WARMING_UP
        knows_week = self._is_difference or self._span_ms >= 3 * WEEK_MS
        return State.WATCHING if knows_week else State.LEARNING_WEEK

    @property
    def _span_ms(self) -> int:
        steps = self._history[-1].step - self._history[0].step + 1 if self._history else 0
        return steps * self._step_ms

    def update(self, seen: Observation) -> None:
        if self.shift:
            self._follow_shift(seen, self.shift)
            return
        self._history.append(seen)
        if not (self._forecast and self._detect(seen)):
            self._forget_and_refit()

    def _expected(self, seen: Observation) -> float:
        assert self._forecast
        return self._forecast.at(seen.step * self._step_ms)

    def _error(self, seen: Observation) -> float:
        return seen.value - self._expected(seen)

    def _detect(self, seen: Observation) -> bool:
        assert self._forecast
        if not self._detector:
            # river takes a third of a second to load, which a short run need not wait for.
            from monitors.drift.cusum import ShiftDetector

            self._detector = ShiftDetector(self._steps_per_false_alarm, self._min_effect)
        noise = self._forecast.noise
        if self._history[0].step < self._moved_step:
            # Steps at another level cannot show that this one varies less than samples would.
            noise = replace(noise, sampling_scale=max(noise.sampling_scale, _SCALE_AFTER_MOVE))
        self._detector.noise = noise
        self._detector.update(self._error(seen), seen.sampling, seen.step)
        if not self._detector.drift_detected:
            return False
        length = min(self._detector.run.length, len(self._history))
        self._shifted = [self._history.pop() for _ in range(length)][::-1]
        latest = self._shifted[-_STEPS_TO_RETURN:]
        self.shift = Shift(
            self._detector.run.first_step,
            statistics.fmean(step.value for step in latest),
            statistics.fmean(map(self._expected, latest)),
        )
        return True

    def _follow_shift(self, seen: Observation, shift: Shift) -> None:
        """End the alert once the value is back, or once a new level has held for a day."""
        assert self._detector and self._forecast  # noqa: PT018
        self._shifted.append(seen)
        sign, noticeable = (1 if shift.value > shift.expected else -1), self._detector.shift / 2
        latest = [sign * self._error(step) for step in self._shifted[-_STEPS_TO_RETURN:]]
        if max(latest) < noticeable and statistics.fmean(latest) < noticeable / 2:
            self.shift, self.ending = None, "back to normal"
            if self._is_difference and len(self._history) < _FEWEST_REMEMBERED:
                # This early, an excursion is the best evidence there is of ordinary noise.
                self._history += self._shifted
                self._refit()
            return
        day = self._shifted[-max(DAY_MS // self._step_ms, _FEWEST_TO_SETTLE) :]
        self._shifted = [s for s in day if (seen.step - s.step) * self._step_ms < DAY_MS]
        self._shifted = max(self._shifted, day[-_FEWEST_TO_SETTLE:], key=len)
        has_lasted = (seen.step - shift.first_step) * self._step_ms >= DAY_MS
        if not has_lasted or len(self._shifted) < _FEWEST_TO_SETTLE:
            return
        errors = [*map(self._error, self._shifted)]
        half = len(errors) // 2
        if abs(statistics.fmean(errors[:half]) - statistics.fmean(errors[half:])) < noticeable:
            move = statistics.fmean(errors)
            level = self._forecast.level + move
            self._forecast = replace(self._forecast, level=level)
            self._history = deque(s._replace(value=s.value + move) for s in self._history)
            self._history += self._shifted
            self._moved_step = seen.step
            self.shift, self.ending = None, "the new level has held"

    def _forget_and_refit(self) -> None:
        history, step = self._history, self._history[-1].step
        is_due = (step - self._fitted_step) * self._step_ms >= DAY_MS
        if self._is_difference:
            is_due |= len(history) >= 2 * self._fitted_length
        elif not self._forecast:
            is_due = self._span_ms >= WEEK_MS
        if not is_due or len(history) < _FEWEST_TO_FIT:
            return
        while len(history) > _FEWEST_REMEMBERED and self._span_ms > MEMORY_MS:
            history.popleft()
        self._refit()

    def _refit(self) -> None:
        self._fitted_step, self._fitted_length = self._history[-1].step, len(self._history)
        steps, values, sampling = (np.array(column) for column in zip(*self._history, strict=True))
        if self._forecast and self._is_difference:
            # The level stays at 0 until an alert has shown that it is elsewhere.
            level = float(values.mean()) if self._forecast.level else 0.0
            self._forecast = Forecast.flat(level, steps, values, sampling)
        else:
            self._forecast = Forecast.seasonal(self._step_ms, steps, values, sampling)
