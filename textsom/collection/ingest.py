"""Ingestion, the first step of a build or an `add`: read inputs and store their rows and texts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry, SegmentFiles
from textsom.collection.reader_config import ReaderConfig
from textsom.collection.row_store import infer_column_types, write_rows
from textsom.collection.vectors import (
    VectorSource,
    attach_vectors,
    is_column_name,
    parse_vector_column,
    write_vectors,
)
from textsom.errors import InputError
from textsom.index.segment import build_id_arrays, build_text_arrays
from textsom.kernels.string_arrays import StringArray, compute_row_starts
from textsom.progress import iter_with_progress, log_progress
from textsom.sources import limits, streams
from textsom.sources.columns import resolve_column
from textsom.sources.documents import assign_ids, extract_documents
from textsom.sources.inputs import Input, read_batches
from textsom.sources.type_conversion import align_column_names

LANGUAGE_SAMPLE_SIZE = 500
_SAMPLE_TITLE_CHARS = 200
_SAMPLE_TEXT_CHARS = 600
_SAMPLE_MARKUP_CHARS = 20_000
"""Of HTML or JSON, whose first words may follow a long style sheet."""


@dataclass(frozen=True)
class IngestedBatch:
    """A batch of rows whose cells and texts are stored, and that will become one segment.

    Attributes
    ----------
    entry : SegmentEntry
        The files written so far.
    reader : ReaderConfig
        The resolved configuration that the batch was read with.
    ids : StringArray or None
        The values of the id column, if the batch has one.
    digests : ndarray of shape (row_count,)
        A hash of each row's cells.
    column_types : dict of str to str
    language_sample : list of (int, str)
        The digests and text prefixes of the rows with the lowest digests.
    """

    entry: SegmentEntry
    reader: ReaderConfig
    ids: StringArray | None
    digests: np.ndarray
    column_types: dict[str, str]
    language_sample: list[tuple[int, str]]

    def __len__(self) -> int:
        return len(self.digests)


def ingest_inputs(
    job: Job, inputs: Sequence[Input], reader: ReaderConfig, segment_size: int | None = None
) -> list[IngestedBatch]:
    """Read `inputs`, and store their rows and texts.

    Parameters
    ----------
    job : Job
    inputs : sequence of Input
    reader : ReaderConfig
        If unresolved, it is resolved on the first batch.
    segment_size : int, optional
        The maximum number of rows per batch. Batches are always limited in bytes.

    Returns
    -------
    list of IngestedBatch
        Non-empty batches, in input order.
    """
    partitions = job.partition_inputs(inputs)
    if len(partitions) > 1 and not reader.is_resolved:
        all_inputs = [item for partition in partitions for item in partition]
        [reader] = job.run(_resolve_reader, [all_inputs], reader)
    partition_batches = job.run(_ingest_partition, partitions, reader, segment_size)
    return [batch for batches in partition_batches for batch in batches]


def include_text_columns(
    job: Job, inputs: Sequence[Input], reader: ReaderConfig, names: Sequence[str]
) -> ReaderConfig:
    """Infer the column roles, and append those of `names` that have none to the text columns."""
    [reader] = job.run(
        _resolve_reader, [[i for p in job.partition_inputs(inputs) for i in p]], reader
    )
    columns = [resolve_column(name, reader.known_columns) for name in names if reader.is_resolved]
    text_columns = [*reader.text_columns, *(c for c in columns if c != reader.title_column)]
    return replace(reader, text_columns=list(dict.fromkeys(text_columns)))


def build_segment_entries(
    job: Job, batches: Sequence[IngestedBatch], vectors: VectorSource = None
) -> list[SegmentEntry]:
    """Validate or generate ids across all `batches`, and store them and any array of `vectors`."""
    ids = assign_ids([(batch.ids, batch.digests) for batch in batches], batches[0].reader.id_column)
    row_counts = [len(batch) for batch in batches]
    entries = [
        attach_ids(job, batch.entry, ids[start:stop], batch.digests)
        for batch, (start, stop) in zip(
            batches, pairwise(compute_row_starts(row_counts)), strict=True
        )
    ]
    if vectors is None or is_column_name(vectors):
        return entries
    return attach_vectors(job, entries, row_counts, vectors)


def attach_ids(
    job: Job, entry: SegmentEntry, ids: StringArray, digests: np.ndarray
) -> SegmentEntry:
    arrays = build_id_arrays(ids) | {"digests": digests}
    return entry.with_files(ids=job.staging.write_arrays("ids", arrays))


def list_suffixes(inputs: Sequence[Input]) -> list[str]:
    """Return the distinct file extensions of `inputs`, sorted."""
    paths = (path for item in inputs for path in item.files or [item.location])
    return sorted({streams.get_format_suffix(path) for path in paths if path is not None})


def list_source_paths(inputs: Sequence[Input], vectors: VectorSource = None) -> list[str]:
    """Return the resolved paths of the input files. One-file documents give their directory."""
    # An input whose name is not its location is a temporary copy of a pipe.
    paths = [item.location for item in inputs if item.location and item.name == str(item.location)]
    if isinstance(vectors, str | Path) and not is_column_name(vectors):
        paths.append(Path(vectors))
    return [str(path.resolve()) for path in paths]


def sample_texts(batches: Sequence[IngestedBatch]) -> list[str]:
    """Return a sample for language detection that is independent of row order and batching."""
    candidates = sorted(pair for batch in batches for pair in batch.language_sample)
    return [text for _, text in candidates[:LANGUAGE_SAMPLE_SIZE]]


def format_language_sample(title: str, text: str) -> str:
    """Return the part of a document that language detection reads."""
    length = _SAMPLE_MARKUP_CHARS if text.startswith(("<", "{")) else _SAMPLE_TEXT_CHARS
    return f"{title[:_SAMPLE_TITLE_CHARS]} {text[:length]}"


def _resolve_reader(job: Job, inputs: Sequence[Input], reader: ReaderConfig) -> ReaderConfig:
    first_frame = next(_iter_frames(inputs, None), None)
    return reader if first_frame is None else reader.resolve_columns(first_frame)


def _ingest_partition(
    job: Job, inputs: Sequence[Input], reader: ReaderConfig, segment_size: int | None
) -> list[IngestedBatch]:
    batches: list[IngestedBatch] = []
    for frame in _iter_frames(iter_with_progress(inputs), segment_size):
        reader = reader.resolve_columns(frame)
        batches.append(_store_batch(job, frame, reader))
        if len(batches) > 1:
            log_progress(f"  {sum(map(len, batches)):,} rows")
    return batches


def _iter_frames(inputs: Iterable[Input], segment_size: int | None) -> Iterator[pl.DataFrame]:
    if segment_size is not None and segment_size < 1:
        raise InputError(f"segment_size={segment_size} must be at least 1.")
    for frame in _coalesce_frames(
        rows for item in inputs for rows in read_batches(item) if len(rows)
    ):
        yield from frame.iter_slices(segment_size or len(frame))


def _coalesce_frames(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate consecutive small frames of equal schema, up to the batch size limit."""
    buffer: list[pl.DataFrame] = []
    buffer_bytes = 0.0
    for frame in frames:
        frame_bytes = frame.estimated_size()
        is_full = buffer_bytes + frame_bytes > limits.BATCH_BYTES
        if buffer and (frame.schema != buffer[0].schema or is_full):
            yield pl.concat(buffer)
            buffer, buffer_bytes = [], 0
        buffer.append(frame)
        buffer_bytes += frame_bytes
        if buffer_bytes > limits.BATCH_BYTES / 2:
            yield pl.concat(buffer)
            buffer, buffer_bytes = [], 0
    if buffer:
        yield pl.concat(buffer)


