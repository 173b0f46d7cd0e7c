"""Variables: typed columns on which selections are compared, and their inference from a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
lazy import polars as pl

from textsom.analysis.multi_valued import find_repeated_columns, merge_columns, split_tag_lists
lazy from textsom.sources.type_conversion import has_match, parse_dates, parse_numbers, to_text

MAX_CATEGORIES = 200
"""Categories beyond this many, by frequency, are merged into `OTHER_CATEGORY`."""
OTHER_CATEGORY = "(other)"
_MILLISECONDS_PER_DAY = 86_400_000

Kind = Literal["number", "date", "category", "choices"]
Role = Literal["background", "item", "score", "code"]


@dataclass(frozen=True)
class CategoryInferenceParameters:
    """Thresholds that separate categorical columns from free text and identifiers.

    They are heuristic defaults, not fitted to a benchmark.

    Attributes
    ----------
    small_cardinality : int
        A column of short cells with at most this many distinct values is always categorical.
    max_distinct_ratio : float
        Otherwise, the maximum ratio of distinct values to cells.
    max_mean_bytes : int
        A column with a greater mean cell length must satisfy both of the other limits.
    """

    small_cardinality: int = 20
    max_distinct_ratio: float = 0.5
    max_mean_bytes: int = 60


PARAMETERS = CategoryInferenceParameters()


@dataclass(frozen=True, eq=False)
class Variable:
    """A typed column with one value per row.

    Attributes
    ----------
    name : str
        Unique within the dataset.
    kind : {"number", "date", "category", "choices"}
        Determines the encoding of `values`.
    values : ndarray of shape (row_count,) or (row_count, category_count)
        Floats for a number and days since the Unix epoch for a date, NaN if missing; indices
        into `categories` for a category, -1 if missing; a Boolean indicator matrix for choices,
        in which an all-false row is missing.
    categories : tuple of str
        Category names or, for a numeric item, the scale labels in ascending order.
    role : {"background", "item", "score", "code"}
        Determines the weight of the variable's test and its section in a profile.
    label : str
        The question text.
    block : str, optional
        The survey block of an item or score.
    derived_from : tuple of str
        The variables that this one is derived from, such as the items of a score.
    bounds : (float, float), optional
        Minimum and maximum of the scale of an item or score.
    levels : tuple of float
        For a numeric item, the value of each of `categories`.
    off_scale : mapping of str to ndarray
        For an item, the row mask of each answer that is not on the scale.
    not_offered : mapping of str to tuple of str
        In a comparison of waves, the waves that lack each category. It is cleared from `values`.
    base : ndarray of bool, shape (row_count,), optional
        For choices, the rows for which the variable is defined, if some have no choice.
    """

    name: str
    kind: Kind
    values: np.ndarray
    categories: tuple[str, ...] = ()
    role: Role = "background"
    label: str = ""
    block: str | None = None
    derived_from: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    levels: tuple[float, ...] = ()
    off_scale: Mapping[str, np.ndarray] = field(default_factory=dict)
    not_offered: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    base: np.ndarray | None = None

    @property
    def answered(self) -> np.ndarray:
        """Whether each row has a valid value."""
        if self.kind == "choices":
            return np.asarray(self.values.any(axis=1)) if self.base is None else self.base
        return self.values >= 0 if self.kind == "category" else np.isfinite(self.values)

    def get_indicator(self, category: str) -> np.ndarray:
        """Return the mask of rows that are in `category` or, for choices, selected it."""
        index = self.categories.index(category)
        return self.values[:, index] if self.kind == "choices" else self.values == index


def infer_variables(table: pl.DataFrame, skip: Iterable[str | None] = ()) -> list[Variable]:
    """Infer a variable for each numeric, date or categorical column that is not in `skip`."""
    skipped = set(skip)
    repeated_columns = find_repeated_columns(table.columns)
    skipped.update(name for names in repeated_columns.values() for name in names[1:])
    variables = (
        _infer_repeated_variable(merge_columns(table, repeated_columns[column.name]))
        if column.name in repeated_columns
        else infer_variable(split_tag_lists(column))
        for column in table
        if column.name not in skipped
    )
    return [variable for variable in variables if variable is not None]


def _infer_repeated_variable(lists: pl.Series) -> Variable | None:
    """Encode a repeated field, unless it has free text, as Jira's comments do."""
    is_categorical = _is_categorical(normalize_cells(lists.explode()))
    return encode_multi_select(lists) if is_categorical else None


