"""Best-matching-unit (BMU) search over prototypes stored in SIMD tiles.

The best matching unit of a row is the node whose prototype has the smallest squared Euclidean
distance to it. Missing (NaN) features are left out of the distance, and ties go to the lowest node.

Layout. A *tile* holds the prototypes of 16 nodes: a 4 x 4 block of the lattice, or 16 consecutive
nodes of a chain. A layer is an array of shape (tile_count, feature_count, 16), so one SIMD
instruction compares a feature of a row with 16 prototypes. A *window* is four adjacent tiles.

Tree search (Koikkalainen's TS-SOM; `find_bmus_in_layer`). A row's BMU on the parent layer selects
the window that contains the children of that BMU and of all its lattice neighbours. Only those 64
nodes are compared, so the cost per layer is constant, and the result approximates the exact BMU.

Exhaustive search (`find_two_bmus_exhaustive`) scans every window, for a lattice of any shape.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from llvmlite.binding import get_host_cpu_features

from textsom.kernels.compilation import kernel
from textsom.kernels.simd import (
    LANE_COUNT,
    add_product,
    broadcast,
    load,
    load_broadcast,
    prefetch,
    reduce_min,
    select_equal,
    select_min,
    store,
)
from textsom.kernels.threads import map_blocks
from textsom.som.lattice import Shape, get_layer_shape

TILES_PER_WINDOW = 4
WINDOW_SIZE = TILES_PER_WINDOW * LANE_COUNT
_ROWS_PER_GROUP = 4  # rows whose distances are computed together; the kernel is unrolled for it
_TILES_PER_PASS = 2 if get_host_cpu_features().get("avx512f") else 1
"""Tiles whose accumulators for a row group fit in registers. It does not affect the result."""


@dataclass(frozen=True)
class TileLayout:
    """The assignment of one layer's nodes to tiles and windows.

    Attributes
    ----------
    shape : (int, int)
        Rows and columns of the lattice.
    node_slots : ndarray of shape (node_count,)
        ``16 * tile + lane`` of each node.
    tile_nodes : ndarray of shape (tile_count, 16)
        The node in each lane, as float32 for SIMD comparison; infinity in unused lanes.
    window_tiles : ndarray of shape (window_count, 4)
        The tiles of each window.
    parent_windows : ndarray of shape (parent_node_count,)
        The window to search for each BMU on the parent layer.
    """

    shape: Shape
    node_slots: np.ndarray
    tile_nodes: np.ndarray
    window_tiles: np.ndarray
    parent_windows: np.ndarray

    def allocate_tiles(self, feature_count: int) -> np.ndarray:
        """Allocate uninitialised tiles. Unused lanes are infinite, so they are never a BMU."""
        tiles = allocate_aligned(len(self.tile_nodes), feature_count, LANE_COUNT)
        tiles[0, :, len(self.node_slots) :] = np.inf
        return tiles

    def pack(self, prototypes: np.ndarray) -> np.ndarray:
        """Convert prototypes of shape (node_count, feature_count) to tiles."""
        tiles = self.allocate_tiles(prototypes.shape[1])
        tiles[self.node_slots // LANE_COUNT, :, self.node_slots % LANE_COUNT] = prototypes
        return tiles

    def unpack(self, tiles: np.ndarray, jobs: int | None = 1) -> np.ndarray:
        """Convert tiles to prototypes of shape (node_count, feature_count)."""
        prototypes = np.empty((len(self.node_slots), tiles.shape[1]), np.float32)

        def unpack_block(start: int, stop: int) -> None:
            slots = self.node_slots[start:stop]
            prototypes[start:stop] = tiles[slots // LANE_COUNT, :, slots % LANE_COUNT]

        map_blocks(unpack_block, len(prototypes), jobs, min_block_size=2048)
        return prototypes


def allocate_aligned(*shape: int) -> np.ndarray:
    """Allocate a float32 array on a 64-byte boundary, so no SIMD load spans two cache lines."""
    size = int(np.prod(shape))
    buffer = np.empty(size + LANE_COUNT, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


@lru_cache(maxsize=32)
def get_tile_layout(layer: int, dims: int) -> TileLayout:
    """Return the layout of `layer` in a TS-SOM with `dims` lattice dimensions."""
    height, width = get_layer_shape(layer, dims)
    slots = np.arange(height * width)
    tile_count = max(1, len(slots) // LANE_COUNT)
    if dims == 1 or tile_count == 1:
        first_tiles = np.arange(max(1, tile_count - 3))[:, None]
        window_tiles = np.minimum(first_tiles + np.arange(TILES_PER_WINDOW), tile_count - 1)
        parents = np.arange(max(1, len(slots) >> dims))
        # A tile has the children of 8 parents, so a window spans 32. Starting 12 parents
        # earlier and rounding down to a tile leaves at least 12 on each side.
        parent_windows = np.clip((parents - 12) // 8, 0, len(window_tiles) - 1)
    else:
        tiles_per_row = width // 4
        y, x = np.divmod(slots, width)
        slots = (y // 4 * tiles_per_row + x // 4) * LANE_COUNT + y % 4 * 4 + x % 4
        top_left_tiles = np.arange(tile_count).reshape(tiles_per_row, -1)[:-1, :-1].reshape(-1, 1)
        window_tiles = top_left_tiles + np.array([0, 1, tiles_per_row, tiles_per_row + 1])
        # Along each axis, a window starts at the tile of the preceding neighbour's children.
        first_tiles = np.clip((np.arange(width // 2) - 1) // 2, 0, tiles_per_row - 2)
        parent_windows = (first_tiles[:, None] * (tiles_per_row - 1) + first_tiles).ravel()
    tile_nodes = np.full((tile_count, LANE_COUNT), np.inf, np.float32)
    tile_nodes.flat[slots] = np.arange(len(slots))
    return TileLayout(
        (height, width), slots, tile_nodes, window_tiles, parent_windows.astype(np.int32)
    )


def pack_sequential(prototypes: np.ndarray) -> np.ndarray:
    """Pack prototypes into tiles in node order, padded with infinity to whole windows."""
    node_count, feature_count = prototypes.shape
    padded_count = -(-node_count // WINDOW_SIZE) * WINDOW_SIZE
    padded = np.full((padded_count, feature_count), np.inf, np.float32)
    padded[:node_count] = prototypes
    tiles = allocate_aligned(padded_count // LANE_COUNT, feature_count, LANE_COUNT)
    tiles[:] = padded.reshape(-1, LANE_COUNT, feature_count).swapaxes(1, 2)
    return tiles


def find_bmus_in_layer(
    X: np.ndarray, tiles: np.ndarray, layout: TileLayout, bmus: np.ndarray, errors: np.ndarray
) -> None:
    """Run one step of the tree search: find each row's best matching unit on the next layer.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count)
    tiles : ndarray of shape (tile_count, feature_count, 16)
        The prototypes of the layer.
    layout : TileLayout
    bmus : ndarray of shape (row_count,)
        On input, the BMUs on the parent layer. On output, the BMUs on this layer.
    errors : ndarray of shape (row_count,)
        Output: the squared distance from each row to its BMU.
    """
    rows, row_windows, sorted_bmus = np.zeros((3, len(X)), np.int32)
    sorted_errors = np.empty(len(X), np.float32)
    sort_rows_by_window(bmus, layout.parent_windows, rows, row_windows)
    find_bmus_in_windows(
        X,
        rows,
        row_windows,
        tiles,
        layout.window_tiles,
        layout.tile_nodes,
        sorted_bmus,
        sorted_errors,
    )
    bmus[rows], errors[rows] = sorted_bmus, sorted_errors


@kernel
def sort_rows_by_window(
    parents: np.ndarray, parent_windows: np.ndarray, rows: np.ndarray, row_windows: np.ndarray
) -> None:
    """Counting-sort rows by window, stably, into the outputs `rows` and `row_windows`."""
    starts = np.zeros(len(parent_windows) + 1, np.int32)
    for parent in parents:
        starts[parent_windows[max(parent, 0)] + 1] += 1
    for window in range(len(parent_windows)):
        starts[window + 1] += starts[window]
    for row in range(len(parents)):
        window = parent_windows[max(parents[row], 0)]
        rows[starts[window]], row_windows[starts[window]] = row, window
        starts[window] += 1


@kernel
def find_bmus_in_windows(
    X: np.ndarray,
    rows: np.ndarray,
    row_windows: np.ndarray,
    tiles: np.ndarray,
    window_tiles: np.ndarray,
    tile_nodes: np.ndarray,
    bmus: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Find the best matching unit of each ``X[rows[i]]`` within the window ``row_windows[i]``.

    The node goes to ``bmus[i]`` and its squared distance to ``errors[i]``; they are -1 and NaN if
    all features are missing. Consecutive rows with the same window share the prototype loads.
    """
    distances = np.empty(_ROWS_PER_GROUP * WINDOW_SIZE, np.float32)
    group_start = 0
    for i in range(len(rows)):
        window = row_windows[i]
        if i == 0 or i == group_start + _ROWS_PER_GROUP or window != row_windows[group_start]:
            group_start = i
            _compute_group_distances(X, rows, i, tiles, window_tiles[window], distances)
        offset, observed_count = (i - group_start) * WINDOW_SIZE, 1
        if np.isnan(distances[offset]):
            observed_count = _compute_masked_distances(
                X[rows[i]], tiles, window_tiles[window], distances[offset:]
            )
        # Two passes: the minimum distance, then the lowest node at that distance.
        min_distances = min_nodes = broadcast(np.inf)
        for tile in range(TILES_PER_WINDOW):
            min_distances = select_min(load(distances, offset + tile * LANE_COUNT), min_distances)
        errors[i] = reduce_min(min_distances) if observed_count else np.nan
        for tile in range(TILES_PER_WINDOW):
            nodes = load(tile_nodes, window_tiles[window, tile] * LANE_COUNT)
            tile_distances = load(distances, offset + tile * LANE_COUNT)
            min_nodes = select_equal(
                tile_distances, broadcast(errors[i]), select_min(nodes, min_nodes), min_nodes
            )
        bmus[i] = np.int32(reduce_min(min_nodes)) if errors[i] < np.inf else -1


