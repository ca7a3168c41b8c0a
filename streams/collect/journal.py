"""A collector's memory, and the rule that lets it be killed at any moment.

A poll's pages are saved together with the place that it reached, then delivered, then forgotten.
A restart delivers whatever is still saved.
"""

import os
import sqlite3
import threading
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from monitors.errors import FeedskewError
from streams.collect.sinks import Delivery, Sink, open_private

_UNDELIVERED, _IDENTITY = "undelivered", "identity"
_CLOSE_S = 5


class Journal:
    """JSON values by key, in SQLite. Any thread may call; a second process is refused."""

    def __init__(self, path: Path) -> None:
        os.close(open_private(path, os.O_RDWR))
        self._path, self._lock = path, threading.Lock()
        self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            self._database.executescript(
                """PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON; BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS memory (key TEXT PRIMARY KEY, value BLOB); COMMIT"""
            )
        except sqlite3.DatabaseError as error:
            self._database.close()
            cause = "another collector is using it" if "locked" in str(error) else error
            raise FeedskewError(
                f"Cannot keep the collector's state in {path}: {cause}. Give each collector its "
                "own --state FILE."
            ) from error
        self.is_new = self.get(_IDENTITY) is None
        if self.is_new:
            self.save({_IDENTITY: uuid.uuid4().hex[:12]})
        self.identity: str = self.get(_IDENTITY)
        self._delivering = threading.Lock()
        self._claims: dict[str, object] = {}

    def claim(self, viewer: str, poller: object) -> bool:
        """Only one poller may move a viewer's places, or both would deliver the same posts."""
        return self._claims.setdefault(viewer, poller) is poller

    def get(self, key: str) -> Any:
        with self._lock:
            row = self._database.execute("SELECT value FROM memory WHERE key = ?", [key]).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def under(self, prefix: str) -> dict[str, Any]:
        """The values whose keys begin so, by the rest of the key, from the oldest saved."""
        with self._lock:
            sql = "SELECT key, value FROM memory WHERE instr(key, ?) = 1 ORDER BY rowid"
            rows = self._database.execute(sql, [prefix]).fetchall()
        return {key.removeprefix(prefix): msgspec.json.decode(value) for key, value in rows}

    def save(self, values: Mapping[str, Any]) -> None:
        """All of them or none."""
        rows = [(key, msgspec.json.encode(value)) for key, value in values.items()]
        with self._lock, self._database:
            self._database.executemany("REPLACE INTO memory VALUES (?, ?)", rows)

    def recover(self, sink: Sink) -> None:
        if undelivered := self.get(_UNDELIVERED):
            destination, delivery = undelivered
            if destination != sink.name:
                raise FeedskewError(
                    f"{self._path} holds pages on their way to {destination}. Collect to there "
                    "once more, or use another --state FILE."
                )
            sink.deliver_again(Delivery(*delivery))
            self.save({_UNDELIVERED: None})

    def deliver(
        self, sink: Sink, viewer: str, pages: Sequence[str], place: Mapping[str, Any]
    ) -> None:
        with self._delivering:
            # Left by another thread's failure, and not to be overwritten.
            self.recover(sink)
            delivery = Delivery(sink.receipt(), viewer, pages)
            self.save({**place, _UNDELIVERED: (sink.name, delivery)})
            sink.deliver(delivery)
            self.save({_UNDELIVERED: None})

    def close(self) -> None:
        """Lets a delivery end, unless it is waiting for a broker."""
        is_idle = self._delivering.acquire(timeout=_CLOSE_S)
        with self._lock:
            self._database.close()
        if is_idle:
            self._delivering.release()
