"""Training, storing and applying classifiers, on synthetic tickets."""

import shutil

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

from textsom import Collection, Study
from textsom.errors import InputError
from textsom.views.explorer.app import create_app

WORDS = {
    "billing": "invoice refund payment charge receipt price",
    "login": "password account locked reset token username",
    "printing": "printer toner paper jam cartridge scanner",
}
TEAMS = [*WORDS]


def create_tickets(count, start=0, labeled_count=0):
    """Return tickets whose first `labeled_count` have a team and tags; odd ones are urgent."""
    rng, rows = np.random.default_rng(start), []
    for index in range(count):
        team, is_urgent, is_labeled = TEAMS[index % 3], index % 2, index < labeled_count
        words = [*rng.choice(WORDS[team].split(), 4), *["urgent", "asap"] * is_urgent]
        rows.append(
            {
                "id": f"t{start + index}",
                "text": " ".join(rng.permutation(words)),
                "team": team if is_labeled else None,
                "tags": team + ", urgent" * is_urgent if is_labeled else None,
                "truth": team,
            }
        )
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))


def build_collection(table, directory, **options):
    return Collection.build(table, directory, text="text", id="id", language="en", **options)


def assert_teams_are_predicted(source):
    table = source.table()
    assert table["team_predicted"].to_list() == table["truth"].to_list()


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    collection = build_collection(create_tickets(120, 0, 30), tmp_path_factory.mktemp("c") / "c")
    collection.train_classifier("team")
    return collection.directory


@pytest.fixture
def tickets(trained_directory, tmp_path):
    return Collection.open(shutil.copytree(trained_directory, tmp_path / "tickets"))


def test_predictions_are_variables(tickets):
    assert_teams_are_predicted(tickets)
    assert tickets.crosstab("team_predicted")["count"].to_list() == [40, 40, 40]
    assert len(tickets.select(where=["team_predicted=login", "team_confidence>0.5"])) == 40
    assert tickets.compute_agreement("truth", "team_predicted")["kappa"] == 1
    assert tickets.info()["classifiers"] == ["team"]
    tickets.remove_classifier("team")
    assert "team_predicted" not in tickets.table().columns


def test_predict_handles_missing_and_unknown_texts(tickets):
    result = tickets.predict(["my printers", None, " ", "ωωω"], column="Team")
    assert result["label"].to_list() == ["printing", None, None, None]
    assert result["confidence"].to_list()[1:] == [None, None, 0]
    assert tickets.predict([], column="team").shape == (0, 2)


def test_added_rows_get_the_labels_that_predict_gives(tickets):
    new_rows = create_tickets(9, 500).select("id", "text")
    new_rows = pl.concat([new_rows, pl.DataFrame({"id": ["blank", "greek"], "text": ["", "ωωω"]})])
    expected = tickets.predict(new_rows["text"], column="team")
    tickets.add(new_rows)
    actual = tickets.table().tail(11).select(label="team_predicted", confidence="team_confidence")
    assert_frame_equal(actual, expected)
    tickets.remove(tickets.table()["id"].to_list())
    assert tickets.table()["team_predicted"].is_empty()


def test_multi_valued_column(tickets, cli, tmp_path):
    scores = tickets.train_classifier("tags")
    assert [*scores["classes"]] == [*TEAMS, "urgent"]
    assert scores["accuracy"] > 0.9
    labels = tickets.predict(["urgent refund of invoice asap", "toner jam"], column="tags")["label"]
    assert labels.to_list() == [["billing", "urgent"], ["printing"]]
    assert tickets.crosstab("tags_predicted")["count"].to_list() == pytest.approx(
        [40, 40, 40, 60], abs=2
    )
    cli("export", tickets.directory, "-o", tmp_path / "out.csv")
    assert "urgent" in pl.read_csv(tmp_path / "out.csv")["tags_predicted"][1]
    assert_teams_are_predicted(tickets)


def test_scores_are_cross_validated(tmp_path):
    noise = pl.Series("noise", np.random.default_rng(0).choice(["a", "b"], 200))
    table = create_tickets(200).with_columns(noise, text=pl.col("text") + " " + pl.col("id"))
    collection = build_collection(table, tmp_path / "c", map=False)
    assert abs(collection.train_classifier("noise")["kappa"]) < 0.2
    assert collection.predict(["invoice t3"], column="noise")["confidence"][0] < 0.65


def test_row_order_and_threads_do_not_matter(tickets, tmp_path):
    table = create_tickets(120, 0, 30).reverse()
    other = build_collection(table, tmp_path / "other", segment_size=50)
    other.train_classifier("team", jobs=1)
    assert other.snapshot.manifest.classifiers == tickets.snapshot.manifest.classifiers


