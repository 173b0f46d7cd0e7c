"""Similar documents, and sets of near-duplicates."""

import random
from itertools import combinations

import pytest

from textsom.errors import InputError


def test_similar_by_id_excludes_query_document(tickets, ticket_rows):
    keys = list(ticket_rows)[:30]
    for key, hits in zip(keys, tickets.similar_many(keys, 5, jobs=2), strict=True):
        assert hits == tickets.similar(id=key, k=5)
        assert key not in [hit.id for hit in hits]
        assert ticket_rows[hits[0].id]["product"] == ticket_rows[key]["product"]
        assert all(0 < hit.score <= 1 for hit in hits)


def test_similar_by_text_matches_similar_by_id(tickets, ticket_rows):
    row = ticket_rows["T-1"]
    first, *rest = tickets.similar(text=f"{row['title']}\n{row['description']}", k=6)
    assert (first.id, first.score) == ("T-1", pytest.approx(1))
    by_id = tickets.similar(id="T-1", k=5)
    assert [hit.score for hit in rest] == pytest.approx([hit.score for hit in by_id], abs=1e-5)


def test_shared_term_contributions_sum_to_score(build):
    collection = build(
        ["printer jams on 7 labels", "7 labels jammed today", "printer offline", "mail"]
    )
    hit = collection.similar("0")[0]
    assert (hit.id, set(hit.terms)) == ("1", {"labels", "jammed", "7"})
    assert list(hit.terms)[-1] == "7"
    assert sum(hit.terms.values()) == pytest.approx(hit.score, abs=1e-5)


def test_similar_applies_filter_and_shows_columns(tickets, ticket_rows):
    hits = tickets.similar(text="paper jams in my printer", where="status=solved", show="solution")
    assert len(hits) == 10
    for hit in hits:
        assert ticket_rows[hit.id]["status"] == "solved"
        assert hit.columns["solution"] == ticket_rows[hit.id]["solution"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"text": ""}, "The text has no usable words"),
        ({"text": "of the"}, "The text has no usable words"),
        ({"text": "xylophone"}, "No document contains 'xylophone'"),
        ({"id": "2"}, "The document has no usable words"),
        ({"id": "1"}, "No other document shares a word"),
    ],
)
def test_empty_result_has_reason(build, arguments, reason):
    hits = build(["red apple", "green pear", "", "red plum"]).similar(**arguments)
    assert hits == []
    assert reason in hits.reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "an id or a text"), ({"id": "T-1", "text": "x"}, "not both"), ({"id": "T-0"}, "'T-0'")],
)
def test_invalid_arguments_are_named_in_error(tickets, arguments, message):
    with pytest.raises(InputError, match=message):
        tickets.similar(**arguments)


def test_duplicates_match_exhaustive_pairwise_comparison(build):
    rng, vocabulary, texts = random.Random(0), [f"w{n}x" for n in range(2000)], []
    for _ in range(150):
        words = rng.sample(vocabulary, 40)
        texts += [words[: rng.randint(37, 40)] for _ in range(rng.choice([1, 1, 2, 4]))]
    sets = build([" ".join(words) for words in texts], map=False).duplicates(0.8)

    def compute_jaccard(a, b):
        first, second = set(texts[int(a)]), set(texts[int(b)])
        return len(first & second) / len(first | second)

    all_pairs = combinations(sorted(map(str, range(len(texts)))), 2)
    expected = {pair for pair in all_pairs if compute_jaccard(*pair) >= 0.8}
    assert {
        pair for duplicate_set in sets for pair in combinations(duplicate_set.ids, 2)
    } == expected
    assert [len(duplicate_set.ids) for duplicate_set in sets] == sorted(
        (len(s.ids) for s in sets), reverse=True
    )
    for duplicate_set in sets:
        assert duplicate_set.similarities == [
            compute_jaccard(duplicate_set.ids[0], id_) for id_ in duplicate_set.ids
        ]


def test_negated_and_empty_texts_are_not_duplicates(build):
    collection = build(["I like school", "i like SCHOOL!", "I do not like school", "", ""])
    assert [duplicate_set.ids for duplicate_set in collection.duplicates()] == [["0", "1"]]
    with pytest.raises(InputError, match="threshold"):
        collection.duplicates(0.1)


def test_similar_compares_parts_of_words(build):
    texts = ["SocketTimeoutException in colour printer", "socket timeout", "mail", "color printer"]
    collection = build(texts)
    hits = {hit.id: hit for hit in collection.similar("0")}
    assert {key: set(hit.terms) for key, hit in hits.items()} == {
        "1": {"socket", "timeout"},
        "3": {"color", "printer"},
    }
    assert sum(hits["1"].terms.values()) == pytest.approx(hits["1"].score, abs=1e-5)
    scores = {hit.id: hit.score for hit in collection.similar(text=texts[0])}
    expected = {"0": 1} | {key: hit.score for key, hit in hits.items()}
    assert scores == pytest.approx(expected, abs=1e-5)
