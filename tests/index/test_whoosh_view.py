"""Whoosh's parser and searcher on the view, compared with a stock index of the same terms."""

import random
import subprocess
import sys

import pytest
from whoosh import analysis, fields, index
from whoosh.qparser import FuzzyTermPlugin, QueryParser

from textsom import Collection
from textsom.errors import CorruptFileError, StorageError

SYLLABLES = ["ka", "lo", "mi", "ru", "te", "sä", "po"]
WORDS = [a + b + c for a in SYLLABLES for b in SYLLABLES for c in ("", "n", "ra")]


def generate_phrase(rng, count):
    return " ".join(rng.choices(WORDS, [1 / (number + 2) for number in range(len(WORDS))], k=count))


def generate_query(rng, depth=2):
    word = rng.choice(WORDS[:60])
    if depth and rng.random() < 0.6:
        operator = rng.choice(["AND", "OR", "AND NOT", "ANDNOT", "ANDMAYBE"])
        return f"({generate_query(rng, depth - 1)} {operator} {generate_query(rng, depth - 1)})"
    disjunction = " OR ".join(rng.sample(WORDS, 5))
    forms = [word, word.upper(), f"title:{word}", f"{word[:3]}*", f"{word}~", f"{word[:2]}?a"]
    forms += [
        f'"{generate_phrase(rng, 2)}"',
        f'"{generate_phrase(rng, 2)}"~3',
        f'title:"{generate_phrase(rng, 2)}"',
    ]
    return rng.choice([*forms, f"({disjunction})", "missing", f"id:d{rng.randrange(6000)}"])


def search_scores(searcher, text, limit=None):
    parser = QueryParser("text", searcher.schema)
    parser.add_plugin(FuzzyTermPlugin())
    return {hit["id"]: hit.score for hit in searcher.search(parser.parse(text), limit=limit)}


def open_view(directory):
    return index.open_dir(str(directory / "whoosh"))


def test_generated_queries_match_stock_index(tmp_path, full):
    rng = random.Random(0)
    rows = [
        {
            "id": f"d{number}",
            "title": generate_phrase(rng, 2),
            "text": generate_phrase(rng, rng.randint(0, 9)),
        }
        for number in range(5600)
    ]
    collection = Collection.build(
        rows, tmp_path / "c", stemmer="none", language="none", map=False, segment_size=2300
    )
    collection.remove([row["id"] for row in rows[::40]])
    del rows[::40]
    words = analysis.SimpleAnalyzer()
    schema = fields.Schema(
        id=fields.ID(stored=True), title=fields.TEXT(words), text=fields.TEXT(words)
    )
    stock = index.create_in(str(tmp_path), schema)
    with stock.writer() as writer:
        for row in rows:
            writer.add_document(**row | {"text": f"{row['title']} {row['text']}"})
    nonempty_count = 0
    with stock.searcher() as stock_searcher, open_view(collection.directory).searcher() as searcher:
        assert searcher.doc_count() == len(rows) > 5000
        for field in ("id", "title", "text"):
            assert list(searcher.lexicon(field)) == list(stock_searcher.lexicon(field))
        for text in [generate_query(rng) for _ in range(600 if full else 60)]:
            expected = search_scores(stock_searcher, text)
            assert search_scores(searcher, text).keys() == expected.keys(), text
            assert len(search_scores(searcher, text, limit=10)) == min(10, len(expected)), text
            nonempty_count += bool(expected)
        assert search_scores(searcher, "kalo kami") == pytest.approx(
            search_scores(stock_searcher, "kalo kami"), rel=0.02
        )
    assert nonempty_count > 30


@pytest.fixture
def small_collection(tmp_path):
    rows = {"id": ["a", "b"], "text": ["The printer is offline", "Reset my password"]}
    return Collection.build(rows, tmp_path / "c", map=False)


def test_view_reflects_updates_after_refresh(small_collection):
    searcher = open_view(small_collection.directory).searcher()
    assert search_scores(searcher, "printers").keys() == {"a"}
    small_collection.add([{"id": "c", "text": "Printing fails on two printers"}])
    small_collection.remove("a")
    assert search_scores(searcher, "printers").keys() == {"a"}
    assert not searcher.up_to_date()
    searcher = searcher.refresh()
    assert search_scores(searcher, "printers").keys() == {"c"}
    assert search_scores(searcher, "NOT password").keys() == {"c"}
    assert searcher.document(id="b") == {"id": "b"}


def test_external_whoosh_writer_corrupts_only_the_view(small_collection):
    with pytest.raises(StorageError, match="read-only"):
        open_view(small_collection.directory).optimize()
    small_collection.check()
    with index.create_in(
        str(small_collection.directory / "whoosh"), fields.Schema(text=fields.TEXT)
    ).writer() as w:
        w.add_document(text="intruder")
    assert Collection.open(small_collection.directory).table()["id"].to_list() == ["a", "b"]
    with pytest.raises(CorruptFileError, match="--repair"):
        small_collection.check()
    small_collection.check(repair=True)
    assert search_scores(
        open_view(small_collection.directory).searcher(), "intruder OR password"
    ).keys() == {"b"}


def test_stock_export_opens_without_textsom(small_collection, tmp_path, cli):
    cli("export", small_collection.directory, "--whoosh", "-o", tmp_path / "stock")
    script = (
        "import sys; sys.modules['textsom'] = None; from whoosh import index;"
        "print([hit['id'] for hit in index.open_dir('stock').searcher().find('text', 'printers')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"['a']"
