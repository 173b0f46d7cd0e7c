"""Crosstabs, trends, effects and SPSS files through the CLI and the HTTP API."""

import zipfile

import numpy as np
import polars as pl
import pyreadstat
import pytest
from fastapi.testclient import TestClient

from textsom import Study
from textsom.views import plots
from textsom.views.explorer.app import create_app

SPEC = """data = "in.csv"
id = "id"
wave = "year"
background = ["gender", "age", "tools", "joined"]
[columns]
gender = { labels = { 1 = "nainen", 2 = "=1+1" } }
tools = { kind = "multi" }
[blocks.mood]
items = ["Do you agree?", "q2"]
scale = [1, 2, 3, 4]
labels = { 1 = "never", 2 = "rarely", 3 = "often", 4 = "always" }
missing = [9]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory, rows = tmp_path_factory.mktemp("tabulation"), np.arange(240)
    gender, rng = 1 + rows % 2, np.random.default_rng(0)
    columns = {
        "id": rows,
        "year": 2020 + rows // 120,
        "gender": gender,
        "age": 18 + rows // 2 % 60,
        "joined": ["late" if row >= 100 else "early" for row in rows.tolist()],
        "tools": ["saw; axe", "saw", "axe"] * 40 + ["saw; axe", "saw; drill", "axe"] * 40,
        "Do you agree?": np.where(rows < 4, 9, gender + rng.integers(3, size=240)),
        "q2": gender + rng.integers(3, size=240),
    }
    pl.DataFrame(columns).write_csv(directory / "in.csv")
    (directory / "in.toml").write_text(SPEC)
    return Study.run(directory / "in.toml", directory / "in.textsom")


def test_cli_and_http_return_the_python_frame(study, cli):
    client = TestClient(create_app(study.directory), base_url="http://localhost")
    for frame, arguments, body in [
        (
            study.crosstab("topic", ["gender", "age"], where="year=2021"),
            "crosstab topic --by gender --by age --where year=2021",
            {"variable": "topic", "by": ["gender", "age"], "selection": {"where": ["year=2021"]}},
        ),
        (
            study.compute_trends("year", "joined", "year"),
            "trends --date year --variable joined --interval year",
            {"date": "year", "variable": "joined", "interval": "year"},
        ),
        (
            study.compute_effects("mood", ["gender", "age"]),
            "effects mood --by gender --by age",
            {"outcome": "mood", "by": ["gender", "age"]},
        ),
    ]:
        command, *options = arguments.split()
        assert cli(command, study.directory, *options, "--json").json() == frame.to_dicts()
        assert client.post(f"/api/{command}", json=body).json() == frame.to_dicts()
        assert frame["value"].drop_nulls()[0] in cli(command, study.directory, *options).out


def test_option_of_one_wave_is_shown_untested(study):
    frame = study.crosstab("tools", by="year")
    assert frame.filter(value="drill").select("by", "count", "base", "adjusted_p").rows() == [
        (None, 40, 120, None),
        ("2020", 0, 0, None),
        ("2021", 40, 120, None),
    ]
    assert frame.filter(value="saw")["share"].to_list() == pytest.approx([2 / 3] * 3)


def test_workbook_is_formatted_guarded_and_has_no_formula(study, cli, tmp_path):
    path = tmp_path / "table.xlsx"
    arguments = ("crosstab", study.directory, "q2", "--by", "gender", "-o", path)
    path.write_text("a user's file")
    assert "--overwrite" in cli(*arguments, status=1).err
    cli(*arguments, "--overwrite")
    with zipfile.ZipFile(path) as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in archive.read("xl/sharedStrings.xml")
        assert "0.0%&quot; ▲&quot;" in archive.read("xl/styles.xml").decode()


def test_trend_plot_of_study_omits_small_cells(study):
    selection = study.select("id>=97")  # leaves 3 early and 20 late respondents in 2020
    figure = plots.trends(study, "year", "joined", "year", selection)
    (axes,) = figure.axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), [np.nan, 1])


def test_spss_export_has_labels_and_missing_codes(study, cli, tmp_path):
    cli("export", study.directory, "-o", tmp_path / "out.sav")
    table, metadata = pyreadstat.read_sav(tmp_path / "out.sav", user_missing=True)
    labels = metadata.variable_value_labels
    assert labels["Do_you_agree"] == {1: "never", 2: "rarely", 3: "often", 4: "always", 9: "9"}
    assert metadata.column_names_to_labels["Do_you_agree"] == "Do you agree?"
    assert metadata.missing_ranges["Do_you_agree"] == [{"lo": 9, "hi": 9}]
    assert labels["gender"] == {1: "nainen", 2: "=1+1"}
    assert table["gender"].tolist() == [1, 2] * 120
    assert table["tools_saw"].sum() == 160
    assert labels["topic"][0] == study.dataset.get_map().format_topic_label(0)
