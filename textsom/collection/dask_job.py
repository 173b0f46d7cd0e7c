"""The Dask executor of build steps. Workers exchange data through a shared file system."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
lazy from distributed import KilledWorker, as_completed, get_worker

from textsom.collection.job import Job
from textsom.collection.snapshot import Snapshot
from textsom.errors import InputError, PluginError, StorageError, TextsomError
from textsom.kernels.threads import resolve_thread_count
from textsom.storage import StagingArea
from textsom.storage.staging import DATA_DIRECTORY
from textsom.version import __version__

log = logging.getLogger(__name__)

_PARTITIONS_PER_WORKER = 4
_WORKER_TIMEOUT_SECONDS = 60
"""The timeout for the first worker to connect."""


@dataclass(frozen=True)
class DaskJob(Job):
    """Submits each step as one task to the `distributed.Client` in `client`."""

    client: Any = field(default=None, compare=False)

    def partition_inputs[T](self, inputs: Sequence[T]) -> list[Sequence[T]]:
        partition_count = min(
            len(inputs), _PARTITIONS_PER_WORKER * max(1, len(self.client.nthreads()))
        )
        partitions = np.array_split(np.arange(len(inputs)), max(1, partition_count))
        return [
            [_make_location_absolute(inputs[i]) for i in indices.tolist()] for indices in partitions
        ]

    def run[R](self, step: Callable[..., R], items: Sequence[Any], *shared_args: Any) -> list[R]:
        self.staging.flush()
        staging = StagingArea(self.staging.directory, final_names=self.staging.final_names)
        shared_args = tuple(_bind_to_staging(staging, argument) for argument in shared_args)
        tasks = [_Task(step, staging, item, shared_args) for item in items]
        futures = [self.client.submit(_run_task, task, pure=False) for task in tasks]
        results = {}
        try:
            for future, result in as_completed(futures, self.client.loop, with_results=True):
                results[future.key], warnings = result
                for warning in warnings:
                    log.warning("%s", warning)
                self.report_steps(len(results), len(items))
        except KilledWorker as error:
            raise TextsomError(
                "One batch killed several Dask workers. Allocate at least 4 GiB of memory to each."
            ) from error
        finally:
            self.client.cancel(futures)
        return [results[future.key] for future in futures]


@contextmanager
def open_dask_job(staging: StagingArea, jobs: int | None, scheduler: Any) -> Iterator[DaskJob]:
    """Connect to a Dask cluster, validate its workers, and yield a job that runs on it.

    Parameters
    ----------
    staging : StagingArea
        Its directory must have the same path on every worker.
    jobs : int or None
        The number of threads for steps that run in this process, and of workers for "local".
    scheduler : str or distributed.Client
        "local" to start a cluster on the loopback interface, a scheduler address, or a client.

    Yields
    ------
    DaskJob
    """
    try:
        import distributed
    except ImportError:
        raise InputError(
            "--scheduler requires Dask. Install the dask extra: pip install '.[dask]'."
        ) from None
    with ExitStack() as stack:
        if scheduler == "local":
            local_cluster = distributed.LocalCluster(
                n_workers=resolve_thread_count(jobs),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=None,
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(local_cluster)
        try:
            client = scheduler
            if not isinstance(scheduler, distributed.Client):
                client = distributed.Client(scheduler, timeout=10, set_as_default=False)
                stack.enter_context(client)
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler with a worker at {scheduler}: {error}. Start them "
                "with `dask scheduler` and `dask worker`, or pass --scheduler local."
            ) from error
        _check_workers(client, staging)
        yield DaskJob(staging, jobs, client=client)


class _Task:
    """A step with its arguments, wrapped so that Dask does not traverse them for task keys."""

    def __init__(
        self, step: Callable[..., Any], staging: StagingArea, item: Any, shared_args: tuple
    ) -> None:
        self.step, self.staging, self.item, self.shared_args = step, staging, item, shared_args


def _run_task(task: _Task) -> tuple[Any, list[str]]:
    """Run a step on a worker; return its result and the warnings to log on the client."""
    warnings: list[str] = []
    thread_id = threading.get_ident()
    handler = logging.Handler(logging.WARNING)
    handler.addFilter(lambda record: record.thread == thread_id)
    handler.emit = lambda record: warnings.append(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("textsom").addHandler(handler)
    try:
        return task.step(Job(task.staging, jobs=1), task.item, *task.shared_args), warnings
    except PluginError as error:
        raise PluginError(f"On the Dask worker {get_worker().address}: {error}") from error
    finally:
        logging.getLogger("textsom").removeHandler(handler)


def _bind_to_staging(staging: StagingArea, argument: Any) -> Any:
    """Make a snapshot picklable by replacing its `Writer`, which owns a thread, with `staging`."""
    return Snapshot(staging, argument.manifest) if isinstance(argument, Snapshot) else argument


def _make_location_absolute(item: Any) -> Any:
    """Make an input's path independent of the worker's working directory."""
    return item if item.location is None else replace(item, location=item.location.absolute())


def _check_workers(client: Any, staging: StagingArea) -> None:
    try:
        states = client.run(_get_worker_state, str(staging.directory / DATA_DIRECTORY))
    except ImportError as error:
        raise PluginError(f"A Dask worker cannot import textsom ({error}). Install it.") from error
    for address, (has_directory, worker_version) in states.items():
        if not has_directory:
            raise StorageError(
                f"The Dask worker {address} cannot access {staging.directory}. Choose an output "
                "directory that has the same path on every worker."
            )
        if worker_version != __version__:
            raise PluginError(
                f"The Dask worker {address} has textsom {worker_version}; expected "
                f"{__version__}. Install the same version on every worker."
            )


def _get_worker_state(data_directory: str) -> tuple[bool, str]:
    return Path(data_directory).is_dir(), __version__
