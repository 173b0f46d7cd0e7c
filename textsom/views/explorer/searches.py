"""Routes for ranked search and for similar-document search."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Query
from pydantic import Field, StringConstraints

from textsom.analysis.dataset import Dataset
from textsom.analysis.selection import select_by_filter
from textsom.analysis.text_field import TextField
from textsom.retrieval.options import BM25_MAXIMUMS, SearchOptions
from textsom.retrieval.results import Hit, Hits
from textsom.views.explorer.documents import summarize_fields
from textsom.views.explorer.schemas import (
    MAX_CLAUSES,
    BoundedText,
    BoundedTextList,
    MapName,
    Schema,
    SchemaWithNotes,
    Spans,
)
from textsom.views.explorer.source_provider import ProviderDependency, run_in_worker_thread

router = APIRouter(tags=["search"])

MAX_HITS = 1000
MAX_FACET_VALUES = 200

NumericSetting = Annotated[
    str, StringConstraints(pattern=r"^[^=]{1,200}=-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,17})?$")
]
"""A client may not pass strings to components, which could take them as paths or model names."""


class _RankingRequest(Schema):
    k: int = Field(10, ge=1, le=MAX_HITS)
    offset: int = Field(0, ge=0, le=10 * MAX_HITS)
    """Hits to skip, for paging."""
    where: BoundedTextList = Field([])
    """Filters, such as `status=solved` or `opened>=2024-03`."""
    show: BoundedTextList = Field([])
    """Columns to return with each hit, untruncated."""
    map: BoundedText | None = None
    """A study's open question."""
    places: int = Field(0, ge=0, le=MAX_HITS)
    """The number of hits to list in `places`, which omits the cost of snippets."""
    explain: bool = False
    """Return each hit's `shared` words."""


class SearchRequest(_RankingRequest):
    query: BoundedText
    """Any text, unless `syntax` is true."""
    syntax: bool = False
    """Parse the query as query syntax: AND, OR, NOT, phrases and wildcards."""
    expand: BoundedText | None = None
    """`none` for plain BM25, or comma-separated expander names, which may include `auto`."""
    model: BoundedText = "bm25"
    """`bm25`, or `tfidf` for cosine similarity."""
    k1: float | None = Field(None, ge=0, le=BM25_MAXIMUMS["k1"])
    """BM25's term frequency saturation. The default depends on `expand`."""
    b: float | None = Field(None, ge=0, le=BM25_MAXIMUMS["b"])
    """BM25's length normalisation. The default depends on `expand`."""
    synonyms: BoundedTextList = Field([])
    """Synonym rules, such as `laptop, notebook`. They replace the file of `serve --synonyms`."""
    passages: bool = False
    """Return a hit for each matching passage, so that a document can appear several times."""
    rerank: BoundedText | None = None
    """The name of a reranker."""
    settings: list[NumericSetting] = Field([], alias="set", max_length=MAX_CLAUSES)
    """Numeric settings of the expanders and the reranker, such as `rm3.terms=20`."""
    facets: BoundedTextList = Field([])
    """Columns or variables, such as `topic`, to count over all matches."""
    sort: BoundedText | None = None
    """Order the matches by this column. `-COLUMN` is descending."""
    relevant: list[BoundedText] = Field([], max_length=MAX_HITS)
    """Ids of relevant documents, for Rocchio feedback."""
    not_relevant: list[BoundedText] = Field([], max_length=MAX_HITS)
    """Ids of non-relevant documents, which are excluded from the hits."""
    without: list[BoundedText] = Field([], max_length=MAX_HITS)
    """Words to exclude from query expansion."""
    ignore_missing: bool = False
    """Skip unknown ids in `relevant` and `not_relevant`, and list them in `missing`."""
    section: Literal["exact", "related"] | None = None
    """`exact` pages through the hits that `matching` counts, and `related` through the others
    among the top 1,000. `places` covers both."""


class SimilarRequest(_RankingRequest):
    """Requires either `id` or `text`."""

    id: BoundedText | None = None
    text: BoundedText | None = None


