"""Explicit SIMD for kernels: a vector of 16 float32 lanes with element-wise `+`, `-`, `*` and `/`.

Numba's auto-vectoriser keeps a block of accumulators in memory, and reorders a sum only under
`fastmath`. A `SimdVector` stays in registers and is summed in program order, so a row's result is
bit-identical alone and in a batch. LLVM splits the vector to fit the CPU's register width.

Array arguments must be C-contiguous float32. Offsets are flat element indices, and are not
bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 16
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT32 = ir.IntType(32)
_INT_VECTOR = ir.VectorType(_INT32, LANE_COUNT)


class SimdVector(types.Type):
    """The Numba type of LLVM's ``<16 x float>``."""

    def __init__(self) -> None:
        super().__init__("SimdVector")


@register_model(SimdVector)
class _SimdVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: SimdVector) -> None:
        super().__init__(manager, vector_type, _FLOAT_VECTOR)


_VECTOR = SimdVector()
ARRAY = types.Array(types.float32, 1, "C", readonly=True)


def define_intrinsic(
    return_type: Any, *parameter_types: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Make a decorator that turns ``emit(builder, *values)`` into a Numba intrinsic.

    `emit` receives an array as its data pointer, and other arguments cast to `parameter_types`.
    """

    def wrap_emitter(emit: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = []
            type_pairs = zip(signature.args[0], parameter_types, strict=True)
            for index, (actual_type, declared_type) in enumerate(type_pairs):
                value = builder.extract_value(arguments[0], index)
                if declared_type is ARRAY:
                    values.append(context.make_array(actual_type)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, actual_type, declared_type))
            return emit(builder, *values) or context.get_dummy_value()

        def resolve_signature(typing_context: Any, *argument_types: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        resolve_signature.__name__, resolve_signature.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(resolve_signature)

    return wrap_emitter


def _emit_call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    module = builder.module
    function_type = ir.FunctionType(return_type, [value.type for value in values])
    function = module.globals.get(name) or ir.Function(module, function_type, name)
    return builder.call(function, values)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    undefined = ir.Constant(ir.VectorType(scalar.type, LANE_COUNT), ir.Undefined)
    vector = builder.insert_element(undefined, scalar, _INT32(0))
    return builder.shuffle_vector(vector, undefined, _INT_VECTOR([0] * LANE_COUNT))


def _emit_pointer(builder: Any, array: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), _FLOAT_VECTOR.as_pointer())


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_reduction(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce the lanes to a scalar with a butterfly of shuffles."""
    for stride in (8, 4, 2, 1):
        permutation = _INT_VECTOR([lane ^ stride for lane in range(LANE_COUNT)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, permutation))
    return builder.extract_element(vector, _INT32(0))


@define_intrinsic(_VECTOR, types.float32)
def broadcast(builder: Any, scalar: Any) -> Any:
    """Copy `scalar` to every lane."""
    return _emit_broadcast(builder, scalar)


@define_intrinsic(_VECTOR, ARRAY, types.intp)
def load_broadcast(builder: Any, array: Any, offset: Any) -> Any:
    """Copy the element at `offset` to every lane."""
    return _emit_broadcast(builder, builder.load(builder.gep(array, [offset])))


@define_intrinsic(_VECTOR, ARRAY, types.intp)
def load(builder: Any, array: Any, offset: Any) -> Any:
    """Load 16 consecutive elements."""
    return builder.load(_emit_pointer(builder, array, offset), align=4)


@define_intrinsic(_VECTOR, ARRAY, types.intp, types.int32)
def load_masked(builder: Any, array: Any, offset: Any, count: Any) -> Any:
    """Load at most `count` elements. The remaining lanes are NaN and access no memory."""
    lane_indices = _INT_VECTOR(list(range(LANE_COUNT)))
    mask = builder.icmp_signed("<", lane_indices, _emit_broadcast(builder, count))
    pointer, fill = (
        _emit_pointer(builder, array, offset),
        _FLOAT_VECTOR([float("nan")] * LANE_COUNT),
    )
    name = "llvm.masked.load.v16f32.p0"
    return _emit_call(builder, name, _FLOAT_VECTOR, pointer, _INT32(4), mask, fill)


@define_intrinsic(types.none, ARRAY, types.intp, _VECTOR)
def store(builder: Any, array: Any, offset: Any, vector: Any) -> None:
    """Store `vector` in 16 consecutive elements."""
    builder.store(vector, _emit_pointer(builder, array, offset), align=4)


@define_intrinsic(types.none, ARRAY, types.intp)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Prefetch the cache line of the element at `offset`."""
    pointer = _emit_pointer(builder, array, offset)
    _emit_call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT32(0), _INT32(2), _INT32(1))


@define_intrinsic(_VECTOR, _VECTOR, _VECTOR, _VECTOR)
def add_product(builder: Any, accumulator: Any, a: Any, b: Any) -> Any:
    """Compute ``accumulator + a * b``, as a fused multiply-add if the CPU has one."""
    return _emit_call(builder, "llvm.fmuladd.v16f32", _FLOAT_VECTOR, a, b, accumulator)


@define_intrinsic(_VECTOR, _VECTOR, _VECTOR, _VECTOR, _VECTOR)
def select_equal(builder: Any, a: Any, b: Any, if_equal: Any, otherwise: Any) -> Any:
    """Compute ``if_equal if a == b else otherwise`` per lane. NaN equals nothing."""
    return builder.select(builder.fcmp_ordered("==", a, b), if_equal, otherwise)


@define_intrinsic(_VECTOR, _VECTOR, _VECTOR)
def select_min(builder: Any, a: Any, b: Any) -> Any:
    """Compute ``a if a < b else b`` per lane."""
    return _emit_minimum(builder, a, b)


@define_intrinsic(types.float32, _VECTOR)
def reduce_min(builder: Any, vector: Any) -> Any:
    """Return the minimum of the lanes."""
    return _emit_reduction(builder, vector, lambda a, b: _emit_minimum(builder, a, b))


@define_intrinsic(types.float32, _VECTOR)
def reduce_sum(builder: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""
    return _emit_reduction(builder, vector, builder.fadd)


def _register_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b=None: _VECTOR if a == b == _VECTOR else None)
    lower_builtin(symbol, SimdVector, SimdVector)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values)
    )


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
