"""The write operations add, remove, refit, subset and topic edits. Each is one atomic commit.

The `Collection` methods of the same names document the parameters.
"""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from textsom import storage
from textsom.collection.analyzer_check import has_analyzer_changed
from textsom.collection.build import (
    commit_snapshot,
    fit_required_maps,
    normalize_text_columns,
)
from textsom.collection.classifier_training import (
    ClassifierUpdate,
    LabelSource,
    retrain_classifiers,
)
from textsom.collection.ingest import ingest_inputs, list_source_paths, list_suffixes
from textsom.collection.job import Job
from textsom.collection.language_update import add_detected_languages
from textsom.collection.map_training import assign_segments, fit_maps
from textsom.collection.merge_policy import apply_merge_policy, expunge_deletions, rewrite_segments
from textsom.collection.migration import open_for_update
from textsom.collection.pipeline_config import check_layer_count
from textsom.collection.preprocessing import analyze_segment, refit_preprocessors
from textsom.collection.reader_config import ReaderConfig, split_settings
from textsom.collection.row_store import EMPTY_TYPE, merge_column_types
from textsom.collection.snapshot import ANALYZER_CHANGED_MESSAGE, Snapshot
from textsom.collection.source_root import apply_source_root, attach_stored_files
from textsom.collection.stale_labels import remove_stale_labels
from textsom.collection.topic_edits import TopicEdit, apply_edit
from textsom.collection.topic_training import TopicChanges, compare_topics, covers_edited_topics
from textsom.collection.upsert import UpsertPlan, plan_upsert
from textsom.collection.vectors import VectorSource, is_column_name
from textsom.errors import InputError, PluginError, format_names
from textsom.progress import track_progress
from textsom.sources.inputs import Input
lazy from textsom.analysis.codebook_store import list_coded_ids, read_codebooks
lazy from textsom.collection.codebook_purge import purge_codebooks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Changes:
    """The result of `Collection.add` or `Collection.remove`.

    Attributes
    ----------
    documents : int
        The number of documents after the update.
    added, replaced, unchanged, removed : int
        The number of documents with each outcome.
    new_columns : list of str
        Input columns that the collection did not have.
    missing_columns : list of str
        Columns of the collection that the input lacks. They are null in the new rows.
    changed_types : dict of str to list of str
        For each column whose inferred type differs: the stored type and the input's type.
    """

    documents: int
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    new_columns: list[str] = field(default_factory=list)
    missing_columns: list[str] = field(default_factory=list)
    changed_types: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ReaderOverrides:
    """The keywords of `Collection.add` that override the stored `ReaderConfig`.

    None retains the stored value, and an empty string unsets it.
    """

    text: str | Sequence[str] | None
    title: str | None
    id: str | None
    source: str | None
    encoding: str | None
    settings: Mapping[str, Any] | None
    vectors: VectorSource

    @property
    def is_empty(self) -> bool:
        """Whether files are read as before, so that an unchanged file gives unchanged rows."""
        return not self.settings and all(
            value is None for name, value in vars(self).items() if name != "settings"
        )

    def apply_to(self, reader: ReaderConfig) -> ReaderConfig:
        source_settings, other_settings = split_settings(
            self.settings, self.source or reader.source
        )
        if other_settings:
            raise InputError(
                f"`add` accepts only source settings, not {format_names(other_settings)}."
            )
        overrides = {
            "title_column": self.title,
            "id_column": self.id,
            "source": self.source,
            "encoding": self.encoding,
        }
        changes: dict[str, Any] = {
            name: value or None for name, value in overrides.items() if value is not None
        }
        if self.vectors is not None:
            changes["vector_column"] = self.vectors if is_column_name(self.vectors) else None
        return replace(
            reader,
            text_columns=normalize_text_columns(self.text) or reader.text_columns,
            source_settings={**reader.source_settings, **source_settings},
            **changes,
        )


def add_documents(
    directory: Path,
    sources: Any,
    overrides: ReaderOverrides,
    *,
    prune: bool,
    wait: float,
    jobs: int | None,
) -> Changes:
    """Upsert the rows of `sources` by id, and assign them to the existing map."""
    with _open_transaction(directory, wait, jobs) as (writer, job, old):
        if has_analyzer_changed(old, for_update=True):
            raise PluginError(ANALYZER_CHANGED_MESSAGE)
        manifest = old.manifest
        reader = overrides.apply_to(replace(manifest.reader, known_columns=old.column_names))
        inputs = _expand_sources(sources, reader, is_source_explicit=bool(overrides.source))
        new_paths = list_source_paths(inputs, overrides.vectors)
        source_paths = tuple(dict.fromkeys([*manifest.source_paths, *new_paths]))
        inputs, source_root = apply_source_root(inputs, reader.source_root, old.index, prune)
        inputs, stored_files = attach_stored_files(inputs, old, overrides.is_empty)
        with track_progress("Reading", level=logging.DEBUG):
            batches = ingest_inputs(job, inputs, reader)
        if prune and not (batches or stored_files.unchanged_docs):
            raise InputError(
                "The source has no rows, so --prune would remove every document. Nothing changed."
            )
        plan = plan_upsert(job, old, batches, overrides.vectors, prune, stored_files)
        input_types = merge_column_types([batch.column_types for batch in batches])
        new = old.copy_with(
            reader=replace(manifest.reader, source_root=source_root), source_paths=source_paths
        )
        if plan.entries:
            new = new.copy_with(
                column_types=merge_column_types([manifest.column_types, input_types])
            )
        if plan.entries or len(plan.deleted_docs):
            commit_snapshot(writer, _execute_upsert(job, new, plan))
        elif new.manifest != manifest:
            commit_snapshot(writer, new)
    return _summarize_upsert(old, plan, input_types)


