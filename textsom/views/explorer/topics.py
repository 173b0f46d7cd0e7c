"""Routes that list and edit topics, and predict the topics of new texts."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

from textsom.views.explorer.schemas import BoundedText, MapName, Schema
from textsom.views.explorer.selections import GroupSchema
from textsom.views.explorer.source_provider import (
    ProviderDependency,
    SourceProvider,
    check_map_revision,
)
lazy from textsom.collection.topic_api import TopicCorpus

router = APIRouter(tags=["topics"])

_MAX_TOPICS = 1_000
_MAX_TEXTS = 10_000


class TopicEditRequest(Schema):
    map: BoundedText | None = None
    revision: BoundedText | None = None
    """The map's `revision` in `/api/info`. If the map has changed since, the status is 409."""


class RenameTopicRequest(TopicEditRequest):
    topic: int
    name: BoundedText


class MergeTopicsRequest(TopicEditRequest):
    topics: list[int] = Field(max_length=_MAX_TOPICS)


class SplitTopicRequest(TopicEditRequest):
    topic: int
    count: int | None = None


class HideTopicRequest(TopicEditRequest):
    topic: int
    undo: bool = False


class SaveTopicsRequest(TopicEditRequest):
    count: int


class EditResultSchema(Schema):
    topics: list[int]
    """The ids of the topics that the edit produced."""


class UndoResultSchema(Schema):
    undone: str
    """A description of the reverted edit."""


class PredictRequest(Schema):
    texts: list[BoundedText | None] = Field(max_length=_MAX_TEXTS)
    column: BoundedText | None = None
    """Predict this column, which must have a classifier, instead of the topic."""
    titles: list[BoundedText | None] | None = Field(None, max_length=_MAX_TEXTS)
    map: BoundedText | None = None


class PredictionSchema(Schema):
    topic: int | None
    topic_name: str | None
    confidence: float | None


class LabelSchema(Schema):
    label: str | list[str] | None
    confidence: float | None


@router.get("/topics")
def list_topics(
    provider: ProviderDependency,
    map: MapName = None,
    count: Annotated[int | None, Query(ge=1, le=_MAX_TOPICS)] = None,
    tree: bool = False,
) -> list[dict[str, Any]]:
    """List the topics, or preview a cut into `count` topics, as `textsom topics --json` does."""
    return [asdict(topic) for topic in provider.get_source().topics(count, tree=tree, map=map)]


@router.post("/topics")
def rename_topic(provider: ProviderDependency, request: RenameTopicRequest) -> GroupSchema:
    """Name a topic. The name also works as a group."""
    source = _open_for_edit(provider, request)
    return GroupSchema(
        **source.rename_topic(request.topic, request.name, map=request.map).to_json()
    )


@router.post("/topics/merge")
def merge_topics(provider: ProviderDependency, request: MergeTopicsRequest) -> EditResultSchema:
    """Merge topics. The result keeps the first id."""
    source = _open_for_edit(provider, request)
    return EditResultSchema(topics=[source.merge_topics(request.topics, map=request.map)])


@router.post("/topics/split")
def split_topic(provider: ProviderDependency, request: SplitTopicRequest) -> EditResultSchema:
    """Split a topic, which becomes the parent of the parts."""
    source = _open_for_edit(provider, request)
    return EditResultSchema(
        topics=source.split_topic(request.topic, request.count, map=request.map)
    )


@router.post("/topics/hide")
def hide_topic(provider: ProviderDependency, request: HideTopicRequest) -> EditResultSchema:
    """Hide a topic, or with `undo`, show it again."""
    _open_for_edit(provider, request).hide_topic(request.topic, undo=request.undo, map=request.map)
    return EditResultSchema(topics=[request.topic])


@router.post("/topics/save")
def save_topics(provider: ProviderDependency, request: SaveTopicsRequest) -> EditResultSchema:
    """Replace the stored topics with a cut of the map into `count` topics."""
    source = _open_for_edit(provider, request)
    source.save_topics(request.count, map=request.map)
    return EditResultSchema(topics=source.dataset.get_map(request.map).topic_tree.leaves)


@router.post("/topics/undo")
def undo_topic_edit(provider: ProviderDependency, request: TopicEditRequest) -> UndoResultSchema:
    """Revert the last topic edit."""
    source = _open_for_edit(provider, request)
    return UndoResultSchema(undone=source.undo_topic_edit(map=request.map))


@router.post("/predict")
def predict_topics(
    provider: ProviderDependency, request: PredictRequest
) -> list[PredictionSchema | LabelSchema]:
    """Predict the topic or the `column` of each text, with a confidence. Nothing is added."""
    table = provider.get_source().predict(
        request.texts, column=request.column, titles=request.titles, map=request.map
    )
    schema = PredictionSchema if request.column is None else LabelSchema
    return [schema(**row) for row in table.iter_rows(named=True)]


def _open_for_edit(provider: SourceProvider, request: TopicEditRequest) -> TopicCorpus:
    source = provider.copy_source()
    check_map_revision(source.dataset.get_map(request.map), request.revision)
    return source
