"""The segment merge policy, and the rewriting of segments without their deleted documents.

Each `add` appends a segment, and a search visits every segment. The policy is a logarithmic merge,
comparable to Lucene's `LogDocMergePolicy`: it merges adjacent segments until live document counts
decrease geometrically from the oldest to the newest. Below the size limit, the segment count is
then logarithmic in the document count, and a small update rarely rewrites a large segment. Only
adjacent segments merge, which preserves the order of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textsom.collection.ingest import attach_ids
from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry, SegmentFiles
from textsom.collection.row_store import read_segment_rows, write_rows
from textsom.collection.snapshot import Snapshot
from textsom.index.index import Index
from textsom.index.passages import build_passage_arrays
from textsom.index.segment import Segment, build_term_arrays, build_text_arrays
from textsom.sources import limits
from textsom.sources.type_conversion import concat_frames


@dataclass(frozen=True)
class MergePolicy:
    """The parameters of the merge policy.

    They trade write amplification for search speed and disk space, and do not affect BM25 scores.
    The defaults are design choices, not fitted to a data set.

    Attributes
    ----------
    size_ratio : int
        A segment merges with its successor unless it has this many times as many live documents.
    min_segment_docs : int
        A segment with fewer live documents merges with its successor regardless of `size_ratio`.
    max_merged_batches : int
        The limit on a merged segment's text, as a count of ingestion batches of 112 MiB each. It
        bounds the memory of a merge, and overrides both rules above.
    max_deleted_fraction : float
        A segment with a larger fraction of deleted documents is rewritten to reclaim the space.
    """

    size_ratio: int = 4
    min_segment_docs: int = 2_000
    max_merged_batches: int = 2
    max_deleted_fraction: float = 0.25


MERGE_POLICY = MergePolicy()


def apply_merge_policy(job: Job, snapshot: Snapshot) -> Snapshot:
    """Merge, rewrite and drop segments as `MERGE_POLICY` requires.

    Parameters
    ----------
    job : Job
        Its staging area receives the new segments.
    snapshot : Snapshot
        The uncommitted state after an update.

    Returns
    -------
    Snapshot
        The same live documents in the same order. Unaffected segments keep their files.
    """
    segments, entries = snapshot.index.segments, []
    for group in _plan_merges(segments):
        group_entries = [snapshot.manifest.segments[i] for i in group]
        if len(group) > 1 or _has_excess_deletions(segments[group[0]]):
            entries.append(rewrite_segments(job, snapshot, group_entries))
        else:
            entries.append(group_entries[0])
    return snapshot.with_segments(entries)


def expunge_deletions(job: Job, snapshot: Snapshot) -> Snapshot:
    """Apply the merge policy, then rewrite every segment that still has a deleted document."""
    snapshot = apply_merge_policy(job, snapshot)
    return snapshot.with_segments(
        rewrite_segments(job, snapshot, [entry]) if entry.files.deletions else entry
        for entry in snapshot.manifest.segments
    )


def rewrite_segments(
    job: Job, snapshot: Snapshot, entries: Sequence[SegmentEntry], docs: np.ndarray | None = None
) -> SegmentEntry:
    """Copy documents from several segments into one new segment, without reanalyzing them.

    Parameters
    ----------
    job : Job
        Its staging area receives the new segment.
    snapshot : Snapshot
        Provides the files of `entries`.
    entries : sequence of SegmentEntry
        The segments to read.
    docs : ndarray of shape (doc_count,), optional
        The documents to copy, numbered consecutively across `entries`. By default all live ones.

    Returns
    -------
    SegmentEntry
    """
    # Verify checksums first: the merged segment's new checksum would hide corrupt input.
    for entry in entries:
        for file_name in (entry.rows_file, *entry.files.names):
            snapshot.files.verify(file_name)
    index = Index([snapshot.load_segment(entry) for entry in entries])
    docs = index.live_docs if docs is None else docs
    files = _copy_array_files(job, snapshot, index, docs, entries[0].files)

    # The text column can stay blank only if it is the same column in all segments.
    is_same_column = len({entry.text_column for entry in entries}) == 1
    text_column = entries[0].text_column if is_same_column else None
    tables = [
        read_segment_rows(
            snapshot.files,
            entries[index.segments.index(segment)],
            local_docs,
            None if is_same_column else segment,
        )
        for segment, local_docs, _ in index.group_by_segment(docs)
    ]
    merged = SegmentEntry(
        write_rows(job.staging, concat_frames(tables), text_column), text_column, files
    )
    return attach_ids(job, merged, index.get_ids(docs), index.get_column("digests", docs))


def _plan_merges(segments: Sequence[Segment]) -> list[list[int]]:
    """Group the indices of adjacent segments; each group becomes one segment.

    Segments are pushed on a stack from the oldest to the newest, and the top two groups merge
    while they violate the policy. Segments without live documents are dropped, except that an
    empty index retains its first.
    """
    groups: list[list[int]] = []
    for segment_index in [i for i, segment in enumerate(segments) if segment.live.any()] or [0]:
        groups.append([segment_index])
        while len(groups) > 1 and _should_merge(*([segments[i] for i in g] for g in groups[-2:])):
            groups[-2:] = [groups[-2] + groups[-1]]
    return groups


def _should_merge(older: Sequence[Segment], newer: Sequence[Segment]) -> bool:
    policy = MERGE_POLICY
    older_count, newer_count = (sum(int(s.live.sum()) for s in group) for group in (older, newer))
    text_bytes = sum(int(s.texts.starts[-1] + s.titles.starts[-1]) for s in (*older, *newer))
    is_too_small = older_count < max(policy.min_segment_docs, policy.size_ratio * newer_count)
    return is_too_small and text_bytes <= policy.max_merged_batches * limits.BATCH_BYTES


def _has_excess_deletions(segment: Segment) -> bool:
    return bool(np.count_nonzero(~segment.live) > MERGE_POLICY.max_deleted_fraction * len(segment))


def _copy_array_files(
    job: Job, snapshot: Snapshot, index: Index, docs: np.ndarray, source_files: SegmentFiles
) -> SegmentFiles:
    """Write the texts and terms of `docs`, and the optional files that `source_files` has."""

    def copy_columns(source_file: str | None, kind: str, *array_names: str) -> str | None:
        if source_file is None:
            return None
        return job.staging.write_arrays(kind, {n: index.get_column(n, docs) for n in array_names})

    titles, texts = index.get_titles(docs), index.get_texts(docs)
    stream, mask = index.get_stream(docs).compact(), index.get_mask(docs)
    passage_arrays = build_passage_arrays(titles, texts, stream, mask, lambda: snapshot.analyzer)
    return SegmentFiles(
        texts=job.staging.write_arrays(
            "texts",
            build_text_arrays(titles, texts, index.get_stored_texts(docs)),
        ),
        terms=job.staging.write_arrays(
            "terms", build_term_arrays(stream, job.jobs, mask) | passage_arrays
        ),
        # "given", "given_keys" and "places" are stored names, fixed by the format.
        input_vectors=copy_columns(source_files.input_vectors, "given", "given", "given_keys"),
        vectors=copy_columns(source_files.vectors, "vectors", "vectors"),
        assignments=copy_columns(source_files.assignments, "places", "nodes", "errors", "fitted"),
        topics=copy_columns(source_files.topics, "topics", "topics", "confidences", "classified"),
    )
