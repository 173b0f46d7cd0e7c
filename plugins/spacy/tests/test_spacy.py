import pytest

pytest.importorskip("textsom_spacy", reason="needs the plugin: pip install ./plugins/spacy")

import spacy
from spacy.lookups import Lookups

import textsom_spacy
from textsom import Collection, TextsomError, testing
from textsom_spacy.tokenizer import SpacyTokenizer


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """The directory of a saved pipeline with a lookup lemmatizer for three irregular forms."""
    lookups = Lookups()
    lookups.add_table("lemma_lookup", {"mice": "mouse", "went": "go", "were": "be"})
    nlp = spacy.blank("en")
    nlp.add_pipe("lemmatizer", config={"mode": "lookup"}).initialize(lookups=lookups)
    directory = tmp_path_factory.mktemp("spacy") / "irregular"
    nlp.to_disk(directory)
    return directory


@pytest.mark.parametrize("language", ["en", "es", "no", "zh", "xx"])
def test_blank_tokenizer_passes_conformance_checks(language):
    testing.check_plugin(textsom_spacy)
    testing.check_tokenizer(SpacyTokenizer, ["Vive en EE. UU. ahora"], language=language)


def test_pipeline_passes_conformance_checks(pipeline):
    testing.check_tokenizer(SpacyTokenizer, model=pipeline)


def test_tokenization_is_language_specific():
    text = "I can't reach ann@example.org (it's down)!"
    assert SpacyTokenizer("en").tokenize([text]).words == [
        ["I", "can't", "reach", "ann@example.org", "it", "'s", "down"]
    ]
    assert SpacyTokenizer("fr").tokenize(["l'école"]).words == [["l'", "école"]]


def test_lemmas_become_terms(pipeline, tmp_path):
    rows = [{"id": "a", "text": "The mice were hungry"}, {"id": "b", "text": "A cat went home"}]
    settings = {"tokenizer.model": str(pipeline)}
    Collection.build(rows, tmp_path / "c", tokenizer="spacy", set=settings, language="en")
    assert [hit.id for hit in Collection.open(tmp_path / "c").search("mouse", expand="none")] == [
        "a"
    ]
    assert SpacyTokenizer("en", str(pipeline), lemmas=False).tokenize(["mice"]).lemmas is None


def test_text_longer_than_spacy_default_limit_is_accepted(pipeline):
    assert SpacyTokenizer("en", str(pipeline)).tokenize(["mice" + " " * 1_100_000]).lemmas == [
        ["mouse"]
    ]


def test_load_errors_include_hint(pipeline, monkeypatch):
    monkeypatch.chdir(pipeline.parent)
    for tokenizer, hint in [
        (SpacyTokenizer("en", "en_no_such_sm"), "spacy download"),
        (SpacyTokenizer("zu"), "--tokenizer standard"),
        (SpacyTokenizer("en", pipeline.name), "absolute path"),
    ]:
        with pytest.raises(TextsomError, match=hint):
            tokenizer.tokenize(["text"])
