"""The source for Excel and OpenDocument workbooks."""

import datetime as dt
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl
lazy import python_calamine as calamine
lazy import xlrd

from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.sources import limits, streams
from textsom.sources.binary import create_format_error
from textsom.sources.column_metadata import CodedTable
from textsom.sources.headers import HEAD_ROWS, drop_non_data_rows, find_header
from textsom.sources.sheet_layout import (
    Cell,
    SheetLayout,
    apply_digit_mask,
    read_layout,
    read_ods_layouts,
)
from textsom.sources.type_conversion import format_duration, to_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Sheet:
    """The cells of a sheet's filled range, whose top left cell is `origin`."""

    name: str
    rows: list[list[Any]]
    origin: Cell
    layout: SheetLayout

    def count_values(self) -> int:
        return sum(len(row) - row.count(None) - row.count("") for row in self.rows)

    def find_index(self, cell: Cell) -> Cell | None:
        """Return the index of `cell` in `rows`, or None if it is outside the filled range."""
        row, column = cell[0] - self.origin[0], cell[1] - self.origin[1]
        is_inside = 0 <= row < len(self.rows) and 0 <= column < len(self.rows[row])
        return (row, column) if is_inside else None


class ExcelSource:
    """One sheet of a workbook, with every cell read as a string.

    Parameters
    ----------
    sheet : str, optional
        Name of the sheet. Defaults to the visible sheet with the most non-empty cells.
    header_rows : int, optional
        Number of header rows. Detected by default.
    """

    def __init__(self, sheet: str | None = None, header_rows: int | None = None) -> None:
        self.sheet = sheet
        self.header_rows = header_rows

    def accepts(self, location: Path) -> bool:
        suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
        return streams.get_format_suffix(location) in suffixes and not location.is_dir()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        yield self.read_coded(location).rows

    def read_coded(self, location: Path) -> CodedTable:
        sheet = _select_largest_sheet(self._load_sheets(location), location)
        if references := sheet.layout.unsaved_formulas:
            raise InputError(
                f"{location}, sheet {sheet.name!r} has formulas with no saved values, in "
                f"{format_names(references, 3)}. Recalculate and save it in Excel or LibreOffice."
            )
        _apply_digit_masks(sheet)
        head = [_format_cells(row) for row in sheet.rows[:HEAD_ROWS]]
        header = find_header(head, location, self.header_rows)
        if not header.names:
            return CodedTable(pl.DataFrame(), {})
        _fill_merged_cells(sheet, header.end)
        columns = list(zip(*sheet.rows[header.end :], strict=True)) or [()] * len(header.names)
        rows = pl.DataFrame(
            dict(zip(header.names, map(_format_column, columns), strict=True)),
            dict.fromkeys(header.names, pl.String),
        )
        return CodedTable(drop_non_data_rows(rows, header, location), header.column_metadata)

    def _load_sheets(self, location: Path) -> list[_Sheet]:
        """Load the requested sheet, or else all the visible ones."""
        content = b"".join(streams.iter_raw_blocks(location, limits.BATCH_BYTES))
        try:
            ods_layouts = read_ods_layouts(content, location)
            book = calamine.load_workbook(io.BytesIO(content))
            sheets = []
            for name in self._select_sheet_names(book):
                layout = ods_layouts.get(name) or read_layout(content, name, location)
                cells = book.get_sheet_by_name(name, load_merged_cells=not ods_layouts)
                if not ods_layouts:
                    layout.merged_ranges = cells.merged_cell_ranges
                rows = cells.to_python(empty_as_none=True)
                if ods_layouts:
                    rows = [[_convert_ods_value(value) for value in row] for row in rows]
                sheets.append(_Sheet(name, rows, cells.start or (0, 0), layout))
        except (
            *(calamine.CalamineError, xlrd.XLRDError, xlrd.compdoc.CompDocError),
            *(zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError),
        ) as error:
            raise create_format_error(location, "a workbook", error) from error
        return sheets

    def _select_sheet_names(self, book: Any) -> list[str]:
        if self.sheet is not None:
            if str(self.sheet) not in book.sheet_names:
                raise create_unknown_name_error("sheet", str(self.sheet), book.sheet_names)
            return [str(self.sheet)]
        visible_names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        return visible_names or book.sheet_names


