"""Recovery of planted clusters, and absence of false positives on unclustered data."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks import surveys
from textsom import Study
from textsom.datasets.school_survey import LANGUAGES, generate_school_survey, write_school_survey
from textsom.survey.clustering import cluster_respondents
from textsom.survey.spec import load_spec
from textsom.survey.spec_inference.draft import draft_spec

CORPUS = Path(__file__).parents[2] / "corpora/school"


def test_school_survey_clusters_and_planted_effects_are_recovered(tmp_path, full):
    rows = list(islice(surveys.measure_school_recovery(tmp_path), None if full else 2))
    for _, kmeans_score, score, groups, *recovered in rows:
        assert 0.8 <= kmeans_score <= 0.9
        assert score >= 0.8
        assert (groups, recovered) == (4, [True] * 3)


@pytest.mark.parametrize("structure", surveys.CLUSTERED_STRUCTURES)
def test_planted_clusters_are_recovered(structure, full):
    scores = []
    for answers, groups, _ in islice(surveys.iter_calibrated_surveys(structure), 10 if full else 1):
        labels = cluster_respondents(answers, np.ones(30), force_partition=True).partition.assign(
            answers
        )
        scores.append(adjusted_rand_score(groups, labels))
    assert np.mean(scores) >= (0.8 if full and structure != "150 respondents" else 0.7)


@pytest.mark.parametrize("structure", surveys.UNCLUSTERED_STRUCTURES)
def test_unclustered_data_is_not_reported_as_distinct(structure, full):
    for seed in range(20 if full else 2):
        answers = surveys.simulate_survey(structure, seed)[0](0.7)
        assert cluster_respondents(answers, np.ones(30)).verdict != "distinct"


def test_continuum_is_reported_and_partitioned_by_score(run_study, cli):
    answers = surveys.simulate_survey("one factor", 0)[0](0.7)[:400, :6]
    spec = '[blocks.x]\nitems = ["a", "b", "c"]\n[blocks.y]\nitems = ["d", "e", "f"]'
    study = run_study(dict(zip("abcdef", answers.T, strict=True)), spec)
    assert "no distinct kinds" in cli("survey", "show", study.directory).out
    assert {"x: low", "x: middle", "x: high"} <= {group.name for group in study.groups()}
    scores = {g["name"]: g["score"] for g in study.info()["maps"]["x"]["groups"]}
    assert scores["x: low"] < scores["x: middle"] < scores["x: high"]


def test_clusters_are_stable_and_named_by_distinctive_traits(school):
    info = school.info()
    groups = info["maps"]["concluding"]["groups"]
    assert info["distinct_kinds"]
    assert min(group["stability"] for group in groups) > 0.9
    true_labels, labels = generate_school_survey()[1], school.table()["group"]
    assert labels.filter(true_labels == 1).mode()[0].startswith("low teachers")
    assert "high distress" in labels.filter(true_labels == 2).mode()[0]


def test_ranking_traits_use_item_wording_and_rank(run_study):
    ranks = np.repeat([[1, 2, 3], [3, 2, 1]], 30, axis=0)
    spec = '[blocks.x]\nitems = ["a", "b", "c"]\n[columns]\n'
    foods = {"a": "Soup", "b": "Fish", "c": "Cake"}
    spec += "\n".join(f'{item}.wording = "Rank these - {food}"' for item, food in foods.items())
    study = run_study(dict(zip("abc", ranks.T, strict=True)), spec)
    assert set(study.table()["x_group"][0].split(", ")) == {"Soup = 1", "Cake = 3"}


def test_membership_is_one_for_members_and_decreases_with_distance(school):
    table = school.table()
    name = table["group"][0]
    memberships, members = table[f"membership of {name}"], table["group"] == name
    assert ((memberships == 1) == members).all()
    low = table["membership of teachers: low"]
    by_group = [low.filter(table["teachers_group"] == g).mean() for g in ("middle", "high")]
    assert 1 > by_group[0] > 2 * by_group[1] > 0


@pytest.mark.parametrize("language", LANGUAGES)
def test_bundled_survey_matches_generator_output(language, tmp_path):
    write_school_survey(tmp_path, language)
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (CORPUS / path.name).read_bytes()


def test_finnish_survey_clusters_are_recovered(tmp_path):
    study = Study.run(CORPUS / "school_fi.toml", tmp_path / "koulu")
    table, true_labels = study.table(), generate_school_survey()[1]
    assert adjusted_rand_score(true_labels, table["topic"]) > 0.8
    words = study.profile(topic=table["topic"].filter(true_labels == 1).mode()[0])["keywords"]
    assert any(word.startswith("epäreilu") for word in words["ikavinta"][:3])


def test_draft_recovers_blocks_and_reversed_items(tmp_path):
    expected_spec = load_spec(CORPUS / "school_en.toml")
    (tmp_path / "s.toml").write_text(draft_spec(expected_spec.data, tmp_path / "s.toml").toml)
    drafted_spec = load_spec(tmp_path / "s.toml")
    blocks = [
        [(b.items, b.reverse) for b in spec.blocks.values()]
        for spec in (expected_spec, drafted_spec)
    ]
    assert blocks[0] == blocks[1]
