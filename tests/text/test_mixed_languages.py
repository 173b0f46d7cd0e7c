"""Collections and studies whose texts are in several languages. The texts are synthetic."""

from itertools import compress

import polars as pl
import pytest
from whoosh import index, qparser

from benchmarks.analysis import measure_mixed_retrieval
from textsom import Collection, Study
from textsom.text.languages import negations, stop_words
from textsom.text.mixed_languages import LanguageClassifier, detect_languages

TEXTS = {
    "fi": [
        "Tulostin on rikki ja se on ollut niin jo viikon.",
        "Tulostimet eivät toimi, koska muste on loppu.",
        "Salasana on vanhentunut ja uusi ei kelpaa.",
        "Salasanat ovat liian pitkiä, mutta muuten kaikki on hyvin.",
        "Kahvi on kylmää ja sitä on liian vähän.",
        "Kahvihuone on ahdas, kun kaikki ovat paikalla.",
        "Helsingissä on hyvä toimisto.",
        "Parempaa kahvia",
    ],
    "sv": [
        "Skrivaren är trasig och det har den varit i en vecka.",
        "Skrivarna fungerar inte, men det är inget nytt.",
        "Lösenordet är för långt och jag kan inte minnas det.",
        "Kaffet är kallt och det finns för lite av det.",
        "Bättre kaffe",
    ],
    "en": [
        "The printers are broken and they have been for a week.",
        "My password has expired and the new one is not accepted.",
        "There is no coffee for the men who work at night.",
        "Better coffee",
    ],
}
ROWS = [
    {"id": f"{code}{number}", "text": text}
    for code, texts in TEXTS.items()
    for number, text in enumerate(texts)
]
FUNCTION_WORDS = frozenset().union(*map(stop_words, TEXTS)) - {"men"}


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    return Collection.build(ROWS, tmp_path_factory.mktemp("mixed") / "c", segment_size=6)


def test_languages_are_detected_and_become_a_variable(collection):
    assert collection.info()["languages"] == ["fi", "sv", "en"]
    table = collection.table()
    assert table["language"].to_list() == [id_[:2] for id_ in table["id"]]
    assert len(collection.select(where="language=sv")) == len(TEXTS["sv"])
    assert collection.search("kaffe", show=["language"])[0].columns == {"language": "sv"}


def test_labels_have_no_function_words(collection):
    keywords = {word.lower() for topic in collection.topics() for word in topic.keywords}
    assert keywords and not keywords & FUNCTION_WORDS


@pytest.mark.parametrize(
    ("query", "expected"),
    [("skrivare", {"sv0", "sv1"}), ("printer", {"en0"}), ("salasanan", {"fi2", "fi3"})],
)
def test_query_is_stemmed_in_every_language(collection, query, expected):
    selection = collection.select(query=query)
    assert set(compress(selection.ids, selection.mask)) == expected
    assert {hit.id for hit in collection.search(query, syntax=True)} == expected
    hits = collection.search(query, k=len(expected))
    assert {hit.id for hit in hits} == expected and hits[0].snippet.spans
    assert collection.concordance(query).documents == len(expected)
    view = index.open_dir(collection.directory / "whoosh")
    with view.searcher() as searcher:
        results = searcher.search(qparser.QueryParser("text", view.schema).parse(query))
        assert {hit["id"] for hit in results} == expected


def test_stop_word_of_one_language_is_searchable_in_another(collection):
    assert collection.search("men coffee")[0].id == "en2"


def test_phrase_and_similar_text_use_their_own_language(collection):
    assert [hit.id for hit in collection.search('"kaffet är kallt"', syntax=True)] == ["sv3"]
    assert collection.similar(text="Lösenorden är för långa")[0].id == "sv2"


def test_added_documents_get_their_own_language(tmp_path):
    collection = Collection.build(ROWS[:4], tmp_path / "c", language="fi,sv,en", map=False)
    collection.add(ROWS[4:])
    collection.remove(["fi0"])
    collection.refit()
    table = collection.table()
    assert table["language"].to_list() == [id_[:2] for id_ in table["id"]]


@pytest.mark.parametrize("language", [None, "en"])
def test_refit_detects_added_languages_unless_specified(tmp_path, language):
    english = {"id": [f"en{i}" for i in range(len(TEXTS["en"]))], "text": TEXTS["en"]}
    built = Collection.build(english, tmp_path / "c", language=language, stop_words=["viikon"])
    built.rename_topic(0, "First")
    built.add({"id": [f"fi{i}" for i in range(len(TEXTS["fi"]))], "text": TEXTS["fi"]})
    old_topics = built.table()["topic"].head(len(TEXTS["en"])).to_list()
    built.refit()
    assert built.info()["languages"] == (["en"] if language else ["en", "fi"])
    assert built.table()["topic"].head(len(old_topics)).to_list() == old_topics
    assert built.topics()[0].name == "First"
    if language is None:
        assert built.table()["language"].to_list() == [id_[:2] for id_ in built.table()["id"]]
        assert {"ja", "viikon"} <= {*built.snapshot.pipeline.other_languages[0].stop_words}


def test_input_column_named_language_is_preserved(tmp_path):
    rows = [row | {"language": "?"} for row in ROWS]
    table = Collection.build(rows, tmp_path / "c", map=False).table()
    assert (set(table["language"]), set(table["detected_language"])) == ({"?"}, set(TEXTS))


def test_study_analyzes_each_answer_in_its_language(tmp_path):
    answers = [row["text"] for row in ROWS] + ["vet inte", "en tiedä"]
    pl.DataFrame({"comment": answers}).write_csv(tmp_path / "answers.csv")
    (tmp_path / "s.toml").write_text('data = "answers.csv"\n[texts.comment]\ncolumn = "comment"\n')
    study = Study.run(tmp_path / "s.toml", tmp_path / "study")
    table = study.table()
    assert table["language"].to_list() == [*(row["id"][:2] for row in ROWS), None, None]
    assert table["comment_status"].to_list()[-2:] == ["non-answer"] * 2
    assert len(study.select(where="language=en")) == len(TEXTS["en"])
    keywords = {
        word.lower() for labels in study.dataset.maps["comment"].topic_labels for word in labels
    }
    assert not keywords & (FUNCTION_WORDS - negations("fi,sv,en"))


def test_detection_ignores_single_outlier_and_finds_other_scripts():
    assert detect_languages([*TEXTS["fi"], TEXTS["en"][0]]) == ["fi"]
    assert detect_languages([*TEXTS["en"], "二楼的打印机不能用了", "我的密码过期了"]) == [
        "en",
        "zh",
    ]


def test_one_language_needs_no_model(monkeypatch):
    monkeypatch.delattr("textsom.text.languages.load_identifier")
    assert detect_languages(TEXTS["en"]) == ["en"]


def test_text_without_letters_gets_main_language():
    assert [*map(LanguageClassifier(["sv", "fi"]).classify_text, ["", "42", "👍"])] == [0, 0, 0]


@pytest.mark.slow
def test_mixed_collection_retains_retrieval_quality(data, tmp_path):
    ratios, function_word_labels = measure_mixed_retrieval(data, tmp_path)
    assert min(mixed / alone for alone, mixed in ratios.values()) >= 0.97
    assert not function_word_labels
