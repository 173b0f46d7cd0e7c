"""What calamine does not report about a sheet: zero padding, unsaved formula values, its extent.

Cell coordinates are zero-based (row, column) pairs.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

lazy import xlrd

from textsom.sources import limits

type Cell = tuple[int, int]

_DIGIT_MASK = re.compile(r'(?:[0 ()+/-]|\\.|"[^"]*")+')
_CELL = rb'<(?:\w+:)?c (?=[^>]*?\br="([A-Z]+)(\d+)")'
_FILLED_CELL = re.compile(_CELL + rb"[^>]*(?<!/)>(?!</)")
_FORMULA_CELL = re.compile(
    _CELL + rb"([^>]*)(?<!/)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)"
    rb"\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class SheetLayout:
    """Properties of a sheet's cells.

    Attributes
    ----------
    digit_masks : dict of Cell to str
        The number formats that display an integer as a code, such as `00000` or `000-0000`.
    merged_ranges : list of (Cell, Cell)
        Inclusive ranges, for OpenDocument only: calamine reports those of Excel's formats.
    unsaved_formulas : list of str
        References, such as `C2`, of the formulas that have no saved value.
    """

    digit_masks: dict[Cell, str] = field(default_factory=dict)
    merged_ranges: list[tuple[Cell, Cell]] = field(default_factory=list)
    unsaved_formulas: list[str] = field(default_factory=list)


def apply_digit_mask(number: int, mask: str) -> str:
    """Fill the zeros of `mask` with the digits of `number`; surplus digits precede the first."""
    tokens = re.findall(r'\\.|"[^"]*"|.', mask)
    slots = [index for index, token in enumerate(tokens) if token == "0"]
    digits = str(number).zfill(len(slots))
    parts = [token[1] if token[0] == "\\" else token.strip('"') for token in tokens]
    surplus = len(digits) - len(slots) + 1
    for index, text in zip(slots, [digits[:surplus], *digits[surplus:]], strict=True):
        parts[index] = text
    return "".join(parts)


def _is_digit_mask(number_format: str) -> bool:
    unquoted = re.sub(r'\\.|"[^"]*"', "", number_format)
    return bool(_DIGIT_MASK.fullmatch(number_format)) and "00" in unquoted


def read_layout(content: bytes, sheet: str, location: Path) -> SheetLayout:
    """Read the layout of `sheet`, and reject an extent that calamine must not allocate.

    Parameters
    ----------
    content : bytes
        The workbook.
    sheet : str
        The sheet's name.
    location : Path
        Identifies the workbook in messages.

    Returns
    -------
    SheetLayout
        Empty for an `.xlsb` workbook.
    """
    if not content.startswith(b"PK"):
        return _read_xls_layout(content, sheet)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _read_xlsx_layout(archive, sheet, location)
    return SheetLayout()


def _read_xls_layout(content: bytes, sheet: str) -> SheetLayout:
    with xlrd.open_workbook(
        file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
    ) as book:
        formats = (book.format_map[style.format_key].format_str or "" for style in book.xf_list)
        masks = {index: text for index, text in enumerate(formats) if _is_digit_mask(text)}
        if not masks:
            return SheetLayout()
        cells = book.sheet_by_name(sheet)
        return SheetLayout(
            {
                (row, column): masks[cell.xf_index]
                for row in range(cells.nrows)
                for column, cell in enumerate(cells.row(row))
                if cell.xf_index in masks
            }
        )


def _read_xlsx_layout(archive: zipfile.ZipFile, sheet: str, location: Path) -> SheetLayout:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    masks = _read_xlsx_digit_masks(archive)
    masked_cell = re.compile(_CELL + rb'[^>]*?\bs="(%b)"' % b"|".join(masks))
    layout, formulas = SheetLayout(), []
    row_count = column_count = filled_count = 0
    with archive.open(_find_sheet_path(archive, workbook, sheet)) as file:
        for block in _iter_row_blocks(file):
            if filled := _FILLED_CELL.findall(block):
                letters, rows = zip(*filled, strict=True)
                row_count = max(row_count, *map(int, set(rows)))
                column_count = max(column_count, *(_parse_column(c) + 1 for c in set(letters)))
                filled_count += len(filled)
            for column, row, style in masked_cell.findall(block) if masks else ():
                layout.digit_masks[int(row) - 1, _parse_column(column)] = masks[style]
            if re.search(rb"[<:]f[ >/]", block):
                formulas += _FORMULA_CELL.findall(block)
    limits.check_sheet_extent(row_count, column_count, filled_count, f"{location}, sheet {sheet!r}")
    # XlsxWriter, which pandas and Polars use, saves 0 for every formula and requests recalculation.
    has_placeholders = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None and all(
        value == b"0" for *_, value in formulas
    )
    layout.unsaved_formulas = [
        (column + row).decode()
        for column, row, attributes, value in formulas
        if has_placeholders or not (value.strip() or b't="str"' in attributes)
    ]
    return layout


def _find_sheet_path(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    entries = {entry.get("name"): entry for entry in workbook.iterfind(".//{*}sheet")}
    [relationship_id] = [value for key, value in entries[sheet].items() if key.endswith("}id")]
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {entry.get("Id"): entry.attrib["Target"] for entry in relationships}[relationship_id]
    return target[1:] if target.startswith("/") else f"xl/{target.removeprefix('xl/')}"


def _read_xlsx_digit_masks(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """Return the digit masks by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    masks = {
        entry.get("numFmtId"): entry.attrib["formatCode"]
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if _is_digit_mask(entry.get("formatCode", ""))
    }
    return {
        b"%d" % index: masks[style.get("numFmtId")]
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in masks
    }


