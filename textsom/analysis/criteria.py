"""Selection criteria: the one definition behind the Python API, the CLI and the HTTP API."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from operator import and_, or_
from pathlib import Path
from typing import NamedTuple

from textsom.analysis import selection
from textsom.analysis.dataset import Dataset
from textsom.analysis.filters import Where
from textsom.analysis.groups import find_group
from textsom.analysis.selection import Selection
lazy from textsom.analysis.category_selection import select_by_category
lazy from textsom.retrieval.synonyms import Synonyms


class Category(NamedTuple):
    """A variable's value, as a crosstab labels it. With `interval`, the first day of a period."""

    variable: str
    value: str
    interval: str | None = None


@dataclass(frozen=True)
class SelectionCriteria:
    """A Boolean expression over rows: the conjunction of all fields that are set.

    Attributes
    ----------
    where : str, sequence of str or mapping, optional
        Column filters, such as ``"status=solved"`` or ``{"status": ["open", "solved"]}``.
    group : str, optional
        Name of a saved or proposed group.
    topic : int or iterable of int, optional
        Topic numbers on `map`.
    nodes : int or iterable of int, optional
        Node indices on `layer` of `map`.
    layer : int, optional
        Layer of `nodes`. Defaults to the finest.
    query : str, optional
        Matches rows whose text contains any query term.
    syntax : bool
        Parse `query` with the Boolean query syntax.
    ids : str or iterable of str, optional
        Row ids.
    map : str, optional
        Name of the study's map that `topic`, `nodes` and `query` refer to.
    category : Category, optional
        A row or a column of a crosstab or a trend.
    all_of : sequence of SelectionCriteria
        Nested criteria that must all match.
    any_of : sequence of SelectionCriteria
        Nested criteria of which at least one must match. Ignored if empty.
    exclude : SelectionCriteria, optional
        Nested criteria that must not match.
    """

    where: Where = None
    group: str | None = None
    topic: int | Iterable[int] | None = None
    nodes: int | Iterable[int] | None = None
    layer: int | None = None
    query: str | None = None
    syntax: bool = False
    ids: str | Iterable[str] | None = None
    map: str | None = None
    _: KW_ONLY
    category: Category | None = None
    all_of: Sequence[SelectionCriteria] = ()
    any_of: Sequence[SelectionCriteria] = ()
    exclude: SelectionCriteria | None = None

    @property
    def is_empty(self) -> bool:
        """Whether no field restricts the rows. `layer`, `syntax` and `map` only qualify others."""
        optional_fields = (self.group, self.topic, self.nodes, self.query, self.ids, self.exclude)
        has_clauses = bool(self.where or self.category or self.all_of or self.any_of)
        return not has_clauses and all(value is None for value in optional_fields)


def evaluate_criteria(
    criteria: SelectionCriteria, dataset: Dataset, directory: Path, synonyms: Synonyms | None = None
) -> Selection:
    """Select the rows of `dataset` that match `criteria`.

    Parameters
    ----------
    criteria : SelectionCriteria
        Empty criteria match every row.
    dataset : Dataset
        The rows to select from.
    directory : Path
        Directory of the collection or study, which stores the saved groups.
    synonyms : path-like or sequence of str, optional
        A synonym file or its lines, for each `query` without `syntax`.

    Returns
    -------
    Selection
        The matching rows, with the variables that defined them and a description.
    """
    if criteria.is_empty:
        return selection.select_all(dataset)
    return reduce(and_, _evaluate_clauses(criteria, dataset, directory, synonyms))


def _evaluate_clauses(
    criteria: SelectionCriteria, dataset: Dataset, directory: Path, synonyms: Synonyms | None
) -> Iterator[Selection]:
    """Yield one selection per conjunct, in the order in which the description lists them."""
    if criteria.where:
        yield selection.select_by_filter(dataset, criteria.where, criteria.map)
    if criteria.group is not None:
        yield find_group(directory, dataset, criteria.group).selection
    if criteria.topic is not None:
        yield selection.select_by_topics(dataset, criteria.topic, criteria.map)
    if criteria.nodes is not None:
        yield selection.select_by_nodes(dataset, criteria.nodes, criteria.layer, criteria.map)
    if criteria.query is not None:
        yield selection.select_by_query(
            dataset, criteria.query, criteria.map, criteria.syntax, synonyms
        )
    if criteria.ids is not None:
        yield selection.select_by_ids(dataset, criteria.ids)
    if criteria.category is not None:
        yield select_by_category(dataset, *criteria.category, map=criteria.map)
    evaluate = partial(evaluate_criteria, dataset=dataset, directory=directory, synonyms=synonyms)
    yield from map(evaluate, criteria.all_of)
    if criteria.any_of:
        yield reduce(or_, map(evaluate, criteria.any_of))
    if criteria.exclude is not None:
        yield ~evaluate(criteria.exclude)
