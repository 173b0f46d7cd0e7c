"""Request and response schemas that several API routers share."""

from typing import Annotated

import numpy as np
from fastapi import Query, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from textsom.analysis.categories import Interval
from textsom.analysis.criteria import Category, SelectionCriteria, evaluate_criteria
from textsom.analysis.dataset import Dataset
from textsom.analysis.notes import get_collected_notes
from textsom.analysis.selection import Selection
from textsom.errors import LimitError
from textsom.views.explorer.source_provider import check_map_revision
lazy from textsom.collection.facade import Collection
lazy from textsom.retrieval.synonyms import Synonyms
lazy from textsom.survey.study import Study

MAX_CLAUSES = 200

BoundedText = Annotated[str, StringConstraints(max_length=1_000_000)]
"""With any string constraint, pydantic also rejects lone surrogates."""
BoundedTextList = Annotated[list[BoundedText], Field(max_length=MAX_CLAUSES)]
"""Bounded, because each element may cost a pass over all rows."""
Spans = list[tuple[int, int]]
MapName = Annotated[str | None, Query(description="A study's map. The main one by default.")]
Layer = Annotated[int | None, Query(description="Layer l has 2^l x 2^l nodes, row by row.")]


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class SchemaWithNotes(Schema):
    notes: list[str] = Field(default_factory=get_collected_notes)
    """Remarks on the request, such as a filter value that no row has."""


class ErrorSchema(Schema):
    detail: str
    """What failed, and how to fix it."""


class CategorySchema(Schema):
    variable: BoundedText
    value: BoundedText
    """The `value` or `by` of a cell of a crosstab or a trend."""
    interval: Interval | None = None
    """The interval of a trend whose date is `variable`."""


class CriteriaSchema(Schema):
    """Selection criteria: the conjunction of all fields that are set. Empty matches all rows."""

    where: BoundedTextList = []
    """Filters, such as `status=solved` or `opened>=2024-03`."""
    group: BoundedText | None = None
    topics: list[int] | None = None
    nodes: list[int] | None = None
    layer: int | None = None
    """The layer of `nodes`. The finest by default."""
    query: BoundedText | None = None
    """Matches rows whose text contains any of these words."""
    syntax: bool = False
    """Parse `query` as query syntax: AND, OR, NOT and phrases."""
    ids: list[BoundedText] | None = None
    category: CategorySchema | None = None
    map: BoundedText | None = None
    """A study's map for `topics`, `nodes` and `query`."""
    revision: BoundedText | None = None
    """The map's `revision` in `/api/info`. If the map has changed since, the status is 409."""
    all_: list[CriteriaSchema] = Field([], alias="all")
    any_: list[CriteriaSchema] = Field([], alias="any")
    not_: CriteriaSchema | None = Field(None, alias="not")

    def to_selection(self, source: Collection | Study, synonyms: Synonyms | None) -> Selection:
        """Evaluate the criteria with the server's `synonyms`; at most `MAX_CLAUSES` clauses."""
        if (clause_count := self._count_clauses()) > MAX_CLAUSES:
            raise LimitError(
                f"A selection may have {MAX_CLAUSES} clauses, not {clause_count:,}. "
                "Save some of them as a group."
            )
        self._check_revisions(source.dataset)
        return evaluate_criteria(self._to_criteria(), source.dataset, source.directory, synonyms)

    def _to_criteria(self) -> SelectionCriteria:
        return SelectionCriteria(
            where=self.where,
            group=self.group,
            topic=self.topics,
            nodes=self.nodes,
            layer=self.layer,
            query=self.query,
            syntax=self.syntax,
            ids=self.ids,
            map=self.map,
            category=None if self.category is None else Category(**self.category.model_dump()),
            all_of=[clause._to_criteria() for clause in self.all_],
            any_of=[clause._to_criteria() for clause in self.any_],
            exclude=None if self.not_ is None else self.not_._to_criteria(),
        )

    def _list_children(self) -> list[CriteriaSchema]:
        return [*self.all_, *self.any_, *([] if self.not_ is None else [self.not_])]

    def _count_clauses(self) -> int:
        children = self._list_children()
        return max(1, len(self.where)) + sum(child._count_clauses() for child in children)

    def _check_revisions(self, dataset: Dataset) -> None:
        if self.revision is not None:
            check_map_revision(dataset.get_map(self.map), self.revision)
        for child in self._list_children():
            child._check_revisions(dataset)


def create_download(content: bytes, file_name: str) -> Response:
    """Return a response that browsers save as `file_name`, which must not come from a user."""
    headers = {"content-disposition": f'attachment; filename="{file_name}"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


def to_json_numbers(values: np.ndarray, digits: int = 4) -> list[float | None]:
    """Round `values` to `digits` significant digits of their range; NaN becomes None."""
    is_finite = np.isfinite(values)
    value_range = np.ptp(values[is_finite]) if is_finite.any() else 0
    decimals = digits - int(np.floor(np.log10(value_range))) - 1 if value_range > 1e-12 else 12
    return np.where(is_finite, np.round(values.astype(float), decimals), np.array(None)).tolist()
