"""Draws the running progress tasks with Rich, on a terminal or in a notebook's output."""

import sys
import threading
import time
from abc import ABC, abstractmethod
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from textsom.progress import ProgressTask

_DELAY_SECONDS = 0.3
"""A task that ends sooner is never drawn."""
_REFRESH_SECONDS = 0.2
_DESCRIPTION_WIDTH, _BAR_WIDTH = 40, 14
"""With the times, a row fits in 80 columns."""


class ProgressDisplay(ABC):
    """Redraws its tasks from a thread, which runs only while there are tasks."""

    def __init__(self) -> None:
        self._tasks: list[ProgressTask] = []
        self._lock = threading.RLock()
        self._is_refreshing = False

    def add_task(self, task: ProgressTask) -> None:
        with self._lock:
            self._tasks.append(task)
            if not self._is_refreshing:
                self._is_refreshing = True
                threading.Thread(target=self._refresh_until_idle, daemon=True).start()
            if task.elapsed_seconds >= _DELAY_SECONDS:
                self._refresh()

    def remove_task(self, task: ProgressTask) -> None:
        with self._lock:
            self._tasks.remove(task)
            if not self._tasks:
                self.clear()  # before the caller prints its results

    @abstractmethod
    def draw(self, table: Table) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    def _refresh_until_idle(self) -> None:
        while True:
            time.sleep(_REFRESH_SECONDS)
            with self._lock:
                if not self._tasks:
                    self._is_refreshing = False
                    return
                self._refresh()

    def _refresh(self) -> None:
        tasks = [t for t in dict.fromkeys(self._tasks) if t.elapsed_seconds >= _DELAY_SECONDS]
        if tasks:
            self.draw(render_tasks(tasks))


class TerminalDisplay(ProgressDisplay):
    """Transient bars on standard error. Other lines on that stream are printed above them."""

    _live: Live | None = None

    def draw(self, table: Table) -> None:
        if self._live is None:
            console = Console(file=sys.stderr, soft_wrap=True)
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        self._live.update(table, refresh=True)

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


class NotebookDisplay(ProgressDisplay):
    """One updatable output per cell. Rich's `Live` would require ipywidgets."""

    _handle: Any = None
    _cell_number = -1
    _is_visible = False

    def draw(self, table: Table) -> None:
        ipython = sys.modules["IPython"]
        cell_number, self._is_visible = ipython.get_ipython().execution_count, True
        if cell_number == self._cell_number:
            self._handle.update(table)
        else:
            self._handle = ipython.display.display(table, display_id=True)
            self._cell_number = cell_number

    def clear(self) -> None:
        if self._is_visible:
            self._handle.update({"text/plain": ""}, raw=True)
            self._is_visible = False


def render_tasks(tasks: list[ProgressTask]) -> Table:
    """Return a row for each task: its description, its bar, and the elapsed and remaining time."""
    table = Table.grid(
        Column(no_wrap=True, overflow="ellipsis", width=_DESCRIPTION_WIDTH), padding=(0, 1)
    )
    for task in tasks:
        description = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in task.description)
        bar = ProgressBar(task.total, task.completed, _BAR_WIDTH)
        table.add_row(Text(description), bar, Text(_format_times(task), no_wrap=True))
    return table


def _format_times(task: ProgressTask) -> str:
    text = _format_duration(task.elapsed_seconds)
    if not task.total or not 0 < task.completed < task.total:
        return text
    fraction = task.completed / task.total
    remaining_seconds = task.elapsed_seconds * (1 - fraction) / fraction
    return f"{text}  {fraction:.0%}, {_format_duration(remaining_seconds)} left"


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")
