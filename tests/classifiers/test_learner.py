"""The learner's parts, against scikit-learn."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from textsom.classifiers.calibration import fit_calibration
from textsom.classifiers.evaluation import compute_agreement_scores
from textsom.classifiers.ngrams import NgramBlock, assign_ids, weight_ngrams
from textsom.classifiers.svm import Features, Svm, compute_scores


def encode_one_hot(labels, class_count):
    return labels[:, None] == np.arange(class_count)


def create_features(values, sparse_count):
    rows = sparse.csr_array(values[:, :sparse_count])
    return Features(
        rows.indptr.astype(np.int64),
        rows.indices,
        rows.data,
        np.arange(sparse_count, values.shape[1], dtype=np.int32),
        values[:, sparse_count:].flatten(),
        np.square(values).sum(axis=1),
    )


@pytest.mark.parametrize("is_warm_start", [False, True])
def test_svm_converges_to_the_solution_of_liblinear(is_warm_start):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(140, 60)) * (rng.random((140, 60)) < 0.2) / 4).astype(np.float32)
    labels, costs = np.arange(120) % 19, rng.uniform(0.2, 1, 120)
    svm = Svm(create_features(values, 55), 19, jobs=2)
    if is_warm_start:  # from other rows, labels and costs
        svm.train(np.arange(30, 140), encode_one_hot(rng.integers(19, size=110), 19), 3)
    svm.train(np.arange(120), encode_one_hot(labels, 19), 20, costs)
    oracle = LinearSVC(fit_intercept=False, tol=1e-8).fit(values[:120], labels, costs)
    weights = svm.get_weights()
    np.testing.assert_allclose(weights.T, oracle.coef_, atol=2e-3)
    scores = svm.compute_scores(np.arange(140))
    np.testing.assert_allclose(scores, values @ weights, atol=1e-5)
    for rows in (slice(7, 8), slice(None)):
        actual = compute_scores(create_features(values[rows], 55), weights, jobs=1)
        np.testing.assert_array_equal(actual, scores[rows])


def test_ids_number_distinct_hashes_by_first_occurrence():
    hashes = np.random.default_rng(0).integers(300, size=1000).astype(np.uint64) << np.uint64(50)
    ids = {}
    assert assign_ids(hashes).tolist() == [ids.setdefault(h, len(ids)) for h in hashes.tolist()]
    assert not len(assign_ids(hashes[:0]))


def test_ngram_weights_equal_sublinear_tf_idf():
    rng = np.random.default_rng(0)
    item_columns = rng.integers(-1, 12, size=(9, 3), dtype=np.int32)
    items, starts = rng.integers(9, size=30, dtype=np.int32), np.array([0, 1, 1, 10, 30])
    counts = np.zeros((4, 13))
    np.add.at(counts, (np.repeat(np.arange(4), np.diff(starts))[:, None], item_columns[items]), 1)
    oracle = TfidfTransformer(sublinear_tf=True).fit(counts[:, :12])
    block = NgramBlock(starts, items, 3 * np.arange(10), item_columns.ravel())
    blocks = [block, *[block._replace(starts=0 * starts)] * 4]
    row_starts, columns, values, squared_norms = weight_ngrams(
        blocks, oracle.idf_.astype(np.float32), np.full(5, 2, np.float32)
    )
    actual = sparse.csr_array((values, columns, row_starts), (4, 12)).toarray()
    np.testing.assert_allclose(actual, 2 * oracle.transform(counts[:, :12]).toarray(), rtol=1e-5)
    assert squared_norms.tolist() == [4, 0, 4, 4]


def test_agreement_ignores_cells_that_are_not_compared():
    expected, actual, is_compared = np.random.default_rng(0).random((3, 50, 2)) < 0.5
    scores = compute_agreement_scores(expected, actual, "ab", is_compared=is_compared)["classes"]
    pair = expected[is_compared[:, 1], 1], actual[is_compared[:, 1], 1]
    assert scores["b"]["kappa"] == pytest.approx(metrics.cohen_kappa_score(*pair))
    assert scores["b"]["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))


def test_agreement_scores_equal_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    expected = rng.choice(3, 200, p=[0.6, 0.3, 0.1])
    actual = np.where(rng.random(200) < 0.6, expected, rng.integers(4, size=200))
    scores = compute_agreement_scores(
        encode_one_hot(expected, 5), encode_one_hot(actual, 5), "abcde"
    )
    assert scores["accuracy"] == metrics.accuracy_score(expected, actual)
    assert scores["kappa"] == pytest.approx(metrics.cohen_kappa_score(expected, actual))
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(expected, actual, average="macro"))
    oracles = {
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "accuracy": metrics.accuracy_score,
        "kappa": metrics.cohen_kappa_score,
    }
    for name, oracle in oracles.items():
        assert scores["classes"]["b"][name] == pytest.approx(oracle(expected == 1, actual == 1))
    assert scores["classes"]["d"]["recall"] is None
    assert scores["classes"]["e"]["f1"] is None


def test_calibration_recovers_the_generating_parameters():
    rng = np.random.default_rng(0)
    scores, intercepts = rng.normal(size=(5000, 3)), np.array([-1, 0, 1.5])
    labels = (2 * scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    calibration = fit_calibration(scores, encode_one_hot(labels, 3), is_multi_label=False)
    assert calibration.slope[0] == pytest.approx(2, abs=0.15)
    targets = rng.random(scores.shape) < special.expit(2 * scores + intercepts)
    calibration = fit_calibration(scores, targets, is_multi_label=True)
    np.testing.assert_allclose(
        [*calibration.slope, *calibration.intercepts], [2, *intercepts], atol=0.15
    )


def test_few_correct_predictions_do_not_yield_certainty():
    targets = encode_one_hot(np.arange(6) % 2, 2)
    scores = np.where(targets, 1.0, -1.0)
    probabilities = fit_calibration(scores, targets, False).compute_probabilities(scores)
    assert probabilities.max() == pytest.approx(7 / 8, abs=0.01)
