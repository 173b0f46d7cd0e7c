"""The words and phrases of a sample of documents, as candidates for drafted themes."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textsom.text.languages import negations
from textsom.text.stream import TokenStream

_MIN_PART_LENGTH = 3
_MIN_ENGLISH_BASE_FORM_SHARE = 0.15
"""A rarer base form may be another word with that stem: "document" for "documentation"."""
_QUERY_WORD = re.compile(r"(?!(AND|OR|NOT|ANDNOT|ANDMAYBE|REQUIRE)$)[^\W\d_]\w+(-\w+)*")


class Expression(NamedTuple):
    """A compound or a phrase: its terms, its commonest words, and the documents that have it."""

    terms: tuple[int, ...]
    words: list[str]
    documents: np.ndarray


class ThemeVocabulary:
    """The terms of `stream` that a one-word query can name, and the documents that it matches.

    Attributes
    ----------
    words : dict of int to str
        The query word of each such term.
    frequencies : ndarray of shape (term_count,)
        The number of documents that have the term as a word, or at the start of a compound.
    """

    def __init__(self, stream: TokenStream, languages: Sequence[str]) -> None:
        self.stream, self.terms, self.languages = stream, [*stream.terms], languages
        self.words = _choose_query_words(stream, self.terms, languages)
        word_count = len(stream.words)
        ones = np.ones(len(stream.tokens), np.float32)
        occurrences = sparse.csr_array(
            (ones, stream.tokens, stream.starts), shape=(len(stream), word_count)
        )
        self._owners = np.repeat(np.arange(word_count), np.diff(stream.extra_starts))
        words = np.concatenate([np.arange(word_count), self._owners])
        terms = np.concatenate([stream.word_terms, stream.extra_terms])
        # A compound is about its first part. The last one is often generic, as in "climate change".
        is_leading = ~stream.word_stops[words]
        word_prefixes = np.array([word.lower()[:3] for word in stream.words], str)
        term_prefixes = np.array([term[:3] for term in self.terms], str)
        is_leading[word_count:] &= word_prefixes[self._owners] == term_prefixes[stream.extra_terms]
        shape = (word_count, len(self.terms))
        self._matches, self._leading_matches = (
            (occurrences @ sparse.csr_array((np.ones(len(w)), (w, t)), shape=shape)).tocsc()
            for w, t in ((words, terms), (words[is_leading], terms[is_leading]))
        )
        self.frequencies = np.diff(self._leading_matches.indptr)
        self._token_documents = np.repeat(np.arange(len(stream)), np.diff(stream.starts))
        offsets = np.arange(len(ones)) - stream.starts[self._token_documents]
        self._token_terms = stream.word_terms[stream.tokens]
        self.word_counts = np.bincount(self._token_terms, minlength=len(self.terms))
        position_sums = np.bincount(self._token_terms, offsets, len(self.terms))
        self.mean_positions = position_sums / np.maximum(self.word_counts, 1)

    @cached_property
    def term_ids(self) -> dict[str, int]:
        return {self.terms[term]: term for term in self.words}

    def get_documents(self, term: int, is_leading: bool = False) -> np.ndarray:
        """Return the documents that have `term`; if `is_leading`, not only late in a compound."""
        matches = self._leading_matches if is_leading else self._matches
        return matches.indices[matches.indptr[term] : matches.indptr[term + 1]]

    def find_commonest_compound(self, part: int) -> Expression | None:
        """Return the commonest compound that contains the term `part`, if there is one."""
        compounds = np.unique(self.stream.word_terms[self._owners[self.stream.extra_terms == part]])
        candidates = [term for term in compounds.tolist() if term in self.words and term != part]
        if not candidates:
            return None
        term = max(candidates, key=lambda term: self.word_counts[term])
        return Expression((term,), [self.words[term]], self.get_documents(term))

    def find_closed_compounds(self, terms: Sequence[int]) -> dict[int, list[int]]:
        """Pair each of `terms` that is also written as two words with the first of those words.

        "healthcare" is paired with "health" if the commonest phrase of that is "health care".
        """
        terms_by_word, pairs = {self.words[term].lower(): term for term in terms}, {}
        for word, term in terms_by_word.items():
            for length in range(_MIN_PART_LENGTH, len(word) - _MIN_PART_LENGTH + 1):
                parts = (terms_by_word.get(word[:length]), terms_by_word.get(word[length:]))
                if parts[0] is not None and parts[1] is not None:
                    phrase = next(self.iter_phrases(parts[0]), None)
                    if phrase is not None and phrase.terms == parts:
                        pairs[term] = pairs[parts[0]] = [parts[0], term]
        return pairs

    def iter_phrases(self, term: int) -> Iterator[Expression]:
        """Yield the pairs of `term` and an adjacent word, by frequency. Punctuation is ignored."""
        tokens, documents = self.stream.tokens, self._token_documents
        positions = np.flatnonzero(self._token_terms == term)
        starts = np.concatenate([positions - 1, positions])
        starts = starts[(starts >= 0) & (starts < len(tokens) - 1)]
        is_word = np.zeros(len(self.terms), bool)
        is_word[list(self.words)] = True
        pairs = np.column_stack([starts, starts + 1])
        terms = self._token_terms[pairs]
        is_valid = (is_word[terms] & ~self.stream.word_stops[tokens[pairs]]).all(axis=1)
        is_valid &= (documents[starts] == documents[starts + 1]) & (terms[:, 0] != terms[:, 1])
        pairs, keys = pairs[is_valid], terms[is_valid] @ np.array([len(self.terms), 1])
        distinct_keys, counts = np.unique(keys, return_counts=True)
        for key in distinct_keys[np.argsort(-counts, kind="stable")]:
            yield self._describe_phrase(pairs[keys == key])

    def _describe_phrase(self, pairs: np.ndarray) -> Expression:
        """Describe the phrase whose occurrences have the token indices `pairs`."""
        tokens, documents = self.stream.tokens, self._token_documents
        word_pairs, counts = np.unique(tokens[pairs], axis=0, return_counts=True)
        words = min(
            [self.stream.words[word].lower() for word in pair]
            for pair in word_pairs[counts == counts.max()].tolist()
        )
        phrase_terms = tuple(self._token_terms[pairs[0]].tolist())
        return Expression(phrase_terms, words, np.unique(documents[pairs[:, 0]]))


def _choose_query_words(
    stream: TokenStream, terms: Sequence[str], languages: Sequence[str]
) -> dict[int, str]:
    """Return each content term's word: its base form if that is common, else the commonest."""
    best: dict[int, tuple[bool, bool, int, str]] = {}
    counts = stream.count_words()
    min_base_share = _MIN_ENGLISH_BASE_FORM_SHARE if list(languages) == ["en"] else 0
    min_base_counts = np.maximum(
        min_base_share * np.bincount(stream.word_terms, counts), 2
    ).tolist()
    excluded_words = negations(",".join(languages))
    excluded_terms = set()
    for word, term, count in zip(
        stream.words, stream.mask_stop_words().tolist(), counts.tolist(), strict=True
    ):
        if word.lower() in excluded_words:
            excluded_terms.add(term)
        elif term >= 0 and _QUERY_WORD.fullmatch(word):
            is_base_form = word.lower() == terms[term] and count >= min_base_counts[term]
            key = (is_base_form, word.islower(), count, word)
            best[term] = max(best.get(term, key), key)
    return {term: key[-1] for term, key in best.items() if term not in excluded_terms}
