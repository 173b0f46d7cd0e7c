"""`textsom search`, `similar`, `duplicates` and `evaluate`."""

import json
import math
import subprocess
import sys

import ir_measures
import pytest


@pytest.fixture
def evaluation_files(build, tmp_path):
    """Query q1 has its relevant document at rank 2, and query q2 has no hits."""
    queries, qrels = tmp_path / "queries.jsonl", tmp_path / "qrels.tsv"
    query_rows = [{"_id": "q1", "text": "apple"}, {"_id": "q2", "text": "xylophone"}]
    queries.write_text("\n".join(map(json.dumps, query_rows)))
    qrels.write_text("query-id\tcorpus-id\tscore\nq1\t1\t1\nq2\t2\t1\n")
    return build(["apple apple", "apple pear plum", "cherry"]).directory, queries, qrels


def test_json_output_matches_python_api(tickets, cli):
    hits = cli("search", tickets.directory, "paper jam", "-k", 3, "--page", 2, "--json").json()
    expected = tickets.search("paper jam", 3, offset=3)
    assert [(hit["id"], hit["score"]) for hit in hits] == [(hit.id, hit.score) for hit in expected]


def test_set_passes_k1_and_b_to_search(tickets, cli):
    settings = "--set", "k1=2", "--set", "b=.3"
    hits = cli("search", tickets.directory, "paper jam", *settings, "--json").json()
    scores = [hit["score"] for hit in hits]
    assert scores == [hit.score for hit in tickets.search("paper jam", k1=2, b=0.3)]
    assert scores != [hit.score for hit in tickets.search("paper jam")]


def test_set_passes_k1_and_b_to_evaluate(build, cli, tmp_path):
    directory = build(["apple", "apple apple pear plum fig lime date kiwi"], map=False).directory
    (queries := tmp_path / "queries.jsonl").write_text('{"_id": "q", "text": "apple"}')
    (qrels := tmp_path / "qrels.tsv").write_text("q\t1\t1\n")
    command = "evaluate", directory, "--queries", queries, "--qrels", qrels, "--expand", "none"
    assert cli(*command, "--json").json()["RR"] == 0.5
    assert cli(*command, "--set", "b=0", "--json").json()["RR"] == 1


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("k1", "--set takes COMPONENT.KEY=VALUE"),
        ("k2=1", "no search setting named 'k2'"),
        ("k1=1,5", "k1 must be a number from 0 to 100, not '1,5'"),
        ("b=2", "b must be a number from 0 to 1, not 2"),
    ],
)
def test_invalid_setting_is_rejected(tickets, cli, setting, message):
    assert message in cli("search", tickets.directory, "jam", "--set", setting, status=1).err


def test_explain_shows_terms_nodes_and_parts(tickets, cli):
    out = cli("search", tickets.directory, "paper jam in tray", "--explain", "-k", 1).out
    starts = [line.split(":")[0].strip() for line in out.splitlines()]
    assert {"Terms", "Added", "Nodes", "Score", "Words"} <= set(starts)


def test_empty_result_exits_with_status_0_and_prints_reason(tickets, cli):
    run = cli("search", tickets.directory, "pr1nter", "--json")
    assert run.json() == []
    assert "No document contains 'pr1nter'" in run.err
    assert "Did you mean: printer" in run.err
    assert "no words" in cli("search", tickets.directory, "").err


def test_syntax_error_prints_its_position(tickets, cli):
    run = cli("search", tickets.directory, "printer AND", "--syntax", status=1)
    assert run.err.startswith("Error: At character 9")


def test_control_characters_are_escaped(build, cli):
    directory = build(["alarm \x1b[31mred\x07 [bold]", "alarm bell"]).directory
    for command in (["search", directory, "alarm", "--explain"], ["similar", directory, "--id", 1]):
        out = cli(*command).out
        assert "\\x1b[31mred\\x07 [bold]" in out
        assert not {"\x1b", "\x07"} & set(out)


def test_similar_reads_a_file_and_shows_columns(tickets, cli, tmp_path):
    (report := tmp_path / "new.txt").write_text("Mailbox full\nIt is over its quota.")
    options = "--where", "status=solved", "--show", "product", "-k", 2
    hits = cli("similar", tickets.directory, "--file", report, *options, "--json").json()
    assert [hit["columns"] for hit in hits] == [{"product": "email"}] * 2
    assert "quota" in hits[0]["terms"]
    assert "Shared: " in cli("similar", tickets.directory, "--id", "T-2").out
    assert "no file" in cli("similar", tickets.directory, "--file", "gone.txt", status=1).err
    assert "Give one of" in cli("similar", tickets.directory, status=1).err


def test_duplicates_lists_sets(build, cli):
    directory = build(["paper jam", "Paper jam!", "slow mail"]).directory
    assert [
        duplicate_set["ids"] for duplicate_set in cli("duplicates", directory, "--json").json()
    ] == [["0", "1"]]


def test_evaluate_counts_a_query_without_hits_as_zero(evaluation_files, cli):
    directory, queries, qrels = evaluation_files
    means = cli("evaluate", directory, "--queries", queries, "--qrels", qrels, "--json").json()
    expected = {"nDCG@10": 0.5 / math.log2(3), "MAP": 0.25, "P@10": 0.05, "R@100": 0.5, "RR": 0.25}
    assert means == pytest.approx(expected)


def test_trec_run_is_readable_by_ir_measures(evaluation_files, cli):
    directory, queries, _ = evaluation_files
    run = ir_measures.read_trec_run(cli("search", directory, "--queries", queries, "--trec").out)
    assert [(line.query_id, line.doc_id) for line in run] == [("q1", "0"), ("q1", "1")]


@pytest.mark.parametrize(
    ("judgements", "options", "message"),
    [
        ("q1\t1\t1\nq2\t2\tgood\n", [], "Line 2 of"),
        ("q9\t1\t1\n", [], "No query has judgements"),
        ("q1 0 doc7 1\n", [], "none of the judged documents"),
        ("q1\t1\t1\n", ["--measure", "Goodness"], "cannot compute 'Goodness'"),
    ],
)
def test_evaluate_reports_invalid_input(evaluation_files, cli, judgements, options, message):
    directory, queries, qrels = evaluation_files
    qrels.write_text(judgements)
    run = cli("evaluate", directory, "--queries", queries, "--qrels", qrels, *options, status=1)
    assert message in run.err


def test_search_imports_no_heavy_library(tickets):
    script = (
        "import atexit, sys; from textsom.cli.app import main\n"
        "atexit.register(lambda: print({'polars', 'sklearn', 'matplotlib'} & {*sys.modules}))\n"
        "main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "search", tickets.directory, "printer offline again"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert out.endswith("set()\n")
