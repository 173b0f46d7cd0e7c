"""Data frames, vectors and coordinates, and the estimator `TopicModel`."""

import pickle
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from textsom import Collection, TextsomError, TopicModel

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"
TEXTS = [*pl.read_csv(TICKETS)["description"], None, "..."]
CSV = """id,text,count,price,zip,day,created,order,unclear
1,printer jam,3,1.5,00100,2024-03-01,2024-03-01T12:00:00+02:00,9007199254740993,01/02/2024
2,vpn down,,2,02150,2024-03-02,2024-03-01T12:00:00Z,9007199254740995,03/04/2024
3,...,5,2.25,33100,,,9007199254740997,05/06/2024
"""


@pytest.fixture(scope="module")
def model():
    return TopicModel(n_topics=8).fit(TEXTS)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("notebook")
    (directory / "input.csv").write_text(CSV)
    return Collection.build(directory / "input.csv", directory / "built", text="text")


def test_table_has_types_and_export_is_exact(collection, cli, tmp_path):
    table = collection.table()
    assert table["count"].to_list() == [3, None, 5] and table["count"].dtype == pl.Int64
    assert table["price"].to_list() == [1.5, 2, 2.25]
    assert table["day"].to_list() == [date(2024, 3, 1), date(2024, 3, 2), None]
    assert table["created"][:2].to_list() == [datetime(2024, 3, 1, h, tzinfo=UTC) for h in (10, 12)]
    assert table.select("id", "zip", "order", "unclear").dtypes == [pl.String] * 4
    cli("export", collection.directory, "-o", tmp_path / "output.csv")
    expected = pl.read_csv(CSV.encode(), infer_schema=False)
    actual = pl.read_csv(tmp_path / "output.csv", infer_schema=False)
    assert actual.select(expected.columns).equals(expected)


def test_vectors_and_coordinates_follow_table(collection):
    nodes, side = collection.table()["node"], 2 ** collection.dataset.get_map().depth
    assert np.linalg.norm(collection.get_vectors(), axis=1) == pytest.approx([1, 1, 0], abs=0.01)
    coordinates = collection.get_coordinates()
    assert (coordinates[:2] @ [1, side]).tolist() == nodes[:2].to_list()
    assert np.isnan(coordinates[2]).all()


def test_hits_and_topics_convert_to_frames(collection):
    frame = collection.search("printer", k=1, show="zip").to_frame()
    assert frame.select("id", "snippet", "zip").rows() == [("1", "printer jam", "00100")]
    assert collection.search("zebra").to_frame().schema == frame.drop("zip").schema
    topics = collection.topics()
    assert topics.to_frame().select("topic", "name", "keywords").rows() == [
        (topic.topic, topic.name, topic.keywords) for topic in topics
    ]


def test_prediction_reproduces_labels(model):
    assert set(model.labels_[:-2]) == set(range(8)) and model.labels_[-2:].tolist() == [-1, -1]
    assert np.array_equal(model.predict(TEXTS), model.labels_)
    probabilities = model.predict_proba(TEXTS)
    assert probabilities.shape == (len(TEXTS), 8)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(probabilities[:-2].argmax(axis=1), model.labels_[:-2])
    assert model.transform([]).shape == (0, 8)


def test_pickled_model_gives_equal_results(model):
    texts = ["The printer is jammed", "I forgot my password"]
    expected = model.transform(texts)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(texts), expected)


@pytest.mark.parametrize(
    "convert", [pl.Series, pd.Series, pd.DataFrame, lambda texts: np.array(texts)[:, None], iter]
)
def test_containers_give_equal_predictions(model, convert):
    assert np.array_equal(model.predict(convert(TEXTS[:5])), model.labels_[:5])


def test_pipeline_learns_from_topic_probabilities(model):
    texts, target = TEXTS[:-2], model.labels_[:-2] % 2
    pipeline = make_pipeline(clone(model), LogisticRegression()).fit(texts, target)
    assert pipeline.score(texts, target) > 0.9
    assert len(set(pipeline[0].get_feature_names_out())) == 8


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
def test_estimator_checks_that_need_no_numeric_input(check):
    getattr(estimator_checks, check)("TopicModel", TopicModel())


def test_invalid_input_is_rejected():
    with pytest.raises(NotFittedError):
        TopicModel().predict(["text"])
    for texts, message in [("text", "list or column"), ([], "blank"), (np.eye(2), "one column")]:
        with pytest.raises(TextsomError, match=message):
            TopicModel().fit(texts)
    with pytest.raises(ValueError, match="n_topics=0"):
        TopicModel(0).fit(TEXTS)
