"""Upsert planning: classify the rows passed to `add` as new, changed or unchanged."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textsom.collection.ingest import IngestedBatch, attach_ids, build_segment_entries
from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry, SegmentFiles
from textsom.collection.row_store import read_segment_rows, write_rows
from textsom.collection.snapshot import Snapshot
from textsom.collection.vectors import VectorSource
from textsom.errors import InputError
from textsom.index.index import Index
from textsom.index.segment import build_text_arrays, read_stored_texts
from textsom.kernels.string_arrays import StringArray
from textsom.sources.columns import ID_NAMES, normalize_name
from textsom.sources.document_files import StoredFiles
from textsom.sources.documents import generate_content_ids


@dataclass
class UpsertPlan:
    """The segments to append and the documents to delete, with the counts that `add` reports.

    Attributes
    ----------
    entries : list of SegmentEntry
        The new and changed rows, stored but not yet analyzed.
    deleted_docs : ndarray of int
        The existing documents that are replaced or pruned.
    """

    entries: list[SegmentEntry] = field(default_factory=list)
    deleted_docs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    added_count: int = 0
    replaced_count: int = 0
    unchanged_count: int = 0
    pruned_count: int = 0


def plan_upsert(
    job: Job,
    snapshot: Snapshot,
    batches: Sequence[IngestedBatch],
    vectors: VectorSource,
    prune: bool,
    stored_files: StoredFiles,
) -> UpsertPlan:
    """Match ingested rows to existing documents by id, and compare their digests.

    Parameters
    ----------
    job : Job
    snapshot : Snapshot
        The collection before the update.
    batches : sequence of IngestedBatch
    vectors : str, path-like, array-like or None
        Precomputed vectors for the rows.
    prune : bool
        Also delete the documents whose ids are not in `batches`.
    stored_files : StoredFiles
        The documents that are not in `batches` because their files are unchanged or unreadable.

    Returns
    -------
    UpsertPlan
    """
    index, plan, reader = snapshot.index, UpsertPlan(), snapshot.manifest.reader
    seen_mask, delete_mask = np.zeros(index.size, bool), np.zeros(index.size, bool)
    seen_mask[stored_files.unchanged_docs + stored_files.unreadable_docs] = True
    plan.unchanged_count = len(stored_files.unchanged_docs)
    entries = build_segment_entries(job, batches, vectors) if batches else []
    for batch, entry in zip(batches, entries, strict=True):
        arrays = snapshot.read_segment_arrays(entry)
        _check_vector_dimensions(snapshot, arrays)
        if batch.ids is None and reader.id_column:
            _check_missing_id_column(
                snapshot, batch, StringArray.from_arrays(arrays, "texts"), prune
            )
        docs = index.find_documents(StringArray.from_arrays(arrays, "ids"))
        exists_mask = docs >= 0
        unchanged_mask = _match_unchanged(
            index, arrays, docs, batch.reader.columns != reader.columns
        )
        seen_mask[docs[exists_mask]] = True
        delete_mask[docs[exists_mask]] = ~unchanged_mask[exists_mask]
        plan.added_count += int(np.count_nonzero(~exists_mask))
        plan.unchanged_count += int(unchanged_mask.sum())
        if not unchanged_mask.any():
            plan.entries.append(entry)
        elif not unchanged_mask.all():
            plan.entries.append(_copy_rows(job, entry, arrays, np.flatnonzero(~unchanged_mask)))
    plan.replaced_count = int(delete_mask.sum())
    if prune:
        delete_mask |= index.live & ~seen_mask
    plan.deleted_docs = np.flatnonzero(delete_mask)
    plan.pruned_count = len(plan.deleted_docs) - plan.replaced_count
    return plan


def _match_unchanged(
    index: Index, arrays: dict[str, np.ndarray], docs: np.ndarray, compare_texts: bool
) -> np.ndarray:
    """Return a mask of the rows that equal their document in `docs`, which is -1 for a new row.

    A digest covers the cells but not the column roles, so other roles require `compare_texts`.
    """
    unchanged_mask = docs >= 0
    rows = np.flatnonzero(unchanged_mask)
    for name in {"digests", "given_keys"} & arrays.keys():
        unchanged_mask[rows] &= arrays[name][rows] == index.get_column(name, docs[rows])
    if compare_texts:
        for name, read_stored in (("titles", index.get_titles), ("texts", index.get_stored_texts)):
            input_hashes = StringArray.from_arrays(arrays, name).compute_hashes()
            unchanged_mask[rows] &= input_hashes[rows] == read_stored(docs[rows]).compute_hashes()
    return unchanged_mask


def _copy_rows(
    job: Job, entry: SegmentEntry, arrays: dict[str, np.ndarray], rows: np.ndarray
) -> SegmentEntry:
    """Write `rows` of an unanalyzed segment as a new unanalyzed segment."""
    titles, texts, ids = (
        StringArray.from_arrays(arrays, name).take(rows) for name in ("titles", "texts", "ids")
    )
    texts_file, vectors_file = (
        job.staging.write_arrays("texts", build_text_arrays(titles, texts)),
        None,
    )
    if entry.files.input_vectors:
        vector_arrays = {name: arrays[name][rows] for name in ("given", "given_keys")}
        vectors_file = job.staging.write_arrays("given", vector_arrays)
    table = read_segment_rows(job.staging, entry, rows)
    rows_file = write_rows(job.staging, table, entry.text_column)
    files = SegmentFiles(texts=texts_file, input_vectors=vectors_file)
    filtered_entry = SegmentEntry(rows_file, entry.text_column, files)
    return attach_ids(job, filtered_entry, ids, arrays["digests"][rows])


def _check_vector_dimensions(snapshot: Snapshot, input_arrays: dict[str, np.ndarray]) -> None:
    actual, expected = (
        f"{arrays['given'].shape[1]}-dimensional vectors" if "given" in arrays else "no vectors"
        for arrays in (input_arrays, snapshot.index.segments[0].arrays)
    )
    if actual != expected:
        raise InputError(
            f"The collection was built with {expected}, but the new rows have {actual}. "
            "Use --vectors as in the build."
        )


def _check_missing_id_column(
    snapshot: Snapshot, batch: IngestedBatch, texts: StringArray, prune: bool
) -> None:
    """Reject rows without the id column if content ids would duplicate or prune documents."""
    problem = f"The rows lack the collection's id column {snapshot.manifest.reader.id_column!r}"
    hint = "Name their id column with --id. Nothing changed."
    candidate = next(
        (name for name in batch.column_types if normalize_name(name) in ID_NAMES), None
    )
    if candidate and batch.reader.id_column:
        raise InputError(f"{problem}, but they have {candidate!r}. {hint}")
    if prune:
        raise InputError(f"{problem}, so --prune would remove every document. {hint}")
    index = snapshot.index
    docs = np.setdiff1d(index.live_docs, index.find_documents(generate_content_ids(batch.digests)))
    stored_hashes = np.concatenate(
        [read_stored_texts(segment.arrays).compute_hashes() for segment in index.segments]
    )[docs]
    duplicate_mask = np.isin(texts.compute_hashes(), stored_hashes) & (np.diff(texts.starts) > 0)
    if 2 * duplicate_mask.sum() > len(texts):
        raise InputError(f"{problem}, and most of their texts are already indexed. {hint}")
