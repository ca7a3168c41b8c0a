"""What Grafana would be given: against its schemas, and a mock of its documented API."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jsonschema
import pytest
import yaml

from dashboards.boards import dashboards
from dashboards.push import rule_group
from dashboards.rules import RULES
from tests.support.paths import ROOT
from tests.support.processes import assert_refused, run

TOKEN = {"FEEDSKEW_GRAFANA_TOKEN": "sesame"}


@pytest.fixture(scope="module")
def validate():
    folder = ROOT.parent / "shared" / "reference" / "grafana-schemas"
    if not folder.is_dir():
        pytest.skip("Grafana's schemas are not in ../shared/reference")

    def check(body, name, definition=None):
        schema = json.loads((folder / f"{name}.jsonschema.json").read_text())
        root = {"$ref": f"#/definitions/{definition}"} if definition else {}
        jsonschema.Draft7Validator(schema | root).validate(body)

    return check


@pytest.mark.parametrize("board", dashboards("source"), ids=lambda board: board["uid"])
def test_dashboards_fit_the_schemas(validate, board):
    validate(board, "dashboard")
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    for panel in board["panels"]:
        validate(panel["options"], panel["type"], "Options")
        assert panel["description"].endswith(".")
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        if panel["type"] == "timeseries":
            validate(panel["fieldConfig"]["defaults"]["custom"], "timeseries", "FieldConfig")


def test_a_figure_shows_no_series_that_has_ended():
    panels = [panel for board in dashboards("source") for panel in board["panels"]]
    asked = {(p["type"], target.get("instant", False)) for p in panels for target in p["targets"]}
    assert asked == {("stat", True), ("timeseries", False)}


def test_rules_fit_the_schemas(validate):
    group = rule_group("source")
    validate(group, "alerting", "RuleGroup")
    for rule in group["rules"]:
        validate(rule["data"][1]["model"], "expr", "TypeMath")
        assert re.fullmatch(r"[\w-]{1,40}", rule["uid"])


def test_each_rule_has_a_runbook_entry():
    runbook = (ROOT / "docs" / "alerts.md").read_text()
    assert re.findall(r"^### (Feedskew\w+)$", runbook, re.MULTILINE) == [
        rule.name for rule in RULES
    ]


def test_exported_files_refer_to_each_other(tmp_path):
    run("grafana", "export", "--out", tmp_path, "--prometheus-url", "http://host/$path")

    def provisioned(kind):
        return yaml.safe_load((tmp_path / "provisioning" / kind / "feedskew.yml").read_text())

    (source,) = provisioned("datasources")["datasources"]
    assert source["url"] == "http://host/$$path"
    (provider,) = provisioned("dashboards")["providers"]
    boards = [
        json.loads(file.read_text()) for file in (tmp_path / provider["options"]["path"]).iterdir()
    ]
    (group,) = provisioned("alerting")["groups"]
    used = {panel["datasource"]["uid"] for board in boards for panel in board["panels"]}
    used |= {rule["data"][0]["datasourceUid"] for rule in group["rules"]}
    assert (len(boards), used) == (3, {source["uid"]})


class MockGrafana(BaseHTTPRequestHandler):
    def answer(self):
        length = int(self.headers.get("Content-Length", 0))
        status, answer = self.route(self.server.stored, json.loads(self.rfile.read(length) or "{}"))
        self.send_response(status)
        self.send_header("Location", self.path.removeprefix("/old"))
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def route(self, stored, body):
        if self.headers["Authorization"] != "Bearer sesame":
            return 401, {"message": "Invalid API key"}
        if self.path.startswith("/old/"):
            return 301, {}
        path, creates = self.path, {"/api/folders": "/", "/api/datasources": "/uid/"}
        if self.command == "POST" and path in creates:
            if (path := path + creates[path] + body["uid"]) in stored:
                return 409, {"message": "exists"}
        elif self.command == "POST" and path == "/api/dashboards/db":
            path = f"/d/{body['dashboard']['uid']}"
            if f"/api/folders/{body['folderUid']}" not in stored or body["dashboard"]["id"]:
                return 400, {"message": "not found"}
            if path in stored and not body.get("overwrite"):
                return 412, {"status": "version-mismatch"}
        elif group := re.fullmatch(r"/api/v1/provisioning/folder/(\w+)/rule-groups/\w+", path):
            if f"/api/folders/{group[1]}" not in stored or body["interval"] % 10:
                return 400, {"message": "invalid group"}
        elif path not in stored:
            return 404, {"message": "not found"}
        if self.command != "GET":
            stored[path] = body
        return 200, stored[path] | {"url": path}

    def log_message(self, *_):
        pass


@pytest.fixture
def grafana():
    with HTTPServer(("127.0.0.1", 0), MockGrafana) as server:
        server.stored = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield ["grafana", "push", "--url", f"http://127.0.0.1:{server.server_port}"], server.stored
        server.shutdown()


def test_pushing_twice_is_pushing_once(grafana):
    push, stored = grafana
    first = run(*push, "--prometheus-url", "http://prometheus:9090", env=TOKEN)
    assert (first.returncode, len(stored)) == (0, 6)
    assert f"{push[-1]}/d/feedskew-overview" in first.stdout
    before = json.dumps(stored)
    for source in (
        ["--prometheus-url", "http://prometheus:9090"],
        ["--datasource", "feedskew-prometheus"],
    ):
        assert run(*push, *source, env=TOKEN).returncode == 0
        assert json.dumps(stored) == before


def test_a_failed_push_says_why(grafana):
    push, stored = grafana
    wrong = run(*push, "--datasource", "mine", env={"FEEDSKEW_GRAFANA_TOKEN": "hunter2"})
    assert_refused(wrong, "401", "FEEDSKEW_GRAFANA_TOKEN")
    assert "hunter2" not in wrong.stderr
    assert_refused(run(*push, "--datasource", "mine", env=TOKEN), "no data source")
    for address, words in {f"{push[-1]}/old": "redirects", "http://127.0.0.1:x": "as in"}.items():
        assert_refused(run(*push[:-1], address, "--datasource", "a", env=TOKEN), words, "--url")
    assert not stored
