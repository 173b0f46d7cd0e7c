"""Bar glyphs: a bar chart of several variables' means in each node (Lensu, section 2.7.1)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from textsom.errors import InputError, LimitError
from textsom.som.lattice import Shape
from textsom.views import palette
from textsom.views.plots.figure_layout import (
    MUTED_COLOR,
    FigureLayout,
    blend_with_white,
    measure_text_width,
    sanitize_text,
    truncate_to_width,
    with_style,
)
from textsom.views.plots.lattice_axes import MAP_SIDE_INCHES, Lattice, create_no_data_handle

_MAX_BARS = 10_000
_INSET, _MAX_BAR_HEIGHT, _MIN_BAR_HEIGHT = 0.08, 0.72, 0.03
"""As fractions of a cell. The minimum height distinguishes the lowest value from a missing one."""


@with_style
def bar_glyphs(
    means: ArrayLike,
    names: Sequence[str],
    shape: Shape,
    *,
    bounds: ArrayLike | None = None,
    overall: ArrayLike | None = None,
    sizes: ArrayLike | None = None,
    title: str = "Bar glyphs",
    note: str = "",
    empty: str = "no data",
    overall_label: str = "mean of all",
    side: float = MAP_SIDE_INCHES,
) -> FigureLayout:
    """Draw a bar chart in each node, with one bar per variable.

    Parameters
    ----------
    means : array-like of shape (node_count, variable_count)
        The bar values, such as node means or prototypes. NaN omits the bar. At most 10,000 values.
    names : sequence of str
        The variables' names, for the legend.
    shape : tuple of int
        The lattice's ``(rows, columns)``. Nodes are numbered in row-major order.
    bounds : array-like of shape (2,) or (variable_count, 2), optional
        The low and high end of each variable's bar. By default, its range in `means`.
    overall : array-like of shape (variable_count,), optional
        Each variable's overall mean, marked on its bars.
    sizes : array-like of shape (node_count,), optional
        Row counts, written in the nodes of a lattice of up to 12 nodes per side.
    title : str, default="Bar glyphs"
        The figure's title.
    note : str, default=""
        The subtitle.
    empty : str, default="no data"
        The legend text for nodes without values.
    overall_label : str, default="mean of all"
        The legend entry of `overall`.
    side : float, default=7.4
        The maximum length of the map's longer side, in inches.

    Returns
    -------
    matplotlib.figure.Figure
    """
    grid, means = Lattice(shape), np.asarray(means, float)
    if means.shape != (len(grid), len(names)) or not len(names):
        raise InputError(
            f"`means` has shape {means.shape}; expected ({len(grid)}, {len(names)}): nodes by "
            "`names`, with at least one name."
        )
    if means.size > _MAX_BARS:
        raise LimitError(
            f"{means.size:,} bars exceed the limit of {_MAX_BARS:,}. Choose a coarser layer."
        )
    extremes = np.column_stack([np.fmin.reduce(means), np.fmax.reduce(means)])
    low, high = np.broadcast_to(extremes if bounds is None else bounds, extremes.shape).T
    span, is_finite = np.where(high > low, high - low, 1), np.isfinite(means)
    colors = _select_bar_colors(len(names))
    side = min(side, 3 + 0.9 * max(shape))
    entries: list[tuple[Artist, str]] = [
        (Patch(facecolor=color), name) for color, name in zip(colors, names, strict=True)
    ]
    if overall is not None:
        entries.append((Line2D([], [], color=palette.TEXT_COLOR, linewidth=1), overall_label))
    if not is_finite.any(axis=1).all():
        entries.append((create_no_data_handle(), empty))
    figure = _create_figure_with_legend(grid.compute_size(side), entries, title, note)

    axes = grid.add_panel(figure, side=side)
    grid.fill(axes, is_finite.any(axis=1), facecolor="#F3F5F7", linewidth=2.5)
    grid.fill_empty(axes, ~is_finite.any(axis=1), linewidth=2.5)
    nodes, bars = np.nonzero(is_finite)
    step = (1 - 2 * _INSET) / max(len(names), 3)
    left = grid.centres[nodes, 0] + (bars + 0.08 - len(names) / 2) * step
    right, baseline = left + 0.84 * step, grid.centres[nodes, 1] + 0.5 - _INSET

    def compute_bar_tops(values: np.ndarray) -> np.ndarray:
        fractions = np.clip((values - low[bars]) / span[bars], 0, 1)
        return np.asarray(
            baseline - _MIN_BAR_HEIGHT - (_MAX_BAR_HEIGHT - _MIN_BAR_HEIGHT) * fractions
        )

    top = compute_bar_tops(means[is_finite])
    boxes = np.array([(left, baseline), (left, top), (right, top), (right, baseline)]).transpose(
        2, 0, 1
    )
    axes.add_collection(
        PolyCollection(list(boxes), facecolors=colors[bars], linewidth=0, gid="bars")
    )
    if overall is not None:
        y = compute_bar_tops(np.asarray(overall, float)[bars])
        ticks = np.array([(left, y), (right, y)]).transpose(2, 0, 1)
        axes.add_collection(LineCollection(list(ticks), color=palette.TEXT_COLOR, linewidth=0.7))
    if sizes is not None and max(shape) <= 12:
        for node in np.unique(nodes):
            x, y = grid.centres[node] - (0.5 - _INSET, 0.45)
            text = f"{np.asarray(sizes)[node]:,}"
            axes.text(x, y, text, size=min(9, 54 / max(shape)), color=MUTED_COLOR, va="top")
    return figure


def _select_bar_colors(count: int) -> np.ndarray:
    """Return `count` RGB colours. Every second cycle through the palette is lighter."""
    ramp = palette.CATEGORIES if count <= len(palette.CATEGORIES) else palette.TOPICS
    return np.array(
        [
            blend_with_white(ramp[index % len(ramp)], 0.5 ** (index // len(ramp) % 2))
            for index in range(count)
        ]
    )


def _create_figure_with_legend(
    map_size: np.ndarray, entries: list[tuple[Artist, str]], title: str, subtitle: str
) -> FigureLayout:
    """Create a figure for a map of `map_size` inches and a legend with as few rows as fit."""
    width, height = max(map_size[0], 4.8), map_size[1]
    widths = [
        min(measure_text_width(sanitize_text(text), 9), width - 0.55) + 0.55 for _, text in entries
    ]
    rows = next(
        rows
        for rows in range(1, len(entries) + 1)
        for columns in [np.array_split(widths, -(-len(entries) // rows))]
        if sum(map(max, columns)) <= width + 1e-6
    )
    figure = FigureLayout.create(width, height + 0.215 * rows + 0.15, title, subtitle)
    handles = [handle for handle, _ in entries]
    texts = [truncate_to_width(t, width - 0.55, 9) for _, t in entries]
    figure.add_legend(0, height + 0.2, handles, texts, ncols=-(-len(entries) // rows))
    return figure
