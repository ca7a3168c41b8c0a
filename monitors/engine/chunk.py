"""Impressions as the engine holds them until they expire."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from monitors.arrays import Bools, Bytes, Ints, Keys, Slots
from monitors.native import kernel
from monitors.outcomes import Outcome
from monitors.rows import Rows

_LAST_COUNTED = Outcome.LATE.value
_TINY = 1 << 13


class Chunk(NamedTuple):
    """8 bytes for each page, and for each row 9 and one for each trait."""

    slots: Slots
    ends: Slots
    """Of each page, among the rows."""
    authors: Keys
    labels: Bytes
    followed: Bools

    @classmethod
    def of(cls, rows: Rows, pages: Ints, slots: Slots, ends: Slots) -> Self:
        """The counted rows of some pages."""
        authors, followed = np.empty(ends[-1], np.uint64), np.empty(ends[-1], np.bool_)
        labels = np.empty((ends[-1], rows.labels.shape[1]), np.uint8)
        columns = rows.author_key, rows.labels, rows.followed
        _gather(pages, rows.pages.edges, rows.outcome, *columns, authors, labels, followed)
        return cls(slots, ends, authors, labels, followed)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self)

    def part(self, start: int, stop: int) -> "Chunk":
        """Some pages, in memory that can be freed before the rest."""
        if stop - start == len(self.slots):
            return self
        rows = slice(self.ends[start - 1] if start else np.uint32(0), self.ends[stop - 1])
        columns = self.authors[rows].copy(), self.labels[rows].copy(), self.followed[rows].copy()
        return Chunk(self.slots[start:stop].copy(), self.ends[start:stop] - rows.start, *columns)

    def append_to(self, chunks: list["Chunk"]) -> None:
        """Tiny chunks are joined, or a trickle of rows would cost more in objects than in data."""
        if chunks and len(chunks[-1].authors) + len(self.authors) <= _TINY:
            later = self._replace(ends=self.ends + chunks[-1].ends[-1])
            pairs: Iterable[Any] = zip(chunks[-1], later, strict=True)
            chunks[-1] = Chunk._make(map(np.concatenate, pairs))
        else:
            chunks.append(self)


@kernel
def _gather(
    pages: Ints,
    edges: Ints,
    outcome: Bytes,
    authors: Keys,
    labels: Bytes,
    followed: Bools,
    kept_authors: Keys,
    kept_labels: Bytes,
    kept_followed: Bools,
) -> None:
    kept = np.uint64(0)
    for page in pages:
        for row in range(np.uint64(edges[page]), np.uint64(edges[page + 1])):
            if outcome[row] <= _LAST_COUNTED:
                kept_authors[kept], kept_followed[kept] = authors[row], followed[row]
                kept_labels[kept, 0] = labels[row, 0]
                for trait in range(1, labels.shape[1]):
                    kept_labels[kept, trait] = labels[row, trait]
                kept += np.uint64(1)
