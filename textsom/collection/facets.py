"""Facet counts and sort keys, which read the columns of a search's matches."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from textsom.analysis.categories import count_values
from textsom.analysis.dataset import Dataset
from textsom.analysis.multi_valued import split_tag_lists
from textsom.analysis.variables import OTHER_CATEGORY, normalize_cells, to_epoch_days
from textsom.errors import InputError
from textsom.sources.type_conversion import parse_dates, parse_numbers


def count_facets(
    dataset: Dataset, names: Iterable[str], match_mask: np.ndarray, map: str | None
) -> dict[str, dict[str, int]]:
    """Count the values of each variable among the documents of `match_mask`, most common first."""
    row_mask = np.append(match_mask, False)[dataset.get_text_field(map).documents]
    map_name = map if map in dataset.maps else None
    facets = {}
    for name in names:
        counts = {c["value"]: c["count"] for c in count_values(dataset, name, row_mask, map_name)}
        if OTHER_CATEGORY in counts and name in dataset.table.columns:
            counts = _count_cells(split_tag_lists(dataset.table[name]).filter(row_mask))
        facets[name] = counts
    return facets


def compute_sort_keys(dataset: Dataset, sort: str, map: str | None) -> np.ndarray:
    """Return a key for each document that orders it by the column `sort`; NaN for an empty cell.

    A leading minus reverses the order. Numbers and dates are compared by value, a survey's scale
    by level, and text without regard to case.
    """
    if not isinstance(sort, str) or not sort.removeprefix("-"):
        raise InputError(f"sort must be a column's name, such as 'age' or '-age', not {sort!r}.")
    column = dataset.read_cells(np.arange(len(dataset)), [sort.removeprefix("-")], map).to_series()
    variable = dataset.get_coded_variable(column.name)
    if variable is not None and variable.kind == "number":
        keys = variable.values
    elif column.dtype.is_nested():
        raise InputError(
            f"The column {column.name!r} has several values per row, so it has no order."
        )
    elif (numbers := parse_numbers(column)) is not None:
        keys = numbers.to_numpy()
    elif (dates := parse_dates(column)) is not None:
        keys = to_epoch_days(dates)
    else:
        keys = normalize_cells(column).str.to_lowercase().rank("dense").cast(pl.Float64).to_numpy()
    keys = np.append(keys, np.nan)[dataset.get_text_field(map).rows]
    return -keys if sort.startswith("-") else keys


def _count_cells(cells: pl.Series) -> dict[str, int]:
    """Count every value. A variable merges the rare ones, which a query's matches may all have."""
    values = cells.list.unique().explode() if isinstance(cells.dtype, pl.List) else cells
    counts = normalize_cells(values).drop_nulls().rename("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).iter_rows())
