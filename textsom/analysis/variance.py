"""Sampling variance of weighted means and their differences.

The estimator is CR2, the bias-reduced linearization of Bell and McCaffrey (2002), with
Satterthwaite's degrees of freedom. Its working model has independent rows of equal variance.
Without clusters it is HC2. With strata, the clusters' scores are centred within their stratum,
and the sum of squares is rescaled so that it stays unbiased under the working model.

The design matrix of a mean is a column of ones, so CR2's matrix square roots have a closed form,
and time and memory are linear in the numbers of rows and clusters. A unit is a cluster, or a row
if there are no clusters.

Numeric columns with different missing rows are estimated together, with one row of weights for each
column. The quantities that depend only on the design then gain a leading column axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy import sparse

Outcomes = Any
"""Dense numbers or a CSR array of indicators, of shape (row_count, column_count), without NaN."""


class SamplingDesign(NamedTuple):
    """The weights, clusters and strata of a set of rows.

    Attributes
    ----------
    weights : ndarray of shape (row_count,) or (column_count, row_count)
        Sampling weights. Estimates require them to be positive, except that in the second form, 0
        marks a row that is missing from a column of dense outcomes.
    clusters, strata : ndarray of shape (row_count,), optional
        Zero-based indices. A cluster lies within one stratum.
    stratum_sizes : ndarray of shape (stratum_count,), optional
        Number of units of each stratum in the whole sample, as subpopulation estimates require.
    """

    weights: np.ndarray
    clusters: np.ndarray | None = None
    strata: np.ndarray | None = None
    stratum_sizes: np.ndarray | None = None

    @classmethod
    def create(
        cls, weights: np.ndarray, clusters: np.ndarray | None, strata: np.ndarray | None
    ) -> SamplingDesign:
        """Describe a whole sample."""
        if strata is None:
            return cls(weights, clusters)
        unit_rows = slice(None) if clusters is None else np.unique(clusters, return_index=True)[1]
        return cls(weights, clusters, strata, np.bincount(strata[unit_rows]))

    def select_rows(self, rows: np.ndarray) -> SamplingDesign:
        """Return the design of the subpopulation `rows`."""
        clusters, strata = (None if a is None else a[rows] for a in (self.clusters, self.strata))
        return SamplingDesign(self.weights[rows], clusters, strata, self.stratum_sizes)


@dataclass(eq=False)
class WeightedMean:
    """The weighted column means of one set of rows, and the terms of their variance."""

    outcomes: Outcomes
    design: SamplingDesign

    @cached_property
    def row_count(self) -> Any:
        """The number of rows, or of each column's rows if the weights are by column."""
        weights = self.design.weights
        return len(weights) if weights.ndim == 1 else np.count_nonzero(weights, axis=1)

    @cached_property
    def has_indicators(self) -> bool:
        return bool(sparse.issparse(self.outcomes))

    @cached_property
    def proportions(self) -> np.ndarray:
        """Each row's proportion of the total weight."""
        return self.design.weights / self.design.weights.sum(axis=-1, keepdims=True)

    @cached_property
    def leverage(self) -> Any:
        """The variance of the mean under the working model: 1 / Kish's effective sample size."""
        return np.vecdot(self.proportions, self.proportions)

    @cached_property
    def means(self) -> np.ndarray:
        u = self.proportions
        means = u @ self.outcomes if u.ndim == 1 else np.vecdot(u, self.outcomes.T)
        return np.where(self.row_count, means, np.nan)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Dense outcomes minus their means, of shape (column_count, row_count)."""
        return self.outcomes.T - self.means[:, None]

    @cached_property
    def squared_residuals(self) -> np.ndarray:
        return np.square(self.residuals)

    @cached_property
    def variances(self) -> np.ndarray:
        """The weighted mean squared residual of each column."""
        return self.sum_squared_residuals(self.proportions)

    @cached_property
    def third_moments(self) -> np.ndarray:
        """The weighted mean cubed residual of each column."""
        if self.has_indicators:
            return self.variances * (1 - 2 * self.means)
        return np.vecdot(self.proportions * self.residuals, self.squared_residuals)

    @cached_property
    def row_coefficients(self) -> np.ndarray:
        """`coefficients`, if each row were a unit."""
        u, has_two_rows = self.proportions, np.asarray(self.row_count > 1)[..., None]
        return u / np.sqrt(np.where(has_two_rows, 1 + self.leverage[..., None], np.nan) - 2 * u)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """`proportions`, multiplied by each unit's CR2 adjustment matrix; NaN for a single unit."""
        u, clusters, leverage = self.proportions, self.design.clusters, self.leverage[..., None]
        if clusters is None:
            return self.row_coefficients
        # A cluster's residual covariance, I - 1u' - u1' + leverage * 11', differs from the identity
        # only on the plane of 1 and u, where its inverse square root is that of a 2 x 2 matrix.
        is_present = u > 0
        sizes, sums, squares = (sum_by_group(clusters, v) for v in (is_present, u, u * u))
        sums = np.where(np.count_nonzero(sizes, axis=-1, keepdims=True) > 1, sums, np.nan)
        averages = sums / np.maximum(sizes, 1)
        diagonal = 1 - 2 * sums + leverage * sizes
        root_determinant = np.sqrt((1 - sums) ** 2 + sizes * np.maximum(leverage - squares, 0))
        scale = root_determinant * np.sqrt(diagonal + 1 + 2 * root_determinant)
        intercepts = ((1 + root_determinant) * averages + squares - sums * averages) / scale
        slopes = (sums + diagonal + root_determinant) / scale
        intercepts -= slopes * averages
        return intercepts.take(clusters, axis=-1) * is_present + slopes.take(clusters, axis=-1) * u

    def sum_squared_residuals(self, weights: np.ndarray) -> np.ndarray:
        """Sum each column's squared residuals with `weights`."""
        if self.has_indicators:
            positive = weights @ self.outcomes
            negative = np.maximum(weights.sum() - positive, 0)
            return positive * (1 - self.means) ** 2 + negative * self.means**2
        return np.vecdot(weights, self.squared_residuals)

    def sum_scores(self, groups: np.ndarray, group_count: int) -> np.ndarray:
        """Sum ``coefficients * residuals`` by group, to shape (column_count, group_count)."""
        a, column_count = self.coefficients, len(self.means)
        if not self.has_indicators:
            return sum_by_group(groups, a * self.residuals, group_count)
        rows = np.repeat(np.arange(self.row_count), np.diff(self.outcomes.indptr))
        cells = groups[rows].astype(np.int64) * column_count + self.outcomes.indices
        sums = np.bincount(cells, a[rows], group_count * column_count).reshape(group_count, -1)
        return sums.T - np.outer(self.means, np.bincount(groups, a, group_count))


