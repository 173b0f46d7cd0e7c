"""One map of a study: its model, its proposed groups and the respondents' assignments."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np

from textsom.collection.manifest import CollectionManifest
from textsom.kernels.string_arrays import StringArray
from textsom.storage.schema import Key, from_arrays, to_arrays
from textsom.storage.staging import DataFiles, StagingArea
from textsom.survey.cluster_tendency import Verdict
from textsom.survey.manifest import GroupEntry, MapEntry, MapKind
from textsom.survey.map_model import LabelledSom, MapModel
from textsom.topics.topic_tree import TopicTree

MAX_TRAINING_ROWS = 20_000
"""Maps, group names and centroids are fitted to at most this many respondents."""


@dataclass(frozen=True)
class Assignments:
    """Per-respondent results on one map. An index is -1 for an unassigned respondent.

    Attributes
    ----------
    nodes : ndarray of shape (respondent_count,)
        Best-matching unit on the finest layer.
    groups : ndarray of shape (respondent_count,)
        Indices into `StudyMap.groups`.
    memberships : ndarray of shape (respondent_count, group_count)
    statuses : ndarray of shape (respondent_count,) or None
        For an open question: indices into `non_answers.STATUSES`.
    documents : ndarray of shape (respondent_count,) or None
        For an open question: document numbers in its index.
    """

    nodes: Annotated[np.ndarray, Key("nodes")]
    groups: Annotated[np.ndarray, Key("groups")]
    memberships: Annotated[np.ndarray, Key("memberships")]
    statuses: Annotated[np.ndarray | None, Key("statuses")] = None
    documents: Annotated[np.ndarray | None, Key("documents")] = None

    @classmethod
    def create_unassigned(cls, respondent_count: int = 0) -> Assignments:
        indices = np.full(respondent_count, -1, np.int32)
        return cls(indices, indices, np.zeros((respondent_count, 0), np.float32))

    def require_documents(self) -> np.ndarray:
        """Return `documents`, which only an open question's map has."""
        assert self.documents is not None
        return self.documents


@dataclass(frozen=True)
class StudyMap:
    """The map of a block or an open question, or the concluding map."""

    name: str
    kind: MapKind
    groups: list[GroupEntry] = field(default_factory=list)
    """The proposed groups. Those of an open question are its visible topics."""
    verdict: Verdict | None = None
    """Result of the cluster tendency test. None for an open question."""
    input_group_names: list[str] = field(default_factory=list)
    """Groups that a user selected as the concluding map's inputs. Empty means all proposed."""
    collection_manifest: CollectionManifest | None = None
    """An open question's index and document map."""
    model: MapModel = field(default_factory=MapModel)
    assignments: Assignments = field(default_factory=Assignments.create_unassigned)
    topic_tree: TopicTree | None = None
    """Users' names of the groups of a block or the concluding map."""

    @property
    def topic_ids(self) -> list[int]:
        """The topic id of each of `groups`."""
        return [i if group.topic is None else group.topic for i, group in enumerate(self.groups)]

    @property
    def row_topics(self) -> np.ndarray:
        """Each respondent's topic id, or -1."""
        return np.array([*(self.topic_ids or [0]), -1], np.int32)[self.assignments.groups]

    def save(self, staging: StagingArea) -> MapEntry:
        """Write the arrays to `staging`, and return the manifest entry."""
        return MapEntry(
            name=self.name,
            kind=self.kind,
            groups=self.groups,
            verdict=self.verdict,
            input_group_names=self.input_group_names,
            collection_manifest=self.collection_manifest,
            model_file=staging.write_arrays("model", self.model.pack_arrays()),
            assignments_file=staging.write_arrays("places", to_arrays(self.assignments)),
            topic_tree=self.topic_tree,
        )

    @classmethod
    def load(cls, files: DataFiles, entry: MapEntry) -> StudyMap:
        return cls(
            name=entry.name,
            kind=entry.kind,
            groups=entry.groups,
            verdict=entry.verdict,
            input_group_names=entry.input_group_names,
            collection_manifest=entry.collection_manifest,
            model=MapModel.unpack_arrays(files.read_arrays(entry.model_file)),
            assignments=from_arrays(Assignments, files.read_arrays(entry.assignments_file)),
            topic_tree=entry.topic_tree,
        )

    def require_som(self) -> LabelledSom:
        """Return `model.som`, which a trained block or concluding map always has."""
        assert self.model.som is not None
        return self.model.som

    def with_assignments(self, nodes: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> StudyMap:
        """Return a copy with these nodes and group labels, and memberships computed from `rows`."""
        if self.model.membership_model is None:
            memberships = np.zeros((len(nodes), 0), np.float32)
        else:
            memberships = self.model.membership_model.compute_memberships(rows, labels)
        return replace(self, assignments=Assignments(nodes, labels, memberships))

    def with_nodes(self, nodes: np.ndarray) -> StudyMap:
        return replace(self, assignments=replace(self.assignments, nodes=nodes))


def compute_sample_order(ids: StringArray) -> np.ndarray:
    """Return the row indices sorted by id hash. Samples are prefixes of this permutation."""
    return np.argsort(ids.compute_hashes(), kind="stable")
