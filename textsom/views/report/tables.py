"""The report's tables of groups, with small cells suppressed."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from textsom.analysis.bases import find_base
from textsom.analysis.categories import count_categories
from textsom.analysis.dataset import Dataset
from textsom.analysis.formatting import format_table_row, rank_variables
from textsom.analysis.selection import Selection
from textsom.analysis.variables import Variable
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.report.crosstabs import shorten_file_names
from textsom.views.templating import format_percent
lazy from textsom.collection.base import MappedCorpus
lazy from textsom.survey.comparison import compare_populations

_MAX_WAVES = 12
_MAX_PAIRS = 10
_SMALL_EFFECT = 0.2
_TERCILE_WORDS = ("few", "about half", "most")


@dataclass(frozen=True)
class Difference:
    """One formatted row of a table that compares a selection with the remaining rows."""

    variable: str
    name: str
    label: str
    selection_value: str
    rest_value: str
    effect: float | None
    interval: str
    defining: bool
    category: str | None = None


def tabulate_differences(
    dataset: Dataset,
    profile: dict[str, Any],
    selection: Selection,
    policy: DisclosurePolicy,
    roles: Collection[str],
    quoted: bool = False,
) -> list[Difference]:
    """Return the significant or defining variables of `profile` that have one of `roles`.

    Rows are sorted by effect size. A share based on a small cell is replaced with words, and so is
    the other side's share, which would reveal the cell by subtraction. The same holds for a small
    cell of the rows outside the selection's base, which the overall distribution would reveal. If
    `quoted` is true, an attribute of all or nearly all of `selection` is omitted: it would be
    disclosed for each quoted respondent.
    """
    base = find_base(dataset, selection.mask, selection.defined_by)
    is_counted = base.mask & (dataset.row_weights > 0)
    is_excluded = ~base.mask & (dataset.row_weights > 0)
    rows = []
    for name, entry in rank_variables(profile["variables"]):
        if entry["role"] not in roles or entry["significant"] is False or not entry["effect"]:
            continue
        if entry["defining"] and abs(entry["effect"]) < _SMALL_EFFECT:
            continue
        if not (policy.can_publish(entry["n"]) and policy.can_publish(entry["rest_n"])):
            continue
        display_name, _, selection_value, rest_value, _, interval, _ = format_table_row(name, entry)
        variable, effect = dataset.variables[name], entry["effect"]
        cells = _count_cells(variable, entry, selection.mask, is_counted)
        if quoted and not policy.can_publish(cells[0][1]):
            continue
        exposes_excluded = _has_small_cell(variable, entry, is_excluded, policy)
        if "shares" in entry:
            display_name = f"{name}: {policy.redact_category(entry['category'])}"
            shares = [entry[key][entry["category"]] for key in ("shares", "rest_shares")]
            selection_value, rest_value = map(format_percent, shares)
            has_small_cell = policy.min_count > 1 and not policy.can_publish(np.min(cells))
            if (
                has_small_cell
                or exposes_excluded
                or _is_pooled(variable, entry["category"], policy)
            ):
                if not policy.can_publish(max(side[0] for side in cells)):
                    continue
                selection_value, rest_value = _describe_shares(*shares)
                effect = None
                interval = ""
        elif exposes_excluded or _is_mean_disclosive(variable, cells, policy, quoted):
            continue
        label = entry.get("label", "") if entry.get("label") != name else ""
        statistics = (selection_value, rest_value, effect, interval)
        category = entry["category"] if "shares" in entry and effect is not None else None
        rows.append(Difference(name, display_name, label, *statistics, entry["defining"], category))
    return rows


def suppress_complements(tables: list[list[Difference]]) -> None:
    """Remove each variable that is in all `tables` from the table where its effect is smallest.

    Otherwise subtraction from the total would reveal the values of the few rows in no group.
    """
    for name in set.intersection(*({row.variable for row in rows} for rows in tables)):
        occurrences = [(rows, row) for rows in tables for row in rows if row.variable == name]
        rows, weakest = min(occurrences, key=lambda pair: abs(pair[1].effect or np.inf))
        rows.remove(weakest)


def _count_cells(
    variable: Variable, entry: dict[str, Any], members: np.ndarray, is_counted: np.ndarray
) -> list[tuple[int, int]]:
    """Return (inside, outside) counts of the reported category, for `members` and for the rest.

    For a numeric variable, the category is each side's mode.
    """
    cells = []
    for prefix, side in (("", members), ("rest_", ~members)):
        if "shares" in entry:
            inside = entry[f"{prefix}counts"][entry["category"]]
        else:
            values = variable.values[side & variable.answered & is_counted]
            inside = int(np.unique(values, return_counts=True)[1].max())
        cells.append((inside, entry[f"{prefix}n"] - inside))
    return cells


def _has_small_cell(
    variable: Variable, entry: dict[str, Any], mask: np.ndarray, policy: DisclosurePolicy
) -> bool:
    """Return whether the share or the mean of the rows of `mask` would reveal a small cell."""
    mask = mask & variable.answered
    if "shares" in entry:
        inside = int(variable.get_indicator(entry["category"])[mask].sum())
        return policy.is_small(inside, mask.sum() - inside)
    if not mask.any():
        return False
    outlier_count = mask.sum() - np.unique(variable.values[mask], return_counts=True)[1].max()
    return policy.is_small(mask.sum()) or (
        policy.is_small(outlier_count) and _has_revealing_mean(variable)
    )


def _is_pooled(variable: Variable, category: str, policy: DisclosurePolicy) -> bool:
    """Return whether the topline pools `category` to protect another, rare one."""
    if variable.kind != "category":
        return False
    counts = count_categories(variable, variable.answered)
    return bool(policy.find_suppressed_cells(counts)[variable.categories.index(category)])


def _has_revealing_mean(variable: Variable) -> bool:
    """Return whether `variable` is background, or binary, so that its mean determines counts."""
    return variable.role == "background" or len(np.unique(variable.values[variable.answered])) <= 2


def _is_mean_disclosive(
    variable: Variable, cells: list[tuple[int, int]], policy: DisclosurePolicy, quoted: bool
) -> bool:
    """Return whether a mean would reveal the few rows that differ from their side's mode."""
    if quoted and not policy.can_publish(cells[1][1]):  # the rest are quoted under other topics
        return True
    return policy.is_small(cells[0][1], cells[1][1]) and _has_revealing_mean(variable)


