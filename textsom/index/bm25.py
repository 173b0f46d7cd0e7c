"""Okapi BM25 scoring in Lucene's form, over all segments of an index.

For query terms t with weights w(t), a document d scores

    sum over t of  w(t) * idf(t) * tf(t, d) / (tf(t, d) + norm(d))
    norm(d) = k1 * (1 - b + b * length(d) / mean_length)
    idf(t)  = ln(1 + (N - df(t) + 0.5) / (df(t) + 0.5))        (`Lexicon.idf`)

where tf is the term frequency, df the document frequency and N the number of live documents.
Lengths exclude stop words. As in Lucene, the constant factor k1 + 1 is omitted.

Scoring is exhaustive and term-at-a-time (`_score_bm25`). Long runs of queries on a large index
use `textsom.index.quantized_impacts`, which returns bit-identical results.
"""

import numpy as np

from textsom.index.address_table import get_segment_postings
from textsom.index.lexicon import Lexicon
from textsom.index.scoring import NO_BOOSTS, ScoreBoosts
from textsom.index.top_k import (
    SCAN_BLOCK_SIZE,
    count_at_least,
    pack_sort_key,
    replace_heap_min,
    sort_heap,
    unpack_score,
)
from textsom.kernels.compilation import kernel
lazy from textsom.index.quantized_impacts import MAX_DOCUMENT_COUNT, QuantizedImpactIndex

DEFAULT_K1, DEFAULT_B = 1.2, 0.75
"""Lucene's defaults, used by plain BM25. The default ranking takes `RankerParameters`' values."""
IMPACT_INDEX_MIN_DOCUMENTS, IMPACT_INDEX_MIN_QUERIES = 8_000, 32
"""Building the impact index costs as much as a few hundred queries. It is therefore built only for
an index of this size and after this many queries, so a single-query process never builds it."""
_MIN_NORM = np.float32(1e-30)
"""Avoids 0 / 0 at tf = 0 if k1 is 0, or if b is 1 and a document has only stop words."""
_MIN_SCORE = np.float32(1e-37)


class BM25:
    """The BM25 `Scorer`.

    A score is summed in query term order, so it does not depend on segment boundaries, deleted
    documents or the impact index.

    Parameters
    ----------
    lexicon : Lexicon
        Term statistics and postings of the index.
    k1 : float
        Term frequency saturation. At 0 a term counts once, however often it occurs.
    b : float
        Document length normalisation, from 0 (none) to 1 (full).
    idf : ndarray of shape (term_count,), optional
        Replaces `lexicon.idf`.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        k1: float = DEFAULT_K1,
        b: float = DEFAULT_B,
        idf: np.ndarray | None = None,
    ) -> None:
        index = lexicon.index
        self.lexicon = lexicon
        self.idf = lexicon.idf if idf is None else idf
        norms = index.lengths * (k1 * b / index.mean_length) + k1 * (1 - b)
        self.norms = np.maximum(norms.astype(np.float32), _MIN_NORM)
        self._index_arrays = lexicon.addresses.table, index.offsets, index.id_ranks, self.norms
        self._impact_index: QuantizedImpactIndex | None = None
        self._query_count = 0

    def retrieve_top_k(
        self,
        terms: np.ndarray,
        weights: np.ndarray,
        k: int,
        allowed: np.ndarray,
        boosts: ScoreBoosts = NO_BOOSTS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the top `k` documents and their scores; see `Scorer.retrieve_top_k`."""
        k = min(k, len(allowed))
        docs, scores = np.empty(k, np.int64), np.empty(k, np.float32)
        arguments = *self._index_arrays, self.idf, terms, weights, allowed, *boosts, docs, scores
        impact_index = self._impact_index or self._build_impact_index_if_due()
        if impact_index and impact_index.retrieve_top_k(*arguments):
            return docs, scores
        hit_count = _score_bm25(*arguments) if k else 0
        return docs[:hit_count], scores[:hit_count]

    def score_terms(self, terms: np.ndarray, weights: np.ndarray, docs: np.ndarray) -> np.ndarray:
        """Return each query term's contribution (columns) to the score of each of `docs` (rows)."""
        counts = self.lexicon.get_term_frequencies(terms, docs)
        return weights * self.idf[terms] * counts / (counts + self.norms[docs, None])

    def _build_impact_index_if_due(self) -> QuantizedImpactIndex | None:
        """Count one query, and build the impact index once both thresholds are reached."""
        self._query_count += 1
        if (
            self._query_count == IMPACT_INDEX_MIN_QUERIES
            and IMPACT_INDEX_MIN_DOCUMENTS <= len(self.norms) <= MAX_DOCUMENT_COUNT
        ):
            self._impact_index = QuantizedImpactIndex(self.lexicon, self.norms)
        return self._impact_index


@kernel
def _score_bm25(
    table: np.ndarray,
    offsets: np.ndarray,
    id_ranks: np.ndarray,
    norms: np.ndarray,
    idf: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    allowed: np.ndarray,
    boost_docs: np.ndarray,
    boost_values: np.ndarray,
    top_docs: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Accumulate BM25 over all postings, write the top hits to `top_docs`, and count them.

    `table` has the addresses of each segment's postings, and `offsets` its first document number.
    `id_ranks` breaks ties, and `allowed` is the filter mask over the documents.
    """
    accumulators = np.zeros(len(norms) + SCAN_BLOCK_SIZE, np.float32)
    for i in range(len(boost_docs)):
        accumulators[boost_docs[i]] = boost_values[i]
    for segment in range(len(table)):
        segment_scores, segment_norms = accumulators[offsets[segment] :], norms[offsets[segment] :]
        for i in range(len(terms)):
            docs, counts = get_segment_postings(table, segment, terms[i])
            weight = weights[i] * idf[terms[i]]
            for posting in range(len(docs)):
                doc, tf = docs[posting], np.float32(counts[posting])
                segment_scores[doc] += weight * tf / (tf + segment_norms[doc])
    # Collect the top k. `threshold` is the lowest score in the heap.
    keys, threshold = np.zeros(len(top_docs), np.int64), _MIN_SCORE
    for block in range(0, len(norms), SCAN_BLOCK_SIZE):
        if not count_at_least(accumulators, block, SCAN_BLOCK_SIZE, threshold):
            continue
        for doc in range(block, block + SCAN_BLOCK_SIZE):
            if accumulators[doc] >= threshold and allowed[doc]:
                key = pack_sort_key(accumulators[doc], id_ranks[doc])
                if key > keys[0]:
                    replace_heap_min(keys, top_docs, len(keys), key, doc)
                    threshold = max(unpack_score(keys[0]), _MIN_SCORE)
    return sort_heap(keys, top_docs, scores)
