"""Surface-form selection: the word that is displayed for a term, and its letter case."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import StringArray
from textsom.text.stream import TokenStream
from textsom.text.tokenizers import UNSPACED

_LOWERCASE_VOTE_WEIGHT = 3
"""Sentence starts and titles capitalize common nouns, so other casings need a 3:1 majority."""
_SEPARATOR_BYTE = 0xFF
"""A byte that never occurs in UTF-8."""


class SurfaceForms(NamedTuple):
    """The display forms of a stream's words and terms, as word ids.

    Attributes
    ----------
    by_word : ndarray of shape (word_count,)
        The truecased variant of each word.
    by_term : ndarray of shape (term_count,)
        The most frequent word of each term, truecased; -1 if the term has only stop words.
    is_lowercase : ndarray of shape (word_count,), dtype bool
        Whether each counted word is in lower case.
    """

    by_word: np.ndarray
    by_term: np.ndarray
    is_lowercase: np.ndarray


def select_surface_forms(stream: TokenStream, word_counts: np.ndarray) -> SurfaceForms:
    """Select the surface form of every word and term of a stream.

    Ties are broken by hash, so the result does not depend on the order of word ids.

    Parameters
    ----------
    stream : TokenStream
        Supplies the vocabulary.
    word_counts : ndarray of shape (word_count,)
        Occurrences of each word. Words with a count of 0 are never selected.

    Returns
    -------
    SurfaceForms
    """
    vocabulary = stream.words, stream.word_terms, stream.word_stops
    return _select_by_count(*vocabulary, word_counts, len(stream.terms))


def lookup_surface_forms(
    terms: Sequence[str], samples: Iterable[tuple[TokenStream, np.ndarray, np.ndarray]]
) -> dict[str, str]:
    """Look up the surface forms of a few terms, in time independent of the vocabulary size.

    The selection rule is that of `select_surface_forms`, applied to the samples' summed counts.

    Parameters
    ----------
    terms : sequence of str
        The terms to look up.
    samples : iterable of (stream, word_ids, counts)
        Distinct word ids of each stream and their positive occurrence counts, as returned by
        ``np.unique(stream.tokens, return_counts=True)``.

    Returns
    -------
    dict of str to str
        The surface form by term. A term that is absent from the samples, or occurs only as a
        stop word, has no entry.
    """
    pair_counts: Counter[tuple[str, int]] = Counter()
    for stream, word_ids, counts in samples:
        term_ids = stream.terms.find(terms)
        term_indices = {term_id: index for index, term_id in enumerate(term_ids.tolist())}
        is_match = np.isin(stream.word_terms[word_ids], term_ids) & ~stream.word_stops[word_ids]
        for word, count in zip(word_ids[is_match].tolist(), counts[is_match].tolist(), strict=True):
            pair_counts[stream.words[word], term_indices[stream.word_terms[word]]] += count
    if not pair_counts:
        return {}
    words = [word for word, _ in pair_counts]
    word_terms = np.array([term_index for _, term_index in pair_counts], np.int32)
    word_stops, word_counts = np.zeros(len(words), bool), np.array([*pair_counts.values()])
    forms = _select_by_count(
        StringArray.from_strings(words), word_terms, word_stops, word_counts, len(terms)
    )
    pairs = zip(terms, forms.by_term.tolist(), strict=True)
    return {term: words[word] for term, word in pairs if word >= 0}


def join_words(words: Iterable[str]) -> str:
    """Join `words` with spaces, merging the overlapping character bigrams of unspaced scripts."""
    phrase = " ".join(words)
    return phrase if phrase.isascii() else regex.sub(rf"({UNSPACED}\p{{M}}*) \1", r"\1", phrase)


def _select_by_count(
    words: StringArray,
    word_terms: np.ndarray,
    word_stops: np.ndarray,
    word_counts: np.ndarray,
    term_count: int,
) -> SurfaceForms:
    """Vote on the casing of each case-folded form, then on the form of each term."""
    word_ids = np.flatnonzero(word_counts)
    terms, counts = word_terms[word_ids], word_counts[word_ids]
    hashes, folded_hashes = _hash_with_case_folding(words.take(word_ids))
    form_keys, forms = np.unique(folded_hashes + terms.astype(np.uint64), return_inverse=True)
    votes = counts * np.where(hashes == folded_hashes, _LOWERCASE_VOTE_WEIGHT, 1)
    truecased = word_ids[_find_group_argmax(forms, len(form_keys), votes, hashes)[forms]]
    form_counts = np.bincount(forms, counts).astype(np.int64)[forms]
    form_counts[word_stops[word_ids]] = 0
    best = _find_group_argmax(terms.astype(np.int64), term_count, form_counts, folded_hashes)
    by_word = np.arange(len(words), dtype=np.int32)
    by_word[word_ids] = truecased
    is_lowercase = np.zeros(len(words), bool)
    is_lowercase[word_ids] = hashes == folded_hashes
    return SurfaceForms(by_word, np.append(truecased, -1)[best].astype(np.int32), is_lowercase)


def _hash_with_case_folding(words: StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Hash each word unchanged and in lower case, with one `str.lower` call for all words."""
    original = np.insert(words.data, words.starts[1:], _SEPARATOR_BYTE)
    text = original.tobytes().decode(errors="surrogateescape").lower()
    folded = np.frombuffer(bytearray(text, "utf-8", "surrogateescape"), np.uint8)
    hashes, folded_hashes = (
        StringArray(
            data, np.append(0, np.flatnonzero(data == _SEPARATOR_BYTE) + 1)
        ).compute_hashes()
        for data in (original, folded)
    )
    return hashes, folded_hashes


@kernel
def _find_group_argmax(
    groups: np.ndarray, group_count: int, votes: np.ndarray, tie_keys: np.ndarray
) -> np.ndarray:
    """Return each group's index with the most votes (ties: lowest key), or -1 without votes."""
    argmax = np.full(group_count, -1, np.int64)
    for i in range(len(groups)):
        best = argmax[groups[i]]
        if votes[i] > 0 and (
            best < 0
            or votes[i] > votes[best]
            or (votes[i] == votes[best] and tie_keys[i] < tie_keys[best])
        ):
            argmax[groups[i]] = i
    return argmax
