"""The hybrid encoder, with potion-base-8M."""

import shutil
from pathlib import Path

import numpy as np
import pytest

model2vec = pytest.importorskip("model2vec")
textsom_model2vec = pytest.importorskip("textsom_model2vec")

from textsom import Collection, Study, TextsomError, registry, testing  # noqa: E402
from textsom.collection.default_encoder import BUILTIN_ENCODER_VARIABLE  # noqa: E402
from textsom_model2vec import model as models  # noqa: E402

MODEL = "minishlab/potion-base-8M"
TICKETS = Path(__file__).parents[3] / "corpora" / "tickets.csv"


@pytest.fixture(autouse=True)
def default_model(monkeypatch):
    monkeypatch.delenv(BUILTIN_ENCODER_VARIABLE)
    monkeypatch.setenv(models.MODEL_VARIABLE, MODEL)


def get_encoder_name(snapshot):
    return snapshot.pipeline.components["encoder"].name


def test_conformance():
    testing.check_plugin(textsom_model2vec)
    testing.check_default_encoder(textsom_model2vec)


def test_default_model_depends_on_languages(monkeypatch):
    monkeypatch.delenv(models.MODEL_VARIABLE)
    assert models.select_default_model(["en"]) == models.ENGLISH_MODEL
    for languages in (["fi"], ["en", "sv"]):
        assert models.select_default_model(languages) == models.MULTILINGUAL_MODEL


def test_default_build_predicts_from_words_outside_its_corpus(tmp_path):
    tickets = Collection.open(Collection.build(TICKETS, tmp_path / "built").directory)
    assert get_encoder_name(tickets.snapshot) == "hybrid"
    assert not tickets.select(query="inkjet").mask.any()
    topics = tickets.predict(["inkjet", "printer", "..."])["topic"].to_list()
    assert topics[0] == topics[1] is not None and topics[2] is None
    texts = tickets.table()["description"][:20].to_list()
    encode = tickets.snapshot.encoder.transform
    single_vectors = [encode(tickets.snapshot.prepare_batch([text]))[0] for text in texts]
    assert np.array_equal(encode(tickets.snapshot.prepare_batch(texts)), single_vectors)


def test_unavailable_default_model_falls_back_to_lsi(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(models.MODEL_VARIABLE, str(tmp_path))
    assert get_encoder_name(Collection.build(TICKETS, tmp_path / "a").snapshot) == "lsi"
    assert "Using LSI" in caplog.text
    for options in ({"encoder": "hybrid"}, {"set": {"hybrid.model": str(tmp_path)}}):
        with pytest.raises(TextsomError, match="not a readable Model2Vec directory"):
            Collection.build(TICKETS, tmp_path / "b", **options)


def test_changed_model_directory_is_detected(tmp_path, monkeypatch):
    model = model2vec.StaticModel.from_pretrained(MODEL, force_download=False)
    model.save_pretrained(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    Collection.build(TICKETS, "built", set={"encoder.model": "model"})
    monkeypatch.chdir(TICKETS.parent)
    assert Collection.open(tmp_path / "built").place(["printer"]) != [None]
    shutil.rmtree(tmp_path / "model")
    model.embedding = model.embedding[::-1].copy()
    model.save_pretrained(tmp_path / "model")
    models._load_resolved_model.cache_clear()
    with pytest.raises(TextsomError, match="has changed"):
        Collection.open(tmp_path / "built").place(["printer"])


def test_study_uses_hybrid_with_negation_aware_lsi(tmp_path):
    shutil.copy(TICKETS, tmp_path)
    spec = tmp_path / "spec.toml"
    spec.write_text('data = "tickets.csv"\n[texts.text]\ncolumn = "description"\n')
    study = Study.run(spec, tmp_path / "study")
    snapshot = study._get_snapshot("text")
    assert get_encoder_name(snapshot) == "hybrid"
    answer_encoder = registry.default_registry().load("encoder", "answers")
    assert isinstance(snapshot.encoder.lexical_encoder, answer_encoder)
    assert len(study.topics()) > 2 and len(study.get_vectors()) == len(study)


def test_refit_that_adds_a_language_works_without_the_multilingual_model(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.delenv(models.MODEL_VARIABLE)
    monkeypatch.setattr(models, "ENGLISH_MODEL", MODEL)
    monkeypatch.setattr(models, "MULTILINGUAL_MODEL", str(tmp_path))
    tickets = Collection.build(TICKETS, tmp_path / "built", id="key")
    text = "Tulostin ei toimi, koska se on taas rikki ja minä en voi tulostaa sillä mitään"
    tickets.add([{"key": f"fi{n}", "title": "", "description": f"{text} {n}"} for n in range(80)])
    tickets.refit()
    assert tickets.snapshot.pipeline.language_codes == ["en", "fi"]
    assert tickets.snapshot.encoder.model == MODEL and "until the next refit" in caplog.text
