"""Reproduce Huh's Tables 1 to 3 and split-half example, and print them with the published values.

    python -m benchmarks.huh [--repeats N]

Myung-Hoe Huh, "Validity Study of Kohonen Self-Organizing Maps", 2003. The paper does not include
its simulated data, so each repeat draws 400 new rows.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from benchmarks.common import print_table
from textsom.som.kohonen import KohonenSOM
from textsom.som.validity import validate_map

# Shape, initial and final radius, and two published statistics.
PublishedRow = tuple[tuple[int, int], tuple[int, int], float, float]
SPLIT_HALF: list[PublishedRow] = [((12, 4), (3, 1), 0.130, 1.042), ((7, 7), (3, 1), 0.132, 1.194)]
SQUARE_OR_LONG: list[PublishedRow] = [((12, 4), (3, 1), 0.40, 0.13), ((7, 7), (3, 1), 0.58, 0.59)]
TABLE_1: list[PublishedRow] = [
    ((6, 2), (2, 1), 0.71, 0.25),
    ((9, 3), (2, 1), 0.46, 0.32),
    ((12, 4), (3, 1), 0.41, 0.37),
    ((15, 5), (3, 1), 0.32, 0.22),
    ((18, 6), (4, 1), 0.38, 0.31),
    ((21, 7), (4, 1), 0.40, 0.33),
]
TABLE_2: list[PublishedRow] = [
    ((10, 4), (3, 1), 1.67, 0.58),
    ((20, 2), (5, 3), 1.25, 0.18),
    ((40, 1), (10, 8), 1.18, 0.16),
]
TABLE_3: list[PublishedRow] = [
    ((10, 4), (3, 1), 2.19, 0.72),
    ((20, 2), (5, 3), 1.65, 0.35),
    ((40, 1), (10, 8), 1.69, 0.27),
]


def load_scaled_iris(seed: int = 0) -> np.ndarray:
    return scale(load_iris().data)


def generate_normal(seed: int) -> np.ndarray:
    """Draw five variables with pairwise correlation 0.75, each the sum of four of five normals."""
    z = np.random.default_rng(seed).standard_normal((400, 5))
    return scale(z.sum(axis=1, keepdims=True) - z)


def generate_log_normal(seed: int) -> np.ndarray:
    return scale(np.exp(generate_normal(seed)))


def measure_table(
    make_data: Callable[[int], np.ndarray],
    table: Sequence[PublishedRow],
    repeats: int,
    statistics: tuple[str, str] = ("bootstrap", "bootstrap_range"),
) -> Iterator[tuple[str, float, float, float, float]]:
    """Yield each shape with the measured and the published value of both `statistics`."""
    for shape, radius, first_published, second_published in table:
        som = KohonenSOM(shape, radius=radius, cycles=50)
        results = [
            validate_map(som, make_data(seed), repeats=1, seed=seed) for seed in range(repeats)
        ]
        measured = [
            float(np.mean([getattr(result, name) for result in results])) for name in statistics
        ]
        yield f"{shape[0]}x{shape[1]}", measured[0], first_published, measured[1], second_published


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100, help="10 takes a tenth of the time")
    repeats = parser.parse_args(arguments).repeats
    print_table(
        "Iris, split in half",
        ["Shape", "Apparent", "Paper", "Split-half", "Paper"],
        measure_table(load_scaled_iris, SPLIT_HALF, repeats, ("apparent", "split_half")),
    )
    header = ["Shape", "Average median", "Paper", "Average range", "Paper"]
    for title, make_data, table in (
        ("Iris, bootstrap", load_scaled_iris, SQUARE_OR_LONG),
        ("Table 1: Iris", load_scaled_iris, TABLE_1),
        ("Table 2: correlated normal data", generate_normal, TABLE_2),
        ("Table 3: log-normal data", generate_log_normal, TABLE_3),
    ):
        print_table(title, header, measure_table(make_data, table, repeats))


if __name__ == "__main__":
    main(sys.argv[1:])
