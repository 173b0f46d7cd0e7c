"""Table export to CSV, TSV, Excel, Parquet and JSON Lines, with formula injection prevented."""

import io
import logging
import os
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl
lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError

from textsom.errors import InputError, LimitError, format_names
from textsom.kernels.fork_guard import check_fork_safety
from textsom.sources.headers import deduplicate_names
from textsom.sources.type_conversion import has_match, to_text
from textsom.storage.output_files import open_output_file

log = logging.getLogger(__name__)

EXCEL_MAX_ROWS = 1_048_575
EXCEL_MAX_COLUMNS = 16_384
EXCEL_MAX_CELL_LENGTH = 32_767
"""The maximum cell length in UTF-16 code units."""

_FORMULA_PREFIX = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_FORMULA = r"^(\s*[=+\-@＝＋－＠]\s*\S|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+]\d[\d.,]*([eE][-+]?\d+)?$"
_EXACT_NUMBER = r"^(0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d+)$"


def write_table(
    frame: pl.DataFrame,
    path: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    source_paths: Iterable[Path] = (),
) -> None:
    """Write `frame` to a file atomically.

    Parameters
    ----------
    frame : polars.DataFrame
        The table to write.
    path : path-like
        The destination. Its extension selects the format: .csv, .tsv, .xlsx, .parquet or .jsonl.
    overwrite : bool, default=False
        Replace an existing file even if it is not an unmodified output of textsom.
    source_paths : iterable of Path, default=()
        Input files that must not be replaced, even with `overwrite`.
    """
    write = _get_writer(Path(path).suffix)
    with open_output_file(path, overwrite=overwrite, source_paths=source_paths) as file:
        write(frame, file)


def serialize_table(frame: pl.DataFrame, format: str) -> bytes:
    """Return the bytes that `write_table` would write for the extension `format`."""
    buffer = io.BytesIO()
    _get_writer(format)(frame, buffer)
    return buffer.getvalue()


def _get_writer(format: str) -> Callable[[pl.DataFrame, IO[bytes]], Any]:
    check_fork_safety()
    writers: dict[str, Callable[[pl.DataFrame, IO[bytes]], Any]] = {
        "csv": partial(_write_delimited, separator=","),
        "tsv": partial(_write_delimited, separator="\t"),
        "xlsx": _write_excel,
        "parquet": _write_parquet,
        "jsonl": _write_json_lines,
    }
    if (key := format.lower().removeprefix(".")) not in writers:
        raise InputError(
            f"A table cannot be written as {format!r}. Use one of the extensions "
            f"{format_names(f'.{name}' for name in writers)}."
        )
    return writers[key]


def _write_parquet(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Serialize in memory, because Polars reports a failed write as a `ComputeError`."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    file.write(buffer.getbuffer())


def _write_json_lines(frame: pl.DataFrame, file: IO[bytes]) -> None:
    frame.with_columns([to_text(c) for c in frame if c.dtype == pl.Binary]).write_ndjson(file)


def _flatten_column(column: pl.Series) -> pl.Series:
    """Keep numeric, Boolean and date columns; convert all other types to strings."""
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date):
        return column
    return column.list.join("; ") if column.dtype == pl.List(pl.String) else to_text(column)


def _write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    """Write UTF-8 with a byte-order mark, without which Excel assumes a legacy encoding."""
    names = deduplicate_names(_escape_formulas(pl.Series(frame.columns, dtype=pl.String)))
    table = pl.DataFrame(
        [_escape_formulas(_flatten_column(c)).alias(n) for c, n in zip(frame, names, strict=True)]
    )
    # In locales where Excel splits at semicolons, an unquoted "a;=1+1" contains a formula.
    string_columns = [column for column in table if column.dtype == pl.String]
    has_embedded_formula = any(has_match(column, r"[;\t,]\s*[=+\-@]") for column in string_columns)
    quote_style: Any = "non_numeric" if has_embedded_formula else "necessary"
    table.write_csv(file, include_bom=True, separator=separator, quote_style=quote_style)


