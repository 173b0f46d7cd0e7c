"""Lattice geometry.

Nodes are numbered in row-major order. Layer l of a TS-SOM has 2^l x 2^l nodes, or 1 x 2^l with one
lattice dimension.
"""

import numpy as np
from numpy.typing import ArrayLike

Shape = tuple[int, int]


def get_layer_shape(layer: int, dims: int = 2) -> Shape:
    """Return the number of rows and columns of `layer`."""
    return (1 << layer if dims == 2 else 1, 1 << layer)


def find_ancestors(nodes: ArrayLike, from_layer: int, to_layer: int, dims: int = 2) -> np.ndarray:
    """Map `nodes` of `from_layer` to their ancestors on `to_layer`. -1 (unassigned) stays -1."""
    if not 0 <= to_layer <= from_layer:
        raise ValueError(f"to_layer={to_layer} must be between 0 and from_layer={from_layer}.")
    nodes = np.asarray(nodes, dtype=np.int32)
    shift = from_layer - to_layer
    if dims == 1:
        return nodes >> shift
    rows, columns = nodes >> from_layer, nodes & ((1 << from_layer) - 1)
    return np.where(nodes < 0, np.int32(-1), (rows >> shift) << to_layer | columns >> shift)


def find_descendants(nodes: ArrayLike, from_layer: int, to_layer: int, dims: int = 2) -> np.ndarray:
    """Return the nodes of `to_layer` that descend from `nodes` of `from_layer`, ascending."""
    node_ancestors = find_ancestors(np.arange(1 << dims * to_layer), to_layer, from_layer, dims)
    return np.flatnonzero(np.isin(node_ancestors, nodes)).astype(np.int32)


def compute_node_positions(shape: Shape, hexagonal: bool = False) -> np.ndarray:
    """Return the (y, x) coordinates of the nodes, of shape (node_count, 2).

    Adjacent nodes are one unit apart. On a hexagonal lattice, odd rows are shifted right by 0.5.
    """
    y, x = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    if hexagonal:
        return np.column_stack([y * np.sqrt(0.75), x + 0.5 * (y % 2)])
    return np.column_stack([y, x]).astype(np.float64)


def compute_lattice_distances(
    a: ArrayLike, b: ArrayLike, shape: Shape, hexagonal: bool = False
) -> np.ndarray:
    """Compute the Euclidean lattice distance between nodes `a` and `b`, with broadcasting."""
    coordinates = compute_node_positions(shape, hexagonal)
    return np.linalg.norm(coordinates[np.asarray(a)] - coordinates[np.asarray(b)], axis=-1)


def are_adjacent(a: ArrayLike, b: ArrayLike, shape: Shape, hexagonal: bool = False) -> np.ndarray:
    """Test whether nodes `a` and `b` are equal or adjacent, diagonally too on a square lattice."""
    return compute_lattice_distances(a, b, shape, hexagonal) < 1.5


def build_neighbour_table(
    shape: Shape, diagonal: bool = False, hexagonal: bool = False
) -> np.ndarray:
    """Return each node's neighbours, of shape (node_count, degree), with -1 outside the lattice.

    The degree is 4, or 8 if `diagonal`, or 6 if `hexagonal`.
    """
    y, x = np.divmod(np.arange(shape[0] * shape[1], dtype=np.int32)[:, None], shape[1])
    if hexagonal:
        dy, dx = np.array([(-1, -1), (-1, 0), (0, -1), (0, 1), (1, -1), (1, 0)]).T
        dx = dx + (y % 2) * np.abs(dy)
    else:
        offsets = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
        dy, dx = np.array([offset for offset in offsets if diagonal or 0 in offset]).T
    y, x = y + dy, x + dx
    is_inside = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
    return np.where(is_inside, y * shape[1] + x, -1).astype(np.int32)


def list_edges(shape: Shape, diagonal: bool = False, hexagonal: bool = False) -> np.ndarray:
    """Return each pair of neighbours once, of shape (edge_count, 2), the lower node first."""
    neighbour_table = build_neighbour_table(shape, diagonal, hexagonal)
    nodes, columns = np.nonzero(neighbour_table > np.arange(len(neighbour_table))[:, None])
    return np.column_stack([nodes, neighbour_table[nodes, columns]]).astype(np.int32)
