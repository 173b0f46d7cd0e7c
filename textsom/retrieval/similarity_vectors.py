"""The term vectors of similarity search, which also count each word's extra terms."""

import numpy as np

from textsom.index.address_table import (
    EXTRA_STARTS,
    EXTRA_TERMS,
    HAS_EXTRAS,
    STARTS,
    STOP,
    TITLE_LENGTHS,
    TO_GLOBAL,
    TOKENS,
    WORD_TERMS,
    AddressTable,
    decode_segment_range,
    get_segment_array,
    locate_document,
)
from textsom.kernels.compilation import kernel
from textsom.retrieval.term_vectors import build_unit_vectors, renumber_terms


class SimilarityVectors:
    """Unit-length tf-idf vectors of all tokens of `docs`, without stop words.

    Parameters
    ----------
    addresses : AddressTable
        The tokens to read.
    offsets : ndarray of shape (segment_count + 1,)
        The first document of each segment.
    docs : ndarray of shape (document_count,)
    idf : ndarray of shape (vocabulary_size,)
        An extra term whose idf is 0 is skipped.
    first_terms : ndarray
        Term ids that get the first columns. Other terms follow in order of first occurrence.
    extra_weight : float
        An occurrence of a word adds this to the frequency of each of its extra terms.

    Attributes
    ----------
    terms : ndarray of shape (column_count,)
        The term id of each column.
    row_starts, columns, values : ndarray
        The vectors in CSR layout. `columns` and `values` may be longer than ``row_starts[-1]``.
    """

    def __init__(
        self,
        addresses: AddressTable,
        offsets: np.ndarray,
        docs: np.ndarray,
        idf: np.ndarray,
        first_terms: np.ndarray,
        extra_weight: float,
    ) -> None:
        bounds, columns, weights = _read_weighted_terms(
            addresses.table, offsets, docs, idf, extra_weight
        )
        self.terms = renumber_terms(columns, first_terms)
        self.row_starts, self.columns, self.values = build_unit_vectors(
            bounds[::2].copy(), bounds[1::2].copy(), columns, self.terms, idf, weights
        )

    def compute_dot_products(self, vector: np.ndarray) -> np.ndarray:
        """Return each document's dot product with `vector`, which covers the first columns."""
        return _compute_dot_products(self.row_starts, self.columns, self.values, vector)


@kernel
def _read_weighted_terms(
    table: np.ndarray, offsets: np.ndarray, docs: np.ndarray, idf: np.ndarray, extra_weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bounds of the titles and bodies, and the term and weight of each occurrence."""
    # Per field (title or body): segment, first token, end of the tokens, end in `expandable`.
    fields, token_count = np.empty((2 * len(docs), 4), np.int64), 0
    for i in range(len(docs)):
        segment, local_doc = locate_document(offsets, docs[i])
        token_starts = get_segment_array(table, segment, STARTS, np.int64)
        begin, stop = token_starts[local_doc], token_starts[local_doc + 1]
        middle = begin + get_segment_array(table, segment, TITLE_LENGTHS, np.int32)[local_doc]
        fields[2 * i, 0], fields[2 * i, 1], fields[2 * i, 2] = segment, begin, middle
        fields[2 * i + 1, 0], fields[2 * i + 1, 1], fields[2 * i + 1, 2] = segment, middle, stop
        token_count += stop - begin
        decode_segment_range(table, segment, TOKENS, begin, stop)
    # The loops over all tokens are branchless. This one collects the few words with extra terms.
    expandable, count, capacity = np.empty(token_count + 1, np.uint32), 0, token_count + 1
    for i in range(len(fields)):
        tokens = get_segment_array(table, fields[i, 0], TOKENS, np.uint32)
        has_extras = get_segment_array(table, fields[i, 0], HAS_EXTRAS, np.uint8)
        extra_starts = get_segment_array(table, fields[i, 0], EXTRA_STARTS, np.int64)
        first = count
        for position in range(fields[i, 1], fields[i, 2]):
            expandable[np.uint64(count)] = word = tokens[np.uint64(position)]
            count += has_extras[word]
        for index in range(first, count):
            capacity += extra_starts[expandable[index] + 1] - extra_starts[expandable[index]]
        fields[i, 3] = count
    terms, weights = np.empty(capacity, np.uint32), np.ones(capacity, np.float32)
    bounds, end = np.zeros(len(fields) + 1, np.int64), 0
    for i in range(len(fields)):
        tokens = get_segment_array(table, fields[i, 0], TOKENS, np.uint32)
        word_terms = get_segment_array(table, fields[i, 0], WORD_TERMS, np.int32)
        for position in range(fields[i, 1], fields[i, 2]):
            terms[np.uint64(end)] = term = word_terms[tokens[np.uint64(position)]]
            end += term != STOP
        extra_starts = get_segment_array(table, fields[i, 0], EXTRA_STARTS, np.int64)
        extra_terms = get_segment_array(table, fields[i, 0], EXTRA_TERMS, np.uint32)
        to_global = get_segment_array(table, fields[i, 0], TO_GLOBAL, np.uint32)
        for index in range(fields[i - 1, 3] if i else 0, fields[i, 3]):
            for extra in range(
                extra_starts[expandable[index]], extra_starts[expandable[index] + 1]
            ):
                extra_term = to_global[extra_terms[extra]]
                if extra_weight * idf[extra_term] > 0:
                    terms[end], weights[end] = extra_term, extra_weight
                    end += 1
        bounds[i + 1] = end
    return bounds, terms[:end], weights


@kernel
def _compute_dot_products(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, vector: np.ndarray
) -> np.ndarray:
    products, padded = np.zeros(len(starts) - 1, np.float64), np.zeros(len(vector) + 1, np.float32)
    for position in range(len(vector)):
        padded[position] = vector[position]
    for row in range(len(products)):
        for position in range(starts[row], starts[row + 1]):
            column = columns[np.uint64(position)]
            products[row] += (
                values[np.uint64(position)] * padded[min(column, np.uint32(len(vector)))]
            )
    return products
