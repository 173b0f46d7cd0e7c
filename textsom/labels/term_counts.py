"""Sparse term and document frequencies, aggregated over sets of documents."""

import numpy as np
from scipy import sparse

from textsom.kernels.bits import count_trailing_zeros
from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import compute_row_starts
from textsom.labels.parameters import KEYWORD_PARAMETERS
from textsom.protocols import NodeTerms
from textsom.text.stream import TokenStream


def group_by_set(set_ids: np.ndarray, set_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a ragged array (starts, rows) of each set's rows in order, omitting set -1."""
    rows = np.flatnonzero(set_ids >= 0)
    keys = set_ids[rows].astype(np.min_scalar_type(set_count))  # enables radix sort up to 16 bits
    starts = compute_row_starts(np.bincount(keys, minlength=set_count))
    return starts, rows[np.argsort(keys, kind="stable")]


def count_document_terms(stream: TokenStream) -> NodeTerms:
    """Count the terms of each document, as one row per document for `aggregate_term_counts`.

    A document far longer than the median is truncated to its first distinct terms, so that it
    cannot dominate its set.
    """
    counts = stream.count_terms()
    lengths = np.diff(counts.indptr)
    median_length = int(np.median(lengths)) if len(stream) else 0
    term_limit = max(
        KEYWORD_PARAMETERS.min_term_limit, KEYWORD_PARAMETERS.median_term_limit * median_length
    )
    if lengths.max(initial=0) > term_limit:
        starts = compute_row_starts(np.minimum(lengths, term_limit)).astype(counts.indptr.dtype)
        entries = np.repeat(counts.indptr[:-1] - starts[:-1], np.diff(starts)) + np.arange(
            starts[-1]
        )
        counts = sparse.csr_array(
            (counts.data[entries], counts.indices[entries], starts), counts.shape
        )
    presence = (np.ones(counts.nnz, np.float32), counts.indices, counts.indptr)
    return NodeTerms(counts, sparse.csr_array(presence, counts.shape), np.ones(len(stream)), None)


def aggregate_term_counts(
    row_terms: NodeTerms, set_ids: np.ndarray, set_count: int, shape: tuple[int, int] | None = None
) -> NodeTerms:
    """Sum the rows of `row_terms` by set.

    Parameters
    ----------
    row_terms : NodeTerms
        Counts per document or per node.
    set_ids : ndarray of shape (row_count,)
        The set of each row, or -1 to omit it.
    set_count : int
    shape : (int, int), optional
        The lattice shape, if the sets are the nodes of a layer.

    Returns
    -------
    NodeTerms
        One row per set, with sorted column indices.
    """
    matrix, term_count = row_terms.counts, row_terms.counts.shape[1]
    starts = np.empty(set_count + 1, matrix.indptr.dtype)
    terms = np.empty(matrix.nnz, matrix.indices.dtype)
    counts, documents = np.empty(matrix.nnz, np.float32), np.empty(matrix.nnz, np.float32)
    source = (matrix.indptr, matrix.indices, matrix.data, row_terms.documents.data)
    _sum_rows_by_set(
        *group_by_set(set_ids, set_count), term_count, source, (starts, terms, counts, documents)
    )
    end = starts[-1]
    sizes = np.bincount(set_ids[set_ids >= 0], row_terms.sizes[set_ids >= 0], set_count).astype(
        np.int64
    )
    return NodeTerms(
        sparse.csr_array((counts[:end], terms[:end], starts), (set_count, term_count)),
        sparse.csr_array((documents[:end], terms[:end], starts), (set_count, term_count)),
        sizes,
        shape,
    )


@kernel
def _sum_rows_by_set(
    set_starts: np.ndarray, rows: np.ndarray, term_count: int, source: tuple, out: tuple
) -> None:
    """Accumulate each set densely, and emit its terms in order from a two-level bitmap."""
    row_starts, row_terms, row_counts, row_documents = source
    starts, terms, counts, documents = out
    sums = np.zeros((term_count, 2), np.float32)
    bitmap, summary = (
        np.zeros(term_count // 64 + 1, np.int64),
        np.zeros(term_count // 4096 + 1, np.int64),
    )
    starts[0] = end = 0
    for set_id in range(len(set_starts) - 1):
        for member in range(set_starts[set_id], set_starts[set_id + 1]):
            for entry in range(row_starts[rows[member]], row_starts[rows[member] + 1]):
                term = np.uint32(row_terms[np.uint64(entry)])
                sums[term, 0] += row_counts[np.uint64(entry)]
                sums[term, 1] += row_documents[np.uint64(entry)]
                bitmap[term >> 6] |= 1 << (term & 63)
                summary[term >> 12] |= 1 << ((term >> 6) & 63)
        for summary_index in range(len(summary)):
            while summary[summary_index]:
                bitmap_index = summary_index * 64 + count_trailing_zeros(summary[summary_index])
                summary[summary_index] &= summary[summary_index] - 1
                bits, bitmap[bitmap_index] = bitmap[bitmap_index], 0
                while bits:
                    term_id = bitmap_index * 64 + count_trailing_zeros(bits)
                    bits &= bits - 1
                    terms[end], counts[end], documents[end] = (
                        term_id,
                        sums[term_id, 0],
                        sums[term_id, 1],
                    )
                    sums[term_id, 0] = sums[term_id, 1] = 0
                    end += 1
        starts[set_id + 1] = end
