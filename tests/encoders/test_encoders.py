"""Formulas and edge cases of the encoders. tests/plugins checks their protocol conformance."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from benchmarks.words import create_analyzer
from textsom.encoders import svd
from textsom.encoders.information_gain import compute_information_gain
from textsom.encoders.lsi import LsiEncoder
from textsom.encoders.precomputed import VectorsEncoder
from textsom.encoders.random_projection import RandomProjectionEncoder
from textsom.encoders.sparse_rows import SparseRows
from textsom.encoders.tfidf import TfidfEncoder
from textsom.encoders.websom import WebsomEncoder
from textsom.errors import InputError

LEXICAL_ENCODERS = [LsiEncoder, TfidfEncoder, RandomProjectionEncoder, WebsomEncoder]
create_batch = create_analyzer("en").create_batch


def fit_encoder(encoder, texts):
    encoder.fit(create_batch(texts))
    return encoder


def compute_cosines(encoder, texts, titles=None):
    vectors = encoder.transform(create_batch(texts, titles))
    return vectors @ vectors.T


def generate_texts(prefix, vocabulary_size, text_count, length, seed=0):
    rng = np.random.default_rng(seed)
    rows = (rng.choice(vocabulary_size, length, replace=False) for _ in range(text_count))
    return [" ".join(f"{prefix}{word}" for word in row) for row in rows]


def generate_sparse_rows(size, width):
    matrix = sparse.random_array((size, width), density=0.2, format="csr", dtype="f4", rng=0)
    return SparseRows(matrix.indptr.astype(np.int64), matrix.indices, matrix.data), matrix.toarray()


@pytest.mark.parametrize("tf", ["log", "relative"])
def test_tfidf_matches_dense_formula(tf):
    texts = ["cat cat cat dog", "dog fish", "The fish and the cat", "fish fish bird"]
    counts = np.array([[3, 1, 0, 0], [0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 2, 1]], float)
    logarithms = (counts > 0) + np.log(np.maximum(counts, 1))
    weights = logarithms if tf == "log" else counts / counts.max(axis=1, keepdims=True)
    weights = weights * np.log(5 / (counts > 0).sum(axis=0))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    similarities = compute_cosines(fit_encoder(TfidfEncoder(tf=tf), texts), texts)
    assert similarities == pytest.approx(weights @ weights.T, abs=1e-6)


def test_random_projection_preserves_tfidf_cosines():
    texts = generate_texts("w", 200, 60, 30)
    errors = compute_cosines(
        fit_encoder(RandomProjectionEncoder(4096), texts), texts
    ) - compute_cosines(fit_encoder(TfidfEncoder(), texts), texts)
    assert errors.std() < 1.2 / np.sqrt(4096)


def test_sparse_products_equal_dense_products():
    rows, dense = generate_sparse_rows(50, 30)
    right, left = np.random.default_rng(0).random((30, 7), "f4"), np.eye(50, dtype="f4")
    assert rows.multiply(right) == pytest.approx(dense @ right, abs=1e-5)
    assert np.array_equal(rows.transpose(30).multiply(left), dense.T)


def test_undiscounted_term_vectors_equal_singular_vectors():
    rows, dense = generate_sparse_rows(200, 24)
    hashes = np.random.default_rng(1).integers(2**64, size=24, dtype=np.uint64)
    actual, expected = (
        svd.compute_term_vectors(rows, hashes, 8, 1, svd.SvdParameters(diagonal_discount=0)),
        np.linalg.svd(dense)[2][:8],
    )
    assert actual @ actual.T == pytest.approx(expected.T @ expected, abs=1e-3)


def test_lsi_gives_cooccurring_words_similar_vectors():
    texts = generate_texts("car", 20, 200, 5) + generate_texts("food", 20, 200, 5)
    similarities = compute_cosines(
        fit_encoder(LsiEncoder(dimensions=2), texts), ["car1", "car2", "food1"]
    )
    assert similarities[0, 1] > 0.95
    assert abs(similarities[0, 2]) < 0.05


def test_lsi_weights_title_words_higher():
    encoder = fit_encoder(LsiEncoder(), generate_texts("w", 30, 200, 5))
    similarities = compute_cosines(encoder, ["w2", "w1", "w2"], ["w1", "", ""])
    assert similarities[0, 1] > similarities[0, 2] + 0.2


def test_topical_term_outweighs_equally_frequent_generic_term():
    fillers = generate_texts("filler", 8, 2400, 1)
    details = [text for s in range(8) for text in generate_texts(f"detail{s}x", 25, 300, 3, s)]
    texts = [f"subject{i // 300} {fillers[i]} {details[i]}" for i in range(2400)]
    similarities = compute_cosines(
        fit_encoder(LsiEncoder(), texts), ["subject0 filler1", "subject0", "filler1"]
    )
    assert similarities[0, 1] > 0.9 > 0.5 > similarities[0, 2]


def test_information_gain_is_zero_for_independent_terms_and_templates():
    rng, subjects = np.random.default_rng(0), np.arange(4000) % 2
    # Columns: the subject's term, one of its ten details, an independent term, a template of two.
    incidence = np.zeros((4000, 25), np.float32)
    incidence[np.arange(4000), subjects] = 1
    incidence[np.arange(4000), 2 + 10 * subjects + rng.integers(10, size=4000)] = 1
    incidence[rng.random(4000) < 0.3, 22] = incidence[rng.random(4000) < 0.3, 23:] = 1
    matrix = sparse.csr_array(incidence)
    rows = SparseRows(matrix.indptr, matrix.indices, matrix.data)
    gains = compute_information_gain(rows, incidence.sum(axis=0))
    assert gains[:2].min() > 0.5 and gains[22:].max() < 0.02


@pytest.mark.parametrize("proportion", [0.9, 0.99, 1])
def test_lsi_ignores_words_in_nearly_every_text(proportion):
    rng, topics = np.random.default_rng(0), np.repeat(np.arange(10), 300)
    texts = []
    for topic in topics:
        greeting = ["Dear support team,"] if rng.random() < proportion else []
        topic_words = [f"topic{topic}x{rank}" for rank in rng.zipf(1.5, 3) % 40]
        background_words = [f"w{rank}" for rank in rng.zipf(1.2, rng.integers(6))]
        texts.append(" ".join(greeting + topic_words + background_words))
    similarities = compute_cosines(fit_encoder(LsiEncoder(), texts), texts)
    is_same_topic = topics[:, None] == topics
    assert similarities[~is_same_topic].mean() < 0.1 * similarities[is_same_topic].mean()


def test_one_shared_word_does_not_make_text_similar_to_template():
    replies = [f"Automatic reply: office closed, urgent matters call desk {n}" for n in range(400)]
    others = generate_texts("w", 300, 2000, 12)
    others[:40] = [f"{text} office" for text in others[:40]]
    similarities = compute_cosines(
        fit_encoder(LsiEncoder(), replies + others), [replies[0], *others[:40]]
    )
    assert similarities[0, 1:].mean() < 0.25


@pytest.mark.parametrize("encoder_class", LEXICAL_ENCODERS)
def test_vectors_have_unit_or_zero_norm(encoder_class):
    encoder = fit_encoder(encoder_class(), generate_texts("w", 50, 80, 6))
    vectors = encoder.transform(create_batch(["w1 w2", "w3 " * 5000, "", "the and", "..."]))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 0, 0, 0], abs=1e-5)


@pytest.mark.parametrize("encoder_class", LEXICAL_ENCODERS)
@pytest.mark.parametrize(
    "texts", [["word"], ["a b", "same words", "same words"], ["x1", "x2", "x3"]]
)
def test_tiny_sample_yields_unit_vectors(encoder_class, texts):
    vectors = fit_encoder(encoder_class(), texts).transform(create_batch(texts[-1:]))
    assert np.linalg.norm(vectors) == pytest.approx(1, abs=1e-5)


def test_document_with_only_rare_terms_has_nonzero_vector():
    texts = [*generate_texts("w", 10, 50, 4), "zebra quagga"]
    assert fit_encoder(LsiEncoder(terms=10), texts).transform(create_batch(texts)).any(axis=1).all()


@pytest.mark.parametrize(
    ("encoder_class", "settings"),
    [
        (LsiEncoder, {"dimensions": 0}),
        (LsiEncoder, {"gain_weight": -1}),
        (LsiEncoder, {"terms": "many"}),
        (TfidfEncoder, {"tf": "binary"}),
        (RandomProjectionEncoder, {"dimensions": 10**9}),
        (WebsomEncoder, {"blur": -1}),
        (WebsomEncoder, {"blur": "wide"}),
    ],
)
def test_invalid_setting_error_includes_value(encoder_class, settings):
    with pytest.raises(InputError, match=str(*settings.values())):
        encoder_class(**settings)


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (None, "vectors is not set"),
        ([[1, 2], [3]], "of equal length"),
        ([[1, 2]], "for 2 documents"),
        ([[1, 2], [np.nan, 0]], "'second' contains NaN"),
        ([[1, 2, 3], [4, 5, 6]], "3 dimensions"),
    ],
)
def test_invalid_precomputed_vectors_raise_input_error(vectors, message):
    encoder, batch = VectorsEncoder(), create_batch(["first", "second"])
    encoder.fit(replace(batch, vectors=np.eye(2)))
    with pytest.raises(InputError, match=message):
        encoder.transform(replace(batch, vectors=vectors))
