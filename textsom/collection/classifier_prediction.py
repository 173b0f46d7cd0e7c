"""The predictions of stored classifiers: for new texts, for segments, and as dataset columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from textsom.collection.job import Job
from textsom.collection.manifest import ClassifierEntry, SegmentEntry
from textsom.collection.snapshot import Snapshot
from textsom.errors import InputError, format_names
from textsom.index.index import Index
from textsom.kernels.fork_guard import check_fork_safety
from textsom.storage.schema import from_arrays
lazy from textsom.analysis.text_field import TextField
lazy from textsom.analysis.topic_columns import build_confidence_column
lazy from textsom.analysis.variables import Variable
lazy from textsom.classifiers.documents import count_tokens, read_inputs, split_into_blocks
lazy from textsom.classifiers.model import TextClassifier, select_classes
lazy from textsom.collection.map_training import encode_texts
lazy from textsom.preprocessors.documents import prepare_documents
lazy from textsom.sources.columns import resolve_column
lazy from textsom.text.stream import TokenStream


class Predictions(NamedTuple):
    """Predicted labels, encoded as `Variable.values`, and confidences: NaN without a text."""

    values: np.ndarray
    confidences: np.ndarray


@dataclass(frozen=True)
class PredictedColumn:
    """A classifier's predictions for the rows of a dataset."""

    variable: Variable
    labels: pl.Series
    confidences: pl.Series


def find_classifier(snapshot: Snapshot, column: str) -> ClassifierEntry:
    """Return the classifier of `column`, which is resolved as user input."""
    entries = {entry.column: entry for entry in snapshot.manifest.classifiers}
    try:
        return entries[resolve_column(column, [*entries])]
    except InputError:
        hint = f" There are classifiers of {format_names(entries)}." if entries else ""
        raise InputError(
            f"There is no classifier of the column {column!r}. Train one with "
            f"`textsom train DIR --column COLUMN`.{hint}"
        ) from None


def find_classifier_field(text_fields: Mapping[str, TextField], column: str) -> str | None:
    """Return the name of the only text field that has a classifier of `column`, or else None."""
    names = [
        name
        for name, field in text_fields.items()
        if any(entry.column == column for entry in field.corpus.manifest.classifiers)
    ]
    return names[0] if len(names) == 1 else None


def predict_labels(
    snapshot: Snapshot, column: str, texts: list[str], titles: list[str] | None, jobs: int | None
) -> pl.DataFrame:
    """Return the `label` and `confidence` of each text, as `add` would store them."""
    check_fork_safety()
    entry = find_classifier(snapshot, column)
    titles = [""] * len(texts) if titles is None else titles
    if len(titles) != len(texts):
        raise InputError(f"Expected one title per text; got {len(titles):,} for {len(texts):,}.")
    stream = prepare_documents(
        snapshot.preprocessors, snapshot.analyzer, texts, titles, jobs
    ).stream
    vectors = None if snapshot.encoder is None else encode_texts(snapshot, texts, titles, jobs)[1]
    inputs = (
        (stream.take(rows), None if vectors is None else vectors[rows])
        for rows in split_into_blocks(np.diff(stream.starts))
    )
    values, confidences = _classify_blocks(snapshot, entry, inputs, jobs)
    is_blank = [not (text + title).strip() for text, title in zip(texts, titles, strict=True)]
    return pl.DataFrame(
        [
            _build_label_column("label", values, entry),
            build_confidence_column("confidence", confidences, np.array(is_blank, bool)),
        ]
    )


def store_predictions(job: Job, snapshot: Snapshot) -> Snapshot:
    """Write the predictions of the segments that have none: new and merged ones."""
    entries = snapshot.manifest.segments
    if not snapshot.manifest.classifiers:
        return snapshot
    pending = [entry for entry in entries if entry.predictions_file is None]
    results = iter(job.run(write_predictions, pending, snapshot))
    return snapshot.with_segments(e if e.predictions_file else next(results) for e in entries)


