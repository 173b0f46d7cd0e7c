"""Labeler scores, compared with dense implementations of their formulas."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from textsom.errors import InputError
from textsom.labels.label_store import MapLabels
from textsom.labels.labelsom import LabelSOM
from textsom.labels.lagus_kaski import LagusKaski
from textsom.labels.map_labels import MapLabeler
from textsom.labels.term_counts import aggregate_term_counts, count_document_terms
from textsom.protocols import NodeTerms


def generate_node_terms(shape, size):
    rng = np.random.default_rng(0)
    node_count = shape[0] * shape[1]
    documents = rng.integers(1, size + 1, (node_count, 30)) * (rng.random((node_count, 30)) < 0.3)
    documents[5] = 0
    counts = documents * rng.integers(1, 4, documents.shape)
    sizes = np.where(documents.any(axis=1), size, 0)
    matrices = (sparse.csr_array(dense.astype(np.float32)) for dense in (counts, documents))
    return NodeTerms(*matrices, sizes, shape)


@pytest.mark.parametrize(
    ("shape", "size", "r0", "r1"),
    [((4, 4), 3, 0, 0), ((12, 15), 20, 0, 2), ((12, 15), 3, 1, 2), ((1, 40), 3, 1, 2)],
    ids=["G0", "G1", "G2", "G2 on a line"],
)
def test_lagus_kaski_matches_dense_formula(shape, size, r0, r1):
    nodes = generate_node_terms(shape, size)
    counts = np.minimum(nodes.counts.toarray(), 2 * nodes.documents.toarray())
    F = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    coordinates = np.argwhere(np.ones(shape))
    d = abs(coordinates[:, None] - coordinates).max(axis=2)
    A = (d <= r0) @ F
    G = A**2 / np.maximum(A + (d > r1) @ F, 1e-12)
    expected = np.maximum(0, G - 0.999 * F / np.count_nonzero(nodes.sizes)) * (F > 0)
    np.testing.assert_allclose(LagusKaski(prior=0).score(nodes).toarray(), expected, atol=1e-6)


def test_labelsom_penalizes_weight_variance():
    counts = sparse.csr_array(np.array([[4, 40, 0], [0, 0, 3]], np.float32))
    documents = sparse.csr_array(np.array([[4, 1, 0], [0, 0, 3]], np.float32))
    scores = LabelSOM().score(NodeTerms(counts, documents, np.array([4, 3]), None)).toarray()
    assert scores[0, 0] == pytest.approx(np.log(8 / 4))
    weights = np.array([1 + np.log(40), 0, 0, 0]) * np.log(8 / 1)
    assert scores[0, 1] == pytest.approx(weights.mean() ** 2 / (weights.mean() + weights.std()))


def test_r0_above_r1_raises_input_error():
    with pytest.raises(InputError, match="r0 must be a number from 0 to 1,"):
        LagusKaski(r0=3, r1=1)


@pytest.mark.parametrize("threshold", ["x", 7, -1, float("nan")])
def test_invalid_threshold_raises_input_error(threshold):
    with pytest.raises(InputError, match="from 0 to 1,"):
        LabelSOM(threshold)


def test_aggregated_counts_equal_dense_sums(create_stream):
    rng = np.random.default_rng(1)
    texts = [" ".join(f"w{i}" for i in rng.zipf(1.2, 40) % 9000) for _ in range(600)]
    stream, set_ids = create_stream(texts), rng.integers(-1, 7, len(texts))
    pooled, dense = (
        aggregate_term_counts(count_document_terms(stream), set_ids, 8),
        stream.count_terms().toarray(),
    )
    membership = (set_ids == np.arange(8)[:, None]).astype(np.float32)
    assert pooled.counts.has_sorted_indices
    assert (pooled.counts.toarray() == membership @ dense).all()
    assert (pooled.documents.toarray() == membership @ (dense > 0)).all()
    assert (pooled.sizes == membership.sum(axis=1)).all()


@pytest.mark.parametrize("labeler", [LagusKaski(), LabelSOM()], ids=["lagus-kaski", "labelsom"])
def test_peak_memory_is_bounded_for_large_vocabulary_and_map(create_stream, labeler):
    texts = [" ".join(f"w{10 * row + i}" for i in range(10)) for row in range(20_000)]
    stream, nodes = create_stream(texts), np.arange(20_000, dtype=np.int32) % 4096
    topics = nodes // 256
    MapLabeler(stream.take([0]), nodes[:1], 6, labeler).create_labels(topics[:1])  # compiles
    tracemalloc.start()
    labels = MapLabeler(stream, nodes, 6, labeler).create_labels(topics)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # a dense matrix of the finest layer would take 3 GB
    assert all(labels.get_layer_keywords(6))


def test_map_labels_are_invariant_to_threads_word_ids_and_serialization(create_stream):
    rng = np.random.default_rng(2)
    words = [f"{a}{b}{c}" for a in "bDkm" for b in "aeiou" for c in ("rn", "rns", "lt", "LT")]
    texts = [" ".join(rng.choice(words[row % 60 :][:20], 8)) for row in range(400)]
    nodes = np.append(np.arange(399) % 250, -1).astype(np.int32)
    arguments, topics = (nodes, 4, LagusKaski()), nodes // 64
    labels = MapLabeler(create_stream(texts), *arguments, jobs=1).create_labels(topics)
    renumbered = create_stream(texts[::-1]).take(np.arange(400)[::-1])
    parallel = MapLabeler(renumbered, *arguments, jobs=2).create_labels(topics)
    restored = MapLabels.from_arrays(parallel.to_arrays())
    assert labels.topics == restored.topics
    for layer in range(5):
        assert len(labels.get_layer_keywords(layer)) == 4**layer
        assert labels.get_layer_keywords(layer) == restored.get_layer_keywords(layer)
    assert [bool(words) for words in labels.get_layer_keywords(4)] == [True] * 250 + [False] * 6
    assert restored.get_node_keywords(4, [7, 3]) == [
        labels.get_layer_keywords(4)[7],
        labels.get_layer_keywords(4)[3],
    ]
