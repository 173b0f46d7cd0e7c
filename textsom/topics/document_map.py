"""The document map: a TS-SOM of document vectors, its display layer and its topics."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from textsom.errors import InputError, LimitError
from textsom.kernels.threads import run_concurrently
from textsom.som.message_length import LayerChoice, choose_layer
from textsom.som.orientation import align_orientation, build_initial_tree
from textsom.som.tree import TreeMap, train_and_assign
from textsom.storage.schema import from_arrays, to_arrays
from textsom.topics.clustering import RegionModel, fit_region_model

MAX_MAP_SAMPLE_SIZE = 200_000
"""The number of documents that suffices for `fit_document_map`; callers sample down to it."""


@dataclass(frozen=True)
class LayerParameters:
    """Constants that set the depth of a document map and the roles of its layers.

    They are empirical; benchmarks/topics.py measures the resulting topics.

    Attributes
    ----------
    max_documents_per_node : int
        The default finest layer is the first with at most this many documents per node.
    min_samples_per_node : int
        A layer that is only needed for unsampled documents must have more training documents per
        node than this.
    small_map_depth, small_map_nodes_per_document : int
        A small collection gets this many nodes per document, up to `small_map_depth`, so that
        dissimilar documents need not share a node.
    min_documents_per_error_node : int
        Errors are measured on the finest layer with more training documents per node than this.
        Finer layers overfit, so new documents would always appear to have drifted.
    warm_start_depth : int
        A warm start covers at most this many layers, and never the finest, so that new subjects
        get nodes of their own.
    min_display_nodes, display_nodes_per_topic : int
        Lower bounds on the size of the display layer. Message length alone selects too coarse a
        layer, because a 128-dimensional prototype takes many documents to amortise.
    """

    max_documents_per_node: int = 8
    min_samples_per_node: int = 2
    small_map_depth: int = 3
    small_map_nodes_per_document: int = 2
    min_documents_per_error_node: int = 32
    warm_start_depth: int = 3
    min_display_nodes: int = 16
    display_nodes_per_topic: int = 2


LAYERS = LayerParameters()
_ALWAYS_ALLOWED_DEPTH = 6


@dataclass(frozen=True)
class DocumentMap:
    """A fitted document map.

    Attributes
    ----------
    tree : TreeMap
    choice : LayerChoice
        The display layer and the message lengths.
    regions : RegionModel
        The model from which other topic counts are cut.
    node_topics : ndarray of shape (node_count,)
        The default topic of each finest node. Topic 0 had the most training documents.
    error_layer : int
        The layer on which quantisation errors are measured.
    baseline_error : float
        Mean error of the training documents. A much higher error on new documents indicates drift.
    """

    tree: TreeMap
    layer_choice: LayerChoice
    regions: RegionModel
    node_topics: np.ndarray
    error_layer: int
    baseline_error: float

    @property
    def layer(self) -> int:
        """The display layer: the shortest message's, or a finer one if the topics need it."""
        return self.layer_choice.layer

    @cached_property
    def topic_count(self) -> int:
        return int(self.node_topics.max()) + 1

    def cut(self, count: int | None = None) -> np.ndarray:
        """Partition the finest layer into connected topics.

        Parameters
        ----------
        count : int, optional
            Number of topics, capped at the number of occupied nodes. Defaults to `topic_count`.

        Returns
        -------
        ndarray of shape (node_count,)
            Each node's topic.
        """
        if count is None or count == self.topic_count:
            return self.node_topics
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"The number of topics must be a positive integer; got {count!r}.")
        return self.regions.cut(int(count))

    def assign_nodes(
        self, vectors: np.ndarray, jobs: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Assign document vectors to nodes.

        Parameters
        ----------
        vectors : ndarray of shape (document_count, feature_count)
        jobs : int, optional
            Number of threads; all cores by default.

        Returns
        -------
        nodes, errors : ndarray of shape (document_count,)
            The best matching unit on the finest layer, and the squared distance to the one on
            `error_layer`; -1 and NaN for a zero vector.
        """
        nodes = self.tree.assign(vectors, jobs)[0]
        errors = self.tree.assign(vectors, jobs, self.error_layer)[1]
        is_zero = ~np.any(vectors, axis=1)
        nodes[is_zero], errors[is_zero] = -1, np.nan
        return nodes, errors

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = {
            "tree": self.tree.to_arrays(),
            "choice": self.layer_choice.to_arrays(),
            "regions": to_arrays(self.regions),
        }
        return {
            "node_topics": self.node_topics,
            "error_layer": np.array([self.error_layer]),
            "baseline_error": np.array([self.baseline_error]),
        } | {f"{name}.{key}": part[key] for name, part in parts.items() for key in part}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> DocumentMap:
        def select_arrays(prefix: str) -> dict[str, np.ndarray]:
            return {key[len(prefix) :]: arrays[key] for key in arrays if key.startswith(prefix)}

        return cls(
            TreeMap.from_arrays(select_arrays("tree.")),
            LayerChoice.from_arrays(select_arrays("choice.")),
            from_arrays(RegionModel, arrays, "regions."),
            arrays["node_topics"],
            int(arrays["error_layer"][0]),
            float(arrays["baseline_error"][0]),
        )


def fit_document_map(
    vectors: np.ndarray,
    *,
    layers: int | None = None,
    document_count: int | None = None,
    jobs: int | None = None,
    previous: tuple[np.ndarray, int] | None = None,
    warm_start: bool = False,
) -> DocumentMap:
    """Train a document map, cluster it into topics and select its display layer.

    Parameters
    ----------
    vectors : ndarray of shape (sample_size, feature_count)
        Distinct, non-zero document vectors in hash order.
    layers : int, optional
        Depth of the map; `choose_default_depth` by default.
    document_count : int, optional
        Size of the collection that `vectors` is a sample of.
    jobs : int, optional
        Number of threads; all cores by default.
    previous : (ndarray of shape (sample_size,), int), optional
        The same documents' nodes on a previous map (-1 for new documents) and that map's depth.
        The new map is aligned with it.
    warm_start : bool, default False
        Start from the layout of `previous`, if at least half of the documents were on it.

    Returns
    -------
    DocumentMap
    """
    if not len(vectors):
        raise InputError("No document has a usable word, so there is nothing to map.")
    if layers is not None:
        _check_depth(layers, document_count or len(vectors))
    depth = choose_default_depth(len(vectors), document_count) if layers is None else layers
    tree, nodes = _train_tree(vectors, depth, previous, warm_start, jobs)
    max_error_nodes = len(vectors) / LAYERS.min_documents_per_error_node
    error_layer = min(depth, max(0, _find_layer_with_nodes(max_error_nodes) - 1))

    def fit_regions() -> tuple[RegionModel, np.ndarray]:
        regions = fit_region_model(tree, vectors, nodes)
        return regions, regions.cut()

    (regions, topics), (choice, errors) = run_concurrently(
        fit_regions,
        lambda: (
            choose_layer(tree, vectors, nodes, jobs),
            tree.assign(vectors, jobs, error_layer)[1],
        ),
        jobs,
    )
    topic_nodes = LAYERS.display_nodes_per_topic * (topics.max() + 1)
    min_display_layer = _find_layer_with_nodes(max(LAYERS.min_display_nodes, topic_nodes))
    choice = replace(choice, layer=max(choice.layer, min(min_display_layer, depth)))
    baseline_error = float(errors.mean(dtype=np.float64))
    return DocumentMap(tree, choice, regions, topics, error_layer, baseline_error)


def _train_tree(
    vectors: np.ndarray,
    depth: int,
    previous: tuple[np.ndarray, int] | None,
    warm_start: bool,
    jobs: int | None,
) -> tuple[TreeMap, np.ndarray]:
    """Return the trained map and each document's node. See `fit_document_map`."""
    init, init_depth = None, 1
    if warm_start and previous is not None and np.mean(previous[0] >= 0) >= 0.5:
        init_depth = min(LAYERS.warm_start_depth, previous[1], depth - 1)
        init = build_initial_tree(vectors, *previous, init_depth)
    tree, nodes, _ = train_and_assign(vectors, depth, jobs=jobs, init=init, init_depth=init_depth)
    if previous is None:
        return tree, nodes
    tree = align_orientation(tree, nodes, *previous)
    return tree, tree.assign(vectors, jobs)[0]


def choose_default_depth(sample_size: int, document_count: int | None = None) -> int:
    """Choose the depth for `document_count` documents, of which `sample_size` train the map."""
    collection_depth = _find_layer_with_nodes(
        (document_count or sample_size) / LAYERS.max_documents_per_node
    )
    trainable_depth = _find_layer_with_nodes(sample_size / LAYERS.min_samples_per_node) - 1
    sample_depth = _find_layer_with_nodes(sample_size / LAYERS.max_documents_per_node)
    sparse_depth = _find_layer_with_nodes(LAYERS.small_map_nodes_per_document * sample_size)
    return max(
        1,
        min(collection_depth, trainable_depth),
        sample_depth,
        min(LAYERS.small_map_depth, sparse_depth),
    )


def _check_depth(depth: int, document_count: int) -> None:
    """Reject a map whose nodes would nearly all be empty, before it allocates their prototypes."""
    max_depth = max(_ALWAYS_ALLOWED_DEPTH, _find_layer_with_nodes(document_count) + 1)
    if depth > max_depth:
        raise LimitError(
            f"layers={depth} makes {4**depth:,} nodes for {document_count:,} distinct documents, "
            f"and the limit for that many is {max_depth}. Pass a smaller value to --layers."
        )


def _find_layer_with_nodes(node_count: float) -> int:
    """Return the coarsest layer with at least `node_count` nodes."""
    return (max(0, int(np.ceil(node_count)) - 1).bit_length() + 1) // 2