@kernel
def find_two_bmus_exhaustive(
    X: np.ndarray, tiles: np.ndarray, bmus: np.ndarray, errors: np.ndarray
) -> None:
    """Find each row's best and second-best matching units among all nodes.

    `tiles` is the output of `pack_sequential`. The outputs `bmus` and `errors` have the shape
    (row_count, 2), and must be initialised to -1 and infinity.
    """
    distances = np.empty(_ROWS_PER_GROUP * WINDOW_SIZE, np.float32)
    window = np.empty(TILES_PER_WINDOW, np.int64)
    rows = np.empty(64, np.int32)  # a block of rows reuses each window while it is in the cache
    for block_start in range(0, len(X), len(rows)):
        block_size = min(len(rows), len(X) - block_start)
        for i in range(len(rows)):
            rows[i] = block_start + min(i, block_size - 1)
        for first_tile in range(0, len(tiles), TILES_PER_WINDOW):
            for tile in range(TILES_PER_WINDOW):
                window[tile] = first_tile + tile
            for i in range(block_size):
                row, offset = rows[i], i % _ROWS_PER_GROUP * WINDOW_SIZE
                if offset == 0:
                    _compute_group_distances(X, rows, i, tiles, window, distances)
                if np.isnan(distances[offset]) and not _compute_masked_distances(
                    X[row], tiles, window, distances[offset:]
                ):
                    continue
                for tile_offset in range(offset, offset + WINDOW_SIZE, LANE_COUNT):
                    if reduce_min(load(distances, tile_offset)) >= errors[row, 1]:
                        continue
                    for index in range(tile_offset, tile_offset + LANE_COUNT):
                        distance, node = distances[index], first_tile * LANE_COUNT + index - offset
                        if distance < errors[row, 0]:
                            bmus[row, 1], errors[row, 1] = bmus[row, 0], errors[row, 0]
                            bmus[row, 0], errors[row, 0] = node, distance
                        elif distance < errors[row, 1]:
                            bmus[row, 1], errors[row, 1] = node, distance


