"""Ranking by passages: the pipeline runs on the passage index, and its hits map to documents."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from textsom.index.passages import PassageIndex
from textsom.index.segment import Segment
from textsom.protocols import Corpus
from textsom.retrieval import dense
from textsom.retrieval.context import SearchContext
from textsom.retrieval.default_ranker import RankerParameters
from textsom.retrieval.explanations import SearchExplainer
from textsom.retrieval.highlighting import Highlighter
from textsom.retrieval.matching import QueryMatcher
from textsom.retrieval.options import SearchOptions
from textsom.retrieval.pipeline_factory import ComponentRegistry, PipelineFactory
from textsom.retrieval.queries import AnalyzedQuery, Ranking, to_query_arrays
from textsom.retrieval.results import Hit, Hits
from textsom.text.passages import PassageSpan, find_headings, get_heading

_PASSAGES_PER_DOCUMENT = 8
"""The ranking depth per requested document, and its growth factor while too few are distinct."""


class PassageSearcher:
    """Ranks the passages of a corpus. Threads may share one.

    Parameters
    ----------
    corpus : Corpus
    registry : ComponentRegistry
    parameters : RankerParameters
        Its map boost is not used: a document's node says little about one of its passages.
    """

    def __init__(
        self, corpus: Corpus, registry: ComponentRegistry, parameters: RankerParameters
    ) -> None:
        self.index = PassageIndex(corpus.index, corpus.analyzer, dense.is_semantic(corpus))
        self._context = SearchContext(corpus, self.index)
        self._factory = PipelineFactory(self._context, registry, replace(parameters, map=0.0))

    def rank(self, request: AnalyzedQuery, k: int, options: SearchOptions) -> Ranking:
        """Return the top `k` passages: each document's best, unless `options.passages` is set."""
        pipeline, passage_request = self._factory.get_pipeline(options), self._convert(request)
        depth = k if options.passages else k * _PASSAGES_PER_DOCUMENT
        while True:
            ranking = pipeline.rank(passage_request, depth)
            request.added_phrases = passage_request.added_phrases
            if options.passages:
                return ranking
            _, first_rows = np.unique(self.index.documents[ranking.docs], return_index=True)
            if len(first_rows) >= k or len(ranking.docs) < depth:
                first_rows.sort()
                return replace(
                    ranking, docs=ranking.docs[first_rows], scores=ranking.scores[first_rows]
                )
            depth *= _PASSAGES_PER_DOCUMENT

    def build_hits(self, request: AnalyzedQuery, ranking: Ranking, page: slice) -> Hits:
        """Wrap the rows `page` of the output of `rank`."""
        passages = ranking.docs[page]
        explainer = PassageExplainer(self._context, request, ranking)
        ids, scores = self.index.get_ids(passages), ranking.scores[page].tolist()
        hits = [Hit(*f, explainer) for f in zip(ids, scores, passages.tolist(), strict=True)]
        for hit, doc in zip(hits, self.index.documents[passages].tolist(), strict=True):
            hit.document = doc
        return Hits(hits, explainer)

    @cached_property
    def _matcher(self) -> QueryMatcher:
        return QueryMatcher(self._context)

    def _convert(self, request: AnalyzedQuery) -> AnalyzedQuery:
        """Return `request` with passage numbers in place of document numbers."""
        documents = self.index.documents
        allowed = request.allowed[documents]
        named = dict(
            zip(
                request.named_docs, documents.searchsorted(request.named_docs).tolist(), strict=True
            )
        )
        if request.is_boolean or request.operator_terms or named:
            # Where single passages meet a document's conditions, the others are not hits.
            parsed = self._matcher.parse_request(request.text, request.is_boolean, allowed)
            allowed = parsed.allowed | (allowed & ~np.isin(documents, documents[parsed.allowed]))
            named |= {documents[p]: p for p in parsed.named_docs if documents[p] in named}
        return replace(
            request,
            allowed=allowed,
            named_docs=[passage for passage in named.values() if allowed[passage]],
            relevant=self._select_feedback_passages(request, request.relevant),
            not_relevant=self._select_feedback_passages(request, request.not_relevant),
        )

    def _select_feedback_passages(self, request: AnalyzedQuery, docs: Sequence[int]) -> list[int]:
        """Return the passage of each of `docs` that the user saw: the best for `request`."""
        documents, passages = self.index.documents, []
        for doc in docs:
            query = to_query_arrays(request.weights)
            best, _ = self._context.bm25.retrieve_top_k(*query, 1, documents == doc)
            passages.append(int(best[0] if len(best) else documents.searchsorted(doc)))
        return passages


class PassageExplainer(SearchExplainer):
    """Explains hits by passage number. `request` is the one for documents."""

    def _locate_document(self, doc: int) -> tuple[Segment, int]:
        index = self.context.index
        assert isinstance(index, PassageIndex)
        return index.document_index.locate_document(index.documents[doc])

    def _find_passage_span(self, doc: int, text: str, highlighter: Highlighter) -> PassageSpan:
        assert isinstance(self.context.index, PassageIndex)
        start, end = self.context.index.spans[doc].tolist()
        if start < 0:
            return super()._find_passage_span(doc, text, highlighter)
        headings = find_headings(text[:end], self._read_masked_spans(doc, text))
        return PassageSpan(start, end, get_heading(headings, end))

    def _collect_node_votes(self) -> dict[int, float]:
        return {}
