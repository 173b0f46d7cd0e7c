"""A thread pool that lasts for one fit, and atomic counters to schedule tasks inside a kernel."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from textsom.kernels.compilation import kernel
from textsom.kernels.threads import resolve_thread_count

NEXT_TASK, COMPLETED_TASKS = 0, 16
"""Indices into the int64 counter array, on separate cache lines to avoid false sharing."""
_MAX_SPINS = 1 << 18  # under 0.1 ms
_BACKOFF_SECONDS = 1e-5
_CANCELLED = 1 << 62  # a counter value that ends every wait and exceeds every task index
_intrinsic: Callable[[Any], Any] = intrinsic  # untyped: callers omit `typing_context`


class ThreadPool:
    """Reusable threads for many steps of about 1 ms, where `map_blocks` would start too many.

    The calling thread is one of the workers, and does not wait for a worker that has not started.

    Parameters
    ----------
    jobs : int or None
        Number of threads, including the caller; see `resolve_thread_count`.
    """

    def __init__(self, jobs: int | None) -> None:
        self.size = resolve_thread_count(jobs)
        self._executor = ThreadPoolExecutor(max(1, self.size - 1))

    def __enter__(self) -> ThreadPool:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()

    def run_blocks(
        self,
        function: Callable[[int, int], object],
        item_count: int,
        min_block_size: int,
        blocks_per_thread: int = 8,
    ) -> None:
        """Call ``function(start, stop)`` on blocks that partition ``range(item_count)``."""
        max_blocks = 1 if self.size == 1 else blocks_per_thread * self.size
        block_count = max(1, min(max_blocks, item_count // min_block_size))
        block_count -= block_count % self.size if block_count > self.size else 0
        bounds = (item_count * block // block_count for block in range(block_count + 1))
        blocks = iter(list(pairwise(bounds)))

        def process_blocks() -> None:
            for start, stop in blocks:
                function(start, stop)

        self._run_workers(process_blocks, block_count)

    def run_task_loop(self, function: Callable[[np.ndarray, int], int], max_threads: int) -> None:
        """Run a kernel that schedules its own tasks, for steps shorter than a thread wake-up.

        Parameters
        ----------
        function : callable
            ``function(counters, task)`` claims task indices by incrementing `NEXT_TASK`, waits for
            a task's dependencies with `wait_for_tasks`, runs it, and increments `COMPLETED_TASKS`.
            It returns -1 when no task is left. If the wait times out, as on a loaded machine, it
            returns the claimed index and is called again with it after a short sleep. `task` is -1
            in the first call.
        max_threads : int
            Also capped at the number of cores, because a spin wait occupies a core.
        """
        counters = np.zeros(COMPLETED_TASKS + 1, np.int64)

        def process_tasks() -> None:
            task = -1
            try:
                while (task := function(counters, task)) >= 0:
                    time.sleep(_BACKOFF_SECONDS)
            except BaseException:
                # Includes KeyboardInterrupt. Release the workers that wait for this task.
                counters[:] = _CANCELLED
                raise

        self._run_workers(process_tasks, min(max_threads, resolve_thread_count(None)))

    def _run_workers(self, worker: Callable[[], None], max_threads: int) -> None:
        futures = [self._executor.submit(worker) for _ in range(min(max_threads, self.size) - 1)]
        worker()
        for future in futures:
            if not future.cancel():
                future.result()


@_intrinsic
def fetch_and_increment(typing_context: Any, counters: Any, index: Any) -> Any:
    """Increment ``counters[index]`` atomically and return its previous value."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_counter_pointer(context, builder, signature, arguments)
        return builder.atomic_rmw("add", pointer, context.get_constant(types.int64, 1), "acq_rel")

    return types.int64(counters, types.intp), generate_code


@_intrinsic
def load_atomic(typing_context: Any, counters: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_counter_pointer(context, builder, signature, arguments)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(counters, types.intp), generate_code


def _get_counter_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


@kernel
def wait_for_tasks(counters: np.ndarray, task_count: int) -> bool:
    """Spin until `task_count` tasks are complete. Return False on timeout."""
    spin_count = 0
    while spin_count < _MAX_SPINS and load_atomic(counters, COMPLETED_TASKS) < task_count:
        spin_count += 1
    return spin_count < _MAX_SPINS
