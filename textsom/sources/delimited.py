"""The source for CSV and TSV files.

Polars parses blocks that conform to RFC 4180; its result on other input is undefined. Other blocks
use the slower `csv` module, which also reports the line number of an error.
"""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from textsom.errors import InputError, format_names
from textsom.sources import limits, streams
from textsom.sources.column_metadata import CodedTable
from textsom.sources.columns import TEXT_NAMES, normalize_name
from textsom.sources.headers import HEAD_ROWS, Header, drop_non_data_rows, find_header
from textsom.sources.type_conversion import concat_frames

log = logging.getLogger(__name__)

SEPARATORS = (",", ";", "\t", "|")
SINGLE_COLUMN_SEPARATOR = "\x1f"
_MAX_FAST_PATH_COLUMNS = 500
_CHUNK_ROWS = 20_000


@dataclass(frozen=True)
class SeparatorParameters:
    """Thresholds of separator detection: heuristics, not fitted to data.

    Attributes
    ----------
    sample_bytes, sample_rows : int
        Maximum size of the sample at the start of the file.
    min_modal_proportion : float
        Proportion of the rows below a title that must have the modal width. Otherwise the first
        row determines the width.
    """

    sample_bytes: int = 1 << 20
    sample_rows: int = 200
    min_modal_proportion: float = 0.8


_PARAMETERS = SeparatorParameters()


@dataclass(frozen=True)
class Dialect:
    """The separator and quoting convention of a file."""

    separator: str
    quoted: bool = True
    padded: bool = False
    """Whether a space follows each separator."""

    def create_reader(self, lines: Iterator[str], strict: bool = True) -> Any:
        # The field size limit is process-wide, so never lower it.
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(
            lines,
            delimiter=self.separator,
            quoting=quoting,
            skipinitialspace=self.padded,
            strict=strict,
        )


class CsvSource:
    """Delimited text with a header. Every cell is read as an unmodified string.

    Parameters
    ----------
    encoding : str, optional
        Detected by default.
    separator : str, optional
        One character, or `"tab"`. Detected by default.
    quoted : bool, optional
        Whether double quotes delimit cells. By default they do, except in a TSV file that has
        literal quotes.
    header_rows : int, optional
        Number of header rows. Detected by default.
    """

    def __init__(
        self,
        encoding: str | None = None,
        separator: str | None = None,
        quoted: bool | None = None,
        header_rows: int | None = None,
    ) -> None:
        self.encoding = encoding
        self.separator = separator
        self.quoted = quoted
        self.header_rows = header_rows

    def accepts(self, location: Path) -> bool:
        return (
            streams.get_format_suffix(location) in (".csv", ".tsv", ".tab")
            and not location.is_dir()
        )

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        yield from self._open(location)[1]

    def read_coded(self, location: Path) -> CodedTable:
        header, batches = self._open(location)
        return CodedTable(concat_frames(list(batches)), header.column_metadata)

    def _open(self, location: Path) -> tuple[Header, Iterator[pl.DataFrame]]:
        blocks = streams.iter_line_blocks(location, self.encoding)
        first_block, line, separator = next(blocks, b""), 1, self.separator
        if directive := re.match(rb'"?sep=([ -~\t])"?[,;]*(\r\n?|\n)', first_block):  # Excel
            first_block, line, separator = (
                first_block[directive.end() :],
                2,
                separator or directive[1].decode(),
            )
        if first_block.startswith(b"```"):
            raise InputError(f"{location} is inside a code fence. Remove the lines with ```.")
        dialect = self._detect_dialect(first_block, separator, location)
        lines = _LineIterator(first_block, location, line)
        reader = dialect.create_reader(lines, strict=False)
        try:
            head = [(row, lines.offset, lines.line_number) for row in islice(reader, HEAD_ROWS)]
        except csv.Error as error:
            raise _convert_csv_error(error, location, lines.line_number) from None
        header = find_header([row for row, _, _ in head], location, self.header_rows)
        if not header.names:
            return header, iter([pl.DataFrame()])
        _, offset, line = head[header.end - 1]
        batches = _parse_blocks(
            chain([first_block[offset:]], blocks), dialect, header.names, location, line
        )
        return header, (drop_non_data_rows(batch, header, location) for batch in batches)

    def _detect_dialect(self, first_block: bytes, separator: str | None, location: Path) -> Dialect:
        sample = first_block[: _PARAMETERS.sample_bytes].decode(errors="replace")
        separator = "\t" if separator in ("tab", r"\t") else separator
        if separator is None:
            is_tsv = streams.get_format_suffix(location) in (".tsv", ".tab")
            separator = _detect_separator(sample, "\t" if is_tsv else ",")
        elif len(str(separator).encode()) != 1 or separator in '"\r\n':
            raise InputError(f"The separator must be one character or 'tab', not {separator!r}.")
        first_row = next(iter(_sample_rows(sample, Dialect(separator, quoted=False))), [])
        padded = len(first_row) > 1 and all(cell.startswith(" ") for cell in first_row[1:])
        quoted = self.quoted
        if quoted is None:
            quoted = separator != "\t" or not _has_literal_quotes(first_block)
        return Dialect(separator, quoted, padded)


