"""Free-text queries: phrases, prefixes, exact matches, corrections and completions."""

import fnmatch
import pickle
from random import Random

import pytest
from rapidfuzz.distance import OSA

from textsom import Collection
from textsom.index.fuzzy_matching import FuzzyMatcher

TEXTS = {
    "jam": "A paper jam stopped the big machine in the hall on the second floor this morning.",
    "apart": "Jam on paper, paper with jam.",
    "tray": "The tray has a paper jam.",
    "auth": "Authentication fails.",
    "author": "The authors agree.",
    "url": "After many other steps we opened https://example.org/help/reset and nothing changed.",
    "parts": "Help: reset example.org. Reset help for https example.org.",
    "docs/setup.md": "Installation steps.",
    "mention": "The docs cover setup.md and setup.",
    "peer": "The log of the nightly backup job says connection reset by peer and then it stops.",
    "shuffled": "Peer connection reset. Reset the peer connection.",
}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    rows = [{"id": id_, "text": text} for id_, text in TEXTS.items()]
    directory = tmp_path_factory.mktemp("typed") / "c"
    return Collection.build(rows, directory, language="en", map=False, segment_size=4)


def get_ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("query", ['"paper jam" tray', "tray “paper jams”", "”paper jam” tray"])
@pytest.mark.parametrize("expand", ["auto", "none"])
def test_quoted_phrase_is_required(collection, query, expand):
    hits = collection.search(query, expand=expand)
    assert (get_ids(hits), hits.notes) == (["tray", "jam"], [])
    assert len(collection.select(query=query)) == 2


def test_absent_phrase_falls_back_to_its_words(collection):
    hits = collection.search('"tray paper"')
    assert hits == collection.search("tray paper") != []
    assert "No document contains the phrase 'tray paper'" in hits.notes[0]
    hits = collection.search('"paper jam"', where="id=apart")
    assert get_ids(hits) == ["apart"]
    assert "passes the filter" in hits.notes[0]


def test_trailing_asterisk_is_prefix_of_words_not_only_of_stems(collection):
    assert {*get_ids(collection.search("AUTH*", expand="none"))} == {"auth", "author"}
    hits = collection.search("authenticati*")
    assert (hits[0].id, hits.suggestion, hits.notes) == ("auth", None, [])
    hits = collection.search("trays*")
    assert hits[0].id == "tray"
    assert "No word starts with 'trays'" in hits.notes[0]


@pytest.mark.parametrize(
    "query", ['paper "jam', '"" "..." jam', "**jam** * a*", 'jam\n  File "tray"', 'jam x="tray"']
)
def test_other_punctuation_is_not_an_operator(collection, query):
    hits = collection.search(query, expand="none")
    assert {"jam", "apart", "tray"} <= {*get_ids(hits)}
    assert hits.notes == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("connection reset by peer", "peer"),
        ("paper jam", "tray"),
        ("https://example.org/help/reset", "url"),
        ("docs/setup.md", "docs/setup.md"),
    ],
)
def test_exact_phrase_address_or_id_ranks_first(collection, query, expected):
    assert collection.search(query, expand="none")[0].id != expected or "/" in query
    hits = collection.search(query)
    assert hits[0].id == expected
    assert sum(hits[0].parts.values()) == pytest.approx(hits[0].score, rel=1e-4)


def test_exact_phrase_ranks_first_from_below_rescored_hits(build):
    texts = [f"Peer connection reset w{n}x." for n in range(100)]
    hits = build([*texts, TEXTS["peer"], *"bcdefg" * 9], map=False).search(
        "connection reset by peer"
    )
    assert hits[0].id == "100"
    assert sum(hits[0].parts.values()) == pytest.approx(hits[0].score, rel=1e-4)


def test_query_of_unknown_words_is_corrected(collection, cli):
    hits = collection.search("papre trey")
    assert hits == collection.search("paper tray") == collection.search_many(["papre trey"])[0]
    assert pickle.loads(pickle.dumps(hits)).query == hits.suggestion == "paper tray"
    assert (
        "'paper tray' was searched instead" in cli("search", collection.directory, "papre trey").err
    )
    assert collection.search("papre tray").query == "papre tray"
    assert len(collection.select(query="papre")) == 0


def test_completions_are_common_content_words_of_live_documents(build):
    texts = ["The Printer", "printers", "a printer", "prices", "the private theory", "Äänet"]
    collection = build(texts, map=False)
    collection.remove(["4"])
    assert collection.complete_word("PRI") == ["printer", "prices"]
    assert collection.complete_word("pri", 1) == ["printer"]
    assert collection.complete_word("ää") == ["äänet"]
    assert collection.complete_word("th") == collection.complete_word("*") == []


def test_vocabulary_filters_agree_with_exhaustive_comparison(build):
    random = Random(0)
    words = ["".join(random.choices("bqxäж", k=random.randint(1, 6))) for _ in range(400)]
    index = build([" ".join(words), words[0].upper()], map=False).snapshot.index
    matcher = FuzzyMatcher(index)
    for word in words[:30]:
        for max_edits in (1, 2):
            actual = {match.spelling for match in matcher.find_similar_words(word, max_edits)}
            assert actual == {w for w in words if OSA.distance(w, word) <= max_edits}
        for pattern in (f"{word[:2]}*", f"*{word[:2]}?", f"?{word[1:]}"):
            actual = {spelling for spelling, _ in matcher.find_wildcard_words(pattern)}
            assert actual == {*fnmatch.filter(words, pattern)}
