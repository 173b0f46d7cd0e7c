"""Nearest-prototype classification of documents into topics, with a calibrated confidence.

The confidence is the product of two probabilities, both fitted to leave-one-out predictions of the
training documents:

- That the topic is the right one. This is a softmax of the similarities to the topics, with
  temperature scaling (Guo et al., 2017).
- That the document belongs to any topic. This follows from its conformal p-value: the proportion
  of training documents that are less typical. Typicality is the similarity to the topic times the
  vocabulary coverage, because a vector does not reflect the words that its encoder ignored.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np
lazy from scipy import sparse

from textsom.som.lattice import find_ancestors
from textsom.storage.schema import Key
from textsom.topics.weighted_clustering import BLOCK_SIZE, normalize_rows, sum_by_cluster

if TYPE_CHECKING:
    from textsom.text.stream import TokenStream

_QUANTIZATION_SCALE = 2048
"""Unit vectors are rounded to multiples of its inverse. Their float32 dot products are then exact,
so a result depends neither on the batch nor on the order in which BLAS sums."""


@dataclass(frozen=True)
class ClassifierParameters:
    """Constants of `TopicClassifier`.

    They are round values, compared with one or two alternatives each on CLINC150, BANKING77 and
    Stack Overflow. benchmarks/topic_tree.py measures the result.

    Attributes
    ----------
    prototype_layer : int
        A topic has a prototype for each node of this layer that holds some of its documents.
    min_prototype_size, min_prototype_proportion
        A prototype of fewer documents, or a smaller proportion of them, is dropped unless it is
        the largest of its topic. The proportion bounds the prediction time of a large collection.
    vocabulary_sample_size, calibration_sample_size : int
        The number of documents that the frequencies and the calibration are fitted to.
    half_coverage_frequency : float
        The document frequency at which a term counts as half known.
    outlier_p_value : float
        The p-value at which a document is about as likely to be an outlier as not.
    """

    prototype_layer: int = 4
    min_prototype_size: int = 3
    min_prototype_proportion: float = 0.0005
    vocabulary_sample_size: int = 20_000
    calibration_sample_size: int = 2_000
    half_coverage_frequency: float = 5
    outlier_p_value: float = 0.05


CLASSIFIER = ClassifierParameters()


@dataclass(frozen=True)
class TopicPrototypes:
    """Unit vectors that represent topics, several for each topic.

    Attributes
    ----------
    vectors : ndarray of shape (prototype_count, feature_count)
    topics : ndarray of shape (prototype_count,)
        Each prototype's topic, ascending.
    """

    vectors: Annotated[np.ndarray, Key("vectors")]
    topics: Annotated[np.ndarray, Key("topics")]

    @property
    def topic_ids(self) -> np.ndarray:
        """The topics of the columns of `compute_similarities`."""
        return np.unique(self.topics)

    def compute_similarities(self, vectors: np.ndarray) -> np.ndarray:
        """Return each vector's cosine with the nearest prototype of each topic."""
        similarities = np.empty((len(vectors), len(self.topic_ids)), np.float32)
        for start in range(0, len(vectors), BLOCK_SIZE):
            block = slice(start, start + BLOCK_SIZE)
            similarities[block] = self.reduce_by_topic(self.vectors @ _quantize(vectors[block]).T)
        return similarities

    def reduce_by_topic(self, cosines: np.ndarray) -> np.ndarray:
        """Reduce (prototype_count, row_count) cosines to maxima of shape (row_count, topics)."""
        parts = np.split(cosines, np.flatnonzero(np.diff(self.topics)) + 1)
        return np.column_stack([part.max(axis=0) for part in parts])


