"""Query parsing, and the set of a query's matches, which facets, sorting and selections use."""

import numpy as np

from textsom.retrieval.context import SearchContext
from textsom.retrieval.exact_match import find_named_documents
from textsom.retrieval.queries import (
    AnalyzedQuery,
    QueryAnalyzer,
    TermWeights,
    check_query,
    compute_query_weights,
)
from textsom.retrieval.query_operators import apply_operators, find_operator_character
from textsom.text.languages import COMPOUNDING_LANGUAGES
from textsom.text.normalization import fold_case
lazy from textsom.index.boolean import BooleanQuery
lazy from textsom.retrieval.compounds import CompoundMatcher

_MAX_DECOMPOUNDED_WORDS = 20


class QueryMatcher:
    """Turns query strings into requests, and finds the documents that match a request."""

    def __init__(self, context: SearchContext) -> None:
        self._context = context
        self._query_analyzer = QueryAnalyzer(context.analyzer, context.lexicon)
        self._compound_matchers = [
            CompoundMatcher(context.lexicon, analyzer)
            for analyzer in context.analyzer.analyzers
            if analyzer.filters and analyzer.language in COMPOUNDING_LANGUAGES
        ]

    def parse_request(self, query: str, syntax: bool, allowed: np.ndarray) -> AnalyzedQuery:
        """Analyse `query`, as a Boolean query if `syntax`, for the `allowed` documents."""
        check_query(query)
        context = self._context
        if syntax:
            parsed = BooleanQuery(query, context.lexicon, context.analyzer, context.fuzzy_matcher)
            mask = allowed & parsed.mask
            return AnalyzedQuery(query, parsed.words, parsed.weights, mask, is_boolean=True)
        operators = find_operator_character(query) and apply_operators(query, allowed, context)
        words = self._query_analyzer.analyze_query(operators.text if operators else query)
        request = AnalyzedQuery(
            query, words, compute_query_weights(words, context.lexicon), allowed
        )
        if self._compound_matchers:
            for compounds, parts in self._match_compounds(request):
                request.weights |= parts | compounds | request.weights
        if context.analyzer.filters:
            request.named_docs = find_named_documents(request, context)
        if operators:
            request.operator_terms = list(operators.weights)
            request.weights |= operators.weights | request.weights
            request.allowed = operators.allowed
            request.notes = operators.notes
        return request

    def find_matches(self, request: AnalyzedQuery) -> np.ndarray:
        """Return the mask of the allowed documents that match the Boolean or free-text `request`.

        A document matches free text if it contains a word or a prefix of the query, or all terms
        of a word or phrase that an expander returned. Feedback terms do not make a match.
        """
        if request.is_boolean:
            return request.allowed
        lexicon = self._context.lexicon
        query_terms = set(request.operator_terms).union(
            *map(lexicon.find_word_terms, request.words)
        )
        for compounds, _ in self._match_compounds(request):
            query_terms.update(compounds)
        # A hyphenated word is one word: its parts alone do not match it.
        is_hyphenated = any("-" in word.word for word in request.words)
        is_whole = query_terms or (is_hyphenated and self._context.analyzer.filters)
        mask = lexicon.match_any(query_terms if is_whole else request.weights)
        mask[list(request.named_docs)] = True
        for words in request.added_phrases:
            mask |= np.all([lexicon.match_any(lexicon.find_word_terms(w)) for w in words], axis=0)
        return mask & request.allowed

    def _match_compounds(self, request: AnalyzedQuery) -> list[tuple[TermWeights, TermWeights]]:
        """Return the compounds and the parts of each word of a query that is not a pasted text."""
        words = request.words if len(request.words) <= _MAX_DECOMPOUNDED_WORDS else ()
        return [
            matcher.match_word(fold_case(word.word))
            for matcher in self._compound_matchers
            for word in words
            if not word.is_stop_word
        ]
