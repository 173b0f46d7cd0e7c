"""Conventions of Qualtrics exports: preview responses, and the code for "seen but unanswered"."""

import polars as pl

from textsom.sources.columns import normalize_name
from textsom.sources.type_conversion import to_text

_TEST_STATUS = r"^(1|2|9|17)$|preview|survey test"
"""Values of `Status`: preview, generated test, preview flagged as spam, and offline preview."""
_TEST_CHANNEL = r"^(preview|test)$"
_UNANSWERED_CODE = -99


def is_qualtrics_export(rows: pl.DataFrame) -> bool:
    """Test whether `rows` has the metadata columns of a Qualtrics export."""
    names = set(map(normalize_name, rows.columns))
    return "responseid" in names and bool(
        names & {"distributionchannel", "responseset", "recordeddate", "startdate"}
    )


def find_test_responses(rows: pl.DataFrame) -> pl.Series:
    """Return the mask of the rows that the survey's preview or test generator produced."""
    patterns = {"status": _TEST_STATUS, "distributionchannel": _TEST_CHANNEL}
    mask = pl.repeat(False, len(rows), eager=True)
    # The metadata comes first, and a later column of the same name is a question.
    for name in rows.columns:
        if pattern := patterns.pop(normalize_name(name), None):
            cells = to_text(rows[name]).str.strip_chars().str.to_lowercase()
            mask |= cells.str.contains(pattern).fill_null(False)
    return mask


def clear_unanswered_cells(rows: pl.DataFrame) -> pl.DataFrame:
    """Replace -99 with null, except in a column whose values extend that far, such as a slider."""
    columns = []
    for column in rows:
        if column.dtype == pl.String or column.dtype.is_numeric():
            numbers = column.cast(pl.Float64, strict=False)
            is_code = (numbers == _UNANSWERED_CODE).fill_null(False)
            if is_code.any() and not (numbers.filter(~is_code) < _UNANSWERED_CODE / 2).any():
                columns.append(column.set(is_code, None))
    return rows.with_columns(columns)
