"""Routes and schemas for individual rows: a document, or a respondent's answers."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import Field

from textsom.analysis.dataset import Dataset
from textsom.analysis.profile import truncate_text
from textsom.analysis.selection import select_by_ids
from textsom.analysis.text_field import TextField
from textsom.analysis.variables import Variable
from textsom.retrieval.highlighting import MAX_ANALYZED_LENGTH, Highlighter, merge_spans
from textsom.sources.type_conversion import format_cell
from textsom.views.explorer.schemas import BoundedText, Schema, Spans
from textsom.views.explorer.source_provider import ProviderDependency

router = APIRouter(tags=["documents"])

_MAX_TEXT_LENGTH = 100_000
_MAX_SUMMARY_FIELDS = 5


class DocumentRequest(Schema):
    id: BoundedText
    query: BoundedText | None = None
    """Words to highlight in the text."""
    start: int = Field(0, ge=0)
    """An offset, such as a passage's. A long text is truncated and highlighted around it."""


class PassageSchema(Schema):
    title: str
    text: str
    spans: Spans = Field(default=[])
    """The start and end of each of the query's words in `text`, in code points."""
    masked: Spans = Field(default=[])
    """The spans of `text` that do not shape the map, such as signatures, templates and code."""
    cut: bool = False
    """Whether `text` is truncated."""
    offset: int = 0
    """The number of code points omitted before `text`. The spans are relative to `text`."""


class RowSchema(Schema):
    id: str
    texts: dict[str, PassageSchema]
    """By the name of the map. A collection has one, `text`."""
    fields: dict[str, str]
    """Other columns, as text. Empty cells are omitted."""


class DocumentSchema(RowSchema):
    nodes: dict[str, int | None]
    """On each map, the node of the finest layer."""
    topics: dict[str, int | None]
    confidences: dict[str, float]
    """On each text map where the row has a topic, the confidence in it."""


@router.get("/document")
def get_document_by_url(
    provider: ProviderDependency, request: Annotated[DocumentRequest, Query()]
) -> DocumentSchema:
    """Get a row as with POST, for a query that may appear in the URL."""
    return get_document(provider, request)


@router.post("/document")
def get_document(provider: ProviderDependency, request: DocumentRequest) -> DocumentSchema:
    """Get one row with its full text and all columns."""
    dataset, id, query = provider.get_source().dataset, request.id, request.query
    row = int(select_by_ids(dataset, id).rows[0])
    passages = {
        name: _read_highlighted_passage(text_field, row, query or "", request.start)
        for name, text_field in dataset.texts.items()
    }
    text_columns = {
        c
        for name, text_field in dataset.texts.items()
        if passages[name].text
        for c in text_field.columns
    }
    fields = {
        name: _format_cell(dataset, name, row)[:_MAX_TEXT_LENGTH]
        for name in dataset.table.columns
        if name not in text_columns
    }
    return DocumentSchema(
        id=id,
        texts={
            name: passage for name, passage in passages.items() if passage.text or passage.title
        },
        fields={name: text for name, text in fields.items() if text.strip()},
        nodes={
            name: _to_optional_index(row_map.nodes[row]) for name, row_map in dataset.maps.items()
        },
        topics={
            name: _to_optional_index(row_map.topics[row]) for name, row_map in dataset.maps.items()
        },
        confidences={
            name: round(float(field.corpus.require_topics().confidences[field.documents[row]]), 3)
            for name, field in dataset.texts.items()
            if name in dataset.maps and dataset.maps[name].topics[row] >= 0
        },
    )


def summarize_rows(dataset: Dataset, rows: Sequence[int]) -> list[RowSchema]:
    """Summarize `rows` for a list: truncated texts and the first background variables."""
    summaries = []
    for row, fields in zip(rows, summarize_fields(dataset, rows), strict=True):
        row_texts = {name: text_field.read_row(row) for name, text_field in dataset.texts.items()}
        passages = {
            name: PassageSchema(title=truncate_text(title), text=truncate_text(text))
            for name, (title, text) in row_texts.items()
            if title or text
        }
        summaries.append(RowSchema(id=dataset.ids[row], texts=passages, fields=fields))
    return summaries


def summarize_fields(dataset: Dataset, rows: Sequence[int]) -> list[dict[str, str]]:
    """Return the non-empty cells of the first background variables for each of `rows`."""
    names = [n for n, v in dataset.variables.items() if v.role == "background"][
        :_MAX_SUMMARY_FIELDS
    ]
    return [
        {n: text[:80] for n in names if (text := _format_cell(dataset, n, row))} for row in rows
    ]


def _format_cell(dataset: Dataset, name: str, row: int) -> str:
    variable = dataset.get_coded_variable(name)
    if variable is not None and (label := _format_answer(variable, row)):
        return label
    column = dataset.table.get_column(name, default=None)
    return "" if column is None else format_cell(column[int(row)]) or ""


def _format_answer(variable: Variable, row: int) -> str | None:
    """Return the value label of the answer in `row`, whose cell may contain a code."""
    value = variable.values[row]
    if variable.kind == "choices":
        return ", ".join(variable.categories[index] for index in np.flatnonzero(value))
    if variable.kind == "category":
        return variable.categories[value] if value >= 0 else None
    if variable.role == "score":
        return f"{value:.2f}" if np.isfinite(value) else None
    return variable.categories[variable.levels.index(value)] if value in variable.levels else None


def _read_highlighted_passage(
    text_field: TextField, row: int, query: str, focus: int
) -> PassageSchema:
    title, full_text = text_field.read_row(row)
    offset = _find_window_start(focus, _MAX_TEXT_LENGTH, len(full_text))
    text, analyzer = full_text[offset : offset + _MAX_TEXT_LENGTH], text_field.corpus.analyzer
    terms = {word.term: 1.0 for word in analyzer.analyze_words(query) if not word.is_stop_word}
    shift = _find_window_start(focus - offset, MAX_ANALYZED_LENGTH, len(text))
    matches = Highlighter(terms, analyzer).find_matches(text[shift:]) if terms else []
    masked = [
        (max(start - offset, 0), min(end - offset, len(text)))
        for start, end, _ in text_field.read_masked_spans(row)
        if end > offset and start < offset + len(text)
    ]
    return PassageSchema(
        title=title,
        text=text,
        spans=merge_spans(matches, shift),
        masked=masked,
        cut=offset + len(text) < len(full_text),
        offset=offset,
    )


def _find_window_start(focus: int, window_length: int, text_length: int) -> int:
    return max(0, min(focus - window_length // 2, text_length - window_length))


def _to_optional_index(index: int) -> int | None:
    return None if index < 0 else int(index)