def _escape_formulas(column: pl.Series) -> pl.Series:
    """Prefix an apostrophe to strings that a spreadsheet would evaluate as formulas."""
    if column.dtype != pl.String or not has_match(column, _FORMULA_PREFIX):
        return column
    is_formula = (column.str.contains(_FORMULA) & ~column.str.contains(_SIGNED_NUMBER)).fill_null(
        False
    )
    return (
        ("'" + column).zip_with(is_formula, column).alias(column.name)
        if is_formula.any()
        else column
    )


def _write_excel(frame: pl.DataFrame, file: IO[bytes]) -> None:
    columns = [
        part
        for column in frame
        for part in _split_long_text(_convert_for_excel(_flatten_column(column)))
    ]
    if len(frame) > EXCEL_MAX_ROWS or len(columns) > EXCEL_MAX_COLUMNS:
        raise LimitError(
            f"A sheet holds {EXCEL_MAX_ROWS:,} rows and {EXCEL_MAX_COLUMNS:,} columns, and this "
            f"table has {len(frame):,} and {len(columns):,}. Export it as .csv or .parquet."
        )
    options = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
        "use_zip64": frame.estimated_size() > 1 << 29,
    }
    # After a failed write, XlsxWriter leaves its temporary files, and a ZipFile that retries.
    buffer = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        _fill_workbook(Workbook(buffer, options | {"tmpdir": temporary_directory}), columns)
    file.write(buffer.getbuffer())


def _fill_workbook(workbook: Workbook, columns: list[pl.Series]) -> None:
    worksheet = workbook.add_worksheet()
    worksheet.add_write_handler(str, _write_text)
    worksheet.write_row(
        0, 0, [column.name for column in columns], workbook.add_format({"bold": True})
    )
    for index, row in enumerate(zip(*columns, strict=True), start=1):
        worksheet.write_row(index, 0, row)
    worksheet.freeze_panes(1, 0)
    for index, column in enumerate(columns):
        lengths = to_text(column.head(200)).str.len_chars().drop_nulls()
        worksheet.set_column(index, index, min(60, max(8, len(column.name), *lengths) + 2))
    if columns:
        worksheet.autofilter(0, 0, len(columns[0]), len(columns) - 1)
    try:
        workbook.close()
    except FileCreateError as error:
        raise OSError(str(error)) from error


def _write_text(worksheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Write a literal string; XlsxWriter's default handler detects formulas and URLs."""
    return worksheet.write_string(row, column, text, style) if text else 0


def _convert_for_excel(column: pl.Series) -> pl.Series:
    """Convert to numbers if Excel's 15 digits represent every value exactly, else to strings."""
    if column.dtype == pl.Date:
        return to_text(column) if (column.dt.year() < 1900).any() else column
    if column.dtype.is_float():
        return to_text(column) if column.is_infinite().any() else column
    if column.dtype == pl.Boolean or column.name == "id":
        return column
    text = to_text(column)
    is_exact = text.str.contains(_EXACT_NUMBER) & (text.str.count_matches(r"\d") <= 15)
    # Distinct strings such as the versions 1.10 and 1.1 must stay distinct.
    if is_exact.all() and text.cast(pl.Float64).n_unique() == text.n_unique():
        return text.cast(pl.Float64)
    return text


def _split_long_text(column: pl.Series) -> list[pl.Series]:
    """Split strings that exceed Excel's cell limit into continuation columns."""
    if column.dtype != pl.String or not (column.str.len_bytes() > EXCEL_MAX_CELL_LENGTH).any():
        return [column]
    chunk_length = (
        EXCEL_MAX_CELL_LENGTH // 2
        if column.str.contains(r"[^\x00-\uFFFF]").any()
        else EXCEL_MAX_CELL_LENGTH
    )
    parts = [column.str.head(chunk_length)]
    while (rest := column.str.slice(chunk_length * len(parts), chunk_length)).str.len_bytes().sum():
        parts.append(rest.alias(f"{column.name} (continued {len(parts)})"))
    if len(parts) > 1:
        log.warning(
            "Some cells of %s are too long for Excel. They continue in the adjacent columns.",
            format_names([column.name]),
        )
    return parts
