"""The disk cache of compiled kernels.

It replaces Numba's ``cache=True``, which validates a kernel against its own file only, although
the machine code includes callees and constants from other files, and which raises an error if no
cache directory is writable.

A package's entries are stored in ``<location>/kernels-<python tag>-<digest>/``, one file per kernel
and signature. The digest covers the package's sources, textsom's sources and the Numba and NumPy
versions. The locations are, in order: ``NUMBA_CACHE_DIR``, the package's ``__pycache__`` and the
user's cache directory. A load searches all of them, so a read-only cache works. A save uses the
first writable one, and deletes the directories of other digests there. No cache failure is fatal:
the kernel is compiled instead.
"""

import logging
import os
import pickle
import re
import shutil
import sys
import uuid
from collections.abc import Mapping, Set
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import nrt
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir
from xxhash import xxh3_64_hexdigest

from textsom.kernels.numba_version import is_tested_numba_version
from textsom.kernels.source_digest import TEXTSOM_ROOT, find_source_root, hash_sources
from textsom.progress import ProgressTask, display_task
lazy from textsom.kernels.precompilation import find_stage, measure_progress, start_workers

log = logging.getLogger(__name__)
_numba_config: Any = numba.config


def create_kernel_cache(function: Any, options: Mapping[str, Any]) -> KernelCache | None:
    """Create the cache of one kernel, or return None if its source files cannot be read."""
    root = find_source_root(function.__code__.co_filename, function.__globals__.get("__package__"))
    try:
        return KernelCache(function, options, _list_cache_directories(root))
    except OSError:
        return None


