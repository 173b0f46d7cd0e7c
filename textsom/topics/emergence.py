"""Detection of new subjects: regions of the vector space that only added documents occupy.

A document is *clustered* if a clustering gave it its topic, and *classified* if it was added later
and got the nearest topic. Where no subject is new, both kinds are mixed evenly. A region with far
too few clustered documents is a new subject. Candidate regions are the topics of a fresh
clustering, for large subjects, and balls around classified documents, for small ones. They are
scored with the Bernoulli likelihood ratio of Kulldorff's spatial scan statistic.
"""

from dataclasses import dataclass

import numpy as np

from textsom.topics.weighted_clustering import normalize_rows


@dataclass(frozen=True)
class EmergenceParameters:
    """Thresholds for new subjects.

    They were set so that randomly withheld documents form no new topic. benchmarks/topic_tree.py
    measures that, and the detection of withheld classes.

    Attributes
    ----------
    max_clustered_ratio : float
        The limit on a region's proportion of clustered documents, relative to the overall one.
    min_cluster_score, min_ball_score : float
        The minimum log-likelihood ratio of a fresh topic and of a ball. The second is higher,
        because far more balls are tested.
    min_cluster_size, min_ball_size : int
        The minimum number of classified documents in each kind of region.
    min_proportion : float
        The minimum size of a ball, as a proportion of all documents.
    max_ball_size, center_count, center_iterations : int
        The size of the largest ball, the number of centres, and the mean shift steps of each.
    classified_sample_size, clustered_sample_size : int
        The number of documents of each kind in which balls are searched.
    same_subject_similarity : float
        A ball whose centroid has this cosine with an earlier subject's belongs to that subject.
    max_pending_proportion : float
        Classified documents stay candidates over several refits, so that a subject can grow
        slowly, until they exceed this proportion. All then count as clustered.
    """

    max_clustered_ratio: float = 0.25
    min_cluster_score: float = 6
    min_ball_score: float = 20
    min_cluster_size: int = 5
    min_ball_size: int = 10
    min_proportion: float = 0.002
    max_ball_size: int = 500
    center_count: int = 400
    center_iterations: int = 2
    classified_sample_size: int = 5_000
    clustered_sample_size: int = 20_000
    same_subject_similarity: float = 0.5
    max_pending_proportion: float = 0.15


EMERGENCE = EmergenceParameters()


def find_new_subjects(
    vectors: np.ndarray,
    is_classified: np.ndarray,
    fresh_topics: np.ndarray,
) -> np.ndarray:
    """Find the classified documents that are the cores of new subjects.

    Parameters
    ----------
    vectors : ndarray of shape (document_count, feature_count)
        Distinct, non-zero document vectors in hash order.
    is_classified : ndarray of bool, shape (document_count,)
        Must have both true and false values.
    fresh_topics : ndarray of shape (document_count,)
        A clustering of all the documents that ignores their stored topics.

    Returns
    -------
    ndarray of shape (document_count,)
        Consecutive subject numbers from 0, and -1 for all other documents.
    """
    sizes, classified_counts = np.bincount(fresh_topics), np.bincount(fresh_topics, is_classified)
    scores = _score_regions(classified_counts, sizes, float(is_classified.mean()))
    # After a large addition, a topic has too few clustered documents for any test to have power.
    is_untestable = sizes * np.mean(~is_classified) < EMERGENCE.min_cluster_score
    is_significant = scores >= EMERGENCE.min_cluster_score
    is_significant |= (scores > 0) & is_untestable & (is_classified.mean() > 0.5)
    is_new = is_significant & (classified_counts >= EMERGENCE.min_cluster_size)
    subjects = np.where(
        is_classified, np.where(is_new, np.cumsum(is_new) - 1, -1)[fresh_topics], -1
    )

    candidates = np.flatnonzero(is_classified & (subjects < 0))
    sample = candidates[: EMERGENCE.classified_sample_size]
    min_size = EMERGENCE.min_proportion * len(vectors) * len(sample) / max(len(candidates), 1)
    min_size = max(EMERGENCE.min_ball_size, round(min_size))
    if len(sample) >= min_size:
        controls = np.flatnonzero(~is_classified)[: EMERGENCE.clustered_sample_size]
        balls = _scan_balls(normalize_rows(vectors[np.append(sample, controls)]), sample, min_size)
        _add_subjects(subjects, balls, vectors)
    return subjects


def _score_regions(counts: np.ndarray, sizes: np.ndarray, proportion: float) -> np.ndarray:
    """Return the log-likelihood ratios of regions with `counts` classified documents of `sizes`.

    `proportion` is that of classified documents overall. A region with too many others scores 0.
    """
    sizes = np.maximum(sizes, 1)
    others, expected_others = sizes - counts, sizes * (1 - proportion)
    scores = counts * np.log(np.maximum(counts, 1) / (sizes * proportion))
    scores += others * np.log(np.maximum(others, 1) / expected_others)
    return np.where(others <= EMERGENCE.max_clustered_ratio * expected_others, scores, 0)


def _scan_balls(points: np.ndarray, sample: np.ndarray, min_size: int) -> list[np.ndarray]:
    """Return the classified members of each significant ball, by descending score.

    The first rows of `points` are the classified documents `sample`; the others are clustered.
    """
    classified = points[: len(sample)]
    centers = classified[: EMERGENCE.center_count]
    for _ in range(EMERGENCE.center_iterations):
        neighbours = _find_nearest(centers, classified, EMERGENCE.min_ball_size)
        centers = normalize_rows(classified[neighbours].sum(axis=1))
    members = _find_nearest(centers, points, max(EMERGENCE.max_ball_size, 2 * min_size))
    counts = np.cumsum(members < len(sample), axis=1)
    scores = _score_regions(counts, np.arange(1, members.shape[1] + 1), len(sample) / len(points))
    scores[counts < min_size] = 0
    max_scores, sizes = scores.max(axis=1), scores.argmax(axis=1) + 1
    order = np.argsort(-max_scores, kind="stable")
    balls = (members[i, : sizes[i]] for i in order if max_scores[i] >= EMERGENCE.min_ball_score)
    return [sample[ball[ball < len(sample)]] for ball in balls]


def _find_nearest(centers: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` nearest `points` of each centre, nearest first."""
    distances, count = -centers @ points.T, min(count, len(points))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=1, kind="stable")
    return np.take_along_axis(nearest, order, axis=1)


def _add_subjects(subjects: np.ndarray, balls: list[np.ndarray], vectors: np.ndarray) -> None:
    """Label `balls` in `subjects`, in place. A ball that resembles a subject joins it."""

    def compute_centroid(rows: np.ndarray) -> np.ndarray:
        return normalize_rows(vectors[rows].sum(axis=0, keepdims=True))[0]

    centroids = [compute_centroid(subjects == subject) for subject in range(subjects.max() + 1)]
    for ball in balls:
        unlabelled = ball[subjects[ball] < 0]
        if 2 * len(unlabelled) <= len(ball):
            continue
        centroid = compute_centroid(ball)
        similarities = [float(centroid @ other) for other in centroids]
        if max(similarities, default=0) >= EMERGENCE.same_subject_similarity:
            subjects[unlabelled] = np.argmax(similarities)
        else:
            subjects[unlabelled] = len(centroids)
            centroids.append(centroid)
