"""Predicted topics and their confidence."""

import numpy as np
import polars as pl

from benchmarks.topic_tree import measure_out_of_scope_auroc
from textsom.topics.classifier import fit_topic_classifier


def test_stored_texts_get_their_stored_topic_and_confidence(built_tickets):
    table = built_tickets.table()
    predicted = built_tickets.predict(table["description"], titles=table["title"])
    assert predicted.rows() == table.select("topic", "topic_name", "topic_confidence").rows()
    assert predicted["confidence"].is_between(0, 1).all()


def test_prediction_equals_result_of_add_after_edits(tickets, create_rows):
    tickets.rename_topic(tickets.merge_topics([0, 1]), "Both")
    rows = create_rows(50)
    predicted = tickets.predict([row["description"] for row in rows])
    tickets.add(rows)
    stored = tickets.table().select("topic", "topic_name", "topic_confidence")[300:]
    assert predicted.rows() == stored.rows()
    assert "Both" in predicted["topic_name"]


def test_missing_unknown_and_off_topic_texts(built_tickets):
    typical = built_tickets.topics()[0].examples[0]
    off_topic = "my grandmother bakes rhubarb pie near the printer"
    texts = [None, " ", float("nan"), "zxqv", off_topic, f"{typical.title} {typical.text}"]
    rows = built_tickets.predict(texts).rows()
    assert rows[:4] == [(None, None, None)] * 3 + [(None, None, 0)]
    assert rows[4][0] is not None
    assert rows[4][2] < 0.5 < rows[5][2]
    assert built_tickets.predict([]).shape == (0, 3)


def test_predict_command_reads_other_column_names(built_tickets, cli, tmp_path):
    texts = ["the printer jams", None, "forgot my password"]
    pl.DataFrame({"n": [1, 2, 3], "message": texts}).write_csv(tmp_path / "new.csv")
    rows = cli("predict", built_tickets.directory, "--input", tmp_path / "new.csv", "--json").json()
    assert [row.pop("id") for row in rows] == ["1", "2", "3"]
    assert rows == built_tickets.predict(texts).to_dicts()
    assert cli("predict", built_tickets.directory, "--text", texts[0], "--json").json() == rows[:1]


def test_classifier_probabilities_are_calibrated_on_overlapping_vectors():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=4000)
    vectors = (np.eye(4, 16)[labels] + rng.normal(0, 0.5, (4000, 16))).astype(np.float32)
    classifier = fit_topic_classifier(vectors[:2000], labels[:2000], np.zeros(2000, np.int32), 1)
    probabilities = classifier.predict_probabilities(vectors[2000:])
    accuracy = np.mean(probabilities.argmax(axis=1) == labels[2000:])
    assert 0.7 < accuracy < 0.9
    assert abs(probabilities.max(axis=1).mean() - accuracy) < 0.05


def test_confidence_separates_clinc150_out_of_scope_queries(data):
    assert measure_out_of_scope_auroc() >= 0.85
