"""Shared benchmark utilities: the public data directory, timing and table output."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Ratio:
    """One job, measured for textsom and for a peer in the same run.

    Attributes
    ----------
    job, peer : str
        What was measured, and against what.
    peer_cost, cost : float
        The peer's and textsom's time or size, in `unit`. Lower is better.
    unit : str
        Such as "s", "ms" or "MB".
    target : float
        The minimum speed-up, or with `is_size`, the maximum size ratio.
    is_size : bool
        Whether the costs are sizes.
    """

    job: str
    peer: str
    peer_cost: float
    cost: float
    unit: str
    target: float
    is_size: bool = False

    def format_cells(self) -> list[str]:
        """Return the table row. A ratio that misses its target is bold."""
        ratio = self.cost / self.peer_cost if self.is_size else self.peer_cost / self.cost
        is_met = ratio <= self.target if self.is_size else ratio >= self.target
        text = f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}"
        return [
            self.job,
            self.peer,
            f"{self.peer_cost:.3g} {self.unit}",
            f"{self.cost:.3g} {self.unit}",
            text if is_met else f"**{text}**",
            f"at most {self.target:g}" if self.is_size else f"{self.target:g}",
        ]


def get_data_directory() -> Path:
    directory = os.environ.get("TEXTSOM_DATA")
    if not directory:
        sys.exit("Set TEXTSOM_DATA to the public data directory (see corpora/README.md).")
    return Path(directory)


def measure_min_time(job: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum wall-clock time of `repeats` calls of `job`, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def time_interleaved(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each job's minimum time over `rounds` rounds, after one warm-up round.

    The jobs are interleaved so that transient load affects all of them equally.
    """
    times = [
        {name: measure_min_time(job, 1) for name, job in jobs.items()} for _ in range(rounds + 1)
    ]
    return {name: min(round_[name] for round_ in times[1:]) for name in jobs}


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def print_ratios(title: str, ratios: Iterable[Ratio]) -> None:
    header = ["Job", "Peer", "Peer's", "textsom's", "Ratio", "Target"]
    print_table(title, header, (ratio.format_cells() for ratio in ratios))
