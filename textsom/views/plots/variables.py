"""Plots of a dataset's variables on a map: component planes, bar glyphs and counts by class."""

from collections.abc import Sequence

import numpy as np

from textsom.analysis import projection
from textsom.analysis.variables import Variable, format_date
from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.views.disclosure.policy import suppress_table
from textsom.views.plots import heatmaps
from textsom.views.plots.figure_layout import FigureLayout
from textsom.views.plots.glyphs import bar_glyphs
from textsom.views.plots.lattice_axes import MAP_SIDE_INCHES, ColorScale, Lattice, plot_heatmaps
from textsom.views.plots.topic_map import MapView
from textsom.views.templating import truncate_middle

_MAX_BARS = 24
_MAX_SUPPRESSED_PROPORTION = 0.1
"""The default layer is coarsened while suppressed cells hold more of the rows than this."""


def plot_planes(
    view: MapView, layer: int, names: Sequence[str], category: str | None
) -> FigureLayout:
    """Plot the node means of numeric variables on one scale, or the shares of categories."""
    dataset, grid = view.dataset, Lattice.from_layer(layer)
    variables = _select_variables(view, names, "plane")[: heatmaps.MAX_PANELS]
    first, weighted = variables[0], "weighted " * (dataset.weights is not None)
    if len(variables) > 1 and any(variable.kind != "number" for variable in variables):
        raise InputError("Only numeric variables can share a plot. Plot the others separately.")
    subtitle = f"{grid} nodes."
    if first.kind in ("category", "choices"):
        categories = _select_categories(view, first, category)
        values = [_compute_plane(view, layer, first, entry) for entry in categories]
        panel_names = list(map(view.policy.redact_category, categories))
        label = f"{weighted}share of the node's {dataset.noun}s".capitalize()
        scale = ColorScale.fit(np.concatenate(values), label, "{:.0%}".format, low=0)
        title = f"{first.name}: {panel_names[0]}" if len(panel_names) == 1 else first.name
        if category is None and 2 < len(first.categories) > len(panel_names):
            subtitle += f" The {len(panel_names)} commonest of {len(first.categories)} categories."
    elif category is not None:
        raise InputError(f"{first.name!r} is a {first.kind}, and has no categories.")
    else:
        panel_names = [variable.name for variable in variables]
        values = [_compute_plane(view, layer, entry, None) for entry in variables]
        label = f"{weighted}mean on a node".capitalize()
        title = ", ".join(panel_names) if len(panel_names) <= 3 else "Means"
        if first.kind == "date":
            scale = ColorScale.fit(values[0], label, format_date, is_integer=True)
        elif len(variables) > 1 or np.isnan(_compute_overall_mean(view, first)):
            scale = ColorScale.fit(np.concatenate(values), label)
        else:
            scale = ColorScale.fit(values[0], label, midpoint=_compute_overall_mean(view, first))
            subtitle += (
                f" The mean of all is {scale.format_value(_compute_overall_mean(view, first))}."
            )
    if len(variables) == 1 and first.label not in ("", first.name):
        subtitle = f"{first.label[:300].rstrip('.')}. {subtitle}".replace("?.", "?")
    named_planes = [
        (truncate_middle(name, 40), entry) for name, entry in zip(panel_names, values, strict=True)
    ]
    numbers = len(named_planes) > 1 or layer <= 2
    empty = view.empty_label if view.min_count > 1 else "no data"
    figure = plot_heatmaps(
        grid, named_planes, scale, view.format_title(title), subtitle, empty=empty, numbers=numbers
    )
    return figure if numbers else view.add_outlines(figure, layer)


