"""Filters on dates with time zones, versions and multi-valued columns, and on absent values."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from textsom import Collection
from textsom.analysis.filters import compute_filter_mask
from textsom.analysis.variables import infer_variables
from textsom.errors import InputError
from textsom.sources.type_conversion import parse_dates

ZONED_CELLS = [
    "2025-02-28T23:00:00-05:00",
    "2025-03-01T00:30:00+02:00",
    "2025-03-02T01:30:00+02:00",
]


def find_rows(columns, where):
    return np.flatnonzero(compute_filter_mask(pl.DataFrame(columns), where)).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14T15:05:00.000+0200",
        "2024-03-14 15:05:00 UTC",
        "2024/03/14 3:05:00 PM GMT+2",
        "2024/03/14 3:05:00 PM EEST",
        "Thu, 14 Mar 2024 15:05:00 -0800 (PST)",
        "Thu Mar 14 15:05:00 +0000 2024",
        "March 14, 2024 at 3:05\u202fPM",
        "3/14/24 15:05",
        "14/03/24 15:05",
        "14-03-2024 15:05",
        "14/Mar/24 3:05 PM",
    ],
)
def test_timestamp_keeps_its_local_time(cell):
    assert parse_dates(pl.Series([cell])).item() == dt.datetime(2024, 3, 14, 15, 5)


def test_dates_are_filtered_in_zone_of_cell_unless_filter_gives_one():
    assert find_rows({"at": ZONED_CELLS}, "at=2025-03-01") == [1]
    assert find_rows({"at": ZONED_CELLS}, "at>=2025-03-01T00:00Z") == [0, 2]
    typed = pl.Series(ZONED_CELLS).str.to_datetime(time_zone="Europe/Helsinki")
    assert find_rows({"at": typed}, "at=2025-03-01") == [0, 1]
    assert find_rows({"at": typed}, "at<2025-03-01T00:00Z") == [1]


@pytest.mark.parametrize("where", ["at>2024", "at=2024-03"])
def test_filter_on_ambiguous_dates_names_the_cause(where):
    with pytest.raises(InputError, match="'3/4/24', can be read with the day or the month first"):
        find_rows({"at": ["3/4/24", "5/4/24"]}, where)


def test_versions_are_not_numbers():
    assert find_rows({"app": ["1.1", "1.10", "1.9"]}, "app=1.1") == [0]
    assert find_rows({"version": ["1.9", "1.10", "1.100"]}, "version=1.10") == [1]
    assert find_rows({"price": ["1.5", "1.50", "2.10"]}, "price=1.5") == [0, 1]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("tags", ["urgent", "account, urgent", "rooms,account", None]),
        ("areas", ["urgent", "account; urgent", "rooms; account", None]),
        ("tags", ["urgent", "account urgent", "rooms account", None]),
        ("areas", ["['urgent']", "['account', 'urgent']", "['rooms', 'account']", "[]"]),
        ("areas", ['[{"name": "urgent"}]', '["account", "urgent"]', '["rooms", "account"]', None]),
    ],
)
def test_tag_list_is_multi_valued(name, cells):
    assert find_rows({name: cells}, f"{name}=urgent") == [0, 1]
    assert find_rows({name: cells}, f"{name}!=urgent") == [2, 3]
    assert find_rows({name: cells}, f"{name}=") == [3]
    assert find_rows({name: cells}, {name: cells[1]}) == [1]
    [variable] = infer_variables(pl.DataFrame({name: cells}))
    assert (variable.kind, variable.categories) == ("choices", ("account", "rooms", "urgent"))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("answer", ["Yes, often", "Yes, sometimes", "No"]),
        ("labels", ["good first issue", "help wanted", "bug"]),
        ("size", ["1,5", "5,1", "5"]),
    ],
)
def test_phrases_and_decimals_are_not_split(name, cells):
    [variable] = infer_variables(pl.DataFrame({name: cells}))
    assert variable.kind != "choices"


def test_repeated_jira_columns_are_one_variable(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Issue key,Summary,Sprint,Sprint,Sprint\nA-1,leak,s2,,\nA-2,cipher,s1,s2,\nA-3,css,s3,,\n"
    )
    collection = Collection.build(tmp_path / "a.csv", tmp_path / "c", map=False)
    assert collection.select("Sprint=s2").rows.tolist() == [0, 1]
    assert {name: v.kind for name, v in collection.dataset.variables.items()} == {
        "Sprint": "choices"
    }
    assert find_rows({"language": ["fi", "sv"], "language_2": ["sv", None]}, "language=sv") == [1]


@pytest.mark.parametrize(
    ("cells", "where", "message"),
    [
        (["1", "2"], "a=7", "No row has '7' in 'a'. Its values are '1', '2'."),
        (["x", "y"], ["a=x", "a=z"], "No row has 'z' in 'a'. Its values are 'x', 'y'."),
        ([str(n) for n in range(50)], "a=99", "Its 50 values range from '0' to '49'."),
        ([*(f"a{n}" for n in range(50)), "solved"], "a!=solve", "51 values are 'solved', "),
    ],
)
def test_absent_value_is_reported_with_existing_values(caplog, cells, where, message):
    find_rows({"a": cells}, where)
    assert message in caplog.text


def test_absent_value_is_reported_by_every_search(tmp_path, caplog, cli):
    rows = [{"text": "printer jam", "status": "open"}]
    collection = Collection.build(rows, tmp_path / "c", map=False)
    caplog.clear()
    for _ in range(2):  # the second search uses the cached filter
        assert not collection.search("printer", where="status=opne")
    message = "No row has 'opne' in 'status'. Its values are 'open'."
    assert caplog.messages == [message] * 2
    assert message in cli("search", tmp_path / "c", "printer", "--where", "status=opne").err