@dataclass(frozen=True)
class TermFrequencies:
    """The document frequencies of the training documents' terms, by ascending term hash."""

    hashes: Annotated[np.ndarray, Key("hashes")]
    frequencies: Annotated[np.ndarray, Key("frequencies")]
    document_count: Annotated[np.ndarray, Key("document_count")]

    @classmethod
    def from_stream(cls, stream: TokenStream) -> TermFrequencies:
        frequencies = np.bincount(stream.count_terms().indices, minlength=len(stream.terms))
        hashes = stream.terms.compute_hashes()[frequencies > 0]
        order = np.argsort(hashes)
        sorted_frequencies = frequencies[frequencies > 0][order].astype(np.int32)
        return cls(hashes[order], sorted_frequencies, np.array([len(stream)]))

    def compute_coverage(self, stream: TokenStream, leave_one_out: bool = False) -> np.ndarray:
        """Return the root of the proportion of each document's squared idf due to frequent terms.

        It is 1 for a document without terms. With `leave_one_out`, `stream` must consist of
        training documents, and a document's own occurrences do not count.
        """
        hashes = stream.terms.compute_hashes()
        positions = self.hashes.searchsorted(hashes)
        is_known = np.append(self.hashes, np.uint64(0))[positions] == hashes
        frequencies = np.append(self.frequencies, 0)[positions] * is_known
        frequencies = np.maximum(frequencies - leave_one_out, 0)
        weights = np.log((self.document_count[0] + 1) / (frequencies + 0.5)) ** 2
        known_weights = weights * frequencies / (frequencies + CLASSIFIER.half_coverage_frequency)
        word_weights = np.column_stack([weights, known_weights])[stream.word_terms]
        word_weights[stream.word_stops] = 0
        totals, known_totals = _sum_token_weights(stream, word_weights.astype(np.float32)).T
        return np.sqrt(np.divide(known_totals, totals, np.ones(len(totals)), where=totals > 0))


