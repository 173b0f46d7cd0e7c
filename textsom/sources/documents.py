"""Extraction of each row's title, text, id and content digest."""

import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np
import polars as pl

from textsom.errors import InputError, format_names
from textsom.kernels.string_arrays import StringArray
from textsom.sources import limits
from textsom.sources.columns import Columns
from textsom.sources.type_conversion import align_column_names, to_text

log = logging.getLogger(__name__)

_CELLS_PER_GROUP = 50_000


@dataclass(frozen=True)
class Documents:
    """The documents of one batch of rows.

    Attributes
    ----------
    rows : polars.DataFrame
        All input columns.
    titles, texts : StringArray
        One entry per row. Multiple text columns are joined by blank lines.
    ids : StringArray or None
        None if the rows have no id column. See `assign_ids`.
    digests : ndarray of shape (row_count,), dtype uint64
        See `compute_row_digests`.
    """

    rows: pl.DataFrame
    titles: StringArray
    texts: StringArray
    ids: StringArray | None
    digests: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


def extract_documents(frame: pl.DataFrame, columns: Columns) -> Documents:
    """Extract the documents from one batch of rows.

    Parameters
    ----------
    frame : polars.DataFrame
        The rows. Column names are matched case-insensitively.
    columns : Columns
        Names of the text, title and id columns.

    Returns
    -------
    Documents
        One document per row.
    """
    rows = align_column_names(frame, columns.names)
    text_columns = [name for name in columns.text if name in rows.columns]
    if len(rows) and not text_columns:
        raise InputError(
            f"The text should be in {format_names(columns.text)}, "
            "but these rows have only the columns "
            f"{format_names(rows.columns)}. Rename the column that holds their text."
        )
    if len(rows) and (missing := [name for name in columns.names if name not in rows.columns]):
        id_note = " Their ids are derived from their content." if columns.id in missing else ""
        log.warning(
            "%s rows lack the column %s.%s", f"{len(rows):,}", format_names(missing), id_note
        )
    titles = _join_columns(rows, [columns.title] if columns.title in rows.columns else [])
    texts = _join_columns(rows, text_columns)
    sizes = np.diff(titles.starts) + np.diff(texts.starts)
    if len(rows) and sizes.max() > limits.MAX_DOCUMENT_BYTES:
        row_index = int(sizes.argmax())
        raise limits.create_document_size_error(
            f"The document that starts {(titles[row_index] or texts[row_index])[:60]!r}"
        )
    packed = (
        {text_columns[0]: texts}
        if len(text_columns) == 1 and rows[text_columns[0]].dtype == pl.String
        else {}
    )
    input_ids = None
    if columns.id in rows.columns:
        input_ids = StringArray.from_series(
            to_text(rows[columns.id]).str.strip_chars().fill_null("")
        )
    return Documents(rows, titles, texts, input_ids, compute_row_digests(rows, packed))


def _join_columns(rows: pl.DataFrame, names: Sequence[str]) -> StringArray:
    parts = [_to_document_text(rows[name]) for name in names]
    if not parts:
        return StringArray(np.zeros(0, np.uint8), np.zeros(len(rows) + 1, np.int64))
    if len(parts) > 1:
        non_empty = pl.when(pl.all() != "").then(pl.all())
        joined = pl.concat_str(non_empty, separator="\n\n", ignore_nulls=True)
        parts = pl.DataFrame(parts).select(joined).get_columns()
    return StringArray.from_series(parts[0].fill_null(""))


def _to_document_text(column: pl.Series) -> pl.Series:
    return column.list.join("\n\n") if column.dtype == pl.List(pl.String) else to_text(column)


def compute_row_digests(
    rows: pl.DataFrame, packed: dict[str, StringArray] | None = None
) -> np.ndarray:
    """Compute a platform-independent 64-bit hash of each row's content.

    The hash ignores column order, the case of column names, and empty cells. The number 7 hashes
    like the string `7`. Stored ids are derived from it, so its output must never change.

    Parameters
    ----------
    rows : polars.DataFrame
        The rows.
    packed : dict of str to StringArray, optional
        Columns that the caller has already packed.

    Returns
    -------
    ndarray of shape (row_count,), dtype uint64
    """
    total = np.zeros(len(rows), np.uint64)
    salts = StringArray.from_strings(name.casefold() for name in rows.columns).compute_hashes()
    packed = packed or {}
    columns = rows.get_columns()
    for indices in _group_columns(rows, packed):
        first, *others = (columns[index] for index in indices)
        cells = packed.get(first.name) or _pack_column(pl.concat([first, *others]))
        hashes = cells.compute_hashes().reshape(len(indices), len(rows))
        mixed = (hashes ^ salts[indices, None]) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        is_filled = np.diff(cells.starts).reshape(hashes.shape) > 0
        total += np.where(is_filled, mixed ^ (mixed >> np.uint64(32)), np.uint64(0)).sum(axis=0)
    return total


