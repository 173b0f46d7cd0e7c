"""`TSSOM.fit` against fastersom's default at matched quality, and on one thread against two.

    python -m benchmarks.tssom [SIDE ...] [--million]

The data are the arXiv abstracts' 100,000 x 128 LSI vectors. Both maps are evaluated by exhaustive
search. `sigma` is the smallest whose topographic error is at most 0.02 above the peer's.
"""

import argparse
import sys
import time
import tracemalloc
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.common import (
    Ratio,
    get_data_directory,
    measure_min_time,
    print_table,
    time_interleaved,
)

_MAX_SQUARED_ERROR_RATIO = 1.02
_MAX_TOPOGRAPHIC_ERROR_EXCESS = 0.02


def compute_lsi_vectors(name: str = "arxiv", dimensions: int = 128) -> np.ndarray:
    import polars as pl

    from textsom.encoders.lsi import LsiEncoder
    from textsom.text.analyzer import Analyzer
    from textsom.text.languages import stop_words
    from textsom.text.stemmers import SnowballStemmer
    from textsom.text.tokenizers import StandardTokenizer

    table = pl.read_ndjson(next((get_data_directory() / "topics").glob(f"{name}.jsonl*")))
    analyzer = Analyzer(StandardTokenizer(), SnowballStemmer("en"), stop_words("en"))
    batch = analyzer.create_batch(table["text"].to_list(), table["title"].to_list())
    encoder = LsiEncoder(dimensions=dimensions)
    encoder.fit(batch)
    return encoder.transform(batch)


def compute_errors(X: np.ndarray, prototypes: np.ndarray, side: int) -> tuple[float, float]:
    """Mean squared error and topographic error."""
    from textsom.som.lattice import are_adjacent
    from textsom.som.quality import find_two_bmus

    nodes, errors = find_two_bmus(X, prototypes.reshape(side * side, -1))
    is_nonadjacent = ~are_adjacent(nodes[:, 0], nodes[:, 1], (side, side))
    return float(errors[:, 0].mean(dtype=np.float64)), float(is_nonadjacent.mean())


def find_matching_sigma(
    X: np.ndarray, side: int, max_topographic_error: float
) -> tuple[float, tuple[float, float]]:
    """Return the smallest `sigma` on a geometric grid that meets the limit, and its errors."""
    from textsom import TSSOM

    for sigma in np.round(0.6 * 1.05 ** np.arange(50), 2).tolist():
        som = TSSOM(side.bit_length() - 1, sigma=sigma).fit(X)
        # A 10% sample rejects most candidates cheaply.
        if compute_errors(X[::10], som.cluster_centers_, side)[1] <= max_topographic_error + 0.002:
            errors = compute_errors(X, som.cluster_centers_, side)
            if errors[1] <= max_topographic_error:
                break
    return sigma, errors


class Comparison(NamedTuple):
    """Fit times in seconds, and (squared error, topographic error) of both maps."""

    side: int
    sigma: float
    peer_seconds: float
    seconds: float
    serial_seconds: float
    peer_errors: tuple[float, float]
    errors: tuple[float, float]

    @property
    def is_matched(self) -> bool:
        return (
            self.errors[0] <= _MAX_SQUARED_ERROR_RATIO * self.peer_errors[0]
            and self.errors[1] <= self.peer_errors[1] + _MAX_TOPOGRAPHIC_ERROR_EXCESS
        )

    def format_cells(self) -> list[object]:
        errors = zip(self.errors, self.peer_errors, strict=True)
        return [
            f"{self.side}x{self.side}",
            self.peer_seconds,
            self.seconds,
            f"{self.peer_seconds / self.seconds:.0f}",
            f"{self.sigma:g}",
            *(f"{error:.3f} / {peer_error:.3f}" for error, peer_error in errors),
            self.is_matched,
            f"{self.serial_seconds / self.seconds:.2f}",
        ]


def compare_with_fastersom(X: np.ndarray, side: int) -> Comparison:
    import fastersom
    import torch

    from textsom import TSSOM

    torch.set_num_threads(2)
    fastersom.SOM(8, 8, device="cpu").fit(X[:10_000])
    peer = fastersom.SOM(side, side, device="cpu", random_state=0)
    peer_seconds = measure_min_time(lambda: peer.fit(X), 2 if side <= 32 else 1)
    peer_errors = compute_errors(X, peer.weights_, side)
    sigma, errors = find_matching_sigma(X, side, peer_errors[1] + _MAX_TOPOGRAPHIC_ERROR_EXCESS)
    fits = {
        str(jobs): partial(TSSOM(side.bit_length() - 1, sigma=sigma, n_jobs=jobs).fit, X)
        for jobs in (2, 1)
    }
    seconds, serial_seconds = time_interleaved(fits, rounds=10).values()
    return Comparison(side, sigma, peer_seconds, seconds, serial_seconds, peer_errors, errors)


def measure_ratios() -> list[Ratio]:
    result = compare_with_fastersom(compute_lsi_vectors(), 64)
    print(result, file=sys.stderr)
    job = f"`TSSOM.fit`, 64 x 64, {'at matched' if result.is_matched else 'at LOWER'} quality"
    return [Ratio(job, "fastersom", result.peer_seconds, result.seconds, "s", 100)]


def replicate_with_noise(X: np.ndarray) -> np.ndarray:
    """Return ten copies of the rows with Gaussian noise added."""
    rows = np.random.default_rng(0).standard_normal((10, *X.shape), dtype=np.float32)
    rows *= 0.02
    rows += X
    return rows.reshape(-1, X.shape[1])


def measure_million_node_fit(X: np.ndarray) -> list[object]:
    """Measure the time and memory to fit a 1,024 x 1,024 map to a million rows."""
    from textsom import TSSOM

    rows = replicate_with_noise(X)
    TSSOM(4).fit(X)
    tracemalloc.start()
    start = time.perf_counter()
    som = TSSOM(10, n_jobs=2).fit(rows)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [len(rows), seconds, rows.nbytes / 2**30, peak / 2**30, len(np.unique(som.labels_))]


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sides", nargs="*", type=int, help="powers of two; 32, 64 and 128 by default"
    )
    parser.add_argument(
        "--million", action="store_true", help="train the 1,024 x 1,024 map instead"
    )
    options = parser.parse_args(arguments)
    X = compute_lsi_vectors()
    if options.million:
        header = ["Rows", "Seconds", "Rows' GiB", "Further GiB at the peak", "Nodes in use"]
        return print_table(
            "A 1,024 x 1,024 map, two threads", header, [measure_million_node_fit(X)]
        )
    header = [
        *("Map", "fastersom s", "TSSOM s", "Times as fast", "sigma", "Squared error, ours / peer"),
        *("Topographic error, ours / peer", "Matched", "Two threads over one"),
    ]
    rows = (
        compare_with_fastersom(X, side).format_cells() for side in options.sides or (32, 64, 128)
    )
    return print_table("TSSOM.fit against fastersom, two threads", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