@dataclass(frozen=True)
class TopicClassifier:
    """Predicts a topic and a confidence. Create one with `fit_topic_classifier`.

    Attributes
    ----------
    prototypes : TopicPrototypes
    inverse_temperature : ndarray of shape (1,)
    typicalities : ndarray of shape (calibration_count,)
        The training documents' leave-one-out typicalities, ascending.
    terms : TermFrequencies or None
        None if the classifier was fitted to vectors alone.
    """

    prototypes: Annotated[TopicPrototypes, Key("prototypes.")]
    inverse_temperature: Annotated[np.ndarray, Key("inverse_temperature")]
    typicalities: Annotated[np.ndarray, Key("typicalities")]
    terms: Annotated[TermFrequencies | None, Key("terms.")] = None

    def predict_probabilities(self, vectors: np.ndarray) -> np.ndarray:
        """Return the probability of each of `prototypes.topic_ids`. Each row sums to 1."""
        similarities = self.prototypes.compute_similarities(vectors)
        return _compute_softmax(similarities * self.inverse_temperature[0])

    def predict_topics(
        self,
        vectors: np.ndarray,
        stream: TokenStream | None = None,
        known_topics: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Classify documents.

        Parameters
        ----------
        vectors : ndarray of shape (document_count, feature_count)
        stream : TokenStream, optional
            The same documents' tokens. Pass it if the classifier was fitted with a stream.
        known_topics : ndarray of shape (document_count,), optional
            Topics that replace the prediction where they are not -1.

        Returns
        -------
        topics, confidences : ndarray of shape (document_count,)
            -1 and 0 for a zero vector. Confidences have three decimals.
        """
        similarities = self.prototypes.compute_similarities(vectors)
        topic_ids, columns = self.prototypes.topic_ids, similarities.argmax(axis=1)
        topics = topic_ids[columns]
        if known_topics is not None:
            topics = np.where(known_topics >= 0, known_topics, topics)
            columns = topic_ids.searchsorted(topics).clip(max=len(topic_ids) - 1)
        rows = np.arange(len(vectors))
        probabilities = _compute_softmax(similarities * self.inverse_temperature[0])[rows, columns]
        typicalities = similarities[rows, columns]
        if self.terms is not None and stream is not None:
            typicalities = typicalities * self.terms.compute_coverage(stream)
        confidences = probabilities * self._compute_inlier_probabilities(typicalities)
        is_zero = ~vectors.any(axis=1)
        confidences[is_zero | (topic_ids[columns] != topics)] = 0
        topics[is_zero] = -1
        return topics.astype(np.int32), confidences.round(3).astype(np.float32)

    def _compute_inlier_probabilities(self, typicalities: np.ndarray) -> np.ndarray:
        """Return the posterior of a two-group model: p-values are uniform for inliers, and
        log-uniform for outliers. It is scaled to reach 1."""
        knots = np.append(0, self.typicalities)
        p_values = np.interp(typicalities, knots, np.linspace(0, 1, len(knots)))
        alpha = CLASSIFIER.outlier_p_value
        return (1 + alpha) * p_values / (p_values + alpha)


def fit_topic_classifier(
    vectors: np.ndarray,
    topics: np.ndarray,
    nodes: np.ndarray,
    depth: int,
    stream: TokenStream | None = None,
) -> TopicClassifier:
    """Fit a classifier to documents whose topics are known.

    Parameters
    ----------
    vectors : ndarray of shape (document_count, feature_count)
        Distinct, non-zero document vectors in hash order.
    topics, nodes : ndarray of shape (document_count,)
        Each document's topic id, and its node on the finest layer of a map.
    depth : int
        The depth of that map.
    stream : TokenStream, optional
        The tokens of at least the first `CLASSIFIER.vocabulary_sample_size` documents. Without
        them, the confidence detects far fewer texts on unknown subjects.

    Returns
    -------
    TopicClassifier
    """
    cells = find_ancestors(nodes, depth, min(depth, CLASSIFIER.prototype_layer))
    cell_count = 4**CLASSIFIER.prototype_layer
    keys, clusters, sizes = np.unique(
        topics.astype(np.int64) * cell_count + cells, return_inverse=True, return_counts=True
    )
    cluster_topics = (keys // cell_count).astype(np.int32)
    max_sizes = np.zeros(cluster_topics[-1] + 1, np.int64)
    np.maximum.at(max_sizes, cluster_topics, sizes)
    min_size = max(CLASSIFIER.min_prototype_size, CLASSIFIER.min_prototype_proportion * len(topics))
    is_retained = sizes >= np.minimum(min_size, max_sizes[cluster_topics])
    sums = sum_by_cluster(vectors, np.ones(len(vectors)), clusters)[is_retained]
    prototypes = TopicPrototypes(_quantize(sums), cluster_topics[is_retained])

    sample = slice(CLASSIFIER.calibration_sample_size)
    own_prototypes = np.where(is_retained, np.cumsum(is_retained) - 1, -1)[clusters[sample]]
    similarities = _compute_held_out_similarities(prototypes, sums, vectors[sample], own_prototypes)
    columns = prototypes.topic_ids.searchsorted(topics[sample])
    typicalities = similarities.max(axis=1).clip(0)
    classifier = TopicClassifier(
        prototypes, _fit_inverse_temperature(similarities, columns), np.sort(typicalities)
    )
    if stream is None:
        return classifier
    stream = stream.take(np.arange(min(len(stream), CLASSIFIER.vocabulary_sample_size)))
    terms = TermFrequencies.from_stream(stream)
    coverage = terms.compute_coverage(stream.take(np.arange(len(columns))), leave_one_out=True)
    return replace(classifier, typicalities=np.sort(typicalities * coverage), terms=terms)


def _sum_token_weights(stream: TokenStream, word_weights: np.ndarray) -> np.ndarray:
    """Return for each document the sum of its tokens' rows of `word_weights`."""
    sums = np.empty((len(stream), word_weights.shape[1]))
    for start in range(0, len(stream), BLOCK_SIZE):
        starts = stream.starts[start : start + BLOCK_SIZE + 1]
        tokens = stream.tokens[starts[0] : starts[-1]]
        entries = np.ones(len(tokens), np.float32), tokens, starts - starts[0]
        counts = sparse.csr_array(entries, (len(starts) - 1, len(word_weights)))
        sums[start : start + BLOCK_SIZE] = counts @ word_weights
    return sums


def _compute_held_out_similarities(
    prototypes: TopicPrototypes, sums: np.ndarray, vectors: np.ndarray, own_prototypes: np.ndarray
) -> np.ndarray:
    """Return the similarities to the topics, with each vector removed from its own prototype."""
    unit_vectors = _quantize(vectors)
    cosines, rows = prototypes.vectors @ unit_vectors.T, np.flatnonzero(own_prototypes >= 0)
    remainders = _quantize(sums[own_prototypes[rows]] - vectors[rows])
    cosines[own_prototypes[rows], rows] = np.einsum("ij,ij->i", remainders, unit_vectors[rows])
    return prototypes.reduce_by_topic(cosines)


def _fit_inverse_temperature(similarities: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Maximize the likelihood of the true `columns` by a grid search."""
    candidates, rows = np.geomspace(2, 128, 13), np.arange(len(columns))
    likelihoods = [
        np.log(_compute_softmax(similarities * candidate)[rows, columns]).sum()
        for candidate in candidates
    ]
    return candidates[[np.argmax(likelihoods)]]


def _compute_softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True), dtype=np.float64)
    return weights / weights.sum(axis=1, keepdims=True)


def _quantize(vectors: np.ndarray) -> np.ndarray:
    scale = np.float32(_QUANTIZATION_SCALE)
    return np.rint(normalize_rows(np.asarray(vectors, np.float32)) * scale) / scale