def _convert_ods_value(value: Any) -> Any:
    """Keep a date in the file's ISO 8601 form, and parse a duration that calamine does not."""
    match value:
        case dt.datetime() if value.microsecond:
            return value.isoformat().rstrip("0")
        case dt.date():
            return value.isoformat()
        case str() if parts := re.fullmatch(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S", value):
            seconds = 3600 * int(parts[2]) + 60 * int(parts[3]) + float(parts[4])
            return format_duration(-seconds if parts[1] else seconds)
    return value


def _select_largest_sheet(sheets: list[_Sheet], location: Path) -> _Sheet:
    if not sheets:
        raise InputError(f"{location} has no sheets.")
    value_counts = [sheet.count_values() for sheet in sheets]
    largest = sheets[value_counts.index(max(value_counts))]
    non_empty = (sheet for sheet, count in zip(sheets, value_counts, strict=True) if count)
    if skipped := [sheet.name for sheet in non_empty if sheet is not largest]:
        log.warning(
            "%s: read the largest sheet, %s, and skipped %s. Use --set excel.sheet=NAME.",
            *(location, format_names([largest.name]), format_names(skipped)),
        )
    return largest


def _apply_digit_masks(sheet: _Sheet) -> None:
    for cell, mask in sheet.layout.digit_masks.items():
        if (index := sheet.find_index(cell)) is not None:
            value = sheet.rows[index[0]][index[1]]
            if type(value) in (int, float) and value >= 0 and value.is_integer():
                sheet.rows[index[0]][index[1]] = apply_digit_mask(int(value), mask)


def _fill_merged_cells(sheet: _Sheet, first_data_row: int) -> None:
    """Repeat a merged cell's value in each row that it spans, unless the row is otherwise empty."""
    for start, end in sheet.layout.merged_ranges:
        if (index := sheet.find_index(start)) is not None and index[0] >= first_data_row:
            top, column = index
            for row in sheet.rows[top + 1 : top + 1 + end[0] - start[0]]:
                if any(value not in (None, "") for value in row):
                    row[column] = sheet.rows[top][column]


def _format_column(values: Sequence[Any]) -> list[str | None]:
    """Format a column's values, and omit the time if all are dates at midnight."""
    if values.count(None) == len(values):
        return list(values)
    cells = _format_cells(values)
    if all(len(cell) == 19 and cell.endswith(" 00:00:00") for cell in filter(None, cells)):
        return [cell and cell[:10] for cell in cells]
    return cells


def _format_cells(values: Sequence[Any]) -> list[str | None]:
    """Format cell values. Stored row digests depend on these strings, so they must not change."""
    cells = [value or None if type(value) is str else _format_value(value) for value in values]
    rounded = [
        index
        for index, value in enumerate(values)
        if type(value) is float and float(cells[index] or 0) != value
    ]
    if rounded:
        exact_cells = to_text(pl.Series([values[index] for index in rounded]))
        for index, cell in zip(rounded, exact_cells, strict=True):
            cells[index] = cell
    return cells


def _format_value(value: Any) -> str | None:
    match value:
        case None:
            return None
        case float():
            return f"{value:.9f}".rstrip("0").rstrip(".")
        case dt.datetime():
            return value.isoformat(" ", "milliseconds" if value.microsecond else "seconds")
        case dt.date():
            return f"{value} 00:00:00"
        case dt.time():
            return value.isoformat("milliseconds" if value.microsecond else "seconds")
        case dt.timedelta():
            return format_duration(value.total_seconds())
    return str(value).lower()  # an integer or a Boolean
