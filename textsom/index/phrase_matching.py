"""A test of a few documents for a sequence of content terms, fast enough for every query."""

import numpy as np

from textsom.index.address_table import (
    STARTS,
    STOP,
    TITLE_LENGTHS,
    TOKENS,
    WORD_TERMS,
    decode_segment_range,
    get_segment_array,
    get_segment_postings,
    locate_document,
)
from textsom.index.lexicon import search_postings
from textsom.kernels.compilation import kernel


@kernel
def find_term_sequence(
    table: np.ndarray, offsets: np.ndarray, docs: np.ndarray, terms: np.ndarray, skips_stops: bool
) -> np.ndarray:
    """Return the indices of the `docs` whose title or body has `terms` in adjacent positions.

    `table` is an `AddressTable`'s. With `skips_stops`, stop words may separate the terms. A
    document's tokens are read only if the postings show that it contains all terms.
    """
    rows, count = np.empty(len(docs), np.int64), len(docs)
    for row in range(count):
        rows[row] = row
    for term in terms:
        count = _retain_rows_with_term(table, offsets, docs, rows[:count], term)
    match_count = 0
    for row in rows[:count]:
        segment, doc = locate_document(offsets, docs[row])
        starts = get_segment_array(table, segment, STARTS, np.int64)
        body_start = starts[doc] + get_segment_array(table, segment, TITLE_LENGTHS, np.int32)[doc]
        decode_segment_range(table, segment, TOKENS, starts[doc], starts[doc + 1])
        tokens = get_segment_array(table, segment, TOKENS, np.uint32)
        word_terms = get_segment_array(table, segment, WORD_TERMS, np.int32)
        for first in range(starts[doc], starts[doc + 1]):
            if word_terms[tokens[np.uint64(first)]] != terms[0]:
                continue
            matched = 1
            for position in range(first + 1, body_start if first < body_start else starts[doc + 1]):
                token_term = word_terms[tokens[position]]
                if token_term == terms[matched]:
                    matched += 1
                elif token_term != STOP or not skips_stops:
                    break
                if matched == len(terms):
                    break
            if matched == len(terms):
                rows[match_count] = row
                match_count += 1
                break
    return rows[:match_count]


@kernel
def list_term_documents(table: np.ndarray, offsets: np.ndarray, term: int) -> np.ndarray:
    """Return the documents that contain `term`, including deleted ones."""
    count = 0
    for segment in range(len(table)):
        count += len(get_segment_postings(table, segment, term)[0])
    docs, end = np.empty(count, np.int64), 0
    for segment in range(len(table)):
        for doc in get_segment_postings(table, segment, term)[0]:
            docs[end] = offsets[segment] + doc
            end += 1
    return docs


@kernel
def _retain_rows_with_term(
    table: np.ndarray, offsets: np.ndarray, docs: np.ndarray, rows: np.ndarray, term: int
) -> int:
    """Move the `rows` whose documents contain `term` to the front, and return their number."""
    count = 0
    for segment in range(len(table) if len(rows) else 0):
        postings, counts = get_segment_postings(table, segment, term)
        for index in range(count, len(rows)):
            if search_postings(postings, counts, docs[rows[index]] - offsets[segment]):
                rows[count], rows[index] = rows[index], rows[count]
                count += 1
    return count
