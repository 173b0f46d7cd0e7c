"""An immutable point-in-time view of a study, whose parts are loaded on first use."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
lazy import polars as pl

from textsom import storage
from textsom.analysis.dataset import Dataset, Map
from textsom.analysis.text_field import TextField
from textsom.analysis.variables import encode_categorical
from textsom.collection.classifier_prediction import (
    PredictedColumn,
    list_series,
    load_predicted_columns,
)
from textsom.collection.datasets import build_text_field, build_text_map
from textsom.collection.language_column import build_language_columns
from textsom.collection.migration import attach_topic_names
from textsom.collection.snapshot import Snapshot
from textsom.errors import StorageError
from textsom.kernels.fork_guard import fork_checked_property
from textsom.kernels.string_arrays import StringArray
from textsom.storage.reader import DirectoryReader
from textsom.storage.schema import from_json
from textsom.survey.manifest import StudyManifest
from textsom.survey.maps import StudyMap, compute_sample_order
from textsom.topics.topic_tree import TopicTree
lazy from textsom.survey.common_items import WaveRestriction
lazy from textsom.survey.concluding import describe_clusters
lazy from textsom.survey.response_store import load_responses
lazy from textsom.survey.responses import Responses
lazy from textsom.survey.variables import build_filter_table, iter_variables

SINGLE_TOPIC_NAME = "everyone"
"""The name of the only topic of a map that has no proposed groups."""


class StudySnapshot:
    """A study's manifest with its responses and maps.

    Parameters
    ----------
    reader : DirectoryReader
        A committed state of a study's directory.
    """

    def __init__(self, reader: DirectoryReader) -> None:
        if reader.kind != "study":
            raise StorageError(
                f"{reader.directory} is a {reader.kind}; this operation requires a study. "
                "Create one with `textsom survey run`."
            )
        self.reader = reader
        self.directory = reader.directory
        self.manifest = from_json(StudyManifest, reader.body)
        self._response_arrays = reader.read_arrays(self.manifest.responses.arrays_file)
        self.ids = StringArray.from_arrays(self._response_arrays, "ids")

    @classmethod
    def open(cls, directory: str | os.PathLike[str]) -> StudySnapshot:
        """Open the latest committed state of the study in `directory`."""
        return cls(storage.open_reader(directory))

    @fork_checked_property
    def responses(self) -> Responses:
        return load_responses(self.reader, self.manifest.responses)

    @cached_property
    def maps(self) -> dict[str, StudyMap]:
        """The maps by name. The main map is first: the concluding map, if there is one."""
        return {entry.name: StudyMap.load(self.reader, entry) for entry in self.manifest.maps}

    @cached_property
    def sample_order(self) -> np.ndarray:
        """The rows in id hash order. Every training sample is a prefix of it."""
        return compute_sample_order(self.ids)

    def list_group_names(self, study_map: StudyMap) -> list[str]:
        """Return a map's group names, prefixed with its name unless it is the concluding map."""
        is_main = study_map.name == self.manifest.maps[0].name
        map_name = " ".join(study_map.name.split())
        prefix = "" if is_main and study_map.kind == "concluding" else f"{map_name}: "
        return [prefix + group.name for group in study_map.groups]

    @cached_property
    def dataset(self) -> Dataset:
        columns = dict(self.manifest.responses.text_columns)
        texts = {
            name: build_text_field(
                Snapshot(self.reader, study_map.collection_manifest),
                study_map.assignments.require_documents(),
                [columns[name]],
                count_duplicates=True,
            )
            for name, study_map in self.maps.items()
            if study_map.collection_manifest is not None
        }
        maps = {}
        for name, study_map in self.maps.items():
            if study_map.kind != "text":
                maps[name] = self._build_scale_map(study_map)
            elif study_map.groups:
                maps[name] = self._build_text_map(study_map, texts[name])
        dataset = _RespondentDataset(
            name=self.directory.name,
            kind="study",
            ids=self.ids,
            load_table=lambda: build_filter_table(self.responses, self.maps.values()).with_columns(
                *self.language_columns, *list_series(self.predicted_columns)
            ),
            load_variables=lambda: [
                *iter_variables(self.responses, self.manifest.file_column),
                *map(encode_categorical, self.language_columns),
                *(column.variable for column in self.predicted_columns),
            ],
            maps=maps,
            texts=texts,
            weights=self._response_arrays.get("weights"),
            clusters=self._response_arrays.get("clusters"),
            strata=self._response_arrays.get("strata"),
            proposed={
                name: (study_map.name, topic)
                for study_map in self.maps.values()
                for topic, name in zip(
                    study_map.topic_ids, self.list_group_names(study_map), strict=True
                )
            },
            snapshot=self,
        )
        return attach_topic_names(dataset, self.reader)

    @cached_property
    def language_columns(self) -> list[pl.Series]:
        """The column of each respondent's language, if the answers have several languages."""
        fields = [(field.corpus, field.documents) for field in self.dataset.texts.values()]
        return build_language_columns(fields, self.responses.table.columns)

    @fork_checked_property
    def predicted_columns(self) -> list[PredictedColumn]:
        """The predictions of the open questions' classifiers."""
        return load_predicted_columns(self.dataset.texts, self.responses.table.columns)

    def _build_text_map(self, study_map: StudyMap, text_field: TextField) -> Map:
        dataset_map = build_text_map(
            study_map.name,
            text_field.corpus,
            text_field.documents,
            text_field.columns,
            self.manifest.get_map_title(study_map.name),
        )
        assert dataset_map is not None
        labels = [*dataset_map.topic_labels]
        names = [", ".join(words[:3]) or f"topic {topic}" for topic, words in enumerate(labels)]
        for topic, group in zip(study_map.topic_ids, study_map.groups, strict=True):
            labels[topic], names[topic] = group.traits, group.name
        dataset_map.topic_labels, dataset_map.topic_names = labels, names
        return dataset_map

    def _build_scale_map(self, study_map: StudyMap) -> Map:
        """Adapt a block's map or the concluding map, whose labels describe scale scores."""
        responses, is_block = self.manifest.responses, study_map.kind == "block"
        blocks = [b for name, b in responses.blocks if not is_block or name == study_map.name]
        items = tuple(item for block in blocks for item in block.items)
        text_columns = () if is_block else tuple(column for _, column in responses.text_columns)

        @cache
        def label_nodes(layer: int) -> list[list[str]]:
            return self._describe_nodes(study_map, dataset_map.get_row_nodes(layer), 4**layer)

        som = study_map.require_som()
        dataset_map = Map(
            name=study_map.name,
            kind=study_map.kind,
            tree=som.tree,
            layer=som.layer_choice.layer,
            nodes=study_map.assignments.nodes,
            node_topics=som.node_groups,
            topic_labels=[group.traits for group in study_map.groups] or [[SINGLE_TOPIC_NAME]],
            node_labels=label_nodes,
            trained_on=items + text_columns,
            title=self.manifest.get_map_title(study_map.name),
            choice=som.layer_choice,
            row_topics=study_map.assignments.groups,
            topic_names=[group.name for group in study_map.groups] or [SINGLE_TOPIC_NAME],
            topics_defined_by=items or text_columns,
            topic_tree=study_map.topic_tree or TopicTree(),
        )
        return dataset_map

    def _describe_nodes(
        self, study_map: StudyMap, nodes: np.ndarray, node_count: int
    ) -> list[list[str]]:
        blocks = self.responses.blocks
        blocks = {"": blocks[study_map.name]} if study_map.kind == "block" else blocks
        return describe_clusters(
            [*self.maps.values()][1:], blocks, nodes, node_count, self.sample_order
        )


