"""Event time. Times are Unix milliseconds; steps and windows are numbered from the epoch.

Step `s` covers `[s, s + 1) * step_ms`. Window `w` ends at `w * step_ms`, so step `s` lies in
windows `s + 1` to `s + span`.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self, TypeVar

from monitors.arrays import Ints
from monitors.errors import FeedskewError

# A time, step or window before every real one.
DAWN = -(1 << 62)

FUTURE_TOLERANCE_MS = 5 * 60_000

_UNIT_MS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(w|d|h|min|m|s)\s*")
_LONGEST_MS = 36_525 * _UNIT_MS["d"]

_Times = TypeVar("_Times", int, Ints)


@dataclass(frozen=True)
class Windows:
    window_ms: int
    step_ms: int
    grace_ms: int

    def __post_init__(self) -> None:
        if self.step_ms <= 0 or self.window_ms <= 0:
            raise FeedskewError("--window and --step must be at least 1s.")
        if self.window_ms % self.step_ms:
            raise FeedskewError(
                f"The window ({duration_text(self.window_ms)}) is not a multiple of the step "
                f"({duration_text(self.step_ms)}). Change --window or --step."
            )

    @classmethod
    def parse(cls, window: str | timedelta, step: str | timedelta, grace: str | timedelta) -> Self:
        return cls(duration_ms(window), duration_ms(step), duration_ms(grace))

    @property
    def span(self) -> int:
        """The number of steps in a window."""
        return self.window_ms // self.step_ms

    def first_after(self, time_ms: _Times) -> _Times:
        """The first window that ends after a time: the first still open when a clock reads it."""
        return time_ms // self.step_ms + 1

    def end_ms(self, window: int) -> int:
        return window * self.step_ms


def duration_ms(duration: str | timedelta) -> int:
    """
    >>> duration_ms("1h30m")
    5400000
    """
    if isinstance(duration, timedelta):
        length = duration / timedelta(milliseconds=1)
    elif re.fullmatch(f"0|(?:{_PART.pattern})+", text := duration.strip().lower()):
        length = sum(float(number) * _UNIT_MS[unit[0]] for number, unit in _PART.findall(text))
    else:
        raise FeedskewError(f"{duration!r} is not a duration. Write it as 30s, 5m, 24h or 7d.")
    if not 0 <= length <= _LONGEST_MS or round(length) % 1000:
        raise FeedskewError(f"A duration is whole seconds, up to 100 years; {duration} is not.")
    return round(length)


def duration_text(length_ms: int) -> str:
    unit = next(unit for unit in "hms" if length_ms % _UNIT_MS[unit] == 0)
    return f"{length_ms // _UNIT_MS[unit]}{unit}"


def time_text(time_ms: int) -> str:
    return datetime.fromtimestamp(time_ms // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
