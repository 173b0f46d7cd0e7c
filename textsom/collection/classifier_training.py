"""Training, retraining and removing the classifiers of a snapshot."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from textsom.collection.classifier_prediction import find_classifier, store_predictions
from textsom.collection.job import Job
from textsom.collection.manifest import ClassifierEntry
from textsom.collection.snapshot import Snapshot
from textsom.errors import InputError, format_names
from textsom.sources.columns import resolve_column
from textsom.storage.schema import to_arrays
lazy from textsom.analysis.agreement import build_indicators, list_classes, read_labels
lazy from textsom.classifiers.documents import count_tokens, fit_to_documents, sort_by_id_hash
lazy from textsom.classifiers.evaluation import AgreementScores, compute_agreement_scores
lazy from textsom.classifiers.model import TRAINING, select_classes

log = logging.getLogger(__name__)

_MIN_CLASS_SIZE = 5
"""A smaller class is missing from a fold of the cross-validation."""

type ClassifierUpdate[R] = Callable[[Job, Snapshot, LabelSource], tuple[Snapshot, R]]
"""Returns the snapshot to commit, and a result for the caller."""


@dataclass(frozen=True)
class LabelSource:
    """The table that has the labels of a snapshot's documents.

    Attributes
    ----------
    table : polars.DataFrame
    docs : ndarray of shape (row_count,)
        Each row's document, or -1.
    text_columns : sequence of str
        The columns that are the classifier's input. `table` need not have them.
    """

    table: pl.DataFrame
    docs: np.ndarray
    text_columns: Sequence[str]

    @classmethod
    def from_collection(cls, snapshot: Snapshot) -> LabelSource:
        docs, roles = snapshot.index.live_docs, snapshot.manifest.reader.columns
        text_columns = [*roles.text, *filter(None, [roles.title])]
        columns = [name for name in snapshot.column_names if name not in text_columns]
        return cls(snapshot.read_rows(docs, columns), docs, text_columns)


def train_classifier(
    job: Job, snapshot: Snapshot, source: LabelSource, column: str
) -> tuple[Snapshot, AgreementScores]:
    """Add or replace the classifier of `column`; also return its cross-validated scores."""
    entry, scores = _fit_column(job, snapshot, source, column)
    if rare_classes := [n for n, s in scores["classes"].items() if s["examples"] < _MIN_CLASS_SIZE]:
        log.warning(
            "Fewer than %s rows have %s. Label more of them, or check their spelling.",
            _MIN_CLASS_SIZE,
            format_names(rare_classes),
        )
    others = [other for other in snapshot.manifest.classifiers if other.column != entry.column]
    return _replace_classifiers(job, snapshot, [*others, entry]), scores


def remove_classifier(job: Job, snapshot: Snapshot, column: str) -> Snapshot:
    """Delete the classifier of `column`, and its predictions."""
    entry = find_classifier(snapshot, column)
    others = [other for other in snapshot.manifest.classifiers if other != entry]
    return _replace_classifiers(job, snapshot, others)


def retrain_classifiers(
    job: Job,
    snapshot: Snapshot,
    previous: Iterable[ClassifierEntry] | None = None,
    source: LabelSource | None = None,
) -> Snapshot:
    """Train the classifiers afresh, after a change of the terms or the vectors, or a purge.

    A classifier whose column can no longer be learned is dropped with a warning.

    Parameters
    ----------
    job : Job
    snapshot : Snapshot
    previous : iterable of ClassifierEntry, optional
        The classifiers to train. By default, those of `snapshot`.
    source : LabelSource, optional
        By default, the rows of `snapshot`.

    Returns
    -------
    Snapshot
    """
    columns = [e.column for e in (snapshot.manifest.classifiers if previous is None else previous)]
    if not columns:
        return snapshot
    source, entries = source or LabelSource.from_collection(snapshot), []
    for column in columns:
        try:
            with job.track_progress(f"Retraining the classifier of {column!r}"):
                entries.append(_fit_column(job, snapshot, source, column)[0])
        except InputError as error:
            log.warning("The classifier of %r was removed. %s", column, error)
    return _replace_classifiers(job, snapshot, entries)


def _replace_classifiers(job: Job, snapshot: Snapshot, entries: list[ClassifierEntry]) -> Snapshot:
    segments = tuple(replace(e, predictions_file=None) for e in snapshot.manifest.segments)
    return store_predictions(job, snapshot.copy_with(classifiers=tuple(entries), segments=segments))


def _fit_column(
    job: Job, snapshot: Snapshot, source: LabelSource, column: str
) -> tuple[ClassifierEntry, AgreementScores]:
    column = resolve_column(column, [*dict.fromkeys([*source.table.columns, *source.text_columns])])
    if column in source.text_columns:
        raise InputError(
            f"The column {column!r} is part of the text that a classifier reads. Choose a column "
            "of labels."
        )
    docs, targets, classes = _read_examples(snapshot, source, column)
    is_multi_label = bool(targets.sum(axis=1).max() > 1)
    classifier, rows, probabilities = fit_to_documents(
        snapshot.index, docs, targets, is_multi_label, job.jobs
    )
    predicted = select_classes(probabilities, is_multi_label)[0]
    scores = compute_agreement_scores(targets[rows], predicted, classes, targets)
    model_file = job.staging.write_arrays("predictor", to_arrays(classifier))
    return ClassifierEntry(column, tuple(classes), is_multi_label, model_file), scores


def _read_examples(
    snapshot: Snapshot, source: LabelSource, column: str
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return a sample of the labelled documents, their indicator matrix, and the class names."""
    index, pairs = snapshot.index, read_labels(source.table, column)
    has_tokens = np.append(count_tokens(index) > 0, False)
    rows = np.unique(pairs["row"].to_numpy())
    rows = rows[has_tokens[source.docs[rows]]]
    rows = rows[sort_by_id_hash(index, source.docs[rows])]
    if len(rows) > TRAINING.max_labeled_count:
        log.info("Learning from a sample of %s labelled rows", f"{TRAINING.max_labeled_count:,}")
        rows = rows[: TRAINING.max_labeled_count]
    pairs = pairs.filter(np.isin(pairs["row"].to_numpy(), rows))
    classes = list_classes(pairs["label"], column)
    if not classes:
        raise InputError(f"No row has both a text and a value in the column {column!r}.")
    if len(classes) == 1:
        raise InputError(
            f"Every labelled row has the value {classes[0]!r} in the column {column!r}. An empty "
            "cell is unlabelled, so give some rows of another class a value too."
        )
    if len(classes) == len(pairs):
        raise InputError(
            f"No value of the column {column!r} occurs twice, so a classifier cannot be "
            "validated. Choose a categorical column, or label more rows."
        )
    return source.docs[rows], build_indicators(pairs, rows, classes), classes
