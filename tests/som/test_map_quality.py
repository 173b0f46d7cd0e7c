import numpy as np
import pytest
from minisom import MiniSom
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from textsom import KohonenSOM
from textsom.som import projections, quality

# A chain of four nodes that folds back, so that its ends lie close together.
HORSESHOE = np.array([[0, 0], [0, 4], [3, 4], [3, 0]])
ROWS = np.array([[1, 0], [0, 3], [np.nan, np.nan]])


def test_measures_match_worked_example():
    nodes, errors = quality.find_two_bmus(ROWS, HORSESHOE)
    assert nodes.tolist() == [[0, 3], [1, 0], [-1, -1]]
    assert errors[:2].tolist() == [[1, 4], [1, 9]]
    assert quality.quantization_error(ROWS, HORSESHOE) == 1
    assert quality.topographic_error(ROWS, HORSESHOE, (1, 4)) == 0.5
    assert quality.path_error(ROWS, HORSESHOE, (1, 4)) == ((1 + 4 + 3 + 4) + (1 + 4)) / 2
    assert quality.u_matrix(HORSESHOE, (1, 4)).tolist() == [[4, 3.5, 3.5, 4]]
    assert quality.coefficient_of_variation([9, 10, 11]) == pytest.approx(10)
    resamples = [[0, 1, 3], [0, 2, 3], [1, 1, -1]]
    stability = quality.pair_stability(resamples, [0, 0, 1], [1, 2, 2], (1, 4))
    assert stability == pytest.approx([2 / 3, 0, 1 / 3])


def test_path_error_traverses_zero_length_edges():
    assert quality.path_error([[0.5]], [[0], [5], [5], [2]], (4, 1)) == 0.5 + 5 + 0 + 3
    assert quality.path_error([[0.5]], [[0]], (1, 1)) == 0.5


def test_measures_match_minisom():
    X = np.random.default_rng(0).random((300, 21))
    reference = MiniSom(13, 6, 21, sigma=2, random_seed=0)
    reference.train(X, 1000)
    prototypes = reference.get_weights().reshape(-1, 21)
    assert quality.quantization_error(X, prototypes) == pytest.approx(
        reference.quantization_error(X)
    )
    assert quality.topographic_error(X, prototypes, (13, 6)) == reference.topographic_error(X) > 0
    u_matrix = quality.u_matrix(prototypes, (13, 6), diagonal=True)
    assert u_matrix / u_matrix.max() == pytest.approx(reference.distance_map("mean"), rel=1e-5)
    nodes = quality.find_two_bmus(X, prototypes)[0][:, 0]
    assert np.array_equal(quality.hits(nodes, (13, 6)), reference.activation_response(X))


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_measures_support_non_square_map_with_empty_nodes(topology):
    X = np.random.default_rng(0).random((20, 3)) * [10, 2, 1]
    som = KohonenSOM((11, 7), topology=topology).fit(X)
    hits, means = (
        quality.hits(som.labels_, (11, 7)),
        quality.node_means(X[:, 0], som.labels_, (11, 7)),
    )
    assert hits.shape == means.shape == quality.u_matrix(som.cluster_centers_, (11, 7)).shape
    assert hits.shape == (11, 7)
    assert np.array_equal(np.isnan(means), hits == 0)
    lattice_rows = som.transform(X)[:, 0]
    assert np.corrcoef(lattice_rows, X[:, 0])[0, 1] > 0.95
    for measure in (quality.topographic_error, quality.path_error):
        assert np.isfinite(measure(X, som.cluster_centers_, (11, 7), som.hexagonal))


def test_principal_components_match_scikit_learn():
    X = np.random.default_rng(0).standard_normal((200, 30)) * np.linspace(3, 1, 30)
    assert projections.principal_components(X) == pytest.approx(PCA(2).fit_transform(X), abs=1e-4)


def test_sammon_reduces_stress_and_preserves_planar_distances():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 5))

    def compute_stress(coordinates):
        return ((pdist(X) - pdist(coordinates)) ** 2 / pdist(X)).sum()

    assert compute_stress(projections.sammon(X)) < 0.7 * compute_stress(
        projections.principal_components(X)
    )
    plane = np.repeat(X[:, :2] @ rng.standard_normal((2, 6)), 2, axis=0)
    assert pdist(projections.sammon(plane)) == pytest.approx(pdist(plane), abs=1e-6)
