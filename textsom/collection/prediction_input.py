"""Reading the file of `textsom predict --input`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from textsom.collection.reader_config import ReaderConfig
from textsom.sources.columns import Columns, find_columns
from textsom.sources.documents import extract_documents
from textsom.sources.inputs import read_batches


def read_prediction_input(
    path: Path, stored_reader: ReaderConfig, text_columns: Sequence[str], encoding: str | None
) -> pl.DataFrame:
    """Read every row of `path`, in order.

    Parameters
    ----------
    path : Path
    stored_reader : ReaderConfig
        Its column roles apply where the file has those columns. Other roles are inferred.
    text_columns : sequence of str
        If not empty, overrides the text columns.
    encoding : str or None
        Overrides the stored encoding.

    Returns
    -------
    polars.DataFrame
        The columns `id`, `title` and `text`. Without an id column, ids are row numbers from 1.
    """
    reader = replace(stored_reader, source=None, encoding=encoding or stored_reader.encoding)
    parts = [pl.DataFrame(schema=dict.fromkeys(("id", "title", "text"), pl.String))]
    for item in reader.expand_sources(path):
        for frame in filter(len, read_batches(item)):
            documents = extract_documents(frame, _find_roles(frame, reader, text_columns))
            ids = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
            columns = {
                "id": ids if documents.ids is None else documents.ids.to_series(),
                "title": documents.titles.to_series(),
                "text": documents.texts.to_series(),
            }
            parts.append(pl.DataFrame(columns))
    row_numbers = pl.int_range(1, pl.len() + 1).cast(pl.String)
    return pl.concat(parts).with_columns(pl.col("id").fill_null(row_numbers))


def _find_roles(frame: pl.DataFrame, reader: ReaderConfig, text_columns: Sequence[str]) -> Columns:
    names = {name.casefold() for name in frame.columns}

    def select_if_present(name: str | None) -> str | None:
        return name if name and name.casefold() in names else None

    texts = text_columns or [*filter(select_if_present, reader.text_columns)]
    # If the file has the stored columns and none of them was a title, it has no title either.
    title = "" if texts and not reader.title_column else select_if_present(reader.title_column)
    return find_columns(frame, texts or None, title, select_if_present(reader.id_column))