def _store_batch(job: Job, frame: pl.DataFrame, reader: ReaderConfig) -> IngestedBatch:
    columns = reader.columns
    if frame.columns == ["text"] and "text" not in columns.names:  # a list of strings
        frame = frame.rename({"text": columns.text[0]})
    parsed = extract_documents(align_column_names(frame, reader.known_columns), columns)
    rows, titles, texts, digests = parsed.rows, parsed.titles, parsed.texts, parsed.digests
    is_single_column = len(columns.text) == 1 and rows.schema[columns.text[0]] == pl.String
    text_column = columns.text[0] if is_single_column else None
    texts_file = job.staging.write_arrays("texts", build_text_arrays(titles, texts))
    vectors_file = None
    if reader.vector_column:
        vectors_file = write_vectors(job, parse_vector_column(rows, reader.vector_column))
    files = SegmentFiles(texts=texts_file, input_vectors=vectors_file)
    entry = SegmentEntry(write_rows(job.staging, rows, text_column), text_column, files)
    sample = [
        (int(digests[i]), format_language_sample(titles[i], texts[i]))
        for i in np.argsort(digests)[:LANGUAGE_SAMPLE_SIZE]
    ]
    return IngestedBatch(entry, reader, parsed.ids, digests, infer_column_types(rows), sample)
