"""Lookup of any variable by name, and its conversion to the categories that tables count."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np

from textsom.analysis.codebook import CODES_VARIABLE
from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.multi_valued import split_tag_lists
from textsom.analysis.topic_columns import list_topic_columns
from textsom.analysis.variables import Variable, encode_categorical, infer_variable
from textsom.errors import InputError, create_unknown_name_error, format_names
lazy from textsom.sources.columns import resolve_column

Interval = Literal["day", "week", "month", "quarter", "year"]

TOPIC_VARIABLE = "topic"
MAX_UNBANDED_VALUES = 20
_BAND_QUANTILES = (0.2, 0.4, 0.6, 0.8)


def resolve_variable(dataset: Dataset, name: str, map: str | None = None) -> Variable:
    """Return the variable that a user means by `name`.

    Parameters
    ----------
    dataset : Dataset
    name : str
        In order of precedence: "topic"; one of `dataset.variables`; a block of one item or of
        multi-select items; a map's name, or `MAP_topic`; any other column or topic column;
        "codes" for the only codebook; one code. An input column named "topic" is `input_topic`, as
        in exports.
    map : str, optional
        The map that "topic" refers to. By default, the main map.

    Returns
    -------
    Variable
    """
    if name == TOPIC_VARIABLE:
        return build_topic_variable(dataset.get_map(map), name)
    variables = dataset.variables
    if name in variables:
        return variables[name]
    if (block := _find_block_variable(dataset, name)) is not None:
        return block
    maps = {f"{map_name}_topic": m for map_name, m in dataset.maps.items()} | dict(dataset.maps)
    if name in maps:
        return build_topic_variable(maps[name], name)
    columns = list(dict.fromkeys([*variables, *dataset.table.columns]))
    column = None
    with suppress(InputError):
        column = resolve_column(TOPIC_VARIABLE if name == "input_topic" else name, columns)
    if column is None:
        if topic_column := list_topic_columns(dataset, map).get(name):
            if topic_column.field != "topic_confidence":
                return build_topic_variable(topic_column.map, name)
            values = topic_column.build_series(name).to_numpy()
            return Variable(name, "number", values, derived_from=topic_column.map.trained_on)
        if (code := _find_code_variable(dataset, name, map)) is not None:
            return code
        choices = dict.fromkeys([TOPIC_VARIABLE, *variables, *dataset.maps, *columns])
        raise create_unknown_name_error("variable", name, choices)
    if column in variables:
        return variables[column]
    cells = dataset.table[column]
    return infer_variable(split_tag_lists(cells)) or encode_categorical(cells)


def build_topic_variable(source_map: Map, name: str) -> Variable:
    """Return the topics of `source_map` as categories, indexed by topic id."""
    names = source_map.display_names
    return Variable(
        name,
        "category",
        source_map.topics,
        tuple(names.get(t, f"unused id {t}") for t in range(len(source_map.topic_labels))),
        label=source_map.title,
        derived_from=source_map.defining_variables,
    )


def find_topic_map(dataset: Dataset, variable: Variable) -> Map | None:
    """Return the map whose topics `variable` holds, if `build_topic_variable` made it."""
    return next((m for m in dataset.maps.values() if m.topics is variable.values), None)


def collect_dependencies(dataset: Dataset, variable: Variable) -> frozenset[str]:
    """Return the names that `variable` derives from, and its own. It need not be in `dataset`."""
    return dataset.expand_dependencies([variable.name, *variable.derived_from])


def categorize(
    variable: Variable,
    edges: Sequence[float] | None = None,
    max_value_count: int = MAX_UNBANDED_VALUES,
) -> Variable:
    """Convert a number or a date to ordered categories. Other variables are returned as they are.

    Parameters
    ----------
    variable : Variable
    edges : sequence of float, optional
        For a number, the lowest value of each band but the first. By default, a scale item or a
        number with few values is not banded, and the edges of others are rounded quintiles.
    max_value_count : int
        The most values that are not banded, and the most intervals of a date below a year.

    Returns
    -------
    Variable
        Of kind "category" or "choices".
    """
    if edges is not None and variable.kind != "number":
        raise InputError(f"{variable.name!r} is not a number, so it cannot be cut into bands.")
    if variable.kind == "date":
        for interval in get_args(Interval):
            periods = categorize_dates(variable, interval)
            if len(periods.categories) <= max_value_count:
                break
        return periods
    if variable.kind != "number":
        return variable
    values = np.unique(variable.values[variable.answered])
    if edges is None and variable.levels:
        return _cut(variable, variable.levels[1:], variable.categories)
    if not len(values) or (edges is None and len(values) <= max_value_count):
        return _cut(variable, values[1:], [f"{value:.12g}" for value in values])
    is_integer = bool((values == np.rint(values)).all())
    cuts = _choose_edges(variable, is_integer) if edges is None else np.unique(edges)
    cuts = np.unique(np.ceil(cuts)) if is_integer else cuts
    cuts = cuts[(cuts > values[0]) & (cuts <= values[-1])]
    labels = [
        _format_band(low, high - 1) if is_integer else f"{low:.12g} to <{high:.12g}"
        for low, high in zip([float(f"{values[0]:.9g}"), *cuts], cuts, strict=False)
    ]
    labels.append(_format_band(cuts[-1] if len(cuts) else values[0], values[-1]))
    return replace(_cut(variable, cuts, labels), levels=())


def categorize_dates(variable: Variable, interval: str) -> Variable:
    """Name each date by the first day of its `interval`. Weeks start on Monday."""
    if interval not in get_args(Interval):
        raise create_unknown_name_error("interval", interval, get_args(Interval))
    is_answered = variable.answered
    days = np.floor(variable.values[is_answered]).astype(np.int64)
    if interval == "week":
        days -= (days + 3) % 7  # The Unix epoch is a Thursday.
    elif interval != "day":
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        months -= months % {"month": 1, "quarter": 3, "year": 12}[interval]
        days = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    starts, indices = np.unique(days, return_inverse=True)
    codes = np.full(len(is_answered), -1, np.int32)
    codes[is_answered] = indices
    labels = tuple(map(str, starts.astype("datetime64[D]")))
    return replace(variable, kind="category", values=codes, categories=labels)


def count_categories(variable: Variable, mask: np.ndarray) -> np.ndarray:
    """Count the rows of `mask` in each category of a categorical or multi-valued variable."""
    if variable.kind == "choices":
        return np.asarray(variable.values[mask].sum(axis=0))
    return np.bincount(variable.values[mask] + 1, minlength=len(variable.categories) + 1)[1:]


def count_values(
    dataset: Dataset, name: str, mask: np.ndarray, map: str | None = None
) -> list[dict[str, Any]]:
    """Count a variable's values among some rows: a crosstab's total column without estimates.

    Parameters
    ----------
    dataset : Dataset
    name, map : str
        See `resolve_variable`.
    mask : ndarray of bool, shape (row_count,)
        The rows to count.

    Returns
    -------
    list of dict
        `value`, `index`, `count` and `base` of each value that occurs, by descending count.
    """
    variable = categorize(resolve_variable(dataset, name, map))
    counts, base = count_categories(variable, mask), int((variable.answered & mask).sum())
    return [
        {"value": variable.categories[i], "index": i, "count": int(counts[i]), "base": base}
        for i in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    ]


def list_multi_selects(dataset: Dataset) -> list[str]:
    """Return the blocks of checkboxes, each of which `resolve_variable` makes one variable."""
    blocks = dict.fromkeys(v.block for v in dataset.variables.values() if v.role == "item")
    variables = (_find_block_variable(dataset, block) for block in blocks if block is not None)
    return [v.name for v in variables if v is not None and v.name not in dataset.variables]


def _find_block_variable(dataset: Dataset, name: str) -> Variable | None:
    """Return the only item of the block or column `name`, or its checkboxes as one variable."""
    items = [
        variable
        for variable in dataset.variables.values()
        if variable.role == "item" and name in (variable.block, *variable.derived_from)
    ]
    if len(items) == 1:
        return items[0]
    if not items or any(item.levels != (0, 1) for item in items):
        return None
    options = [_get_option_label(item) for item in items]
    return Variable(
        name,
        "choices",
        np.column_stack([item.values == 1 for item in items]),
        tuple(options if len(set(options)) == len(items) else (item.name for item in items)),
        role="item",
        block=items[0].block,
        derived_from=tuple(item.name for item in items),
        base=np.logical_or.reduce([item.answered for item in items]),
    )


def _find_code_variable(dataset: Dataset, name: str, map: str | None) -> Variable | None:
    """Return the default codebook's variable for "codes", or the code `name` as yes or no."""
    if name == CODES_VARIABLE:
        return dataset.variables[dataset.get_codebook(map).name]
    owners = [
        codebook.name
        for codebook in dataset.codebooks.values()
        if name in codebook.codes and (map is None or map in codebook.maps)
    ]
    if len(owners) > 1:
        raise InputError(f"{format_names(owners)} each have the code {name!r}. Pass --map.")
    if not owners:
        return None
    codes = dataset.variables[owners[0]]
    values = np.where(codes.answered, codes.get_indicator(name), -1).astype(np.int32)
    return replace(
        codes, name=name, kind="category", values=values, categories=("no", "yes"), base=None
    )


def _get_option_label(item: Variable) -> str:
    if item.derived_from:
        return item.name.removeprefix(f"{item.derived_from[0]} [").removesuffix("]")
    return item.label or item.name


def _choose_edges(variable: Variable, is_integer: bool) -> np.ndarray:
    """Return the quintiles, rounded to two significant digits of their range."""
    values = variable.values[variable.answered]
    edges = np.quantile(values, _BAND_QUANTILES, method="inverted_cdf")
    if edges[0] == edges[-1]:  # One value dominates, so the others define the bands.
        others = np.quantile(values[values != edges[0]], (0, *_BAND_QUANTILES), method="lower")
        edges = np.unique([edges[0], *others])
    decimals = 1 - int(np.floor(np.log10(np.ptp(edges))))
    return np.unique(np.round(edges, min(decimals, 0) if is_integer else decimals))


def _cut(variable: Variable, edges: Any, labels: Sequence[str]) -> Variable:
    codes = np.searchsorted(edges, variable.values, side="right").astype(np.int32)
    codes[~variable.answered] = -1
    return replace(variable, kind="category", values=codes, categories=tuple(labels))


def _format_band(low: float, high: float) -> str:
    return f"{low:.12g}" if low == high else f"{low:.12g} to {high:.9g}"
