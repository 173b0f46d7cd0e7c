"""Spectral clustering of a map's nodes into any number of connected regions, which are topics.

The non-empty nodes are clustered in diffusion coordinates, regardless of their lattice positions.
Each cluster is then split into its connected components on the lattice, and adjacent components
are merged until the requested number of regions remains.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textsom.som.lattice import Shape, build_neighbour_table, list_edges
from textsom.som.projections import limit_blas_threads
from textsom.som.tree import TreeMap
from textsom.storage.schema import Key
from textsom.topics.diffusion_map import DiffusionMap, fit_diffusion_map
from textsom.topics.weighted_clustering import (
    find_connected_components,
    merge_clusters,
    normalize_rows,
    refine_hard_em,
    refine_spherical_kmeans,
    renumber_labels,
    sum_by_cluster,
)


@dataclass(frozen=True)
class TopicClusteringParameters:
    """Tuning constants of topic clustering.

    They were chosen on the corpora of benchmarks/topics.py, mainly 20 Newsgroups, Stack Overflow
    and BANKING77.

    Attributes
    ----------
    cluster_size_exponent, component_size_exponent : float
        The `size_exponent` of `merge_clusters` for clusters and for connected components. The
        second is higher, or the largest cluster would absorb every small component.
    kmeans_iterations, em_iterations : int
        Refinement iterations before and after the clusters are merged.
    em_variance : float
        The `variance` of `refine_hard_em`.
    coarse_region_count : int
        Above this count the dominance discounts fade, so that a dominant topic can be split.
    regions_per_smoothing_step, max_smoothing_steps : int
        The embedding is smoothed once at `coarse_region_count` regions, and once more for each
        further `regions_per_smoothing_step`, because small regions need detail within patches.
    min_eigenvalue_ratio : float
        An eigenvalue is significant above this fraction of the largest non-stationary one.
    min_eigengap : float
        The ratio of consecutive eigenvalues that counts as an eigengap.
    cube_root_factor, max_default_count
        Without an eigengap, the default count is at least `cube_root_factor` times the cube root of
        the row count. It never exceeds `max_default_count`.
    max_region_proportion : float
        An eigengap below that minimum is ignored if one region would exceed this share of the rows.
    max_mean_cosine : float
        The mean cosine between rows above which their common direction is attenuated.
    """

    cluster_size_exponent: float = 0.6
    component_size_exponent: float = 0.9
    kmeans_iterations: int = 2
    em_iterations: int = 5
    em_variance: float = 0.03
    coarse_region_count: int = 25
    regions_per_smoothing_step: int = 10
    max_smoothing_steps: int = 6
    min_eigenvalue_ratio: float = 0.2
    min_eigengap: float = 1.5
    cube_root_factor: float = 2 / 3
    max_default_count: int = 40
    max_region_proportion: float = 0.6
    max_mean_cosine: float = 0.3


CLUSTERING = TopicClusteringParameters()


@dataclass(frozen=True)
class RegionModel:
    """The state needed to partition a map into regions without access to its rows.

    Attributes
    ----------
    lattice_shape : ndarray of shape (2,)
        Rows and columns of the finest layer.
    occupied_nodes : ndarray of shape (occupied_count,)
        The nodes that have rows, ascending.
    row_counts : ndarray of shape (occupied_count,)
    diffusion : DiffusionMap
        The diffusion map of `occupied_nodes`.
    """

    lattice_shape: Annotated[np.ndarray, Key("shape")]
    occupied_nodes: Annotated[np.ndarray, Key("filled")]
    row_counts: Annotated[np.ndarray, Key("sizes")]
    diffusion: Annotated[DiffusionMap, Key("")]

    def cut(self, count: int | None = None) -> np.ndarray:
        """Partition the lattice into connected, non-empty regions.

        Parameters
        ----------
        count : int, optional
            Number of regions, capped at the number of occupied nodes. Estimated by default.

        Returns
        -------
        ndarray of shape (node_count,)
            Each node's region. Regions are numbered by descending row count.
        """
        count = min(count or self.estimate_region_count(), len(self.occupied_nodes))
        height, width = self.lattice_shape.tolist()
        nearest_occupied = find_nearest_occupied((height, width), self.occupied_nodes)
        adjacency = nearest_occupied[list_edges((height, width))]
        points, weights = embed_points(self.diffusion, self.row_counts, count)
        with limit_blas_threads():
            components = self._find_cluster_components(points, weights, count, adjacency)
            regions = merge_clusters(
                points, weights, components, count, CLUSTERING.component_size_exponent, adjacency
            )
        size_order = np.argsort(-np.bincount(regions, self.row_counts), kind="stable")
        return np.argsort(size_order).astype(np.int32)[regions[nearest_occupied]]

    def estimate_region_count(self) -> int:
        """Estimate the number of topics with the eigengap heuristic.

        k well-separated topics give k eigenvalues near 1, followed by a gap. Without a gap the
        topics overlap, and the estimate is the number of significant eigenvalues, with a minimum
        that grows with the row count. The same applies if the gap only separates a few outliers.
        """
        eigenvalues, row_count = self.diffusion.eigenvalues, int(self.row_counts.sum())
        threshold = CLUSTERING.min_eigenvalue_ratio * eigenvalues[:2][-1]
        significant_count = int(np.count_nonzero(eigenvalues > threshold))
        max_count = CLUSTERING.max_default_count
        count = min(significant_count, max_count, math.ceil(math.sqrt(row_count)))
        min_count = min(math.ceil(CLUSTERING.cube_root_factor * math.cbrt(row_count)), max_count)
        first_candidate = max(2, (count + 1) // 2)
        ratios = eigenvalues / np.append(eigenvalues[1:], eigenvalues[-1])
        gaps = ratios[first_candidate - 1 : count]
        if gaps.max(initial=0) > CLUSTERING.min_eigengap:
            count = first_candidate + int(gaps.argmax())
            if count >= min_count or self._is_balanced(count):
                return count
        return max(count, min_count)

    def _is_balanced(self, count: int) -> bool:
        is_in_largest = self.cut(count)[self.occupied_nodes] == 0
        proportion = float(np.average(is_in_largest, weights=self.row_counts))
        return proportion <= CLUSTERING.max_region_proportion

    def _find_cluster_components(
        self, points: np.ndarray, weights: np.ndarray, count: int, adjacency: np.ndarray
    ) -> np.ndarray:
        """Cluster the nodes and label the clusters' connected components; at least `count`."""
        labels = cluster_points(points, weights, self.diffusion.patches, count)
        internal_edges = adjacency[np.equal(*labels[adjacency].T)]
        components = find_connected_components(len(points), internal_edges)
        return components if components.max() >= count - 1 else np.arange(len(points))


