"""Comparison of waves or populations by block scores and group proportions on shared maps."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from textsom.analysis.categories import build_topic_variable, categorize
from textsom.analysis.comparisons import to_json_number
from textsom.analysis.crosstab import Column, adjust_p_values, compare_columns
from textsom.analysis.dataset import Dataset
from textsom.analysis.statistics import SIGNIFICANCE_LEVEL
from textsom.analysis.variables import Variable
from textsom.errors import InputError, LimitError, create_unknown_name_error, format_names

MAX_POPULATIONS = 100
_PRIMARY_ALPHA = 0.75
"""Proportion of the significance level for the main map's groups and the scores, which are few."""


class _Measure(NamedTuple):
    """A map's topics, a block's score or a codebook, with the names of the categories to report."""

    variable: Variable
    names: dict[int, str]
    map_name: str | None
    is_primary: bool


def compare_populations(dataset: Dataset, by: str | None) -> dict[str, Any]:
    """Compare each population with all the others.

    Parameters
    ----------
    dataset : Dataset
    by : str or None
        Background variable whose values define the populations. None raises `InputError`.

    Returns
    -------
    dict
        Population sizes, and each measure's value, interval, effect size and p-value for each
        population. P-values are adjusted for the numbers of measures and populations.
    """
    populations = _define_populations(dataset, by)
    dataset, omissions = dataset.restrict_to_common_items(populations.values, [populations.name])
    measures, mask = _collect_measures(dataset), np.ones(len(dataset), bool)
    tables = [compare_columns(dataset.design, m.variable, populations, mask) for m in measures]
    test_counts = Counter(m.is_primary for m in measures for _ in m.names)
    weights = [
        (_PRIMARY_ALPHA if m.is_primary else 1 - _PRIMARY_ALPHA) / test_counts[m.is_primary]
        for m, table in zip(measures, tables, strict=True)
        for _ in table
    ]
    columns = [column for table in tables for column in table]
    adjusted_p = iter(adjust_p_values(columns, weights) if columns else ())
    rows, code_rows = [], []
    for measure, table in zip(measures, tables, strict=True):
        kind = "score" if measure.variable.kind == "number" else "share"
        tested_columns = [(column, next(adjusted_p)) for column in table]
        for index, name in measure.names.items():
            cells = {c.label: _describe_cell(c, index, p[index]) for c, p in tested_columns}
            if measure.variable.role == "code":
                code_rows.append({"name": name, "codebook": measure.variable.name, "values": cells})
                continue
            rows.append({"name": name, "kind": kind, "map": measure.map_name, "values": cells})
            if kind == "share" and measure.map_name is not None:
                rows[-1]["user_name"] = dataset.maps[measure.map_name].topic_tree.user_names.get(
                    index
                )
    sizes = np.bincount(populations.values + 1, minlength=len(populations.categories) + 1)[1:]
    return {
        "by": by,
        "n": {name: int(n) for name, n in zip(populations.categories, sizes, strict=True) if n},
        "weighted": dataset.weights is not None,
        "clustered": dataset.clusters is not None,
        "measures": rows,
        "codes": code_rows,
        "notes": dataset.design_notes + list(omissions.values()),
    }


def _define_populations(dataset: Dataset, by: str | None) -> Variable:
    """Return the variable `by` with a category for each of its values."""
    background = {name: v for name, v in dataset.variables.items() if v.role == "background"}
    if by is None:
        choices = format_names(background) or "none: list some in the specification's `background`"
        raise InputError(f"No variable to compare by: pass --by. Background variables: {choices}.")
    if by not in background:
        raise create_unknown_name_error("background variable", by, background)
    variable = background[by]
    if variable.kind == "choices":
        raise InputError(
            f"Cannot compare by the multi-select variable {by!r}. Use `textsom crosstab`."
        )
    value_count = len(np.unique(variable.values[variable.answered]))
    if value_count < 2:
        raise InputError(f"Cannot compare by {by!r}: it has fewer than 2 distinct values.")
    if value_count > MAX_POPULATIONS:
        raise LimitError(
            f"{by!r} has {value_count:,} values, and the limit is {MAX_POPULATIONS}. "
            "`textsom crosstab` cuts a number into bands."
        )
    return categorize(variable, max_value_count=MAX_POPULATIONS)


def _collect_measures(dataset: Dataset) -> list[_Measure]:
    """Return the main map's groups and the block scores, then the other groups and the codes."""
    group_names: dict[str, dict[int, str]] = {}
    for name, (map_name, topic) in dataset.proposed.items():
        group_names.setdefault(map_name, {})[topic] = name
    main_map_name = next(iter(dataset.maps), None)
    measures = [
        _Measure(build_topic_variable(dataset.maps[name], name), names, name, name == main_map_name)
        for name, names in group_names.items()
    ]
    measures += [
        _Measure(variable, {0: variable.name}, variable.block, True)
        for variable in dataset.variables.values()
        if variable.role == "score"
    ]
    measures += [
        _Measure(variable, dict(enumerate(variable.categories)), None, False)
        for variable in dataset.variables.values()
        if variable.role == "code"
    ]
    return sorted(measures, key=lambda measure: not measure.is_primary)


def _describe_cell(column: Column, index: int, adjusted_p: float) -> dict[str, Any]:
    return {
        "n": column.base,
        "value": to_json_number(column.estimates[index]),
        "interval": to_json_number(column.intervals[:, index]),
        "effect": to_json_number(column.effect[index]),
        "adjusted_p": to_json_number(adjusted_p),
        "significant": bool(adjusted_p < SIGNIFICANCE_LEVEL),
    }
