"""What a process can say about itself at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.engine import Engine
from monitors.measures import window_table
from monitors.outcomes import Outcome
from monitors.sums import Sums


@dataclass(frozen=True)
class LatestWindow:
    end_ms: int
    sums: Sums
    traits: Sequence[str | None]
    prevalence: Sequence[float | None]

    def table(self) -> pa.Table:
        return window_table([(self.end_ms, self.sums)], self.traits, self.prevalence)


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
    latest: LatestWindow | None = None
    outcomes: Ints = field(default_factory=lambda: np.zeros(len(Outcome), np.int64))
    engines: dict[int, EngineStatus] = field(default_factory=dict)
    lag: dict[int, int] = field(default_factory=dict)
    """By partition, the Kafka records not yet read."""
    label_versions: int | None = None
