"""Series, step by step and all at once: learning, watching, alerting and settling again."""

from enum import StrEnum

import numpy as np

from monitors.arrays import Floats, Ints, grown
from monitors.drift.cusum import Detection, ShiftDetector
from monitors.drift.forecast import SLOTS, Forecast, can_hold_out_a_week, slots_at
from monitors.drift.history import DAY_MS, WEEK_MS, Histories, History, Observation
from monitors.drift.shift import LONGEST_BURST_MS, Ending, Shift, likeliest_start
from monitors.windows import DAWN

MEMORY_MS = 4 * WEEK_MS

_YEAR_MS = 365 * DAY_MS
_FEWEST_TO_FIT, _FEWEST_REMEMBERED = 14, 112
_LONGEST_RUN = 200
# The steps that are fitted together stay in the processor's cache.
_STEPS_AT_ONCE = 16_000

_SERIES = np.dtype(
    [
        ("has_forecast", bool),
        ("is_alerting", bool),
        ("due_step", np.int64),  # of the next fit
        ("moved_step", np.int64),  # when a new level was last accepted
        ("level", float),
        ("effects", float, SLOTS),
    ],
    align=True,
)


class State(StrEnum):
    WARMING_UP = "warming_up"
    LEARNING_WEEK = "learning_week"
    WATCHING = "watching"
    ALERTING = "alerting"
    TOO_FEW_VIEWERS = "too_few_viewers"


class SeriesSet:
    """A difference between feeds is expected to be 0, so it needs no warm-up and has no cycles."""

    def __init__(self, step_ms: int, false_alarms: float, are_differences: bool = False) -> None:
        self._step_ms, self._are_differences = step_ms, are_differences
        self._detector = ShiftDetector(
            _YEAR_MS / step_ms / false_alarms, self._steps_in(LONGEST_BURST_MS)
        )
        self._table = np.zeros(0, _SERIES)
        self._histories: dict[int, History] = {}
        self._shifts: dict[int, Shift] = {}

    def start(self, series: int, step: int, min_effect: float) -> None:
        """Series are numbered from 0. A number that is used again starts afresh."""
        if series >= len(self._table):
            self._table = grown(self._table, 2 * series + 1)
        warm_up = _FEWEST_TO_FIT if self._are_differences else self._steps_in(WEEK_MS)
        self._table[series] = self._are_differences, False, step + warm_up - 1, DAWN, 0, 0
        self._histories[series] = History()
        self._detector.start(series, min_effect)

    def forget(self, series: int) -> None:
        del self._histories[series]
        self._shifts.pop(series, None)

    def state(self, series: int) -> State:
        if series in self._shifts:
            return State.ALERTING
        if not self._table["has_forecast"][series]:
            return State.WARMING_UP
        span_ms = self._histories[series].span * self._step_ms
        knows_week = self._are_differences or span_ms >= 3 * WEEK_MS
        return State.WATCHING if knows_week else State.LEARNING_WEEK

    def update(self, step: int, series: Ints, values: Floats, sampling: Floats) -> dict[int, Shift]:
        """One step of each of these series. Returns the shifts that begin or end with it."""
        table, changes = self._table, {}
        errors = values - self._expected(series, step)
        is_alerting = table["is_alerting"][series]
        columns = series.tolist(), values.tolist(), sampling.tolist(), errors.tolist()
        for number, value, variance, error in zip(*columns, strict=True):
            if shift := self._shifts.get(number):
                shift.follow(Observation(step, value, variance), error)
                if shift.ending:
                    changes[number] = self._end(number)
            else:
                self._histories[number].packed.fromlist([step, value, variance])

        watched = np.flatnonzero(table["has_forecast"][series] & ~is_alerting)
        if len(watched):
            self._detector.update(errors[watched], sampling[watched], step, series[watched])
            changes |= {found.series: self._begin(found) for found in self._detector.detections}
        due = series[(table["due_step"][series] <= step) & ~is_alerting]
        if len(due):
            # The first steps of a shift must not be learned as noise.
            calm = due[~self._detector.suspects(due) | self._are_differences]
            self._refit(step, [number for number in calm.tolist() if number not in changes])
        return changes

    def _steps_in(self, duration_ms: int) -> int:
        return -(-duration_ms // self._step_ms)

    def _expected(self, series: int | Ints, step: int) -> Floats:
        effects = self._table["effects"]
        cycles = (effects[series, slot] for slot in slots_at(step * self._step_ms))
        return np.asarray(sum(cycles, self._table["level"][series]))

    def _begin(self, found: Detection) -> Shift:
        history, noise = self._histories[found.series], self._detector.noise(found.series)
        recent = history.latest(min(found.length, _LONGEST_RUN))
        steps, values, sampling = recent.T
        errors = values - [self._expected(found.series, int(step)) for step in steps]
        start = likeliest_start(steps, found.sign * errors, sampling, noise)
        run = [*zip(map(Observation._make, recent.tolist()), errors.tolist(), strict=True)][start:]
        history.drop_latest(len(run))
        self._table["is_alerting"][found.series] = True
        shift = Shift(found, noise, self._detector.threshold, self._step_ms, run)
        self._shifts[found.series] = shift
        return shift

    def _end(self, series: int) -> Shift:
        shift, history, own = self._shifts.pop(series), self._histories[series], self._table[series]
        own["is_alerting"], step = False, int(shift.steps[-1].step)
        if shift.ending is Ending.SETTLED:
            own["level"], own["moved_step"] = own["level"] + shift.move, step
            history.move(shift.move)
            history.extend(shift.steps)
            self._detector.expect(series, self._detector.noise(series).at_new_level())
        elif self._are_differences and len(history) < _FEWEST_REMEMBERED:
            # This early, an excursion is the best evidence there is of ordinary noise.
            history.extend(shift.steps)
            self._fit(step, [series])
        elif shift.was_burst:
            history.extend(shift.trimmed_steps())
        return shift

    def _refit(self, step: int, due: list[int]) -> None:
        alike: dict[bool, list[int]] = {}
        for series in due:
            history = self._histories[series]
            if len(history) >= _FEWEST_TO_FIT:
                history.keep(MEMORY_MS // self._step_ms, _FEWEST_REMEMBERED)
                is_first_week = not can_hold_out_a_week((history.span - 1) * self._step_ms)
                alike.setdefault(is_first_week, []).append(series)
        for is_first_week, group in alike.items():
            size = _STEPS_AT_ONCE // max(len(self._histories[series]) for series in group) + 1
            for first in range(0, len(group), size):
                self._fit(step, group[first : first + size], is_first_week)

    def _fit(self, step: int, numbers: list[int], is_first_week: bool = False) -> None:
        table, series = self._table, np.array(numbers)
        past = Histories([self._histories[number] for number in numbers])
        day = self._steps_in(DAY_MS)
        if self._are_differences:
            # The level stays at 0 until an alert has shown that it is elsewhere.
            forecast = Forecast.flat(past, past.mean(past.values) * (table["level"][series] != 0))
            wait = np.minimum(day, past.lengths)
        else:
            forecast = Forecast.seasonal(past, self._step_ms, is_first_week)
            # At the same time each day, so that series are fitted together even after a delay.
            wait = np.full(len(series), day - (step + 1) % day)
        table["level"][series], table["effects"][series] = forecast.level, forecast.effects
        table["has_forecast"][series], table["due_step"][series] = True, step + wait
        has_moved = table["moved_step"][series] > past.steps[past.starts]
        self._detector.expect(series, forecast.noise.at_new_level(has_moved))
