"""Quality measures of a self-organising map, for prototypes on any lattice.

Best matching units (BMUs) are found by exhaustive search. Distances skip missing (NaN) values, and
means skip all-NaN rows.
"""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from textsom.errors import InputError
from textsom.kernels.threads import map_blocks
from textsom.som import lattice
from textsom.som.input_matrix import check_magnitudes, to_float32_matrix
from textsom.som.lattice import Shape
from textsom.som.tiled_search import find_two_bmus_exhaustive, pack_sequential


def find_two_bmus(
    X: ArrayLike, prototypes: ArrayLike, jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's best and second-best matching units by exhaustive search.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    prototypes : array-like of shape (node_count, feature_count)
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    nodes, errors : ndarray of shape (row_count, 2)
        The nodes and the squared distances to them; -1 and NaN where there is no such node.
    """
    points = to_float32_matrix(prototypes)
    matrix, tiles = to_float32_matrix(X, points.shape[1]), pack_sequential(points)
    nodes = np.full((len(matrix), 2), -1, np.int32)
    errors = np.full((len(matrix), 2), np.inf, np.float32)

    def search_block(start: int, stop: int) -> None:
        find_two_bmus_exhaustive(matrix[start:stop], tiles, nodes[start:stop], errors[start:stop])

    map_blocks(search_block, len(matrix), jobs)
    if (nodes[:, 0] < 0).any():
        check_magnitudes(matrix)
    errors[nodes < 0] = np.nan
    return nodes, errors


def _match_nonempty_rows(
    X: ArrayLike, prototypes: ArrayLike, jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the two BMUs and the squared error of each row that is not all NaN."""
    nodes, errors = find_two_bmus(X, prototypes, jobs)
    is_assigned = nodes[:, 0] >= 0
    if not is_assigned.any():
        raise InputError("X must have at least one row with a non-missing value.")
    nodes = nodes[is_assigned]
    return np.where(nodes < 0, nodes[:, :1], nodes), errors[is_assigned, 0].astype(np.float64)


def _validate_prototypes(prototypes: ArrayLike, shape: Shape) -> np.ndarray:
    points = to_float32_matrix(prototypes)
    if len(points) != shape[0] * shape[1]:
        raise InputError(
            f"shape={shape} requires {shape[0] * shape[1]} prototypes; got {len(points)}."
        )
    return points


def mean_squared_error(X: ArrayLike, prototypes: ArrayLike, jobs: int | None = None) -> float:
    """Compute the mean squared distance from a row to its BMU (Huh's apparent lack of fit).

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    prototypes : array-like of shape (node_count, feature_count)
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    float
    """
    return float(_match_nonempty_rows(X, prototypes, jobs)[1].mean())


def quantization_error(X: ArrayLike, prototypes: ArrayLike, jobs: int | None = None) -> float:
    """Compute the mean Euclidean distance from a row to its BMU.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    prototypes : array-like of shape (node_count, feature_count)
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    float
    """
    return float(np.sqrt(_match_nonempty_rows(X, prototypes, jobs)[1]).mean())


def topographic_error(
    X: ArrayLike,
    prototypes: ArrayLike,
    shape: Shape,
    hexagonal: bool = False,
    jobs: int | None = None,
) -> float:
    """Compute the proportion of rows whose two nearest nodes are not adjacent.

    Diagonal neighbours on a rectangular lattice count as adjacent.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    prototypes : array-like of shape (node_count, feature_count)
    shape : (int, int)
        Rows and columns of the lattice.
    hexagonal : bool, default False
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    float
    """
    nodes, _ = _match_nonempty_rows(X, _validate_prototypes(prototypes, shape), jobs)
    return float(np.mean(~lattice.are_adjacent(nodes[:, 0], nodes[:, 1], shape, hexagonal)))


def path_error(
    X: ArrayLike,
    prototypes: ArrayLike,
    shape: Shape,
    hexagonal: bool = False,
    jobs: int | None = None,
) -> float:
    """Compute Kaski and Lagus's combined measure of quantisation and topology preservation.

    It is the mean of a row's distance to its BMU plus the length, in input space, of the shortest
    path from there to the second-best matching unit along non-diagonal lattice edges.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
    prototypes : array-like of shape (node_count, feature_count)
    shape : (int, int)
        Rows and columns of the lattice.
    hexagonal : bool, default False
    jobs : int, optional
        Number of threads; all cores by default.

    Returns
    -------
    float
    """
    points = _validate_prototypes(prototypes, shape)
    nodes, errors = _match_nonempty_rows(X, points, jobs)
    pairs, lengths = _compute_edge_lengths(points, shape, False, hexagonal)
    graph = csr_array((lengths, pairs.T), shape=(len(points), len(points)))
    bmus, bmu_indices = np.unique(nodes[:, 0], return_inverse=True)
    path_lengths, block_size = np.empty(len(nodes)), max(1, (1 << 22) // len(points))
    for start in range(0, len(bmus), block_size):
        is_in_block = (bmu_indices >= start) & (bmu_indices < start + block_size)
        shortest_paths = dijkstra(graph, directed=False, indices=bmus[start : start + block_size])
        path_lengths[is_in_block] = shortest_paths[
            bmu_indices[is_in_block] - start, nodes[is_in_block, 1]
        ]
    return float(np.mean(np.sqrt(errors) + path_lengths))


def _compute_edge_lengths(
    points: np.ndarray, shape: Shape, diagonal: bool, hexagonal: bool
) -> tuple[np.ndarray, np.ndarray]:
    pairs = lattice.list_edges(shape, diagonal, hexagonal)
    lengths = np.empty(len(pairs))
    for start in range(0, len(pairs), 4096):
        a, b = pairs[start : start + 4096].T
        lengths[start : start + 4096] = np.linalg.norm(points[a] - points[b], axis=1)
    return pairs, lengths


def u_matrix(
    prototypes: ArrayLike, shape: Shape, diagonal: bool = False, hexagonal: bool = False
) -> np.ndarray:
    """Compute the U-matrix: each prototype's mean distance to its lattice neighbours.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)
    shape : (int, int)
        Rows and columns of the lattice.
    diagonal : bool, default False
        Whether diagonal neighbours count on a rectangular lattice.
    hexagonal : bool, default False

    Returns
    -------
    ndarray of shape `shape`
        High values mark cluster boundaries.
    """
    points = _validate_prototypes(prototypes, shape)
    pairs, lengths = _compute_edge_lengths(points, shape, diagonal, hexagonal)
    sums = np.bincount(pairs.ravel(), np.repeat(lengths, 2), len(points))
    return (sums / np.bincount(pairs.ravel(), minlength=len(points)).clip(1)).reshape(shape)


def hits(nodes: ArrayLike, shape: Shape) -> np.ndarray:
    """Count the rows on each node (the hit histogram).

    Parameters
    ----------
    nodes : array-like of shape (row_count,)
        Each row's node; -1 is ignored.
    shape : (int, int)
        Rows and columns of the lattice.

    Returns
    -------
    ndarray of shape `shape`
    """
    bmus = np.asarray(nodes)
    return np.bincount(bmus[bmus >= 0], minlength=shape[0] * shape[1]).reshape(shape)


def node_means(values: ArrayLike, nodes: ArrayLike, shape: Shape) -> np.ndarray:
    """Average a variable over the rows of each node.

    Parameters
    ----------
    values : array-like of shape (row_count,)
        NaN is ignored.
    nodes : array-like of shape (row_count,)
        Each row's node; -1 is ignored.
    shape : (int, int)
        Rows and columns of the lattice.

    Returns
    -------
    ndarray of shape `shape`
        NaN for a node without values.
    """
    row_values, bmus = np.asarray(values, dtype=np.float64), np.asarray(nodes)
    is_valid = (bmus >= 0) & ~np.isnan(row_values)
    sums = np.bincount(bmus[is_valid], row_values[is_valid], shape[0] * shape[1]).reshape(shape)
    counts = hits(bmus[is_valid], shape)
    return np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0)


def coefficient_of_variation(errors: ArrayLike) -> float:
    """Compute Cottrell's coefficient of variation of the error over bootstrap resamples.

    Parameters
    ----------
    errors : array-like of shape (resample_count,)
        The mean squared error of each resample's map.

    Returns
    -------
    float
        The sample standard deviation as a percentage of the mean.
    """
    values = np.asarray(errors, dtype=np.float64)
    return float(100 * values.std(ddof=1) / values.mean()) if values.any() else 0.0


def pair_stability(
    nodes: ArrayLike, first: ArrayLike, second: ArrayLike, shape: Shape, hexagonal: bool = False
) -> np.ndarray:
    """Compute the proportion of resamples in which two rows are on equal or adjacent nodes.

    Parameters
    ----------
    nodes : array-like of shape (resample_count, row_count)
        Each row's node on each resample's map.
    first, second : array-like of int
        Row indices of the pairs; broadcast against each other.
    shape : (int, int)
        Rows and columns of the lattice.
    hexagonal : bool, default False

    Returns
    -------
    ndarray
        One proportion per pair.
    """
    a, b, assignments = np.asarray(first), np.asarray(second), np.asarray(nodes)
    adjacent_counts = np.zeros(np.broadcast_shapes(a.shape, b.shape))
    for bmus in assignments:
        adjacent_counts += (
            lattice.are_adjacent(bmus[a], bmus[b], shape, hexagonal)
            & (bmus[a] >= 0)
            & (bmus[b] >= 0)
        )
    return adjacent_counts / len(assignments)
