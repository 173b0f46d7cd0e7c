"""The study lifecycle: reruns, waves, subsets and CLI commands."""

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from textsom import Collection, Study
from textsom.datasets.school_survey import generate_school_survey
from textsom.errors import InputError, LimitError, StorageError
from textsom.views.report import report_html

SMALL_SPEC = """id = "pupil"
background = ["gender"]
[blocks.teachers]
items = ["fair", "listen", "help"]
scale = [1, 2, 3, 4]
[blocks.belonging]
items = ["have_friends", "be_myself", "included"]
scale = [1, 2, 3, 4]
[texts.worst]
column = "worst"
"""


@pytest.fixture(scope="module")
def pupils():
    return generate_school_survey(pupil_count=300)[0]


def test_results_are_invariant_to_row_order_and_thread_count(run_study, pupils):
    for spec in (SMALL_SPEC, SMALL_SPEC.replace('id = "pupil"', "")):
        first = run_study(pupils, spec, jobs=1)
        table, info = first.table().sort("id"), first.info()
        second = run_study(pupils.sample(fraction=1, shuffle=True, seed=1), spec, jobs=2)
        assert second.table().sort("id").equals(table)
        assert second.info() == info


def test_background_is_never_a_training_input(run_study, pupils):
    nodes = run_study(pupils, SMALL_SPEC).table()["node"]
    other = run_study(pupils.with_columns(pl.col("gender").reverse()), SMALL_SPEC)
    assert other.table()["node"].equals(nodes)
    other.group("boys", where="gender=boy")
    with pytest.raises(InputError, match="cannot be training inputs"):
        other.conclude(["boys"])


def test_rerun_preserves_groups_and_reports_missing_members(run_study, pupils, caplog):
    study = run_study(pupils, SMALL_SPEC)
    members = set(
        study.table()["id"].filter(study.group("sour", where="teachers<2").selection.mask)
    )
    removed_id = min(members)
    study = run_study(pupils.filter(pl.col("pupil") != int(removed_id)).reverse(), SMALL_SPEC)
    assert f"1 of the {len(members)} members of the group 'sour'" in caplog.text
    assert removed_id in caplog.text
    assert set(study.table().filter("in sour")["id"]) == members - {removed_id}
    assert study.profile("sour")["variables"]["fair"]["significant"] is None
    assert len(run_study(pupils, SMALL_SPEC).group("sour")) == len(members)


def test_failed_rerun_preserves_study_and_collection_is_not_overwritten(
    run_study, pupils, tmp_path
):
    directory = run_study(pupils, SMALL_SPEC).directory
    with pytest.raises(InputError, match="Did you mean 'listen'"):
        run_study(pupils, SMALL_SPEC.replace("listen", "lisen"))
    with pytest.raises(LimitError, match="at most 100"):
        run_study(pupils, f"groups = 101\n{SMALL_SPEC}")
    assert len(Study.open(directory)) == 300
    Collection.build(["some text"], tmp_path / "other", map=False)
    with pytest.raises((InputError, StorageError), match="overwrite"):
        Study.run(tmp_path / "in.toml", tmp_path / "other")


def test_add_assigns_wave_without_changing_existing_assignments(run_study, pupils, tmp_path, cli):
    study = run_study(pupils, SMALL_SPEC)
    size, before = len(study.group("sour", where="teachers<2")), study.table()
    pupils.write_csv(tmp_path / "later.csv")
    cli("survey", "add", study.directory, tmp_path / "later.csv")
    study.refresh()
    assignment_columns = pl.selectors.matches(
        "(node|topic|group)$|^membership of (high|low|teachers|worst)"
    )
    after = study.table().select(assignment_columns)
    assert after[:300].equals(before.select(assignment_columns))
    assert after[300:].equals(before.select(assignment_columns))
    assert len(study.group("sour")) == size
    comparison = study.compare()
    assert comparison["n"] == {"in.csv": 300, "later.csv": 300}
    assert not any(c["significant"] for m in comparison["measures"] for c in m["values"].values())
    assert (
        "already holds"
        in cli("survey", "add", study.directory, tmp_path / "later.csv", status=1).err
    )
    with pytest.raises(InputError, match=r"later\.csv"):
        run_study(pupils, SMALL_SPEC)


def test_compare_detects_planted_change_between_waves(school, cli):
    result = cli("survey", "compare", school.directory, "--json").json()
    changed = [m for m in result["measures"][:4] if m["values"]["2025"]["significant"]]
    assert [measure["name"].split(",")[0] for measure in changed] == ["low teachers"]
    table = school.table().filter(year=2025).with_columns(pl.col("weight").cast(float))
    proportion = table.filter(group=changed[0]["name"])["weight"].sum() / table["weight"].sum()
    assert changed[0]["values"]["2025"]["value"] == pytest.approx(proportion)
    assert "countryside" in cli("survey", "compare", school.directory, "--by", "area").out


def test_project_covers_every_map(school):
    selection = school.select(group="teachers: low")
    projected = school.project(selection)
    assert list(projected) == list(school.info()["maps"])
    assert projected["concluding"].counts.sum() == len(selection)
    assert np.nanmax(projected["worst"].shares) > 0.8
    assert np.nanmin(projected["worst"].shares) < 0.1


