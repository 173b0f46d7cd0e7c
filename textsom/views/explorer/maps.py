"""Routes for maps: topics, node labels, and the per-node values that colour them."""

from functools import cache
from math import isqrt
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query

from textsom.analysis import projection
from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.variables import Variable
from textsom.errors import InputError, create_unknown_name_error
from textsom.som.quality import u_matrix
from textsom.views import geometry, palette
from textsom.views.explorer.schemas import Layer, MapName, Schema, to_json_numbers
from textsom.views.explorer.source_provider import ProviderDependency, cache_per_object

router = APIRouter(tags=["maps"])

_MAX_NODE_KEYWORDS = 3
_MAX_GLYPH_BARS = 40


class TopicSchema(Schema):
    topic: int
    label: str
    named: bool = False
    """Whether a user assigned the label."""
    keywords: list[str]
    size: int
    share: float
    """Weighted proportion of the rows that have a node."""
    color: str
    parent: int | None = None
    hidden: bool = False
    """A hidden topic has size 0."""


class RegionSchema(Schema):
    """A topic's shape. The map is the square from (0, 0) to (1, 1), and y grows downwards."""

    anchor: tuple[float, float, float] | None
    """The label position and its clearance: x, y and a radius."""
    outline: list[list[float]]
    """Closed polygons, each as interleaved x and y coordinates."""


class BroadTopicSchema(TopicSchema):
    leaves: list[int]
    """The entries of `topics` that it contains."""
    region: RegionSchema


class MapSchema(Schema):
    """The lists have one entry for each node of the finest layer, row by row."""

    name: str
    kind: str
    depth: int
    layer: int
    """The default layer, selected by minimum message length."""
    counts: list[int]
    weights: list[float | None] | None
    node_topics: list[int]
    topics: list[TopicSchema]
    """The leaves of the topic tree, indexed by id. An id that is no leaf has size 0."""
    broad_topics: list[BroadTopicSchema]
    last_edit: str | None
    """A description of the topic edit that an undo would revert."""
    regions: dict[int, list[RegionSchema]]
    """By layer and topic. A text map has only the finest layer."""


class NodeLabelsSchema(Schema):
    labels: list[list[str]]
    """Each node's top keywords."""


class ComponentPlaneSchema(Schema):
    values: list[float | None]
    """One for each node, or null where there is no data."""
    low: float
    middle: float | None
    """The mean of all rows, if the colour scale should diverge from it."""
    high: float


class CategoryProportionsSchema(Schema):
    categories: list[str]
    shares: list[list[float | None]]
    """For each category, its weighted proportion in each node."""


class GlyphBarSchema(Schema):
    name: str
    label: str
    block: str | None
    low: float
    high: float
    means: list[float | None]


class GlyphsSchema(Schema):
    items: list[GlyphBarSchema]


@router.get("/map")
def get_map(provider: ProviderDependency, map: MapName = None) -> MapSchema:
    """Get a map's topics, their outlines, and the row count of each node."""
    dataset = provider.get_source().dataset
    return _build_map_schema(dataset, dataset.get_map(map).name)


@router.get("/labels")
def get_node_labels(
    provider: ProviderDependency, map: MapName = None, layer: Layer = None
) -> NodeLabelsSchema:
    """Get the keywords of each node of a layer."""
    target_map = provider.get_source().dataset.get_map(map)
    layer = target_map.resolve_layer(layer)
    node_keywords = target_map.node_labels(layer) if target_map.node_labels else [[]] * 4**layer
    return NodeLabelsSchema(
        labels=[list(keywords[:_MAX_NODE_KEYWORDS]) for keywords in node_keywords]
    )


@router.get("/distances")
def get_u_matrix(
    provider: ProviderDependency, map: MapName = None, layer: Layer = None
) -> ComponentPlaneSchema:
    """Get the U-matrix: the distance from each node's prototype to its neighbours'."""
    target_map = provider.get_source().dataset.get_map(map)
    layer = target_map.resolve_layer(layer)
    values = np.nan_to_num(
        u_matrix(target_map.tree.get_prototypes(layer), target_map.tree.get_shape(layer))
    ).ravel()
    low, high = np.quantile(values, [0.01, 0.99])
    return ComponentPlaneSchema(values=to_json_numbers(values, 3), low=low, middle=None, high=high)