class HitLocationSchema(Schema):
    id: str
    node: int | None
    """On the finest layer."""
    score: float


class HitPassageSchema(Schema):
    text: str
    heading: str | None
    """The heading path, joined by ` > `."""
    page: int | None
    start: int
    end: int
    """Offsets into the document's text, in code points."""


class HitSchema(HitLocationSchema):
    rank: int
    """The position in the whole ranking, from 1."""
    title: str
    title_spans: Spans
    snippet: str
    spans: Spans
    """The start and end of each matching word in the snippet, in code points."""
    passage: HitPassageSchema
    shared: list[str]
    """With `explain`: the words shared with the query, by descending weight."""
    fields: dict[str, str]
    """The first background variables, truncated."""
    columns: dict[str, Any]
    """The columns requested with `show`."""


class ExpansionTermSchema(Schema):
    word: str
    weight: float


class FacetValueSchema(Schema):
    value: str
    count: int


class FacetSchema(Schema):
    name: str
    values: list[FacetValueSchema]
    """The 200 most common values among the matches, by descending count."""


class ResultsSchema(SchemaWithNotes):
    hits: list[HitSchema]
    places: list[HitLocationSchema]
    added: list[ExpansionTermSchema] = Field(default=[])
    """The query expansion terms."""
    suggestion: str | None = None
    """The query with its unknown words corrected."""
    query: str | None = None
    """The executed query: `suggestion` if all typed words are unknown, else the typed one."""
    facets: list[FacetSchema] = Field(default=[])
    reason: str | None
    """Why there are no hits."""
    matching: int | None = None
    """With `places`: the number of rows that a selection by the same query has."""
    missing: list[str] = Field(default=[])
    """With `ignore_missing`: the skipped ids."""


@router.post("/search")
@run_in_worker_thread
def search_documents(provider: ProviderDependency, request: SearchRequest) -> ResultsSchema:
    """Get the top-ranked hits for a query, with snippets and expansion terms."""
    source = provider.get_source()
    synonyms = request.synonyms or (None if request.syntax else provider.synonyms)
    settings = {key: json.loads(value) for key, value in (s.split("=") for s in request.settings)}
    options = SearchOptions(
        request.expand,
        request.model,
        request.syntax,
        request.k1,
        request.b,
        synonyms,
        request.rerank,
        settings,
        request.passages,
    )
    text_field = source.dataset.get_text_field(request.map)
    marked_ids = [*request.relevant, *request.not_relevant]
    missing = _find_missing_ids(text_field, marked_ids) if request.ignore_missing else set()
    search = partial(
        source.search,
        request.query,
        where=request.where,
        relevant=[id_ for id_ in request.relevant if id_ not in missing],
        not_relevant=[id_ for id_ in request.not_relevant if id_ not in missing],
        without=request.without,
        show=request.show,
        facets=request.facets,
        sort=request.sort,
        map=request.map,
        **options.to_keywords(),
    )
    if request.section is None:
        hits = search(k=_get_depth(request))
        indices: Sequence[int] = range(len(hits))
    else:
        hits, indices = _search_section(search, text_field, request)
    results = _serialize_results(source.dataset, hits, indices, request)
    results.missing = sorted(missing)
    results.added = [
        ExpansionTermSchema(word=t.word, weight=t.weight) for t in hits.explanation.added
    ]
    results.suggestion, results.query = hits.suggestion, hits.query
    results.notes += hits.notes
    results.facets = [_serialize_facet(name, counts) for name, counts in hits.facets.items()]
    if request.places:
        match_mask = text_field.match_rows(hits.query, request.syntax, synonyms)
        if request.where:
            match_mask &= select_by_filter(source.dataset, request.where, request.map).mask
        results.matching = int(match_mask.sum())
    return results


@router.get("/search")
async def search_documents_by_url(
    provider: ProviderDependency, request: Annotated[SearchRequest, Query()]
) -> ResultsSchema:
    """Search as with POST, for a query that fits in the URL."""
    return await search_documents(provider, request)


