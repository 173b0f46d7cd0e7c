"""Index inversion: postings lists built from a token stream."""

from typing import Annotated, NamedTuple

import numpy as np

from textsom.kernels.compilation import kernel
from textsom.kernels.simd import prefetch
from textsom.kernels.string_arrays import compute_row_starts
from textsom.kernels.threads import resolve_thread_count, thread_map
from textsom.storage.schema import Key
from textsom.text.stream import TokenStream

MAX_TERM_FREQUENCY = 65_535
"""Term frequencies are clipped to uint16. BM25 saturates far below this value."""
_OCCURRENCE_COUNT, _DOCUMENT_COUNT = range(2)
_PREFETCH_DISTANCE = 16


class Postings(NamedTuple):
    """Postings in CSR layout.

    Term t occurs in the ascending documents `docs[starts[t]:starts[t + 1]]`, and `counts` has the
    term frequency of each posting.
    """

    starts: Annotated[np.ndarray, Key("posting_starts")]
    docs: Annotated[np.ndarray, Key("posting_docs")]
    counts: Annotated[np.ndarray, Key("posting_counts")]

    def sum_counts(self) -> np.ndarray:
        """Return each term's collection frequency."""
        totals = np.empty(len(self.starts) - 1, np.int64)
        _sum_rows(self.starts, self.counts, totals)
        return totals


class _TermVectors(NamedTuple):
    """The distinct terms of some documents and their counts, in CSR layout without the first 0."""

    ends: np.ndarray
    terms: np.ndarray
    counts: np.ndarray
    counters: np.ndarray
    """For each term, its count in the current document and its number of documents."""


def build_postings(
    stream: TokenStream, jobs: int | None = 1, titles_only: bool = False
) -> Postings:
    """Build the postings of every term, including stop words and extra terms.

    Parameters
    ----------
    stream : TokenStream
        The documents.
    jobs : int or None
        Number of threads; None uses all cores.
    titles_only : bool
        Index only the title tokens.

    Returns
    -------
    Postings
        Indexed by the term ids and document numbers of `stream`.
    """
    begins = stream.starts[:-1]
    ends = begins + stream.title_lengths if titles_only else stream.starts[1:]
    block_count = max(1, min(resolve_thread_count(jobs), len(stream.tokens) // 1_000_000))
    edges = np.linspace(0, len(stream), block_count + 1).astype(np.int64)
    extra_counts = np.diff(stream.extra_starts)
    coded_terms = np.where(extra_counts > 0, ~stream.word_terms, stream.word_terms)
    vocabulary = (coded_terms, stream.extra_starts, stream.extra_terms)
    tokens, term_count = stream.tokens, len(stream.terms)

    def count_terms(block: int) -> _TermVectors:
        rows = slice(edges[block], edges[block + 1])
        capacity = stream.starts[rows.stop] - stream.starts[rows.start] + len(stream.extra_terms)
        while True:  # the capacity nearly always suffices, since documents repeat their words
            vectors = _TermVectors(
                np.empty(rows.stop - rows.start, np.int64),
                np.empty(capacity + 1, np.uint32),
                np.empty(capacity + 1, np.uint16),
                np.zeros((term_count, 2), np.uint32),
            )
            if _count_terms(begins[rows], ends[rows], tokens, *vocabulary, *vectors):
                return vectors
            capacity = 4 * capacity

    def write_postings(block: int) -> None:
        _transpose(*blocks[block][:3], edges[block], cursors[block], postings.docs, postings.counts)

    blocks = thread_map(count_terms, range(block_count), jobs)
    sizes = np.array([vectors.counters[:, _DOCUMENT_COUNT] for vectors in blocks], np.int64)
    starts = compute_row_starts(sizes.sum(axis=0))
    postings = Postings(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint16))
    cursors = starts[:-1] + sizes.cumsum(axis=0) - sizes
    thread_map(write_postings, range(block_count), jobs)
    return postings


def compute_content_lengths(stream: TokenStream) -> np.ndarray:
    """Count the tokens of each document, excluding stop words."""
    lengths = np.empty(len(stream), np.int32)
    _count_content_tokens(stream.starts, stream.tokens, stream.word_stops, lengths)
    return lengths


@kernel
def _count_terms(
    begins: np.ndarray,
    ends: np.ndarray,
    tokens: np.ndarray,
    coded_terms: np.ndarray,
    extra_starts: np.ndarray,
    extra_terms: np.ndarray,
    vector_ends: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    counters: np.ndarray,
) -> bool:
    """Fill the fields of `_TermVectors`; return False if `terms` is too short.

    `coded_terms` is each word's term, complemented if the word has extra terms. A document's terms
    are gathered before they are counted, so that the cache misses overlap.
    """
    start = 0
    for doc in range(len(begins)):
        length = ends[doc] - begins[doc]
        stop = start + length
        if stop >= len(terms):
            return False
        for offset in range(length):
            word = np.uint32(tokens[np.uint64(begins[doc] + offset)])
            terms[np.uint64(start + offset)] = coded_terms[word]
        for offset in range(length):
            term = np.int32(terms[np.uint64(start + offset)])
            if term < 0:
                terms[start + offset] = ~term
                word = np.uint32(tokens[begins[doc] + offset])
                if stop + extra_starts[word + 1] - extra_starts[word] >= len(terms):
                    return False
                for extra in range(extra_starts[word], extra_starts[word + 1]):
                    terms[stop] = extra_terms[extra]
                    stop += 1
        for index in range(start, stop):
            counters[terms[np.uint64(index)], _OCCURRENCE_COUNT] += 1
        for index in range(start, stop):  # branchless: only a term's first occurrence is kept
            term_id = terms[np.uint64(index)]
            count = counters[term_id, _OCCURRENCE_COUNT]
            terms[np.uint64(start)] = term_id
            counts[np.uint64(start)] = min(count, MAX_TERM_FREQUENCY)
            counters[term_id, _OCCURRENCE_COUNT] = 0
            counters[term_id, _DOCUMENT_COUNT] += count != 0
            start += count != 0
        vector_ends[doc] = start
    return True


@kernel
def _transpose(
    vector_ends: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    first_doc: int,
    cursors: np.ndarray,
    posting_docs: np.ndarray,
    posting_counts: np.ndarray,
) -> None:
    """Write each entry of the term vectors at its term's cursor, and advance the cursor."""
    start = 0
    for doc in range(len(vector_ends)):
        for index in range(start, vector_ends[doc]):
            ahead = min(index + _PREFETCH_DISTANCE, vector_ends[-1] - 1)
            later_cursor = cursors[terms[np.uint64(ahead)]]
            prefetch(posting_docs, later_cursor)
            prefetch(posting_counts, later_cursor)
            term = terms[np.uint64(index)]
            cursor = np.uint64(cursors[term])
            posting_docs[cursor], posting_counts[cursor] = first_doc + doc, counts[np.uint64(index)]
            cursors[term] += 1
        start = vector_ends[doc]


@kernel
def _count_content_tokens(
    starts: np.ndarray, tokens: np.ndarray, stops: np.ndarray, out: np.ndarray
) -> None:
    for doc in range(len(out)):
        length = 0
        for position in range(starts[doc], starts[doc + 1]):
            length += not stops[np.uint32(tokens[np.uint64(position)])]
        out[doc] = length


@kernel
def _sum_rows(starts: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    for term in range(len(out)):
        total = 0
        for posting in range(starts[term], starts[term + 1]):
            total += counts[np.uint64(posting)]
        out[term] = total
