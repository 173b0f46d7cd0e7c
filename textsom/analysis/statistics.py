"""Confidence intervals and two-sample tests for weighted means and proportions.

A test's p-value and interval come from one standard error and one number of degrees of freedom,
those of CR2 (see `variance`).

Any robust variance is too small when a sample happens to miss the tail of a skewed variable: 12
rows without a rare category have variance 0. Cochran's rule tells when that can happen. Below it,
the variance is at least the pooled one, multiplied by the design effect.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from textsom.analysis.variables import Variable
from textsom.analysis.variance import (
    Outcomes,
    SamplingDesign,
    WeightedMean,
    estimate_independent_variance,
    estimate_variance,
    sum_by_group,
)

SIGNIFICANCE_LEVEL = 0.05
"""Family-wise error rate of a profile or table; intervals have coverage 1 minus this value."""


class Comparison(NamedTuple):
    """The test of a difference between two sides. Each array has one entry per column."""

    difference: np.ndarray
    pooled_sd: np.ndarray
    effect: np.ndarray
    """Cohen's d for a number, and Cohen's h for a proportion."""
    se: np.ndarray
    degrees_of_freedom: np.ndarray
    p: np.ndarray
    """NaN if the column is constant, or a side has fewer than 2 units."""
    margin: np.ndarray
    """Half-width of the confidence interval of `difference`."""


def encode_outcomes(variable: Variable) -> Outcomes:
    """Return a number as one dense column, and categories as sparse indicator columns."""
    if variable.kind in ("number", "date"):
        return variable.values[:, None]
    if variable.kind == "choices":
        return sparse.csr_array(variable.values, dtype=np.float64)
    is_answered = variable.answered
    codes = variable.values[is_answered]
    return sparse.csr_array(
        (np.ones(len(codes)), codes, np.append(0, np.cumsum(is_answered))),
        shape=(len(is_answered), len(variable.categories)),
    )


def estimate_mean(outcomes: Outcomes, design: SamplingDesign, mask: np.ndarray) -> WeightedMean:
    """Return the means of the rows of `mask` that have positive weight."""
    rows = np.flatnonzero(mask & (design.weights > 0))
    return WeightedMean(outcomes[rows], design.select_rows(rows))


def estimate_observed_means(
    values: np.ndarray, design: SamplingDesign, mask: np.ndarray
) -> WeightedMean:
    """Like `estimate_mean`, for `values` of shape (column_count, row_count) with missing cells."""
    rows = np.flatnonzero(mask & (design.weights > 0))
    values, design = values.take(rows, axis=1), design.select_rows(rows)
    is_observed = np.isfinite(values)
    values[~is_observed] = 0
    return WeightedMean(values.T, design._replace(weights=design.weights * is_observed))


@np.errstate(all="ignore")
def compare_means(first: WeightedMean, second: WeightedMean) -> Comparison:
    """Test the difference between the means of two disjoint sets of rows.

    Parameters
    ----------
    first, second : WeightedMean
        The same columns on each side.

    Returns
    -------
    Comparison
        For `first` minus `second`.
    """
    sides = (first, second)
    difference = first.means - second.means
    totals = np.array([side.design.weights.sum(axis=-1) for side in sides])
    a, b = totals / totals.sum(axis=0)
    row_count = np.add(first.row_count, second.row_count, dtype=np.float64)
    within = a * first.variances + b * second.variances
    total_variance = within + a * b * difference**2
    third_moment = a * first.third_moments + b * second.third_moments
    third_moment += a * b * difference * (3 * (first.variances - second.variances))
    third_moment += a * b * (b - a) * difference**3
    # Rounding error gives a constant column a tiny variance, which must not be tested.
    tolerance = 1e-24 * (first.means**2 + second.means**2)
    is_indicator = first.has_indicators
    if is_indicator:
        tolerance = np.full(len(difference), 1e-13)
    nan_if_constant = np.where(total_variance > tolerance, 1.0, np.nan)
    within *= row_count / (row_count - 2)
    # Student's pooled variance for numbers. For proportions, Pearson's, which is never 0.
    pooled = np.where(is_indicator | (within <= tolerance), total_variance, within)
    variance, degrees_of_freedom = estimate_variance(sides)
    design_effect = _compute_design_effect(sides, variance, within > tolerance)
    is_small = _violates_cochran_rule(
        1 / (np.maximum(first.leverage, second.leverage) * design_effect),
        third_moment,
        total_variance,
    )
    floor = design_effect * pooled * (first.leverage + second.leverage)
    se = np.sqrt(np.where(is_small | (within <= tolerance), np.maximum(variance, floor), variance))
    pooled_sd = np.sqrt(np.where(within > tolerance, within, np.nan))
    effect = difference / pooled_sd
    if is_indicator:
        effect = np.subtract(*(2 * np.arcsin(np.sqrt(np.clip(side.means, 0, 1))) for side in sides))
    return Comparison(
        difference=difference,
        pooled_sd=pooled_sd,
        effect=effect,
        se=se,
        degrees_of_freedom=np.broadcast_to(degrees_of_freedom, difference.shape),
        p=2 * special.stdtr(degrees_of_freedom, -np.abs(difference / se)) * nan_if_constant,
        margin=compute_critical_t(degrees_of_freedom) * se,
    )


@np.errstate(all="ignore")
def compute_intervals(estimate: WeightedMean) -> np.ndarray:
    """Return the confidence intervals of the means, with shape (2, column_count).

    A number gets Student's interval. A proportion gets Wilson's, at the effective sample size that
    its variance implies. Below Cochran's rule, that size is at most Kish's.
    """
    variance, degrees_of_freedom = estimate_variance([estimate])
    t, signs = compute_critical_t(degrees_of_freedom), np.array([[-1], [1]])
    if not estimate.has_indicators:
        return estimate.means + signs * t * np.sqrt(variance)
    p, kish_size = np.clip(estimate.means, 0, 1), 1 / estimate.leverage
    is_constant = estimate.variances < 1e-13
    is_small = is_constant | _violates_cochran_rule(
        kish_size, estimate.third_moments, estimate.variances
    )
    n = np.where(is_constant, np.nan, estimate.variances / variance)
    n = np.where(is_small, np.fmin(n, kish_size), n)
    half_width = t * np.sqrt(p * (1 - p) / n + t**2 / (4 * n**2))
    bounds = (p + t**2 / (2 * n) + signs * half_width) / (1 + t**2 / n)
    return np.asarray(np.clip(np.round(bounds, 14), 0, 1))


def compute_critical_t(degrees_of_freedom: float | np.ndarray) -> Any:
    """Return the quantile of Student's t for a two-sided interval."""
    return special.stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)


