"""The default ranker (`--expand auto`), as a configuration of `RankingPipeline`.

BM25 with a burstiness-weighted idf retrieves candidates for the query and its morphological
variants. Rocchio pseudo-relevance feedback and the document map expand the query. The top hits are
then rescored with a title boost, score smoothing over their nearest neighbours, and term proximity.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from textsom.index.bm25 import BM25
from textsom.index.top_k import pack_sort_key, replace_heap_min, sort_heap
from textsom.kernels.compilation import kernel
from textsom.retrieval.context import SearchContext
from textsom.retrieval.exact_match import boost_phrase_matches, compute_exact_match_boosts
from textsom.retrieval.feedback import (
    ROCCHIO,
    apply_relevance_judgements,
    compute_feedback_weights,
    expand_rocchio,
)
from textsom.retrieval.pipeline import ExpansionState, RankingPipeline
from textsom.retrieval.queries import AnalyzedQuery, Ranking
from textsom.retrieval.term_vectors import TermVectors
from textsom.retrieval.variants import VariantRewriter

_FORMAT_1_NEIGHBOURS = 5
"""A collection of format 1 has no token filters, and keeps its ranking until it has."""


@dataclass(frozen=True)
class RankerParameters:
    """Parameters of the default ranker. A weight of 0 disables its component.

    `python -m benchmarks.retrieval tuning` chose the first nine, from a quadratic response surface
    fitted to random trials on five test collections. `dense_weight` was chosen on SciFact's
    training queries. `proximity` and `neighbour_count` were chosen from a few values on the test
    collections. The others were set by hand, with the same collections in view.

    Attributes
    ----------
    k1, b : float
        BM25's term frequency saturation and length normalisation.
    burstiness : float
        The exponent of the term burstiness that multiplies the idf.
    variants : float
        The query weight of a morphological variant of a query term.
    title : float
        The weight of the score gain from counting the title twice.
    feedback : float
        The upper bound on what feedback terms add, relative to the top first-pass score.
    feedback_exponent : float
        A feedback document's weight is proportional to its score to this power.
    map : float
        The maximum boost on the node with the most votes, relative to the top first-pass score.
    smoothing : float
        The fraction by which a hit's score rises towards the mean score of its neighbours.
    proximity : float
        The weight of BM25TP's term proximity score, relative to the top score.
    dense_weight : float
        See `RankingPipeline`. Named expanders use it too.
    feedback_document_count, feedback_term_count : int
        The numbers of feedback documents and of terms selected from them.
    neighbour_count : int
        The number of neighbours in score smoothing.
    candidate_count : int
        The number of first-pass hits.
    rescore_depth : int
        The number of rescored hits. It is fixed, so that scores and ranks do not depend on `k`.
    max_burstiness : float
        Burstiness is clipped here: higher values come from stack traces and tables.
    strength_by_word_count : tuple of float
        Scales feedback, map and smoothing for queries of 0, 1, 2, and 3 or more words. Short
        queries are ambiguous, so the documents that contain their words must stay on top.
    """

    k1: float = 0.96
    b: float = 0.63
    burstiness: float = 1.0
    variants: float = 0.23
    title: float = 1.68
    feedback: float = 1.73
    feedback_exponent: float = 6.33
    map: float = 0.29
    smoothing: float = 0.43
    proximity: float = 0.8
    dense_weight: float = 0.5
    feedback_document_count: int = 10
    feedback_term_count: int = 40
    neighbour_count: int = 8
    candidate_count: int = 16
    rescore_depth: int = 48
    max_burstiness: float = 2.0
    strength_by_word_count: tuple[float, float, float, float] = (0.2, 0.2, 0.6, 1.0)


def build_default_pipeline(context: SearchContext, parameters: RankerParameters) -> RankingPipeline:
    """Configure the default ranker for the corpus of `context`."""
    ranker = DefaultRanker(context, parameters)
    variants = VariantRewriter(context.lexicon, ranker.scorer.idf, parameters.variants)
    return RankingPipeline(
        ranker.scorer,
        rewriters=[variants.find_query_variants] if parameters.variants else [],
        candidate_count=parameters.candidate_count,
        dense_weight=parameters.dense_weight,
        candidate_rescorers=[partial(ranker.rescore_top_hits, smooth=False)],
        expansion_stages=[partial(boost_phrase_matches, context), ranker.expand_from_feedback],
        rescorers=[ranker.rescore_top_hits],
        min_hit_count=parameters.rescore_depth,
    )


class DefaultRanker:
    """The scorer, the expansion stage and the rescorer of the default pipeline."""

    def __init__(self, context: SearchContext, parameters: RankerParameters) -> None:
        self._context, self._parameters = context, parameters
        lexicon, has_filters = context.lexicon, bool(context.analyzer.filters)
        self._neighbour_count = parameters.neighbour_count if has_filters else _FORMAT_1_NEIGHBOURS
        burstiness = lexicon.burstiness.clip(max=parameters.max_burstiness)
        scaled_idf = lexicon.idf * burstiness ** np.float32(parameters.burstiness)
        self.scorer = BM25(lexicon, parameters.k1, parameters.b, scaled_idf)

    def expand_from_feedback(self, state: ExpansionState) -> None:
        """Add Rocchio terms and map boosts from the top candidates, or the relevant documents."""
        parameters, request, candidates = self._parameters, state.request, state.candidates
        if not len(candidates.docs) and not request.relevant:
            return
        docs = candidates.docs[: parameters.feedback_document_count]
        doc_weights = compute_feedback_weights(
            candidates.scores[: len(docs)], parameters.feedback_exponent
        )
        if request.relevant or request.not_relevant:
            docs, doc_weights = apply_relevance_judgements(
                docs, doc_weights, request.relevant, request.not_relevant
            )
        # The upper bound on what a component of weight 1 adds to a score.
        scale = candidates.top_score * self._get_strength(request)
        if weight := ROCCHIO.explicit_weight if request.relevant else parameters.feedback:
            state.query = expand_rocchio(
                self.scorer.lexicon,
                self.scorer.idf,
                state.query,
                docs,
                doc_weights,
                parameters.feedback_term_count,
                weight * scale,
            )
        if parameters.map and (node_index := self._context.node_index):
            state.add_map_boosts(
                *node_index.boost_near_documents(docs, doc_weights, parameters.map * scale)
            )

    def rescore_top_hits(
        self, request: AnalyzedQuery, ranking: Ranking, smooth: bool = True
    ) -> None:
        """Add the title boost and, if `smooth`, the other score parts; then sort the hits.

        All parts are non-negative, so the rescored hits stay ahead of the remaining ones.
        """
        parameters, scorer = self._parameters, self.scorer
        depth = parameters.rescore_depth
        docs, scores = ranking.docs[:depth], ranking.scores[:depth]
        vectors = TermVectors(scorer.lexicon, docs, scorer.idf, ROCCHIO.max_tokens, ranking.terms)
        norms = scorer.norms[docs]
        title_boosts = vectors.compute_title_boosts(ranking.weights, norms)
        parts = {"title": title_boosts * parameters.title}
        scores += parts["title"]
        if smooth and parameters.smoothing and not ranking.rare_code:
            means = vectors.compute_neighbour_means(scores, self._neighbour_count)
            smoothing = parameters.smoothing * self._get_strength(request)
            parts["like other hits"] = increase = np.maximum(means - scores, 0) * smoothing
            scores += increase
        if smooth and len(request.words) > 1 and len(docs) and self._context.analyzer.filters:
            proximities = vectors.compute_proximities(len(request.weights), norms)
            parts["proximity"] = increase = proximities * (parameters.proximity * scores.max())
            scores += increase
        if smooth and self._context.analyzer.filters:
            boosts = compute_exact_match_boosts(self._context, request, docs, scores)
            if boosts is not None:
                parts["exact match"] = boosts
                scores += boosts
        ranking.rescore_parts += ((docs.copy(), parts),)
        _sort_hits(docs, scores, self._context.index.id_ranks)

    def _get_strength(self, request: AnalyzedQuery) -> float:
        if request.relevant:
            return 1.0
        return self._parameters.strength_by_word_count[min(3, len(request.words))]


@kernel
def _sort_hits(docs: np.ndarray, scores: np.ndarray, id_ranks: np.ndarray) -> None:
    """Sort `docs` and `scores` in place by descending score, with ties in id order."""
    keys, heap = np.zeros(len(docs), np.int64), np.empty(len(docs), np.int64)
    for i in range(len(docs)):
        key = pack_sort_key(scores[i], id_ranks[docs[i]])
        replace_heap_min(keys, heap, len(docs), key, docs[i])
    for i in range(sort_heap(keys, heap, scores)):
        docs[i] = heap[i]