def write_predictions(job: Job, entry: SegmentEntry, snapshot: Snapshot) -> SegmentEntry:
    """Build step: write every classifier's predictions for the documents of a segment."""
    index = Index([snapshot.load_segment(entry)])
    arrays: dict[str, np.ndarray] = {}
    segment, token_counts = index.segments[0], count_tokens(index)
    blocks, is_blank = split_into_blocks(token_counts), np.zeros(index.size, bool)
    for doc in np.flatnonzero(token_counts == 0).tolist():
        is_blank[doc] = not (segment.titles[doc] + segment.texts[doc]).strip()
    for position, classifier in enumerate(snapshot.manifest.classifiers):
        inputs = (read_inputs(index, docs) for docs in blocks)
        values, confidences = _classify_blocks(snapshot, classifier, inputs, job.jobs)
        confidences[is_blank] = np.nan
        arrays |= {f"{position}.labels": values, f"{position}.confidences": confidences}
    return replace(entry, predictions_file=job.staging.write_arrays("predictions", arrays))


def load_predicted_columns(
    text_fields: Mapping[str, TextField], input_columns: Iterable[str]
) -> list[PredictedColumn]:
    """Return `COLUMN_predicted` and `COLUMN_confidence` for each classifier of `text_fields`.

    The names start with the text field's if several fields have a classifier of that column. They
    get trailing underscores if `input_columns` has them.
    """
    classifiers = [
        (field_name, field, position, entry)
        for field_name, field in text_fields.items()
        for position, entry in enumerate(field.corpus.manifest.classifiers)
    ]
    columns, used_names, results = [c[-1].column for c in classifiers], {*input_columns}, []
    for field_name, field, position, entry in classifiers:
        prefix = f"{field_name}_" * (columns.count(entry.column) > 1) + entry.column
        names = [f"{prefix}_predicted", f"{prefix}_confidence"]
        while not used_names.isdisjoint(names):
            names = [f"{name}_" for name in names]
        used_names.update(names)
        values, confidences = _read_predictions(field.corpus, position, field.documents)
        variable = Variable(
            names[0],
            "choices" if entry.is_multi_label else "category",
            values,
            entry.classes,
            derived_from=(*field.columns, entry.column),
        )
        labels = _build_label_column(names[0], values, entry)
        confidence_column = build_confidence_column(names[1], confidences, np.isnan(confidences))
        results.append(PredictedColumn(variable, labels, confidence_column))
    return results


def list_series(columns: Iterable[PredictedColumn]) -> list[pl.Series]:
    """Return the table columns of `columns`."""
    return [series for column in columns for series in (column.labels, column.confidences)]


def _classify_blocks(
    snapshot: Snapshot,
    entry: ClassifierEntry,
    blocks: Iterable[tuple[TokenStream, np.ndarray | None]],
    jobs: int | None,
) -> Predictions:
    classifier = from_arrays(TextClassifier, snapshot.files.read_arrays(entry.model_file))
    parts = []
    for stream, vectors in blocks:
        probabilities = classifier.predict_probabilities(stream, vectors, jobs)
        values, confidences = select_classes(probabilities, entry.is_multi_label)
        if not entry.is_multi_label:
            values = np.where(values.any(axis=1), values.argmax(axis=1), -1).astype(np.int32)
        parts.append((values, confidences.round(3).astype(np.float32)))
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


def _read_predictions(snapshot: Snapshot, position: int, docs: np.ndarray) -> Predictions:
    """Return the stored predictions of the classifier at `position`; `docs` may contain -1."""
    file_names = [entry.predictions_file for entry in snapshot.manifest.segments]
    files = [snapshot.files.read_arrays(name) for name in file_names if name is not None]
    assert len(files) == len(file_names), "a commit omitted `store_predictions`"
    values = np.concatenate([arrays[f"{position}.labels"] for arrays in files])[docs]
    confidences = np.concatenate([arrays[f"{position}.confidences"] for arrays in files])[docs]
    values[docs < 0], confidences[docs < 0] = False if values.ndim == 2 else -1, np.nan
    return Predictions(values, confidences)


def _build_label_column(name: str, values: np.ndarray, entry: ClassifierEntry) -> pl.Series:
    if not entry.is_multi_label:
        return pl.Series(name, [*entry.classes, None], pl.String)[values]
    lists = [[entry.classes[i] for i in np.flatnonzero(row)] or None for row in values]
    return pl.Series(name, lists, pl.List(pl.String))
