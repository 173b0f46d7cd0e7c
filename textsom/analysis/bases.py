"""The base of a selection: the rows that could have been selected."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from textsom.analysis.dataset import Dataset


class Base(NamedTuple):
    """A row mask, and a noun phrase for it."""

    mask: np.ndarray
    description: str


def find_base(dataset: Dataset, mask: np.ndarray, defined_by: Iterable[str]) -> Base:
    """Return the denominator of a selection's share, which is also its default comparison group.

    Parameters
    ----------
    dataset : Dataset
    mask : ndarray of bool, shape (row_count,)
        The selected rows.
    defined_by : iterable of str
        The variables and text columns that determined `mask`.

    Returns
    -------
    Base
        For respondents selected by their answers to open questions or blocks, those who answered
        at least one of them. All rows if the selection has non-respondents or every respondent.
    """
    all_rows = Base(np.ones(len(dataset), bool), f"all {dataset.noun}s")
    if not dataset.has_respondents:
        return all_rows
    defining = dataset.expand_dependencies(defined_by)
    answered = {
        name: text_field.documents >= 0
        for name, text_field in dataset.texts.items()
        if defining.issuperset(text_field.columns)
    }
    answered |= {
        name: block_map.topics >= 0
        for name, block_map in dataset.maps.items()
        if block_map.kind == "block" and defining.issuperset(block_map.defining_variables)
    }
    if not answered:
        return all_rows
    base = np.logical_or.reduce([*answered.values()])
    questions = " or ".join(answered) if len(answered) <= 3 else f"any of {len(answered)} questions"
    description = f"those who answered {questions}"
    if len(answered) == 1 and (target_map := dataset.maps.get(questions)) is not None:
        # A topic's share must equal that in the map's summary, which omits unassigned answers.
        topics = target_map.topics
        is_assigned = topics >= 0
        if (base != is_assigned).any() and np.array_equal(
            mask, is_assigned & np.isin(topics, topics[mask])
        ):
            base, description = is_assigned, f"those whose answer to {questions} has a topic"
    if base.all() or (mask & ~base).any() or not (base & ~mask).any():
        return all_rows
    return Base(base, description)
