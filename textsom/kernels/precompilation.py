"""Fills an empty kernel cache in parallel processes, because Numba compiles on one thread.

The calling process compiles each kernel when it needs it. Low-priority workers compile the same
stage in reverse order, and then the later stages. They communicate only through the disk cache, and
nothing waits for them, so a slow or failed worker cannot delay a build.
"""

import atexit
import gc
import os
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

from textsom.kernels.signatures import STAGES, read_signatures
from textsom.kernels.threads import resolve_thread_count
from textsom.progress import ProgressTask

_MAX_WORKER_COUNT = 3
"""Each worker takes 200 MB of memory, and two seconds to start."""
_WORKER_NICENESS = 10
_can_start_workers = True


def start_precompilation() -> None:
    """Load the first kernel of a build ahead of its call, so that a miss starts the workers."""
    for entry in read_signatures()[:1]:
        entry.compile_kernel()


def find_stage(kernel_name: str) -> str | None:
    """Return the stage of the kernel ``module:function``, or None if it is not listed."""
    return next((entry.stage for entry in read_signatures() if entry.kernel == kernel_name), None)


def start_workers(stage: str, cache_directory: Path) -> None:
    """Start compiling from `stage` onwards, unless some process has started workers already."""
    global _can_start_workers
    worker_count = min(_MAX_WORKER_COUNT, resolve_thread_count(None) - 1)
    # In an application that embeds Python, `sys.executable` is the application.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if not (_can_start_workers and worker_count and is_python):
        return
    _can_start_workers = False
    with suppress(OSError):  # includes the `TimeoutError` of a lock that another process holds
        lock = FileLock(cache_directory / "workers.lock", blocking=False, thread_local=False)
        lock.acquire()
        atexit.register(lock.release)
        for index in range(worker_count):
            call = f"run_worker({stage!r}, {index}, {worker_count}, {os.getpid()})"
            worker = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import run_worker; {call}"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            atexit.register(_stop_worker, worker)


def measure_progress(stage: str, cache_directory: Path) -> ProgressTask:
    """Return the progress bar of `stage`, which counts its kernels in `cache_directory`."""
    task = _create_progress_task(stage)
    expected = Counter(e.kernel.partition(":")[2] for e in read_signatures() if e.stage == stage)
    cached = Counter(path.name.rpartition("-")[0] for path in cache_directory.glob("*.nbc"))
    task.total, task.completed = expected.total(), (expected & cached).total()
    return task


@cache
def _create_progress_task(stage: str) -> ProgressTask:
    return ProgressTask(f"Compiling kernels for {stage}")


def _stop_worker(worker: subprocess.Popen[bytes]) -> None:
    worker.kill()  # a cache entry is written atomically
    worker.wait()


def run_worker(first_stage: str, worker_index: int, worker_count: int, parent_pid: int) -> None:
    """Compile every `worker_count`-th kernel, until the process `parent_pid` exits."""
    global _can_start_workers
    _can_start_workers = False
    gc.set_threshold(200_000)  # the compiler allocates millions of objects
    if sys.platform != "win32":
        os.nice(_WORKER_NICENESS)
    entries = [
        entry
        for stage in STAGES[STAGES.index(first_stage) :]
        for entry in reversed(read_signatures())
        if entry.stage == stage
    ]
    for entry in entries[worker_index::worker_count]:
        if sys.platform != "win32" and os.getppid() != parent_pid:
            return
        with suppress(Exception):  # an outdated entry
            entry.compile_kernel()
