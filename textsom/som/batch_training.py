"""Batch training of one TS-SOM layer (Kohonen's batch map with Koikkalainen's tree search).

An iteration has three phases: find the best matching units (BMUs), sum the rows per BMU, and set
each prototype to the neighbourhood-weighted mean. Threads partition the rows in the first phase,
the nodes in the second, and the features, in blocks of 16, in the third. Each sum is therefore
computed by one thread in a fixed order, and the result is independent of the thread count.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.simd import (
    LANE_COUNT,
    add_product,
    broadcast,
    load,
    load_masked,
    prefetch,
    select_equal,
    store,
)
from textsom.kernels.thread_pool import (
    COMPLETED_TASKS,
    NEXT_TASK,
    ThreadPool,
    fetch_and_increment,
    wait_for_tasks,
)
from textsom.som.input_matrix import DistinctRows
from textsom.som.lattice import build_neighbour_table
from textsom.som.tiled_search import (
    TileLayout,
    allocate_aligned,
    find_bmus_in_windows,
    sort_rows_by_window,
)

_ELEMENTS_PER_SEARCH_TASK = 1 << 14
_SUM_STRIDE = 2 * LANE_COUNT  # per node and feature block: 16 weighted sums, then 16 weights


@dataclass(frozen=True)
class TrainingParameters:
    """Tuning constants of TS-SOM training. They are empirical; benchmarks/tssom.py measures the
    resulting error and time.

    Attributes
    ----------
    rows_per_node, coarse_rows_per_node, max_coarse_sample_size, min_sample_size : int
        The sample size of a layer. Coarse layers determine the global order of the map, so they
        get `coarse_rows_per_node`, up to `max_coarse_sample_size` rows.
    min_sample_fraction : float
        A neighbourhood wider than the default averages more nodes' rows into each prototype, so
        the sample shrinks in proportion to its total weight, down to this fraction.
    row_visit_budget, min_iterations, max_iterations : int
        A layer runs ``row_visit_budget // sample_size`` iterations, within these bounds. A fine
        layer starts almost converged: on 100,000 rows, 12 iterations gain 1% over 4.
    neighbour_weight : float
        Neighbourhood weight of the four adjacent nodes when `sigma` is None.
    anchor_weight : float
        Weight, in rows, of a node's initial prototype. Without it, the empty nodes around a tight
        cluster all converge to the cluster's mean, tie for its rows, and never split them.
    relocation_iterations : tuple of int
        The iterations before which empty nodes are relocated, when `sigma` is None.
    max_relocation_nodes : int
        Larger layers do not relocate.
    relocation_offset : float
        The fraction of the distance to its target that a relocated node keeps.
    pca_sample_size, pca_iterations : int
        Rows and subspace iterations for the principal axes that initialise layer 1.
    initial_spread : float
        Offset of the layer 1 prototypes from the mean, in standard deviations along those axes.
    """

    rows_per_node: int = 20
    coarse_rows_per_node: int = 64
    max_coarse_sample_size: int = 4096
    min_sample_size: int = 1024
    min_sample_fraction: float = 0.4
    row_visit_budget: int = 160_000
    min_iterations: int = 4
    max_iterations: int = 12
    neighbour_weight: float = 0.5
    anchor_weight: float = 0.1
    relocation_iterations: tuple[int, ...] = (2, 4, 6, 8)
    max_relocation_nodes: int = 256
    relocation_offset: float = 0.01
    pca_sample_size: int = 1024
    pca_iterations: int = 8
    initial_spread: float = 0.5

    def choose_sample_size(self, node_count: int, neighbourhood_weight: float) -> int:
        coarse_size = min(self.coarse_rows_per_node * node_count, self.max_coarse_sample_size)
        fraction = (1 + 4 * self.neighbour_weight) / neighbourhood_weight
        fine_size = (
            self.rows_per_node * node_count * min(1, max(fraction, self.min_sample_fraction))
        )
        return max(int(fine_size), coarse_size, self.min_sample_size)

    def choose_iteration_count(self, sample_size: int) -> int:
        iteration_count = self.row_visit_budget // sample_size
        return min(max(iteration_count, self.min_iterations), self.max_iterations)


TRAINING = TrainingParameters()


def train_layer(
    X: np.ndarray,
    distinct_rows: DistinctRows,
    parents: np.ndarray,
    tiles: np.ndarray,
    layout: TileLayout,
    sigma: float | None,
    pool: ThreadPool,
) -> None:
    """Train one layer in place on a weighted sample of the rows.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count)
    distinct_rows : DistinctRows
        The rows of `X` to sample from.
    parents : ndarray of shape (row_count,)
        Each row's BMU on the parent layer.
    tiles : ndarray of shape (tile_count, feature_count, 16)
        The initial prototypes; overwritten with the trained ones.
    layout : TileLayout
    sigma : float or None
        Width of the Gaussian neighbourhood in nodes, or None for the four adjacent nodes.
    pool : ThreadPool
    """
    node_count, width = len(layout.node_slots), layout.shape[1]
    taps = _compute_neighbourhood(sigma, width)
    axis_weight, is_chain = float(2 * taps.sum() - 1), node_count == width
    plane_weight = 2 * axis_weight - 1 if sigma is None else axis_weight**2
    total_weight = axis_weight if is_chain else plane_weight
    rows, weights = distinct_rows.sample(TRAINING.choose_sample_size(node_count, total_weight))
    order, row_windows, bmus = np.empty((3, len(rows)), np.int32)
    sort_rows_by_window(parents.take(rows), layout.parent_windows, order, row_windows)
    rows, weights, errors = rows.take(order), weights.take(order), np.empty(len(rows), np.float32)
    block_count = -(-X.shape[1] // LANE_COUNT)
    sums = allocate_aligned(block_count, node_count, _SUM_STRIDE)
    anchors = allocate_aligned(block_count, node_count, LANE_COUNT)
    search_tasks = -(-len(rows) * X.shape[1] // _ELEMENTS_PER_SEARCH_TASK)
    worker_count = min(pool.size, max(1, search_tasks // 2))
    task_counts = min(search_tasks, 32 * worker_count), min(node_count, 2 * worker_count)
    run_iterations = partial(
        _run_iterations,
        (X, rows, weights, row_windows, bmus, errors),
        (tiles, layout.window_tiles, layout.tile_nodes, layout.node_slots, sums, anchors),
        (taps, sigma is None, width, TRAINING.anchor_weight),
        task_counts if worker_count > 1 else (1, 1),
    )
    should_relocate = sigma is None and node_count <= TRAINING.max_relocation_nodes
    breaks = TRAINING.relocation_iterations if should_relocate else ()
    for start, stop in pairwise([0, *breaks, TRAINING.choose_iteration_count(len(rows))]):
        if start:
            _relocate_empty_nodes(tiles, layout, np.bincount(bmus, errors * weights, node_count))
        pool.run_task_loop(partial(run_iterations, start, stop), worker_count)


@kernel
def _run_iterations(
    sample: tuple,
    layer: tuple,
    update_rule: tuple,
    task_counts: tuple[int, int],
    first_iteration: int,
    stop_iteration: int,
    counters: np.ndarray,
    task: int,
) -> int:
    """Run a range of iterations under the protocol of `ThreadPool.run_task_loop`.

    Tasks are numbered by iteration, then by phase. A task waits for all earlier phases.
    """
    X, rows, weights, row_windows, bmus, errors = sample
    tiles, window_tiles, tile_nodes, node_slots, sums, anchors = layer
    search_tasks, sum_tasks = task_counts
    first_update_task = search_tasks + sum_tasks
    tasks_per_iteration = first_update_task + len(sums)
    task = fetch_and_increment(counters, NEXT_TASK) if task < 0 else task
    while task < (stop_iteration - first_iteration) * tasks_per_iteration:
        step = task % tasks_per_iteration
        is_search, is_update = step < search_tasks, step >= first_update_task
        index = step - (0 if is_search else first_update_task if is_update else search_tasks)
        if not wait_for_tasks(counters, task - index):
            return task
        if is_search:
            start, stop = len(rows) * index // search_tasks, len(rows) * (index + 1) // search_tasks
            find_bmus_in_windows(
                X,
                rows[start:stop],
                row_windows[start:stop],
                tiles,
                window_tiles,
                tile_nodes,
                bmus[start:stop],
                errors[start:stop],
            )
        elif not is_update:
            start = len(node_slots) * index // sum_tasks
            stop = len(node_slots) * (index + 1) // sum_tasks
            _sum_rows_by_bmu(X, rows, weights, bmus, start, stop, sums)
        else:
            if first_iteration == 0 and task < tasks_per_iteration:
                _copy_anchors(tiles, node_slots, index, anchors[index])
            _update_prototypes(sums[index], update_rule, node_slots, index, anchors[index], tiles)
        fetch_and_increment(counters, COMPLETED_TASKS)
        task = fetch_and_increment(counters, NEXT_TASK)
    return -1


def _relocate_empty_nodes(tiles: np.ndarray, layout: TileLayout, node_errors: np.ndarray) -> None:
    """Move each node without rows next to its lattice neighbour with the largest total error.

    Otherwise two tight clusters can permanently share one node that is surrounded by empty nodes.
    """
    empty_nodes = np.flatnonzero(node_errors == 0)
    if not len(empty_nodes):
        return
    candidates, node_errors = (
        build_neighbour_table(layout.shape)[empty_nodes],
        np.append(node_errors, 0),
    )
    targets = candidates[np.arange(len(empty_nodes)), node_errors[candidates].argmax(axis=1)]
    has_target = node_errors[targets] > 0
    empty_nodes, targets = empty_nodes[has_target], targets[has_target]
    prototypes = layout.unpack(tiles)
    offsets = TRAINING.relocation_offset * (prototypes[empty_nodes] - prototypes[targets])
    prototypes[empty_nodes] = prototypes[targets] + offsets
    tiles[:] = layout.pack(prototypes)


def _compute_neighbourhood(sigma: float | None, width: int) -> np.ndarray:
    """Compute the neighbourhood weights along one axis, indexed by lattice distance."""
    if sigma is None:
        return np.array([1, TRAINING.neighbour_weight], np.float32)
    distances = np.arange(min(width, int(3 * sigma) + 1))
    return np.exp(-0.5 * (distances / max(sigma, 1e-6)) ** 2).astype(np.float32)


@kernel
def _sum_rows_by_bmu(
    X: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    bmus: np.ndarray,
    first_node: int,
    stop_node: int,
    sums: np.ndarray,
) -> None:
    """Compute ``sums[:, first_node:stop_node]``. A missing feature adds no value and no weight."""
    feature_count, zero = X.shape[1], broadcast(0)
    for block in range(len(sums)):
        base = block * sums.shape[1] * _SUM_STRIDE
        start, stop = base + first_node * _SUM_STRIDE, base + stop_node * _SUM_STRIDE
        for offset in range(start, stop, LANE_COUNT):
            store(sums, offset, zero)
    selected, selected_count = np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):  # a branchless filter
        selected[selected_count] = i
        selected_count += (bmus[i] >= first_node) & (bmus[i] < stop_node)
    for position in range(selected_count):
        i = selected[position]
        prefetch_offset = rows[selected[min(position + 8, selected_count - 1)]] * feature_count
        weight = broadcast(weights[i])
        for block in range(len(sums)):
            k, offset = block * LANE_COUNT, (block * sums.shape[1] + bmus[i]) * _SUM_STRIDE
            prefetch(X, prefetch_offset + k)
            x = load_masked(X, rows[i] * feature_count + k, feature_count - k)
            values, value_weights = select_equal(x, x, x, zero), select_equal(x, x, weight, zero)
            store(sums, offset, add_product(load(sums, offset), weight, values))
            store(sums, offset + LANE_COUNT, load(sums, offset + LANE_COUNT) + value_weights)


@kernel
def _update_prototypes(
    sums: np.ndarray,
    update_rule: tuple,
    node_slots: np.ndarray,
    block: int,
    anchors: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Apply the batch rule to one block of 16 features.

    ``w_k = (sum_j h(k, j) S_j + a * anchor_k) / (sum_j h(k, j) n_j + a)``, where `S_j` and `n_j`
    are node j's row sum and weight, and `a` is `anchor_weight`. `h` is the separable filter `taps`,
    applied vertically and then horizontally. If `is_cross`, `h` is zero off the two axes.
    """
    taps, is_cross, width, anchor_weight = update_rule
    height, radius, zero = len(node_slots) // width, len(taps) - 1, broadcast(0)
    column_sums = np.empty((width, _SUM_STRIDE), np.float32)
    prototype, first_feature = np.empty(LANE_COUNT, np.float32), block * LANE_COUNT
    for y in range(height):
        for x in range(width):
            numerator = denominator = zero
            for j in range(max(0, y - radius), min(height, y + radius + 1)):
                tap, offset = broadcast(taps[abs(j - y)]), (j * width + x) * _SUM_STRIDE
                numerator = add_product(numerator, tap, load(sums, offset))
                denominator = add_product(denominator, tap, load(sums, offset + LANE_COUNT))
            store(column_sums, x * _SUM_STRIDE, numerator)
            store(column_sums, x * _SUM_STRIDE + LANE_COUNT, denominator)
        for x in range(width):
            numerator = denominator = zero
            for j in range(max(0, x - radius), min(width, x + radius + 1)):
                if is_cross and j != x:
                    offset = (y * width + j) * _SUM_STRIDE
                    total, weight = load(sums, offset), load(sums, offset + LANE_COUNT)
                else:
                    offset = j * _SUM_STRIDE
                    total, weight = (
                        load(column_sums, offset),
                        load(column_sums, offset + LANE_COUNT),
                    )
                tap = broadcast(taps[abs(j - x)])
                numerator = add_product(numerator, tap, total)
                denominator = add_product(denominator, tap, weight)
            anchor = load(anchors, (y * width + x) * LANE_COUNT)
            numerator = numerator - denominator * anchor
            store(prototype, 0, anchor + numerator / (denominator + broadcast(anchor_weight)))
            slot = node_slots[y * width + x]
            for k in range(min(LANE_COUNT, tiles.shape[1] - first_feature)):
                tiles[slot // LANE_COUNT, first_feature + k, slot % LANE_COUNT] = prototype[k]


@kernel
def _copy_anchors(
    tiles: np.ndarray, node_slots: np.ndarray, block: int, anchors: np.ndarray
) -> None:
    """Copy one feature block of the initial prototypes to `anchors`, of shape (node_count, 16)."""
    for node, slot in enumerate(node_slots):
        for k in range(LANE_COUNT):
            feature = min(block * LANE_COUNT + k, tiles.shape[1] - 1)
            anchors[node, k] = tiles[slot // LANE_COUNT, feature, slot % LANE_COUNT]


@kernel
def interpolate_prototypes(
    parent_tiles: np.ndarray,
    parent_slots: np.ndarray,
    width: int,
    node_slots: np.ndarray,
    first_node: int,
    stop_node: int,
    tiles: np.ndarray,
) -> None:
    """Initialise a range of nodes by bilinear interpolation of the parent layer.

    Along each axis, the parent has weight 3/4 and its neighbour on the child's side 1/4.
    """
    parent_width = width // 2
    last_parent_row = len(parent_slots) // parent_width - 1
    for node in range(first_node, stop_node):
        y, x = node // width, node % width
        near_row, near_x = y // 2 * parent_width, x // 2
        far_row = min(max(y // 2 + 2 * (y % 2) - 1, 0), last_parent_row) * parent_width
        far_x = min(max(x // 2 + 2 * (x % 2) - 1, 0), parent_width - 1)
        tile_a, lane_a = divmod(parent_slots[near_row + near_x], LANE_COUNT)
        tile_b, lane_b = divmod(parent_slots[near_row + far_x], LANE_COUNT)
        tile_c, lane_c = divmod(parent_slots[far_row + near_x], LANE_COUNT)
        tile_d, lane_d = divmod(parent_slots[far_row + far_x], LANE_COUNT)
        slot = node_slots[node]
        for k in range(tiles.shape[1]):
            near = 3 * parent_tiles[tile_a, k, lane_a] + parent_tiles[tile_b, k, lane_b]
            far = 3 * parent_tiles[tile_c, k, lane_c] + parent_tiles[tile_d, k, lane_d]
            tiles[slot // LANE_COUNT, k, slot % LANE_COUNT] = (3 * near + far) / 16
