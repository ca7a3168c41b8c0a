"""Arrow's binary views: cells that point into a buffer, and so cost no copy."""

import numpy as np
import pyarrow as pa

from monitors.arrays import Structs

VIEW = np.dtype([("length", np.int32), ("bytes", np.uint8, 12)])
"""A short cell's bytes; or a long one's first four, the number of its buffer and its start."""
INLINE_BYTES = 12


def views_of(cells: pa.BinaryViewArray) -> Structs:
    return np.frombuffer(cells.buffers()[1] or b"", VIEW, len(cells), VIEW.itemsize * cells.offset)
