"""Inference of a response scale and its missing codes from the distinct values of columns."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from textsom.errors import format_names
from textsom.sources.column_metadata import ColumnMetadata
from textsom.sources.headers import normalize_cell
from textsom.sources.type_conversion import to_text
from textsom.survey.scale_lexicon import (
    has_monotonic_polarity,
    is_empty,
    is_off_scale,
    normalize_answer,
    parse_number,
    sort_scale_labels,
)
from textsom.survey.spec import MAX_CHOICES

MAX_SCALE_POINTS = 12
"""Largest number of points on a rating scale. Longer numeric scales are sliders."""
_MISSING_CODES = {77, 88, 97, 98, 99, 666, 777, 888, 997, 998, 999, 8888, 9997, 9998, 9999, 99999}


@dataclass(frozen=True)
class ScaleParameters:
    """Tuning constants of scale inference. The values are heuristic."""

    rare_frequency_divisor: int = 50
    """A value is rare if it occurs once, or in at most one of this many cells."""
    min_cells_per_rare_value: int = 10
    """Rare values are treated as missing only if there are this many cells for each."""
    missing_code_ratio: float = 1.4
    """A conventional missing code must be at least this multiple of the largest other code."""
    max_negative_missing_codes: int = 4
    max_filled_range: int = 10
    """Unused codes of a rating scale are filled in only if its range is at most this."""


SCALES = ScaleParameters()


@dataclass(frozen=True, eq=False)
class SurveyColumn:
    """One column of one data file, with its metadata."""

    cells: pl.Series
    metadata: ColumnMetadata

    @cached_property
    def text(self) -> pl.Series:
        return to_text(self.cells)

    @cached_property
    def counts(self) -> dict[str, int]:
        """Frequency of each distinct raw value."""
        # A Polars query costs a millisecond, which dominates with hundreds of short columns.
        counts = Counter(self.text.to_list())
        return dict(sorted(pair for pair in counts.items() if pair[0] is not None))

    @cached_property
    def value_indices(self) -> np.ndarray:
        """Each cell's index among the keys of `counts`, or -1 for null."""
        indices = {None: -1} | {cell: index for index, cell in enumerate(self.counts)}
        return np.fromiter(map(indices.__getitem__, self.text.to_list()), np.int32, len(self.cells))

    @cached_property
    def labels(self) -> dict[str, str]:
        """The file's value labels, by normalized answer key."""
        return {
            normalize_answer(str(code)): normalize_cell(text)
            for code, text in self.metadata.labels.items()
        }

    @cached_property
    def is_named_choice(self) -> bool:
        """Whether the only value is the choice in the header, as "N/A" is in `Travel [N/A]`.

        The column is then a checkbox, even if the value would otherwise mean missing or unchecked.
        """
        keys = {normalize_answer(cell) for cell in self.counts} - {""}
        if len(keys) != 1:
            return False
        (key,) = keys
        name, wording = map(normalize_answer, (self.cells.name, self.metadata.wording))
        return name.endswith(f"[{key}]") or wording.endswith(f"- {key}")

    @cached_property
    def _declared_missing(self) -> frozenset[str]:
        cells = (*self.counts, *map(str, self.metadata.labels)) if self.metadata.missing else ()
        parse = float if self.cells.dtype.is_numeric() else str
        return frozenset(cell for cell in cells if self.metadata.is_missing(parse(cell)))

    def is_declared_missing(self, cell: str) -> bool:
        """Test whether the file declares a cell's value, or a labelled code, as missing."""
        return cell in self._declared_missing


@dataclass(frozen=True)
class Scale:
    """An inferred scale: codes or labels in specification form, and a warning if uncertain."""

    choices: tuple[str, ...]
    missing: tuple[str, ...]
    ordered: bool
    warning: str = ""