class KernelCache(NullCache):
    """The cache interface of a Numba dispatcher, backed by one file per signature."""

    def __init__(
        self, function: Any, options: Mapping[str, Any], directories: tuple[Path, ...]
    ) -> None:
        self._function = function
        self._options = options
        self._directories = directories

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the cached compile result for `signature`, or None on a miss."""
        for directory in self._directories:
            # An unreadable or corrupt entry, or a changed Numba API, can raise any exception.
            with suppress(Exception):
                path = directory / self._build_filename(signature, target_context.codegen())
                stored_signature, payload = pickle.loads(path.read_bytes())
                if stored_signature == signature:
                    return _rebuild_result(target_context, payload)
        _register_compile_listener()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Write a compile result to the first directory that accepts it."""
        try:
            if result.library.has_dynamic_globals:  # the code contains addresses of this process
                return
            filename = self._build_filename(signature, result.codegen)
            content = dumps((signature, _serialize_result(result)))
        except Exception as error:
            log.warning("Cannot cache kernel %s: %r.", self._function.__qualname__, error)
            return
        for directory in self._directories:
            with suppress(OSError):
                _delete_stale_directories(directory)
                _write_atomically(directory / filename, content)
                return
        _warn_once(
            "Cannot save compiled kernels: every cache directory is read-only or full, so the next "
            "run recompiles them. Set NUMBA_CACHE_DIR to a writable directory.",
        )

    def start_compilation(self) -> ProgressTask:
        """Start compiling the kernels that usually follow this one; return the progress of all."""
        stage = find_stage(f"{self._function.__module__}:{self._function.__name__}")
        directory = next(filter(_create_if_writable, self._directories), None) if stage else None
        if stage is None or directory is None:
            return ProgressTask("Compiling kernels")
        start_workers(stage, directory)
        return measure_progress(stage, directory)

    def _build_filename(self, signature: Any, codegen: Any) -> str:
        function = self._function
        options = {  # The iteration order of a set, such as `fastmath`, differs between processes.
            name: sorted(value) if isinstance(value, Set) else value
            for name, value in self._options.items()
        }
        key = (
            function.__module__,
            function.__qualname__,
            function.__code__.co_firstlineno,
            [dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            # Addresses in type names and options would create a new file in every process.
            re.sub(r" at 0x\w+", "", repr((signature, options))),
            codegen.magic_tuple(),  # target triple, CPU model and CPU features
            _numba_config.BOUNDSCHECK,
        )
        return f"{function.__name__.strip('<>')}-{xxh3_64_hexdigest(repr(key).encode())}.nbc"


class _CompileListener(event.Listener):
    """Reports the compilation of a kernel after a cache miss. Numba's lock serialises the calls."""

    def __init__(self) -> None:
        self._scopes: list[ExitStack] = []

    def on_start(self, compile_event: Any) -> None:
        self._scopes.append(ExitStack())
        kernel_cache = getattr(compile_event.data["dispatcher"], "_cache", None)
        if isinstance(kernel_cache, KernelCache):
            self._scopes[-1].enter_context(display_task(kernel_cache.start_compilation()))

    def on_end(self, compile_event: Any) -> None:
        if self._scopes:  # empty for a compilation that started before the registration
            self._scopes.pop().close()


@cache
def _register_compile_listener() -> None:
    log.info("Compiling kernels for this machine. Later runs load them from disk.")
    event.register("numba:compile", _CompileListener())


def _rebuild_result(target_context: Any, payload: tuple[Any, ...]) -> Any:
    """Load cached machine code, without the parts of Numba's loading that only compiling needs.

    `refresh` imports every lowering implementation, including SciPy's BLAS, and compiles the
    runtime's reference counting. Cached code contains the latter, and if it hashes no strings it
    needs only the runtime's C functions. Its bitcode is parsed when another kernel links it.
    """
    if not is_tested_numba_version():
        target_context.refresh()
        return CompileResult._rebuild(target_context, *payload)
    (name, kind, (object_code, bitcode)), descriptor, *remainder = payload
    _register_runtime_symbols()
    target_context.codegen()._engine._defined_symbols.add(descriptor.llvm_cpython_wrapper_name)
    library_state = name, kind, (object_code, llvm.parse_assembly("").as_bitcode())
    result = CompileResult._rebuild(target_context, library_state, descriptor, *remainder)
    result.library._get_module_for_linking = cache(lambda: llvm.parse_bitcode(bitcode))
    return result


@cache
def _register_runtime_symbols() -> None:
    for name, address in nrt._nrt.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _serialize_result(result: Any) -> tuple[Any, ...]:
    """Return the arguments of `CompileResult._rebuild`, without the helpers' empty environments.

    Loading an environment imports its module, such as Numba's large `arrayobj`.
    """
    payload = result._reduce()
    if not is_tested_numba_version():
        return payload
    return *payload[:-1], [environment for environment in payload[-1] if environment.consts]


@cache
def _list_cache_directories(root: Path) -> tuple[Path, ...]:
    """List the cache directories for the current sources under `root`, in order of preference."""
    versions = hash_sources(root), hash_sources(TEXTSOM_ROOT), numba.__version__, np.__version__
    digest = xxh3_64_hexdigest(repr(versions).encode())
    installation = f"{root.stem}-{xxh3_64_hexdigest(bytes(root))}"
    locations = [root / "__pycache__" if root.is_dir() else root.parent / "__pycache__" / root.stem]
    if _numba_config.CACHE_DIR:
        locations.insert(0, Path(_numba_config.CACHE_DIR, installation).absolute())
    user_directory = Path(user_cache_dir("numba", appauthor=False))
    if user_directory.is_absolute():  # "~" stays unexpanded for a user without a home directory
        locations.append(user_directory / installation)
    name = f"kernels-{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}-{digest}"
    return tuple(location / name for location in locations)


def _create_if_writable(directory: Path) -> bool:
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory.is_dir() and os.access(directory, os.W_OK)


def _delete_stale_directories(directory: Path) -> None:
    """Delete the siblings of `directory` that have the same Python tag and another digest."""
    prefix = directory.name.rpartition("-")[0]
    for sibling in directory.parent.glob(f"{prefix}-*"):
        if sibling != directory:
            shutil.rmtree(sibling, ignore_errors=True)


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
