"""The build job: ingest rows, index them, train the maps, and commit the collection."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from textsom import storage
from textsom.collection.classifier_prediction import store_predictions
from textsom.collection.classifier_training import retrain_classifiers
from textsom.collection.default_encoder import select_default_encoder
from textsom.collection.ingest import (
    IngestedBatch,
    build_segment_entries,
    include_text_columns,
    ingest_inputs,
    list_source_paths,
    list_suffixes,
    sample_texts,
)
from textsom.collection.job import Job
from textsom.collection.language_update import extract_sample_content
from textsom.collection.manifest import ClassifierEntry, CollectionManifest, SegmentEntry
from textsom.collection.masking_report import find_map_problem, log_masked_share
from textsom.collection.pipeline_config import PipelineConfig, check_layer_count
from textsom.collection.preprocessing import analyze_segment, fit_preprocessors
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.collection.reader_config import ReaderConfig, split_settings
from textsom.collection.row_store import merge_column_types
from textsom.collection.snapshot import Snapshot
from textsom.collection.source_root import find_source_root
from textsom.collection.vectors import VectorSource, is_column_name
from textsom.collection.whoosh_view import find_view_error, write_view
from textsom.errors import InputError, StorageError, format_names
from textsom.kernels.threads import resolve_thread_count
from textsom.registry import default_registry
from textsom.sources.columns import resolve_column
from textsom.sources.inputs import Input
from textsom.storage.schema import to_json
from textsom.text import languages
from textsom.text.mixed_languages import detect_languages
lazy from textsom.analysis.groups import freeze_lost_names
lazy from textsom.collection.dask_job import open_dask_job
lazy from textsom.collection.datasets import MAP_NAME, build_dataset
lazy from textsom.collection.map_training import assign_segments, fit_maps
lazy from textsom.collection.migration import release_topic_groups
lazy from textsom.collection.topic_training import is_continuation

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """The keywords of `Collection.build`, which documents them and defines their defaults."""

    text: str | Sequence[str] | None
    title: str | None
    id: str | None
    language: str | Sequence[str] | None
    preprocessors: str | Sequence[str] | None
    map_text: str | Sequence[str] | None
    tokenizer: str | None
    stemmer: str | None
    encoder: str | None
    labeler: str | None
    source: str | None
    settings: Mapping[str, Any] | None
    encoding: str | None
    stop_words: Iterable[str] | None
    vectors: VectorSource
    layers: int | None
    map: bool
    segment_size: int | None
    jobs: int | None
    scheduler: Any
    overwrite: bool
    wait: float

    @property
    def component_names(self) -> dict[str, str | None]:
        """The requested component of each kind; None selects the default."""
        encoder = self.encoder or (None if self.vectors is None else "vectors")
        names = {"tokenizer": self.tokenizer, "stemmer": self.stemmer, "labeler": self.labeler}
        return names | {"encoder": encoder}

    def validate(self) -> None:
        """Raise `InputError` for errors that can be detected without reading the input."""
        resolve_thread_count(self.jobs)
        check_layer_count(self.layers)
        for kind, name in self.component_names.items():
            if name:
                default_registry().get_entry(kind, name)
        PreprocessingConfig.from_options(self.preprocessors, self.settings)
        if self.language:
            languages.parse_language_codes(self.language)
        if self.encoder == "vectors" and self.vectors is None:
            raise InputError("The encoder 'vectors' requires --vectors: a column or a .npy file.")

    def create_reader_config(self) -> ReaderConfig:
        text_columns = normalize_text_columns(self.text)
        listed = {str(name).casefold() for name in (*text_columns, self.title)}
        map_columns = normalize_text_columns(self.map_text)
        return ReaderConfig(
            text_columns=text_columns
            + [c for c in map_columns if text_columns and c.casefold() not in listed],
            title_column=self.title,
            id_column=self.id,
            vector_column=self.vectors if is_column_name(self.vectors) else None,
            source=self.source,
            encoding=self.encoding,
            source_settings=split_settings(self.settings, self.source)[0],
        )

    def create_preprocessing_config(self, reader: ReaderConfig) -> PreprocessingConfig:
        """Resolve the preprocessors, and match `map_text` to the columns of `reader`."""
        names = normalize_text_columns(self.map_text)
        columns = tuple(resolve_column(name, reader.known_columns) for name in names)
        config = PreprocessingConfig.from_options(self.preprocessors, self.settings)
        return replace(config, map_text_columns=columns)

    def create_pipeline_config(self, sample: Sequence[str]) -> PipelineConfig:
        """Resolve the components, detecting the language from `sample` if it is not set."""
        codes = self._resolve_languages(sample)
        origin = "" if self.language else " (detected; --language overrides it)"
        names = [languages.LANGUAGE_NAMES.get(code, code).capitalize() for code in codes]
        log.info("Language%s: %s%s", "s" * (len(codes) > 1), ", ".join(names), origin)
        words = self.stop_words.split() if isinstance(self.stop_words, str) else self.stop_words
        preprocessors = PreprocessingConfig.from_options(self.preprocessors).names
        settings = {
            key: value
            for key, value in split_settings(self.settings, self.source)[1].items()
            if key.partition(".")[0] not in preprocessors
        }
        components = self.component_names
        if self.map and not components["encoder"]:
            components["encoder"] = select_default_encoder(codes, settings)
        pipeline = PipelineConfig.from_options(
            codes, components, settings, stop_words=words or (), layers=self.layers
        )
        detects_languages = self._detects_mixed_languages and not self.stemmer
        return replace(pipeline, clustering="documents", detects_languages=detects_languages)

    @property
    def _detects_mixed_languages(self) -> bool:
        return not self.language and self.tokenizer in (None, "standard", "pattern")

    def _resolve_languages(self, sample: Sequence[str]) -> list[str]:
        if self.language:
            return languages.parse_language_codes(self.language)
        sample = extract_sample_content(
            sample, PreprocessingConfig.from_options(self.preprocessors).names
        )
        if self._detects_mixed_languages:
            return detect_languages(sample)
        return [languages.detect(sample)]  # a plugin's tokenizer may be one language's model


def normalize_text_columns(text: str | Sequence[str] | None) -> list[str]:
    return [text] if isinstance(text, str | int) else [] if text is None else list(text)


def build_collection(
    sources: Any, output_directory: str | os.PathLike[str], options: BuildOptions
) -> None:
    """Build and commit a collection. `Collection.build` documents the parameters."""
    options.validate()
    with storage.open_writer(output_directory, True, options.overwrite, options.wait) as writer:
        previous = _open_edited_snapshot(writer) if options.overwrite else None
        with _open_job(writer, options) as job:
            with job.track_progress("Reading"):
                reader = options.create_reader_config()
                inputs = reader.expand_sources(sources)
                reader = replace(
                    reader, source_root=find_source_root(inputs), suffixes=list_suffixes(inputs)
                )
                if options.map_text and not options.text:
                    reader = include_text_columns(
                        job, inputs, reader, normalize_text_columns(options.map_text)
                    )
                batches = ingest_inputs(job, inputs, reader, options.segment_size)
            if not batches:
                raise InputError("Cannot build a collection: the input has no rows.")
            log.info("%s", _describe_batches(batches))
            entries = build_segment_entries(job, batches, options.vectors)
            pipeline = options.create_pipeline_config(sample_texts(batches))
            preprocessing = options.create_preprocessing_config(batches[0].reader)
            with job.track_progress("Indexing"):
                snapshot = _index_batches(job, batches, entries, pipeline, preprocessing)
            log_masked_share(snapshot.copy_with().index)
            if options.map:
                is_kept = previous is not None and is_continuation(snapshot.copy_with(), previous)
                snapshot = fit_required_maps(job, snapshot, previous if is_kept else None)
                if is_kept:
                    log.info("Kept the edited topics. `textsom refit --reset-topics` drops them.")
            if options.overwrite:
                snapshot = retrain_classifiers(job, snapshot, _read_classifiers(writer))
        source_paths = tuple(dict.fromkeys(list_source_paths(inputs, options.vectors)))
        if previous is not None:
            names = snapshot.topics.tree.user_names.values() if snapshot.topics else ()
            freeze_lost_names(writer.directory, build_dataset(previous), names)
        with release_topic_groups(writer.directory) if previous else nullcontext():
            commit_snapshot(writer, snapshot.copy_with(source_paths=source_paths))


def map_texts(
    staging: storage.StagingArea,
    ids: Sequence[str],
    texts: Sequence[str],
    pipeline: PipelineConfig,
    *,
    preprocessors: Sequence[str] | None = None,
    reference: Snapshot | None = None,
    jobs: int | None = None,
) -> Snapshot:
    """Index and map texts as a collection that is embedded in a study's directory.

    Parameters
    ----------
    staging : StagingArea
        Receives the data files. The caller must commit the result's `manifest` within its own.
    ids, texts : sequence of str
        At least one document.
    pipeline : PipelineConfig
    preprocessors : sequence of str, optional
        As in `Collection.build`. With `reference`, its fitted preprocessors apply instead.
    reference : Snapshot, optional
        Assign the texts to this snapshot's map instead of training one.
    jobs : int, optional
        The number of threads.

    Returns
    -------
    Snapshot
        It has no map if no text has a content term.
    """
    job = Job(staging, jobs, quiet=True)
    frame = pl.DataFrame({"id": ids, "text": texts}, {"id": pl.String, "text": pl.String})
    reader = ReaderConfig(text_columns=["text"], id_column="id", is_resolved=True)
    batches = ingest_inputs(job, [Input("the answers", frame=frame)], reader)
    entries = build_segment_entries(job, batches)
    config = (
        reference.manifest.preprocessing
        if reference
        else PreprocessingConfig.from_options(preprocessors)
    )
    snapshot = _index_batches(job, batches, entries, pipeline, config)
    if reference is None:
        return fit_maps(job, snapshot)
    entries = assign_segments(job, snapshot.manifest.segments, reference)
    return store_predictions(job, reference.copy_with(segments=tuple(entries)))


def fit_required_maps(
    job: Job, snapshot: Snapshot, previous: Snapshot | None = None, keep_topics: bool = True
) -> Snapshot:
    """Call `fit_maps`, and raise `InputError` if the documents yield no map."""
    if not snapshot.index.count:
        raise InputError("There is nothing to map: the collection is empty. Add documents first.")
    snapshot = fit_maps(job, snapshot, previous, keep_topics)
    if snapshot.manifest.models is None:
        raise InputError(
            f"There is nothing to map: no document has a word in "
            f"{format_names(snapshot.manifest.reader.text_columns)} other than stop words. "
            "Build with "
            "--text naming the text column, or with --no-map."
        )
    if problem := find_map_problem(snapshot.copy_with()):
        log.warning("%s", problem)
    return snapshot


def commit_snapshot(writer: storage.Writer, snapshot: Snapshot) -> None:
    """Commit `snapshot`'s manifest, and advance the generation of the Whoosh view."""
    snapshot = store_predictions(Job(writer, quiet=True), snapshot)
    # Repair the view first, so that a crash cannot leave a committed manifest without one.
    if find_view_error(writer.directory):
        write_view(writer.directory, snapshot.pipeline)
    writer.commit(to_json(snapshot.manifest))
    write_view(writer.directory, snapshot.pipeline)


