"""Each viewer's mean over days, gathered from many threads."""

import math
import tempfile
import threading
from collections.abc import Mapping, Sequence

import numpy as np

from monitors.arrays import Floats, Ints
from monitors.native import kernel
from replay.rankers.batches import Numbers

# Sums are whole numbers, so the order in which threads add to them changes nothing.
_SHARE_SCALE, _COUNTS = 1e12, ("authors",)


class ViewerMeans:
    def __init__(self, measures: Sequence[str], viewers: int, traits: int) -> None:
        self._lock, shape = threading.Lock(), (viewers, traits, 2)
        # A large grid can outgrow memory. The file is written out, to find a full disk at once.
        with tempfile.TemporaryFile() as file:
            for _ in measures:
                file.write(np.zeros(shape, np.int64).data)
            cells = np.asarray(np.memmap(file, np.int64, "r+", shape=(len(measures), *shape)))
        self._cells: dict[str, Ints] = dict(zip(measures, cells, strict=True))
        """By viewer and trait: the sum of the values, and their number."""

    def add(self, viewer: Numbers, first_trait: int, values: Mapping[str, Floats]) -> None:
        """A measure has a row for each of `viewer` and a column for each trait; NaN is no value."""
        with self._lock:
            for name, own in values.items():
                _add(self._cells[name], viewer, first_trait, own * _scale(name))

    def of(self, trait: int) -> dict[str, Floats]:
        """By measure and viewer, with NaN for a viewer who has no value."""
        with np.errstate(invalid="ignore"):
            return {
                name: cells[:, trait, 0] / _scale(name) / cells[:, trait, 1]
                for name, cells in self._cells.items()
            }


def _scale(measure: str) -> float:
    return 1.0 if measure in _COUNTS else _SHARE_SCALE


@kernel
def _add(cells: Ints, viewer: Numbers, first_trait: int, values: Floats) -> None:
    for row in range(len(viewer)):
        own = cells[viewer[row], first_trait:]
        for trait in range(values.shape[1]):
            if not math.isnan(values[row, trait]):
                own[trait, 0] += math.floor(values[row, trait] + 0.5)
                own[trait, 1] += 1
