"""What a run found, for a person at a terminal."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from monitors.local import LocalMonitor, Published
from monitors.measures import plain_rows, window_table
from monitors.outcomes import LEFT_OUT, Outcome
from monitors.sums import Sums
from monitors.windows import duration_text
from replay.readers.feed_names import alike_feeds

_MAX_FEEDS_SHOWN = 8
_FEEDS_IN_A_TABLE = 2  # as many as fit in 80 columns
_NEARLY_ALL = 0.9
_ROWS = (
    ("blocal", "Blocal", "+.3f"),
    ("network_blocal", "  from whom viewers follow", "+.3f"),
    ("feed_effect", "  from activity and ranking", "+.3f"),
    ("author_share", "Share of authors seen", ".1%"),
    ("impression_share", "Share of impressions", ".1%"),
    ("illusion_share", "Viewers who see a majority", ".1%"),
    ("gini_follows", "Gini, seen or followed", ".3f"),
    ("gini", "Gini, authors seen", ".3f"),
    ("depth", "Impressions per viewer", ",.0f"),
    ("viewers", "Viewers per window", ",.1f"),
    ("coverage", "Impressions labelled", ".1%"),
)

_Row = dict[str, Any]


class Summary:
    def __init__(self, monitor: LocalMonitor, notes: Callable[[], list[str]]) -> None:
        """`notes` gives sentences on how the input was read."""
        self._notes = notes
        self._monitor, self._study, self._intake = monitor, monitor.study, monitor.intake
        self._pooled = Sums.empty(len(self._study.traits))
        self._windows: Counter[str] = Counter()
        self._last_sums = self._pooled
        self._ends: list[str] = []
        self._alerts = 0

    def add(self, published: Published) -> None:
        self._alerts += sum(alert.resolved_ms is None for alert in published.alerts)
        if not published.sums:
            return
        self._pooled = Sums.merged([self._pooled, *published.sums], len(self._study.traits))
        feeds = published.windows["feed"].to_pylist()[:: len(self._study.traits)]
        self._windows.update(feeds)
        edges = plain_rows(published.windows.take([0, len(published.windows) - 1]))
        self._ends = [*self._ends[:1], edges[0]["window_end"], edges[1]["window_end"]]
        self._last_sums = published.sums[-1]

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield from map(Text, self._counts())
        yield from map(Text, self._notes() + alike_feeds(self._pooled.feeds))
        if not self._ends:
            return
        pooled, last = self._rows(self._pooled), self._rows(self._last_sums)
        feeds = sorted(self._pooled.feeds, key=lambda feed: -pooled[feed][0]["impressions"])
        shown = sorted(feeds[:_MAX_FEEDS_SHOWN])
        for index, trait in enumerate(self._study.traits):
            yield Text(f"\n{trait or 'No trait given, so only concentration is measured'}", "bold")
            rows = {feed: pooled[feed][index] for feed in shown}
            if trait:
                yield from map(Text, self._findings(index, rows))
            for start in range(0, len(shown), _FEEDS_IN_A_TABLE):
                some = {feed: rows[feed] for feed in shown[start : start + _FEEDS_IN_A_TABLE]}
                yield from [Text()] * bool(start)
                yield self._table(some, {feed: last[feed][index] for feed in last})
        if len(feeds) > len(shown):
            yield Text(f"Shown are the {len(shown)} busiest of {len(feeds):,} feeds.")
        yield from map(Text, self._drift())

    def _drift(self) -> Iterator[str]:
        timeline = self._monitor.status.timeline
        if not (snapshot := timeline and timeline.snapshot()):
            return
        states = Counter(state.replace("_", " ") for state in snapshot.states.values())
        listed = ", ".join(f"{count} {state}" for state, count in states.most_common())
        yield f"\nDrift alerts: {self._alerts}. Series in the last step: {listed or 'none'}."
        if snapshot.baseline and snapshot.baseline not in self._windows:
            yield f"No feed is named {snapshot.baseline!r}, so none was compared. Check --baseline."

    def _counts(self) -> Iterator[str]:
        outcomes, windows = self._intake.outcomes, self._study.settings.windows
        late = f" ({outcomes[Outcome.LATE]:,} of them late)" if outcomes[Outcome.LATE] else ""
        yield f"Counted {self._intake.counted:,} of {outcomes.sum():,} impressions{late}."
        for outcome, reason in LEFT_OUT.items():
            if outcomes[outcome]:
                yield f"  Left out {outcomes[outcome]:,} {reason}."
        if self._ends:
            yield (
                f"Windows of {duration_text(windows.window_ms)}, every "
                f"{duration_text(windows.step_ms)}, end from {self._ends[0]} to {self._ends[-1]}."
            )

    def _findings(self, index: int, rows: dict[str, _Row]) -> Iterator[str]:
        p, accounts = self._study.prevalence[index], self._study.accounts
        if p is None:
            yield "No prevalence is known, so there is no Blocal. Give --prevalence or --accounts."
        elif self._study.settings.prevalence or not accounts:
            yield f"Prevalence is {p:.2%}, from --prevalence."
        else:
            if self._intake.accounts_seen > _NEARLY_ALL * len(accounts):
                yield from _difference(rows)
                yield (
                    f"{self._intake.accounts_seen / len(accounts):.0%} of the listed accounts were "
                    "seen, so Blocal's level is relative to those accounts, not to the platform."
                )
            yield f"Prevalence is {p:.2%}, from the labelled rows of the accounts table."
        if p is not None and p > 0.5:
            yield "Most accounts have this trait, so seeing a majority is no illusion."
        if len(self._study.follows) and all(row["gini_follows"] is None for row in rows.values()):
            yield "No viewer is a follower in the follows table. Check that the ids agree."

    def _table(self, pooled: dict[str, _Row], last: dict[str, _Row]) -> Table:
        table = Table("Mean over viewers", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        table.columns[0].no_wrap = True
        columns = []
        for feed, row in pooled.items():
            name = "".join(letter if letter.isprintable() else "?" for letter in feed)
            table.add_column(Text(f"{name}\nall windows"), justify="right", overflow="fold")
            columns.append(row | {"viewers": row["viewers"] / self._windows[feed]})
            table.add_column("\nlast", justify="right", no_wrap=True)
            columns.append(last.get(feed, {}))
        for key, title, form in _ROWS:
            values = [column.get(key) for column in columns]
            if any(value is not None for value in values):
                table.add_row(title, *("-" if v is None else format(v, form) for v in values))
        return table

    def _rows(self, sums: Sums) -> dict[str, list[_Row]]:
        """By feed, the row of each trait."""
        rows: dict[str, list[_Row]] = {feed: [] for feed in sums.feeds}
        for row in plain_rows(
            window_table([(0, sums)], self._study.traits, self._study.prevalence)
        ):
            rows[row["feed"]].append(row | {"depth": row["impressions"] / row["viewers"]})
        return rows


def _difference(rows: dict[str, _Row]) -> Iterator[str]:
    ranked = sorted(
        (row["blocal"], feed) for feed, row in rows.items() if row["blocal"] is not None
    )
    if len(ranked) > 1:
        (low, lowest), (high, highest) = ranked[0], ranked[-1]
        yield f"Blocal is {high - low:.3f} higher in {highest!r} than in {lowest!r}."
