"""BM25 and tf-idf against oracles, and the impact index against exhaustive scoring."""

import bm25s
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from textsom import Collection
from textsom.index import bm25
from textsom.index.bm25 import BM25
from textsom.index.lexicon import Lexicon
from textsom.index.quantized_impacts import QuantizedImpactIndex
from textsom.index.scoring import ScoreBoosts


def to_dense_scores(hits, size):
    scores = np.zeros(size)
    scores[[int(hit.id) for hit in hits]] = [hit.score for hit in hits]
    return scores


@pytest.mark.parametrize("parameters", [{}, {"k1": 2.5}, {"k1": 0.4, "b": 0}, {"b": 1}], ids=str)
def test_bm25_scores_match_bm25s(build, generate_texts, parameters):
    texts = generate_texts(500, 0)
    collection, oracle = build(texts, map=False), bm25s.BM25(**{"k1": 1.2, "b": 0.75} | parameters)
    oracle.index([text.split() for text in texts], show_progress=False)
    for query in generate_texts(40, 1, max_length=6, vocabulary_size=200):
        hits = collection.search(query, 500, expand="none", **parameters)
        assert to_dense_scores(hits, 500) == pytest.approx(
            oracle.get_scores(query.split()), rel=1e-5
        )
        assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id))


def test_tfidf_scores_equal_cosine_of_log_tfidf_vectors(build, generate_texts):
    texts, queries = (
        generate_texts(300, 2),
        generate_texts(20, 3, max_length=6, vocabulary_size=200),
    )
    collection, vectorizer = build(texts, map=False), CountVectorizer().fit(texts)
    idf = np.log(301 / ((vectorizer.transform(texts).toarray() > 0).sum(axis=0) + 0.5))

    def compute_vectors(texts):
        counts = vectorizer.transform(texts).toarray()
        return normalize((counts > 0) * (1 + np.log(counts.clip(1))) * idf)

    for query, cosines in zip(
        queries, compute_vectors(queries) @ compute_vectors(texts).T, strict=True
    ):
        hits = collection.search(query, 300, model="tfidf")
        assert to_dense_scores(hits, 300) == pytest.approx(cosines, abs=1e-5)


@pytest.fixture(scope="module")
def large_collection(build_segmented, generate_texts):
    """Segments with deletions, duplicates, and frequencies that 8-bit impacts cannot resolve."""
    texts = [
        *generate_texts(9000, 4),
        *["w1x w2x w900x"] * 3000,
        *("w1x w3x " * n for n in range(400)),
    ]
    rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
    return build_segmented(rows, 5000, map(str, range(0, 9000, 11)))


@pytest.mark.parametrize(("k1", "b"), [(1.2, 0.75), (0, 0.75), (100, 1)])
def test_impact_index_is_bit_identical_to_exhaustive_scoring(
    large_collection, full, monkeypatch, k1, b
):
    monkeypatch.setattr(bm25, "IMPACT_INDEX_MIN_QUERIES", -1)
    index, rng = large_collection.snapshot.index, np.random.default_rng(5)
    scorer = BM25(Lexicon(index), k1, b)
    impact_index = QuantizedImpactIndex(scorer.lexicon, scorer.norms)
    probabilities, successes = (
        index.document_frequencies**0.7 / (index.document_frequencies**0.7).sum(),
        [],
    )
    for _ in range(5000 if full else 500):
        terms = rng.choice(len(probabilities), rng.choice([1, 2, 5, 20, 300]), False, probabilities)
        weights = (10 ** rng.uniform(-2, 2, len(terms))).astype(np.float32)
        allowed = index.live & (rng.random(index.size) < rng.choice([1, 1, 0.3, 0.01]))
        boosts = ScoreBoosts.from_dense(
            rng.exponential(5, index.size) * (rng.random(index.size) < rng.choice([0, 0.02]))
        )
        k = int(rng.choice([1, 10, 64, 256]))
        expected = scorer.retrieve_top_k(terms, weights, k, allowed, boosts)
        docs, scores = np.empty(k, np.int64), np.empty(k, np.float32)
        query = *scorer._index_arrays, scorer.idf, terms, weights, allowed, *boosts, docs, scores
        successes.append(impact_index.retrieve_top_k(*query))
        if successes[-1]:
            assert (docs.tolist(), scores.tolist()) == tuple(part.tolist() for part in expected)
    # Extreme parameters cause more ties and rounding error, and so more fallbacks.
    assert (0.5 if k1 == 1.2 else 0.1) < np.mean(successes) < 1


@pytest.mark.parametrize("expand", ["none", "auto"])
def test_hits_are_unchanged_after_impact_index_is_built(large_collection, generate_texts, expand):
    queries = ["w1x w2x w900x", "w1x w3x", *generate_texts(10, 6, max_length=5)]
    collection = Collection.open(large_collection.directory)
    first = collection.search_many(queries, expand=expand, jobs=1)
    assert collection.search_many(queries * 8, expand=expand, jobs=2) == first * 8


def test_ranking_is_independent_of_segments_and_deletions(build, generate_texts):
    texts, queries = (
        generate_texts(5000, 7),
        generate_texts(20, 8, max_length=5, vocabulary_size=500),
    )
    fresh = build(texts, "fresh", map=False)
    updated = build([*texts[:4500], *generate_texts(600, 9)], "updated", map=False)
    updated.remove(map(str, range(4500, 5100)))
    updated.add([{"id": str(index), "text": texts[index]} for index in range(4500, 5000)])
    assert len(updated.snapshot.index.segments) > 1
    for options in ({}, {"expand": "none"}, {"expand": "rocchio,rm3"}, {"model": "tfidf"}):
        assert updated.search_many(queries, **options) == fresh.search_many(queries, **options)
    assert updated.similar_many(["3", "4600"]) == fresh.similar_many(["3", "4600"])
