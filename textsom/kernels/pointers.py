"""A Numba intrinsic that turns an integer address into an array."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _build_array_view(_: Any, address: Any, length: Any, dtype: Any) -> Any:
    """View `length` items of `dtype` at `address` as a 1-D array, without copying.

    Callable from kernels only. The view does not own the memory: the caller must keep the
    underlying array alive.
    """
    array_type = types.Array(dtype.dtype, 1, "C")

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
        size = context.get_constant(types.intp, item_size)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return array_type(address, types.intp, dtype), generate_code


wrap_address: Any = intrinsic(_build_array_view)
