"""Selections: row masks that record the variables that defined them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from textsom.analysis import filters
from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.topic_columns import TopicColumn, list_topic_columns
from textsom.analysis.variables import Variable, normalize_cells
from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.kernels.string_arrays import StringArray
lazy from textsom.retrieval.synonyms import Synonyms


@dataclass(frozen=True, eq=False)
class Selection:
    """A subset of a dataset's rows. Combine selections with ``&``, ``|``, ``-`` and ``~``.

    Attributes
    ----------
    mask : ndarray of bool, shape (row_count,)
        True for the selected rows.
    defined_by : frozenset of str
        The variables that determined `mask`. A significance test on them would be circular.
    description : str
        The criteria in readable form.
    ids : StringArray, optional
        The ids of all rows of the dataset, used to detect a stale selection.
    """

    mask: np.ndarray
    defined_by: frozenset[str] = frozenset()
    description: str = ""
    ids: StringArray | None = None

    def __len__(self) -> int:
        return int(np.count_nonzero(self.mask))

    def __repr__(self) -> str:
        return f"<Selection of {len(self):,} rows: {self.description}>"

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.mask)

    def __and__(self, other: Selection) -> Selection:
        return self._combine_with(other, np.logical_and, "and")

    def __or__(self, other: Selection) -> Selection:
        return self._combine_with(other, np.logical_or, "or")

    def __sub__(self, other: Selection) -> Selection:
        return self & ~other

    def __invert__(self) -> Selection:
        return replace(self, mask=~self.mask, description=f"not ({self.description})")

    def with_description(self, description: str) -> Selection:
        return replace(self, description=description)

    def is_valid_for(self, dataset: Dataset) -> bool:
        """Return whether the selection was made on exactly the rows of `dataset`."""
        return len(self.mask) == len(dataset) and _are_ids_equal(self.ids, dataset.ids)

    def _combine_with(self, other: Selection, operator: np.ufunc, operator_name: str) -> Selection:
        if len(self.mask) != len(other.mask) or not _are_ids_equal(self.ids, other.ids):
            raise InputError("Cannot combine selections of different rows. Select both again.")
        other_operator = " or " if operator_name == "and" else " and "
        parts = (self.description, other.description)
        description = f" {operator_name} ".join(
            f"({part})" if other_operator in part else part for part in parts
        )
        ids = other.ids if self.ids is None else self.ids
        return Selection(
            operator(self.mask, other.mask), self.defined_by | other.defined_by, description, ids
        )


def select_by_mask(
    dataset: Dataset, mask: np.ndarray, defined_by: Iterable[str], description: str
) -> Selection:
    """Wrap a row `mask` of `dataset` in a Selection."""
    return Selection(mask, frozenset(defined_by), description, dataset.ids)


def select_all(dataset: Dataset) -> Selection:
    """Select every row of `dataset`."""
    return select_by_mask(dataset, np.ones(len(dataset), bool), (), f"all {dataset.noun}s")


def select_by_filter(dataset: Dataset, where: filters.Where, map: str | None = None) -> Selection:
    """Select the rows that satisfy column filters.

    Parameters
    ----------
    dataset : Dataset
        The rows to select from.
    where : str, sequence of str or mapping
        Conditions on the columns of ``dataset.table``. In a study, values may be answer labels.
        A name that no column has may be one of `list_topic_columns`.
    map : str, optional
        The map that `topic` refers to. By default, the main map.

    Returns
    -------
    Selection
        Defined by the filtered columns.
    """
    table_names = {name.lower() for name in dataset.table.columns}
    topic_columns = {
        name: column
        for name, column in list_topic_columns(dataset, map).items()
        if name.lower() not in table_names
    }
    conditions = filters.parse_conditions(where, [*dataset.table.columns, *topic_columns])

    def evaluate(condition: filters.Condition) -> np.ndarray:
        if column := topic_columns.get(condition.column):
            return _evaluate_topic_condition(dataset, column, condition)
        return _evaluate_condition(dataset, condition)

    mask = filters.combine_masks(len(dataset), ((c, evaluate(c)) for c in conditions))
    defined_by = set[str]()
    for name, _, _ in conditions:
        column = topic_columns.get(name)
        defined_by.update(column.map.defining_variables if column else [name])
    return select_by_mask(dataset, mask, defined_by, ", ".join(str(c) for c in conditions))


def select_by_topics(
    dataset: Dataset, topics: int | str | Iterable[int | str], map: str | None = None
) -> Selection:
    """Select the rows assigned to any of `topics` on `map`, which are ids or names."""
    target_map = dataset.get_map(map)
    tree = target_map.topic_tree
    requested = [topics] if isinstance(topics, str) or not isinstance(topics, Iterable) else topics
    topic_indices = sorted({_resolve_topic(target_map, topic) for topic in requested})
    # A hidden topic can be selected, but is no part of a visible broad topic.
    leaves = [
        leaf
        for topic in topic_indices
        for leaf in (tree.list_leaves if tree.is_hidden(topic) else tree.list_visible_leaves)(topic)
    ]
    description = " or ".join(
        f"topic {n} ({target_map.format_topic_label(n)})" for n in topic_indices
    )
    mask = np.isin(target_map.leaf_topics, leaves)
    return select_by_mask(
        dataset,
        mask,
        target_map.defining_variables,
        _append_map_name(dataset, description, target_map.name),
    )


def select_by_nodes(
    dataset: Dataset, nodes: int | Iterable[int], layer: int | None = None, map: str | None = None
) -> Selection:
    """Select the rows on `nodes` of `layer`; by default the finest layer, which exports use."""
    target_map = dataset.get_map(map)
    layer = target_map.depth if layer is None else target_map.resolve_layer(layer)
    node_indices = _validate_indices(
        nodes, 4**layer, f"Layer {layer} of the map {target_map.name!r} has nodes"
    )
    node_text = (
        f"node {node_indices[0]}" if len(node_indices) == 1 else f"{len(node_indices):,} nodes"
    )
    description = _append_map_name(dataset, f"{node_text} of layer {layer}", target_map.name)
    return select_by_mask(
        dataset,
        np.isin(target_map.get_row_nodes(layer), node_indices),
        target_map.trained_on,
        description,
    )


def select_by_query(
    dataset: Dataset,
    query: str,
    map: str | None = None,
    syntax: bool = False,
    synonyms: Synonyms | None = None,
) -> Selection:
    """Select the rows that contain a term or a synonym of `query` or, with `syntax`, match it.

    If `map` is None, all text fields of a study are searched.
    """
    text_fields = (
        [dataset.get_text_field(map)] if map or not dataset.texts else list(dataset.texts.values())
    )
    mask = np.logical_or.reduce(
        [text_field.match_rows(query, syntax, synonyms) for text_field in text_fields]
    )
    columns = frozenset(column for text_field in text_fields for column in text_field.columns)
    description = f"hits of {query[:80]!r}"
    return select_by_mask(
        dataset, mask, columns, _append_map_name(dataset, description, map) if map else description
    )


def select_by_ids(dataset: Dataset, ids: str | Iterable[str]) -> Selection:
    """Select rows by id. Raise InputError if an id is unknown."""
    requested_ids = [ids] if isinstance(ids, str) else [str(id_) for id_ in ids]
    rows = dataset.find_rows(requested_ids)
    if missing := [id_ for id_, row in zip(requested_ids, rows, strict=True) if row < 0]:
        hint = f" The ids look like {format_names([dataset.ids[0]])}." if len(dataset) else ""
        raise InputError(f"No {dataset.noun} has the id {format_names(missing)}.{hint}")
    mask = np.zeros(len(dataset), bool)
    mask[rows] = True
    return select_by_mask(dataset, mask, (), f"{mask.sum():,} chosen by id")


def _resolve_topic(target_map: Map, topic: int | str) -> int:
    if not isinstance(topic, str):
        return target_map.topic_tree[int(topic)].id
    if (topic_id := TopicColumn(target_map, "topic").find_topic(topic)) is None:
        raise create_unknown_name_error("topic", topic, target_map.display_names.values())
    return target_map.topic_tree[topic_id].id


def _evaluate_topic_condition(
    dataset: Dataset, column: TopicColumn, condition: filters.Condition
) -> np.ndarray:
    """Evaluate `condition`. An id or a name selects the same rows as `select_by_topics`."""
    is_equality = condition.operator in ("=", "!=")
    if is_equality and (topic := column.find_topic(condition.value)) is not None:
        mask = select_by_topics(dataset, topic, column.map.name).mask
        return mask if condition.operator == "=" else ~mask
    if is_equality and column.field == "topic" and re.search(r"[^\d. ]", condition.value):
        column = column._replace(field="topic_name")
    return filters.evaluate_condition(column.build_series(condition.column).to_frame(), condition)


def _evaluate_condition(dataset: Dataset, condition: filters.Condition) -> np.ndarray:
    """Evaluate `condition`, matching coded survey answers by label as well as by cell value."""
    variable = dataset.get_coded_variable(condition.column)
    if variable is not None and condition.operator == "=":
        for answer, rows in variable.off_scale.items():
            if answer.lower() == condition.value.lower():
                return rows
    if variable is not None and variable.kind == "number" and variable.role == "item":
        return _evaluate_item_condition(dataset, variable, condition)
    if variable is not None and variable.categories and condition.operator in ("=", "!="):
        labels = {label.lower(): label for label in variable.categories}
        value = condition.value
        label = value if value in variable.categories else labels.get(value.lower())
        if label is not None:
            return variable.get_indicator(label) == (condition.operator == "=")
    codes = dataset.get_value_codes(condition.column)
    if codes is not None and (variable is None or variable.kind != "number"):
        mask = _evaluate_code_condition(dataset, codes, condition)
        if mask is not None:
            return mask
    return filters.evaluate_condition(dataset.table, condition)


def _evaluate_code_condition(
    dataset: Dataset, codes: pl.Series, condition: filters.Condition
) -> np.ndarray | None:
    """Evaluate `condition` on the codes of a labelled column. Return None if it names no code."""
    cells = codes.struct.field("code").alias(condition.column)
    if condition.operator not in ("=", "!=") or re.search(r"^[-\d ]*\.\.", condition.value):
        valid_cells = cells.set(~codes.struct.field("is_valid").fill_null(False), None)
        return filters.evaluate_condition(valid_cells.to_frame(), condition)

    def contains_value(column: pl.Series) -> bool:
        return bool((normalize_cells(column).str.to_lowercase() == condition.value.lower()).any())

    if contains_value(dataset.table[condition.column]) or not contains_value(cells):
        return None
    return filters.evaluate_condition(cells.to_frame(), condition)


def _evaluate_item_condition(
    dataset: Dataset, item: Variable, condition: filters.Condition
) -> np.ndarray:
    """Evaluate `condition` on an item's scale levels. `=` also matches off-scale cells."""
    cells, values = normalize_cells(dataset.table[item.name]), pl.Series(item.name, item.values)
    cell_levels = (
        pl.DataFrame({"cell": cells, "level": values}).filter(item.answered).unique().rows()
    )
    codes = {cell: level for cell, level in sorted(cell_levels) if cell.lstrip("-").isdigit()}
    labels = zip(item.categories, item.levels, strict=False)
    levels = {label.lower(): level for label, level in labels} | codes
    # If codes are recoded (9, 2, 4, 5 to levels 1, 2, 3, 4), a number in a filter is always a code.
    is_recoded = any(float(code) != level for code, level in codes.items())
    endpoints = [endpoint.strip().lower() for endpoint in condition.value.split("..")]
    if condition.operator in ("=", "!=") and len(endpoints) == 1 and endpoints[0] not in levels:
        if is_recoded or not endpoints[0].isdigit() or cells.eq_missing(endpoints[0]).any():
            mask = filters.evaluate_condition(dataset.table, condition)
            return mask if condition.operator == "=" else mask & item.answered
    elif is_recoded and (
        unknown_values := [
            endpoint for endpoint in endpoints if endpoint and endpoint not in levels
        ]
    ):
        raise InputError(
            f"{format_names(unknown_values)} is not on the scale of {item.name!r}, whose order "
            f"differs from that of its codes. Use one of {format_names(item.categories)}."
        )
    value = "..".join(str(levels.get(endpoint, endpoint)) for endpoint in endpoints)
    return (
        filters.evaluate_condition(values.to_frame(), condition._replace(value=value))
        & item.answered
    )


def _validate_indices(indices: int | Iterable[int], count: int, message_prefix: str) -> list[int]:
    """Return `indices` sorted and deduplicated; each must be in ``range(count)``."""
    unique_indices = sorted(
        {int(n) for n in (indices if isinstance(indices, Iterable) else [indices])}
    )
    for index in unique_indices:
        if not 0 <= index < count:
            raise InputError(f"{message_prefix} 0 to {count - 1}; {index} is out of range.")
    return unique_indices


def _append_map_name(dataset: Dataset, description: str, map_name: str) -> str:
    return f"{description} on {map_name}" if len(dataset.maps) > 1 else description


def _are_ids_equal(ids: StringArray | None, other_ids: StringArray | None) -> bool:
    if ids is None or other_ids is None or ids is other_ids:
        return True
    return np.array_equal(ids.starts, other_ids.starts) and np.array_equal(ids.data, other_ids.data)
