"""Kohonen's online and batch training rules on a lattice of any shape (Huh 2003, section 1).

Training has one phase per integer radius, in descending order. The neighbourhood function `h` is a
Gaussian with standard deviation ``radius / 2`` around the best matching unit (BMU), truncated at
the radius.
"""

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.simd import (
    LANE_COUNT,
    add_product,
    broadcast,
    load,
    reduce_min,
    reduce_sum,
    select_equal,
    select_min,
    store,
)
from textsom.som.lattice import Shape, compute_node_positions
from textsom.som.projections import compute_principal_axes
from textsom.som.quality import find_two_bmus
from textsom.som.tiled_search import TILES_PER_WINDOW, pack_sequential

_UPDATES_PER_KERNEL_CALL = 1 << 16


def init_pca_prototypes(X: np.ndarray, shape: Shape, hexagonal: bool) -> np.ndarray:
    """Spread prototypes evenly on the principal plane, within two standard deviations of the mean.

    The longer side of the lattice follows the first principal axis.
    """
    mean, axes, deviations = compute_principal_axes(X.astype(np.float64), iterations=20)
    grid = compute_node_positions(shape, hexagonal)[:, :: 1 if shape[0] > shape[1] else -1]
    grid = grid - grid.max(axis=0) / 2
    grid = 2 * grid / grid.max(axis=0).clip(1e-9)
    return (mean + np.einsum("na,ak->nk", grid * deviations, axes)).astype(np.float32)


def _tabulate_neighbourhood(radius: int, shape: Shape, hexagonal: bool) -> np.ndarray:
    """Tabulate `h`, indexed by the parity of the BMU's row, then by row and column offset."""
    y_radius = min(int(radius / np.sqrt(0.75)) if hexagonal else radius, shape[0] - 1)
    x_radius = min(radius + hexagonal, shape[1] - 1)
    parity, dy, dx = np.mgrid[0:2, -y_radius : y_radius + 1, -x_radius : x_radius + 1]
    squared_distances = dy**2 + dx**2
    if hexagonal:
        squared_distances = 0.75 * dy**2 + (dx + (dy % 2) * (0.5 - parity)) ** 2
    gaussian = np.exp(-2 * squared_distances / max(radius, 1) ** 2)
    return (gaussian * (squared_distances <= radius**2)).astype(np.float32)


