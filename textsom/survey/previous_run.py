"""What a repeated `survey run` or a subset takes over from an existing study: topics and names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from textsom.analysis.groups import freeze_lost_names
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_training import (
    TopicChanges,
    compare_topics,
    covers_edited_topics,
    is_continuation,
)
from textsom.errors import StorageError
from textsom.storage import StagingArea
from textsom.survey.manifest import StudyManifest
from textsom.survey.maps import StudyMap
from textsom.survey.snapshot import StudySnapshot
from textsom.survey.spec import Spec
from textsom.topics.partition import transfer_customizations
from textsom.topics.topic_tree import TopicTree


@dataclass(frozen=True)
class PreviousRun:
    """The committed state of a study whose maps are being fitted again."""

    snapshot: StudySnapshot

    @classmethod
    def open(cls, directory: Path) -> PreviousRun | None:
        """Open the study in `directory`, or return None if it is unreadable."""
        try:
            snapshot = StudySnapshot.open(directory)
            return cls(snapshot) if snapshot.dataset.maps else None
        except StorageError:
            return None

    def get_question_snapshot(self, name: str, spec: Spec) -> Snapshot | None:
        """Return the open question `name`, unless `spec` requests another number of topics."""
        dataset, old_spec = self.snapshot.dataset, self.snapshot.manifest.parse_spec()
        if name not in dataset.texts or name not in dataset.maps:
            return None
        is_only_map = len(self.snapshot.maps) == 1
        old_count, count = (
            s.texts[name].topics or (s.groups if is_only_map else None) for s in (old_spec, spec)
        )
        if count != old_count:
            return None
        return dataset.texts[name].corpus.copy_with(topic_tree=dataset.maps[name].topic_tree)

    def compare_questions(
        self, manifest: StudyManifest, staging: StagingArea
    ) -> dict[str, TopicChanges]:
        """Return what changed in the topics of each open question that both runs have mapped."""
        changes, spec = {}, manifest.parse_spec()
        for entry in manifest.maps:
            question = entry.collection_manifest
            if question and question.models and entry.name in self.snapshot.dataset.maps:
                new, old = Snapshot(staging, question), self.get_question_snapshot(entry.name, spec)
                if old is None or not is_continuation(new, old):
                    changes[entry.name] = TopicChanges(is_reset=True)
                else:
                    changes[entry.name] = compare_topics(new, old)
        return changes

    def transfer_names(self, study_map: StudyMap, ids: Sequence[str]) -> StudyMap:
        """Give users' names to the matching groups of `study_map`, whose respondents are `ids`."""
        old_map, manifest = (
            self.snapshot.dataset.maps.get(study_map.name),
            study_map.collection_manifest,
        )
        tree = TopicTree.create_flat(len(study_map.groups) or 1)
        if study_map.kind == "text":
            tree = (manifest and manifest.topic_tree) or TopicTree()
        if (
            old_map is None
            or not old_map.topic_tree.user_names
            or not tree.records
            or tree.user_names
        ):
            return study_map
        old_tree = old_map.topic_tree
        old_tree = old_tree.with_records(*(replace(r, is_hidden=False) for r in old_tree.records))
        old_topics = np.append(old_map.leaf_topics, -1)[self.snapshot.dataset.find_rows(ids)]
        tree = transfer_customizations(old_tree, old_topics, tree, study_map.row_topics)
        if manifest is None:
            return replace(study_map, topic_tree=tree)
        return replace(study_map, collection_manifest=replace(manifest, topic_tree=tree))

    def freeze_lost_names(self, manifest: StudyManifest, map_name: str | None = None) -> None:
        """Save the rows of each name that no map of `manifest` has as a frozen group.

        With `map_name`, only the names on that map are considered.
        """
        trees = [(entry.collection_manifest or entry).topic_tree for entry in manifest.maps]
        names = {name for tree in trees if tree for name in tree.user_names.values()}
        for name, old_map in self.snapshot.dataset.maps.items():
            if map_name not in (None, name):
                names |= {*old_map.topic_tree.user_names.values()}
        freeze_lost_names(self.snapshot.directory, self.snapshot.dataset, names)


@dataclass(frozen=True)
class ParentRun(PreviousRun):
    """A study whose respondents at `rows` are being copied to a subset."""

    rows: np.ndarray

    def get_question_snapshot(self, name: str, spec: Spec) -> Snapshot | None:
        """Return the open question `name` if the subset covers its edited topics."""
        if name not in self.snapshot.dataset.maps:
            return None
        field = self.snapshot.dataset.texts[name]
        docs = field.documents[self.rows]
        return field.corpus if covers_edited_topics(field.corpus, docs[docs >= 0]) else None

    def transfer_names(self, study_map: StudyMap, ids: Sequence[str]) -> StudyMap:
        """Return `study_map` unchanged: a part of a named group is not that group."""
        return study_map
