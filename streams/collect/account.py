"""What a platform's file provides, and the faults that it raises."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from replay.readers.exports.item import Account, Json

TIMEOUT_S = 30
"""For one request."""


class PollError(Exception):
    """This poll failed, and the next may not. Its text never holds a secret."""


class LoginError(PollError):
    """The server does not accept the account's credentials."""


class Polled(NamedTuple):
    items: list[Json]
    """Those that are new, in the wire format."""
    place: Any
    """What the next poll starts from, as JSON."""
    unreadable: int = 0


class Viewer(Protocol):
    """An account whose feeds are polled, from one thread."""

    name: str
    feeds: Sequence[str]

    def identify(self) -> str:
        """Its id, after logging in if need be."""

    def poll(self, feed: str, place: Any) -> Polled:
        """`place` is None the first time."""

    def followed(self) -> list[Account]: ...


def readable(entries: Iterable[Any], read: Callable[[Any], Any]) -> list[Any]:
    """What is read of each entry, or None for one that breaks the platform's contract."""
    results = []
    for entry in entries:
        try:
            results.append(read(entry))
        except (LookupError, TypeError, AttributeError):
            results.append(None)
    return results
