"""The interface that the retrieval models (BM25 and tf-idf) share."""

from typing import NamedTuple, Protocol

import numpy as np

from textsom.index.lexicon import Lexicon


class ScoreBoosts(NamedTuple):
    """Additive score boosts: distinct int64 `docs`, and a positive float32 value for each."""

    docs: np.ndarray
    values: np.ndarray

    @classmethod
    def from_dense(cls, boosts: np.ndarray) -> ScoreBoosts:
        """Keep the positive entries of `boosts`, which has one entry per document."""
        docs = np.flatnonzero(boosts > 0)
        return cls(docs, boosts[docs].astype(np.float32))


NO_BOOSTS = ScoreBoosts.from_dense(np.empty(0))


class Scorer(Protocol):
    """A retrieval model over one index. `idf` has one float32 weight per term id."""

    lexicon: Lexicon
    idf: np.ndarray

    def retrieve_top_k(
        self,
        terms: np.ndarray,
        weights: np.ndarray,
        k: int,
        allowed: np.ndarray,
        boosts: ScoreBoosts = NO_BOOSTS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` highest-scoring documents, with ties in id order.

        Parameters
        ----------
        terms : ndarray of shape (term_count,), int64
            Distinct term ids.
        weights : ndarray of shape (term_count,), float32
            Query term weights.
        k : int
            Maximum number of hits.
        allowed : ndarray of shape (index.size,), bool
            The documents that may be returned.
        boosts : ScoreBoosts
            Added to the scores before the top `k` are selected.

        Returns
        -------
        docs, scores : ndarray of shape (hit_count,)
            In descending score order. Documents that score 0 are omitted.
        """

    def score_terms(self, terms: np.ndarray, weights: np.ndarray, docs: np.ndarray) -> np.ndarray:
        """Return each query term's contribution (columns) to the score of each of `docs` (rows)."""
