"""Numba's compiler pipeline, with the changes that shorten the compilation of textsom's kernels."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import ir, types
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.postproc import PostProcessor, VariableLifetime
from numba.core.transforms import canonicalize_cfg
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes, InlineInlinables

from textsom.kernels.compiler.call_rewriting import CallRewritingPass
from textsom.kernels.compiler.code_library import KernelLibrary
from textsom.kernels.compiler.lowering import KernelLower, is_reference_counted
from textsom.kernels.pointers import wrap_address

_BORROWING_OPERATIONS = frozenset(
    {"build_tuple", "cast", "exhaust_iter", "getattr", "getiter", "iternext", "pair_first", "null"}
)
"""Numba IR operations whose result refers only to the memory of their operands."""
_get_call_type = types.Function.get_call_type
_postprocess: Any = PostProcessor.run
_call_types: dict[Any, Any] = {}


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        replacements = {InlineClosureLikes: _ClosureInliningPass, NativeLowering: _LoweringPass}
        pipeline.passes = [
            (replacements.get(step, step), description)
            for step, description in pipeline.passes
            if step is not NopythonRewrites  # fuses array expressions, which no kernel has
        ]
        pipeline.add_pass_after(CallRewritingPass, InlineInlinables)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_cfunc_wrapper = True
        with (
            _override_attribute(self.state.targetctx.codegen(), "_library_class", KernelLibrary),
            _override_attribute(types.Function, "get_call_type", _get_cached_call_type),
            _override_attribute(PostProcessor, "run", _postprocess_lazily),
            _defer_garbage_collection(),
        ):
            return super().compile_extra(function)


@contextmanager
def _override_attribute(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Replace a part of Numba during one compilation. Its compiler lock excludes other threads."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Collect less often: the compiler allocates millions of objects."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and max(thresholds[0], 200_000))  # 0 disables the collector
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _postprocess_lazily(processor: Any, emit_dels: bool = False, **options: Any) -> None:
    """Skip the liveness analysis between passes. Only generators and the last pass need it."""
    function_ir = processor.func_ir
    if emit_dels or function_ir.is_generator:
        _postprocess(processor, emit_dels, **options)
        return
    function_ir.blocks = canonicalize_cfg(function_ir.blocks)
    function_ir.variable_lifetime = VariableLifetime(function_ir.blocks)
    function_ir.generator_info = None


def _get_cached_call_type(function_type: Any, context: Any, arguments: Any, keywords: Any) -> Any:
    """Resolve a built-in such as `+` once for given argument types, not at each occurrence."""
    key = function_type, tuple(arguments), tuple(dict(keywords).items())
    if key in _call_types:
        return _call_types[key]
    signature = _get_call_type(function_type, context, arguments, keywords)
    # The implementation of an `@overload` depends on the compiler flags, so it is not cached.
    if function_type.get_impl_key(signature) is function_type.typing_key:
        _call_types[key] = signature
    return signature


@register_pass(mutates_CFG=True, analysis_only=False)
class _ClosureInliningPass(InlineClosureLikes):
    """Numba's inlining of closures, skipped for a kernel that defines none."""

    _name = "textsom_closure_inlining"

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks.values()
        has_closure = any(any(block.find_exprs("make_function")) for block in blocks)
        return has_closure and super().run_pass(state)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(NativeLowering):
    _name = "textsom_lowering"

    @property
    def lowering_class(self) -> type:
        return KernelLower

    def run_pass(self, state: Any) -> bool:
        if _borrows_all_memory(state):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        state.library = state.targetctx.codegen().create_library(state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.library.is_entry_point = not state.flags.no_cpython_wrapper
        return super().run_pass(state)


def _borrows_all_memory(state: Any) -> bool:
    """Return whether the function neither allocates nor returns an array or other container.

    Its caller then keeps all of its memory alive, so it needs no reference counting.
    """

    def is_counted(variable: Any) -> bool:
        return is_reference_counted(state.targetctx, state.typemap[variable.name])

    def is_borrowed(value: Any) -> bool:
        if not isinstance(value, ir.Expr):
            return True
        if value.op == "call":
            callee_type = state.typemap[value.func.name]
            return callee_type == state.typingctx.resolve_value_type(wrap_address)
        if value.op in ("getitem", "static_getitem"):  # an array as the index makes a copy
            index = value.index if value.op == "getitem" else value.index_var
            return index is None or not is_counted(index)
        return value.op in _BORROWING_OPERATIONS

    return not is_reference_counted(state.targetctx, state.return_type) and all(
        is_borrowed(assignment.value)
        for block in state.func_ir.blocks.values()
        for assignment in block.find_insts(ir.Assign)
        if is_counted(assignment.target)
    )
