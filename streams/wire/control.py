"""The records that only move a partition's clock."""

import re
from typing import NamedTuple, Self

HEARTBEAT = b""
"""Sent without a key."""

_MARK = re.compile(rb"feedskew mark ([0-9]{1,13})( last)?")


class Mark(NamedTuple):
    """A replay's word that everything before a time is sent. The last has the last row's time."""

    time_ms: int
    is_last: bool = False

    def encode(self) -> bytes:
        return b"feedskew mark %d%s" % (self.time_ms, b" last" if self.is_last else b"")

    @classmethod
    def decode(cls, value: bytes) -> Self | None:
        parts = _MARK.fullmatch(value)
        return cls(int(parts[1]), bool(parts[2])) if parts else None
