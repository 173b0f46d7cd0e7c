"""The row store: each segment's input columns as a Parquet file, and column type inference.

A single text column is stored only once, in the segment's arrays. In the Parquet file its non-null
cells are empty strings.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from textsom.collection.manifest import SegmentEntry
from textsom.index.index import Docs, Index
from textsom.index.segment import Segment
from textsom.sources.type_conversion import concat_frames, parse_dates, parse_numbers
from textsom.storage.staging import DataFiles, StagingArea

EMPTY_TYPE = "empty"
"""The inferred type of a column without values. It is compatible with every other type."""
_TYPE_INFERENCE_SAMPLE_SIZE = 2_000


def write_rows(staging: StagingArea, rows: pl.DataFrame, text_column: str | None) -> str:
    """Write `rows` and return the file name. `text_column` must equal the segment's texts."""
    if text_column is not None:
        blank = pl.when(pl.nth(rows.get_column_index(text_column)).is_not_null()).then(pl.lit(""))
        rows = rows.with_columns(blank.alias(text_column))
    return staging.write_table("rows", rows)


def read_segment_rows(
    files: DataFiles,
    entry: SegmentEntry,
    local_docs: np.ndarray,
    segment: Segment | None = None,
    columns: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Read those of `columns` that the segment has. The text column is filled from `segment`."""
    table = files.read_table(entry.rows_file, columns)
    table = table[local_docs] if table.width else pl.DataFrame(height=len(local_docs))
    if segment is not None and entry.text_column is not None and entry.text_column in table.columns:
        blanks = table[entry.text_column]
        cells = segment.take_stored_texts(local_docs).to_series(blanks.name)
        table = table.with_columns(cells.zip_with(blanks.is_not_null(), blanks))
    return table


def read_rows(
    files: DataFiles,
    index: Index,
    entries: Sequence[SegmentEntry],
    docs: Docs | None,
    columns: Sequence[str],
) -> pl.DataFrame:
    """Read `columns` across segments, in the order of `docs`. See `Snapshot.read_rows`."""
    if not columns:
        return pl.DataFrame()
    tables, output_indices = [], []
    for segment, local_docs, indices in index.group_by_segment(
        index.live_docs if docs is None else docs
    ):
        entry = entries[index.segments.index(segment)]
        table = read_segment_rows(files, entry, local_docs, segment, columns)
        nulls = pl.Series(dtype=pl.String).extend_constant(None, len(local_docs))
        tables.append(pl.DataFrame({c: table.get_column(c, default=nulls) for c in columns}))
        output_indices.append(indices)
    table = concat_frames(tables)
    if docs is None and index.count < index.size:
        return table[pl.Series(np.cumsum(index.live) - 1).set(pl.Series(~index.live), None)]
    return table if len(tables) == 1 else table[np.argsort(np.concatenate(output_indices))]


def infer_column_types(rows: pl.DataFrame) -> dict[str, str]:
    """Infer each column's user-facing type name from its first non-null cells."""
    return {column.name: _infer_type(_sample_cells(column)) for column in rows}


def merge_column_types(batch_types: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Return every column with its first type other than `EMPTY_TYPE`, if it has one."""
    merged: dict[str, str] = {}
    for column_types in batch_types:
        for name, column_type in column_types.items():
            if merged.get(name, EMPTY_TYPE) == EMPTY_TYPE:
                merged[name] = column_type
    return merged


def _sample_cells(column: pl.Series) -> pl.Series:
    """Return the first non-empty cells. Lists cost less than Polars calls in a wide table."""
    if len(column) > _TYPE_INFERENCE_SAMPLE_SIZE or column.dtype != pl.String:
        column = (column.drop_nulls() if column.has_nulls() else column)[
            :_TYPE_INFERENCE_SAMPLE_SIZE
        ]
    if column.dtype != pl.String:
        return column
    return pl.Series(column.name, [cell[:100] for cell in column.to_list() if cell], pl.String)


def _infer_type(cells: pl.Series) -> str:
    if cells.is_empty():
        return EMPTY_TYPE
    if cells.dtype.is_nested():
        return "lists"
    if cells.dtype == pl.Boolean:
        return "true or false"
    if parse_numbers(cells) is not None:
        return "numbers"
    return "text" if parse_dates(cells) is None else "dates"
