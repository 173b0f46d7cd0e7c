"""Disclosure control for named groups, which may overlap the report's other row sets in any way."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from textsom.analysis.dataset import Dataset
from textsom.analysis.variables import Variable
from textsom.views.disclosure.differencing import exposes_small_cell
from textsom.views.disclosure.policy import DisclosurePolicy
from textsom.views.report.tables import Difference


class GroupAudit:
    """Tracks the published named groups, and rejects figures that expose a small cell.

    A group is audited with the earlier groups against each published table in turn: the topics of
    a map, the main map's topics by wave, and each of `tables`, a list of row masks.
    """

    def __init__(
        self,
        dataset: Dataset,
        policy: DisclosurePolicy,
        wave: Variable | None,
        tables: Iterable[list[np.ndarray]],
    ) -> None:
        self._dataset, self._policy = dataset, policy
        self._groups = [np.ones(len(dataset), bool)]
        self._map_tables = [self._list_topics(m.topics) for m in dataset.maps.values()]
        self._tables = [[], *self._map_tables, *tables]
        if wave is not None and self._map_tables:
            waves = [wave.answered, *map(wave.get_indicator, wave.categories)]
            cells = (a & b for a in self._map_tables[0] for b in waves)
            self._tables.append([cell for cell in cells if policy.can_publish(cell.sum())])

    def add_group(self, mask: np.ndarray) -> bool:
        """Record a group as published, unless its size exposes a small cell. Return if it is."""
        is_safe = self._policy.can_publish(mask.sum()) and not any(
            exposes_small_cell([*self._groups, *table], mask, self._policy.min_count)
            for table in self._tables
        )
        self._groups += [mask] * is_safe
        return is_safe

    def filter_differences(self, rows: Sequence[Difference]) -> list[Difference]:
        """Omit the rows of the last added group whose cells differ little from another set's.

        If a group is a topic and six more people, two shares tell how many of the six are women.
        """
        *earlier_groups, mask = self._groups
        return [
            row
            for row in rows
            if not any(
                exposes_small_cell(
                    [other[subset] for other in (*earlier_groups, *table)],
                    mask[subset],
                    self._policy.min_count,
                )
                for subset in self._iter_counted_subsets(row)
                for table in ([], *self._map_tables)
            )
        ]

    def _iter_counted_subsets(self, row: Difference) -> Iterator[np.ndarray]:
        """Yield the row sets whose intersections with the group `row` counts or averages over."""
        variable = self._dataset.variables[row.variable]
        subsets = [variable.answered]
        if row.category is not None:
            inside = variable.get_indicator(row.category)
            subsets += [inside, variable.answered & ~inside]
        return (subset for subset in subsets if subset.any() and not subset.all())

    def _list_topics(self, topics: np.ndarray) -> list[np.ndarray]:
        masks = [topics >= 0, *(topics == topic for topic in range(topics.max() + 1))]
        return [mask for mask in masks if self._policy.can_publish(int(mask.sum()))]
