"""The last stage of ranking: a `Reranker`, which may come from a plugin, reorders the top hits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np

from textsom.errors import InputError, PluginError, TextsomError
from textsom.protocols import Reranker
from textsom.retrieval.context import SearchContext
from textsom.retrieval.highlighting import HighlighterFactory
from textsom.retrieval.pipeline import RankingPipeline
from textsom.retrieval.queries import AnalyzedQuery, Ranking
from textsom.retrieval.snippets import select_passage
from textsom.text.passages import split_passages

DEFAULT_DEPTH, MAX_DEPTH = 30, 1000
_MAX_WHOLE_TEXT_LENGTH = 5_000


def add_reranker(
    pipeline: RankingPipeline, context: SearchContext, name: str, reranker: Reranker
) -> RankingPipeline:
    """Return `pipeline` followed by `reranker`, which error messages call `name`."""
    depth, weight = get_rerank_settings(name, reranker)
    return replace(
        pipeline,
        rescorers=[*pipeline.rescorers, partial(_rerank, context, name, reranker, depth, weight)],
        min_hit_count=max(pipeline.min_hit_count, depth),
    )


def get_rerank_settings(name: str, reranker: Reranker) -> tuple[int, float]:
    """Return the validated `depth` and `weight` of `reranker`, or their defaults."""
    depth, weight = getattr(reranker, "depth", DEFAULT_DEPTH), getattr(reranker, "weight", 1.0)
    if not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"{name}.depth must be an integer from 1 to {MAX_DEPTH}, not {depth!r}.")
    if not isinstance(weight, Real) or not 0 <= float(weight) <= 1:
        raise InputError(f"{name}.weight must be a number from 0 to 1, not {weight!r}.")
    return depth, float(weight)


def run_reranker(name: str, reranker: Reranker, query: str, texts: Sequence[str]) -> np.ndarray:
    """Call `reranker`. Raise `PluginError` if it fails or returns invalid scores."""
    try:
        scores = np.asarray(reranker.score(query, texts), np.float64)
    except TextsomError:
        raise
    except Exception as error:
        raise PluginError(
            f"The reranker {name!r} failed with {type(error).__name__}: {error}"
        ) from error
    if scores.shape != (len(texts),) or not np.isfinite(scores).all():
        raise PluginError(
            f"The reranker {name!r} must return one finite score for each of {len(texts)} texts. "
            "Test it with textsom.testing.check_reranker."
        )
    return scores


def _rerank(
    context: SearchContext,
    name: str,
    reranker: Reranker,
    depth: int,
    weight: float,
    request: AnalyzedQuery,
    ranking: Ranking,
) -> None:
    """Reorder the top hits by a convex combination of both min-max normalized scores.

    The new scores range from the previous top score to twice that, so the other hits stay below.
    """
    docs, scores = ranking.docs[:depth], ranking.scores[:depth]
    if len(docs) < 2 or request.named_docs or not request.text.strip():
        return
    relevance = run_reranker(name, reranker, request.text, _read_texts(context, request, docs))
    combined = weight * _normalize_scores(relevance) + (1 - weight) * _normalize_scores(scores)
    new_scores = (ranking.top_score * (1 + combined)).astype(np.float32)
    ranking.rescore_parts += ((docs.copy(), {"reranker": new_scores - scores}),)
    order = np.argsort(-combined, kind="stable")
    docs[:], scores[:] = docs[order], new_scores[order]


def _read_texts(context: SearchContext, request: AnalyzedQuery, docs: np.ndarray) -> list[str]:
    """Return each hit's title and text; of a text that a model would truncate, the best passage."""
    index, texts = context.index, list(context.index.get_texts(docs))
    weights = {term: w * float(context.lexicon.idf[term]) for term, w in request.weights.items()}
    highlighters = HighlighterFactory(context.lexicon, weights, context.analyzer)
    for row, text in enumerate(texts):
        if len(text) > _MAX_WHOLE_TEXT_LENGTH:
            span = select_passage(text, split_passages(text), highlighters.create(int(docs[row])))
            texts[row] = text[span.start : span.end]
    pairs = zip(index.get_titles(docs), texts, strict=True)
    return [f"{title}\n{text}" if title else text for title, text in pairs]


def _normalize_scores(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / (np.ptp(scores) or 1)