def find_canonical_spellings(counts: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Return the most frequent spelling of each normalized answer key."""
    frequencies: Counter[str] = Counter()
    for cell, count in counts:
        frequencies[normalize_cell(cell)] += count
    return {
        normalize_answer(cell): cell
        for cell in sorted(
            frequencies, key=lambda spelling: (frequencies[spelling], spelling.istitle(), spelling)
        )
    }


def infer_scale(questions: Sequence[SurveyColumn], missing: Iterable[str] = ()) -> Scale:
    """Infer the scale that several columns share.

    Parameters
    ----------
    questions : sequence of SurveyColumn
    missing : iterable of str
        Codes or labels that are declared to be off the scale.

    Returns
    -------
    Scale
    """
    spelling_by_key = find_canonical_spellings(
        pair for question in questions for pair in question.counts.items()
    )
    labels = {key: label for question in questions for key, label in question.labels.items()}
    missing_keys = set(map(normalize_answer, missing))
    declared_missing, valid_keys = set[str](), set[str]()
    for question in questions:
        for cell in (*question.counts, *map(str, question.metadata.labels)):
            key_set = declared_missing if question.is_declared_missing(cell) else valid_keys
            key_set.add(normalize_answer(cell))
    keys = sorted(key for key in valid_keys | declared_missing if not is_empty(key))
    nonresponse_keys = {key for key in keys if is_off_scale(labels.get(key, key))}
    off_scale_keys = {
        k
        for k in keys
        if k not in valid_keys or missing_keys & {k, normalize_answer(labels.get(k, k))}
    } | nonresponse_keys
    scale_keys = [key for key in keys if key not in off_scale_keys]
    values = [value for key in scale_keys if (value := parse_number(key)) is not None]
    if len(values) == len(scale_keys):
        choices, inferred_missing = _infer_numeric_scale(
            sorted(values), set(labels), off_scale_keys
        )
        off_scale_keys.update(inferred_missing)
        ordered = True
        choices, warning = _order_by_labels(choices, questions)
        if inferred_missing:
            note = f"Treated as missing codes, off the scale: {format_names(inferred_missing)}."
            warning = f"{note} {warning}".strip()
    elif answer_codes := expand_answer_codes(scale_keys):
        choices = [spelling_by_key.get(code.lower(), code) for code in answer_codes]
        ordered, warning = True, "The answer codes are assumed to be in the order of the scale."
    else:
        words = [spelling_by_key.get(key, key) for key in scale_keys]
        sorted_words = sort_scale_labels(words) if len(words) <= MAX_CHOICES else None
        choices, ordered = sorted_words or words, sorted_words is not None
        warning = (
            "" if ordered else "The order of the answers could not be inferred from their labels."
        )
    off_scale = [
        key if parse_number(key) is not None else spelling_by_key.get(key, key)
        for key in off_scale_keys
    ]
    off_scale.sort(key=lambda code: (parse_number(code) or 0, code))
    return Scale(tuple(choices), tuple(off_scale), ordered, warning)


def expand_answer_codes(keys: Iterable[str]) -> list[str]:
    """Return the whole range of LimeSurvey's codes (A1, AO01), or [] if `keys` are not such."""
    matches = [re.fullmatch(r"a(\d\d?)|ao(\d\d)", key) for key in keys]
    numbers = [int(match[1] or match[2]) for match in matches if match]
    formats = {"A{}" if match and match[1] else "AO{:02}" for match in matches}
    if len(numbers) < max(2, len(matches)) or len(formats) > 1:
        return []
    return list(map(formats.pop().format, range(min(numbers), max(numbers) + 1)))


def infer_scale_without_outliers(questions: Sequence[SurveyColumn]) -> Scale:
    """Infer a scale like `infer_scale`, treating rare values that break its order as missing."""
    counts: Counter[str] = Counter()
    for question in questions:
        for cell, count in question.counts.items():
            counts[normalize_answer(cell)] += count

    def is_regular(scale: Scale) -> bool:
        values = [value for choice in scale.choices if (value := parse_number(choice)) is not None]
        is_equidistant = len({round(b - a, 6) for a, b in pairwise(values)}) <= 1
        is_spacing_exempt = len(values) < len(scale.choices) or len(values) > MAX_SCALE_POINTS
        return (
            scale.ordered
            and len(scale.choices) > 1
            and bool(is_equidistant or is_spacing_exempt or questions[0].labels)
        )

    scale = infer_scale(questions)
    max_frequency = max(1, counts.total() / SCALES.rare_frequency_divisor)
    rare_choices = [
        code for code in scale.choices if 0 < counts[normalize_answer(code)] <= max_frequency
    ]
    max_rare_count = min(MAX_SCALE_POINTS, counts.total() / SCALES.min_cells_per_rare_value)
    if is_regular(scale) or not 0 < len(rare_choices) <= max_rare_count:
        return scale
    if not is_regular(infer_scale(questions, rare_choices)):
        return scale
    for choice in sorted(rare_choices, key=lambda choice: -counts[normalize_answer(choice)]):
        remaining = [other for other in rare_choices if other != choice]
        rare_choices = remaining if is_regular(infer_scale(questions, remaining)) else rare_choices
    warning = (
        "Listed as missing, since they fit no scale and may be typing errors: "
        f"{format_names(rare_choices)}."
    )
    return replace(infer_scale(questions, rare_choices), warning=warning)


def _infer_numeric_scale(
    values: list[float], labelled_keys: set[str], off_scale_keys: set[str]
) -> tuple[list[str], list[str]]:
    """Return the ascending codes, with unused ones filled in, and the inferred missing codes."""
    inferred_missing = [
        v for v in _detect_missing_codes(values) if normalize_answer(str(v)) not in labelled_keys
    ]
    scale_values = [value for value in values if value not in inferred_missing]
    choices = [normalize_answer(str(value)) for value in scale_values]
    is_labelled = len(scale_values) > 2 and labelled_keys.issuperset(choices)
    if (
        len(scale_values) > 1
        and not is_labelled
        and all(value.is_integer() for value in scale_values)
    ):
        low, high = int(scale_values[0]), int(scale_values[-1])
        is_slider = len(scale_values) > MAX_SCALE_POINTS and high - low < MAX_CHOICES
        is_short = high - low <= SCALES.max_filled_range
        if is_slider or (is_short and (len(scale_values) > 2 or high - low > 2)):
            step = math.gcd(*(int(value) - low for value in scale_values)) if is_slider else 1
            choices = [
                code for code in map(str, range(low, high + 1, step)) if code not in off_scale_keys
            ]
    return choices, [normalize_answer(str(value)) for value in inferred_missing]


def _order_by_labels(codes: list[str], questions: Sequence[SurveyColumn]) -> tuple[list[str], str]:
    """Order codes by label if they contradict it. Return the codes and a warning, if any."""
    label_sets = [
        {
            normalize_answer(question.labels[code])
            for question in questions
            if code in question.labels
        }
        for code in codes
    ]
    if not 2 < len(codes) <= MAX_SCALE_POINTS or any(len(labels) != 1 for labels in label_sets):
        return codes, ""
    labels = [label for (label,) in label_sets]
    sorted_labels = sort_scale_labels(labels, use_numbers=False)
    if sorted_labels is None or sorted_labels in (labels, labels[::-1]):
        return codes, ""
    reordered = [codes[labels.index(label)] for label in sorted_labels]
    # Questionnaires differ on the order of intensities, such as "agree" and "somewhat agree".
    is_evenly_spaced = len({float(b) - float(a) for a, b in pairwise(codes)}) == 1
    if is_evenly_spaced and has_monotonic_polarity(labels):
        return (
            codes,
            f"The codes' order is kept, though the labels suggest {format_names(reordered)}.",
        )
    return reordered, f"Ordered by the labels, and not by the codes: {format_names(reordered)}."


def _detect_missing_codes(values: list[float]) -> list[float]:
    """Return the conventional missing codes (99, 8, -1) that are outliers in sorted `values`."""
    if len(values) < 3 or not all(value.is_integer() for value in values):
        return []
    remaining = list(values)
    while len(remaining) > 2 and remaining[-1] in _MISSING_CODES:
        ordinary_codes = [value for value in remaining if value not in _MISSING_CODES]
        if not ordinary_codes or remaining[-1] < SCALES.missing_code_ratio * ordinary_codes[-1]:
            break
        remaining.pop()
    low_codes = [value for value in remaining if value < 7 or (value == 7 and 6 in remaining)]
    high_codes = remaining[len(low_codes) :]
    if (
        len(low_codes) > 1
        and high_codes
        and high_codes[-1] in (8, 9)
        and high_codes[0] > low_codes[-1] + 1
    ):
        remaining = low_codes
    negative_codes = [value for value in remaining if value < 0]
    is_centred = remaining[0] == -remaining[-1] or (
        0 in remaining and -1 in remaining and -2 in remaining and remaining[-1] <= 3
    )
    if (
        len(negative_codes) <= SCALES.max_negative_missing_codes
        and len(remaining) - len(negative_codes) > 1
        and not is_centred
    ):
        remaining = remaining[len(negative_codes) :]
    return [value for value in values if value not in remaining]
