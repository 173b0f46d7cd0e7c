import shutil

import polars as pl
import pytest

from textsom import Study
from textsom.datasets.school_survey import write_school_survey


@pytest.fixture(scope="session")
def school(tmp_path_factory):
    """The synthetic school survey. Tests that modify it use `school_copy`."""
    directory = tmp_path_factory.mktemp("school")
    return Study.run(write_school_survey(directory), directory / "school.textsom")


@pytest.fixture
def school_copy(school, tmp_path):
    """A writable copy of `school`, with its data files and `school_en.toml` in `tmp_path`."""
    shutil.copytree(school.directory.parent, tmp_path, dirs_exist_ok=True)
    return Study.open(tmp_path / "school.textsom")


@pytest.fixture
def run_study(tmp_path):
    """A function that runs a specification, given without its `data` key, on `columns`."""

    def run_study(columns, spec, **options):
        pl.DataFrame(columns, strict=False).write_csv(tmp_path / "in.csv")
        (tmp_path / "in.toml").write_text(f'data = "in.csv"\n{spec}', "utf-8")
        return Study.run(tmp_path / "in.toml", tmp_path / "in.textsom", **options)

    return run_study
