"""Grafana's provisioning files, and the rules for Prometheus."""

import json
from pathlib import Path
from typing import Any

import yaml

from dashboards.boards import dashboards
from dashboards.rules import GROUP, INTERVAL_S, RULES, prometheus_rules
from monitors.errors import FeedskewError

FOLDER = "feedskew"
DATASOURCE_UID = "feedskew-prometheus"


def datasource(prometheus_url: str) -> dict[str, Any]:
    return {
        "uid": DATASOURCE_UID,
        "name": "feedskew",
        "type": "prometheus",
        "access": "proxy",
        "url": prometheus_url,
        "jsonData": {"httpMethod": "POST"},
    }


def export(out: Path, prometheus_url: str, mounted_at: str) -> None:
    provider = {
        "name": "feedskew",
        "type": "file",
        "folder": FOLDER,
        "options": {"path": _literal(f"{mounted_at}/dashboards")},
    }
    rules = [rule.for_grafana(DATASOURCE_UID) for rule in RULES]
    group = {
        "orgId": 1,
        "name": GROUP,
        "folder": FOLDER,
        "interval": f"{INTERVAL_S}s",
        "rules": rules,
    }
    provisioned = {
        "datasources": {"datasources": [datasource(_literal(prometheus_url))]},
        "dashboards": {"providers": [provider]},
        "alerting": {"groups": [group]},
    }
    files = {"prometheus-rules.yml": _yaml(prometheus_rules())}
    for kind, content in provisioned.items():
        files[f"provisioning/{kind}/feedskew.yml"] = _yaml({"apiVersion": 1, **content})
    for board in dashboards(DATASOURCE_UID):
        files[f"dashboards/{board['uid']}.json"] = json.dumps(board, indent=2) + "\n"
    try:
        for name, text in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise FeedskewError(f"Cannot write to {out}: {error}. Choose another --out.") from error


def _literal(text: str) -> str:
    """In these files Grafana would read `$NAME` as a variable."""
    return text.replace("$", "$$")


def _yaml(content: Any) -> str:
    return yaml.safe_dump(content, sort_keys=False, width=120)
