"""Query expansion through the document map.

Feedback documents vote for their nodes and the adjacent ones. Documents on those nodes get a
score boost, whether or not they contain a query term.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from textsom.index.address_table import (
    VECTORS,
    decode_segment_range,
    get_segment_array,
    locate_document,
)
from textsom.index.index import Index
from textsom.index.lexicon import Lexicon
from textsom.index.scoring import ScoreBoosts
from textsom.kernels.compilation import kernel
from textsom.kernels.simd import LANE_COUNT, prefetch
from textsom.retrieval.dense import compute_cosine

_PREFETCH_DISTANCE = 6


class MapExpansionParameters(NamedTuple):
    """Set by hand, with the retrieval benchmark's collections in view; not tuned.

    Attributes
    ----------
    side_weight, corner_weight : float
        The fraction of a vote that goes to a node adjacent by a side and by a corner.
    min_vote : float
        Nodes with a smaller fraction of the largest vote are ignored.
    min_cosine : float
        Less similar documents get no boost. Dissimilar documents can be adjacent at a topic
        boundary or on a small map.
    query_weight : float
        The vote of the query's own node in `MapExpander`. The hits' votes sum to 1.
    """

    side_weight: float = 0.7
    corner_weight: float = 0.35
    min_vote: float = 0.1
    min_cosine: float = 0.2
    query_weight: float = 0.5


MAP_EXPANSION = MapExpansionParameters()
"""The kernels read this as a compile-time constant."""


class NodeIndex:
    """An index from the nodes of the finest map layer, of size `shape`, to their documents."""

    def __init__(self, lexicon: Lexicon, shape: tuple[int, int]) -> None:
        index = lexicon.index
        self._shape, self._nodes = shape, index.nodes
        self._index_arrays = lexicon.addresses.table, index.offsets
        self._node_documents = _group_by_node(index.nodes, shape[0] * shape[1])
        self._dimensions = index.segments[0].arrays["vectors"].shape[1]

    def boost_near_documents(
        self, docs: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[ScoreBoosts, np.ndarray]:
        """Call `boost_near_nodes` with the nodes and vectors of the indexed documents `docs`."""
        vectors = _gather_vectors(*self._index_arrays, docs, self._dimensions)
        return self.boost_near_nodes(self._nodes[docs], vectors, weights, scale)

    def boost_near_nodes(
        self, nodes: np.ndarray, vectors: np.ndarray, weights: np.ndarray, scale: float
    ) -> tuple[ScoreBoosts, np.ndarray]:
        """Compute score boosts for the documents on and next to the voters' nodes.

        A boost is `scale` * the node's vote * the document's cosine with the voters' centroid.

        Parameters
        ----------
        nodes : ndarray of shape (voter_count,)
            Each voter's node, or -1.
        vectors : ndarray of shape (voter_count, dimensions)
        weights : ndarray of shape (voter_count,)
            Voters without a positive weight are ignored.
        scale : float
            The maximum boost.

        Returns
        -------
        boosts : ScoreBoosts
        votes : ndarray of shape (len(boosts.docs),)
            The vote of each boosted document's node. The largest vote of any node is 1.
        """
        node_votes = _accumulate_votes(nodes, vectors, weights, *self._shape)
        docs, values, votes = _compute_boosts(
            *self._index_arrays, *self._node_documents, *node_votes, scale
        )
        return ScoreBoosts(docs, values), votes


def compute_node_boosts(
    index: Index, nodes: Mapping[int, float], scale: float
) -> tuple[ScoreBoosts, np.ndarray]:
    """Boost each document by `scale` times its node's weight; also return those weights."""
    node_weights = np.zeros(max(int(index.nodes.max()), *nodes) + 2, np.float32)
    node_weights[list(nodes)] = list(nodes.values())
    votes = node_weights[index.nodes]
    boosts = ScoreBoosts.from_dense(votes * scale)
    return boosts, votes[boosts.docs]


