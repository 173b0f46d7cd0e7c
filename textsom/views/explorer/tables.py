"""Routes that lay out a crosstab or a trend for display. `tabulation` has their long forms."""

from typing import Literal

import polars as pl
from fastapi import APIRouter, Response

from textsom.analysis.categories import TOPIC_VARIABLE, Interval, resolve_variable
from textsom.analysis.notes import get_collected_notes
from textsom.analysis.trends import choose_interval, format_period
from textsom.errors import InputError
from textsom.views.crosstabs import (
    Cell,
    format_title,
    get_direction,
    list_notes,
    pivot_crosstab,
    serialize_workbook,
)
from textsom.views.explorer.schemas import BoundedText, Schema, SchemaWithNotes, create_download
from textsom.views.explorer.source_provider import (
    ProviderDependency,
    SourceProvider,
    run_in_worker_thread,
)
from textsom.views.explorer.tabulation import CrosstabRequest, TabulationRequest

router = APIRouter(tags=["tabulation"])

_MAX_DEFAULT_PERIODS = 60


class ColumnSchema(Schema):
    variable: str | None
    """Null for the total."""
    value: str | None
    base: int


class CellSchema(Schema):
    estimate: float | None
    count: int
    ci_low: float | None
    ci_high: float | None
    direction: int
    """1 or -1 if significantly above or below the variable's other columns, else 0."""


class TableRowSchema(Schema):
    value: str
    label: str
    """`value`, with its base if that differs from the columns'."""
    cells: list[CellSchema]


class TableSchema(SchemaWithNotes):
    title: str
    statistic: str
    """What a cell's `estimate` is: `share` or `mean`."""
    columns: list[ColumnSchema]
    rows: list[TableRowSchema]


class TimelineRequest(TabulationRequest):
    date: BoundedText
    variable: BoundedText = TOPIC_VARIABLE
    interval: Interval | None = None
    """By default, the shortest that gives at most 60 periods of about 50 rows or more."""


class PeriodSchema(Schema):
    start: str
    label: str
    base: int


class SeriesSchema(Schema):
    value: str
    direction: Literal["rising", "falling", "steady"]
    adjusted_p: float | None
    early_share: float | None
    late_share: float | None
    counts: list[int]
    """One for each period, like `shares`."""
    shares: list[float]


class TimelineSchema(SchemaWithNotes):
    interval: Interval
    periods: list[PeriodSchema]
    series: list[SeriesSchema]
    """Rising, falling and steady values, each by ascending p-value."""


@router.post("/crosstab/table")
@run_in_worker_thread
def get_table(provider: ProviderDependency, request: CrosstabRequest) -> TableSchema:
    """Get a crosstab as rows and columns, with its title and notes."""
    frame, title, notes = _compute_table(provider, request)
    table = pivot_crosstab(frame)

    def describe_cell(cell: Cell) -> CellSchema:
        fields = {name: cell[name] for name in ("count", "ci_low", "ci_high")}
        return CellSchema(estimate=cell[table.statistic], direction=get_direction(cell), **fields)

    return TableSchema(
        title=title,
        notes=notes,
        statistic=table.statistic,
        columns=[
            ColumnSchema(variable=cell["by_variable"], value=cell["by"], base=cell["base"])
            for cell in table.headers
        ],
        rows=[
            TableRowSchema(value=cells[0]["value"], label=label, cells=[*map(describe_cell, cells)])
            for label, cells in table.rows.items()
        ],
    )


@router.post("/crosstab/workbook", response_class=Response)
def download_workbook(provider: ProviderDependency, request: CrosstabRequest) -> Response:
    """Download a crosstab as a formatted Excel workbook."""
    return create_download(serialize_workbook(*_compute_table(provider, request)), "crosstab.xlsx")


@router.post("/trends/timeline")
@run_in_worker_thread
def get_timeline(provider: ProviderDependency, request: TimelineRequest) -> TimelineSchema:
    """Get a trend as one series for each value."""
    source = provider.get_source()
    dataset, selection = source.dataset, request.selection.to_selection(source, provider.synonyms)
    mask = selection.mask & resolve_variable(dataset, request.variable, request.map).answered
    interval = (
        request.interval
        or choose_interval(dataset, request.date, mask, _MAX_DEFAULT_PERIODS)
        or "year"
    )
    table = pivot_crosstab(
        source.compute_trends(request.date, request.variable, interval, selection, map=request.map)
    )
    summary_fields = ("value", "direction", "adjusted_p", "early_share", "late_share")
    return TimelineSchema(
        interval=interval,
        periods=[
            PeriodSchema(
                start=cell["by"], label=format_period(cell["by"], interval), base=cell["base"]
            )
            for cell in table.headers[1:]
        ],
        series=[
            SeriesSchema(
                counts=[cell["count"] for cell in cells],
                shares=[round(cell["share"], 4) for cell in cells],
                **{name: total[name] for name in summary_fields},
            )
            for total, *cells in table.rows.values()
        ],
        notes=[*get_collected_notes(), *list_notes(dataset, selection)],
    )


def _compute_table(
    provider: SourceProvider, request: CrosstabRequest
) -> tuple[pl.DataFrame, str, list[str]]:
    """Return the cells, the title and the notes of a crosstab that is not empty."""
    source = provider.get_source()
    dataset, selection = source.dataset, request.selection.to_selection(source, provider.synonyms)
    frame = request.tabulate_rows(source, selection)
    if frame.is_empty():
        raise InputError(f"No selected {dataset.noun} has a value in {request.variable!r}.")
    notes = [*get_collected_notes(), *list_notes(dataset, selection, bool(request.by))]
    return frame, format_title(dataset, request.variable, request.map), notes
