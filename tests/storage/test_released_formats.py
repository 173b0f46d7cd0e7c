"""Directories written by a release must open in every later one. Never regenerate them.

`format1/` and `format2/` contain synthetic data, with the table, a group and some hits as that
release returned them. The arrays of `format2/` were compressed regardless of their size.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from whoosh.index import open_dir
from whoosh.qparser import QueryParser

from textsom import Collection
from textsom.loader import open_directory


def copy_sample(version, kind, tmp_path):
    """Return a copy of a stored directory, its expected table and its other expected results."""
    directory = Path(__file__).with_name(f"format{version}")
    return (
        shutil.copytree(directory / kind, tmp_path / kind),
        pl.read_parquet(directory / f"{kind}.parquet"),
        json.loads((directory / "expected.json").read_text())[kind],
    )


@pytest.mark.parametrize("kind", ["collection", "study"])
@pytest.mark.parametrize("version", [1, 2])
def test_stored_directory_opens_with_all_data(version, kind, tmp_path):
    directory, table, expected = copy_sample(version, kind, tmp_path)
    corpus = open_directory(directory)
    corpus.check()
    assert_frame_equal(corpus.table(typed=False).select(table.columns), table)
    assert (
        sorted(corpus.dataset.ids.take(corpus.group(expected["group"]).selection.rows))
        == expected["members"]
    )
    search = partial(corpus.search, expected["query"], map=expected.get("map"))
    assert [hit.id for hit in search(expand="none")] == expected["hits"]
    assert search()


@pytest.mark.parametrize("version", [1, 2])
def test_stored_collection_supports_whoosh_add_and_refit(version, tmp_path):
    directory, _, expected = copy_sample(version, "collection", tmp_path)
    tickets, index = Collection.open(directory), open_dir(directory / "whoosh")
    with index.searcher() as searcher:
        hits = searcher.search(QueryParser("text", index.schema).parse("printers"), limit=None)
        assert {hit["id"] for hit in hits} >= {*expected["hits"]}

    table = tickets.table(typed=False)
    assert tickets.place(table["description"], table["title"]) == table["node"].to_list()
    assert all(topic.keywords for topic in tickets.topics(3))
    rows = table.select(list(tickets.info()["columns"]))
    changes = tickets.add(pl.concat([rows, rows[:1].with_columns(key=pl.lit("new"))]))
    assert (changes.added, changes.unchanged) == (1, len(rows))
    tickets.refit()
    assert tickets.similar(id="new")[0].id == table["id"][0]


def test_format_2_retains_edits_codes_classifiers_and_passages(tmp_path):
    directory, table, _ = copy_sample(2, "collection", tmp_path)
    tickets = Collection.open(directory)
    assert "Largest" in [topic.name for topic in tickets.topics()]
    assert [code.name for code in tickets.codes()] == ["printing"]
    assert tickets.predict(["The printer jams"], column="product")["label"][0] == "printer"
    assert tickets.search("printer", where="key=manual")[0].passage.heading
    tickets.undo_topic_edit()
    assert tickets.table()["topic"].null_count() < table["topic"].null_count()
