"""Names for the numpy array types that cross module boundaries."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Keys = NDArray[np.uint64]
Slots = NDArray[np.uint32]
Structs = NDArray[Any]

_CACHE_LINE = 64

_Scalar = TypeVar("_Scalar", bound=np.generic)


def grown(array: NDArray[_Scalar], length: int) -> NDArray[_Scalar]:
    """`array`, padded with zeros if it is shorter than `length`, to start on a cache line."""
    if len(array) >= length:
        return array
    size = length * array.itemsize * math.prod(array.shape[1:])
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    larger = np.ndarray(
        (length, *array.shape[1:]), array.dtype, memory, -memory.ctypes.data % _CACHE_LINE
    )
    larger[: len(array)] = array
    return larger
