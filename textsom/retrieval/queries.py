"""The input and output of ranking: query analysis, `AnalyzedQuery` and `Ranking`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from textsom.errors import InputError, LimitError
from textsom.index.lexicon import Lexicon
from textsom.index.scoring import ScoreBoosts, Scorer
from textsom.text.analyzer import Analyzer, Word
from textsom.text.filters import toggle_code_hyphen

MAX_QUERY_LENGTH = 200_000
"""In characters, which is about 30,000 words."""
EXTRA_TERM_WEIGHT = 0.5
"""The query weight of a word's extra terms, such as compound parts. Its main term has weight 1."""
_OPERATOR_WORDS = ("AND", "OR", "NOT")
_MAX_CACHED_QUERY_LENGTH, _MAX_CACHED_CHUNKS = 300, 50_000
_INTEGER_TYPES = (int, np.integer)

type TermWeights = dict[int, float]
"""Weights by term id. A word that occurs once in the query has weight 1."""
type QueryArrays = tuple[np.ndarray, np.ndarray]
"""Distinct int64 term ids, and their float32 weights."""


@dataclass(frozen=True)
class RareCodeParameters:
    """Set by hand, with the retrieval benchmark's collections in view; not tuned.

    Attributes
    ----------
    max_document_count, documents_per_match : int
        A code is rare if it occurs in at most `max_document_count` documents, or in at most one
        in `documents_per_match`.
    min_weight_ratio : float
        The fraction of the query's idf-weighted sum that the code must account for.
    """

    max_document_count: int = 10
    documents_per_match: int = 1000
    min_weight_ratio: float = 0.2


_RARE_CODE = RareCodeParameters()


@dataclass(slots=True)
class AnalyzedQuery:
    """An analysed query, with its filter and relevance feedback."""

    text: str
    words: Sequence[Word]
    """Stop words are included only if the query has no other words."""
    weights: TermWeights
    allowed: np.ndarray
    """A mask of the documents that may be returned."""
    is_boolean: bool = False
    """If true, every allowed document is a hit, whatever its term score."""
    relevant: Sequence[int] = ()
    not_relevant: Sequence[int] = ()
    excluded_terms: frozenset[int] = frozenset()
    """Term ids that expansion must not add."""
    vector: np.ndarray | None = None
    """The query's embedding, if dense retrieval applies."""
    named_docs: Sequence[int] = ()
    """The documents whose id the query names, or that contain the address that it is."""
    phrase_docs: np.ndarray | None = None
    """The documents that contain the whole query as a phrase, if the whole index was searched."""
    operator_terms: Sequence[int] = ()
    """The term ids of the query's prefixes and required phrases."""
    added_phrases: Sequence[Sequence[Word]] = ()
    """The words and phrases that expanders added, which count as matches."""
    notes: Sequence[str] = ()
    """How the executed query differs from the typed one."""
    is_corrected: bool = False
    """Whether `text` is the spelling correction of the typed query."""


@dataclass(slots=True)
class Ranking:
    """The top documents in descending score order, and the inputs that explain their scores."""

    scorer: Scorer
    terms: np.ndarray
    """The request's terms in their original order, followed by the added terms."""
    weights: np.ndarray
    docs: np.ndarray
    scores: np.ndarray
    boosts: Mapping[str, ScoreBoosts]
    """Named score parts that were added before the top documents were selected."""
    node_votes: np.ndarray | None = None
    """The weight of the node of each document in `boosts["map"]`."""
    rare_code: str | None = None
    """The query word that disabled expansion, if any."""
    rescore_parts: tuple[tuple[np.ndarray, Mapping[str, np.ndarray]], ...] = ()
    """Per rescorer: the rescored documents, and named score parts with a value for each."""

    @property
    def top_score(self) -> float:
        """The scale of relative weights: the highest score, or 1 if there are no hits."""
        return float(self.scores[0]) if len(self.scores) else 1.0


def check_query(text: object) -> None:
    if not isinstance(text, str):
        raise InputError(f"A query must be a string, not {type(text).__name__}.")
    if len(text) > MAX_QUERY_LENGTH:
        raise LimitError(
            f"The query has {len(text):,} characters, and the limit is {MAX_QUERY_LENGTH:,}. "
            "Shorten it, or use `similar` to search with a whole document."
        )


def check_count(name: str, count: object, minimum: int = 1) -> None:
    if not isinstance(count, _INTEGER_TYPES) or count < minimum:
        raise InputError(f"{name} must be an integer >= {minimum}, not {count!r}.")


