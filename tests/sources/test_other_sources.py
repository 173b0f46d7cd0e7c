import datetime as dt
import io
import json
import pickle
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from textsom.errors import InputError, LimitError
from textsom.sources import limits
from textsom.sources.excel import ExcelSource
from textsom.sources.inputs import load_builtin_sources, read_batches, read_table, resolve_inputs

RECORDS = [{"id": "007", "text": "hyvä", "n": 1}, {"id": "8", "text": "NA", "n": None}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8", newline="")
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff\n" + LINES.replace("\n", "\r\n  \r\n")),
        ("a.jsonl", LINES.replace("\n", "\r")),
        ("a.jsonl", LINES.replace("null", "NaN")),
        ("a.jsonl", json.dumps(RECORDS, indent=2)),
        ("a.json", LINES),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"total": 2, "issues": RECORDS})),
        ("a.json", json.dumps({"id": ["007", "8"], "text": ["hyvä", "NA"], "n": [1, None]})),
    ],
)
def test_json_layouts_give_same_records(tmp_path, name, content):
    assert read_table(write_file(tmp_path / name, content)).to_dicts() == RECORDS


def test_late_keys_mixed_types_and_nested_objects_are_preserved(tmp_path):
    late_key_lines = '{"a": 1}\n' * 3000 + '{"a": "x", "b": 2.5}\n'
    assert read_table(write_file(tmp_path / "a.jsonl", late_key_lines))[-2:].rows() == [
        ("1", None),
        ("x", 2.5),
    ]
    nested = '{"f": {"text": "a", "by": {"name": "b"}}, "meta": {}, "all": [{"x": 1}]}\n'
    assert read_table(write_file(tmp_path / "b.jsonl", nested)).to_dicts() == [
        {"f.text": "a", "f.by.name": "b", "meta": "{}", "all": '[{"x": 1}]'}
    ]


def test_invalid_json_error_reports_line_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100)
    with pytest.raises(InputError, match="line 21 "):
        read_table(write_file(tmp_path / "a.jsonl", LINES * 10 + '{"id": oops}\n' + LINES))


def test_parquet_is_read_in_batches(tmp_path, monkeypatch):
    frame = pl.DataFrame({"text": [f"row {index}" for index in range(9000)], "n": range(9000)})
    frame.write_parquet(tmp_path / "a[1].parquet", row_group_size=1000)
    monkeypatch.setattr(limits, "BATCH_BYTES", 10_000)
    batches = list(
        read_batches(pickle.loads(pickle.dumps(resolve_inputs(tmp_path / "a[1].parquet")[0])))
    )
    assert len(batches) > 2
    assert pl.concat(batches).equals(frame)


def test_workbook_skips_title_and_smaller_sheet(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Tickets")
        sheet.write_row(3, 1, ["ID", "Text ", "weight", "day"])
        sheet.write_row(4, 1, ["007", "NA", 144.090909090909])
        sheet.write_row(6, 1, [8, "sää", 1e-12])
        sheet.write(6, 4, dt.date(2024, 3, 1), book.add_format({"num_format": "d.m.yyyy"}))
    table = read_table(tmp_path / "a.xlsx")
    assert table.columns == ["ID", "Text", "weight", "day"]
    assert table.rows() == [
        ("007", "NA", "144.090909090909", None),
        ("8", "sää", "1e-12", "2024-03-01"),
    ]
    assert "'Notes'" in caplog.text
    with pytest.raises(InputError, match="'Data'"):
        list(ExcelSource(sheet="data2").read(tmp_path / "a.xlsx"))


def test_sheet_extent_limit_ignores_format_only_cells(tmp_path):
    for name, value in {"format.xlsx": None, "value.xlsx": "x"}.items():
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["text", "hello"])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
    assert read_table(tmp_path / "format.xlsx").item() == "hello"
    with pytest.raises(LimitError, match="column 16,384 and row 1,048,576"):
        read_table(tmp_path / "value.xlsx")


