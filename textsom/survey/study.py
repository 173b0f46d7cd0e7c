"""`Study`: the public interface to a directory of mapped survey responses."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
lazy import polars as pl

from textsom.analysis.selection import select_by_ids
from textsom.collection.classifier_api import ClassifierCorpus
from textsom.collection.codebook_api import CodedCorpus
from textsom.collection.corpus_state import PathLike
from textsom.collection.searching import to_string_list
from textsom.collection.topic_api import EDIT_LOCK_TIMEOUT, EditPlanner, TopicCorpus
from textsom.errors import InputError, format_names
from textsom.survey.snapshot import StudySnapshot
lazy from textsom.analysis.codes import append_code_columns
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.collection.classifier_training import ClassifierUpdate
lazy from textsom.collection.diagnostics import verify_directory
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.collection.topic_edits import TopicEdit
lazy from textsom.collection.topic_training import TopicChanges
lazy from textsom.collection.typed_table import convert_column_types
lazy from textsom.survey.classifier_updates import update_question_classifiers
lazy from textsom.survey.comparison import compare_populations
lazy from textsom.survey.export import build_export_table
lazy from textsom.survey.jobs import add_wave, conclude_study, run_study, write_subset
lazy from textsom.survey.non_answers import ANSWERED, classify_answers
lazy from textsom.survey.summary import summarize_codebooks, summarize_study
lazy from textsom.survey.topic_updates import edit_question_topics, rename_respondent_group


class Study(ClassifierCorpus, CodedCorpus, TopicCorpus):
    """Survey responses with a map per block and open question. Create one with `run` or `open`.

    An instance reads the state that was committed when it was opened. That state changes only
    through the instance's own updates and `refresh`.

    Attributes
    ----------
    topic_changes : dict of str to TopicChanges
        If `run` replaced a study and returned this instance, what changed in each open question.
    """

    def __init__(self, snapshot: StudySnapshot) -> None:
        self.snapshot = snapshot
        self.topic_changes: dict[str, TopicChanges] = {}

    @classmethod
    def run(
        cls,
        spec: PathLike,
        output_directory: PathLike,
        *,
        overwrite: bool = False,
        reset_topics: bool = False,
        jobs: int | None = None,
        wait: float = 0,
    ) -> Self:
        """Analyse the survey that a specification describes, and save it as a study.

        Parameters
        ----------
        spec : path-like
            The TOML specification.
        output_directory : path-like
            The directory to create. A study in it is replaced, and its saved groups and the topics
            of its open questions are retained.
        overwrite : bool, default False
            Also replace a collection, or a study with added waves that `spec` does not list.
        reset_topics : bool, default False
            Cluster the answers afresh, and drop the topics' ids, names and edits.
        jobs : int, optional
            The number of threads. By default, all cores.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        Study
        """
        changes = run_study(spec, output_directory, overwrite, jobs, wait, reset_topics)
        study = cls.open(output_directory)
        study.topic_changes = changes
        study._warn_about_missing_members()
        return study

    @classmethod
    def open(cls, directory: PathLike) -> Self:
        """Open the latest committed state of a study. This never waits for a writer.

        Parameters
        ----------
        directory : path-like
            The output directory of `run`.

        Returns
        -------
        Study
        """
        return cls(StudySnapshot.open(directory))

    @property
    def directory(self) -> Path:
        """The absolute path of the study's directory."""
        return self.snapshot.directory

    @property
    def source_paths(self) -> tuple[Path, ...]:
        """The resolved paths of the specifications and data files, if the manifest records them."""
        return tuple(map(Path, self.snapshot.manifest.source_paths))

    @property
    def dataset(self) -> Dataset:
        """The respondents, with their variables and maps, as analyses and views read them."""
        return self._attach_codebooks(self.snapshot.dataset, self.snapshot.manifest.codebooks)

    def refresh(self) -> bool:
        """Load the updates that other writers have committed.

        Returns
        -------
        bool
            Whether the state changed.
        """
        if self.snapshot.reader.is_current():
            return self._refresh_codebooks()
        self.snapshot = StudySnapshot.open(self.directory)
        self._coded_dataset = self._cached_filter = None
        return True

    def __len__(self) -> int:
        return len(self.snapshot.ids)

    def __repr__(self) -> str:
        return f"<Study {self.directory.name!r} of {len(self):,} respondents>"

    def info(self) -> dict[str, Any]:
        """Summarize each map's size, Cronbach's alpha, non-answers and proposed groups.

        Returns
        -------
        dict
            The output of `textsom survey show --json`.
        """
        return summarize_study(self.snapshot) | {"codebooks": summarize_codebooks(self.dataset)}

    def table(self, topics: int | None = None, *, typed: bool = True) -> pl.DataFrame:
        """Return every respondent's responses, nodes, groups and membership grades.

        Parameters
        ----------
        topics : int, optional
            Cut the main map into this many groups instead of the proposed number.
        typed : bool, default True
            Convert input columns of numbers or dates to those types. If False, cells are exactly
            as they were read, as in exports.

        Returns
        -------
        polars.DataFrame
        """
        table, responses = build_export_table(self.snapshot, topics), self.snapshot.responses
        columns = {*responses.table.columns} - {
            *responses.text_columns.values(),
            self.snapshot.manifest.spec_json.get("id"),
        }
        table = convert_column_types(table, columns) if typed else table
        return append_code_columns(table, self.dataset)

    def compare(self, by: str | None = None) -> dict[str, Any]:
        """Compare waves, or the categories of a background variable, on the same maps.

        Parameters
        ----------
        by : str, optional
            The background variable. By default, the specification's wave column.

        Returns
        -------
        dict
            The output of `textsom survey compare --json`.
        """
        return compare_populations(self.dataset, by or self.snapshot.manifest.responses.wave_column)

    def add(
        self, sources: PathLike | Sequence[PathLike], *, jobs: int | None = None, wait: float = 0
    ) -> int:
        """Assign a new wave's respondents to the existing maps, without retraining them.

        Parameters
        ----------
        sources : path-like or sequence of path-like
            Data files that match the study's specification, or one TOML specification of the wave.
        jobs : int, optional
            The number of threads. By default, all cores.
        wait : float, default 0
            The write lock timeout in seconds.

        Returns
        -------
        int
            The number of respondents added.
        """
        paths = [sources] if isinstance(sources, str | os.PathLike) else sources
        added_count = add_wave(self.directory, paths, jobs, wait)
        self.refresh()
        return added_count

    def conclude(
        self, groups: Sequence[str] = (), *, jobs: int | None = None, wait: float = 0
    ) -> None:
        """Retrain the concluding map on the respondents' membership grades in some groups.

        Parameters
        ----------
        groups : sequence of str, optional
            Names of proposed or saved groups. By default, all proposed groups.
        jobs : int, optional
            The number of threads. By default, all cores.
        wait : float, default 0
            The write lock timeout in seconds.
        """
        conclude_study(self.directory, to_string_list(groups), jobs, wait)
        self.refresh()

    def check(self) -> None:
        """Verify the checksum of every file.

        Raises
        ------
        DamagedError
            If a file is missing or corrupt.
        """
        verify_directory(self.directory)

    def _commit_classifier_update[R](
        self, map: str | None, update: ClassifierUpdate[R], jobs: int | None, wait: float
    ) -> R:
        return update_question_classifiers(self.directory, map, update, jobs, wait)

    def _commit_topic_edit(self, map_name: str, plan_edit: EditPlanner) -> TopicEdit:
        return edit_question_topics(self.directory, map_name, plan_edit, EDIT_LOCK_TIMEOUT)

    def _set_topic_name(self, map_name: str, topic: int, name: str | None) -> None:
        if self.dataset.get_map(map_name).kind == "text":
            super()._set_topic_name(map_name, topic, name)
        else:
            rename_respondent_group(self.directory, map_name, topic, name, EDIT_LOCK_TIMEOUT)
            self.refresh()

    def _clear_non_answers(self, map_name: str, texts: list[str]) -> list[str]:
        statuses = classify_answers(
            texts,
            self._get_snapshot(map_name).pipeline.language_list,
            self.snapshot.manifest.parse_spec().texts[map_name].non_answers,
        )
        pairs = zip(texts, statuses, strict=True)
        return [text if status == ANSWERED else "" for text, status in pairs]

    def _get_snapshot(self, map: str | None) -> Snapshot:
        return self.dataset.get_text_field(map).corpus

    def _resolve_document_ids(self, ids: list[str], map: str | None) -> list[str]:
        dataset = self.dataset
        rows = [select_by_ids(dataset, [id_]).rows[0] for id_ in ids]
        docs = dataset.get_text_field(map).documents[rows]
        if nonrespondent_ids := [id_ for id_, doc in zip(ids, docs, strict=True) if doc < 0]:
            raise InputError(
                f"{format_names(nonrespondent_ids)} gave no answer to that question. "
                "Choose another "
                "respondent."
            )
        return [dataset.ids[row] for row in rows]

    def _write_subset(
        self, rows: np.ndarray, output_directory: PathLike, overwrite: bool, jobs: int | None
    ) -> None:
        write_subset(self.snapshot, rows, output_directory, overwrite, jobs)
