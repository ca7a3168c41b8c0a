"""A small HTTP server for a table of routes."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import msgspec

from monitors.errors import FeedskewError

# Plotly writes its own styles, and draws downloads through data URLs.
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:"


@dataclass(frozen=True)
class Request:
    query: Mapping[str, str]
    headers: Message


@dataclass(frozen=True)
class Response:
    body: bytes
    content_type: str
    status: HTTPStatus = HTTPStatus.OK

    @classmethod
    def json(cls, body: Any, status: HTTPStatus = HTTPStatus.OK) -> Self:
        return cls(msgspec.json.encode(body) + b"\n", "application/json", status)


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, reason: str, **details: Any) -> None:
        self.response = Response.json({"error": reason, **details}, status)


Route = Callable[[Request], Response]


def parse_address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise FeedskewError(f"--listen takes HOST:PORT, as in 127.0.0.1:9753, not {listen!r}.")
    return host.strip("[]") or "127.0.0.1", int(port)


@contextmanager
def serving(listen: str, routes: Mapping[str, Route]) -> Iterator[str]:
    """Serve on threads of its own, so that an answer never waits for the engine. Gives the URL."""
    host, port = parse_address(listen)

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            try:
                if url.path not in routes:
                    raise RefusalError(HTTPStatus.NOT_FOUND, f"the paths are {sorted(routes)}")
                response = routes[url.path](Request(dict(parse_qsl(url.query)), self.headers))
            except RefusalError as refusal:
                response = refusal.response
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(len(response.body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Content-Security-Policy", _POLICY)
            with suppress(ConnectionError):  # the client has gone
                self.end_headers()
                self.wfile.write(response.body)

        def log_message(self, *_: Any) -> None:
            """A request can name a viewer, so none is logged."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise FeedskewError(
            f"Cannot listen on {listen}: {error.strerror}. Choose another --listen."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
        finally:
            server.shutdown()