@router.get("/plane")
def get_component_plane(
    provider: ProviderDependency,
    variable: str,
    category: Annotated[
        str | None, Query(description="Required for a categorical variable.")
    ] = None,
    map: MapName = None,
    layer: Layer = None,
) -> ComponentPlaneSchema:
    """Get a variable's mean, or a category's proportion, per node. All maps share the scale."""
    dataset = provider.get_source().dataset
    target_variable = dataset.get_variable(variable)
    if target_variable.kind in ("number", "date"):
        category = None
    elif category is None or category not in target_variable.categories:
        raise create_unknown_name_error(
            f"category of {variable!r}", category or "", target_variable.categories
        )
    values = projection.compute_component_plane(
        dataset, dataset.get_map(map), target_variable, category, layer
    )
    low, middle, high = _compute_color_scale(dataset, variable, category)
    return ComponentPlaneSchema(
        values=to_json_numbers(values, 3), low=low, middle=middle, high=high
    )


@router.get("/shares")
def get_category_proportions(
    provider: ProviderDependency, variable: str, map: MapName = None, layer: Layer = None
) -> CategoryProportionsSchema:
    """Get the per-node proportions of the most frequent categories, and of the remainder."""
    dataset = provider.get_source().dataset
    target_variable, target_map = dataset.get_variable(variable), dataset.get_map(map)
    if target_variable.kind != "category":
        raise InputError(f"{variable!r} is not a single-choice categorical variable.")
    counts = np.bincount(target_variable.values + 1, minlength=len(target_variable.categories) + 1)[
        1:
    ]
    top_categories = np.sort(np.argsort(-counts, kind="stable")[: len(palette.CATEGORIES)])
    names = [target_variable.categories[index] for index in top_categories]
    columns = [
        projection.compute_component_plane(dataset, target_map, target_variable, name, layer)
        for name in names
    ]
    if other_count := len(counts) - len(names):
        names.append(f"{other_count:,} other{'s' * (other_count > 1)}")
        columns.append(np.maximum(1 - np.sum(columns, axis=0), 0))
    return CategoryProportionsSchema(
        categories=names, shares=[to_json_numbers(np.round(column, 3)) for column in columns]
    )


@router.get("/glyphs")
def get_glyphs(
    provider: ProviderDependency, map: MapName = None, layer: Layer = None
) -> GlyphsSchema:
    """Get the per-node mean of each item of a block, or of each block score."""
    dataset = provider.get_source().dataset
    target_map = dataset.get_map(map)
    bars = [
        GlyphBarSchema(
            name=variable.name,
            label=variable.label,
            block=variable.block,
            low=variable.bounds[0],
            high=variable.bounds[1],
            means=to_json_numbers(
                projection.compute_component_plane(dataset, target_map, variable, None, layer), 3
            ),
        )
        for variable in _select_glyph_variables(dataset, target_map)
        if variable.bounds
    ]
    return GlyphsSchema(items=bars)


@router.get("/associations")
def list_associations(provider: ProviderDependency) -> list[dict[str, Any]]:
    """List Cramér's V between the topics of each pair of a study's maps, in descending order."""
    return provider.get_source().associations()


def _select_glyph_variables(dataset: Dataset, target_map: Map) -> list[Variable]:
    variables = dataset.variables.values()
    scores = [v for v in variables if v.role == "score" and target_map.kind == "concluding"]
    items = [v for v in variables if v.role == "item" and v.name in target_map.trained_on]
    return (scores if len(scores) > 1 else items)[:_MAX_GLYPH_BARS]


@cache_per_object
def _build_map_schema(dataset: Dataset, name: str) -> MapSchema:
    target_map = dataset.get_map(name)
    first_layer = target_map.depth if target_map.kind == "text" else 0
    topics = _build_leaf_schemas(dataset, target_map)
    history = dataset.texts[name].corpus.manifest.topic_history if name in dataset.texts else ()
    is_weighted = dataset.weights is not None
    return MapSchema(
        name=name,
        kind=target_map.kind,
        depth=target_map.depth,
        layer=target_map.layer,
        counts=target_map.sum_by_node(target_map.depth).tolist(),
        weights=to_json_numbers(target_map.sum_by_node(target_map.depth, dataset.row_weights), 6)
        if is_weighted
        else None,
        node_topics=target_map.node_topics.tolist(),
        topics=topics,
        broad_topics=_build_broad_schemas(target_map, topics),
        last_edit=history[-1].description if history else None,
        regions={
            layer: _compute_regions(geometry.compute_layer_topics(target_map, layer), len(topics))
            for layer in range(first_layer, target_map.depth + 1)
        },
    )


