"""The statistical methods of collections and studies."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy import polars as pl

from textsom.collection.corpus_state import CorpusState
from textsom.collection.searching import (
    to_string_list,
)
lazy from textsom.analysis import crosstab, projection, regression, trends
lazy from textsom.analysis.associations import compute_associations
lazy from textsom.analysis.criteria import SelectionCriteria
lazy from textsom.analysis.filters import Where
lazy from textsom.analysis.groups import Group
lazy from textsom.analysis.profile import compute_profile
lazy from textsom.analysis.projection import Projection
lazy from textsom.analysis.selection import Selection


class AnalysisCorpus(CorpusState):
    """Profiles, projections, crosstabs, trends and regressions."""

    def profile(
        self,
        selection: Selection | Group | str | None = None,
        against: Selection | Group | str | None = None,
        *,
        keywords: int = 10,
        quotations: int = 3,
        where: Where = None,
        group: str | None = None,
        topic: int | Iterable[int] | None = None,
        nodes: int | Iterable[int] | None = None,
        layer: int | None = None,
        query: str | None = None,
        syntax: bool = False,
        ids: str | Iterable[str] | None = None,
        map: str | None = None,
    ) -> dict[str, Any]:
        """Describe how a selection differs from the other rows, or from another selection.

        Parameters
        ----------
        selection : Selection, Group or str, optional
            The rows to describe. A string is a group name.
        against : Selection, Group or str, optional
            The reference rows. By default, the complement of the selection.
        keywords : int, default 10
            The maximum number of distinctive words per text field.
        quotations : int, default 3
            The maximum number of example texts per text field.
        where, group, topic, nodes, layer, query, syntax, ids, map
            Criteria as in `select`, intersected with `selection`.

        Returns
        -------
        dict
            The JSON-serializable profile, as `textsom profile --json` prints it.
        """
        criteria = SelectionCriteria(where, group, topic, nodes, layer, query, syntax, ids, map)
        selected = self._resolve_selection(selection, criteria)
        reference = None if against is None else self._to_selection(against)
        return compute_profile(
            self.dataset, selected, reference, keywords=keywords, quotations=quotations
        )

    def project(
        self,
        selection: Selection | Group | str | None = None,
        *,
        where: Where = None,
        group: str | None = None,
        topic: int | Iterable[int] | None = None,
        nodes: int | Iterable[int] | None = None,
        layer: int | None = None,
        query: str | None = None,
        syntax: bool = False,
        ids: str | Iterable[str] | None = None,
        map: str | None = None,
    ) -> dict[str, Projection]:
        """Compute a selection's distribution over the nodes of each map's default layer.

        Parameters
        ----------
        selection : Selection, Group or str, optional
            The rows to project. A string is a group name.
        where, group, topic, nodes, layer, query, syntax, ids, map
            Criteria as in `select`, intersected with `selection`.

        Returns
        -------
        dict of str to Projection
            By map name.
        """
        criteria = SelectionCriteria(where, group, topic, nodes, layer, query, syntax, ids, map)
        dataset, mask = self.dataset, self._resolve_selection(selection, criteria).mask
        return {
            name: projection.project_selection(dataset, m, mask) for name, m in dataset.maps.items()
        }

    def crosstab(
        self,
        variable: str,
        by: str | Sequence[str] | None = None,
        selection: Selection | Group | str | None = None,
        *,
        where: Where = None,
        map: str | None = None,
        bands: Mapping[str, Sequence[float]] | None = None,
        mean: bool = False,
    ) -> pl.DataFrame:
        """Tabulate a variable's weighted shares, in total and by other variables.

        Parameters
        ----------
        variable : str
            A column, item or block, or "topic".
        by : str or sequence of str, optional
            The variables whose values form the columns, side by side.
        selection : Selection, Group or str, optional
            The rows to use. A string is a group name.
        where : str, sequence of str or mapping, optional
            Column filters, intersected with `selection`.
        map : str, optional
            The study's map that "topic" refers to. By default, the main map.
        bands : mapping of str to sequence of float, optional
            By numeric variable, the lowest value of each band but the first.
        mean : bool, default False
            Tabulate a number's mean. The frame has `mean` in place of `share`.

        Returns
        -------
        polars.DataFrame
            One row per cell: `value`, `by` (null for the total), unweighted `count` and `base`,
            `share`, `ci_low`, `ci_high`, `adjusted_p` and further fields.
        """
        mask, names = self._build_row_mask(selection, where), to_string_list(by or ())
        return crosstab.compute_crosstab(
            self.dataset, variable, names, mask, map=map, bands=bands, mean=mean
        )

    def compute_trends(
        self,
        date: str,
        variable: str = "topic",
        interval: str = "month",
        selection: Selection | Group | str | None = None,
        *,
        where: Where = None,
        map: str | None = None,
    ) -> pl.DataFrame:
        """Tabulate a variable by date interval, and test and rank its rising and falling values.

        Parameters
        ----------
        date : str
            A column of dates, or of years.
        variable : str, default "topic"
            As in `crosstab`.
        interval : {"day", "week", "month", "quarter", "year"}, default "month"
            The length of the intervals.
        selection : Selection, Group or str, optional
            The rows to use. A string is a group name.
        where : str, sequence of str or mapping, optional
            Column filters, intersected with `selection`.
        map : str, optional
            The study's map that "topic" refers to. By default, the main map.

        Returns
        -------
        polars.DataFrame
            A crosstab with each interval's first day in `by`, and rising values first.
            `adjusted_p`, `direction` and `rank` describe each value's trend.
        """
        mask = self._build_row_mask(selection, where)
        return trends.compute_trends(self.dataset, date, variable, interval, mask, map=map)

    def compute_effects(
        self,
        outcome: str,
        by: str | Sequence[str] | None = None,
        selection: Selection | Group | str | None = None,
        *,
        where: Where = None,
        map: str | None = None,
        value: str | None = None,
    ) -> pl.DataFrame:
        """Estimate adjusted effects by weighted linear or logistic regression.

        Parameters
        ----------
        outcome : str
            A score or column, or "topic".
        by : str or sequence of str, optional
            The predictors. By default, the background variables.
        selection : Selection, Group or str, optional
            The rows to use. A string is a group name.
        where : str, sequence of str or mapping, optional
            Column filters, intersected with `selection`.
        map : str, optional
            The study's map that "topic" refers to. By default, the main map.
        value : str, optional
            The category of `outcome` whose odds are modelled.

        Returns
        -------
        polars.DataFrame
            One row per term: `variable`, `value`, `estimate`, `se`, `ci_low`, `ci_high`,
            `adjusted_p` and further fields.
        """
        mask, names = self._build_row_mask(selection, where), to_string_list(by or ())
        return regression.compute_effects(self.dataset, outcome, names, mask, value=value, map=map)

    def associations(self) -> list[dict[str, Any]]:
        """Measure the association between the topics of each pair of maps.

        Returns
        -------
        list of dict
            One JSON-serializable record per pair.
        """
        return compute_associations(self.dataset)
