"""Boolean queries in Whoosh's syntax, against a brute-force oracle."""

import random
from fnmatch import fnmatchcase
from functools import cache
from itertools import product

import pytest

from textsom.index.boolean import MAX_MATCHED_TERMS
from textsom.index.query_parser import QuerySyntaxError

WORDS = ["".join(letters) for letters in product("bdk", "ao", "mnp")] + ["the", "of"]
"""Words that stemming does not change, many at edit distance 1. Two are stop words."""
OPERATORS = {
    " AND ": set.__and__,
    " ": set.__and__,
    " OR ": set.__or__,
    " ANDNOT ": set.__sub__,
    " REQUIRE ": set.__and__,
    " ANDMAYBE ": lambda first, _: first,
}


@cache
def compute_edit_distance(a, b):
    if not a or not b:
        return len(a + b)
    costs = [
        compute_edit_distance(a[1:], b) + 1,
        compute_edit_distance(a, b[1:]) + 1,
        compute_edit_distance(a[1:], b[1:]) + (a[0] != b[0]),
    ]
    return min(*costs, compute_edit_distance(a[2:], b[2:]) + 1 if a[:2] == b[1::-1] else 9)


def has_phrase(words, phrase, slop):
    ends = {position for position, word in enumerate(words) if word == phrase[0]}
    for phrase_word in phrase[1:]:
        ends = {
            position
            for position, w in enumerate(words)
            if w == phrase_word and ends & {*range(position - slop, position)}
        }
    return bool(ends)


def generate_leaf(rng):
    """Return a clause and the equivalent predicate on a list of words."""
    word, kind = rng.choice([*WORDS, "zzz"]), rng.randrange(5)
    if kind == 0:
        phrase, slop = rng.choices(WORDS, k=rng.choice([2, 2, 3])), rng.randint(1, 4)
        return f'"{" ".join(phrase)}"~{slop}', lambda words: has_phrase(words, phrase, slop)
    if kind == 1:
        pattern = rng.choice([f"{word[:2]}*", f"*{word[1:]}", f"{word[0]}?{word[-1]}"])
        return pattern, lambda words: any(fnmatchcase(w, pattern) for w in words)
    if kind == 2:
        misspelling, max_edits = "".join(rng.sample(word, len(word))), rng.randint(1, 2)
        return f"{misspelling}~{max_edits}", lambda words: any(
            compute_edit_distance(w, misspelling) <= max_edits for w in words
        )
    return rng.choice([word, word.upper(), f"{word}^2.5"]), lambda words: word in words


def generate_query(rng, documents, depth):
    """Return a query and the ids that match it."""
    if depth == 0 or rng.random() < 0.2:
        (text, predicate), field = generate_leaf(rng), rng.choice(["", "", "text:", "title:"])
        field_count = 1 if field == "title:" else 2
        return field + text, {
            id_ for id_, fields in documents.items() if any(map(predicate, fields[:field_count]))
        }
    text, matching = generate_query(rng, documents, depth - 1)
    if rng.random() < 0.2:
        return f"NOT ({text})", documents.keys() - matching
    other_text, other_matching = generate_query(rng, documents, depth - 1)
    operator = rng.choice(list(OPERATORS))
    return f"({text}){operator}({other_text})", OPERATORS[operator](matching, other_matching)


@pytest.fixture(scope="module")
def corpus(build_segmented):
    """Two segments with deletions, and the title and text words of each live document."""
    rng = random.Random(0)
    documents = {
        f"d{n}": [rng.choices(WORDS, k=rng.randint(0, size)) for size in (3, 10)]
        for n in range(200)
    }
    rows = [{"id": i, "title": " ".join(a), "text": " ".join(b)} for i, (a, b) in documents.items()]
    removed_ids = rng.sample(sorted(documents), 20)
    collection = build_segmented(rows, 100, removed_ids)
    return collection, {id_: fields for id_, fields in documents.items() if id_ not in removed_ids}


def search_ids(collection, query):
    return {hit.id for hit in collection.search(query, 1000, syntax=True)}


def test_generated_queries_agree_with_brute_force(corpus, full):
    (collection, documents), rng, nontrivial_count = corpus, random.Random(1), 0
    count = 5000 if full else 400
    for _ in range(count):
        query, expected = generate_query(rng, documents, 3)
        assert search_ids(collection, query) == expected, query
        nontrivial_count += 0 < len(expected) < len(documents)
    assert nontrivial_count > count / 2


