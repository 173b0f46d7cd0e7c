"""A diffusion map (Coifman and Lafon) of SOM nodes, in which broad topics dominate narrow ones.

The nodes are grouped by spherical k-means into at most a few hundred *patches*, regardless of their
lattice positions. The coordinates are the leading eigenvectors of a random walk on the patches'
affinity graph, extended to the nodes by the Nyström method.
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from textsom.storage.schema import Key
from textsom.topics.weighted_clustering import (
    BLOCK_SIZE,
    assign_clusters,
    normalize_rows,
    refine_spherical_kmeans,
    sum_by_cluster,
)

_INVERSE_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True)
class DiffusionParameters:
    """Tuning constants of the diffusion map.

    They were chosen on the corpora of benchmarks/topics.py, mainly 20 Newsgroups, Stack Overflow
    and BANKING77.

    Attributes
    ----------
    min_patches, max_patches : int
        Bounds on the patch count, which is otherwise 2/3 of the node count. With at most
        `min_patches` nodes, each node is a patch.
    patch_iterations : int
        Spherical k-means iterations that form the patches.
    max_components, min_eigenvalue
        Limits on the eigenvectors that are retained.
    min_similarity : float
        Lower bound on a cosine, which keeps the affinity graph connected.
    cap_quantile : float
        A patch's cosines, including the one with itself, are capped at this quantile. Otherwise
        near-duplicates, such as replies that quote each other, trap the walk and form a topic.
    min_cap_ratio : float
        Lower bound on that cap, relative to the patch's largest cosine. Otherwise a topic with
        fewer patches than lie above the quantile is flattened to the background level.
    dominance_threshold, dominance_exponent : float
        A patch that is similar to a proportion ``p > dominance_threshold`` of all rows has its
        weight multiplied by ``(p / dominance_threshold) ** -dominance_exponent``.
    dominance_bandwidth : float
        The constant coordinate in that similarity, relative to the geometric mean of the rows'
        norms. A larger value makes more patches similar.
    stationary_weight : float
        Weight of the stationary component in an embedding, relative to the next component's.
    max_neighbours, patches_per_neighbour : int
        A node has itself and one more nearest neighbour per `patches_per_neighbour` patches, up to
        `max_neighbours` in total.
    probed_patches : int
        Number of nearest patches in which those neighbours are searched.
    """

    min_patches: int = 48
    max_patches: int = 512
    patch_iterations: int = 4
    max_components: int = 128
    min_eigenvalue: float = 1e-5
    min_similarity: float = 1e-3
    cap_quantile: float = 0.985
    min_cap_ratio: float = 0.4
    dominance_threshold: float = 0.18
    dominance_exponent: float = 3.5
    dominance_bandwidth: float = 0.5
    stationary_weight: float = 1.3
    max_neighbours: int = 10
    patches_per_neighbour: int = 48
    probed_patches: int = 16


DIFFUSION = DiffusionParameters()


class DiffusionMap(NamedTuple):
    """Diffusion coordinates and a nearest-neighbour graph of the non-empty nodes.

    Attributes
    ----------
    coordinates : ndarray of shape (node_count, component_count)
        Component 0 is the stationary one, which does not separate nodes.
    eigenvalues : ndarray of shape (component_count,)
        Descending from 1.
    discounts : ndarray of shape (node_count,)
        Weight of each row on the node; below 1 within a dominant topic.
    patches : ndarray of shape (node_count,)
        Patch index of each node.
    nearest_neighbours : ndarray of shape (node_count, neighbour_count)
        The most similar nodes of each node, including itself.
    """

    coordinates: Annotated[np.ndarray, Key("coordinates")]
    eigenvalues: Annotated[np.ndarray, Key("strengths")]
    discounts: Annotated[np.ndarray, Key("discounts")]
    patches: Annotated[np.ndarray, Key("patches")]
    nearest_neighbours: Annotated[np.ndarray, Key("links")]

    def compute_embedding(self, cluster_count: int) -> np.ndarray:
        """Embed the nodes as unit vectors, attenuating the components beyond `cluster_count`."""
        eigenvalues = self.eigenvalues
        weights = (eigenvalues / (eigenvalues + eigenvalues[: cluster_count + 1][-1])) ** 2
        weights[0] = DIFFUSION.stationary_weight * weights[:2][-1]
        return normalize_rows(self.coordinates * weights)

    def smooth_embedding(self, points: np.ndarray, step_count: int) -> np.ndarray:
        """Average `points` over the symmetrised nearest-neighbour graph, `step_count` times."""
        neighbours = self.nearest_neighbours
        nodes = np.repeat(np.arange(len(points)), neighbours.shape[1])
        sources, targets = np.append(nodes, neighbours), np.append(neighbours, nodes)
        for _ in range(step_count):
            points = sum_by_cluster(points, np.ones(len(sources)), targets, sources)
            points /= np.bincount(targets)[:, None]
        return normalize_rows(points)


def fit_diffusion_map(
    points: np.ndarray,
    row_counts: np.ndarray,
    seeds: np.ndarray | None = None,
    find_neighbours: bool = True,
) -> DiffusionMap:
    """Fit a diffusion map to the non-empty nodes of a SOM.

    Parameters
    ----------
    points : ndarray of shape (node_count, feature_count)
        The unit-length centroid of each node.
    row_counts : ndarray of shape (node_count,)
        Number of rows on each node.
    seeds : ndarray of shape (patch_count,), optional
        The indices of the points that initialize the patches. Evenly spread by default.
    find_neighbours : bool, default True
        If False, each node's only neighbour is itself, so smoothing has no effect.

    Returns
    -------
    DiffusionMap
    """
    patches = _assign_patches(points, row_counts, seeds)
    patch_sizes = np.bincount(patches, row_counts)
    centroids = normalize_rows(sum_by_cluster(points, row_counts, patches))
    affinities, caps = _compute_affinities(centroids)
    discounts = _compute_dominance_discounts(affinities, patch_sizes)
    eigenvalues, eigenvectors = _decompose_random_walk(affinities, patch_sizes * discounts)
    coordinates = np.empty((len(points), len(eigenvalues)), np.float16)
    for start in range(0, len(points), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        similarities = np.clip(points[block] @ centroids.T, DIFFUSION.min_similarity, caps)
        coordinates[block] = normalize_rows(similarities**2 @ (eigenvectors / eigenvalues))
    if find_neighbours:
        neighbours = _find_nearest_neighbours(points, patches, centroids)
    else:
        neighbours = np.arange(len(points), dtype=np.int32)[:, None]
    return DiffusionMap(coordinates, eigenvalues, discounts[patches], patches, neighbours)


def _assign_patches(
    points: np.ndarray, row_counts: np.ndarray, seeds: np.ndarray | None
) -> np.ndarray:
    if len(points) <= DIFFUSION.min_patches:
        return np.arange(len(points), dtype=np.int32)
    if seeds is None:
        patch_count = np.clip(2 * len(points) // 3, DIFFUSION.min_patches, DIFFUSION.max_patches)
        # A low-discrepancy sequence spreads the seeds without aliasing with the lattice rows.
        sequence = np.arange(len(points)) * _INVERSE_GOLDEN_RATIO % 1
        seeds = np.argsort(sequence, kind="stable")[:patch_count]
    labels = assign_clusters(points, points[seeds])
    return refine_spherical_kmeans(points, row_counts, labels, DIFFUSION.patch_iterations)


def _compute_affinities(centroids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared, capped cosines between patches, and each patch's cap on a cosine."""
    similarities = np.maximum(centroids @ centroids.T, DIFFUSION.min_similarity)
    np.fill_diagonal(similarities, DIFFUSION.min_similarity)
    caps = np.quantile(similarities, DIFFUSION.cap_quantile, axis=1).astype(np.float32)
    caps = np.maximum(caps, DIFFUSION.min_cap_ratio * similarities.max(axis=1))
    similarities = np.minimum(similarities, np.sqrt(np.outer(caps, caps)))
    np.fill_diagonal(similarities, caps)
    return similarities**2, caps


