"""How far from time order a table is, as a first pass over its batches tells."""

from collections.abc import Iterable

import numpy as np

from monitors.arrays import Ints

# The engine holds a row that comes early in 10 to 18 bytes, far more cheaply than a sort.
# Past either of these limits the input is sorted after all, on disk if need be.
MAX_EARLY_ROWS = 50_000_000
MAX_STEPS_IN_A_BATCH = 2_000


class Survey:
    def __init__(self, batches: Iterable[Ints]) -> None:
        """Each batch is its rows' times of arrival."""
        facts = [(len(ms), ms.min(), ms.max(), (ms[1:] < ms[:-1]).any()) for ms in batches]
        sizes, self._earliest, self._latest, jumbled = np.array(facts, np.int64).reshape(-1, 4).T
        self.rows = int(sizes.sum())
        self.ends = np.cumsum(sizes)
        """Of each batch, among the rows."""
        self._jumbled = jumbled > 0
        self._settled = np.minimum.accumulate(self._earliest[::-1])[::-1]
        self.is_sorted = not jumbled.any() and (self._latest[:-1] <= self._earliest[1:]).all()

    @property
    def span_ms(self) -> int:
        return int(self._latest.max() - self._earliest.min())

    def settled_after(self, rows: int) -> int:
        """Once so many rows are read, no other arrives before this."""
        return int(self._settled[np.searchsorted(self.ends[:-1], rows, side="right")])

    def needs_sorting(self, step_ms: int) -> bool:
        """Even for a reader that can let rows wait their turn."""
        if self.is_sorted:
            return False
        oldest_early_batch = np.searchsorted(np.maximum.accumulate(self._latest), self._settled)
        early_rows = self.ends - np.concatenate([[0], self.ends])[oldest_early_batch]
        spread_ms = (self._latest - self._earliest)[self._jumbled].max(initial=0)
        return bool(early_rows.max() > MAX_EARLY_ROWS or spread_ms > MAX_STEPS_IN_A_BATCH * step_ms)