def _sample_rows(sample: str, dialect: Dialect) -> list[list[str]]:
    rows = islice(
        dialect.create_reader(io.StringIO(sample, newline=""), strict=False),
        _PARAMETERS.sample_rows,
    )
    return [row for row in rows if any(cell.strip() for cell in row)]


def _detect_separator(sample: str, preferred: str) -> str:
    """Select the separator for which the most rows have the header's width.

    `csv.Sniffer` fails on files with a title row, and selects letters or spaces on free text.
    """
    scores = {SINGLE_COLUMN_SEPARATOR: (0.0, 0, False)}
    for separator in SEPARATORS:
        rows = _sample_rows(sample, Dialect(separator, padded=True))
        widths = [len(row) for row in rows]
        if (
            len(sample) > _PARAMETERS.sample_bytes // 4
            and 1 < len(widths) < _PARAMETERS.sample_rows
        ):
            widths.pop()  # the last row may be truncated
        if not widths:
            continue
        width = Counter(reversed(widths)).most_common(1)[0][0]
        table_widths = widths[widths.index(width) :]
        is_single_column = (
            widths[0] == 1
            and (
                normalize_name(rows[0][0]) in TEXT_NAMES
                or _has_prose_commas(rows, sample, separator)
            )
            and not any(normalize_name(cell) in TEXT_NAMES for cell in rows[widths.index(width)])
        )
        if (
            is_single_column
            or len(table_widths) < 2
            or table_widths.count(width) < _PARAMETERS.min_modal_proportion * len(table_widths)
        ):
            width = widths[0]
        if width > 1:
            scores[separator] = (widths.count(width) / len(widths), width, separator == preferred)
    return max(scores, key=lambda separator: scores[separator])


def _has_prose_commas(rows: list[list[str]], sample: str, separator: str) -> bool:
    """Test whether the header is a question and every `separator` precedes a space."""
    return rows[0][0].endswith("?") and sample.count(separator) == sample.count(f"{separator} ")


def _has_literal_quotes(block: bytes) -> bool:
    """Test whether a TSV block has one row per line, with double quotes as literal text."""
    pattern = rb'(?:^|[\t\n])"(?:[^"\t\r\n]|"")*+(?:$|[\t\r\n]|"[^\t\r\n])'
    if b'"' not in block or not re.search(pattern, block):
        return False
    tab_counts = {line.count(b"\t") for line in block.splitlines() if line.strip()}
    return len(tab_counts) == 1 and tab_counts != {0}


class _LineIterator:
    """Decoded lines of `block`, continuing into `next_blocks` while a row is incomplete."""

    def __init__(
        self,
        block: bytes,
        location: Path,
        line_number: int,
        next_blocks: Iterator[bytes] | None = None,
    ) -> None:
        self.block, self.location, self.line_number, self.next_blocks = (
            block,
            location,
            line_number,
            next_blocks,
        )
        self.offset = 0
        # Latin-1 keeps character and byte offsets equal; `__next__` decodes lines as UTF-8.
        self._lines = io.TextIOWrapper(io.BytesIO(block), "latin-1", newline="")

    def __iter__(self) -> _LineIterator:
        return self

    def __next__(self) -> str:
        if self.offset == len(self.block):
            self.block, self.offset = next(self.next_blocks or iter(())), 0
            self._lines = io.TextIOWrapper(io.BytesIO(self.block), "latin-1", newline="")
        line = self._lines.readline()
        self.offset += len(line)
        self.line_number += 1
        if line.isascii():
            return line
        return streams.decode_bytes(
            line.encode("latin-1"), self.location, "utf-8", self.line_number - 1
        )