def _decompose_random_walk(
    affinities: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the transition matrix's leading eigenvalues, and its left eigenvectors as columns."""
    scales = np.sqrt(weights / (affinities @ weights))
    eigenvalues, eigenvectors = np.linalg.eigh(affinities * np.outer(scales, scales))
    leading = np.flatnonzero(eigenvalues > DIFFUSION.min_eigenvalue)[::-1]
    leading = leading[: DIFFUSION.max_components]
    eigenvectors = eigenvectors[:, leading] * scales[:, None]
    return eigenvalues[leading].astype(np.float32), eigenvectors.astype(np.float32)


def _compute_dominance_discounts(affinities: np.ndarray, patch_sizes: np.ndarray) -> np.ndarray:
    """Compute weights below 1 for the patches of a topic that contains many of the rows.

    Clustering allocates clusters in proportion to weight. Without the discount, a topic with half
    of the rows would get half of the clusters, while small topics would share one.
    """
    eigenvalues, eigenvectors = _decompose_random_walk(affinities, patch_sizes)
    embedding = eigenvectors / eigenvectors[:, :1] * eigenvalues**2
    # Scale by the typical row's norm. The leading component may only separate a few outliers, and
    # at its scale all other rows would appear to be one topic.
    norms = np.maximum(np.linalg.norm(embedding[:, 1:], axis=1), 1e-9)
    typical_norm = np.exp(np.average(np.log(norms), weights=patch_sizes))
    embedding[:, 0] = DIFFUSION.dominance_bandwidth * typical_norm
    embedding = normalize_rows(embedding)
    proportions = np.maximum(embedding @ embedding.T, 0) ** 2 @ patch_sizes / patch_sizes.sum()
    excess = np.maximum(proportions / DIFFUSION.dominance_threshold, 1)
    return excess**-DIFFUSION.dominance_exponent


def _find_nearest_neighbours(
    points: np.ndarray, patches: np.ndarray, centroids: np.ndarray
) -> np.ndarray:
    """Find approximate nearest neighbours, using the patches as an inverted file (IVF) index."""
    k = min(DIFFUSION.max_neighbours, 1 + len(centroids) // DIFFUSION.patches_per_neighbour)
    members = np.split(np.argsort(patches, kind="stable"), np.cumsum(np.bincount(patches))[:-1])
    probes = np.argsort(-centroids @ centroids.T, axis=1)[:, : DIFFUSION.probed_patches]
    neighbours = np.empty((len(points), k), np.int32)
    for nodes, probed_patches in zip(members, probes.tolist(), strict=True):
        candidates = np.concatenate([members[patch] for patch in probed_patches])
        distances = -points[nodes] @ points[candidates].T
        neighbours[nodes] = candidates[np.argpartition(distances, k - 1, axis=1)[:, :k]]
    return neighbours
