"""Drawing a SOM lattice as coloured cells.

On a rectangular lattice, node (row, column) is the unit square at x = column, y = row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from textsom.errors import InputError
from textsom.som import lattice
from textsom.views import palette
from textsom.views.plots.figure_layout import (
    MUTED_COLOR,
    FigureLayout,
    measure_text_width,
    truncate_to_width,
)

MAP_SIDE_INCHES = 7.4
"""The default length of a map's longer side, in inches."""
_NO_DATA_STYLE: dict[str, Any] = {
    "facecolor": palette.NO_DATA,
    "hatch": "////",
    "hatchcolor": "#C3C8D0",
}


@dataclass(frozen=True)
class Lattice:
    """The geometry of a lattice's cells, in data coordinates."""

    shape: tuple[int, int]
    hexagonal: bool = False

    @classmethod
    def from_layer(cls, layer: int) -> Lattice:
        return cls(lattice.get_layer_shape(layer))

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def __str__(self) -> str:
        return f"{self.shape[0]} × {self.shape[1]}"

    @property
    def centres(self) -> np.ndarray:
        top = 3**-0.5 if self.hexagonal else 0.5
        return lattice.compute_node_positions(self.shape, self.hexagonal)[:, ::-1] + (0.5, top)

    @property
    def corners(self) -> np.ndarray:
        """Cell vertices, of shape (node_count, corner_count, 2)."""
        sides, radius = (6, 3**-0.5) if self.hexagonal else (4, 2**-0.5)
        angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        return self.centres[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])

    @property
    def extent(self) -> np.ndarray:
        return self.corners.max(axis=(0, 1))

    def compute_size(self, side: float = MAP_SIDE_INCHES) -> np.ndarray:
        """Return the width and height in inches of a drawing whose longer side is `side`."""
        return self.extent * side / self.extent.max()

    def validate_nodes(self, nodes: Any) -> np.ndarray:
        """Return `nodes` as an array; raise InputError if one is outside the lattice."""
        nodes = np.asarray(nodes)
        if nodes.max(initial=0) >= len(self):
            raise InputError(f"A map of {self} nodes has no node {nodes.max()}. Check the shape.")
        return nodes

    def add_panel(
        self, figure: FigureLayout, x: float = 0, y: float = 0, side: float = MAP_SIDE_INCHES
    ) -> Axes:
        axes, (width, height) = figure.add_panel(x, y, *self.compute_size(side)), self.extent
        axes.set(xlim=(0, width), ylim=(height, 0))
        axes.set_axis_off()
        return axes

    def fill(self, axes: Axes, mask: np.ndarray, **style: Any) -> None:
        """Draw the cells in `mask`. Small cells are rasterized, also in vector formats."""
        cell_width = self.measure_cell_width(axes)
        is_small = cell_width < 12
        edges = {"edgecolor": "white", "linewidth": 0 if is_small else min(1.5, cell_width / 32)}
        if mask.any():
            style = edges | {"antialiased": not is_small, "rasterized": is_small} | style
            axes.add_collection(PolyCollection(list(self.corners[mask]), **style), autolim=False)

    def fill_empty(self, axes: Axes, mask: np.ndarray, **style: Any) -> None:
        """Draw the cells in `mask` in grey, hatched if they are large enough."""
        base_style = (
            _NO_DATA_STYLE
            if self.measure_cell_width(axes) >= 24
            else {"facecolor": palette.NO_DATA}
        )
        self.fill(axes, mask, gid="no-data", **base_style | style)

    def measure_cell_width(self, axes: Axes) -> float:
        """Return the width of a cell in points."""
        return float(72 * axes.bbox.width / axes.figure.dpi / self.extent[0])


