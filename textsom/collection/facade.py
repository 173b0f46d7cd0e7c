"""`Collection`: the public interface to a directory of indexed and mapped documents."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import polars as pl

from textsom import storage
from textsom.collection.classifier_api import ClassifierCorpus
from textsom.collection.codebook_api import CodedCorpus
from textsom.collection.corpus_state import PathLike
from textsom.collection.searching import to_string_list
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_api import EDIT_LOCK_TIMEOUT, EditPlanner, TopicCorpus
from textsom.errors import InputError
lazy from textsom.analysis.codes import append_code_columns
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.collection.build import BuildOptions, build_collection
lazy from textsom.collection.classifier_training import ClassifierUpdate
lazy from textsom.collection.datasets import MAP_NAME, build_dataset
lazy from textsom.collection.diagnostics import summarize_collection, verify_directory
lazy from textsom.collection.map_training import assign_texts
lazy from textsom.collection.topic_edits import TopicEdit
lazy from textsom.collection.topic_training import TopicChanges
lazy from textsom.collection.topics import build_topic_table
lazy from textsom.collection.typed_table import convert_column_types
lazy from textsom.collection.updates import (
    Changes,
    ReaderOverrides,
    add_documents,
    edit_topics,
    refit_collection,
    remove_documents,
    update_classifiers,
    write_subset,
)
lazy from textsom.collection.vectors import VectorSource
lazy from textsom.collection.whoosh_export import export_whoosh


class Collection(ClassifierCorpus, CodedCorpus, TopicCorpus):
    """Documents with a search index, a map and topics. Create one with `build` or `open`.

    An instance reads the state that was committed when it was opened. That state changes only
    through the instance's own updates and `refresh`.
    """

    def __init__(self, reader: storage.DirectoryReader) -> None:
        self._reader = reader
        self.snapshot = Snapshot.from_reader(reader)
        self._cached_dataset: tuple[Snapshot, Dataset] | None = None

    @classmethod
    def build(
        cls,
        sources: Any,
        output_directory: PathLike,
        *,
        text: str | Sequence[str] | None = None,
        title: str | None = None,
        id: str | None = None,
        language: str | Sequence[str] | None = None,
        preprocessors: str | Sequence[str] | None = None,
        map_text: str | Sequence[str] | None = None,
        tokenizer: str | None = None,
        stemmer: str | None = None,
        encoder: str | None = None,
        labeler: str | None = None,
        source: str | None = None,
        set: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        stop_words: Iterable[str] | None = None,
        vectors: VectorSource = None,
        layers: int | None = None,
        map: bool = True,
        segment_size: int | None = None,
        jobs: int | None = None,
        scheduler: Any = None,
        overwrite: bool = False,
        wait: float = 0,
    ) -> Self:
        """Index and map documents, and save them as a collection.

        Parameters
        ----------
        sources : path-like, data frame, mapping or iterable
            Files, directories or globs; a Polars or pandas data frame; a mapping of columns; or a
            list of records or of texts.
        output_directory : path-like
            The directory to create.
        text : str or sequence of str, optional
            The text column, or several to concatenate. Inferred by default.
        title : str, optional
            The title column, or "" for none. Inferred by default.
        id : str, optional
            The id column, or "" to use content hashes. Inferred by default.
        language : str or sequence of str, optional
            Language codes or names, such as "fi" or "en,fi,sv". Detected by default.
        preprocessors : str or sequence of str, optional
            The preprocessors' names, in order; ``[]`` for none. "default" stands for the built-in
            ones, which remove markup and mask e-mail structure, code and boilerplate.
        map_text : str or sequence of str, optional
            The only columns that shape the map. Other text columns and the title stay searchable.
        tokenizer, stemmer, encoder, labeler : str, optional
            Component names. The defaults are "standard", the language's stemmer, "lsi" (or
            a plugin's choice) and "lagus-kaski".
        source : str, optional
            The name of the component that reads the files. By default, chosen by file extension.
        set : mapping, optional
            Component settings by `COMPONENT.KEY`, such as ``{"lsi.dimensions": 64}``.
        encoding : str, optional
            The character encoding of text files.
        stop_words : iterable of str, optional
            Additional words to exclude from the map and its labels. They stay searchable.
        vectors : str, path-like or array-like of shape (row_count, dimensions), optional
            Precomputed document vectors: a column name, a .npy file or an array.
        layers : int, optional
            The map's depth, from 1 to 10: its finest layer has ``4**layers`` nodes. By default,
            derived from the document count.
        map : bool, default True
            If False, build only the search index.
        segment_size : int, optional
            The maximum number of documents per segment. A segment is always limited to about
            100 MB of input.
        jobs : int, optional
            The number of threads. By default, all cores.
        scheduler : str or distributed.Client, optional
            Build on Dask: "local", a scheduler address, or a client.
        overwrite : bool, default False
            Replace a collection or study in `output_directory`. Saved groups and edited topics
            are retained.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        Collection

        Raises
        ------
        TextsomError
            If the input or an option is invalid, or the directory cannot be written.
        """
        options = BuildOptions(
            text=text,
            title=title,
            id=id,
            language=language,
            preprocessors=preprocessors,
            map_text=map_text,
            tokenizer=tokenizer,
            stemmer=stemmer,
            encoder=encoder,
            labeler=labeler,
            source=source,
            settings=set,
            encoding=encoding,
            stop_words=stop_words,
            vectors=vectors,
            layers=layers,
            map=map,
            segment_size=segment_size,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            wait=wait,
        )
        build_collection(sources, output_directory, options)
        collection = cls.open(output_directory)
        collection._warn_about_missing_members()
        return collection

    @classmethod
    def open(cls, directory: PathLike) -> Self:
        """Open the latest committed state of a collection. This never waits for a writer.

        Parameters
        ----------
        directory : path-like
            The output directory of a build.

        Returns
        -------
        Collection
        """
        return cls(storage.open_reader(directory))

    @property
    def directory(self) -> Path:
        """The absolute path of the collection's directory."""
        return self._reader.directory

    @property
    def source_paths(self) -> tuple[Path, ...]:
        """The resolved paths that the build and each `add` read, if the manifest records them."""
        return tuple(map(Path, self.snapshot.manifest.source_paths))

    @property
    def dataset(self) -> Dataset:
        """The live documents, with their variables and map, as analyses and views read them."""
        snapshot, cached = self.snapshot, self._cached_dataset
        if cached is None or cached[0] is not snapshot:
            cached = self._cached_dataset = snapshot, build_dataset(snapshot)
        return self._attach_codebooks(cached[1])

    def refresh(self) -> bool:
        """Load the updates that other writers have committed.

        Returns
        -------
        bool
            Whether the state changed.
        """
        if self._reader.is_current():
            return self._refresh_codebooks()
        reader = storage.open_reader(self.directory)
        self.snapshot = Snapshot.from_reader(reader, previous=self.snapshot)
        self._reader = reader
        # The caches reference the previous snapshot, which keeps its deleted files mapped.
        self._cached_dataset = self._coded_dataset = self._cached_filter = None
        return True

    def __len__(self) -> int:
        return self.snapshot.index.count

    def __repr__(self) -> str:
        return f"<Collection {self.directory.name!r} of {len(self):,} documents>"

    def info(self) -> dict[str, Any]:
        """Summarize the collection's size, columns, components, maps and drift.

        Returns
        -------
        dict
            The output of `textsom info --json`. Its key "refit_due" recommends a `refit`.
        """
        return summarize_collection(self.snapshot)

    def table(self, topics: int | None = None, *, typed: bool = True) -> pl.DataFrame:
        """Return every input row with its node and topic.

        Parameters
        ----------
        topics : int, optional
            Cut the map into this many topics instead of the stored number.
        typed : bool, default True
            Convert input columns of numbers or dates to those types. If False, cells are exactly
            as they were read, as in exports.

        Returns
        -------
        polars.DataFrame
            The columns `id`, `node`, `topic`, `topic_keywords`, `unplaced`, `topic_name` and
            `topic_confidence`, then the input's. Only the stored topics have a confidence.
        """
        has_topics = topics is not None or self.snapshot.topics is not None
        text_map = self._get_text_map(None) if has_topics else None
        table = build_topic_table(self.snapshot, text_map, topics)
        reader = self.snapshot.manifest.reader
        text_columns = {*reader.text_columns, reader.title_column, reader.id_column}
        table = (
            convert_column_types(table, {*self.snapshot.column_names} - text_columns)
            if typed
            else table
        )
        return append_code_columns(table, self.dataset)

    def place(
        self, texts: Sequence[str], titles: Sequence[str] | None = None, jobs: int | None = None
    ) -> list[int | None]:
        """Find the best-matching unit of each text, without adding it to the collection.

        Parameters
        ----------
        texts : sequence of str
            The texts.
        titles : sequence of str, optional
            One title per text.
        jobs : int, optional
            The number of threads. By default, all cores.

        Returns
        -------
        list of int or None
            The node on the finest layer, or None for a text with no term known to the encoder.
        """
        return assign_texts(self.snapshot, to_string_list(texts), titles, jobs)

    def add(
        self,
        sources: Any,
        *,
        prune: bool = False,
        text: str | Sequence[str] | None = None,
        title: str | None = None,
        id: str | None = None,
        source: str | None = None,
        set: Mapping[str, Any] | None = None,
        encoding: str | None = None,
        vectors: VectorSource = None,
        jobs: int | None = None,
        wait: float = 0,
    ) -> Changes:
        """Insert rows with new ids and replace changed rows, atomically. The map is not retrained.

        Parameters
        ----------
        sources : path-like, data frame, mapping or iterable
            As in `build`.
        prune : bool, default False
            Also remove the documents whose ids are not in `sources`.
        text, title, id, source, encoding : optional
            Override the build's values for this call.
        set : mapping, optional
            Settings of source components, by `COMPONENT.KEY`.
        vectors : str, path-like or array-like of shape (row_count, dimensions), optional
            Precomputed vectors. Required if the build used an array or a file of them.
        jobs : int, optional
            The number of threads. By default, all cores.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        Changes
        """
        overrides = ReaderOverrides(
            text=text,
            title=title,
            id=id,
            source=source,
            encoding=encoding,
            settings=set,
            vectors=vectors,
        )
        changes = add_documents(
            self.directory, sources, overrides, prune=prune, wait=wait, jobs=jobs
        )
        self.refresh()
        return changes

    def remove(self, ids: Iterable[str] | str, *, purge: bool = False, wait: float = 0) -> Changes:
        """Remove documents, atomically. If any id is unknown, nothing is removed.

        Parameters
        ----------
        ids : str or iterable of str
            The documents' ids.
        purge : bool, default False
            Also erase the documents' data from the directory, which requires refitting the maps.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        Changes
        """
        ids = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
        changes = remove_documents(self.directory, list(map(str, ids)), purge=purge, wait=wait)
        self.refresh()
        if purge:
            storage.erase_unreferenced_files(self.directory, wait)
        return changes

    def refit(
        self,
        *,
        reset_topics: bool = False,
        stop_words: str | Iterable[str] = (),
        reanalyze: bool = False,
        layers: int | None = None,
        wait: float = 0,
        jobs: int | None = None,
    ) -> TopicChanges:
        """Retrain the encoder, the maps and the labels. The topics and their edits are kept.

        Parameters
        ----------
        reset_topics : bool, default False
            Cluster the documents afresh, and drop the topics' ids, names and edits.
        stop_words : str or iterable of str
            More words to exclude from the map and its labels, from now on. They stay searchable.
        reanalyze : bool, default False
            Reindex first, as an upgrade of the tokenizer or the stemmer requires.
        layers : int, optional
            A new map depth, from 1 to 10.
        wait : float, default 0
            The write lock timeout in seconds.
        jobs : int, optional
            The number of threads. By default, all cores.

        Returns
        -------
        TopicChanges
        """
        changes = refit_collection(
            self.directory,
            reset_topics=reset_topics,
            stop_words=" ".join(to_string_list(stop_words)).replace(",", " ").split(),
            reanalyze=reanalyze,
            layers=layers,
            wait=wait,
            jobs=jobs,
        )
        self.refresh()
        self._warn_about_missing_members()
        return changes

    def check(self, repair: bool = False) -> None:
        """Verify the checksum of every file.

        Parameters
        ----------
        repair : bool, default False
            Rebuild the Whoosh view if it is missing or corrupt.

        Raises
        ------
        DamagedError
            If a file is missing or corrupt.
        """
        verify_directory(self.directory, repair)

    def export_whoosh(self, output_directory: PathLike) -> None:
        """Write a standalone Whoosh index, for programs that do not have textsom.

        Parameters
        ----------
        output_directory : path-like
            The directory to create. It must not exist.
        """
        export_whoosh(self.snapshot, Path(output_directory))

    def _get_snapshot(self, map: str | None) -> Snapshot:
        snapshot = self.snapshot
        if map is not None and map not in (*snapshot.manifest.reader.text_columns, MAP_NAME):
            raise InputError(f"A collection has one map, so --map {map!r} is only for studies.")
        return snapshot

    def _resolve_document_ids(self, ids: list[str], map: str | None) -> list[str]:
        return ids

    def _write_subset(
        self, rows: np.ndarray, output_directory: PathLike, overwrite: bool, jobs: int | None
    ) -> None:
        docs = self.snapshot.index.live_docs[rows]
        write_subset(self.snapshot, docs, Path(output_directory), overwrite, jobs)

    def _commit_classifier_update[R](
        self, map: str | None, update: ClassifierUpdate[R], jobs: int | None, wait: float
    ) -> R:
        self._get_snapshot(map)  # validates `map`
        return update_classifiers(self.directory, update, jobs, wait)

    def _commit_topic_edit(self, map_name: str, plan_edit: EditPlanner) -> TopicEdit:
        return edit_topics(self.directory, plan_edit, EDIT_LOCK_TIMEOUT)
