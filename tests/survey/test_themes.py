"""Drafted themes and users' codebooks in a study."""

import pyreadstat
import pytest

from textsom import Study

ANSWERS = ["the price is high", "delivery was slow", "support staff were rude"]
SPEC = """data = "wave1.csv"
id = "id"
language = "en"
background = ["gender"]
[texts.first]
column = "first"
{pool}
[texts.second]
column = "second"
{pool}
"""


def run_survey(directory, pool=""):
    """Of 80 synthetic respondents, 60 fill the first box, and 30 the second."""
    rows = [
        f"{row},{'fm'[row % 2]},{ANSWERS[row % 3] * (row < 60)},{ANSWERS[row % 2] * (row < 30)}\n"
        for row in range(80)
    ]
    (directory / "wave1.csv").write_text("id,gender,first,second\n" + "".join(rows))
    (directory / "survey.toml").write_text(SPEC.format(pool=pool))
    return Study.run(directory / "survey.toml", directory / "study")


def count_codes(study, name):
    return {code.name: (code.count, code.base) for code in study.codes(name)}


def test_edited_codebook_survives_rerun_and_codes_a_new_wave(tmp_path, cli):
    study = run_survey(tmp_path)
    themes = ["price", "delivery", "support staff"]
    assert count_codes(study, "first") == dict.fromkeys(themes, (20, 60))
    summary = cli("survey", "show", study.directory).out
    assert summary.index("Themes (first_codes)") < summary.index("Stability")
    study.apply_codebook({"codes": {"cost": {"query": "price", "include": ["1"]}}}, map="first")
    study = run_survey(tmp_path)
    assert count_codes(study, "first") == {"cost": (21, 60)}
    assert study.dataset.codebooks["second_codes"].is_draft

    rows = "".join(f"{row},f,Prices!,\n" for row in range(30))
    (tmp_path / "wave2.csv").write_text("id,gender,first,second\n" + rows)
    study.add(tmp_path / "wave2.csv")
    table = study.table()
    assert table.filter(file="wave2.csv")["first_codes [cost]"].to_list() == [True] * 30
    assert table["first_codes [cost]"].null_count() == 20
    cells = study.crosstab("first_codes", by="gender").filter(by="m")
    assert cells.select("count", "base").rows() == [(11, 30)]
    (cost,) = (code for code in study.compare("file")["codes"] if code["name"] == "cost")
    assert cost["values"]["wave2.csv"]["value"] == 1
    cli("export", study.directory, "-o", tmp_path / "coded.sav")
    columns, _ = pyreadstat.read_sav(tmp_path / "coded.sav", output_format="polars")
    assert columns["first_codes_cost"].sum() == 51


def test_pooled_boxes_count_a_respondent_once(tmp_path):
    study = run_survey(tmp_path, 'pool = "why"')
    assert [*study.dataset.codebooks] == ["why_codes"]
    assert count_codes(study, None)["price"] == (30, 60)
    assert all(code.name in e.text for code in study.codes() for e in code.examples)
    assert study.apply_codebook({"codes": {"slow": {"query": "slow"}}}) == "why_codes"
    assert count_codes(study, None) == {"slow": (30, 60)}


def test_draft_omits_the_question_and_joins_phrases_and_synonyms(tmp_path):
    answers = ["Acme: background check", "Acme: illness", "Acme: disease", "Acme: rain, wind"]
    rows = "".join(f'{row % 2 + 1}.0,"{answers[row % 4]}"\n' for row in range(60))
    (tmp_path / "wave.csv").write_text(f"rating,What bothers you at Acme (e.g. rain)?\n{rows}")
    (tmp_path / "survey.toml").write_text(
        'data = "wave.csv"\nlanguage = "en"\nbackground = ["rating"]\n'
        'columns.rating.kind = "category"\n'
        '[texts.why]\ncolumn = "What bothers you at Acme (e.g. rain)?"\n'
    )
    study = Study.run(tmp_path / "survey.toml", tmp_path / "study")
    expected = {"disease": (30, 60), "background check": (15, 60), "rain": (15, 60)}
    assert count_codes(study, None) == expected
    assert study.crosstab("rating")["value"].to_list() == ["1", "2"]
    assert len(study.select(where="rating=2.0")) == 30


def test_leading_themes_of_a_finnish_survey(data, tmp_path):
    (tmp_path / "survey.toml").write_text(
        f"data = '{data}/surveys/fsd2821_dev_coop_2012_fi.csv'\nweight = 'paino'\n"
        "language = 'fi'\nstemmer = 'snowball'\n[texts.q]\ncolumn = 'q11_3'\n"
    )
    codes = Study.run(tmp_path / "survey.toml", tmp_path / "study").codes()[:4]
    assert [code.name[:3] for code in codes] in (
        ["näl", "köy", war, "ilm"] for war in ("sot", "sod")
    )
    assert [code.share for code in codes] == pytest.approx([0.315, 0.265, 0.242, 0.199], abs=0.04)
