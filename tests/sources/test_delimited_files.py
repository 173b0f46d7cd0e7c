import csv
import gzip
import io
import lzma

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textsom.errors import InputError, LimitError
from textsom.sources import limits
from textsom.sources.delimited import CsvSource
from textsom.sources.inputs import read_batches, read_table, resolve_inputs

CLEAN = 'id,text,size\n1,"Sää on kylmä, taas",4\n2,Printer offline,\n3,"Two\nlines",7\n'
ROWS = [("1", "Sää on kylmä, taas", "4"), ("2", "Printer offline", None), ("3", "Two\nlines", "7")]


@pytest.fixture
def load_table(tmp_path):
    def load_table(content, name="in.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return load_table


def format_csv(rows=(("id", "text", "size"), *ROWS), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN + "\n\n,,\n  \n",
        CLEAN.replace("\n2,", "\n,,\n\n2,"),
        CLEAN + "Total,,11\n",
        CLEAN.replace("\n2,", "\nid,text,size\n2,"),
        CLEAN.replace("size\n", "size\nTicket number,What happened?,How many users?\n"),
        format_csv(delimiter=";"),
        format_csv(delimiter="\t"),
        format_csv(delimiter="|", quoting=csv.QUOTE_ALL),
        format_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
        format_csv((*row, "") for row in [("id", "text", "size"), *ROWS]),
        "sep=;\r\n" + format_csv(delimiter=";"),
        "Tickets, spring 2024\n\n" + format_csv(delimiter=";"),
        "Report,,\nExported:,2024-05-01,\n" + CLEAN,
        "Ticket,Details,\n" + CLEAN,
        'id, text, size\n1, "Sää on kylmä, taas", 4\n2, Printer offline, \n3, "Two\nlines", 7\n',
    ],
)
def test_dialect_and_layout_variants_give_same_rows(load_table, content):
    table = load_table(content)
    assert (table.columns, table.rows()) == (["id", "text", "size"], ROWS)


def test_skipped_rows_are_logged(load_table, caplog):
    load_table("Spring report\n" + CLEAN + ",,\nTotal,,11\n")
    for part in ("Spring report", "1 empty row", "totals"):
        assert part in caplog.text


def test_compressed_files_are_read_and_truncation_is_rejected(load_table):
    assert load_table(gzip.compress(CLEAN.encode()), "IN.CSV.GZ").rows() == ROWS
    assert load_table(lzma.compress(CLEAN.encode()), "in.csv.xz").rows() == ROWS
    with pytest.raises(InputError, match="truncated"):
        load_table(gzip.compress(CLEAN.encode())[:-12], "in.csv.gz")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "mac_roman"])
def test_non_utf8_file_is_decoded_and_reported(load_table, encoding, caplog):
    assert load_table(CLEAN.encode(encoding), encoding=encoding).rows() == ROWS
    assert "decoded as" not in caplog.text
    assert load_table(CLEAN.encode(encoding)).rows() == ROWS
    assert f"decoded as {encoding.replace('_', '-')}." in caplog.text


def test_encoding_option_does_not_apply_to_utf8_file(load_table, caplog):
    assert load_table(CLEAN, encoding="cp1252").rows() == ROWS
    assert "decoded as utf-8" in caplog.text
    assert load_table(b"text\ncaf\x82", encoding="cp850").item() == "café"


def test_ascii_sample_with_control_character_is_utf8(load_table, monkeypatch):
    monkeypatch.setattr("textsom.sources.streams._DETECTION_BYTES", 20)
    assert load_table("text\na\x7fb\n" + "fine\n" * 9 + "sää\n")["text"][-1] == "sää"


def test_invalid_byte_error_reports_line_number(load_table):
    with pytest.raises(InputError, match="line 502"):
        load_table(b"id,text\n" + b"1,fine\n" * 500 + b"2,s\xe4\xe4\n", encoding="utf-8")


def test_cells_are_read_verbatim(load_table):
    table = load_table("id,text,country\n007,None,NA\n008,null,FI\n1.10,,NA\n")
    assert table.rows() == [("007", "None", "NA"), ("008", "null", "FI"), ("1.10", None, "NA")]