def test_refit_subset_and_rebuild_retrain(tickets, tmp_path):
    tickets.add(create_tickets(30, 500))
    tickets.refit()
    assert_teams_are_predicted(tickets)
    tickets.subset(tickets.select(where="truth!=login"), tmp_path / "subset")
    subset = Collection.open(tmp_path / "subset")
    assert subset.snapshot.manifest.classifiers[0].classes == ("billing", "printing")
    table = create_tickets(60, 0, 15)
    assert_teams_are_predicted(build_collection(table, tickets.directory, overwrite=True))


def test_purge_leaves_no_trace(tickets):
    expected = tickets.snapshot.manifest.classifiers
    tickets.add(pl.DataFrame({"id": ["secret"], "text": ["Zyxwq leaks"], "team": ["whistle"]}))
    tickets.train_classifier("team")
    tickets.remove("secret", purge=True)
    assert tickets.snapshot.manifest.classifiers == expected  # a file's name is its checksum
    assert len([*tickets.directory.glob("data/predict*")]) == 2
    assert b"whistle" not in (tickets.directory / "manifest.json").read_bytes()


def test_purge_of_all_examples_removes_the_classifier(tickets, caplog):
    tickets.remove([f"t{index}" for index in range(30)], purge=True)
    assert "The classifier of 'team' was removed" in caplog.text
    assert not [*tickets.directory.glob("data/predict*")]


def test_null_markers_are_not_a_class(tickets, caplog):
    tickets.add(create_tickets(6, 500).with_columns(team=pl.lit("NA")))
    assert [*tickets.train_classifier("team")["classes"]] == TEAMS
    assert "'NA' in 6 rows" in caplog.text


def test_invalid_columns(tickets):
    tickets.add(pl.DataFrame({"id": ["x"], "text": ["invoice"], "one": ["yes"], "none": [" "]}))
    for column, message in {
        "text": "part of the text",
        "id": "occurs twice",
        "one": "Every labelled row has the value 'yes'",
        "none": "No row has both",
        "taem": "team",
    }.items():
        with pytest.raises(InputError, match=message):
            tickets.train_classifier(column)
    with pytest.raises(InputError, match="no classifier of the column 'tags'"):
        tickets.predict("invoice", column="tags")
    with pytest.raises(InputError, match="No row has a value in both"):
        tickets.compute_agreement("team", "one")


def test_commands(tickets, cli, tmp_path):
    scores = cli("train", tickets.directory, "--column", "team", "--json").json()
    assert (scores["examples"], scores["accuracy"], scores["kappa"]) == (30, 1, 1)
    create_tickets(3, 900).write_csv(tmp_path / "new.csv")
    arguments = "--column", "team", "--input", tmp_path / "new.csv", "--json"
    assert [row["label"] for row in cli("predict", tickets.directory, *arguments).json()] == TEAMS
    output = cli("agreement", tickets.directory, "team", "tags", "--where", "truth=login").out
    assert "Compared 10 rows: agreement 50.0%" in output


def test_http_api(tickets):
    app = create_app(tickets.directory)
    with TestClient(app, base_url="http://localhost") as client:

        def post(route, **body):
            return client.post(f"/api/{route}", json=body)

        assert post("classifiers", column="tags").json()["examples"] == 30
        assert post("predict", texts=["toner jam"], column="tags").json()[0]["label"] == [
            "printing"
        ]
        assert post("agreement", first="team", second="truth").json()["kappa"] == 1
        assert post("classifiers/remove", column="tags").is_success
        assert post("predict", texts=["toner"], column="tags").is_client_error


def test_study_keeps_its_classifier(tmp_path):
    create_tickets(90, 0, 30).with_columns(other=pl.col("text").reverse()).write_csv(
        tmp_path / "1.csv"
    )
    create_tickets(12, 500).with_columns(other=pl.lit("")).write_csv(tmp_path / "2.csv")
    spec = tmp_path / "survey.toml"
    spec.write_text(
        'data = "1.csv"\nid = "id"\nlanguage = "en"\n'
        '[texts.why]\ncolumn = "text"\n[texts.other]\ncolumn = "other"\n'
    )
    study = Study.run(spec, tmp_path / "study")
    with pytest.raises(InputError, match="--map"):
        study.train_classifier("team")
    assert study.train_classifier("team", map="why")["examples"] == 30
    study = Study.run(spec, study.directory)
    study.add(tmp_path / "2.csv")
    assert_teams_are_predicted(study)
    assert study.crosstab("team_predicted")["count"].to_list() == [34, 34, 34]
    assert study.predict("refund", column="team")["label"].to_list() == ["billing"]
    study.train_classifier("team", map="other")
    assert {"why_team_predicted", "other_team_predicted"} <= {*study.dataset.variables}
    assert study.table()["other_team_confidence"].null_count() == 12