@pytest.mark.parametrize(
    ("query", "bracketed"),
    [
        ("bam OR dam AND kam", "bam OR (dam AND kam)"),
        ("NOT bam AND dam", "(NOT bam) AND dam"),
        ("bam dam OR kam", "bam AND (dam OR kam)"),
        ("NOT NOT bam", "bam"),
        ("title:(bam OR dam)", "title:bam OR title:dam"),
        ("*:* ANDNOT bam", "NOT bam"),
        ("“bam dam”", '"bam dam"~1'),
    ],
)
def test_operator_precedence_matches_bracketed_query(corpus, query, bracketed):
    assert search_ids(corpus[0], query) == search_ids(corpus[0], bracketed) != set()


def test_id_field_supports_wildcards(corpus):
    collection, documents = corpus
    assert search_ids(collection, "id:d1?") == {id_ for id_ in documents if fnmatchcase(id_, "d1?")}


def test_matches_are_ranked_by_bm25_and_wildcards_match_surface_forms(tickets):
    hits = tickets.search("printers AND NOT toner", 300, syntax=True)
    assert hits
    assert not any("toner" in (hit.title + hit.text).lower() for hit in hits)
    plain_result = [hit.id for hit in tickets.search("printer", 300, expand="none")]
    assert [hit.id for hit in hits] == [
        id_ for id_ in plain_result if id_ in {hit.id for hit in hits}
    ]
    assert (
        search_ids(tickets, "batterie*")
        <= search_ids(tickets, "battery*")
        == search_ids(tickets, "battery")
    )


@pytest.mark.parametrize(
    ("before", "after", "problem"),
    [
        ("bam ", "(dam", "never closed"),
        ("bam", ") dam", "unmatched closing bracket"),
        ("bam ", '"dam kam', "never closed"),
        ("bam ", "AND", "needs a word"),
        ("", "NOT AND x", "needs a word"),
        ("", "OR bam", "before it"),
        ("bam ", "url:x", "no field named 'url'"),
        ("bam", "^x", "needs a number"),
        ("bam", "~9", "up to 3 edits"),
        ("bam ", "-dam", "Write NOT"),
        ("bam ", '-"dam kam"', "Write NOT"),
        ("bam ", "[a TO b]", "--where"),
        ("(" * 51, "(" * 5000, "nest 50 deep"),
        ("b* " * 200, "b*", "limit is 200"),
    ],
    ids=lambda text: text[:20],
)
def test_syntax_error_reports_position(corpus, before, after, problem):
    with pytest.raises(QuerySyntaxError, match=problem) as caught:
        corpus[0].search(before + after, syntax=True)
    assert caught.value.position == len(before)
    *_, excerpt, pointer = str(caught.value).splitlines()
    assert excerpt[pointer.index("^")] == after[0]


def test_wildcard_over_term_limit_is_rejected(build):
    collection = build([" ".join(f"w{n}x" for n in range(MAX_MATCHED_TERMS + 1))], map=False)
    assert search_ids(collection, "w12*") == {"0"}
    with pytest.raises(QuerySyntaxError, match="more specific pattern"):
        collection.search("w*", syntax=True)


def test_phrases_over_scan_limit_are_rejected(corpus, monkeypatch):
    monkeypatch.setattr("textsom.index.boolean.MAX_PHRASE_WORDS", 0)
    assert search_ids(corpus[0], '"the of"')
    with pytest.raises(QuerySyntaxError, match="token scan limit"):
        corpus[0].search('"the of" ' * 200, syntax=True)


def test_search_many_error_names_invalid_query(corpus):
    with pytest.raises(QuerySyntaxError, match=r"^The query 'dam \(' cannot be run. At char"):
        corpus[0].search_many(["bam", "dam ("], syntax=True)


def test_random_strings_run_or_raise_syntax_error(corpus, full):
    rng, valid_count = random.Random(2), 0
    fragments = [
        *'()"“*?~^:[]{}\\/-.,0 1\n\0ä打\ud800',
        *"     ",
        "AND",
        "OR",
        "NOT",
        "TO",
        "ANDNOT",
    ]
    fragments += ["title:", "id:", "*:*", "^0", "~2", *WORDS[:6], "the"]
    count = 30_000 if full else 3000
    for _ in range(count):
        query = "".join(rng.choices(fragments, k=rng.randint(0, 8)))
        plain_result = corpus[0].search(query, 1)
        assert bool(plain_result) != bool(plain_result.reason)
        try:
            hits = corpus[0].search(query, 1, syntax=True)
        except QuerySyntaxError as error:
            assert 0 <= error.position < len(query)
        else:
            assert bool(hits) != bool(hits.reason)
            valid_count += 1
    assert valid_count > count / 5