def plot_glyphs(
    view: MapView,
    layer: int,
    names: Sequence[str],
    side: float = MAP_SIDE_INCHES,
    show_title: bool = True,
) -> FigureLayout:
    """Plot bar glyphs of the variables in `names`, hiding means of under `view.min_count` rows."""
    dataset, hit_counts = view.dataset, view.count_hits(layer)
    bars = [
        (variable, category)
        for variable in _select_variables(view, names, "glyphs")
        for category in _list_plane_categories(view, variable)
    ]
    subtitle = (
        f"Each square is a node, with its number of {dataset.noun}s. From left to right, its bars "
        "show the means or shares that are listed below."
    )
    if len(bars) > _MAX_BARS:
        subtitle = f"{subtitle} These are the first {_MAX_BARS} of {len(bars)}."
        bars = bars[:_MAX_BARS]
    means = np.column_stack([_compute_plane(view, layer, *bar) for bar in bars])
    extremes = zip(np.fmin.reduce(means), np.fmax.reduce(means), strict=True)
    return bar_glyphs(
        means,
        [truncate_middle(view.policy.redact_category(_format_bar_name(*bar)), 64) for bar in bars],
        Lattice.from_layer(layer).shape,
        bounds=[
            (0, 1) if category is not None else variable.bounds or value_range
            for (variable, category), value_range in zip(bars, extremes, strict=True)
        ],
        overall=[_compute_overall_mean(view, *bar) for bar in bars],
        sizes=hit_counts,
        title=view.format_title("Means by node") * show_title,
        note=subtitle * show_title,
        empty=view.empty_label,
        overall_label=view.translate("mean of all"),
        side=side,
    )


def plot_classes(view: MapView, layer: int, names: Sequence[str]) -> FigureLayout:
    """Plot hit counts by a variable's categories or distinct values; by topic without `names`."""
    if len(names) > 1:
        raise InputError(f"The kind classes takes one variable; got {len(names)}.")
    if not names:
        codes, title = view.map.topics, f"Counts by {view.noun}"
        labels: Sequence[str] = [
            f"#{index} {view.get_topic_name(index)}" for index in range(len(view.sizes))
        ]
    else:
        variable, title = view.dataset.get_variable(names[0]), f"Counts by {names[0]}"
        codes, labels = variable.values, variable.categories
        if not _is_categorical(variable):
            values = np.unique(codes[variable.answered])
            if variable.kind == "date" or len(values) > heatmaps.MAX_PANELS:
                raise InputError(f"{names[0]!r} has too many values for classes. Use --kind plane.")
            codes = np.where(variable.answered, values.searchsorted(codes), -1)
            labels = [f"{value:g}" for value in values]
    members = codes if codes.ndim == 2 else codes[:, None] == np.arange(len(labels))
    nodes, sizes = view.map.get_row_nodes(layer), members.sum(axis=0)
    visible_sizes = _hide_small_classes(view, sizes)
    class_masks: dict[str, np.ndarray] = {}
    node_counts = _count_by_node(view, layer, members)
    is_visible = ~suppress_table(node_counts, view.min_count)
    for index in heatmaps.select_largest_classes(visible_sizes):
        label = view.policy.redact_category(labels[index])
        label += f" ({len(class_masks) + 1})" * (label in class_masks)
        is_published = np.append(is_visible[:, index], True)[nodes]
        class_masks[label] = members[:, index] & is_published
    grid, noun = Lattice.from_layer(layer), view.dataset.noun
    empty = view.empty_label if view.min_count > 1 else "none"
    return heatmaps.plot_class_counts(
        grid, nodes, class_masks, int((sizes > 0).sum()), noun, view.format_title(title), empty
    )


def find_publishable_layer(view: MapView, finest: int, names: Sequence[str]) -> int:
    """Return the finest layer, down to 2 x 2, on which suppression spares most of the rows."""
    layer = view.find_populated_layer(finest, 1)
    for variable in filter(_is_categorical, map(view.dataset.get_variable, names)):
        members = _get_memberships(variable)
        while layer > 1:
            counts = _count_by_node(view, layer, members)
            hidden_count = counts[suppress_table(counts, view.min_count)].sum()
            if hidden_count <= _MAX_SUPPRESSED_PROPORTION * counts.sum():
                break
            layer -= 1
    return layer


def _get_memberships(variable: Variable) -> np.ndarray:
    return np.column_stack([variable.get_indicator(name) for name in variable.categories])


def _count_by_node(view: MapView, layer: int, members: np.ndarray) -> np.ndarray:
    """Return the counts of each column of `members`, with shape (node_count, column_count)."""
    return np.column_stack([view.map.sum_by_node(layer, column) for column in members.T])


