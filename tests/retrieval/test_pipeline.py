"""The stages of the ranking pipeline, and the options that configure them."""

from dataclasses import replace

import numpy as np
import pytest

from textsom import Collection
from textsom.errors import InputError
from textsom.retrieval.context import SearchContext
from textsom.retrieval.default_ranker import RankerParameters
from textsom.retrieval.expanders import RocchioExpander
from textsom.retrieval.options import SearchOptions
from textsom.retrieval.pipeline import RankingPipeline
from textsom.retrieval.queries import AnalyzedQuery, to_query_arrays
from textsom.retrieval.searcher import Searcher

QUERY = "printer shows offline"


@pytest.fixture
def semantic_tickets(tickets):
    """The ticket collection, with its LSI vectors used for dense retrieval."""
    collection = Collection.open(tickets.directory)
    collection.snapshot.encoder.semantic = True
    return collection


@pytest.mark.parametrize("expand", ["auto", "rocchio", "rm3,map", "words", RocchioExpander()])
@pytest.mark.parametrize("relevant", [[], ["T-286"]])
def test_dense_retrieval_is_fused_with_any_expander(semantic_tickets, expand, relevant):
    hits = semantic_tickets.search(QUERY, expand=expand, relevant=relevant)
    assert any("meaning" in hit.parts for hit in hits)
    for hit in hits:
        assert sum(hit.parts.values()) == pytest.approx(hit.score, rel=1e-4)
    if not relevant:
        assert semantic_tickets.search_many([QUERY], expand=expand) == [hits]


@pytest.mark.parametrize(
    "options",
    [{"expand": "none"}, {"model": "tfidf", "expand": "rm3"}, {"syntax": True, "expand": "rm3"}],
    ids=str,
)
def test_lexical_models_ignore_semantic_encoder(semantic_tickets, tickets, options):
    assert semantic_tickets.search(QUERY, **options) == tickets.search(QUERY, **options) != []


def test_each_expansion_stage_gets_candidates_of_current_query(build):
    context = SearchContext(build(["apple", "pear", "plum"], map=False).snapshot)
    apple, pear = (context.lexicon.get_term_id(term) for term in ("appl", "pear"))
    candidate_ids = []

    def add_pear(state):
        candidate_ids.append(list(context.index.get_ids(state.candidates.docs)))
        state.query = to_query_arrays({apple: 1.0, pear: 2.0})

    pipeline = RankingPipeline(context.bm25, candidate_count=5, expansion_stages=[add_pear] * 2)
    ranking = pipeline.rank(AnalyzedQuery("", [], {apple: 1.0}, context.index.live), 5)
    assert candidate_ids == [["0"], ["1", "0"]]
    assert list(context.index.get_ids(ranking.docs)) == ["1", "0"]


def test_k1_and_b_override_default_ranker_parameters(tickets):
    searcher = Searcher(tickets.snapshot, replace(RankerParameters(), k1=2.0, b=0.1))
    default_hits = tickets.search(QUERY)
    assert tickets.search(QUERY, k1=2, b=0.1) == searcher.search(QUERY) != default_hits
    assert tickets.search(QUERY, k1=0.96) == tickets.search(QUERY) == default_hits


@pytest.mark.parametrize(
    "options", [{"expand": "rocchio"}, {"expand": RocchioExpander()}, {"syntax": True}]
)
def test_k1_and_b_apply_to_expanders_and_boolean_queries(tickets, options):
    default_hits = tickets.search(QUERY, **options)
    assert tickets.search(QUERY, k1=1.2, b=0.75, **options) == default_hits
    hits = tickets.search(QUERY, b=0.2, **options)
    assert hits != default_hits
    assert tickets.search_many([QUERY], b=0.2, **options) == [hits]


@pytest.mark.parametrize("expand", ["auto", "none"])
@pytest.mark.parametrize("parameters", [{"k1": 0}, {"b": 1}, {"k1": 100, "b": 0}], ids=str)
def test_extreme_k1_and_b_give_consistent_score_parts(build, expand, parameters):
    collection = build(["the", "the and", "and apple apple", ""], map=False)
    hits = collection.search("the and", expand=expand, **parameters)
    assert len(hits) == 3
    for hit in hits:
        assert sum(hit.parts.values()) == pytest.approx(hit.score, rel=1e-4)
    assert hits.explanation.terms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k1": -0.1}, "k1 must be a number from 0 to 100, not -0.1"),
        ({"k1": np.inf}, "k1 must be a number"),
        ({"k1": "1.2"}, "k1 must be a number"),
        ({"b": 1.5}, "b must be a number from 0 to 1, not 1.5"),
        ({"b": np.nan}, "b must be a number"),
        ({"b": True}, "b must be a number"),
        ({"b": 0.5, "model": "tfidf"}, "does not apply to model='tfidf'"),
    ],
)
def test_invalid_bm25_parameter_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        SearchOptions(**options)
