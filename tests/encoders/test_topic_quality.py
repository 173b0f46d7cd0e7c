"""Default builds of public corpora. The figures are in docs/benchmarks.md."""

import numpy as np
import pytest

from benchmarks.topics import load_corpus, measure_stability, sample_imbalanced, score_topics
from textsom import Collection

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(
    ("name", "min_nmi"),
    [
        pytest.param("20newsgroups", 0.63, marks=pytest.mark.slow),
        ("stackoverflow", 0.70),
        ("banking77", 0.66),
    ],
)
def test_topic_nmi_reaches_threshold(name, min_nmi):
    scores = score_topics(load_corpus(name))
    assert scores.nmi >= min_nmi
    assert 15 <= scores.default_count <= 40
    assert scores.largest < 0.25


@pytest.mark.parametrize(
    "name", [pytest.param("20newsgroups", marks=pytest.mark.slow), "stackoverflow"]
)
def test_topic_nmi_with_one_majority_class(name, full):
    table = load_corpus(name)
    labels = table["label"].unique().sort()[:: 1 if full else 5]
    scores = [score_topics(sample_imbalanced(table, label)).nmi for label in labels]
    assert np.mean(scores) >= (0.58 if full else 0.55)  # four samples vary more than twenty


def test_finnish_topics_are_balanced_and_keywords_occur_in_documents(full, tmp_path):
    texts = load_corpus("eduskunta-fi")["text"][:: 1 if full else 8].to_list()
    collection = Collection.build(texts, tmp_path / "built")
    assert collection.topics()[0].size < 0.2 * len(texts)
    for keyword in (keyword for topic in collection.topics() for keyword in topic.keywords[:3]):
        assert collection.concordance(keyword, 0).documents > 1, keyword


@pytest.mark.slow
def test_builds_that_differ_in_few_rows_have_similar_topics():
    assert measure_stability(2)[0] >= 0.7