def _hide_small_classes(view: MapView, sizes: np.ndarray) -> np.ndarray:
    """Return `sizes` with zero for the classes that the policy suppresses."""
    visible_sizes = np.where(view.policy.find_suppressed_cells(sizes), 0, sizes)
    if sizes.any() and not visible_sizes.any():
        raise InputError(
            f"No class can be drawn without revealing fewer than {view.min_count} "
            f"{view.dataset.noun}s. Choose another variable."
        )
    return visible_sizes


def _compute_plane(
    view: MapView, layer: int, variable: Variable, category: str | None
) -> np.ndarray:
    """Return the node means or shares, with NaN where they would disclose a small cell."""
    means = projection.compute_component_plane(view.dataset, view.map, variable, category, layer)
    if view.min_count <= 1:
        return means
    is_counted = variable.answered & (view.dataset.row_weights > 0)
    is_hidden = view.policy.find_suppressed_cells(view.map.sum_by_node(layer, is_counted))
    is_hidden |= view.count_hits(layer) == 0
    # A node is defined by its answers to the map's own items, so those are not further cells.
    if variable.block != view.map.name:
        inside = variable.get_indicator(category) if category is not None else None
        if inside is None and len(values := np.unique(variable.values[is_counted])) == 2:
            inside = variable.values == values[0]  # the mean of two values gives their counts
        if inside is not None:
            sides = np.column_stack([inside, ~inside]) & is_counted[:, None]
            is_hidden |= suppress_table(_count_by_node(view, layer, sides), view.min_count).any(1)
    return np.where(is_hidden, np.nan, means)


def _list_plane_categories(view: MapView, variable: Variable) -> Sequence[str | None]:
    return _select_categories(view, variable) if _is_categorical(variable) else [None]


def _select_variables(view: MapView, names: Sequence[str], kind: str) -> list[Variable]:
    """Return the named variables; by default the block's items, the scores, or numeric columns."""
    if names:
        return [view.dataset.get_variable(name) for name in names]
    variables = list(view.dataset.variables.values())
    candidates = (
        variables
        if kind == "glyphs"
        else [variable for variable in variables if variable.kind == "number"]
    )
    for predicate in (
        lambda variable: variable.role == "item" and variable.block == view.map.name,
        lambda variable: variable.role == "score",
        lambda variable: variable.role == "item",
    ):
        if matches := list(filter(predicate, candidates)):
            return matches
    if len(variables) == 1:
        return variables
    if variables and kind == "glyphs":
        return [variable for variable in variables if variable.kind == "number"] or variables[:1]
    if not variables:
        raise InputError("There is no column of numbers, dates or categories. Choose another kind.")
    choices = format_names(variable.name for variable in variables)
    raise InputError(f"Name the column to draw with --variable: {choices}.")


def _is_categorical(variable: Variable) -> bool:
    return variable.kind in ("category", "choices")


def _select_categories(
    view: MapView, variable: Variable, requested: str | None = None
) -> list[str]:
    """Return `requested`, or the largest categories; only the first of a binary variable."""
    if requested is not None:
        if requested not in variable.categories:
            raise create_unknown_name_error(
                f"category of {variable.name!r}", requested, variable.categories
            )
        return [requested]
    sizes = np.array([variable.get_indicator(category).sum() for category in variable.categories])
    if variable.block != view.map.name:
        sizes = _hide_small_classes(view, sizes)
    categories = [variable.categories[index] for index in heatmaps.select_largest_classes(sizes)]
    return categories[:1] if variable.kind == "category" and len(categories) == 2 else categories


def _compute_overall_mean(view: MapView, variable: Variable, category: str | None = None) -> float:
    return float(_compute_plane(view, 0, variable, category)[0])


def _format_bar_name(variable: Variable, category: str | None) -> str:
    if category is not None:
        return f"{variable.name}: {category}"
    return (
        variable.name
        if variable.label in ("", variable.name)
        else f"{variable.name}: {variable.label}"
    )
