"""The topline of each question: its wording, and the shares of its answers or themes."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textsom.analysis.categories import build_topic_variable, categorize, resolve_variable
from textsom.analysis.crosstab import MIN_BOX_LEVELS
from textsom.analysis.trends import find_dates
from textsom.analysis.variables import Variable
from textsom.views.report.crosstabs import MAX_CATEGORIES, MAX_DISCRETE_VALUES, Table, Tabulator

MAX_THEMES = 15


@dataclass
class GridItem:
    """An item's share at each scale level (None if suppressed), and its top box by the banner."""

    label: str
    base: int
    shares: list[float | None]
    top_box: Table | None


@dataclass
class Grid:
    """The items of a block that share a scale."""

    title: str
    levels: tuple[str, ...]
    top_box_label: str
    items: list[GridItem]
    is_ordered: bool


def tabulate_background(tabulator: Tabulator) -> list[Table]:
    """Return the distribution of each background variable that enough rows have."""
    dataset, policy, tables = tabulator.redactor.dataset, tabulator.redactor.policy, []
    banner = {by.name: by for by in tabulator.banner}
    for variable in (v for v in dataset.variables.values() if v.role == "background"):
        prepared = banner.get(variable.name) or tabulator.prepare_variable(
            find_dates(dataset, variable) or variable, MAX_CATEGORIES
        )
        table = tabulator.tabulate(prepared)
        if not policy.can_publish(table.base):
            continue
        if variable.kind == "number":
            table.note = _describe_moments(tabulator, variable)
        elif variable.kind == "choices":
            _sort_rows(table)
        tables.append(table)
    return tables


def tabulate_blocks(tabulator: Tabulator, info: dict[str, Any]) -> list[Table | Grid]:
    """Return a grid for each block of scale items, and tables for the other blocks."""
    dataset = tabulator.redactor.dataset
    toplines: list[Table | Grid] = []
    for name, block in info.get("maps", {}).items():
        if block["kind"] != "block":
            continue
        items = [v for v in dataset.variables.values() if v.role == "item" and v.block == name]
        title, is_ordered = block.get("title") or name, block["values"] is not None
        if not is_ordered and (choices := resolve_variable(dataset, name)).kind == "choices":
            variable = tabulator.prepare_variable(replace(choices, label=title))
            toplines.append(_sort_rows(tabulator.tabulate(variable)))
        elif len(items) > 1 and 0 < len(items[0].levels) <= MAX_DISCRETE_VALUES:
            toplines.append(_build_grid(tabulator, title, items, is_ordered))
        else:
            if len(items) == 1 and not items[0].label and block.get("title"):
                items = [replace(items[0], label=title)]
            toplines += [tabulator.tabulate(tabulator.prepare_variable(item)) for item in items]
    return toplines


def tabulate_texts(tabulator: Tabulator, is_quoted: bool) -> list[Table]:
    """Return the shares of each codebook's themes, and of the topics of the other text maps.

    A collection's topics are tabulated even if it has a codebook.
    """
    dataset = tabulator.redactor.dataset
    variables = [dataset.variables[name] for name in dataset.codebooks]
    coded_maps = {name for codebook in dataset.codebooks.values() for name in codebook.maps}
    variables += [
        build_topic_variable(text_map, name)
        for name, text_map in dataset.maps.items()
        if text_map.kind == "text" and not (dataset.has_respondents and name in coded_maps)
    ]
    tables = []
    for variable in variables:
        codebook = dataset.codebooks.get(variable.name)
        default_label = " / ".join(variable.derived_from) if dataset.has_respondents else ""
        if not dataset.has_respondents and codebook is None:
            default_label = tabulator.translator.translate("Topics")
        max_count = MAX_THEMES if codebook is not None and codebook.is_draft else None
        prepared = tabulator.prepare_variable(variable, max_count)
        if prepared.kind == "choices" or len(prepared.categories) > 1:
            prepared = replace(prepared, label=variable.label or default_label)
            tables.append(_sort_rows(tabulator.tabulate(prepared, is_quoted=is_quoted)))
    return [table for table in tables if table.rows]


def _build_grid(tabulator: Tabulator, title: str, items: list[Variable], is_ordered: bool) -> Grid:
    levels = tuple(map(tabulator.redactor.policy.redact_category, items[0].categories))
    box = levels[-2:] if len(levels) >= MIN_BOX_LEVELS else levels[-1:]
    grid = Grid(title, levels, " + ".join(box), [], is_ordered)
    for item, label in zip(items, _shorten_labels(title, items), strict=True):
        table = tabulator.tabulate(tabulator.prepare_variable(item), has_banner=False)
        if not table.rows:
            continue
        shares = {row.label: row.share for row in table.rows}
        codes = categorize(item).values
        # A box that splits the pooled levels would reveal them.
        pooled = {levels[code] for code in np.unique(codes[codes >= 0])} - shares.keys()
        top_box = None
        if pooled.isdisjoint(box) or pooled.issubset(box):
            variable = replace(
                table.variable,
                kind="choices",
                values=(codes >= len(levels) - len(box))[:, None],
                categories=(grid.top_box_label,),
                label=item.label or item.name,
                base=item.answered,
            )
            top_box = tabulator.tabulate(tabulator.prepare_variable(variable))
        top_box = top_box if top_box and top_box.rows else None
        grid.items.append(GridItem(label, table.base, [shares.get(n) for n in levels], top_box))
    return grid


def _shorten_labels(title: str, items: list[Variable]) -> list[str]:
    """Return each item's wording without the question stem `title`."""
    labels = [item.label or item.name for item in items]
    if not all(label.startswith(title + " ") for label in labels):
        return labels
    return [
        re.sub(r"^\[(.*)]$", r"\1", label.removeprefix(title).lstrip(" -:")) for label in labels
    ]


def _sort_rows(table: Table) -> Table:
    table.rows.sort(key=lambda row: (row.is_residual, -row.share))
    return table


def _describe_moments(tabulator: Tabulator, variable: Variable) -> str:
    """Describe a number that is cut into bands. With few values, a mean would reveal the pool."""
    values = variable.values[variable.answered]
    if len(np.unique(values)) <= MAX_DISCRETE_VALUES:
        return ""
    weights = tabulator.redactor.dataset.row_weights[variable.answered]
    mean = np.average(values, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    translator = tabulator.translator
    return translator.translate(
        "Mean {mean}, standard deviation {deviation}",
        mean=translator.format_number(mean, ",.2f"),
        deviation=translator.format_number(deviation, ",.2f"),
    )
