"""Adjusted effects: weighted linear and logistic regression, through statsmodels."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
lazy from scipy import special
lazy from statsmodels.genmod.families import Binomial
lazy from statsmodels.genmod.generalized_linear_model import GLM
lazy from statsmodels.regression.linear_model import WLS

from textsom.analysis import statistics
from textsom.analysis.categories import (
    categorize,
    collect_dependencies,
    count_categories,
    resolve_variable,
)
from textsom.analysis.dataset import Dataset
from textsom.analysis.notes import report_notes
from textsom.analysis.variables import Variable
from textsom.analysis.variance import SamplingDesign, estimate_total_variance
from textsom.errors import InputError, LimitError, create_unknown_name_error, format_names

MAX_TERMS = 300
MAX_DEFAULT_CATEGORIES = 30
"""A background variable with more categories is a predictor only if it is named."""
MIN_CATEGORY_SIZE = 10
"""The robust standard error of a smaller category is too unreliable for a test."""
_DAYS_PER_YEAR = 365.25
_MIN_PROBABILITY = 1e-7
"""A fitted probability this close to 0 or 1 shows separation."""


class _Term(NamedTuple):
    """One column of the design matrix, or a reference category, which has no coefficient."""

    variable: str
    value: str | None
    column: np.ndarray
    is_reference: bool = False

    @property
    def row_count(self) -> int:
        return len(self.column) if self.value is None else int(self.column.sum())


def compute_effects(
    dataset: Dataset,
    outcome: str,
    by: Sequence[str] = (),
    mask: np.ndarray | None = None,
    *,
    value: str | None = None,
    map: str | None = None,
) -> pl.DataFrame:
    """Regress an outcome on predictors, each adjusted for the others.

    Parameters
    ----------
    dataset : Dataset
    outcome : str
        A name that `resolve_variable` accepts.
    by : sequence of str
        The predictors. By default, the background variables.
    mask : ndarray of bool, shape (row_count,), optional
        The rows to use. Rows with a missing value in any of the variables are omitted.
    value : str, optional
        The category of `outcome` whose log-odds are modelled. A number without it gets a linear
        model, unless it has only two values.
    map : str, optional
        The map that "topic" refers to.

    Returns
    -------
    polars.DataFrame
        One row per term. docs/crosstabs.md has the fields.
    """
    variable = resolve_variable(dataset, outcome, map)
    y, value = _encode_outcome(variable, value)
    predictors = _resolve_predictors(dataset, variable, by, map)
    is_valid = variable.answered & (dataset.row_weights > 0) & (True if mask is None else mask)
    rows = np.flatnonzero(np.logical_and.reduce([is_valid, *(v.answered for v in predictors)]))
    if omitted_count := int(is_valid.sum()) - len(rows):
        worst = min(predictors, key=lambda predictor: predictor.answered[is_valid].sum())
        report_notes(
            f"{omitted_count:,} {dataset.noun}s are omitted for a missing predictor, most often "
            f"{worst.name!r}."
        )
    terms = [term for predictor in predictors for term in _iter_terms(predictor, rows)]
    if len(terms) > MAX_TERMS:
        raise LimitError(f"The predictors have {len(terms):,} terms, and the limit is {MAX_TERMS}.")
    if len(rows) <= len(terms) + 1 or np.ptp(y[rows]) == 0:
        raise InputError(
            f"The {len(rows):,} complete rows are too few for {len(terms):,} terms, or "
            f"{variable.name!r} is constant in them. Name fewer predictors with `by`."
        )
    estimates = _estimate_terms(dataset, rows, y[rows], terms, is_logistic=value is not None)
    frame = pl.DataFrame(
        {
            "variable": [term.variable for term in terms],
            "value": pl.Series([term.value for term in terms], dtype=pl.String),
            "count": [term.row_count for term in terms],
            "base": [len(rows)] * len(terms),
            **estimates,
            "reference": [term.is_reference for term in terms],
        },
        nan_to_null=True,
    )
    return frame.with_columns(
        odds_ratio=pl.lit(None, pl.Float64) if value is None else pl.col("estimate").exp(),
        model=pl.lit("linear" if value is None else "logistic"),
        outcome=pl.lit(variable.name if value is None else f"{variable.name}={value}"),
    )


def _encode_outcome(variable: Variable, value: str | None) -> tuple[np.ndarray, str | None]:
    """Return the outcome of each row, and the modelled category, or None for a linear model."""
    categories = categorize(variable)
    if value is None and categories.kind == "category" and len(categories.categories) == 2:
        value = categories.categories[1]
    if value is None and variable.kind == "number":
        return variable.values, None
    labels = categories.categories
    if value is None:
        raise InputError(
            f"Name the category of {variable.name!r} to model with `value`: {format_names(labels)}."
        )
    matches = [label for label in labels if label.casefold() == value.casefold()]
    if variable.name == "topic" and value.isdecimal() and int(value) < len(labels):
        matches.append(labels[int(value)])
    if not matches:
        raise create_unknown_name_error(f"category of {variable.name!r}", value, labels)
    value = value if value in matches else matches[0]
    return categories.get_indicator(value).astype(float), value


def _resolve_predictors(
    dataset: Dataset, outcome: Variable, names: Sequence[str], map: str | None
) -> list[Variable]:
    dependencies = collect_dependencies(dataset, outcome)
    if names:
        predictors = {v.name: v for v in (resolve_variable(dataset, n, map) for n in names)}
        for name, predictor in predictors.items():
            if dependencies & collect_dependencies(dataset, predictor):
                raise InputError(f"{name!r} and {outcome.name!r} derive from the same answers.")
        return list(predictors.values())
    candidates = [
        variable
        for variable in dataset.variables.values()
        if variable.role == "background"
        and len(variable.categories) <= MAX_DEFAULT_CATEGORIES
        and dependencies.isdisjoint(collect_dependencies(dataset, variable))
    ]
    if not candidates:
        raise InputError("There are no background variables. Name the predictors with `by`.")
    return candidates


def _iter_terms(variable: Variable, rows: np.ndarray) -> Iterator[_Term]:
    """Yield a number as it is, a date in years, and each category that occurs as an indicator."""
    if variable.kind in ("number", "date"):
        unit = _DAYS_PER_YEAR if variable.kind == "date" else 1
        yield _Term(variable.name, None, variable.values[rows] / unit)
        return
    counts = count_categories(variable, rows)
    indices = np.flatnonzero(counts)
    # Of two categories, such as "no" and "yes", the second is the one whose effect is asked for.
    reference = indices[0] if len(indices) == 2 else counts.argmax()
    for index in indices:
        label = variable.categories[index]
        is_reference = variable.kind == "category" and index == reference
        yield _Term(variable.name, label, variable.get_indicator(label)[rows], bool(is_reference))


@np.errstate(over="ignore")
def _estimate_terms(
    dataset: Dataset, rows: np.ndarray, y: np.ndarray, terms: list[_Term], is_logistic: bool
) -> dict[str, np.ndarray]:
    """Return each term's estimate and test, with NaN where there is none."""
    matrix = np.column_stack([term.column for term in terms]).astype(float)
    # Standardized columns keep the fit well conditioned for any units.
    scales = np.where(np.ptp(matrix, axis=0) > 0, matrix.std(axis=0), np.inf)
    matrix = (matrix - matrix.mean(axis=0)) / scales
    included = _select_independent_terms(matrix, terms)
    design = dataset.design.select_rows(rows)
    fit = _fit_model(design, y, matrix[:, included], is_logistic)
    tests = _test_coefficients(fit, design, is_logistic)
    table = np.full((5, len(terms)), np.nan)
    table[:, included] = tests[:, 1:]
    table[:4, included] /= scales[included]
    unreliable = _find_unreliable_terms(dataset, rows, y, terms, is_logistic)
    table[1:, unreliable] = np.nan
    if is_logistic:
        is_separated = np.abs(fit.fittedvalues - 0.5) > 0.5 - _MIN_PROBABILITY
        for term in (term for term in terms if term.value is not None):
            is_separated &= ~(term.column & (np.ptp(y[term.column]) == 0))
        if is_separated.mean() > 0.5:
            raise InputError("The predictors determine the outcome, so the odds are infinite.")
        table[0, unreliable] = np.nan
    table[0, [term.is_reference for term in terms]] = 0
    columns = dict(zip(("estimate", "se", "ci_low", "ci_high", "p"), table, strict=True))
    return columns | {"adjusted_p": statistics.adjust_holm(table[4])}


