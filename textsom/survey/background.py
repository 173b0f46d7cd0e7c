"""Parsing of background variables as numeric, categorical or multi-select columns."""

import logging
import re
from collections import Counter
from collections.abc import Mapping

import polars as pl

from textsom.errors import InputError, format_names
from textsom.sources.type_conversion import parse_numbers, to_text
from textsom.survey.items import parse_selections
from textsom.survey.multi_select import can_be_decimals, is_multi_select
from textsom.survey.numeric_codes import (
    are_category_codes,
    find_sentinel_values,
    parse_anchored_scale,
)
from textsom.survey.scale_lexicon import (
    is_empty,
    is_off_scale,
    normalize_answer,
    parse_number,
    sort_scale_labels,
)
from textsom.survey.scales import SurveyColumn, find_canonical_spellings
from textsom.survey.spec import ColumnSpec

log = logging.getLogger(__name__)

_INTEGRAL_NUMBER = re.compile(r"-?\d+(\.0+)?")
_MAX_ORDERED_CATEGORIES = 30
"""No order is inferred for a variable with more categories."""


def parse_background(name: str, spec: ColumnSpec, files: list[SurveyColumn]) -> pl.Series:
    """Parse one background variable.

    Parameters
    ----------
    name : str
    spec : ColumnSpec
    files : list of SurveyColumn
        The column in each data file.

    Returns
    -------
    polars.Series
        Float64, String, Enum (ordered categories) or List(String). Missing codes are null.
    """
    labels = {normalize_answer(code): label for code, label in spec.labels.items()}
    cells = pl.concat([_mask_missing(question, spec).alias(name) for question in files])
    counts = dict(cells.alias("cell").drop_nulls().value_counts().rows())
    is_labelled = bool(labels) or (
        any(question.labels for question in files)
        and all(normalize_answer(c) in q.labels for q in files for c in q.counts if c in counts)
    )
    if spec.kind == "number" or not (spec.kind or spec.scale):
        numbers = _parse_rating_scale(cells, counts, files, labels)
        if numbers is None and (spec.kind or not is_labelled):
            numbers = _parse_numbers(name, cells, counts, spec.kind == "number")
        if numbers is not None and spec.kind:
            return numbers
        if numbers is not None:
            numbers = _mask_undeclared_missing(numbers, files)
            wording = spec.wording or files[0].metadata.wording
            if not are_category_codes(name, wording, numbers.drop_nulls().unique().to_list()):
                return numbers
            return _format_category_codes(numbers)
    if spec.kind == "multi" or (not (spec.kind or spec.scale) and is_multi_select(counts)):
        if not spec.kind and can_be_decimals(counts):
            log.warning(
                '%r is parsed as multi-select. If its commas are decimal, set kind = "number".',
                name,
            )
        _, choices_by_cell = parse_selections(name, files, spec.scale, spec.missing)
        labels_by_cell = {
            c: [labels.get(normalize_answer(choice), choice) for choice in choices]
            for c, choices in choices_by_cell.items()
        }
        return pl.Series(name, [labels_by_cell.get(cell) for cell in cells], pl.List(pl.String))
    return _parse_categories(name, spec, files, labels)


def create_non_numeric_error(name: str, cells: pl.Series, hint: str) -> InputError:
    """Return an error that lists the non-numeric values of `cells`, followed by `hint`."""
    invalid_cells = [
        cell
        for cell in cells.drop_nulls().unique().sort()
        if parse_number(normalize_answer(cell.replace(",", "."))) is None
        and not is_empty(normalize_answer(cell))
    ]
    return InputError(
        f"{name!r} must hold numbers, but it has {format_names(invalid_cells, 5) or 'none'}. {hint}"
    )


def _parse_rating_scale(
    cells: pl.Series,
    counts: Mapping[str, int],
    files: list[SurveyColumn],
    label_overrides: dict[str, str],
) -> pl.Series | None:
    """Parse a numeric scale with labelled ends. Return None for any other column."""
    labels = {key: text for file in files for key, text in file.labels.items()} | label_overrides
    cell_labels = {cell: labels.get(normalize_answer(cell)) or cell for cell in counts}
    numbers = parse_anchored_scale(
        {
            cell: label
            for cell, label in cell_labels.items()
            if not is_off_scale(label) and not is_empty(normalize_answer(cell))
        }
    )
    if not numbers:
        return None
    return cells.replace_strict(numbers, default=None, return_dtype=pl.Float64)


def _mask_undeclared_missing(numbers: pl.Series, files: list[SurveyColumn]) -> pl.Series:
    """Replace codes that are labelled as non-responses, and outlying ones like 999, with null."""
    labels = {parse_number(key): text for file in files for key, text in file.labels.items()}
    values = numbers.drop_nulls().unique().to_list()
    codes = [value for value in values if is_off_scale(labels.get(value, ""))]
    codes += find_sentinel_values(value for value in values if value not in codes)
    if not codes:
        return numbers
    log.warning(
        'In %r, %s is treated as missing. If it is a valid value, set kind = "number".',
        *(numbers.name, format_names(f"{code:.15g}" for code in sorted(codes))),
    )
    return numbers.set(numbers.is_in(codes).fill_null(False), None)


def _format_category_codes(numbers: pl.Series) -> pl.Series:
    return to_text(numbers).cast(pl.Enum(to_text(numbers.drop_nulls().unique().sort())))


