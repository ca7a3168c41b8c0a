"""Measure exposure bias in social feeds: local perception bias, Gini and majority illusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.api import Monitor, Results, measure
    from feedskew.auditing import audit

__all__ = ["FeedskewError", "Monitor", "Results", "audit", "measure"]

_MODULES = {"Monitor": "api", "Results": "api", "measure": "api", "audit": "auditing"}


def __getattr__(name: str) -> Any:
    # Numba and Arrow load on first use, so that `feedskew --help` answers at once.
    if name in _MODULES:
        return getattr(import_module(f"feedskew.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'feedskew' has no attribute {name!r}")
