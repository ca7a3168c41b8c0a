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

_AHEAD = 3  # closing windows comes in bursts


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

    def encoded(self, arrivals: Iterator[Arrivals]) -> Iterator[Encoded]:
        parts = (
            Encoded(*self._encode(batch, arrival_ms), settled_ms)
            for batch, arrival_ms, settled_ms in arrivals
        )
        return read_ahead(parts, _AHEAD)

    def in_any_order(self) -> Iterator[Encoded]:
        """Faster than `in_order`, for a reader that can let rows wait their turn."""
        if self.survey.needs_sorting(self._study.settings.windows.step_ms):
            return self.encoded(self.in_order())
        if not self._encoded:
            return self.encoded(self.as_stored())
        kept = zip(self._encoded, map(self.survey.settled_after, self.survey.ends), strict=True)
        return read_ahead((Encoded(*part, settled_ms) for part, settled_ms in kept), _AHEAD)

    def _keep(self, batch: pa.RecordBatch) -> None:
        self._encoded.add(self._encode(batch, np.asarray(batch.columns[-1])))

    def _encode(self, batch: pa.RecordBatch, arrival_ms: Ints) -> tuple[Rows, Ints]:
        rows = self.encode(self._study, batch, arrival_ms)
        return rows, arrival_ms[rows.pages.starts]
