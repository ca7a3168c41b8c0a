"""Polls each account on a thread of its own, so that one that fails or hangs holds up no other."""

import logging
import sqlite3
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from monitors.errors import FeedskewError
from replay.readers.exports.item import Account
from streams.collect.account import LoginError, PollError, Viewer
from streams.collect.journal import Journal
from streams.collect.sinks import Sink

log = logging.getLogger(__name__)

_PAGE_ITEMS = 200
_FOLLOWS = "follows "
_FOLLOWS_EVERY_S = 86_400
# These come of the journal or the sink, which no account can do without.
_FATAL = (FeedskewError, OSError, sqlite3.Error)


class Poller(threading.Thread):
    """For one account. `every_s` of None polls once."""

    def __init__(
        self,
        viewer: Viewer,
        journal: Journal,
        sink: Sink,
        every_s: float | None,
        wants_follows: bool,
        stop: threading.Event,
    ) -> None:
        super().__init__(daemon=True)
        self.viewer, self._journal, self._sink = viewer, journal, sink
        self._every_s, self._stopping = every_s, stop
        self._follows_due_at = 0.0 if wants_follows else float("inf")
        self._has_polled = False
        self.id: str | None = None
        self.counts: Counter[str] = Counter()
        self.rounds = 0
        self.fault: str | None = None
        """The first in the latest round."""
        self.fatal: Exception | None = None

    def run(self) -> None:
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self._round()
            except LoginError:
                return
            except _FATAL as error:
                self.fatal = error
                self._stopping.set()
            finally:
                self.rounds += 1
            if self._every_s is None:
                return
            self._stopping.wait(started + self._every_s - time.monotonic())

    def _round(self) -> None:
        self.fault = None
        if not self._attempt("login", self._identify):
            return
        for feed in self.viewer.feeds:
            self._attempt(f"feed {feed}", partial(self._poll, feed))
        if time.monotonic() >= self._follows_due_at and self._attempt("follows", self._follows):
            self._follows_due_at = time.monotonic() + _FOLLOWS_EVERY_S

    def _attempt(self, what: str, step: Callable[[], None]) -> bool:
        if self._stopping.is_set():
            return False
        try:
            step()
        except _FATAL:
            raise
        except Exception as error:
            # Any other error's text could quote the server's answer.
            is_ours = isinstance(error, PollError)
            cause = (
                error if is_ours else f"the answer is not as documented ({type(error).__name__})"
            )
            self.fault = self.fault or f"{self.viewer.name}, {what}: {cause}"
            log.warning("%s, %s: %s.", self.viewer.name, what, cause)
            # Credentials that once worked may work again; others never will.
            if isinstance(error, LoginError) and not self._has_polled:
                raise
            return False
        return True

    def _identify(self) -> None:
        viewer = self.viewer.identify()
        if not self._journal.claim(viewer, self):
            raise LoginError(f"{viewer} is listed twice, and is polled once. Keep one entry")
        self.id = viewer

    def _poll(self, feed: str) -> None:
        assert self.id
        key = f"place {self.id} {feed}"
        polled = self.viewer.poll(feed, self._journal.get(key))
        head = {"time": time.time_ns() // 1_000_000, "viewer": self.id, "feed": feed}
        pages = [
            msgspec.json.encode(head | {"items": polled.items[at : at + _PAGE_ITEMS]}).decode()
            for at in range(0, len(polled.items), _PAGE_ITEMS)
        ]
        if pages:
            self._journal.deliver(self._sink, self.id, pages, {key: polled.place})
        else:
            self._journal.save({key: polled.place})
        self.counts.update(impressions=len(polled.items), unreadable=polled.unreadable)
        if polled.unreadable:
            problem = f"{polled.unreadable} entries name no post or author, and are left out"
            log.warning("%s, feed %s: %s.", self.viewer.name, feed, problem)
        if not self.rounds:
            log.info("%s, feed %s: %d new impressions.", self.viewer.name, feed, len(polled.items))
        self._has_polled = True

    def _follows(self) -> None:
        self._journal.save({f"{_FOLLOWS}{self.id}": self.viewer.followed()})
        self.counts.update(follow_lists=1)


def follow_lists(journal: Journal) -> dict[str, list[Account]]:
    """The latest of each viewer, so that an account that fails today keeps its rows."""
    saved = journal.under(_FOLLOWS)
    return {viewer: [Account(*one) for one in followed] for viewer, followed in saved.items()}


def total(pollers: Sequence[Poller], name: str) -> int:
    return sum(poller.counts[name] for poller in pollers)
