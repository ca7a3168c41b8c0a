"""Drift and differences between feeds, for Prometheus."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monitors.drift.alert import Alert, Key
from monitors.timeline import Snapshot

_OF_AN_ALERT: dict[str, tuple[str, Callable[[Alert], float]]] = {
    "drift_alert": ("1 while an alert fires.", lambda _: 1),
    "drift_value": ("What a firing alert found.", lambda alert: alert.value),
    "drift_expected": ("What a firing alert expected.", lambda alert: alert.expected),
    "drift_since_timestamp_seconds": ("When the shift began.", lambda alert: alert.since_ms / 1000),
}


def drift_families(snapshot: Snapshot) -> Iterator[Metric]:
    states = (((*key, state), 1) for key, state in snapshot.states.items())
    yield _family("drift_state", "1 for the state that a series is in.", states, "state")
    raised = snapshot.raised.items()
    yield _family("drift_alerts", "Alerts raised.", raised, kind=CounterMetricFamily)

    firing = {(*alert.key, alert.direction): alert for alert in snapshot.firing}
    for name, (description, value) in _OF_AN_ALERT.items():
        values = ((labels, value(alert)) for labels, alert in firing.items())
        yield _family(name, description, values, "direction")

    differences = snapshot.latest.differences(snapshot.baseline).items()
    sizes, errors = ([(key, pair[part]) for key, pair in differences] for part in (0, 1))
    yield _family("baseline_difference", "A feed's measure less the baseline feed's.", sizes)
    yield _family("baseline_difference_se", "Standard error of that difference.", errors)


def _family(
    name: str,
    description: str,
    values: Iterable[tuple[Iterable[str | None], float]],
    *more_labels: str,
    kind: Any = GaugeMetricFamily,
) -> Metric:
    family = kind(f"feedskew_{name}", description, labels=[*Key._fields, *more_labels])
    for labels, value in values:
        family.add_metric([label or "" for label in labels], value)
    metric: Metric = family
    return metric
