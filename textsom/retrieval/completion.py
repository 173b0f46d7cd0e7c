"""Completion of a partly typed word from the words of the live documents."""

from textsom.retrieval.context import SearchContext
from textsom.retrieval.queries import check_count, check_query
from textsom.text.normalization import fold_case, normalize_word

MAX_PREFIX_LENGTH = 100


def complete_word(context: SearchContext, prefix: str, k: int) -> list[str]:
    """Return up to `k` words that start with `prefix`, by descending document frequency.

    The inflections of a word give one completion. Stop words give none.
    """
    check_query(prefix)
    check_count("k", k)
    prefix = fold_case(normalize_word(prefix.strip()))
    if not 0 < len(prefix) <= MAX_PREFIX_LENGTH or "*" in prefix or "?" in prefix:
        return []
    lexicon, frequencies = context.lexicon, context.index.document_frequencies
    spellings: dict[int, list[str]] = {}
    for spelling, term in context.fuzzy_matcher.find_wildcard_words(prefix + "*"):
        spellings.setdefault(term, []).append(spelling)
    completions: dict[str, None] = {}
    for term in sorted(spellings, key=lambda term: (-frequencies[term], term)):
        if lexicon.is_content_term(context.index.terms[term]):
            common_form = fold_case(lexicon.find_surface_forms([term])[0])
            completions[min(spellings[term], key=lambda s: (s != common_form, len(s), s))] = None
        if len(completions) == k:
            break
    return list(completions)
