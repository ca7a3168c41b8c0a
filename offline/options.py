"""Reads and checks the options that offline runs share, from the command line or from Python."""

import math
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import TypeVar

from monitors.errors import FeedskewError

_Value = TypeVar("_Value")


def listed(option: str, given: object, kind: Callable[[str], _Value]) -> list[_Value]:
    """A list may be given as one value, as text with commas, or as several of either.

    >>> listed("lengths", ["10, 30", 50], int), listed("rho", 0, float), listed("rho", None, float)
    ([10, 30, 50], [0.0], [])
    """
    if given is None:
        return []
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    parts = [part.strip() for value in values for part in str(value).split(",")]
    try:
        return [*map(kind, parts)]
    except ValueError:
        numbers = "whole numbers" if kind is int else "numbers"
        raise FeedskewError(f"--{option} takes {numbers}; not {','.join(parts)!r}.") from None


def require_count(option: str, value: object, lowest: int, highest: float = math.inf) -> None:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        top = f"to {highest:,}" if highest < math.inf else "up"
        raise FeedskewError(f"--{option} takes whole numbers from {lowest:,} {top}; not {value!r}.")


def require_tolerance(value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise FeedskewError(f"--tolerance is a number of authors, 0 or more; not {value!r}.")
