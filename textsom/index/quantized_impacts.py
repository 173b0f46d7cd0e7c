"""Exact top-k BM25 through quantized impacts: approximate the scores, then rescore candidates.

The impact of a term on a document is tf / (tf + norm), and its level is that in units of 1/255.
A frequent term has a dense row of levels, and any other a list of documents with their levels.
Scores are summed in 16-bit accumulators.

Pruning follows MaxScore (Turtle and Flood, 1995). The lists give a lower bound on the k-th score.
Rows whose weights together are too small to reach that bound are read only for the documents that
still can. The quantization error is bounded too, so the candidates include the true top k.
"""

from functools import partial

import numpy as np

from textsom.index.address_table import get_segment_postings, locate_document
from textsom.index.lexicon import Lexicon, search_postings
from textsom.index.top_k import count_at_least, pack_sort_key, replace_heap_min, sort_heap
from textsom.kernels.bits import count_trailing_zeros
from textsom.kernels.compilation import kernel
from textsom.kernels.integer_simd import BLOCK_SIZE, add_scaled_block, compare_block
from textsom.kernels.string_arrays import compute_row_starts

MAX_DOCUMENT_COUNT = 1 << 24
"""A list entry has the document in its upper 24 bits, and the level in the lower 8."""
_MIN_DOCUMENT_RATIO = 1 / 32
"""Above this document frequency ratio, adding a dense row is faster than reading a list."""
_MAX_ROW_BYTES = 128 << 20
_FULL_SCALE, _CANDIDATE_BASE, _MAX_CANDIDATES = 63_000, 63_400, 2048
"""Scores are scaled to at most `_FULL_SCALE`. An accumulator value of `_CANDIDATE_BASE + i`
therefore cannot be a score, and marks candidate i."""
_MAX_DEFERRED_RATIO = 0.6
"""Deferred rows may add at most this fraction of the bound. A larger one leaves so many candidates
that looking them up is slower than adding the whole row. It affects only the speed."""
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class QuantizedImpactIndex:
    """The 8-bit impacts of the terms of `lexicon`, given BM25's length `norms`.

    `retrieve_top_k` takes the arguments of `bm25._score_bm25`. It returns False if the caller must
    score exhaustively instead: on too many ties, fewer than k hits, a very large k, or a stop word.
    """

    def __init__(self, lexicon: Lexicon, norms: np.ndarray) -> None:
        index = lexicon.index
        lexicon.addresses.decode_postings()
        counts = np.zeros(len(index.terms), np.int64)
        for segment, term_ids in zip(index.segments, index.to_global, strict=True):
            counts[term_ids] += np.diff(segment.posting_starts)
        counts[lexicon.stop_terms] = 0
        row_terms = np.flatnonzero(counts >= _MIN_DOCUMENT_RATIO * index.size)
        row_terms = row_terms[np.argsort(-counts[row_terms])][: _MAX_ROW_BYTES // index.size]
        counts[row_terms] = 0
        # Per term: the bounds of its list, and its row or -1. One cache line has all three.
        starts = compute_row_starts(counts)
        locations = np.column_stack([starts[:-1], starts[1:], np.full(len(counts), -1)])
        locations[row_terms, 2] = np.arange(len(row_terms))
        rows = np.zeros((len(row_terms), index.size + -index.size % BLOCK_SIZE), np.uint8)
        entries = np.empty(starts[-1], np.uint32)
        _fill_impacts(lexicon.addresses.table, index.offsets, norms, locations, rows, entries)
        self.retrieve_top_k = partial(_score_quantized, locations, rows, entries)


@kernel
def _quantize_impact(count: np.float32, norm: np.float32) -> np.float32:
    """Return the impact in units of 1/255, rounded up so that only tf = 0 gives 0."""
    return np.ceil(count / (count + norm) * np.float32(255))


@kernel
def _fill_impacts(
    table: np.ndarray,
    offsets: np.ndarray,
    norms: np.ndarray,
    locations: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
) -> None:
    for term in range(len(locations)):
        position, row = locations[term, 0], locations[term, 2]
        for segment in range(len(table) if row >= 0 or position < locations[term, 1] else 0):
            docs, counts = get_segment_postings(table, segment, term)
            for posting in range(len(docs)):
                doc = offsets[segment] + docs[posting]
                level = np.int64(_quantize_impact(np.float32(counts[posting]), norms[doc]))
                if row >= 0:
                    rows[row, doc] = level
                else:
                    entries[position + posting] = doc << 8 | level
            position += len(docs)


@kernel
def _score_quantized(
    locations: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
    table: np.ndarray,
    offsets: np.ndarray,
    id_ranks: np.ndarray,
    norms: np.ndarray,
    idf: np.ndarray,
    terms: np.ndarray,
    query_weights: np.ndarray,
    allowed: np.ndarray,
    boost_docs: np.ndarray,
    boost_values: np.ndarray,
    top_docs: np.ndarray,
    scores: np.ndarray,
) -> bool:
    """Write the top hits to `top_docs` and `scores`, or return False."""
    weights, max_score, is_indexed = np.empty(len(terms), np.float32), _ZERO, True
    for i in range(len(boost_values)):
        max_score = max(max_score, boost_values[i])
    for i in range(len(terms)):
        weights[i] = query_weights[i] * idf[terms[i]]
        max_score += weights[i]
        is_indexed &= (locations[terms[i], 0] < locations[terms[i], 1]) | (
            locations[terms[i], 2] >= 0
        )
    if max_score < 1e-20 or not is_indexed or not 0 < len(top_docs) <= _MAX_CANDIDATES // 2:
        return False
    scale, sums = np.float32(_FULL_SCALE) / max_score, np.zeros(rows.shape[1], np.uint16)
    for i in range(len(boost_docs)):
        sums[boost_docs[i]] = np.uint16(boost_values[i] * scale)
    query_rows = _accumulate_lists(locations, entries, terms, weights, scale, sums)
    # Levels are rounded up, and each term's product and the boost are truncated.
    error = _FULL_SCALE // 255 + 2 * len(terms) + 5
    docs = _select_candidates(rows, query_rows, sums, allowed, len(top_docs), error)
    if not 0 < len(docs) <= _MAX_CANDIDATES:
        return False
    exact_scores, keys = np.zeros(len(docs), np.float32), np.zeros(len(top_docs), np.int64)
    levels, doc_norms = np.empty(len(docs), np.float32), np.empty(len(docs), np.float32)
    for i in range(len(docs)):
        sums[docs[i]], doc_norms[i] = _CANDIDATE_BASE + i, norms[docs[i]]
    for i in range(len(boost_docs)):
        if sums[boost_docs[i]] >= _CANDIDATE_BASE:
            exact_scores[sums[boost_docs[i]] - _CANDIDATE_BASE] = boost_values[i]
    for i in range(len(terms)):
        if _read_levels(locations, rows, entries, terms[i], sums, docs, levels):
            _add_term_scores(
                table, offsets, terms[i], weights[i], docs, doc_norms, levels, exact_scores
            )
    for i in range(len(docs)):
        key = pack_sort_key(exact_scores[i], id_ranks[docs[i]])
        if key > keys[0]:
            replace_heap_min(keys, top_docs, len(keys), key, np.int64(docs[i]))
    sort_heap(keys, top_docs, scores)
    return True


@kernel
def _accumulate_lists(
    locations: np.ndarray,
    entries: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    scale: float,
    sums: np.ndarray,
) -> np.ndarray:
    """Add the scaled scores of the terms that have a list, ``level * factor >> 8``, to `sums`.

    Return the row and the factor of each other term, by descending factor.
    """
    query_rows, count = np.empty((len(terms), 2), np.int64), 0
    for i in range(len(terms)):
        factor, row = np.int64(weights[i] * scale * (256 / 255)), locations[terms[i], 2]
        for position in range(locations[terms[i], 0], locations[terms[i], 1]):
            entry = entries[np.uint64(position)]
            sums[np.uint64(entry >> 8)] += (entry & 255) * factor >> 8
        if row >= 0:
            slot = count
            while slot and query_rows[slot - 1, 1] < factor:
                query_rows[slot, 0] = query_rows[slot - 1, 0]
                query_rows[slot, 1] = query_rows[slot - 1, 1]
                slot -= 1
            query_rows[slot, 0], query_rows[slot, 1] = row, factor
            count += 1
    return query_rows[:count]


@kernel
def _select_candidates(
    rows: np.ndarray,
    query_rows: np.ndarray,
    sums: np.ndarray,
    allowed: np.ndarray,
    k: int,
    error: int,
) -> np.ndarray:
    """Return the allowed documents within `error` of the k-th score; empty on failure."""
    deferred_weight = first = threshold = 0
    for i in range(len(query_rows)):
        deferred_weight += query_rows[i, 1]
    while True:
        bound = _bound_kth_score(rows, query_rows[first:], sums, allowed, k)
        # A weak bound is computed again after a doubling number of rows.
        threshold, stop, was_complete = (
            max(threshold, bound - error),
            2 * first + 3,
            not deferred_weight,
        )
        while deferred_weight > _MAX_DEFERRED_RATIO * threshold and first < stop:
            row, factor = rows[query_rows[first, 0]], query_rows[first, 1]
            for start in range(0, len(sums), BLOCK_SIZE):
                add_scaled_block(sums, row, start, factor)
            deferred_weight -= factor
            first += 1
        if was_complete or (threshold and deferred_weight <= _MAX_DEFERRED_RATIO * threshold):
            break
    docs, values, count = np.empty(len(sums), np.uint32), np.empty(len(sums), np.uint16), 0
    for start in range(0, len(sums) if threshold else 0, BLOCK_SIZE):
        mask = compare_block(sums, start, threshold - deferred_weight - 1)
        while mask:
            doc = np.uint64(start + count_trailing_zeros(mask))
            docs[np.uint64(count)], values[np.uint64(count)] = doc, sums[doc]
            count += 1
            mask &= mask - 1
    for i in range(first, len(query_rows)):
        _add_row_scores(rows, query_rows[i, 0], query_rows[i, 1], docs[:count], values)
        deferred_weight -= query_rows[i, 1]
        count = _retain_candidates(docs, values, count, threshold - deferred_weight)
    for i in range(count):
        values[i] *= allowed[docs[i]]
    threshold = _find_kth_largest(values[:count], k) - error
    return docs[: _retain_candidates(docs, values, count, threshold) if threshold > 0 else 0]


@kernel
def _bound_kth_score(
    rows: np.ndarray, query_rows: np.ndarray, sums: np.ndarray, allowed: np.ndarray, k: int
) -> int:
    """Complete the top `sums` with `query_rows`, and return the k-th of those scores, or 0."""
    size = k + k // 2 if len(query_rows) else k
    keys, heap = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for start in range(0, len(sums), BLOCK_SIZE):
        mask = compare_block(sums, start, keys[0])
        while mask:
            doc = start + count_trailing_zeros(mask)
            if sums[doc] > keys[0] and allowed[doc]:
                replace_heap_min(keys, heap, size, np.int64(sums[doc]), doc)
            mask &= mask - 1
    docs, values, count = np.empty(size, np.uint32), np.empty(size, np.uint16), 0
    for i in range(size):
        docs[count], values[count] = heap[i], keys[i]
        count += keys[i] > 0
    for i in range(len(query_rows)):
        _add_row_scores(rows, query_rows[i, 0], query_rows[i, 1], docs[:count], values)
    return _find_kth_largest(values[:count], k)


@kernel
def _add_row_scores(
    rows: np.ndarray, row: int, factor: int, docs: np.ndarray, values: np.ndarray
) -> None:
    levels = rows[row]
    for i in range(len(docs)):
        values[i] += levels[docs[i]] * factor >> 8


@kernel
def _retain_candidates(docs: np.ndarray, values: np.ndarray, count: int, threshold: int) -> int:
    """Move those of the first `count` candidates that reach `threshold` to the front."""
    end = np.uint64(0)
    for i in range(count):
        value = values[np.uint64(i)]
        docs[end], values[end] = docs[np.uint64(i)], value
        end += np.uint64(value >= threshold)
    return np.int64(end)  # type: ignore[return-value]


@kernel
def _find_kth_largest(values: np.ndarray, k: int) -> int:
    """Find the k-th largest uint16, or 0 if there are fewer, by binary search over its bits."""
    bound = 0
    for bit in range(15, -1, -1):
        bound |= (count_at_least(values, 0, len(values), np.uint16(bound | 1 << bit)) >= k) << bit
    return bound


@kernel
def _read_levels(
    locations: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
    term: int,
    marks: np.ndarray,
    docs: np.ndarray,
    levels: np.ndarray,
) -> bool:
    """Write the level of `term` in each candidate to `levels`. Return False if all are 0."""
    row = locations[term, 2]
    is_found = row >= 0
    for i in range(len(docs)):
        levels[i] = rows[row, docs[i]] if row >= 0 else 0
    for position in range(locations[term, 0], locations[term, 1]):
        entry = entries[np.uint64(position)]
        mark = marks[np.uint64(entry >> 8)]
        if mark >= _CANDIDATE_BASE:
            levels[mark - _CANDIDATE_BASE], is_found = entry & 255, True
    return is_found


@kernel
def _add_term_scores(
    table: np.ndarray,
    offsets: np.ndarray,
    term: int,
    weight: float,
    docs: np.ndarray,
    norms: np.ndarray,
    levels: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the float32 BM25 scores of `term`. Its frequencies overwrite `levels`.

    A level determines a small frequency. Where it fits several, the postings are searched.
    """
    for i in range(len(docs)):
        level, norm = levels[i], norms[i]
        count = np.rint(norm * max(level - _HALF, _ZERO) / (np.float32(255.5) - level))
        is_unique = (
            (_quantize_impact(count, norm) == level)
            & (_quantize_impact(count - _ONE, norm) != level)
            & (_quantize_impact(count + _ONE, norm) != level)
        )
        levels[i] = count if is_unique | (level == 0) else -_ONE
    for i in range(len(docs)):
        if levels[i] < 0:
            segment, local_doc = locate_document(offsets, np.int64(docs[i]))
            postings, counts = get_segment_postings(table, segment, term)
            levels[i] = search_postings(postings, counts, local_doc)
    for i in range(len(docs)):
        scores[i] += weight * levels[i] / (levels[i] + norms[i])
