"""Consensus clustering, and the refinement of topics on the documents."""

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from textsom.topics.consensus import cluster_by_consensus
from textsom.topics.document_map import fit_document_map
from textsom.topics.partition import cluster_documents
from textsom.topics.refinement import RefinementParameters, refine_topics
from textsom.topics.weighted_clustering import normalize_rows

CLASSES = np.arange(600) % 6


def generate_vectors(noise):
    noise_vectors = noise * np.random.default_rng(0).normal(size=(len(CLASSES), 32))
    return normalize_rows(np.eye(32)[CLASSES] + noise_vectors).astype(np.float32)


def corrupt_labels():
    rng = np.random.default_rng(1)
    return np.where(rng.random(len(CLASSES)) < 0.3, rng.permutation(CLASSES), CLASSES)


def test_consensus_recovers_classes():
    assert adjusted_rand_score(CLASSES, cluster_by_consensus(generate_vectors(0.2), 6)) > 0.95


def test_terms_correct_labels_that_vectors_cannot():
    vectors, rng = generate_vectors(0.6), np.random.default_rng(2)
    counts = np.zeros((len(CLASSES), 300), np.float32)
    terms = 50 * CLASSES[:, None] + rng.integers(50, size=(len(CLASSES), 8))
    counts[np.arange(len(CLASSES))[:, None], terms] = 1
    assert (refine_topics(vectors, corrupt_labels()) == CLASSES).mean() < 0.7
    for parameters in (RefinementParameters(), RefinementParameters(sample_size=400)):
        labels = refine_topics(vectors, corrupt_labels(), sparse.csr_array(counts), parameters)
        assert (labels == CLASSES).mean() > 0.95


def test_refinement_empties_no_topic():
    labels = CLASSES.copy()
    labels[:2] = 6
    assert set(refine_topics(generate_vectors(0.1), labels)) == set(range(7))


def cluster_vectors(vectors, count=None):
    vectors = normalize_rows(vectors).astype(np.float32)
    document_map = fit_document_map(vectors)
    return cluster_documents(document_map, vectors, document_map.assign_nodes(vectors)[0], count)


def test_common_direction_does_not_merge_unequal_classes():
    classes = np.minimum(CLASSES, 3)
    noise = 0.15 * np.random.default_rng(0).normal(size=(len(classes), 32))
    assert adjusted_rand_score(classes, cluster_vectors(np.eye(32)[classes] + noise + 2, 4)) > 0.95


def test_incohesive_remainder_is_split_but_majority_subject_is_not():
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.maximum(np.arange(600) // 40 - 7, 0))
    noise, is_majority = rng.normal(size=(600, 64)), (classes == 0)[:, None]
    subject_sizes, remainder_sizes = (
        np.bincount(
            cluster_vectors(np.eye(64)[classes] + np.where(is_majority, scale, 0.05) * noise)
        )
        for scale in (0.05, 0.2)
    )
    assert subject_sizes[0] == 320 and remainder_sizes[0] < 200
