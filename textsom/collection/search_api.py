"""The search methods of collections and studies."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from textsom.analysis.notes import collect_notes, report_notes
from textsom.collection.corpus_state import CorpusState
from textsom.collection.searching import (
    CachedFilter,
    attach_columns,
    build_document_mask,
    evaluate_search,
    to_string_list,
)
from textsom.errors import InputError
lazy from textsom.analysis.filters import Where
lazy from textsom.analysis.selection import Selection, select_by_filter
lazy from textsom.collection.facets import compute_sort_keys, count_facets
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.collection.words import Neighbour, find_neighbours
lazy from textsom.index.concordance import Concordance, build_concordance
lazy from textsom.protocols import Reranker
lazy from textsom.retrieval.duplicates import DuplicateSet, find_duplicate_sets
lazy from textsom.retrieval.evaluation import FilePath, Judgements
lazy from textsom.retrieval.options import Expand, SearchOptions
lazy from textsom.retrieval.results import Hits
lazy from textsom.retrieval.synonyms import Synonyms


class SearchCorpus(CorpusState):
    """Ranked search, similarity search, duplicate detection and word lookup."""

    _cached_filter: CachedFilter | None = None

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        expand: Expand = None,
        model: str = "bm25",
        syntax: bool = False,
        k1: float | None = None,
        b: float | None = None,
        synonyms: Synonyms | None = None,
        rerank: str | Reranker | None = None,
        set: Mapping[str, Any] | None = None,
        passages: bool = False,
        where: Where | Selection = None,
        offset: int = 0,
        relevant: Iterable[str] = (),
        not_relevant: Iterable[str] = (),
        without: Iterable[str] = (),
        facets: Iterable[str] = (),
        sort: str | None = None,
        show: Iterable[str] = (),
        map: str | None = None,
    ) -> Hits:
        """Rank the documents for a query.

        Parameters
        ----------
        query : str
            Any text, or with `syntax`, a Boolean query. In a short text, a quoted phrase is
            required and a trailing ``*`` marks a prefix.
        k : int, default 10
            The maximum number of hits.
        expand : str or Expander, optional
            The query expansion: "auto", "none", comma-separated expander names, or an expander.
            The default is "auto", or "none" with `syntax` or the tf-idf model. "auto,NAME" adds an
            expander to the default ranking.
        model : {"bm25", "tfidf"}, default "bm25"
            The term scoring model.
        syntax : bool, default False
            Parse operators, phrases, fields and wildcards in `query`.
        k1 : float, optional
            BM25's term frequency saturation, from 0 to 100. Default: 0.96 with "auto", else 1.2.
        b : float, optional
            BM25's length normalization, from 0 to 1. Default: 0.63 with "auto", else 0.75.
        synonyms : path-like or sequence of str, optional
            A synonym file in Solr's format, or its lines.
        rerank : str or Reranker, optional
            A reranker or its name. It reorders the top hits.
        set : mapping, optional
            Settings of the named expanders and reranker, such as ``{"rm3.terms": 20}``.
        passages : bool, default False
            Return a hit for each matching passage, so that a document can appear several times.
        where : str, sequence of str, mapping or Selection, optional
            Restricts the hits: a filter such as ``"status=solved"``, a list of filters, a mapping
            from columns to values, or a result of `select`.
        offset : int, default 0
            The number of top hits to skip, for pagination.
        relevant : iterable of str
            Ids for explicit relevance feedback, which replaces pseudo-relevance feedback.
        not_relevant : iterable of str
            Ids that get negative feedback weights and are excluded from the hits.
        without : iterable of str
            Words that query expansion must not add.
        facets : iterable of str
            The columns or variables, such as "topic", to count over all matches in `hits.facets`.
        sort : str, optional
            Order the matches by this column instead of by score; "-COLUMN" is descending.
        show : iterable of str
            The input columns to return in each hit's `columns`.
        map : str, optional
            The open question to search. Required for a study that has several.

        Returns
        -------
        Hits
            In descending score order. If there are none, `reason` explains why.
        """
        snapshot = self._get_snapshot(map)
        hits = snapshot.searcher.search(
            query,
            k,
            SearchOptions(expand, model, syntax, k1, b, synonyms, rerank, set, passages),
            allowed=None if where is None else self._get_filter_mask(snapshot, where, map),
            offset=offset,
            relevant=relevant,
            not_relevant=not_relevant,
            without=without,
            sort_keys=None if sort is None else compute_sort_keys(self.dataset, sort, map),
        )
        if facets:
            matches = snapshot.searcher.find_matches(hits)
            hits.explainer.facets = count_facets(self.dataset, to_string_list(facets), matches, map)
        return self._attach_columns([hits], show, map)[0] if show else hits

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        *,
        jobs: int | None = None,
        expand: Expand = None,
        model: str = "bm25",
        syntax: bool = False,
        k1: float | None = None,
        b: float | None = None,
        synonyms: Synonyms | None = None,
        rerank: str | Reranker | None = None,
        set: Mapping[str, Any] | None = None,
        passages: bool = False,
        where: Where | Selection = None,
        show: Iterable[str] = (),
        map: str | None = None,
    ) -> list[Hits]:
        """Run a batch of queries in parallel.

        Parameters
        ----------
        queries : iterable of str
            The queries.
        k : int, default 10
            The maximum number of hits per query.
        jobs : int, optional
            The number of threads. By default, all cores.
        expand, model, syntax, k1, b, synonyms, rerank, set, passages, where, show, map
            As in `search`.

        Returns
        -------
        list of Hits
            The result of `search` for each query.
        """
        snapshot = self._get_snapshot(map)
        mask = self._get_filter_mask(snapshot, where, map)
        options = SearchOptions(expand, model, syntax, k1, b, synonyms, rerank, set, passages)
        results = snapshot.searcher.search_many(queries, k, options, jobs=jobs, allowed=mask)
        return self._attach_columns(results, show, map)

    def complete_word(self, prefix: str, k: int = 10, *, map: str | None = None) -> list[str]:
        """Complete a partly typed word from the words of the documents.

        Parameters
        ----------
        prefix : str
            The start of a word, in any letter case.
        k : int, default 10
            The maximum number of completions.
        map : str, optional
            As in `search`.

        Returns
        -------
        list of str
            Words in lower case, by descending document frequency, without stop words.
        """
        return self._get_snapshot(map).searcher.complete_word(prefix, k)

    def similar(
        self,
        id: str | None = None,
        k: int = 10,
        *,
        text: str | None = None,
        where: Where | Selection = None,
        show: Iterable[str] = (),
        map: str | None = None,
    ) -> Hits:
        """Find the documents most similar to a stored document or to a text.

        Parameters
        ----------
        id : str, optional
            The id of the example document, which is excluded from the hits.
        k : int, default 10
            The maximum number of hits.
        text : str, optional
            An example text. Pass exactly one of `id` and `text`.
        where, show, map
            As in `search`.

        Returns
        -------
        Hits
            A score is a cosine similarity, 1 for a copy. A hit's `terms` are the shared words.
        """
        ids, texts = None if id is None else [id], None if text is None else [text]
        return self.similar_many(ids, k, texts=texts, jobs=1, where=where, show=show, map=map)[0]

    def similar_many(
        self,
        ids: Iterable[str] | None = None,
        k: int = 10,
        *,
        texts: Iterable[str] | None = None,
        jobs: int | None = None,
        where: Where | Selection = None,
        show: Iterable[str] = (),
        map: str | None = None,
    ) -> list[Hits]:
        """Run a batch of similarity searches in parallel.

        Parameters
        ----------
        ids : iterable of str, optional
            The ids of the example documents.
        k : int, default 10
            The maximum number of hits per example.
        texts : iterable of str, optional
            Example texts. Pass exactly one of `ids` and `texts`.
        jobs : int, optional
            The number of threads. By default, all cores.
        where, show, map
            As in `search`.

        Returns
        -------
        list of Hits
            The result of `similar` for each example.
        """
        if (ids is None) == (texts is None):
            raise InputError("A similarity search requires an id or a text, not both.")
        snapshot = self._get_snapshot(map)
        searcher, mask = snapshot.searcher.similar, self._get_filter_mask(snapshot, where, map)
        if texts is None:
            document_ids = self._resolve_document_ids(to_string_list(ids), map)
            results = searcher.search_by_ids(document_ids, k, mask, jobs)
        else:
            results = searcher.search_by_texts(to_string_list(texts), k, mask, jobs)
        return self._attach_columns(results, show, map)

    def duplicates(
        self,
        threshold: float = 0.8,
        *,
        where: Where | Selection = None,
        jobs: int | None = None,
        map: str | None = None,
    ) -> list[DuplicateSet]:
        """Find sets of near-duplicate documents.

        Parameters
        ----------
        threshold : float, default 0.8
            The minimum proportion of distinct words that two documents share.
        where, map
            As in `search`.
        jobs : int, optional
            The number of threads. By default, all cores.

        Returns
        -------
        list of DuplicateSet
        """
        snapshot = self._get_snapshot(map)
        index, mask = snapshot.index, self._get_filter_mask(snapshot, where, map)
        return find_duplicate_sets(index, threshold, index.live if mask is None else mask, jobs)

    def evaluate(
        self,
        queries: FilePath | Mapping[str, str],
        qrels: FilePath | Judgements,
        *,
        measures: Sequence[str] | None = None,
        k: int = 1000,
        jobs: int | None = None,
        expand: Expand = None,
        model: str = "bm25",
        syntax: bool = False,
        k1: float | None = None,
        b: float | None = None,
        synonyms: Synonyms | None = None,
        rerank: str | Reranker | None = None,
        set: Mapping[str, Any] | None = None,
        where: Where | Selection = None,
        map: str | None = None,
    ) -> dict[str, float]:
        """Measure ranking quality against relevance judgements.

        Parameters
        ----------
        queries : path-like or mapping of str to str
            A query file, or query texts by query id.
        qrels : path-like or mapping
            A judgement file, or ``{query_id: {document_id: relevance}}``.
        measures : sequence of str, optional
            Measure names, such as ``"nDCG@10"``.
        k : int, default 1000
            The number of hits to retrieve per query.
        jobs, expand, model, syntax, k1, b, synonyms, rerank, set, where, map
            As in `search_many`.

        Returns
        -------
        dict of str to float
            Each measure's mean over the judged queries.
        """

        def search_batch(texts: list[str]) -> list[Hits]:
            return self.search_many(
                texts,
                k,
                jobs=jobs,
                expand=expand,
                model=model,
                syntax=syntax,
                k1=k1,
                b=b,
                synonyms=synonyms,
                rerank=rerank,
                set=set,
                where=where,
                map=map,
            )

        index = self._get_snapshot(map).index
        return evaluate_search(search_batch, index, queries, qrels, measures)

    def words(self, word: str, k: int = 10, *, map: str | None = None) -> list[Neighbour]:
        """Find a word's nearest neighbours on the word map.

        Parameters
        ----------
        word : str
            One word. If it is not on the map, it is encoded from its occurrences in the index.
        k : int, default 10
            The maximum number of neighbours.
        map : str, optional
            As in `search`.

        Returns
        -------
        list of Neighbour
            In descending order of similarity.
        """
        return find_neighbours(self._get_snapshot(map), word, k)

    def concordance(
        self, text: str, k: int = 20, *, offset: int = 0, width: int = 60, map: str | None = None
    ) -> Concordance:
        """Count the occurrences of a word or phrase in all its forms, and show them in context.

        Parameters
        ----------
        text : str
            A word or a phrase.
        k : int, default 20
            The maximum number of lines.
        offset : int, default 0
            The number of occurrences to skip, for pagination.
        width : int, default 60
            The maximum number of context characters on each side.
        map : str, optional
            As in `search`.

        Returns
        -------
        Concordance
        """
        if min(k, offset, width) < 0:
            raise InputError(f"k={k}, offset={offset} and width={width} cannot be negative.")
        snapshot = self._get_snapshot(map)
        return build_concordance(
            snapshot.index, snapshot.analyzer, text, k=k, offset=offset, width=width
        )

    def _get_filter_mask(
        self, snapshot: Snapshot, where: Where | Selection, map: str | None
    ) -> np.ndarray | None:
        """Return the mask of the documents that match `where`, or None if there is no filter."""
        if where is None:
            return None
        if isinstance(where, Selection):
            return build_document_mask(self.dataset, where, map)
        if not where:
            return None
        cached, filter_repr = self._cached_filter, repr(where)
        if cached is None or cached.snapshot is not snapshot or cached.filter_repr != filter_repr:
            with collect_notes() as notes:
                selection = select_by_filter(self.dataset, where, map)
                mask = build_document_mask(self.dataset, selection, map)
            cached = self._cached_filter = CachedFilter(snapshot, filter_repr, mask, notes)
        report_notes(*cached.notes)
        return cached.document_mask

    def _attach_columns(
        self, results: list[Hits], show: Iterable[str], map: str | None
    ) -> list[Hits]:
        if columns := to_string_list(show):
            attach_columns(self.dataset, results, columns, map)
        return results