def _iter_row_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield a sheet's XML in blocks that split no row, unless a row is longer than a block."""
    remainder = b""
    while block := file.read(1 << 22):
        end = block.rfind(b"row>") + 1 or len(block)
        yield remainder + block[:end]
        remainder = block[end:]
    yield remainder


def _parse_column(letters: bytes) -> int:
    return sum((letter - 64) * 26**index for index, letter in enumerate(reversed(letters))) - 1


def read_ods_layouts(content: bytes, location: Path) -> dict[str, SheetLayout]:
    """Read every sheet's layout, by name, if `content` is an OpenDocument spreadsheet.

    calamine allocates all the sheets of this format when it opens the file, so call this first.
    """
    layouts: dict[str, SheetLayout] = {}
    if not content.startswith(b"PK"):
        return layouts
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" in archive.namelist():
            with archive.open("content.xml") as file:
                events = ElementTree.iterparse(file, ("start", "end"))
                for _, element in events:
                    if element.tag == f"{_TABLE}table":
                        name = element.get(f"{_TABLE}name", "")
                        layouts[name] = _read_ods_table(events, f"{location}, sheet {name!r}")
    return layouts


def _read_ods_table(
    events: Iterator[tuple[str, ElementTree.Element]], input_name: str
) -> SheetLayout:
    """Consume the `events` of one table. Repeated rows and cells are stored once, with a count."""
    layout = SheetLayout()
    row = row_count = column_count = filled_count = 0
    for event, element in events:
        if element.tag == f"{_TABLE}table":
            break
        if event != "end" or element.tag != f"{_TABLE}table-row":
            continue
        rows = range(row, row := row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
        column = 0
        for cell in element:
            repeat_count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            columns = range(column, column := column + repeat_count)
            if (value_type := cell.get(f"{_OFFICE}value-type")) is None:
                continue
            row_count, column_count = row, max(column_count, column)
            filled_count += len(rows) * len(columns)
            if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                layout.merged_ranges.append(
                    ((rows[0], columns[0]), (rows[0] + span - 1, columns[0]))
                )
            displayed = cell.findtext("{*}p", "")
            is_code = value_type == "float" and re.fullmatch(r"0\d+|\d+(-\d+)+", displayed)
            if is_code and filled_count <= limits.MAX_CELLS:
                mask = re.sub(r"\d", "0", displayed)
                layout.digit_masks |= {(r, c): mask for r in rows for c in columns}
        element.clear()
    limits.check_sheet_extent(row_count, column_count, filled_count, input_name)
    return layout
