"""Conversion of a table file to a feature matrix for SOM training and validation."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from textsom.errors import InputError, format_names
from textsom.som.input_matrix import MAX_ABS_VALUE, sort_rows_by_hash, to_float32_matrix
from textsom.sources.columns import ID_NAMES, normalize_name, resolve_column
from textsom.sources.inputs import read_table
from textsom.sources.type_conversion import parse_numbers

log = logging.getLogger(__name__)


def load_feature_matrix(
    path: Path, *, encoding: str | None, ignore: Sequence[str], standardize: bool, max_rows: int
) -> np.ndarray:
    """Read a table's numeric columns as a centred matrix that is independent of row order.

    Parameters
    ----------
    path : Path
        A table in any supported format.
    encoding : str or None
        The file's encoding; None for UTF-8.
    ignore : sequence of str
        Columns to exclude. Non-numeric, constant and id columns are always excluded.
    standardize : bool
        Scale each column to unit variance.
    max_rows : int
        Larger tables are reduced to this size by systematic sampling in hash order.

    Returns
    -------
    ndarray of shape (row_count, feature_count)
        NaN is a missing value. Rows with only missing values are dropped.
    """
    table = read_table([path], encoding=encoding)
    columns = _select_feature_columns(
        table.drop({resolve_column(name, table.columns) for name in ignore})
    )
    for name, values in columns.items():
        observed = np.sort(values[~np.isnan(values)])  # sums must not depend on row order
        columns[name] = (values - observed.mean()) / (observed.std() if standardize else 1)
    log.info("Mapping %s%s.", format_names(columns), ", standardised" * standardize)
    X = to_float32_matrix(np.column_stack(list(columns.values())))
    rows = sort_rows_by_hash(X, True, None)[0]
    if len(rows) < len(X):
        log.warning("Left out the rows without a number: %s.", f"{len(X) - len(rows):,}")
    warn_if_sampled(max_rows, len(rows))
    # Duplicates are adjacent in hash order, so a prefix would include all copies of a row or none.
    return X[rows[np.linspace(0, len(rows) - 1, min(max_rows, len(rows))).round().astype(int)]]


def _select_feature_columns(table: pl.DataFrame) -> dict[str, np.ndarray]:
    """Return the numeric columns that vary and are not ids; log the others with the reason."""
    features: dict[str, np.ndarray] = {}
    excluded_by_reason: dict[str, list[str]] = {}
    for column in table:
        numbers = parse_numbers(column)
        values = np.empty(0) if numbers is None else numbers.to_numpy()
        for row in np.flatnonzero(np.abs(values) > MAX_ABS_VALUE)[:1]:
            raise InputError(
                f"Row {row + 1}, column {column.name!r} holds {values[row]}. Use numbers up to "
                f"{MAX_ABS_VALUE:g} in size, or leave the cell empty."
            )
        distinct = np.unique(values[~np.isnan(values)])
        if not len(distinct):
            reason = "not numbers"
        elif len(distinct) == 1:
            reason = "constant"
        elif normalize_name(column.name) in ID_NAMES or (
            len(distinct) == len(values) > 20
            and distinct[0] in (0, 1)
            and all(np.diff(distinct) == 1)
        ):
            reason = "ids or row numbers"
        else:
            features[column.name] = values
            continue
        excluded_by_reason.setdefault(reason, []).append(column.name)
    for reason, names in excluded_by_reason.items():
        log.warning("Left out as %s: %s.", reason, format_names(names, 40))
    if not features:
        raise InputError(
            "The table has no column of numbers that vary. For text, run `textsom build` first, "
            "and validate the collection."
        )
    return features


def warn_if_sampled(max_rows: int, row_count: int) -> None:
    """Log a warning if `row_count` exceeds the sample size `max_rows`."""
    if row_count > max_rows:
        log.warning(f"Testing on {max_rows:,} of the {row_count:,} rows. --sample takes more.")
