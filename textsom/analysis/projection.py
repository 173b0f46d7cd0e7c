"""Per-node and per-topic aggregates of selections and variables."""

from typing import Any, NamedTuple

import numpy as np

from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.variables import Variable


class Projection(NamedTuple):
    """The distribution of a selection over the nodes of one layer.

    Attributes
    ----------
    counts : ndarray of shape (node_count,)
        Number of selected rows.
    totals : ndarray of shape (node_count,)
        Number of all rows.
    shares : ndarray of shape (node_count,)
        Weighted proportion of the node's rows that are selected; NaN for an empty node.
    """

    counts: np.ndarray
    totals: np.ndarray
    shares: np.ndarray


def project_selection(
    dataset: Dataset, target_map: Map, mask: np.ndarray, layer: int | None = None
) -> Projection:
    """Aggregate the row `mask` by node of `layer`."""
    counts = target_map.sum_by_node(layer, mask).astype(np.int64)
    return Projection(
        counts, target_map.sum_by_node(layer), compute_node_means(dataset, target_map, mask, layer)
    )


def compute_node_means(
    dataset: Dataset, target_map: Map, values: np.ndarray, layer: int | None = None
) -> np.ndarray:
    """Return the weighted mean of per-row `values` by node; NaN if a node has no finite value."""
    is_finite = np.isfinite(values)
    weights = dataset.row_weights * is_finite
    with np.errstate(invalid="ignore"):
        sums = target_map.sum_by_node(layer, np.where(is_finite, values, 0) * weights)
        return np.asarray(sums / target_map.sum_by_node(layer, weights))


def compute_component_plane(
    dataset: Dataset,
    target_map: Map,
    variable: Variable,
    category: str | None = None,
    layer: int | None = None,
) -> np.ndarray:
    """Compute the component plane of a variable.

    Parameters
    ----------
    dataset : Dataset
        Provides the row weights.
    target_map : Map
        The map whose nodes aggregate the rows.
    variable : Variable
        A numeric or date variable, unless `category` is set.
    category : str, optional
        Aggregate the indicator of this category.
    layer : int, optional
        Defaults to ``target_map.layer``.

    Returns
    -------
    ndarray of shape (node_count,)
        Weighted mean or proportion per node; NaN if the node has no valid value.
    """
    values = variable.values
    if category is not None:
        values = np.where(variable.answered, variable.get_indicator(category), np.nan)
    return compute_node_means(dataset, target_map, values, layer)


def compute_topic_proportions(
    dataset: Dataset, target_map: Map, inside: np.ndarray, outside: np.ndarray
) -> list[dict[str, Any]]:
    """List the topics that intersect either side, with their proportion of each side's base.

    A side's base is its rows that have a topic on `target_map`.
    """
    bin_count = len(target_map.topic_labels) + 1
    bins = (target_map.topics + 1) * 3 + inside + 2 * outside
    counts = np.bincount(bins, minlength=3 * bin_count).reshape(bin_count, 3)[1:]
    sums = np.bincount(bins, dataset.row_weights, 3 * bin_count).reshape(bin_count, 3)[1:]
    proportions = np.round(sums / np.maximum(sums.sum(axis=0), 1e-300), 10)
    return [
        {
            "topic": int(topic),
            "label": target_map.format_topic_label(topic),
            "n": int(counts[topic, 1]),
            "base": int(counts[:, 1].sum()),
            "rest_base": int(counts[:, 2].sum()),
            "share": float(proportions[topic, 1]),
            "rest_share": float(proportions[topic, 2]),
        }
        for topic in np.argsort(-proportions[:, 1], kind="stable")
        if counts[topic, 1:].any()
    ]
