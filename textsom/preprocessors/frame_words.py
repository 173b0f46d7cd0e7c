"""Learning single words that frame the content, such as the names and job titles of signatures.

Signatures and filled-in forms combine such words freely, so no passage repeats. A *frame word* is
capitalized, and nearly always directly precedes boilerplate, another frame word or the text's end.
"""

from dataclasses import dataclass

import numpy as np

from textsom.kernels.string_arrays import sort_unique
from textsom.preprocessors.shingles import DOCUMENT, NUMBER_HASH, HashedWords, match_hashes


@dataclass(frozen=True)
class FrameWordParameters:
    """Set by hand, with synthetic signatures and the clean benchmark corpora in view.

    Attributes
    ----------
    min_framing_share : float
        The share of a word's unmasked occurrences that must be in a framing position.
    min_preceding_words : int
        The end of a text frames a word only if this many words precede it.
    min_label_share : float
        A label, such as "Department:" or an opening "Howdy,", must be in this share of the texts.
    min_affected_share : float
        Frame words are a trait of a corpus: this share of the texts must have one, or a passage.
    max_rounds : int
        The number of words by which a frame can grow.
    """

    min_framing_share: float = 0.9
    min_preceding_words: int = 4
    min_label_share: float = 0.05
    min_affected_share: float = 0.1
    max_rounds: int = 12


_PARAMETERS = FrameWordParameters()


def learn_frame_words(words: HashedWords, is_masked: np.ndarray, min_count: int) -> np.ndarray:
    """Return the sorted hashes of the frame words, given the words that are masked as passages."""
    data, text_count = words.texts.data, len(words.texts)
    has_capital = is_capitalized(data, words.byte_starts)
    vocabulary = sort_unique(words.hashes[has_capital & ~is_masked])
    if not len(vocabulary):
        return vocabulary
    positions = np.flatnonzero(match_hashes(words.hashes, vocabulary) & ~is_masked)
    ids = vocabulary.searchsorted(words.hashes[positions])
    counts = np.bincount(ids, minlength=len(vocabulary))

    def select_words(is_framing: np.ndarray) -> np.ndarray:
        framing_counts = np.bincount(ids, is_framing, len(vocabulary))
        return (counts >= min_count) & (framing_counts >= _PARAMETERS.min_framing_share * counts)

    is_frame_word = select_words(_is_label(words, positions))
    is_frame_word &= counts >= _PARAMETERS.min_label_share * text_count
    # Numbers and two-letter words, as in "Head of Sales", do not interrupt a frame.
    is_skipped = (words.hashes == NUMBER_HASH) | (words.byte_ends - words.byte_starts <= 2)
    stops = np.flatnonzero(~np.append(is_skipped, False) | (words.boundaries == DOCUMENT))
    successors = stops[stops.searchsorted(positions, "right")]
    text_starts = words.documents.searchsorted(words.documents[positions])
    is_eligible = has_capital[positions] & (
        positions - text_starts >= _PARAMETERS.min_preceding_words
    )
    is_anchor = np.append(is_masked, False) | (words.boundaries == DOCUMENT)
    for _ in range(_PARAMETERS.max_rounds):
        is_anchor[positions[is_frame_word[ids]]] = True
        is_new = select_words(is_eligible & is_anchor[successors]) & ~is_frame_word
        if not is_new.any():
            break
        is_frame_word |= is_new
    affected = np.union1d(
        words.documents[positions[is_frame_word[ids]]], words.documents[is_masked]
    )
    is_trait = len(affected) >= _PARAMETERS.min_affected_share * text_count
    return vocabulary[is_frame_word & is_trait]


def is_capitalized(data: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return whether the UTF-8 words at `starts` begin with an ASCII or Latin-1 capital."""
    first, second = data[starts], data.take(starts + 1, mode="clip") if len(starts) else starts
    return ((first >= ord("A")) & (first <= ord("Z"))) | ((first == 0xC3) & (second < 0x9F))


def _is_label(words: HashedWords, positions: np.ndarray) -> np.ndarray:
    """Return whether each word has a colon, follows a heading's `#`, or is a text's salutation."""
    data = words.texts.data
    following = data.take(words.byte_ends[positions], mode="clip")
    is_heading = data.take(words.byte_starts[positions] - 2, mode="clip") == ord("#")
    is_salutation = (words.boundaries[positions] == DOCUMENT) & (following == ord(","))
    # "Yes," and "No," are answers, and a salutation is followed by a new sentence.
    is_salutation &= words.byte_ends[positions] - words.byte_starts[positions] > len("Yes")
    is_salutation &= is_capitalized(data, words.byte_starts.take(positions + 1, mode="clip"))
    return (following == ord(":")) | is_heading | is_salutation
