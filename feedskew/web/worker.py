"""A worker's routes: its health, and the viewers of the partitions that it holds."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Any

import pyarrow as pa

from feedskew.web.server import RefusalError, Request, Response, Route
from feedskew.web.status import status_routes
from feedskew.web.viewers import viewer_routes
from streams.wire.partitioning import partitions_of
from streams.worker.holdings import Holdings


def worker_routes(holdings: Holdings, listen: str) -> dict[str, Route]:
    return {
        "/healthz": partial(_probe, holdings.why_unhealthy),
        "/readyz": partial(_probe, holdings.why_unready),
        **status_routes(holdings.status),
        **viewer_routes(holdings.duty.labels.shared, partial(_held, holdings), listen),
    }


def _probe(why_not: Callable[[], str | None], _: Request) -> Response:
    if reason := why_not():
        raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, reason)
    return Response.json({"status": "ok"})


def _held(
    holdings: Holdings, names: pa.StringArray | None
) -> tuple[list[pa.Table], dict[str, Any]]:
    owners = holdings.partitions
    details: dict[str, Any] = {"partitions": [*owners]}
    if names is not None:
        partition = int(partitions_of(names, holdings.duty.pipeline.partitions)[0])
        details = {"partition": partition}
        if partition not in owners:
            raise RefusalError(HTTPStatus.NOT_FOUND, "another worker holds this viewer", **details)
        owners = {partition: owners[partition]}
    if not all(owner.is_caught_up for owner in owners.values()):
        raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "catching up", **details)
    return [table for owner in owners.values() if (table := owner.viewers(names))], details