def embed_points(
    diffusion: DiffusionMap, row_counts: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points' coordinates and weights for a partition into `count` clusters."""
    points = diffusion.compute_embedding(count)
    points = diffusion.smooth_embedding(points, count_smoothing_steps(count))
    exponent = min(1, CLUSTERING.coarse_region_count / count)
    return points, row_counts * diffusion.discounts**exponent


def count_smoothing_steps(count: int) -> int:
    """Return how many times the embedding is smoothed for a partition into `count` clusters."""
    excess_count = count - CLUSTERING.coarse_region_count
    step_count = 1 + excess_count // CLUSTERING.regions_per_smoothing_step
    return min(max(step_count, 0), CLUSTERING.max_smoothing_steps)


def cluster_points(
    points: np.ndarray, weights: np.ndarray, patches: np.ndarray, count: int
) -> np.ndarray:
    """Merge `patches` into at most `count` clusters, and refine their boundaries."""
    labels = refine_spherical_kmeans(points, weights, patches, CLUSTERING.kmeans_iterations)
    labels = merge_clusters(points, weights, labels, count, CLUSTERING.cluster_size_exponent)
    return refine_hard_em(points, weights, labels, CLUSTERING.em_iterations, CLUSTERING.em_variance)


def fit_region_model(tree: TreeMap, X: np.ndarray, nodes: np.ndarray) -> RegionModel:
    """Fit the model from which any number of regions can be cut.

    Parameters
    ----------
    tree : TreeMap
    X : ndarray of shape (row_count, feature_count)
        Unit-length rows.
    nodes : ndarray of shape (row_count,)
        Each row's node on the finest layer.

    Returns
    -------
    RegionModel
    """
    occupied_nodes, row_counts = np.unique(nodes, return_counts=True)
    points = normalize_rows(sum_by_cluster(X, np.ones(len(X)), renumber_labels(nodes)))
    with limit_blas_threads():
        diffusion = fit_diffusion_map(reduce_anisotropy(points, row_counts), row_counts)
    return RegionModel(np.array(tree.get_shape()), occupied_nodes, row_counts, diffusion)


def reduce_anisotropy(points: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    """Shrink the mean direction if the mean cosine is high, as with many neural embeddings."""
    mean = (row_counts / row_counts.sum()).astype(np.float32) @ points
    mean_cosine, target = float(mean @ mean), CLUSTERING.max_mean_cosine
    if not target < mean_cosine < 0.9999:
        return points
    mean_scale = (target / (1 - target) * (1 - mean_cosine) / mean_cosine) ** 0.5
    return normalize_rows(points - (1 - mean_scale) * mean)


def find_nearest_occupied(shape: Shape, occupied_nodes: np.ndarray) -> np.ndarray:
    """Map each node to an index into `occupied_nodes` by multi-source breadth-first search.

    The nodes that map to one index are connected.
    """
    neighbour_table = build_neighbour_table(shape)
    nearest = np.full(len(neighbour_table), -1, np.int32)
    nearest[occupied_nodes] = np.arange(len(occupied_nodes))
    frontier = occupied_nodes
    while len(frontier):
        targets = neighbour_table[frontier].ravel()
        sources = np.repeat(frontier, neighbour_table.shape[1])
        is_unvisited = (targets >= 0) & (nearest[targets] < 0)
        frontier, first_indices = np.unique(targets[is_unvisited], return_index=True)
        nearest[frontier] = nearest[sources[is_unvisited][first_indices]]
    return nearest
