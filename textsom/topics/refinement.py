"""Refinement of topics on the documents, by classification EM.

A document moves to the topic that maximizes the sum of three terms: the cosine with the topic's
centroid, the likelihood of its tf-idf vector under the topic's multinomial model, and the topic's
prior. The multinomial model uses the rare terms that a low-dimensional vector loses. It leaves the
document itself out, or those terms would keep every document in its initial topic.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textsom.text.tfidf import compute_idf, compute_sublinear_tf
from textsom.topics.weighted_clustering import BLOCK_SIZE, normalize_rows, sum_by_cluster


@dataclass(frozen=True)
class RefinementParameters:
    """Constants of `refine_topics`.

    About twenty combinations were compared on the corpora of benchmarks/term_weights.py. Nearby
    values change the mean NMI by less than 0.01. With twice the prior weights, one topic can absorb
    most documents.

    Attributes
    ----------
    vector_iterations, term_iterations : int
        The iterations without the multinomial model, and then with it.
    cosine_weight, prior_weight : float
        The weights of the cosine and of the log prior, relative to the log likelihood.
    vector_prior_weight : float
        The weight of the log prior without the multinomial model.
    smoothing : float
        The pseudocount of a term in a topic. A document's tf-idf vector has unit length.
    sample_size : int
        The documents that the iterations use. The others are classified once.
    max_model_size : int
        The limit on terms times topics. The most frequent terms are retained.
    """

    vector_iterations: int = 2
    term_iterations: int = 6
    cosine_weight: float = 6
    prior_weight: float = 0.5
    vector_prior_weight: float = 0.3
    smoothing: float = 0.03
    sample_size: int = 20_000
    max_model_size: int = 2**22


REFINEMENT = RefinementParameters()


def refine_topics(
    vectors: np.ndarray,
    labels: np.ndarray,
    term_counts: sparse.csr_array | None = None,
    parameters: RefinementParameters = REFINEMENT,
) -> np.ndarray:
    """Move documents to the topics that explain them best. No topic becomes empty.

    Parameters
    ----------
    vectors : ndarray of shape (document_count, feature_count)
        Unit vectors in hash order, after `reduce_anisotropy`. If all cosines were high, the prior
        would outweigh their differences.
    labels : ndarray of shape (document_count,)
        Consecutive initial topics.
    term_counts : sparse array of shape (document_count, term_count), optional
        Without it, only the vectors are used.
    parameters : RefinementParameters, optional

    Returns
    -------
    ndarray of shape (document_count,)
    """
    # The sample must include every topic.
    size = max(parameters.sample_size, int(np.unique(labels, return_index=True)[1].max()) + 1)
    sample_vectors, sample_labels = vectors[:size], labels[:size]
    weighting = rows = None
    for iteration in range(parameters.vector_iterations + parameters.term_iterations):
        if iteration == parameters.vector_iterations and term_counts is not None:
            sample_counts = term_counts[:size]
            max_terms = parameters.max_model_size // (labels.max() + 1)
            weighting = _TermWeighting.fit(sample_counts, max_terms)
            rows = weighting.compute_tfidf(sample_counts)
        model = _TopicMixture.fit(sample_vectors, rows, sample_labels, parameters)
        predicted = model.classify_documents(sample_vectors, rows, sample_labels)
        sample_labels = _restore_empty_topics(predicted, sample_labels)
    parts = [sample_labels]
    for start in range(size, len(vectors), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        if weighting is not None and term_counts is not None:
            rows = weighting.compute_tfidf(term_counts[block])
        parts.append(model.classify_documents(vectors[block], rows))
    return np.concatenate(parts)


@dataclass(frozen=True)
class _TermWeighting:
    """Each term's idf, and its column in the multinomial model.

    The terms that are not in the model, such as those of a single document, share its last column.
    """

    idf: np.ndarray
    columns: np.ndarray
    column_count: int

    @classmethod
    def fit(cls, term_counts: sparse.csr_array, max_terms: int) -> _TermWeighting:
        frequencies = np.bincount(term_counts.indices, minlength=term_counts.shape[1])
        terms = np.flatnonzero(frequencies > 1)
        terms = terms[np.argsort(-frequencies[terms], kind="stable")[:max_terms]]
        columns = np.full(len(frequencies), len(terms), term_counts.indices.dtype)
        columns[terms] = np.arange(len(terms))
        idf = compute_idf(np.maximum(frequencies, 1), term_counts.shape[0])
        return cls(idf, columns, len(terms) + 1)

    def compute_tfidf(self, term_counts: sparse.csr_array) -> sparse.csr_array:
        """Return unit-length tf-idf rows. A row may have several entries in the last column."""
        terms, starts = term_counts.indices, term_counts.indptr
        values = compute_sublinear_tf(term_counts.data.astype(np.float32)) * self.idf.take(terms)
        values /= np.repeat(np.sqrt(_sum_rows(values**2, starts)), np.diff(starts))
        shape = len(starts) - 1, self.column_count
        return sparse.csr_array((values, self.columns.take(terms), starts), shape)


@dataclass(frozen=True)
class _TopicMixture:
    """Each topic's weighted centroid and log prior, and optionally its term distribution.

    Attributes
    ----------
    centroids : ndarray of shape (topic_count, feature_count)
    log_priors : ndarray of shape (topic_count,)
    log_probabilities : ndarray of shape (column_count, topic_count), optional
        The last row is 0.
    own_gains : ndarray of shape (sample_size,), optional
        The log likelihood that each training document owes to being in its topic's model.
    """

    centroids: np.ndarray
    log_priors: np.ndarray
    log_probabilities: np.ndarray | None = None
    own_gains: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        rows: sparse.csr_array | None,
        labels: np.ndarray,
        parameters: RefinementParameters,
    ) -> _TopicMixture:
        ones, smoothing = np.ones(len(labels), np.float32), parameters.smoothing
        centroids = parameters.cosine_weight * normalize_rows(sum_by_cluster(vectors, ones, labels))
        log_sizes = np.log(np.bincount(labels), dtype=np.float32)
        if rows is None or rows.shape[1] == 1:
            return cls(centroids, parameters.vector_prior_weight * log_sizes)
        cells = rows.indices * np.intp(len(centroids)) + np.repeat(labels, np.diff(rows.indptr))
        weights = np.full((rows.shape[1], len(centroids)), smoothing, np.float32)
        np.add.at(weights.ravel(), cells, rows.data)
        weights[-1] = smoothing
        own_weights = weights.take(cells)
        gains = rows.data * np.log(own_weights / np.maximum(own_weights - rows.data, smoothing))
        log_probabilities = np.log(weights / weights[:-1].sum(axis=0))
        log_probabilities[-1] = 0
        log_priors = parameters.prior_weight * log_sizes
        return cls(centroids, log_priors, log_probabilities, _sum_rows(gains, rows.indptr))

    def classify_documents(
        self, vectors: np.ndarray, rows: sparse.csr_array | None, labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the best topics. The training documents pass their `labels`, to be left out."""
        topics = np.empty(len(vectors), np.int32)
        for start in range(0, len(vectors), BLOCK_SIZE):
            block = slice(start, start + BLOCK_SIZE)
            scores = vectors[block] @ self.centroids.T + self.log_priors
            if self.log_probabilities is not None and rows is not None:
                scores += rows[block] @ self.log_probabilities
            if self.own_gains is not None and labels is not None:
                scores[np.arange(len(scores)), labels[block]] -= self.own_gains[block]
            topics[block] = scores.argmax(axis=1)
        return topics


def _sum_rows(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the row sums of a CSR matrix, given its `values` and row `starts`."""
    return np.add.reduceat(np.append(values, np.float32(0)), starts[:-1]) * (np.diff(starts) > 0)


def _restore_empty_topics(labels: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Return `labels`, with the `previous` members of each topic that has become empty."""
    while (is_empty := np.bincount(labels, minlength=previous.max() + 1) == 0).any():
        labels = np.where(is_empty[previous], previous, labels)
    return labels
