"""The ranking pipeline that every search runs: retrieve, expand, fuse, rescore.

1. Retrieve: a first pass finds the feedback candidates, lexically and, if the request has a query
   vector, by dense retrieval.
2. Expand: each expansion stage adds query terms, score boosts or both.
3. Fuse: a second pass scores the expanded query, and adds the boosts (a weighted score sum).
4. Rescore: each rescorer adjusts the scores of the top hits and reorders them.

Steps 1 and 2 are skipped if there is nothing to expand with. Feedback is skipped if the query is a
rare code or names a document. `default_ranker`, `expander_ranker` and `reranking` add the stages.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from textsom.index.scoring import NO_BOOSTS, ScoreBoosts, Scorer
from textsom.retrieval import dense
from textsom.retrieval.queries import (
    AnalyzedQuery,
    QueryArrays,
    Ranking,
    TermWeights,
    drop_excluded_terms,
    find_rare_code,
    to_query_arrays,
)

_ID_BOOST = 10
"""The score of a document whose id the query names, relative to the top score before rescoring."""


@dataclass(slots=True)
class ExpansionState:
    """The working state of one search, which expansion stages update in place."""

    request: AnalyzedQuery
    query: QueryArrays
    """To change the query, assign new arrays. The next stage then gets new `candidates`."""
    candidates: Ranking
    """The first-pass hits of `query`. There may be none."""
    boosts: dict[str, ScoreBoosts]
    """Keyed by the name of the score part in `Hit.parts`."""
    node_votes: np.ndarray | None = None
    """The weight of the node of each document in `boosts["map"]`."""

    def add_map_boosts(self, boosts: ScoreBoosts, node_votes: np.ndarray) -> None:
        """Set `boosts["map"]`, and keep that of an earlier stage under another name."""
        if (earlier := self.boosts.get("map")) is not None:
            self.boosts["earlier map"] = _add_boosts(
                earlier, self.boosts.get("earlier map", NO_BOOSTS)
            )
        self.boosts["map"], self.node_votes = boosts, node_votes


type QueryRewriter = Callable[[AnalyzedQuery], TermWeights]
"""Returns the terms to add to the query before retrieval."""
type ExpansionStage = Callable[[ExpansionState], None]
type Rescorer = Callable[[AnalyzedQuery, Ranking], None]
"""Updates the ranking in place, and records what it adds in `Ranking.rescore_parts`."""


@dataclass(frozen=True, slots=True)
class RankingPipeline:
    """A retrieval model and the stages around it. Threads may share one.

    Parameters
    ----------
    scorer : Scorer
        The retrieval model of both passes.
    rewriters : sequence of QueryRewriter
        Add terms that need no first pass.
    candidate_count : int
        The number of first-pass hits.
    dense_weight : float
        The boost of the document nearest to the query vector, relative to the top lexical score.
        0 disables dense retrieval.
    candidate_rescorers, rescorers : sequence of Rescorer
        Applied in order to the first-pass hits and to the final hits.
    vocabulary_stages : sequence of ExpansionStage
        Expansions that do not depend on hits, such as synonyms. They run first, for any query.
    expansion_stages : sequence of ExpansionStage
        Feedback from the top hits, applied in order.
    always_expand : bool
        If false, `expansion_stages` run only for a request with relevant documents.
    min_hit_count : int
        The second pass returns at least this many hits, if they exist, for the rescorers.
    """

    scorer: Scorer
    rewriters: Sequence[QueryRewriter] = ()
    candidate_count: int = 0
    dense_weight: float = 0.0
    candidate_rescorers: Sequence[Rescorer] = ()
    vocabulary_stages: Sequence[ExpansionStage] = ()
    expansion_stages: Sequence[ExpansionStage] = ()
    always_expand: bool = True
    rescorers: Sequence[Rescorer] = ()
    min_hit_count: int = 0

    def rank(self, request: AnalyzedQuery, k: int) -> Ranking:
        """Return the top `k` hits of `request`, or the top `min_hit_count` if that is more."""
        weights = request.weights
        for rewrite in self.rewriters:
            weights = weights | rewrite(request)
        query, node_votes = to_query_arrays(weights), None
        # Every match of a Boolean query is a hit, even one that contains no scoring term.
        boosts = {"match": ScoreBoosts.from_dense(request.allowed)} if request.is_boolean else {}
        rare_code = find_rare_code(request, self.scorer) if self.always_expand else None
        stages = self.vocabulary_stages
        if request.named_docs:
            boosts["id"] = self._boost_named_documents(request, query)
        elif (self.always_expand or request.relevant) and not rare_code:
            stages = [*stages, *self.expansion_stages]
        if stages:
            state = self._expand_query(request, query, boosts, stages)
            query, boosts, node_votes = state.query, state.boosts, state.node_votes
        ranking = self._fuse_scores(request, query, boosts, max(k, self.min_hit_count))
        ranking.node_votes, ranking.rare_code = node_votes, rare_code
        for rescore in self.rescorers:
            rescore(request, ranking)
        return ranking

    def _boost_named_documents(self, request: AnalyzedQuery, query: QueryArrays) -> ScoreBoosts:
        top_score = self._fuse_scores(request, query, {}, 1).top_score
        docs = np.array(request.named_docs)
        return ScoreBoosts(docs, np.full(len(docs), _ID_BOOST * top_score, np.float32))

    def _retrieve_candidates(self, request: AnalyzedQuery, query: QueryArrays) -> Ranking:
        candidates = self._fuse_scores(request, query, {}, self.candidate_count)
        if request.vector is not None and self.dense_weight:
            index = self.scorer.lexicon.index
            dense_scores = dense.compute_dense_scores(index, request.vector, request.allowed)
            scale = self.dense_weight * candidates.scores.max(initial=0) or 1
            boosts = {"meaning": ScoreBoosts.from_dense(dense_scores * scale)}
            candidates = self._fuse_scores(request, query, boosts, self.candidate_count)
        for rescore in self.candidate_rescorers:
            rescore(request, candidates)
        return candidates

    def _expand_query(
        self,
        request: AnalyzedQuery,
        query: QueryArrays,
        boosts: Mapping[str, ScoreBoosts],
        stages: Sequence[ExpansionStage],
    ) -> ExpansionState:
        candidates = self._retrieve_candidates(request, query)
        state = ExpansionState(request, query, candidates, {**boosts, **candidates.boosts})
        for expand in stages:
            if state.query is not query:
                query = state.query
                state.candidates = self._retrieve_candidates(request, query)
                state.boosts.update(state.candidates.boosts)
            expand(state)
        return state

    def _fuse_scores(
        self, request: AnalyzedQuery, query: QueryArrays, boosts: Mapping[str, ScoreBoosts], k: int
    ) -> Ranking:
        """Return the top `k` documents by the sum of the lexical score and all `boosts`."""
        terms, weights = drop_excluded_terms(request, query) if request.excluded_terms else query
        total_boosts = reduce(_add_boosts, boosts.values()) if boosts else NO_BOOSTS
        docs, scores = self.scorer.retrieve_top_k(terms, weights, k, request.allowed, total_boosts)
        return Ranking(self.scorer, terms, weights, docs, scores, boosts)


def _add_boosts(first: ScoreBoosts, second: ScoreBoosts) -> ScoreBoosts:
    docs, indices = np.unique(np.append(first.docs, second.docs), return_inverse=True)
    values = np.bincount(indices, np.append(first.values, second.values))
    return ScoreBoosts(docs, values.astype(np.float32))
