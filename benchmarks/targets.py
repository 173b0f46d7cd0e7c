"""Every speed and size target in one table, as ratios to a peer in the same run.

python -m benchmarks.targets [MODULE ...]
"""

import argparse
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from benchmarks.common import Ratio, get_data_directory, print_ratios

MODULES = ("build_speed", "directory_size", "search_speed", "first_run", "tssom")


def measure_module(name: str) -> list[Ratio]:
    return list(import_module(f"benchmarks.{name}").measure_ratios())


def iter_ratios(names: Sequence[str]) -> Iterator[Ratio]:
    """Run each module in a new process, so that none inherits another's threads or memory."""
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield from pool.submit(measure_module, name).result()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.targets", description=__doc__)
    parser.add_argument("modules", nargs="*", choices=MODULES, help="all by default")
    names = parser.parse_args().modules or MODULES
    get_data_directory()
    print_ratios("Targets", iter_ratios(names))


if __name__ == "__main__":
    main()
