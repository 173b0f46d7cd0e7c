"""Dispatch from a plot kind's name to the function that draws it for a collection or a study."""

from collections.abc import Sequence

import numpy as np

from textsom.errors import InputError, LimitError, create_unknown_name_error
from textsom.views import geometry
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.disclosure.redaction import Redactor
from textsom.views.plots import heatmaps, model_selection, projections, variables
from textsom.views.plots.figure_layout import FigureLayout, with_style
from textsom.views.plots.lattice_axes import Lattice
from textsom.views.plots.topic_map import MapView, plot_node_map, plot_topic_map
from textsom.views.training_data import sample_training_rows
lazy from textsom.collection.base import MappedCorpus
lazy from textsom.som.validity import propose_layers, rank_maps

KINDS = (
    *("map", "counts", "u-matrix", "plane", "glyphs", "classes"),
    *("sammon", "pca", "message-length", "validity"),
)
_RESPONSE_KINDS = ("counts", "plane", "glyphs", "classes")
"""The kinds that show statistics of each node's rows, and not the prototypes."""
_LAYER_LIMITS = {"glyphs": (3, 5), "sammon": (4, 5), "pca": (4, 7), "classes": (5, 7)}
"""For each kind, the finest layer chosen by default and the finest layer that can be requested."""
_DEFAULT_LAYER_LIMITS = (7, 8)
_VALIDITY_SAMPLE_SIZE = 3_000


@with_style
def plot(
    source: MappedCorpus,
    kind: str | None = None,
    *,
    map: str | None = None,
    layer: int | None = None,
    variable: str | Sequence[str] = (),
    category: str | None = None,
    title: str | None = None,
    smallest: int | None = None,
) -> FigureLayout:
    """Plot a map of a collection or a study.

    Parameters
    ----------
    source : Collection or Study
        The data to plot.
    kind : str, optional
        One of `KINDS`. By default "plane" if `variable` is given, and otherwise "map".
    map : str, optional
        The name of one of a study's maps. By default, the main map.
    layer : int, optional
        Draw the layer of ``2**layer`` by ``2**layer`` nodes. By default it is chosen from the
        numbers of rows and topics. For "map", a layer shows each node's keywords instead of topics.
    variable : str or sequence of str, default=()
        The variables to draw, for "plane", "glyphs" and "classes".
    category : str, optional
        The one category of `variable` whose share is drawn, for "plane".
    title : str, optional
        Replaces the default title.
    smallest : int, optional
        Nodes, topics and cells with fewer rows are suppressed. The default is 1 for a collection.
        For a study, the default and the minimum are 5.

    Returns
    -------
    matplotlib.figure.Figure
    """
    names = [variable] if isinstance(variable, str) else list(variable)
    kind = kind or ("plane" if names else "map")
    if kind not in KINDS:
        raise create_unknown_name_error("kind of plot", kind, KINDS)
    if names and kind not in ("plane", "glyphs", "classes"):
        raise InputError(
            f"`variable` applies only to the kinds plane, glyphs and classes; got kind {kind!r}."
        )
    if category is not None and kind != "plane":
        raise InputError(f"`category` applies only to the kind plane; got kind {kind!r}.")
    policy = DisclosurePolicy.from_dataset(source.dataset, smallest)
    view = MapView.from_source(source, map, Redactor(source.dataset, policy))
    if policy.is_small(view.sizes.sum()):
        raise InputError(
            f"The map {view.map.name!r} has fewer than {policy.min_count} {source.dataset.noun}s, "
            "which is the minimum cell size of a plot."
        )
    if kind == "map" and layer is None:
        figure = plot_topic_map(view)
    elif kind in ("message-length", "validity"):
        figure = _plot_model_selection(source, view, kind)
    else:
        selected_layer = _select_layer(view, kind, layer)
        if layer is None and policy.min_count > 1 and kind in _RESPONSE_KINDS:
            selected_layer = variables.find_publishable_layer(view, selected_layer, names)
        figure = _plot_layer(view, kind, selected_layer, names, category)
    if title is not None:
        figure.set_title(title)
    return figure


def _select_layer(view: MapView, kind: str, requested_layer: int | None) -> int:
    """Validate `requested_layer`, or choose the default layer.

    The default is refined while it has at least 8 rows per node and at most 40 nodes per topic.
    """
    max_default_layer, max_layer = _LAYER_LIMITS.get(kind, _DEFAULT_LAYER_LIMITS)
    layer = view.map.resolve_layer(requested_layer)
    if requested_layer is None:
        while layer < view.map.depth and 4 ** (layer + 1) <= min(
            len(view.dataset) / 8, 40 * len(view.sizes)
        ):
            layer += 1
        return min(layer, max_default_layer)
    if layer > max_layer:
        raise LimitError(f"This plot can show layers up to {max_layer}, not {layer}.")
    return layer


def _plot_layer(
    view: MapView, kind: str, layer: int, names: list[str], category: str | None
) -> FigureLayout:
    source_map, shape = view.map, Lattice.from_layer(layer).shape
    if kind == "map":
        return plot_node_map(view, layer)
    if kind == "plane":
        return variables.plot_planes(view, layer, names, category)
    if kind == "glyphs":
        return variables.plot_glyphs(view, layer, names)
    if kind == "classes":
        return variables.plot_classes(view, layer, names)
    if kind == "counts":
        noun, title = view.dataset.noun, view.format_title("Counts")
        numbers = layer <= 3
        nodes = np.repeat(np.arange(4**layer), view.count_hits(layer))
        figure = heatmaps.counts(
            nodes, shape, noun=noun, title=title, numbers=numbers, empty=view.empty_label
        )
        return figure if numbers else view.add_outlines(figure, layer)
    prototypes = source_map.tree.get_prototypes(layer)
    if kind == "u-matrix":
        return view.add_outlines(
            heatmaps.u_matrix(prototypes, shape, title=view.format_title("U-matrix")), layer
        )
    topics = geometry.compute_layer_topics(source_map, layer)
    draw = projections.sammon if kind == "sammon" else projections.principal_components
    return draw(
        prototypes,
        shape,
        sizes=view.count_hits(layer),
        colors=[view.colors[topic] for topic in topics],
        names=[view.get_topic_name(topic, 1) for topic in topics],
        title=view.format_title("Sammon's mapping" if kind == "sammon" else "Principal components"),
    )


def _plot_model_selection(source: MappedCorpus, view: MapView, kind: str) -> FigureLayout:
    source_map = view.map
    if kind == "message-length":
        if source_map.choice is None:
            raise InputError(f"The map {source_map.name!r} has no message lengths.")
        return model_selection.message_length(
            source_map.choice, title=view.format_title("Message length")
        )
    rows = sample_training_rows(source, source_map, _VALIDITY_SAMPLE_SIZE)[0]
    results = rank_maps(rows, propose_layers(source_map.layer, source_map.depth), repeats=3)
    return model_selection.validity(results, title=view.format_title("Lack of fit"))
