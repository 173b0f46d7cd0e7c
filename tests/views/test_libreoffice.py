"""An exported workbook, as LibreOffice Calc reads it."""

import datetime
import shutil
import subprocess
from xml.etree import ElementTree

import polars as pl
import pytest

from textsom import Collection

OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_with_libreoffice(workbook):
    """Convert `workbook` to flat ODS, and return its columns of (type, value) cells by name."""
    program = shutil.which("soffice") or pytest.skip("needs LibreOffice's soffice on PATH")
    profile = f"-env:UserInstallation={(workbook.parent / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", "fods", workbook.name]
    subprocess.run(command, cwd=workbook.parent, check=True, capture_output=True, timeout=300)
    sheet = ElementTree.parse(workbook.with_suffix(".fods")).find(f".//{TABLE}table")
    rows = [read_row(row) for row in sheet.iter(f"{TABLE}table-row")]
    columns = zip(*(row for row in rows if any(row)), strict=True)
    return {header[1]: cells for header, *cells in columns if header}


def read_row(row):
    cells = []
    for cell in row:
        assert cell.get(f"{TABLE}formula") is None
        text = "\n".join("".join(line.itertext()) for line in cell.iterfind("{*}p"))
        cell_type = cell.get(f"{OFFICE}value-type")
        value = cell.get(f"{OFFICE}value") or cell.get(f"{OFFICE}date-value") or text
        repeat_count = int(cell.get(f"{TABLE}number-columns-repeated", 1))
        cells += [cell_type and (cell_type, value)] * repeat_count
    return cells


def test_exported_workbook_keeps_cell_types_and_values(cli, tmp_path):
    strings = {
        "id": ["007", "1e5", "12"],
        "text": ["=SUM(1;2) printer", "Epätasa-arvo 😀\ntoinen rivi", "@printer <b>&amp; jam"],
        "serial": ["12345678901234567890", "1", "2"],
    }
    dates = [datetime.date(2026, 3, 1), datetime.date(1999, 12, 31), None]
    frame = pl.DataFrame(strings | {"hours": [1.5, None, -2.0], "opened": dates})
    collection = Collection.build(frame, tmp_path / "c", id="id", text="text", language="en")
    cli("export", collection.directory, "-o", tmp_path / "rows.xlsx")

    columns = read_with_libreoffice(tmp_path / "rows.xlsx")
    assert list(columns) == collection.table().columns
    for name, values in strings.items():
        assert columns[name] == [("string", value) for value in values]
    assert columns["hours"] == [("float", "1.5"), None, ("float", "-2")]
    assert columns["opened"] == [("date", "2026-03-01"), ("date", "1999-12-31"), None]
