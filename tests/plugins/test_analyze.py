import io

import pytest

from textsom.cli import analyze


@pytest.fixture
def analyze_stdin(cli, monkeypatch):
    def run_analyze(data, *arguments):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli("analyze", *arguments, status=None)

    return run_analyze


def test_analyze_prints_terms_of_every_word(analyze_stdin):
    result = analyze_stdin("\ufeffThe printers\r\nORA-00942".encode(), "--language", "en", "--json")
    assert result.json() == [
        {"word": "The", "term": "the", "extra": [], "stop": True},
        {"word": "printers", "term": "printer", "extra": [], "stop": False},
        {"word": "ORA-00942", "term": "ora-00942", "extra": ["00942", "ora"], "stop": False},
    ]


def test_analyze_detects_and_prints_language(cli):
    result = cli("analyze", "Die", "Häuser", "stehen", "nicht", "mehr")
    assert "Language de" in result.err
    assert ["Häuser", "haus"] in [line.split() for line in result.out.splitlines()]


def test_analyze_applies_components_and_settings(cli):
    options = ["--tokenizer", "pattern", "--set", "pattern.pattern=[^;]+", "--stemmer", "none"]
    result = cli("analyze", "Red apples;pears", *options, "--json")
    assert [word["term"] for word in result.json()] == ["red apples", "pears"]


def test_like_option_uses_analyzer_of_collection(cli, tmp_path):
    (tmp_path / "in.csv").write_text("text\nprinters jam\n")
    cli("build", tmp_path / "in.csv", "-o", tmp_path / "c", "--stemmer", "none", "--no-map")
    result = cli("analyze", "printers", "--like", tmp_path / "c", "--json")
    assert result.json()[0]["term"] == "printers"
    assert (
        "--like"
        in cli("analyze", "printers", "--like", tmp_path / "c", "--language", "fi", status=1).err
    )


def test_empty_input_yields_no_words(analyze_stdin):
    assert analyze_stdin(b"", "--json").json() == []


def test_non_utf8_input_is_decoded(analyze_stdin):
    data = "sää".encode("cp1252")
    assert "decoded as cp1252" in analyze_stdin("hyvä sää".encode("cp1252")).err
    assert analyze_stdin(data, "--encoding", "cp1252", "--json").json()[0]["word"] == "sää"


def test_input_over_size_limit_is_rejected(analyze_stdin):
    result = analyze_stdin(b"a " * analyze.MAX_BYTES)
    assert result.status == 1 and "at most 10 MiB" in result.err
