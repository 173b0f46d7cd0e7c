"""`MappedCorpus`, the abstract base class that defines the API shared by collections and studies.

Its methods only document, resolve arguments and delegate. Subclasses provide the stored state.
"""

from abc import abstractmethod
from collections.abc import Iterable
from importlib import import_module
from typing import Self

import numpy as np

from textsom.collection.analysis_api import AnalysisCorpus
from textsom.collection.corpus_state import PathLike
from textsom.collection.group_api import GroupCorpus
from textsom.collection.search_api import SearchCorpus
lazy from textsom.analysis.codebook_store import copy_codebooks, read_codebooks
lazy from textsom.analysis.criteria import SelectionCriteria
lazy from textsom.analysis.filters import Where
lazy from textsom.analysis.groups import Group
lazy from textsom.analysis.selection import Selection


class MappedCorpus(SearchCorpus, AnalysisCorpus, GroupCorpus):
    """Rows with searchable text and maps: the base class of `Collection` and `Study`.

    An instance reads the state that was committed when it was opened. That state changes only
    through the instance's own updates and `refresh`.
    """

    @abstractmethod
    def _write_subset(
        self, rows: np.ndarray, output_directory: PathLike, overwrite: bool, jobs: int | None
    ) -> None:
        """Copy `rows` to a new directory, and train its maps."""

    def _repr_html_(self) -> str:
        # Imported by name, because the views are a layer above this one.
        return import_module("textsom.views.notebook").render_overview(self)

    def subset(
        self,
        selection: Selection | Group | str | None,
        output_directory: PathLike,
        *,
        overwrite: bool = False,
        jobs: int | None = None,
        where: Where = None,
        group: str | None = None,
        topic: int | Iterable[int] | None = None,
        nodes: int | Iterable[int] | None = None,
        layer: int | None = None,
        query: str | None = None,
        syntax: bool = False,
        ids: str | Iterable[str] | None = None,
        map: str | None = None,
    ) -> Self:
        """Copy a selection to a new collection or study, and train its own maps.

        It inherits the codebooks and classifiers, and edited topics if it has over half of them.

        Parameters
        ----------
        selection : Selection, Group, str or None
            The rows to copy. A string is a group name.
        output_directory : path-like
            The directory to create.
        overwrite : bool, default False
            Replace a collection or study in `output_directory`.
        jobs : int, optional
            The number of threads. By default, all cores.
        where, group, topic, nodes, layer, query, syntax, ids, map
            Criteria as in `select`, intersected with `selection`.

        Returns
        -------
        Collection or Study
            The subset, with the same ids and settings.
        """
        criteria = SelectionCriteria(where, group, topic, nodes, layer, query, syntax, ids, map)
        rows = self._resolve_selection(selection, criteria).rows
        self._write_subset(rows, output_directory, overwrite, jobs)
        subset = self.open(output_directory)
        if codebooks := read_codebooks(self.directory):
            copy_codebooks(codebooks, subset.directory, subset.dataset)
            subset.refresh()
        return subset