def train_online(
    X: np.ndarray,
    initial_prototypes: np.ndarray,
    shape: Shape,
    hexagonal: bool,
    radii: range,
    cycles: int,
    learning_rate: tuple[float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """Train with the online rule, one row at a time.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count)
    initial_prototypes : ndarray of shape (node_count, feature_count)
    shape : (int, int)
    hexagonal : bool
    radii : range
        The neighbourhood radius of each phase.
    cycles : int
        Shuffled passes over `X` per phase.
    learning_rate : (float, float)
        The initial and final rate. It decays linearly over all updates.
    rng : numpy.random.Generator

    Returns
    -------
    ndarray of shape (node_count, feature_count)
    """
    tiles = pack_sequential(initial_prototypes)
    decay = (learning_rate[0] - learning_rate[1]) / max(1, len(radii) * cycles * len(X) - 1)
    update_count, cycles_per_call = 0, max(1, _UPDATES_PER_KERNEL_CALL // len(X))
    for radius in radii:
        neighbourhood = _tabulate_neighbourhood(radius, shape, hexagonal)
        for first_cycle in range(0, cycles, cycles_per_call):
            passes = np.tile(np.arange(len(X)), (min(cycles_per_call, cycles - first_cycle), 1))
            rows = rng.permuted(passes, axis=1).ravel()
            rates = learning_rate[0] - decay * np.arange(update_count, update_count + len(rows))
            _apply_online_updates(X, rows, rates.astype(np.float32), neighbourhood, *shape, tiles)
            update_count += len(rows)
    prototypes = tiles.swapaxes(1, 2).reshape(-1, X.shape[1])
    return np.ascontiguousarray(prototypes[: len(initial_prototypes)])


@kernel
def _find_bmu(row: np.ndarray, tiles: np.ndarray, lane_indices: np.ndarray) -> int:
    """Find one row's best matching unit exhaustively. Ties go to the lowest node."""
    feature_count, tile_size = len(row), len(row) * LANE_COUNT
    min_distances, best_tiles = broadcast(np.inf), broadcast(0)
    for first_tile in range(0, len(tiles), TILES_PER_WINDOW):
        a = b = c = d = broadcast(0)  # squared distances to the four tiles
        for k in range(feature_count):
            if not np.isnan(row[k]):
                offset, x = (first_tile * feature_count + k) * LANE_COUNT, broadcast(row[k])
                p, q = load(tiles, offset) - x, load(tiles, offset + tile_size) - x
                r = load(tiles, offset + 2 * tile_size) - x
                s = load(tiles, offset + 3 * tile_size) - x
                a, b = add_product(a, p, p), add_product(b, q, q)
                c, d = add_product(c, r, r), add_product(d, s, s)
        for tile, distances in enumerate((a, b, c, d)):
            previous, min_distances = min_distances, select_min(distances, min_distances)
            best_tiles = select_equal(
                min_distances, previous, best_tiles, broadcast(first_tile + tile)
            )
    nodes = add_product(load(lane_indices, 0), best_tiles, broadcast(LANE_COUNT))
    minimum = broadcast(reduce_min(min_distances))
    return int(reduce_min(select_equal(min_distances, minimum, nodes, broadcast(np.inf))))


@kernel
def _apply_online_updates(
    X: np.ndarray,
    rows: np.ndarray,
    rates: np.ndarray,
    neighbourhood: np.ndarray,
    height: int,
    width: int,
    tiles: np.ndarray,
) -> None:
    """Apply ``w_j += rate * h(j, bmu) * (x - w_j)`` for each of `rows` in order."""
    lane_indices = np.empty(LANE_COUNT, np.float32)
    for lane in range(LANE_COUNT):
        lane_indices[lane] = lane
    node_weights, zero = np.zeros(len(tiles) * LANE_COUNT, np.float32), broadcast(0)
    y_radius, x_radius = neighbourhood.shape[1] // 2, neighbourhood.shape[2] // 2
    for step in range(len(rows)):
        row = X[rows[step]]
        y0, x0 = divmod(_find_bmu(row, tiles, lane_indices), width)
        top, bottom = max(0, y0 - y_radius), min(height, y0 + y_radius + 1)
        for y in range(top, bottom):
            for x in range(max(0, x0 - x_radius), min(width, x0 + x_radius + 1)):
                h = neighbourhood[y0 % 2, y - y0 + y_radius, x - x0 + x_radius]
                node_weights[y * width + x] = h
        for tile in range(top * width // LANE_COUNT, (bottom * width - 1) // LANE_COUNT + 1):
            step_sizes = load(node_weights, tile * LANE_COUNT) * broadcast(rates[step])
            store(node_weights, tile * LANE_COUNT, zero)
            if reduce_sum(step_sizes) > 0:
                for k in range(len(row)):
                    if not np.isnan(row[k]):
                        offset = (tile * len(row) + k) * LANE_COUNT
                        current = load(tiles, offset)
                        updated = add_product(current, step_sizes, broadcast(row[k]) - current)
                        store(tiles, offset, select_equal(step_sizes, zero, current, updated))


def train_batch(
    X: np.ndarray,
    initial_prototypes: np.ndarray,
    shape: Shape,
    hexagonal: bool,
    radii: range,
    cycles: int,
    jobs: int | None,
) -> np.ndarray:
    """Train with the batch rule. A phase ends after `cycles` passes, or when no BMU changes.

    `jobs` is the number of threads for the BMU search. The other parameters and the result are as
    in `train_online`.
    """
    prototypes = initial_prototypes.copy()
    for radius in radii:
        neighbourhood = _tabulate_neighbourhood(radius, shape, hexagonal)
        previous_bmus = np.empty(0)
        for _ in range(cycles):
            bmus = find_two_bmus(X, prototypes, jobs)[0][:, 0].copy()
            if np.array_equal(bmus, previous_bmus):
                break
            _apply_batch_update(X, bmus, neighbourhood, *shape, prototypes)
            previous_bmus = bmus
    return prototypes


@kernel
def _apply_batch_update(
    X: np.ndarray,
    bmus: np.ndarray,
    neighbourhood: np.ndarray,
    height: int,
    width: int,
    prototypes: np.ndarray,
) -> None:
    """Set each prototype to the `h`-weighted mean of the rows, unless their total weight is 0."""
    feature_count = X.shape[1]
    y_radius, x_radius = neighbourhood.shape[1] // 2, neighbourhood.shape[2] // 2
    sums = np.zeros((len(prototypes), 2 * feature_count))  # per node: the sums, then the counts
    for row in range(len(X)):
        for k in range(feature_count):
            if not np.isnan(X[row, k]):
                sums[bmus[row], k] += X[row, k]
                sums[bmus[row], feature_count + k] += 1
    for node in range(len(prototypes)):
        y0, x0 = divmod(node, width)
        weighted_sums = np.zeros(2 * feature_count)
        for y in range(max(0, y0 - y_radius), min(height, y0 + y_radius + 1)):
            for x in range(max(0, x0 - x_radius), min(width, x0 + x_radius + 1)):
                h = neighbourhood[y0 % 2, y - y0 + y_radius, x - x0 + x_radius]
                for k in range(2 * feature_count):
                    weighted_sums[k] += h * sums[y * width + x, k]
        for k in range(feature_count):
            if weighted_sums[feature_count + k] > 0:
                prototypes[node, k] = weighted_sums[k] / weighted_sums[feature_count + k]