def _group_columns(rows: pl.DataFrame, packed_names: Container[str]) -> list[list[int]]:
    """Group the indices of short columns of one dtype, to pay Polars' per-call cost once."""
    indices_by_key: dict[object, list[int]] = {}
    for index, (name, dtype) in enumerate(rows.schema.items()):
        is_separate = name in packed_names or dtype == pl.Object
        indices_by_key.setdefault(index if is_separate else dtype, []).append(index)
    group_size = max(1, _CELLS_PER_GROUP // max(1, len(rows)))
    groups = (batched(indices, group_size, strict=False) for indices in indices_by_key.values())
    return list(map(list, chain.from_iterable(groups)))


def _pack_column(column: pl.Series) -> StringArray:
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        # Hash the bytes of numeric vectors: formatting them as text is much slower.
        lists = column.cast(pl.List(pl.Float64))
        lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int64)
        values = lists.filter(lengths > 0).explode().to_numpy().astype("<f8")
        return StringArray(values.view(np.uint8), np.concatenate([[0], 8 * np.cumsum(lengths)]))
    return StringArray.from_series(to_text(column).fill_null(""))


def assign_ids(
    parts: Sequence[tuple[StringArray | None, np.ndarray]], column: str | None
) -> StringArray:
    """Concatenate and validate the ids of all batches, generating those that are absent.

    A generated id is the row's digest, with the suffix `-2`, `-3`, ... for duplicate rows, so the
    set of ids does not depend on the row order.

    Parameters
    ----------
    parts : sequence of (StringArray or None, ndarray)
        `Documents.ids` and `Documents.digests` of each batch.
    column : str or None
        Name of the id column, for error messages.

    Returns
    -------
    StringArray
        One unique id per row.
    """
    digests_without_ids = [hashes for ids, hashes in parts if ids is None]
    generated_ids = generate_content_ids(
        np.concatenate([np.zeros(0, np.uint64), *digests_without_ids])
    )
    batch_ids, start = [], 0
    for ids, hashes in parts:
        batch_ids.append(
            generated_ids.take(np.arange(start, start + len(hashes))) if ids is None else ids
        )
        start += len(hashes) * (ids is None)
    all_ids = StringArray.concat(batch_ids) if batch_ids else generated_ids
    if len(digests_without_ids) < len(parts):
        check_ids(all_ids, column, 'Correct them, name another column with --id, or pass --id ""')
    return all_ids


def generate_content_ids(hashes: np.ndarray) -> StringArray:
    """Format row digests as hexadecimal ids, with an occurrence suffix for duplicates."""
    digits = np.frombuffer(hashes.astype(">u8").tobytes().hex().encode(), "S16")
    table = pl.DataFrame({"id": pl.Series(digits, dtype=pl.Binary).cast(pl.String)})
    occurrence = pl.int_range(1, pl.len() + 1).over("id")
    suffixed = pl.when(occurrence > 1).then(pl.format("{}-{}", "id", occurrence)).otherwise("id")
    return StringArray.from_series(table.select(suffixed).to_series())


def check_ids(ids: StringArray, column: str | None, hint: str) -> None:
    """Raise `InputError` for empty or duplicate ids. `hint` starts the suggested fix."""
    hint += " to derive ids from the rows' content."
    if len(empty_rows := np.flatnonzero(np.diff(ids.starts) == 0)):
        raise InputError(
            f"The id column {column!r} is empty in {len(empty_rows):,} of the rows, first in row "
            f"{empty_rows[0] + 1:,} below the header. {hint}"
        )
    if pl.Series(ids.compute_hashes()).n_unique() == len(ids):
        return
    series = ids.to_series()
    if len(duplicates := series.filter(series.is_duplicated()).unique(maintain_order=True)):
        raise InputError(f"The id column {column!r} repeats {format_names(duplicates, 8)}. {hint}")
