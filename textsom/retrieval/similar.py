"""More-like-this search: BM25 retrieves candidates, and tf-idf cosine similarity ranks them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textsom.errors import InputError, LimitError
from textsom.index.scoring import ScoreBoosts
from textsom.kernels.threads import map_blocks
from textsom.retrieval import dense
from textsom.retrieval.context import SearchContext
from textsom.retrieval.explanations import Explainer
from textsom.retrieval.queries import AnalyzedQuery, check_count
from textsom.retrieval.results import Explanation, Hits, WeightedTerm
from textsom.retrieval.similarity_vectors import SimilarityVectors
from textsom.retrieval.term_vectors import NO_TERMS, compute_tf_weight
from textsom.text.analyzer import Word
from textsom.text.tfidf import compute_idf
from textsom.text.word_batch import VARIANT_MARK

MAX_TEXT_LENGTH = 20_000_000
_MIN_QUERIES_PER_BLOCK = 16


@dataclass(frozen=True)
class SimilarityParameters:
    """Set by hand, with the benchmark's Hadoop and Eclipse duplicate reports in view.

    Attributes
    ----------
    query_term_count : int
        The number of top-weighted terms in the BM25 candidate query.
    candidate_count : int
        The number of candidates in the first tier, which fills half as many ranks.
    tier_growth : int
        The factor by which each further tier has more candidates and ranks.
    dense_weight : float
        With a semantic encoder, the weight of the embedding cosine. The tf-idf cosine has the rest.
    max_title_words : int
        A text's first line counts as its title if it has at most this many words.
    small_number_weight : float
        Multiplies the idf of the numbers 0 to 99, which indicate lists and tables, not a subject.
    extra_term_weight : float
        A word adds this to the frequency of each of its extra terms, such as its camelCase parts.
    """

    query_term_count: int = 25
    candidate_count: int = 50
    tier_growth: int = 4
    dense_weight: float = 0.5
    max_title_words: int = 30
    small_number_weight: float = 0.3
    extra_term_weight: float = 0.5


_PARAMETERS = SimilarityParameters()


@dataclass(frozen=True)
class SimilarityQuery:
    """The unit tf-idf vector (`terms`, `values`) and the embedding of a text or of `doc`."""

    terms: np.ndarray
    values: np.ndarray
    words: Sequence[Word] = ()
    doc: int = -1
    vector: np.ndarray | None = None


class SimilaritySearcher:
    """Finds the documents most similar to indexed documents or to texts.

    Both search methods return up to `k` hits per input among the documents in the mask `allowed`,
    and use `jobs` threads. A score is the cosine of content and code: 1 for an exact duplicate.
    """

    def __init__(self, context: SearchContext) -> None:
        self.context = context
        self.lexicon, self.index = context.lexicon, context.index
        self.idf = self.lexicon.idf.copy()
        numbers = {self.lexicon.get_term_id(str(number)) for number in range(100)} - {-1}
        self.idf[list(numbers)] *= _PARAMETERS.small_number_weight
        # A collection without token filters has format 1, which compares only main terms.
        self._extra_weight = _PARAMETERS.extra_term_weight if context.analyzer.filters else 0.0
        if self._extra_weight:
            terms = self.index.terms
            self.idf[terms.data[terms.starts[1:] - 1] == ord(VARIANT_MARK)] = 0

    def search_by_ids(
        self,
        ids: Sequence[str],
        k: int = 10,
        allowed: np.ndarray | None = None,
        jobs: int | None = 1,
    ) -> list[Hits]:
        """Search with each of the documents `ids`. A document is never its own hit."""
        docs = self.context.resolve_ids(ids)
        vectors = self.index.get_vectors(docs) if dense.is_semantic(self.context) else None
        queries = [
            self._build_document_query(doc, None if vectors is None else vectors[row])
            for row, doc in enumerate(docs)
        ]
        return self._search_queries(queries, k, allowed, jobs)

    def search_by_texts(
        self,
        texts: Sequence[str],
        k: int = 10,
        allowed: np.ndarray | None = None,
        jobs: int | None = 1,
    ) -> list[Hits]:
        """Search with each of `texts`. If the collection has titles, a short first line is one."""
        parts = [self._split_title(text) for text in texts]
        corpus, vectors = self.context, None
        if dense.is_semantic(corpus):
            contents = [corpus.extract_content(*part, keep_code=False) for part in parts]
            titles, bodies = [title for title, _ in contents], [body for _, body in contents]
            vectors = dense.encode_texts(corpus, bodies, titles)
        queries = [
            self._build_text_query(title, body, None if vectors is None else vectors[row])
            for row, (title, body) in enumerate(parts)
        ]
        return self._search_queries(queries, k, allowed, jobs)

    def read_term_vectors(self, docs: np.ndarray, terms: np.ndarray) -> SimilarityVectors:
        addresses, offsets = self.context.similarity_addresses, self.index.offsets
        return SimilarityVectors(addresses, offsets, docs, self.idf, terms, self._extra_weight)

    @cached_property
    def _has_titles(self) -> bool:
        return any(s.stream.title_lengths[s.live].any() for s in self.index.segments)

    def _split_title(self, text: str) -> tuple[str, str]:
        if not isinstance(text, str):
            raise InputError(f"The text must be a string, not {type(text).__name__}.")
        if len(text) > MAX_TEXT_LENGTH:
            raise LimitError(
                f"The text has {len(text):,} characters, and the limit is {MAX_TEXT_LENGTH:,}. "
                "Shorten it."
            )
        text = text.strip()
        first_line, _, body = text.partition("\n")
        is_title = (
            body and self._has_titles and len(first_line.split()) <= _PARAMETERS.max_title_words
        )
        return (first_line.strip(), body.strip()) if is_title else ("", text)

    def _build_document_query(self, doc: int, vector: np.ndarray | None) -> SimilarityQuery:
        vectors = self.read_term_vectors(np.array([doc]), NO_TERMS)
        # For a single document, the CSR values are in column order.
        return SimilarityQuery(vectors.terms, vectors.values[: len(vectors.terms)], (), doc, vector)

    def _build_text_query(
        self, title: str, body: str, vector: np.ndarray | None
    ) -> SimilarityQuery:
        analyzer = self.context.analyzer.select_analyzer(f"{title} {body}".lstrip())
        title, body = self.context.extract_content(title, body, keep_code=True)
        title_words = analyzer.analyze_words(title)
        words = [*title_words, *analyzer.analyze_words(body)]
        words = [word for word in words if not word.is_stop_word]
        title_terms, counts = self._count_terms(title_words), self._count_terms(words)
        terms = np.array([self.lexicon.get_term_id(term) for term in counts], np.int64)
        is_indexed = terms >= 0
        # Unknown terms get the idf of df = 0. They add to the norm, which lowers every cosine.
        idf = compute_idf(np.zeros(len(terms)), self.index.count, smoothing=0.5)
        idf[is_indexed] = self.idf[terms[is_indexed]]
        values = idf * [
            compute_tf_weight(count, term in title_terms) for term, count in counts.items()
        ]
        unit_vector = (values / (np.linalg.norm(values) or 1)).astype(np.float32)
        return SimilarityQuery(
            terms[is_indexed], unit_vector[is_indexed], words, -1, vector if words else None
        )

    def _count_terms(self, words: Sequence[Word]) -> dict[str, float]:
        """Return the term frequencies of `words`, as `SimilarityVectors` counts them."""
        counts: dict[str, float] = defaultdict(float)
        for word in words:
            if not word.is_stop_word:
                counts[word.term] += 1
                for term in word.extra_terms if self._extra_weight else ():
                    if not term.endswith(VARIANT_MARK):
                        counts[term] += self._extra_weight
        return counts

    def _search_queries(
        self, queries: list[SimilarityQuery], k: int, allowed: np.ndarray | None, jobs: int | None
    ) -> list[Hits]:
        check_count("k", k)
        mask = self.context.restrict_to_live(allowed)

        def search_block(start: int, stop: int) -> list[Hits]:
            return [self._search_query(query, k, mask) for query in queries[start:stop]]

        return [
            hits
            for block in map_blocks(search_block, len(queries), jobs, _MIN_QUERIES_PER_BLOCK)
            for hits in block
        ]

    def _search_query(self, query: SimilarityQuery, k: int, allowed: np.ndarray) -> Hits:
        """Fill the ranks in tiers of fixed sizes, so that no rank or score depends on `k`.

        A tier appends the best of its candidates that have no rank yet. Their scores are capped at
        the previous tier's last score, which keeps the scores in descending order.
        """
        dense_scores = None
        if query.vector is not None and query.vector.any():
            dense_scores = dense.compute_cosines(self.index, query.vector).clip(0, 1)
        docs, scores = np.empty(0, np.int64), np.empty(0)
        score_caps: dict[int, float] = {}
        candidate_count, is_exhausted = _PARAMETERS.candidate_count, False
        while len(docs) < k and not is_exhausted:
            depth = candidate_count + 1  # one may be the query document
            candidates = self._retrieve_hybrid_candidates(query, depth, allowed, dense_scores)
            is_exhausted = len(candidates) < depth
            if len(docs):
                candidates = np.setdiff1d(candidates, docs)
            tier_docs, tier_scores = self._rank_candidates(query, candidates, dense_scores)
            count = (k if is_exhausted else min(k, candidate_count // 2)) - len(docs)
            tier_docs, tier_scores = tier_docs[:count], tier_scores[:count]
            if len(docs):
                is_capped = tier_scores > scores[-1]
                score_caps |= dict.fromkeys(tier_docs[is_capped].tolist(), float(scores[-1]))
                tier_scores[is_capped] = scores[-1]
            docs, scores = np.concatenate((docs, tier_docs)), np.concatenate((scores, tier_scores))
            candidate_count *= _PARAMETERS.tier_growth
        explainer = SimilarityExplainer(self, query, allowed, dense_scores, score_caps)
        return self.context.build_hits(docs, scores, explainer)

    def _rank_candidates(
        self, query: SimilarityQuery, docs: np.ndarray, dense_scores: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `docs` that have a positive cosine, in descending order, and the cosines."""
        docs = docs[docs != query.doc]
        scores = self.read_term_vectors(docs, query.terms).compute_dot_products(query.values)
        if dense_scores is not None:
            scores += _PARAMETERS.dense_weight * (dense_scores[docs] - scores)
        scores = scores.round(6)  # so that a duplicate scores exactly 1 in any summation order
        order = np.lexsort((self.index.id_ranks[docs], -scores))
        order = order[scores[order] > 0]
        return docs[order], scores[order]

    def _retrieve_hybrid_candidates(
        self,
        query: SimilarityQuery,
        depth: int,
        allowed: np.ndarray,
        dense_scores: np.ndarray | None,
    ) -> np.ndarray:
        """Return the top `depth` lexical candidates, and as many by `dense_scores` if given."""
        docs = self._retrieve_candidates(query, depth, allowed)
        if dense_scores is None:
            return docs
        nearest, _ = self.context.bm25.retrieve_top_k(
            query.terms[:0], query.values[:0], depth, allowed, ScoreBoosts.from_dense(dense_scores)
        )
        return np.union1d(docs, nearest)

    def _retrieve_candidates(
        self, query: SimilarityQuery, depth: int, allowed: np.ndarray
    ) -> np.ndarray:
        """Run BM25 on the top-weighted terms, or on all terms if those match too few documents."""
        is_shared = self.index.document_frequencies[query.terms] > (query.doc >= 0)
        terms, values = query.terms[is_shared], query.values[is_shared]
        top_indices = np.lexsort((terms, -values))[: _PARAMETERS.query_term_count]
        docs, _ = self.context.bm25.retrieve_top_k(
            terms[top_indices], values[top_indices], depth, allowed
        )
        if len(docs) < depth and len(terms) > len(top_indices):
            docs, _ = self.context.bm25.retrieve_top_k(terms, values, depth, allowed)
        return docs


