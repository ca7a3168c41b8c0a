"""The Prometheus collector. It reads a status at each scrape, so no series outlives its data."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeHistogramMetricFamily,
    GaugeMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from monitors.drift.metrics import drift_families
from monitors.outcomes import Outcome
from monitors.status import Status
from monitors.sums import BLOCAL_BUCKETS, BUCKETS_PER_UNIT, FIELDS, GINI_BUCKETS
from monitors.timeline import Window

WINDOW_COLUMNS = {
    "viewers": "Viewers with an impression.",
    "labelled_viewers": "Viewers who saw a labelled author.",
    "impressions": "Impressions counted.",
    "coverage": "Share of impressions from labelled authors.",
    "prevalence": "Share of all accounts that have the trait.",
    "author_share": "Mean share of the labelled authors seen who have the trait.",
    "impression_share": "Mean share of labelled impressions from authors with the trait.",
    "blocal": "Local perception bias: mean author share less prevalence.",
    "blocal_se": "Standard error of Blocal over viewers.",
    "abs_blocal": "Mean absolute local perception bias.",
    "illusion_viewers": "Viewers to whom the trait looks like a majority.",
    "illusion_share": "Share of labelled viewers to whom the trait looks like a majority.",
    "gini": "Mean Gini of impressions over the authors seen.",
    "gini_follows": "Mean Gini of impressions over the authors seen or followed.",
    "network_blocal": "The part of Blocal that comes from whom viewers follow.",
    "feed_effect": "The part of Blocal that comes from posting activity and ranking.",
}
VIEWER_COLUMNS = (
    *("impressions", "authors", "author_share", "impression_share", "blocal", "illusion"),
    *("gini", "gini_follows", "follow_share"),
)
ENGINE_GAUGES = {
    "state_bytes": ("state_bytes", "Memory held for the window."),
    "impressions": ("state_impressions", "Impressions held."),
    "viewers": ("state_viewers", "Viewers held, once for each feed that they read."),
}


def metric_name(column: str) -> str:
    # The plain name belongs to the counter of impressions.
    return "feedskew_window_impressions" if column == "impressions" else f"feedskew_{column}"


class StatusCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        families = [*_health(status), *_watch_list(status)]
        if snapshot := status.timeline and status.timeline.snapshot():
            families += [*_window(snapshot.latest), *drift_families(snapshot)]
            if status.due_after_ms:
                due_s = (snapshot.latest.end_ms + status.due_after_ms) / 1000
                name = "feedskew_window_due_timestamp_seconds"
                families.append(GaugeMetricFamily(name, "When the next window is due.", due_s))
        return (family for family in families if family.samples)


def _window(latest: Window) -> Iterator[Metric]:
    yield GaugeMetricFamily(
        "feedskew_window_end_timestamp_seconds", "End of the latest window.", latest.end_ms / 1000
    )
    columns = latest.table().to_pydict()
    series = [[feed, trait or ""] for feed, trait in product(latest.sums.feeds, latest.traits)]
    for column, description in WINDOW_COLUMNS.items():
        family = GaugeMetricFamily(metric_name(column), description, labels=["feed", "trait"])
        for labels, value in zip(series, columns[column], strict=True):
            if value is not None:
                family.add_metric(labels, value)
        yield family

    values = latest.sums.values.reshape(-1, FIELDS)
    # With no prevalence the engine takes it for 0, so Blocal's buckets hold the author share.
    share = "author_share" if latest.prevalence[0] is None else "blocal"
    for column, buckets, lowest in (
        (share, values[:, BLOCAL_BUCKETS:GINI_BUCKETS], -BUCKETS_PER_UNIT),
        ("gini", values[:, GINI_BUCKETS:], 0),
    ):
        histogram = GaugeHistogramMetricFamily(
            f"feedskew_{column}_distribution", f"Viewers by {column}.", labels=["feed", "trait"]
        )
        edges = [str(edge / BUCKETS_PER_UNIT) for edge in range(lowest, BUCKETS_PER_UNIT + 1)]
        at_most = np.cumsum(buckets, axis=1).tolist()
        for labels, counts, mean in zip(series, at_most, columns[column], strict=True):
            if mean is not None:
                steps = [*zip(edges, counts, strict=True), ("+Inf", counts[-1])]
                histogram.add_metric(labels, steps, mean * counts[-1])
        yield histogram


def _watch_list(status: Status) -> Iterator[Metric]:
    tables = [engine.watched for engine in status.engines.values() if engine.watched]
    rows = [row for table in tables for row in table.to_pylist()]
    for column in VIEWER_COLUMNS:
        family = GaugeMetricFamily(
            f"feedskew_watched_{column}",
            f"A watched viewer's {column} in the last closed window.",
            labels=["feed", "trait", "viewer"],
        )
        for row in rows:
            if row[column] is not None:
                family.add_metric([row["feed"], row["trait"] or "", row["viewer"]], row[column])
        yield family


def _health(status: Status) -> Iterator[Metric]:
    outcomes = CounterMetricFamily(
        "feedskew_impressions", "Impressions by what became of them.", labels=["outcome"]
    )
    for outcome in Outcome:
        outcomes.add_metric([str(outcome)], int(status.outcomes[outcome]))
    yield outcomes

    engines = status.engines.items()
    for attribute, (name, description) in ENGINE_GAUGES.items():
        yield _by_partition(name, description, {p: getattr(e, attribute) for p, e in engines})
    reached = {p: e.event_time_ms / 1000 for p, e in engines if e.event_time_ms is not None}
    yield _by_partition("event_time_seconds", "The latest event time accepted.", reached)
    yield _by_partition("lag_records", "Kafka records not yet read.", dict(status.lag))
    if status.label_versions is not None:
        yield GaugeMetricFamily(
            "feedskew_label_versions",
            "Versions of the accounts and follows files in use. Above 1, publishing is paused.",
            status.label_versions,
        )


def _by_partition(name: str, description: str, values: dict[int, float]) -> Metric:
    family = GaugeMetricFamily(f"feedskew_{name}", description, labels=["partition"])
    for partition, value in sorted(values.items()):
        family.add_metric([str(partition)], value)
    return family
