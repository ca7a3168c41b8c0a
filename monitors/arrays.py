"""Names for the numpy array types that cross module boundaries."""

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

_Scalar = TypeVar("_Scalar", bound=np.generic)


def grown(array: NDArray[_Scalar], length: int) -> NDArray[_Scalar]:
    """`array`, padded with zeros if it is shorter than `length`."""
    if len(array) >= length:
        return array
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