class SimilarityExplainer(Explainer):
    """Explains the hits of a `SimilarityQuery`."""

    def __init__(
        self,
        searcher: SimilaritySearcher,
        query: SimilarityQuery,
        allowed: np.ndarray,
        dense_scores: np.ndarray | None,
        score_caps: Mapping[int, float],
    ) -> None:
        self.context, self._searcher = searcher.context, searcher
        self._query, self._allowed, self._score_caps = query, allowed, score_caps
        self._lexical_weight = 1.0 if dense_scores is None else 1 - _PARAMETERS.dense_weight

    @cached_property
    def request(self) -> AnalyzedQuery:  # type: ignore[override]
        query = self._query
        weights = dict(zip(query.terms.tolist(), query.values.tolist(), strict=True))
        return AnalyzedQuery("", query.words, weights, self._allowed)

    def _compute_contributions(self, doc: int) -> dict[int, float]:
        terms, values = self._query.terms, self._query.values
        vectors = self._searcher.read_term_vectors(np.array([doc]), terms)
        starts, columns, doc_values = vectors.row_starts, vectors.columns, vectors.values
        shared_entries = np.flatnonzero(columns[: starts[1]] < len(terms))
        products = (
            self._lexical_weight * doc_values[shared_entries] * values[columns[shared_entries]]
        )
        return dict(zip(terms[columns[shared_entries]].tolist(), products.tolist(), strict=True))

    def compute_score_parts(self, doc: int) -> dict[str, float]:
        parts = {"words": sum(self._get_contributions(doc).values())}
        if self._lexical_weight < 1 and self._query.vector is not None:
            doc_vector = self.context.index.get_vectors([doc])[0]
            norm_product = np.linalg.norm(doc_vector) * np.linalg.norm(self._query.vector) or 1
            cosine = float(doc_vector @ self._query.vector / norm_product)
            parts["meaning"] = _PARAMETERS.dense_weight * max(0.0, cosine)
        if doc in self._score_caps:
            parts["tier cap"] = self._score_caps[doc] - sum(parts.values())
        return {name: part for name, part in parts.items() if part}

    @cached_property
    def explanation(self) -> Explanation:
        query, lexicon = self._query, self.context.lexicon
        top_indices = np.lexsort((query.terms, -query.values))[: _PARAMETERS.query_term_count]
        terms = query.terms[top_indices].tolist()
        words = lexicon.find_surface_forms(terms, [query.doc] if query.doc >= 0 else [])
        names = [lexicon.index.terms[term] for term in terms]
        return Explanation(
            [*map(WeightedTerm, words, names, query.values[top_indices].tolist(), strict=True)],
            [],
            {},
        )

    def explain_empty_result(self) -> str:
        query = self._query
        if not self._allowed.any() or (query.words and not len(query.terms)):
            return super().explain_empty_result()
        if not len(query.terms):
            return f"The {'text' if query.doc < 0 else 'document'} has no usable words to compare."
        is_filtered = self._allowed is not self.context.index.live
        scope = "that passes the filter " if is_filtered else ""
        return f"No other document {scope}shares a word with it."
