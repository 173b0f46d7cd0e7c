"""Routes for the word map and for concordances."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from textsom.collection.words import Neighbour
from textsom.errors import InputError
from textsom.index.concordance import Concordance
from textsom.protocols import Corpus
from textsom.retrieval.word_expander import NO_WORD_MAP_MESSAGE
from textsom.views.explorer.schemas import MapName, Schema
from textsom.views.explorer.source_provider import ProviderDependency, cache_per_object

router = APIRouter(tags=["words"])

_MAX_WORD_COUNT = 20_000


class WordMapSchema(Schema):
    """The mapped words by descending count, each with its node on the finest layer."""

    depth: int
    words: list[str]
    counts: list[int]
    nodes: list[int]


class WordSchema(Schema):
    spelling: str | None
    """The word's surface form on the word map, or null if it is not mapped."""
    neighbours: list[Neighbour]


@router.get("/word-map")
def get_word_map(provider: ProviderDependency, map: MapName = None) -> WordMapSchema:
    """Get the words of the word map."""
    corpus = provider.get_source().dataset.get_text_field(map).corpus
    if (word_map := corpus.word_map) is None:
        raise InputError(NO_WORD_MAP_MESSAGE)
    counts = _count_mapped_words(corpus)
    # The words of removed documents stay on the map until a refit.
    order = np.argsort(-counts, kind="stable")[: min(_MAX_WORD_COUNT, np.count_nonzero(counts))]
    return WordMapSchema(
        depth=word_map.layer,
        words=list(word_map.surface_forms.take(order)),
        counts=counts[order].tolist(),
        nodes=word_map.nodes[order].tolist(),
    )


@router.get("/word")
def get_word_neighbours(
    provider: ProviderDependency,
    word: str,
    map: MapName = None,
    k: Annotated[int, Query(ge=1, le=200)] = 14,
) -> WordSchema:
    """Get a word's nearest neighbours on the word map. A phrase has none."""
    source = provider.get_source()
    corpus = source.dataset.get_text_field(map).corpus
    tokens = corpus.analyzer.analyze_words(word)
    if len(tokens) != 1 or tokens[0].is_stop_word:
        return WordSchema(spelling=None, neighbours=[])
    neighbours = source.words(word, k, map=map)
    word_index = corpus.word_map.terms.find(tokens[0].all_terms).max()
    is_shown = word_index >= 0 and _count_mapped_words(corpus)[word_index] > 0
    return WordSchema(
        spelling=corpus.word_map.surface_forms[word_index] if is_shown else None,
        neighbours=neighbours,
    )


@router.get("/concordance")
def get_concordance(
    provider: ProviderDependency,
    text: str,
    map: MapName = None,
    k: Annotated[int, Query(ge=0, le=1000)] = 20,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Concordance:
    """Get the occurrences of all inflections of a word or phrase, in context."""
    return provider.get_source().concordance(text, k, offset=offset, map=map)


@cache_per_object
def _count_mapped_words(corpus: Corpus) -> np.ndarray:
    """Count each mapped word in live documents, excluding compound parts, as a concordance does."""
    index = corpus.index
    counts = np.zeros(len(index.terms) + 1, np.int64)
    for segment, global_terms in zip(index.segments, index.to_global, strict=True):
        stream = segment.stream
        live_counts = (
            stream.count_words() - stream.take(np.flatnonzero(~segment.live)).count_words()
        )
        np.add.at(
            counts, global_terms[stream.word_terms], np.where(stream.word_stops, 0, live_counts)
        )
    return counts[index.terms.find(corpus.word_map.terms)]
