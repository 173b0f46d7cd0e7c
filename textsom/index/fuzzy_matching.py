"""Term lookup by wildcard pattern and by edit distance."""

import fnmatch
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from textsom.index.index import Index
from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import StringArray
from textsom.text.normalization import fold_case


class FuzzyMatch(NamedTuple):
    spelling: str
    term: int
    edits: int


def match_wildcard(pattern: str, texts: Iterable[str]) -> list[int]:
    """Return the indices of the `texts` that match `pattern`, with the wildcards `*` and `?`."""
    longest_literal = max(re.split(r"[*?]", pattern), key=len)
    match = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
    return [index for index, text in enumerate(texts) if longest_literal in text and match(text)]


class _Vocabulary:
    """Strings with their term ids, and the filters that spare a lookup most comparisons.

    A signature has the bit `code_point % 32` set for each character of a string. The case folding
    of `_compute_edit_distances` preserves it, and an edit adds and removes at most one bit.
    """

    def __init__(self, texts: StringArray, terms: np.ndarray) -> None:
        self.texts, self.terms = texts, terms
        data = np.append(texts.data, np.uint8(0))
        is_last_byte = (data[1:] & 0xC0) != 0x80
        bits = np.left_shift(is_last_byte, data[:-1] & 31, dtype=np.uint32)
        rows = np.flatnonzero(np.diff(texts.starts))
        self._signatures, self._lengths = np.zeros((2, len(texts)), np.uint32)
        self._signatures[rows] = np.bitwise_or.reduceat(bits, texts.starts[rows])
        self._lengths[rows] = np.add.reduceat(is_last_byte, texts.starts[rows], dtype=np.uint32)

    def match_pattern(self, pattern: str) -> list[tuple[str, int]]:
        """Return the strings that match the wildcard `pattern`, each with its term id."""
        signature, length = (
            _compute_signature(re.sub(r"[*?]", "", pattern)),
            len(pattern.replace("*", "")),
        )
        has_length = self._lengths >= length if "*" in pattern else self._lengths == length
        rows = np.flatnonzero(has_length & (self._signatures & signature == signature))
        data, starts = self.texts.data, self.texts.starts
        for offset, byte in enumerate(re.split(r"[*?]", pattern)[0].encode(errors="replace")):
            rows = rows[data.take(starts[rows] + offset, mode="clip") == byte]
        texts, terms = list(self.texts.take(rows)), self.terms[rows].tolist()
        return [(texts[index], terms[index]) for index in match_wildcard(pattern, texts)]

    def find_edit_candidates(self, target: str, max_edits: int) -> np.ndarray:
        """Return the rows within `max_edits` of the length and signature of `target`."""
        signature, signatures = _compute_signature(target), self._signatures
        return np.flatnonzero(
            (self._lengths >= max(0, len(target) - max_edits))
            & (self._lengths <= len(target) + max_edits)
            & (np.bitwise_count(signatures & ~signature) <= max_edits)
            & (np.bitwise_count(~signatures & signature) <= max_edits)
        )


def _compute_signature(text: str) -> np.uint32:
    return np.uint32(sum({1 << ord(character) % 32 for character in text}))