def sum_by_group(groups: np.ndarray, values: np.ndarray, group_count: int = 0) -> np.ndarray:
    """Sum the last axis of `values` by its index in `groups`, as `numpy.bincount` does."""
    if values.ndim == 1:
        return np.bincount(groups, values, group_count)
    return np.array([sum_by_group(groups, row, group_count) for row in values])


@np.errstate(all="ignore")
def estimate_variance(sides: Sequence[WeightedMean]) -> tuple[np.ndarray, Any]:
    """Estimate the variance of one mean, or of the difference between two.

    Parameters
    ----------
    sides : sequence of WeightedMean
        One side, or two sides with disjoint rows of the same sample.

    Returns
    -------
    variances : ndarray of shape (column_count,)
        NaN if a side has fewer than 2 units.
    degrees_of_freedom : float or ndarray of shape (column_count,)
        An array if the weights are by column.
    """
    if not all(np.any(side.row_count) for side in sides):
        return np.full(sides[0].outcomes.shape[1], np.nan), np.nan
    units = _Units(sides)
    scale, degrees_of_freedom = units.compute_moments()
    return np.maximum(units.sum_centred_squares() * scale, 0), degrees_of_freedom


def estimate_independent_variance(sides: Sequence[WeightedMean]) -> np.ndarray:
    """Return the variances of `estimate_variance` without clusters and strata: plain HC2."""
    return np.sum([side.sum_squared_residuals(side.row_coefficients**2) for side in sides], axis=0)


def estimate_total_variance(scores: np.ndarray, design: SamplingDesign) -> tuple[np.ndarray, float]:
    """Estimate the variance of the column sums of `scores` in a stratified sample.

    It is ``z' C z`` of `_Units`, without the CR2 adjustment. The degrees of freedom are the number
    of units less the number of strata, among the rows of `design`.
    """
    assert design.strata is not None and design.stratum_sizes is not None
    units = np.arange(len(scores)) if design.clusters is None else design.clusters
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    strata, weights = design.strata[first_rows], _compute_off_diagonals(design.stratum_sizes)
    variances = []
    for column in scores.T:
        totals = np.bincount(units, column)
        stratum_totals = np.bincount(strata, totals, len(weights))
        variances.append((1 + weights[strata]) @ totals**2 - weights @ stratum_totals**2)
    return np.maximum(variances, 0), max(len(strata) - len(np.unique(strata)), 1)


