"""The first run on a machine: `textsom demo` and a search, with an empty kernel cache.

python -m benchmarks.first_run           compare with the release
python -m benchmarks.first_run --record  rewrite textsom/kernels/signatures.jsonl
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any
from unittest.mock import patch

from numba.core.dispatcher import Dispatcher

from benchmarks.common import Ratio, measure_min_time, print_ratios
from textsom import Collection
from textsom.cli.demo import DEMO_QUERY, iter_docstring_rows, remove_boilerplate
from textsom.cli.search import search_documents
from textsom.kernels.signatures import KernelSignature, encode_type, write_signatures

RELEASE = "823cc3b"
REPOSITORY = Path(__file__).parents[1]
QUERY = "split data for testing a model"


def extract_release(directory: Path) -> None:
    command = ["git", "-C", str(REPOSITORY), "archive", RELEASE, "textsom"]
    archive = subprocess.run(command, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(directory)


def copy_working_tree(directory: Path) -> None:
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "textsom", directory / "textsom", ignore=ignore)


def measure_first_run(install: Callable[[Path], None]) -> float:
    """Return the seconds that the demo and a search take in a new installation."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        install(directory)
        compileall.compile_dir(directory, quiet=1)  # as pip does
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(directory / "cache"),
            "XDG_CACHE_HOME": str(directory / "user-cache"),
        }
        run = partial(
            subprocess.run, cwd=directory, env=environment, check=True, capture_output=True
        )
        program = [sys.executable, "-m", "textsom"]  # `-m` imports from the working directory
        commands = [[*program, "demo"], [*program, "search", "demo.textsom", QUERY]]
        return measure_min_time(lambda: [run(command) for command in commands], repeats=1)


def measure_ratios() -> list[Ratio]:
    """Measure the release between two runs of this version, whose mean cancels a drift in load."""
    before, release, after = map(
        measure_first_run, (copy_working_tree, extract_release, copy_working_tree)
    )
    job = "First run: `demo`, then a search, with an empty compile cache"
    return [Ratio(job, f"textsom {RELEASE}", release, (before + after) / 2, "s", 3)]


def run_stages(directory: Path) -> Iterator[str]:
    """Yield the name of each stage before running it on the demo's documents."""
    rows = remove_boilerplate(list(iter_docstring_rows()))
    yield "indexing"
    Collection.build(rows, directory / "index", language="en", map=False, jobs=1)
    yield "mapping"
    Collection.build(rows, directory / "map", language="en", encoder="lsi", jobs=1)
    yield "search"
    with redirect_stdout(StringIO()):
        for query in (DEMO_QUERY, QUERY):
            search_documents(directory / "map", [query])


def collect_signatures() -> list[KernelSignature]:
    """Return the kernels that `run_stages` calls. The process must not have called any yet."""
    calls: dict[tuple[str, Any], str] = {}
    compile_signature = Dispatcher.compile

    def record_call(dispatcher: Any, signature: Any) -> Any:
        function = dispatcher.py_func
        is_subroutine = dispatcher.targetoptions.get("no_cpython_wrapper")
        if function.__module__.startswith("textsom.") and not is_subroutine:
            calls.setdefault((f"{function.__module__}:{function.__name__}", signature), stages[-1])
        return compile_signature(dispatcher, signature)

    stages: list[str] = []
    with tempfile.TemporaryDirectory() as name, patch.object(Dispatcher, "compile", record_call):
        for stage in run_stages(Path(name)):
            stages.append(stage)
    return [
        KernelSignature(stage, kernel, [encode_type(argument) for argument in signature])
        for (kernel, signature), stage in calls.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_run", description=__doc__)
    parser.add_argument("--record", action="store_true", help="record the kernels' signatures")
    if parser.parse_args().record:
        write_signatures(collect_signatures())
    else:
        print_ratios("First run", measure_ratios())


if __name__ == "__main__":
    main()
