"""The operators of a free-text query: a quoted phrase is required, and a trailing `*` is a prefix.

No text is a syntax error. An operator that matches nothing is dropped, with a note.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from textsom.errors import format_names
from textsom.retrieval.context import SearchContext
from textsom.retrieval.queries import TermWeights
from textsom.text.normalization import fold_case, normalize_word
from textsom.text.tfidf import compute_idf
lazy from textsom.index.boolean import MAX_MATCHED_TERMS, BooleanQuery

MAX_OPERATOR_QUERY_LENGTH, MAX_OPERATOR_QUERY_WORDS = 300, 20
"""A longer query, or one of several lines, is pasted text, in which `"` and `*` are punctuation."""
_OPERATOR = re.compile(
    r"""(?<![A-Za-z\d=]) ["“”„«»] (?P<phrase>[^"“”„«»]+) ["“”«»]
      | (?<!\S) (?P<prefix>\w[\w.@'-]+|[^\W\x00-\u2e7f]) \* (?![^\s,;])""",
    re.VERBOSE,
)
"""A prefix has two characters or more, except in the scripts of East Asia."""
find_operator_character = re.compile('["“”«»*]').search


@dataclass(slots=True)
class OperatorResult:
    """The effect of a query's operators.

    Attributes
    ----------
    text : str
        The query without the prefixes that match a term.
    allowed : ndarray of shape (index.size,), bool
        The allowed documents that contain all phrases; all allowed ones if there are none.
    weights : dict of int to float
        The weights of the terms of phrases and prefixes.
    notes : list of str
        One message for each operator that was dropped.
    """

    text: str
    allowed: np.ndarray
    weights: TermWeights = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def apply_operators(query: str, allowed: np.ndarray, context: SearchContext) -> OperatorResult:
    """Evaluate the phrases and prefixes of `query` on the `allowed` documents."""
    result, phrases = OperatorResult(query, allowed), []
    if not is_typed_query(query) or not allowed.any():
        return result

    def apply_operator(match: re.Match[str]) -> str:
        if match["phrase"]:
            phrases.append(match["phrase"])
        elif weights := _expand_prefix(match["prefix"], context):
            result.weights |= weights
            return ""
        else:
            result.notes.append(f"No word starts with {match['prefix']!r}, so * was ignored.")
        return match[0]

    result.text = _OPERATOR.sub(apply_operator, query)
    if phrases := list(filter(context.analyzer.analyze_words, phrases)):
        parsed = match_phrases(phrases, context)
        if (mask := allowed & parsed.mask).any():
            result.allowed, result.weights = mask, result.weights | parsed.weights
        else:
            scope = "" if allowed.sum() == context.index.count else " that passes the filter"
            quantifier = "all of the phrases" if len(phrases) > 1 else "the phrase"
            result.notes.append(
                f"No document{scope} contains {quantifier} {format_names(phrases)}, "
                "so the words were searched separately."
            )
    return result


def is_typed_query(query: str) -> bool:
    """Return whether `query` is short enough to have been typed rather than pasted."""
    return (
        len(query) <= MAX_OPERATOR_QUERY_LENGTH
        and len(query.split()) <= MAX_OPERATOR_QUERY_WORDS
        and "\n" not in query.strip()
    )


def match_phrases(phrases: list[str], context: SearchContext) -> BooleanQuery:
    """Evaluate the conjunction of `phrases`."""
    query = " ".join('"{}"'.format(re.sub('["“”]', " ", phrase)) for phrase in phrases)
    return BooleanQuery(query, context.lexicon, context.analyzer, context.fuzzy_matcher)


def _expand_prefix(prefix: str, context: SearchContext) -> TermWeights:
    """Return the most frequent terms of the words that start with `prefix`.

    The weights give every term the idf of their union, so that a rare misspelling does not outrank
    the common word.
    """
    index, lexicon = context.index, context.lexicon
    pattern = fold_case(normalize_word(prefix)) + "*"
    terms = np.array(sorted(context.fuzzy_matcher.find_wildcard_terms(pattern)), np.int64)
    terms = terms[np.argsort(-index.document_frequencies[terms], kind="stable")[:MAX_MATCHED_TERMS]]
    match_count = np.count_nonzero(lexicon.match_any(terms.tolist()))
    idf = compute_idf(np.array([match_count]), index.count, smoothing=0.5)
    return dict(zip(terms.tolist(), (idf / lexicon.idf[terms]).tolist(), strict=True))
