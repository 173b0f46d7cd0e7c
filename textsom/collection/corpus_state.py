"""`CorpusState`, the stored state and row selection that every part of the shared API reads."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import polars as pl

from textsom.collection.searching import (
    check_selection,
)
from textsom.errors import InputError
lazy from textsom.analysis.criteria import SelectionCriteria, evaluate_criteria
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.analysis.filters import Where
lazy from textsom.analysis.groups import Group
lazy from textsom.analysis.selection import Selection
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.retrieval.synonyms import Synonyms

type PathLike = str | os.PathLike[str]


class CorpusState(ABC):
    """The abstract interface to the committed state of a collection or study."""

    @classmethod
    @abstractmethod
    def open(cls, directory: PathLike) -> Self:
        """Open the latest committed state of `directory`."""

    @property
    @abstractmethod
    def directory(self) -> Path:
        """The absolute path of the stored directory."""

    @property
    @abstractmethod
    def source_paths(self) -> tuple[Path, ...]:
        """The resolved paths that the rows were read from, where the manifest records them."""

    @property
    @abstractmethod
    def dataset(self) -> Dataset:
        """The rows, variables and maps, as analyses and views read them."""

    @abstractmethod
    def refresh(self) -> bool:
        """Load the latest committed state, and return whether it differs."""

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """Return a JSON-serializable summary."""

    @abstractmethod
    def table(self, topics: int | None = None, *, typed: bool = True) -> pl.DataFrame:
        """Return every input row with its map nodes and topics."""

    @abstractmethod
    def check(self) -> None:
        """Verify the checksum of every file."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of rows."""

    @abstractmethod
    def _get_snapshot(self, map: str | None) -> Snapshot:
        """Return the index and models of the text field `map`."""

    @abstractmethod
    def _resolve_document_ids(self, ids: list[str], map: str | None) -> list[str]:
        """Return the ids under which the text field `map` indexes the rows with these `ids`."""

    def select(
        self,
        where: Where = None,
        *,
        group: str | None = None,
        topic: int | Iterable[int] | None = None,
        nodes: int | Iterable[int] | None = None,
        layer: int | None = None,
        query: str | None = None,
        syntax: bool = False,
        ids: str | Iterable[str] | None = None,
        map: str | None = None,
        synonyms: Synonyms | None = None,
    ) -> Selection:
        """Select the rows that match all given criteria, or all rows if none is given.

        Parameters
        ----------
        where : str, sequence of str or mapping, optional
            Column filters, such as ``"status=solved"`` or ``{"status": ["open", "solved"]}``.
        group : str, optional
            The name of a saved or proposed group.
        topic : int or iterable of int, optional
            Topic numbers.
        nodes : int or iterable of int, optional
            Node indices on `layer`.
        layer : int, optional
            The layer of `nodes`. By default, the finest.
        query : str, optional
            Matches the rows whose text contains any query word.
        syntax : bool, default False
            Parse `query` as a Boolean query.
        ids : str or iterable of str, optional
            Row ids.
        map : str, optional
            The study's map that `topic`, `nodes` and `query` refer to.
        synonyms : path-like or sequence of str, optional
            A synonym file or its lines, as in `search`. A Boolean query ignores it.

        Returns
        -------
        Selection
            Selections support ``&``, ``|``, ``-`` and ``~``.
        """
        criteria = SelectionCriteria(where, group, topic, nodes, layer, query, syntax, ids, map)
        return evaluate_criteria(criteria, self.dataset, self.directory, synonyms)

    def _to_selection(self, value: Selection | Group | str) -> Selection:
        if isinstance(value, str):
            return self.select(group=value)
        selection = value.selection if isinstance(value, Group) else value
        if not isinstance(selection, Selection):
            raise InputError(
                f"Expected a result of `select`, a group or its name; got {type(value).__name__}."
            )
        check_selection(self.dataset, selection)
        return selection

    def _build_row_mask(
        self, selection: Selection | Group | str | None, where: Where
    ) -> np.ndarray:
        mask = self.select(where).mask
        return mask if selection is None else mask & self._to_selection(selection).mask

    def _resolve_selection(
        self, value: Selection | Group | str | None, criteria: SelectionCriteria
    ) -> Selection:
        """Return the intersection of `value` and `criteria`, either of which may be unset."""
        if value is None:
            return evaluate_criteria(criteria, self.dataset, self.directory)
        selection = self._to_selection(value)
        if criteria.is_empty:
            return selection
        return selection & evaluate_criteria(criteria, self.dataset, self.directory)
