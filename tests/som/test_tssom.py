import subprocess
import sys

import numba
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from textsom import TSSOM, KohonenSOM
from textsom.errors import InputError, LimitError
from textsom.kernels.thread_pool import (
    COMPLETED_TASKS,
    NEXT_TASK,
    ThreadPool,
    fetch_and_increment,
    wait_for_tasks,
)
from textsom.som import lattice, quality
from textsom.som.orientation import align_orientation
from textsom.som.tree import TreeMap, train_tree


def make_blobs(n=2000, feature_count=19, cluster_count=12, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((cluster_count, feature_count))
    rows = centres[np.arange(n) % cluster_count] + noise * rng.standard_normal((n, feature_count))
    return rows.astype(np.float32)


def compute_squared_distances(X, prototypes):
    return np.nansum((X[:, None].astype(float) - prototypes) ** 2, axis=-1)


@parametrize_with_checks(
    [TSSOM(3), KohonenSOM((4, 3), cycles=2), KohonenSOM((2, 3), algorithm="batch", init="random")]
)
def test_estimators_pass_scikit_learn_checks(estimator, check):
    check(estimator)


def test_tssom_works_in_scikit_learn_pipeline():
    X = make_blobs(300)
    pipeline = make_pipeline(StandardScaler(), TSSOM(n_layers=3))
    nodes = pipeline.fit_predict(X)
    assert pipeline[-1].cluster_centers_.shape == (64, 19)
    assert np.array_equal(pipeline.predict(X), nodes)
    assert np.array_equal(pipeline.transform(X) @ [8, 1], nodes)


@pytest.mark.parametrize(("dims", "depth"), [(2, 5), (1, 8)])
@pytest.mark.parametrize("sigma", [None, 1.0])
def test_tree_search_approximates_exhaustive_bmu_search(dims, depth, sigma):
    X = make_blobs(1000)
    som = TSSOM(depth, dims=dims, sigma=sigma).fit(X)
    nodes, errors = som.assign(X)
    exact = compute_squared_distances(X, som.cluster_centers_)
    assert np.array_equal(nodes, som.labels_)
    assert errors == pytest.approx(exact[np.arange(len(X)), nodes], rel=1e-5)
    assert np.mean(nodes == exact.argmin(axis=1)) > 0.9
    assert errors.mean() < 1.01 * exact.min(axis=1).mean()

    # No child of the parent BMU or of its neighbours is nearer.
    parent_bmus = som.tree_.assign(X, layer=depth - 1)[0]
    parents = lattice.find_ancestors(np.arange(exact.shape[1]), depth, depth - 1, dims)
    is_searched = lattice.are_adjacent(
        parent_bmus[:, None], parents, som.tree_.get_shape(depth - 1)
    )
    assert (errors <= np.where(is_searched, exact, np.inf).min(axis=1) * (1 + 1e-5)).all()


@pytest.mark.parametrize("sigma", [None, 0.8])
def test_converged_layer_satisfies_batch_rule(sigma):
    X = make_blobs(800, cluster_count=4, noise=0.05) + np.float32(3)
    som = TSSOM(1, sigma=sigma).fit(X)
    distances = lattice.compute_lattice_distances(som.labels_[:, None], np.arange(4), (2, 2))
    h = (
        np.exp(-(distances**2) / (2 * sigma**2))
        if sigma
        else (distances == 0) + 0.5 * (distances == 1)
    )
    assert som.cluster_centers_ == pytest.approx(h.T @ X / h.sum(axis=0)[:, None], abs=2e-3)


def test_sigma_trades_quantization_error_for_topographic_error():
    line = np.linspace(0, 1, 3000)[:, None]
    assert (np.diff(TSSOM(7, dims=1).fit(line).cluster_centers_[:, 0]) > 0).all()
    X = make_blobs()
    tight, smooth = (TSSOM(4, sigma=sigma).fit(X).cluster_centers_ for sigma in (None, 2))
    assert quality.mean_squared_error(X, tight) < quality.mean_squared_error(X, smooth)
    assert quality.topographic_error(X, tight, (16, 16)) > quality.topographic_error(
        X, smooth, (16, 16)
    )


def test_tight_clusters_occupy_many_nodes():
    som = TSSOM(6).fit(make_blobs(400, feature_count=50, cluster_count=4, noise=0.03))
    assert len(np.unique(som.labels_)) > 350
    assert np.bincount(lattice.find_ancestors(som.labels_, 6, 1)).min() > 50


def test_fit_is_bit_identical_for_any_row_order_and_thread_count():
    X = make_blobs(20_000, feature_count=70)
    weights = np.random.default_rng(1).random(len(X))
    X[:500], X[::9, 3] = X[500], np.nan
    order = np.random.default_rng(2).permutation(len(X))
    serial = TSSOM(5, n_jobs=1).fit(X, sample_weight=weights)
    parallel = TSSOM(5, n_jobs=3).fit(X[order], sample_weight=weights[order])
    assert np.array_equal(serial.cluster_centers_, parallel.cluster_centers_)
    assert np.array_equal(serial.labels_[order], parallel.labels_)


def test_worker_exception_releases_waiting_threads():
    @numba.njit(nogil=True)
    def run_tasks_in_order(counters, task):
        task = fetch_and_increment(counters, NEXT_TASK) if task < 0 else task
        while task < 1000:
            if not wait_for_tasks(counters, task):
                return task
            if task == 500:
                raise ArithmeticError
            fetch_and_increment(counters, COMPLETED_TASKS)
            task = fetch_and_increment(counters, NEXT_TASK)
        return -1

    with ThreadPool(2) as pool, pytest.raises(ArithmeticError):
        pool.run_task_loop(run_tasks_in_order, 2)


def test_restored_map_assigns_single_rows_as_in_batch():
    X = make_blobs(200)
    X[::7, 2] = np.nan
    tree = train_tree(X, 5)
    nodes, errors = tree.assign(X)
    stored = TreeMap.from_arrays({name: array.copy() for name, array in tree.to_arrays().items()})
    single_row_results = np.array([stored.assign(row[None]) for row in X])[:, :, 0]
    assert np.array_equal(single_row_results, np.column_stack([nodes, errors]))
    assert stored.assign(X[:0])[0].shape == (0,)


def test_weights_equal_duplicates_and_survive_sampling():
    X = make_blobs(300)
    weights = np.arange(300) % 4
    weighted = TSSOM(3).fit(X, sample_weight=weights)
    copied = TSSOM(3).fit(np.repeat(X, weights, axis=0))
    assert np.array_equal(weighted.cluster_centers_, copied.cluster_centers_)

    X, weights = np.random.default_rng(0).random((50_000, 1)), np.ones(50_000)
    X[7], weights[7] = 10.5, 50_000
    assert train_tree(X, 1, weights=weights).get_prototypes(0) == pytest.approx(5.5, abs=0.3)


@pytest.mark.parametrize("som", [TSSOM(3), KohonenSOM((5, 4)), KohonenSOM(algorithm="batch")])
def test_missing_and_constant_values_are_accepted_and_infinity_is_rejected(som):
    X = make_blobs(300, feature_count=6)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    X[:, 1], X[:, 4], X[17] = 7, np.nan, np.nan
    nodes, errors = som.fit(X).assign(X)
    assert np.flatnonzero(nodes < 0).tolist() == [17]
    assert np.isnan(som.transform(X[17:18])).all()
    assert np.isfinite(som.cluster_centers_).all()
    assert som.cluster_centers_[:, 1] == pytest.approx(7)
    exact = compute_squared_distances(X, som.cluster_centers_).min(axis=1)
    assert np.delete(errors, 17) == pytest.approx(np.delete(exact, 17), rel=1e-4, abs=1e-9)

    X[40, 2] = -np.inf
    for call in (som.predict, som.fit):
        with pytest.raises(InputError, match=r"Row 40, column 2 .* infinity"):
            call(X)


def test_missing_values_are_not_treated_as_zero():
    X = np.random.default_rng(0).random((2000, 2)) + 100
    X[::2, 1] = np.nan
    assert TSSOM(4).fit(X).cluster_centers_.min() > 99.9


@pytest.mark.parametrize("n", [1, 2, 5])
def test_few_distinct_rows_get_distinct_nodes(n):
    X = np.repeat(make_blobs(n), 3, axis=0)
    nodes = TSSOM(4).fit(X).labels_.reshape(n, 3)
    assert (nodes == nodes[:, :1]).all()
    assert len(np.unique(nodes)) == n


@pytest.mark.parametrize(
    ("settings", "weights", "error", "message"),
    [
        ({"n_layers": 40}, None, LimitError, "at most 11 layers"),
        ({"n_layers": 2.5}, None, InputError, "non-negative integer"),
        ({"dims": 3}, None, InputError, "1 or 2 dimensions"),
        ({"sigma": -1}, None, InputError, "sigma"),
        ({}, [1, -1, 1], InputError, "weight of row 1"),
        ({}, [0, 0, 0], InputError, "Every weight is zero"),
    ],
)
def test_invalid_parameters_raise_descriptive_errors(settings, weights, error, message):
    with pytest.raises(error, match=message):
        TSSOM(**settings).fit(np.eye(3), sample_weight=weights)


def test_new_map_aligns_with_previous_map():
    X = np.random.default_rng(0).random((2000, 2)) * [3, 2]
    old = train_tree(X, 4)
    old_nodes = old.assign(X)[0]

    def measure_displacement(tree, rows):
        return lattice.compute_lattice_distances(tree.assign(rows)[0], old_nodes, (16, 16)).mean()

    reflected = -X * [1, 2]
    new = train_tree(reflected, 4)
    assert measure_displacement(new, reflected) > 5
    assert (
        measure_displacement(
            align_orientation(new, new.assign(reflected)[0], old_nodes, 4), reflected
        )
        < 1.5
    )
    stretched = X * [0.8, 1.25]
    assert measure_displacement(train_tree(stretched, 4), stretched) > 5
    assert measure_displacement(train_tree(stretched, 4, init=old), stretched) < 1.5


def test_node_assignment_does_not_import_scikit_learn():
    script = "import sys, textsom.som.message_length; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