def infer_variable(column: pl.Series, **fields: Any) -> Variable | None:
    """Infer a variable from the cells of `column`, or return None if no kind applies."""
    if column.dtype == pl.List(pl.String):
        return encode_multi_select(column, **fields)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        return None
    if column.null_count() == len(column):
        return None
    if column.dtype != pl.Boolean:
        if (numbers := parse_numbers(column)) is not None:
            return Variable(column.name, "number", numbers.to_numpy(), **fields)
        if (dates := parse_dates(column)) is not None:
            return Variable(column.name, "date", to_epoch_days(dates), **fields)
    return (
        encode_categorical(column, **fields) if _is_categorical(normalize_cells(column)) else None
    )


def encode_categorical(column: pl.Series, **fields: Any) -> Variable:
    """Encode `column` as a categorical variable with alphabetically sorted categories."""
    cells = normalize_cells(column).rename("cell")
    counts = (cells.drop_nulls() if cells.has_nulls() else cells).value_counts()
    has_other = len(counts) > MAX_CATEGORIES
    if has_other:
        counts = counts.sort("count", "cell", descending=[True, False]).head(MAX_CATEGORIES)
    names = sorted(counts["cell"])
    codes = cells.cast(pl.Enum(names), strict=False).to_physical().to_numpy()
    values = np.nan_to_num(codes, nan=-1).astype(np.int32)
    if has_other:
        values[(values < 0) & cells.is_not_null().to_numpy()] = len(names)
    categories = (*names, OTHER_CATEGORY) if has_other else tuple(names)
    return Variable(column.name, "category", values, categories, **fields)


def encode_multi_select(column: pl.Series, **fields: Any) -> Variable:
    """Encode a column of string lists, such as tags, as a multi-select variable."""
    exploded = pl.DataFrame({"cell": column}).with_row_index().explode("cell").drop_nulls()
    choices = encode_categorical(exploded["cell"])
    values = np.zeros((len(column), len(choices.categories)), bool)
    is_valid = choices.answered
    values[exploded["index"].to_numpy()[is_valid], choices.values[is_valid]] = True
    return Variable(column.name, "choices", values, choices.categories, **fields)


def normalize_cells(column: pl.Series) -> pl.Series:
    """Convert cells to stripped, NFC-normalized text. Empty cells become null."""
    cells = to_text(column)
    if not has_match(cells, r"^\s|\s$|^$|[^\x00-\u02FF]"):  # NFC changes nothing below U+0300
        return cells
    cells = cells.str.strip_chars()
    is_ascii = cells.str.len_bytes().equals(cells.str.len_chars())
    return (cells if is_ascii else cells.str.normalize("NFC")).replace("", None)


def to_epoch_days(dates: pl.Series) -> np.ndarray:
    return dates.dt.epoch("ms").cast(pl.Float64).to_numpy() / _MILLISECONDS_PER_DAY


def format_date(days: float) -> str:
    """Format days since the Unix epoch as an ISO 8601 date."""
    return str(np.datetime64(int(np.floor(days)), "D"))


def _is_categorical(cells: pl.Series) -> bool:
    """Return whether `cells` are categories, rather than free text or identifiers."""
    cell_count = len(cells) - cells.null_count()
    if not cell_count:
        return False
    cardinality = cells.n_unique() - cells.has_nulls()
    has_few_values = cardinality <= PARAMETERS.small_cardinality
    has_repeats = cardinality <= cell_count * PARAMETERS.max_distinct_ratio
    if has_few_values == has_repeats:
        return has_repeats
    return cells.str.len_bytes().sum() <= PARAMETERS.max_mean_bytes * cell_count
