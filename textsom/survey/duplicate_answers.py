"""Frequent verbatim duplicates among the answers to an open question.

A document map is trained on distinct texts, whereas a survey counts respondents. These functions
give frequent answers separate nodes and topics.
"""

from dataclasses import dataclass

import numpy as np

lazy from textsom.collection.snapshot import Snapshot


@dataclass(frozen=True)
class DuplicateParameters:
    """Thresholds for frequent answers. The values are heuristic."""

    min_count: int = 10
    min_proportion: float = 0.04
    """A frequent answer reaches both `min_count` and this proportion of all answers."""
    related_similarity: float = 0.5
    """Cosine similarity from which two answers may share a node or a topic."""
    enlarged_depth: int = 4
    """Depth at which a map is retrained if unrelated frequent answers share a node."""


DUPLICATES = DuplicateParameters()


def list_docs_with_duplicates(snapshot: Snapshot) -> np.ndarray:
    """Return the mapped documents in content-hash order, each repeated by its frequency."""
    return np.repeat(*_count_distinct_answers(snapshot))


def needs_larger_map(snapshot: Snapshot) -> bool:
    """Return whether unrelated frequent answers share a node of a map below `enlarged_depth`."""
    nodes = snapshot.index.nodes[_find_frequent_answers(snapshot)]
    return (
        len(np.unique(nodes)) < len(nodes)
        and snapshot.require_map().tree.depth < DUPLICATES.enlarged_depth
    )


def split_topics(snapshot: Snapshot, node_topics: np.ndarray) -> np.ndarray:
    """Split each topic among its unrelated frequent answers, by distance on the lattice."""
    nodes = np.unique(snapshot.index.nodes[_find_frequent_answers(snapshot)])
    side_length, topics = 2 ** snapshot.require_map().tree.depth, node_topics.copy()
    coordinates = np.column_stack(np.divmod(np.arange(len(topics)), side_length))
    for topic in np.unique(node_topics[nodes]):
        seed_nodes, in_topic = nodes[node_topics[nodes] == topic], node_topics == topic
        nearest_seeds = (
            ((coordinates[in_topic, None] - coordinates[seed_nodes]) ** 2)
            .sum(axis=2)
            .argmin(axis=1)
        )
        topics[in_topic] = np.where(nearest_seeds == 0, topic, topics.max() + nearest_seeds)
    return topics


def _count_distinct_answers(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """Return one document for each distinct mapped answer, and the answer's frequency."""
    index = snapshot.index
    docs = snapshot.distinct_docs[index.nodes[snapshot.distinct_docs] >= 0]
    keys, frequencies = np.unique(index.keys, return_counts=True)
    return docs, frequencies[np.searchsorted(keys, index.keys[docs])]


def _find_frequent_answers(snapshot: Snapshot) -> np.ndarray:
    """Return one document for each frequent answer that is unrelated to all more frequent ones."""
    docs, frequencies = _count_distinct_answers(snapshot)
    order = np.argsort(-frequencies, kind="stable")
    docs = docs[order][
        frequencies[order]
        >= max(DUPLICATES.min_count, DUPLICATES.min_proportion * snapshot.index.count)
    ]
    if len(docs) < 2:
        return docs
    vectors = snapshot.index.get_vectors(docs)
    return np.asarray(
        docs[~np.tril(vectors @ vectors.T >= DUPLICATES.related_similarity, -1).any(axis=1)]
    )
