"""The `kernel` decorator: Numba compilation without the GIL, cached on disk."""

import logging
from functools import cache, partial
from typing import Any, cast

import numba
from numba.extending import is_jitted

from textsom.kernels.numba_version import is_tested_numba_version
lazy from textsom.kernels.compiler.pipeline import KernelCompiler

log = logging.getLogger(__name__)


def kernel(function: Any = None, **options: Any) -> Any:
    """Compile a function with `numba.njit` on its first call, and cache the machine code on disk.

    Use it as ``@kernel`` or ``@kernel(inline="always")``. A kernel releases the GIL and follows
    NumPy's error model, so division by zero does not raise. It must not hash strings or refer to
    a lazy import. Its cache is invalidated by a source change in its own top-level package or in
    textsom, so it must not use kernels or constants of a third package.

    Parameters
    ----------
    function : callable, optional
    **options
        Passed to `numba.njit`.

    Returns
    -------
    callable
        The Numba dispatcher, or a decorator if `function` is None.
    """
    if function is None:
        return partial(kernel, **options)
    is_builtin = (function.__module__ or "").startswith("textsom.") and is_tested_numba_version()
    pipeline: dict[str, Any] = {"pipeline_class": _create_compiler} if is_builtin else {}
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", **pipeline, **options)
    if is_builtin and is_jitted(dispatcher):
        # The hook scans all installed packages for Numba extensions, which no built-in kernel uses.
        cast(Any, dispatcher)._compilation_chain_init_hook = lambda: None
    if create_cache := _import_cache_factory():
        dispatcher._cache = create_cache(function, options) or dispatcher._cache
    return dispatcher


def _create_compiler(*arguments: Any) -> Any:
    return KernelCompiler(*arguments)  # a process with a full cache never imports it


@cache
def _import_cache_factory() -> Any:
    """Import the disk cache, or return None if it is disabled or Numba lacks its private APIs."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return None
    try:
        from textsom.kernels.disk_cache import create_kernel_cache
    except ImportError as error:
        log.warning(
            "The kernel cache does not support Numba %s (%s), so every process recompiles its "
            "kernels. Upgrade textsom, or install an earlier Numba.",
            numba.__version__,
            error,
        )
        return None
    return create_kernel_cache
