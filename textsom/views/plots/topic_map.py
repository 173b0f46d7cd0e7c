"""The labelled map: topics as coloured regions, or the nodes of one layer with their keywords."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import isqrt
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.formatting import format_count
from textsom.som.lattice import find_ancestors
from textsom.views import geometry, palette
from textsom.views.disclosure.policy import DisclosurePolicy, find_suppressed_cells
from textsom.views.disclosure.redaction import Redactor
from textsom.views.plots.figure_layout import (
    FigureLayout,
    blend_with_white,
    sanitize_text,
    with_style,
)
from textsom.views.plots.label_placement import Label, draw_labels
from textsom.views.plots.lattice_axes import Lattice, create_no_data_handle
from textsom.views.templating import truncate_middle
lazy from textsom.collection.base import MappedCorpus


@dataclass(frozen=True)
class TopicMapParameters:
    """Level-of-detail thresholds. They affect only appearance, not any result."""

    max_dot_layer: int = 6
    """The finest layer on which density dots are drawn."""
    max_coarse_layer: int = 4
    """The finest layer whose cells are large enough to be labelled individually."""
    max_node_map_rows: int = 16
    """A map of at most this many rows is drawn as nodes instead of regions."""
    key_line_height: float = 0.2
    """The height of an entry in the key of broad topics, in inches."""


_PARAMETERS = TopicMapParameters()


@dataclass(eq=False)
class MapView:
    """A map with its display state: topic names, colours and the suppression threshold."""

    dataset: Dataset
    map: Map
    names: Mapping[int, str] = field(default_factory=dict)
    """User-defined topic names, by topic."""
    policy: DisclosurePolicy = field(default_factory=lambda: DisclosurePolicy(1, None))
    translate: Callable[[str], str] = str
    """Translates the legend."""

    @classmethod
    def from_source(
        cls, source: MappedCorpus, name: str | None = None, redactor: Redactor | None = None
    ) -> MapView:
        """Create the view of the map `name`, under the default policy unless `redactor` is set."""
        dataset = source.dataset
        redactor = redactor or Redactor(dataset, DisclosurePolicy.from_dataset(dataset, None))
        source_map = dataset.get_map(name)
        names = source_map.topic_tree.user_names
        return cls(
            dataset,
            redactor.redact_map(source_map),
            {topic: redactor.redact_label(topic_name) for topic, topic_name in names.items()},
            redactor.policy,
        )

    @property
    def min_count(self) -> int:
        """Nodes and topics with fewer rows are drawn as empty."""
        return self.policy.min_count

    @property
    def title(self) -> str:
        name = self.dataset.name.removesuffix(".textsom")
        if self.dataset.has_respondents:
            return self.map.title or f"{name}: {self.map.name}"
        return name

    def format_title(self, plot_name: str) -> str:
        return f"{plot_name} · {self.title}"

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.map.topics + 1, minlength=len(self.map.topic_labels) + 1)[1:]

    @cached_property
    def colors(self) -> list[str]:
        colors = palette.assign_map_colors(self.dataset, self.map)
        return [
            color if size >= self.min_count else palette.NO_DATA
            for color, size in zip(colors, self.sizes, strict=True)
        ]

    @property
    def noun(self) -> str:
        """The display noun for the map's topics."""
        return "topic" if self.map.kind == "text" else "group"

    @property
    def empty_label(self) -> str:
        label = f"no {self.dataset.noun}s" if self.min_count <= 1 else "too few to show"
        return self.translate(label)

    def get_topic_name(self, topic: int, words: int = 3) -> str:
        if self.policy.is_small(self.sizes[topic]):
            return self.empty_label
        return self.names.get(topic) or self.map.format_topic_label(topic, words)

    @cached_property
    def broad_topics(self) -> dict[int, list[int]]:
        """The drawn leaves of each broad topic that has several, or that a user has named."""
        tree, broad_topics = self.map.topic_tree, {}
        for topic in filter(tree.list_children, tree.iter_descendants()):
            leaves = [t for t in tree.list_visible_leaves(topic) if self.sizes[t] >= self.min_count]
            if len(leaves) > 1 or (leaves and topic in self.names):
                broad_topics[topic] = leaves
        return broad_topics

    def count_hits(self, layer: int) -> np.ndarray:
        """Return the row count of each node of `layer`, with zero for suppressed nodes."""
        totals = self.map.sum_by_node(layer)
        return np.where(find_suppressed_cells(totals, self.min_count), 0, totals)

    def find_populated_layer(self, finest: int, coarsest: int) -> int:
        """Return the finest layer in the range whose unsuppressed nodes hold 80% of the rows."""
        layers = range(finest, coarsest, -1)
        populated = (n for n in layers if self.count_hits(n).sum() >= 0.8 * self.sizes.sum())
        return next(populated, min(finest, coarsest))

    def add_outlines(self, figure: FigureLayout, layer: int) -> FigureLayout:
        """Add topic outlines and names to a figure whose first axes show `layer`."""
        is_fine = layer > _PARAMETERS.max_coarse_layer
        topics = geometry.compute_layer_topics(self.map, self.map.depth if is_fine else layer)
        axes, shapes = figure.axes[0], _create_outline_paths(topics, 2**layer)
        if len(shapes) > 1:
            style: dict[str, Any] = {"lw": 0.6, "alpha": 0.4} if is_fine else {"lw": 1.6}
            for shape in shapes.values():
                axes.add_patch(
                    PathPatch(shape, fill=False, ec=palette.TEXT_COLOR, clip_on=False, **style)
                )
            font_size = 7.5 if is_fine else 9
            labels = [
                Label(
                    label.x, label.y, label.max_offset, font_size, [self.get_topic_name(topic, 1)]
                )
                for topic, label in self.create_labels(axes, topics).items()
            ]
            draw_labels(axes, labels, with_background=True)
        return figure

    def create_labels(
        self, axes: Axes, topics: np.ndarray, hidden: Any = False
    ) -> dict[int, Label]:
        """Create a label for each topic in `topics` (one entry per node), largest topic first.

        A label avoids the nodes in the mask `hidden` unless its topic has no others.
        """
        side, visible_topics = isqrt(len(topics)), np.where(hidden, -1, topics)
        grid = np.where(np.isin(topics, visible_topics), visible_topics, topics)
        anchors = geometry.find_label_anchors(grid.reshape(side, side), len(self.sizes))
        widths = [
            _measure_region_width(grid.reshape(side, side), *anchor[:2]) / side
            for anchor in anchors
        ]
        anchors *= axes.get_xlim()[1] / side
        area_fractions = np.bincount(grid + 1, minlength=len(self.sizes) + 1)[1:] / len(grid)
        inches = axes.bbox.width / axes.figure.dpi
        labels = {}
        for topic in np.argsort(-self.sizes, kind="stable").tolist():
            (x, y, clearance), diameter = anchors[topic], inches * np.sqrt(area_fractions[topic])
            if self.sizes[topic] >= self.min_count and np.isfinite(x):
                font_size = float(np.clip(4.5 + 3.6 * diameter, 7, 15))
                max_width = float(np.clip(inches * widths[topic] - 0.14, 1.05, 3.2))
                footer = _format_footer(topic, self.sizes[topic])
                words = self._get_label_lines(topic)
                labels[topic] = Label(
                    x, y, clearance, font_size, words, footer, f"#{topic}", max_width
                )
        return labels

    def _get_label_lines(self, topic: int) -> list[str]:
        if topic in self.names:
            return [self.names[topic]]
        words = list(self.map.topic_labels[topic][:3])
        name = self.get_topic_name(topic)
        if not words or not name.startswith(words[0]):  # such as "miscellaneous (a, b)"
            words = [name.partition(" (")[0], *words[:2]]
        return [truncate_middle(word, 56) for word in words]


