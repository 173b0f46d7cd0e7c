import csv
import io
import zipfile

import polars as pl
import pytest

from textsom.errors import InputError, LimitError, StorageError
from textsom.sources.inputs import read_table
from textsom.views import exports
from textsom.views.exports import serialize_table, write_table

TEXTS = ["=1+1", "@SUM(A1)", " -2+3", "{=A1}", "<r><t>x</t></r>", "http://a.test", "sää", "-", "-5"]
FRAME = pl.DataFrame(
    {"id": [f"00{index}" for index in range(9)], "=text": TEXTS, "node": [None, *range(8)]}
)


def test_csv_escapes_formulas_and_starts_with_bom():
    content = serialize_table(FRAME, "csv")
    assert content.startswith(b"\xef\xbb\xbf")
    cells = [row[1] for row in csv.reader(io.StringIO(content.decode("utf-8-sig")))]
    assert cells == ["'=text", *(f"'{text}" for text in TEXTS[:3]), *TEXTS[3:]]


def test_formula_after_semicolon_is_quoted():
    assert b'"a;=1+1"' in serialize_table(pl.DataFrame({"text": ["a;=1+1"]}), "csv")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".JSONL"])
def test_non_csv_formats_preserve_text(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"out{suffix}")
    round_tripped = read_table(tmp_path / f"out{suffix}")
    assert round_tripped.cast({"node": pl.Int64}).equals(FRAME)


def test_workbook_has_numbers_but_no_formulas_or_links():
    frame = pl.DataFrame({"t": TEXTS[:2], "age": ["7", "2.5"], "v": ["1.1", "1.10"]})
    sheet = zipfile.ZipFile(io.BytesIO(serialize_table(frame, "xlsx"))).read(
        "xl/worksheets/sheet1.xml"
    )
    assert b"<f" not in sheet
    assert b"<v>2.5</v>" in sheet
    assert b"<t>1.10</t>" in sheet


@pytest.mark.parametrize("letter", ["ä", "😀"])
def test_oversized_cell_is_split_across_columns(tmp_path, caplog, letter):
    write_table(pl.DataFrame({"text": [letter * 70_000]}), tmp_path / "out.xlsx")
    parts = read_table(tmp_path / "out.xlsx").row(0)
    assert "".join(parts) == letter * 70_000
    assert max(len(part.encode("utf-16-le")) for part in parts) <= 2 * exports.EXCEL_MAX_CELL_LENGTH
    assert "too long for Excel" in caplog.text


def test_failed_export_preserves_existing_file(tmp_path, monkeypatch):
    (tmp_path / "out.xlsx").write_text("old")
    monkeypatch.setattr(exports, "EXCEL_MAX_ROWS", 3)
    with pytest.raises(LimitError, match=r"\.parquet"):
        write_table(FRAME, tmp_path / "out.xlsx", overwrite=True)
    with pytest.raises(InputError, match=r"\.xlsx"):
        write_table(FRAME, tmp_path / "out.doc")
    with pytest.raises(StorageError, match="cannot be written"):
        write_table(FRAME, tmp_path / "out.xlsx" / "out.csv")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.xlsx", "old")]
