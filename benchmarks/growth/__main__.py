"""Measure the CPU time and peak memory of every public operation, at input sizes N and 10N."""

import argparse
import gc
import logging
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.growth.corpora import CORPORA
from benchmarks.growth.operations import INTERFACES, OPERATIONS, Operation
from benchmarks.growth.runner import HttpClient, OperationError, Runner
from benchmarks.growth.tables import SIZE_FACTOR, Measurement, format_measurement, print_summary
from textsom import TextsomError


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    selectors = {"corpus": CORPORA, "operation": OPERATIONS, "interface": INTERFACES}
    for name, choices in selectors.items():
        names = ", ".join(map(repr, choices)).replace("%", "%%")
        parser.add_argument(
            f"--{name}", nargs="+", choices=choices, default=choices, metavar="NAME", help=names
        )
    parser.set_defaults(corpus=[name for name in CORPORA if name != "tickets"])
    parser.add_argument(
        "--full",
        action="store_true",
        help="run expensive operations on every corpus and through every interface",
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply N by this")
    return parser.parse_args()


def list_cases(corpus_name: str, options: argparse.Namespace) -> Iterator[tuple[Operation, str]]:
    """Yield the operations and interfaces to run. Expensive ones rotate between corpora."""
    for name in options.operation:
        operation = OPERATIONS[name]
        interfaces = [name for name in operation.list_interfaces() if name in options.interface]
        if not interfaces or operation.kind not in (None, CORPORA[corpus_name].kind):
            continue
        if operation.only_corpus not in (None, corpus_name) and not options.full:
            continue
        if operation.is_expensive and not options.full:
            interfaces = [interfaces[list(CORPORA).index(corpus_name) % len(interfaces)]]
        for interface in interfaces:
            yield operation, interface


def measure_corpus(
    corpus_name: str,
    options: argparse.Namespace,
    client: HttpClient,
    warm_cases: set[tuple[str, str, str]],
    failures: list[str],
) -> Iterator[Measurement]:
    """Measure each case at N and 10N. A case outside `warm_cases` first runs unmeasured at N."""
    corpus = CORPORA[corpus_name]
    size = round(corpus.size * options.scale)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small = Runner(corpus, size, Path(first), client)
        large = Runner(corpus, SIZE_FACTOR * size, Path(second), client)
        for operation, interface in list_cases(corpus_name, options):
            case = (operation.name, corpus.kind, "" if operation.is_expensive else interface)
            try:
                if case not in warm_cases:
                    small.warm_up(operation, interface)
                    warm_cases.add(case)
                    # Imports and kernels stay loaded, so collections need not traverse them.
                    gc.collect()
                    gc.freeze()
                costs = [runner.measure(operation, interface) for runner in (small, large)]
            except (OperationError, TextsomError) as error:
                failures.append(f"{corpus_name}, {operation.name}, {interface}: {error}")
                continue
            yield Measurement(corpus_name, operation.name, interface, *costs)


def measure_start_up() -> float:
    """Return the CPU seconds of a process that starts the command line, and runs no command."""
    subprocess.run([sys.executable, "-m", "textsom", "--version"], check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    options = parse_options()
    logging.getLogger("textsom").addHandler(logging.NullHandler())
    start_up_seconds = measure_start_up()
    measurements, warm_cases, failures = [], set(), []
    with closing(HttpClient()) as client:
        for corpus_name in options.corpus:
            for measurement in measure_corpus(corpus_name, options, client, warm_cases, failures):
                print(format_measurement(measurement), file=sys.stderr, flush=True)
                measurements.append(measurement)
    print_summary(measurements)
    print(f"\nCLI times exclude start-up: `textsom --version` takes {start_up_seconds:.2f} s.")
    if failures:
        sys.exit("\n".join(["Failed operations:", *failures]))


if __name__ == "__main__":
    main()
