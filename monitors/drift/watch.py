"""Drift over all feeds and traits, from each step's own sums. The same embedded and on Kafka."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from monitors.arrays import Floats, Ints, grown
from monitors.drift.alert import DIFFERENCE, Alert, Key
from monitors.drift.series import MEMORY_MS, SeriesSet, State
from monitors.drift.settings import DriftSettings
from monitors.drift.shift import Ending
from monitors.drift.spread import steadied
from monitors.estimates import ILLUSION, Estimates, Name
from monitors.sums import IMPRESSIONS, VIEWERS, Sums


class DriftWatch:
    def __init__(self, settings: DriftSettings, step_ms: int, traits: Sequence[str | None]) -> None:
        self._settings, self._step_ms, self._traits = settings, step_ms, traits
        self._own = _Named(settings, step_ms, suffix="")
        self._differences = _Named(settings, step_ms, DIFFERENCE)
        self._window = self._tidied = 0

    def update(self, window: int, step: Sums, prevalence: Sequence[float | None]) -> list[Alert]:
        """Take the last step of a window. Returns the alerts that it raises or resolves."""
        self._window = window
        changes: list[Alert] = []
        if step.values[:, :, VIEWERS].max(initial=0) >= self._settings.min_viewers:
            changes += self._observe(step, prevalence)
        if (window - self._tidied) * self._step_ms >= MEMORY_MS // 4:
            self._tidied = window
            changes += [*self._own.forget_silent(window), *self._differences.forget_silent(window)]
        return changes

    def state(self, key: Key) -> State:
        if key.measure.endswith(DIFFERENCE):
            name = key.feed, key.trait, key.measure.removesuffix(DIFFERENCE)
            return self._differences.state(name, self._window)
        return self._own.state(key, self._window)

    def firing(self) -> list[Alert]:
        return [*self._own.alerts.values(), *self._differences.alerts.values()]

    def _observe(self, step: Sums, prevalence: Sequence[float | None]) -> Iterator[Alert]:
        window, settings = self._window, self._settings
        seen = Estimates.of(step, self._traits, prevalence, settings.min_viewers)
        series = self._own.numbers(seen.names, window)
        sampling, self._own.usual_spreads[series] = steadied(
            self._own.usual_spreads[series], seen.spread, seen.viewers, seen.measure == ILLUSION
        )
        yield from self._own.observe(window, step, series, seen.value, sampling)
        if settings.baseline is not None:
            own, base = seen.beside(settings.baseline)
            series = self._differences.numbers([seen.names[n] for n in own.tolist()], window)
            difference = seen.value[own] - seen.value[base], sampling[own] + sampling[base]
            yield from self._differences.observe(window, step, series, *difference)


class _Named:
    """A set of series by name, with their alerts."""

    def __init__(self, settings: DriftSettings, step_ms: int, suffix: str) -> None:
        self._settings, self._step_ms, self._suffix = settings, step_ms, suffix
        self._set = SeriesSet(step_ms, settings.false_alarms, are_differences=bool(suffix))
        self._numbers: dict[Name, int] = {}
        self._keys: dict[int, Key] = {}
        self._unused: list[int] = []
        self._last_windows = np.zeros(0, np.int64)
        self.usual_spreads = np.zeros(0)
        self.alerts: dict[int, Alert] = {}

    def numbers(self, names: list[Name], window: int) -> Ints:
        known = self._numbers
        numbers = [known[name] if name in known else self._start(name, window) for name in names]
        return np.array(numbers, np.int64)

    def state(self, name: Name, window: int) -> State:
        series = self._numbers.get(name)
        if series is not None and (series in self.alerts or self._last_windows[series] == window):
            return self._set.state(series)
        return State.TOO_FEW_VIEWERS

    def observe(
        self, window: int, step: Sums, series: Ints, values: Floats, sampling: Floats
    ) -> Iterator[Alert]:
        self._last_windows[series] = window
        changes = self._set.update(window - 1, series, values, sampling)
        for number in filter(changes.__contains__, series.tolist()) if changes else ():
            shift, key = changes[number], self._keys[number]
            if shift.ending:
                yield self._resolve(number, window, shift.ending)
                continue
            total = step.values[bisect_left(step.feeds, key.feed), 0]
            times = window * self._step_ms, shift.first_step * self._step_ms
            levels = round(shift.value, 12), round(shift.expected, 12)
            depth = float(total[IMPRESSIONS] / total[VIEWERS])
            self.alerts[number] = Alert(key, *times, *levels, depth)
            yield self.alerts[number]

    def forget_silent(self, window: int) -> Iterator[Alert]:
        patience = max(MEMORY_MS // self._step_ms, 10)
        for name, series in [*self._numbers.items()]:
            if window - self._last_windows[series] > patience:
                del self._numbers[name], self._keys[series]
                self._set.forget(series)
                self._unused.append(series)
                if series in self.alerts:
                    yield self._resolve(series, window, Ending.FORGOTTEN)

    def _start(self, name: Name, window: int) -> int:
        feed, trait, measure = name
        series = self._unused.pop() if self._unused else len(self._numbers)
        if series >= len(self._last_windows):
            self._last_windows = grown(self._last_windows, 2 * series + 1)
            self.usual_spreads = grown(self.usual_spreads, 2 * series + 1)
        self._numbers[name], self._keys[series] = series, Key(feed, trait, measure + self._suffix)
        self.usual_spreads[series] = 0
        self._set.start(series, window - 1, self._settings.min_effect(measure))
        return series

    def _resolve(self, series: int, window: int, ending: Ending) -> Alert:
        alert = self.alerts.pop(series)
        return replace(alert, resolved_ms=window * self._step_ms, ending=ending.value)
