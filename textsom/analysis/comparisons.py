"""The per-variable entries of a profile: means or proportions, effect size, intervals and test."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from textsom.analysis import statistics
from textsom.analysis.dataset import Dataset
from textsom.analysis.statistics import Comparison
from textsom.analysis.variables import Variable, format_date
from textsom.analysis.variance import SamplingDesign, WeightedMean

VariableEntry = dict[str, Any]

_HOLM_WEIGHTS = {"background": 3.0, "score": 2.0, "item": 1.0, "code": 1.0}
"""Test weights by role. Items are numerous and are also tested through their block scores."""
_MAX_BATCH_CELLS = 50_000
"""Rows times columns of a batch of variables, so that its temporary arrays stay in the cache."""


class _Side(NamedTuple):
    """The estimates for one side of a comparison. The last axis of each array is the column."""

    row_counts: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    intervals: np.ndarray
    totals: np.ndarray
    """Unweighted sums, which are the counts of categories."""

    @classmethod
    def from_estimate(cls, estimate: WeightedMean) -> _Side:
        return cls(
            np.broadcast_to(estimate.row_count, estimate.means.shape),
            estimate.means,
            estimate.variances,
            statistics.compute_intervals(estimate),
            estimate.outcomes.sum(axis=0),
        )


def compare_variables(
    dataset: Dataset,
    inside: np.ndarray,
    outside: np.ndarray,
    defined_by: Iterable[str],
    omit_items: bool = False,
) -> dict[str, VariableEntry]:
    """Compare two disjoint sets of rows on every variable.

    Parameters
    ----------
    dataset : Dataset
        Provides the variables and the sampling design.
    inside, outside : ndarray of bool, shape (row_count,)
        Masks of the selection and of the reference rows.
    defined_by : iterable of str
        The variables that defined the masks. They, and variables that share a dependency with
        them, get an effect size but no test.
    omit_items : bool, default False
        Omit the items, unless their p-values could change which other variables are significant.
        `adjusted_p` is then an upper bound, and `significant` is exact.

    Returns
    -------
    dict of str to dict
        An entry per variable, with Holm-adjusted p-values. See docs/profiles.md.
    """
    defining_variables = dataset.expand_dependencies(defined_by)
    entries: dict[str, VariableEntry] = {}
    p_values = dict.fromkeys(dataset.variables, math.nan)
    weights = np.array([_HOLM_WEIGHTS[variable.role] for variable in dataset.variables.values()])

    def add_entries(variables: list[Variable]) -> None:
        for batch in _iter_batches(variables):
            results = _compare_batch(batch, dataset.design, inside, outside)
            for variable, (entry, p) in zip(batch, results, strict=True):
                dependencies = dataset.expand_dependencies([variable.name])
                entry["defining"] = is_circular = not defining_variables.isdisjoint(dependencies)
                entries[variable.name] = entry | {"p": None} if is_circular else entry
                p_values[variable.name] = math.nan if is_circular else p

    def adjust_p_values(untested_p: float) -> dict[str, float]:
        p = np.array([p if name in entries else untested_p for name, p in p_values.items()])
        pairs = zip(p_values, statistics.adjust_holm(p, weights).tolist(), strict=True)
        return {name: adjusted_p for name, adjusted_p in pairs if name in entries}

    omitted = [v for v in dataset.variables.values() if omit_items and v.role == "item"]
    add_entries([v for v in dataset.variables.values() if not (omit_items and v.role == "item")])
    # Holm's adjustment is monotonic in every p-value, so 0 and 1 for the omitted ones bound it.
    lower, upper = adjust_p_values(0), adjust_p_values(1)
    if any(lower[name] < statistics.SIGNIFICANCE_LEVEL <= upper[name] for name in entries):
        add_entries(omitted)
        upper = adjust_p_values(1)
    for name, p in upper.items():
        is_significant = None if entries[name]["defining"] else p < statistics.SIGNIFICANCE_LEVEL
        entries[name] |= {"adjusted_p": to_json_number(p), "significant": is_significant}
    return {name: entries[name] for name in upper}


def to_json_number(value: Any) -> Any:
    """Round to 10 significant digits, since row order affects later ones; None if not finite."""
    if isinstance(value, np.ndarray):
        elements = [to_json_number(element) for element in value.tolist()]
        return None if None in elements else elements
    return float(f"{float(value):.10g}") if math.isfinite(value) else None


def _count_columns(variable: Variable) -> int:
    return 1 if variable.kind in ("number", "date") else len(variable.categories)


def _iter_batches(variables: Iterable[Variable]) -> Iterator[list[Variable]]:
    """Yield batches of numbers and dates, and of categorical variables with equal missing rows."""
    groups: dict[bytes | None, list[Variable]] = defaultdict(list)
    for variable in variables:
        is_numeric = variable.kind in ("number", "date")
        groups[None if is_numeric else np.packbits(variable.answered).tobytes()].append(variable)
    for group in groups.values():
        batch, cell_count = list[Variable](), 0
        for variable in group:
            batch.append(variable)
            cell_count += len(variable.values) * _count_columns(variable)
            if cell_count >= _MAX_BATCH_CELLS or variable is group[-1]:
                yield batch
                batch, cell_count = [], 0


@np.errstate(all="ignore")
def _compare_batch(
    batch: Sequence[Variable], design: SamplingDesign, inside: np.ndarray, outside: np.ndarray
) -> list[tuple[VariableEntry, float]]:
    """Return each variable's entry, and the p-value that enters the Holm adjustment."""
    masks = (inside, outside)
    if batch[0].kind in ("number", "date"):
        values = np.array([variable.values for variable in batch], np.float64)
        estimates = [statistics.estimate_observed_means(values, design, mask) for mask in masks]
    else:
        outcomes = sparse.hstack([*map(statistics.encode_outcomes, batch)], format="csr")
        is_answered = batch[0].answered
        estimates = [statistics.estimate_mean(outcomes, design, m & is_answered) for m in masks]
    comparison, sides = statistics.compare_means(*estimates), [*map(_Side.from_estimate, estimates)]
    results, boundaries = [], accumulate(map(_count_columns, batch), initial=0)
    for variable, (start, end) in zip(batch, pairwise(boundaries), strict=True):
        first, second = (_Side(*(array[..., start:end] for array in side)) for side in sides)
        columns = Comparison(*(array[start:end] for array in comparison))
        results.append(_build_entry(variable, {"": first, "rest_": second}, columns))
    return results


