"""Regression bounds for the quality figures of docs/search.md, on the public collections."""

import numpy as np
import pytest

from benchmarks.retrieval import ENGLISH, FINNISH, Task, find_duplicate_hits
from textsom.registry import default_registry


def test_default_ranker_outperforms_bm25s(data, tmp_path):
    tasks = [Task(data / "retrieval" / name, tmp_path) for name in ENGLISH]
    ratios = np.array([task.evaluate() / task.peer_metrics for task in tasks])
    assert ratios.min() >= 1
    assert (ratios.mean(axis=0) >= [1.10, 1.15]).all(), ratios


def test_finnish_ndcg_with_detected_language(data, tmp_path):
    if "voikko" not in default_registry().list_names("stemmer"):
        pytest.skip("needs plugins/voikko")
    assert Task(data / "retrieval" / FINNISH, tmp_path).evaluate()[0] >= 0.92


@pytest.mark.parametrize(
    ("name", "min_recall"),
    [("hadoop", 0.85), pytest.param("eclipse", 0.74, marks=pytest.mark.slow)],
)
def test_similar_finds_duplicate_reports(data, tmp_path, name, min_recall):
    assert (
        np.mean(find_duplicate_hits(data / "duplicates" / name, tmp_path)["similar"]) >= min_recall
    )