def _compute_off_diagonals(stratum_sizes: np.ndarray) -> np.ndarray:
    """Return each stratum's off-diagonal entry of C, negated."""
    return (stratum_sizes > 1) / np.maximum(stratum_sizes - 1, 1)


class _Units:
    """The units of one or two sides, and the quadratic form ``z' C z`` in their scores z.

    C has ones on its diagonal, and ``-1 / (stratum_size - 1)`` for two units of one stratum. The
    only unit of a stratum is not centred.
    """

    def __init__(self, sides: Sequence[WeightedMean]) -> None:
        self.sides = sides
        design = sides[0].design
        self.is_clustered = design.clusters is not None
        boundaries = np.cumsum([side.outcomes.shape[0] for side in sides])
        if self.is_clustered:
            clusters = np.concatenate([side.design.clusters for side in sides])
            indices = (np.cumsum(np.bincount(clusters) > 0) - 1)[clusters]
        else:
            indices = np.arange(boundaries[-1])
        self.count = int(indices.max()) + 1
        self.row_units = [indices[: boundaries[0]], indices[boundaries[0] :]][: len(sides)]
        self.strata: np.ndarray | None = None
        if design.stratum_sizes is not None:
            self.strata = np.empty(self.count, np.int64)
            self.strata[indices] = np.concatenate([side.design.strata for side in sides])
            self.off_diagonals = _compute_off_diagonals(design.stratum_sizes)

    def sum_centred_squares(self) -> np.ndarray:
        """Return ``z' C z`` for each column."""
        signed_sides = list(zip((1, -1), self.sides, self.row_units, strict=False))
        if self.is_clustered:
            scores = np.sum(
                [sign * s.sum_scores(units, self.count) for sign, s, units in signed_sides], axis=0
            )
            return np.vecdot(scores, self._apply_centring(scores))
        if self.strata is None:
            return estimate_independent_variance(self.sides)
        # The scores of rows are not materialized, since there may be many sparse columns.
        squares = stratum_sums = np.zeros(1)
        for sign, side, units in signed_sides:
            strata = self.strata[units]
            weights = side.coefficients**2 * (1 + self.off_diagonals[strata])
            squares = squares + side.sum_squared_residuals(weights)
            stratum_sums = stratum_sums + sign * side.sum_scores(strata, len(self.off_diagonals))
        return squares - stratum_sums**2 @ self.off_diagonals

    def compute_moments(self) -> tuple[Any, Any]:
        """Return the factor that makes ``z' C z`` unbiased, and its degrees of freedom.

        Under the working model, the covariance of z is ``diag(diagonal) + factors.T @ core @
        factors``, with two factors for each side.
        """
        columns, rank = self.sides[0].design.weights.shape[:-1], 2 * len(self.sides)
        diagonal = np.zeros((*columns, self.count))
        factors, core = np.zeros((*columns, rank, self.count)), np.zeros((*columns, rank, rank))
        for index, (side, units) in enumerate(zip(self.sides, self.row_units, strict=True)):
            a, first, second = side.coefficients, 2 * index, 2 * index + 1
            self._add_by_unit(diagonal, units, a * a)
            self._add_by_unit(factors[..., first, :], units, a)
            self._add_by_unit(factors[..., second, :], units, a * side.proportions)
            core[..., first, first] = side.leverage
            core[..., first, second] = core[..., second, first] = -1
        centred = self._apply_centring(factors)
        product = core @ (factors @ centred.mT)
        trace = diagonal.sum(axis=-1) + np.linalg.trace(product)
        squared_trace = (
            np.vecdot(diagonal, self._apply_centring(diagonal, squared=True))
            + 2 * np.linalg.trace(core @ ((diagonal[..., None, :] * centred) @ centred.mT))
            + np.linalg.trace(product @ product)
        )
        true_variance = sum(side.leverage for side in self.sides)
        return true_variance / trace, np.maximum(trace**2 / squared_trace, 1.0)

    def _add_by_unit(self, totals: np.ndarray, units: np.ndarray, values: np.ndarray) -> None:
        if self.is_clustered:
            totals += sum_by_group(units, values, self.count)
        else:
            totals[..., units[0] : units[-1] + 1] += values

    def _apply_centring(self, values: np.ndarray, squared: bool = False) -> np.ndarray:
        """Multiply the last axis of `values` by C or, if `squared`, by C's squared entries."""
        if self.strata is None:
            return values
        entries = self.off_diagonals**2 if squared else -self.off_diagonals
        sums = sum_by_group(self.strata, values, len(entries))
        return values + entries[self.strata] * (sums.take(self.strata, axis=-1) - values)
