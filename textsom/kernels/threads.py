"""Data parallelism on Python threads, for kernels that release the GIL.

Numba's own thread pool is not used: without TBB or OpenMP it aborts the process when two threads
enter it concurrently, as they do in a server.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from textsom.errors import InputError

_BLOCKS_PER_THREAD = 4


def resolve_thread_count(jobs: int | None) -> int:
    """Resolve `jobs` to a number of threads, following scikit-learn's `n_jobs` convention.

    Parameters
    ----------
    jobs : int or None
        A positive value is the thread count. None and -1 mean every core available to this
        process, -2 all but one, and so on.

    Returns
    -------
    int
        At least 1.
    """
    if jobs is not None and (not hasattr(jobs, "__index__") or jobs == 0):
        raise InputError(f"jobs must be a positive integer, or -1 for all cores; got {jobs!r}.")
    if jobs is not None and jobs > 0:
        return int(jobs)
    return max(1, (os.process_cpu_count() or 1) + 1 + (jobs or -1))


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], jobs: int | None) -> list[R]:
    """Apply `function` to each item concurrently.

    Parameters
    ----------
    function : callable
    items : iterable
    jobs : int or None
        Maximum number of threads; see `resolve_thread_count`.

    Returns
    -------
    list
        The results, in the order of `items`.
    """
    items = list(items)
    worker_count = min(resolve_thread_count(jobs), len(items))
    if worker_count <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(worker_count) as pool:
        return list(pool.map(function, items))


def run_concurrently[A, B](
    first: Callable[[], A], second: Callable[[], B], jobs: int | None
) -> tuple[A, B]:
    """Call `first` on this thread and `second` on another, or in sequence if `jobs` is 1.

    It lets a step that holds the GIL overlap with an independent one that runs in kernels.
    """
    if resolve_thread_count(jobs) == 1:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(second)
        return first(), future.result()


def map_blocks[R](
    function: Callable[[int, int], R], item_count: int, jobs: int | None, min_block_size: int = 1024
) -> list[R]:
    """Partition ``range(item_count)`` into blocks and process them concurrently.

    Parameters
    ----------
    function : callable
        Called as ``function(start, stop)``. Block boundaries depend on `jobs`, so the result for
        an item must not depend on its block.
    item_count : int
    jobs : int or None
        Maximum number of threads; see `resolve_thread_count`.
    min_block_size : int
        Minimum number of items per block, unless there is only one block.

    Returns
    -------
    list
        One result per block, in block order.
    """
    worker_count = resolve_thread_count(jobs)
    max_blocks = 1 if worker_count == 1 else _BLOCKS_PER_THREAD * worker_count
    block_count = max(1, min(max_blocks, item_count // min_block_size))
    bounds = [item_count * block // block_count for block in range(block_count + 1)]
    return thread_map(
        lambda block: function(bounds[block], bounds[block + 1]), range(block_count), jobs
    )
