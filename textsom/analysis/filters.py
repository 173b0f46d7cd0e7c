"""Column filters: parse and evaluate `status=solved`, `path=docs/*`, `opened=2024-01..2024-06`."""

import math
import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl
lazy from rapidfuzz import fuzz, process

from textsom.analysis.multi_valued import read_values
from textsom.analysis.notes import report_notes
from textsom.analysis.variables import normalize_cells, to_epoch_days
from textsom.errors import InputError, LimitError, create_unknown_name_error, format_names
lazy from textsom.sources.type_conversion import (
    format_cell,
    list_date_readings,
    parse_dates,
    parse_numbers,
    parse_utc_offsets,
)

type Where = str | Sequence[str] | Mapping[str, Any] | None
MAX_CONDITIONS = 1000
_MAX_LISTED_VALUES = 20

_OPERATOR_PATTERN = re.compile(r"\s*(!=|<=|>=|==|=|<|>)")
_ISO_DATE_PATTERN = re.compile(r"\d{4}(-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d)?)?)?)?")


class Condition(NamedTuple):
    """One parsed comparison: `column`, `operator` (=, !=, <, <=, > or >=) and `value`."""

    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


def compute_filter_mask(table: pl.DataFrame, conditions: Where) -> np.ndarray:
    """Evaluate column filters on a table.

    Parameters
    ----------
    table : DataFrame
        The rows to filter.
    conditions : str, sequence of str or mapping
        See `parse_conditions` and `combine_masks`.

    Returns
    -------
    ndarray of bool, shape (row_count,)
        True for the rows that satisfy the filter.
    """
    return combine_masks(
        len(table),
        ((c, evaluate_condition(table, c)) for c in parse_conditions(conditions, table.columns)),
    )


def combine_masks(
    row_count: int, condition_masks: Iterable[tuple[Condition, np.ndarray]]
) -> np.ndarray:
    """Combine per-condition masks: OR among `=` conditions on one column, otherwise AND."""
    mask = np.ones(row_count, bool)
    alternatives: dict[str, np.ndarray] = {}
    for condition, condition_mask in condition_masks:
        if condition.operator == "=":
            alternatives[condition.column] = condition_mask | alternatives.get(
                condition.column, False
            )
        else:
            mask &= condition_mask
    for condition_mask in alternatives.values():
        mask &= condition_mask
    return mask


def parse_conditions(conditions: Where, columns: Sequence[str]) -> list[Condition]:
    """Parse `COL=VALUE` strings, or a mapping from column names to a value or list of values."""
    if isinstance(conditions, Mapping):
        parsed = [
            Condition(_resolve_column(column, columns), "=", format_cell(value) or "")
            for column, values in conditions.items()
            for value in _to_value_list(column, values)
        ]
    else:
        texts = [conditions] if isinstance(conditions, str) else conditions or ()
        parsed = [_parse_condition(text, columns) for text in texts]
    if len(parsed) > MAX_CONDITIONS:
        raise LimitError(f"A filter may have {MAX_CONDITIONS:,} conditions, not {len(parsed):,}.")
    return parsed


def evaluate_condition(table: pl.DataFrame, condition: Condition) -> np.ndarray:
    """Return the row mask of `condition`. An empty cell satisfies only `COL=` and `COL!=VALUE`."""
    column = read_values(table, condition.column)
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        exploded = (
            pl.DataFrame({"cell": column}).with_row_index().explode("cell", empty_as_null=True)
        )
        rows, cells = exploded["index"].to_numpy(), exploded["cell"].alias(column.name)
    else:
        rows, cells = np.arange(len(column)), column
    mask = np.zeros(len(table), bool)
    if condition.operator not in ("=", "!="):
        mask[rows[_match_inequality(cells, condition)]] = True
        return mask
    mask[rows[_match_equality(cells, condition)]] = True
    if not mask.any() and condition.value and column.dtype != table[condition.column].dtype:
        mask = _match_text(table[condition.column], condition.value)  # a whole tag list
    if not mask.any() and condition.value and ".." not in condition.value:
        report_notes(_describe_absent_value(cells, condition))
    return ~mask if condition.operator == "!=" else mask


