"""Spelling correction ("Did you mean"): replaces unknown query words with indexed ones."""

from dataclasses import dataclass

from textsom.retrieval.context import SearchContext
from textsom.retrieval.queries import AnalyzedQuery
from textsom.text.normalization import fold_case


@dataclass(frozen=True)
class SpellingParameters:
    """Set by hand; no benchmark tunes them.

    Attributes
    ----------
    max_unknown_words : int
        A query with more unknown words is taken to be pasted text, and is not corrected.
    min_length, max_length : int
        The lengths of the words that are corrected.
    one_edit_length, two_edit_length : int
        The word lengths from which one and two edits are allowed. A shorter word can only gain a
        hyphen, as in w2 to w-2.
    """

    max_unknown_words: int = 5
    min_length: int = 2
    max_length: int = 40
    one_edit_length: int = 3
    two_edit_length: int = 6


_PARAMETERS = SpellingParameters()


def correct_spelling(request: AnalyzedQuery, context: SearchContext) -> str | None:
    """Return the query text with its unknown words corrected, or None if nothing changes."""
    find_terms = context.lexicon.find_word_terms
    unknown_words = {word.word for word in request.words if not find_terms(word)}
    if request.named_docs:
        return None
    if not 0 < len(unknown_words) <= _PARAMETERS.max_unknown_words:
        return None
    corrections = {
        word: correction
        for word in unknown_words
        if (correction := _find_correction(fold_case(word), context))
    }
    text = request.text
    spans = context.analyzer.analyze_spans(text) if corrections else []
    for start, end, word in reversed(spans):
        if word.word in corrections:
            text = text[:start] + corrections[word.word] + text[end:]
    return text if text != request.text else None


def correct_unknown_query(request: AnalyzedQuery, context: SearchContext) -> str | None:
    """Return the correction to search instead of a query whose words are all unknown, or None.

    A word with a digit is only suggested: one edit makes it another code or version.
    """
    if request.is_boolean or request.operator_terms:
        return None
    for word in request.words:
        if context.lexicon.find_word_terms(word) or any(map(str.isdigit, word.word)):
            return None
    return correct_spelling(request, context)


def _find_correction(word: str, context: SearchContext) -> str | None:
    """Return the indexed word with the fewest edits; ties go to the higher document frequency."""
    if not _PARAMETERS.min_length <= len(word) <= _PARAMETERS.max_length or word.isdigit():
        return None
    max_edits = 2 if len(word) >= _PARAMETERS.two_edit_length else 1
    matches = context.fuzzy_matcher.find_similar_words(word, max_edits)
    if len(word) < _PARAMETERS.one_edit_length:
        matches = [match for match in matches if match.spelling.replace("-", "") == word]
    frequencies = context.index.document_frequencies
    sort_keys = [(match.edits, -frequencies[match.term], match.spelling) for match in matches]
    return min(sort_keys)[2] if sort_keys else None
