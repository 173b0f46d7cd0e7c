"""Restriction of a study's responses to the items and options that its waves have in common.

Data files do not record what a questionnaire offered. An item counts as not asked in a wave that
has no answer to it. An option counts as not offered in a wave where nobody chose it, although the
other waves' rate predicts at least `MIN_EXPECTED_COUNT` choices.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from textsom.analysis.dataset import Map
from textsom.analysis.variables import Variable
from textsom.errors import format_names
from textsom.survey.blocks import assign_groups
from textsom.survey.fuzzy_coding import compute_scores, encode_positions
from textsom.survey.items import EMPTY_CODE, Block
from textsom.survey.maps import StudyMap

MIN_EXPECTED_COUNT = 5
"""A Poisson count with this mean is 0 with a probability under 1%."""


@dataclass
class WaveRestriction:
    """Removes from blocks, variables and maps what some of the compared waves lack.

    Attributes
    ----------
    waves : ndarray of shape (respondent_count,)
        Each respondent's index into `wave_names`, or -1 if the wave is not compared.
    wave_names : tuple of str
    notes : dict of str to str
        The removals so far, by item or variable.
    """

    waves: np.ndarray
    wave_names: tuple[str, ...]
    notes: dict[str, str] = field(default_factory=dict)
    _blocks: dict[str, Block] = field(default_factory=dict)
    _unasked_rows: dict[str, np.ndarray] = field(default_factory=dict)

    def restrict_blocks(self, blocks: Mapping[str, Block]) -> None:
        """Find the items that some wave lacks. Call this before the other methods."""
        for name, block in blocks.items():
            is_answered = block.codes != EMPTY_CODE
            if block.kind == "multi":
                absent = self._find_absent(block.codes == 1, is_answered.any(axis=1))
            else:
                has_item = self._count_by_wave(is_answered) > 0
                absent = ~has_item & has_item.any(axis=0) & has_item.any(axis=1, keepdims=True)
            is_partial = absent.any(axis=0)
            if not is_partial.any():
                continue
            codes = np.where(is_partial, EMPTY_CODE, block.codes)
            if block.kind == "multi":
                # Those who chose only such options are not in the base of the common ones.
                codes[(block.codes == 1).any(axis=1) & ~(codes == 1).any(axis=1)] = EMPTY_CODE
            self._blocks[name] = replace(block, codes=codes)
            for index, item in enumerate(block.items):
                self._unasked_rows[item] = (
                    np.append(absent[:, index], False)[self.waves]
                    if is_partial[index]
                    else codes[:, index] == EMPTY_CODE
                )
            for index in np.flatnonzero(is_partial).tolist():
                self.notes[block.items[index]] = (
                    f"{block.items[index]!r} has no answers in "
                    f"{format_names(self._list_waves(absent[:, index]))}, so the block {name!r} "
                    "is compared on its other items."
                )

    def restrict_variable(self, variable: Variable) -> Variable:
        """Recompute a score on the common items, or clear the options that some wave lacks."""
        if variable.role == "score" and variable.block in self._blocks:
            return replace(variable, values=compute_scores(self._blocks[variable.block]))
        if variable.kind == "number" and variable.name in self._unasked_rows:
            values = np.where(self._unasked_rows[variable.name], np.nan, variable.values)
            return replace(variable, values=values)
        is_derived = bool(variable.derived_from) and variable.role != "item"
        if variable.kind not in ("category", "choices") or not variable.categories or is_derived:
            return variable
        indicators = np.column_stack([variable.get_indicator(c) for c in variable.categories])
        absent = self._find_absent(indicators, variable.answered)
        is_partial = absent.any(axis=0)
        if variable.kind == "choices":
            values, min_common_count = variable.values & ~is_partial, 1
        else:
            is_cleared = np.append(is_partial, False)[variable.values]
            values, min_common_count = np.where(is_cleared, np.int32(-1), variable.values), 2
        # A variable without common options, such as the year, describes the waves themselves.
        if not is_partial.any() or (indicators.any(axis=0) & ~is_partial).sum() < min_common_count:
            return variable
        not_offered = {
            variable.categories[index]: self._list_waves(absent[:, index])
            for index in np.flatnonzero(is_partial)
        }
        self.notes[variable.name] = " ".join(
            f"{variable.name}: {option!r} counts as not offered in {format_names(waves)}, where "
            "nobody chose it, and is left out of the comparison."
            for option, waves in not_offered.items()
        )
        restricted = replace(variable, values=values, not_offered=not_offered, base=None)
        if variable.base is None:
            return restricted
        is_retained = restricted.answered | ~indicators.any(axis=1)
        return replace(restricted, base=variable.base & is_retained)

    def restrict_map(
        self, dataset_map: Map, study_map: StudyMap, blocks: Mapping[str, Block]
    ) -> Map:
        """Reassign the respondents to a map's groups by their answers to the common items."""
        names: Iterable[str] = {"block": [study_map.name], "concluding": blocks}.get(
            study_map.kind, ()
        )
        if self._blocks.keys().isdisjoint(names):
            return dataset_map
        features = np.hstack([encode_positions(self._blocks.get(n, blocks[n]))[0] for n in names])
        return replace(dataset_map, row_topics=assign_groups(study_map.model.partition, features))

    def _count_by_wave(self, indicators: np.ndarray) -> np.ndarray:
        """Count the true rows of each column, to shape (wave_count, column_count)."""
        return np.array(
            [indicators[self.waves == wave].sum(axis=0) for wave in range(len(self.wave_names))]
        )

    def _find_absent(self, indicators: np.ndarray, is_answered: np.ndarray) -> np.ndarray:
        """Return whether each wave lacks each option, with shape (wave_count, option_count)."""
        counts, bases = self._count_by_wave(indicators), self._count_by_wave(is_answered[:, None])
        rates = counts.sum(axis=0) / np.maximum((bases * (counts > 0)).sum(axis=0), 1)
        return (counts == 0) & (bases * rates >= MIN_EXPECTED_COUNT)

    def _list_waves(self, mask: np.ndarray) -> tuple[str, ...]:
        return tuple(self.wave_names[index] for index in np.flatnonzero(mask))
