"""Encoding of a block's answers as indices into its scale, validated against the specification."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textsom.errors import InputError, format_names
from textsom.survey.multi_select import OTHER, find_choices, split_choices
from textsom.survey.rankings import is_ranking, parse_ranks
from textsom.survey.scale_lexicon import (
    is_empty,
    is_off_scale,
    is_unchecked,
    normalize_answer,
    parse_number,
    sort_scale_labels,
)
from textsom.survey.scales import SurveyColumn, infer_scale
from textsom.survey.spec import MAX_CHOICES, BlockSpec
from textsom.survey.value_codes import align_value_codes

log = logging.getLogger(__name__)

EMPTY_CODE = -1

ItemColumns = dict[str, list[SurveyColumn]]
"""Maps each item to its column in each file."""


@dataclass(frozen=True)
class Block:
    """The encoded answers to a block of items that share one scale.

    Attributes
    ----------
    items : tuple of str
        Item names. A multi-select question has one binary item per choice.
    kind : {"ordered", "unordered", "multi"}
        The type of scale.
    labels : tuple of str
        The choices, in ascending order.
    values : tuple of float
        Each choice's value in means: its code if the codes ascend evenly, else 1, 2, 3, ...
    codes : ndarray of shape (respondent_count, item_count), dtype int16
        An index into `labels`, -1 for an empty cell, or `-2 - j` for `off_scale[j]`. Reverse-keyed
        items are not reversed here.
    off_scale : tuple of str
        The non-responses that occur, such as "don't know".
    reverse : tuple of str
        The reverse-keyed items.
    wording : tuple of str
        Each item's question text, or "" if unknown.
    """

    items: tuple[str, ...]
    kind: str
    labels: tuple[str, ...]
    values: tuple[float, ...]
    codes: np.ndarray
    off_scale: tuple[str, ...] = ()
    reverse: tuple[str, ...] = ()
    wording: tuple[str, ...] = ()


def read_block(name: str, spec: BlockSpec, columns: ItemColumns) -> Block:
    """Encode the answers of one block.

    Parameters
    ----------
    name : str
        The block's name, for messages.
    spec : BlockSpec
        The block's specification. Without `scale`, the scale is inferred from the answers.
    columns : dict of str to list of Question
        Each item's column in each file, in the order of `spec.items`.

    Returns
    -------
    Block

    Raises
    ------
    InputError
        If an answer is neither on the scale nor a non-response.
    """
    if not any(parse_number(normalize_answer(choice)) is None for choice in spec.scale or ()):
        columns = {item: align_value_codes(questions) for item, questions in columns.items()}
    questions = [question for file_columns in columns.values() for question in file_columns]
    is_delimited = spec.kind in ("multi", "ranking") and len(columns) == 1
    if is_delimited and (spec.kind == "ranking" or is_ranking(questions)):
        return _read_ranking_column(name, next(iter(columns)), questions)
    if is_delimited:
        return _read_multi_select_column(name, spec, next(iter(columns)), questions)
    if spec.kind == "multi" and spec.scale is None:
        codes = np.column_stack(
            [_encode_checkbox_column(spec, file_columns) for file_columns in columns.values()]
        )
        return _build_multi_select_block(tuple(columns), codes)
    scale, missing = (
        (spec.scale, spec.missing) if spec.scale else _infer_scale(name, spec, questions)
    )
    encoder = _AnswerEncoder(scale, missing)
    codes = np.column_stack(
        [encoder.encode_item(item, file_columns) for item, file_columns in columns.items()]
    )
    encoder.report_unmatched(name)
    if not (codes >= 0).any():
        raise InputError(f"The block {name!r} has no answers on its scale. Remove it.")
    if spec.kind == "multi":
        return _build_multi_select_block(tuple(columns), codes, tuple(encoder.off_scale))
    reverse = tuple(
        item
        for item, spec_name in zip(columns, spec.items, strict=True)
        if spec_name in spec.reverse
    )
    labels = _resolve_labels(spec, scale, questions)
    return Block(
        tuple(columns),
        spec.kind,
        labels,
        _compute_choice_values(scale),
        codes,
        tuple(encoder.off_scale),
        reverse,
    )


def _infer_scale(
    name: str, spec: BlockSpec, questions: list[SurveyColumn]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    scale = infer_scale(questions, spec.missing)
    if spec.labels:
        # A label does not put a missing code such as 9 on the scale, unless it has a rank there.
        ranked_labels = [label for label in spec.labels.values() if not is_off_scale(label)]
        has_order = len(ranked_labels) > 2 and sort_scale_labels(ranked_labels, use_numbers=False)
        scale = infer_scale(
            [_add_labels(question, spec.labels) for question in questions],
            spec.missing if has_order else scale.missing,
        )
    if not 2 <= len(scale.choices) <= MAX_CHOICES or not (scale.ordered or spec.kind != "ordered"):
        raise InputError(
            f"The scale of the block {name!r} cannot be inferred from its answers "
            f"({format_names(scale.choices) or 'it has none'}). "
            "List them from low to high in `scale`, "
            'or set kind = "unordered". Sets of choices need kind = "multi".'
        )
    if scale.warning and scale.ordered:
        log.warning(
            "Block %s: %s Set `scale` and `missing` explicitly.",
            format_names([name]),
            scale.warning,
        )
    return scale.choices, scale.missing


def _add_labels(question: SurveyColumn, labels: dict[str, str]) -> SurveyColumn:
    """Return `question` with the labels of numeric codes added to those from its file."""
    numeric_labels = {
        number: label
        for code, label in labels.items()
        if (number := parse_number(normalize_answer(code))) is not None
    }
    if not all(parse_number(normalize_answer(cell)) is not None for cell in question.counts):
        keys = set(map(normalize_answer, question.counts))
        numeric_labels = {n: label for n, label in numeric_labels.items() if f"{n:g}" in keys}
    merged_labels = dict([*question.metadata.labels.items(), *numeric_labels.items()])
    metadata = replace(question.metadata, labels=merged_labels)
    return SurveyColumn(question.cells, metadata)


class _AnswerEncoder:
    """Maps cells to `Block.codes`, matching the cell's value or its value label."""

    def __init__(self, scale: Sequence[str], missing: Sequence[str]) -> None:
        self.scale = scale
        self.positions = {normalize_answer(choice): index for index, choice in enumerate(scale)}
        self.missing = set(map(normalize_answer, missing))
        self.off_scale: list[str] = []
        self._off_scale_indices: dict[str, int] = {}
        self.inferred_off_scale: set[str] = set()
        self.unknown_counts: Counter[tuple[str, str]] = Counter()

    def encode_item(self, item: str, file_columns: list[SurveyColumn]) -> np.ndarray:
        return np.concatenate(
            [
                _recode_column(q, {cell: self._encode_cell(item, q, cell) for cell in q.counts})
                for q in file_columns
            ]
        )

    def _encode_cell(self, item: str, question: SurveyColumn, cell: str) -> int:
        key = normalize_answer(cell)
        label = question.labels.get(key) or " ".join(cell.split())
        keys = (key, normalize_answer(label))
        is_spec_missing, is_file_missing = (
            not self.missing.isdisjoint(keys),
            question.is_declared_missing(cell),
        )
        # A code can be on the block's scale and still be a declared non-response of this item.
        is_valid = not is_spec_missing and not (
            is_file_missing and key in question.labels and is_off_scale(label)
        )
        position = next((self.positions[k] for k in keys if k in self.positions), None)
        if is_valid and position is not None:
            return position
        if not is_spec_missing and (
            is_empty(key)
            or (key == "none" and parse_number(normalize_answer(self.scale[0])) is not None)
        ):
            return EMPTY_CODE
        if not (is_spec_missing or is_file_missing or is_off_scale(label)):
            self.unknown_counts[item, label] += question.counts[cell]
            return EMPTY_CODE
        if not (is_spec_missing or is_file_missing):
            self.inferred_off_scale.add(label)
        if keys[1] not in self._off_scale_indices:
            self._off_scale_indices[keys[1]] = len(self.off_scale)
            self.off_scale.append(keys[1] if parse_number(keys[1]) is not None else label)
        return -2 - self._off_scale_indices[keys[1]]

    def report_unmatched(self, block: str) -> None:
        """Raise for unknown answers, and log the non-responses that were inferred."""
        if self.unknown_counts:
            answers = dict.fromkeys(label for (_, label), _ in self.unknown_counts.most_common())
            items = dict.fromkeys(item for item, _ in self.unknown_counts)
            are_sets = any(
                len(selected) > 1 and OTHER not in selected
                for selected in split_choices([*answers][:8], self.scale).values()
            )
            raise InputError(
                f"In the block {block!r}, {self.unknown_counts.total():,} of the answers to "
                f"{format_names(items, 4)} are not on the scale ({format_names(self.scale)}): "
                f"{format_names(answers, 8)}. Add each to `scale` or to `missing`, "
                "or correct the data." + ' Sets of choices need kind = "multi".' * are_sets
            )
        if self.inferred_off_scale:
            log.warning(
                "Block %r: %s counts as off the scale.",
                block,
                format_names(sorted(self.inferred_off_scale)),
            )