@with_style
def plot_topic_map(view: MapView, side: float = 9.0, show_title: bool = True) -> FigureLayout:
    """Plot the topics as labelled regions, on a square of at most `side` inches."""
    source_map, noun = view.map, view.dataset.noun
    if _should_draw_nodes(view):
        return plot_node_map(view, _find_coarsest_layer(view, min(source_map.layer, 3)), show_title)
    region_layer, dot_layer, layer = _select_layers(view)
    region_grid, topics = (
        Lattice.from_layer(region_layer),
        geometry.compute_layer_topics(source_map, region_layer),
    )
    empty_mask = (view.count_hits(layer) == 0) & has_dots(view)
    side = min(side, 4.5 + 0.35 * region_grid.shape[0] + 0.15 * len(view.sizes))
    topic_count = format_count(int((view.sizes > 0).sum()), view.noun)
    subtitle = f"{format_count(view.sizes.sum(), noun)} in {topic_count}."
    subtitle += " Neighbours are alike." + " Larger dots hold more." * has_dots(view)
    key_top = side + 0.3 * empty_mask.any()
    key_height = (
        _PARAMETERS.key_line_height * (len(view.broad_topics) + 1) * bool(view.broad_topics)
    )
    figure = FigureLayout.create(
        side, key_top + key_height, view.title * show_title, subtitle * show_title
    )
    axes = region_grid.add_panel(figure, side=side)
    for topic, shape in _create_outline_paths(topics, 2**region_layer).items():
        color = blend_with_white(view.colors[topic], 0.72)
        axes.add_patch(
            PathPatch(shape, facecolor=color, edgecolor="white", lw=1.6, joinstyle="round")
        )
    if has_dots(view):
        _draw_density_dots(
            Lattice.from_layer(dot_layer).add_panel(figure, side=side), view.count_hits(dot_layer)
        )
    if empty_mask.any():
        empty_grid = Lattice.from_layer(layer)
        empty_axes = empty_grid.add_panel(figure, side=side)
        empty_grid.fill_empty(empty_axes, empty_mask)
        figure.add_legend(0, side + 0.12, [create_no_data_handle()], [view.empty_label])
    label_axes = region_grid.add_panel(figure, side=side)
    if view.broad_topics:
        _draw_broad_borders(label_axes, view, topics)
        _add_broad_topic_key(figure, view, key_top + 0.12, side)
    labels = view.create_labels(
        label_axes,
        topics,
        empty_mask[find_ancestors(np.arange(len(region_grid)), region_layer, layer)],
    )
    draw_labels(label_axes, list(labels.values()))
    return figure


