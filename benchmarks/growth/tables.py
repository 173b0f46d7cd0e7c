"""Growth factors, and the Markdown tables that summarize them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from benchmarks.common import print_table
from benchmarks.growth.corpora import CORPORA
from benchmarks.growth.operations import INTERFACES, OPERATIONS
from benchmarks.growth.runner import Cost

SIZE_FACTOR = 10
MAX_GROWTH = 15
"""N log N grows 13 to 15 times at these sizes. A larger factor is printed in bold."""
RESOLUTION = Cost(seconds=0.005, megabytes=10)
"""A smaller cost is mostly noise, and is rounded up to this in a growth factor."""


@dataclass(frozen=True)
class Measurement:
    """The costs of one operation at N and at 10N."""

    corpus: str
    operation: str
    interface: str
    small: Cost
    large: Cost

    @property
    def time_growth(self) -> float:
        return self._compute_growth("seconds")

    @property
    def memory_growth(self) -> float:
        return self._compute_growth("megabytes")

    def _compute_growth(self, field: str) -> float:
        small, large, floor = map(attrgetter(field), (self.small, self.large, RESOLUTION))
        return max(large, floor) / max(small, floor)


def print_summary(measurements: Sequence[Measurement]) -> None:
    """Print the worst case of each operation, and of each corpus."""
    header = ["Time growth", "MB", "Memory growth"]
    by_operation = {name: [m for m in measurements if m.operation == name] for name in OPERATIONS}
    print_table(
        "Operations: the worst corpus, with CPU milliseconds and memory at 10N",
        ["Operation", *INTERFACES, "Slowest on", *header],
        (
            [name, *_format_times(group), *_format_worst_cases(group, attrgetter("corpus"))]
            for name, group in by_operation.items()
            if group
        ),
    )
    by_corpus = {name: [m for m in measurements if m.corpus == name] for name in CORPORA}
    print_table(
        "Corpora: the worst operation",
        ["Corpus", "N", "Slowest", *header],
        (
            [name, _format_size(name), *_format_worst_cases(group, attrgetter("operation"))]
            for name, group in by_corpus.items()
            if group
        ),
    )


def format_measurement(m: Measurement) -> str:
    """Return one line with both costs and the growth factors."""
    return (
        f"{m.corpus:11} {m.operation:28} {m.interface:6} "
        f"{1000 * m.small.seconds:5.0f} {1000 * m.large.seconds:6.0f} ms {m.time_growth:5.1f}x "
        f"{m.small.megabytes:4.0f} {m.large.megabytes:4.0f} MB {m.memory_growth:4.1f}x"
    )


def _format_size(corpus_name: str) -> str:
    return f"{CORPORA[corpus_name].size:,} {CORPORA[corpus_name].unit}"


def _format_times(group: Sequence[Measurement]) -> list[str]:
    times = ([m.large.seconds for m in group if m.interface == name] for name in INTERFACES)
    return [f"{max(1000 * max(seconds), 1):,.0f}" if seconds else "" for seconds in times]


def _format_worst_cases(
    group: Sequence[Measurement], get_name: Callable[[Measurement], str]
) -> list[str]:
    worst_growth = max(group, key=attrgetter("time_growth"))
    return [
        get_name(max(group, key=attrgetter("large.seconds"))),
        f"{_format_growth(worst_growth.time_growth)} ({get_name(worst_growth)})",
        f"{max(m.large.megabytes for m in group):,.0f}",
        _format_growth(max(m.memory_growth for m in group)),
    ]


def _format_growth(factor: float) -> str:
    return f"**{factor:.1f}**" if factor > MAX_GROWTH else f"{factor:.1f}"
