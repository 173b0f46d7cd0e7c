"""Facet counts, sorting by a column, and prefix filters."""

from collections import Counter

import pytest
from whoosh.index import open_dir
from whoosh.qparser import QueryParser

from textsom import Collection
from textsom.errors import InputError

ROWS = [
    {
        "id": f"{'docs' if n % 4 else 'mail'}/{n}.txt",
        "text": f"{'printer ' * (1 + n % 5) if n % 3 else 'network'} report w{n}x",
        "status": ("open", "Solved", "closed")[n % 7 % 3],
        "author": f"author{n % 250}x",
        "size": str(n * 7 % 101) if n % 10 else "",
        "opened": f"{13 + n % 15}.{1 + n % 12}.2025",
    }
    for n in range(600)
]
MATCHES = [row for row in ROWS if "printer" in row["text"]]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("facets") / "c"
    return Collection.build(ROWS, directory, text="text", language="en", map=False)


def count_column(rows, column):
    return Counter(row[column] for row in rows)


def test_facets_count_all_matches_in_descending_order(collection):
    facets = collection.search("printer", k=1, facets=["status", "author"]).facets
    assert list(facets["status"].items()) == count_column(MATCHES, "status").most_common()
    assert facets["author"] == count_column(MATCHES, "author")


def test_facets_follow_prefix_filter(collection):
    expected = count_column((row for row in MATCHES if row["id"].startswith("mail/")), "status")
    for where in ("id=mail/*", "id=MAIL/*", "id!=docs/*"):
        assert (
            collection.search("print*", where=where, facets="status").facets["status"] == expected
        )


def test_facets_follow_additions_and_removals(tmp_path):
    collection = Collection.build(ROWS[:40], tmp_path / "c", text="text", map=False)
    collection.add(ROWS[40:50])
    for row_count, purge in ((45, False), (35, True)):
        collection.remove([row["id"] for row in ROWS[row_count : len(collection)]], purge=purge)
        expected = count_column((row for row in ROWS[:row_count] if row in MATCHES), "status")
        facets = collection.search("printer", facets=["status", "id"]).facets
        assert facets["status"] == expected
        with open_dir(tmp_path / "c/whoosh").searcher() as searcher:
            query = QueryParser("text", searcher.schema).parse("printer")
            assert facets["id"] == count_column(searcher.search(query, limit=None), "id")


def test_selection_by_query_includes_synonyms_as_facets_do(collection):
    synonyms = ["copier => printer"]
    assert len(collection.select(query="copier")) == 0
    assert len(collection.select(query="copier", synonyms=synonyms)) == len(MATCHES)
    facets = collection.search("copier", synonyms=synonyms, facets="status").facets
    assert facets["status"] == count_column(MATCHES, "status")


@pytest.mark.parametrize(
    ("sort", "get_key"),
    [
        ("size", lambda row: int(row["size"] or 1000)),
        ("-size", lambda row: -int(row["size"] or -1)),
        ("status", lambda row: row["status"].lower()),
        ("opened", lambda row: [*map(int, row["opened"].split("."))][::-1]),
    ],
)
def test_sort_orders_all_matches_with_ties_by_score(collection, sort, get_key):
    rows = {row["id"]: row for row in MATCHES}
    ranked_ids = [hit.id for hit in collection.search("printer", k=1000) if hit.id in rows]
    expected = sorted(ranked_ids, key=lambda id_: get_key(rows[id_]))
    assert [hit.id for hit in collection.search("printer", k=1000, sort=sort)] == expected
    assert [hit.id for hit in collection.search("printer", offset=5, sort=sort)] == expected[5:15]


def test_command_prints_facets_and_sorted_hits(collection, cli):
    arguments = "search", collection.directory, "printer", "--facet", "status", "--sort", "-size"
    result = cli(*arguments, "--show", "size", "--json").json()
    assert result["facets"] == {"status": count_column(MATCHES, "status")}
    assert int(result["hits"][0]["columns"]["size"]) == 100
    assert f"{result['facets']['status']['open']}  open" in cli(*arguments).out


def test_hits_convert_to_frame(collection):
    hits = collection.search("printer", k=3, show=["status", "id"])
    frame = hits.to_frame()
    assert frame["id"].to_list() == frame["input_id"].to_list() == [hit.id for hit in hits]
    assert frame["status"].to_list() == [hit.columns["status"] for hit in hits]
    assert collection.search("zzzzzz").to_frame().height == 0


@pytest.mark.parametrize("options", [{"facets": "staus"}, {"sort": "-staus"}])
def test_unknown_column_is_rejected(collection, options):
    with pytest.raises(InputError, match="Did you mean 'status'"):
        collection.search("printer", **options)
