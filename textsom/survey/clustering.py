"""Clustering of respondents, with each cluster's bootstrap stability.

Distinct clusters (see `cluster_tendency`) are the components of a Gaussian mixture. Other data is
partitioned by k-means. Both operate on principal component scores.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from textsom.storage.schema import Key
from textsom.survey.cluster_tendency import Verdict, add_dither, assess_cluster_tendency
from textsom.survey.mixture import (
    Mixture,
    fit_kmeans,
    fit_mixture,
    init_kmeans_plus_plus,
    iter_merge_path,
)
from textsom.survey.pca import PrincipalAxes

MAX_GROUP_COUNT = 100
"""Largest number of groups or topics that a user may request for a map."""
STABILITY_THRESHOLD = 0.75
"""Mean Jaccard index from which a cluster is reported as stable (Hennig's guideline)."""


@dataclass(frozen=True)
class RespondentClusteringParameters:
    """Tuning constants of respondent clustering.

    The values are heuristic. `python -m benchmarks.surveys structures` measures their effect.
    """

    sample_size: int = 3000
    min_completeness: float = 0.75
    """Sampled rows have at least this proportion of the median number of observed values."""
    bootstrap_count: int = 20
    min_bootstrap_count: int = 6
    stability_tolerance: float = 0.005
    """Resampling stops early when every stability has a Monte Carlo standard error below this."""
    dissolution_threshold: float = 0.5
    """If a cluster's stability is lower, a mixture with fewer components is tried."""
    refinement_iterations: int = 4
    """EM iterations on the undithered responses, after model selection."""
    kmeans_restarts: int = 8
    bootstrap_kmeans_restarts: int = 2


CLUSTERING = RespondentClusteringParameters()


@dataclass(frozen=True)
class Partition:
    """A linear classifier on principal component scores. Cluster 0 is the largest.

    Attributes
    ----------
    axes : PrincipalAxes
    coefficients : ndarray of shape (cluster_count, component_count)
    intercepts : ndarray of shape (cluster_count,)
    """

    axes: Annotated[PrincipalAxes, Key("axes.")]
    coefficients: Annotated[np.ndarray, Key("partition.slopes")]
    intercepts: Annotated[np.ndarray, Key("partition.offsets")]

    def __len__(self) -> int:
        return len(self.intercepts)

    def assign(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's cluster label, or -1 if all of its values are NaN."""
        labels = (self.axes.project(rows) @ self.coefficients.T + self.intercepts).argmax(axis=1)
        return np.where(np.isnan(rows).all(axis=1), -1, labels).astype(np.int32)


@dataclass(frozen=True)
class Clustering:
    """The result of `cluster_respondents`."""

    verdict: Verdict
    partition: Partition | None = None
    stabilities: tuple[float, ...] = ()
    """Each cluster's mean Jaccard index with its best match over bootstrap refits."""


def cluster_respondents(
    rows: np.ndarray,
    step_sizes: np.ndarray,
    *,
    cluster_count: int | None = None,
    kmeans_counts: Sequence[int] = (4, 3, 2),
    is_unidimensional: bool = False,
    force_partition: bool = False,
    fit_mixtures: bool = True,
) -> Clustering:
    """Cluster respondents, and test whether the clusters are distinct.

    Parameters
    ----------
    rows : ndarray of shape (row_count, column_count)
        Responses in a fixed pseudorandom order, because the sample is a prefix. NaN is missing.
    step_sizes : ndarray of shape (column_count,)
        Distance between adjacent scale points.
    cluster_count : int, optional
        Requested number of clusters. By default it is selected automatically.
    kmeans_counts : sequence of int
        Cluster counts to try if there are no distinct clusters. The first stable one is used, or
        else the last.
    is_unidimensional : bool
        Run k-means on the first principal component only, unless the clusters are distinct.
    force_partition : bool
        Partition even if the verdict is "too few" or "unrelated". `cluster_count` implies this.
    fit_mixtures : bool
        Whether to test for distinct clusters.

    Returns
    -------
    Clustering
    """
    sample = _sample_complete_rows(rows)
    if len(sample) == 0:
        return Clustering("too few")
    rng = np.random.default_rng(0)
    axes = PrincipalAxes.fit(sample, step_sizes)
    mixtures, verdict = assess_cluster_tendency(sample, step_sizes, axes, rng, fit_mixtures)
    if verdict in ("too few", "unrelated") and not (force_partition or cluster_count):
        return Clustering(verdict)
    build_clustering = partial(_build_clustering, verdict, sample, step_sizes, rng=rng)
    candidates = []
    for mixture in (mixture for mixture in mixtures if cluster_count in (None, len(mixture))):
        spherical = mixture.spherical
        refit = partial(_refit_mixture, k=len(mixture), spherical=spherical, step_sizes=step_sizes)
        points = axes.project(sample)
        refined = fit_mixture(points, mixture, spherical, CLUSTERING.refinement_iterations)
        candidates.append(build_clustering(axes, refined, refit))
        if min(candidates[-1].stabilities) >= CLUSTERING.dissolution_threshold:
            return candidates[-1]
    if candidates:
        return candidates[0]
    if is_unidimensional and verdict != "distinct":
        axes = PrincipalAxes.fit(sample, step_sizes, 1)
    for k in [cluster_count] if cluster_count else kmeans_counts:
        model = fit_kmeans(axes.project(sample), k, rng, CLUSTERING.kmeans_restarts)
        clustering = build_clustering(axes, model, partial(_refit_kmeans, k=k))
        if min(clustering.stabilities) >= STABILITY_THRESHOLD:
            break
    return clustering


def compute_best_jaccard(
    labels: np.ndarray, other_labels: np.ndarray, cluster_count: int
) -> np.ndarray:
    """Return each cluster's maximum Jaccard index with a cluster of `other_labels`."""
    other_count = other_labels.max() + 1
    cells = labels * other_count + other_labels
    cell_counts = np.bincount(cells, minlength=cluster_count * other_count)
    intersections = cell_counts.reshape(cluster_count, other_count)
    unions = intersections.sum(axis=1)[:, None] + intersections.sum(axis=0) - intersections
    return (intersections / np.maximum(unions, 1)).max(axis=1)


def _sample_complete_rows(rows: np.ndarray) -> np.ndarray:
    """Return the first mostly complete rows. Imputed sparse rows would form a spurious cluster."""
    observed_counts = (~np.isnan(rows)).sum(axis=1)
    if not observed_counts.any():
        return rows[:0]
    min_count = CLUSTERING.min_completeness * np.median(observed_counts[observed_counts > 0])
    eligible_rows = np.flatnonzero(observed_counts >= min_count)
    return rows[eligible_rows[: CLUSTERING.sample_size]].astype(np.float64)


def _refit_mixture(
    rows: np.ndarray,
    axes: PrincipalAxes,
    rng: np.random.Generator,
    k: int,
    spherical: bool,
    step_sizes: np.ndarray,
) -> Mixture:
    points = axes.project(add_dither(rows, step_sizes, rng))
    path = iter_merge_path(points, init_kmeans_plus_plus(points, 2 * k + 1, rng), spherical=True)
    return fit_mixture(points, next(mixture for mixture in path if len(mixture) <= k), spherical)


def _refit_kmeans(
    rows: np.ndarray, axes: PrincipalAxes, rng: np.random.Generator, k: int
) -> Mixture:
    return fit_kmeans(axes.project(rows), k, rng, CLUSTERING.bootstrap_kmeans_restarts)


def _build_clustering(
    verdict: Verdict,
    sample: np.ndarray,
    step_sizes: np.ndarray,
    axes: PrincipalAxes,
    mixture: Mixture,
    refit: Callable[[np.ndarray, PrincipalAxes, np.random.Generator], Mixture],
    rng: np.random.Generator,
) -> Clustering:
    """Sort the non-empty components by size, and estimate their stability with `refit`."""
    sizes = np.bincount(mixture.assign(axes.project(sample)), minlength=len(mixture))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    coefficients, intercepts = mixture.compute_discriminants()
    partition = Partition(axes, coefficients[order], intercepts[order])
    labels = partition.assign(sample)
    jaccards = []
    for count in range(1, CLUSTERING.bootstrap_count + 1):
        resample = sample[rng.integers(len(sample), size=len(sample))]
        refit_axes = PrincipalAxes.fit(resample, step_sizes, axes.component_count)
        refit_labels = refit(resample, refit_axes, rng).assign(refit_axes.project(sample))
        jaccards.append(compute_best_jaccard(labels, refit_labels, len(partition)))
        if count >= CLUSTERING.min_bootstrap_count:
            standard_errors = np.std(jaccards, axis=0, ddof=1) / np.sqrt(count)
            if standard_errors.max() < CLUSTERING.stability_tolerance:
                break
    stabilities = np.mean(jaccards, axis=0)
    return Clustering(verdict, partition, tuple(stabilities.tolist()))
