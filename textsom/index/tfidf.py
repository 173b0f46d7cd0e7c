"""The vector space model: cosine similarity between tf-idf vectors with logarithmic tf."""

import numpy as np

from textsom.index.lexicon import Lexicon
from textsom.index.scoring import NO_BOOSTS, ScoreBoosts
from textsom.text.tfidf import compute_sublinear_tf

_BLOCK_SIZE = 50_000


class TfIdf:
    """The tf-idf cosine `Scorer`. A term's weight in a document is (1 + ln tf) * idf."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.idf = lexicon.idf
        index, squares = lexicon.index, [np.empty(0)]
        for segment, to_global in zip(index.segments, index.to_global, strict=True):
            idf = self.idf[to_global].astype(np.float64)
            for start in range(0, len(segment), _BLOCK_SIZE):
                docs = np.arange(start, min(start + _BLOCK_SIZE, len(segment)))
                counts = segment.stream.take(docs).count_terms()
                counts.data = compute_sublinear_tf(counts.data.astype(np.float64)) ** 2
                squares.append(counts @ idf**2)
        norms = np.sqrt(np.concatenate(squares))
        self.norms = np.where(norms > 0, norms, 1)

    def retrieve_top_k(
        self,
        terms: np.ndarray,
        weights: np.ndarray,
        k: int,
        allowed: np.ndarray,
        boosts: ScoreBoosts = NO_BOOSTS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the top `k` documents and their scores; see `Scorer.retrieve_top_k`."""
        scores = np.zeros(len(allowed))
        query_weights = self._compute_query_weights(terms, weights)
        for term, weight in sorted(zip(terms, query_weights, strict=True)):
            docs, counts = self.lexicon.get_postings(term)
            scores[docs] += weight * compute_sublinear_tf(counts.astype(np.float64))
        scores = (scores / self.norms).astype(np.float32)
        scores[boosts.docs] += boosts.values
        docs = np.flatnonzero(allowed & (scores > 0))
        docs = docs[np.lexsort((self.lexicon.index.id_ranks[docs], -scores[docs]))[:k]]
        return docs, scores[docs]

    def score_terms(self, terms: np.ndarray, weights: np.ndarray, docs: np.ndarray) -> np.ndarray:
        """Return each query term's contribution (columns) to the score of each of `docs` (rows)."""
        tf = compute_sublinear_tf(self.lexicon.get_term_frequencies(terms, docs))
        return self._compute_query_weights(terms, weights) * tf / self.norms[docs, None]

    def _compute_query_weights(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the unit query vector multiplied by the document-side idf."""
        idf = self.idf[terms].astype(np.float64)
        vector = compute_sublinear_tf(weights) * idf
        return vector * idf / (np.linalg.norm(vector) or 1)
