"""An immutable point-in-time view of a collection, whose parts are loaded on first use."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
lazy import polars as pl

from textsom import storage
from textsom.collection.analyzer_check import reconcile_search_analyzer
from textsom.collection.manifest import CollectionManifest, ModelFiles, SegmentEntry
from textsom.errors import InputError, StorageError, create_unknown_name_error
from textsom.index.index import Docs, Index
from textsom.index.segment import Segment
from textsom.registry import Registry, default_registry
from textsom.storage.schema import from_json
from textsom.storage.staging import DataFiles
from textsom.text.analyzer import Analyzer
lazy from textsom.collection.row_store import read_rows
lazy from textsom.collection.topic_store import StoredTopics
lazy from textsom.encoders.word_map import WordMap
lazy from textsom.labels.label_store import MapLabels
lazy from textsom.preprocessors.chain import PreprocessorChain
lazy from textsom.preprocessors.documents import prepare_documents
lazy from textsom.protocols import Encoder
lazy from textsom.retrieval.searcher import Searcher
lazy from textsom.text.stream import TextBatch
lazy from textsom.topics.document_map import DocumentMap

log = logging.getLogger(__name__)

ANALYZER_CHANGED_MESSAGE = (
    "The installed tokenizer or stemmer produces other terms than the one that indexed this "
    "collection, so old and new terms would not match. Run `textsom refit DIR --reanalyze`."
)


class Snapshot:
    """A manifest with its index and models. It implements the `Corpus` protocol.

    Parameters
    ----------
    files : DataFiles
        Provides the data files that `manifest` references.
    manifest : CollectionManifest
    previous : Snapshot, optional
        A snapshot whose loaded analyzer and encoder are reused if their configuration is equal.
        No reference to it is retained.
    """

    def __init__(
        self, files: DataFiles, manifest: CollectionManifest, previous: Snapshot | None = None
    ) -> None:
        self.files = files
        self.manifest = manifest
        self.pipeline = manifest.pipeline
        self.model_files = manifest.models or ModelFiles()
        self._analyzer: Analyzer | None = None
        self._encoder: Encoder | None = None
        if previous is not None and previous.pipeline == self.pipeline:
            self._analyzer = previous._analyzer
            if previous.model_files.encoder == self.model_files.encoder:
                self._encoder = previous._encoder

    @classmethod
    def open(cls, directory: str | os.PathLike[str], previous: Snapshot | None = None) -> Snapshot:
        """Open the latest committed state of the collection in `directory`."""
        return cls.from_reader(storage.open_reader(directory), previous)

    @classmethod
    def from_reader(
        cls, reader: storage.DirectoryReader, previous: Snapshot | None = None
    ) -> Snapshot:
        if reader.kind != "collection":
            raise StorageError(
                f"{reader.directory} is a {reader.kind}; this operation requires a collection. "
                "Update a study with `textsom survey run`, and open it with `Study.open`."
            )
        return cls(reader, from_json(CollectionManifest, reader.body), previous)

    def copy_with(self, **manifest_fields: Any) -> Snapshot:
        """Return a snapshot with these manifest fields replaced, and its index not yet loaded."""
        return Snapshot(self.files, replace(self.manifest, **manifest_fields), self)

    def with_segments(self, entries: Iterable[SegmentEntry]) -> Snapshot:
        return self.copy_with(segments=tuple(entries))

    def with_models(self, **fields: Any) -> Snapshot:
        """Return a snapshot with the given fields of `ModelFiles` replaced."""
        return self.copy_with(models=replace(self.model_files, **fields))

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle no loaded parts: a Dask worker loads them from the files.
        return Snapshot, (self.files, self.manifest)

    @property
    def registry(self) -> Registry:
        return default_registry()

    def read_segment_arrays(self, entry: SegmentEntry) -> dict[str, np.ndarray]:
        array_files = map(self.files.read_arrays, entry.files.names)
        return {name: array for arrays in array_files for name, array in arrays.items()}

    def load_segment(self, entry: SegmentEntry) -> Segment:
        return Segment(self.read_segment_arrays(entry))

    def split_by_segment(self, docs: Docs) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index of each segment that contains some of `docs`, and their local numbers."""
        for segment, local_docs, _ in self.index.group_by_segment(docs):
            yield self.index.segments.index(segment), local_docs

    @cached_property
    def index(self) -> Index:
        return Index([self.load_segment(entry) for entry in self.manifest.segments])

    @property
    def analyzer(self) -> Analyzer:
        if self._analyzer is None:
            self._analyzer = self.pipeline.create_analyzer()
        return self._analyzer

    @cached_property
    def preprocessors(self) -> PreprocessorChain:
        config = self.manifest.preprocessing
        chain = config.create_chain(self.pipeline.language)
        chain.restore(self.files.read_arrays(config.state_file) if config.state_file else {})
        return chain

    def prepare_batch(
        self, texts: Sequence[str], titles: Sequence[str] | None = None, jobs: int | None = None
    ) -> TextBatch:
        """Preprocess and analyze raw texts as the build did, and return their content."""
        return prepare_documents(self.preprocessors, self.analyzer, texts, titles, jobs).to_batch(
            jobs
        )

    @cached_property
    def searcher(self) -> Searcher:
        if reconcile_search_analyzer(self):
            log.warning(ANALYZER_CHANGED_MESSAGE)
        return Searcher(self)

    @property
    def encoder(self) -> Encoder | None:
        if self._encoder is None and self.model_files.encoder:
            encoder = self.pipeline.create_component("encoder")
            encoder.restore(self.files.read_arrays(self.model_files.encoder))
            self._encoder = encoder
        return self._encoder

    @cached_property
    def document_map(self) -> DocumentMap | None:
        file_name = self.model_files.document_map
        return DocumentMap.from_arrays(self.files.read_arrays(file_name)) if file_name else None

    @cached_property
    def word_map(self) -> WordMap | None:
        file_name = self.model_files.word_map
        return WordMap.from_arrays(self.files.read_arrays(file_name)) if file_name else None

    @cached_property
    def labels(self) -> MapLabels | None:
        file_name = self.model_files.labels
        return MapLabels.from_arrays(self.files.read_arrays(file_name)) if file_name else None

    def require_map(self) -> DocumentMap:
        """Return the document map, or raise `InputError` if there is none."""
        if self.document_map is None:
            raise InputError("This collection has no map. Train one with `textsom refit DIR`.")
        return self.document_map

    @cached_property
    def topics(self) -> StoredTopics | None:
        return StoredTopics(self) if self.model_files.document_map else None

    def require_topics(self) -> StoredTopics:
        """Return the topics, or raise `InputError` if there is no map."""
        self.require_map()
        assert self.topics is not None
        return self.topics

    @cached_property
    def content_keys(self) -> np.ndarray:
        """A hash of each document's terms and precomputed vector, equal for duplicates."""
        index = self.index
        if self.manifest.segments[0].files.input_vectors:
            return index.keys ^ index.get_column("given_keys", np.arange(index.size))
        return index.keys

    @cached_property
    def distinct_docs(self) -> np.ndarray:
        """One live document per distinct non-empty text, in content hash order.

        Models are fitted on a prefix of this array, so neither row order nor duplicates affect
        them. Precomputed vectors are part of the content.
        """
        index = self.index
        hashes, usable_mask = self.content_keys, index.live & (index.lengths > 0)
        if self.manifest.segments[0].files.input_vectors:
            usable_mask = index.live
        docs = np.flatnonzero(usable_mask)
        docs = docs[np.lexsort((index.id_ranks[docs], hashes[docs]))]
        return docs[np.unique(hashes[docs], return_index=True)[1]]

    @property
    def column_names(self) -> list[str]:
        return list(self.manifest.column_types)

    def read_rows(
        self, docs: Docs | None = None, columns: Sequence[str] | None = None
    ) -> pl.DataFrame:
        """Read input columns.

        Parameters
        ----------
        docs : array-like of int, optional
            Document numbers. By default all documents, with null rows for deleted ones.
        columns : sequence of str, optional
            Exact column names. By default all.

        Returns
        -------
        polars.DataFrame
        """
        columns = self.column_names if columns is None else columns
        for name in columns:
            if name not in self.manifest.column_types:
                raise create_unknown_name_error("column", name, self.column_names)
        return read_rows(self.files, self.index, self.manifest.segments, docs, columns)
