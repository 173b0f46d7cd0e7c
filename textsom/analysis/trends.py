"""Trends: a crosstab by date interval, with a test of each value's rise or fall.

A value rises if the rows that have it are later than those that do not. The test compares the two
sets' mean ranks in time: the Cochran-Armitage test with mid-rank scores, under the sampling
design. Ranks make it insensitive to outlying dates.
"""

from dataclasses import replace
from typing import get_args

import numpy as np
import polars as pl

from textsom.analysis import statistics
from textsom.analysis.categories import (
    TOPIC_VARIABLE,
    Interval,
    categorize,
    categorize_dates,
    resolve_variable,
)
from textsom.analysis.crosstab import Column, build_frame
from textsom.analysis.dataset import Dataset
from textsom.analysis.variables import Variable, infer_variable
from textsom.analysis.variance import Outcomes, SamplingDesign, WeightedMean
from textsom.errors import InputError, LimitError, format_names

MAX_INTERVALS = 10_000
_MIN_MEAN_BASE = 50
"""By default, a longer interval is preferred to periods with fewer rows than this on average."""
_DIRECTIONS = ("rising", "falling", "steady")


def compute_trends(
    dataset: Dataset,
    date: str,
    variable: str | Variable = TOPIC_VARIABLE,
    interval: str = "month",
    mask: np.ndarray | None = None,
    *,
    map: str | None = None,
) -> pl.DataFrame:
    """Tabulate a variable by date interval, and rank its rising and falling values.

    Parameters
    ----------
    dataset : Dataset
    date : str
        A column of dates, or of years.
    variable : str or Variable
        As in `compute_crosstab`.
    interval : {"day", "week", "month", "quarter", "year"}
    mask : ndarray of bool, shape (row_count,), optional
        The rows to count. Rows without a date are omitted.
    map : str, optional
        The map that "topic" refers to.

    Returns
    -------
    polars.DataFrame
        A crosstab whose `by` is the first day of each interval that has rows, ordered by `rank`.
        `p`, `adjusted_p` and the added fields describe a value's trend, and repeat on its rows.
    """
    periods = categorize_dates(resolve_dates(dataset, date), interval)
    rows = categorize(
        resolve_variable(dataset, variable, map) if isinstance(variable, str) else variable
    )
    is_valid = periods.answered & rows.answered & (dataset.row_weights > 0)
    order = np.flatnonzero(is_valid if mask is None else is_valid & mask)
    order = order[np.argsort(periods.values[order], kind="stable")]
    indices, starts = np.unique(periods.values[order], return_index=True)
    if not len(order):
        raise InputError(f"No selected {dataset.noun} has both {date!r} and {rows.name!r}.")
    if len(indices) > MAX_INTERVALS:
        raise LimitError(
            f"{date!r} has {len(indices):,} {interval}s, and the limit is {MAX_INTERVALS:,}. "
            "Choose a longer interval."
        )
    outcomes, design = statistics.encode_outcomes(rows)[order], dataset.design.select_rows(order)
    boundaries = np.append(starts, len(order))
    columns = [Column.create(WeightedMean(outcomes, design))]
    for index, start, end in zip(indices, starts, boundaries[1:], strict=True):
        estimate = WeightedMean(outcomes[start:end], design.select_rows(np.arange(start, end)))
        columns.append(Column.create(estimate, periods.name, periods.categories[index]))
    cells = build_frame(rows, columns, [column.p for column in columns])
    tests = _test_trends(rows, outcomes, design, boundaries)
    names = list(dict.fromkeys([*cells.columns, *tests.columns]))
    frame = cells.drop("p", "adjusted_p", "effect").join(tests, on="index", maintain_order="left")
    return frame.sort("rank", maintain_order=True).select(n for n in names if n != "effect")


def find_dates(dataset: Dataset, variable: Variable) -> Variable | None:
    """Return `variable` if it holds dates. A study stores a background date as categories."""
    if dataset.has_respondents and variable.kind == "category" and variable.name in dataset.table:
        variable = infer_variable(dataset.table[variable.name], label=variable.label) or variable
    return variable if variable.kind == "date" else None


