"""A compiler pass that redirects a kernel's calls to equivalents that compile faster.

Numba implements `np.zeros`, `min` and the like as Python functions, and compiles each one for every
combination of argument types. An intrinsic emits the same code directly. A called kernel is
compiled as a subroutine: without a Python wrapper or machine code of its own.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.cpython.builtins import max_vararg, min_vararg
from numba.extending import intrinsic, is_jitted
from numba.np.arrayobj import _empty_nd_impl, _parse_shape, store_item


@register_pass(mutates_CFG=False, analysis_only=False)
class CallRewritingPass(FunctionPass):
    _name = "textsom_call_rewriting"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        function_ir = state.func_ir
        function_ir._definitions = build_definitions(function_ir.blocks)
        for block in function_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                call = statement.value if isinstance(statement, ir.Assign) else None
                if isinstance(call, ir.Expr) and call.op == "call":
                    _rewrite_call(call, _resolve_global(function_ir, call.func), block)
                block.append(statement)
        function_ir._definitions = build_definitions(function_ir.blocks)
        return True


def _resolve_global(function_ir: Any, variable: Any) -> Any:
    """Return the global or the NumPy attribute that `variable` holds, or None."""
    definition = guard(get_definition, function_ir, variable)
    if isinstance(definition, ir.Expr) and definition.op == "getattr":
        is_numpy = _resolve_global(function_ir, definition.value) is np
        return getattr(np, definition.attr, None) if is_numpy else None
    return definition.value if isinstance(definition, ir.Global) else None


def _rewrite_call(call: Any, callee: Any, block: Any) -> None:
    """Change `call` in place, and append the definitions of its new operands to `block`."""

    def assign(value: Any) -> Any:
        variable = block.scope.redefine("$operand", call.loc)
        block.append(ir.Assign(value, variable, call.loc))
        return variable

    argument_count = -1 if call.kws or call.vararg else len(call.args)
    if is_jitted(callee):
        replacement = _create_subroutine(callee)
    elif callee in (min, max) and argument_count > 1:
        replacement = min_vararg if callee is min else max_vararg
        call.args = [assign(ir.Expr.build_tuple(list(call.args), call.loc))]
    elif callee is np.full and argument_count == 3:
        replacement = _allocate_array
    elif callee in _FILL_VALUES and argument_count == 2:
        replacement = _allocate_array
        shape, dtype = call.args
        call.args = [shape, assign(ir.Const(_FILL_VALUES[callee], call.loc)), dtype]
    else:
        return
    call.func = assign(ir.Global(callee.__name__, replacement, call.loc))


@cache
def _create_subroutine(dispatcher: Any) -> Any:
    options = dispatcher.targetoptions | {"no_cpython_wrapper": True}
    return numba.jit(
        dispatcher.py_func,
        locals=dispatcher.locals,
        pipeline_class=dispatcher._compiler.pipeline_class,
        **options,
    )


def _build_allocation(_: Any, shape: Any, fill_value: Any, dtype: Any) -> Any:
    """Allocate an array as `np.full` does, or as `np.empty` does if `fill_value` is None."""
    array_type = types.Array(parse_dtype(dtype), parse_shape(shape), "C")

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        sizes = _parse_shape(context, builder, shape, arguments[0])
        array = _empty_nd_impl(context, builder, array_type, sizes)
        if fill_value != types.none:
            element = context.cast(builder, arguments[1], fill_value, array_type.dtype)
            data = array.data
            with cgutils.for_range(builder, array.nitems) as loop:
                store_item(context, builder, array_type, element, builder.gep(data, [loop.index]))
        return array._getvalue()

    return array_type(shape, fill_value, dtype), generate_code


_allocate_array = intrinsic(_build_allocation)
_FILL_VALUES = {np.empty: None, np.zeros: 0, np.ones: 1}
