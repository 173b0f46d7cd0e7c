"""Split-half and bootstrap lack of fit (Huh 2003, Validity Study of Kohonen Self-Organizing Maps).

A row is compared with the prototype that has the *same node index* on a map trained on other data,
not with its best matching unit (BMU) there. A low value therefore requires both a close fit and a
reproducible map. All resamples share one initial orientation, so that rotations and reflections
are not penalised.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from textsom.errors import InputError
from textsom.kernels.threads import thread_map
from textsom.progress import iter_with_progress, track_progress
from textsom.som import quality
from textsom.som.estimator import MapEstimator
from textsom.som.input_matrix import sort_rows_by_hash, to_float32_matrix
from textsom.som.kohonen import KohonenSOM
from textsom.som.lattice import Shape
from textsom.som.tssom import TSSOM

log = logging.getLogger(__name__)
MIN_ROWS = 4


@dataclass(frozen=True)
class Validity:
    """Validity statistics of one map. Lower is better, except for `stability`.

    Attributes
    ----------
    shape : (int, int)
        Rows and columns of the lattice.
    apparent : float
        Huh's G0: the mean squared distance from a training row to its best matching unit.
    split_half : float
        Huh's G2, averaged over both halves and all repeats.
    bootstrap : float
        Huh's GB: the median over resamples, averaged over repeats.
    bootstrap_range : float
        The range over resamples, averaged over repeats.
    bootstrap_error : float
        The standard error of `bootstrap`; NaN with one repeat.
    variation : float
        Cottrell's coefficient of variation of the resamples' G0, in per cent.
    stability : float
        The proportion of row pairs on equal or adjacent nodes that remain so on a resample's map.
    quantization_error, topographic_error, path_error : float
        The measures of `textsom.som.quality` for the map of all rows.
    """

    shape: Shape
    apparent: float
    split_half: float
    bootstrap: float
    bootstrap_range: float
    bootstrap_error: float
    variation: float
    stability: float
    quantization_error: float
    topographic_error: float
    path_error: float


class _ResampleFit(NamedTuple):
    rows: np.ndarray
    som: MapEstimator


def compute_lack_of_fit(X: np.ndarray, nodes: np.ndarray, prototypes: np.ndarray) -> float:
    """Compute the mean squared distance from each row ``X[i]`` to ``prototypes[nodes[i]]``."""
    return float(np.nansum(np.square(X - prototypes[nodes]), dtype=np.float64) / len(X))


def compute_total_variance(X: np.ndarray) -> float:
    """Compute the lack of fit of a single-node map, the baseline for any other map."""
    return compute_lack_of_fit(X, np.zeros(len(X), int), np.nanmean(X, axis=0, keepdims=True))


def validate_map(
    som: MapEstimator,
    X: ArrayLike,
    *,
    repeats: int = 10,
    resamples: int = 5,
    seed: int = 0,
    jobs: int | None = None,
) -> Validity:
    """Estimate the split-half and bootstrap lack of fit of one map.

    Parameters
    ----------
    som : KohonenSOM or TSSOM
        Fitted or not; it is cloned.
    X : array-like of shape (row_count, feature_count)
        NaN marks a missing value.
    repeats : int, default 10
        Each repeat draws one split into halves and `resamples` bootstrap samples.
    resamples : int, default 5
    seed : int, default 0
        A seed gives every map the same samples, for any row order and thread count.
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    Validity
    """
    if repeats < 1 or resamples < 2:
        raise InputError(
            f"Validation requires repeats >= 1 and resamples >= 2; got {repeats} and {resamples}."
        )
    matrix = to_float32_matrix(X)
    matrix = matrix[sort_rows_by_hash(matrix, True, jobs)[0]]
    if len(matrix) < MIN_ROWS:
        raise InputError(
            f"Validation requires {MIN_ROWS} rows with non-missing values; got {len(matrix)}."
        )
    template, rng = som.clone_aligned(matrix), np.random.default_rng(seed)
    full_som = clone(template).fit(matrix)
    first, second = _find_adjacent_pairs(full_som)

    def fit_resample(rows: np.ndarray) -> _ResampleFit:
        return _ResampleFit(rows, clone(template).fit(matrix[rows]))

    def score_resample(fit: _ResampleFit, prototypes: np.ndarray) -> float:
        return compute_lack_of_fit(matrix[fit.rows], fit.som.labels_, prototypes)

    split_errors, bootstrap_errors, stabilities = [], [], []
    apparent_errors: list[float] = []
    for _ in range(repeats):
        halves = np.array_split(rng.permutation(len(matrix)), 2)
        bootstrap_rows = rng.integers(len(matrix), size=(resamples, len(matrix)))
        *fits, first_half, second_half = thread_map(fit_resample, [*bootstrap_rows, *halves], jobs)
        split_errors += [
            score_resample(first_half, second_half.som.cluster_centers_),
            score_resample(second_half, first_half.som.cluster_centers_),
        ]
        prototypes_by_fit = np.array([fit.som.cluster_centers_ for fit in fits], np.float64)
        leave_one_out_means = (prototypes_by_fit.sum(axis=0) - prototypes_by_fit) / (resamples - 1)
        bootstrap_errors.append(list(map(score_resample, fits, leave_one_out_means, strict=True)))
        apparent_errors += map(score_resample, fits, prototypes_by_fit, strict=True)
        nodes = [fit.som.predict(matrix) for fit in fits]
        stabilities.append(
            quality.pair_stability(nodes, first, second, full_som.shape_, full_som.hexagonal)
        )
    medians, lattice = (
        np.median(bootstrap_errors, axis=1),
        (full_som.shape_, full_som.hexagonal, jobs),
    )
    return Validity(
        shape=full_som.shape_,
        apparent=compute_lack_of_fit(matrix, full_som.labels_, full_som.cluster_centers_),
        split_half=float(np.mean(split_errors)),
        bootstrap=float(medians.mean()),
        bootstrap_range=float(np.ptp(bootstrap_errors, axis=1).mean()),
        bootstrap_error=float(medians.std(ddof=1) / repeats**0.5) if repeats > 1 else np.nan,
        variation=quality.coefficient_of_variation(apparent_errors),
        stability=float(np.mean(stabilities)) if len(first) else np.nan,
        quantization_error=quality.quantization_error(matrix, full_som.cluster_centers_, jobs),
        topographic_error=quality.topographic_error(matrix, full_som.cluster_centers_, *lattice),
        path_error=quality.path_error(matrix, full_som.cluster_centers_, *lattice),
    )


def _find_adjacent_pairs(som: MapEstimator, max_rows: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """Find the pairs among the first `max_rows` rows that are on equal or adjacent nodes."""
    first, second = np.triu_indices(min(len(som.labels_), max_rows), 1)
    is_adjacent = (
        quality.pair_stability([som.labels_], first, second, som.shape_, som.hexagonal) > 0
    )
    return first[is_adjacent], second[is_adjacent]


def rank_maps(
    X: ArrayLike,
    candidates: Iterable[Shape | MapEstimator],
    *,
    repeats: int = 10,
    resamples: int = 5,
    seed: int = 0,
    jobs: int | None = None,
) -> list[Validity]:
    """Rank candidate maps by their bootstrap lack of fit.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
        NaN marks a missing value.
    candidates : iterable of KohonenSOM, TSSOM or (int, int)
        A shape stands for a default `KohonenSOM`.
    repeats : int, default 10
        Each repeat draws one split into halves and `resamples` bootstrap samples.
    resamples : int, default 5
    seed : int, default 0
        A seed gives every map the same samples, for any row order and thread count.
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    list of Validity
        In ascending order of `bootstrap`.
    """
    matrix, results = to_float32_matrix(X), []
    with track_progress("Validating the maps", level=logging.DEBUG):
        for candidate in iter_with_progress(list(candidates)):
            som = candidate if isinstance(candidate, MapEstimator) else KohonenSOM(candidate)
            results.append(
                validate_map(
                    som, matrix, repeats=repeats, resamples=resamples, seed=seed, jobs=jobs
                )
            )
            log.info("Validated %dx%d.", *results[-1].shape)
    return sorted(results, key=lambda result: result.bootstrap)


def propose_shapes(row_count: int) -> list[Shape]:
    """Propose shapes with aspect ratios 1, 3 and 12.

    The largest have about ``5 * sqrt(row_count)`` nodes, and at most 400.
    """
    max_nodes = min(5 * row_count**0.5, row_count / 2, 400)
    shapes = []
    for node_count in (max_nodes / 16, max_nodes / 4, max_nodes)[max_nodes < 128 :]:
        for aspect_ratio in (1, 3, 12):
            short_side = max(1, round((node_count / aspect_ratio) ** 0.5))
            shapes.append(
                (
                    max(2, short_side if aspect_ratio == 1 else round(node_count / short_side)),
                    short_side,
                )
            )
    return list(dict.fromkeys(shapes))


def propose_layers(display_layer: int, depth: int) -> list[MapEstimator]:
    """Propose one TS-SOM per layer, down to one below `display_layer` and at most 64 x 64."""
    finest_layer = min(depth, max(3, display_layer + 1), 6)
    return [TSSOM(layer) for layer in sorted({*range(1, finest_layer + 1), display_layer})]