def _draw_broad_borders(axes: Axes, view: MapView, topics: np.ndarray) -> None:
    """Outline the roots of the topic tree. `topics` has each node's leaf."""
    roots = {leaf: t for t, leaves in reversed(view.broad_topics.items()) for leaf in leaves}
    side, edge_roots = isqrt(len(topics)), defaultdict(set)
    # The leaves' edges are reused, because the roots' own outlines would be smoothed differently.
    for leaf, loops in geometry.trace_outlines(topics.reshape(side, side)).items():
        for loop in loops:
            points = [*map(tuple, loop.round(4).tolist())]
            for edge in pairwise([*points, points[0]]):
                edge_roots[min(edge), max(edge)].add(roots.get(leaf, leaf))
    edges = [edge for edge, adjacent_roots in edge_roots.items() if len(adjacent_roots) > 1]
    color = blend_with_white(palette.TEXT_COLOR, 0.7)
    axes.add_collection(LineCollection(edges, colors=color, linewidths=1.6, capstyle="round"))


def _add_broad_topic_key(figure: FigureLayout, view: MapView, top: float, width: float) -> None:
    """List each broad topic's id, name, size and leaves."""
    for index, (topic, leaves) in enumerate(view.broad_topics.items()):
        name = view.names.get(topic) or view.map.display_names[topic]
        members = ", ".join(f"#{leaf}" for leaf in leaves)
        text = (
            f"#{topic} {truncate_middle(name, 60)} · n = {view.sizes[leaves].sum():,} · {members}"
        )
        y = top + index * _PARAMETERS.key_line_height
        figure.add_text(0, y, sanitize_text(text, int(width * 16)), va="top", fontsize=8.5)


def has_dots(view: MapView) -> bool:
    """Return whether density dots are drawn.

    They are omitted if they would straddle region borders, or if many nodes are suppressed.
    """
    region_layer, dot_layer, layer = _select_layers(view)
    if _should_draw_nodes(view) or (
        view.min_count > 1 and np.mean(view.count_hits(layer) == 0) > 0.25
    ):
        return False
    return dot_layer == region_layer or dot_layer > _PARAMETERS.max_coarse_layer


def _should_draw_nodes(view: MapView) -> bool:
    """Return whether there is only one topic or too few rows for regions to be informative."""
    return view.min_count <= 1 and (
        len(view.sizes) == 1 or view.sizes.sum() <= _PARAMETERS.max_node_map_rows
    )


def _find_coarsest_layer(view: MapView, min_layer: int) -> int:
    """Return the coarsest layer from `min_layer` on where every visible topic has a node."""
    visible_topics, source_map = np.flatnonzero(view.sizes >= view.min_count), view.map
    layers = range(min_layer, source_map.depth)
    complete_layers = (
        n
        for n in layers
        if np.isin(visible_topics, geometry.compute_layer_topics(source_map, n)).all()
    )
    return next(complete_layers, source_map.depth)


def _measure_region_width(grid: np.ndarray, x: float, y: float) -> float:
    """Return the width in nodes of the widest label centred on (`x`, `y`) within its region."""
    if np.isnan(x):
        return 0.0
    row = np.pad(grid[min(int(y), len(grid) - 1)], 1, constant_values=-2)
    outside_positions = np.flatnonzero(row != row[min(int(x), len(grid) - 1) + 1]) - 0.5
    return float(2 * np.abs(outside_positions - x).min() - 1)


