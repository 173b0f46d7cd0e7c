"""The report's crosstabs: a variable's shares in total and by the banner, without small cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from textsom.analysis.categories import (
    build_topic_variable,
    categorize,
    count_categories,
    find_topic_map,
    resolve_variable,
)
from textsom.analysis.crosstab import compute_crosstab
from textsom.analysis.variables import OTHER_CATEGORY, Variable
from textsom.errors import InputError
from textsom.views.crosstabs import get_direction
from textsom.views.disclosure.panels import find_hidden_shares
from textsom.views.disclosure.redaction import Redactor
from textsom.views.report.translation import Translator

MAX_DISCRETE_VALUES = 11
"""A numeric variable with more distinct values is cut into bands."""
MAX_CATEGORIES = 12


class Cell(NamedTuple):
    """A share, and whether it is significantly above (1) or below (-1) the other columns."""

    share: float
    direction: int
    adjusted_p: float | None


@dataclass
class Row:
    """A value's total, and its cells by banner variable. A suppressed cell is None.

    `is_partial` marks an option that some wave did not offer, and `is_residual` pooled values.
    """

    label: str
    count: int
    share: float
    is_partial: bool
    is_residual: bool
    cells: dict[str, list[Cell | None]] = field(default_factory=dict)


class Panel(NamedTuple):
    """The columns of a banner variable, with bases that may be rounded. A small base is 0."""

    by: Variable
    bases: list[int]
    is_rounded: bool


@dataclass
class Table:
    """The published figures of one question."""

    variable: Variable
    base: int
    rows: list[Row]
    panels: list[Panel]
    note: str = ""
    only_wave: str | None = None
    """The wave of all answers, if the other waves have none."""

    @property
    def title(self) -> str:
        return self.variable.label or self.variable.name


@dataclass
class Tabulator:
    """Builds crosstabs under the policy of `redactor`, and records them for `GroupAudit`."""

    redactor: Redactor
    translator: Translator
    banner: list[Variable] = field(default_factory=list)
    waves: Variable | None = None
    tables: list[Table] = field(default_factory=list)
    original_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each prepared variable, the category behind each published label."""

    def set_banner(self, names: Iterable[str], wave: str | None) -> None:
        """Make columns of the variables `names`, after those of `wave` if it has several."""
        dataset, banner = self.redactor.dataset, {}
        if wave is not None and wave in dataset.variables:
            waves = self.prepare_variable(dataset.variables[wave], MAX_CATEGORIES)
            if len(waves.categories) > 1:
                labels = shorten_file_names(waves.categories)
                self.waves = banner[wave] = replace(waves, categories=labels)
        for name in names:
            variable = self.prepare_variable(resolve_variable(dataset, name), MAX_CATEGORIES)
            if len(variable.categories) < (1 if variable.kind == "choices" else 2):
                raise InputError(
                    f"Cannot report by {name!r}: it needs two categories of at least "
                    f"{self.redactor.policy.min_count} {dataset.noun}s."
                )
            banner.setdefault(variable.name, variable)
        self.banner = list(banner.values())

    def prepare_variable(self, variable: Variable, max_count: int | None = None) -> Variable:
        """Categorize `variable`, redact its labels, and pool or omit its rare categories."""
        dataset, policy = self.redactor.dataset, self.redactor.policy
        if (topic_map := find_topic_map(dataset, variable)) is not None:
            variable = build_topic_variable(self.redactor.redact_map(topic_map), variable.name)
        variable = _categorize_without_extremes(variable)
        is_counted = variable.answered & (dataset.row_weights > 0)
        counts = count_categories(variable, is_counted)
        if variable.kind == "choices":
            complements = is_counted.sum() - counts
            is_omitted = (counts < policy.min_count) | [policy.is_small(n) for n in complements]
            is_omitted |= [self._is_drafted_name(variable, name) for name in variable.categories]
        else:
            is_omitted = policy.find_suppressed_cells(counts)
        if max_count is not None:
            is_omitted[np.argsort(-counts, kind="stable")[max_count:]] = True
        indices = np.flatnonzero(~is_omitted)
        labels = [self._redact_category(variable, variable.categories[i]) for i in indices]
        if variable.kind == "choices":
            values, base = variable.values[:, indices], variable.answered
        else:
            codes = np.append(np.where(is_omitted, len(indices), np.cumsum(~is_omitted) - 1), -1)
            values, base = codes[variable.values], None
            labels += [self.translator.translate("others")] * bool(counts[is_omitted].any())
        categories = _deduplicate(labels)
        originals = (variable.categories[index] for index in indices)
        self.original_labels[variable.name] = dict(zip(categories, originals, strict=False))
        return replace(variable, values=values, categories=categories, levels=(), base=base)

    def tabulate(
        self, variable: Variable, *, has_banner: bool = True, is_quoted: bool = False
    ) -> Table:
        """Tabulate a variable from `prepare_variable`. It has no rows if none can be published."""
        dataset, policy = self.redactor.dataset, self.redactor.policy
        table = Table(variable, int((variable.answered & (dataset.row_weights > 0)).sum()), [], [])
        residuals = (OTHER_CATEGORY, self.translator.translate("others"))
        if not policy.can_publish(table.base) or variable.categories in ((), residuals[1:]):
            return table
        if self.waves is not None:
            indices = np.unique(self.waves.values[variable.answered])
            if len(indices) == 1 and indices[0] >= 0:
                table.only_wave = self.waves.categories[indices[0]]
        # Two suppression patterns of one pair of variables would fill each other's gaps.
        names = [*(by.name for by in self.banner), variable.name]
        banner = self.banner[: names.index(variable.name)] * has_banner
        frame = compute_crosstab(dataset, variable, banner)
        totals = frame.filter(pl.col("by").is_null())
        is_asked = pl.col("base").max().over("by_variable", "by") > 0
        partial_indices = set(frame.filter(is_asked, base=0)["index"])
        table.rows = [
            Row(value, count, share, index in partial_indices, value in residuals)
            for value, count, share, index in totals["value", "count", "share", "index"].rows()
        ]
        for by in banner if table.rows else ():
            self._add_panel(table, by, frame, is_quoted)
        is_safe = [
            variable.kind != "choices" or not policy.is_small(base - count)
            for count, base in totals["count", "base"].rows()
        ]
        table.rows = [row for row, keep in zip(table.rows, is_safe, strict=True) if keep]
        self.tables.append(table)
        return table

    def iter_published_sets(self) -> Iterator[list[np.ndarray]]:
        """Yield the row masks behind each table's totals, and behind each of its panels."""
        for table in self.tables:
            masks = [table.variable.get_indicator(row.label) for row in table.rows]
            yield [table.variable.answered, *masks]
            for by, _, _ in table.panels:
                yield masks + [
                    mask & by.get_indicator(label)
                    for row, mask in zip(table.rows, masks, strict=True)
                    for label, cell in zip(by.categories, row.cells[by.name], strict=True)
                    if cell
                ]

    def _add_panel(self, table: Table, by: Variable, frame: pl.DataFrame, is_quoted: bool) -> None:
        policy, weights = self.redactor.policy, self.redactor.dataset.row_weights
        records = frame.filter(pl.col("by").is_null() | (pl.col("by_variable") == by.name))
        cells = {(record["value"], record["by"]): record for record in records.to_dicts()}
        grid = [
            [cells.get((row.label, label), {}) for label in (None, *by.categories)]
            for row in table.rows
        ]
        counts, bases = (
            np.array([[cell.get(key, 0) for cell in line] for line in grid])
            for key in ("count", "base")
        )
        is_partial = np.array([row.is_partial for row in table.rows])
        is_exclusive = ~is_partial & (table.variable.kind == "category")
        # The columns of a multi-valued variable overlap, so each is a partition with the rest.
        columns = list(range(1, len(by.categories) + 1))
        partitions = [[0, c] for c in columns] if by.kind == "choices" else [[0, *columns]]
        is_hidden = np.hstack(
            [
                find_hidden_shares(
                    counts[:, p], bases[:, p], is_exclusive, policy.min_count, is_quoted
                )
                for p in partitions
            ]
        )
        column_bases = bases[is_partial.argmin(), 1:]
        if is_hidden.all() or (by.kind == "category" and np.count_nonzero(column_bases) < 2):
            return
        for row, line, mask in zip(table.rows, grid, is_hidden, strict=True):
            row.cells[by.name] = [
                None if hide else Cell(cell["share"], get_direction(cell), cell["adjusted_p"])
                for cell, hide in zip(line[1:], mask, strict=True)
            ]
        # A column's size is published, so its exact base would give its number of non-respondents.
        missing_counts = count_categories(by, weights > 0) - column_bases
        is_rounded = policy.is_small(*missing_counts, *column_bases)
        step = 2 * policy.min_count if is_rounded else 1
        shown = (column_bases + step // 2) // step * step * (column_bases >= policy.min_count)
        table.panels.append(Panel(by, shown.tolist(), is_rounded))

    def _is_drafted_name(self, variable: Variable, label: str) -> bool:
        codebook = self.redactor.dataset.codebooks.get(variable.name)
        return codebook is not None and codebook.is_draft and self.redactor.contains_name(label)

    def _redact_category(self, variable: Variable, label: str) -> str:
        """Redact names too, unless the specification lists `variable` as a closed question."""
        dataset = self.redactor.dataset
        if variable.role == "item" or variable.name in dataset.variables.keys() - dataset.codebooks:
            return self.redactor.policy.redact_category(label)
        return self.redactor.redact_label(label)


def _categorize_without_extremes(variable: Variable) -> Variable:
    """Categorize `variable`. The outer bands are open, as an extreme is one row's value."""
    if len(variable.levels) > MAX_DISCRETE_VALUES:
        variable = replace(variable, levels=())
    result = categorize(variable, max_value_count=MAX_DISCRETE_VALUES)
    if variable.kind == "date":
        return replace(result, categories=_shorten_dates(result.categories))
    if variable.kind != "number" or variable.levels or not result.categories:
        return result
    labels = list(result.categories)
    labels[-1] = re.sub(r"(.*) to .*", r"≥ \1", labels[-1])
    labels[0] = re.sub(r".* to ", "≤ ", labels[0]).replace("≤ <", "< ")
    return replace(result, categories=tuple(label.replace(" to ", " – ") for label in labels))


def _shorten_dates(starts: tuple[str, ...]) -> tuple[str, ...]:
    """Name periods by their year or their first month if all of `starts` begin one."""
    suffix = next(s for s in ("-01-01", "-01", "") if all(start.endswith(s) for start in starts))
    return tuple(start.removesuffix(suffix) for start in starts)


def _deduplicate(labels: Iterable[str]) -> tuple[str, ...]:
    """Number the labels that redaction has made equal."""
    counts, unique_labels = Counter[str](), []
    for label in labels:
        counts[label] += 1
        unique_labels.append(label if counts[label] == 1 else f"{label} ({counts[label]})")
    return tuple(unique_labels)


def shorten_file_names(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Remove the extension and the leading words that waves named after their files share."""
    if not labels or not all(re.search(r"\.[a-z]{2,7}$", label) for label in labels):
        return labels
    prefixes = (labels[0][: match.end()] for match in re.finditer(r"^|[\W_]", labels[0]))
    prefix = max((p for p in prefixes if all(label.startswith(p) for label in labels)), key=len)
    stems = tuple(label.removeprefix(prefix).rpartition(".")[0] for label in labels)
    return stems if all(stems) and len(set(stems)) == len(stems) else labels
