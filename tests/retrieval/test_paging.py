"""A hit's rank and score depend on neither `k` nor the page."""

import pytest

from textsom import Collection


@pytest.fixture(scope="module")
def texts(generate_texts):
    return generate_texts(1500, seed=3, max_length=120)


@pytest.fixture(scope="module")
def collection(texts, tmp_path_factory):
    return Collection.build(texts, tmp_path_factory.mktemp("paging") / "c", language="en", layers=3)


def test_similar_hits_are_prefixes_of_one_ranking(collection, texts):
    capped_hits = []
    for text in texts[:12]:
        ranking = collection.similar(text=text, k=2000)
        scores = [hit.score for hit in ranking]
        assert scores == sorted(scores, reverse=True)
        assert len({hit.id for hit in ranking}) == len(collection.select(query=text))
        assert len(ranking) == len(collection.select(query=text))
        for k in (1, 10, 25, 26, 40, 100, 120, 401):
            assert collection.similar(text=text, k=k) == ranking[:k], k
        capped_hits += [hit for hit in ranking[:40] if "tier cap" in hit.parts]
    assert capped_hits
    assert all(sum(hit.parts.values()) == pytest.approx(hit.score) for hit in capped_hits)


@pytest.mark.parametrize(
    "options", [{}, {"expand": "none"}, {"expand": "rm3,map"}, {"model": "tfidf"}, {"syntax": True}]
)
def test_search_pages_are_slices_of_one_ranking(collection, texts, options):
    for text in texts[:12]:
        query = " ".join(text.split()[:4])
        ranking = collection.search(query, 2000, **options)
        for offset, k in [(0, 1), (0, 20), (20, 20), (40, 20), (47, 2), (100, 300)]:
            assert collection.search(query, k, offset=offset, **options) == ranking[offset:][:k]
