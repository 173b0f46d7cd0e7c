"""Parsing of multi-select answers stored in one cell, such as `2,5` or `Email; Phone`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from textsom.sources.headers import normalize_cell
from textsom.survey.scale_lexicon import is_empty, normalize_answer, parse_number
from textsom.survey.scales import find_canonical_spellings

OTHER = "(other)"


@dataclass(frozen=True)
class MultiSelectParameters:
    """Thresholds of multi-select detection: heuristics, not fitted to data.

    The drafts of the public surveys in tests/survey_init check their combined effect.

    Attributes
    ----------
    max_choices : int
        Maximum number of choices of a question.
    max_unfiltered_choices : int
        With more distinct choices than this, the rare ones are treated as write-ins.
    choice_rarity_ratio : int
        A choice is rare if less than one in this many answers has it.
    separator_rarity_ratio : int
        At least one in this many answers must contain a separator.
    max_distinct_cells : int
        A column with more distinct cells is not tested.
    min_movable_proportion : float
        Minimum proportion of the non-initial choices that also occur first in some cell.
    max_write_in_proportion : float
        Maximum proportion of answers with a write-in.
    """

    max_choices: int = 40
    max_unfiltered_choices: int = 8
    choice_rarity_ratio: int = 60
    separator_rarity_ratio: int = 50
    max_distinct_cells: int = 20_000
    min_movable_proportion: float = 0.3
    max_write_in_proportion: float = 0.3


_PARAMETERS = MultiSelectParameters()

# Matches a separator that is neither inside parentheses nor a thousands separator.
_SEPARATOR = re.compile(r"(?:[;|]|,(?!\d{3}(?!\d)))(?![^()]{0,200}\))")


def _split_cell(cell: str) -> list[str]:
    return [fragment for part in _SEPARATOR.split(cell) if (fragment := normalize_cell(part))]


def _split_into_keys(cell: str) -> tuple[str, ...]:
    return tuple(map(normalize_answer, _split_cell(cell)))


def find_choices(counts: Mapping[str, int]) -> list[str]:
    """Infer a question's choices from the `counts` of its cells, excluding rare write-ins.

    A choice may contain a comma: adjacent fragments that only occur together are merged.
    """
    cells = {cell: count for cell, count in counts.items() if not is_empty(normalize_answer(cell))}
    fragment_counts: Counter[str] = Counter()
    pair_counts: Counter[tuple[str, str]] = Counter()
    for cell, count in cells.items():
        fragment_counts.update(dict.fromkeys(_split_into_keys(cell), count))
        pair_counts.update(dict.fromkeys(pairwise(_split_into_keys(cell)), count))
    choice_counts: Counter[str] = Counter()
    for cell, count in cells.items():
        choices, previous_key = list[str](), None
        for fragment in _split_cell(cell):
            key = normalize_answer(fragment)
            is_collocated = (
                previous_key is not None
                and pair_counts[previous_key, key]
                == fragment_counts[previous_key]
                == fragment_counts[key]
            )
            if (
                is_collocated
                and parse_number(key) is None
                and f", {fragment}" in normalize_cell(cell)
            ):
                choices[-1] += f", {fragment}"
            else:
                choices.append(fragment)
            previous_key = key
        choice_counts.update(dict.fromkeys(choices, count))
    names = find_canonical_spellings(choice_counts.items())
    totals: Counter[str] = Counter()
    for choice, count in choice_counts.items():
        totals[normalize_answer(choice)] += count
    if all(parse_number(key) is not None for key in names):
        return sorted(names, key=float)
    min_count = 1
    if len(names) > _PARAMETERS.max_unfiltered_choices:
        min_count = max(2, sum(cells.values()) // _PARAMETERS.choice_rarity_ratio)
    frequent_keys = sorted(
        (key for key in names if totals[key] >= min_count), key=lambda k: (-totals[k], k)
    )
    return [names[key] for key in frequent_keys[: _PARAMETERS.max_choices]]


def split_choices(cells: Sequence[str], choices: Sequence[str]) -> dict[str, list[str]]:
    """Map each cell to its choices by longest match, with `OTHER` for unmatched text."""
    choice_indices = {_split_into_keys(choice): index for index, choice in enumerate(choices)}
    max_length, names = max(map(len, choice_indices), default=1), [*choices, OTHER]
    result = {}
    for cell in cells:
        keys, selected, index = _split_into_keys(cell), set(), 0
        if is_empty(normalize_answer(cell)) and keys not in choice_indices:
            continue
        while index < len(keys):
            size = next(
                (n for n in range(max_length, 1, -1) if keys[index : index + n] in choice_indices),
                1,
            )
            selected.add(choice_indices.get(keys[index : index + size], len(choices)))
            index += size
        result[cell] = [names[index] for index in sorted(selected)]
    return result


def can_be_decimals(cells: Iterable[str]) -> bool:
    """Test whether every cell is an integer or could have a decimal comma, like `2,5`."""
    return all(re.fullmatch(r"\d+(,\d+)?", cell.strip()) for cell in cells)


def is_multi_select(counts: Mapping[str, int]) -> bool:
    """Test whether the cells are sets of choices, not free text or labels like `Yes, often`."""
    multi_value_count = sum(count for cell, count in counts.items() if _SEPARATOR.search(cell))
    total = sum(counts.values())
    if not multi_value_count or multi_value_count < total / _PARAMETERS.separator_rarity_ratio:
        return False
    if len(counts) > _PARAMETERS.max_distinct_cells:
        return False
    choices = find_choices(counts)
    if len(choices) > _PARAMETERS.max_choices or len(choices) < 2:
        return False
    selections = split_choices(list(counts), choices)
    if all(parse_number(choice) is not None for choice in choices):
        return not any("." in choice for choice in choices) and float(choices[-1]) < 100
    write_ins = sum(counts[cell] for cell, selected in selections.items() if OTHER in selected)
    # Unlike the tail of a label, an independent choice also occurs first in some cells.
    initial_keys = {_split_into_keys(cell)[0] for cell in selections if _split_into_keys(cell)}
    choice_keys = {_split_into_keys(choice)[0] for choice in choices}
    non_initial = [
        (key, counts[cell])
        for cell in selections
        for key in _split_into_keys(cell)[1:]
        if key in choice_keys
    ]
    movable_count = sum(count for key, count in non_initial if key in initial_keys)
    are_independent = (
        movable_count > 0
        and movable_count
        >= _PARAMETERS.min_movable_proportion * sum(count for _, count in non_initial)
    )
    return are_independent and write_ins <= _PARAMETERS.max_write_in_proportion * total
