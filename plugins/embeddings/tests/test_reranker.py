"""These tests download ms-marco-MiniLM-L6-v2 (90 MB) on their first run."""

import pytest

pytest.importorskip(
    "textsom_embeddings", reason="needs the plugin: pip install ./plugins/embeddings"
)

from textsom import Collection, TextsomError, testing
from textsom_embeddings.reranker import CrossEncoderReranker


def test_reranker_passes_conformance_check():
    testing.check_reranker(CrossEncoderReranker)


def test_cross_encoder_ranks_answer_above_repeated_words(tmp_path):
    rows = [
        {"id": "words", "text": "Many people live for Berlin songs, and people live for sport."},
        {"id": "answer", "text": "Berlin has a population of 3.7 million registered inhabitants."},
    ]
    collection = Collection.build(rows, tmp_path / "c", language="en", map=False)
    query = "How many people live in Berlin?"
    assert collection.search(query)[0].id == "words"
    assert collection.search(query, rerank="cross-encoder", set={"weight": 1})[0].id == "answer"
    with pytest.raises(TextsomError, match=r"Set reranker\.model"):
        collection.search(query, rerank="cross-encoder", set={"model": str(tmp_path / "absent")})
