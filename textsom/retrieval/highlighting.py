"""Locating the words of a text that match a query."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from textsom.index.address_table import (
    EXTRA_STARTS,
    EXTRA_TERMS,
    LOCAL_WORD_TERMS,
    STARTS,
    TO_LOCAL,
    TOKENS,
    decode_segment_range,
    get_segment_array,
    locate_document,
)
from textsom.index.lexicon import Lexicon
from textsom.kernels.compilation import kernel
from textsom.text.analyzer import Analyzer
from textsom.text.tokenizers import StandardTokenizer

MAX_ANALYZED_LENGTH = 20_000
"""The maximum number of characters of a text that are analysed for highlighting."""
_PLAIN_CHARACTERS = (
    " -\xac\xae-\u02ff\u0391-\u03ce\u0400-\u0482\u2012-\u2018\u201a-\u2027\u2030-\u22ff"
)
_find_special_character = re.compile(f"[^\0-\x1f{_PLAIN_CHARACTERS}’]").search
"""Finds what normalization may rewrite, and the scripts that need segmentation."""
_FIRST_UNSPACED_CHARACTER = "\u0e00"
_WORD_END = re.compile(r"[.,:]?(?:[\s)\]\";!?]|\Z)")
_CHUNK_END = re.compile(r"\S{0,200}")
_MAX_CHUNK_PREFIX = 200
_INITIAL_FORM_CAPACITY = 64

Match = tuple[int, int, str]
"""The start offset, end offset and term of a matching word."""


@dataclass(frozen=True, slots=True)
class Highlighter:
    """Finds the words whose main term or an extra term is a key of `weights`.

    Attributes
    ----------
    weights : mapping of str to float
    analyzer : Analyzer
    forms : mapping of str to str, optional
        The term of each matching surface form of one document. With these, a substring search
        replaces the analysis of that document's text.
    """

    weights: Mapping[str, float]
    analyzer: Analyzer
    forms: Mapping[str, str] | None = None

    def find_matches(self, text: str) -> list[Match]:
        """Return the matches in the first `MAX_ANALYZED_LENGTH` characters of `text`, in order."""
        text = text[:MAX_ANALYZED_LENGTH]
        if self.forms is not None and (
            not self.forms
            or (
                type(self.analyzer.tokenizer) is StandardTokenizer
                and (text.isascii() or not _find_special_character(text))
            )
        ):
            return self.search_forms(text)
        return self._analyze_matches(text)

    def search_forms(self, text: str) -> list[Match]:
        """Return the occurrences of `forms` as words, missing those that normalization changed."""
        text, matches, undelimited = text.replace("’", "'"), [], []
        find = text.find
        for form, term in (self.forms or {}).items():
            length, start = len(form), find(form) if form else -1
            while start >= 0:
                end = start + length
                if (
                    (not start or text[start - 1] in ' \n(["')
                    and (text[end : end + 1] == " " or _WORD_END.match(text, end))
                ) or form >= _FIRST_UNSPACED_CHARACTER:
                    matches.append((start, end, term))
                elif not _is_inside_word(text, end) and not _is_inside_word(text, start):
                    undelimited.append((start, end))
                start = find(form, start + 1)
        matches.sort()
        others = []
        for start, end in undelimited:
            index = bisect_left(matches, (start + 1,))
            if not index or matches[index - 1][1] < end:  # not a part of a matching word
                others += self._analyze_chunk(text, start, end)
        return sorted({*matches, *others}) if others else matches

    def _analyze_chunk(self, text: str, start: int, end: int) -> list[Match]:
        """Analyse the non-space characters around an occurrence that punctuation adjoins."""
        start -= len(text[max(0, start - _MAX_CHUNK_PREFIX) : start + 1].rsplit(None, 1)[-1]) - 1
        chunk = text[start:end] + _CHUNK_END.match(text, end)[0]  # type: ignore[index]
        return [(a + start, b + start, term) for a, b, term in self._analyze_matches(chunk)]

    def _analyze_matches(self, text: str) -> list[Match]:
        matches, weights = [], self.weights
        for start, end, word in self.analyzer.analyze_spans(text):
            if word.term in weights:
                matches.append((start, end, word.term))
            elif word.extra_terms or word.alternatives:
                terms = (t for w in (word, *word.alternatives) for t in (w.term, *w.extra_terms))
                if term := next(filter(weights.__contains__, terms), None):
                    matches.append((start, end, term))
        return matches


class HighlighterFactory:
    """Creates the highlighters of documents of `lexicon`, for one set of weighted term ids."""

    def __init__(
        self, lexicon: Lexicon, term_weights: Mapping[int, float], analyzer: Analyzer
    ) -> None:
        self._lexicon, self._analyzer = lexicon, analyzer
        self._term_ids = np.array(list(term_weights), np.int64)
        self._terms = list(map(lexicon.index.terms.__getitem__, term_weights))
        self._weights = dict(zip(self._terms, term_weights.values(), strict=True))

    def create(self, doc: int) -> Highlighter:
        """Create the highlighter of `doc`, reading its matching forms from the token stream."""
        index, table = self._lexicon.index, self._lexicon.addresses.table
        count, capacity = _INITIAL_FORM_CAPACITY, 0
        while count > capacity:
            matches = np.empty((capacity := count, 2), np.int32)
            count = _find_matching_words(table, index.offsets, doc, self._term_ids, matches)
        words, terms = index.locate_document(doc)[0].stream.words, self._terms
        forms = {words[word]: terms[i] for word, i in dict(matches[:count].tolist()).items()}
        return Highlighter(self._weights, self._analyzer, forms)


def merge_spans(matches: Iterable[Match], shift: int = 0) -> list[tuple[int, int]]:
    """Merge overlapping matches, such as CJK bigrams, and add `shift` to the offsets."""
    spans: list[tuple[int, int]] = []
    for start, end, _ in matches:
        if spans and start + shift < spans[-1][1]:
            spans[-1] = spans[-1][0], end + shift
        else:
            spans.append((start + shift, end + shift))
    return spans


def _is_inside_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and pair.isalnum() and max(pair) < _FIRST_UNSPACED_CHARACTER


@kernel
def _find_matching_words(
    table: np.ndarray, offsets: np.ndarray, doc: int, terms: np.ndarray, matches: np.ndarray
) -> int:
    """Write each token of `doc` that has one of `terms`, and that term's index, as far as they fit.

    Return their number.
    """
    segment, local_doc = locate_document(offsets, doc)
    starts = get_segment_array(table, segment, STARTS, np.int64)
    decode_segment_range(table, segment, TOKENS, starts[local_doc], starts[local_doc + 1])
    tokens = get_segment_array(table, segment, TOKENS, np.uint32)
    word_terms = get_segment_array(table, segment, LOCAL_WORD_TERMS, np.int32)
    extra_starts = get_segment_array(table, segment, EXTRA_STARTS, np.int64)
    extra_terms = get_segment_array(table, segment, EXTRA_TERMS, np.int32)
    to_local = get_segment_array(table, segment, TO_LOCAL, np.int32)
    term_filter = 0  # a Bloom filter with one hash function
    for i in range(len(terms)):
        term_filter |= 1 << (to_local[terms[i]] & 63)
    # This loop is branchless, so that its cache misses overlap.
    candidates = np.empty(starts[local_doc + 1] - starts[local_doc] + 1, np.uint32)
    candidate_count = count = 0
    for position in range(starts[local_doc], starts[local_doc + 1]):
        word = candidates[candidate_count] = tokens[position]
        has_extras = extra_starts[word] < extra_starts[word + 1]
        candidate_count += (term_filter >> (word_terms[word] & 63) & 1) | has_extras
    for word in candidates[:candidate_count]:
        found = -1
        for extra in range(extra_starts[word] - 1, extra_starts[word + 1]):
            term = word_terms[word] if extra < extra_starts[word] else extra_terms[extra]
            for i in range(len(terms)):
                if found < 0 and to_local[terms[i]] == term:
                    found = i
        if found >= 0 and count < len(matches):
            matches[count, 0], matches[count, 1] = word, found
        count += found >= 0
    return count
