"""Read access to a snapshot's topics: the tree, each document's topic, and the classifier."""

from functools import cached_property

import numpy as np

from textsom.storage.schema import from_arrays
from textsom.topics.classifier import CLASSIFIER, TopicClassifier, fit_topic_classifier
from textsom.topics.document_map import MAX_MAP_SAMPLE_SIZE
from textsom.topics.topic_tree import TopicTree
lazy from textsom.collection.snapshot import Snapshot


class StoredTopics:
    """The topics of a snapshot that has a map. Per-document arrays cover the whole index.

    A snapshot without a topic model has the flat topics of its map's default cut.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        # A copy avoids a reference cycle, so that `snapshot` releases its memory maps promptly.
        self._snapshot = snapshot.copy_with()
        self._snapshot.index = snapshot.index
        self._model_file = snapshot.model_files.topic_model

    @cached_property
    def tree(self) -> TopicTree:
        stored_tree = self._snapshot.manifest.topic_tree
        return stored_tree or TopicTree.create_flat(self._snapshot.require_map().topic_count)

    @property
    def keywords(self) -> list[list[str]]:
        """The keywords of each leaf, indexed by topic id."""
        assert self._snapshot.labels is not None
        return self._snapshot.labels.topics

    @cached_property
    def node_topics(self) -> np.ndarray:
        """The majority topic of each node of the finest layer."""
        if self._model_file is None:
            return self._snapshot.require_map().node_topics
        return self._snapshot.files.read_arrays(self._model_file)["node_topics"]

    @cached_property
    def doc_topics(self) -> np.ndarray:
        """Each document's leaf, hidden or not; -1 if it is deleted or has no node."""
        nodes = self._snapshot.index.nodes
        topics = self._read_column("topics") if self._model_file else self.node_topics[nodes]
        return np.where(nodes >= 0, topics, -1).astype(np.int32)

    @cached_property
    def confidences(self) -> np.ndarray:
        if self._model_file:
            return self._read_column("confidences")
        index = self._snapshot.index
        docs = np.arange(index.size)
        vectors, stream = index.get_vectors(docs), index.get_content_stream(docs)
        return self.classifier.predict_topics(vectors, stream, self.doc_topics)[1]

    @cached_property
    def is_classified(self) -> np.ndarray:
        """Whether each document got its topic from the classifier, after the clustering."""
        if self._model_file:
            return self._read_column("classified")
        is_fitted = self._read_column("fitted")
        return ~is_fitted if is_fitted.any() else is_fitted

    @cached_property
    def classifier(self) -> TopicClassifier:
        if self._model_file:
            return from_arrays(TopicClassifier, self._snapshot.files.read_arrays(self._model_file))
        if len(docs := list_mapped_docs(self._snapshot)):
            return fit_classifier(self._snapshot, docs, self.doc_topics[docs])
        tree = self._snapshot.require_map().tree
        prototypes = tree.get_prototypes(tree.depth)
        nodes = np.arange(len(prototypes), dtype=np.int32)
        return fit_topic_classifier(prototypes, self.node_topics, nodes, tree.depth)

    def find_copies(self, content_keys: np.ndarray) -> np.ndarray:
        """Return a document with a topic for each of `content_keys`, or -1 if there is none."""
        docs = np.flatnonzero(self.doc_topics >= 0)
        return look_up_keys(content_keys, self._snapshot.content_keys[docs], docs)

    def _read_column(self, name: str) -> np.ndarray:
        index = self._snapshot.index
        return index.get_column(name, np.arange(index.size))


def list_mapped_docs(snapshot: Snapshot) -> np.ndarray:
    """Return the sample that topics are fitted to: distinct documents on nodes, in hash order."""
    docs = snapshot.distinct_docs
    return docs[snapshot.index.nodes[docs] >= 0][:MAX_MAP_SAMPLE_SIZE]


def fit_classifier(snapshot: Snapshot, docs: np.ndarray, topics: np.ndarray) -> TopicClassifier:
    """Fit a classifier to the `topics` of `docs`, which are a subsequence of the sample."""
    index, depth = snapshot.index, snapshot.require_map().tree.depth
    stream = index.get_content_stream(docs[: CLASSIFIER.vocabulary_sample_size])
    return fit_topic_classifier(index.get_vectors(docs), topics, index.nodes[docs], depth, stream)


def look_up_keys(query_keys: np.ndarray, keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return for each of `query_keys` one of the integer `values` with that key, or -1."""
    unique_keys, inverse = np.unique(query_keys, return_inverse=True)
    results = np.full(len(unique_keys), -1, values.dtype)
    if len(unique_keys):
        positions = unique_keys.searchsorted(keys).clip(max=len(unique_keys) - 1)
        is_match = unique_keys[positions] == keys
        results[positions[is_match]] = values[is_match]
    return results[inverse]
