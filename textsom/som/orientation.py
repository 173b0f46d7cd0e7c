"""Alignment of a retrained map with its predecessor, by a warm start or by a lattice symmetry."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import sparse

from textsom.som.lattice import compute_node_positions, find_ancestors, get_layer_shape
from textsom.som.tree import TreeMap


def build_initial_tree(X: np.ndarray, old_nodes: np.ndarray, old_depth: int, depth: int) -> TreeMap:
    """Return a map with the previous layout in the vector space of `X`.

    Each prototype is the mean of the node's previous rows, and of the overall mean as one more.

    Parameters
    ----------
    X : ndarray of shape (row_count, feature_count), dtype float32
    old_nodes : ndarray of shape (row_count,)
        The rows' finest nodes on the previous two-dimensional map; -1 if unassigned.
    old_depth, depth : int
        The depths of the previous map and of the result, which must not be deeper.

    Returns
    -------
    TreeMap
    """
    rows, mean, layers = np.flatnonzero(old_nodes >= 0), X.mean(axis=0), []
    for layer in range(depth + 1):
        nodes = find_ancestors(old_nodes[rows], old_depth, layer)
        entries = np.ones(len(rows), np.float32), (nodes, rows)
        members = sparse.csr_array(entries, (4**layer, len(X)))
        layers.append((members @ X + mean) / (members.sum(axis=1)[:, None] + 1))
    return TreeMap.from_prototypes(layers)


def align_orientation(
    tree: TreeMap, nodes: ArrayLike, old_nodes: ArrayLike, old_depth: int
) -> TreeMap:
    """Rotate or reflect `tree` so that rows are as close as possible to their previous positions.

    The two maps need not share a vector space. The rows must be reassigned afterwards.

    Parameters
    ----------
    tree : TreeMap
    nodes, old_nodes : array-like of shape (row_count,)
        The same rows' finest nodes on `tree` and on the previous map; -1 if unassigned.
    old_depth : int
        Depth of the previous map.

    Returns
    -------
    TreeMap
    """
    new_bmus, old_bmus = np.asarray(nodes), np.asarray(old_nodes)
    is_on_both = (new_bmus >= 0) & (old_bmus >= 0)
    if not is_on_both.any():
        return tree
    new_positions = compute_node_positions(tree.get_shape())[new_bmus[is_on_both]]
    old_positions = compute_node_positions(get_layer_shape(old_depth, tree.dims))[
        old_bmus[is_on_both]
    ]
    covariance = np.einsum(
        "na,nb->ab",
        new_positions - new_positions.mean(axis=0),
        old_positions - old_positions.mean(axis=0),
    )

    def score_symmetry(symmetry: tuple[bool, int, int]) -> float:
        transpose, y_sign, x_sign = symmetry
        return y_sign * covariance[int(transpose), 0] + x_sign * covariance[1 - transpose, 1]

    transpose_options = (False, True) if tree.dims == 2 else (False,)
    transpose, y_sign, x_sign = max(
        product(transpose_options, (1, -1), (1, -1)), key=score_symmetry
    )
    layers = []
    for layer in range(tree.depth + 1):
        grid = tree.get_prototypes(layer).reshape(*tree.get_shape(layer), -1)
        grid = grid.swapaxes(0, 1) if transpose else grid
        layers.append(grid[::y_sign, ::x_sign].reshape(-1, tree.feature_count))
    return TreeMap.from_prototypes(layers, tree.dims)
