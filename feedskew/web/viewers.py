"""The look-up of viewers, which is personal data."""

import hmac
import ipaddress
import os
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from feedskew.web.server import RefusalError, Request, Response, Route, parse_address
from monitors.measures import plain_rows
from monitors.study import Study

_DEFAULT_SKEWED, _MAX_SKEWED = 20, 1_000

Held = Callable[[pa.StringArray | None], tuple[list[pa.Table], dict[str, Any]]]
"""From names, or None for all, to their rows and to what else an answer should say."""


def viewer_routes(study: Study, held: Held, listen: str) -> dict[str, Route]:
    guarded = partial(_guarded, _is_loopback(parse_address(listen)[0]), os.getenv("FEEDSKEW_TOKEN"))
    return {
        "/viewer": partial(guarded, partial(_viewer, held)),
        "/skewed": partial(guarded, partial(_skewed, study, held)),
    }


def _guarded(on_loopback: bool, token: str | None, route: Route, request: Request) -> Response:
    if token:
        given = request.headers.get("Authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            raise RefusalError(HTTPStatus.UNAUTHORIZED, "this needs Authorization: Bearer TOKEN")
    # The Host header keeps out a web page whose own name has been pointed at this machine.
    elif not (on_loopback and _is_loopback(request.headers.get("Host", ""))):
        raise RefusalError(HTTPStatus.FORBIDDEN, "off loopback, FEEDSKEW_TOKEN must be set")
    return route(request)


def _viewer(held: Held, request: Request) -> Response:
    if not (viewer := request.query.get("id")):
        raise RefusalError(HTTPStatus.BAD_REQUEST, "name the viewer: /viewer?id=ID")
    tables, details = held(pa.array([viewer]))
    if not (rows := [row for table in tables for row in plain_rows(table)]):
        raise RefusalError(HTTPStatus.NOT_FOUND, "no impression in the window", **details)
    return Response.json({**details, "rows": rows})


def _skewed(study: Study, held: Held, request: Request) -> Response:
    query = request.query
    trait, limit = query.get("trait", study.traits[0]), query.get("limit", str(_DEFAULT_SKEWED))[:9]
    if "feed" not in query or trait not in study.traits or not limit.isdecimal():
        usage = f"ask for /skewed?feed=FEED; limit=N and a trait of {study.traits} are optional"
        raise RefusalError(HTTPStatus.BAD_REQUEST, usage)
    measure = "gini" if not trait else "author_share" if study.prevalence[0] is None else "blocal"
    wanted = (pc.field("feed") == query["feed"]) & pc.field(measure).is_valid()
    if trait:
        wanted &= pc.field("trait") == trait
    (tables, details), rows = held(None), []
    if tables:
        table = pa.concat_tables(tables).filter(wanted)
        # Of equally skewed viewers, those who saw more are the better evidence.
        keys = pa.table({"skew": pc.abs(table[measure]), "authors": table["authors"]})
        order = pc.sort_indices(keys, [("skew", "descending"), ("authors", "descending")])
        rows = plain_rows(table.take(order[: min(int(limit), _MAX_SKEWED)]))
    return Response.json({**details, "by": measure, "rows": rows})


def _is_loopback(host: str) -> bool:
    """`host` may come with a port."""
    try:
        name = host if host == "::1" else urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
