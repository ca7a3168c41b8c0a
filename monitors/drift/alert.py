"""An alert: what moved, which way, from what to what, and since when."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from monitors.measures import TIME
from monitors.windows import time_text

DIFFERENCE = "_difference"
"""Ends the name of a measure from which the baseline feed's has been taken."""

_SCHEMA = pa.schema(
    {
        "window_end": TIME,
        **dict.fromkeys(("feed", "trait", "measure", "direction"), pa.string()),
        **dict.fromkeys(("value", "expected"), pa.float64()),
        "since": TIME,
        "impressions_per_viewer": pa.float64(),
    }
)


class Key(NamedTuple):
    feed: str
    trait: str | None
    measure: str


@dataclass(frozen=True)
class Alert:
    key: Key
    end_ms: int
    """Of the window in which it was raised."""
    since_ms: int
    value: float
    expected: float
    depth: float
    """Impressions per viewer in the step, on which a Gini depends."""
    resolved_ms: int | None = None
    ending: str = ""

    @property
    def direction(self) -> str:
        return "up" if self.value > self.expected else "down"

    def __str__(self) -> str:
        feed, trait, measure = self.key
        name = measure.replace(DIFFERENCE, " less the baseline's")
        depth = f", at {self.depth:.0f} impressions per viewer" if "gini" in measure else ""
        return (
            f"{name} in {feed!r}{f' for {trait}' if trait else ''} went {self.direction} from "
            f"{self.expected:.3f} to {self.value:.3f}, since {time_text(self.since_ms)}{depth}"
        )


def alert_table(changes: Iterable[Alert]) -> pa.Table:
    """One row for each alert that is raised."""
    rows = [
        (a.end_ms, *a.key, a.direction, a.value, a.expected, a.since_ms, round(a.depth, 2))
        for a in changes
        if a.resolved_ms is None
    ]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, r, strict=True)) for r in rows], _SCHEMA)


def announcement(alert: Alert) -> str:
    if alert.resolved_ms is None:
        return f"ALERT at {time_text(alert.end_ms)}: {alert}."
    return f"Resolved at {time_text(alert.resolved_ms)} ({alert.ending}): {alert}."
