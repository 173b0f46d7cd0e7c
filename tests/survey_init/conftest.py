import polars as pl
import pytest

from textsom.survey.responses import read_answers
from textsom.survey.spec import load_spec
from textsom.survey.spec_inference.draft import draft_spec


@pytest.fixture
def write_input(tmp_path):
    """Write a string, or a dictionary of columns as CSV, and return the path."""

    def write_input(data, name="in.csv"):
        text = data if isinstance(data, str) else pl.DataFrame(data, strict=False).write_csv()
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write_input


@pytest.fixture
def load_answers(write_input):
    """Read answers with `spec`. Unless `data` is None, write it and set the key `data`."""

    def load_answers(data, spec):
        if data is not None:
            spec = f'data = "{write_input(data).name}"\n{spec}'
        return read_answers(load_spec(write_input(spec, "spec.toml")))

    return load_answers


@pytest.fixture
def draft_and_load(write_input, tmp_path):
    """Draft a specification for data or a file. Return the draft, its `Spec` and the answers."""

    def draft_and_load(data):
        draft = draft_spec(
            write_input(data) if isinstance(data, str | dict) else data, tmp_path / "s.toml"
        )
        spec = load_spec(write_input(draft.toml, "s.toml"))
        return draft, spec, read_answers(spec)

    return draft_and_load
