"""The tree-structured SOM, or TS-SOM (Koikkalainen; Lensu, sections 2.4.1 and 4.2).

A TS-SOM is a stack of maps whose side doubles on each layer. Each layer is trained with the batch
rule and then frozen. A row's best matching unit (BMU) on one layer restricts the search on the
next, so a search costs O(log node_count). `textsom.som.tiled_search` implements that search.
"""

import logging
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from textsom.errors import InputError, LimitError
from textsom.kernels.simd import LANE_COUNT
from textsom.kernels.thread_pool import ThreadPool
from textsom.progress import track_progress
from textsom.som.batch_training import TRAINING, interpolate_prototypes, train_layer
from textsom.som.input_matrix import (
    DistinctRows,
    check_magnitudes,
    deduplicate_rows,
    to_float32_matrix,
)
from textsom.som.lattice import Shape, get_layer_shape
from textsom.som.projections import compute_principal_axes
from textsom.som.tiled_search import WINDOW_SIZE, find_bmus_in_layer, get_tile_layout

MAX_NODES = 1 << 22
_SEARCH_BLOCK_SIZE = 1 << 15


class TreeMap:
    """A trained TS-SOM. Layer 0 is the root, and layer `depth` is the finest.

    Parameters
    ----------
    layers : sequence of ndarray of shape (tile_count, feature_count, 16)
        The tiled prototypes of each layer, from the root down.
    dims : {1, 2}
        Lattice dimensions: a chain or a square.
    """

    def __init__(self, layers: Sequence[np.ndarray], dims: int = 2) -> None:
        self._layers = list(layers)
        self.dims = dims
        self.depth = len(layers) - 1
        self.feature_count = layers[0].shape[1]

    @classmethod
    def from_prototypes(cls, layers: Sequence[np.ndarray], dims: int = 2) -> TreeMap:
        """Build a map from one array of shape (node_count, feature_count) per layer."""
        tiles = [get_tile_layout(layer, dims).pack(rows) for layer, rows in enumerate(layers)]
        return cls(tiles, dims)

    def get_shape(self, layer: int | None = None) -> Shape:
        """Return the lattice rows and columns of `layer`, by default the finest."""
        return get_layer_shape(self.depth if layer is None else layer, self.dims)

    def get_prototypes(self, layer: int | None = None, jobs: int | None = 1) -> np.ndarray:
        """Return a copy of a layer's prototypes.

        Parameters
        ----------
        layer : int, optional
            Defaults to the finest layer.
        jobs : int or None, default 1
            Number of threads; None means all cores.

        Returns
        -------
        ndarray of shape (node_count, feature_count)
            The prototypes in row-major node order.
        """
        layer = self._resolve_layer(layer)
        return get_tile_layout(layer, self.dims).unpack(self._layers[layer], jobs)

    def assign(
        self, X: ArrayLike, jobs: int | None = None, layer: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each row's best matching unit by tree search, independently of the other rows.

        Parameters
        ----------
        X : array-like of shape (row_count, feature_count)
            NaN marks a missing value.
        jobs : int, optional
            Number of threads; all cores by default.
        layer : int, optional
            Defaults to the finest layer.

        Returns
        -------
        nodes : ndarray of shape (row_count,)
            Row-major node indices; -1 for an all-NaN row.
        errors : ndarray of shape (row_count,)
            Squared distances to the nodes over the non-missing features; NaN for an all-NaN row.
        """
        last_layer, matrix = self._resolve_layer(layer), to_float32_matrix(X, self.feature_count)
        layers = range(min(last_layer, _get_last_exhaustive_layer(self.dims)), last_layer + 1)
        with ThreadPool(jobs) as pool:
            return self._search_layers(matrix, np.zeros(len(matrix), np.int32), layers, pool)

    def find_bmus_per_layer(
        self, X: ArrayLike, last_layer: int, jobs: int | None = None
    ) -> list[np.ndarray]:
        """Find each row's BMU on layers 0 to `last_layer`.

        Near a cell boundary, a row's BMU need not be the ancestor of its BMU on a finer layer.
        """
        matrix = to_float32_matrix(X, self.feature_count)
        bmus = [np.zeros(len(matrix), np.int32)]
        with ThreadPool(jobs) as pool:
            for layer in range(1, last_layer + 1):
                bmus.append(self._search_layers(matrix, bmus[-1].copy(), [layer], pool)[0])
        return bmus[: last_layer + 1]

    def _search_layers(
        self, X: np.ndarray, bmus: np.ndarray, layers: Sequence[int], pool: ThreadPool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance `bmus` in place through `layers`; return them with the squared distances."""
        errors = np.empty(len(X), np.float32)

        def search_block(start: int, stop: int) -> None:
            block = slice(start, stop)
            for layer in layers:
                tiles, layout = self._layers[layer], get_tile_layout(layer, self.dims)
                find_bmus_in_layer(X[block], tiles, layout, bmus[block], errors[block])

        blocks_per_thread = max(1, len(X) // (_SEARCH_BLOCK_SIZE * pool.size))
        pool.run_blocks(search_block, len(X), 2048, blocks_per_thread)
        if np.isinf(errors).any():
            check_magnitudes(X)
        return bmus, errors

    def _resolve_layer(self, layer: int | None) -> int:
        if layer is not None and not 0 <= layer <= self.depth:
            raise InputError(
                f"layer={layer} is out of range: the map has layers 0 to {self.depth}."
            )
        return self.depth if layer is None else layer

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the stored form of the map; `from_arrays` is the inverse."""
        layers = {f"layer{layer}": tiles for layer, tiles in enumerate(self._layers)}
        return {"lattice": np.array([self.depth, self.dims]), **layers}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TreeMap:
        """Restore a map, validating the shapes because the search kernels have no bounds checks."""
        depth, dims = arrays["lattice"].tolist()
        stored_layers = (np.asarray(arrays[f"layer{layer}"]) for layer in range(depth + 1))
        layers = [np.require(tiles, np.float32, ["C", "W"]) for tiles in stored_layers]
        for layer, tiles in enumerate(layers):
            tile_count = max(1, (1 << dims * layer) // LANE_COUNT)
            if tiles.shape != (expected := (tile_count, layers[0].shape[1], LANE_COUNT)):
                raise InputError(
                    f"Invalid stored map: layer {layer} has shape {tiles.shape}; "
                    f"expected {expected}."
                )
        return cls(layers, dims)


def _get_last_exhaustive_layer(dims: int) -> int:
    """Return the finest layer that fits in one window, where the tree search is exact."""
    return (WINDOW_SIZE.bit_length() - 1) // dims


def train_tree(
    X: ArrayLike,
    n_layers: int,
    *,
    dims: int = 2,
    sigma: float | None = None,
    weights: ArrayLike | None = None,
    jobs: int | None = None,
    init: TreeMap | None = None,
) -> TreeMap:
    """Train a TS-SOM and return only the map. The parameters are those of `train_and_assign`."""
    return train_and_assign(
        X, n_layers, dims=dims, sigma=sigma, weights=weights, jobs=jobs, init=init
    )[0]


def train_and_assign(
    X: ArrayLike,
    n_layers: int,
    *,
    dims: int = 2,
    sigma: float | None = None,
    weights: ArrayLike | None = None,
    jobs: int | None = None,
    init: TreeMap | None = None,
    init_depth: int = 1,
) -> tuple[TreeMap, np.ndarray, np.ndarray]:
    """Train a TS-SOM and assign the rows. The result is independent of row order and of `jobs`.

    Parameters
    ----------
    X : array-like of shape (row_count, feature_count)
        NaN marks a missing value.
    n_layers : int
        Number of layers below the root.
    dims : {1, 2}, default 2
        Lattice dimensions.
    sigma : float, optional
        Width of a Gaussian neighbourhood, in nodes. By default, the four adjacent nodes have
        weight 0.5.
    weights : array-like of shape (row_count,), optional
        Sample weights. A weight of 2 is equivalent to two copies of the row.
    jobs : int, optional
        Number of threads; all cores by default.
    init : TreeMap, optional
        A map of the same features, whose layer 1 sets the orientation.
    init_depth : int, default 1
        The layers down to this one start from those of `init`, instead of from interpolation.

    Returns
    -------
    tree : TreeMap
    nodes, errors : ndarray of shape (row_count,)
        As returned by `TreeMap.assign`.
    """
    matrix = to_float32_matrix(X, init.feature_count if init else None)
    _validate_parameters(n_layers, dims, sigma)
    # Each layer takes about twice as long as the one before it.
    progress = track_progress("Training the layers", 2**n_layers, logging.DEBUG)
    with ThreadPool(jobs) as pool, progress as task:
        distinct_rows = deduplicate_rows(matrix, weights, pool.size)
        tree = _initialize_tree(matrix, distinct_rows, dims, init)
        parents = np.zeros(len(matrix), np.int32)
        for layer in range(1, n_layers + 1):
            if init and 1 < layer <= init_depth:
                tiles = get_tile_layout(layer, dims).pack(init.get_prototypes(layer))
                tree = TreeMap([*tree._layers, tiles], dims)
            elif layer > 1:
                tree = TreeMap([*tree._layers, _interpolate_next_layer(tree, pool)], dims)
            layout = get_tile_layout(layer, dims)
            train_layer(matrix, distinct_rows, parents, tree._layers[-1], layout, sigma, pool)
            if _get_last_exhaustive_layer(dims) <= layer < n_layers:
                tree._search_layers(matrix, parents, [layer], pool)
            task.completed = 2**layer
        tree = TreeMap(tree._layers[: n_layers + 1], dims)
        return tree, *tree._search_layers(matrix, parents, [tree.depth], pool)


def _validate_parameters(n_layers: object, dims: object, sigma: object) -> None:
    if not isinstance(dims, Integral) or dims not in (1, 2):
        raise InputError(f"A map has 1 or 2 dimensions; got dims={dims!r}.")
    if not isinstance(n_layers, Integral) or n_layers < 0:
        raise InputError(f"The number of layers must be a non-negative integer; got {n_layers!r}.")
    max_layers = (MAX_NODES.bit_length() - 1) // int(dims)
    if int(n_layers) > max_layers:
        raise LimitError(
            f"A map has at most {max_layers} layers ({MAX_NODES:,} nodes); got {n_layers}."
        )
    if sigma is not None and not (isinstance(sigma, Real) and 0 <= float(sigma) < np.inf):
        raise InputError(f"sigma must be a finite, non-negative number or None; got {sigma!r}.")


def _initialize_tree(
    X: np.ndarray, distinct_rows: DistinctRows, dims: int, init: TreeMap | None
) -> TreeMap:
    """Build the root and an untrained layer 1, whose x axis is the first principal axis."""
    rows, weights = distinct_rows.sample(TRAINING.pca_sample_size)
    mean, axes, deviations = compute_principal_axes(X[rows], weights, TRAINING.pca_iterations)
    if init and init.depth and init.dims == dims:
        return TreeMap.from_prototypes([mean[None], init.get_prototypes(1)], dims)
    signs = np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)] if dims == 2 else [(-1, 0), (1, 0)])
    offsets = (TRAINING.initial_spread * signs * deviations)[:, :, None] * axes
    return TreeMap.from_prototypes([mean[None], mean + offsets.sum(axis=1)], dims)


def _interpolate_next_layer(tree: TreeMap, pool: ThreadPool) -> np.ndarray:
    """Return the initial tiles of the layer below the finest one."""
    parent_slots = get_tile_layout(tree.depth, tree.dims).node_slots
    layout = get_tile_layout(tree.depth + 1, tree.dims)
    tiles = layout.allocate_tiles(tree.feature_count)

    def interpolate_block(start: int, stop: int) -> None:
        interpolate_prototypes(
            tree._layers[-1], parent_slots, layout.shape[1], layout.node_slots, start, stop, tiles
        )

    pool.run_blocks(interpolate_block, len(layout.node_slots), min_block_size=512)
    return tiles