def _parse_numbers(
    name: str, cells: pl.Series, counts: Mapping[str, int], is_declared_numeric: bool
) -> pl.Series | None:
    """Parse `cells` as numbers, with "don't know" as null. Return None if they are categorical."""
    numbers = parse_numbers(cells, assume_numeric=is_declared_numeric)
    if numbers is None:
        off_scale_cells = sorted(filter(is_off_scale, counts))
        cells = cells.set(cells.is_in(off_scale_cells).fill_null(False), None)
        numbers = (
            parse_numbers(cells, assume_numeric=is_declared_numeric) if off_scale_cells else None
        )
        if numbers is not None:
            log.warning("In %r, %s is treated as missing.", name, format_names(off_scale_cells))
    if numbers is None and is_declared_numeric:
        raise create_non_numeric_error(
            name, cells, "List them in its `missing`, or correct the data."
        )
    if numbers is None:
        _warn_if_mostly_numeric(name, counts)
    elif len(rows := numbers.is_infinite().arg_true()):
        raise InputError(f"{name!r} is infinite in row {rows[0] + 1:,}. Correct or empty the cell.")
    return numbers


def _warn_if_mostly_numeric(name: str, counts: Mapping[str, int]) -> None:
    """Warn if at most 5% of the values prevent a column from being numeric."""
    keys = {cell: key for cell in counts if not is_empty(key := normalize_answer(cell))}
    non_numeric_cells = sorted(cell for cell, key in keys.items() if parse_number(key) is None)
    non_numeric_count = sum(counts[cell] for cell in non_numeric_cells)
    if 0 < non_numeric_count <= sum(counts[cell] for cell in keys) / 20:
        log.warning(
            "%r is read as categories, since it has %s among its numbers. For a mean, list that "
            "as `missing` under [columns].",
            *(name, format_names(non_numeric_cells, 5)),
        )


def _mask_missing(question: SurveyColumn, spec: ColumnSpec) -> pl.Series:
    """Return the cells as text, with null for blank and missing values."""
    missing_keys = set(map(normalize_answer, spec.missing))
    scale_keys = set(map(normalize_answer, spec.scale or ()))
    if not missing_keys and not question.metadata.missing:
        return question.text.set((question.text.str.strip_chars() == "").fill_null(False), None)

    def is_missing(cell: str) -> bool:
        keys = {
            normalize_answer(cell),
            normalize_answer(question.labels.get(normalize_answer(cell)) or cell),
        }
        return bool(keys & {"", *missing_keys}) or (
            question.is_declared_missing(cell) and not keys & scale_keys
        )

    missing_cells = list(filter(is_missing, question.counts))
    return question.text.set(question.text.is_in(missing_cells).fill_null(False), None)


def _parse_categories(
    name: str, spec: ColumnSpec, files: list[SurveyColumn], label_overrides: dict[str, str]
) -> pl.Series:
    columns, counts, all_labels = [], Counter[str](), dict[str, str]()
    for question in files:
        labels = question.labels | label_overrides
        all_labels |= labels
        names = {cell: labels.get(normalize_answer(cell)) or cell for cell in question.counts}
        columns.append(_mask_missing(question, spec).replace(names).alias(name))
        counts.update(dict(columns[-1].alias("cell").drop_nulls().value_counts().rows()))
    declared_choices = [
        all_labels.get(normalize_answer(choice), choice) for choice in spec.scale or ()
    ]
    spelling_by_key = find_canonical_spellings(counts.items()) | {
        normalize_answer(choice): choice for choice in declared_choices
    }
    has_codes = any(parse_number(key) is not None for key in spelling_by_key) and all(
        is_empty(key) or parse_number(key) is not None for key in spelling_by_key
    )
    if declared_choices or has_codes:  # among other words, "NA" may be a valid category
        spelling_by_key = {
            key: cell
            for key, cell in spelling_by_key.items()
            if cell in declared_choices or not is_empty(key)
        }
    if not declared_choices and all(map(_INTEGRAL_NUMBER.fullmatch, spelling_by_key.values())):
        # pandas saves an integer column that has missing values as 1.0, 2.0 and so on.
        spelling_by_key = {key: cell.partition(".")[0] for key, cell in spelling_by_key.items()}
    names = {
        cell: spelling_by_key[key]
        for cell in counts
        if (key := normalize_answer(cell)) in spelling_by_key
    }
    column = pl.concat(columns).replace_strict(names, default=None, return_dtype=pl.String)
    observed_categories = sorted(set(names.values()))
    scale_categories = [cell for cell in observed_categories if not is_off_scale(cell)]
    undeclared = [cell for cell in scale_categories if cell not in declared_choices]
    if declared_choices and undeclared:
        raise InputError(
            f"{name!r} has the answers {format_names(undeclared, 8)}, "
            "which its `scale` does not list. "
            "Add each to `scale` or to `missing`, or correct the data."
        )
    sorted_keys = sorted(all_labels, key=lambda key: (parse_number(key) or 0, key))
    order = (
        declared_choices
        or [all_labels[key] for key in sorted_keys if all_labels[key] in observed_categories]
        or _infer_category_order(scale_categories)
    )
    categories = list(dict.fromkeys([*order, *observed_categories]))
    return column.cast(pl.Enum(categories)) if order else column


def _infer_category_order(categories: list[str]) -> list[str]:
    return (
        sort_scale_labels(categories) if 1 < len(categories) <= _MAX_ORDERED_CATEGORIES else None
    ) or []
