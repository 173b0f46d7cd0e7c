"""The report's trends: the topics and themes that rise or fall over a date column."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from textsom.analysis.dataset import Dataset
from textsom.analysis.trends import (
    choose_interval,
    compute_trends,
    format_period,
    list_date_variables,
    resolve_dates,
)
from textsom.views.disclosure.panels import find_hidden_shares
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.report.crosstabs import Table

_MAX_PERIODS = 30
_MAX_SERIES = 12


@dataclass
class Series:
    """A value's share in each period, or None where it is suppressed.

    `halves` has its shares in the earlier and the later half of the rows, unless a period is
    suppressed, which they could reveal.
    """

    label: str
    is_rising: bool
    shares: list[float | None]
    halves: tuple[float, float] | None


@dataclass
class Trends:
    """The significant trends of one table's values. `positions` are the periods' times, 0 to 1."""

    title: str
    date: str
    interval: str
    periods: list[str]
    positions: list[float]
    series: list[Series]


def tabulate_trends(
    dataset: Dataset, policy: DisclosurePolicy, tables: list[Table], date: str | None
) -> list[Trends]:
    """Test the values of `tables` over `date`: by default, the date column with the most rows."""
    date = date or next(iter(list_date_variables(dataset)), None)
    if date is None:
        return []
    resolve_dates(dataset, date)  # rejects an invalid `date` even without tables
    results = []
    for table in tables:
        if interval := choose_interval(dataset, date, table.variable.answered, _MAX_PERIODS):
            frame = compute_trends(dataset, date, table.variable, interval)
            results.append(_collect_trends(table, frame, policy, interval))
    return [trends for trends in results if trends is not None]


def _collect_trends(
    table: Table, frame: pl.DataFrame, policy: DisclosurePolicy, interval: str
) -> Trends | None:
    values = frame.filter(pl.col("by").is_not_null()).partition_by("index")
    if not values:
        return None
    rows = {row.label: row for row in table.rows}
    totals = [table.variable.get_indicator(cells["value"][0]).sum() for cells in values]
    is_hidden = find_hidden_shares(
        np.column_stack([totals, [cells["count"] for cells in values]]),
        np.array([[table.variable.answered.sum(), *cells["base"]] for cells in values]),
        np.full(len(values), table.variable.kind == "category"),
        policy.min_count,
        policy.has_respondents,
    )
    series = []
    for cells, mask in zip(values, is_hidden, strict=True):
        first = cells.row(0, named=True)
        row = rows.get(first["value"])
        if row is None or row.is_residual or first["direction"] == "steady" or (~mask).sum() < 2:
            continue
        shares = [None if hide else share for share, hide in zip(cells["share"], mask, strict=True)]
        halves = None if mask.any() else (first["early_share"], first["late_share"])
        series.append(
            (first["p"], Series(row.label, first["direction"] == "rising", shares, halves))
        )
    clearest = [item for _, item in sorted(series, key=lambda pair: pair[0])[:_MAX_SERIES]]
    periods = values[0]["by"].to_list()
    days = np.array(periods, "datetime64[D]").astype(float)
    positions = ((days - days[0]) / np.ptp(days)).tolist()
    periods = [format_period(period, interval) for period in periods]
    return Trends(table.title, values[0]["by_variable"][0], interval, periods, positions, clearest)
