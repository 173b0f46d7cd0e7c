"""Rocchio relevance feedback, for pseudo-relevance feedback and for explicit judgements.

The query moves towards the weighted centroid of the feedback documents:

    centroid = sum over documents d of  doc_weight(d) * vector(d)
    weight(t) += total_weight * centroid(t) / (idf(t) * sum of centroid over the selected terms)

`vector(d)` is a unit tf-idf vector (`TermVectors`), and a non-relevant document has a negative
weight. The selected terms are those with the largest positive centroid values. The division by idf
cancels BM25's multiplication by it, so all added weights together raise a BM25 score by less than
`total_weight`. In the usual notation alpha is 1, beta corresponds to `total_weight`, and
gamma / beta is `non_relevant_weight`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textsom.index.lexicon import Lexicon
from textsom.index.top_k import pack_sort_key, replace_heap_min, sort_heap
from textsom.kernels.compilation import kernel
from textsom.retrieval.queries import QueryArrays
from textsom.retrieval.term_vectors import TermVectors


@dataclass(frozen=True)
class RocchioParameters:
    """Set by hand; the retrieval benchmark does not tune them.

    Attributes
    ----------
    max_tokens : int
        Feedback and rescoring read this many tokens of a document, which bounds their time.
    explicit_weight : float
        `total_weight` for documents judged relevant, relative to the top first-pass score.
    non_relevant_weight : float
        The total negative weight of the non-relevant documents. The relevant ones sum to 1.
    max_document_ratio : float
        A term in a larger fraction of the documents is too unspecific to be added.
    max_df_floor : float
        The lower bound of that document frequency limit, for very small collections.
    """

    max_tokens: int = 1_000
    explicit_weight: float = 4.0
    non_relevant_weight: float = 0.5
    max_document_ratio: float = 0.2
    max_df_floor: float = 3.0


ROCCHIO = RocchioParameters()


def compute_feedback_weights(scores: np.ndarray, exponent: float) -> np.ndarray:
    """Compute document weights for pseudo-relevance feedback.

    Parameters
    ----------
    scores : ndarray of shape (hit_count,)
        Positive scores in descending order.
    exponent : float
        Larger values concentrate the weight on the top hit, which limits query drift.

    Returns
    -------
    ndarray of shape (hit_count,)
        ``scores ** exponent``, normalized to sum to 1.
    """
    weights = (scores / scores[:1]) ** np.float32(exponent)
    return weights / np.add.reduce(weights)


def apply_relevance_judgements(
    docs: np.ndarray, weights: np.ndarray, relevant: Sequence[int], not_relevant: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the feedback documents and their weights after explicit judgements.

    The `relevant` documents, if any, replace `docs`, with equal weights. The `not_relevant`
    documents are appended with negative weights.
    """
    pairs = [(doc, 1 / len(relevant)) for doc in relevant] or [*zip(docs, weights, strict=True)]
    pairs += [(doc, -ROCCHIO.non_relevant_weight / len(not_relevant)) for doc in not_relevant]
    feedback_docs = np.array([doc for doc, _ in pairs], np.int64)
    return feedback_docs, np.array([weight for _, weight in pairs], np.float32)


def expand_rocchio(
    lexicon: Lexicon,
    idf: np.ndarray,
    query: QueryArrays,
    docs: np.ndarray,
    doc_weights: np.ndarray,
    term_count: int,
    total_weight: float,
) -> QueryArrays:
    """Add the top terms of the feedback documents' centroid to a query.

    Parameters
    ----------
    lexicon : Lexicon
    idf : ndarray of shape (vocabulary_size,)
        The idf of the scorer that will run the expanded query.
    query : QueryArrays
        Term ids and weights.
    docs, doc_weights : ndarray of shape (document_count,)
        The feedback documents and their float32 weights.
    term_count : int
        The number of centroid terms to select. Query terms can be among them.
    total_weight : float
        The upper bound on what the added weights contribute to a BM25 score.

    Returns
    -------
    QueryArrays
        The terms of `query` in their original order, followed by the new terms.
    """
    index, (terms, weights) = lexicon.index, query
    vectors = TermVectors(lexicon, docs, idf, ROCCHIO.max_tokens, terms)
    max_frequency = max(ROCCHIO.max_document_ratio * index.count, ROCCHIO.max_df_floor)
    return _add_centroid_terms(
        vectors.terms,
        weights,
        vectors.compute_centroid(doc_weights),
        index.document_frequencies,
        max_frequency,
        idf,
        term_count,
        total_weight,
    )


@kernel
def _add_centroid_terms(
    terms: np.ndarray,
    query_weights: np.ndarray,
    centroid: np.ndarray,
    document_frequencies: np.ndarray,
    max_frequency: float,
    idf: np.ndarray,
    term_count: int,
    total_weight: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`terms` has the term id of each `centroid` column; the query's terms come first."""
    # Select the top columns. Query terms are exempt from the document frequency limit.
    keys, columns = np.zeros(term_count, np.int64), np.empty(term_count, np.int64)
    size, values = len(query_weights), np.empty(term_count, np.float32)
    for column in range(len(terms)):
        key = pack_sort_key(centroid[column], terms[column]) if centroid[column] > 0 else 0
        if key > keys[0] and (
            column < size or document_frequencies[terms[column]] <= max_frequency
        ):
            replace_heap_min(keys, columns, term_count, key, column)
    selected_count, value_sum = sort_heap(keys, columns, values), 0.0
    for i in range(selected_count):
        value_sum += values[i]
    # Copy the query, then reweight its selected terms and append the new ones.
    new_terms = np.empty(size + selected_count, np.int64)
    weights = np.zeros(size + selected_count, np.float32)
    for i in range(size):
        new_terms[i], weights[i] = terms[i], query_weights[i]
    for i in range(selected_count):
        position = columns[i] if columns[i] < len(query_weights) else size
        size += position == size
        new_terms[position] = term = terms[columns[i]]
        weights[position] += values[i] / idf[term] * total_weight / value_sum
    return new_terms[:size], weights[:size]
