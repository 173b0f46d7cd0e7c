"""Workbook cells are read as the spreadsheet displays them."""

import datetime as dt
import zipfile

import pytest
import xlsxwriter

from textsom.errors import InputError, LimitError
from textsom.sources.inputs import read_table


def read_column(path, values, number_format, **options):
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "value")
        sheet.write_column(1, 0, values, book.add_format({"num_format": number_format}))
    return read_table(path)["value"].to_list()


def rewrite_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new) if "sheet1" in name else content)


def write_ods(path, rows):
    prefix = "urn:oasis:names:tc:opendocument:xmlns"
    namespaces = " ".join(f'xmlns:{n}="{prefix}:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="A">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def format_ods_cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def format_ods_row(*cells):
    return f"<table:table-row>{''.join(cells)}</table:table-row>"


@pytest.mark.parametrize(
    ("number_format", "values", "expected"),
    [
        ("00000", [100, 123456, 1.5], ["00100", "123456", "1.5"]),
        (r"000\-0000", [12345], ["001-2345"]),
        ('"HD-"0000', [42], ["HD-0042"]),
        ("[h]:mm:ss", [2.5 / 24, 26 / 24, 62.5], ["02:30:00", "26:00:00", "1500:00:00"]),
        # Stored row digests depend on the strings below.
        ("0.00", [1e20, 0.3, 1e-12, 7], ["100000000000000000000", "0.3", "1e-12", "7"]),
        ("0%", [0.25, True], ["0.25", "true"]),
        ("d.m.yyyy", [45352, 45353], ["2024-03-01", "2024-03-02"]),
        ("d.m.yyyy h:mm", [45352, 45352.5], ["2024-03-01 00:00:00", "2024-03-01 12:00:00"]),
    ],
)
def test_number_formats_give_expected_strings(tmp_path, number_format, values, expected):
    assert read_column(tmp_path / "a.xlsx", values, number_format) == expected


def test_1904_date_system_gives_same_dates_and_times(tmp_path):
    path = tmp_path / "a.xlsx"
    assert read_column(path, [0.375], "hh:mm", date_1904=True) == ["09:00:00"]
    assert read_column(path, [dt.date(2024, 3, 1)], "d.m.yyyy", date_1904=True) == ["2024-03-01"]


def test_merged_cell_fills_its_rows_but_not_the_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B2:C3", "Tickets")
        sheet.write_row("B4", ["team", "text"])
        sheet.merge_range("B5:B8", "Helsinki")
        sheet.write_column("C5", ["one", "two", "three", None, "four"])
    assert read_table(tmp_path / "a.xlsx").rows() == [
        *(("Helsinki", text) for text in ("one", "two", "three")),
        (None, "four"),
    ]


def test_formulas_without_saved_values_are_rejected(tmp_path):
    def write_workbook(value):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["text", "printer"])
            sheet.write_formula("A3", '=A2&"s"', None, value)

    path = tmp_path / "a.xlsx"
    write_workbook(0)
    with pytest.raises(InputError, match="no saved values, in 'A3'"):
        read_table(path)
    write_workbook(7)
    assert read_table(path)["text"].to_list() == ["printer", "7"]
    rewrite_sheet(path, b"<v>7</v>", b"<v />")
    with pytest.raises(InputError, match="no saved values, in 'A3'"):
        read_table(path)
    rewrite_sheet(path, b'<c r="A3"', b'<c r="A3" t="str"')  # the saved value is an empty string
    assert read_table(path)["text"].to_list() == ["printer"]


def test_distant_cell_is_rejected_only_on_a_sheet_that_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "hello"])
        hidden = book.add_worksheet()
        hidden.write("A1", "x")
        hidden.write("ALL99001", "x")
        hidden.hide()
    assert read_table(tmp_path / "a.xlsx").item() == "hello"
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", "hello"])
        sheet.write("CV60000", "x")
    with pytest.raises(LimitError, match="column 100 and row 60,000 with 3 filled"):
        read_table(tmp_path / "b.xlsx")


def test_opendocument_keeps_padding_durations_and_merged_cells(tmp_path):
    postcode = format_ods_cell("00100", 'office:value-type="float" office:value="100"')
    duration = format_ods_cell("", 'office:value-type="time" office:time-value="PT26H00M00S"')
    team = format_ods_cell("Oulu", 'office:value-type="string" table:number-rows-spanned="2"')
    rows = (
        format_ods_row(*map(format_ods_cell, ("team", "postcode", "spent")))
        + format_ods_row(team, postcode, duration)
        + format_ods_row("<table:covered-table-cell/>", postcode, duration)
    )
    table = read_table(write_ods(tmp_path / "a.ods", rows))
    assert table.rows() == [("Oulu", "00100", "26:00:00")] * 2
    rows += '<table:table-row table:number-rows-repeated="99000"/>' + format_ods_row(
        '<table:table-cell table:number-columns-repeated="999"/>', format_ods_cell("x")
    )
    with pytest.raises(LimitError, match="column 1,000 and row 99,004"):
        read_table(write_ods(tmp_path / "a.ods", rows))