def _select_independent_terms(matrix: np.ndarray, terms: list[_Term]) -> list[int]:
    """Return the terms that are not references or linear combinations of earlier terms."""
    gram, included, aliased = matrix.T @ matrix / len(matrix), list[int](), []
    for index in (index for index, term in enumerate(terms) if not term.is_reference):
        projection = np.linalg.solve(gram[np.ix_(included, included)], gram[included, index])
        if gram[index, index] - gram[included, index] @ projection > 1e-9:
            included.append(index)
        else:
            aliased.append(terms[index].variable)
    if not included:
        raise InputError("The predictors are constant in the complete rows.")
    if aliased:
        report_notes(
            f"Terms of {format_names(dict.fromkeys(aliased))} are omitted: they are constant, or "
            "follow from earlier predictors."
        )
    return included


def _fit_model(design: SamplingDesign, y: np.ndarray, matrix: np.ndarray, is_logistic: bool) -> Any:
    options: dict[str, Any] = {"cov_type": "HC1", "use_t": True}
    if design.clusters is not None:
        clusters = np.unique(design.clusters, return_inverse=True)[1]
        if clusters.max() == 0:
            raise InputError("The complete rows are all in one cluster, so errors are unknown.")
        options |= {"cov_type": "cluster", "cov_kwds": {"groups": clusters}}
    exog, weights = np.column_stack([np.ones(len(y)), matrix]), design.weights
    if not is_logistic:
        return WLS(y, exog, weights).fit(**options)
    # The lazy import installs warning filters, so it must precede the block.
    model = GLM(y, exog, Binomial(), var_weights=weights / weights.mean())
    with warnings.catch_warnings():
        # statsmodels warns of separation, which the caller handles, and of any robust covariance
        # with weights. With `var_weights`, it is the sandwich estimator for sampling weights.
        warnings.simplefilter("ignore")
        return model.fit(**options)