@dataclass(eq=False, kw_only=True)
class _RespondentDataset(Dataset):
    """A dataset that finds an id with or without its `FILE:` prefix, and knows its waves.

    Ids gain the prefix when a second data file is added, and saved groups may hold either form.
    """

    snapshot: StudySnapshot

    def restrict_to_common_items(
        self, sides: np.ndarray, defined_by: Iterable[str]
    ) -> tuple[Dataset, dict[str, str]]:
        restriction = self._find_compared_waves(sides, frozenset(defined_by))
        if restriction is None:
            return self, {}
        blocks = self.snapshot.responses.blocks
        restriction.restrict_blocks(blocks)
        variables = [restriction.restrict_variable(v) for v in self.variables.values()]
        maps = {
            name: restriction.restrict_map(dataset_map, self.snapshot.maps[name], blocks)
            for name, dataset_map in self.maps.items()
        }
        return replace(self, load_variables=variables.copy, maps=maps), restriction.notes

    def _find_compared_waves(
        self, sides: np.ndarray, defined_by: frozenset[str]
    ) -> WaveRestriction | None:
        """Return a restriction if waves or files define `sides`, or if no two sides share one."""
        manifest, background = self.snapshot.manifest, self.snapshot.responses.background
        for column in (manifest.responses.wave_column, manifest.file_column):
            if column is None or column not in background.columns:
                continue
            variable = encode_categorical(background[column])
            is_compared = (sides >= 0) & variable.answered
            is_present = np.zeros((len(variable.categories), sides.max(initial=0) + 1), bool)
            is_present[variable.values[is_compared], sides[is_compared]] = True
            side_counts = is_present.sum(axis=1)
            if (side_counts > 0).sum() > 1 and (column in defined_by or side_counts.max() == 1):
                waves = np.where((side_counts > 0)[variable.values], variable.values, -1)
                return WaveRestriction(waves, variable.categories)
        return None

    def get_value_codes(self, column: str) -> pl.Series | None:
        return self.snapshot.responses.value_codes.get_column(column, default=None)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        rows = {id_: row for row, id_ in enumerate(self.ids)}
        prefix = f"{self.snapshot.manifest.unprefixed_id_file}:"
        if self.snapshot.manifest.file_column:
            aliases = {
                id_.removeprefix(prefix): row for id_, row in rows.items() if id_.startswith(prefix)
            }
        else:
            aliases = {prefix + id_: row for id_, row in rows.items()}
        return aliases | rows
