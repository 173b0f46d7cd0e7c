"""Stored text, indexed text and content in collections and their updates."""

import logging
from random import Random

import numpy as np
import polars as pl
import pytest

from textsom import Collection, Study
from textsom.errors import InputError

SUBJECTS = {
    "printer": "printer toner paper tray jam cartridge",
    "password": "password login account reset locked expired",
    "invoice": "invoice payment refund amount receipt billing",
}
SIGNATURES = [
    "Ada Example\nHead of Purchasing, Northwind Timber\nAward-winning planks and beams",
    "Bo Sample\nSenior Architect, Bluefield Studio\nFollow us on social media",
]
TEMPLATE = (
    "### Before you post\n- [x] I read the handbook\n### Fault\n{}\n### Pictures\nAttach some."
)


def generate_rows(count=60):
    random, rows = Random(0), []
    for index in range(count):
        subject = list(SUBJECTS)[index % 3]
        body = " ".join(random.choices(SUBJECTS[subject].split(), k=7))
        text = f"<p>Hi,</p><p>{body}</p><table><tr><td>{SIGNATURES[index % 2]}</td></tr></table>"
        rows.append({"id": str(index), "about": subject, "bare": body, "text": text})
    return rows


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    return Collection.build(generate_rows(), tmp_path_factory.mktemp("masked") / "c", text="text")


def read_contents(collection):
    index = collection.snapshot.index
    return index.get_batch(index.live_docs).texts


@pytest.mark.parametrize("language", [None, "en,fi"])
def test_language_is_that_of_the_content(tmp_path, language):
    footer = "We are sorry that we have to ask you to think of the trees before you print it out."
    random, words = (
        Random(0),
        ["tulostin", "ei", "toimi", "kirjasto", "on", "kiinni", "ja", "ruoka", "oli", "kylmää"],
    )
    texts = [f"{' '.join(random.sample(words, 4))} talossa\n{footer}" for _ in range(30)]
    collection = Collection.build(texts, tmp_path / "c", map=False, language=language)
    assert len(collection.search("talosta", expand="none", k=30)) == len(texts)
    assert language or collection.info()["languages"] == ["fi"]


def test_study_info_has_the_masked_share_of_each_question(tmp_path):
    pl.DataFrame(generate_rows(30)).write_csv(tmp_path / "answers.csv")
    (tmp_path / "a.toml").write_text('data = "answers.csv"\n[texts.fault]\ncolumn = "text"\n')
    masked = Study.run(tmp_path / "a.toml", tmp_path / "s").info()["maps"]["fault"]["masked"]
    assert masked["share"] > 0.5
    assert masked["passages"]["Follow us on social media"] == 15


def test_map_is_that_of_the_bare_texts(collection, tmp_path):
    bare = Collection.build(generate_rows(), tmp_path / "c", text="bare")
    assert collection.table()["node"].equals(bare.table()["node"])
    assert [t.keywords for t in collection.topics()] == [t.keywords for t in bare.topics()]


def test_masked_text_is_searchable_and_markup_is_not(collection):
    hits = collection.search("Northwind", k=100, expand="none")
    assert len(hits) == 30
    assert "<" not in hits[0].snippet.text
    assert not collection.search("td", expand="none")


def test_new_texts_are_masked_as_in_the_build(collection):
    row = generate_rows()[0]
    assert collection.place([row["text"]]) == [collection.table()["node"][0]]
    hits = collection.similar(text=row["text"], k=25, show="about")
    assert hits[0].score == pytest.approx(1)
    assert {hit.columns["about"] for hit in hits} == {"printer"}


def test_info_lists_masked_passages(collection):
    masked = collection.info()["masked"]
    assert masked["passages"]["Ada Example"] == 30
    assert 0.5 < masked["share"] < 0.7


