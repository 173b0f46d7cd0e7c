"""The weighted crosstab: one variable's shares or mean in each category of other variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from textsom.analysis import statistics
from textsom.analysis.categories import (
    categorize,
    collect_dependencies,
    count_categories,
    find_topic_map,
    resolve_variable,
)
from textsom.analysis.dataset import Dataset
from textsom.analysis.notes import report_notes
from textsom.analysis.variables import Variable
from textsom.analysis.variance import SamplingDesign, WeightedMean
from textsom.errors import InputError, LimitError, format_names

MAX_COLUMNS = 500
MIN_BOX_LEVELS = 4
"""A scale with fewer levels has no top-two and bottom-two rows."""

SCHEMA = {
    "value": pl.String,
    "by": pl.String,
    "count": pl.Int64,
    "base": pl.Int64,
    "share": pl.Float64,
    "ci_low": pl.Float64,
    "ci_high": pl.Float64,
    "adjusted_p": pl.Float64,
    "p": pl.Float64,
    "effect": pl.Float64,
    "variable": pl.String,
    "by_variable": pl.String,
    "index": pl.Int64,
}


@dataclass
class Column:
    """The cells of one table column. Each array has one entry per category, or one for a mean.

    `p` and `effect` compare the column with the others of its variable, and are NaN in the total.
    `is_distinct` is false where `p` repeats the test of a complementary row or column.
    """

    by_variable: str | None
    label: str | None
    counts: np.ndarray
    base: int
    estimates: np.ndarray
    intervals: np.ndarray
    p: np.ndarray
    effect: np.ndarray
    is_distinct: np.ndarray

    @classmethod
    def create(
        cls, estimate: WeightedMean, by_variable: str | None = None, label: str | None = None
    ) -> Column:
        """Describe `estimate`, without tests."""
        size, base = len(estimate.means), estimate.row_count
        counts = estimate.outcomes.sum(axis=0) if estimate.has_indicators else np.full(size, base)
        return cls(
            by_variable,
            label,
            counts.astype(np.int64),
            base,
            estimate.means,
            statistics.compute_intervals(estimate),
            p=np.full(size, np.nan),
            effect=np.full(size, np.nan),
            is_distinct=np.ones(size, bool),
        )


def compute_crosstab(
    dataset: Dataset,
    variable: str | Variable,
    by: Sequence[str | Variable] = (),
    mask: np.ndarray | None = None,
    *,
    map: str | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    mean: bool = False,
) -> pl.DataFrame:
    """Tabulate a variable in total, and in each category of each of `by`.

    Parameters
    ----------
    dataset : Dataset
    variable : str or Variable
        A name that `resolve_variable` accepts, or a variable over the dataset's rows.
    by : sequence of str or Variable
        Variables whose categories are placed side by side, not nested.
    mask : ndarray of bool, shape (row_count,), optional
        The rows to count.
    map : str, optional
        The map that "topic" refers to.
    bands : mapping of str to sequence of float, optional
        Band edges by variable name; see `categorize`.
    mean : bool
        Tabulate a number's mean. The frame has `mean` in place of `share`.

    Returns
    -------
    polars.DataFrame
        One row per cell, ordered by value and then by column. docs/crosstabs.md has the fields.
    """
    mask = np.ones(len(dataset), bool) if mask is None else mask
    edges = {resolve_variable(dataset, name, map).name: e for name, e in (bands or {}).items()}
    original, *banner = (
        resolve_variable(dataset, v, map) if isinstance(v, str) else v for v in (variable, *by)
    )
    if unused := edges.keys() - {v.name for v in (original, *banner)}:
        raise InputError(f"`bands` names {format_names(sorted(unused))}, which the table lacks.")
    if mean and original.kind != "number":
        raise InputError(f"{original.name!r} is not a number, so it has no mean.")
    banner = list({v.name: categorize(v, edges.get(v.name)) for v in banner}.values())
    if (column_count := sum(len(v.categories) for v in banner)) > MAX_COLUMNS:
        raise LimitError(f"`by` has {column_count:,} categories, and the limit is {MAX_COLUMNS}.")
    restricted, waves = _restrict_to_common_items(dataset, original, banner, mask)
    rows = restricted if mean else add_boxes(categorize(restricted, edges.get(original.name)))
    columns = _compute_columns(dataset, rows, banner, mask)
    frame = build_frame(rows, columns, adjust_p_values(columns))
    for option in rows.not_offered:
        assert waves is not None
        cells = _tabulate_option(dataset, original, option, waves, banner, mask)
        frame = pl.concat([frame.filter(pl.col("value") != option), cells])
    frame = frame.sort("index", maintain_order=True)
    # Unused scale points are informative, unlike unused categories.
    if not mean and not rows.levels:
        frame = frame.filter(pl.col("count").max().over("value") > 0)
    return frame.rename({"share": "mean"}) if mean else frame


def compare_columns(
    design: SamplingDesign, variable: Variable, by: Variable, mask: np.ndarray
) -> list[Column]:
    """Estimate `variable` in each category of `by` that occurs in `mask`, against the others."""
    outcomes, is_valid = statistics.encode_outcomes(variable), mask & by.answered
    indices = np.flatnonzero(count_categories(by, is_valid))
    is_valid = is_valid & variable.answered
    columns = []
    for index in indices:
        is_member = by.values[:, index] if by.kind == "choices" else by.values == index
        inside = statistics.estimate_mean(outcomes, design, is_valid & is_member)
        outside = statistics.estimate_mean(outcomes, design, is_valid & ~is_member)
        comparison = statistics.compare_means(inside, outside)
        column = Column.create(inside, by.name, by.categories[index])
        column.p, column.effect = comparison.p, comparison.effect
        tested = np.flatnonzero(np.isfinite(column.p))
        column.is_distinct[tested[statistics.count_tests(variable, column.p) :]] = False
        columns.append(column)
    if by.kind == "category" and len(filled := [c for c in columns if c.base]) == 2:
        filled[1].is_distinct[:] = False
    return columns


def adjust_p_values(
    columns: Sequence[Column], weights: Sequence[float] | None = None
) -> list[np.ndarray]:
    """Apply Holm's correction to the distinct tests of `columns`, which may have `weights`."""
    p = np.concatenate([column.p for column in columns])
    sizes = [len(column.p) for column in columns]
    is_distinct = np.concatenate([column.is_distinct for column in columns])
    test_weights = np.repeat(np.ones(len(columns)) if weights is None else weights, sizes)
    adjusted = statistics.adjust_holm(np.where(is_distinct, p, np.nan), test_weights)
    # A repeated test takes the result of the distinct one, whose p-value is equal up to rounding.
    keys, tested = p / test_weights, np.flatnonzero(np.isfinite(adjusted))
    tested = tested[np.argsort(keys[tested], kind="stable")]
    repeated = np.flatnonzero(~is_distinct & np.isfinite(p))
    if len(tested):
        positions = np.searchsorted(keys[tested], keys[repeated] * (1 - 1e-7))
        adjusted[repeated] = adjusted[tested[np.minimum(positions, len(tested) - 1)]]
    return np.split(adjusted, np.cumsum(sizes)[:-1])


