"""Consensus clustering (Strehl and Ghosh, 2002), which makes topics stable between builds.

One spectral clustering depends on its initial patches. Several are therefore computed from
different seeds and refined, and the points that they mostly keep together form the consensus.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from textsom.topics.clustering import (
    CLUSTERING,
    cluster_points,
    count_smoothing_steps,
    embed_points,
    reduce_anisotropy,
)
from textsom.topics.diffusion_map import fit_diffusion_map
from textsom.topics.refinement import REFINEMENT, refine_topics
from textsom.topics.weighted_clustering import (
    merge_clusters,
    normalize_rows,
    refine_spherical_kmeans,
    renumber_labels,
)


@dataclass(frozen=True)
class ConsensusParameters:
    """Constants of `cluster_by_consensus`. They are round values that bound the build time.

    Attributes
    ----------
    member_count : int
        The number of clusterings. On the Hadoop reports, builds that differ in 1% of their rows
        agree with an adjusted Rand index of about 0.75 with five, and 0.8 with ten.
    max_documents : int
        The limit on the number of documents. On the larger corpora of benchmarks/topics.py, a
        consensus added half to the build time and nothing to NMI.
    min_patches, patches_per_cluster : int
        Lower bounds on the number of patches of a member.
    max_cluster_count : int
        The limit on the number of clusters. The time is cubic in the number of patches.
    member_iterations : (int, int)
        The `vector_iterations` and `term_iterations` of a member's refinement.
    consensus_iterations : int
        Spherical k-means iterations on the members' labels.
    """

    member_count: int = 10
    max_documents: int = 5000
    min_patches: int = 200
    patches_per_cluster: int = 3
    max_cluster_count: int = 200
    member_iterations: tuple[int, int] = (1, 4)
    consensus_iterations: int = 3


CONSENSUS = ConsensusParameters()


def cluster_by_consensus(
    vectors: np.ndarray, count: int, term_counts: sparse.csr_array | None = None
) -> np.ndarray | None:
    """Partition documents into `count` clusters.

    Parameters
    ----------
    vectors : ndarray of shape (document_count, feature_count)
        Distinct, non-zero document vectors in hash order. Seeds are taken in this order, so two
        similar collections have nearly the same ones.
    count : int
    term_counts : sparse array of shape (document_count, term_count), optional
        Improves the refinement of the members.

    Returns
    -------
    ndarray of shape (document_count,), or None
        Consecutive labels. None if a limit is exceeded, or the members find fewer clusters.
    """
    max_count = min(CONSENSUS.max_cluster_count, len(vectors) // 2)
    if len(vectors) > CONSENSUS.max_documents or not 1 < count <= max_count:
        return None
    row_counts = np.ones(len(vectors), np.int64)
    points = reduce_anisotropy(vectors, row_counts)
    vector_iterations, term_iterations = CONSENSUS.member_iterations
    refinement = replace(
        REFINEMENT, vector_iterations=vector_iterations, term_iterations=term_iterations
    )
    members, weights = [], np.zeros(len(vectors))
    for member in range(CONSENSUS.member_count):
        labels, member_weights = _cluster_member(points, row_counts, count, member)
        members.append(refine_topics(points, labels, term_counts, refinement))
        weights += member_weights / CONSENSUS.member_count
    labels = _combine_members(members, weights, count)
    return labels if labels.max() + 1 == count else None


def _cluster_member(
    points: np.ndarray, row_counts: np.ndarray, count: int, member: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of one spectral clustering, and the points' weights in it."""
    patch_count = max(CONSENSUS.min_patches, CONSENSUS.patches_per_cluster * count)
    patch_count = min(patch_count, max(2 * len(points) // 3, 1))
    seeds = (member * patch_count + np.arange(patch_count)) % len(points)
    diffusion = fit_diffusion_map(points, row_counts, seeds, count_smoothing_steps(count) > 0)
    coordinates, weights = embed_points(diffusion, row_counts, count)
    return cluster_points(coordinates, weights, diffusion.patches, count), weights


def _combine_members(members: list[np.ndarray], weights: np.ndarray, count: int) -> np.ndarray:
    """Cluster the points' concatenated one-hot labels, starting from two members' intersections."""
    indicators = [labels[:, None] == np.arange(labels.max() + 1) for labels in members]
    features = np.hstack(indicators, dtype=np.float32)
    # Sharing a large cluster is weaker evidence than sharing a small one.
    features = normalize_rows(features * (weights @ features).astype(np.float32) ** -0.25)
    labels = renumber_labels(members[0] * (members[1].max() + 1) + members[1])
    labels = merge_clusters(features, weights, labels, count, CLUSTERING.cluster_size_exponent)
    return refine_spherical_kmeans(features, weights, labels, CONSENSUS.consensus_iterations)
