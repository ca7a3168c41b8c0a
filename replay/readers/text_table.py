"""A table with a row for each account or viewer, which knows where each row came from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitors.arrays import Ints
from monitors.errors import FeedskewError
from monitors.ids import id_keys
from replay.readers import cells
from replay.readers.people import read_people
from replay.readers.reading import Reading
from replay.readers.source import Source


class TextTable:
    def __init__(
        self, sources: Sequence[Source], key: str, others: Sequence[str], reading: Reading
    ) -> None:
        self._key, self._origins = key, list[tuple[Source, Ints]]()
        names, batches = [*dict.fromkeys([key, *others])], []
        for source in sources:
            for block in read_people(source, names, [], reading):
                keys = cells.ids(block, key, required=True)
                columns = [keys, *(cells.texts(block, name) for name in names[1:])]
                source.check(block)
                batches.append(pa.record_batch(columns, names))
                self._origins.append((source, block.places))
        self.table = pa.Table.from_batches(batches, pa.schema(dict.fromkeys(names, pa.string())))

    def column(self, name: str) -> pa.StringArray:
        return self.table[name].combine_chunks()

    @cached_property
    def first_rows(self) -> Ints:
        """For each row, the first with the same id."""
        keys = id_keys(self.column(self._key))
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return firsts[groups]

    def require_agreement(self, values: NDArray[Any], what: str) -> None:
        """Stop if two rows with one id differ in `values`."""
        for row in np.flatnonzero(values != values[self.first_rows])[:1].tolist():
            raise FeedskewError(
                f"{self.where(row)}: the {self._key} {self.table[self._key][row].as_py()!r} is "
                f"listed twice, with different {what}; the first is at "
                f"{self.where(self.first_rows[row])}. Keep one of those rows."
            )

    def where(self, row: int) -> str:
        for source, places in self._origins:
            if row < len(places):
                return source.where(places[row])
            row -= len(places)
        raise IndexError(row)
