import json
import logging
import socket
import time
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from feedskew import FeedskewError
from feedskew.cli import app
from tests.support import platforms
from tests.support.platforms import PASSWORD, TEXT, token_of


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    resolve = socket.getaddrinfo

    def guarded(host, *others, **named):
        assert host == "127.0.0.1", f"a request for {host}"
        return resolve(host, *others, **named)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "*")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def elsewhere():
    """The host that answers point to. Nothing may go there."""
    with platforms.Server() as server:
        yield server
    assert not server.requests


@pytest.fixture
def bluesky(elsewhere, tmp_path):
    with platforms.Bluesky(elsewhere.url) as server:
        yield Collector("bluesky", server, tmp_path)


@pytest.fixture
def mastodon(elsewhere, tmp_path):
    with platforms.Mastodon(elsewhere.url) as server:
        yield Collector("mastodon", server, tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """A collector's waits take no time. Gives their lengths."""
    waits = []
    fake = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits), time=time.time)

    for module in ("limits", "mastodon", "bluesky_session"):
        monkeypatch.setattr(f"streams.collect.{module}.time", fake)
    return waits


class Collector:
    def __init__(self, platform, server, folder):
        self.platform, self.server = platform, server
        self.out, self.credentials = folder / "feed.jsonl", folder / f"{platform}.toml"
        self.log_in("ann")

    def log_in(self, *viewers, wrong=()):
        def lines(viewer):
            secret = PASSWORD if self.platform == "bluesky" else token_of(viewer)
            secret = "wrong-secret" if viewer in wrong else secret
            if self.platform == "bluesky":
                return f'[[bluesky]]\nhandle = "{viewer}.test"\npassword = "{secret}"\n'
            return f'[[mastodon]]\ntoken = "{secret}"\n'

        self.credentials.write_text("".join(map(lines, viewers)))
        self.credentials.chmod(0o600)

    def arguments(self, *more):
        accounts = ["--server", self.server.url, "--credentials", self.credentials]
        to = [] if "--kafka" in more else ["--out", self.out]
        return ["collect", self.platform, *map(str, [*accounts, *to, *more])]

    def once(self, *more, fails=None):
        """One run, in this process. Gives the rows that it added to the file."""
        before = len(self.rows())
        self.said = invoke(*self.arguments("--once", *more), fails=fails)
        assert TEXT.encode() not in b"".join(f.read_bytes() for f in self.out.parent.glob("feed*"))
        return self.rows()[before:]

    def rows(self):
        return rows_of(self.out.read_text().splitlines() if self.out.exists() else ())


def rows_of(pages):
    pages = [*map(json.loads, pages)]
    return [
        {"viewer": page["viewer"], "feed": page["feed"]} | item
        for page in pages
        for item in page["items"]
    ]


def invoke(*arguments, fails=None):
    """All that a run says. It must hold no secret."""
    handlers = logging.root.handlers[:]
    done = CliRunner().invoke(app, [*map(str, arguments)])
    logging.root.handlers[:] = handlers
    said = f"{done.output}{done.exception or ''}"
    if fails:
        assert isinstance(done.exception, FeedskewError), said
        assert fails in str(done.exception)
    elif done.exception:
        raise AssertionError(said) from done.exception
    assert "secret" not in said
    assert "eyJ" not in said
    return said
