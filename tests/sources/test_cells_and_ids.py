import datetime as dt

import polars as pl
import pytest

from textsom.errors import InputError, LimitError
from textsom.sources import limits
from textsom.sources.columns import Columns, find_columns
from textsom.sources.documents import assign_ids, compute_row_digests, extract_documents
from textsom.sources.type_conversion import parse_dates, parse_numbers


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", " 2.5", "NA", None, "1e3", "−4"], [1, 2.5, None, None, 1000, -4]),
        (["0,5", "1\xa0234,25", "3"], [0.5, 1234.25, 3]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1,5", "2,5", "3,5"], [1.5, 2.5, 3.5]),
        (["1,5", "2000"], [1.5, 2000]),
        (["1", "inf"], [1, float("inf")]),
        (["1,234", "12"], None),
        (["2,5", "1,2,5"], None),
        (["2,5", "1,10", "3"], None),
        (["007", "8"], None),
        (["NA", "NA"], None),
        (["NA", "FI"], None),
        (["1"] * 100 + ["about 2"], None),
    ],
)
def test_parse_numbers_accepts_only_unambiguous_columns(cells, numbers):
    result = parse_numbers(pl.Series(cells))
    assert (result if result is None else result.to_list()) == numbers


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-03-01", "NA", "2024-03-02 10:00"], (2024, 3, 1)),
        (["2024-03-01T10:00:00+02:00", "2024-03-01T10:00:00.5Z"], (2024, 3, 1, 10)),
        (["1.3.2024 klo 9.30"], (2024, 3, 1, 9, 30)),
        (["01/03/2024", "14/03/2024"], (2024, 3, 1)),
        (["3/1/2024 1:05 PM", "3/14/2024"], (2024, 3, 1, 13, 5)),
        (["2024/03/01 1:05:00 PM EST", "2025-08-18 22:16:12"], (2024, 3, 1, 13, 5)),
        (["1 Mar 2024"], (2024, 3, 1)),
        (["01/03/2024", "02/03/2024"], None),
        (["2.1.3", "1.0.10"], None),
        (["2024-03-01", "soon"], None),
    ],
)
def test_parse_dates_accepts_only_unambiguous_columns(cells, first):
    result = parse_dates(pl.Series(cells))
    assert (result if result is None else result[0]) == (first and dt.datetime(*first))


def test_columns_are_detected_by_conventional_names():
    frame = pl.DataFrame({"Issue key": ["a"], "SUMMARY": ["b"], "Kuvaus": ["c"], "_id": ["d"]})
    assert find_columns(frame) == Columns(("Kuvaus",), "SUMMARY", "_id")
    assert find_columns(frame, text="summary", id="") == Columns(("SUMMARY",))
    assert find_columns(frame.drop("Kuvaus")) == Columns(("SUMMARY",), None, "_id")


def test_unknown_text_column_error_lists_candidates():
    frame = pl.DataFrame({"n": ["1"], "q7": ["when a friend pushes me"]})
    with pytest.raises(InputError, match="hold text: 'q7'"):
        find_columns(frame)
    with pytest.raises(InputError, match="Did you mean 'q7'"):
        find_columns(frame, text="q77")


def test_text_columns_are_joined():
    frame = pl.DataFrame({"A": ["x", None, None], "b": ["y", "z", ""], "id": [1.0, 2.0, 3.0]})
    result = extract_documents(frame, Columns(("a", "b"), id="id"))
    assert (list(result.texts), list(result.ids)) == (["x\n\ny", "z", ""], ["1", "2", "3"])


def compute_ids(*frames, id=None):
    parts = [extract_documents(frame, Columns(("text",), id=id)) for frame in frames]
    return list(assign_ids([(part.ids, part.digests) for part in parts], id))


def test_generated_ids_depend_only_on_content():
    frame = pl.DataFrame({"text": ["a", "b", "a", "a"], "n": [1, 2, 1, 3]})
    ids = compute_ids(frame)
    assert ids[2] == ids[0] + "-2"
    assert len(set(ids)) == 4
    assert compute_ids(frame[:1], frame[1:]) == ids
    resaved = frame.reverse().select(N=pl.col("n").cast(pl.String), text="text", empty=None)
    assert sorted(compute_ids(resaved)) == sorted(ids)


def test_digests_distinguish_columns_and_vectors():
    frame = pl.DataFrame({"a": ["x", None, "x", "x"], "b": [None, "x", None, None]})
    frame = frame.with_columns(v=pl.Series([None, None, [1.0], [2.0]]))
    assert len(set(compute_row_digests(frame))) == 4


def test_generated_ids_are_stable_across_releases():
    """Stored collections and groups refer to generated ids."""
    assert compute_ids(pl.DataFrame({"text": ["hyvä ruoka"], "n": [7]})) == ["11df163537df98ff"]


def test_duplicate_and_empty_ids_are_reported():
    frame = pl.DataFrame({"id": ["T-1", "T-2", "T-1 "], "text": ["a", "b", "c"]})
    with pytest.raises(InputError, match="repeats 'T-1'"):
        compute_ids(frame[:2], frame[2:], id="id")
    with pytest.raises(InputError, match="first in row 2"):
        compute_ids(frame.with_columns(id=pl.Series(["a", None, "b"])), id="id")


def test_document_over_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(LimitError, match="starts 'long"):
        compute_ids(pl.DataFrame({"text": ["short", "long " * 30]}))