def _test_coefficients(fit: Any, design: SamplingDesign, is_logistic: bool) -> np.ndarray:
    """Return the estimates, standard errors, interval limits and p-values, as five rows.

    statsmodels has no covariance for strata, so there it is Binder's (1983) linearization.
    """
    if design.strata is None:
        intervals = fit.conf_int(statistics.SIGNIFICANCE_LEVEL).T
        return np.array([fit.params, fit.bse, *intervals, fit.pvalues])
    exog, fitted = fit.model.exog, fit.fittedvalues
    curvatures = design.weights * (fitted * (1 - fitted) if is_logistic else 1)
    scores = exog * (design.weights * (fit.model.endog - fitted))[:, None]
    influences = scores @ np.linalg.pinv(exog.T @ (exog * curvatures[:, None]), hermitian=True)
    variances, degrees_of_freedom = estimate_total_variance(influences, design)
    errors = np.sqrt(variances)
    margins = statistics.compute_critical_t(degrees_of_freedom) * errors
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * special.stdtr(degrees_of_freedom, -np.abs(fit.params / errors))
    return np.array([fit.params, errors, fit.params - margins, fit.params + margins, p])


def _find_unreliable_terms(
    dataset: Dataset, rows: np.ndarray, y: np.ndarray, terms: list[_Term], is_logistic: bool
) -> list[bool]:
    """Flag contrasts with a side that is small, in one cluster or, if logistic, has one outcome."""
    clusters = dataset.design.select_rows(rows).clusters
    references = {term.variable: term.column for term in terms if term.is_reference}

    def is_unreliable(side: np.ndarray) -> bool:
        return bool(
            side.sum() < MIN_CATEGORY_SIZE
            or (is_logistic and np.ptp(y[side]) == 0)
            or (clusters is not None and np.ptp(clusters[side]) == 0)
        )

    return [
        term.value is not None
        and (
            is_unreliable(term.column) or is_unreliable(references.get(term.variable, ~term.column))
        )
        for term in terms
    ]