def _recode_column(question: SurveyColumn, codes: dict[str, int]) -> np.ndarray:
    lookup = [*(codes.get(cell, EMPTY_CODE) for cell in question.counts), EMPTY_CODE]
    return np.array(lookup, np.int16)[question.value_indices]


def _resolve_labels(
    spec: BlockSpec, scale: Sequence[str], questions: list[SurveyColumn]
) -> tuple[str, ...]:
    """Return the labels from `spec`, else the value labels on which all items agree."""
    spec_labels = {normalize_answer(code): label for code, label in spec.labels.items()}
    labels = []
    for choice in scale:
        key = normalize_answer(choice)
        file_labels = {
            normalize_answer(q.labels[key]): q.labels[key] for q in questions if key in q.labels
        }
        labels.append(
            spec_labels.get(key)
            or (next(iter(file_labels.values())) if len(file_labels) == 1 else choice)
        )
    return tuple(labels if len(set(labels)) == len(labels) else scale)


def _compute_choice_values(scale: Sequence[str]) -> tuple[float, ...]:
    codes = np.array([parse_number(normalize_answer(choice)) for choice in scale], float)
    steps = np.diff(codes)
    is_even = (steps > 0).all() and np.allclose(steps, steps[0])
    return tuple((codes if is_even else np.arange(1.0, len(scale) + 1)).tolist())


