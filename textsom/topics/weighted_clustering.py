"""Clustering of weighted points: spherical k-means, hard EM and agglomerative merging."""

import heapq
import math

import numpy as np

from textsom.kernels.compilation import kernel

BLOCK_SIZE = 2048


def normalize_rows(points: np.ndarray) -> np.ndarray:
    """Scale each row to unit L2 norm. Zero rows stay zero."""
    norms = np.sqrt(np.einsum("ij,ij->i", points, points))
    return points / np.maximum(norms, 1e-30)[:, None]


def renumber_labels(labels: np.ndarray) -> np.ndarray:
    """Renumber cluster labels consecutively from 0, preserving their order."""
    return (np.cumsum(np.bincount(labels) > 0) - 1).astype(np.int32)[labels]


def sum_by_cluster(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, members: np.ndarray | None = None
) -> np.ndarray:
    """Add ``weights[i] * points[members[i]]`` to cluster ``labels[i]``; by default, point i."""
    members = np.arange(len(labels)) if members is None else members
    sums = np.zeros((labels.max() + 1, points.shape[1]), np.float32)
    entries = members.astype(np.int32), weights.astype(np.float32), labels.astype(np.int32)
    _accumulate_points(np.require(points, np.float32, ["C", "W"]), *entries, sums)
    return sums


def assign_clusters(
    points: np.ndarray, centroids: np.ndarray, bias: np.ndarray | None = None
) -> np.ndarray:
    """Assign each point to the centroid with the largest dot product plus `bias`, and renumber."""
    labels = np.empty(len(points), np.int32)
    for start in range(0, len(points), BLOCK_SIZE):
        scores = points[start : start + BLOCK_SIZE] @ centroids.T
        if bias is not None:
            scores += bias.astype(np.float32)
        labels[start : start + BLOCK_SIZE] = scores.argmax(axis=1)
    return renumber_labels(labels)


def refine_spherical_kmeans(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, iterations: int
) -> np.ndarray:
    """Run spherical k-means from the initial `labels`. Clusters that become empty are dropped."""
    for _ in range(iterations):
        labels = assign_clusters(points, normalize_rows(sum_by_cluster(points, weights, labels)))
    return labels


def refine_hard_em(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, iterations: int, variance: float
) -> np.ndarray:
    """Run hard EM for a mixture of isotropic Gaussians with a fixed `variance`.

    This is k-means with a bias towards clusters of larger total weight.
    """
    for _ in range(iterations):
        cluster_weights = np.bincount(labels, weights).astype(np.float32)
        means = sum_by_cluster(points, weights, labels) / cluster_weights[:, None]
        bias = variance * np.log(cluster_weights) - (means**2).sum(axis=1) / 2
        labels = assign_clusters(points, means, bias)
    return labels


