"""Partitions of documents into topics, and of topics into broad topics, on plain arrays."""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy import sparse

from textsom.som.lattice import Shape, build_neighbour_table, find_ancestors, list_edges
from textsom.som.projections import limit_blas_threads
from textsom.topics.clustering import CLUSTERING, find_nearest_occupied, reduce_anisotropy
from textsom.topics.document_map import DocumentMap, fit_document_map
from textsom.topics.topic_tree import TopicTree
from textsom.topics.weighted_clustering import (
    merge_clusters,
    normalize_rows,
    refine_spherical_kmeans,
    renumber_labels,
    sum_by_cluster,
)
lazy from textsom.topics.consensus import cluster_by_consensus
lazy from textsom.topics.refinement import refine_topics


@dataclass(frozen=True)
class HierarchyParameters:
    """Bounds that keep a topic tree readable. They are design choices, not fitted to data.

    Attributes
    ----------
    min_nested_topics : int
        Fewer topics than this get no broad topics.
    topics_per_broad_topic, max_broad_topics : int
        The mean number of topics in a broad topic, and the limit on the number of broad topics.
    max_default_subtopics : int
        The limit on the number of parts of a split whose count is not given.
    split_layer, split_iterations : int
        The layer whose nodes initialize a split, and the number of its k-means iterations.
    min_remainder_size, min_remainder_proportion, max_remainder_cohesion
        A default topic with this many documents, and this proportion of all, is split if the mean
        cosine of its documents is at most `max_remainder_cohesion` times the median topic's.
    """

    min_nested_topics: int = 6
    topics_per_broad_topic: int = 3
    max_broad_topics: int = 10
    max_default_subtopics: int = 6
    split_layer: int = 5
    split_iterations: int = 10
    min_remainder_size: int = 100
    min_remainder_proportion: float = 0.25
    max_remainder_cohesion: float = 0.5


HIERARCHY = HierarchyParameters()


def cluster_documents(
    document_map: DocumentMap,
    vectors: np.ndarray,
    nodes: np.ndarray,
    count: int | None = None,
    term_counts: sparse.csr_array | None = None,
) -> np.ndarray:
    """Partition documents into topics.

    The topics are a consensus clustering or, for a large collection, regions of the map that are
    refined on the documents.

    Parameters
    ----------
    document_map : DocumentMap
    vectors : ndarray of shape (document_count, feature_count)
        Distinct, non-zero document vectors in hash order.
    nodes : ndarray of shape (document_count,)
        Their nodes on the finest layer of `document_map`.
    count : int, optional
        The maximum number of topics. Estimated by default.
    term_counts : sparse array of shape (document_count, term_count), optional
        Improves the refinement.

    Returns
    -------
    ndarray of shape (document_count,)
        Each document's topic. Topics are numbered by descending size.
    """
    labels = renumber_labels(document_map.cut(count)[nodes])
    with limit_blas_threads():
        consensus = cluster_by_consensus(vectors, int(labels.max()) + 1, term_counts)
        if consensus is None:
            labels = refine_topics(
                reduce_anisotropy(vectors, np.ones(len(nodes))), labels, term_counts
            )
    labels = _renumber_by_size(labels if consensus is None else consensus)
    return _split_remainder(vectors, labels) if count is None else labels


