"""Numbers as reports write them."""

from collections.abc import Mapping
from typing import Any

MISSING = "\N{EN DASH}"


def number(value: float | None, form: str) -> str:
    """
    >>> number(-0.0001, "+.3f"), number(0.25, ".0%")
    ('+0.000', '25%')
    """
    if value is None:
        return MISSING
    sign = "+" if form.startswith("+") else ""
    return format(value, f"{sign}z{form.removeprefix('+')}")


def interval(low: float | None, high: float | None, form: str) -> str:
    return MISSING if low is None else f"{number(low, form)} to {number(high, form)}"


def estimate(row: Mapping[str, Any], form: str, value: str = "mean") -> str:
    """A value with its interval, if it has one."""
    bounds = "" if row["low"] is None else f" ({interval(row['low'], row['high'], form)})"
    return number(row[value], form) + bounds


def p_text(p_value: float | None) -> str:
    if p_value is not None and p_value < 0.001:
        return "< 0.001"
    return number(p_value, ".3f" if p_value and p_value < 0.1 else ".2f")


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "day"), counted(1200, "viewer")
    ('1 day', '1,200 viewers')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
