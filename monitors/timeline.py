"""Published windows in order: the recent ones for the live page, and drift over all of them."""

import threading
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from monitors.drift.alert import DIFFERENCE, Alert, Key
from monitors.drift.series import State
from monitors.drift.settings import DriftSettings
from monitors.drift.watch import DriftWatch
from monitors.estimates import Estimates, compared_measures
from monitors.measures import window_table
from monitors.sums import Sums

_RECENT_WINDOWS, _RECENT_ROWS, _RECENT_ALERTS = 1_000, 20_000, 200


@dataclass(frozen=True)
class Window:
    end_ms: int
    sums: Sums
    traits: Sequence[str | None]
    prevalence: Sequence[float | None]

    def table(self) -> pa.Table:
        return window_table([(self.end_ms, self.sums)], self.traits, self.prevalence)

    def differences(self, baseline: str | None) -> dict[Key, tuple[float, float]]:
        """Each other feed's measures less the baseline's, with standard errors."""
        if not baseline:
            return {}
        found = Estimates.of(self.sums, self.traits, self.prevalence)
        (own, base), sampling = found.beside(baseline), found.spread / found.viewers
        sizes, errors = (
            found.value[own] - found.value[base],
            (sampling[own] + sampling[base]) ** 0.5,
        )
        return {
            Key(*found.names[entry]): (round(size, 12), round(error, 12))
            for entry, size, error in zip(
                own.tolist(), sizes.tolist(), errors.tolist(), strict=True
            )
        }


@dataclass(frozen=True)
class Snapshot:
    """Drift is shown only for the feeds of the latest window."""

    recent: list[Window]
    baseline: str | None
    states: dict[Key, State]
    firing: list[Alert]
    alerts: list[Alert]
    """The most recent, firing or resolved."""
    raised: dict[Key, int]

    @property
    def latest(self) -> Window:
        return self.recent[-1]


class Timeline:
    def __init__(self, settings: DriftSettings, step_ms: int, traits: Sequence[str | None]) -> None:
        self._baseline, self._step_ms, self._traits = settings.baseline, step_ms, traits
        self._drift = DriftWatch(settings, step_ms, traits)
        self._recent: deque[Window] = deque()
        self._recent_rows = 0
        self._alerts: dict[tuple[Key, int], Alert] = {}
        self._raised: Counter[Key] = Counter()
        self._lock = threading.Lock()

    def add(
        self, window: int, sums: Sums, step_sums: Sums, prevalence: Sequence[float | None]
    ) -> list[Alert]:
        """Returns the alerts that the window raises or resolves."""
        with self._lock:
            changes = self._drift.update(window, step_sums, prevalence)
            for alert in changes:
                self._alerts[alert.key, alert.end_ms] = alert
                self._raised[alert.key] += alert.resolved_ms is None
            while len(self._alerts) > _RECENT_ALERTS:
                del self._alerts[next(iter(self._alerts))]
            self._remember(Window(window * self._step_ms, sums, self._traits, prevalence))
        return changes

    def snapshot(self) -> Snapshot | None:
        """For any thread."""
        with self._lock:
            if not self._recent:
                return None
            latest = self._recent[-1]
            keys = [
                Key(feed, trait, measure + suffix)
                for feed in latest.sums.feeds
                for trait, share in zip(self._traits, latest.prevalence, strict=True)
                for measure in compared_measures(trait, share)
                for suffix in (("", DIFFERENCE) if self._baseline not in (None, feed) else ("",))
            ]
            states = {key: self._drift.state(key) for key in keys}
            firing = [alert for alert in self._drift.firing() if alert.key in states]
            raised = {key: self._raised[key] for key in keys}
            alerts = [*self._alerts.values()]
            return Snapshot([*self._recent], self._baseline, states, firing, alerts, raised)

    def _remember(self, window: Window) -> None:
        if len(self._recent) > 1 and not (window.sums.feeds or self._recent[-1].sums.feeds):
            self._recent.pop()  # one empty window is enough to show a gap
        self._recent.append(window)
        self._recent_rows += len(window.sums.feeds) * len(self._traits)
        while len(self._recent) > (_RECENT_WINDOWS if self._recent_rows < _RECENT_ROWS else 1):
            self._recent_rows -= len(self._recent.popleft().sums.feeds) * len(self._traits)
