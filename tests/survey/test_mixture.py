"""The compiled EM and k-means, checked against scikit-learn."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from textsom.survey.mixture import Mixture, fit_mixture
from textsom.survey.mixture_kernels import run_lloyd_iterations

CENTRES = np.array([[0.0, 0, 0], [4, 1, 0], [0, 5, 2]])
RNG = np.random.default_rng(0)
POINTS = CENTRES[RNG.integers(3, size=999)] + RNG.normal(size=(999, 3)) @ np.tri(3) / 2


def test_em_matches_tied_gaussian_mixture():
    initial = Mixture(CENTRES + 0.3, np.full(3, 1 / 3), np.eye(3), True)
    actual = fit_mixture(POINTS, initial, spherical=False)
    expected = GaussianMixture(3, covariance_type="tied", means_init=initial.means, random_state=0)
    expected.fit(POINTS)
    np.testing.assert_allclose(actual.means, expected.means_, atol=1e-3)
    np.testing.assert_allclose(actual.covariance, expected.covariances_, atol=2e-3)
    log_likelihood = actual.log_likelihood - 1.5 * np.log(2 * np.pi)
    assert log_likelihood == pytest.approx(expected.score(POINTS), abs=1e-4)


def test_lloyd_converges_like_scikit_learn():
    centroids = POINTS[:3].copy()
    run_lloyd_iterations(np.ascontiguousarray(POINTS.T, np.float32), centroids, 0.0, 99)
    expected = KMeans(3, init=POINTS[:3], n_init=1, tol=0).fit(POINTS)
    np.testing.assert_allclose(centroids, expected.cluster_centers_, atol=1e-4)


def test_lloyd_drops_empty_clusters():
    centroids = np.array([[99.0], [0], [5]])
    count, _ = run_lloyd_iterations(np.array([[0, 1, 5, 7]], np.float32), centroids, 1e-4, 9)
    assert centroids[:count, 0].tolist() == [0.5, 6]
