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

_VECTOR = ir.VectorType(ir.IntType(8), 16)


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


def _section(_: Any, array: Any, start: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = context.make_array(array)(context, builder, arguments[0])
        part.data = _address(context, builder, signature, arguments)
        part.nitems = context.cast(builder, arguments[2], length, types.intp)
        part.shape = cgutils.pack_array(builder, [part.nitems])
        return part._getvalue()

    return array(array, start, length), generate


def _sixteen_bytes(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The address as that of a vector, and each further argument as a vector of that byte."""
    vectors = [
        builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
    ]
    for number in arguments[2:]:
        byte = builder.trunc(number, _VECTOR.element)
        first = builder.insert_element(_VECTOR(None), byte, cgutils.int32_t(0))
        vectors.append(
            builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, 16)(None))
        )
    return vectors


def _bytes_equal(_: Any, array: Any, index: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, wanted = _sixteen_bytes(context, builder, signature, arguments)
        matches = builder.icmp_unsigned("==", builder.load(address, align=1), wanted)
        return builder.zext(builder.bitcast(matches, ir.IntType(16)), ir.IntType(64))

    return types.uint64(array, index, byte), generate


def _set_byte(_: Any, array: Any, index: Any, number: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, chosen, new = _sixteen_bytes(context, builder, signature, arguments)
        is_chosen = builder.icmp_unsigned("==", chosen, _VECTOR([*range(16)]))
        changed = builder.select(is_chosen, new, builder.load(address, align=1))
        builder.store(changed, address, align=1)

    return types.void(array, index, number, byte), generate


prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
"""`prefetch(array, i)` starts to bring `array[i]` into the cache."""

trailing_zeros: Callable[[Any], Any] = numbers.trailing_zeros

word_at: Callable[[Any, Any], Any] = intrinsic(_word_at)
"""`word_at(data, i)` is the eight bytes from `data[i]` as one integer."""

section: Callable[[Any, Any, Any], Any] = intrinsic(_section)
"""`section(array, i, n)` is `array[i : i + n]`, without the checks that cost more than its use."""

bytes_equal: Callable[[Any, Any, Any], Any] = intrinsic(_bytes_equal)
"""`bytes_equal(array, i, b)` has a bit for each of the 16 bytes from `array[i]` that is `b`."""

set_byte: Callable[[Any, Any, Any, Any], None] = intrinsic(_set_byte)
"""`set_byte(array, i, n, b)` writes all 16 with the `n`th as `b`, so that a read need not wait."""
