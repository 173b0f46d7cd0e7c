"""Explicit SIMD on blocks of uint16 values, for operations that the auto-vectoriser handles badly.

Arrays must be C-contiguous. Offsets are flat element indices, and are not bounds-checked.
"""

from typing import Any

from llvmlite import ir
from numba import types

from textsom.kernels.simd import ARRAY, define_intrinsic

BLOCK_SIZE = 64
_LANE_COUNT = 16
"""256-bit vectors: 512-bit multiplications lower the clock rate of some processors."""
_BYTES, _SHORTS, _INTS = (ir.VectorType(ir.IntType(bits), _LANE_COUNT) for bits in (8, 16, 32))
_INT64 = ir.IntType(64)


def _emit_pointers(builder: Any, array: Any, offset: Any, vector_type: Any) -> list[Any]:
    """Return a pointer to each vector of the block at `offset`."""
    starts = (builder.add(offset, _INT64(i)) for i in range(0, BLOCK_SIZE, _LANE_COUNT))
    return [builder.bitcast(builder.gep(array, [i]), vector_type.as_pointer()) for i in starts]


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(_SHORTS(ir.Undefined), scalar, _INT64(0))
    return builder.shuffle_vector(vector, vector, _INTS(None))


@define_intrinsic(types.none, ARRAY, ARRAY, types.int64, types.uint16)
def add_scaled_block(builder: Any, sums: Any, values: Any, offset: Any, factor: Any) -> None:
    """Add ``values * factor >> 8`` to the uint16 `sums`, for one block of the uint8 `values`."""
    factors, eights = _emit_broadcast(builder, factor), _SHORTS([8] * _LANE_COUNT)
    high, low = builder.lshr(factors, eights), builder.and_(factors, _SHORTS([255] * _LANE_COUNT))
    sources = _emit_pointers(builder, values, offset, _BYTES)
    for source, target in zip(sources, _emit_pointers(builder, sums, offset, _SHORTS), strict=True):
        vector = builder.zext(builder.load(source, align=1), _SHORTS)
        fraction = builder.lshr(builder.mul(vector, low), eights)
        product = builder.add(builder.mul(vector, high), fraction)
        builder.store(builder.add(builder.load(target, align=2), product), target, align=2)


@define_intrinsic(types.int64, ARRAY, types.int64, types.uint16)
def compare_block(builder: Any, values: Any, offset: Any, threshold: Any) -> Any:
    """Return a mask whose bit i is set if the uint16 ``values[offset + i]`` exceeds `threshold`."""
    thresholds, mask = _emit_broadcast(builder, threshold), _INT64(0)
    for index, pointer in enumerate(_emit_pointers(builder, values, offset, _SHORTS)):
        is_greater = builder.icmp_unsigned(">", builder.load(pointer, align=2), thresholds)
        bits = builder.zext(builder.bitcast(is_greater, ir.IntType(_LANE_COUNT)), _INT64)
        mask = builder.or_(mask, builder.shl(bits, _INT64(index * _LANE_COUNT)))
    return mask
