"""A worker's HTTP routes: metrics, health, and the look-up of viewers."""

import hmac
import ipaddress
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from feedskew.server import Request, Response, Route, metrics_route, parse_address
from monitors.measures import plain_rows
from streams.wire.partitioning import partitions_of
from streams.worker.holdings import Holdings

_DEFAULT_SKEWED, _MAX_SKEWED = 20, 1_000


def worker_routes(holdings: Holdings, listen: str, token: str | None) -> dict[str, Route]:
    personal = partial(_guarded, _is_loopback(parse_address(listen)[0]), token)
    return {
        "/metrics": metrics_route(holdings.status),
        "/healthz": partial(_probe, holdings.why_unhealthy),
        "/readyz": partial(_probe, holdings.why_unready),
        "/viewer": partial(personal, partial(_viewer, holdings)),
        "/skewed": partial(personal, partial(_skewed, holdings)),
    }


def _probe(why_not: Callable[[], str | None], _: Request) -> Response:
    if reason := why_not():
        return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, reason)
    return Response.json({"status": "ok"})


def _guarded(on_loopback: bool, token: str | None, route: Route, request: Request) -> Response:
    if token:
        given = request.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            return _refusal(HTTPStatus.UNAUTHORIZED, "send the header Authorization: Bearer TOKEN")
    # The Host header keeps out a web page whose own name has been pointed at this machine.
    elif not (on_loopback and _is_loopback(request.headers.get("Host", ""))):
        return _refusal(HTTPStatus.FORBIDDEN, "off loopback, viewers need FEEDSKEW_TOKEN to be set")
    return route(request)


def _viewer(holdings: Holdings, request: Request) -> Response:
    if not (viewer := request.query.get("id")):
        return _refusal(HTTPStatus.BAD_REQUEST, "name the viewer: /viewer?id=ID")
    names = pa.array([viewer])
    partition = int(partitions_of(names, holdings.duty.pipeline.partitions)[0])
    if not (owner := holdings.partitions.get(partition)):
        return _refusal(HTTPStatus.NOT_FOUND, "another worker holds it", partition=partition)
    if not owner.is_caught_up:
        return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "catching up", partition=partition)
    if not (rows := owner.viewers(names)):
        return _refusal(HTTPStatus.NOT_FOUND, "no impression in the window", partition=partition)
    return Response.json({"partition": partition, "rows": plain_rows(rows)})


def _skewed(holdings: Holdings, request: Request) -> Response:
    study, query = holdings.duty.labels.shared, request.query
    trait, limit = query.get("trait", study.traits[0]), query.get("limit", str(_DEFAULT_SKEWED))
    if "feed" not in query or trait not in study.traits or not limit[:9].isdecimal():
        usage = (
            f"ask for /skewed?feed=FEED, with trait= one of {study.traits} and limit=N if needed"
        )
        return _refusal(HTTPStatus.BAD_REQUEST, usage)
    partitions = holdings.partitions
    if not all(owner.is_caught_up for owner in partitions.values()):
        return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "catching up")
    measure = "gini" if not trait else "author_share" if study.prevalence[0] is None else "blocal"
    rows = []
    if tables := [table for owner in partitions.values() if (table := owner.viewers())]:
        wanted = (pc.field("feed") == query["feed"]) & pc.field(measure).is_valid()
        table = pa.concat_tables(tables).filter(
            wanted & (pc.field("trait") == trait) if trait else wanted
        )
        # Of equally skewed viewers, those who saw more are the better evidence.
        keys = pa.table({"skew": pc.abs(table[measure]), "authors": table["authors"]})
        order = pc.sort_indices(keys, [("skew", "descending"), ("authors", "descending")])
        rows = plain_rows(table.take(order[: min(int(limit[:9]), _MAX_SKEWED)]))
    return Response.json({"partitions": [*partitions], "by": measure, "rows": rows})


def _refusal(status: HTTPStatus, reason: str, **details: int) -> Response:
    return Response.json({"error": reason, **details}, status)


def _is_loopback(host: str) -> bool:
    """`host` may come with a port."""
    try:
        name = host if host == "::1" else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
