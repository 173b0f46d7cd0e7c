"""Detection of multi-valued columns: tag lists in one cell, and Jira's repeated columns.

Stored cells keep their input form. Filters and variables read them through this module.
"""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

lazy import polars as pl

lazy from textsom.sources.columns import normalize_name
lazy from textsom.sources.type_conversion import (
    format_cell,
    has_match,
    list_date_readings,
    parse_numbers,
    to_text,
)

LIST_NAMES = (
    *("tags", "tag", "labels", "keywords", "components", "categories", "watchers"),
    *("tagit", "tunnisteet", "avainsanat", "asiasanat"),
)
"""Conventional names of multi-valued columns, normalized by `normalize_name`."""
_JIRA_NAMES = {"issuekey", "issueid"}


@dataclass(frozen=True)
class TagListParameters:
    """Thresholds that separate lists from phrases with commas: heuristics, not fitted to data.

    Attributes
    ----------
    sample_size : int
        Number of distinct cells that are examined.
    max_mean_length : int
        Maximum mean number of characters in a value.
    min_leading_proportion : float
        Minimum proportion of the values after a separator that also start some cell. Tags do; the
        second parts of `Smith, John` and `Yes, sometimes` do not.
    """

    sample_size: int = 2000
    max_mean_length: int = 40
    min_leading_proportion: float = 0.6


_PARAMETERS = TagListParameters()


def find_repeated_columns(names: Sequence[str]) -> dict[str, list[str]]:
    """Map each repeated field to its columns, which a source named `Labels`, `Labels_2`, ....

    In other tables than Jira's exports, `address_2` is usually a field of its own, so only
    `LIST_NAMES` are repeated fields there.
    """
    name_set, fields = set(names), {}
    is_jira_export = not _JIRA_NAMES.isdisjoint(map(normalize_name, names))
    for name in names:
        if f"{name}_2" in name_set and (is_jira_export or _has_list_name(name)):
            fields[name] = columns = [name]
            while (next_name := f"{name}_{len(columns) + 1}") in name_set:
                columns.append(next_name)
    return fields


def read_values(table: pl.DataFrame, name: str) -> pl.Series:
    """Return the column `name`, as lists of strings if it is a repeated field or a tag list."""
    if f"{name}_2" in table.schema and (columns := find_repeated_columns(table.columns).get(name)):
        return merge_columns(table, columns)
    return split_tag_lists(table[name])


def merge_columns(table: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Return the non-null cells of `columns` as one list per row, named after the first."""
    cells = pl.DataFrame([to_text(table[name]) for name in columns])
    return cells.select(pl.concat_list(pl.all()).list.drop_nulls()).to_series()


def split_tag_lists(column: pl.Series) -> pl.Series:
    """Split cells such as `a, b`, `a;b` or `["a", "b"]` into lists, or return `column` as it is."""
    if column.dtype != pl.String:
        return column
    has_list_name = _has_list_name(column.name)
    if not has_list_name and not has_match(column, r"[,;|]|^\["):
        return column
    cells = column.drop_nulls().unique()
    sample = cells.sort().gather_every(len(cells) // _PARAMETERS.sample_size + 1).to_list()
    is_literal = any(sample) and all(_parse_list_literal(c) is not None for c in sample if c)
    if is_literal:
        lists = [_parse_list_literal(cell) or [] for cell in cells]
        indices = column.replace_strict(cells, range(len(cells)), default=None)
        return pl.Series(column.name, lists, pl.List(pl.String)).gather(indices)
    separator = _detect_separator(sample, has_list_name)
    if separator is None or parse_numbers(column) is not None or list_date_readings(column):
        return column
    value = pl.element().str.strip_chars()
    return column.str.split(separator).list.eval(value.filter(value != ""))


def _has_list_name(name: str) -> bool:
    return normalize_name(name.rpartition(".")[2]) in LIST_NAMES


def _detect_separator(cells: list[str], has_list_name: bool) -> str | None:
    for separator in ";|, " if has_list_name else ";|,":
        lists = [[value.strip() for value in cell.split(separator)] for cell in cells]
        later_values = [value for values in lists for value in values[1:] if value]
        if not later_values:
            continue
        if sum(map(len, cells)) > _PARAMETERS.max_mean_length * (len(cells) + len(later_values)):
            continue
        leading_values = {values[0] for values in lists}
        leading_count = sum(value in leading_values for value in later_values)
        is_conventional = (
            has_list_name and separator != " " and not _has_more_commas(cells, separator)
        )
        if is_conventional or (
            leading_count >= _PARAMETERS.min_leading_proportion * len(later_values)
        ):
            return separator
    return None


def _has_more_commas(cells: list[str], separator: str) -> bool:
    """Test whether more cells have a comma than have `separator`, which is then part of a tag."""
    return sum("," in cell for cell in cells) > sum(separator in cell for cell in cells)


def _parse_list_literal(cell: str) -> list[str] | None:
    """Parse a JSON or Python list of strings, or of objects with a name; otherwise return None."""
    if not re.match(r"""\[\s*(\]|["'{])""", cell):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # invalid escape sequences
            items = ast.literal_eval(cell) if re.match(r"\[\{?'", cell) else json.loads(cell)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return None
    if not isinstance(items, list):
        return None
    values = [i.get("name", i.get("value")) if isinstance(i, dict) else i for i in items]
    is_valid = all(isinstance(value, str) for value in values)
    return [format_cell(value) or "" for value in values] if is_valid else None
