"""`Collection.search`: expansion, explanations, filters, pagination and edge-case input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textsom.errors import InputError, LimitError, PluginError
from textsom.protocols import Expansion
from textsom.retrieval.expanders import RM3Expander, RocchioExpander
from textsom.retrieval.queries import MAX_QUERY_LENGTH

RANKINGS = [
    {},
    {"model": "tfidf"},
    *({"expand": name} for name in ("none", "rocchio", "rm3", "map", "words", "rocchio,map")),
]
CODES = ["W-2", "C++", "R&D", "ORA-00942", "0x80070005", "v2.1.3"]
TRACE = """Traceback (most recent call last):
  File "spool.py", line 12, in <module>
    queue[0].send(**kwargs)
KeyError: 'tray' (NOT FOUND"""


def get_ids(hits):
    return [hit.id for hit in hits]


@pytest.mark.parametrize("options", RANKINGS, ids=str)
def test_score_parts_sum_to_score_in_every_ranking(tickets, ticket_rows, options):
    hits = tickets.search("printer shows offline", **options)
    assert [ticket_rows[hit.id]["product"] for hit in hits] == ["printer"] * 10
    assert hits == sorted(hits, key=lambda hit: (-hit.score, hit.id))
    for hit in hits:
        assert sum(hit.parts.values()) == pytest.approx(hit.score, rel=1e-4)
        term_score = hit.parts.get("words", 0) + hit.parts.get("added words", 0)
        assert sum(hit.terms.values()) == pytest.approx(term_score, rel=1e-4)


@pytest.mark.parametrize("expand", ["auto", "rocchio", "rm3", "map"])
def test_expansion_retrieves_documents_without_query_terms(tickets, ticket_rows, expand):
    lexical_ids = get_ids(tickets.search("toner cartridge", 300, expand="none"))
    hits = tickets.search("toner cartridge", len(lexical_ids) + 5, expand=expand)
    expansion_hits = [hit for hit in hits if hit.id not in lexical_ids]
    assert [ticket_rows[hit.id]["product"] for hit in expansion_hits] == ["printer"] * 5
    assert all("words" not in hit.parts or expand != "map" for hit in expansion_hits)


def test_explanation_lists_terms_and_nodes(tickets):
    hits = tickets.search("The printers jammed yesterday")
    explanation = hits.explanation
    assert [term.word for term in explanation.terms] == ["printers", "jammed", "yesterday"]
    assert "paper" in [term.word.lower() for term in explanation.added]
    assert max(explanation.nodes.values()) == 1
    assert {hit.node for hit in hits if "map" in hit.parts} <= explanation.nodes.keys()
    assert hits[0].node in explanation.nodes


def test_without_excludes_expansion_term(tickets):
    hits = tickets.search("printers jammed yesterday", without=["Papers"])
    assert "paper" not in [term.term for term in hits.explanation.added]


def test_word_expander_adds_neighbours(tickets):
    added = tickets.search("toner battery mailbox password", expand="words").explanation.added
    assert added
    assert all(0 < term.weight <= 0.3 for term in added)


@pytest.mark.parametrize("expand", ["auto", "none"])
def test_explicit_feedback_promotes_relevant_and_excludes_non_relevant(
    tickets, ticket_rows, expand
):
    baseline_hits = tickets.search("expired", 300, expand="none")
    for product in ("vpn", "account"):
        relevant_id = next(
            hit.id for hit in baseline_hits if ticket_rows[hit.id]["product"] == product
        )
        non_relevant_id = next(
            hit.id for hit in baseline_hits if ticket_rows[hit.id]["product"] != product
        )
        hits = tickets.search(
            "expired", 5, expand=expand, relevant=[relevant_id], not_relevant=[non_relevant_id]
        )
        assert {ticket_rows[hit.id]["product"] for hit in hits} == {product}
        assert non_relevant_id not in get_ids(
            tickets.search("expired", 300, not_relevant=[non_relevant_id])
        )
    assert tickets.search("", relevant=[relevant_id], expand=expand)[0].id == relevant_id


@pytest.mark.parametrize("options", RANKINGS[:3], ids=str)
def test_concatenated_pages_equal_full_ranking(tickets, options):
    all_hits = tickets.search("network password problem", 90, **options)
    pages = [
        tickets.search("network password problem", 9, offset=o, **options) for o in range(0, 90, 9)
    ]
    assert [hit for page in pages for hit in page] == all_hits
    assert "The hits end at" in tickets.search("password", offset=1000, **options).reason


def test_filters_accept_values_and_ranges(tickets, ticket_rows):
    where = ["status=solved", "opened=2026-02-01..2026-05-31"]
    hits = tickets.search("printer", 300, expand="none", where=where, show=["solution"])
    matching_ids = {
        key
        for key, row in ticket_rows.items()
        if row["status"] == "solved" and "2026-02" <= row["opened"] < "2026-06"
    }
    assert hits
    assert hits == [
        hit for hit in tickets.search("printer", 300, expand="none") if hit.id in matching_ids
    ]
    assert all(hit.columns == {"solution": ticket_rows[hit.id]["solution"]} for hit in hits)
    assert set(get_ids(tickets.search("printer jam tray", 300, where=where))) <= matching_ids
    assert tickets.search("printer", where="opened<2000").reason == "No document passes the filter."


def test_snippet_spans_cover_matching_words(build):
    filler = "Nothing of note happened here. " * 2000
    snippet = (
        build([f"{filler}Both printers jammed. {filler}", "other"]).search("jam printer")[0].snippet
    )
    assert [snippet.text[start:end] for start, end in snippet.spans] == ["printers", "jammed"]
    assert len(snippet.text) <= 202


def test_suggestion_corrects_unknown_words(tickets):
    assert tickets.search("pritner ofline, again").suggestion == "printer offline, again"
    assert tickets.search("printer offline").suggestion is None
    assert tickets.search("zzzzqqqq").suggestion is None
    assert tickets.search("w2 form").suggestion == "w-2 form"
    assert tickets.search("q2").suggestion is None


@pytest.mark.parametrize("texts", [["red apple"], ["red apple", "green pear"], ["red apple"] * 10])
def test_tiny_collection_returns_only_matching_documents(build, texts):
    collection, match_count = build(texts), texts.count("red apple")
    for options in RANKINGS[:6]:
        hits = collection.search("apple", 20, **options)
        assert len(hits) == match_count
        assert all(hit.score > 0 for hit in hits)
    assert len(collection.similar("0", 20)) == match_count - 1


def test_search_before_and_after_removing_all_documents(build):
    collection = build(["red apple", "green pear", "", "the and", "blue plum"])
    assert get_ids(collection.search("pear")) == ["1"]
    assert get_ids(collection.search("the and")) == ["3"]
    collection.remove(map(str, range(5)))
    for hits in (collection.search("pear"), collection.similar(text="pear")):
        assert (hits, hits.reason) == ([], "The collection has no documents.")


@pytest.mark.parametrize("options", RANKINGS, ids=str)
@pytest.mark.parametrize(
    ("query", "reason"), [("", "no words"), (" ... ", "no words"), ("xylophone", "'xylophone'")]
)
def test_empty_result_has_reason(tickets, options, query, reason):
    hits = tickets.search(query, **options)
    assert hits == []
    assert reason in hits.reason
    assert hits.explanation.nodes == {}


def test_rare_code_ranks_exact_match_first(build, ticket_rows):
    descriptions = [row["description"] for row in ticket_rows.values()]
    near_misses = ["W 2 and w2", "C and C#", "R and D", "ORA-00943 ORA ORA", "0x80070006", "v2.1.4"]
    code_texts = [
        f"{descriptions[index]} The screen says {code}." for index, code in enumerate(CODES)
    ]
    collection = build([*code_texts, *near_misses * 3, *descriptions])
    for index, code in enumerate(CODES):
        for query in (code, code.lower(), f"problem with {code} on screen"):
            for options in RANKINGS:
                if "model" not in options or query == code:
                    assert collection.search(query, **options)[0].id == str(index), (query, options)
    assert "rare code" in collection.search("ORA-00942 error").explanation.note


@pytest.mark.parametrize("query", ["NOT OR foobar", '22" BX', "url: something", "**kwargs", TRACE])
def test_query_syntax_is_plain_text_by_default(build, query):
    collection = build([f"The user wrote {query} here", "A printer is offline", "Mail is slow"])
    assert get_ids(collection.search(query)) == ["0"]
    assert get_ids(collection.similar(text=query)) == ["0"]


def test_arbitrary_text_returns_hits_or_reason(tickets, full):
    fragments = st.sampled_from(
        ["printer", "the", "W-2", " ", "\0", "\ud800", "İ", "打印机", "\u0301"]
    )

    @settings(max_examples=2000 if full else 150)
    @given(st.lists(fragments | st.text(max_size=5), max_size=8).map("".join))
    def check_query(text):
        for hits in (tickets.search(text, 2), tickets.similar(text=text, k=2)):
            assert bool(hits) != bool(hits.to_dict(explain=True)["reason"])
            assert all(0 < hit.score < np.inf for hit in hits)

    check_query()


def test_long_query_runs_and_query_over_limit_is_rejected(build, generate_texts):
    collection = build(generate_texts(300, 0), map=False)
    query = " ".join(f"w{n}x" for n in range(5000))
    assert len(collection.search(query)) == 10
    assert len(collection.search(query.replace(" ", " OR "), syntax=True)) == 10
    with pytest.raises(LimitError, match="the limit is 200,000"):
        collection.search("w " * MAX_QUERY_LENGTH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be an integer"),
        ({"offset": -1}, "offset must be"),
        ({"expand": "rochio"}, "Did you mean 'rocchio'"),
        ({"model": "lsi"}, "no model named"),
        ({"expand": "auto", "syntax": True}, "requires model='bm25'"),
        ({"relevant": ["T-0"]}, "No document has the id 'T-0'"),
        ({"relevant": ["T-1"], "not_relevant": ["T-1"]}, "cannot be both"),
        ({"show": ["colour"]}, "colour"),
    ],
)
def test_invalid_option_is_named_in_error(tickets, options, message):
    with pytest.raises(InputError, match=message):
        tickets.search("printer", **options)


def test_expanders_validate_settings_and_require_maps(build):
    for create_expander in (lambda: RocchioExpander(terms=0), lambda: RM3Expander(query_share=0)):
        with pytest.raises(InputError, match="must be"):
            create_expander()
    collection = build(["red apple", "green pear"], map=False)
    for name in ("map", "words"):
        with pytest.raises(InputError, match="textsom refit"):
            collection.search("apple", expand=name)


class FixedExpander:
    def __init__(self, expansion):
        self.expansion = expansion

    def expand(self, query, corpus):
        return self.expansion


def test_custom_expander_output_is_applied_and_validated(tickets):
    hits = tickets.search(
        "toner", 300, expand=FixedExpander(Expansion({"mailbox": 1.0, "unheard": 1.0}))
    )
    assert hits == tickets.search("toner mailbox", 300, expand="none")
    for invalid_expansion in (None, Expansion({"mailbox": np.nan}), Expansion(nodes={10**6: 1.0})):
        with pytest.raises(PluginError, match="Fixed"):
            tickets.search("toner", expand=FixedExpander(invalid_expansion))