def remove_documents(directory: Path, ids: Sequence[str], *, purge: bool, wait: float) -> Changes:
    """Delete documents by id.

    A purge refits the preprocessors, maps and classifiers, which were fitted on the documents. It
    also accepts the ids of deleted documents whose data is still stored.
    """
    with _open_transaction(directory, wait, None) as (writer, job, old):
        docs = old.index.find_documents(ids)
        residual_ids = _find_residual_ids(directory, old, ids) if purge else set()
        absent_ids = [id_ for id_, doc in zip(ids, docs, strict=True) if doc < 0]
        if unknown_ids := [id_ for id_ in absent_ids if id_ not in residual_ids]:
            hint = " If it was removed earlier, `textsom refit DIR` erases its remaining data."
            raise InputError(
                f"There is no document {format_names(unknown_ids)}. "
                f"Nothing was removed.{hint * purge}"
            )
        docs = np.unique(docs[docs >= 0])
        new = _mark_deleted(job, old, docs)
        if purge:
            new = refit_preprocessors(job, expunge_deletions(job, new))
            new = fit_maps(job, new, old) if old.manifest.models else new
            new = retrain_classifiers(job, new)
        else:
            new = apply_merge_policy(job, _drop_stale_labels(job, new, docs))
        commit_snapshot(writer, new)
        if purge:
            _purge_groups(directory, ids)
            purge_codebooks(directory, old, Snapshot.open(directory), ids)
    return Changes(old.index.count - len(docs), removed=len(docs))


def refit_collection(
    directory: Path,
    *,
    reset_topics: bool,
    stop_words: Sequence[str],
    reanalyze: bool,
    layers: int | None,
    wait: float,
    jobs: int | None,
) -> TopicChanges:
    """Expunge deleted documents, optionally reindex, and retrain the encoder and the maps."""
    check_layer_count(layers)
    with _open_transaction(directory, wait, jobs) as (writer, job, old):
        pipeline = replace(old.pipeline, layers=layers or old.pipeline.layers)
        pipeline = pipeline.with_stop_words(stop_words) if stop_words else pipeline
        pipeline = replace(pipeline, clustering="documents") if reset_topics else pipeline
        new = expunge_deletions(job, old)
        pipeline = pipeline.with_current_filters() if reanalyze else pipeline
        pipeline = add_detected_languages(pipeline, old.index)
        has_new_languages = pipeline.language_codes != old.pipeline.language_codes
        must_reindex = reanalyze or bool(stop_words) or has_new_languages
        new = refit_preprocessors(job, new.copy_with(pipeline=pipeline), must_reindex)
        if old.manifest.models or not reanalyze:
            new = fit_required_maps(job, new, old, keep_topics=not reset_topics)
        is_reset = reset_topics or old.topics is None
        changes = TopicChanges(is_reset=True) if is_reset else compare_topics(new, old)
        commit_snapshot(writer, retrain_classifiers(job, new))
    return changes


def edit_topics(
    directory: Path, plan_edit: Callable[[Snapshot], TopicEdit], wait: float
) -> TopicEdit:
    """Plan an edit of the latest topics, and commit it."""
    with _open_transaction(directory, wait, None) as (writer, job, old):
        edit = plan_edit(old)
        commit_snapshot(writer, apply_edit(job, old, edit))
    return edit


def update_classifiers[R](
    directory: Path, update: ClassifierUpdate[R], jobs: int | None, wait: float
) -> R:
    """Apply `update` to the latest state, and commit it."""
    with _open_transaction(directory, wait, jobs) as (writer, job, old):
        new, result = update(job, old, LabelSource.from_collection(old))
        commit_snapshot(writer, new)
    return result


def write_subset(
    snapshot: Snapshot, docs: np.ndarray, output_directory: Path, overwrite: bool, jobs: int | None
) -> None:
    """Copy `docs` to a new collection with the same ids and pipeline, and train its maps."""
    if not len(docs):
        raise InputError("The selection is empty, so there is nothing to map.")
    with storage.open_writer(output_directory, create=True, overwrite=overwrite) as writer:
        job = Job(writer, jobs)
        entries = tuple(
            rewrite_segments(job, snapshot, [snapshot.manifest.segments[segment_index]], local_docs)
            for segment_index, local_docs in snapshot.split_by_segment(docs)
        )
        pipeline = replace(snapshot.pipeline, layers=None)
        manifest = replace(snapshot.manifest, segments=entries, models=None, pipeline=pipeline)
        subset = refit_preprocessors(job, apply_merge_policy(job, Snapshot(writer, manifest)))
        previous = snapshot if covers_edited_topics(snapshot, docs) else None
        subset = fit_required_maps(job, subset, previous)
        if previous is not None:
            log.info("Kept the edited topics. `textsom refit --reset-topics` drops them.")
        commit_snapshot(writer, retrain_classifiers(job, subset))


