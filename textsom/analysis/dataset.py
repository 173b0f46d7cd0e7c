"""The read-only view of a collection or a study that selections, profiles and views use.

Construction is cheap: the table, variables and term counters are computed on first use and
cached. Behaviour that differs between collections and studies belongs in `Dataset`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
lazy import polars as pl

from textsom.analysis.codebook import CODES_VARIABLE, Codebook
from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.kernels.fork_guard import fork_checked_property
from textsom.topics.names import build_topic_names
from textsom.topics.topic_tree import TopicTree
lazy from textsom.analysis.keyness import TermCounter
lazy from textsom.analysis.text_field import TextField
lazy from textsom.analysis.topic_columns import list_topic_columns
lazy from textsom.analysis.variables import Variable
lazy from textsom.analysis.variance import SamplingDesign
lazy from textsom.kernels.string_arrays import StringArray
lazy from textsom.som.lattice import find_ancestors
lazy from textsom.som.message_length import LayerChoice
lazy from textsom.som.tree import TreeMap
lazy from textsom.sources.columns import resolve_column


@dataclass(eq=False)
class Map:
    """A trained TS-SOM and the assignment of the dataset's rows to its nodes and topics.

    Attributes
    ----------
    name : str
        Unique within the dataset.
    kind : {"text", "block", "concluding"}
        The training input: a text field, a block of survey items, or the other maps' memberships.
    tree : TreeMap
        The prototypes of every layer.
    layer : int
        The default layer.
    nodes : ndarray of shape (row_count,)
        Each row's node on the finest layer, or -1 if unassigned.
    node_topics : ndarray of shape (4 ** depth,)
        The zero-based topic of each node of the finest layer.
    topic_labels : sequence of sequence of str
        Each leaf's keywords or descriptive phrases, by topic id. Some ids may have no rows.
    node_labels : callable, optional
        Maps a layer to the keywords of each of its nodes.
    trained_on : tuple of str
        The variables and text columns that determine a row's node.
    title : str
        The question text, if any.
    choice : LayerChoice, optional
        The minimum message length result that selected `layer`.
    row_topics : ndarray of shape (row_count,), optional
        Each row's leaf, if it is not a function of the row's node.
    topic_names : sequence of str, optional
        Default names that override the leaves' top keywords.
    topic_tree : TopicTree, optional
        The nesting, users' names and hidden flags. By default, a flat tree.
    topics_defined_by : tuple of str, optional
        The variables that determine a row's topic, if they differ from `trained_on`.
    load_confidences : callable, optional
        Returns the confidence of each row's topic. Only a text map has one.
    """

    name: str
    kind: Literal["text", "block", "concluding"]
    tree: TreeMap
    layer: int
    nodes: np.ndarray
    node_topics: np.ndarray
    topic_labels: Sequence[Sequence[str]]
    node_labels: Callable[[int], Sequence[Sequence[str]]] | None = None
    trained_on: tuple[str, ...] = ()
    title: str = ""
    choice: LayerChoice | None = None
    row_topics: np.ndarray | None = None
    topic_names: Sequence[str] | None = None
    topics_defined_by: tuple[str, ...] | None = None
    topic_tree: TopicTree = field(default_factory=TopicTree)
    load_confidences: Callable[[], np.ndarray] | None = None

    def __post_init__(self) -> None:
        if not self.topic_tree.records:
            self.topic_tree = TopicTree.create_flat(len(self.topic_labels))

    @property
    def depth(self) -> int:
        return self.tree.depth

    @cached_property
    def topics(self) -> np.ndarray:
        """Each row's topic; -1 if it has none or that topic is hidden."""
        tree, topics = self.topic_tree, self.leaf_topics
        if hidden_leaves := [*{*tree.leaves} - {*tree.visible_leaves}]:
            return np.where(np.isin(topics, hidden_leaves), -1, topics)
        return topics

    @cached_property
    def display_names(self) -> dict[int, str]:
        """The unique name of every topic of `topic_tree`."""
        return build_topic_names(self.topic_tree, self.topic_labels, self.topic_names)

    @cached_property
    def leaf_topics(self) -> np.ndarray:
        """Each row's leaf of `topic_tree`, hidden or not, or -1."""
        if self.row_topics is not None:
            return self.row_topics
        return np.where(self.nodes >= 0, self.node_topics[self.nodes], -1)

    @property
    def defining_variables(self) -> tuple[str, ...]:
        """The variables and text columns that determine a row's topic."""
        return self.trained_on if self.topics_defined_by is None else self.topics_defined_by

    def find_topic_by_name(self, name: str) -> int | None:
        """Return the topic with the display name `name`, ignoring letter case if necessary."""
        names = self.display_names
        matches = [topic for topic in names if names[topic].casefold() == name.casefold()]
        return min(matches, key=lambda topic: names[topic] != name, default=None)

    def format_topic_label(self, topic: int, keyword_count: int = 3) -> str:
        """Return the display name of `topic`, or its top `keyword_count` keywords."""
        if topic in self.topic_tree.user_names or self.topic_tree.list_children(topic):
            return self.display_names[topic]
        if self.topic_names is not None:
            return self.topic_names[topic]
        return ", ".join(self.topic_labels[topic][:keyword_count]) or f"topic {topic}"

    def resolve_layer(self, layer: int | None) -> int:
        """Validate `layer`, or return the default layer if it is None."""
        if layer is not None and not 0 <= layer <= self.depth:
            raise InputError(f"The map {self.name!r} has layers 0 to {self.depth}, not {layer}.")
        return self.layer if layer is None else layer

    def get_ancestors(self, layer: int | None = None) -> np.ndarray:
        """Return the ancestor on `layer` of each node of the finest layer."""
        finest = np.arange(4**self.depth, dtype=np.int32)
        return find_ancestors(finest, self.depth, self.resolve_layer(layer))

    def get_row_nodes(self, layer: int | None = None) -> np.ndarray:
        """Return each row's node on `layer`, or -1 if unassigned."""
        return np.append(self.get_ancestors(layer), np.int32(-1))[self.nodes]

    def sum_by_node(self, layer: int | None = None, values: np.ndarray | None = None) -> np.ndarray:
        """Sum per-row `values` by node of `layer`. Without `values`, count the rows."""
        layer = self.resolve_layer(layer)
        return np.bincount(self.get_row_nodes(layer) + 1, values, 4**layer + 1)[1:]


