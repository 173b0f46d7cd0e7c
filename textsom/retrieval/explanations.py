"""Lazy computation of hit details: stored fields, snippets, score parts and explanations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from textsom.errors import format_names
from textsom.index.segment import Segment
from textsom.protocols import MaskedSpan
from textsom.retrieval.context import SearchContext
from textsom.retrieval.highlighting import Highlighter, HighlighterFactory, merge_spans
from textsom.retrieval.queries import AnalyzedQuery, Ranking, TermWeights, to_term_weights
from textsom.retrieval.results import Explanation, WeightedTerm
from textsom.retrieval.snippets import (
    Passage,
    Snippet,
    build_passage,
    extract_snippet,
    select_passage,
)
from textsom.retrieval.spelling_correction import correct_spelling
from textsom.text.passages import PassageSpan, split_passages

_MAX_HIGHLIGHTED_TERMS = 8
"""The number of terms highlighted in a hit that contains no word of the query."""
_EXPLAINED_HIT_COUNT = 10
"""Added terms are ordered by their contribution to this many top hits."""


class Explainer(ABC):
    """The part of `HitExplainer` that keyword search and similarity search share."""

    columns: Mapping[int, Mapping[str, Any]] = {}
    facets: Mapping[str, Mapping[str, int]] = {}
    context: SearchContext
    request: AnalyzedQuery

    @abstractmethod
    def _compute_contributions(self, doc: int) -> TermWeights:
        """Return the contribution of each matching term to the score of `doc`."""

    @abstractmethod
    def compute_score_parts(self, doc: int) -> dict[str, float]:
        """Return the named non-zero parts of the score of `doc`."""

    @property
    def suggestion(self) -> str | None:
        return None

    @property
    def notes(self) -> Sequence[str]:
        return self.request.notes

    @property
    def query(self) -> str:
        return self.request.text

    @cached_property
    def _contribution_cache(self) -> dict[int, TermWeights]:
        return {}

    def _get_contributions(self, doc: int) -> TermWeights:
        if doc not in self._contribution_cache:
            self._contribution_cache[doc] = self._compute_contributions(doc)
        return self._contribution_cache[doc]

    def get_title(self, doc: int) -> str:
        segment, local_doc = self._locate_document(doc)
        return segment.titles[local_doc]

    def get_text(self, doc: int) -> str:
        segment, local_doc = self._locate_document(doc)
        return segment.texts[local_doc]

    def get_node(self, doc: int) -> int | None:
        segment, local_doc = self._locate_document(doc)
        node = -1 if segment.nodes is None else int(segment.nodes[local_doc])
        return None if node < 0 else node

    def compute_word_scores(self, doc: int) -> dict[str, float]:
        contributions = _select_top(self._get_contributions(doc))
        words = self.context.lexicon.find_surface_forms(list(contributions), [doc])
        word_scores: dict[str, float] = {}
        for word, contribution in zip(words, contributions.values(), strict=True):
            word_scores[word] = word_scores.get(word, 0.0) + contribution
        return word_scores

    def find_title_spans(self, doc: int) -> list[tuple[int, int]]:
        title = self.get_title(doc)
        return merge_spans(self._get_highlighter(doc).find_matches(title)) if title else []

    def get_passage(self, doc: int) -> Passage:
        if doc not in self._passage_cache:
            text, highlighter = self.get_text(doc), self._get_highlighter(doc)
            span = self._find_passage_span(doc, text, highlighter)
            self._passage_cache[doc] = build_passage(text, span, highlighter)
        return self._passage_cache[doc]

    def build_snippet(self, doc: int) -> Snippet:
        return extract_snippet(self.get_passage(doc).text, self._get_highlighter(doc))

    @cached_property
    def _passage_cache(self) -> dict[int, Passage]:
        return {}

    @cached_property
    def _highlighter_cache(self) -> dict[int, Highlighter]:
        return {}

    def _get_highlighter(self, doc: int) -> Highlighter:
        if doc not in self._highlighter_cache:
            self._highlighter_cache[doc] = self._create_highlighter(doc)
        return self._highlighter_cache[doc]

    def _create_highlighter(self, doc: int) -> Highlighter:
        weights = _select_top(self._get_contributions(doc), _MAX_HIGHLIGHTED_TERMS)
        return HighlighterFactory(self.context.lexicon, weights, self.context.analyzer).create(doc)

    def _locate_document(self, doc: int) -> tuple[Segment, int]:
        """Return where the title and the text of the hit `doc` are stored."""
        return self.context.index.locate_document(doc)

    def _find_passage_span(self, doc: int, text: str, highlighter: Highlighter) -> PassageSpan:
        spans = split_passages(text, self._read_masked_spans(doc, text))
        return select_passage(text, spans, highlighter)

    def _read_masked_spans(self, doc: int, text: str) -> list[MaskedSpan]:
        if "#" not in text:  # the spans serve only to tell comments from headings
            return []
        segment, local_doc = self._locate_document(doc)
        return segment.mask.get_spans(local_doc, len(segment.titles[local_doc]))

    def explain_empty_result(self) -> str:
        request = self.request
        if not self.context.index.count:
            return "The collection has no documents."
        if not request.allowed.any():
            return "No document passes the filter."
        if not request.words:
            return "The query has no words to search for."
        if not request.weights:
            return self._describe_unknown_words()
        return "No document that passes the filter contains any of these words."

    def _describe_unknown_words(self) -> str:
        find_terms = self.context.lexicon.find_word_terms
        words = [word.word for word in self.request.words if not find_terms(word)]
        return f"No document contains {format_names(dict.fromkeys(words), 5)}." if words else ""


class SearchExplainer(Explainer):
    """Explains the hits of a `Ranking`."""

    def __init__(self, context: SearchContext, request: AnalyzedQuery, ranking: Ranking) -> None:
        self.context, self.request, self.ranking = context, request, ranking

    def _compute_contributions(self, doc: int) -> TermWeights:
        terms = self.ranking.terms
        scores = self.ranking.scorer.score_terms(terms, self.ranking.weights, np.array([doc]))[0]
        return to_term_weights((terms[scores > 0], scores[scores > 0]))

    def _create_highlighter(self, doc: int) -> Highlighter:
        highlighter = self._query_highlighters.create(doc)
        return highlighter if highlighter.forms else super()._create_highlighter(doc)

    @cached_property
    def _query_highlighters(self) -> HighlighterFactory:
        context, idf = self.context, self.ranking.scorer.idf
        weights = {term: weight * float(idf[term]) for term, weight in self.request.weights.items()}
        return HighlighterFactory(context.lexicon, weights, context.analyzer)

    def compute_score_parts(self, doc: int) -> dict[str, float]:
        parts = {"words": 0.0, "added words": 0.0}
        for term, score in self._get_contributions(doc).items():
            parts["words" if term in self.request.weights else "added words"] += score
        for name, boosts in self.ranking.boosts.items():
            parts[name] = float(boosts.values[boosts.docs == doc].sum())
        for rescored_docs, rescore_parts in self.ranking.rescore_parts:
            for name, values in rescore_parts.items():
                parts[name] = float(values[rescored_docs == doc].sum())
        return {name: part for name, part in parts.items() if part}

    @cached_property
    def explanation(self) -> Explanation:
        ranking, lexicon, query_terms = self.ranking, self.context.lexicon, self.request.weights
        weights = to_term_weights((ranking.terms, ranking.weights))
        top_docs = ranking.docs[:_EXPLAINED_HIT_COUNT]
        scores = ranking.scorer.score_terms(ranking.terms, ranking.weights, top_docs)
        contributions = scores.sum(axis=0, dtype=np.float64)
        ranked_terms = _select_top(to_term_weights((ranking.terms, contributions)))
        words = {lexicon.get_term_id(word.term): word.word for word in reversed(self.request.words)}
        other_terms = [term for term in weights if term not in words]
        surface_forms = lexicon.find_surface_forms(other_terms, top_docs.tolist())
        words.update(zip(other_terms, surface_forms, strict=True))

        def describe_terms(terms: Iterable[int]) -> list[WeightedTerm]:
            return [WeightedTerm(words[t], lexicon.index.terms[t], weights[t]) for t in terms]

        code = ranking.rare_code
        return Explanation(
            describe_terms(query_terms),
            describe_terms(term for term in ranked_terms if term not in query_terms),
            self._collect_node_votes(),
            f"The query was not expanded, because {code} is a rare code." if code else "",
        )

    def _collect_node_votes(self) -> dict[int, float]:
        """Return the votes of the nodes with a boosted document that passes the filter."""
        if (votes := self.ranking.node_votes) is None:
            return {}
        docs = self.ranking.boosts["map"].docs
        is_allowed = self.request.allowed[docs]
        nodes = self.context.index.nodes[docs[is_allowed]]
        return _select_top(dict(zip(nodes.tolist(), votes[is_allowed].tolist(), strict=True)))

    @cached_property
    def suggestion(self) -> str | None:
        request = self.request
        return request.text if request.is_corrected else correct_spelling(request, self.context)

    def explain_empty_result(self) -> str:
        if hit_count := len(self.ranking.docs):
            return f"The hits end at number {hit_count:,}."
        if self.request.is_boolean and self.request.text.strip():
            return (
                self._describe_unknown_words() or "No document meets all of the query's conditions."
            )
        return super().explain_empty_result()


def _select_top(weights: Mapping[int, float], count: int | None = None) -> dict[int, float]:
    """Return the `count` items with the largest weights, in descending order; ties by key."""
    return dict(sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:count])
