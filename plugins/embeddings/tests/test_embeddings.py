"""These tests download all-MiniLM-L6-v2 (90 MB) on their first run."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip(
    "textsom_embeddings", reason="needs the plugin: pip install ./plugins/embeddings"
)

from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Router

import textsom_embeddings
from textsom import Collection, TextsomError, testing
from textsom.collection.pipeline_config import PipelineConfig
from textsom_embeddings.encoder import ENGLISH_MODEL, MULTILINGUAL_MODEL, EmbeddingsEncoder
from textsom_embeddings.model import Model, load_model

TEXTS = {
    "car": "My car refuses to start on cold mornings.",
    "van": "The van has a dead battery every winter.",
    "soup": "The soup needs more salt and pepper.",
    "bread": "Bake the bread until its crust is golden.",
    "loan": "The bank rejected the loan application.",
    "tax": "Income tax is due at the end of the month.",
    "none": "...",
}


def create_batch(*texts):
    return PipelineConfig.from_options("en").create_analyzer().create_batch(texts)


def fit_encoder(**settings):
    encoder = EmbeddingsEncoder(**settings)
    encoder.fit(create_batch("text"))
    return encoder


def test_plugin_passes_conformance_checks():
    testing.check_plugin(textsom_embeddings)
    testing.check_encoder(EmbeddingsEncoder)


def test_default_model_depends_on_language():
    assert EmbeddingsEncoder(language="en").model == ENGLISH_MODEL
    assert EmbeddingsEncoder(language="fi").model == MULTILINGUAL_MODEL


def test_vectors_match_sentence_transformers():
    model, texts = (
        load_model(ENGLISH_MODEL, "cpu", "float32"),
        [*TEXTS.values(), "long text " * 9000],
    )
    np.testing.assert_allclose(model.encode(texts, ""), model.network.encode(texts), atol=1e-5)


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_vectors_are_invariant_to_batch_and_thread_count(precision):
    model = load_model(ENGLISH_MODEL, "cpu", precision)
    texts = [*TEXTS.values(), *(f"ticket number {n}" for n in range(60))]
    expected = model.encode(texts, "", jobs=1)
    assert np.array_equal(model.encode(texts[::-1], "", jobs=2)[::-1], expected)
    assert np.array_equal(model.encode(texts[20:21], "")[0], expected[20])


def test_query_prompt_applies_only_to_queries():
    plain, prompted = fit_encoder(), fit_encoder(query_prompt="query: ")
    assert np.array_equal(
        prompted.transform(create_batch("car")), plain.transform(create_batch("car"))
    )
    expected = plain.transform(create_batch("query: car"))
    assert np.array_equal(prompted.transform_queries(create_batch("car")), expected)


def test_long_document_is_pooled_over_its_chunks():
    encoder, start = fit_encoder(precision="float32"), f"{TEXTS['car']} " * 40
    texts = [start, start + f"{TEXTS['soup']} " * 80, TEXTS["soup"]]
    vectors = encoder.transform(create_batch(*texts))
    assert vectors[1] @ vectors[2] > vectors[0] @ vectors[2] + 0.3
    assert np.array_equal(encoder.transform(create_batch(texts[1]))[0], vectors[1])


def test_e5_gets_its_prompts_unless_it_was_fitted_without(tmp_path):
    network = load_model(ENGLISH_MODEL, "cpu", "float32").network
    network.save(directory := str(tmp_path / "e5-small-v2"), create_model_card=False)
    encoder, batch = fit_encoder(model=directory, precision="float32"), create_batch("car")
    arrays = encoder.arrays()
    arrays_without_prompts = {n: a for n, a in arrays.items() if not n.startswith("prompts")}
    for stored_arrays, texts in (
        (arrays, ["passage: car", "query: car"]),
        (arrays_without_prompts, ["car", "car"]),
    ):
        encoder.restore(stored_arrays)
        actual = np.concatenate([encoder.transform(batch), encoder.transform_queries(batch)])
        np.testing.assert_allclose(actual, network.encode(texts), atol=1e-5)


def test_router_receives_the_task(tmp_path):
    transformer, pooling, _ = load_model(ENGLISH_MODEL, "cpu", "float32").network
    router = Router.for_query_document([Dense(384, 8)], [Dense(384, 8)])
    network = SentenceTransformer(modules=[transformer, pooling, router], device="cpu")
    network.save(str(tmp_path), create_model_card=False)
    encoder, batch = fit_encoder(model=str(tmp_path), precision="float32"), create_batch("car")
    for actual, encode in (
        (encoder.transform(batch), network.encode_document),
        (encoder.transform_queries(batch), network.encode_query),
    ):
        np.testing.assert_allclose(actual, encode(["car"], normalize_embeddings=True), atol=1e-5)


def test_search_and_similar_use_embeddings(tmp_path):
    rows = [{"id": key, "text": text} for key, text in TEXTS.items()]
    Collection.build(rows, tmp_path / "c", encoder="embeddings")
    collection = Collection.open(tmp_path / "c")
    assert collection.similar(id="car", k=1)[0].id == "van"
    assert collection.similar(text="seasoning a broth", k=1)[0].id == "soup"
    assert collection.search("automobile engine trouble", k=1)[0].id in ("car", "van")
    table = collection.table()
    assert table.filter(table["node"].is_null())["id"].to_list() == ["none"]


def test_relative_model_directory_is_stored_as_absolute(tmp_path, monkeypatch):
    load_model(ENGLISH_MODEL, "cpu", "float32").network.save(
        str(tmp_path / "model"), create_model_card=False
    )
    monkeypatch.chdir(tmp_path)
    first, second = fit_encoder(model="model"), EmbeddingsEncoder("model")
    monkeypatch.chdir(tmp_path.parent)
    second.restore(first.arrays())
    assert np.array_equal(
        second.transform(create_batch("car")), first.transform(create_batch("car"))
    )


def test_changed_model_raises_error():
    arrays, encoder = fit_encoder().arrays(), EmbeddingsEncoder()
    encoder.restore(arrays | {"probe": np.roll(arrays["probe"], 1)})
    with pytest.raises(TextsomError, match="has changed since"):
        encoder.transform(create_batch("car"))


def test_directory_without_model_raises_error(tmp_path):
    for directory in (tmp_path, tmp_path / "missing"):
        with pytest.raises(TextsomError, match="cannot be loaded"):
            fit_encoder(model=str(directory))


def test_invalid_device_raises_error():
    with pytest.raises(TextsomError, match="device 'gpu' cannot be used"):
        fit_encoder(device="gpu")


@pytest.mark.parametrize("last_missing", ["1_Pooling", "tokenizer.json", "model.safetensors"])
def test_interrupted_download_is_resumed(last_missing, tmp_path, monkeypatch):
    expected = load_model(ENGLISH_MODEL, "cpu", "float32").encode(["a dead battery"], "")
    model_cache = Path(
        hf_hub_download(ENGLISH_MODEL, "modules.json", local_files_only=True)
    ).parents[2]
    copy = shutil.copytree(model_cache, tmp_path / model_cache.name, symlinks=True)
    reverse_download_order = ["1_Pooling", "vocab.txt", "tokenizer.json", "model.safetensors"]
    for snapshot in (copy / "snapshots").iterdir():
        shutil.rmtree(snapshot / "1_Pooling")
        for name in reverse_download_order[1 : reverse_download_order.index(last_missing) + 1]:
            (snapshot / name).unlink(missing_ok=True)
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    actual = Model(ENGLISH_MODEL, "cpu", "float32").encode(["a dead battery"], "")
    assert np.array_equal(actual, expected)
    assert list(copy.glob("snapshots/*/1_Pooling/config.json"))


@pytest.mark.slow
def test_command_exits_without_leak_warnings(tmp_path):
    Collection.build(list(TEXTS.values()), tmp_path / "c", encoder="embeddings")
    command = [sys.executable, "-m", "textsom", "search", tmp_path / "c", "car"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "cold mornings" in process.stdout
    assert "leaked" not in process.stderr
