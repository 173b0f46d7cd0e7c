"""Running one operation through one interface, and measuring its CPU time and peak memory."""

import ctypes
import gc
import io
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fastapi.testclient import TestClient

from benchmarks.growth.corpora import Corpus
from benchmarks.growth.operations import BUILDS, OPERATIONS, Operation, Request
from benchmarks.growth.workload import write_workload
from textsom.cli.app import main as run_cli
from textsom.views.explorer.app import create_app
from textsom.views.explorer.source_provider import SourceProvider


class OperationError(Exception):
    """A command or a request failed."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    """CPU time of all threads."""
    megabytes: float
    """Peak resident memory above that at the start."""


def measure_cost(job: Callable[[], object]) -> Cost:
    """Run `job` once. This needs Linux and glibc, to reset the process's peak memory."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    initial_megabytes, start = _read_peak_megabytes(), time.process_time()
    job()
    return Cost(time.process_time() - start, max(_read_peak_megabytes() - initial_megabytes, 0))


def _read_peak_megabytes() -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6


class HttpClient:
    """One in-process explorer application, which can be pointed at any directory."""

    def __init__(self) -> None:
        self._client: TestClient | None = None

    def connect(self, provider: SourceProvider) -> None:
        if self._client is None:
            app = create_app(provider.get_source().directory)
            self._client = TestClient(app, base_url="http://localhost").__enter__()
        self._client.app.state.provider = provider

    def send(self, request: Request) -> None:
        method, path = request[0].split()
        fields = {name: value for name, value in request[1].items() if value is not None}
        content = {"params" if method in ("GET", "DELETE") else "json": fields}
        response = self._client.request(method, f"/api/{path}", **content)
        if not response.is_success:
            raise OperationError(f"{response.status_code} {response.text}")

    def close(self) -> None:
        if self._client is not None:
            self._client.__exit__(None, None, None)


class Runner:
    """Runs operations on one corpus at one size, in a temporary `directory`."""

    def __init__(self, corpus: Corpus, size: int, directory: Path, client: HttpClient) -> None:
        self._build = BUILDS[corpus.kind]
        self._workload = write_workload(corpus, size, directory)
        self._directory, self._client = directory, client
        self._results: dict[str, Path] = {}
        """By the name of a write, the directory that it left."""
        self._providers: dict[tuple[Path, str], SourceProvider] = {}
        """By directory and interface, the source that stays open between reads."""

    def measure(self, operation: Operation, interface: str) -> Cost:
        """Run `operation` once, after any operation that it depends on."""
        output = self._workload.output
        source = output if operation.effect == "create" else self._get_input(operation)
        if operation.effect == "write":
            source = shutil.copytree(source, self._create_path())
        shutil.rmtree(output.parent, ignore_errors=True)
        output.parent.mkdir()
        job = self._prepare_job(operation, interface, source)
        if operation.effect == "query" and interface != "CLI":
            job()
        cost = measure_cost(job)
        if operation.effect == "create":
            source = output.rename(self._create_path())
        self._results.setdefault(operation.name, source)
        return cost

    def warm_up(self, operation: Operation, interface: str) -> None:
        """Load the modules and kernels of `operation`, without filling the open sources' caches."""
        providers, self._providers = self._providers, {}
        try:
            self.measure(operation, interface)
        finally:
            self._providers = providers

    def _create_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._directory), "source")

    def _get_input(self, operation: Operation) -> Path:
        dependency = OPERATIONS[operation.after] if operation.after else self._build
        if dependency.name not in self._results:
            self.measure(dependency, "Python")
        return self._results[dependency.name]

    def _prepare_job(
        self, operation: Operation, interface: str, source: Path
    ) -> Callable[[], object]:
        if interface == "CLI":
            return partial(_run_command, self._format_command(operation.command, source))
        if operation.effect == "create":
            return partial(operation.call, None, self._workload)
        provider = self._providers.get((source, interface)) or SourceProvider(source)
        if operation.effect != "write":
            self._providers[source, interface] = provider
        if interface == "Python":
            return partial(operation.call, provider.get_source(), self._workload)
        self._client.connect(provider)
        return partial(self._client.send, operation.request(self._workload))

    def _format_command(self, template: str, source: Path) -> list[str]:
        workload = self._workload
        lists = {"{ids}": workload.ids, "{map}": ["--map", workload.map] if workload.map else []}
        return [
            argument
            for token in template.split()
            for argument in lists.get(token, [token.format(**vars(workload), source=source)])
        ]


def _run_command(arguments: list[str]) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        try:
            run_cli(arguments)
        except SystemExit as exit:
            if exit.code:
                raise OperationError(messages.getvalue()[-300:]) from None