def _select_layers(view: MapView) -> tuple[int, int, int]:
    """Return the layers on which regions, density dots and empty nodes are drawn."""
    source_map = view.map
    # Survey groups are assigned per row, so their regions are fragmented on the finest layer.
    region_layer = (
        source_map.depth
        if source_map.kind == "text"
        else _find_coarsest_layer(view, max(source_map.layer, 3))
    )
    dot_layer = view.find_populated_layer(min(region_layer, _PARAMETERS.max_dot_layer), 1)
    return (
        region_layer,
        dot_layer,
        dot_layer
        if dot_layer <= 2
        else min(source_map.layer, dot_layer, _PARAMETERS.max_coarse_layer),
    )


@with_style
def plot_node_map(view: MapView, layer: int, show_title: bool = True) -> FigureLayout:
    """Plot each node of `layer` in its topic's colour, with its keywords where they fit."""
    source_map, grid = view.map, Lattice.from_layer(layer)
    hit_counts, side = view.count_hits(layer), min(12.0, 4.5 + 0.8 * 2**layer)
    subtitle = f"{format_count(hit_counts.sum(), view.dataset.noun)} on {grid} nodes"
    subtitle += f", coloured by {view.noun}." if len(view.sizes) > 1 else "."
    figure = FigureLayout.create(
        side, side + 0.3 * (hit_counts == 0).any(), view.title * show_title, subtitle * show_title
    )
    axes, cell_width = grid.add_panel(figure, side=side), side / 2**layer
    topics = geometry.compute_layer_topics(source_map, layer)
    fills, is_fine = (
        [blend_with_white(view.colors[t], 0.6) for t in topics[hit_counts > 0]],
        layer > _PARAMETERS.max_coarse_layer,
    )
    grid.fill(axes, hit_counts > 0, facecolors=fills, **{"linewidth": 0} if is_fine else {})
    grid.fill_empty(axes, hit_counts == 0)
    if (hit_counts == 0).any():
        figure.add_legend(0, side + 0.12, [create_no_data_handle()], [view.empty_label])
    node_keywords = source_map.node_labels(layer) if source_map.node_labels else [()] * len(grid)
    font_size, centres = float(np.clip(7 * cell_width, 6.5, 13)), grid.centres
    nodes = [node for node in np.argsort(-hit_counts, kind="stable")[:1024] if hit_counts[node]]
    if not is_fine:  # use one font size, which fits the keywords of 75% of the nodes
        max_lengths = [max(map(len, node_keywords[node][:3]), default=1) for node in nodes] or [1]
        font_size = float(
            np.clip(150 * cell_width / np.percentile(max_lengths, 75), 7.5, max(font_size, 7.5))
        )
    labels, used_words = [], set()
    for node in nodes:
        x, y = centres[node]
        if not is_fine:
            words = node_keywords[node][: 5 if cell_width > 2 else 3]
            footer = _format_footer(topics[node] if len(view.sizes) > 1 else None, hit_counts[node])
            labels.append(Label(x, y, 0, font_size, words, footer, "", 0.9 * cell_width))
        elif unused_words := [word for word in node_keywords[node] if word not in used_words][:1]:
            used_words.add(unused_words[0])
            labels.append(Label(x, y, 0, font_size, unused_words))
    draw_labels(axes, labels)
    return figure


def _format_footer(topic: int | None, row_count: int) -> str:
    return f"n = {row_count:,}" if topic is None else f"#{topic} · n = {row_count:,}"


def _create_outline_paths(topics: np.ndarray, extent: int) -> dict[int, Path]:
    """Return each topic's outline, scaled to axes that are `extent` units wide."""
    side = isqrt(len(topics))
    return {
        topic: Path.make_compound_path(
            *(Path(np.vstack([loop, loop[:1]]) * extent / side, closed=True) for loop in loops)
        )
        for topic, loops in geometry.trace_outlines(topics.reshape(side, side)).items()
    }


def _draw_density_dots(axes: Axes, hit_counts: np.ndarray) -> None:
    """Draw a dot on each non-empty node, with area proportional to its count up to a cap."""
    grid = Lattice((isqrt(len(hit_counts)),) * 2)
    if hit_counts.any():
        fractions = np.minimum(
            1, hit_counts[hit_counts > 0] / np.percentile(hit_counts[hit_counts > 0], 98)
        )
        areas, (x, y) = (
            fractions * min(26, 0.8 * grid.measure_cell_width(axes)) ** 2,
            grid.centres[hit_counts > 0].T,
        )
        axes.scatter(x, y, s=areas, c="white", alpha=0.33, linewidths=0, rasterized=len(x) > 256)
