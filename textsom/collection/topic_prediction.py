"""Predicting the topics of new texts, and the table columns that describe rows' topics."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from textsom.analysis.dataset import Map
from textsom.analysis.topic_columns import build_confidence_column, build_name_column
from textsom.collection.map_training import encode_texts
from textsom.collection.snapshot import Snapshot
from textsom.errors import InputError
from textsom.kernels.fork_guard import check_fork_safety


def predict_topics(
    snapshot: Snapshot,
    text_map: Map,
    texts: list[str],
    titles: list[str] | None,
    jobs: int | None,
) -> pl.DataFrame:
    """Return the `topic`, `topic_name` and `confidence` of each text, as `add` would store them."""
    check_fork_safety()
    stored = snapshot.require_topics()
    batch, vectors = encode_texts(snapshot, texts, titles, jobs)
    known_topics = np.append(stored.doc_topics, -1)[
        stored.find_copies(batch.stream.hash_documents())
    ]
    topics, confidences = stored.classifier.predict_topics(vectors, batch.stream, known_topics)
    fields = zip(texts, titles or [""] * len(texts), strict=True)
    is_missing = np.array([not (text + title).strip() for text, title in fields], bool)
    is_null = is_missing | ((topics >= 0) & ~np.isin(topics, text_map.topic_tree.visible_leaves))
    topics[is_null] = -1
    return pl.DataFrame(
        [
            pl.Series("topic", topics, pl.Int32).replace(-1, None),
            build_name_column("topic_name", topics, text_map.display_names),
            build_confidence_column("confidence", confidences, is_null),
        ]
    )


def normalize_texts(values: str | Iterable[str | None] | None, parameter: str) -> list[str]:
    """Convert a text, a list or a series to a list in which a missing value is an empty string."""
    if values is None or isinstance(values, str):
        return [values or ""]
    if (
        hasattr(values, "columns")
        or isinstance(values, Mapping | bytes)
        or not isinstance(values, Iterable)
    ):
        raise InputError(
            f"`{parameter}` must be a string, or a list or column of strings; got "
            f"{type(values).__name__}."
        )
    if hasattr(values, "fillna"):  # a pandas series, whose missing values have several types
        series: Any = values
        values = series.astype(object).where(series.notna(), None)
    return ["" if value is None or value != value else str(value) for value in values]
