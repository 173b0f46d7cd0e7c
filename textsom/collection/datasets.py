"""Adapters from a `Snapshot` to the `Dataset` model that analyses and views read."""

from collections.abc import Sequence
from functools import cache

import numpy as np
lazy import polars as pl

from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.text_field import TextField
from textsom.analysis.variables import Variable, infer_variables
from textsom.collection.classifier_prediction import (
    PredictedColumn,
    list_series,
    load_predicted_columns,
)
from textsom.collection.language_column import build_language_columns
from textsom.collection.migration import attach_topic_names
from textsom.collection.snapshot import Snapshot
from textsom.sources.columns import resolve_column
lazy from textsom.retrieval.synonyms import Synonyms

MAP_NAME = "text"
"""The name of a collection's only map and text field."""


def build_dataset(snapshot: Snapshot) -> Dataset:
    """Return a dataset whose rows are the live documents, in index order."""
    docs, columns = snapshot.index.live_docs, snapshot.manifest.reader.columns
    source_columns = [*columns.text, *filter(None, [columns.title])]
    metadata_columns = [name for name in snapshot.column_names if name not in columns.text]
    document_map = build_text_map(MAP_NAME, snapshot, docs, source_columns)
    texts = {MAP_NAME: build_text_field(snapshot, docs, source_columns)}

    @cache
    def load_predictions() -> list[PredictedColumn]:
        return load_predicted_columns(texts, snapshot.column_names)

    @cache
    def load_derived_columns() -> list[pl.Series]:
        languages = build_language_columns([(snapshot, docs)], snapshot.column_names)
        return [*languages, *list_series(load_predictions())]

    def load_variables() -> list[Variable]:
        skipped = [columns.id, columns.title, *(s.name for s in list_series(load_predictions()))]
        return [*infer_variables(dataset.table, skipped), *(c.variable for c in load_predictions())]

    def load_table() -> pl.DataFrame:
        return pl.DataFrame([*snapshot.read_rows(docs, metadata_columns), *load_derived_columns()])

    def load_cells(rows: np.ndarray, names: Sequence[str]) -> pl.DataFrame:
        derived = {column.name: column[rows] for column in load_derived_columns()}
        resolved_names = dict.fromkeys(
            resolve_column(name, [*snapshot.column_names, *derived]) for name in names
        )
        table = snapshot.read_rows(docs[rows], [n for n in resolved_names if n not in derived])
        return pl.DataFrame([derived[n] if n in derived else table[n] for n in resolved_names])

    dataset = Dataset(
        name=snapshot.files.directory.name,
        kind="collection",
        ids=snapshot.index.get_ids(docs),
        load_table=load_table,
        load_cells=load_cells,
        load_variables=load_variables,
        maps={} if document_map is None else {MAP_NAME: document_map},
        texts=texts,
    )
    return attach_topic_names(dataset, snapshot.files)


def build_text_map(
    name: str, snapshot: Snapshot, docs: np.ndarray, columns: Sequence[str], title: str = ""
) -> Map | None:
    """Adapt the snapshot's document map to a dataset's rows.

    Parameters
    ----------
    name : str
        The map's name in the dataset.
    snapshot : Snapshot
    docs : ndarray of shape (row_count,)
        Each row's document number, or -1.
    columns : sequence of str
        The input columns that the map was trained on.
    title : str, default ""
        The wording of the survey question.

    Returns
    -------
    Map or None
        None if the snapshot has no map.
    """
    document_map, labels = snapshot.document_map, snapshot.labels
    if document_map is None or labels is None:
        return None
    topics = snapshot.require_topics()
    return Map(
        name=name,
        kind="text",
        tree=document_map.tree,
        layer=document_map.layer,
        nodes=np.append(snapshot.index.nodes, np.int32(-1))[docs],
        node_topics=topics.node_topics,
        row_topics=np.append(topics.doc_topics, np.int32(-1))[docs],
        topic_tree=topics.tree,
        topic_labels=labels.topics,
        node_labels=labels.get_layer_keywords,
        trained_on=tuple(columns),
        title=title,
        choice=document_map.layer_choice,
        load_confidences=lambda: topics.confidences[docs],
    )


def build_text_field(
    snapshot: Snapshot, docs: np.ndarray, columns: Sequence[str], count_duplicates: bool = False
) -> TextField:
    """Adapt the snapshot's index to a dataset's rows; `docs` is each row's document, or -1.

    With `count_duplicates`, identical texts count separately in keyword statistics.
    """

    def match_query(query: str, syntax: bool, synonyms: Synonyms | None) -> np.ndarray:
        return snapshot.searcher.match_documents(query, syntax=syntax, synonyms=synonyms)

    return TextField(snapshot, docs, tuple(columns), match_query, count_duplicates)