class FuzzyMatcher:
    """Matches surface forms as well as terms, because users type words rather than stems."""

    def __init__(self, index: Index) -> None:
        self.index = index

    def find_wildcard_terms(self, pattern: str) -> set[int]:
        """Return the ids of the live terms that match the case-folded wildcard `pattern`."""
        words, terms = self._folded_words.match_pattern(pattern), self._terms.match_pattern(pattern)
        return {term for _, term in (*words, *terms) if self.index.document_frequencies[term]}

    def find_wildcard_words(self, pattern: str) -> list[tuple[str, int]]:
        """Return the case-folded words that match `pattern`, each with its term id."""
        return self._folded_words.match_pattern(pattern)

    def find_similar_words(self, word: str, max_edits: int) -> list[FuzzyMatch]:
        """Find the words within `max_edits` insertions, deletions, substitutions or swaps."""
        return self._find_within_distance(self._words, word, max_edits)

    def find_similar_terms(self, term: str, max_edits: int) -> list[FuzzyMatch]:
        """Find the terms within `max_edits` edits of `term`."""
        return self._find_within_distance(self._terms, term, max_edits)

    def _find_within_distance(
        self, vocabulary: _Vocabulary, target: str, max_edits: int
    ) -> list[FuzzyMatch]:
        rows = vocabulary.find_edit_candidates(target, max_edits)
        texts, terms = vocabulary.texts.take(rows), vocabulary.terms[rows]
        distances = np.empty(len(texts), np.int8)
        code_points = np.array([ord(character) for character in target], np.int64)
        _compute_edit_distances(texts.data, texts.starts, code_points, max_edits, distances)
        return [
            FuzzyMatch(fold_case(texts[index]), int(terms[index]), int(distances[index]))
            for index in np.flatnonzero(distances <= max_edits)
            if self.index.document_frequencies[terms[index]]
        ]

    @cached_property
    def _terms(self) -> _Vocabulary:
        return _Vocabulary(self.index.terms, np.arange(len(self.index.terms)))

    @cached_property
    def _words(self) -> _Vocabulary:
        """The words of the live documents, and their term ids."""
        words, terms = [], []
        for segment, to_global in zip(self.index.segments, self.index.to_global, strict=True):
            stream = segment.stream
            used = np.arange(len(stream.words))
            if not segment.live.all():
                used = used[stream.take(np.flatnonzero(segment.live)).count_words() > 0]
            words.append(stream.words.take(used))
            terms.append(to_global[stream.word_terms[used]])
        return _Vocabulary(StringArray.concat(words), np.concatenate(terms))

    @cached_property
    def _folded_words(self) -> _Vocabulary:
        texts = StringArray.from_strings(map(fold_case, self._words.texts))
        return _Vocabulary(texts, self._words.terms)


@kernel
def _compute_edit_distances(
    data: np.ndarray, starts: np.ndarray, target: np.ndarray, max_edits: int, out: np.ndarray
) -> None:
    """Write each string's optimal string alignment distance to `target`, capped at `max_edits + 1`.

    The kernel reads the packed UTF-8 vocabulary in place and folds Latin-1, Greek and Russian
    capitals. RapidFuzz needs the vocabulary decoded into Python strings first, and is about half as
    fast at one or two edits.
    """
    target_length = len(target)
    rows = np.empty((3, target_length + 1), np.int64)
    for string in range(len(out)):
        offset, end = starts[string], starts[string + 1]
        out[string] = max_edits + 1
        if end - offset < target_length - max_edits or end - offset > 4 * (
            target_length + max_edits
        ):
            continue
        for j in range(target_length + 1):
            rows[0, j] = j
        i, previous_code, row_minimum = 0, -1, 0
        while offset < end and row_minimum <= max_edits:
            code, offset = _decode_folded_character(data, offset, end)
            i += 1
            row, previous_row, second_previous_row = i % 3, (i + 2) % 3, (i + 1) % 3
            rows[row, 0] = row_minimum = i
            for j in range(1, target_length + 1):
                substitution_cost = rows[previous_row, j - 1] + (code != target[j - 1])
                cost = min(substitution_cost, min(rows[previous_row, j], rows[row, j - 1]) + 1)
                if j > 1 and code == target[j - 2] and previous_code == target[j - 1]:
                    cost = min(cost, rows[second_previous_row, j - 2] + 1)
                rows[row, j], row_minimum = cost, min(row_minimum, cost)
            previous_code = code
        if offset == end:
            out[string] = min(rows[i % 3, target_length], max_edits + 1)


@kernel(inline="always")
def _decode_folded_character(data: np.ndarray, offset: int, end: int) -> tuple[np.int64, int]:
    """Return the lower-case code point at byte `offset`, and the offset of the next one."""
    code = np.int64(data[offset])
    if code >= 0x80:
        code &= 0x1F if code < 0xE0 else 0x0F if code < 0xF0 else 0x07
    offset += 1
    while offset < end and data[offset] & 0xC0 == 0x80:
        code = code << 6 | data[offset] & 0x3F
        offset += 1
    if (
        0x41 <= code <= 0x5A
        or 0xC0 <= code <= 0xDE
        or 0x391 <= code <= 0x3A9
        or 0x410 <= code <= 0x42F
    ):
        code += 0x20
    return code, offset
