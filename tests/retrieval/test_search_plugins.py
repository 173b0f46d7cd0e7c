"""Synonym files, and expanders and rerankers from plugins."""

import pytest

from textsom import Collection, hookimpl, testing
from textsom.errors import InputError, PluginError
from textsom.protocols import Expansion
from textsom.registry import Registry, default_registry

TEXTS = [
    "The automobiles are rusty.",
    "My car is red.",
    "A virtual private network drops.",
    "A private lesson.",
    "The VPN is slow.",
    "Kubernetes restarts.",
    "k8s",
    "The cat sleeps.",
]


class JargonExpander:
    def __init__(self, word: str = "Automobile", weight: float = 1.0):
        self.word, self.weight = word, weight

    def expand(self, query, corpus):
        return Expansion(words={self.word: self.weight} if "cab" in query.text else {})


class LengthReranker:
    def __init__(self, depth: int = 30, weight: float = 1.0):
        self.depth, self.weight = depth, weight

    def score(self, query, texts):
        return [len(text) for text in texts]


class Plugin:
    @hookimpl
    def textsom_expanders(self):
        return {"jargon": JargonExpander}

    @hookimpl
    def textsom_rerankers(self):
        return {"length": LengthReranker}


@pytest.fixture(autouse=True)
def register_plugin(monkeypatch):
    entries = Registry([Plugin()], installed=False).entries
    for kind in ("expander", "reranker"):
        monkeypatch.setitem(default_registry().entries, kind, entries[kind])


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    rows = [{"id": str(index), "text": text} for index, text in enumerate(TEXTS)]
    directory = tmp_path_factory.mktemp("plugins") / "c"
    return Collection.build(rows, directory, language="en", map=False)


def get_ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("expand", ["jargon", "auto,jargon", "rm3, jargon", JargonExpander()])
def test_expander_finds_document_that_shares_no_word(collection, expand):
    hits = collection.search("cab", expand=expand)
    assert (get_ids(hits), hits.query) == (["0"], "cab")


@pytest.mark.parametrize("key", ["jargon.word", "expander.word", "word"])
def test_expander_takes_settings(collection, key):
    assert collection.search("cab", expand="auto,jargon", set={key: "lessons"})[0].id == "3"


def test_expanders_combine_with_default_ranker(tickets):
    query = "printer shows offline"
    assert tickets.search(query, expand="auto,jargon") == tickets.search(query)
    hits = tickets.search(query, expand="auto,map,rm3")
    assert hits != tickets.search(query)
    assert sum(hits[0].parts.values()) == pytest.approx(hits[0].score, rel=1e-4)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cars", ["1", "0"]),
        ("vpn", ["4", "2"]),
        ("virtual private networks", ["2", "3", "4"]),
        ("k8s", ["6", "5"]),
        ("kubernetes", ["5"]),
    ],
)
def test_synonyms_are_matches(collection, query, expected):
    rules = ["# comment", "car, automobile", "VPN, virtual private network", "k8s => kubernetes"]
    hits = collection.search(query, synonyms=rules, facets="id")
    assert hits[0].id == expected[0]
    assert {*hits.facets["id"]} == {*expected} <= {*get_ids(hits)}


def test_synonym_file_is_read_again_after_change(collection, cli, tmp_path):
    path = tmp_path / "synonyms.txt"
    arguments = "search", collection.directory, "lorry", "--synonyms", path, "--json"
    for text, expected in (("\ufefflorry, car\r\n", "1"), ("lorry => automobile", "0")):
        path.write_text(text, "utf-8")
        assert [hit["id"] for hit in cli(*arguments).json()] == [expected]


def test_reranker_reorders_top_hits_only(tickets):
    options = {"rerank": "length", "set": {"length.depth": 8}}
    original, hits = tickets.search("printer", 20), tickets.search("printer", 20, **options)
    expected = sorted(original[:8], key=lambda hit: -len(hit.title + hit.text))
    assert get_ids(hits) == get_ids(expected + original[8:]) != get_ids(original)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert sum(hits[0].parts.values()) == pytest.approx(hits[0].score, rel=1e-4)
    assert tickets.search_many(["printer"], 3, **options) == [hits[:3]]
    assert get_ids(tickets.search("printer", 20, rerank=LengthReranker(weight=0))) == get_ids(
        original
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": {"jargon.word": "x"}}, "search setting"),
        ({"expand": "jargon", "set": {"jargon.wrod": "x"}}, "Did you mean 'jargon.word'"),
        ({"expand": "jargon", "set": {"jargon.weight": "x"}}, "jargon.weight cannot be 'x'"),
        ({"expand": "auto,jargon", "syntax": True}, "requires model='bm25'"),
        ({"rerank": "lenght"}, "Did you mean 'length'"),
        ({"rerank": "length", "set": {"depth": 0}}, "length.depth must be"),
        ({"synonyms": ["a, b", "car"]}, "line 2: expected 'a, b'"),
        ({"synonyms": "absent.txt"}, "no synonym file"),
    ],
)
def test_invalid_option_is_rejected(collection, options, message):
    with pytest.raises(InputError, match=message):
        collection.search("car", **options)


def test_faulty_reranker_fails_search_and_conformance_check(collection):
    class ShortReranker:
        def score(self, query, texts):
            return [1.0]

    class BatchDependentReranker:
        def score(self, query, texts):
            return range(len(texts))

    testing.check_reranker(LengthReranker)
    with pytest.raises(PluginError, match="one finite score for each of 2 texts"):
        collection.search("private", rerank=ShortReranker())
    for reranker, message in ((ShortReranker, "finite"), (BatchDependentReranker, "any batch")):
        with pytest.raises(AssertionError, match=message):
            testing.check_reranker(reranker)
