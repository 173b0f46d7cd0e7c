"""The ranker for `--expand none` and named expanders, as a configuration of `RankingPipeline`.

Expanders may come from plugins, so their output is validated here.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real

from textsom.errors import PluginError, TextsomError
from textsom.index.scoring import Scorer
from textsom.protocols import Corpus, Expander, Expansion, Query
from textsom.retrieval.context import SearchContext
from textsom.retrieval.feedback import ROCCHIO, apply_relevance_judgements, expand_rocchio
from textsom.retrieval.map_expansion import compute_node_boosts
from textsom.retrieval.pipeline import ExpansionState, RankingPipeline
from textsom.retrieval.queries import (
    AnalyzedQuery,
    QueryAnalyzer,
    compute_query_weights,
    to_query_arrays,
    to_term_weights,
)

MAX_ADDED_TERMS = 10_000
_MAX_WEIGHT = 1e9
_CANDIDATE_COUNT = 30
"""The number of first-pass hits that an expander receives."""


def build_plain_pipeline(scorer: Scorer, feedback_term_count: int) -> RankingPipeline:
    """Configure a ranker whose only expansion is explicit relevance feedback."""
    return RankingPipeline(
        scorer,
        candidate_count=_CANDIDATE_COUNT,
        expansion_stages=[partial(_apply_explicit_feedback, feedback_term_count)],
        always_expand=False,
    )


def add_expanders(
    pipeline: RankingPipeline, context: SearchContext, expanders: Mapping[str, Expander]
) -> RankingPipeline:
    """Return `pipeline` with `expanders`, which are keyed by their names in error messages.

    Those that set `needs_hits` run after the pipeline's own feedback, and the others before it.
    """
    feedback = {name: e for name, e in expanders.items() if getattr(e, "needs_hits", False)}
    if others := {name: e for name, e in expanders.items() if name not in feedback}:
        pipeline = replace(pipeline, vocabulary_stages=[partial(_apply_expanders, context, others)])
    if feedback:
        stage = partial(_apply_expanders, context, feedback)
        pipeline = replace(
            pipeline, expansion_stages=[*pipeline.expansion_stages, stage], always_expand=True
        )
    return pipeline


def _apply_explicit_feedback(term_count: int, state: ExpansionState) -> None:
    """Expand the query with Rocchio from the request's relevant documents, if it has any."""
    request, candidates = state.request, state.candidates
    if request.relevant:
        docs, doc_weights = apply_relevance_judgements(
            candidates.docs, candidates.scores, request.relevant, request.not_relevant
        )
        lexicon = candidates.scorer.lexicon
        total_weight = ROCCHIO.explicit_weight * candidates.top_score
        state.query = expand_rocchio(
            lexicon, lexicon.idf, state.query, docs, doc_weights, term_count, total_weight
        )


def _apply_expanders(
    context: SearchContext, expanders: Mapping[str, Expander], state: ExpansionState
) -> None:
    """Run each expander on the same query and candidates, and add up their expansions."""
    lexicon, candidates = context.lexicon, state.candidates
    weights = Counter(to_term_weights(state.query))
    query = Query(
        state.request.text, lexicon.to_term_strings(weights), candidates.docs, candidates.scores
    )
    terms: Counter = Counter()
    nodes: Counter = Counter()
    for name, expander in expanders.items():
        if len(candidates.docs) or not getattr(expander, "needs_hits", False):
            expansion = _run_expander(name, expander, query, context)
            terms.update(expansion.terms)
            terms.update(_analyze_added_words(expansion.words, state.request, context))
            nodes.update(expansion.nodes)
    if added := lexicon.to_term_ids(terms):
        weights.update(added)
        state.query = to_query_arrays(weights)
    if nodes:
        state.add_map_boosts(*compute_node_boosts(context.index, nodes, candidates.top_score))


def _analyze_added_words(
    words: Mapping[str, float], request: AnalyzedQuery, context: SearchContext
) -> dict[str, float]:
    """Return the term weights of `words`, and record them in `request.added_phrases`.

    The content words of a phrase share its weight. A term that is rarer than every query term gets
    the highest idf among those, so that a rare synonym does not outrank the typed word.
    """
    lexicon, phrases = context.lexicon, []
    weights: dict[int, float] = {}
    max_idf = max((lexicon.idf[term] for term in request.weights), default=math.inf)
    analyzer = QueryAnalyzer(context.analyzer, lexicon)
    for text, weight in words.items():
        phrase = analyzer.analyze_query(text)
        term_weights = compute_query_weights(phrase, lexicon)
        if weight and term_weights.keys() - request.excluded_terms:
            phrases.append(phrase)
            for term, term_weight in term_weights.items():
                scale = min(1.0, float(max_idf / lexicon.idf[term])) / len(phrase)
                weights[term] = max(weights.get(term, 0.0), weight * term_weight * scale)
    request.added_phrases = [*request.added_phrases, *phrases]
    return lexicon.to_term_strings(weights)


def _run_expander(name: str, expander: Expander, query: Query, corpus: Corpus) -> Expansion:
    """Call `expander`. Raise `PluginError` if it fails or returns an invalid expansion."""
    label = f"{name!r} ({type(expander).__module__}.{type(expander).__name__})"
    try:
        expansion = expander.expand(query, corpus)
    except TextsomError:
        raise
    except Exception as error:
        error_detail = f"{type(error).__name__}: {error}"
        raise PluginError(f"The expander {label} failed with {error_detail}") from error
    tree = corpus.document_map and corpus.document_map.tree
    node_count = math.prod(tree.get_shape(tree.depth)) if tree else 0
    if error_detail := _describe_violation(expansion, node_count):
        raise PluginError(
            f"The expander {label} returned {error_detail}. "
            "Test it with textsom.testing.check_expander."
        )
    return expansion


def _describe_violation(expansion: object, node_count: int) -> str:
    """Describe how `expansion` violates the `Expander` protocol; empty if it is valid."""
    if not isinstance(expansion, Expansion):
        return f"a {type(expansion).__name__}; expected an Expansion"
    terms, nodes, words = expansion.terms, expansion.nodes, expansion.words
    for name, weights in (("terms", terms), ("words", words)):
        if not isinstance(weights, Mapping) or not all(isinstance(key, str) for key in weights):
            return f"invalid {name}; expected a mapping from strings to weights"
        if len(weights) > MAX_ADDED_TERMS:
            return f"{len(weights):,} {name}; the limit is {MAX_ADDED_TERMS:,}"
    if not isinstance(nodes, Mapping) or not all(
        isinstance(node, Integral) and 0 <= int(node) < node_count for node in nodes
    ):
        return f"invalid nodes; expected a mapping from integers in range({node_count}) to weights"
    for weight in (*terms.values(), *nodes.values(), *words.values()):
        if not (isinstance(weight, Real) and 0 <= float(weight) <= _MAX_WEIGHT):
            return f"the weight {weight!r:.80}; expected a number from 0 to {_MAX_WEIGHT:,.0f}"
    return ""
