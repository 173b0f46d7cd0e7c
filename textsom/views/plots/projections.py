"""2-D projections of the prototypes, with lattice edges that reveal folds and gaps in the map."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from textsom.errors import InputError
from textsom.som import lattice, projections
from textsom.views import palette
from textsom.views.plots.figure_layout import FigureLayout, with_style
from textsom.views.plots.label_placement import Label, draw_labels
from textsom.views.plots.lattice_axes import MAP_SIDE_INCHES, Lattice


def sammon(
    prototypes: ArrayLike,
    shape: lattice.Shape,
    *,
    hexagonal: bool = False,
    sizes: ArrayLike | None = None,
    colors: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    title: str = "Sammon's mapping",
) -> FigureLayout:
    """Plot the prototypes with Sammon's mapping, which best preserves small distances.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)
        The nodes' prototype vectors.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    sizes : array-like of shape (node_count,), optional
        Row counts, which set the marker areas. An empty node is drawn as a ring.
    colors : sequence of str, optional
        One colour per node.
    names : sequence of str, optional
        One label per node. Each distinct label is drawn once.
    title : str, default="Sammon's mapping"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    return _plot_projection(projections.sammon, prototypes, grid, sizes, colors, names, title)


def principal_components(
    prototypes: ArrayLike,
    shape: lattice.Shape,
    *,
    hexagonal: bool = False,
    sizes: ArrayLike | None = None,
    colors: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    title: str = "Principal components",
) -> FigureLayout:
    """Plot the prototypes on their first two principal components.

    Parameters
    ----------
    prototypes : array-like of shape (node_count, feature_count)
        The nodes' prototype vectors.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    hexagonal : bool, default=False
        Draw a hexagonal lattice instead of a rectangular one.
    sizes : array-like of shape (node_count,), optional
        Row counts, which set the marker areas. An empty node is drawn as a ring.
    colors : sequence of str, optional
        One colour per node.
    names : sequence of str, optional
        One label per node. Each distinct label is drawn once.
    title : str, default="Principal components"
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid = Lattice(shape, hexagonal)
    return _plot_projection(
        projections.principal_components, prototypes, grid, sizes, colors, names, title
    )


@with_style
def _plot_projection(
    project: Callable[[ArrayLike], np.ndarray],
    prototypes: ArrayLike,
    grid: Lattice,
    sizes: ArrayLike | None,
    colors: Sequence[str] | None,
    names: Sequence[str] | None,
    title: str,
) -> FigureLayout:
    if len(np.asarray(prototypes)) != len(grid):
        raise InputError(
            f"Got {len(np.asarray(prototypes)):,} prototypes for {grid} nodes; expected one each."
        )
    points = project(prototypes)
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    points *= (MAP_SIDE_INCHES - 1) / (2 * np.abs(points).max() or 1)
    height = max(1.5, float(np.ptp(points[:, 1])) + 0.8)
    points += (MAP_SIDE_INCHES / 2, height / 2)
    subtitle = f"Each dot is one of {grid} nodes, and lines join neighbours. Near dots are alike."
    hit_counts = np.ones(len(grid)) if sizes is None else np.asarray(sizes, float).ravel()
    if sizes is not None:
        subtitle += " Larger dots hold more." + " A ring is an empty node." * (not hit_counts.all())
    figure = FigureLayout.create(MAP_SIDE_INCHES, height, title, subtitle)
    axes = figure.add_panel(0, 0, MAP_SIDE_INCHES, height)
    axes.set(xlim=(0, MAP_SIDE_INCHES), ylim=(height, 0))
    axes.set_axis_off()
    edges = points[lattice.list_edges(grid.shape, hexagonal=grid.hexagonal)]
    axes.add_collection(LineCollection(list(edges), color="#B9BFC8", linewidth=0.5, zorder=1))
    fills = np.where(hit_counts > 0, np.array(colors or [palette.CATEGORIES[0]]), "white")
    mean_area = min(120, 16_000 / len(grid))
    areas = np.clip(
        mean_area * hit_counts / (hit_counts[hit_counts > 0].mean() if hit_counts.any() else 1),
        8,
        900,
    )
    edge_colors, (x, y) = np.where(hit_counts > 0, "white", palette.OTHER).tolist(), points.T
    axes.scatter(x, y, s=areas, c=fills, edgecolors=edge_colors, linewidths=0.6, zorder=2)
    if names is not None:
        draw_labels(axes, _create_labels(points, np.array(names), hit_counts), with_background=True)
    return figure


def _create_labels(points: np.ndarray, names: np.ndarray, hit_counts: np.ndarray) -> list[Label]:
    """Anchor each distinct name at the node nearest to the weighted centroid of its nodes."""
    labels = []
    for name in sorted(
        {*names[hit_counts > 0]} - {""}, key=lambda n: (-hit_counts[names == n].sum(), n)
    ):
        mask = (names == name) & (hit_counts > 0)
        centroid = np.average(points[mask], axis=0, weights=hit_counts[mask])
        x, y = points[mask][((points[mask] - centroid) ** 2).sum(axis=1).argmin()]
        labels.append(Label(x, y - 0.19, 0.5, 8, [name]))
    return labels
