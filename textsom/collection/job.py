"""The local executor of build steps. `dask_job.DaskJob` runs the same steps on a cluster."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from textsom.progress import ProgressTask, get_current_task, log_progress, track_progress
from textsom.storage import StagingArea


@dataclass(frozen=True)
class Job:
    """Runs steps sequentially in this process.

    A step writes its output to data files and returns their names. It must be idempotent, because
    Dask repeats the steps of a failed worker.

    Attributes
    ----------
    staging : StagingArea
        Receives the data files.
    jobs : int or None
        The number of threads that a step may use. None means all cores.
    quiet : bool
        Log progress at DEBUG instead of INFO level.
    """

    staging: StagingArea
    jobs: int | None = None
    quiet: bool = False

    def track_progress(self, description: str) -> AbstractContextManager[ProgressTask]:
        """Report a stage. A call of `run` within it advances its bar."""
        return track_progress(description, level=logging.DEBUG if self.quiet else logging.INFO)

    def report_steps(self, completed_count: int, step_count: int) -> None:
        if step_count > 1 and not self.quiet:
            task = get_current_task()
            task.completed, task.total = completed_count, step_count
            log_progress(f"  {completed_count} of {step_count}")

    def partition_inputs[T](self, inputs: Sequence[T]) -> list[Sequence[T]]:
        """Split `inputs` into contiguous partitions, each of which is read by one task."""
        return [inputs]

    def run[R](self, step: Callable[..., R], items: Sequence[Any], *shared_args: Any) -> list[R]:
        """Return `step(job, item, *shared_args)` for each item, in order."""
        results = []
        for item in items:
            results.append(step(self, item, *shared_args))
            self.report_steps(len(results), len(items))
        return results
