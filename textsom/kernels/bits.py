"""Bit-manipulation intrinsics for kernels."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_intrinsic: Callable[[Any], Any] = intrinsic  # untyped: callers omit `typing_context`


@_intrinsic
def count_trailing_zeros(typing_context: Any, value: Any) -> Any:
    """Count the trailing zero bits of an integer. The result has the type of `value`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero_undefined = ir.IntType(1)(0)
        return builder.cttz(arguments[0], is_zero_undefined)

    return value(value), generate_code


@_intrinsic
def load_uint64(typing_context: Any, data: Any, offset: Any) -> Any:
    """Load the 8 bytes at any `offset` of the uint8 array `data`, in native byte order."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer = builder.gep(array.data, [arguments[1]])
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.uint64), generate_code