@kernel
def _compute_group_distances(
    X: np.ndarray, rows: np.ndarray, i: int, tiles: np.ndarray, window: np.ndarray, out: np.ndarray
) -> None:
    """Write the 4 x 64 squared distances from ``rows[i : i + 4]`` to a window's nodes into `out`.

    A row with a missing feature gets NaN. The loop is register-blocked: `a` to `d` are the flat
    offsets of the rows, `p` and `q` those of two tiles, and `ap` accumulates row `a` on tile `p`.
    """
    feature_count, last = X.shape[1], len(rows) - 1
    a, b = rows[i] * feature_count, rows[min(i + 1, last)] * feature_count
    c, d = rows[min(i + 2, last)] * feature_count, rows[min(i + 3, last)] * feature_count
    for tile in range(0, TILES_PER_WINDOW, _TILES_PER_PASS):
        # With one tile per pass, the accumulators of `q` are dead code and LLVM removes them.
        second_tile = tile + _TILES_PER_PASS - 1
        p, q = window[tile] * feature_count, window[second_tile] * feature_count
        ap = aq = bp = bq = cp = cq = dp = dq = broadcast(0)
        first_prefetch = rows[min(i + _ROWS_PER_GROUP + tile, last)] * feature_count
        second_prefetch = rows[min(i + _ROWS_PER_GROUP + second_tile, last)] * feature_count
        for start in range(0, feature_count, LANE_COUNT):
            prefetch(X, first_prefetch + start)
            prefetch(X, second_prefetch + start)
            for k in range(start, min(start + LANE_COUNT, feature_count)):
                u, v = load(tiles, (p + k) * LANE_COUNT), load(tiles, (q + k) * LANE_COUNT)
                x = load_broadcast(X, a + k)
                ap, aq = add_product(ap, u - x, u - x), add_product(aq, v - x, v - x)
                x = load_broadcast(X, b + k)
                bp, bq = add_product(bp, u - x, u - x), add_product(bq, v - x, v - x)
                x = load_broadcast(X, c + k)
                cp, cq = add_product(cp, u - x, u - x), add_product(cq, v - x, v - x)
                x = load_broadcast(X, d + k)
                dp, dq = add_product(dp, u - x, u - x), add_product(dq, v - x, v - x)
        for row, (u, v) in enumerate(((ap, aq), (bp, bq), (cp, cq), (dp, dq))):
            store(out, row * WINDOW_SIZE + tile * LANE_COUNT, u)
            if _TILES_PER_PASS == 2:
                store(out, row * WINDOW_SIZE + second_tile * LANE_COUNT, v)


@kernel
def _compute_masked_distances(
    row: np.ndarray, tiles: np.ndarray, window: np.ndarray, out: np.ndarray
) -> int:
    """Write 64 squared distances over the non-NaN features of `row`; return their count."""
    observed_count = 0
    for tile in range(TILES_PER_WINDOW):
        distances, observed_count = broadcast(0), 0
        for k in range(len(row)):
            if not np.isnan(row[k]):
                components = load(tiles, (window[tile] * len(row) + k) * LANE_COUNT)
                difference = components - broadcast(row[k])
                distances = add_product(distances, difference, difference)
                observed_count += 1
        store(out, tile * LANE_COUNT, distances)
    return observed_count
