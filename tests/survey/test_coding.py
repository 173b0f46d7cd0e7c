"""Fuzzy coding, scores, reliability, and irregular responses from file to profile."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from textsom import Study
from textsom.errors import InputError
from textsom.survey.fuzzy_coding import build_fuzzy_sets

AGREEMENT = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]


@pytest.mark.parametrize("choice_count", [2, 3, 4, 5, 7, 11, 101])
def test_fuzzy_distance_increases_with_scale_distance(choice_count):
    fuzzy_sets = build_fuzzy_sets(choice_count)
    for answer, memberships in enumerate(fuzzy_sets):
        distances = np.linalg.norm(fuzzy_sets - memberships, axis=1)
        assert (np.diff(distances[answer:]) > 0).all()
        assert (np.diff(distances[: answer + 1]) < 0).all()


def test_fuzzy_sets_are_triangular_or_one_hot():
    assert build_fuzzy_sets(4)[1] == pytest.approx([2 / 3, 1, 2 / 3, 1 / 3])
    assert (build_fuzzy_sets(3, ordered=False) == np.eye(3)).all()


def test_alpha_matches_formula_and_unreversed_item_is_reported(run_study):
    rng = np.random.default_rng(0)
    answers = np.clip(np.rint(rng.normal(3, 1, (200, 1)) + rng.normal(size=(200, 4))), 1, 5)
    alpha = 4 / 3 * (1 - answers.var(axis=0).sum() / answers.sum(axis=1).var())
    columns = dict(zip("abcd", answers.T, strict=True)) | {"d": 6 - answers[:, 3]}
    spec = '[blocks.x]\nitems = ["a", "b", "c", "d"]\n'
    assert run_study(columns, spec).info()["maps"]["x"]["contrary_items"] == ["d"]
    study = run_study(columns, spec + 'reverse = ["d"]')
    assert study.info()["maps"]["x"]["alpha"] == pytest.approx(alpha, abs=1e-4)
    assert study.table()["x_score"].to_numpy() == pytest.approx(answers.mean(axis=1))


def test_items_with_verbal_labels_share_one_scale(run_study):
    columns = {
        "a": ["Strongly disagree", "agree ", "Don't know", "Strongly agree"],
        "b": ["Disagree", "Strongly agree", "Disagree", "Strongly disagree"],
    }
    spec = '[blocks.x]\nitems = ["a", "b"]'
    study = run_study(columns, spec)
    block = study.info()["maps"]["x"]
    assert [label.strip().capitalize() for label in block["scale"]] == AGREEMENT
    assert block["off_scale"] == {"Don't know": 1}
    assert study.table()["x_score"].to_list() == [1.5, 3.5, 2, 2.5]
    with pytest.raises(InputError, match="'Agre'"):
        run_study(columns | {"b": ["Agre"] * 4}, f"{spec}\nscale = {AGREEMENT}")


def test_spec_scale_orders_non_monotonic_codes(run_study):
    codes = [9, 2, 4, 5] * 10
    study = run_study({"a": codes, "b": codes}, '[blocks.x]\nitems = ["a", "b"]\nscale = [9,2,4,5]')
    assert study.table()["x_score"].to_list() == [1, 2, 3, 4] * 10
    assert study.select("a<4").rows[:3].tolist() == [0, 1, 4]


def test_missing_codes_are_counted_and_excluded_from_means_and_maps(tmp_path):
    frame = pd.DataFrame({"a": [1, 4, 7, 99.0], "b": [2, 3, 77, 88.0], "c": [7, 7, 1, 99.0]})
    missing = {"a": [7, 99], "b": [77, 88], "c": [99]}
    pyreadstat.write_sav(frame, tmp_path / "in.sav", missing_ranges=missing)
    (tmp_path / "in.toml").write_text(
        'data = "in.sav"\n[blocks.x]\nitems = ["a", "b"]\n[blocks.y]\nitems = ["c"]'
    )
    study = Study.run(tmp_path / "in.toml", tmp_path / "out")
    assert study.info()["maps"]["x"]["off_scale"] == {"7": 1, "99": 1, "77": 1, "88": 1}
    assert study.table()["x_node"].is_null().to_list() == [False, False, True, True]
    variables = study.profile()["variables"]
    assert [(variables[name]["n"], variables[name]["mean"]) for name in "ac"] == [(2, 2.5), (3, 5)]
    assert len(study.select("a=99")) == 1


def test_multi_select_cells_are_parsed_as_sets(run_study):
    columns = {"m": ["2,5", "1,2,5", "1", "5"], "q": [1, 2, 3, 4]}
    study = run_study(columns, 'background = ["m"]\n[blocks.x]\nitems = ["q"]')
    assert study.profile()["variables"]["m"]["shares"] == {"1": 0.5, "2": 0.5, "5": 0.75}
    assert study.select("m=2").rows.tolist() == [0, 1]
    study = run_study(columns, '[blocks.x]\nitems = ["m"]\nkind = "multi"')
    assert study.profile()["variables"]["m [5]"]["mean"] == 0.75


def test_extra_header_rows_are_skipped_and_duplicate_columns_are_retained(tmp_path):
    rows = [f"R_{n},{n % 4 + 1},{n // 2 % 4 + 1},{n % 3 + 1}" for n in range(12)]
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("_recordId", "a", "b", "c"))
    wording = 'Response ID,"I like\nschool",I like maths,I like art'
    (tmp_path / "q.csv").write_text("\n".join(["ResponseId,Q1_1,Q1_2,Q1_2", wording, ids, *rows]))
    (tmp_path / "q.toml").write_text('data = "q.csv"\n[blocks.x]\nitems = ["Q1_1", "Q1_2"]')
    study = Study.run(tmp_path / "q.toml", tmp_path / "out")
    assert len(study) == 12
    assert study.profile()["variables"]["Q1_1"]["label"].split() == ["I", "like", "school"]
    assert sum(name.startswith("Q1_2") for name in study.table().columns) == 2


@pytest.mark.parametrize("factor", [1, 150])
def test_weights_affect_proportions_but_not_counts(run_study, factor):
    columns = {"w": [factor, factor, 8 * factor], "g": ["a", "a", "b"], "q": [1, 2, 4]}
    spec = 'weight = "w"\nbackground = ["g"]\n[blocks.x]\nitems = ["q"]'
    profile = run_study(columns, spec).profile(where="g=b")
    assert (profile["share"], profile["n"]) == (0.8, 1)
    for message, weight in (("negative", -1), ("missing", None)):
        with pytest.raises(InputError, match=message):
            run_study(columns | {"w": [1, weight, 8]}, spec)


def test_node_count_is_limited_by_response_pattern_count(run_study):
    answers = np.random.default_rng(0).integers(1, 5, (3, 5000))
    study = run_study(dict(zip("abc", answers, strict=True)), '[blocks.x]\nitems = ["a", "b", "c"]')
    assert study.info()["maps"]["x"]["finest"] == "8x8"
