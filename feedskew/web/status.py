"""The routes that show a status: `/metrics` and the live page."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from dashboards.live import page_data, page_files
from feedskew.web.server import Request, Response, Route
from monitors.metrics import StatusCollector
from monitors.status import Status

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def status_routes(status: Callable[[], Status]) -> dict[str, Route]:
    registry = CollectorRegistry()
    registry.register(StatusCollector(status))
    ProcessCollector(registry=registry)

    def data(request: Request) -> Response:
        return Response.json(page_data(status(), request.query.get("trait")))

    def file(read: Callable[[], bytes], content_type: str) -> Route:
        return lambda _: Response(read(), content_type)

    return {
        "/metrics": lambda _: Response(generate_latest(registry), _METRICS_TYPE),
        "/live.json": data,
        **{path: file(source.read_bytes, kind) for path, (source, kind) in page_files().items()},
    }