def _split_remainder(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Split topic 0, the largest, if it is a remainder and not a subject.

    Tight groups, such as generated reports, can take every other topic.
    """
    sizes = np.bincount(labels)
    min_size = max(HIERARCHY.min_remainder_size, HIERARCHY.min_remainder_proportion * len(labels))
    if sizes[0] < min_size or len(sizes) < HIERARCHY.min_nested_topics:
        return labels
    sums = sum_by_cluster(normalize_rows(vectors), np.ones(len(labels)), labels)
    mean_cosines = (np.square(sums).sum(axis=1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
    if mean_cosines[0] > HIERARCHY.max_remainder_cohesion * np.median(mean_cosines[1:]):
        return labels
    parts, labels = split_documents(vectors[labels == 0], None, jobs=1), labels.copy()
    labels[labels == 0] = np.where(parts > 0, len(sizes) - 1 + parts, 0)
    return _renumber_by_size(labels)


def split_documents(vectors: np.ndarray, count: int | None, jobs: int | None = None) -> np.ndarray:
    """Partition one topic's distinct `vectors` into labels numbered by descending size.

    The nodes of a map of these documents are merged by Ward's criterion, and k-means refines the
    result. `cluster_documents` is unsuitable, because it keeps a dominant subject in one part.
    """
    document_map = fit_document_map(vectors, jobs=jobs)
    count = count or min(max(document_map.topic_count, 2), HIERARCHY.max_default_subtopics)
    depth, nodes = document_map.tree.depth, document_map.assign_nodes(vectors, jobs)[0]
    cells = renumber_labels(find_ancestors(nodes, depth, min(depth, HIERARCHY.split_layer)))
    points, weights = normalize_rows(vectors - vectors.mean(axis=0)), np.ones(len(vectors))
    with limit_blas_threads():
        labels = merge_clusters(points, weights, cells, count, size_exponent=1)
        labels = refine_spherical_kmeans(points, weights, labels, HIERARCHY.split_iterations)
    return _renumber_by_size(labels)


def _renumber_by_size(labels: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable")).astype(np.int32)[labels]


def build_topic_tree(vectors: np.ndarray, topics: np.ndarray, node_topics: np.ndarray) -> TopicTree:
    """Group similar topics that are adjacent on the map under broad topics.

    Parameters
    ----------
    vectors : ndarray of shape (document_count, feature_count)
    topics : ndarray of shape (document_count,)
        Each document's topic. They become the ids of the leaves.
    node_topics : ndarray of shape (node_count,)
        The result of `compute_node_topics`.

    Returns
    -------
    TopicTree
        The ids of the broad topics follow those of the leaves, by descending size.
    """
    sizes = np.bincount(topics)
    leaves = np.flatnonzero(sizes)
    tree = TopicTree.create_flat(len(sizes)).remove_topics(np.flatnonzero(sizes == 0).tolist())
    if len(leaves) < HIERARCHY.min_nested_topics:
        return tree
    weights = sizes[leaves].astype(np.float64)
    centroids = sum_by_cluster(vectors, np.ones(len(topics)), topics)[leaves] / weights[:, None]
    # Centring removes the direction that all topics share, which would dominate their cosines.
    centroids -= np.average(centroids, axis=0, weights=weights)
    side = math.isqrt(len(node_topics))
    adjacency = leaves.searchsorted(node_topics[list_edges((side, side))])
    is_on_map = np.isin(leaves, node_topics)
    # A topic that is the majority of no node has no neighbours, so it may join any topic.
    free_pairs = np.argwhere(np.outer(~is_on_map, np.ones(len(leaves), bool)))
    count = min(-(-len(leaves) // HIERARCHY.topics_per_broad_topic), HIERARCHY.max_broad_topics)
    labels = merge_clusters(
        centroids,
        weights,
        np.arange(len(leaves)),
        count,
        CLUSTERING.component_size_exponent,
        np.concatenate([np.unique(adjacency, axis=0), free_pairs]),
    )
    for label in np.argsort(-np.bincount(labels, weights), kind="stable"):
        if len(children := leaves[labels == label].tolist()) > 1:
            tree = tree.add_parent(children)
    return tree


def compute_node_topics(nodes: np.ndarray, topics: np.ndarray, shape: Shape) -> np.ndarray:
    """Return the topic in which each node is drawn. An empty node gets that of the nearest other.

    If some node has documents of several topics, the regions are smoothed: a node gets the most
    frequent topic among it and its neighbours. Every topic retains its best node.
    """
    stride = int(topics.max()) + 1
    pairs, counts = np.unique(nodes.astype(np.int64) * stride + topics, return_counts=True)
    pair_nodes, pair_topics = np.divmod(pairs, stride)
    occupied_nodes = np.unique(pair_nodes)
    node_topics = np.zeros(shape[0] * shape[1], np.int32)
    node_topics[pair_nodes] = pair_topics
    if len(occupied_nodes) < len(pairs):
        voters = np.column_stack([pair_nodes, build_neighbour_table(shape)[pair_nodes]])
        keys, key_indices = np.unique(voters * stride + pair_topics[:, None], return_inverse=True)
        votes = np.bincount(key_indices.ravel(), np.repeat(counts, voters.shape[1]))
        # In ascending order of votes, the last assignment to each element is the winner.
        keys = keys[np.argsort(votes, kind="stable")]
        node_topics[keys[keys >= 0] // stride] = keys[keys >= 0] % stride
        for topic in np.setdiff1d(pair_topics, node_topics[occupied_nodes]):
            node_topics[pair_nodes[np.argmax(counts * (pair_topics == topic))]] = topic
    return node_topics[occupied_nodes][find_nearest_occupied(shape, occupied_nodes)]


def find_matching_topic(member_mask: np.ndarray, topics: np.ndarray) -> int | None:
    """Return the one of `topics` that corresponds to the rows in `member_mask`, if any.

    It must contain more than half of those rows, and they must be at least a quarter of it.
    """
    sizes = np.bincount(topics + 1, minlength=2)[1:]
    overlaps = np.bincount(topics[member_mask] + 1, minlength=len(sizes) + 1)[1:]
    topic = int(overlaps.argmax())
    is_match = 2 * overlaps[topic] > member_mask.sum() and 4 * overlaps[topic] >= sizes[topic]
    return topic if is_match else None


def transfer_customizations(
    old_tree: TopicTree, old_topics: np.ndarray, tree: TopicTree, topics: np.ndarray
) -> TopicTree:
    """Copy names and hidden flags to the matching leaves of `tree`, where there is one.

    `old_topics` and `topics` are the same rows' leaves in each tree, or -1.
    """
    for record in old_tree.records:
        if record.is_customized:
            member_mask = np.isin(old_topics, old_tree.list_leaves(record.id))
            topic = find_matching_topic(member_mask, topics)
            if topic is not None and not tree[topic].is_customized:
                copy = replace(tree[topic], name=record.name, is_hidden=record.is_hidden)
                if (updated := tree.with_records(copy)).visible_leaves:
                    tree = updated
    return tree