def _open_edited_snapshot(writer: storage.Writer) -> Snapshot | None:
    """Open the collection that a build replaces, if it is readable and its topics were edited."""
    with suppress(StorageError):
        snapshot = Snapshot.open(writer.directory)
        if snapshot.topics is not None:
            tree = build_dataset(snapshot).maps[MAP_NAME].topic_tree
            if snapshot.manifest.has_topic_edits or tree.user_names:
                return snapshot.copy_with(topic_tree=tree, has_topic_edits=True)
    return None


def _read_classifiers(writer: storage.Writer) -> tuple[ClassifierEntry, ...]:
    """Return the classifiers of the collection that a build replaces, if it is readable."""
    with suppress(StorageError):
        return Snapshot.open(writer.directory).manifest.classifiers
    return ()


def _open_job(writer: storage.Writer, options: BuildOptions) -> AbstractContextManager[Job]:
    if options.scheduler is None:
        return nullcontext(Job(writer, options.jobs))
    return open_dask_job(writer, options.jobs, options.scheduler)


def _index_batches(
    job: Job,
    batches: Sequence[IngestedBatch],
    entries: list[SegmentEntry],
    pipeline: PipelineConfig,
    preprocessing: PreprocessingConfig,
) -> Snapshot:
    """Index `entries`. The preprocessors are fitted on them, unless they have a stored state."""
    manifest = CollectionManifest(
        preprocessing=preprocessing,
        pipeline=pipeline,
        reader=replace(batches[0].reader, known_columns=()),
        column_types=merge_column_types([batch.column_types for batch in batches]),
    )
    empty_snapshot = Snapshot(job.staging, manifest)
    if preprocessing.state_file is None:
        empty_snapshot = fit_preprocessors(job, empty_snapshot, entries)
    return empty_snapshot.with_segments(job.run(analyze_segment, entries, empty_snapshot))


def _describe_batches(batches: Sequence[IngestedBatch]) -> str:
    columns = batches[0].reader.columns
    roles = [f"text in {format_names(columns.text)}"]
    roles += [f"title in {columns.title!r}"] if columns.title else []
    roles += [f"id in {columns.id!r}" if columns.id else "content hashes as ids"]
    return f"Rows: {sum(map(len, batches)):,}, with {', '.join(roles)}"
