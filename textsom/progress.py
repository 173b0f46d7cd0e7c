"""Progress reports: log records for every caller, and bars on a terminal or in a notebook."""

import logging
import os
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache

lazy from textsom.progress_bars import NotebookDisplay, ProgressDisplay, TerminalDisplay

log = logging.getLogger(__name__)

_current_task: ContextVar[ProgressTask | None] = ContextVar("progress_task", default=None)
_uses_terminal = False


@dataclass(eq=False)
class ProgressTask:
    """The state of one progress bar.

    Attributes
    ----------
    description : str
        Plain text.
    total : float or None
        The amount of work in any unit, or None if it is unknown.
    completed : float
        The amount that is done.
    """

    description: str
    total: float | None = None
    completed: float = 0
    start_time: float = field(default_factory=time.monotonic)

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.start_time


@contextmanager
def track_progress(
    description: str, total: float | None = None, level: int = logging.INFO
) -> Iterator[ProgressTask]:
    """Log `description` at `level`, and show a bar while the block runs.

    Parameters
    ----------
    description : str
    total : float, optional
        The amount of work, which gives the bar a time estimate.
    level : int
        At INFO, a line with the duration remains on the terminal.

    Yields
    ------
    ProgressTask
        `get_current_task` also returns it within the block.
    """
    log_progress(description, level)
    task = ProgressTask(description, total)
    with _current_task.set(task), display_task(task):
        yield task
    if _uses_terminal:
        log.log(level, "%s (%.1f s)", description, task.elapsed_seconds)


def get_current_task() -> ProgressTask:
    """Return this thread's innermost task, or a hidden one if there is none."""
    return _current_task.get() or ProgressTask("")


def iter_with_progress[T](items: Collection[T], description: str | None = None) -> Iterator[T]:
    """Yield `items`, and count them on a bar with `description`, or else on the current task's."""
    task = ProgressTask(description) if description else get_current_task()
    with display_task(task) if description else nullcontext():
        task.total = len(items) if len(items) > 1 else None
        for index, item in enumerate(items):
            task.completed = index
            yield item


def log_progress(message: str, level: int = logging.INFO) -> None:
    """Log a progress line, unless the terminal's bars replace it."""
    if not _uses_terminal:
        log.log(level, "%s", message)


@contextmanager
def display_task(task: ProgressTask) -> Iterator[None]:
    """Show the bar of `task` while the block runs, if there is a terminal or a notebook for it."""
    display = _select_display()
    if display is None:
        yield
        return
    try:
        display.add_task(task)
        yield
    finally:
        display.remove_task(task)


@contextmanager
def enable_terminal_bars() -> Iterator[None]:
    """Draw bars on standard error, if it is a terminal. Only the command line does this."""
    global _uses_terminal
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    _uses_terminal = is_terminal and os.environ.get("TERM") not in ("dumb", "unknown")
    try:
        yield
    finally:
        _uses_terminal = False


def _select_display() -> ProgressDisplay | None:
    if _uses_terminal:
        return _create_display(is_notebook=False)
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    is_silenced = logging.getLogger("textsom").level > logging.INFO
    return (
        _create_display(is_notebook=True) if hasattr(shell, "kernel") and not is_silenced else None
    )


@cache
def _create_display(is_notebook: bool) -> ProgressDisplay:
    return NotebookDisplay() if is_notebook else TerminalDisplay()
