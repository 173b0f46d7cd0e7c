import numpy as np
import pytest

from textsom import TSSOM
from textsom.som.message_length import LayerChoice, choose_layer_categorical


def fit_and_choose_layer(X, depth=5, dims=2, jobs=1):
    return TSSOM(depth, dims=dims, n_jobs=jobs).fit(X).choose_layer(X)


@pytest.mark.parametrize("distribution", ["random", "standard_normal", "exponential"])
@pytest.mark.parametrize("size", [(40, 5), (3000, 2), (3000, 30)])
def test_root_has_shortest_message_for_noise(distribution, size):
    X = getattr(np.random.default_rng(0), distribution)(size=size) * np.linspace(1, 4, size[1])
    choice = fit_and_choose_layer(X)
    assert (choice.shortest_layer, choice.layer) == (0, 1)
    assert (choice.lower_bounds < choice.lengths).all()


@pytest.mark.parametrize("layer", [1, 2, 3])
@pytest.mark.parametrize("feature_count", [2, 10, 50])
@pytest.mark.parametrize("cluster_size", [40, 200])
def test_selected_layer_matches_cluster_count_within_one_layer(layer, feature_count, cluster_size):
    rng = np.random.default_rng(layer)
    centres = 10 * rng.standard_normal((4**layer, feature_count))
    if feature_count == 2:
        centres = 5.0 * np.indices((2**layer,) * 2).reshape(2, -1).T
    X = np.repeat(centres, cluster_size, axis=0)
    assert fit_and_choose_layer(X + 0.4 * rng.standard_normal(X.shape)).shortest_layer in (
        layer,
        layer + 1,
    )


def test_selected_layer_increases_as_noise_decreases():
    rng = np.random.default_rng(0)
    t = 6 * rng.random(3000)
    curve, noise = np.column_stack([t / 3, np.sin(t)]), rng.standard_normal((3000, 2))
    choices = [
        fit_and_choose_layer(curve + size * noise, 9, dims=1) for size in (1, 0.1, 0.02, 0.004)
    ]
    assert (np.diff([choice.layer for choice in choices]) > 0).all()
    assert (np.diff([choice.accuracy for choice in choices]) < 0).all()


def test_message_length_of_gaussian_noise_equals_entropy():
    X = np.random.default_rng(0).standard_normal((5000, 8))
    choice = fit_and_choose_layer(X)
    entropy = X.size * np.log2(np.sqrt(2 * np.pi * np.e) / choice.accuracy)
    assert choice.lengths[0] == pytest.approx(entropy, rel=0.01)


def test_choice_is_invariant_to_order_threads_scale_and_missing_values():
    rng = np.random.default_rng(0)
    X = np.repeat(5 * rng.standard_normal((16, 12)), 60, axis=0) + rng.random((960, 12))
    choice = fit_and_choose_layer(X)
    assert np.array_equal(fit_and_choose_layer(X[::-1], jobs=3).lengths, choice.lengths)
    assert fit_and_choose_layer(X * 1024).lengths == pytest.approx(choice.lengths, rel=1e-3)
    X[rng.random(X.shape) < 0.05], X[3], X[:, 5] = np.nan, np.nan, np.nan
    assert fit_and_choose_layer(X).layer in (2, 3)
    stored = LayerChoice.from_arrays(choice.to_arrays())
    assert (stored.layer, stored.accuracy) == (choice.layer, choice.accuracy)


def test_duplicate_rows_do_not_form_clusters():
    X = np.random.default_rng(0).standard_normal((500, 10))
    assert fit_and_choose_layer(np.vstack([X, np.repeat(X[:2], 400, axis=0)])).shortest_layer == 0
    assert np.isfinite(fit_and_choose_layer(np.ones((5, 3))).lengths).all()


def test_root_has_shortest_message_for_shuffled_responses():
    rng = np.random.default_rng(0)
    answers = np.digitize(rng.normal(size=(3000, 1)) + rng.normal(0, 0.6, (3000, 6)), [-1, 0, 1])
    answers = np.where(rng.random(answers.shape) < 0.03, np.nan, answers)

    def choose_categorical_layer(answers):
        return choose_layer_categorical(answers, TSSOM(5).fit(answers).labels_, 5)

    correlated, shuffled = (
        choose_categorical_layer(answers),
        choose_categorical_layer(rng.permuted(answers, axis=0)),
    )
    assert correlated.shortest_layer >= 1
    assert correlated.layer == correlated.shortest_layer + 1
    assert (shuffled.shortest_layer, shuffled.layer) == (0, 2)


def test_categorical_code_matches_worked_example():
    choice = choose_layer_categorical([[0], [0], [1], [-1], [1]], [0, 0, 1, 1, -1], 1, dims=1)
    root = 1 / 2 * 3 / 4 * 1 / 6
    split = (1 / 2 * 3 / 4 * 1 / 6 * 3 / 8) * (1 / 2 * 3 / 4) * (1 / 2)
    assert choice.lengths == pytest.approx(-np.log2([root, split]))
    assert choice.lower_bounds == pytest.approx([-np.log2(4 / 27), 4])