@kernel
def _group_by_node(nodes: np.ndarray, node_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the documents of each node in CSR layout, by counting sort."""
    starts = np.zeros(node_count + 2, np.int64)
    for node in nodes:
        starts[node + 2] += node >= 0
    for node in range(node_count + 1):
        starts[node + 1] += starts[node]
    docs = np.empty(starts[-1], np.int32)
    for doc in range(len(nodes)):
        if nodes[doc] >= 0:
            docs[starts[nodes[doc] + 1]] = doc
            starts[nodes[doc] + 1] += 1
    return starts, docs


@kernel(inline="always")
def _get_vector(table: np.ndarray, offsets: np.ndarray, doc: int, dimensions: int) -> np.ndarray:
    segment, local_doc = locate_document(offsets, doc)
    start, stop = local_doc * dimensions, (local_doc + 1) * dimensions
    decode_segment_range(table, segment, VECTORS, start, stop)
    return get_segment_array(table, segment, VECTORS, np.float32)[start:stop]


@kernel
def _gather_vectors(
    table: np.ndarray, offsets: np.ndarray, docs: np.ndarray, dimensions: int
) -> np.ndarray:
    vectors = np.empty((len(docs), dimensions), np.float32)
    for row in range(len(docs)):
        vector = _get_vector(table, offsets, docs[row], dimensions)
        for column in range(dimensions):
            vectors[row, column] = vector[column]
    return vectors


@kernel
def _accumulate_votes(
    nodes: np.ndarray, vectors: np.ndarray, weights: np.ndarray, height: int, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the voted nodes, their votes scaled to a maximum of 1, and the voters' centroid."""
    voted_nodes, votes = np.empty(9 * len(nodes), np.int64), np.zeros(9 * len(nodes), np.float32)
    centroid, count, max_vote = np.zeros(vectors.shape[1], np.float32), 0, np.float32(1e-30)
    falloff = (1.0, MAP_EXPANSION.side_weight, MAP_EXPANSION.corner_weight)
    for voter in range(len(nodes)):
        if nodes[voter] < 0 or weights[voter] <= 0:
            continue
        for column in range(len(centroid)):
            centroid[column] += weights[voter] * vectors[voter, column]
        y, x = divmod(nodes[voter], width)
        for row in range(max(0, y - 1), min(height, y + 2)):
            for column in range(max(0, x - 1), min(width, x + 2)):
                voted_nodes[count], slot = row * width + column, 0
                while voted_nodes[slot] != voted_nodes[count]:
                    slot += 1
                count += slot == count
                votes[slot] += falloff[abs(row - y) + abs(column - x)] * weights[voter]
                max_vote = max(max_vote, votes[slot])
    for slot in range(count):
        votes[slot] /= max_vote
    return voted_nodes[:count], votes[:count], centroid


@kernel
def _compute_boosts(
    table: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    nodes: np.ndarray,
    votes: np.ndarray,
    centroid: np.ndarray,
    scale: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size = count = 0
    for node in nodes:
        size += starts[node + 1] - starts[node]
    docs, boosts = np.empty(size, np.int64), np.empty(size, np.float32)
    document_votes = np.empty(size, np.float32)
    for i in range(len(nodes)):
        if votes[i] >= MAP_EXPANSION.min_vote:
            for member in range(starts[nodes[i]], starts[nodes[i] + 1]):
                docs[count], document_votes[count] = members[member], votes[i]
                count += 1
    size, count = count, 0
    for i in range(-_PREFETCH_DISTANCE, size):
        if i + _PREFETCH_DISTANCE < size:
            vector = _get_vector(table, offsets, docs[i + _PREFETCH_DISTANCE], len(centroid))
            for column in range(0, len(vector), LANE_COUNT):
                prefetch(vector, column)
        if i >= 0:
            vector = _get_vector(table, offsets, docs[i], len(centroid))
            similarity = compute_cosine(vector, centroid)
            docs[count], document_votes[count] = docs[i], document_votes[i]
            boosts[count] = scale * document_votes[i] * similarity
            count += similarity >= MAP_EXPANSION.min_cosine
    return docs[:count], boosts[:count], document_votes[:count]
