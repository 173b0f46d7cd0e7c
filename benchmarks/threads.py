"""Measure the parallel speed-up of `TSSOM.fit` at each power-of-two thread count.

    python -m benchmarks.threads [--vectors FILE.npy]

The data are the arXiv abstracts' LSI vectors, or the rows of a file. Lensu's thesis reports more
than 7 times on 8 processors, for large data.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.common import print_table, time_interleaved
from benchmarks.tssom import compute_lsi_vectors, replicate_with_noise
from textsom import TSSOM
from textsom.kernels.threads import resolve_thread_count


def measure_speedups(X: np.ndarray, side: int, thread_counts: list[int]) -> list[object]:
    maps = {str(jobs): TSSOM(side.bit_length() - 1, n_jobs=jobs) for jobs in thread_counts}
    rounds = max(2, 1_000_000 // len(X))
    serial_seconds, *parallel_seconds = time_interleaved(
        {n: partial(som.fit, X) for n, som in maps.items()}, rounds
    ).values()
    serial_prototypes = maps["1"].cluster_centers_
    is_identical = all(
        np.array_equal(som.cluster_centers_, serial_prototypes) for som in maps.values()
    )
    return [
        f"{len(X):,}",
        f"{side}x{side}",
        serial_seconds,
        *(f"{serial_seconds / t:.2f}" for t in parallel_seconds),
        is_identical,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vectors", help="a .npy file with a row for each document")
    vectors_path = parser.parse_args().vectors
    X = np.load(vectors_path).astype(np.float32) if vectors_path else compute_lsi_vectors()
    replicated = replicate_with_noise(X)
    thread_counts = [1 << power for power in range(resolve_thread_count(None).bit_length())]
    cases = [(X, 32), (X, 64), (X, 128), (replicated, 128), (replicated, 256)]
    header = [
        "Rows",
        "Map",
        "One thread, s",
        *(f"{n} threads" for n in thread_counts[1:]),
        "Same map",
    ]
    rows = (measure_speedups(data, side, thread_counts) for data, side in cases)
    print_table("TSSOM.fit: times as fast as on one thread", header, rows)


if __name__ == "__main__":
    main()
