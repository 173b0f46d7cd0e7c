import numpy as np
import pytest

from benchmarks import huh
from textsom import TSSOM, KohonenSOM
from textsom.errors import InputError
from textsom.som import kohonen_training, lattice, quality
from textsom.som.validity import compute_total_variance, rank_maps, validate_map


def compute_neighbourhood(bmus, shape, radius, hexagonal):
    distances = lattice.compute_lattice_distances(
        bmus, np.arange(shape[0] * shape[1]), shape, hexagonal
    )
    return np.exp(-(distances**2) / (2 * (radius / 2) ** 2)) * (distances <= radius + 1e-9)


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (7, 11)])
def test_online_rule_matches_reference_implementation(shape, hexagonal):
    X = np.random.default_rng(0).random((40, 3), np.float32)
    X[::5, 1] = np.nan
    initial_prototypes = np.random.default_rng(1).random((shape[0] * shape[1], 3), np.float32)
    radii, rng = range(3, 0, -1), np.random.default_rng(2)
    actual = kohonen_training.train_online(
        X, initial_prototypes, shape, hexagonal, radii, 1, (0.5, 0.1), rng
    )

    prototypes, rates = initial_prototypes.astype(float), iter(np.linspace(0.5, 0.1, 120))
    rng = np.random.default_rng(2)
    for radius in radii:
        for row in X[rng.permutation(40)]:
            differences = np.nan_to_num(row - prototypes)
            h = compute_neighbourhood(
                (differences**2).sum(axis=1).argmin(), shape, radius, hexagonal
            )
            prototypes += next(rates) * h[:, None] * differences
    assert actual == pytest.approx(prototypes, abs=1e-5)


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_batch_rule_converges_to_weighted_means(topology):
    X = np.random.default_rng(0).random((300, 2))
    som = KohonenSOM((5, 4), topology=topology, algorithm="batch", cycles=100).fit(X)
    h = compute_neighbourhood(som.labels_[:, None], (5, 4), 1, som.hexagonal)
    assert som.cluster_centers_ == pytest.approx(h.T @ X / h.sum(axis=0)[:, None], abs=1e-6)


@pytest.mark.parametrize("init", ["pca", "random"])
@pytest.mark.parametrize("algorithm", ["online", "batch"])
def test_map_of_uniform_square_is_ordered_and_independent_of_row_order(init, algorithm):
    X = np.random.default_rng(0).random((800, 2))
    som = KohonenSOM((8, 6), init=init, algorithm=algorithm)
    prototypes = som.fit(X).cluster_centers_
    assert quality.topographic_error(X, prototypes, (8, 6)) < 0.1
    assert quality.quantization_error(X, prototypes) < 0.06
    assert np.array_equal(som.fit(X[::-1]).cluster_centers_, prototypes)


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": 5},
        {"shape": (0, 3)},
        {"shape": (1000, 1000)},
        {"radius": (1, 3)},
        {"learning_rate": 0.5},
        {"cycles": 0},
        {"topology": "round"},
        {"init": np.zeros((2, 2))},
    ],
)
def test_invalid_parameters_raise_input_error(settings):
    with pytest.raises(InputError):
        KohonenSOM(**settings).fit(np.eye(3))


def test_bootstrap_lack_of_fit_matches_huh_table_1():
    for _, measured, published, *_ in huh.measure_table(huh.load_scaled_iris, huh.TABLE_1, 10):
        assert measured == pytest.approx(published, abs=0.12)


@pytest.mark.slow
def test_bootstrap_lack_of_fit_matches_huh_tables_2_and_3():
    table_2 = list(huh.measure_table(huh.generate_normal, huh.TABLE_2, 10))
    for _, measured, published, *_ in table_2:
        assert measured == pytest.approx(published, abs=0.15)
    for table in (table_2, huh.measure_table(huh.generate_log_normal, huh.TABLE_3, 10)):
        assert max(table, key=lambda row: row[1])[0] == "10x4"


def test_elongated_map_ranks_above_square_map_on_iris():
    elongated, square = rank_maps(huh.load_scaled_iris(), [(7, 7), (12, 4)])
    assert (elongated.shape, square.shape) == ((12, 4), (7, 7))
    assert elongated.apparent < elongated.bootstrap < elongated.split_half < square.split_half
    assert elongated.split_half == pytest.approx(1.04, abs=0.25)


@pytest.mark.parametrize("som", [TSSOM(3), KohonenSOM((6, 6), init="random", cycles=10)])
def test_validation_aligns_resamples_and_is_deterministic(som):
    # Along a diagonal, the sign of a resample's first principal axis would be arbitrary.
    X = np.random.default_rng(0).random((400, 2)) @ [[2, -2], [1, 1]]
    result = validate_map(som, X, repeats=2, jobs=1)
    assert result.apparent < result.bootstrap < 0.15 * compute_total_variance(X)
    assert 0.5 < result.stability < 1
    assert validate_map(som, X[::-1], repeats=2, jobs=3) == result
