"""A wave with other labels or item names is added only if they can be matched unambiguously."""

import polars as pl
import pytest

from textsom import TextsomError

ENGLISH = ["Disagree", "Neutral", "Agree"]
FINNISH = ["Eri mieltä", "Ei samaa eikä eri mieltä", "Samaa mieltä"]


def format_block(items, scale):
    return f"[blocks.b]\nitems = {items}\nscale = {scale}\n"


def add_wave(study, directory, columns, spec):
    pl.DataFrame(columns).write_csv(directory / "wave.csv")
    (directory / "wave.toml").write_text(f'data = "wave.csv"\n{spec}', "utf-8")
    study.add(directory / "wave.toml")


def test_translated_scale_is_matched_by_position(run_study, tmp_path):
    study = run_study({"x": ENGLISH * 10, "y": ENGLISH * 10}, format_block(["x", "y"], ENGLISH))
    add_wave(study, tmp_path, {"x": FINNISH, "y": FINNISH}, format_block(["x", "y"], FINNISH))
    assert study.table()["b_score"][-3:].to_list() == [1, 2, 3]


@pytest.mark.parametrize(("old", "new"), [(ENGLISH, FINNISH[::-1]), ([1, 2, 3], [0, 1, 2])])
def test_reversed_or_shifted_scale_is_rejected(run_study, tmp_path, old, new):
    study = run_study({"x": old * 10, "y": old * 10}, format_block(["x", "y"], old))
    with pytest.raises(TextsomError, match="in the new wave"):
        add_wave(study, tmp_path, {"x": new, "y": new}, format_block(["x", "y"], new))
    assert len(study) == 30


def test_renamed_items_are_matched_by_wording(run_study, tmp_path):
    wording = '[columns]\n{} = {{ wording = "I like school" }}\n{} = {{ wording = "I am tired" }}\n'
    spec = format_block(["x", "y"], [1, 2, 3]) + wording.format("x", "y")
    study = run_study({"x": [1, 2, 3] * 10, "y": [2, 3, 1] * 10}, spec)
    spec = format_block(["p", "q"], [1, 2, 3]) + wording.format("q", "p")
    add_wave(study, tmp_path, {"p": [1, 1], "q": [3, 3]}, spec)
    assert study.snapshot.responses.blocks["b"].codes[-1].tolist() == [2, 0]


def test_items_without_a_common_name_or_wording_are_rejected(run_study, tmp_path):
    study = run_study(
        {"x": [1, 2, 3] * 10, "y": [2, 3, 1] * 10}, format_block(["x", "y"], [1, 2, 3])
    )
    with pytest.raises(TextsomError, match="Rename the columns"):
        add_wave(study, tmp_path, {"p": [1], "q": [3]}, format_block(["p", "q"], [1, 2, 3]))


def test_wave_from_one_cluster_is_added(run_study, tmp_path):
    spec = 'cluster = "school"\n' + format_block(["x", "y"], [1, 2, 3])
    study = run_study({"x": [1, 2, 3] * 10, "y": [2, 3, 1] * 10, "school": ["a", "b"] * 15}, spec)
    add_wave(study, tmp_path, {"x": [1, 2], "y": [2, 3], "school": ["c", "c"]}, spec)
    assert len(set(study.dataset.clusters)) == 3
