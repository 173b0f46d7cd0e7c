"""Principal component analysis (PCA) of survey responses with missing values."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textsom.storage.schema import Key


@dataclass(frozen=True)
class PcaParameters:
    """Tuning constants of the PCA.

    The values are heuristic. `python -m benchmarks.surveys structures` measures their effect.
    """

    max_components: int = 10
    """Largest number of components that are tested against the noise threshold."""
    noise_margin: float = 1.1
    """Multiplier of the Marchenko-Pastur upper edge."""
    min_pair_count: int = 30
    """Covariances estimated from fewer complete pairs are shrunk towards zero."""
    imputation_iterations: int = 15


PCA = PcaParameters()


def compute_moments(
    rows: np.ndarray, min_pair_count: int = PCA.min_pair_count
) -> tuple[np.ndarray, np.ndarray]:
    """Return the column means and the pairwise-complete covariance matrix. NaN is missing."""
    is_observed = ~np.isnan(rows)
    means = np.where(is_observed, rows, 0).sum(axis=0) / np.maximum(is_observed.sum(axis=0), 1)
    centred = np.where(is_observed, rows - means, 0)
    indicators = is_observed.astype(np.float32)
    # The lower bound on the divisor shrinks the noisy covariances of rarely observed pairs.
    pair_counts = np.maximum(indicators.T @ indicators, min(len(rows), min_pair_count))
    return means, centred.T @ centred / pair_counts


def normalize_covariance(covariance: np.ndarray) -> np.ndarray:
    """Convert a covariance matrix to a correlation matrix."""
    deviations = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    return covariance / np.outer(deviations, deviations)


def compute_noise_threshold(rows: np.ndarray) -> float:
    """Return the largest eigenvalue expected of unit-variance noise (Marchenko-Pastur edge)."""
    response_rate = (~np.isnan(rows)).mean()
    return PCA.noise_margin * (1 + np.sqrt(rows.shape[1] / (len(rows) * response_rate**2))) ** 2


def are_correlated(rows: np.ndarray) -> bool:
    """Return whether the correlation matrix's largest eigenvalue exceeds the noise threshold."""
    correlations = normalize_covariance(compute_moments(rows)[1])
    return bool(np.linalg.eigvalsh(correlations)[-1] > compute_noise_threshold(rows))


@dataclass(frozen=True)
class PrincipalAxes:
    """A fitted PCA that imputes missing values by their probabilistic PCA expectation.

    Attributes
    ----------
    means : ndarray of shape (column_count,)
    components : ndarray of shape (column_count, component_count)
        Eigenvectors, in descending order of eigenvalue.
    signal_ratios : ndarray of shape (component_count,)
        Proportion of each component's variance that is not noise.
    """

    means: Annotated[np.ndarray, Key("means")]
    components: Annotated[np.ndarray, Key("vectors")]
    signal_ratios: Annotated[np.ndarray, Key("signal")]

    @classmethod
    def fit(
        cls, rows: np.ndarray, step_sizes: np.ndarray, component_count: int | None = None
    ) -> PrincipalAxes:
        """Fit the components.

        Parameters
        ----------
        rows : ndarray of shape (row_count, column_count)
            Responses. NaN is a missing value.
        step_sizes : ndarray of shape (column_count,)
            Distance between adjacent scale points. Each column's variance is increased by the
            quantization variance, ``step_size ** 2 / 12``.
        component_count : int, optional
            By default, the number of components above the noise threshold, plus one.

        Returns
        -------
        PrincipalAxes
        """
        means, covariance = compute_moments(rows)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance + np.diag(step_sizes**2 / 12))
        eigenvalues, eigenvectors = np.maximum(eigenvalues[::-1], 1e-9), eigenvectors[:, ::-1]
        if component_count is None:
            component_count = _choose_component_count(eigenvalues, compute_noise_threshold(rows))
        discarded = eigenvalues[component_count:]
        noise_variance = discarded.mean() if len(discarded) else 0.0
        components = eigenvectors[:, :component_count]
        signs = np.sign(components[np.abs(components).argmax(axis=0), np.arange(component_count)])
        return cls(means, components * signs, 1 - noise_variance / eigenvalues[:component_count])

    @property
    def component_count(self) -> int:
        return self.components.shape[1]

    def project(self, rows: np.ndarray) -> np.ndarray:
        """Return the component scores of `rows`, of shape (row_count, component_count)."""
        is_missing = np.isnan(rows)
        centred = rows - self.means
        centred[is_missing] = 0
        points = centred @ self.components
        incomplete_rows = np.flatnonzero(is_missing.any(axis=1))
        observed_scores = scores = points[incomplete_rows]
        missing_mask = is_missing[incomplete_rows]
        for _ in range(PCA.imputation_iterations if len(incomplete_rows) else 0):
            imputed = missing_mask * ((scores * self.signal_ratios) @ self.components.T)
            scores = observed_scores + imputed @ self.components
        points[incomplete_rows] = scores
        return points


def _choose_component_count(eigenvalues: np.ndarray, noise_threshold: float) -> int:
    max_count = len(eigenvalues) - 2
    significant_ranks = (
        rank
        for rank in range(1, min(PCA.max_components, max_count) + 1)
        if eigenvalues[rank - 1] > noise_threshold * np.median(eigenvalues[rank:])
    )
    count = max(significant_ranks, default=1)
    # Keep one extra: two close clusters may differ only along a component below the threshold.
    return count + (count < max_count)
