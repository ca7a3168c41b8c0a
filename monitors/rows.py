"""A batch of impressions as the engine wants them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitors.arrays import Bools, Bytes, Ints, Keys, Slots
from monitors.ids import id_keys, run_edges
from monitors.native import kernel
from monitors.outcomes import Outcome
from monitors.windows import Windows


@dataclass
class Pages:
    """Runs of rows with one time, viewer and feed. What they share is worked out once."""

    edges: Ints
    """Each page's first row, and the end of the last. No page is empty."""
    time_ms: Ints
    viewer: pa.StringArray
    viewer_key: Keys
    feed: pa.DictionaryArray

    @classmethod
    def of(cls, batch: pa.RecordBatch, apart: Ints | None = None) -> Self:
        """Rows that differ in `apart` are on different pages."""
        time_ms = np.asarray(batch["time"].view(pa.int64()))
        numbers = [time_ms] if apart is None else [time_ms, apart]
        edges = run_edges(*numbers, batch["viewer"], batch["feed"])
        heads = batch.select(["viewer", "feed"])
        heads = heads if len(edges) > len(batch) else heads.take(edges[:-1])
        viewer, feed = (column.cast(pa.string()) for column in heads.columns)
        return cls(edges, time_ms[edges[:-1]], viewer, id_keys(viewer), feed.dictionary_encode())

    @property
    def starts(self) -> Ints:
        return self.edges[:-1]

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.edges)

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if len(values) == self.edges[-1] else values.repeat(self.sizes)


@dataclass
class Rows:
    pages: Pages
    author_key: Keys
    account: Slots | None
    labels: Bytes
    followed: Bools
    outcome: Bytes

    @property
    def accepted(self) -> Bools:
        return self.outcome < Outcome.EXPIRED.value

    @property
    def counted(self) -> Bools:
        return self.outcome <= Outcome.LATE.value

    @property
    def accepted_pages(self) -> Bools:
        """Those with an accepted row."""
        return self.on_each_page(self.accepted) > 0

    @property
    def counted_pages(self) -> Bools:
        return self.on_each_page(self.counted) > 0

    def on_each_page(self, marked: Bools) -> Ints:
        """How many rows are marked."""
        if marked.all():
            return self.pages.sizes
        counts = np.empty(len(self.pages.starts), np.int64)
        _count_by_page(self.pages.edges, marked, counts)
        return counts

    def reject(self, pages: Bools, reason: Outcome) -> None:
        """A row that is rejected already keeps its first reason."""
        if pages.any():
            self.outcome[self.pages.by_row(pages) & self.accepted] = reason

    def arrive(self, windows: Windows, first_open: Ints) -> Ints:
        """Mark the late and the expired, given the first window open as each page arrives.

        Returns the first window that each page counts in.
        """
        own = windows.first_after(self.pages.time_ms)
        late = own < first_open
        if not late.any():
            return own
        self.reject(own + windows.span <= first_open, Outcome.EXPIRED)
        self.outcome[self.pages.by_row(late) & self.counted] = Outcome.LATE
        return np.maximum(own, first_open)


@kernel
def _count_by_page(edges: Ints, marked: Bools, counts: Ints) -> None:
    for page in range(len(counts)):
        counts[page] = marked[edges[page] : edges[page + 1]].sum()
