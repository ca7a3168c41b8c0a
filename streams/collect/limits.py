"""Staying within a server's rate limit."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

log = logging.getLogger(__name__)

TRIES = 4
"""Of a request that the server puts off."""

_UNSTATED_S = 60
_LONGEST_S = 86_400


class Allowance:
    """One budget of requests, which several accounts may share."""

    def __init__(self, server: str, header_prefix: str) -> None:
        self._server, self._prefix = server, header_prefix
        self._renewed_at = 0.0

    def wait(self) -> None:
        while (left := self._renewed_at - time.monotonic()) > 0:
            time.sleep(left)

    def note(self, status: int, headers: Mapping[str, str]) -> None:
        """Take in an answer. After a 429, the request may be made again when this returns."""
        is_spent = headers.get(f"{self._prefix}remaining") == "0"
        if is_spent or status == 429:
            delay_s = self.delay_s(headers)
            log.info("The rate limit of %s is reached. Waiting %.0f s.", self._server, delay_s)
            if is_spent:
                self._renewed_at = max(self._renewed_at, time.monotonic() + delay_s)
            else:  # some other limit, which need not hold up other accounts
                time.sleep(delay_s)

    def delay_s(self, headers: Mapping[str, str]) -> float:
        # By the server's clock, since this machine's may differ.
        now = _moment(headers.get("date", "")) or time.time()
        after, reset = headers.get("retry-after", ""), headers.get(f"{self._prefix}reset", "")
        until = now + int(after) if after.isdecimal() else _moment(after) or _moment(reset)
        return min(max(until - now, 1), _LONGEST_S) if until else _UNSTATED_S


def _moment(text: str) -> float | None:
    """Unix seconds, ISO 8601 or an HTTP date: servers use all three."""
    with suppress(ValueError):
        return seconds if math.isfinite(seconds := float(text)) else None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return parse(text).timestamp()
    return None
