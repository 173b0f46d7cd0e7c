"""Passages: splitting, ranking, highlighting from the token stream, and updates."""

import json
import pickle
import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from whoosh.index import open_dir

from tests.sources.document_builders import write_pdf
from textsom import Collection
from textsom.cli.search import search_documents
from textsom.index.lexicon import Lexicon
from textsom.index.passages import PassageIndex
from textsom.protocols import MaskedSpan
from textsom.retrieval.highlighting import Highlighter, HighlighterFactory
from textsom.text.passages import PARAMETERS, split_passages


def create_filler(seed, word_count):
    generator = random.Random(seed)
    words = ("".join(generator.choices("bdgkp", k=4)) + "o" for _ in range(word_count))
    return " ".join(words) + "."


def create_manual(seed, **sections):
    """Return Markdown with five sections of filler, then `sections` under one parent."""
    parts = [f"## Part {n}\n\n{create_filler(10 * seed + n, 250)}" for n in range(5)]
    parts += ["## Appendix", *(f"### {name}\n\n{text}" for name, text in sections.items())]
    return "\n\n".join(parts)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("manuals")
    manuals = {
        "office": {"Toner": "Shake the toner cartridge gently.", "Waste": "Recycle old toner."},
        # As a whole, this manual has both words more often than the one that answers.
        "scattered": {
            "A": "Toner, toner.",
            "B": "Cartridge, cartridge.",
            "C": "Toner.",
            "D": "Ink",
        },
        "travel": {"Hotels": "Book hotels through the portal."},
    }
    for seed, (name, sections) in enumerate(manuals.items()):
        (directory / f"{name}.md").write_text(create_manual(seed, **sections))
    write_pdf(directory / "badge.pdf", [["Welcome."], [("Badges", 16), "Report a lost badge."]])
    (directory / "note.txt").write_text("Parking is free.")
    return directory


@pytest.fixture(scope="module")
def manuals(directory, tmp_path_factory):
    return Collection.build(directory, tmp_path_factory.mktemp("index") / "c", map=False)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["# A\n", "## B\n", "\f", "\n", " ", "x. ", "word " * 170])))
def test_passages_cover_all_text_within_the_length_limit(parts):
    text = "".join(parts)
    spans = split_passages(text)
    assert "".join("".join(text[s.start : s.end] for s in spans).split()) == "".join(text.split())
    assert all(first.end <= second.start for first, second in pairwise(spans))
    assert all(span.end - span.start <= PARAMETERS.max_length for span in spans)


def test_comment_in_code_is_not_a_heading():
    text = "Run this:\n# as root\nmake"
    assert len(split_passages(text)) == 2
    assert len(split_passages(text, [MaskedSpan(10, len(text), "code")])) == 1


@pytest.mark.parametrize("options", [{}, {"expand": "none"}, {"syntax": True}, {"passages": True}])
def test_hit_has_its_best_passage(manuals, options):
    hit = manuals.search("shake cartridge", **options)[0]
    passage = hit.passage
    assert (hit.id, passage.heading, passage.page) == ("office.md", "Appendix > Toner", None)
    assert passage.text == hit.text[passage.start : passage.end]
    assert hit.snippet.text == "Appendix Toner Shake the toner cartridge gently."
    assert [hit.snippet.text[a:b] for a, b in hit.snippet.spans] == ["Shake", "cartridge"]
    assert sum(hit.parts.values()) == pytest.approx(hit.score, rel=1e-4)
    assert pickle.loads(pickle.dumps(hit)).passage == passage


def test_long_documents_rank_by_their_best_passage(manuals):
    assert manuals.search("toner cartridge", expand="none")[0].id == "scattered.md"
    hits = manuals.search("toner cartridge")
    assert hits[0].id == "office.md" and len({hit.id for hit in hits}) == len(hits)
    assert manuals.search_many(["toner cartridge"]) == [hits]
    assert manuals.search("toner cartridge", 1, offset=1) == hits[1:2]


def test_passages_option_repeats_documents_and_obeys_filters(manuals):
    options = {"passages": True, "expand": "none"}
    hits = manuals.search("toner", where="id=office.md", facets=["id"], **options)
    assert [hit.passage.heading for hit in hits] == ["Appendix > Toner", "Appendix > Waste"]
    assert hits.to_frame().select("passage_text", "passage_heading").rows() == [
        (hit.passage.text, hit.passage.heading) for hit in hits
    ]
    assert hits.facets == {"id": {"office.md": 1}}
    [hit] = manuals.search('"old toner"', passages=True)
    assert hit.passage.heading == "Appendix > Waste"
    assert manuals.search("toner", sort="-id", **options)[0].id == "scattered.md"
    assert manuals.search("toner", relevant=["travel.md"], not_relevant=["office.md"])


