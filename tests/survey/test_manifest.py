"""The study manifest and map models, against the format 1 sample."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from textsom import Study, storage
from textsom.storage.schema import from_json, to_json
from textsom.survey.manifest import StudyManifest
from textsom.survey.map_model import MapModel

FORMAT_1_STUDY = Path(__file__).parents[1] / "storage/format1/study"


@pytest.fixture
def format_1_copy(tmp_path):
    return Study.open(shutil.copytree(FORMAT_1_STUDY, tmp_path / "study"))


def read_manifest(directory):
    return from_json(StudyManifest, storage.open_reader(directory).body)


def test_format_1_manifest_round_trips():
    assert to_json(read_manifest(FORMAT_1_STUDY)) == storage.open_reader(FORMAT_1_STUDY).body


def test_format_1_models_round_trip():
    files = storage.open_reader(FORMAT_1_STUDY)
    for entry in read_manifest(FORMAT_1_STUDY).maps:
        expected = files.read_arrays(entry.model_file)
        np.testing.assert_equal(MapModel.unpack_arrays(expected).pack_arrays(), expected)


@pytest.mark.parametrize("input_groups", [[], ["distressed", "teachers: low"]])
def test_add_to_format_1_study_assigns_duplicate_rows_identically(
    format_1_copy, input_groups, tmp_path
):
    study = format_1_copy
    if input_groups:
        study.group("distressed", where="distress>2.5")
        study.conclude(input_groups)
    columns = ["topic", "distress_node", "teachers_node", "best_node", "best_topic"]
    before = study.table()
    study.snapshot.responses.table.write_csv(tmp_path / "later.csv")
    assert study.add(tmp_path / "later.csv") == len(before)
    after = study.table()
    assert after["node"][: len(before)].equals(before["node"])
    assert after[: len(before)].select(columns).equals(before.select(columns))
    assert after[len(before) :].select(columns).equals(before.select(columns))


def test_source_paths_include_spec_data_and_waves_and_subsets_inherit_them(run_study, tmp_path):
    study = run_study({"a": [1, 2, 3, 4]}, '[blocks.x]\nitems = ["a"]')
    study.add(shutil.copy(tmp_path / "in.csv", tmp_path / "later.csv"))
    subset = study.subset(None, tmp_path / "subset", where="a>1")
    expected = tuple(str(tmp_path.resolve() / name) for name in ("in.toml", "in.csv", "later.csv"))
    assert read_manifest(study.directory).source_paths == expected
    assert read_manifest(subset.directory).source_paths == expected
