"""Parsing of rankings stored in one cell, such as Microsoft Forms' `Pay;Team;Office;`."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from textsom.sources.headers import normalize_cell
from textsom.survey.scale_lexicon import is_empty, normalize_answer
from textsom.survey.scales import SurveyColumn

_MIN_COMPLETE_PROPORTION = 0.95
"""Proportion of answers that must list the same choices. Few multi-select answers list them all."""


def _split_ranking(cell: str) -> tuple[str, ...]:
    separator = next((character for character in ";|" if character in cell), ",")
    return tuple(filter(None, map(normalize_cell, cell.split(separator))))


def is_ranking(questions: Sequence[SurveyColumn]) -> bool:
    """Test whether the cells are permutations of one set of three or more choices."""
    return any(map(_has_permutations, questions))


def _has_permutations(question: SurveyColumn) -> bool:
    if question.cells.dtype != pl.String:
        return False
    counts = {cell: count for cell, count in question.counts.items() if cell.strip()}
    set_counts: Counter[frozenset[str]] = Counter()
    orders = {cell: _split_ranking(cell) for cell in counts if not is_empty(cell.strip().lower())}
    for cell, order in orders.items():
        set_counts[frozenset(order)] += counts[cell]
    for choices, count in set_counts.most_common(1):
        permutations = {order for order in orders.values() if frozenset(order) == choices}
        is_complete = count >= _MIN_COMPLETE_PROPORTION * set_counts.total()
        return is_complete and len(choices) > 2 and len(permutations) > 1
    return False


def parse_ranks(column: str, questions: Sequence[SurveyColumn]) -> list[pl.Series]:
    """Return each choice's ranks, from 1, as a Float64 series named `COLUMN [CHOICE]`."""
    ranks_by_choice: dict[str, dict[str, int]] = {}
    for question in questions:
        for cell in question.counts:
            if not is_empty(normalize_answer(cell)):
                for rank, choice in enumerate(_split_ranking(cell), 1):
                    ranks_by_choice.setdefault(choice, {})[cell] = rank
    cells = pl.concat([question.text for question in questions])
    return [
        cells.replace_strict(ranks, default=None, return_dtype=pl.Float64).alias(
            f"{column} [{choice}]"
        )
        for choice, ranks in sorted(ranks_by_choice.items())
    ]
