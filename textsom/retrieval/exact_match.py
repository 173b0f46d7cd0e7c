"""Ranking of exact matches in short queries: document ids, addresses, spellings and phrases."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textsom.index.lexicon import Lexicon
from textsom.index.phrase_matching import find_term_sequence, list_term_documents
from textsom.index.scoring import ScoreBoosts
from textsom.retrieval.context import SearchContext
from textsom.retrieval.pipeline import ExpansionState
from textsom.retrieval.queries import AnalyzedQuery
from textsom.retrieval.query_operators import is_typed_query, match_phrases
from textsom.text.analyzer import Word
from textsom.text.word_batch import VARIANT_MARK
lazy from textsom.index.concordance import find_occurrences


@dataclass(frozen=True)
class ExactMatchParameters:
    """Set by hand. The retrieval benchmark's queries are mostly too long for them to apply.

    Attributes
    ----------
    max_word_count : int
        Only queries of at most this many content words are taken to name something exactly.
    max_phrase_length : int
        A query with more content words is not matched as a phrase.
    max_phrase_candidates : int
        If the query's rarest term is in more documents, the phrase is sought in the top hits only.
    spelling : float
        The relative score increase for the typed spelling of all words.
    """

    max_word_count: int = 3
    max_phrase_length: int = 30
    max_phrase_candidates: int = 1000
    spelling: float = 1.0


_PARAMETERS = ExactMatchParameters()
_NO_ROWS = np.empty(0, np.int64)
_CURRENCY = re.compile("[$¢-¥₠-⃀]")
_ADDRESS_SEPARATOR = re.compile(r"\w[/\\.:@#]+\w")


def find_named_documents(request: AnalyzedQuery, context: SearchContext) -> list[int]:
    """Return the allowed documents whose id the query is, or names as in HD-1042 or #1042.

    Otherwise, if the query is an address such as a URL or a path, return those that contain it.
    """
    text, index = request.text.strip(), context.index
    is_address = " " not in text and _ADDRESS_SEPARATOR.search(text) and is_typed_query(text)
    ids = _list_id_candidates(request) if len(request.words) <= _PARAMETERS.max_word_count else []
    if is_address:
        ids.append(text)
    docs = index.find_documents(ids).tolist() if ids else []
    docs = sorted({doc for doc in docs if doc >= 0 and request.allowed[doc]})
    if not docs and is_address and len(context.analyzer.analyze_words(text)) > 1:
        return np.flatnonzero(match_phrases([text], context).mask & request.allowed).tolist()
    return docs


def _list_id_candidates(request: AnalyzedQuery) -> list[str]:
    """A bare number is an id only if it is the whole query and no document contains it."""
    chunks = [chunk.strip('.,;:()"') for chunk in request.text.split()]
    return [
        spelling
        for chunk in chunks
        if any(map(str.isdigit, chunk))
        and (not chunk.isdigit() or (len(chunks) == 1 and not request.weights))
        for spelling in (chunk, chunk.upper(), chunk.removeprefix("#"))
    ]


def boost_phrase_matches(context: SearchContext, state: ExpansionState) -> None:
    """Lift the documents that contain the query as a phrase into the hits that are rescored."""
    request, lexicon = state.request, context.lexicon
    if not 1 < len(request.words) <= _PARAMETERS.max_phrase_length or request.words[0].is_stop_word:
        return
    terms = [lexicon.get_term_id(word.term) for word in request.words]
    if -1 in terms:
        return
    get_frequency = context.index.document_frequencies.item
    if get_frequency(rarest := min(terms, key=get_frequency)) <= _PARAMETERS.max_phrase_candidates:
        docs = list_term_documents(lexicon.addresses.table, context.index.offsets, rarest)
        request.phrase_docs = docs = docs[_find_phrase_rows(context, request, docs)]
        if len(docs):
            boosts = np.full(len(docs), state.candidates.top_score, np.float32)
            state.boosts["phrase"] = ScoreBoosts(docs, boosts)


def compute_exact_match_boosts(
    context: SearchContext, request: AnalyzedQuery, docs: np.ndarray, scores: np.ndarray
) -> np.ndarray | None:
    """Return the score increase of each of the top `docs`, or None if there is none.

    A hit that contains the whole query as a phrase rises above all that do not.
    """
    words, boosts = request.words, None
    if not 0 < len(words) <= _PARAMETERS.max_phrase_length or not len(docs):
        return None
    if len(words) <= _PARAMETERS.max_word_count:
        spellings = [_match_spelling(context.lexicon, word, docs) for word in words]
        if matches := [match for match in spellings if match is not None]:
            boosts = scores * np.sum(matches, 0, np.float32) * (_PARAMETERS.spelling / len(words))
    if (phrase_docs := request.phrase_docs) is None:
        rows = _find_phrase_rows(context, request, docs)
    else:
        rows = (docs[:, None] == phrase_docs).nonzero()[0] if len(phrase_docs) else _NO_ROWS
    if len(rows):
        boosts = np.zeros_like(scores) if boosts is None else boosts
        boosts[rows] += (scores + boosts).max()
    return boosts


def _find_phrase_rows(
    context: SearchContext, request: AnalyzedQuery, docs: np.ndarray
) -> np.ndarray:
    """Return the indices of the `docs` that contain the query as a phrase."""
    words, lexicon = request.words, context.lexicon
    # Without its stop words, "single sign on" is any text with "single" and "sign".
    has_stop_words = len(words) < len(request.text.split()) or bool(_CURRENCY.search(request.text))
    if "*" in request.text and request.operator_terms:
        return _NO_ROWS
    if len(words) == 1 or words[0].is_stop_word:
        has_stop_words |= len(words) > 1
        rows = np.arange(len(docs) * has_stop_words)
    else:
        terms = [lexicon.get_term_id(word.term) for word in words]
        if -1 in terms:
            return _NO_ROWS
        rows = find_term_sequence(
            lexicon.addresses.table, context.index.offsets, docs, np.array(terms), has_stop_words
        )
    if len(rows) and has_stop_words:
        rows = rows[
            _match_phrase(context, context.analyzer.analyze_words(request.text), docs[rows])
        ]
    return rows


def _match_spelling(lexicon: Lexicon, word: Word, docs: np.ndarray) -> np.ndarray | None:
    """Return which `docs` spell `word` as typed, or None if the index has no other spelling."""
    variant_term = word.term + VARIANT_MARK
    terms = [lexicon.get_term_id(word.term), lexicon.get_term_id(variant_term)]
    # Documents may match such a word by its parts alone.
    has_parts = not (word.word.isalnum() and word.word[1:].islower()) and word.extra_terms
    if terms[0] < 0 or (terms[1] < 0 and not has_parts):
        return None
    term_ids = np.array([term for term in terms if term >= 0])
    counts = np.zeros((len(docs), 2))
    counts[:, : len(term_ids)] = lexicon.get_term_frequencies(term_ids, docs)
    return counts[:, 1] > 0 if variant_term in word.extra_terms else counts[:, 0] > counts[:, 1]


def _match_phrase(context: SearchContext, words: Sequence[Word], docs: np.ndarray) -> np.ndarray:
    is_match = np.zeros(len(docs), bool)
    for segment, local_docs, positions in context.index.group_by_segment(docs):
        is_match[positions[find_occurrences(segment.stream.take(local_docs), words)[0]]] = True
    return is_match
