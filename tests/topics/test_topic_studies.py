"""Topic edits in a study, and their survival of a new wave and a repeated run."""

import csv
import shutil
from itertools import permutations

import numpy as np
import pytest

from textsom import Study
from textsom.errors import InputError

SUBJECTS = [
    "kind teachers help explain patient",
    "cold lunch queue canteen food",
    "noise loud corridor shouting bell",
    "football games break yard play",
    "bus late timetable stop driver",
]
BLOCK = '[blocks.mood]\nitems = ["m1", "m2", "m3"]\nscale = [1, 2, 3, 4]\n'


def write_answers(path, subjects, first_id=0):
    rng = np.random.default_rng(first_id)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["pupil", "m1", "m2", "m3", "why"])
        for row, subject in enumerate(subjects, first_id):
            answer = " ".join(rng.permutation(SUBJECTS[subject].split())[:3])
            writer.writerow([f"P{row}", *rng.integers(1, 3, 3) + 2 * (row % 2), answer])


@pytest.fixture(scope="module")
def edited_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    write_answers(directory / "a.csv", [0, 1, 2, 3] * 30)
    (directory / "s.toml").write_text(
        f'data = "a.csv"\nid = "pupil"\nlanguage = "en"\n{BLOCK}'
        '[texts.why]\ntopics = 4\ncolumn = "why"\nnon_answers = ["bus pass"]\n'
    )
    study = Study.run(directory / "s.toml", directory / "s")
    study.rename_topic(study.merge_topics([2, 0], map="why"), "Both", map="why")
    study.hide_topic(1, map="why")
    study.rename_topic(0, "First kind", map="mood")
    return directory


@pytest.fixture
def study(edited_directory, tmp_path):
    return Study.open(shutil.copytree(edited_directory, tmp_path / "copy") / "s")


def test_edits_reach_export_summary_and_prediction(study):
    table = study.table()
    assert dict(table["why_topic"].value_counts().iter_rows()) == {2: 60, 3: 30, None: 30}
    assert table.filter(why_topic_name="Both")["why_topic"].to_list() == [2] * 60
    groups = study.info()["maps"]["why"]["groups"]
    assert [(group["topic"], group["size"]) for group in groups] == [(2, 60), (3, 30)]
    assert groups[0]["name"] == "Both"
    assert study.predict(table["why"])["topic"].to_list() == table["why_topic"].to_list()
    with pytest.raises(InputError, match="--map: 'why'"):
        study.merge_topics([0, 1])


def test_filters_accept_the_topics_of_any_map(study):
    expected = study.group("Both").selection.mask
    for where, map in (("why_topic=2", None), ("topic=Both", "why")):
        assert (study.select(where, map=map).mask == expected).all()
    hits = study.search("teachers lunch", 200, where="topic=2", show="topic_name", map="why")
    assert {hit.columns["topic_name"] for hit in hits} == {"Both"}


def test_subset_keeps_edited_topics_and_codebook(study, tmp_path):
    study.apply_codebook({"codes": {"food": {"query": "lunch", "include": ["P0", "P100"]}}})
    subset = study.subset(None, tmp_path / "subset", ids=[f"P{row}" for row in range(48)])
    assert subset.table()["why_topic"].to_list() == study.table()["why_topic"][:48].to_list()
    assert len(subset.group("Both")) == 24
    assert subset.dataset.get_codebook().codes["food"].include == ("P0",)


def test_non_answers_are_predicted_as_missing(study):
    predicted = study.predict(["Bus pass!", "no comment", "-99"])
    assert predicted.rows() == [(None, None, None)] * 3


def test_degenerate_question_map_is_reported(tmp_path, caplog):
    # Permutations of the same words are distinct answers with equal vectors.
    answers = [*map(" ".join, permutations(SUBJECTS[0].split())), *SUBJECTS]
    (tmp_path / "a.csv").write_text("\n".join(["why", *answers]))
    (tmp_path / "s.toml").write_text(
        'data = "a.csv"\nlanguage = "en"\npreprocessors = []\n[texts.why]\ncolumn = "why"\n'
    )
    Study.run(tmp_path / "s.toml", tmp_path / "s")
    assert "Open question 'why': The map is degenerate" in caplog.text


def test_new_wave_inherits_edits_and_undo_restores_topics(study):
    write_answers(study.directory.parent / "b.csv", [0, 1, 2, 3] * 5, 500)
    study.add(study.directory.parent / "b.csv")
    assert len(study.group("Both")) == 70
    for _ in range(3):
        study.undo_topic_edit(map="why")
    assert [topic.size for topic in study.topics(map="why")] == [35] * 4


def test_repeated_run_keeps_edits_and_adds_new_subject(study, cli):
    directory, topics = study.directory.parent, study.table()["why_topic"]
    write_answers(directory / "a.csv", [0, 1, 2, 3] * 30 + [4] * 25)
    assert "New: 4" in cli("survey", "run", directory / "s.toml", "-o", study.directory).out
    study.refresh()
    assert study.table()["why_topic"].to_list() == [*topics, *[4] * 25]
    assert [group.name for group in study.groups() if group.is_topic] == ["First kind", "Both"]
    summary = cli("survey", "run", directory / "s.toml", "-o", study.directory, "--json").json()
    assert summary["topic_changes"]["why"]["kept"] == 145
    reset = Study.run(directory / "s.toml", study.directory, reset_topics=True)
    assert not any(topic.named or topic.hidden for topic in reset.topics(tree=True, map="why"))


def test_hiding_a_topic_keeps_other_stabilities_without_a_bootstrap(study, monkeypatch):
    expected = study.info()["maps"]["why"]["groups"][0]["stability"]
    monkeypatch.delattr("textsom.survey.open_questions._estimate_stabilities")
    study.hide_topic(3, map="why")
    assert [group["stability"] for group in study.info()["maps"]["why"]["groups"]] == [expected]
