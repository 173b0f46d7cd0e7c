"""Precomputed document vectors: a column of lists, an array, or a .npy file."""

import os
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry
from textsom.errors import InputError
from textsom.kernels.string_arrays import compute_row_starts, hash_rows
from textsom.sources.columns import resolve_column

type VectorSource = str | os.PathLike[str] | ArrayLike | None
"""A column name, the path of a .npy file, an array with one row per input row, or None."""


def is_column_name(vectors: VectorSource) -> TypeGuard[str]:
    return isinstance(vectors, str) and not vectors.lower().endswith(".npy")


def parse_vector_column(rows: pl.DataFrame, name: str) -> np.ndarray:
    """Parse a column of lists or JSON arrays. An empty cell gives zeros, and so no map node."""
    column = rows[resolve_column(name, rows.columns)]
    try:
        if column.dtype == pl.String:
            column = column.replace("", None).str.json_decode(pl.List(pl.Float64))
        if not column.dtype.is_nested():
            raise TypeError
        lists = column.cast(pl.List(pl.Float32))
        [dimensions] = lists.list.len().drop_nulls().unique()
        return lists.fill_null([0.0] * dimensions).list.to_array(dimensions).to_numpy()
    except pl.exceptions.PolarsError, TypeError, ValueError:
        raise InputError(
            f"The column {name!r} must contain numeric lists of equal length, such as [0.1, 0.2]."
        ) from None


def attach_vectors(
    job: Job, entries: Sequence[SegmentEntry], row_counts: Sequence[int], vectors: VectorSource
) -> list[SegmentEntry]:
    """Split an array with one row per input row among `entries`, and write each slice."""
    try:
        if isinstance(vectors, str | os.PathLike):
            vectors = np.load(vectors, mmap_mode="r")
        vectors = np.asarray(vectors)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read the vectors as an array: {error}") from error
    starts = compute_row_starts(row_counts)
    if vectors.ndim != 2 or len(vectors) != starts[-1] or vectors.dtype.kind not in "biuf":
        raise InputError(
            f"The vectors must be a numeric 2-D array with one row per input row ({starts[-1]:,}); "
            f"got shape {vectors.shape} and dtype {vectors.dtype}."
        )
    return [
        entry.with_files(
            input_vectors=write_vectors(job, vectors[start : start + row_count], start)
        )
        for entry, start, row_count in zip(entries, starts, row_counts, strict=False)
    ]


def write_vectors(job: Job, vectors: np.ndarray, row_offset: int = 0) -> str:
    """Write `vectors` with a hash of each row. `row_offset` numbers rows in error messages."""
    vectors = np.require(vectors, np.float32, ["C", "W"])
    if len(invalid_indices := np.argwhere(~np.isfinite(vectors))):
        row, column = invalid_indices[0]
        raise InputError(
            f"The vector of row {row_offset + row + 1:,} has the value {vectors[row, column]} in "
            f"dimension {column + 1}. Use finite values, or zeros for a row that has no vector."
        )
    row_hashes = np.empty(len(vectors), np.uint64)
    starts = np.arange(len(vectors) + 1) * vectors.strides[0]
    hash_rows(starts, vectors.reshape(-1).view(np.uint8), row_hashes)
    return job.staging.write_arrays("given", {"given": vectors, "given_keys": row_hashes})