def build_frame(
    variable: Variable, columns: Sequence[Column], adjusted_p: Sequence[np.ndarray]
) -> pl.DataFrame:
    """Arrange `columns` and their adjusted p-values as one row per cell."""
    values = ["mean"] if variable.kind == "number" else list(variable.categories)
    by_value = {
        "count": [column.counts for column in columns],
        "share": [column.estimates for column in columns],
        "ci_low": [column.intervals[0] for column in columns],
        "ci_high": [column.intervals[1] for column in columns],
        "adjusted_p": adjusted_p,
        "p": [column.p for column in columns],
        "effect": [column.effect for column in columns],
    }
    indices = np.repeat(np.arange(len(values)), len(columns))
    data = {name: np.transpose(arrays).ravel() for name, arrays in by_value.items()} | {
        "value": pl.Series(values, dtype=pl.String).gather(indices),
        "by": [column.label for column in columns] * len(values),
        "base": [column.base for column in columns] * len(values),
        "variable": [variable.name] * len(indices),
        "by_variable": [column.by_variable for column in columns] * len(values),
        "index": indices,
    }
    frame = pl.DataFrame({name: data[name] for name in SCHEMA}, SCHEMA, nan_to_null=True)
    # Later digits depend on the order of the rows.
    return frame.with_columns(pl.col("share", "ci_low", "ci_high", "effect").round(12))