def test_literal_quotes_do_not_merge_rows(load_table):
    assert load_table('id,text\n1,22" BX\n2,x\n3,15" y\n')["text"].to_list() == [
        '22" BX',
        "x",
        '15" y',
    ]
    bare = load_table('id\ttext\n1\t"Hello\n2\tx\n3\tbye"\n4\t"Hi" he said\n', "in.tsv")
    assert bare["text"].to_list() == ['"Hello', "x", 'bye"', '"Hi" he said']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,text\n1,ok\n2,"never closed\n3,x\n', "line 3.*double quote"),
        ("Title\nid,text\n" + "1,ok\n" * 9 + "2,one, two\n", "line 12 has 3 cells"),
        ("```csv\nid,text\n1,ok\n```\n", "code fence"),
        ("id,text\n1,ok\n2,one, two\n", "line 3 has 3 cells"),
    ],
)
def test_malformed_row_error_reports_cause(load_table, content, message):
    with pytest.raises(InputError, match=message):
        load_table(content)


def test_short_rows_are_padded_and_logged(load_table, caplog):
    assert load_table("id,text,size\n1,a,2\n2,b\n").rows() == [("1", "a", "2"), ("2", "b", None)]
    assert "first on line 3" in caplog.text


def test_single_column_file_keeps_commas_and_empty_texts(load_table):
    table = load_table("text\nyes, please\n\nno; thanks\nmaybe, later\n\n")
    assert table["text"].to_list() == ["yes, please", None, "no; thanks", "maybe, later"]


def test_header_with_unnamed_columns_is_detected(load_table):
    assert load_table(",note\n0,hello\n1,there\n").rows() == [("0", "hello"), ("1", "there")]
    assert load_table("who,said,\nAnn,hi,x\nBo,ho,\n").columns == ["who", "said", "column_3"]


def test_atypical_first_row_is_read_as_data(load_table):
    rest = "".join(f"T-{index},printer,open,{index},{index}\n" for index in range(9))
    for first in ("T-x,a new kind,not yet known,unknown,n/a", "T-x,scanner,open,many,few"):
        assert len(load_table(f"id,text,status,hours,users\n{first}\n{rest}")) == 10
    assert len(load_table("comment\nyes, please\nno, thanks\nwell, maybe\n")) == 3


def test_duplicate_and_reserved_column_names_are_renamed(load_table):
    table = load_table('a,a,"long\nname",*,^x$\n1,2,3,4,5\n')
    assert table.columns == ["a", "a_2", "long name", "*_", "^x$_"]
    assert table.row(0) == ("1", "2", "3", "4", "5")


def test_empty_file_gives_no_rows(load_table):
    assert load_table("").shape == (0, 0)
    assert load_table("id,text\n").shape == (0, 2)


def test_column_count_and_line_length_limits_are_enforced(load_table, monkeypatch):
    with pytest.raises(LimitError, match="columns"):
        load_table(",".join(f"c{index}" for index in range(limits.MAX_COLUMNS + 1)))
    monkeypatch.setattr(limits, "BATCH_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1000)
    with pytest.raises(LimitError, match="line of more than"):
        load_table("x" * 5000)


@settings(max_examples=60)
@given(
    cells=st.lists(st.text('ab ,;"\n\rä', min_size=1).filter(str.strip), min_size=1, max_size=30),
    batch=st.sampled_from([32, 100, 1 << 20]),
    end=st.sampled_from(["\r\n", "\n"]),
)
def test_cells_round_trip_for_any_batch_size(tmp_path_factory, cells, batch, end):
    rows = [(str(index), cell) for index, cell in enumerate(cells)]
    path = tmp_path_factory.mktemp("batches") / "in.csv"
    path.write_text(
        "id,text\n" + format_csv(rows, lineterminator=end, quoting=1), "utf-8", newline=""
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BATCH_BYTES", batch)
        assert pl.concat(read_batches(resolve_inputs(path)[0])).rows() == rows


def test_first_row_with_non_responses_is_read_as_data(load_table):
    others = "".join(f"P{n},answer {n},{n % 5},{20 + n}\n" for n in range(80))
    assert (
        len(load_table("name,comment,rating,age\nAnn,fine,not rated,prefer not to say\n" + others))
        == 81
    )


def test_header_rows_setting_overrides_detection(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text(
        "text,a,b\nWhy so,How old,How tall\n" + "".join(f"x{n},{n},1\n" for n in range(9))
    )
    row_counts = [
        len(next(CsvSource(header_rows=header_rows).read(path))) for header_rows in (None, 1, 3)
    ]
    assert row_counts == [9, 10, 8]


def test_question_header_keeps_answers_with_commas_in_one_column(load_table):
    rows = load_table("What did you think?\nGood, mostly\nBad, sadly\nFine, I guess\n")
    assert rows["What did you think?"].to_list() == ["Good, mostly", "Bad, sadly", "Fine, I guess"]
