"""The entry point of search: parses queries, selects a ranking pipeline and builds the hits."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import chain, islice, repeat
from typing import Protocol

import numpy as np

from textsom.errors import InputError, format_names
from textsom.index.passages import has_long_documents
from textsom.kernels.threads import map_blocks
from textsom.protocols import Corpus
from textsom.retrieval import dense
from textsom.retrieval.context import SearchContext
from textsom.retrieval.default_ranker import RankerParameters
from textsom.retrieval.explanations import SearchExplainer
from textsom.retrieval.matching import QueryMatcher
from textsom.retrieval.options import DEFAULT_OPTIONS, SearchOptions
from textsom.retrieval.pipeline_factory import ComponentRegistry, PipelineFactory
from textsom.retrieval.queries import AnalyzedQuery, Ranking, check_count
from textsom.retrieval.results import Hit, Hits
from textsom.retrieval.spelling_correction import correct_unknown_query
lazy from textsom.retrieval.completion import complete_word
lazy from textsom.retrieval.passage_search import PassageSearcher
lazy from textsom.retrieval.similar import SimilaritySearcher
lazy from textsom.retrieval.synonyms import Synonyms

_MIN_QUERIES_PER_BLOCK = 16


class SearchableCorpus(Corpus, Protocol):
    @property
    def registry(self) -> ComponentRegistry: ...


class Searcher:
    """Searches one snapshot of a collection. Threads may share a searcher.

    Parameters
    ----------
    corpus : SearchableCorpus
        The snapshot.
    parameters : RankerParameters, optional
        Replaces the parameters of the default ranker.
    """

    def __init__(
        self, corpus: SearchableCorpus, parameters: RankerParameters | None = None
    ) -> None:
        self._corpus, self._context = corpus, SearchContext(corpus)
        self._matcher = QueryMatcher(self._context)
        self._parse_request = self._matcher.parse_request
        self._parameters = parameters or RankerParameters()
        factory = PipelineFactory(self._context, corpus.registry, self._parameters)
        self._get_pipeline = factory.get_pipeline

    def search(
        self,
        query: str,
        k: int = 10,
        options: SearchOptions = DEFAULT_OPTIONS,
        *,
        allowed: np.ndarray | None = None,
        offset: int = 0,
        relevant: Iterable[str] = (),
        not_relevant: Iterable[str] = (),
        without: Iterable[str] = (),
        sort_keys: np.ndarray | None = None,
    ) -> Hits:
        """Run one query.

        Parameters
        ----------
        query : str
            Free text, or a Boolean query if `options.syntax` is true.
        k, offset : int
            The number of hits to return, and the number to skip.
        options : SearchOptions
            Selects the ranking.
        allowed : ndarray of shape (index.size,), optional
            A mask of the documents that may be returned.
        relevant, not_relevant : iterable of str
            Document ids for explicit relevance feedback. Non-relevant documents are also excluded.
        without : iterable of str
            Words that expansion must not add.
        sort_keys : ndarray of shape (index.size,), optional
            Return the query's matches in ascending order of these keys, with NaN last.

        Returns
        -------
        Hits
            In descending score order, with ties in id order.
        """
        check_count("k", k)
        check_count("offset", offset, 0)
        context, pipeline = self._context, self._get_pipeline(options)
        request = self._parse_request(query, options.syntax, context.restrict_to_live(allowed))
        if relevant or not_relevant or without:
            self._add_feedback(request, relevant, not_relevant, without)
        if pipeline.dense_weight:
            self._encode_queries([request])
        passages = self._select_passage_searcher(options)
        rank = partial(passages.rank, options=options) if passages else pipeline.rank
        depth = offset + k if sort_keys is None else max((passages or context).index.size, 1)
        ranking = self._rank_request(rank, request, depth)
        if sort_keys is not None:
            docs = passages.index.documents[ranking.docs] if passages else ranking.docs
            rows = np.flatnonzero(self._matcher.find_matches(request)[docs])
            rows = rows[np.argsort(sort_keys[docs[rows]], kind="stable")]
            ranking.docs, ranking.scores = ranking.docs[rows], ranking.scores[rows]
        if passages:
            return passages.build_hits(request, ranking, slice(offset, offset + k))
        docs, scores = ranking.docs, ranking.scores
        if offset or len(docs) > k:
            docs, scores = docs[offset : offset + k], scores[offset : offset + k]
        return context.build_hits(docs, scores, SearchExplainer(context, request, ranking))

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        options: SearchOptions = DEFAULT_OPTIONS,
        *,
        jobs: int | None = 1,
        allowed: np.ndarray | None = None,
    ) -> list[Hits]:
        """Return the result of `search` for each of `queries`, using `jobs` threads."""
        check_count("k", k)
        if isinstance(queries, str):
            raise InputError("search_many takes a list of queries. For one query, use search.")
        pipeline, texts = self._get_pipeline(options), list(queries)
        mask = self._context.restrict_to_live(allowed)
        passages = self._select_passage_searcher(options)
        rank = partial(passages.rank, options=options) if passages else pipeline.rank

        def parse_request(text: str) -> AnalyzedQuery:
            try:
                return self._parse_request(text, options.syntax, mask)
            except InputError as error:
                error.args = (f"The query {str(text)[:60]!r} cannot be run. {error}",)
                raise

        def search_block(start: int, stop: int) -> list[Hits]:
            # Run each step for the whole block: ranking evicts the others' data from the CPU cache.
            requests = [parse_request(text) for text in texts[start:stop]]
            if pipeline.dense_weight:
                self._encode_queries(requests)
            rankings = [self._rank_request(rank, request, k) for request in requests]
            if passages:
                return list(map(passages.build_hits, requests, rankings, repeat(slice(k))))
            return self._build_batch_hits(requests, rankings, k)

        blocks = map_blocks(search_block, len(texts), jobs, _MIN_QUERIES_PER_BLOCK)
        return [hits for block in blocks for hits in block]

    def match_documents(
        self, query: str, *, syntax: bool = False, synonyms: Synonyms | None = None
    ) -> np.ndarray:
        """Return a mask of the documents with a query word or synonym, or the Boolean matches."""
        request = self._parse_request(query, syntax, self._context.index.live)
        if synonyms is not None and not syntax:
            # Ranking records the synonyms in `request.added_phrases`.
            self._get_pipeline(SearchOptions("none", synonyms=synonyms)).rank(request, 1)
        return self._matcher.find_matches(request)

    def find_matches(self, hits: Hits) -> np.ndarray:
        """Return a mask of all matches of the search that returned `hits`."""
        assert isinstance(hits.explainer, SearchExplainer)
        return self._matcher.find_matches(hits.explainer.request)

    def complete_word(self, prefix: str, k: int = 10) -> list[str]:
        """Return the `k` most common words that start with `prefix`."""
        return complete_word(self._context, prefix, k)

    @cached_property
    def similar(self) -> SimilaritySearcher:
        return SimilaritySearcher(self._context)

    @cached_property
    def _passage_searcher(self) -> PassageSearcher | None:
        """None if every document is one passage."""
        searcher = PassageSearcher(self._corpus, self._corpus.registry, self._parameters)
        return searcher if searcher.index.size > self._context.index.size else None

    @cached_property
    def _prefers_passages(self) -> bool:
        # A collection of format 1 has no token filters, and keeps its ranking until it has.
        return bool(self._context.analyzer.filters) and has_long_documents(self._context.index)

    def _select_passage_searcher(self, options: SearchOptions) -> PassageSearcher | None:
        """Return the searcher of passages, or None to rank whole documents."""
        if options.passages or (self._prefers_passages and options.uses_default_ranker):
            return self._passage_searcher
        return None

    def _build_batch_hits(
        self, requests: list[AnalyzedQuery], rankings: list[Ranking], k: int
    ) -> list[Hits]:
        """Build the hits of many queries with one id lookup, which halves the time."""
        if not rankings:
            return []
        context = self._context
        explainers = list(map(SearchExplainer, repeat(context), requests, rankings))
        top_docs = [ranking.docs[:k] for ranking in rankings]
        docs, counts = np.concatenate(top_docs), list(map(len, top_docs))
        scores = np.concatenate([ranking.scores[:k] for ranking in rankings])
        hit_explainers = chain.from_iterable(map(repeat, explainers, counts, strict=True))
        ids = context.index.get_ids(docs)
        hits = map(Hit, ids, scores.tolist(), docs.tolist(), hit_explainers, strict=True)
        return list(map(Hits, map(islice, repeat(hits), counts), explainers, strict=True))

    def _rank_request(
        self, rank: Callable[[AnalyzedQuery, int], Ranking], request: AnalyzedQuery, k: int
    ) -> Ranking:
        """Rank `request`. If it has no hits and no known word, replace it with its correction."""
        ranking = rank(request, k)
        if len(ranking.docs) or not (text := correct_unknown_query(request, self._context)):
            return ranking
        corrected = self._parse_request(text, False, request.allowed)
        words = format_names(dict.fromkeys(word.word for word in request.words), 5)
        note = f"No document contains {words}, so {text[:200]!r} was searched instead."
        request.text, request.words, request.weights = text, corrected.words, corrected.weights
        request.allowed, request.operator_terms = corrected.allowed, corrected.operator_terms
        request.notes, request.is_corrected = [note, *corrected.notes], True
        return rank(request, k)

    def _add_feedback(
        self,
        request: AnalyzedQuery,
        relevant: Iterable[str],
        not_relevant: Iterable[str],
        excluded_words: Iterable[str],
    ) -> None:
        context = self._context
        get_id_rank = context.index.id_ranks.__getitem__
        request.relevant = sorted(set(context.resolve_ids(relevant)), key=get_id_rank)
        request.not_relevant = sorted(set(context.resolve_ids(not_relevant)), key=get_id_rank)
        if conflicts := sorted({*request.relevant} & {*request.not_relevant}):
            ids = format_names(context.index.get_ids(conflicts))
            raise InputError(
                f"{ids} cannot be both relevant and not relevant. Remove it from one list."
            )
        request.allowed = request.allowed.copy()
        request.allowed[request.not_relevant] = False
        texts = [excluded_words] if isinstance(excluded_words, str) else list(excluded_words)
        words = [word for text in texts for word in context.analyzer.analyze_words(text)]
        terms = [*texts, *(term for word in words for term in word.all_terms)]
        request.excluded_terms = frozenset(map(context.lexicon.get_term_id, terms))

    def _encode_queries(self, requests: Sequence[AnalyzedQuery]) -> None:
        """Set the `vector` of each request that has words, if the encoder is semantic."""
        if dense.is_semantic(self._corpus):
            requests = [request for request in requests if request.words]
            vectors = dense.encode_texts(self._corpus, [request.text for request in requests])
            for request, vector in zip(requests, () if vectors is None else vectors, strict=False):
                request.vector = vector
