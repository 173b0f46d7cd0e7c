"""Query rewriting with morphological variants that the stemmer does not conflate."""

from dataclasses import dataclass

import numpy as np

from textsom.index.lexicon import Lexicon
from textsom.retrieval.queries import AnalyzedQuery, TermWeights


@dataclass(frozen=True)
class VariantParameters:
    """Set by hand, with the retrieval benchmark's collections in view; not tuned.

    Attributes
    ----------
    min_term_length : int
        Shorter terms have no variants.
    min_prefix_length : int
        A variant starts with the term less its last character, but with at least this many.
    max_extra_length : int
        A variant is at most this many characters longer than the term.
    max_variant_count : int
        The variants with the highest document frequencies are kept.
    """

    min_term_length: int = 5
    min_prefix_length: int = 6
    max_extra_length: int = 4
    max_variant_count: int = 4


_PARAMETERS = VariantParameters()


class VariantRewriter:
    """Finds terms that differ only in their suffix, such as *analysis* and *analyst*.

    A variant has the query weight `weight`, reduced if its `idf` exceeds that of the query term.
    """

    def __init__(self, lexicon: Lexicon, idf: np.ndarray, weight: float) -> None:
        self._lexicon, self._idf, self._weight = lexicon, idf, weight
        self._cache: dict[str, TermWeights] = {}

    def find_query_variants(self, request: AnalyzedQuery) -> TermWeights:
        """Return the variants of the query's words, except query terms and excluded terms."""
        added: TermWeights = {}
        for word in request.words:
            variants = self._cache.get(word.term)
            if variants is None:
                variants = self._find_term_variants(word.term)
            for term, weight in variants.items():
                if term not in request.weights and term not in request.excluded_terms:
                    added[term] = added.get(term, 0.0) + weight
        return added

    def _find_term_variants(self, term: str) -> TermWeights:
        term_id, index = self._lexicon.get_term_id(term), self._lexicon.index
        if term_id < 0:
            return {}  # spelling correction handles unknown words
        variant_ids = []
        if len(term) >= _PARAMETERS.min_term_length and term.isalpha():
            prefix = term[: max(_PARAMETERS.min_prefix_length, len(term) - 1)]
            max_length = len(term) + _PARAMETERS.max_extra_length
            matches = self._lexicon.find_prefix_terms(prefix)
            for match in matches[
                np.argsort(-index.document_frequencies[matches], kind="stable")
            ].tolist():
                text = index.terms[match]
                if match != term_id and text.isalpha() and len(text) <= max_length:
                    variant_ids.append(match)
                    if len(variant_ids) == _PARAMETERS.max_variant_count:
                        break
        weights = np.minimum(1, self._idf[term_id] / self._idf[variant_ids]) * self._weight
        variants = self._cache[term] = dict(zip(variant_ids, weights.tolist(), strict=True))
        return variants
