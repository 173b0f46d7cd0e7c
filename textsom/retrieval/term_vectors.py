"""Term vectors of a few documents, read from the token stream for feedback and rescoring."""

from typing import NamedTuple

import numpy as np

from textsom.index.address_table import (
    STARTS,
    STOP,
    TITLE_LENGTHS,
    TOKENS,
    WORD_TERMS,
    decode_segment_range,
    get_segment_array,
    locate_document,
)
from textsom.index.lexicon import Lexicon
from textsom.kernels.compilation import kernel

NO_TERMS = np.empty(0, np.int64)
_UNSEEN = np.uint32(0xFFFFFFFF)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TermVectorParameters(NamedTuple):
    """Set by hand, with the benchmark's retrieval and duplicate collections in view; not tuned.

    Attributes
    ----------
    saturation : float
        The constant of tf / (tf + saturation), as BM25's k1 without length normalisation.
    title_factor : float
        Multiplies the weight of a term that occurs in the title.
    """

    saturation: float = 1.2
    title_factor: float = 1.75


_PARAMETERS = TermVectorParameters()


def compute_tf_weight(count: float, in_title: bool) -> float:
    """Return the saturated term frequency, which times the idf is a term vector's entry."""
    return (
        count / (count + _PARAMETERS.saturation) * (_PARAMETERS.title_factor if in_title else 1.0)
    )


_compute_tf_weight = kernel(compute_tf_weight, inline="always")


