"""Routes for selections: their distribution on maps, rows, profiles, exports and groups."""

from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, Response
from pydantic import Field

from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.notes import get_collected_notes
from textsom.analysis.profile import resolve_sides
from textsom.views.explorer.documents import RowSchema, summarize_rows
from textsom.views.explorer.schemas import (
    BoundedText,
    CriteriaSchema,
    Schema,
    SchemaWithNotes,
    create_download,
    to_json_numbers,
)
from textsom.views.explorer.source_provider import (
    ProviderDependency,
    cache_per_object,
    run_in_worker_thread,
)
lazy from textsom.views.exports import serialize_table

router = APIRouter(tags=["selections"])


class SelectionRequest(Schema):
    selection: CriteriaSchema


class RowsRequest(SelectionRequest):
    offset: int = Field(0, ge=0)
    k: int = Field(20, ge=1, le=1000)


class DistributionRequest(SelectionRequest):
    against: CriteriaSchema | None = None
    """If set, both sides are returned, with shared rows assigned as in a profile."""


class ProfileRequest(SelectionRequest):
    against: CriteriaSchema | None = None
    """Defaults to the complement of `selection`."""


class ExportRequest(SelectionRequest):
    format: Literal["csv", "xlsx", "jsonl", "parquet"] = "csv"


class SaveGroupRequest(SelectionRequest):
    name: BoundedText
    overwrite: bool = False


class RenameGroupRequest(Schema):
    name: BoundedText
    new_name: BoundedText


class MapDistributionSchema(Schema):
    nodes: list[int]
    """The nodes of the finest layer that contain selected rows."""
    counts: list[int]
    weights: list[float | None] | None
    topics: list[float]
    """Each topic's weighted proportion of the selected rows that have a node."""


class SelectionSchema(SchemaWithNotes):
    description: str
    n: int
    share: float
    """Weighted proportion of all rows."""
    maps: dict[str, MapDistributionSchema]
    against: SelectionSchema | None = None


class RowsSchema(SchemaWithNotes):
    total: int
    rows: list[RowSchema]


class GroupSchema(Schema):
    name: str
    size: int
    definition: str
    proposed: bool
    """True if the survey analysis proposed the group."""
    topic: bool = False
    """True if the group is a named topic, whose rows follow the data."""
    missing: int
    """The number of members that are not in the dataset."""


class SavedGroupSchema(GroupSchema, SchemaWithNotes):
    pass


@router.post("/select")
@run_in_worker_thread
def evaluate_selection(
    provider: ProviderDependency, request: DistributionRequest
) -> SelectionSchema:
    """Get a selection's size and its distribution on every map."""
    source = provider.get_source()
    dataset, selection = source.dataset, request.selection.to_selection(source, provider.synonyms)
    if request.against is None:
        return _summarize_selection(dataset, selection.description, selection.mask)
    against = request.against.to_selection(source, provider.synonyms)
    inside, outside, _ = resolve_sides(dataset, selection, against)
    summary = _summarize_selection(dataset, selection.description, inside)
    summary.against = _summarize_selection(dataset, against.description, outside)
    return summary


@router.post("/rows")
def list_rows(provider: ProviderDependency, request: RowsRequest) -> RowsSchema:
    """List a page of selected rows in a fixed random order, duplicates and empty texts last."""
    source = provider.get_source()
    order = _compute_row_order(source.dataset)
    selected_rows = order[request.selection.to_selection(source, provider.synonyms).mask[order]]
    page = selected_rows[request.offset :][: request.k].tolist()
    return RowsSchema(total=len(selected_rows), rows=summarize_rows(source.dataset, page))


@router.post("/profile")
def get_profile(provider: ProviderDependency, request: ProfileRequest) -> dict[str, Any]:
    """Compare a selection with its complement or another selection, as `textsom profile` does."""
    source = provider.get_source()
    against = (
        None if request.against is None else request.against.to_selection(source, provider.synonyms)
    )
    profile = source.profile(
        request.selection.to_selection(source, provider.synonyms), against, keywords=12
    )
    return profile | {"notes": [*get_collected_notes(), *profile["notes"]]}


@router.post("/export", response_class=Response)
def export_selection(provider: ProviderDependency, request: ExportRequest) -> Response:
    """Download the selected rows, with the columns of `textsom export`."""
    source = provider.get_source()
    ids = source.dataset.ids.take(
        request.selection.to_selection(source, provider.synonyms).rows
    ).to_series()
    table = source.table(typed=False)
    content = serialize_table(table.filter(table["id"].is_in(ids.implode())), request.format)
    return create_download(content, f"selection.{request.format}")


@router.get("/groups")
def list_groups(provider: ProviderDependency) -> list[GroupSchema]:
    """List the proposed and the saved groups."""
    return [GroupSchema(**group.to_json()) for group in provider.get_source().groups()]


@router.post("/groups")
def save_group(provider: ProviderDependency, request: SaveGroupRequest) -> SavedGroupSchema:
    """Save a selection as a named group."""
    source = provider.copy_source()
    group = source.group(
        request.name,
        request.selection.to_selection(source, provider.synonyms),
        overwrite=request.overwrite,
    )
    return SavedGroupSchema(**group.to_json())


@router.patch("/groups")
def rename_group(provider: ProviderDependency, request: RenameGroupRequest) -> GroupSchema:
    """Rename a saved group or a named topic."""
    source = provider.copy_source()
    source.rename_group(request.name, request.new_name)
    return GroupSchema(**source.group(request.new_name).to_json())


@router.delete("/groups", status_code=204)
def delete_group(provider: ProviderDependency, name: str) -> None:
    """Delete a saved group. Its rows are unaffected."""
    provider.copy_source().delete_group(name)


def _summarize_selection(dataset: Dataset, description: str, mask: np.ndarray) -> SelectionSchema:
    rows = np.flatnonzero(mask)
    return SelectionSchema(
        description=description,
        n=len(rows),
        share=dataset.row_weights[rows].sum() / max(1, len(dataset)),
        maps={
            name: _compute_distribution(dataset, target_map, rows)
            for name, target_map in dataset.maps.items()
        },
    )


def _compute_distribution(
    dataset: Dataset, target_map: Map, rows: np.ndarray
) -> MapDistributionSchema:
    node_bins = target_map.nodes[rows] + 1
    counts = np.bincount(node_bins)[1:]
    nodes = np.flatnonzero(counts)
    weights = None if dataset.weights is None else dataset.row_weights[rows]
    topics = np.bincount(target_map.topics[rows] + 1, weights, len(target_map.topic_labels) + 1)[1:]
    return MapDistributionSchema(
        nodes=nodes.tolist(),
        counts=counts[nodes].tolist(),
        weights=None
        if weights is None
        else to_json_numbers(np.bincount(node_bins, weights)[1:][nodes], 6),
        topics=(topics / (topics.sum() or 1)).round(4).tolist(),
    )


@cache_per_object
def _compute_row_order(dataset: Dataset) -> np.ndarray:
    """Sort rows by id hash within three tiers: distinct texts, duplicates, empty texts."""
    order = np.argsort(dataset.row_hashes)
    is_redundant = np.ones(len(order), bool)
    for text_field in dataset.texts.values():
        keys = np.append(text_field.index.keys, np.uint64(0))[text_field.documents[order]]
        first_occurrences = np.unique(keys, return_index=True)[1]
        is_redundant[first_occurrences[text_field.has_terms[order[first_occurrences]]]] = False
    has_terms = np.logical_or.reduce(
        [t.has_terms[order] for t in dataset.texts.values()] or [is_redundant]
    )
    return order[np.lexsort((is_redundant, ~has_terms))]