@dataclass(frozen=True)
class ColorScale:
    """A mapping from values to colours and to formatted text."""

    label: str
    colors: ScalarMappable
    format_value: Callable[[float], str]
    is_integer: bool = False
    extend: Any = "neither"

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        label: str,
        format_value: Callable[[float], str] | None = None,
        *,
        low: float | None = None,
        midpoint: float | None = None,
        is_integer: bool = False,
    ) -> ColorScale:
        """Fit a sequential scale to `values`, or a diverging one around `midpoint`.

        With over 100 values, the limits are the 1st and 99th percentiles, so that outliers do not
        compress the range. `low` overrides the lower limit.
        """
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        tail_percent = 1 if len(finite) > 100 else 0
        vmin, vmax = np.percentile(finite, [tail_percent, 100 - tail_percent])
        if vmin == vmax:
            vmin, vmax = finite.min(), finite.max()
        vmin = vmin if low is None else low
        if midpoint is not None:
            half_range = max(vmax - midpoint, midpoint - vmin) or 1
            vmin, vmax = midpoint - half_range, midpoint + half_range
        vmax = vmax if vmax > vmin else vmin + 1
        ramp = palette.SEQUENTIAL if midpoint is None else palette.DIVERGING
        colors = ScalarMappable(Normalize(vmin, vmax), LinearSegmentedColormap.from_list("", ramp))
        extend = ("neither", "min", "max", "both")[
            (finite.min() < vmin) + 2 * (finite.max() > vmax)
        ]
        decimals = (
            0 if is_integer else int(np.clip(1 - np.floor(np.log10((vmax - vmin) / 2)), 0, 8))
        )
        return cls(label, colors, format_value or f"{{:,.{decimals}f}}".format, is_integer, extend)

    def draw_cells(
        self, axes: Axes, grid: Lattice, values: np.ndarray, numbers: bool = True
    ) -> None:
        """Colour the cells by `values` (NaN is no data), with numbers where they fit."""
        is_finite = np.isfinite(values)
        colors = self.colors.to_rgba(values[is_finite])
        grid.fill(axes, is_finite, facecolors=colors, gid="nodes")
        grid.fill_empty(axes, ~is_finite)
        if not numbers or not is_finite.any() or max(grid.shape) > 20:
            return
        texts = [self.format_value(value) for value in values[is_finite]]
        cell_width = grid.measure_cell_width(axes)
        size = min(11, 0.55 * cell_width, 1.3 * cell_width / max(map(len, texts)))
        dark_mask = colors[:, :3] @ (0.3, 0.59, 0.11) < 0.5
        for (x, y), text, is_dark in zip(grid.centres[is_finite], texts, dark_mask, strict=True):
            if size >= 5.5:
                color = "white" if is_dark else palette.TEXT_COLOR
                axes.text(x, y, text, size=size, color=color, ha="center", va="center_baseline")

    def add_colorbar(self, figure: FigureLayout, y: float, empty_label: str | None) -> None:
        """Add a colour bar at `y`, and a no-data legend if `empty_label` is given."""
        figure.add_text(0, y + 0.3, truncate_to_width(self.label, 4.5, 9), color=MUTED_COLOR)
        low, high = self.colors.get_clim()
        ticks: Any = MaxNLocator(
            6 if len(self.format_value(high)) > 4 else 8,
            integer=self.is_integer,
            steps=[1, 2, 5, 10],
        )
        if len(self.format_value(high)) > 6:  # such as dates
            ticks = low + (high - low) * np.array([0.13, 0.5, 0.87])
        bar = figure.colorbar(
            self.colors,
            figure.add_panel(0, y + 0.38, 3.2, 0.14),
            orientation="horizontal",
            extend=self.extend,
            ticks=ticks,
            format=FuncFormatter(lambda value, _: self.format_value(value)),
        )
        bar.outline.set_visible(False)
        if empty_label:
            figure.add_legend(3.65, y + 0.37, [create_no_data_handle()], [empty_label])


COLORBAR_HEIGHT = 0.7


def create_no_data_handle() -> Patch:
    return Patch(linewidth=0, **_NO_DATA_STYLE)


def plot_heatmaps(
    grid: Lattice,
    planes: Sequence[tuple[str, np.ndarray]],
    scale: ColorScale,
    title: str,
    subtitle: str,
    *,
    empty: str = "no data",
    numbers: bool = True,
    annotations: Sequence[str] = (),
) -> FigureLayout:
    """Draw small multiples: one heatmap per (name, values) in `planes`, on a shared scale.

    The heatmaps are the figure's first axes. `annotations` are right-aligned beside the names.
    """
    count, gap = len(planes), 0.25
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
    if grid.shape[1] >= 3 * grid.shape[0]:
        columns = 1
    width = MAP_SIDE_INCHES if columns == 1 else (9.4 - gap * (columns - 1)) / columns
    side = min(
        MAP_SIDE_INCHES, width * grid.extent.max() / grid.extent[0], 1.1 * max(grid.shape) + 3
    )
    (width, height), heading_height = grid.compute_size(side), 0.3 * (count > 1)
    body_height = -(-count // columns) * (height + heading_height + gap) - gap
    figure = FigureLayout.create(
        max(5.4, columns * (width + gap) - gap), body_height + COLORBAR_HEIGHT, title, subtitle
    )
    for index, (name, values) in enumerate(planes):
        x = index % columns * (width + gap)
        y = index // columns * (height + heading_height + gap) + heading_height
        scale.draw_cells(grid.add_panel(figure, x, y, side), grid, values, numbers)
        if heading_height:
            annotation = annotations[index] if annotations else ""
            name_width = width - measure_text_width(f" {annotation}", 8.5)
            figure.add_text(x, y - 0.09, truncate_to_width(name, name_width, 8.5), size=8.5)
            figure.add_text(
                x + width, y - 0.09, annotation, size=8.5, color=MUTED_COLOR, ha="right"
            )
    has_empty = any(np.isnan(values).any() for _, values in planes)
    scale.add_colorbar(figure, body_height, empty if has_empty else None)
    return figure