def _describe_absent_value(column: pl.Series, condition: Condition) -> str:
    """State that no row has the value, and list the column's values."""
    problem = f"No row has {condition.value[:200]!r} in {condition.column!r}."
    values = normalize_cells(column).drop_nulls().unique().sort()
    if values.is_empty():
        return f"{problem} The column is empty."
    if len(values) <= _MAX_LISTED_VALUES:
        return f"{problem} Its values are {format_names(values, _MAX_LISTED_VALUES)}."
    if ordered := _OrderedColumn.from_column(values):
        low, high = (values[int(find(ordered.values))] for find in (np.nanargmin, np.nanargmax))
        return f"{problem} Its {len(values):,} values range from {low!r} to {high!r}."
    matches = process.extract(
        condition.value[:200],
        values.str.head(80).to_list(),
        scorer=fuzz.ratio,
        limit=_MAX_LISTED_VALUES,
    )
    nearest = format_names((value for value, *_ in matches), _MAX_LISTED_VALUES)
    return f"{problem} The most similar of its {len(values):,} values are {nearest}."


def _to_value_list(column: str, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | set | frozenset):
        return [values]
    if not values:
        raise InputError(f"The filter on {column!r} has no values. Specify at least one.")
    return list(values)


def _resolve_column(name: str, columns: Sequence[str]) -> str:
    if name in columns:
        return name
    candidates = [
        column
        for column in columns
        if _normalize_text(column).lower() == _normalize_text(name).lower()
    ]
    if len(candidates) != 1:
        raise create_unknown_name_error("column", name, columns)
    return candidates[0]


def _parse_condition(text: str, columns: Sequence[str]) -> Condition:
    # A column name may contain an operator, so try the longest matching prefix first.
    for column in sorted(filter(text.startswith, columns), key=len, reverse=True):
        if match := _OPERATOR_PATTERN.match(text, len(column)):
            break
    else:
        first_operator = re.search("!=|[=<>]", text)
        if (
            first_operator is None
            or (match := _OPERATOR_PATTERN.match(text, first_operator.start())) is None
        ):
            raise InputError(
                f"The filter {text[:200]!r} has no =, !=, <, <=, > or >=. Write it as "
                "COLUMN=VALUE, COLUMN>=VALUE or COLUMN=LOW..HIGH."
            )
        column = _resolve_column(text[: first_operator.start()], columns)
    return Condition(column, match[1].replace("==", "="), text[match.end() :].strip())


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _match_equality(column: pl.Series, condition: Condition) -> np.ndarray:
    cells, value = normalize_cells(column), _normalize_text(condition.value)
    if not value:
        return cells.is_null().to_numpy()
    mask = cells.eq_missing(value).to_numpy()
    if value.endswith("*") and not mask.any():
        return _match_prefix(cells, value[:-1])
    low, range_separator, high = value.partition("..")
    # Compare as text if a leading zero (007) or more digits than a float holds mark an identifier.
    is_identifier = mask.any() and (re.match(r"0\d", value) or len(value) > 15)
    if (
        not is_identifier
        and re.search(r"\d", value)
        and (ordered := _OrderedColumn.from_column(column, low.strip() or high.strip()))
    ):
        intervals = [
            ordered.parse_interval(endpoint.strip())
            for endpoint in ((low, high) if range_separator else (value, value))
        ]
        if intervals[0] and intervals[1]:
            return mask | ((ordered.values >= intervals[0][0]) & (ordered.values < intervals[1][1]))
        if not mask.any():
            raise ordered.make_value_error(condition)
    if not mask.any() and _ISO_DATE_PATTERN.fullmatch(low.strip() or high.strip()):
        _reject_ambiguous_dates(column, condition)
    return mask if mask.any() else _match_text(column, value)


