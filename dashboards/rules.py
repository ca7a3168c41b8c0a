"""The alert rules, each once, and their forms for Prometheus and Grafana."""

from dataclasses import dataclass
from typing import Any

from monitors.outcomes import Outcome

GROUP = "feedskew"
INTERVAL_S = 10

REJECTED = "|".join(str(outcome) for outcome in Outcome if outcome >= Outcome.EXPIRED)


@dataclass(frozen=True)
class Rule:
    name: str
    promql: str
    """Each series that it returns is an alert."""
    wait: str
    severity: str
    summary: str
    """`VALUE` stands for the series' value."""
    digits: str = "%.3g"

    def _notes(self, value: str) -> dict[str, Any]:
        summary = self.summary.replace("VALUE", f'{{{{ {value} | printf "{self.digits}" }}}}')
        return {
            "for": self.wait,
            "labels": {"severity": self.severity},
            "annotations": {"summary": summary, "runbook": f"docs/alerts.md#{self.name.lower()}"},
        }

    def for_prometheus(self) -> dict[str, Any]:
        return {"alert": self.name, "expr": self.promql, **self._notes("$value")}

    def for_grafana(self, datasource_uid: str) -> dict[str, Any]:
        """The part that provisioning files and the HTTP API share."""
        query = {"refId": "A", "expr": self.promql, "instant": True, "range": False}
        # Grafana takes a value of 0 for healthy, and here any number is an alert.
        decision = {"refId": "B", "type": "math", "expression": "is_number($A)"}
        return {
            "uid": f"feedskew-{self.name.removeprefix('Feedskew').lower()}",
            "title": self.name,
            "condition": "B",
            "data": [
                {
                    "refId": "A",
                    "datasourceUid": datasource_uid,
                    "relativeTimeRange": {"from": 600, "to": 0},
                    "model": query,
                },
                {"refId": "B", "datasourceUid": "__expr__", "model": decision},
            ],
            "noDataState": "OK",
            "execErrState": "Error",
            **self._notes("$values.A.Value"),
        }


def _latest(metric: str, by: str = "job, feed, trait") -> str:
    """By job, so that pipelines stay apart, but not by worker, since the merger can move."""
    return f"max by ({by}) (feedskew_{metric})"


_WHERE = "{{ $labels.feed }} ({{ $labels.trait }})"
_DRIFT = "job, feed, trait, measure, direction"

RULES = (
    Rule(
        "FeedskewDrift",
        f"{_latest('drift_value', _DRIFT)} - {_latest('drift_expected', _DRIFT)}",
        "0s",
        "critical",
        f"{{{{ $labels.measure }}}} in {_WHERE} went {{{{ $labels.direction }}}}, by VALUE.",
    ),
    Rule(
        "FeedskewHighBlocal",
        f"abs({_latest('blocal')}) > 0.2 + 2 * {_latest('blocal_se')}",
        "15m",
        "warning",
        f"Blocal in {_WHERE} is VALUE away from 0.",
    ),
    Rule(
        "FeedskewMajorityIllusion",
        f"{_latest('illusion_share')} > 0.25 and {_latest('prevalence')} < 0.3"
        f" and {_latest('labelled_viewers')} >= 30",
        "15m",
        "warning",
        f"A share of VALUE of the viewers of {_WHERE} see a minority trait as the majority.",
    ),
    Rule(
        "FeedskewCoverageFalling",
        f"{_latest('coverage')} < 0.8"
        " * max by (job, feed, trait) (avg_over_time(feedskew_coverage[7d]))",
        "30m",
        "warning",
        f"Label coverage in {_WHERE} has fallen to VALUE.",
    ),
    Rule(
        "FeedskewLag",
        "sum by (job) (feedskew_lag_records) > 10000",
        "15m",
        "warning",
        "The workers are VALUE records behind.",
        digits="%.0f",
    ),
    Rule(
        "FeedskewNoFreshWindow",
        # Looking back keeps the rule firing when the last worker, and so the series, is gone.
        "time() - max by (job) (max_over_time(feedskew_window_due_timestamp_seconds[1d])) > 0",
        "10m",
        "critical",
        "The next window is VALUE seconds overdue.",
        digits="%.0f",
    ),
    Rule(
        "FeedskewRejectedRecords",
        f'sum by (job, outcome) (rate(feedskew_impressions_total{{outcome=~"{REJECTED}"}}[10m]))'
        " / on (job) group_left sum by (job) (rate(feedskew_impressions_total[10m])) > 0.001",
        "15m",
        "warning",
        "A share of VALUE of the impressions is rejected as {{ $labels.outcome }}.",
    ),
)


def prometheus_rules() -> dict[str, Any]:
    rules = [rule.for_prometheus() for rule in RULES]
    return {"groups": [{"name": GROUP, "interval": f"{INTERVAL_S}s", "rules": rules}]}
