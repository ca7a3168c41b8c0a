"""A history as the engine wants it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitors.arrays import Ints
from monitors.rows import Rows
from monitors.study import Study
from replay.readers.ahead import read_ahead
from replay.readers.files import Table
from replay.readers.history import Arrivals, History
from replay.readers.layout import Layout
from replay.readers.spool import Spool


class Encoded(NamedTuple):
    rows: Rows
    arrival_ms: Ints
    """Of each page."""
    settled_ms: int


class EncodedHistory(History):
    """Text is encoded as it is parsed, and kept so: pages then take a fifth of the room."""

    def __init__(self, impressions: Table, layout: Layout, study: Study) -> None:
        self._study, self._encoded = study, Spool[tuple[Rows, Ints]]()
        columns = study.label_columns
        super().__init__(impressions, layout, study.settings.windows.step_ms, columns, columns)

    def encoded(self, arrivals: Iterator[Arrivals] | None = None) -> Iterator[Encoded]:
        """The given arrivals, or else all of them `in_any_order`."""
        if arrivals is None and self._encoded and self._is_orderly():
            kept = zip(self._encoded, self._ends, strict=True)
            parts = (Encoded(*part, self._settled_after(end)) for part, end in kept)
        else:
            parts = (
                Encoded(*self._encode(batch, arrival_ms), settled_ms)
                for batch, arrival_ms, settled_ms in arrivals or self.in_any_order()
            )
        return read_ahead(parts, depth=3)  # closing windows comes in bursts

    def _keep(self, batch: pa.RecordBatch) -> None:
        self._encoded.add(self._encode(batch, np.asarray(batch.columns[-1])))

    def _encode(self, batch: pa.RecordBatch, arrival_ms: Ints) -> tuple[Rows, Ints]:
        rows = self.encode(self._study, batch, arrival_ms)
        return rows, arrival_ms[rows.pages.starts]
