"""Synthetic files in the layouts of survey tools and statistics packages."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from textsom import Study
from textsom.survey.non_answers import STATUSES, classify_answers
from textsom.survey.numeric_codes import are_category_codes, find_sentinel_values

ROW_COUNT = 60
ITEMS = {
    f"Q1_{item}": [1 + (row + item // 3) % 5 for row in range(ROW_COUNT)] for item in (1, 2, 3)
}
BLOCK = '[blocks.b]\nitems = ["Q1_1", "Q1_2", "Q1_3"]\n'
QUALTRICS = {
    "StartDate": ["2024-03-01 10:00:00"] * ROW_COUNT,
    "Status": ["IP Address"] * ROW_COUNT,
    "ResponseId": [f"R_{row}" for row in range(ROW_COUNT)],
}


def repeat_cells(*cells):
    return list(cells) * (ROW_COUNT // len(cells))


@pytest.mark.parametrize(
    "columns",
    [
        {"Status": repeat_cells("Survey Preview", "Survey Test", *["IP Address"] * 4)},
        {"Status": repeat_cells(1, 17, 0, 0, 4, 16)},
        {"DistributionChannel": repeat_cells("preview", "test", *["email"] * 4)},
    ],
)
def test_qualtrics_previews_are_excluded_and_reported(draft_and_load, caplog, columns):
    draft, _, answers = draft_and_load(QUALTRICS | columns | ITEMS)
    assert answers.ids == [f"R_{row}" for row in range(ROW_COUNT) if row % 6 > 1]
    assert draft.respondent_count == 40
    assert "20 of 60" in draft.warnings[0] and "20 of 60" in caplog.text


def test_status_column_of_other_files_excludes_nothing(draft_and_load):
    assert len(draft_and_load({"Status": repeat_cells(0, 1, 2)} | ITEMS)[2].ids) == ROW_COUNT


def test_display_order_columns_are_not_items(draft_and_load):
    order = {f"Q1_DO_{item}": np.roll(repeat_cells(1, 2, 3), item) for item in (1, 2, 3)}
    spec = draft_and_load(QUALTRICS | ITEMS | order | {"FL_4_DO": repeat_cells("a|b", "b|a")})[1]
    assert [block.items for block in spec.blocks.values()] == [tuple(ITEMS)]
    assert spec.background == ()


def test_qualtrics_minus_99_is_unanswered(draft_and_load):
    columns = {
        "Q2_1": repeat_cells(1, 0, -99),
        "Q2_2": repeat_cells(0, 1, -99),
        "change": repeat_cells(-100, -99, -80, 0, 40, 100),
        "comments": [f"answer number {row}" if row % 3 else "-99" for row in range(ROW_COUNT)],
    }
    answers = draft_and_load(QUALTRICS | ITEMS | columns)[2]
    assert answers.blocks["Q2"].kind == "multi"
    assert answers.blocks["Q2"].codes[:3].tolist() == [[1, 0], [0, 1], [-1, -1]]
    assert answers.table["comments"].null_count() == 20
    assert answers.background["change"].null_count() == 0


@pytest.mark.parametrize(
    ("choice", "cells"),
    [
        *((label, [label]) for label in ("N/A", "No", "Don't know")),
        ("Other (please specify)", ["my dad drives", "tram line 4"]),
    ],
)
def test_every_surveymonkey_choice_stays_in_the_base(draft_and_load, choice, cells):
    ticks = ["Bus,,", ",Bike,"] * 20 + [f",,{cell}" for cell in cells] * (20 // len(cells))
    text = f"Respondent ID,Travel,,\n,Bus,Bike,{choice}\n"
    text += "".join(f"{row},{line}\n" for row, line in enumerate(ticks))
    block = draft_and_load(text)[2].blocks["Travel"]
    assert block.items[-1] == f"Travel [{choice}]"
    assert block.codes.sum(axis=0).tolist() == [20, 20, 20]


def test_ranking_in_one_cell_gives_each_choice_a_rank(draft_and_load, load_answers):
    orders = permutations(["Pay", "Team", "Hours, shifts"])
    data = ITEMS | {"rank": repeat_cells(*(";".join(order) + ";" for order in orders))}
    draft, spec, answers = draft_and_load(data)
    (name,) = (name for name, block in spec.blocks.items() if block.kind == "ranking")
    block = answers.blocks[name]
    assert block.items == ("rank [Hours, shifts]", "rank [Pay]", "rank [Team]")
    assert np.take(block.values, block.codes[:2]).tolist() == [[3, 1, 2], [2, 1, 3]]
    assert "ranking" in " ".join(draft.warnings)
    assert load_answers(data, f'background = ["rank"]\n{BLOCK}').background.row(0) == (3, 1, 2)


@pytest.mark.parametrize("code_format", ["A{}", "AO{:02}"])
def test_limesurvey_codes_are_a_scale_and_metadata_is_excluded(draft_and_load, code_format):
    codes = [code_format.format(number) for number in range(1, 6)]
    data = {"id": range(ROW_COUNT), "lastpage": repeat_cells(1, 2), "seed": range(99, 159)}
    data |= {f"G01Q01[SQ00{item}]": repeat_cells(*codes[:2], *codes[3:]) for item in (1, 2, 3)}
    _, spec, answers = draft_and_load(data)
    (block,) = answers.blocks.values()
    assert (block.kind, list(block.labels), spec.background) == ("ordered", codes, ())


def test_labels_in_specification_order_uneven_codes(load_answers):
    labels = '{ 9 = "Strongly disagree", 2 = "Disagree", 4 = "Agree", 5 = "Strongly agree" }'
    data = dict.fromkeys(ITEMS, (9, 2, 4, 5))
    block = load_answers(data, f"{BLOCK}labels = {labels}").blocks["b"]
    assert block.labels == ("Strongly disagree", "Disagree", "Agree", "Strongly agree")
    assert block.codes[:, 0].tolist() == [0, 1, 2, 3]


def test_category_codes_have_no_mean(draft_and_load, load_answers):
    data = ITEMS | {
        "gender": repeat_cells(1, 2),
        "education": repeat_cells(1, 2, 3, 4, 5, "NA"),
        "children": repeat_cells(1, 2, 3),
    }
    spec = f'background = ["gender", "education", "children"]\n{BLOCK}'
    for answers in (draft_and_load(data)[2], load_answers(data, spec)):
        assert answers.background.row(4) == ("1", "5", 2)
        assert answers.background["education"].null_count() == 10


@pytest.mark.parametrize(
    ("name", "expected"),
    [("homeRegion", True), ("education_level", True), ("age_group", True), ("kunta", True),
     ("years_of_education", False), ("school_liking", False), ("age", False)],
)  # fmt: skip
def test_names_distinguish_codes_from_quantities(name, expected):
    assert are_category_codes(name, "", [1.0, 2.0, 3.0, 4.0]) is expected


def test_undeclared_missing_code_is_excluded_from_mean(load_answers, caplog):
    data = ITEMS | {"height": repeat_cells(160.5, 170, 179.5, 999)}
    spec = f'background = ["height"]\n{BLOCK}'
    assert load_answers(data, spec).background["height"].mean() == 170
    assert "'999' is treated as missing" in caplog.text
    declared = load_answers(data, spec + '[columns]\nheight.kind = "number"')
    assert declared.background["height"].max() == 999


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([18, 40, 65, 99, 998, -9], [-9, 99, 998]),
        ([18, 40, 88, 99], []),
        ([199, 499, 999], []),
        ([-1, 0, 1, 2], []),
        ([-12, -9, 3, 20], []),
    ],
)
def test_only_outlying_codes_are_sentinels(values, expected):
    assert find_sentinel_values(values) == expected


def test_scale_with_labelled_ends_in_text_is_numeric(load_answers):
    data = ITEMS | {"life": repeat_cells("0 - Awful", "1", "2", "3", "4 - Great", "Don't know")}
    assert load_answers(data, f'background = ["life"]\n{BLOCK}').background["life"].mean() == 2


def test_spss_columns_are_filtered_by_code_or_label(tmp_path):
    columns = {
        "life": repeat_cells(0, 2, 5, 7, 10, 88),
        "country": repeat_cells("FI", "SE"),
        "edu": repeat_cells(1, 2, 3, 9),
    }
    life_labels = {code: str(code) for code in range(11)} | {0: "Worst", 10: "Best"}
    labels = {
        "life": life_labels | {88: "Don't know"},
        "country": {"FI": "Finland", "SE": "Sweden"},
        "edu": {1: "Basic", 2: "Secondary", 3: "Tertiary", 9: "Refusal"},
    }
    for name in ("a.sav", "b.sav"):
        frame = pd.DataFrame(ITEMS | columns)
        pyreadstat.write_sav(frame, tmp_path / name, variable_value_labels=labels)
    (tmp_path / "s.toml").write_text(f'data = "a.sav"\nbackground = ["life", "country"]\n{BLOCK}')
    study = Study.run(tmp_path / "s.toml", tmp_path / "study")
    assert np.nanmean(study.dataset.variables["life"].values) == 4.8
    expected_counts = {"life<=5": 30, "life>5": 20, "country=FI": 30, "country=Finland": 30}
    expected_counts |= {"country!=fi": 30, "edu=9": 15, "edu>=2": 30, "edu=1..2": 30}
    assert {where: len(study.select(where)) for where in expected_counts} == expected_counts
    study.add(tmp_path / "b.sav")
    assert len(study.select("country=FI")) == 60
    subset = study.subset(study.select("edu=1"), tmp_path / "subset")
    assert len(subset.select("country=FI")) == 30


def test_files_with_opposite_codings_are_aligned_by_label(load_answers, tmp_path):
    names = ["Disagree", "Neutral", "Agree"]
    for file_name, order in (("a.sav", names), ("b.sav", names[::-1])):
        frame = pd.DataFrame(dict.fromkeys(ITEMS, (1, 2, 3)))
        labels = {item: dict(enumerate(order, 1)) for item in ITEMS}
        pyreadstat.write_sav(frame, tmp_path / file_name, variable_value_labels=labels)
    block = load_answers(None, f'data = ["a.sav", "b.sav"]\n{BLOCK}').blocks["b"]
    assert np.take(block.labels, block.codes[:, 0]).tolist() == names + names[::-1]


def test_missing_code_of_category_fails_inequality_in_every_wave(tmp_path):
    pl.DataFrame(ITEMS | {"x": repeat_cells(1, 2, 999)}).write_csv(tmp_path / "a.csv")
    pl.DataFrame(ITEMS | {"x": repeat_cells(1, 2, 3)}).write_csv(tmp_path / "b.csv")
    (tmp_path / "s.toml").write_text(f'data = "a.csv"\nbackground = ["x"]\n{BLOCK}')
    study = Study.run(tmp_path / "s.toml", tmp_path / "study")
    study.add(tmp_path / "b.csv")
    assert study.dataset.variables["x"].categories == ("1", "2", "3")
    assert len(study.select("x>=2")) == 60


@pytest.mark.parametrize(
    ("status", "texts"),
    [
        ("answered", ["👍", "👎🏽", ":)", "❤️", "99", "🇫🇮"]),
        ("non-answer", ["-", "???", "🤷", "🤷‍♀️", "idk 😅", "💤"]),
        ("empty", ["-99", " -9", "999"]),
    ],
)
def test_emoji_are_answers_and_missing_codes_are_not(status, texts):
    assert {STATUSES[index] for index in classify_answers(texts, "en", ["💤"])} == {status}
