"""Creates or updates the dashboards and rules through the HTTP API of Grafana 12 and 13."""

import json
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.parse import quote, urljoin

from dashboards.boards import dashboards
from dashboards.export import DATASOURCE_UID, FOLDER, datasource
from dashboards.rules import GROUP, INTERVAL_S, RULES
from monitors.errors import FeedskewError

_TIMEOUT_S = 30
_WAYS_OUT = {
    401: "Check FEEDSKEW_GRAFANA_TOKEN.",
    403: "The service account needs the role Editor, and Admin to create a data source.",
    404: "Check --url. From Grafana 14 on, use `feedskew grafana export`.",
}


def push(
    url: str, token: str | None, prometheus_url: str | None, source_uid: str | None
) -> Iterator[str]:
    """Yields the address of each dashboard. A second push changes nothing."""
    if bool(prometheus_url) == bool(source_uid):
        raise FeedskewError("Give either --prometheus-url or --datasource.")
    grafana, source_uid = _Grafana(url, token), source_uid or DATASOURCE_UID
    source_path = f"/api/datasources/uid/{quote(source_uid, safe='')}"
    has_source = grafana.has(source_path)
    if prometheus_url:
        method, path = ("PUT", source_path) if has_source else ("POST", "/api/datasources")
        grafana.call(method, path, datasource(prometheus_url))
    elif not has_source:
        raise FeedskewError(
            f"Grafana has no data source with the uid {source_uid!r}. Check --datasource."
        )
    if not grafana.has(f"/api/folders/{FOLDER}"):
        grafana.call("POST", "/api/folders", {"uid": FOLDER, "title": FOLDER})
    for board in dashboards(source_uid):
        body = {"dashboard": board | {"id": None}, "folderUid": FOLDER, "overwrite": True}
        yield urljoin(url, grafana.call("POST", "/api/dashboards/db", body)["url"])
    group_path = f"/api/v1/provisioning/folder/{FOLDER}/rule-groups/{GROUP}"
    grafana.call("PUT", group_path, rule_group(source_uid))


def rule_group(source_uid: str) -> dict[str, Any]:
    place = {"folderUID": FOLDER, "ruleGroup": GROUP, "orgID": 1}
    rules = [rule.for_grafana(source_uid) | place for rule in RULES]
    return {"title": GROUP, "folderUid": FOLDER, "interval": INTERVAL_S, "rules": rules}


class _Grafana:
    def __init__(self, url: str, token: str | None) -> None:
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/\S*)?", url, re.I):
            raise FeedskewError("--url is Grafana's address, as in http://127.0.0.1:3000.")
        if not token or not token.strip().isprintable() or not token.isascii():
            raise FeedskewError("Put a service account's token in FEEDSKEW_GRAFANA_TOKEN.")
        self._url, self._token = url.rstrip("/"), token.strip()

    def has(self, path: str) -> bool:
        return self.call("GET", path, None) is not None

    def call(self, method: str, path: str, body: Any) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        # A redirect must not carry the token to another host.
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urllib.request.urlopen(request, timeout=_TIMEOUT_S) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.url != request.full_url:
                raise FeedskewError(
                    f"{self._url} redirects to {error.url}, where the token is not sent. Give "
                    "Grafana's own address as --url."
                ) from error
            if method == "GET" and error.code == HTTPStatus.NOT_FOUND:
                return None
            answer = " ".join(error.read(300).decode(errors="replace").split())
            refusal = f"Grafana answered {method} {path} with {error.code} {answer}."
            raise FeedskewError(f"{refusal} {_WAYS_OUT.get(error.code, '')}".strip()) from error
        except (OSError, ValueError, HTTPException) as error:
            raise FeedskewError(
                f"No Grafana answers at {self._url} ({error}). Check --url."
            ) from error
