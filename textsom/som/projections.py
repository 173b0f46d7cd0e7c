"""Two-dimensional projections of prototypes: principal components and Sammon's mapping."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.spatial.distance import pdist, squareform
lazy from threadpoolctl import ThreadpoolController

from textsom.errors import LimitError
from textsom.kernels.compilation import kernel

MAX_SAMMON_POINTS = 4096
_blas_lock, _blas_limit, _blas_user_count = threading.Lock(), ExitStack(), 0


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, because its rounding depends on the thread count.

    The limit is process-wide, so it lasts from the first entry to the last exit of any thread.
    """
    global _blas_user_count
    with _blas_lock:
        if not _blas_user_count:
            _blas_limit.enter_context(_get_threadpool_controller().limit(limits=1, user_api="blas"))
        _blas_user_count += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_user_count -= 1
            if not _blas_user_count:
                _blas_limit.close()


def compute_principal_axes(
    X: np.ndarray, weights: np.ndarray | None = None, iterations: int = 50
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute a weighted two-component PCA. Missing values are imputed with the column mean.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count)
    weights : ndarray of shape (row_count,), optional
    iterations : int, default 50
        Number of subspace iterations.

    Returns
    -------
    mean : ndarray of shape (feature_count,)
    axes : ndarray of shape (2, feature_count)
        Signed so that each axis's largest element is positive. The second axis is zero if `X` has
        one row or one column.
    deviations : ndarray of shape (2,)
        Standard deviations along the axes.
    """
    row_weights = np.ones(len(X), X.dtype) if weights is None else weights / weights.max()
    is_observed = ~np.isnan(X)
    with limit_blas_threads():
        mean = (
            row_weights @ np.where(is_observed, X, 0) / np.maximum(row_weights @ is_observed, 1e-30)
        )
        centred = (
            np.where(is_observed, X - mean, 0) * np.sqrt(row_weights / row_weights.sum())[:, None]
        )
        # Subspace iteration: exact up to 8 columns, and linear in the size of X beyond.
        basis = np.random.default_rng(0).standard_normal((X.shape[1], 8)).astype(centred.dtype)
        for _ in range(iterations if X.shape[1] > 8 else 1):
            basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
        _, singular_values, rotation = np.linalg.svd(centred @ basis, full_matrices=False)
        components = rotation[:2] @ basis.T
    axes, deviations = np.zeros((2, X.shape[1])), np.zeros(2)
    axes[: len(components)], deviations[: len(components)] = components, singular_values[:2]
    axes *= np.sign(axes[[0, 1], np.abs(axes).argmax(axis=1)])[:, None]
    return mean, axes, deviations


def principal_components(prototypes: ArrayLike) -> np.ndarray:
    """Project prototypes onto their two leading principal axes.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)

    Returns
    -------
    ndarray of shape (node_count, 2)
    """
    points = np.asarray(prototypes, dtype=np.float64)
    mean, axes, _ = compute_principal_axes(points)
    return np.einsum("nk,ak->na", points - mean, axes)


def sammon(prototypes: ArrayLike, iterations: int = 100) -> np.ndarray:
    """Project prototypes onto a plane by Sammon's mapping, which favours short distances.

    Starting from the principal components, it minimises the stress ``sum((D - d) ** 2 / D)`` by
    majorisation, one point at a time. No update increases the stress, so there is no step size.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)
        At most 4,096 prototypes.
    iterations : int, default 100
        Passes over the points.

    Returns
    -------
    ndarray of shape (node_count, 2)
    """
    points = np.asarray(prototypes, dtype=np.float64)
    if len(points) > MAX_SAMMON_POINTS:
        raise LimitError(
            f"Sammon's mapping is quadratic and supports up to {MAX_SAMMON_POINTS:,} nodes; "
            f"got {len(points):,}. Use a coarser layer or principal components."
        )
    coordinates = np.ascontiguousarray(principal_components(points))
    _minimize_stress(squareform(pdist(points)), coordinates, iterations)
    return coordinates


@kernel
def _minimize_stress(input_distances: np.ndarray, coordinates: np.ndarray, iterations: int) -> None:
    for _ in range(iterations):
        for i in range(len(coordinates)):
            x = y = weight_sum = 0.0
            for j in range(len(coordinates)):
                if input_distances[i, j] > 0:
                    dx, dy = (
                        coordinates[i, 0] - coordinates[j, 0],
                        coordinates[i, 1] - coordinates[j, 1],
                    )
                    distance, weight = (
                        max(np.sqrt(dx * dx + dy * dy), 1e-300),
                        1 / input_distances[i, j],
                    )
                    x += weight * coordinates[j, 0] + dx / distance
                    y += weight * coordinates[j, 1] + dy / distance
                    weight_sum += weight
            if weight_sum:
                coordinates[i, 0], coordinates[i, 1] = x / weight_sum, y / weight_sum
