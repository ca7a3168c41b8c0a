"""What a process can say about itself at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.engine import Engine
from monitors.outcomes import Outcome
from monitors.timeline import Timeline


@dataclass(frozen=True)
class EngineStatus:
    """One partition, or the whole of an embedded monitor."""

    event_time_ms: int | None = None
    state_bytes: int = 0
    impressions: int = 0
    viewers: int = 0
    watched: pa.Table | None = None
    """The rows of watched viewers in the last closed window."""

    @classmethod
    def of(
        cls, engines: Sequence[Engine], event_time_ms: int | None, watched: pa.Table | None
    ) -> "EngineStatus":
        return cls(
            event_time_ms,
            sum(engine.nbytes for engine in engines),
            sum(engine.impressions_held for engine in engines),
            sum(engine.viewers_held for engine in engines),
            watched,
        )


@dataclass(frozen=True)
class Status:
    timeline: Timeline | None = None
    """None on a worker that does not merge."""
    outcomes: Ints = field(default_factory=lambda: np.zeros(len(Outcome), np.int64))
    engines: dict[int, EngineStatus] = field(default_factory=dict)
    lag: dict[int, int] = field(default_factory=dict)
    """By partition, the Kafka records not yet read."""
    label_versions: int | None = None
    due_after_ms: int | None = None
    """In a live pipeline, how long after one window's end the next should be published."""
