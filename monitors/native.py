"""How loops are compiled, and the machine instructions that they use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])

# How many rows ahead a loop asks for memory: enough to hide one trip to RAM.
LOOKAHEAD = 16


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and run without the GIL.

    Kernels allocate nothing, so they can do without Numba's reference counting, which would
    otherwise cost two atomic operations for each array that a helper is given.
    """
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", forceinline=True, _nrt=False)
    return cast(_Function, compile_(function))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    zeros = [index.type(0)] * (array_type.ndim - 1)
    return cgutils.get_item_pointer(context, builder, array_type, array, [index, *zeros])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        int32, pointer = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = int32(0), int32(3), int32(1)
        address = builder.bitcast(address, pointer)
        builder.call(instruction, [address, for_reading, keep_close, is_data])

    return types.void(array, index), generate


def _word_at(_: Any, data: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, index), generate


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""`prefetch(array, i)` starts to bring `array[i]` into the cache."""

trailing_zeros: Callable[[Any], Any] = numbers.trailing_zeros

word_at: Callable[[Any, Any], Any] = intrinsic(_word_at)
"""`word_at(data, i)` is the eight bytes from `data[i]` as one integer."""
