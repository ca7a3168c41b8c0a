"""Measure exposure bias in social feeds: local perception bias, Gini and majority illusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monitors.errors import FeedskewError

if TYPE_CHECKING:
    from feedskew.api import Monitor, Results, measure
    from feedskew.auditing import audit
    from feedskew.experimenting import Experiment, experiment
    from feedskew.producer import Producer
    from feedskew.serving import calibrated, minimize_rho
    from feedskew.simulation import Simulation, simulate

__all__ = [
    "Experiment",
    "FeedskewError",
    "Monitor",
    "Producer",
    "Results",
    "Simulation",
    "audit",
    "calibrated",
    "experiment",
    "measure",
    "minimize_rho",
    "simulate",
]

_NAMES_BY_MODULE = {
    "api": ("Monitor", "Results", "measure"),
    "auditing": ("audit",),
    "experimenting": ("Experiment", "experiment"),
    "producer": ("Producer",),
    "serving": ("calibrated", "minimize_rho"),
    "simulation": ("Simulation", "simulate"),
}


def __getattr__(name: str) -> Any:
    # Numba and Arrow load on first use, so that `feedskew --help` answers at once.
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"feedskew.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'feedskew' has no attribute {name!r}")
