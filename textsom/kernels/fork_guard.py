"""Detection of a forked process in which Polars would deadlock.

`fork` copies only the calling thread. If Polars had started its thread pool, the child would wait
for workers that do not exist. Code that is about to use Polars therefore calls `check_fork_safety`.
textsom's own threads last for one call, so searching works in a forked process.
"""

import os
import re
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from textsom.errors import TextsomError

_POLARS_THREAD_NAME = re.compile(r"polars-\d|async-executor")
_was_pool_running = False
"""Whether Polars had worker threads when this process last forked."""
_is_pool_lost = False


def check_fork_safety() -> None:
    """Raise `TextsomError` if this process was forked from one that had used Polars."""
    if _is_pool_lost:
        raise TextsomError(
            "This operation uses Polars, which deadlocks in a process that was forked after its "
            "parent used Polars. Start workers with multiprocessing's 'spawn' or 'forkserver' "
            "method, or fork before the parent builds, filters or reads a table."
        )


class fork_checked_property[T](cached_property[T]):
    """A `cached_property` for Polars data, which calls `check_fork_safety` on every access."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None:
            check_fork_safety()
        return super().__get__(instance, owner)

    def __set__(self, instance: Any, value: T) -> None:
        # As a data descriptor, this class takes precedence over the cached instance attribute.
        vars(instance)[self.attrname] = value


def _record_pool_state() -> None:
    global _was_pool_running
    _was_pool_running = "polars" in sys.modules and _has_polars_threads()


def _has_polars_threads() -> bool:
    """Inspect the thread names on Linux; assume True if they are unavailable."""
    try:
        return any(
            _POLARS_THREAD_NAME.match((task / "comm").read_text(errors="replace"))
            for task in Path("/proc/self/task").iterdir()
        )
    except OSError:
        return True


def _mark_child() -> None:
    global _is_pool_lost
    _is_pool_lost |= _was_pool_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_record_pool_state, after_in_child=_mark_child)