class TermVectors:
    """Unit-length tf-idf vectors of `docs`, without stop words.

    Terms are renumbered as columns, so the arrays are independent of the segments and only as large
    as the documents.

    Parameters
    ----------
    lexicon : Lexicon
    docs : ndarray of shape (document_count,)
    idf : ndarray of shape (vocabulary_size,)
    max_tokens : int
        The number of tokens read from the start of each document.
    first_terms : ndarray
        Term ids that get the first columns. Other terms follow in order of first occurrence.

    Attributes
    ----------
    terms : ndarray of shape (column_count,)
        The term id of each column.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        docs: np.ndarray,
        idf: np.ndarray,
        max_tokens: int,
        first_terms: np.ndarray = NO_TERMS,
    ) -> None:
        table, offsets = lexicon.addresses.table, lexicon.index.offsets
        self._arrays = *_read_tokens(table, offsets, docs, first_terms, max_tokens), idf
        self._starts, _, self._token_columns, self.terms, _ = self._arrays

    def compute_centroid(self, doc_weights: np.ndarray) -> np.ndarray:
        """Return the sum of the vectors, weighted by the float32 `doc_weights`."""
        return _compute_centroid(*self._arrays, doc_weights)

    def compute_relevance_model(self, weights: np.ndarray) -> np.ndarray:
        """Return each column's relative term frequency, summed over documents with `weights`."""
        lengths = np.diff(self._starts)
        token_weights = np.repeat(weights / lengths.clip(1), lengths)
        return np.bincount(
            self._token_columns[: len(token_weights)], token_weights, len(self.terms)
        )

    def compute_title_boosts(self, weights: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Return the increase in each document's BM25 score if its title is counted twice.

        `weights` are the query weights of `first_terms`, and `norms` the documents' BM25 norms.
        """
        return _compute_title_boosts(*self._arrays, weights, norms)

    def compute_proximities(self, term_count: int, norms: np.ndarray) -> np.ndarray:
        """Return BM25TP's term proximity score, as a fraction of the query's summed idf.

        The query is the first `term_count` columns, and `norms` are the documents' BM25 norms.
        """
        starts, _, token_columns, terms, idf = self._arrays
        return _compute_proximities(starts, token_columns, terms, idf, term_count, norms)

    def compute_neighbour_means(self, scores: np.ndarray, neighbour_count: int) -> np.ndarray:
        """Return the cosine-weighted mean of `scores` over each document's nearest neighbours."""
        return _compute_neighbour_means(*self._arrays, scores, neighbour_count)


@kernel
def _read_tokens(
    table: np.ndarray,
    offsets: np.ndarray,
    docs: np.ndarray,
    first_terms: np.ndarray,
    max_tokens: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return document starts, title ends, each content token's column, and each column's term."""
    # Per document: segment, first token, end of the title, end of the tokens to read.
    spans, token_count = np.empty((len(docs), 4), np.int64), 0
    for i in range(len(docs)):
        segment, local_doc = locate_document(offsets, docs[i])
        token_starts = get_segment_array(table, segment, STARTS, np.int64)
        begin = token_starts[local_doc]
        stop = min(token_starts[local_doc + 1], begin + max_tokens)
        spans[i, 0], spans[i, 1], spans[i, 3] = segment, begin, stop
        spans[i, 2] = min(
            begin + get_segment_array(table, segment, TITLE_LENGTHS, np.int32)[local_doc], stop
        )
        token_count += stop - begin
        decode_segment_range(table, segment, TOKENS, begin, stop)
    # Each step is a separate branchless loop, so that its cache misses overlap.
    token_columns, end = np.empty(token_count + 1, np.uint32), 0
    for i in range(len(docs)):
        tokens = get_segment_array(table, spans[i, 0], TOKENS, np.uint32)
        begin, length = spans[i, 1], spans[i, 3] - spans[i, 1]
        for offset in range(length):
            token_columns[np.uint64(end + offset)] = tokens[np.uint64(begin + offset)]
        end += length
    starts, title_ends = np.zeros(len(docs) + 1, np.int64), np.empty(len(docs), np.int64)
    consumed = end = 0
    for i in range(len(docs)):
        word_terms = get_segment_array(table, spans[i, 0], WORD_TERMS, np.int32)
        title_end, stop = consumed + spans[i, 2] - spans[i, 1], consumed + spans[i, 3] - spans[i, 1]
        title_ends[i] = end = _map_to_terms(token_columns, consumed, title_end, word_terms, end)
        starts[i + 1] = end = _map_to_terms(token_columns, title_end, stop, word_terms, end)
        consumed = stop
    return (
        starts,
        title_ends,
        token_columns,
        renumber_terms(token_columns[:end], first_terms),
    )


@kernel
def _map_to_terms(
    tokens: np.ndarray, start: int, stop: int, word_terms: np.ndarray, end: int
) -> int:
    """Write the terms of `tokens[start:stop]` from `end` on, without stop words; return the end."""
    for position in range(start, stop):
        tokens[np.uint64(position)] = word_terms[tokens[np.uint64(position)]]
    for position in range(start, stop):
        term = tokens[np.uint64(end)] = tokens[np.uint64(position)]
        end += term != np.uint32(STOP)
    return end


@kernel
def renumber_terms(token_columns: np.ndarray, first_terms: np.ndarray) -> np.ndarray:
    """Replace term ids with columns in place, and return the term id of each column.

    The hash table, unlike an array indexed by term id, stays in the CPU cache.
    """
    terms = np.empty(len(token_columns) + len(first_terms) + 1, np.int64)
    size = 2
    while size < 3 * len(terms) // 2:
        size *= 2
    keys, columns = np.full(size, _UNSEEN, np.uint32), np.empty(size, np.uint32)
    count = len(first_terms)
    for column in range(count):
        terms[column] = first_terms[column]
        slot = _find_slot(keys, np.uint32(terms[column]))
        keys[slot], columns[slot] = terms[column], column
    for position in range(len(token_columns)):
        term = terms[np.uint64(count)] = token_columns[position]
        slot = _find_slot(keys, term)
        is_new, stored = keys[slot] == _UNSEEN, np.int64(columns[slot])
        token_columns[position] = columns[slot] = stored + (count - stored) * is_new
        keys[slot] = term
        count += is_new
    return terms[:count]


@kernel
def _find_slot(keys: np.ndarray, term: np.uint32) -> np.uint64:
    """Return the slot of `term`, or the empty one where it belongs, by linear probing."""
    mask = np.uint64(len(keys) - 1)
    slot = np.uint64(term * _HASH_MULTIPLIER >> np.uint64(32)) & mask
    while min(keys[slot] ^ term, keys[slot] ^ _UNSEEN):  # one branch, which is rarely taken
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def build_unit_vectors(
    starts: np.ndarray,
    title_ends: np.ndarray,
    token_columns: np.ndarray,
    terms: np.ndarray,
    idf: np.ndarray,
    token_weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return unit tf-idf vectors in CSR layout. A token counts 1, or its positive weight."""
    row_starts = np.zeros(len(starts), np.int64)
    columns, values = np.empty(starts[-1] + 1, np.uint32), np.empty(starts[-1], np.float32)
    counts, end = np.zeros(len(terms), np.float32), np.int64(0)
    column_idf = np.empty(len(terms), np.float32)
    for index in range(len(terms)):  # a separate loop overlaps the cache misses
        column_idf[index] = idf[np.uint64(terms[index])]
    for row in range(len(title_ends)):
        row_start = title_entries_end = end
        for position in range(starts[row], starts[row + 1]):
            column = columns[np.uint64(end)] = token_columns[np.uint64(position)]
            end += counts[column] == 0
            if token_weights is None:
                counts[column] += np.float32(1)
            else:
                counts[column] += token_weights[np.uint64(position)]
            if position < title_ends[row]:
                title_entries_end = end
        squares = 0.0
        for position in range(row_start, end):
            column = columns[np.uint64(position)]
            value = (
                _compute_tf_weight(counts[column], position < title_entries_end)
                * column_idf[column]
            )
            values[np.uint64(position)], counts[column] = value, 0
            squares += value * value
        scale = np.float32(1 / np.sqrt(squares))
        for position in range(row_start, end):
            values[np.uint64(position)] *= scale
        row_starts[row + 1] = end
    return row_starts, columns, values


@kernel
def _compute_centroid(
    starts: np.ndarray,
    title_ends: np.ndarray,
    token_columns: np.ndarray,
    terms: np.ndarray,
    idf: np.ndarray,
    doc_weights: np.ndarray,
) -> np.ndarray:
    starts, columns, values = build_unit_vectors(starts, title_ends, token_columns, terms, idf)
    sums = np.zeros(len(terms), np.float32)
    for row in range(len(doc_weights)):
        for position in range(starts[row], starts[row + 1]):
            sums[columns[np.uint64(position)]] += doc_weights[row] * values[np.uint64(position)]
    return sums


@kernel
def _compute_title_boosts(
    starts: np.ndarray,
    title_ends: np.ndarray,
    token_columns: np.ndarray,
    terms: np.ndarray,
    idf: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
) -> np.ndarray:
    boosts = np.zeros(len(title_ends), np.float32)
    for row in range(len(boosts)):
        for position in range(starts[row], title_ends[row]):
            column, norm = token_columns[np.uint64(position)], norms[row]
            if column < len(weights):
                count = _count_occurrences(token_columns, starts[row], starts[row + 1], column)
                count += _count_occurrences(token_columns, starts[row], position, column)
                increase = (count + 1) / (count + 1 + norm) - count / (count + norm)
                boosts[row] += weights[column] * idf[terms[column]] * increase
    return boosts


@kernel
def _compute_proximities(
    starts: np.ndarray,
    token_columns: np.ndarray,
    terms: np.ndarray,
    idf: np.ndarray,
    term_count: int,
    norms: np.ndarray,
) -> np.ndarray:
    """Consecutive occurrences of two query terms each gain the other's idf / distance ** 2."""
    scores, sums = np.zeros(len(norms), np.float32), np.zeros(term_count, np.float32)
    positions, total_idf = np.empty(starts[-1] + 1, np.int64), 0.0
    for column in range(term_count):
        total_idf += idf[terms[column]]
    for row in range(len(scores)):
        count = 0
        for position in range(starts[row], starts[row + 1]):
            positions[np.uint64(count)] = position
            count += token_columns[np.uint64(position)] < term_count
        for i in range(1, count):
            first, second = token_columns[positions[i - 1]], token_columns[positions[i]]
            if first != second:
                distance = positions[i] - positions[i - 1]
                sums[first] += idf[terms[second]] / (distance * distance)
                sums[second] += idf[terms[first]] / (distance * distance)
        for i in range(count):
            column = token_columns[positions[i]]
            if sums[column] > 0:
                saturated = sums[column] / (sums[column] + norms[row])
                scores[row] += min(1.0, idf[terms[column]]) * saturated / total_idf
                sums[column] = 0
    return scores


@kernel(inline="always")
def _count_occurrences(token_columns: np.ndarray, start: int, stop: int, column: int) -> np.int64:
    count = np.uint32(0)
    for position in range(start, stop):
        count = np.uint32(count + (token_columns[np.uint64(position)] == column))
    return np.int64(count)


@kernel
def _compute_pairwise_cosines(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, column_count: int
) -> np.ndarray:
    """Return the cosines between rows, with an undefined diagonal. Only shared terms are dense."""
    row_count = len(starts) - 1
    # First each column's document frequency, then its row in `dense` (0 if it is not shared).
    dense_rows = np.zeros(column_count, np.uint32)
    for position in range(starts[-1]):
        dense_rows[columns[np.uint64(position)]] += 1
    shared_count = 0
    for column in range(column_count):
        is_shared = dense_rows[column] > 1
        shared_count += is_shared
        dense_rows[column] = shared_count * is_shared
    dense = np.zeros((shared_count + 1, row_count), np.float32)
    for row in range(row_count):
        for position in range(starts[row], starts[row + 1]):
            dense[dense_rows[columns[np.uint64(position)]], row] = values[np.uint64(position)]
    cosines = np.zeros((row_count, row_count), np.float32)
    for row in range(row_count):
        for position in range(starts[row], starts[row + 1]):
            dense_row, value = dense_rows[columns[np.uint64(position)]], values[np.uint64(position)]
            if dense_row:
                for other in range(row_count):
                    cosines[row, other] += value * dense[dense_row, other]
    return cosines


@kernel
def _compute_neighbour_means(
    starts: np.ndarray,
    title_ends: np.ndarray,
    token_columns: np.ndarray,
    terms: np.ndarray,
    idf: np.ndarray,
    scores: np.ndarray,
    neighbour_count: int,
) -> np.ndarray:
    """Cosines are symmetric, so each pass finds every row's next neighbour by a column scan."""
    starts, columns, values = build_unit_vectors(starts, title_ends, token_columns, terms, idf)
    size, cosines = len(scores), _compute_pairwise_cosines(starts, columns, values, len(terms))
    totals, weights = np.zeros(size, np.float32), np.zeros(size, np.float32)
    nearest, largest = np.empty(size, np.int32), np.empty(size, np.float32)
    for row in range(size):
        cosines[row, row] = 0
    for _ in range(neighbour_count):
        for row in range(size):
            nearest[row], largest[row] = row, 0
        for other in range(size):
            for row in range(size):
                is_nearer = cosines[other, row] > largest[row]
                nearest[row] = np.int32(other) if is_nearer else nearest[row]
                largest[row] = max(largest[row], cosines[other, row])
        for row in range(size):
            cosines[nearest[row], row] = 0
            totals[row] += largest[row] * scores[nearest[row]]
            weights[row] += largest[row]
    for row in range(size):
        totals[row] /= weights[row] if weights[row] > 0 else 1
    return totals
