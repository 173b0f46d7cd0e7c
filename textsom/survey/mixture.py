"""Gaussian mixtures with a tied covariance, fitted by expectation-maximization (EM), and k-means.

The tied covariance absorbs continuous variation within every cluster, such as acquiescence bias,
so an additional component reduces the message length only where the density has another mode.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from textsom.survey.mixture_kernels import run_expectation_maximization, run_lloyd_iterations


@dataclass(frozen=True)
class MixtureParameters:
    """Tuning constants of EM and k-means.

    The values are heuristic. `python -m benchmarks.surveys structures` measures their effect.
    """

    max_iterations: int = 40
    tolerance: float = 2e-4
    """Minimum gain per iteration: in mean log-likelihood for EM, and relative for k-means."""
    regularization: float = 1e-4
    """Proportion of the mean variance that is added to the covariance's diagonal."""


MIXTURE = MixtureParameters()


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture with a tied covariance.

    Attributes
    ----------
    means : ndarray of shape (component_count, dimension_count)
    weights : ndarray of shape (component_count,)
    covariance : ndarray of shape (dimension_count, dimension_count)
    spherical : bool
        Whether `covariance` is constrained to a multiple of the identity.
    """

    means: np.ndarray
    weights: np.ndarray
    covariance: np.ndarray
    spherical: bool
    log_likelihood: float = -np.inf
    """Mean over the training rows, up to an additive constant."""

    def __len__(self) -> int:
        return len(self.weights)

    def compute_discriminants(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and intercepts of the components' linear discriminants."""
        coefficients = np.linalg.solve(self.covariance, self.means.T).T
        return coefficients, np.log(self.weights) - (coefficients * self.means).sum(axis=1) / 2

    def assign(self, points: np.ndarray) -> np.ndarray:
        """Return each point's most probable component."""
        coefficients, offsets = self.compute_discriminants()
        return (points @ coefficients.T + offsets).argmax(axis=1)

    def compute_separations(self) -> np.ndarray:
        """Return the pairwise Mahalanobis distances of the means, with an infinite diagonal."""
        products = self.compute_discriminants()[0] @ self.means.T
        squared_norms = np.diag(products)
        distances = np.sqrt(np.maximum(squared_norms[:, None] + squared_norms - 2 * products, 0))
        np.fill_diagonal(distances, np.inf)
        return distances

    def compute_message_length(self, row_count: int) -> float:
        """Return the message length in nats, by Schwarz's approximation (BIC / 2)."""
        k, dimension_count = self.means.shape
        parameter_count = k * (dimension_count + 1) + (
            1 if self.spherical else dimension_count * (dimension_count + 1) // 2
        )
        return parameter_count * np.log(row_count) / 2 - row_count * self.log_likelihood

    def merge_closest_pair(self) -> Mixture:
        """Return the mixture with two components merged, selected by Ward's criterion."""
        weights, means = self.weights.copy(), self.means.copy()
        costs = self.compute_separations() ** 2 / (1 / weights[:, None] + 1 / weights)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        means[a] = np.average(means[[a, b]], axis=0, weights=weights[[a, b]])
        weights[a] += weights[b]
        return Mixture(
            np.delete(means, b, 0), np.delete(weights, b), self.covariance, self.spherical
        )


def fit_mixture(
    points: np.ndarray,
    initial: Mixture,
    spherical: bool,
    max_iterations: int = MIXTURE.max_iterations,
) -> Mixture:
    """Fit a mixture by expectation-maximization.

    Parameters
    ----------
    points : ndarray of shape (row_count, dimension_count)
    initial : Mixture
        Initial parameters, which also set the number of components.
    spherical : bool
        Constrain the covariance to a multiple of the identity.
    max_iterations : int

    Returns
    -------
    Mixture
    """
    second_moments = points.T @ points / len(points)
    ridge = MIXTURE.regularization * np.trace(second_moments) / len(second_moments) + 1e-12
    parameters = (initial.means, initial.weights, initial.covariance)
    means, weights, covariance = (np.array(array, np.float64, order="C") for array in parameters)
    log_likelihood = run_expectation_maximization(
        np.ascontiguousarray(points.T, np.float32),
        second_moments,
        means,
        weights,
        covariance,
        spherical,
        ridge,
        MIXTURE.tolerance,
        max_iterations,
    )
    return Mixture(means, weights, covariance, spherical, log_likelihood)


def init_kmeans_plus_plus(points: np.ndarray, k: int, rng: np.random.Generator) -> Mixture:
    """Return a spherical mixture of at most `k` components, seeded by k-means++.

    scikit-learn's `kmeans_plusplus` is not used: its overhead of about 1.5 ms per call exceeds the
    cost of seeding at these sizes, and bootstrap refits seed hundreds of times per study.
    """
    columns, seeds = np.ascontiguousarray(points.T), [points[rng.integers(len(points))]]
    min_distances = np.square(columns - seeds[0][:, None]).sum(axis=0)
    while len(seeds) < k and min_distances.any():
        seeds.append(
            points[np.searchsorted(min_distances.cumsum(), rng.random() * min_distances.sum())]
        )
        min_distances = np.minimum(
            min_distances, np.square(columns - seeds[-1][:, None]).sum(axis=0)
        )
    covariance = np.eye(points.shape[1]) * (min_distances.mean() / points.shape[1] / 2 + 1e-4)
    return Mixture(np.array(seeds), np.full(len(seeds), 1 / len(seeds)), covariance, True)


def iter_merge_path(points: np.ndarray, mixture: Mixture, spherical: bool) -> Iterator[Mixture]:
    """Yield EM fits with one component fewer each, down to a single component.

    Starting with too many components and merging them avoids most local optima.
    """
    while True:
        mixture = fit_mixture(points, mixture, spherical)
        yield mixture
        if len(mixture) == 1:
            return
        mixture = mixture.merge_closest_pair()


def fit_kmeans(points: np.ndarray, k: int, rng: np.random.Generator, restart_count: int) -> Mixture:
    """Run Lloyd's k-means `restart_count` times, and return the solution of minimum inertia.

    The result has at most `k` components, and its `assign` selects the nearest mean.
    """
    columns = np.ascontiguousarray(points.T, np.float32)
    best_centroids, best_objective = points[:1], -np.inf
    for _ in range(restart_count):
        centroids = init_kmeans_plus_plus(points, k, rng).means
        count, objective = run_lloyd_iterations(
            columns, centroids, MIXTURE.tolerance, MIXTURE.max_iterations
        )
        if objective > best_objective:
            best_centroids, best_objective = centroids[:count], objective
    return Mixture(
        best_centroids,
        np.full(len(best_centroids), 1 / len(best_centroids)),
        np.eye(len(columns)),
        True,
    )