@router.get("/complete")
@run_in_worker_thread
def complete_word(
    provider: ProviderDependency,
    prefix: Annotated[str, Query(max_length=1000)],
    map: MapName = None,
    k: Annotated[int, Query(ge=1, le=100)] = 8,
) -> list[str]:
    """Get the most common words that start with a prefix."""
    return provider.get_source().complete_word(prefix, k, map=map)


@router.post("/similar")
@run_in_worker_thread
def find_similar(provider: ProviderDependency, request: SimilarRequest) -> ResultsSchema:
    """Get the documents most similar to a text, or to an indexed document, which is excluded."""
    source = provider.get_source()
    options = request.model_dump(exclude={"k", "offset", "places", "explain"})
    hits = source.similar(k=_get_depth(request), **options)
    return _serialize_results(source.dataset, hits, range(len(hits)), request)


@router.get("/similar")
async def find_similar_by_url(
    provider: ProviderDependency, request: Annotated[SimilarRequest, Query()]
) -> ResultsSchema:
    """Find similar documents as with POST, for an id or a text that fits in the URL."""
    return await find_similar(provider, request)


def _get_depth(request: _RankingRequest) -> int:
    return request.offset + max(request.k, request.places)


def _find_missing_ids(text_field: TextField, ids: list[str]) -> set[str]:
    documents = text_field.index.find_documents(ids).tolist() if ids else []
    return {id_ for id_, document in zip(ids, documents, strict=True) if document < 0}


def _search_section(
    search: Callable[..., Hits], text_field: TextField, request: SearchRequest
) -> tuple[Hits, list[int]]:
    """Search deep enough for a page of `request.section`; return the hits and its indices.

    Filtering before the search would change the feedback documents, and with them the ranking.
    """
    is_exact = request.section == "exact"
    max_depth = text_field.index.size if is_exact else MAX_HITS
    hits = search(k=(depth := _get_depth(request)))
    in_section = text_field.corpus.searcher.find_matches(hits) == is_exact
    required_count = min(request.offset + request.k, int(in_section.sum()))
    while True:
        indices = np.flatnonzero(in_section[[hit.document for hit in hits[:max_depth]]]).tolist()
        if len(indices) >= required_count or len(hits) < depth or depth >= max_depth:
            return hits, indices
        hits = search(k=(depth := min(4 * depth, max_depth)))


def _serialize_facet(name: str, counts: dict[str, int]) -> FacetSchema:
    items = islice(counts.items(), MAX_FACET_VALUES)
    return FacetSchema(name=name, values=[FacetValueSchema(value=v, count=n) for v, n in items])


def _serialize_results(
    dataset: Dataset, hits: Hits, indices: Sequence[int], request: _RankingRequest
) -> ResultsSchema:
    """Serialize the requested page of the `hits` at `indices`. `hits` starts at rank 1."""
    page_indices = indices[request.offset :][: request.k]
    page_hits = [hits[index] for index in page_indices]
    located_hits = hits[request.offset :][: request.places]
    text_field = dataset.get_text_field(request.map)
    fields = summarize_fields(dataset, [text_field.rows[hit.document] for hit in page_hits])
    return ResultsSchema(
        hits=[
            _serialize_hit(hits[index], index + 1, hit_fields, request.explain)
            for index, hit_fields in zip(page_indices, fields, strict=True)
        ],
        places=[
            HitLocationSchema(id=hit.id, node=hit.node, score=hit.score) for hit in located_hits
        ],
        reason=hits.reason,
    )


def _serialize_hit(hit: Hit, rank: int, fields: dict[str, str], explain: bool) -> HitSchema:
    snippet = hit.snippet
    return HitSchema(
        id=hit.id,
        node=hit.node,
        score=hit.score,
        rank=rank,
        title=hit.title,
        title_spans=hit.title_spans,
        snippet=snippet.text,
        spans=snippet.spans,
        passage=HitPassageSchema(**vars(hit.passage)),
        shared=list(hit.terms)[:12] if explain else [],
        fields=fields,
        columns=dict(hit.columns),
    )