def _encode_checkbox_column(spec: BlockSpec, file_columns: list[SurveyColumn]) -> np.ndarray:
    """Encode a checkbox column: any value except an empty cell, 0 or "no" is checked."""
    missing = set(map(normalize_answer, spec.missing))

    def encode_cell(question: SurveyColumn, cell: str) -> int:
        key = normalize_answer(cell)
        if question.is_named_choice and key and key not in missing:
            return 1
        if is_empty(key) or key in missing or question.is_declared_missing(cell):
            return EMPTY_CODE
        return int(
            not is_unchecked(key)
            and not is_unchecked(normalize_answer(question.labels.get(key, "")))
        )

    return np.concatenate(
        [_recode_column(q, {c: encode_cell(q, c) for c in q.counts}) for q in file_columns]
    )


def _build_multi_select_block(
    items: tuple[str, ...], codes: np.ndarray, off_scale: tuple[str, ...] = ()
) -> Block:
    """Build the block. Empty cells become unchecked in rows that have any answer."""
    codes = np.where((codes == EMPTY_CODE) & (codes >= 0).any(axis=1, keepdims=True), 0, codes)
    return Block(items, "multi", ("no", "yes"), (0.0, 1.0), codes.astype(np.int16), off_scale)


def parse_selections(
    name: str, file_columns: list[SurveyColumn], scale: Sequence[str] | None, missing: Sequence[str]
) -> tuple[list[str], dict[str, list[str]]]:
    """Return a multi-select column's choices, and the selected choices of each cell."""
    missing_keys = set(map(normalize_answer, missing))
    counts: Counter[str] = Counter()
    for question in file_columns:
        counts.update(
            {c: n for c, n in question.counts.items() if normalize_answer(c) not in missing_keys}
        )
    choices = list(scale or find_choices(counts))
    selections = split_choices(sorted(counts), choices)
    if write_ins := [cell for cell, selected in selections.items() if OTHER in selected]:
        log.log(
            logging.WARNING if scale else logging.INFO,
            "%s: answers outside the choices count as %s, as in %s.",
            *(format_names([name]), OTHER, format_names(write_ins, 2)),
        )
        choices.append(OTHER)
    return choices, selections


def _read_ranking_column(name: str, column: str, questions: list[SurveyColumn]) -> Block:
    """Build an ordered block with one item per choice, whose answer is the choice's rank."""
    ranks = parse_ranks(column, questions)
    if not 2 <= len(ranks) <= MAX_CHOICES:
        raise InputError(
            f"The ranking {name!r} has {len(ranks):,} choices; expected 2 to {MAX_CHOICES}, "
            "separated by semicolons."
        )
    codes = np.column_stack([(series - 1).fill_null(EMPTY_CODE) for series in ranks])
    labels = tuple(str(rank) for rank in range(1, int(codes.max()) + 2))
    items = tuple(series.name for series in ranks)
    return Block(items, "ordered", labels, tuple(map(float, labels)), codes.astype(np.int16))


def _read_multi_select_column(
    name: str, spec: BlockSpec, column: str, file_columns: list[SurveyColumn]
) -> Block:
    choices, selections = parse_selections(column, file_columns, spec.scale, spec.missing)
    if not 2 <= len(choices) <= MAX_CHOICES + 1:
        raise InputError(f"The choices of the block {name!r} are ambiguous. List them in `scale`.")
    indicators = [
        {cell: int(choice in selected) for cell, selected in selections.items()}
        for choice in choices
    ]
    codes = np.column_stack(
        [np.concatenate([_recode_column(q, t) for q in file_columns]) for t in indicators]
    )
    return _build_multi_select_block(
        tuple(f"{column} [{label}]" for label in _resolve_labels(spec, choices, [])), codes
    )
