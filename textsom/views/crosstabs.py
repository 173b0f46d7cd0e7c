"""A crosstab in its wide layout, and as a formatted Excel workbook."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import polars as pl
lazy from xlsxwriter import Workbook

from textsom.analysis.categories import resolve_variable
from textsom.analysis.dataset import Dataset
from textsom.analysis.selection import Selection
from textsom.analysis.statistics import SIGNIFICANCE_LEVEL
from textsom.storage.output_files import open_output_file
from textsom.views.exports import write_table

Cell = dict[str, Any]

_MAX_DESCRIPTION_LENGTH = 200
_HIGHER_COLOR, _LOWER_COLOR, _HEADER_COLOR = "#D1E5F0", "#FDDBC7", "#EEF1F5"


class WideTable(NamedTuple):
    """A crosstab's cells by value and column. The first column is the total."""

    headers: list[Cell]
    """For each column, a cell of the row with the usual base: `by_variable`, `by` and `base`."""
    rows: dict[str, list[Cell]]
    statistic: str
    """The name of the estimate's field: "share" or "mean"."""


def pivot_crosstab(frame: pl.DataFrame) -> WideTable:
    """Group the cells of a crosstab or a trend by value."""
    rows: dict[str, list[Cell]] = {}
    for cell in frame.iter_rows(named=True):
        rows.setdefault(cell["value"], []).append(cell)
    # An option that some waves lack has a base of its own, which is 0 in those waves.
    headers = max(rows.values(), key=lambda cells: sum(c["base"] > 0 for c in cells), default=[])
    rows = {
        value + f" (base {cells[0]['base']:,})" * (cells[0]["base"] != headers[0]["base"]): cells
        for value, cells in rows.items()
    }
    return WideTable(headers, rows, "mean" if "mean" in frame.columns else "share")


def get_direction(cell: Cell) -> int:
    """Return 1 or -1 if `cell` is significantly above or below the other columns, else 0."""
    if cell.get("effect") is None or cell["adjusted_p"] is None:
        return 0
    return (cell["adjusted_p"] < SIGNIFICANCE_LEVEL) * (1 if cell["effect"] > 0 else -1)


def format_title(dataset: Dataset, name: str, map: str | None = None) -> str:
    """Return the name of the variable `name`, with its question if it has one."""
    variable = resolve_variable(dataset, name, map)
    return f"{variable.name}: {variable.label}" if variable.label else variable.name


def list_notes(dataset: Dataset, selection: Selection, has_markers: bool = False) -> list[str]:
    """Return a table's footnotes: its rows, its design and, if `has_markers`, their meaning."""
    weighting = "" if dataset.weights is None else " Estimates are weighted; bases are not."
    description = shorten(selection.description, _MAX_DESCRIPTION_LENGTH, placeholder="…")
    notes = [f"Rows: {description}, less missing values.{weighting}", *dataset.design_notes]
    if has_markers:
        notes.append("▲ ▼: above or below the variable's other columns, at 5% after correction.")
    return notes


def serialize_workbook(frame: pl.DataFrame, title: str | None, notes: Iterable[str]) -> bytes:
    """Return a crosstab or a trend, which must have cells, as a formatted Excel workbook."""
    table, buffer = pivot_crosstab(frame), io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        writer = _SheetWriter(workbook, table, title or frame["variable"][0], list(notes))
        writer.write_sheet(f"{table.statistic.capitalize()}s", table.statistic)
        for name, field in (("Counts", "count"), ("95% low", "ci_low"), ("95% high", "ci_high")):
            writer.write_sheet(name, field)
    return buffer.getvalue()


def write_crosstab(
    frame: pl.DataFrame,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    notes: Iterable[str] = (),
    overwrite: bool = False,
    source_paths: Iterable[Path] = (),
) -> None:
    """Write a crosstab or a trend to a file atomically.

    Parameters
    ----------
    frame : polars.DataFrame
        The result of `crosstab` or `compute_trends`.
    path : path-like
        An .xlsx file gets formatted sheets of shares, counts and intervals. A .csv, .tsv,
        .parquet or .jsonl file gets one row per cell.
    title : str, optional
        The sheets' heading. By default, the variable's name.
    notes : iterable of str, default=()
        Lines to write below each table.
    overwrite : bool, default=False
        Replace an existing file even if it is not an unmodified output of textsom.
    source_paths : iterable of Path, default=()
        Input files that must not be replaced, even with `overwrite`.
    """
    if Path(path).suffix.lower() != ".xlsx" or frame.is_empty():
        write_table(frame, path, overwrite=overwrite, source_paths=source_paths)
        return
    content = serialize_workbook(frame, title, notes)
    with open_output_file(path, overwrite=overwrite, source_paths=source_paths) as file:
        file.write(content)


class _SheetWriter:
    """Writes one field of a table per sheet. Text is always written as a literal string."""

    def __init__(self, workbook: Any, table: WideTable, title: str, notes: list[str]) -> None:
        self.workbook, self.table, self.title, self.notes = workbook, table, title, notes
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}

    def write_sheet(self, name: str, field: str) -> None:
        sheet = self.workbook.add_worksheet(name)
        sheet.write_string(0, 0, self.title, self._get_format(bold=True, font_size=13))
        self._write_headers(sheet)
        estimate_format = "0.0%" if self.table.statistic == "share" else "0.00"
        number_format = "#,##0" if field == "count" else estimate_format
        colors = {0: {}, 1: {"bg_color": _HIGHER_COLOR}, -1: {"bg_color": _LOWER_COLOR}}
        for row, (value, cells) in enumerate(self.table.rows.items(), start=5):
            trend = cells[0].get("direction", "steady")
            sheet.write_string(row, 0, value if trend == "steady" else f"{value} ({trend})")
            for column, cell in enumerate(cells, start=1):
                direction = get_direction(cell)
                marker = ('" ▼"', "", '" ▲"')[direction + 1]
                style = self._get_format(num_format=number_format + marker, **colors[direction])
                if cell[field] is not None and cell["base"]:
                    sheet.write_number(row, column, cell[field], style)
        for row, note in enumerate(self.notes, start=6 + len(self.table.rows)):
            sheet.write_string(row, 0, note, self._get_format(font_color="#5B6573"))
        sheet.set_column(0, 0, min(70, max(18, *map(len, self.table.rows)) + 10))
        sheet.set_column(1, len(self.table.headers), 14)
        sheet.freeze_panes(5, 1)
        sheet.set_landscape()
        sheet.fit_to_pages(1 + len(self.table.headers) // 14, 0)

    def _write_headers(self, sheet: Any) -> None:
        style = {"bold": True, "bg_color": _HEADER_COLOR}
        base_format = self._get_format(italic=True, bottom=1, num_format="#,##0")
        sheet.write_string(4, 0, "Base (unweighted)", base_format)
        previous_variable = None
        for column, header in enumerate(self.table.headers, start=1):
            if header["by_variable"] != previous_variable:
                previous_variable = header["by_variable"]
                sheet.write_string(
                    2, column, previous_variable, self._get_format(bold=True, left=1)
                )
            label_format = self._get_format(**style, align="right", text_wrap=True)
            label = "Total" if header["by"] is None else header["by"]
            sheet.write_string(3, column, label, label_format)
            sheet.write_number(4, column, header["base"], base_format)

    def _get_format(self, **properties: Any) -> Any:
        key = tuple(properties.items())
        if key not in self._formats:
            self._formats[key] = self.workbook.add_format(properties)
        return self._formats[key]