def _match_prefix(cells: pl.Series, prefix: str) -> np.ndarray:
    """Return the mask of cells that start with `prefix`, ignoring case if no cell has its case."""
    matches = cells.str.starts_with(prefix)
    if not matches.any():
        matches = cells.str.to_lowercase().str.starts_with(prefix.lower())
    return matches.fill_null(False).to_numpy()


def _match_text(column: pl.Series, value: str) -> np.ndarray:
    """Return the mask of cells that equal `value`, ignoring case."""
    cells = normalize_cells(column).str.to_lowercase()
    return cells.eq_missing(_normalize_text(value).lower()).to_numpy()


def _match_inequality(column: pl.Series, condition: Condition) -> np.ndarray:
    ordered = _OrderedColumn.from_column(column, condition.value)
    if ordered is None:
        _reject_ambiguous_dates(column, condition)
        raise InputError(
            f"The column {condition.column!r} holds neither numbers nor dates, so "
            f"{condition.operator} cannot be applied. Use = or !=."
        )
    interval = ordered.parse_interval(condition.value) if condition.value else None
    if interval is None:
        raise ordered.make_value_error(condition)
    compare = operator.lt if "<" in condition.operator else operator.ge
    return np.asarray(compare(ordered.values, interval[condition.operator in ("<=", ">")]))


def _reject_ambiguous_dates(column: pl.Series, condition: Condition) -> None:
    if len(list_date_readings(column)) > 1:
        raise InputError(
            f"The dates in {condition.column!r}, such as {column.drop_nulls()[0]!r}, can be read "
            "with the day or the month first. Save them as YYYY-MM-DD."
        )


class _OrderedColumn(NamedTuple):
    """A numeric column, or a date column as days since the Unix epoch."""

    values: np.ndarray
    is_date: bool

    @classmethod
    def from_column(cls, column: pl.Series, bound: str = "") -> _OrderedColumn | None:
        """Parse `column`. Dates are converted to the time zone of `bound`, if it gives one."""
        if column.dtype == pl.Float32:  # Convert through decimal text, so that 0.1 equals 0.1.
            column = column.cast(pl.String)
        if (numbers := parse_numbers(column)) is not None:
            return cls(numbers.to_numpy(), False)
        dates = parse_dates(column)
        if dates is None:
            return None
        if (offset := parse_utc_offsets(pl.Series([bound])).item()) is not None:
            shifts = (offset - parse_utc_offsets(column)).fill_null(0) * 60_000_000
            dates = dates + shifts.cast(pl.Duration("us"))
        return cls(to_epoch_days(dates), True)

    def parse_interval(self, text: str) -> tuple[float, float] | None:
        """Parse `text` as a half-open interval (`2024-03` is the month), or return None."""
        if not text:
            return -math.inf, math.inf
        if self.is_date and _ISO_DATE_PATTERN.fullmatch(text):
            try:
                start = np.datetime64(text)
            except ValueError:
                return None
            stop = (start.astype(np.int64) + 1).astype(start.dtype)
            start_ms, stop_ms = np.array([start, stop]).astype("datetime64[ms]").astype(np.int64)
            return start_ms / 86_400_000, stop_ms / 86_400_000
        parsed = _OrderedColumn.from_column(pl.Series([text]))
        if parsed is None or parsed.is_date != self.is_date or np.isnan(parsed.values[0]):
            return None
        value = float(parsed.values[0])
        is_whole_day = self.is_date and value.is_integer() and ":" not in text
        return value, value + 1 if is_whole_day else math.nextafter(value, math.inf)

    def make_value_error(self, condition: Condition) -> InputError:
        kind = "dates, such as 2024, 2024-03 or 2024-03-31" if self.is_date else "numbers"
        return InputError(
            f"The column {condition.column!r} contains {kind}, and {condition.value[:200]!r} is "
            "not such a value or a range LOW..HIGH. Repeat the filter to allow several values."
        )