def _parse_blocks(
    blocks: Iterator[bytes], dialect: Dialect, names: list[str], location: Path, line: int
) -> Iterator[pl.DataFrame]:
    for block in blocks:
        if (rows := _parse_with_polars(block, dialect, names)) is not None:
            line += block.count(b"\n")
        else:
            lines = _LineIterator(block, location, line, blocks)
            rows = _parse_with_csv_module(lines, dialect, names)
            line = lines.line_number
        yield rows


def _parse_with_polars(block: bytes, dialect: Dialect, names: list[str]) -> pl.DataFrame | None:
    """Parse a block, or return None unless it is valid UTF-8 and conforms to RFC 4180."""
    if dialect.padded or not dialect.quoted or not 1 < len(names) < _MAX_FAST_PATH_COLUMNS:
        return None
    separator = f"\\x{ord(dialect.separator):02x}"
    cell = f'(?:[^"{separator}\\r\\n]*|(?:"[^"]*")+)'
    row = f"{cell}(?:{separator}{cell}){{{len(names) - 1}}}"
    try:
        text = pl.Series([block]).cast(pl.String)
        if not text.str.contains(rf"^(?:{row}\r?\n)*{row}(?:\r?\n)?$").item():
            return None
        schema = dict.fromkeys(names, pl.String)
        # Prepend a header so that Polars cannot mistake the first cell for a magic number.
        header = dialect.separator.join(map(str, range(len(names)))).encode() + b"\n"
        rows = pl.read_csv(header + block, separator=dialect.separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return _replace_empty_with_null(rows.rename(dict(zip(rows.columns, schema, strict=True))))


def _parse_with_csv_module(
    lines: _LineIterator, dialect: Dialect, names: list[str]
) -> pl.DataFrame:
    reader, width = dialect.create_reader(lines), len(names)
    schema = dict.fromkeys(names, pl.String)
    parts, rows, short_row_lines = [], [], []
    while lines.offset < len(lines.block):
        line = lines.line_number
        try:
            row = next(reader)
        except csv.Error as error:
            raise _convert_csv_error(error, lines.location, line) from None
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{lines.location}, line {line:,} has {len(row)} cells, but the header has {width}"
                f" ({format_names(names, 5)}). "
                "Put double quotes around a cell that holds the separator"
                f" {dialect.separator!r}, or set the separator with --set csv.separator=X."
            )
        if len(row) < width and any(cell.strip() for cell in row):
            short_row_lines.append(line)
        rows.append(row[:width] + [""] * (width - len(row)))
        if len(rows) == _CHUNK_ROWS:
            parts.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    if short_row_lines:
        log.warning(
            "%s: %s of the rows have fewer cells than the header, first on line %s. Their last "
            "cells are read as empty. A cell that holds a line break needs double quotes.",
            *(lines.location, f"{len(short_row_lines):,}", f"{short_row_lines[0]:,}"),
        )
    return _replace_empty_with_null(pl.concat([*parts, pl.DataFrame(rows, schema, orient="row")]))


def _replace_empty_with_null(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(pl.when(pl.all() != "").then(pl.all()).name.keep())


def _convert_csv_error(error: csv.Error, location: Path, line: int) -> InputError:
    if "field limit" in str(error):
        return limits.create_document_size_error(
            f"A cell on line {line:,} of {location} has no closing quote, or"
        )
    return InputError(
        f"{location}, line {line:,}: a cell starts with a double quote but does not end with one. "
        'Inside a quoted cell, write " as "". If the file uses no quoting, pass '
        "--set csv.quoted=false."
    )