def test_updates_keep_stored_texts_and_masks(tmp_path):
    rows = generate_rows()
    collection = Collection.build(rows[:40], tmp_path / "c", text="text", segment_size=25)
    assert collection.add(rows).unchanged == 40
    collection.remove("0")
    collection.refit(reanalyze=True)
    assert collection.table()["text"].to_list() == [row["text"] for row in rows[1:]]
    assert read_contents(collection) == [row["bare"] for row in rows[1:]]


def test_purge_erases_learned_boilerplate(tmp_path):
    rows = [{"id": row["id"], "text": row["bare"]} for row in generate_rows()]
    for row in rows[:5]:
        row["text"] += "\nZanzibar secret footer"
    collection = Collection.build(rows, tmp_path / "c")
    assert collection.info()["masked"]["passages"] == {"Zanzibar secret footer": 5}
    line_hash = collection.snapshot.preprocessors.to_arrays()["boilerplate/lines"].tobytes()
    collection.remove([row["id"] for row in rows[:5]], purge=True)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "c").rglob("*") if path.is_file())
    assert line_hash not in stored
    assert b"anzibar" not in stored


def test_template_does_not_join_duplicates(tmp_path):
    faults = ["Export crashes on empty sheets", "Dark theme hides icons", "Login loops in Safari"]
    faults += ["Uploads stall halfway", "Emails arrive twice", f"{faults[0]} again"]
    rows = {"id": list("abcdef"), "text": list(map(TEMPLATE.format, faults))}
    assert [d.ids for d in Collection.build(rows, tmp_path / "c").duplicates()] == [["a", "f"]]


def test_sole_content_is_not_masked(tmp_path):
    texts = ["```\nsegfault in allocator\n```", "> quoted printer", "Kind regards", "Hello team"]
    collection = Collection.build(texts, tmp_path / "c", map=False)
    assert collection.info()["masked"]["share"] == 0


def test_similar_reads_the_end_of_a_long_document(tmp_path):
    rows = {"id": ["long", "short"], "text": ["printer paper " * 11_000 + "asbestos", "toner"]}
    collection = Collection.build(rows, tmp_path / "c", map=False)
    assert [hit.id for hit in collection.similar(text="asbestos behind a boiler")] == ["long"]


@pytest.mark.parametrize("text", [None, "text", ["text", "bare"]])
def test_map_text_selects_the_content(tmp_path, text):
    rows = generate_rows()
    collection = Collection.build(rows, tmp_path / "c", text=text, map_text="BARE", map=False)
    assert read_contents(collection) == [row["bare"] for row in rows]
    assert collection.search("Northwind")
    assert collection.table()["text"].to_list() == [row["text"] for row in rows]


def test_command_line_options(tmp_path, cli):
    source, output = tmp_path / "lines.csv", tmp_path / "c"
    source.write_text('text\n"Dear team, <b>printer</b> jams"\n"Dear team, toner leaks"\n')
    build = ("build", source, "-o", output, "--overwrite", "--no-map")
    assert "Masked: 50%" in cli(*build).err
    assert "Masked" not in cli(*build, "--no-preprocess").err
    cli(*build, "--preprocessor", "markup")
    assert cli("info", output, "--json").json()["preprocessors"] == ["markup"]
    assert "markup" in cli(*build, "--preprocessor", "markups", status=1).err
    with pytest.raises(InputError, match="min_documents"):
        Collection.build(source, tmp_path / "d", set={"boilerplate.min_documents": 1})


def test_degenerate_map_is_reported(collection, tmp_path, caplog):
    assert collection.info()["map"]["warning"] is None
    vectors = np.ones((60, 4))
    vectors[:10] = np.random.default_rng(0).normal(size=(10, 4))
    with caplog.at_level(logging.WARNING):
        built = Collection.build(generate_rows(), tmp_path / "c", text="bare", vectors=vectors)
    assert "The map is degenerate" in caplog.text
    assert built.info()["map"]["warning"] in caplog.text
