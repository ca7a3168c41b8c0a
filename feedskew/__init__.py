"""Measure exposure bias in social feeds: local perception bias, Gini and majority illusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.api import Monitor, Results, measure

__all__ = ["FeedskewError", "Monitor", "Results", "measure"]


def __getattr__(name: str) -> Any:
    # Numba and Arrow load on first use, so that `feedskew --help` answers at once.
    if name in __all__:
        return getattr(import_module("feedskew.api"), name)
    raise AttributeError(f"module 'feedskew' has no attribute {name!r}")