def find_years(variable: Variable) -> Variable | None:
    """Return `variable` as the first days of its years, or None unless it holds years."""
    years = categorize(variable, max_value_count=500)
    labels = years.categories
    if years.kind != "category" or not all(len(y) == 4 and y.isdecimal() for y in labels):
        return None
    days = np.array(labels, "datetime64[D]").astype(np.int64)
    return replace(years, kind="date", values=np.append(days, np.nan)[years.values])


def list_date_variables(dataset: Dataset) -> list[str]:
    """Return the background variables that hold dates, the most complete first."""
    background = (v for v in dataset.variables.values() if v.role == "background")
    dates = [variable for variable in background if find_dates(dataset, variable) is not None]
    return [variable.name for variable in sorted(dates, key=lambda v: -v.answered.sum())]


def choose_interval(
    dataset: Dataset, date: str, mask: np.ndarray, max_count: int
) -> Interval | None:
    """Return the shortest interval with at most `max_count` periods; None if there is one day."""
    dates, chosen = resolve_dates(dataset, date), None
    mask = mask & dates.answered & (dataset.row_weights > 0)
    has_years = find_dates(dataset, resolve_variable(dataset, date)) is None
    max_count = min(max_count, max(4, mask.sum() // _MIN_MEAN_BASE))
    for interval in ("year",) if has_years else get_args(Interval):
        period_count = len(np.unique(categorize_dates(dates, interval).values[mask]))
        if period_count < 2:
            break
        chosen = interval
        if period_count <= max_count:
            break
    return chosen


def format_period(start: str, interval: str) -> str:
    """Label the `interval` whose first day is `start`, as in "2024 Q2"."""
    if interval == "quarter":
        return f"{start[:4]} Q{int(start[5:7]) // 3 + 1}"
    return start[: {"year": 4, "month": 7}.get(interval)]


def resolve_dates(dataset: Dataset, name: str) -> Variable:
    """Return the date variable `name`. A year becomes its first day."""
    variable = resolve_variable(dataset, name)
    if (parsed := find_dates(dataset, variable) or find_years(variable)) is not None:
        return parsed
    dates = format_names(list_date_variables(dataset))
    hint = f" The date columns are {dates}." if dates else ""
    raise InputError(f"{name!r} holds neither dates nor years.{hint}")


def _test_trends(
    variable: Variable, outcomes: Outcomes, design: SamplingDesign, boundaries: np.ndarray
) -> pl.DataFrame:
    """Test and rank each value that occurs. `boundaries` delimits the intervals' rows."""
    row_count = int(boundaries[-1])
    midpoints = (boundaries[:-1] + boundaries[1:]) / 2 / row_count
    ranks, by_value = np.repeat(midpoints, np.diff(boundaries))[:, None], outcomes.tocsc()
    indices = np.flatnonzero(np.diff(by_value.indptr))
    p, t = np.full((2, len(indices)), np.nan)
    for position, index in enumerate(indices):
        has_value = by_value[:, [index]].toarray()[:, 0] > 0
        sides = (statistics.estimate_mean(ranks, design, m) for m in (has_value, ~has_value))
        comparison = statistics.compare_means(*sides)
        if np.isfinite(comparison.p[0]):
            p[position], t[position] = comparison.p[0], comparison.difference[0] / comparison.se[0]
    adjusted_p = p if statistics.count_tests(variable, p) == 1 else statistics.adjust_holm(p)
    directions = np.where(adjusted_p < statistics.SIGNIFICANCE_LEVEL, t < 0, 2)
    order = np.lexsort(
        (-np.round(np.nan_to_num(np.abs(t)), 9), np.nan_to_num(p, nan=2), directions)
    )
    is_early = (
        np.arange(row_count) < boundaries[1:][np.abs(boundaries[1:] - row_count / 2).argmin()]
    )
    early, late = (statistics.estimate_mean(outcomes, design, m) for m in (is_early, ~is_early))
    columns = {
        "index": indices,
        "p": p,
        "adjusted_p": adjusted_p,
        "direction": [_DIRECTIONS[direction] for direction in directions],
        "rank": np.argsort(order) + 1,
        "early_share": early.means[indices].round(12),
        "early_base": np.full(len(indices), early.row_count),
        "late_share": late.means[indices].round(12),
        "late_base": np.full(len(indices), late.row_count),
    }
    return pl.DataFrame(columns, schema_overrides={"direction": pl.String}, nan_to_null=True)
