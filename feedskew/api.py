"""The Python API: tables in, tables out."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from feedskew.history_run import HistoryRun
from feedskew.plan import Plan
from monitors.drift.alert import alert_table
from monitors.errors import FeedskewError
from monitors.local import LocalMonitor, Published
from monitors.outcomes import Outcome
from replay.readers.feed_names import alike_feeds
from replay.readers.files import Table
from replay.readers.screening import strictly_encoded
from replay.readers.source import MemorySource


@dataclass(frozen=True)
class Results:
    windows: pa.Table
    """One row for each window, feed and trait."""
    viewers: pa.Table | None
    """One row for each window, feed, viewer and trait; None under `per_viewer=False`."""
    alerts: pa.Table
    """One row for each drift alert that was raised."""
    outcomes: dict[str, int]
    """How many impressions so far were counted, late, or left out for each reason."""
    notes: list[str]
    """Sentences on how the input was read, such as the zone given to times without one."""


def measure(impressions: Table, *, per_viewer: bool = True, **options: Any) -> Results:
    """Measure every window of a finite set of impressions, whatever their order.

    A table is a pandas or Polars data frame, an Arrow table, or a path or glob. The options are
    those of `feedskew monitor`: `trait`, `accounts`, `prevalence`, `follows`, `window`, `step`,
    `grace`, `credit`, `unlisted`, `keep_promoted`, `columns`, `feed`, `viewer_table`, `timezone`,
    `time_format`, `ids`, `viewer`, `viewer_from`, `baseline`, `false_alarms`, `min_effect` and
    `min_viewers`.

    >>> seen = {"time": [0, 1, 2], "viewer": ["ann"] * 3, "author": [*"aab"], "party": [*"RRD"]}
    >>> measure(seen, trait="party=R", prevalence=0.2).windows["blocal"].to_pylist()
    [0.3]
    """
    run = HistoryRun(impressions, Plan(**options), per_viewer)
    return _results(run.monitor, run, run.plan)


class Monitor:
    """Takes impressions batch by batch, and gives each window once, as it closes.

    The options are those of `measure`. The clock is the highest event time so far, less the
    grace, so the result does not depend on how the rows are cut into batches.
    """

    def __init__(self, *, per_viewer: bool = True, **options: Any) -> None:
        self._plan = plan = Plan(**options)
        self._layout = plan.layout()
        self._monitor = LocalMonitor(plan.study(), per_viewer, drift=plan.drift)
        self._is_finished = False

    def update(self, impressions: Table) -> Results:
        """Add a batch, and get the windows that it closes. A bad batch changes nothing."""
        if self._is_finished:
            raise FeedskewError("This monitor has finished. Make a new one for more impressions.")
        monitor, source = self._monitor, MemorySource("the batch", impressions)
        source.viewer = self._plan.viewer
        source.find(monitor.study.label_columns, [], self._layout.renames)
        encoded = []
        for batch, block in self._layout.read(source, monitor.study.label_columns):
            source.check(block)
            encoded.append(strictly_encoded(monitor.study, batch))
        expired_before = monitor.intake.outcomes[Outcome.EXPIRED]
        published = (part for rows in encoded for part in monitor.add_stream(rows))
        results = _results(monitor, published, self._plan)
        if results.outcomes["expired"] and not expired_before:
            warnings.warn(
                "Some impressions came after all their windows had closed, and are not counted "
                "(see Results.outcomes). Give unsorted history to feedskew.measure instead.",
                stacklevel=2,
            )
        return results

    def finish(self) -> Results:
        """Close the remaining windows, up to the first that ends after the last impression."""
        self._is_finished = True
        if mismatch := self._monitor.intake.mismatch():
            warnings.warn(mismatch, stacklevel=2)
        return _results(self._monitor, self._monitor.finish(), self._plan)


def _results(monitor: LocalMonitor, published: Iterable[Published | None], plan: Plan) -> Results:
    windows, viewers, alerts = [monitor.nothing.windows], [monitor.nothing.viewers], []
    for part in filter(None, published):
        windows.append(part.windows)
        viewers += [part.viewers] if part.viewers else []
        alerts += part.alerts
    table = pa.concat_tables(windows)
    return Results(
        table,
        None if viewers[0] is None else pa.concat_tables(viewers),
        alert_table(alerts),
        {str(outcome): int(monitor.intake.outcomes[outcome]) for outcome in Outcome},
        plan.notes() + alike_feeds(table["feed"].unique().to_pylist()),
    )