def test_command_prints_heading_and_page(manuals, capsys):
    search_documents(manuals.directory, ["lost badge"], k=1, passages=True, as_json=True)
    assert json.loads(capsys.readouterr().out)[0]["passage"] == {
        "text": "# Badges\n\nReport a lost badge.",
        "heading": "Badges",
        "page": 2,
        "start": 11,
        "end": 41,
    }
    search_documents(manuals.directory, ["lost badge"], k=1)
    assert "Page 2: Badges" in capsys.readouterr().out


def test_short_document_is_one_passage(manuals):
    passage = manuals.search("parking")[0].passage
    assert (passage.text, passage.heading, passage.start) == ("Parking is free.", None, 0)


def test_similar_sees_the_end_of_a_long_document(manuals):
    hit = manuals.similar(text="hotels portal")[0]
    assert (hit.id, hit.passage.heading) == ("travel.md", "Appendix > Hotels")


def test_passage_tokens_are_those_of_its_text_and_context(manuals):
    snapshot = manuals.snapshot
    assert "passages" in snapshot.index.segments[0].arrays
    index = PassageIndex(snapshot.index, snapshot.analyzer, with_vectors=False)
    docs = np.arange(index.size)
    stream = index.get_stream(docs)
    for doc, text in zip(docs, index.get_texts(docs), strict=True):
        words = [
            stream.words[i] for i in stream.tokens[stream.starts[doc] : stream.starts[doc + 1]]
        ]
        expected = [word.word for word in snapshot.analyzer.analyze_words(text)]
        assert set(expected) <= set(words) <= {*expected, "Appendix"}


def test_updated_collection_ranks_as_a_fresh_build(manuals, directory, tmp_path):
    (tmp_path / "secret.md").write_text(create_manual(7, Zebra="The zebra ate toner."))
    collection = Collection.build(directory, tmp_path / "c", map=False, segment_size=2)
    collection.add(tmp_path / "secret.md")
    [hit] = collection.search("zebra", 1)
    assert hit.passage.heading == "Appendix > Zebra"

    with open_dir(str(collection.directory / "whoosh")).searcher() as searcher:
        assert [fields["id"] for fields in searcher.documents(text="zebra")] == [hit.id]

    def describe_hits(source):
        hits = source.search("toner cartridge", passages=True)
        return [(hit.id, hit.passage, round(hit.score, 3)) for hit in hits]

    for purge in (False, True):
        collection.remove([hit.id], purge=purge)
        assert describe_hits(collection) == describe_hits(manuals)


def test_forms_from_the_token_stream_highlight_as_the_analyzer_does(tmp_path):
    texts = [
        "Nets (net) net_x net-work, sub-net; internet net.org net's net’s NET a@net.fi net:8 net",
        "Nétwork ne\u00adt 東京net net東京 €net net€ x/net/y 'net' net++ net…",
        "'net' net… x/net/y —net— €net net€ {net} net.5 net,net ¿net? net&co net-",
    ]
    snapshot = Collection.build(texts, tmp_path / "c", language="en", map=False).snapshot
    index, analyzer = snapshot.index, snapshot.analyzer
    for doc, text in enumerate(index.get_texts(np.arange(len(texts)))):
        weights = {int(index.terms.find(["net"])[0]): 1.0}
        matches = (
            HighlighterFactory(Lexicon(index), weights, analyzer).create(doc).find_matches(text)
        )
        assert matches and matches == Highlighter({"net": 1.0}, analyzer).find_matches(text)


def test_concordance_locates_words_deep_in_a_long_document(manuals):
    [line] = manuals.concordance("book hotel").lines
    assert (line.match, line.after) == ("Book hotels", " through the portal.")


@pytest.mark.parametrize("expand", ["auto", "none"])
def test_reranker_reads_passages(manuals, expand):
    class RecordingReranker:
        def score(self, query, texts):
            self.texts = texts
            return [0.0] * len(texts)

    manuals.search("shake cartridge", expand=expand, rerank=(reranker := RecordingReranker()))
    assert reranker.texts[0] == "## Appendix\n### Toner\nShake the toner cartridge gently."