@dataclass(eq=False)
class Dataset:
    """The rows of a collection or a study, with their maps, text fields and variables.

    Attributes
    ----------
    name : str
        Name of the collection's or study's directory.
    kind : {"collection", "study"}
        For display and serialization. Branch on `has_respondents` instead.
    ids : StringArray
        The id of each row.
    load_table : callable
        Returns the columns that filters can reference and that views display with a row.
    load_variables : callable
        Returns the variables that profiles compare.
    maps : mapping of str to Map
        The first is the main map. Empty for a collection built without a map.
    texts : mapping of str to TextField
        The searchable text fields, keyed by the name of their map.
    weights : ndarray of shape (row_count,), optional
        Finite, non-negative sampling weights.
    clusters : ndarray of shape (row_count,), optional
        Zero-based sampling cluster of each row.
    proposed : mapping of str to (str, int)
        The map name and topic of each group that the survey analysis proposed.
    load_cells : callable, optional
        Reads the given rows and columns without loading the whole table.
    strata : ndarray of shape (row_count,), optional
        Zero-based sampling stratum of each row.
    codebooks : mapping of str to Codebook
        By the name of the variable that each defines.
    """

    name: str
    kind: Literal["collection", "study"]
    ids: StringArray
    load_table: Callable[[], pl.DataFrame]
    load_variables: Callable[[], Iterable[Variable]]
    maps: Mapping[str, Map]
    texts: Mapping[str, TextField]
    weights: np.ndarray | None = None
    clusters: np.ndarray | None = None
    proposed: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    load_cells: Callable[[np.ndarray, Sequence[str]], pl.DataFrame] | None = None
    strata: np.ndarray | None = None
    codebooks: Mapping[str, Codebook] = field(default_factory=dict)
    _term_counters: dict[str, TermCounter] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def has_respondents(self) -> bool:
        """Whether rows are survey respondents, so that sampling design and privacy apply."""
        return self.kind == "study"

    @property
    def noun(self) -> str:
        """The singular noun for a row, for use in messages."""
        return "respondent" if self.has_respondents else "document"

    @property
    def design_notes(self) -> list[str]:
        """The assumptions about the sampling design that a profile's tests must state."""
        if self.has_respondents and self.clusters is None:
            return ["Tests and intervals assume independent respondents: no cluster is named."]
        return []

    def restrict_to_common_items(
        self, sides: np.ndarray, defined_by: Iterable[str]
    ) -> tuple[Dataset, dict[str, str]]:
        """Prepare a comparison. If it is between waves, omit what only some of them asked.

        Parameters
        ----------
        sides : ndarray of shape (row_count,)
            Each row's side in the comparison, or -1.
        defined_by : iterable of str
            The variables that determined `sides`.

        Returns
        -------
        dataset : Dataset
            The same rows, with the variables and topics to compare.
        notes : dict of str to str
            What was omitted, by variable.
        """
        return self, {}

    def get_coded_variable(self, column: str) -> Variable | None:
        """Return the variable whose value labels decode `column`, or None if cells are literal.

        Only a study has coded columns. For a collection, this does not load `variables`.
        """
        return self.variables.get(column) if self.has_respondents else None

    def get_value_codes(self, column: str) -> pl.Series | None:
        """Return the codes behind the labels in `column`, or None if it has no value labels.

        The series is a struct of the `code` as text, and `is_valid`: false for a non-response.
        """
        return None

    @fork_checked_property
    def table(self) -> pl.DataFrame:
        return self.load_table()

    @fork_checked_property
    def variables(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.load_variables()}

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The weights scaled to a mean of 1, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights / self.weights.mean()

    @cached_property
    def design(self) -> SamplingDesign:
        return SamplingDesign.create(self.row_weights, self.clusters, self.strata)

    @cached_property
    def row_hashes(self) -> np.ndarray:
        """A hash of each row's id, for sampling and tie-breaking independent of row order."""
        return self.ids.compute_hashes()

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {id_: row for row, id_ in enumerate(self.ids)}

    def find_rows(self, ids: Iterable[str]) -> np.ndarray:
        """Return the row index of each id, or -1 if it is unknown."""
        rows = self._rows_by_id
        return np.fromiter((rows.get(id_, -1) for id_ in ids), np.int64)

    def read_cells(
        self, rows: np.ndarray, names: Sequence[str], map: str | None = None
    ) -> pl.DataFrame:
        """Return `rows` of the columns `names`, which are resolved as user input.

        A name that no column has may be one of `list_topic_columns` for `map`.
        """
        topic_columns = list_topic_columns(self, map)
        if topic_columns.keys().isdisjoint(names):
            return self._read_table_cells(rows, names)
        columns = {}
        for name in names:
            try:
                column = self._read_table_cells(rows, [name]).to_series()
            except InputError:
                if name not in topic_columns:
                    raise
                column = topic_columns[name].build_series(name)[rows]
            columns[column.name] = column
        return pl.DataFrame(columns)

    def _read_table_cells(self, rows: np.ndarray, names: Sequence[str]) -> pl.DataFrame:
        if self.load_cells is not None:
            return self.load_cells(rows, names)
        columns = dict.fromkeys(resolve_column(name, self.table.columns) for name in names)
        return self.table[rows][list(columns)]

    def get_variable(self, name: str) -> Variable:
        """Return the variable `name`, or raise InputError."""
        if name not in self.variables:
            raise create_unknown_name_error("variable", name, self.variables)
        return self.variables[name]

    def get_map(self, name: str | None = None) -> Map:
        """Return the map `name`, or the main map if `name` is None."""
        if not self.maps and self.has_respondents:
            raise InputError(f"{self.name!r} has no map: no answer contains an indexable word.")
        if not self.maps:
            raise InputError(f"{self.name!r} has no map. Train one with `textsom refit`.")
        if name is not None and name not in self.maps:
            raise create_unknown_name_error("map", name, self.maps)
        return self.maps[next(iter(self.maps)) if name is None else name]

    def get_text_field(self, name: str | None = None) -> TextField:
        """Return the text field with the name or source column `name`; if None, the only one."""
        if name is not None and name not in self.texts:
            for text_field in self.texts.values():
                if name in text_field.columns:
                    return text_field
            raise create_unknown_name_error("text map", name, self.texts)
        if not self.texts:
            raise InputError(f"{self.name!r} has no open questions, so there is no text to search.")
        if name is None and len(self.texts) > 1:
            raise InputError(f"Name the open question with --map: {format_names(self.texts)}.")
        return self.texts[next(iter(self.texts)) if name is None else name]

    def get_codebook(self, name: str | None = None) -> Codebook:
        """Return the codebook `name`, or that of the text field `name`; if None, the only one."""
        if not self.codebooks:
            raise InputError(
                f"{self.name!r} has no codebook. Draft one with `textsom codebook init`, and "
                "store it with `textsom codebook apply`."
            )
        if name is not None and name in self.codebooks:
            return self.codebooks[name]
        is_default = name in (None, CODES_VARIABLE)
        candidates = [c for c in self.codebooks.values() if is_default or name in c.maps]
        if not candidates:
            raise create_unknown_name_error("codebook", str(name), self.codebooks)
        if len(candidates) > 1:
            raise InputError(f"Name the codebook: {format_names(c.name for c in candidates)}.")
        return candidates[0]

    def get_term_counter(self, name: str) -> TermCounter:
        """Return the cached term counter of the text field `name`, weighted by `row_weights`."""
        if name not in self._term_counters:
            self._term_counters[name] = self.get_text_field(name).build_term_counter(
                self.row_weights
            )
        return self._term_counters[name]

    def expand_dependencies(self, names: Iterable[str]) -> frozenset[str]:
        """Return `names` and the transitive closure of the variables they are derived from."""
        visited: set[str] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in visited and name in self.variables:
                pending.extend(self.variables[name].derived_from)
            visited.add(name)
        return frozenset(visited)