def count_tests(variable: Variable, p: np.ndarray) -> int:
    """Count the distinct tests among `p`. Two complementary categories have the same test."""
    count = int(np.isfinite(p).sum())
    return 1 if variable.kind == "category" and count == 2 else count


def adjust_holm(p: np.ndarray, test_weights: np.ndarray | None = None) -> np.ndarray:
    """Adjust p-values with the weighted Holm step-down procedure.

    Parameters
    ----------
    p : ndarray of shape (test_count,)
        Unadjusted p-values. NaN marks a test that was not made.
    test_weights : ndarray of shape (test_count,), optional
        Positive weights. The significance level is divided in proportion to them.

    Returns
    -------
    ndarray of shape (test_count,)
        Adjusted p-values, capped at 1.
    """
    weights = np.ones(len(p)) if test_weights is None else test_weights
    order = np.argsort(p / weights, kind="stable")[: np.isfinite(p).sum()]
    remaining_weight = np.cumsum(weights[order][::-1])[::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] / weights[order] * remaining_weight)
    return np.minimum(adjusted, 1.0)


def _compute_design_effect(
    sides: tuple[WeightedMean, ...], variance: np.ndarray, has_residuals: np.ndarray
) -> np.ndarray:
    """Return the ratio of `variance` to the variance without clusters and strata.

    For a column without residuals, the rows of a cluster count as perfectly correlated.
    """
    design = sides[0].design
    if design.clusters is None and design.strata is None:
        return np.ones(len(variance))
    upper_bound = 1.0
    if design.clusters is not None:
        upper_bound = sum(
            np.square(sum_by_group(side.design.clusters, side.proportions)).sum(axis=-1)
            for side in sides
            if side.design.clusters is not None
        ) / sum(side.leverage for side in sides)
    return np.where(has_residuals, variance / estimate_independent_variance(sides), upper_bound)


def _violates_cochran_rule(
    sample_size: float | np.ndarray, third_moment: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Test ``n < 28 + 25 * skewness ** 2``, the form of Sugden, Smith and Jones (2000)."""
    return sample_size < 28 + 25 * third_moment**2 / variance**3
