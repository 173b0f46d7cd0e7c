"""Column filters and variable inference."""

import datetime
import unicodedata

import numpy as np
import polars as pl
import pytest

from textsom.analysis.filters import compute_filter_mask
from textsom.analysis.variables import OTHER_CATEGORY, infer_variables
from textsom.errors import InputError

TABLE = pl.DataFrame(
    {
        "status": ["open", "solved ", None, "solved", ""],
        "price": ["2", "2.0", "NA", "10", "-1.5"],
        "code": ["007", "7", "07", "NA", "x..y"],
        "opened": ["2024-01-31 23:59", "2024-02-01", "2024-02-29 10:00", None, "2025-01-01"],
        "day": [datetime.date(2024, month, 1) for month in range(1, 6)],
        "town": [unicodedata.normalize("NFD", "Hämeenlinna"), "Oulu", "Oulu", "oulu", "Pori"],
        "a<b=c": [1, 2, 3, 4, 5],
        "tags": [["x", "y"], ["y"], [], None, ["z"]],
        "done": [True, False, None, True, False],
        "small": pl.Series([0.1, 0.2, 0.3, 0.4, float("nan")], dtype=pl.Float32),
    }
)


@pytest.mark.parametrize(
    ("where", "expected_rows"),
    [
        ("status=solved", [1, 3]),
        ("Status = SOLVED", [1, 3]),
        ("status=", [2, 4]),
        ("status!=", [0, 1, 3]),
        ("status!=solved", [0, 2, 4]),
        (["status=open", "status=solved", "price<5"], [0, 1]),
        ({"status": ["open", None], "price": 2.0}, [0]),
        ("price=2", [0, 1]),
        ("price=NA", [2]),
        ("price>2", [3]),
        ("price<=2", [0, 1, 4]),
        ("price=-2..2", [0, 1, 4]),
        ("price=3..", [3]),
        ("code=007", [0]),
        ("code=7", [1]),
        ("code=x..y", [4]),
        ("opened=2024-02", [1, 2]),
        ("opened=2024", [0, 1, 2]),
        ("opened<=2024-01-31", [0]),
        ("opened>2024-02", [4]),
        ("opened=..29.2.2024", [0, 1, 2]),
        ("day=2024-02..2024-03", [1, 2]),
        ({"day": datetime.date(2024, 5, 1)}, [4]),
        ("town=Hämeenlinna", [0]),
        ("town=Oulu", [1, 2]),
        ("a<b=c>=4", [3, 4]),
        ("tags=y", [0, 1]),
        ("tags!=y", [2, 3, 4]),
        ({"done": True}, [0, 3]),
        ("done=False", [1, 4]),
        ("small=0.1", [0]),
        ("small>0.3", [3]),
        (None, [0, 1, 2, 3, 4]),
    ],
)
def test_filter_selects_expected_rows(where, expected_rows):
    assert np.flatnonzero(compute_filter_mask(TABLE, where)).tolist() == expected_rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("staus=open", "Did you mean 'status'"),
        ("status", "COLUMN=VALUE"),
        ("status>open", "neither numbers nor dates"),
        ("price>cheap", "contains numbers"),
        ("price=1-5", "LOW..HIGH"),
        ("opened>2024-13", "contains dates"),
        ({"status": []}, "no values"),
    ],
)
def test_invalid_filter_raises_input_error(where, message):
    with pytest.raises(InputError, match=message):
        compute_filter_mask(TABLE, where)


def test_unmatched_value_logs_existing_values(caplog):
    assert not compute_filter_mask(TABLE, "status=closed").any()
    assert "'open', 'solved'" in caplog.text


def test_variable_inference_skips_free_text_and_identifiers():
    table = pl.DataFrame(
        {
            "age": ["NA", *map(str, range(999))],
            "opened": ["2024-05-01"] * 1000,
            "country": ["NA", "FI"] * 500,
            "team": [f"team {n % 300}" for n in range(1000)],
            "email": [f"{n}@example.org" for n in range(1000)],
            "solution": [
                f"Step {n % 50}: " + "turn it off and on again, " * 4 for n in range(1000)
            ],
            "tags": [["a", "b"], []] * 500,
        }
    )
    variables = {variable.name: variable for variable in infer_variables(table)}
    expected_kinds = {"age": "number", "opened": "date", "country": "category", "team": "category"}
    assert {name: v.kind for name, v in variables.items()} == expected_kinds | {"tags": "choices"}
    assert variables["country"].categories == ("FI", "NA")
    assert variables["team"].categories[-1] == OTHER_CATEGORY
    assert variables["age"].answered.sum() == 999
    assert variables["tags"].answered.sum() == 500
