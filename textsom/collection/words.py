"""Nearest neighbours of a word on the word map."""

import logging
from dataclasses import dataclass

import numpy as np

from textsom.errors import InputError, format_names
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.index.concordance import find_matching_documents
lazy from textsom.retrieval.word_expander import NO_WORD_MAP_MESSAGE
lazy from textsom.text.analyzer import Word

log = logging.getLogger(__name__)
_MAX_CONTEXT_DOCUMENTS = 256


@dataclass(frozen=True)
class Neighbour:
    """A term that is similar to the query word.

    Attributes
    ----------
    word : str
        The term's most frequent surface form.
    term : str
        The indexed term.
    similarity : float
        The cosine similarity of the two word vectors.
    node : int
        The term's node on the word map.
    documents : int
        The term's document frequency.
    """

    word: str
    term: str
    similarity: float
    node: int
    documents: int


def find_neighbours(snapshot: Snapshot, text: str, k: int) -> list[Neighbour]:
    """Return the `k` terms most similar to the single word in `text`. See `Collection.words`."""
    word_map, index = snapshot.word_map, snapshot.index
    if word_map is None:
        raise InputError(NO_WORD_MAP_MESSAGE)
    if k < 1:
        raise InputError(f"k={k} must be at least 1.")
    word = _parse_single_word(snapshot, text)
    if word.is_stop_word:
        log.warning("%r is a stop word; the word map excludes stop words.", word.word)
        return []
    # Terms of deleted documents stay on the map until a refit; filter them by document frequency.
    frequencies = np.append(index.document_frequencies, 0)[index.terms.find(word_map.terms)]
    word_index = word_map.terms.find([word.term])[0]
    candidate_count = 2 * k + 10 + int((frequencies == 0).sum())
    is_stale = word_index >= 0 and not frequencies[word_index] and word_map.coding_name == "context"
    candidates = [] if is_stale else word_map.find_neighbors(word.term, candidate_count)
    return [
        Neighbour(
            word_map.surface_forms[i],
            word_map.terms[i],
            round(cosine, 4),
            int(word_map.nodes[i]),
            int(frequencies[i]),
        )
        for i, cosine in candidates or _find_neighbours_by_context(snapshot, word, candidate_count)
        if frequencies[i]
    ][:k]


def _parse_single_word(snapshot: Snapshot, text: str) -> Word:
    words = snapshot.analyzer.analyze_words(text)
    if not words:
        raise InputError(f"Give one word: {text[:80]!r} contains none.")
    if len(words) > 1:
        raise InputError(
            f"Give one word: {text[:80]!r} is tokenized as "
            f"{format_names(word.word for word in words)}. "
            "Query one of these, or use a concordance for the phrase."
        )
    index = snapshot.index
    frequencies = np.append(index.document_frequencies, 0)[index.terms.find(words[0].all_terms)]
    return (words[0], *words[0].alternatives)[frequencies.argmax()]  # its commonest language


def _find_neighbours_by_context(snapshot: Snapshot, word: Word, k: int) -> list[tuple[int, float]]:
    """Encode a word that is not on the map from its occurrences, and return its neighbours."""
    index, word_map = snapshot.index, snapshot.word_map
    assert word_map is not None
    stream = index.get_stream(find_matching_documents(index, [word])[:_MAX_CONTEXT_DOCUMENTS])
    term = stream.terms.find([word.term])
    if term[0] < 0 or not (stream.mask_stop_words()[stream.tokens] == term[0]).any():
        log.warning("No document contains the word %r, so it has no neighbours.", word.word)
        return []
    return word_map.find_vector_neighbors(word_map.features.encode(stream, term)[0], k)[1]
