"""A ranker change, through Kafka and two workers, to a rule that fires in Prometheus."""

import csv
import os
import shutil
import subprocess
import sys
import tomllib

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml

from dashboards.boards import dashboards
from deploy.local_kafka import free_port
from tests.support.paths import ROOT
from tests.support.processes import (
    assert_promtool_accepts,
    eventually,
    get,
    query,
    run,
)

COMPOSE = ROOT / "deploy" / "compose.yaml"
CHANGE_S = 1_715_385_600
VARIABLES = {"$feed": ".*", "$trait": "verified=true", "$__rate_interval": "1m"}


def panel_queries():
    for board in dashboards("source"):
        targets = [target for panel in board["panels"] for target in panel["targets"]]
        for target in targets + board["annotations"].get("list", []):
            promql = target["expr"]
            for name, value in VARIABLES.items():
                promql = promql.replace(name, value)
            yield promql


def test_the_stack(java, prometheus_tools):
    kafka, prometheus, *workers = (free_port() for _ in range(4))
    ports = ["--kafka-port", kafka, "--prometheus-port", prometheus, "--worker-ports", *workers]
    command = [sys.executable, "-m", "deploy.stack", *map(str, ports)]
    # The alert lasts for a day of event time, which must span a scrape and an evaluation.
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"FEEDSKEW_SPEED": "5000"}) as stack:
        try:
            address = f"127.0.0.1:{prometheus}"
            firing = 'ALERTS{alertname="FeedskewDrift", alertstate="firing", measure="blocal"}'
            (alert,) = eventually(lambda: stack.poll() or query(address, firing), 300)
            assert (alert["metric"]["feed"], alert["metric"]["direction"]) == ("ranked", "up")

            (since,) = query(
                address,
                'last_over_time(feedskew_drift_since_timestamp_seconds{measure="blocal"}[1m])',
            )
            moment = query(
                address, 'max_over_time(timestamp(feedskew_drift_alert{measure="blocal"})[1m:1s])'
            )
            assert float(since["value"][1]) == CHANGE_S
            at = moment[0]["value"][1]
            assert [
                promql for promql in panel_queries() if not query(address, promql, time=at)
            ] == []
            assert not query(address, 'feedskew_drift_alerts_total{feed="chronological"} > 0')
            for port in workers:
                assert_promtool_accepts(get(f"http://127.0.0.1:{port}/metrics")[1])
        finally:
            stack.terminate()
    assert stack.returncode == 0


def test_a_new_merger_has_the_same_alerts_as_monitor(pipeline, tmp_path):
    """One is stopped during an alert. The next knows it from the ledger alone."""
    run("demo", "--save", tmp_path)
    table = pq.read_table(tmp_path / "impressions.parquet")
    end_ms = (CHANGE_S + 6 * 3600) * 1000
    pq.write_table(
        table.filter(pc.less(table["time"].cast("int64"), end_ms)), tmp_path / "log.parquet"
    )
    options = ["--trait", "verified=true", "--accounts", tmp_path / "accounts.parquet"]
    run("monitor", tmp_path / "log.parquet", *options, "--out", tmp_path)
    with (tmp_path / "alerts.csv").open() as file:
        expected = {row["measure"]: [float(row["expected"])] for row in csv.DictReader(file)}
    assert len(expected) == 4

    pipeline.replay(tmp_path / "log.parquet")
    for _ in range(2):
        worker = pipeline.worker(*options).ready()
        pipeline.windows_through(end_ms)
        assert {m: worker.metric("drift_expected", measure=m) for m in expected} == expected
        worker.stop()


def test_compose_keeps_ports_on_loopback_and_has_no_default_password():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    assert ":?" in services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"]


def test_the_image_is_given_every_package():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"][
        "targets"
    ]
    let_in = (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().split()
    assert [name for name in wheel["wheel"]["packages"] if f"!{name}" not in let_in] == []


def test_compose_accepts_the_file():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    command = ["docker-compose", "--file", COMPOSE, "config", "--quiet"]
    for password, status in {"chosen": 0, "": 1}.items():
        env = os.environ | {"GRAFANA_ADMIN_PASSWORD": password}
        assert subprocess.run(command, env=env, check=False).returncode == status