def merge_clusters(
    points: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    count: int,
    size_exponent: float,
    adjacency: np.ndarray | None = None,
) -> np.ndarray:
    """Cluster agglomeratively: merge the cheapest pair until `count` clusters remain.

    A pair with total weights a and b costs ``(1 - cosine) * (a * b / (a + b)) ** size_exponent``,
    where the cosine is between the clusters' weighted sums.

    Parameters
    ----------
    points : ndarray of shape (point_count, feature_count)
    weights, labels : ndarray of shape (point_count,)
        The points' weights and initial clusters.
    count : int
    size_exponent : float
        1 gives Ward's criterion, which balances cluster sizes. 0 uses similarity alone.
    adjacency : ndarray of shape (edge_count, 2), optional
        Pairs of adjacent points. If present, only adjacent clusters merge.

    Returns
    -------
    ndarray of shape (point_count,)
        Consecutive cluster labels.
    """
    sums, cluster_weights = sum_by_cluster(points, weights, labels), np.bincount(labels, weights)
    directions, cluster_count = normalize_rows(sums), len(sums)
    adjacency_sets = (
        None if adjacency is None else _build_adjacency_sets(labels[adjacency], cluster_count)
    )
    parents, versions = np.arange(cluster_count), [0] * cluster_count
    is_active, exponent = np.ones(cluster_count, bool), float(size_exponent)
    # Lazy deletion: each cluster has one heap entry, recomputed if its partner's version changed.
    heap: list[tuple[float, int, int, int, int]] = []

    def push_cheapest_pair(a: int) -> None:
        candidates = (
            is_active.nonzero()[0]
            if adjacency_sets is None
            else np.array(sorted(adjacency_sets[a]), np.intp)
        )
        cost, b = _find_cheapest_merge(directions, cluster_weights, a, candidates, exponent)
        if b >= 0:
            heapq.heappush(heap, (cost, a, b, versions[a], versions[b]))

    for a in range(cluster_count):
        push_cheapest_pair(a)
    while cluster_count > count:
        _, a, b, a_version, b_version = heapq.heappop(heap)
        if versions[a] != a_version:
            continue
        if versions[b] == b_version:
            sums[a] += sums[b]
            cluster_weights[a] += cluster_weights[b]
            directions[a] = sums[a] / max(math.sqrt(sums[a] @ sums[a]), 1e-30)
            parents[b], is_active[b], cluster_count = a, False, cluster_count - 1
            versions[a] += 1
            versions[b] += 1
            if adjacency_sets is not None:
                _merge_adjacency_sets(adjacency_sets, a, b)
        push_cheapest_pair(a)
    return renumber_labels(_find_roots(parents)[labels])


def find_connected_components(vertex_count: int, edges: np.ndarray) -> np.ndarray:
    """Label the connected components of an undirected graph by vectorised union-find.

    `scipy.sparse.csgraph.connected_components` gives the same labels, but importing it costs more
    CPU time (150 ms) than this function takes on a 256 x 256 lattice (27 ms).
    """
    parents = np.arange(vertex_count)
    while len(edges := edges[parents[edges[:, 0]] != parents[edges[:, 1]]]):
        endpoint_roots = parents[edges]
        np.minimum.at(parents, endpoint_roots.max(axis=1), endpoint_roots.min(axis=1))
        parents = _find_roots(parents)
    return renumber_labels(parents)


def _find_roots(parents: np.ndarray) -> np.ndarray:
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def _build_adjacency_sets(pairs: np.ndarray, cluster_count: int) -> list[set[int]]:
    adjacency_sets: list[set[int]] = [set() for _ in range(cluster_count)]
    for a, b in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        adjacency_sets[a].add(b)
        adjacency_sets[b].add(a)
    return adjacency_sets


def _merge_adjacency_sets(adjacency_sets: list[set[int]], target: int, source: int) -> None:
    for neighbour in adjacency_sets[source]:
        adjacency_sets[neighbour].remove(source)
        adjacency_sets[neighbour].add(target)
    adjacency_sets[target] |= adjacency_sets[source]
    adjacency_sets[target].remove(target)


@kernel(fastmath={"reassoc", "contract"})
def _find_cheapest_merge(
    directions: np.ndarray,
    weights: np.ndarray,
    cluster: int,
    candidates: np.ndarray,
    size_exponent: float,
) -> tuple[float, int]:
    """Return the lowest cost of merging `cluster` with another, and that one or else -1."""
    min_cost, partner = np.inf, -1
    for other in candidates:
        cosine = np.float32(0)
        for j in range(directions.shape[1]):
            cosine += directions[cluster, j] * directions[other, j]
        size = weights[cluster] * weights[other] / (weights[cluster] + weights[other])
        cost = (1 - cosine) * size**size_exponent
        if other != cluster and (partner < 0 or cost < min_cost):
            min_cost, partner = cost, other
    return min_cost, partner


@kernel
def _accumulate_points(
    points: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(members)):
        point, cluster_sum, weight = points[members[i]], out[labels[i]], weights[i]
        for j in range(len(point)):
            cluster_sum[j] += weight * point[j]