def _build_entry(
    variable: Variable, sides: dict[str, _Side], comparison: Comparison
) -> tuple[VariableEntry, float]:
    entry: VariableEntry = {"kind": variable.kind, "role": variable.role}
    for prefix, side in sides.items():
        entry[f"{prefix}n"] = int(side.row_counts.max(initial=0))
    entry |= {key: text for key in ("label", "block") if (text := getattr(variable, key))}
    if variable.not_offered:
        entry["not_offered"] = {name: list(waves) for name, waves in variable.not_offered.items()}
    if variable.kind in ("number", "date"):
        return entry | _summarize_means(variable, sides, comparison), float(comparison.p[0])
    proportion_fields, p = _summarize_proportions(variable, sides, comparison)
    return entry | proportion_fields, p


def _summarize_test(comparison: Comparison, index: int, effect_per_unit: float) -> VariableEntry:
    """Describe the test of column `index`. The effect size is a multiple of the difference."""
    difference = comparison.difference[index]
    interval = difference + np.array([-1, 1]) * comparison.margin[index]
    fields = {
        "difference": difference,
        "difference_interval": interval,
        "effect": comparison.effect[index],
        "effect_interval": interval * effect_per_unit,
        "se": comparison.se[index],
        "degrees_of_freedom": comparison.degrees_of_freedom[index],
        "p": comparison.p[index],
    }
    return {key: to_json_number(value) for key, value in fields.items()}


def _summarize_means(
    variable: Variable, sides: dict[str, _Side], comparison: Comparison
) -> VariableEntry:
    entry: VariableEntry = {}
    for prefix, side in sides.items():
        mean, n = side.means[0], side.row_counts[0]
        sd = np.sqrt(side.variances[0] * n / (n - 1)) if n > 1 else np.nan
        entry[f"{prefix}mean"], entry[f"{prefix}sd"] = to_json_number(mean), to_json_number(sd)
        entry[f"{prefix}interval"] = to_json_number(side.intervals[:, 0])
        if variable.kind == "date":
            entry[f"{prefix}date"] = format_date(mean) if np.isfinite(mean) else None
    return entry | _summarize_test(comparison, 0, 1 / comparison.pooled_sd[0])


def _summarize_proportions(
    variable: Variable, sides: dict[str, _Side], comparison: Comparison
) -> tuple[VariableEntry, float]:
    """Return the entry fields and the Bonferroni-adjusted minimum p-value of the categories."""
    entry: VariableEntry = {}
    for prefix, side in sides.items():
        columns = {
            "shares": map(to_json_number, side.means),
            "intervals": map(to_json_number, side.intervals.T),
            "counts": map(int, side.totals),
        }
        for key, cells in columns.items():
            entry[prefix + key] = {
                name: cell
                for name, cell in zip(variable.categories, cells, strict=True)
                if name not in variable.not_offered
            }
    first, effects = sides[""].means, comparison.effect
    if not np.isfinite(effects).any():
        return entry | dict.fromkeys(("category", "effect", "effect_interval", "se", "p")), math.nan
    test_count = statistics.count_tests(variable, comparison.p)
    # A categorical variable's proportions sum to 1, so an overrepresented category always exists.
    salience = effects if variable.kind == "category" else np.abs(effects)
    salience = np.round(salience * np.sqrt(np.abs(comparison.difference)), 10)
    if not salience.any():
        salience = np.round(first, 10)
    salience[[name in variable.not_offered for name in variable.categories]] = -np.inf
    # If any category is significant, the reported category must be significant too.
    is_significant = test_count * comparison.p < statistics.SIGNIFICANCE_LEVEL
    index = int(
        np.argmax(np.where(is_significant, salience, -np.inf) if is_significant.any() else salience)
    )
    difference, proportion = comparison.difference[index], first[index]
    slope = (
        effects[index] / difference
        if abs(difference) > 1e-9
        else (proportion * (1 - proportion)) ** -0.5
    )
    entry |= {"category": variable.categories[index]} | _summarize_test(comparison, index, slope)
    if entry["effect_interval"]:
        entry["effect_interval"] = to_json_number(np.clip(entry["effect_interval"], -np.pi, np.pi))
    return entry, min(1.0, test_count * np.nanmin(comparison.p)) if test_count else math.nan
