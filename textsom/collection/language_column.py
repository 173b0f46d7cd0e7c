"""The variable `language` of a collection or study that has several languages."""

from collections.abc import Container, Iterable

import numpy as np
lazy import polars as pl

from textsom.collection.snapshot import Snapshot

COLUMN_NAME = "language"


def get_language_column_name(input_columns: Container[str]) -> str:
    """Return `language`, or `detected_language` if an input column has that name."""
    return f"detected_{COLUMN_NAME}" if COLUMN_NAME in input_columns else COLUMN_NAME


def build_language_columns(
    fields: Iterable[tuple[Snapshot, np.ndarray]], input_columns: Container[str]
) -> list[pl.Series]:
    """Return the column of each row's language code, or no column if there is one language.

    Parameters
    ----------
    fields : iterable of (Snapshot, ndarray of shape (row_count,))
        Each text field, with the document number of each row or -1.
    input_columns : container of str
        The names that are taken.

    Returns
    -------
    list of polars.Series
        A row has the language in which it has the most tokens, or null if it has no tokens.
    """
    fields = list(fields)
    codes = list(dict.fromkeys(c for s, _ in fields for c in s.pipeline.language_codes))
    if not any(snapshot.pipeline.other_languages for snapshot, _ in fields):
        return []
    token_counts = np.zeros((len(fields[0][1]), len(codes)), np.int64)
    for snapshot, docs in fields:
        streams = [segment.stream for segment in snapshot.index.segments]
        indices = np.concatenate(
            [np.zeros(len(s), np.uint8) if s.languages is None else s.languages for s in streams]
        )
        lengths = np.concatenate([np.diff(stream.starts) for stream in streams])
        code_indices = np.array([codes.index(code) for code in snapshot.pipeline.language_codes])
        rows = np.flatnonzero(docs >= 0)
        token_counts[rows, code_indices[indices[docs[rows]]]] += lengths[docs[rows]]
    selected = np.where(token_counts.any(axis=1), token_counts.argmax(axis=1), len(codes))
    return [pl.Series(get_language_column_name(input_columns), [*codes, None])[selected]]
