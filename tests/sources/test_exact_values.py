"""JSON, SPSS, Parquet and HTML sources neither lose nor change values."""

import datetime as dt
import json

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from textsom.errors import InputError, LimitError
from textsom.sources import limits
from textsom.sources.columns import Columns, find_columns
from textsom.sources.documents import compute_row_digests
from textsom.sources.inputs import read_table
from textsom.sources.rich_text import parse_rich_text


def read_content(path, content):
    path.write_text(content, "utf-8")
    return read_table(path)


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([[{"body": "C:\\new\t"}]], [r'[{"body": "C:\\new\t"}]']),
        ([1234567890123456789, 1.5], ["1234567890123456789", "1.5"]),
        ([[1234567890123456789, 1.5]], ["[1234567890123456789, 1.5]"]),
        (["cut \ud83d emoji"], ["cut ? emoji"]),
        ([["a"], [], None, ["b", "c"]], [["a"], [], None, ["b", "c"]]),
    ],
)
def test_json_and_json_lines_give_exact_values(tmp_path, values, expected):
    records = [{"value": value} for value in values]
    assert read_content(tmp_path / "a.json", json.dumps(records))["value"].to_list() == expected
    table = read_content(tmp_path / "a.jsonl", format_json_lines(records))
    assert table["value"].to_list() == expected


def test_json_lines_keep_the_float_form_of_stored_digests(tmp_path):
    table = read_content(tmp_path / "a.jsonl", '{"value": [[1.0, 1e-7, 10.05, "1.0"]]}')
    assert table.item() == '[[1, 0.0000001, 10.05, "1.0"]]'


def test_deep_json_is_read_or_rejected_with_message(tmp_path):
    table = read_content(tmp_path / "a.jsonl", '{"a":' * 500 + "1" + "}" * 500)
    assert table.item().count("{") == 495
    with pytest.raises(InputError, match="nested too deeply"):
        read_content(tmp_path / "a.jsonl", '{"a":' * 10**6 + "1" + "}" * 10**6)


def test_late_keys_are_read_up_to_cell_limit(tmp_path, monkeypatch):
    content = format_json_lines([{"text": "a"}] * 1000 + [{f"k{n}": n} for n in range(300)])
    table = read_content(tmp_path / "a.jsonl", content)
    assert table.width == 301 and table["k7"].to_list()[1006:1009] == [None, 7, None]
    monkeypatch.setattr(limits, "MAX_CELLS", 100_000)
    with pytest.raises(LimitError, match="301 distinct keys in 1,300 rows"):
        read_table(tmp_path / "a.jsonl")


def test_line_limit_does_not_apply_to_minified_json(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 8000)
    monkeypatch.setattr(limits, "BATCH_BYTES", 400)
    content = json.dumps([{"text": "word"}] * 200)
    assert len(read_content(tmp_path / "a.json", content)) == 200
    with pytest.raises(LimitError, match="has a line of more than"):
        read_content(tmp_path / "a.jsonl", content)


def test_jira_rich_text_is_read_as_text(tmp_path):
    def create_node(kind, *content):
        return {"type": kind, "content": list(content)}

    document = create_node(
        "doc",
        create_node(
            "paragraph",
            {"type": "mention", "attrs": {"id": "5", "text": "@support"}},
            {"type": "text", "text": " the prin"},
            {"type": "text", "text": "ter jams", "marks": [{"type": "strong"}]},
            {"type": "hardBreak"},
            {"type": "date", "attrs": {"timestamp": "1709251200000"}},
        ),
        create_node("codeBlock", {"type": "text", "text": "lpq"}),
    )
    custom_fields = {f"customfield_{n}": None for n in range(300)}
    issues = [
        {"key": key, "fields": {"summary": "Jam", "description": value, **custom_fields}}
        for key, value in (("A-1", document), ("A-2", None))
    ]
    table = read_content(tmp_path / "a.json", json.dumps({"total": 2, "issues": issues}))
    expected = "@support the printer jams\n2024-03-01\nlpq"
    assert table["fields.description"].to_list() == [expected, None]
    assert find_columns(table) == Columns(("fields.description",), "fields.summary", "key")
    assert parse_rich_text(json.dumps(document)) == expected
    assert parse_rich_text('{"type": "other"}') is None


def test_spss_keeps_long_durations_and_drops_missing_dates(tmp_path):
    seconds_to_1900, seconds_to_1990 = 10010390400.0, 12855628800.0
    pyreadstat.write_sav(
        pd.DataFrame(
            {"spent": [9000, 93600, np.nan], "born": [seconds_to_1990, seconds_to_1900, np.nan]}
        ),
        tmp_path / "a.sav",
        variable_format={"spent": "TIME8", "born": "DATE11"},
        missing_ranges={"born": [seconds_to_1900]},
    )
    assert read_table(tmp_path / "a.sav").rows() == [
        ("02:30:00", dt.date(1990, 3, 1)),
        ("26:00:00", None),
        (None, None),
    ]


def test_partition_directories_become_columns(tmp_path):
    for name in ("year=2023/city=S%C3%A4kyl%C3%A4", "year=2024/city=__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / name).mkdir(parents=True)
        pl.DataFrame({"text": ["a"]}).write_parquet(tmp_path / name / "0.parquet")
    assert read_table(tmp_path).rows() == [("a", "2023", "Säkylä"), ("a", "2024", None)]
    assert read_table(tmp_path / name / "0.parquet").rows() == [("a", "2024", None)]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a.xhtml", '<script src="a.js"/><p>The <![CDATA[real]]> text</p>'),
        ("a.html", "<div>Press S to search</div><main><nav>Next</nav>The real text</main>"),
        ("a.html", '<h2>Menu</h2><div role="main">The real text</div>'),
        ("a.html", "<nav><nav>Home</nav></nav><main></main><p>The real text</p>"),
    ],
)
def test_web_page_gives_only_its_content(tmp_path, name, body):
    table = read_content(tmp_path / name, f"<html><title>T</title><body>{body}</body></html>")
    assert table.row(0)[:3] == (name, "T", "The real text")


def test_each_file_of_a_directory_has_its_own_encoding(tmp_path, caplog):
    texts = {"cp1251": "Принтер не работает", "cp1252": "Hyvää päivää", "utf-8": "Café"}
    for encoding, text in texts.items():
        (tmp_path / f"{encoding}.txt").write_text(text, encoding)
    assert read_table(tmp_path)["text"].to_list() == list(texts.values())
    assert [message.partition(" If")[0] for message in caplog.messages] == [
        "'cp1251.txt': decoded as cp1251.",
        "'cp1252.txt': decoded as cp1252.",
    ]


def test_digest_of_wide_table_is_sum_of_column_digests():
    cells = (["a", None, ""], [1, 2, None], [0.5, 7.0, None], [["x"], [], None], [[1.0], None, []])
    table = pl.DataFrame({f"c{n}": cells[n % len(cells)] for n in range(20)})
    expected = sum(compute_row_digests(column.to_frame()) for column in table)
    assert compute_row_digests(table).tolist() == expected.tolist()
