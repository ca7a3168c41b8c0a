"""Each rule is quiet until its wait is over, then fires, by `promtool test rules`."""

import subprocess

import pytest
import yaml

from dashboards.rules import RULES, prometheus_rules

FEED, QUIET = 'feed="ranked", trait="red"', 'feed="quiet", trait="red"'
WHERE = {"feed": "ranked", "trait": "red"}
MOVED = f'{FEED}, measure="blocal", direction="up"'

# By rule: series by the minute, the minute at which it fires, its labels and its summary.
CASES = {
    "FeedskewDrift": (
        {f"drift_value{{{MOVED}}}": "_x5 0.3x9", f"drift_expected{{{MOVED}}}": "_x5 0.1x9"},
        5,
        WHERE | {"measure": "blocal", "direction": "up"},
        "blocal in ranked (red) went up, by 0.2.",
    ),
    "FeedskewHighBlocal": (
        {
            f"blocal{{{FEED}}}": "-0.3x20",
            f"blocal_se{{{FEED}}}": "0.01x20",
            f"blocal{{{QUIET}}}": "0.3x20",
            f"blocal_se{{{QUIET}}}": "0.1x20",
        },
        15,
        WHERE,
        "Blocal in ranked (red) is 0.3 away from 0.",
    ),
    "FeedskewMajorityIllusion": (
        {
            f"{name}{{{feed}}}": f"{value}x20"
            for feed, prevalence in ((FEED, 0.1), (QUIET, 0.6))
            for name, value in {
                "illusion_share": 0.4,
                "prevalence": prevalence,
                "labelled_viewers": 50,
            }.items()
        },
        15,
        WHERE,
        "A share of 0.4 of the viewers of ranked (red) see a minority trait as the majority.",
    ),
    "FeedskewCoverageFalling": (
        {f"coverage{{{FEED}}}": "0.9x99 0.4x40", f"coverage{{{QUIET}}}": "0.1x140"},
        130,
        WHERE,
        "Label coverage in ranked (red) has fallen to 0.4.",
    ),
    "FeedskewLag": (
        {'lag_records{partition="0"}': "6000x20", 'lag_records{partition="1"}': "0 6000x20"},
        16,
        {},
        "The workers are 12000 records behind.",
    ),
    "FeedskewNoFreshWindow": (
        {"window_due_timestamp_seconds": "295x2 stale"},
        15,
        {},
        "The next window is 605 seconds overdue.",
    ),
    "FeedskewRejectedRecords": (
        {
            'impressions_total{outcome="counted"}': "9900+9900x20",
            'impressions_total{outcome="misplaced"}': "99+99x20",
            'impressions_total{outcome="malformed"}': "1+1x20",
        },
        16,
        {"outcome": "misplaced"},
        "A share of 0.0099 of the impressions is rejected as misplaced.",
    ),
}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_fires_on_time(prometheus_tools, tmp_path, rule):
    series, minute, labels, summary = CASES[rule.name]
    notes = {"summary": summary, "runbook": f"docs/alerts.md#{rule.name.lower()}"}
    alert = {"exp_labels": labels | {"severity": rule.severity}, "exp_annotations": notes}
    test = {
        "interval": "1m",
        "input_series": [{"series": f"feedskew_{s}", "values": v} for s, v in series.items()],
        "alert_rule_test": [
            {"alertname": rule.name, "eval_time": f"{minute - 1}m", "exp_alerts": []},
            {"alertname": rule.name, "eval_time": f"{minute}m", "exp_alerts": [alert]},
        ],
    }
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(prometheus_rules()))
    (tmp_path / "test.yml").write_text(
        yaml.safe_dump({"rule_files": ["rules.yml"], "tests": [test]})
    )
    command = ["promtool", "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
