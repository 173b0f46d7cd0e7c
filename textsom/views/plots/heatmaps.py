"""Heatmaps of one value per node: hit counts, the U-matrix, component planes, counts by class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from textsom.analysis.formatting import format_count
from textsom.errors import InputError
from textsom.som import quality
from textsom.som.lattice import Shape
from textsom.views.plots.figure_layout import FigureLayout, with_style
from textsom.views.plots.lattice_axes import ColorScale, Lattice, plot_heatmaps

MAX_PANELS = 24


@with_style
def counts(
    nodes: ArrayLike,
    shape: Shape,
    *,
    hexagonal: bool = False,
    noun: str = "row",
    title: str = "Counts",
    numbers: bool = True,
    empty: str | None = None,
) -> FigureLayout:
    """Plot the number of rows assigned to each node (a hit histogram).

    Parameters
    ----------
    nodes : array-like of shape (row_count,)
        Each row's node, or -1 for an unassigned row.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    noun : str, default="row"
        The singular noun for a row, used in the legend and the subtitle.
    title : str, default="Counts"
        The figure's title.
    numbers : bool, default=True
        Write the count in each cell, if it fits.
    empty : str, optional
        The legend's label for a node without rows.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    hit_counts = _count_hits(grid, nodes)
    scale = ColorScale.fit(hit_counts, f"{noun.capitalize()}s on a node", low=0, is_integer=True)
    subtitle = f"{format_count(np.nansum(hit_counts), noun)} on {grid} nodes."
    empty = empty or f"no {noun}s"
    return plot_heatmaps(
        grid, [("", hit_counts)], scale, title, subtitle, empty=empty, numbers=numbers
    )


@with_style
def u_matrix(
    prototypes: ArrayLike, shape: Shape, *, hexagonal: bool = False, title: str = "U-matrix"
) -> FigureLayout:
    """Plot the U-matrix: the mean distance from each prototype to its lattice neighbours.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)
        The nodes' prototype vectors.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    title : str, default="U-matrix"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    heights = quality.u_matrix(prototypes, shape, hexagonal=hexagonal).ravel()
    scale = ColorScale.fit(heights, "Mean distance to the neighbouring nodes")
    subtitle = f"Light basins are clusters, and dark ridges part them. {grid} nodes."
    return plot_heatmaps(grid, [("", heights)], scale, title, subtitle, numbers=False)


@with_style
def plane(
    values: ArrayLike, nodes: ArrayLike, shape: Shape, *, hexagonal: bool = False, title: str = ""
) -> FigureLayout:
    """Plot a component plane: the mean of `values` over the rows of each node.

    Parameters
    ----------
    values : array-like of shape (row_count,)
        One number per row. NaN is a missing value.
    nodes : array-like of shape (row_count,)
        Each row's node, or -1 for an unassigned row.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    title : str, default=""
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    means = quality.node_means(values, _validate_rows(grid, nodes, values), shape).ravel()
    return plot_heatmaps(
        grid, [("", means)], ColorScale.fit(means, "Mean on a node"), title, f"{grid} nodes."
    )


@with_style
def counts_by_class(
    nodes: ArrayLike,
    classes: Sequence[Any] | np.ndarray,
    shape: Shape,
    *,
    hexagonal: bool = False,
    noun: str = "row",
    title: str = "Counts by class",
) -> FigureLayout:
    """Plot one hit histogram per class on a shared scale, as in Huh (2003).

    Parameters
    ----------
    nodes : array-like of shape (row_count,)
        Each row's node, or -1 for an unassigned row.
    classes : array-like of shape (row_count,)
        Each row's class. The 24 largest classes are drawn.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    noun : str, default="row"
        The singular noun for a row, used in the legend and the subtitle.
    title : str, default="Counts by class"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    names, codes = np.unique(np.asarray(classes), return_inverse=True)
    members = {
        str(names[index]): codes == index for index in select_largest_classes(np.bincount(codes))
    }
    return plot_class_counts(
        grid, _validate_rows(grid, nodes, classes), members, len(names), noun, title
    )


def plot_class_counts(
    grid: Lattice,
    nodes: np.ndarray,
    members: dict[str, np.ndarray],
    class_count: int,
    noun: str,
    title: str,
    empty: str = "none",
) -> FigureLayout:
    """Draw a hit histogram for each row mask in `members`, out of `class_count` classes."""
    planes = [(name, _count_hits(grid, nodes[mask])) for name, mask in members.items()]
    hit_counts = np.concatenate([values for _, values in planes])
    scale = ColorScale.fit(
        hit_counts, f"{noun.capitalize()}s of the class on a node", low=0, is_integer=True
    )
    subtitle = f"{grid} nodes."
    if class_count > len(planes):
        subtitle += f" The {len(planes)} largest of {class_count:,} classes."
    tallies = [f"{mask.sum():,}" for mask in members.values()]
    return plot_heatmaps(grid, planes, scale, title, subtitle, empty=empty, annotations=tallies)


def select_largest_classes(sizes: np.ndarray) -> np.ndarray:
    """Return the indices of the `MAX_PANELS` largest non-empty classes, in ascending order."""
    indices = np.sort(np.argsort(-sizes, kind="stable")[:MAX_PANELS])
    if not sizes.any():
        raise InputError(
            "No row has a class, so there is nothing to draw. Choose another variable."
        )
    return indices[sizes[indices] > 0]


def _count_hits(grid: Lattice, nodes: ArrayLike) -> np.ndarray:
    """Return the number of rows on each node, with NaN for empty nodes."""
    hit_counts = quality.hits(grid.validate_nodes(nodes), grid.shape).ravel()
    return np.where(hit_counts > 0, hit_counts, np.nan)


def _validate_rows(grid: Lattice, nodes: Any, values: Any) -> np.ndarray:
    if len(nodes) != len(values):
        raise InputError(
            f"Got {len(values):,} values for {len(nodes):,} rows in `nodes`; expected one per row."
        )
    return grid.validate_nodes(nodes)
