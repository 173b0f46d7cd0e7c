"""Language-independent word hashes of raw text, and hashes of its lines, clauses and shingles."""

from typing import NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import StringArray, compute_row_starts

SPACE, CLAUSE, COLON, LINE, DOCUMENT = range(5)
"""The boundaries that can precede a word, from the weakest to the strongest."""
NUMBER_HASH = np.uint64(0x2545F4914F6CDD1D)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WORD_BYTE, _MIN_WRAPPED_LINE_BYTES = 5, 50
_BYTE_CLASSES = np.array(
    [_WORD_BYTE if byte > 127 or chr(byte).isalnum() else SPACE for byte in range(256)], np.uint8
)
_BYTE_CLASSES[list(b".!?|]")], _BYTE_CLASSES[ord(":")], _BYTE_CLASSES[ord("\n")] = (
    CLAUSE,
    COLON,
    LINE,
)


class Ranges(NamedTuple):
    """Half-open ranges of word indices, and the hash of the words in each."""

    starts: np.ndarray
    ends: np.ndarray
    hashes: np.ndarray

    def select(self, selector: np.ndarray) -> Ranges:
        return Ranges(self.starts[selector], self.ends[selector], self.hashes[selector])

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def list_positions(self) -> np.ndarray:
        """Return the word indices of all ranges, concatenated."""
        offsets = compute_row_starts(self.lengths)
        return np.repeat(self.starts - offsets[:-1], self.lengths) + np.arange(offsets[-1])


class HashedWords:
    """The words of some texts, ignoring ASCII case. All numbers have one hash, and a run of numbers
    is one word. The hashes are part of the storage format.

    Attributes
    ----------
    hashes : ndarray of shape (word_count,)
    byte_starts, byte_ends : ndarray of shape (word_count,)
        Offsets into the texts' data.
    boundaries : ndarray of shape (word_count + 1,)
        The boundary before each word, then `DOCUMENT`.
    documents : ndarray of shape (word_count,)
        The text of each word.
    """

    def __init__(self, texts: StringArray) -> None:
        self.texts = texts
        capacity = len(texts.data) // 2 + len(texts) + 1
        hashes, boundaries = np.empty(capacity, np.uint64), np.empty(capacity, np.uint8)
        starts, ends = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
        count = _scan_words(
            texts.data, texts.starts, _BYTE_CLASSES, hashes, starts, ends, boundaries
        )
        boundaries[count] = DOCUMENT
        self.hashes, self.boundaries = hashes[:count], boundaries[: count + 1]
        self.byte_starts, self.byte_ends = starts[:count], ends[:count]
        word_counts = np.diff(self.byte_starts.searchsorted(texts.starts))
        self.documents = np.repeat(np.arange(len(texts), dtype=np.int32), word_counts)

    def __len__(self) -> int:
        return len(self.hashes)

    def hash_ranges(self, starts: np.ndarray, ends: np.ndarray) -> Ranges:
        hashes = np.empty(len(starts), np.uint64)
        _hash_ranges(self.hashes, starts, ends, hashes)
        return Ranges(starts, ends, hashes)

    def split_at(self, boundary: int) -> Ranges:
        """Return the ranges between boundaries that are at least as strong as `boundary`."""
        cuts = np.flatnonzero(self.boundaries >= boundary)
        return self.hash_ranges(cuts[:-1], cuts[1:])

    def list_shingles(self, length: int) -> Ranges:
        """Return every sequence of `length` words within one text."""
        count = max(len(self) - length + 1, 0)
        starts = np.flatnonzero(self.documents[:count] == self.documents[length - 1 :][:count])
        return self.hash_ranges(starts, starts + length)

    def list_labels(self) -> Ranges:
        """Return the start of each line up to its first colon, such as a form's field name."""
        cuts = np.flatnonzero(self.boundaries >= COLON)
        is_label = (self.boundaries[cuts[:-1]] >= LINE) & (self.boundaries[cuts[1:]] == COLON)
        return self.hash_ranges(cuts[:-1][is_label], cuts[1:][is_label])

    def cover(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return whether each word is in one of the ranges."""
        is_covered = np.zeros(len(self), bool)
        _fill_ranges(starts, ends, is_covered)
        return is_covered

    def find_runs(
        self, is_selected: np.ndarray, is_cut: np.ndarray | bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the starts and ends of the maximal selected ranges within a text.

        A range also ends before each word for which `is_cut`, shaped like `boundaries`, is true.
        """
        padded = np.concatenate([[False], is_selected, [False]])
        is_edge = (padded[:-1] != padded[1:]) | (self.boundaries == DOCUMENT) | is_cut
        return np.flatnonzero(is_edge & padded[1:]), np.flatnonzero(is_edge & padded[:-1])


def match_hashes(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return whether each of `hashes` is in the sorted array `known`, behind a bitmap filter."""
    bitmap, shift = np.zeros(1 << 20, bool), np.uint64(44)
    bitmap[(known >> shift).view(np.int64)] = True
    is_match = bitmap[(hashes >> shift).view(np.int64)]
    candidates = hashes[is_match]
    is_match[is_match] = known[known.searchsorted(candidates) % max(len(known), 1)] == candidates
    return is_match


@kernel
def _scan_words(
    data: np.ndarray,
    text_starts: np.ndarray,
    byte_classes: np.ndarray,
    hashes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    boundaries: np.ndarray,
) -> int:
    count = 0
    for text in range(len(text_starts) - 1):
        cursor, end, boundary = text_starts[text], text_starts[text + 1], DOCUMENT
        line_start = cursor
        while cursor < end:
            byte = data[cursor]
            byte_class = byte_classes[byte]
            if byte == 0xC2 or byte == 0xE2:  # the lead bytes of spaces, punctuation and symbols
                cursor += 2 if byte == 0xC2 else 3
                continue
            if byte_class != _WORD_BYTE:
                cursor += 1
                if byte_class == LINE:
                    # A long line that continues in lower case is wrapped, not ended.
                    is_wrapped = (
                        boundary == SPACE
                        and cursor - line_start > _MIN_WRAPPED_LINE_BYTES
                        and cursor < end
                        and 97 <= data[cursor] <= 122
                    )
                    boundary, line_start = max(boundary, SPACE if is_wrapped else LINE), cursor
                elif byte == 124 or (cursor < end and byte_classes[data[cursor]] != _WORD_BYTE):
                    boundary = max(boundary, np.int64(byte_class))  # type: ignore[assignment]
                continue
            start, state = cursor, np.uint64(0)
            while cursor < end and byte_classes[data[cursor]] == _WORD_BYTE:
                if data[cursor] == 0xC2 or data[cursor] == 0xE2:
                    break
                state = (state ^ np.uint64(data[cursor] | 32)) * _MULTIPLIER
                cursor += 1
            if 48 <= byte <= 57:
                state = NUMBER_HASH
                if boundary == SPACE and hashes[count - 1] == NUMBER_HASH:
                    ends[count - 1] = cursor
                    continue
            hashes[count], starts[count], ends[count] = state, start, cursor
            boundaries[count], boundary = boundary, SPACE
            count += 1
    return count


@kernel
def _hash_ranges(words: np.ndarray, starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        state = np.uint64(0)
        for position in range(starts[i], ends[i]):
            state = (state ^ words[np.uint64(position)]) * _MULTIPLIER
            state ^= state >> np.uint64(29)
        out[i] = state


@kernel
def _fill_ranges(starts: np.ndarray, ends: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(starts)):
        for position in range(starts[i], ends[i]):
            out[position] = True
