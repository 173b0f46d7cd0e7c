"""The built-in pseudo-relevance feedback expanders: Rocchio, RM3 and the document map."""

import numpy as np

from textsom.errors import InputError
from textsom.protocols import Corpus, Expansion, Query
from textsom.retrieval.context import SearchContext
from textsom.retrieval.dense import encode_texts
from textsom.retrieval.feedback import ROCCHIO, compute_feedback_weights, expand_rocchio
from textsom.retrieval.map_expansion import MAP_EXPANSION
from textsom.retrieval.queries import check_count, to_query_arrays, to_term_weights
from textsom.retrieval.term_vectors import TermVectors

_FEEDBACK_EXPONENT = 8.0
"""The `exponent` of `compute_feedback_weights` in the Rocchio and map expanders."""
_MAX_WEIGHT = 1000


class RocchioExpander:
    """Adds the top terms of the centroid of the top hits' tf-idf vectors; see `expand_rocchio`.

    Parameters
    ----------
    documents : int
        The number of feedback documents.
    terms : int
        The number of terms to select.
    weight : float
        The upper bound on what the added terms contribute, relative to the top score.
    """

    needs_hits = True

    def __init__(self, documents: int = 10, terms: int = 50, weight: float = 2.0) -> None:
        check_count("documents", documents)
        check_count("terms", terms)
        _check_weight(weight)
        self.documents, self.terms, self.weight = documents, terms, weight

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        lexicon = SearchContext.from_corpus(corpus).lexicon
        docs, scores = query.documents[: self.documents], query.scores[: self.documents]
        doc_weights = compute_feedback_weights(scores, _FEEDBACK_EXPONENT)
        # An expansion has only the added weights, so start from the query terms at weight 0.
        zero_query = to_query_arrays(dict.fromkeys(lexicon.to_term_ids(query.terms), 0.0))
        total_weight = self.weight * float(scores[0])
        added = expand_rocchio(
            lexicon, lexicon.idf, zero_query, docs, doc_weights, self.terms, total_weight
        )
        return Expansion(terms=lexicon.to_term_strings(to_term_weights(added)))


class RM3Expander:
    """RM3: Lavrenko and Croft's relevance model, interpolated with the query.

    P(term) is the score-weighted mean of the term's relative frequency in the top hits.

    Parameters
    ----------
    documents : int
        The number of feedback documents.
    terms : int
        The number of terms to select.
    query_share : float
        The interpolation weight of the original query, above 0 and at most 1.
    """

    needs_hits = True

    def __init__(self, documents: int = 10, terms: int = 10, query_share: float = 0.5) -> None:
        check_count("documents", documents)
        check_count("terms", terms)
        if not 0 < query_share <= 1:
            raise InputError(f"query_share must be above 0 and at most 1, not {query_share}.")
        self.documents, self.terms, self.query_share = documents, terms, query_share

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        lexicon = SearchContext.from_corpus(corpus).lexicon
        docs = np.asarray(query.documents[: self.documents], np.int64)
        vectors = TermVectors(lexicon, docs, lexicon.idf, ROCCHIO.max_tokens)
        model = vectors.compute_relevance_model(query.scores[: self.documents])
        top_columns = np.lexsort((vectors.terms, -model))[: self.terms]
        total_weight = sum(query.terms.values()) * (1 - self.query_share) / self.query_share
        weights = total_weight * model[top_columns] / (model[top_columns].sum() or 1)
        added = to_term_weights((vectors.terms[top_columns], weights))
        return Expansion(terms=lexicon.to_term_strings(added))


class MapExpander:
    """Boosts the documents on and next to the map nodes of the query and of its top hits.

    Parameters
    ----------
    documents : int
        The number of top hits that vote for nodes.
    weight : float
        The maximum boost, relative to the top score.
    """

    needs_hits = True

    def __init__(self, documents: int = 10, weight: float = 0.3) -> None:
        check_count("documents", documents)
        _check_weight(weight)
        self.documents, self.weight = documents, weight

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        if (node_index := SearchContext.from_corpus(corpus).node_index) is None:
            raise InputError(
                "The expander 'map' needs a map, and this collection has none. "
                "Create one with `textsom refit DIR`."
            )
        index, docs = corpus.index, query.documents[: self.documents]
        weights = compute_feedback_weights(query.scores[: len(docs)], _FEEDBACK_EXPONENT)
        nodes, vectors = index.nodes[docs], index.get_vectors(docs)
        if (query_vectors := encode_texts(corpus, [query.text])) is not None:
            nodes = np.append(nodes, corpus.document_map.assign_nodes(query_vectors, 1)[0])
            vectors = np.vstack([vectors, query_vectors])
            weights = np.append(weights, np.float32(MAP_EXPANSION.query_weight))
        boosts = node_index.boost_near_nodes(nodes, vectors, weights, self.weight)[0]
        nodes, inverse = np.unique(index.nodes[boosts.docs], return_inverse=True)
        means = np.bincount(inverse, boosts.values) / np.bincount(index.nodes + 1)[nodes + 1]
        return Expansion(nodes=dict(zip(nodes.tolist(), means.tolist(), strict=True)))


def _check_weight(weight: float) -> None:
    if not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(f"An expander's weight must be from 0 to {_MAX_WEIGHT}, not {weight}.")
