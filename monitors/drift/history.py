"""The steps that each series remembers, and those of several series end to end, to fit at once."""

from array import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitors.arrays import Floats

DAY_MS = 86_400_000
WEEK_MS = 7 * DAY_MS


class Observation(NamedTuple):
    step: float
    value: float
    sampling: float
    """The squared standard error."""


_WIDTH = len(Observation._fields)


class History:
    """Observations, oldest first, packed in 24 bytes each."""

    def __init__(self) -> None:
        self.packed = array("d")

    def __len__(self) -> int:
        return len(self.packed) // _WIDTH

    @property
    def span(self) -> int:
        """In steps, skipped ones too."""
        return int(self.packed[-_WIDTH] - self.packed[0]) + 1 if self.packed else 0

    def extend(self, observations: Iterable[Observation]) -> None:
        for seen in observations:
            self.packed.extend(seen)

    def latest(self, count: int) -> Floats:
        """A row for each observation."""
        return np.array(self.packed[-count * _WIDTH :]).reshape(-1, _WIDTH)

    def drop_latest(self, count: int) -> None:
        del self.packed[-count * _WIDTH :]

    def keep(self, span: int, fewest: int) -> None:
        """Forget what lies before the last `span` steps, but for the `fewest` latest."""
        stale = int(
            np.frombuffer(self.packed)[::_WIDTH].searchsorted(self.packed[-_WIDTH] - span + 1)
        )
        del self.packed[: max(min(stale, len(self) - fewest), 0) * _WIDTH]

    def move(self, by: float) -> None:
        np.frombuffer(self.packed)[1::_WIDTH] += by


class Histories:
    """Arrays are either by step, with one series after another, or by series."""

    def __init__(self, histories: Sequence[History]) -> None:
        packed = np.frombuffer(b"".join(history.packed for history in histories))
        steps, self.values, self.sampling = packed.reshape(-1, _WIDTH).T.copy()
        self.steps = steps.astype(np.int64)
        self.lengths = np.array([*map(len, histories)])
        self.starts = self.lengths.cumsum() - self.lengths

    def by_step(self, by_series: Any) -> Any:
        return by_series.repeat(self.lengths)

    def sum(self, by_step: Any) -> Floats:
        return np.asarray(np.add.reduceat(by_step, self.starts, dtype=float))

    def mean(self, by_step: Any) -> Floats:
        return np.asarray(self.sum(by_step) / self.lengths)

    def before(self, by_step: Floats) -> Floats:
        """The step before each, and 0 at the start of each series."""
        before = np.roll(by_step, 1)
        before[self.starts] = 0
        return before

    def changes(self, by_step: Any, first: float) -> Any:
        """From each step to the next, with `first` at the start of each series."""
        changes = np.empty_like(by_step)
        changes[1:], changes[self.starts] = by_step[1:] - by_step[:-1], first
        return changes