def _compute_columns(
    dataset: Dataset, variable: Variable, banner: Sequence[Variable], mask: np.ndarray
) -> list[Column]:
    outcomes = statistics.encode_outcomes(variable)
    total = statistics.estimate_mean(outcomes, dataset.design, mask & variable.answered)
    columns = [Column.create(total)]
    for by in banner:
        by_columns = compare_columns(dataset.design, variable, by, mask)
        if collect_dependencies(dataset, variable) & collect_dependencies(dataset, by):
            for column in by_columns:  # The test would be circular.
                column.p = np.full_like(column.p, np.nan)
        columns += by_columns
    return columns


def add_boxes(variable: Variable) -> Variable:
    """Append the top-two and bottom-two boxes to the categories of a scale item."""
    if len(variable.levels) < MIN_BOX_LEVELS:
        return variable
    labels = variable.categories
    indicators = variable.values[:, None] == np.arange(len(labels))
    boxes = indicators[:, -2:].any(axis=1), indicators[:, :2].any(axis=1)
    return replace(
        variable,
        kind="choices",
        values=np.column_stack([indicators, *boxes]),
        categories=(
            *labels,
            f"Top 2 ({labels[-2]}, {labels[-1]})",
            f"Bottom 2 ({labels[0]}, {labels[1]})",
        ),
    )


def _restrict_to_common_items(
    dataset: Dataset, variable: Variable, banner: Sequence[Variable], mask: np.ndarray
) -> tuple[Variable, Variable | None]:
    """Return `variable` on what waves have in common, and the one of `banner` that names them."""
    view = replace(dataset, load_variables=lambda: [variable])
    # An item is comparable between the waves that asked it, whatever its block lacks.
    subjects = {variable.name}
    if variable.role != "item":
        subjects |= collect_dependencies(dataset, variable)
    for by in (by for by in banner if by.kind == "category" and by.name != variable.name):
        restricted, notes = view.restrict_to_common_items(np.where(mask, by.values, -1), [by.name])
        if subjects.isdisjoint(notes):
            continue
        report_notes(*(note for name, note in notes.items() if name in subjects))
        if (topic_map := find_topic_map(dataset, variable)) is not None:
            return replace(variable, values=restricted.maps[topic_map.name].topics), by
        return restricted.variables[variable.name], by
    return variable, None


def _tabulate_option(
    dataset: Dataset,
    variable: Variable,
    option: str,
    waves: Variable,
    banner: Sequence[Variable],
    mask: np.ndarray,
) -> pl.DataFrame:
    """Tabulate, without tests, an option that some waves lack. Its base is the other waves."""
    is_chosen = variable.get_indicator(option)
    base = variable.answered & np.isin(waves.values, waves.values[is_chosen])
    single = replace(
        variable, kind="choices", values=is_chosen[:, None], categories=(option,), base=base
    )
    columns = _compute_columns(dataset, single, banner, mask)
    for column in columns:
        column.p = np.array([np.nan])
    frame = build_frame(single, columns, [column.p for column in columns])
    return frame.with_columns(index=pl.lit(variable.categories.index(option), pl.Int64))