def _build_leaf_schemas(dataset: Dataset, target_map: Map) -> list[TopicSchema]:
    tree, bin_count = target_map.topic_tree, len(target_map.topic_labels) + 1
    sizes = np.bincount(target_map.topics + 1, minlength=bin_count)[1:]
    weights = np.bincount(target_map.topics + 1, dataset.row_weights, bin_count)[1:]
    leaves, schemas = {*tree.leaves}, []
    for topic, color in enumerate(palette.assign_map_colors(dataset, target_map)):
        is_hidden = topic in leaves and tree.is_hidden(topic)
        schemas.append(
            TopicSchema(
                topic=topic,
                label=target_map.format_topic_label(topic),
                named=topic in tree.user_names,
                keywords=list(target_map.topic_labels[topic]),
                size=sizes[topic],
                share=round(weights[topic] / (weights.sum() or 1), 6),
                color=palette.NO_DATA if is_hidden else color,
                parent=tree[topic].parent if topic in leaves else None,
                hidden=is_hidden,
            )
        )
    return schemas


def _build_broad_schemas(target_map: Map, topics: list[TopicSchema]) -> list[BroadTopicSchema]:
    tree, schemas = target_map.topic_tree, []
    paths = {
        topic: [*reversed(tree.list_ancestors(topic)), topic] for topic in tree.iter_descendants()
    }

    @cache
    def trace_level(depth: int) -> list[RegionSchema]:
        """Trace all topics of one depth together, so that adjacent ones share their border."""
        ancestors = np.full(tree.next_id, -1)
        for leaf in tree.visible_leaves:
            ancestors[leaf] = paths[leaf][:depth][-1]
        return _compute_regions(ancestors[target_map.node_topics], tree.next_id)

    for topic in filter(tree.list_children, paths):
        leaves = tree.list_visible_leaves(topic)
        largest = max((topics[leaf] for leaf in tree.list_leaves(topic)), key=lambda t: t.size)
        schemas.append(
            BroadTopicSchema(
                topic=topic,
                label=target_map.format_topic_label(topic),
                named=topic in tree.user_names,
                keywords=tree.collect_keywords(topic, target_map.topic_labels),
                size=sum(topics[leaf].size for leaf in leaves),
                share=round(sum(topics[leaf].share for leaf in leaves), 6),
                color=largest.color,
                parent=tree[topic].parent,
                hidden=tree.is_hidden(topic),
                leaves=leaves,
                region=trace_level(len(paths[topic]))[topic],
            )
        )
    return schemas


def _compute_regions(node_topics: np.ndarray, topic_count: int) -> list[RegionSchema]:
    side = isqrt(len(node_topics))
    grid = node_topics.reshape(side, side)
    outlines = geometry.trace_outlines(grid)
    return [
        RegionSchema(
            anchor=None if np.isnan(anchor[0]) else (anchor / side).round(4).tolist(),
            outline=[
                (polygon / side).round(4).ravel().tolist() for polygon in outlines.get(topic, [])
            ],
        )
        for topic, anchor in enumerate(geometry.find_label_anchors(grid, topic_count))
    ]


@cache_per_object
def _compute_color_scale(
    dataset: Dataset, name: str, category: str | None
) -> tuple[float, float | None, float]:
    """Return the low, middle and high values of a colour scale; middle is None if sequential.

    The scale covers the node means of 95% of rows. Its half-width is at least 0.75 standard
    deviations, so that sampling noise gets little contrast.
    """
    variable = dataset.get_variable(name)
    is_valid = variable.answered & (dataset.row_weights > 0)
    if not is_valid.any():
        return 0.0, None, 1.0
    values = (variable.values if category is None else variable.get_indicator(category))[
        is_valid
    ] * 1.0
    middle = float(np.average(values, weights=dataset.row_weights[is_valid]))
    row_node_means = [
        np.append(
            projection.compute_component_plane(dataset, target_map, variable, category), middle
        )[target_map.get_row_nodes()]
        for target_map in dataset.maps.values()
    ]
    half_width = max(
        0.75 * values.std(), *(np.nanquantile(abs(m - middle), 0.95) for m in row_node_means)
    )
    if (
        half_width > 0
        and values.min() <= middle - half_width
        and middle + half_width <= values.max()
    ):
        return middle - half_width, middle, middle + half_width
    high = max(middle + half_width, *(np.nanquantile(means, 0.99) for means in row_node_means))
    return max(values.min(), middle - half_width), None, min(values.max(), high)
