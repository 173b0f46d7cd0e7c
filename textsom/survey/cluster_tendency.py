"""Cluster tendency: testing whether responses form distinct clusters or a continuum.

Any data can be partitioned, and partitions along a strong factor are even stable under resampling.
Clusters therefore count as distinct only if the density between them has a deep valley, or if a
Gaussian mixture compresses the responses clearly better than it compresses reference data that has
the same marginal distributions and correlations but no clusters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
lazy from scipy.sparse.csgraph import minimum_spanning_tree
lazy from scipy.special import ndtri

from textsom.survey.mixture import Mixture, fit_mixture, init_kmeans_plus_plus, iter_merge_path
from textsom.survey.pca import PrincipalAxes, are_correlated, compute_moments, normalize_covariance

Verdict = Literal["distinct", "degrees", "unrelated", "too few"]
"""Distinct clusters, a continuum, uncorrelated responses, or too few rows. Stored in manifests."""


@dataclass(frozen=True)
class TendencyParameters:
    """Tuning constants of the cluster tendency test.

    Except for `min_separation`, the values are heuristic. `python -m benchmarks.surveys structures`
    measures recovery and false positives on simulated surveys.
    """

    min_respondents: int = 30
    max_clusters: int = 12
    min_cluster_proportion: float = 0.025
    min_cluster_size: int = 5
    min_separation: float = 2.0
    """Mahalanobis distance below which a mixture of two equal Gaussians is unimodal."""
    min_spherical_separation: float = 1.5
    """Lower, because the elongation of their union reveals closer spherical clusters."""
    max_extra_spherical_clusters: int = 2
    """Clusters that a spherical mixture may have in excess of the best full-covariance mixture."""
    max_gain_loss: float = 0.2
    """Proportion of the best gain that a fallback mixture with fewer clusters may lose."""
    distinct_valley_ratio: float = 0.25
    """Valley-to-peak density ratio below which clusters are distinct without the reference test."""
    continuum_valley_ratio: float = 0.92
    """Valley-to-peak density ratio above which the responses are a continuum."""
    reference_count: int = 4
    """Maximum number of simulated reference data sets."""
    decisive_gain_ratio: float = 2.0
    """Simulation stops after two or more if the gain exceeds the threshold by this factor."""
    base_margin: float = 0.02
    sampling_margin: float = 0.6
    """The gain must exceed the reference's by ``base_margin + sampling_margin / sqrt(n)`` nats."""
    min_gain_ratio: float = 1.4
    """The gain must also be this multiple of the reference's."""
    min_bandwidth: float = 0.4
    bandwidth_factor: float = 1.2
    """The kernel density bandwidth is ``max(min_bandwidth, bandwidth_factor * n ** -0.2)``."""
    density_grid_size: int = 13
    density_pseudocount: float = 2
    min_attenuation: float = 0.3
    """Lower bound of the estimated attenuation of correlations by discretization."""


TENDENCY = TendencyParameters()


def assess_cluster_tendency(
    sample: np.ndarray,
    step_sizes: np.ndarray,
    axes: PrincipalAxes,
    rng: np.random.Generator,
    fit_mixtures: bool,
) -> tuple[list[Mixture], Verdict]:
    """Test whether `sample` has distinct clusters.

    Parameters
    ----------
    sample : ndarray of shape (row_count, column_count)
        Responses. NaN is a missing value.
    step_sizes : ndarray of shape (column_count,)
        Distance between adjacent scale points.
    axes : PrincipalAxes
        PCA fitted to `sample`.
    rng : Generator
    fit_mixtures : bool
        If false, correlated responses get the verdict "degrees" without further tests.

    Returns
    -------
    mixtures : list of Mixture
        Candidates in the space of `axes`, best first. Empty unless the verdict is "distinct".
    verdict : Verdict
    """
    if len(sample) < TENDENCY.min_respondents:
        return [], "too few"
    if not are_correlated(sample):
        return [], "unrelated"
    if not fit_mixtures:
        return [], "degrees"
    points = axes.project(add_dither(sample, step_sizes, rng))
    mixtures, gain = _select_mixtures(points, axes, rng)
    valley_ratio = _compute_valley_ratio(points, mixtures[0])
    if valley_ratio < TENDENCY.distinct_valley_ratio:
        return mixtures, "distinct"
    margin = TENDENCY.base_margin + TENDENCY.sampling_margin / np.sqrt(len(sample))
    if valley_ratio > TENDENCY.continuum_valley_ratio or gain < margin:
        return [], "degrees"
    reference_gains = []
    for reference_gain in _iter_reference_gains(sample, step_sizes, axes.component_count, rng):
        reference_gains.append(reference_gain)
        mean_gain = float(np.mean(reference_gains))
        threshold = max(mean_gain + margin, TENDENCY.min_gain_ratio * mean_gain)
        if len(reference_gains) > 1 and gain > TENDENCY.decisive_gain_ratio * threshold:
            break
    return (mixtures, "distinct") if gain > threshold else ([], "degrees")


