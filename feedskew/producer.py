"""Logging served pages from a platform's backend. It loads neither Numba nor Arrow."""

import atexit
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from numbers import Integral
from pathlib import Path
from time import time_ns
from typing import Any, Self
from uuid import UUID

import msgspec

from monitors.errors import FeedskewError
from streams.cluster import Cluster
from streams.outbox import Counts, Outbox
from streams.topics import LARGEST_PAGE

_CLOSE_S = 5.0


def _plain(value: Any) -> Any:
    """Rankers hand over numpy's scalars, and frameworks their own kinds of text and mapping."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return "".join(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


class Producer:
    """Sends pages to a pipeline. Make one for each process; any thread or coroutine may use it.

    Nothing here waits for the broker but `flush` and `close`. Pages wait in a buffer of
    `buffer_mb`, and those that cannot be sent are dropped and counted.
    """

    def __init__(
        self,
        kafka: str,
        pipeline: str = "feedskew",
        *,
        buffer_mb: float = 64,
        tls: bool = False,
        tls_ca: str | Path | None = None,
        tls_cert: str | Path | None = None,
        sasl: str | None = None,
    ) -> None:
        if not buffer_mb > 0:
            raise FeedskewError(f"buffer_mb is a number above 0, not {buffer_mb!r}.")
        authority, certificate = (Path(file) if file else None for file in (tls_ca, tls_cert))
        self._cluster = Cluster(kafka, pipeline, tls, authority, certificate, sasl)
        self._cluster.connection()  # wrong settings fail now, at start-up
        self._capacity = int(buffer_mb * 1_000_000)
        self._outboxes: dict[int, Outbox] = {}
        self._outbox()
        atexit.register(self.close)

    def log(
        self,
        viewer: str | int | UUID,
        items: Iterable[Mapping[str, Any]],
        feed: str | None = None,
        time: datetime | str | float | None = None,
        **fields: Any,
    ) -> bool:
        """Log one page, as in `log("ann", [{"author": "a"}, {"author": "x", "via": "b"}])`.

        Never raises and never waits. False means that the page was dropped.
        """
        try:
            viewer = viewer if type(viewer) is str else _id_text(viewer)
            items = items if type(items) is list else [*items]
            if not viewer:
                raise ValueError("the viewer is empty")
            if items and isinstance(items[0], (str, int)):
                raise TypeError('an item is a mapping, as in {"author": "a"}')
            fields["time"] = time_ns() // 1_000_000 if time is None else time
            fields["viewer"], fields["items"] = viewer, items
            if feed is not None:
                fields["feed"] = feed
            key, value = viewer.encode(), _encode(fields)
            if len(value) > LARGEST_PAGE:
                raise ValueError(f"it is larger than {LARGEST_PAGE:,} bytes")
        except Exception as error:
            return self._outbox().drop("invalid", str(error))
        return self._outbox().put(key, value)

    @property
    def counts(self) -> Counts:
        """What became of the pages that this process has logged."""
        return self._outbox().counts()

    def flush(self, timeout: float = _CLOSE_S) -> bool:
        """Wait up to `timeout` seconds until no page is waiting. False if some still are."""
        return self._outbox().flush(timeout)

    def close(self, timeout: float = _CLOSE_S) -> None:
        """Flush, and count what is left as failed. Python's exit does this too."""
        atexit.unregister(self.close)
        if outbox := self._outboxes.get(os.getpid()):
            outbox.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _outbox(self) -> Outbox:
        """One for each process: a server that forks leaves the parent's thread behind."""
        if (process := os.getpid()) not in self._outboxes:
            fresh = Outbox(self._cluster, self._capacity)
            if self._outboxes.setdefault(process, fresh) is not fresh:  # another thread was quicker
                fresh.close(0)
        return self._outboxes[process]


def _id_text(viewer: object) -> str:
    if isinstance(viewer, bool) or not isinstance(viewer, str | Integral | UUID):
        raise TypeError(f"the viewer is text or a whole number, not a {type(viewer).__name__}")
    return str(viewer)