@contextmanager
def _open_transaction(
    directory: Path, wait: float, jobs: int | None
) -> Iterator[tuple[storage.Writer, Job, Snapshot]]:
    """Acquire the write lock; yield the writer, a job, and the latest committed snapshot."""
    with open_for_update(directory, wait, jobs) as (writer, reader):
        yield writer, Job(writer, jobs), Snapshot(writer, Snapshot.from_reader(reader).manifest)


def _expand_sources(sources: Any, reader: ReaderConfig, is_source_explicit: bool) -> list[Input]:
    """Expand `sources`. The build's source component applies only to the build's extensions."""
    sources = list(sources) if isinstance(sources, Iterator) else sources
    inputs = reader.expand_sources(sources)
    suffixes = {*list_suffixes(inputs)}
    is_other_format = bool(suffixes) and not suffixes & {"", *reader.suffixes}
    if reader.source and not is_source_explicit and is_other_format:
        return replace(reader, source=None).expand_sources(sources)
    return inputs


def _execute_upsert(job: Job, snapshot: Snapshot, plan: UpsertPlan) -> Snapshot:
    with track_progress("Indexing", level=logging.DEBUG):
        entries = job.run(analyze_segment, plan.entries, snapshot)
    with track_progress("Encoding the documents", level=logging.DEBUG):
        entries = assign_segments(job, entries, snapshot)
    snapshot = _mark_deleted(job, snapshot, plan.deleted_docs)
    snapshot = snapshot.with_segments([*snapshot.manifest.segments, *entries])
    return apply_merge_policy(job, _drop_stale_labels(job, snapshot, plan.deleted_docs))


def _summarize_upsert(old: Snapshot, plan: UpsertPlan, input_types: dict[str, str]) -> Changes:
    stored_types = old.manifest.column_types
    # Which metadata a document file has depends on its format.
    expects_columns = plan.entries and old.manifest.reader.source_root is None
    return Changes(
        documents=old.index.count + plan.added_count - plan.pruned_count,
        added=plan.added_count,
        replaced=plan.replaced_count,
        unchanged=plan.unchanged_count,
        removed=plan.pruned_count,
        new_columns=[name for name in input_types if plan.entries and name not in stored_types],
        missing_columns=[n for n in stored_types if expects_columns and n not in input_types],
        changed_types={
            name: [stored_types[name], input_type]
            for name, input_type in input_types.items()
            if len({stored_types.get(name, input_type), input_type} - {EMPTY_TYPE}) > 1
        },
    )


def _mark_deleted(job: Job, snapshot: Snapshot, docs: np.ndarray) -> Snapshot:
    """Write a new deletion bitset for each segment that contains some of `docs`."""
    entries = list(snapshot.manifest.segments)
    for segment_index, local_docs in snapshot.split_by_segment(docs) if len(docs) else ():
        bitset = snapshot.index.segments[segment_index].with_deletions(local_docs).arrays["deleted"]
        file_name = job.staging.write_arrays("deleted", {"deleted": bitset})
        entries[segment_index] = entries[segment_index].with_files(deletions=file_name)
    return snapshot.with_segments(entries)


def _drop_stale_labels(job: Job, snapshot: Snapshot, deleted_docs: np.ndarray) -> Snapshot:
    labels = remove_stale_labels(snapshot, deleted_docs)
    if labels is None:
        return snapshot
    return snapshot.with_models(labels=job.staging.write_arrays("labels", labels.to_arrays()))


def _find_residual_ids(directory: Path, snapshot: Snapshot, ids: Sequence[str]) -> set[str]:
    """Return those of `ids` that occur in a group or codebook, or belong to a deleted document."""
    groups = storage.read_group_store(directory).get("groups", {}).values()
    stored_ids = {id_ for group in groups for id_ in group["ids"]}
    stored_ids |= list_coded_ids(read_codebooks(directory))
    for segment in snapshot.index.segments:
        stored_ids.update(segment.ids.take(np.flatnonzero(~segment.live)))
    return stored_ids & {*ids}


def _purge_groups(directory: Path, ids: Sequence[str]) -> None:
    """Remove `ids` from the saved groups, and erase definitions that may quote the documents."""
    if not storage.read_group_store(directory):
        return
    with storage.edit_group_store(directory) as group_store:
        for group in group_store.get("groups", {}).values():
            retained_ids = sorted({*group["ids"]} - {*ids})
            definition_tokens = {*re.split(r"[\s=,'\"()]+", group["definition"])}
            if retained_ids != group["ids"] or definition_tokens & {*ids}:
                group.update(ids=retained_ids, definition="selected before a purge")
