"""`KohonenSOM` against MiniSom, for the same number of updates, on one thread.

    python -m benchmarks.kohonen [iris] [arxiv]

Both use PCA initialisation, a learning rate that decays linearly from 0.25, and a Gaussian
neighbourhood with sigma 1.5, 1 and then 0.5. Only KohonenSOM's time includes the initialisation.
"""

import argparse
import sys
from collections.abc import Sequence

import numpy as np

from benchmarks.common import measure_min_time, print_table
from benchmarks.huh import load_scaled_iris
from benchmarks.tssom import compute_lsi_vectors
from textsom import KohonenSOM
from textsom.som.kohonen_training import init_pca_prototypes
from textsom.som.quality import quantization_error


def compare_with_minisom(
    name: str, X: np.ndarray, shape: tuple[int, int], cycles: int
) -> list[object]:
    from minisom import MiniSom

    som, update_count = (
        KohonenSOM(shape, radius=(3, 1), cycles=cycles, n_jobs=1),
        3 * cycles * len(X),
    )
    seconds = measure_min_time(lambda: som.fit(X), 5)
    peer = MiniSom(*shape, X.shape[1], 1.5, 0.25, "linear_decay_to_zero", random_seed=0)
    # MiniSom's built-in schedules end with a larger sigma, which raises its error by 5%.
    peer._sigma_decay_function = lambda sigma, step, steps: sigma - (3 * step // steps) / 2
    peer.get_weights()[:] = init_pca_prototypes(X, shape, False).reshape(*shape, -1)
    peer_seconds = measure_min_time(lambda: peer.train(X, update_count, random_order=True), 1)
    error = quantization_error(X, som.cluster_centers_)
    peer_error = quantization_error(X, peer.get_weights().reshape(-1, X.shape[1]))
    return [
        *(name, f"{shape[0]}x{shape[1]}", update_count, peer_seconds, f"{seconds:.4f}"),
        *(f"{peer_seconds / seconds:.0f}", error, peer_error, f"{error / peer_error - 1:+.1%}"),
    ]


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="iris, arxiv or, by default, both")
    cases = {
        "iris": lambda: compare_with_minisom("Iris", load_scaled_iris(), (12, 4), 50),
        "arxiv": lambda: compare_with_minisom(
            "arXiv, 20,000 x 128", compute_lsi_vectors()[:20_000], (32, 32), 1
        ),
    }
    header = [
        *("Data", "Map", "Updates", "MiniSom s", "KohonenSOM s", "Times as fast"),
        *("Quantisation error", "MiniSom's", "Difference"),
    ]
    rows = (cases[name]() for name in parser.parse_args(arguments).data or cases)
    print_table("KohonenSOM against MiniSom", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