def test_associations_distinguish_related_and_unrelated_maps(run_study, pupils, cli):
    shuffled = pupils.with_columns(pl.col("have_friends", "be_myself", "included").shuffle(0))
    directory = run_study(shuffled, SMALL_SPEC).directory
    pairs = {tuple(p["maps"]): p for p in cli("survey", "associations", directory, "--json").json()}
    assert pairs["teachers", "worst"]["cramers_v"] > 0.25
    assert pairs["teachers", "belonging"]["cramers_v"] < 0.12
    assert pairs["concluding", "teachers"]["circular"]
    assert "teachers" in cli("survey", "associations", directory).out


def test_circularity_propagates_through_operators_and_concluding_map(school):
    def get_untested_variables(selection):
        variables = school.profile(selection)["variables"]
        return {name for name, entry in variables.items() if entry["significant"] is None}

    sour = ~school.select(group="teachers: high") & school.select("gender=boy")
    items = set(school.info()["maps"]["teachers"]["items"])
    assert get_untested_variables(sour) == {"teachers", "gender", *items}
    assert len(get_untested_variables(school.select(topic=0))) == 29 + 6
    assert get_untested_variables(school.select(query="unfair", map="worst")) == {"worst_codes"}
    all_codebooks = {"best_codes", "feeling_codes", "worst_codes"}
    assert get_untested_variables(school.select(query="unfair")) == all_codebooks


def test_rerun_preserves_concluding_map_input_groups(school_copy, tmp_path, cli):
    school_copy.group("wronged", query="unfair", map="worst")
    cli("survey", "conclude", school_copy.directory, "wronged", "belonging: low")
    study = Study.run(tmp_path / "school_en.toml", school_copy.directory)
    assert set(study.info()["maps"]["concluding"]["trained_on_groups"]) == {
        "wronged",
        "belonging: low",
    }
    after, before = (s.project("wronged")["concluding"].counts for s in (study, school_copy))
    assert np.count_nonzero(after) < np.count_nonzero(before)


def test_cli_commands_accept_study(school_copy, tmp_path, cli):
    directory = school_copy.directory
    assert cli("info", directory, "--json").json()["documents"] == 1380
    assert "alpha" in cli("info", directory).out
    cli("check", directory)
    cli("group", directory, "sour", "--map", "teachers", "--topic", 1, "--where", "gender=boy")
    size = cli("profile", directory, "--group", "sour", "--json").json()["n"]
    assert "Keywords in worst" in cli("profile", directory, "--group", "sour").out
    cli("export", directory, "-o", tmp_path / "out.parquet", "--topics", 3)
    table = pl.read_parquet(tmp_path / "out.parquet")
    assert (len(table), table["topic"].n_unique(), table["in sour"].sum()) == (1380, 3, size)
    assert {"id", "node", "worst_node", "teachers_group", "membership of sour"} < {*table.columns}
    cli("subset", directory, "--group", "sour", "-o", tmp_path / "closer")
    assert set(Study.open(tmp_path / "closer").table()["id"]) == set(table.filter("in sour")["id"])


def test_survey_demo_prints_groups_and_typical_answers(cli, tmp_path):
    output = cli("demo", "--survey", "-o", tmp_path / "demo").out
    assert "4 groups describe them" in output
    assert "Typical answer" in output


@pytest.mark.parametrize("size", [1, 2, 5])
def test_study_runs_with_very_few_respondents(run_study, pupils, cli, size):
    study = run_study(pupils.drop_nulls()[:size], SMALL_SPEC)
    assert "fewer than 30" in cli("survey", "show", study.directory).out
    assert len(study.table()) == size
    assert study.profile(ids=study.table()["id"][0])["n"] == 1


def test_item_filters_accept_codes_and_labels(run_study):
    spec = """[blocks.b]
    items = ["a", "c"]
    scale = [9, 2, 4, 5]
    missing = [77]
    labels = { 9 = "never", 2 = "rarely", 4 = "often", 5 = "always" }
    """
    study = run_study({"a": [9, 2, 2, 4, 4, 4, 5, 5, 5, 5, 77], "c": [2, 4] * 5 + [9]}, spec)
    sizes = {"a>=4": 7, "a>=often": 7, "a<=2": 3, "a=9..2": 3, "a=4": 3, "a!=4": 7, "a=77": 1}
    assert {where: len(study.select(where)) for where in sizes} == sizes
    assert not len(study.select("a=3"))
    with pytest.raises(InputError, match="is not on the scale"):
        study.select("a>3")


def test_spss_missing_code_is_selectable_by_label(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"a": [1, 2, 3, 88, 88, 99]}),
        tmp_path / "in.sav",
        variable_value_labels={"a": {88: "Refused", 99: "Not asked"}},
        missing_ranges={"a": [88, 99]},
    )
    (tmp_path / "in.toml").write_text('data = "in.sav"\n[blocks.b]\nitems = ["a"]')
    study = Study.run(tmp_path / "in.toml", tmp_path / "in.textsom")
    assert len(study.select("a=refused")) == len(study.select("a=88")) == 2


def test_summaries_report_unassigned_respondents(run_study, cli, tmp_path):
    answers = [1, 4] * 20 + [None] * 7
    columns = {"n": range(47), "a": answers, "c": answers}
    study = run_study(columns, '[blocks.b]\nitems = ["a", "c"]\nscale = [1, 2, 3, 4]')
    assert "7 left out with no answer" in cli("survey", "show", study.directory).out
    assert "Shares are of the 40 who answered" in report_html(study)
