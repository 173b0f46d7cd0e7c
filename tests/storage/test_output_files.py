"""Overwrite protection of every command that writes an output file."""

import polars as pl
import pytest
from xlsxwriter import Workbook

from textsom import Collection
from textsom.errors import InputError
from textsom.storage.output_files import open_output_file

TEXTS = ["sää on kaunis", "printer paper jam", "vpn tunnel down", "printer toner empty"]
OUTPUTS = [
    *(("export", f"out.{suffix}") for suffix in ("csv", "tsv", "xlsx", "parquet", "jsonl")),
    ("plot", "out.svg"),
    ("report", "out.html"),
]


@pytest.fixture(scope="module")
def collection_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("outputs") / "collection"
    Collection.build(TEXTS, path, language="en")
    return path


@pytest.fixture
def survey_path(tmp_path):
    rows = [
        {f"q{item}": 1 + (row + item * (row % 3)) % 4 for item in range(3)} for row in range(40)
    ]
    pl.DataFrame(rows).write_csv(tmp_path / "answers.csv")
    return tmp_path / "answers.csv"


def write_output(path, content, **options):
    with open_output_file(path, **options) as file:
        file.write(content)


def assert_refused(cli, *arguments, output, message):
    content = output.read_bytes()
    assert message in cli(*arguments, "-o", output, status=1).err
    assert output.read_bytes() == content


def write_cp1252_csv(directory):
    (directory / "in.csv").write_bytes("\n".join(["text", *TEXTS]).encode("cp1252"))
    return directory / "in.csv", ["--encoding", "cp1252"]


def write_two_sheet_workbook(directory):
    with Workbook(directory / "in.xlsx") as workbook:
        workbook.add_worksheet("notes").write_column(0, 0, ["remark", "keep this sheet"])
        workbook.add_worksheet("tickets").write_column(0, 0, ["text", *TEXTS])
    return directory / "in.xlsx", ["--set", "excel.sheet=tickets"]


def write_csv_with_node_column(directory):
    pl.DataFrame({"text": TEXTS, "node": range(4)}).write_csv(directory / "in.csv")
    return directory / "in.csv", []


@pytest.mark.parametrize(
    "write_source", [write_cp1252_csv, write_two_sheet_workbook, write_csv_with_node_column]
)
def test_export_never_replaces_its_source(cli, tmp_path, write_source):
    source_path, options = write_source(tmp_path)
    cli("build", source_path, "-o", tmp_path / "c", "--no-map", "--language", "en", *options)
    for flags in ([], ["--overwrite"]):
        command = ("export", tmp_path / "c", *flags)
        assert_refused(cli, *command, output=source_path, message="is a source file")


def test_report_refuses_to_replace_an_html_source_by_default(cli, tmp_path):
    """The manifest records only the directory of one-file documents."""
    source_path = tmp_path / "page.html"
    source_path.write_text("<p>printer paper jam</p>")
    Collection.build(source_path, tmp_path / "c", language="en", map=False)
    assert_refused(cli, "report", tmp_path / "c", output=source_path, message="--overwrite")


def test_export_never_replaces_a_study_data_file(cli, survey_path, tmp_path):
    cli("survey", "init", survey_path, "-o", tmp_path / "survey.toml")
    cli("survey", "run", tmp_path / "survey.toml", "-o", tmp_path / "study")
    command = ("export", tmp_path / "study", "--overwrite")
    assert_refused(cli, *command, output=survey_path, message="is a source file")
    command = ("survey", "init", survey_path, "--encoding", "cp1252")
    assert_refused(cli, *command, output=tmp_path / "survey.toml", message="--overwrite")


def test_unrecorded_source_is_protected_by_default(cli, tmp_path):
    source_path, _ = write_csv_with_node_column(tmp_path)
    Collection.build(pl.read_csv(source_path), tmp_path / "c", language="en", map=False)
    assert_refused(cli, "export", tmp_path / "c", output=source_path, message="--overwrite")


@pytest.mark.parametrize(("command", "name"), OUTPUTS)
def test_only_unmodified_output_is_replaced_by_default(
    cli, collection_path, tmp_path, command, name
):
    output = tmp_path / name
    output.write_text("another program's file")
    assert_refused(cli, command, collection_path, output=output, message="--overwrite")
    options = ["--topics", 1] if command == "export" else ["--title", "First"]
    cli(command, collection_path, "-o", output, "--overwrite", *options)
    cli(command, collection_path, "-o", output)
    output.write_bytes(output.read_bytes() + b"edit")
    assert_refused(cli, command, collection_path, output=output, message="--overwrite")
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("command", ["build", "add"])
def test_export_is_protected_after_use_as_a_source(cli, collection_path, tmp_path, command):
    output, first, second = tmp_path / "out.csv", tmp_path / "first", tmp_path / "second"
    Collection.build(TEXTS, first, language="en", map=False)
    cli("export", first, "-o", output)
    if command == "build":
        Collection.build(output, second, language="en", map=False)
    else:
        Collection.build(TEXTS[:1], second, language="en", map=False).add(output)
    assert_refused(cli, "export", collection_path, output=output, message="--overwrite")


def test_survey_init_protects_data_and_edited_specification(cli, survey_path, tmp_path):
    command, spec_path = ("survey", "init", survey_path), tmp_path / "survey.toml"
    assert_refused(cli, *command, "--overwrite", output=survey_path, message="is a source file")
    for _ in range(2):
        cli(*command, "-o", spec_path)
    spec_path.write_text("# checked\n" + spec_path.read_text("utf-8"), "utf-8")
    assert_refused(cli, *command, output=spec_path, message="--overwrite")
    cli(*command, "-o", spec_path, "--overwrite")
    assert "# checked" not in spec_path.read_text("utf-8")


@pytest.mark.parametrize("create_link", ["symlink_to", "hardlink_to"])
def test_source_is_recognized_through_a_link(tmp_path, create_link):
    source_path, link_path = tmp_path / "source.csv", tmp_path / "link.csv"
    source_path.write_text("text")
    getattr(link_path, create_link)(source_path)
    with pytest.raises(InputError, match="is a source file"):
        write_output(link_path, b"new", overwrite=True, source_paths=[source_path])
    assert source_path.read_text() == "text"


def test_empty_file_is_replaced(tmp_path):
    (tmp_path / "out.csv").touch()
    write_output(tmp_path / "out.csv", b"new")
    assert (tmp_path / "out.csv").read_bytes() == b"new"


def test_identical_content_is_accepted_but_stays_protected(tmp_path):
    (tmp_path / "out.csv").write_bytes(b"same")
    write_output(tmp_path / "out.csv", b"same")
    with pytest.raises(InputError, match="--overwrite"):
        write_output(tmp_path / "out.csv", b"other")


def test_unwritable_state_directory_only_warns(tmp_path, monkeypatch, caplog):
    (tmp_path / "state").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    write_output(tmp_path / "out.csv", b"new")
    assert (tmp_path / "out.csv").read_bytes() == b"new"
    assert "will require --overwrite" in caplog.text
