"""Wires a finite set of impressions to a monitor in this process."""

from collections.abc import Iterator, Sequence

from feedskew.plan import Plan
from monitors.cores import THREADS
from monitors.errors import FeedskewError
from monitors.local import LocalMonitor, Published
from replay.pacing import paced
from replay.readers.encoded_history import EncodedHistory
from replay.readers.files import Table

_MAX_THREADS = 4
# Below this, the fixed cost of closing a window on each thread outweighs the gain.
_ROWS_PER_STEP_FOR_THREADS = 5_000


class HistoryRun:
    """Iterating reads the whole input. Results come as windows close; None is mere progress."""

    def __init__(
        self,
        impressions: Table,
        plan: Plan,
        per_viewer: bool = False,
        watch: Sequence[str] = (),
        speed: float | None = None,
    ) -> None:
        step_ms = plan.settings.windows.step_ms
        self._impressions, self.plan = impressions, plan
        study, self._speed = plan.study(), speed
        self._history = EncodedHistory(impressions, plan.layout(), study)
        self.rows = self._history.rows
        steps = self._history.survey.span_ms / step_ms + 1
        is_dense = self.rows / steps > _ROWS_PER_STEP_FOR_THREADS
        threads = min(THREADS, _MAX_THREADS) if is_dense else 1
        self.monitor = LocalMonitor(study, per_viewer, watch, threads, plan.drift)

    def __iter__(self) -> Iterator[Published | None]:
        if self._speed:
            parts = self._history.encoded(paced(self._history.in_order(), self._speed))
        else:
            parts = self._history.in_any_order()
        for part in parts:
            yield from self.monitor.add_history(*part)
            yield None
        yield from self.monitor.finish()
        if mismatch := self.monitor.intake.mismatch():
            raise FeedskewError(self.plan.explained(mismatch, self._impressions))