def _describe_shares(selection_share: float, rest_share: float) -> tuple[str, str]:
    selection_word, rest_word = (
        _TERCILE_WORDS[min(int(3 * share), 2)] for share in (selection_share, rest_share)
    )
    if selection_word != rest_word:
        return selection_word, rest_word
    return ("more", "fewer") if selection_share > rest_share else ("fewer", "more")


def tabulate_waves(
    dataset: Dataset, info: dict[str, Any], policy: DisclosurePolicy, cards: list[dict[str, Any]]
) -> dict[str, Any] | None:
    """Return each wave's scores, and its shares of the main map's groups that have `cards`."""
    wave_column = info.get("wave")
    variable = None if wave_column is None else dataset.variables.get(wave_column)
    if variable is None or variable.kind == "choices" or not dataset.maps:
        return None
    values = np.unique(variable.values[variable.answered])
    if not 2 <= len(values) <= _MAX_WAVES:
        return None
    comparison, main_map = compare_populations(dataset, variable.name), dataset.get_map()
    wave_sizes, suppressed_waves = comparison["n"], set()
    for name, value in zip(wave_sizes, values, strict=True):
        if policy.is_small(*np.bincount(main_map.topics[variable.values == value] + 1)[1:]):
            suppressed_waves.add(name)
    # A single suppressed share could be derived from the others, so a wave shows all of its shares
    # or none, and at least two waves are suppressed together.
    if len(suppressed_waves) == 1:
        suppressed_waves.add(
            min((name for name in wave_sizes if name not in suppressed_waves), key=wave_sizes.get)
        )
    pooled_mask = policy.find_suppressed_cells(np.array([*wave_sizes.values()]))
    columns = {
        name: main_map.kind != "text" and name not in suppressed_waves
        for name, is_pooled in zip(wave_sizes, pooled_mask, strict=True)
        if not is_pooled
    }
    rows, names = [], {(main_map.name, card["topic"]): card["name"] for card in cards}
    for measure in comparison["measures"]:
        is_share = measure["kind"] == "share"
        name = names.get(dataset.proposed[measure["name"]]) if is_share else measure["name"]
        if name is None:
            continue
        cells = [
            (
                format_percent(cell["value"]) if is_share else f"{cell['value']:.2f}",
                cell["significant"],
            )
            if policy.can_publish(cell["n"])
            and cell["value"] is not None
            and (show_shares or not is_share)
            else None
            for cell, show_shares in (
                (measure["values"][wave], show_shares) for wave, show_shares in columns.items()
            )
        ]
        if any(cells):
            rows.append({"name": name, "is_share": is_share, "cells": cells})
    labels = shorten_file_names(tuple(map(policy.redact_category, columns)))
    sizes = {label: wave_sizes[name] for label, name in zip(labels, columns, strict=True)}
    return (
        {"by": comparison["by"], "sizes": sizes, "rows": rows} if rows and len(sizes) > 1 else None
    )


def select_associations(source: MappedCorpus) -> list[dict[str, Any]]:
    """Return the most strongly associated pairs of maps that share no variable."""
    pairs = [pair for pair in source.associations() if pair["cramers_v"] and not pair["sparse"]]
    return [pair for pair in pairs if not pair["circular"]][:_MAX_PAIRS]