def add_dither(rows: np.ndarray, step_sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add uniform noise one scale step wide, so that discrete scale points form no clusters."""
    return rows + (rng.random(rows.shape) - 0.5) * step_sizes


def _iter_reference_gains(
    sample: np.ndarray, step_sizes: np.ndarray, component_count: int, rng: np.random.Generator
) -> Iterator[float]:
    """Yield the gains of `_select_mixtures` on reference data sets without clusters."""
    for _ in range(TENDENCY.reference_count):
        reference = _sample_gaussian_copula(sample, rng)
        axes = PrincipalAxes.fit(reference, step_sizes, component_count)
        points = axes.project(add_dither(reference, step_sizes, rng))
        yield _select_mixtures(points, axes, rng)[1]


def _select_mixtures(
    points: np.ndarray, axes: PrincipalAxes, rng: np.random.Generator
) -> tuple[list[Mixture], float]:
    """Return admissible mixtures, and the first one's gain over one Gaussian in nats per row.

    The first has the minimum message length. The others have fewer clusters and a similar gain.
    """
    row_count = len(points)
    length = partial(Mixture.compute_message_length, row_count=row_count)
    initial = init_kmeans_plus_plus(points, TENDENCY.max_clusters + 2, rng)
    spherical_fits = [*iter_merge_path(points, initial, spherical=True)]
    full_fits = [fit_mixture(points, mixture, spherical=False) for mixture in spherical_fits]
    admissible = [mixture for mixture in full_fits if _is_admissible(mixture, axes, row_count)]
    best = min(admissible, key=length)
    # Spherical components have fewer parameters, so they separate close clusters with fewer rows.
    # They also split a single elongated cluster, so the number that they may add is limited.
    spherical_candidates = [
        mixture
        for mixture, full_fit in zip(spherical_fits, full_fits, strict=True)
        if 0 <= len(mixture) - len(best) <= TENDENCY.max_extra_spherical_clusters
        and length(mixture) < length(full_fit)
        and _is_admissible(mixture, axes, row_count)
    ]
    best = min([best, *spherical_candidates], key=length)
    total_gain = length(full_fits[-1]) - length(best)
    fallbacks = [
        mixture
        for mixture in admissible
        if len(mixture) < len(best)
        and length(mixture) - length(best) < TENDENCY.max_gain_loss * total_gain
    ]
    return [best, *fallbacks], total_gain / row_count


def _is_admissible(mixture: Mixture, axes: PrincipalAxes, row_count: int) -> bool:
    """Return whether all clusters are large enough and separated, on more than one column."""
    min_weight = max(TENDENCY.min_cluster_proportion, TENDENCY.min_cluster_size / row_count)
    if len(mixture) > TENDENCY.max_clusters or mixture.weights.min() < min_weight:
        return False
    column_means = mixture.means @ axes.components.T
    first, second = np.triu_indices(len(mixture), 1)
    squared_differences = (column_means[first] - column_means[second]) ** 2
    # One column may contribute half of a squared distance, or five times the average if greater.
    max_contribution = max(0.5, min(1, 5 / squared_differences.shape[1]))
    max_differences = max_contribution * squared_differences.sum(axis=1)
    has_dominant_column = (squared_differences.max(axis=1) > max_differences).any()
    threshold = TENDENCY.min_spherical_separation if mixture.spherical else TENDENCY.min_separation
    return mixture.compute_separations().min() >= threshold and not has_dominant_column


def _compute_valley_ratio(points: np.ndarray, mixture: Mixture) -> float:
    """Return the minimum ratio of the density between adjacent clusters to the lower peak.

    Clusters are adjacent if the minimum spanning tree of the means joins them. The density is a
    Gaussian kernel estimate along the pair's linear discriminant.
    """
    labels, separations = mixture.assign(points), mixture.compute_separations()
    coefficients = mixture.compute_discriminants()[0]
    spanning_tree = minimum_spanning_tree(np.nan_to_num(separations, posinf=0))
    min_ratio = 1.0
    for a, b in zip(*spanning_tree.nonzero(), strict=True):
        centred = points[(labels == a) | (labels == b)] - mixture.means[a]
        projections = centred @ (coefficients[b] - coefficients[a]) / separations[a, b]
        # Small samples have spurious valleys: widen the bandwidth and add a pseudocount.
        bandwidth = max(TENDENCY.min_bandwidth, len(centred) ** -0.2 * TENDENCY.bandwidth_factor)
        grid = np.linspace(0, separations[a, b], TENDENCY.density_grid_size)
        kernel_values = np.exp(-(((projections[:, None] - grid) / bandwidth) ** 2) / 2)
        density = kernel_values.sum(axis=0) + TENDENCY.density_pseudocount
        left_peaks = np.maximum.accumulate(density)
        right_peaks = np.maximum.accumulate(density[::-1])[::-1]
        min_ratio = min(min_ratio, float((density / np.minimum(left_peaks, right_peaks)).min()))
    return min_ratio


def _sample_gaussian_copula(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permute each column of `rows` by the ranks of a Gaussian sample with equal correlations."""
    is_missing = np.isnan(rows)
    sorted_values = np.sort(rows, axis=0)
    counts = np.maximum((~is_missing).sum(axis=0), 1)
    quantiles = np.minimum((np.arange(len(rows))[:, None] + 0.5) / counts, 1 - 1e-9)
    covariance = compute_moments(rows)[1]
    # Discretizing a Gaussian variable attenuates its correlations by this factor.
    attenuation = np.nansum(sorted_values * ndtri(quantiles), axis=0) / counts
    deviations = np.sqrt(np.diag(covariance) + 1e-12)
    attenuation = np.clip(attenuation / deviations, TENDENCY.min_attenuation, 1)
    latent_correlations = normalize_covariance(covariance) / np.outer(attenuation, attenuation)
    np.fill_diagonal(latent_correlations, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(latent_correlations)
    latent = rng.normal(size=rows.shape) @ (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    latent[is_missing] = np.inf
    reference = np.empty_like(rows)
    np.put_along_axis(reference, latent.argsort(axis=0), sorted_values, axis=0)
    return reference
