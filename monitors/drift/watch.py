"""Drift over all feeds and traits, from each step's own sums. The same embedded and on Kafka."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from monitors.drift.alert import DIFFERENCE, Alert, Key
from monitors.drift.series import MEMORY_MS, Observation, Series, Shift, State
from monitors.drift.settings import DriftSettings
from monitors.drift.spread import Spread
from monitors.estimates import Estimate, estimates
from monitors.sums import IMPRESSIONS, VIEWERS, Sums


class Tracked:
    def __init__(self, series: Series, spread: Spread) -> None:
        self.series, self.spread, self.window = series, spread, 0
        self.alert: Alert | None = None


class DriftWatch:
    def __init__(self, settings: DriftSettings, step_ms: int, traits: Sequence[str | None]) -> None:
        self._settings, self._step_ms, self._traits = settings, step_ms, traits
        self._tracked: dict[Key, Tracked] = {}
        self._window = self._tidied = 0

    def update(self, window: int, step: Sums, prevalence: Sequence[float | None]) -> list[Alert]:
        """Take the last step of a window. Returns the alerts that it raises or resolves."""
        self._window = window
        changes: list[Alert] = []
        enough = {
            Key(feed, self._traits[trait], measure): estimate
            for (feed, trait, measure), estimate in estimates(
                step, prevalence, self._settings.min_viewers
            )
        }
        if enough:
            depth = step.values[:, 0, IMPRESSIONS] / step.values[:, 0, VIEWERS]
            depths = dict(zip(step.feeds, depth.tolist(), strict=True))
            for key, seen in self._observations(enough):
                changes += self._observe(key, seen, depths[key.feed])
        if (window - self._tidied) * self._step_ms >= MEMORY_MS // 4:
            changes += self._forget_silent_feeds()
        return changes

    def state(self, key: Key) -> State:
        tracked = self._tracked.get(key)
        if tracked and (tracked.alert or tracked.window == self._window):
            return tracked.series.state
        return State.TOO_FEW_VIEWERS

    def firing(self) -> list[Alert]:
        return [tracked.alert for tracked in self._tracked.values() if tracked.alert]

    def _observations(self, enough: dict[Key, Estimate]) -> Iterator[tuple[Key, Observation]]:
        seen = {}
        for key, (value, spread, viewers) in enough.items():
            sampling = self._track(key).spread.sampling(spread, viewers)
            seen[key] = Observation(self._window - 1, value, sampling)
        yield from seen.items()
        for key, own in seen.items():
            other = seen.get(key._replace(feed=self._settings.baseline or ""))
            if other and key.feed != self._settings.baseline:
                difference = own.value - other.value, own.sampling + other.sampling
                yield (
                    key._replace(measure=key.measure + DIFFERENCE),
                    Observation(own.step, *difference),
                )

    def _track(self, key: Key) -> Tracked:
        if key not in self._tracked:
            effect = self._settings.min_effect(key.measure.removesuffix(DIFFERENCE))
            is_difference = key.measure.endswith(DIFFERENCE)
            series = Series(self._step_ms, self._settings.false_alarms, effect, is_difference)
            self._tracked[key] = Tracked(series, Spread(is_count=key.measure == "illusion_share"))
        return self._tracked[key]

    def _observe(self, key: Key, seen: Observation, depth: float) -> Iterator[Alert]:
        tracked = self._track(key)
        tracked.window = self._window
        tracked.series.update(seen)
        if tracked.series.shift and not tracked.alert:
            tracked.alert = self._alert(key, tracked.series.shift, depth)
            yield tracked.alert
        elif tracked.alert and not tracked.series.shift:
            yield self._resolved(tracked.alert, tracked.series.ending)
            tracked.alert = None

    def _resolved(self, alert: Alert, ending: str) -> Alert:
        return replace(alert, resolved_ms=self._window * self._step_ms, ending=ending)

    def _alert(self, key: Key, shift: Shift, depth: float) -> Alert:
        end_ms, since_ms = self._window * self._step_ms, shift.first_step * self._step_ms
        return Alert(
            key, end_ms, since_ms, round(shift.value, 12), round(shift.expected, 12), depth
        )

    def _forget_silent_feeds(self) -> Iterator[Alert]:
        self._tidied = self._window
        for key, tracked in [*self._tracked.items()]:
            if (self._window - tracked.window) * self._step_ms > max(MEMORY_MS, 10 * self._step_ms):
                del self._tracked[key]
                if tracked.alert:
                    yield self._resolved(tracked.alert, "too few viewers for four weeks")