def test_spss_applies_labels_and_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [1, 2, 9], "age": [30, 999, 50], "text": ["ä", "b", "c"]}),
        tmp_path / "a.sav",
        variable_value_labels={"sex": {1: "mies", 2: "nainen", 9: "ei vastausta"}},
        missing_ranges={"sex": [9], "age": [999]},
    )
    assert read_table(tmp_path / "a.sav").rows() == [
        ("mies", 30, "ä"),
        ("nainen", None, "b"),
        ("ei vastausta", 50, "c"),
    ]


@pytest.mark.parametrize("name", ["a.xlsx", "a.sav", "a.parquet", "a.json", "a.pdf"])
def test_content_that_mismatches_extension_is_rejected(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_table(write_file(tmp_path / name, "id,text\n1,hello\n"))


def test_directory_of_text_markdown_and_html_is_read(tmp_path, caplog):
    write_file(tmp_path / "a.TXT", "Plain\r\ntext\r\n")
    write_file(
        tmp_path / "b/c.md", "---\ntags: x\n---\n# Reset\n\nUse **the** [portal](http://x.test)."
    )
    write_file(
        tmp_path / "d.html", "<title>A &amp; B</title><script>no()</script><p>V<b>PN</b></p>down"
    )
    write_file(tmp_path / "logo.png", "")
    write_file(tmp_path / ".git/e.txt", "hidden")
    assert read_table(tmp_path).drop("checksum").rows() == [
        ("a.TXT", None, "Plain\ntext"),
        ("b/c.md", "Reset", "Use the portal."),
        ("d.html", "A & B", "VPN\ndown"),
    ]
    assert "logo.png" in caplog.text
    assert read_table(str(tmp_path / "**/*.md"))["id"].to_list() == ["b/c.md"]


def test_equal_file_names_in_two_directories_get_distinct_ids(tmp_path):
    directories = [write_file(tmp_path / month / "1.txt", month).parent for month in ("jan", "feb")]
    assert read_table(directories)["id"].to_list() == ["jan/1.txt", "feb/1.txt"]


def test_tables_with_different_columns_are_concatenated(tmp_path):
    write_file(tmp_path / "a.csv", "id,Text\n1,one\n")
    write_file(tmp_path / "b.jsonl", '{"id": 2, "text": "two", "new": true}\n')
    write_file(tmp_path / "README.md", "About")
    assert read_table(tmp_path).rows() == [("1", "one", None), ("2", "two", True)]


def test_file_over_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(LimitError, match=r"big\.txt"):
        read_table(write_file(tmp_path / "big.txt", "word\n" * 1000))


@pytest.mark.parametrize(
    ("content", "source"),
    [("text\na\nb\n", None), ('{"text":"a"}\n{"text":"b"}', None), ("a\r\n\r\nb", "lines")],
)
def test_standard_input_format_is_detected(monkeypatch, content, source):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read_table("-", source=source)["text"].to_list() == ["a", "b"]


def test_frames_and_lists_are_read():
    frame = pd.DataFrame({"text": ["a", None], "n": [1.5, None]}, pd.Index(["x", "y"], name="id"))
    assert read_table(frame).rows() == [("x", "a", 1.5), ("y", None, None)]
    assert read_table(pl.LazyFrame(RECORDS)).to_dicts() == read_table(RECORDS).to_dicts() == RECORDS
    for texts in (["see a.csv", None], ["-", "good"], ["", "."], [".", "..."], ["-"] * 3):
        assert read_table(iter(texts))["text"].to_list() == texts


def test_nonexistent_path_is_not_read_as_text():
    for sources in ("nowhere.csv", ["nowhere.csv"], [Path("no where")], "nowhere/*.txt"):
        with pytest.raises(InputError, match="no file or directory"):
            read_table(sources)


def test_plugin_source_takes_precedence_over_built_ins(tmp_path):
    class UppercaseSource:
        def accepts(self, location):
            return location.name == "upper.txt"

        def read(self, location):
            yield pl.DataFrame({"text": [location.read_text().upper()]})

    components = load_builtin_sources() | {"upper": UppercaseSource}
    assert (
        read_table(write_file(tmp_path / "upper.txt", "hi"), components=components).item() == "HI"
    )


def test_angle_brackets_in_markdown_are_preserved(tmp_path):
    path = write_file(tmp_path / "a.md", "Add a <script> tag to <b>List<String></b>.\n\nZebra")
    assert read_table(path)["text"][0] == "Add a <script> tag to List<String>.\nZebra"


def test_json_envelope_is_unwrapped_unless_ambiguous(tmp_path):
    path = write_file(tmp_path / "a.json", json.dumps({"message": "OK", "data": RECORDS}))
    assert read_table(path)["text"].to_list() == ["hyvä", "NA"]
    write_file(path, json.dumps({"id": 1, "text": "a ticket", "comments": RECORDS}))
    with pytest.raises(InputError, match="one document, or the rows in 'comments'"):
        read_table(path)


def test_dictionary_accepts_any_sized_columns():
    columns = {"id": range(2), "text": pd.Series(["a", "b"]), "n": pl.Series([3, 4]).to_numpy()}
    assert read_table(columns).rows() == [(0, "a", 3), (1, "b", 4)]
    with pytest.raises(InputError, match="different lengths"):
        read_table({"id": [1], "text": ["a", "b"]})


def test_list_with_one_mistyped_path_is_rejected(tmp_path):
    real = write_file(tmp_path / "real.csv", "text\nhello\n")
    with pytest.raises(InputError, match=r"no file or directory 'tail\.cvs'"):
        read_table([str(real), "tail.cvs"])
    with real.open() as file, pytest.raises(InputError, match="Pass a path"):
        read_table(file)


def test_hidden_sheet_is_skipped_and_time_of_day_is_preserved(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        visible, hidden = book.add_worksheet(), book.add_worksheet()
        visible.write_row(0, 0, ["text", "at"])
        visible.write(1, 0, "lunch")
        visible.write_datetime(1, 1, dt.time(13, 1), book.add_format({"num_format": "hh:mm"}))
        hidden.write_column(0, 0, range(50))
        hidden.hide()
    assert read_table(tmp_path / "a.xlsx").rows() == [("lunch", "13:01:00")]


def test_large_integer_is_not_rounded_in_float_column():
    large_integer = 2**53 + 1
    for sources in (
        [{"n": large_integer}, {"n": 0.5}],
        [pl.DataFrame({"n": [n]}) for n in (large_integer, 0.5)],
    ):
        assert read_table(sources)["n"].to_list() == [str(large_integer), "0.5"]


@pytest.mark.parametrize(
    "last", [{"text": "z", "n": 1}, {"text": "z", "n": "x", "m": {"a": 1}}, {"text": 7}, {}]
)
def test_chunked_json_lines_equal_single_chunk_result(tmp_path, monkeypatch, last):
    rows = [{"text": f"row {n}", "n": n} for n in range(40)] + [last]
    path = write_file(tmp_path / "a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    expected = read_table(path)
    monkeypatch.setattr("textsom.sources.records._CHUNK_BYTES", 100)
    assert read_table(path).equals(expected)
    monkeypatch.setattr("textsom.sources.records._MAX_BATCH_ROWS", 7)
    assert read_table(path).equals(expected) and len(expected) == 41
    write_file(path, path.read_text() + "{oops\n")
    with pytest.raises(InputError, match="line 42"):
        read_table(path)


@pytest.mark.parametrize(
    "rest", ['{"text": "a\tb", "n": NaN}\n', json.dumps({"text": "x " * 40, "n": 1}, indent=80)]
)
def test_json_lines_continue_leniently_after_strict_chunks(tmp_path, monkeypatch, rest):
    path = write_file(tmp_path / "a.jsonl", '{"text": "row", "n": 2}\n' * 20 + rest)
    expected = read_table(path)
    monkeypatch.setattr("textsom.sources.records._CHUNK_BYTES", 50)
    assert read_table(path).equals(expected) and expected.columns == ["text", "n"]
    assert expected["text"].null_count() == 0
