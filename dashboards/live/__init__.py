"""The live page: its files, and the data that it asks for."""

from collections import Counter
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.drift.alert import Alert
from monitors.measures import plain_columns, window_table
from monitors.outcomes import Outcome
from monitors.status import Status
from monitors.sums import BLOCAL_BUCKETS, BUCKETS_PER_UNIT, GINI_BUCKETS, IMPRESSIONS
from monitors.timeline import Snapshot
from monitors.windows import time_text

# As many as there are colours that can be told apart.
_FEEDS_SHOWN = 8


def page_files() -> dict[str, tuple[Traversable, str]]:
    """By path, each file and its type. The page needs no other host."""
    here, script = files(__name__), "text/javascript; charset=utf-8"
    return {
        "/": (here / "index.html", "text/html; charset=utf-8"),
        "/page.css": (here / "page.css", "text/css; charset=utf-8"),
        "/page.js": (here / "page.js", script),
        "/charts.js": (here / "charts.js", script),
        "/plotly.js": (files("plotly") / "package_data" / "plotly.min.js", script),
    }


def page_data(status: Status, trait: str | None) -> dict[str, Any]:
    outcomes = {str(kind): count for kind in Outcome if (count := int(status.outcomes[kind]))}
    data = {"outcomes": outcomes, "merges": status.timeline is not None or not status.lag}
    if not (snapshot := status.timeline and status.timeline.snapshot()):
        return data
    traits = snapshot.latest.traits
    index = traits.index(trait) if trait in traits else 0
    busiest: Counter[str] = Counter()
    for window in snapshot.recent:
        busiest.update(
            dict(zip(window.sums.feeds, window.sums.values[:, 0, IMPRESSIONS], strict=True))
        )
    # A feed that alerts is shown, however small.
    alerting = [alert.key.feed for alert in snapshot.firing]
    feeds = [*dict.fromkeys([*alerting, *(feed for feed, _ in busiest.most_common())])]
    rows = _rows(snapshot, index)
    return data | {
        "window_end": time_text(snapshot.latest.end_ms),
        "traits": traits,
        "trait": traits[index],
        "prevalence": snapshot.latest.prevalence[index],
        "feed_count": len(feeds),
        "feeds": [_feed(snapshot, rows, feed, index) for feed in sorted(feeds[:_FEEDS_SHOWN])],
        "alerts": [_alert(a) for a in snapshot.alerts[::-1] if a.key.trait == traits[index]],
    }


def _rows(snapshot: Snapshot, trait: int) -> pa.Table:
    traits = snapshot.latest.traits
    table = pa.concat_tables(
        window_table([(window.end_ms, window.sums) for window in alike], traits, prevalence)
        for prevalence, alike in groupby(snapshot.recent, lambda window: window.prevalence)
    )
    return table.take(np.arange(trait, len(table), len(traits)))


def _feed(snapshot: Snapshot, rows: pa.Table, feed: str, trait: int) -> dict[str, Any]:
    latest = snapshot.latest
    states = {s for key, s in snapshot.states.items() if key[:2] == (feed, latest.traits[trait])}
    spread = {}
    if feed in latest.sums.feeds:
        values = latest.sums.values[latest.sums.feeds.index(feed), trait]
        counts = (
            values[BLOCAL_BUCKETS:GINI_BUCKETS] if latest.traits[trait] else values[GINI_BUCKETS:]
        )
        edges = np.arange(1 - len(counts), 1) / BUCKETS_PER_UNIT + 1
        spread = {"upper_edges": edges.tolist(), "viewers": counts.tolist()}
    own = rows.filter(pc.equal(rows["feed"], feed)).drop_columns(["feed", "trait"])
    return {"name": feed, "states": sorted(states), "spread": spread, "rows": plain_columns(own)}


def _alert(alert: Alert) -> dict[str, Any]:
    return {
        **alert.key._asdict(),
        "text": str(alert),
        "ending": alert.ending,
        "raised": time_text(alert.end_ms),
        "resolved": alert.resolved_ms and time_text(alert.resolved_ms),
    }
