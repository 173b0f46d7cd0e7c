"""Fuzzy memberships of respondents in the groups of a map.

A member has membership 1. A non-member has 1 / (1 + x²), equation 4 of Lensu's thesis. x is the
squared distance to the group's centroid minus the squared distance to the centroid of the
respondent's assigned group, scaled so that its mean over non-members is 2.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from textsom.storage.schema import Key

_MAX_NON_MEMBER_MEMBERSHIP = 0.99
"""Upper bound for non-members, so that a membership of 1 identifies a member."""


@dataclass(frozen=True)
class MembershipModel:
    """Group centroids and the distance scale that define fuzzy memberships.

    Attributes
    ----------
    centroids : ndarray of shape (group_count, column_count)
    distance_scale : ndarray of shape (1,)
        Excess squared distance at which the membership is 0.5.
    """

    centroids: Annotated[np.ndarray, Key("means")]
    distance_scale: Annotated[np.ndarray, Key("unit")]

    @classmethod
    def fit(cls, rows: np.ndarray, labels: np.ndarray, group_count: int) -> MembershipModel:
        """Fit to `rows`, where NaN is missing. `labels` holds each row's group, or -1."""
        is_observed = ~np.isnan(rows)
        values = np.where(is_observed, rows, 0).astype(np.float64)
        one_hot = (labels == np.arange(group_count)[:, None]).astype(np.float64)
        column_means = values.sum(axis=0) / np.maximum(is_observed.sum(axis=0), 1)
        counts = one_hot @ is_observed
        centroids = np.where(counts > 0, one_hot @ values / np.maximum(counts, 1), column_means)
        excess = _compute_excess_distances(rows, labels, centroids)[labels >= 0]
        distance_scale = excess.sum() / max(excess.size - len(excess), 1) / 2
        return cls(centroids, np.array([max(distance_scale, 1e-12)]))

    def compute_memberships(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Compute each row's membership in each group.

        Parameters
        ----------
        rows : ndarray of shape (row_count, column_count)
        labels : ndarray of shape (row_count,)
            Each row's assigned group, or -1.

        Returns
        -------
        ndarray of shape (row_count, group_count)
            Values in [0, 1], and NaN for rows with label -1.
        """
        x = _compute_excess_distances(rows, labels, self.centroids) / self.distance_scale[0]
        memberships = np.minimum(1 / (1 + x**2), _MAX_NON_MEMBER_MEMBERSHIP)
        memberships = memberships.round(3).astype(np.float32)
        memberships[np.arange(len(rows)), labels] = 1
        memberships[labels < 0] = np.nan
        return memberships


def _compute_excess_distances(
    rows: np.ndarray, labels: np.ndarray, centroids: np.ndarray
) -> np.ndarray:
    """Return the squared distances to all centroids minus that to the assigned centroid.

    Distances are summed over a row's observed columns and rescaled to the full column count.
    """
    is_observed = ~np.isnan(rows)
    distances = is_observed @ (centroids**2).T - 2 * np.where(is_observed, rows, 0) @ centroids.T
    distances -= distances[np.arange(len(rows)), labels][:, None]
    scale_factors = rows.shape[1] / np.maximum(is_observed.sum(axis=1), 1)
    return np.maximum(distances, 0) * scale_factors[:, None]
