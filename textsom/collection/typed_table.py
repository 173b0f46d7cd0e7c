"""Conversion of a table's text cells to the numbers and dates that they represent."""

from collections.abc import Collection

import numpy as np
import polars as pl

from textsom.sources.type_conversion import parse_dates, parse_numbers, parse_utc_offsets

_MAX_EXACT_INTEGER = 2**53


def convert_column_types(table: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """Convert the string columns in `names` that hold only numbers or only dates. Ids stay text."""
    return pl.DataFrame(
        [
            _convert_column(column).alias(column.name)
            if column.name in names and column.name != "id"
            else column
            for column in table
        ]
    )


def _convert_column(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    if (numbers := parse_numbers(column)) is not None:
        values = numbers.to_numpy()
        if (np.abs(values) >= _MAX_EXACT_INTEGER).any():
            return column  # a float would round a long identifier
        return numbers if (values > np.floor(values)).any() else numbers.cast(pl.Int64)
    if (dates := parse_dates(column)) is None:
        return column
    offsets = parse_utc_offsets(column)
    if offsets.null_count() == dates.null_count():
        return (dates - (offsets * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
    if offsets.null_count() < len(offsets):
        return column  # only some cells have a time zone, so they have no common type
    return dates.dt.date() if (dates == dates.dt.truncate("1d")).all() else dates