class QueryAnalyzer(dict[str, tuple[Word, ...]]):
    """Analyses queries, and caches the words of each space-separated chunk of a short query."""

    def __init__(self, analyzer: Analyzer, lexicon: Lexicon) -> None:
        self._analyzer, self._lexicon = analyzer, lexicon
        # With several languages, a word's analysis depends on the rest of the query.
        self._is_context_free = analyzer.tokenizer.context_free and len(analyzer.languages) == 1

    def analyze_query(self, text: str) -> list[Word]:
        """Return the words of `text`, without stop words unless it has no other words."""
        is_shouted = text.isupper() and len(text.split()) > 2
        if len(text) <= _MAX_CACHED_QUERY_LENGTH and self._is_context_free and not is_shouted:
            words = [*chain.from_iterable(map(self.__getitem__, text.split(" ")))]
            return words or self._analyzer.analyze_words(text)
        words = self._analyzer.analyze_words(text)
        return self._remove_stop_words(words, keep_acronyms=not is_shouted) or words

    def __missing__(self, chunk: str) -> tuple[Word, ...]:
        if len(self) > _MAX_CACHED_CHUNKS:
            self.clear()
        words = self[chunk] = tuple(self._remove_stop_words(self._analyzer.analyze_words(chunk)))
        return words

    def _remove_stop_words(self, words: list[Word], keep_acronyms: bool = True) -> list[Word]:
        """Drop stop words, except acronyms such as IT, and another language's content words."""
        lexicon, retained = self._lexicon, []
        # One stop word does not identify a language: "men" is Swedish for "but".
        is_language_uncertain = sum(word.is_stop_word for word in words) == 1
        for word in words:
            if not word.is_stop_word:
                code = toggle_code_hyphen(word.term) if self._analyzer.filters else None
                retained.append(
                    word._replace(extra_terms=(*word.extra_terms, code)) if code else word
                )
            elif keep_acronyms and word.word in word.extra_terms and word.word.isupper():
                if word.word not in _OPERATOR_WORDS and lexicon.get_term_id(word.word) >= 0:
                    retained.append(Word(word.word, word.word, (), False))
            elif is_language_uncertain:
                readings = (other for other in word.alternatives if not other.is_stop_word)
                retained += [w for w in readings if lexicon.is_content_term(w.term)][:1]
        return retained


def compute_query_weights(words: Sequence[Word], lexicon: Lexicon) -> TermWeights:
    """Sum the weights of the main and extra terms of `words`, dropping unknown terms."""
    weights: TermWeights = {}
    get_term_id = lexicon.get_term_id
    for word in words:
        if word.extra_terms or word.alternatives:
            for term, weight in _weight_word_terms(word).items():
                term_id = get_term_id(term)
                weights[term_id] = weights.get(term_id, 0.0) + weight
        else:
            term_id = get_term_id(word.term)
            weights[term_id] = weights.get(term_id, 0.0) + 1.0
    weights.pop(-1, None)
    return weights


def _weight_word_terms(word: Word) -> dict[str, float]:
    """Return the highest weight of each term over the word's analyses in all languages."""
    analyses = word, *word.alternatives
    weights = dict.fromkeys(word.all_terms, 1.0)
    for term in chain.from_iterable(analysis.extra_terms for analysis in analyses):
        weights.setdefault(term, EXTRA_TERM_WEIGHT)
    return weights


def find_rare_code(request: AnalyzedQuery, scorer: Scorer) -> str | None:
    """Return a rare non-alphabetic word, such as ORA-00942, that dominates the query.

    Such a query is a known-item search, and expansion could only demote the exact matches.
    Explicit relevance feedback disables the check.
    """
    codes = [word for word in request.words if not word.term.replace("'", "").isalpha()]
    if not codes or request.relevant or request.not_relevant:
        return None
    lexicon, idf, weights = scorer.lexicon, scorer.idf, request.weights
    query_weight = sum(weight * idf[term] for term, weight in weights.items())
    max_frequency = max(
        _RARE_CODE.max_document_count, lexicon.index.count / _RARE_CODE.documents_per_match
    )
    for word in codes:
        term = lexicon.get_term_id(word.term)
        if term >= 0 and lexicon.index.document_frequencies[term] <= max_frequency:
            code_terms = {term, *map(lexicon.get_term_id, word.extra_terms)} & weights.keys()
            code_weight = sum(weights[t] * idf[t] for t in code_terms)
            if code_weight >= _RARE_CODE.min_weight_ratio * query_weight:
                return word.word
    return None


def to_query_arrays(weights: Mapping[int, float]) -> QueryArrays:
    size = len(weights)
    return np.fromiter(weights, np.int64, size), np.fromiter(weights.values(), np.float32, size)


def to_term_weights(query: QueryArrays) -> TermWeights:
    return dict(zip(query[0].tolist(), query[1].tolist(), strict=True))


def drop_excluded_terms(request: AnalyzedQuery, query: QueryArrays) -> QueryArrays:
    """Remove `request.excluded_terms` from `query`, except those of the original query."""
    is_retained = ~np.isin(query[0], list(request.excluded_terms - request.weights.keys()))
    return query[0][is_retained], query[1][is_retained]
