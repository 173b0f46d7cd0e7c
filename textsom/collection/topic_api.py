"""`TopicCorpus`: the methods that list, edit and predict the topics of a collection or a study."""

from abc import abstractmethod
from collections.abc import Callable, Iterable

import numpy as np
lazy import polars as pl

from textsom.collection.base import MappedCorpus
from textsom.errors import InputError, format_names
lazy from textsom.analysis import groups
lazy from textsom.analysis.dataset import Map
lazy from textsom.analysis.groups import Group
lazy from textsom.collection import topic_edits
lazy from textsom.collection.classifier_prediction import find_classifier_field, predict_labels
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.collection.topic_edits import TopicEdit
lazy from textsom.collection.topic_prediction import normalize_texts, predict_topics
lazy from textsom.collection.topics import Topics, summarize_topics
lazy from textsom.som.lattice import compute_node_positions

EDIT_LOCK_TIMEOUT = 30
"""The write lock timeout of a topic edit, in seconds."""

type EditPlanner = Callable[[Snapshot], TopicEdit]


class TopicCorpus(MappedCorpus):
    """Adds the topic tree's operations to `MappedCorpus`. Each edit is one atomic commit."""

    @abstractmethod
    def _commit_topic_edit(self, map_name: str, plan_edit: EditPlanner) -> TopicEdit:
        """Plan an edit of a text map's latest state under the write lock, and commit it."""

    def topics(
        self, count: int | None = None, *, tree: bool = False, map: str | None = None
    ) -> Topics:
        """List the topics with their names, keywords and example documents.

        Parameters
        ----------
        count : int, optional
            Preview a cut of the map into this many topics. `save_topics` stores it.
        tree : bool, default False
            Also list the broad and the hidden topics, each followed by its descendants.
        map : str, optional
            A study's open question. By default, its main map.

        Returns
        -------
        Topics
            A list of the non-empty topics, by id unless `tree` is set.
        """
        text_map = self._get_text_map(map)
        return summarize_topics(self._get_snapshot(text_map.name), text_map, count, tree)

    def predict(
        self,
        texts: str | Iterable[str | None],
        *,
        column: str | None = None,
        titles: Iterable[str | None] | None = None,
        map: str | None = None,
        jobs: int | None = None,
    ) -> pl.DataFrame:
        """Predict the topic of each text, or its value of a column, without adding it.

        Parameters
        ----------
        texts : str or iterable of str
            The texts. None, NaN, a blank string and a study's non-answer are missing.
        column : str, optional
            A column that `train_classifier` has learned.
        titles : iterable of str, optional
            One title per text.
        map : str, optional
            The open question. Required for a study that has several.
        jobs : int, optional
            The number of threads. By default, all cores.

        Returns
        -------
        polars.DataFrame
            A row per text: `topic`, `topic_name`, and a `confidence` from 0 to 1. All are null for
            a missing text and for a hidden topic. A text with no known word has no topic, and
            confidence 0. With `column`, the columns are `label` and `confidence`. The label of a
            multi-valued column is a list.
        """
        title_list = None if titles is None else normalize_texts(titles, "titles")
        text_list = normalize_texts(texts, "texts")
        if column is not None and map is None and self.dataset.has_respondents:
            map = find_classifier_field(self.dataset.texts, column)
        snapshot = self._get_snapshot(map)
        if self.dataset.has_respondents:
            map = next(
                name for name, field in self.dataset.texts.items() if field.corpus is snapshot
            )
            text_list = self._clear_non_answers(map, text_list)
        if column is not None:
            return predict_labels(snapshot, column, text_list, title_list, jobs)
        return predict_topics(snapshot, self._get_text_map(map), text_list, title_list, jobs)

    def get_vectors(self, *, map: str | None = None) -> np.ndarray:
        """Return the document vectors that the map is trained on, in the row order of `table`.

        Parameters
        ----------
        map : str, optional
            The open question. Required for a study that has several.

        Returns
        -------
        ndarray of shape (row_count, dimensions), dtype float32
            Unit vectors, and zeros for a row that is not on the map.
        """
        snapshot = self._get_snapshot(map)
        dimensions = snapshot.require_map().tree.feature_count
        docs = next(
            field.documents for field in self.dataset.texts.values() if field.corpus is snapshot
        )
        vectors = np.zeros((len(docs), dimensions), np.float32)
        vectors[docs >= 0] = snapshot.index.get_vectors(docs[docs >= 0])
        return vectors

    def get_coordinates(self, *, map: str | None = None) -> np.ndarray:
        """Return each row's position on the map, in the row order of `table`.

        Parameters
        ----------
        map : str, optional
            One of a study's maps. By default, its main map.

        Returns
        -------
        ndarray of shape (row_count, 2)
            The column and the row of its node on the finest layer, or NaN if it has no node.
        """
        source_map = self.dataset.get_map(map)
        positions = compute_node_positions(source_map.tree.get_shape())[:, ::-1]
        return np.vstack([positions, [np.nan, np.nan]])[source_map.nodes]

    def merge_topics(self, topics: Iterable[int], *, map: str | None = None) -> int:
        """Merge topics into one, which has the first id and the first name that a user assigned.

        Parameters
        ----------
        topics : iterable of int
            Topic ids. A broad topic is merged with all its descendants.
        map : str, optional
            As in `topics`.

        Returns
        -------
        int
            The id of the result.
        """
        topic_ids = list(topics) if isinstance(topics, Iterable) else [topics]
        self._edit_topics(map, lambda snapshot: topic_edits.plan_merge(snapshot, topic_ids))
        return int(topic_ids[0])

    def split_topic(
        self,
        topic: int,
        count: int | None = None,
        *,
        map: str | None = None,
        jobs: int | None = None,
    ) -> list[int]:
        """Split a topic. It keeps its id, name and rows, as the parent of the new topics.

        Parameters
        ----------
        topic : int
            The id of a topic that has no children.
        count : int, optional
            The number of parts. By default, estimated: from 2 to 6.
        map : str, optional
            As in `topics`.
        jobs : int, optional
            The number of threads. By default, all cores.

        Returns
        -------
        list of int
            The ids of the parts.
        """
        edit = self._edit_topics(map, lambda s: topic_edits.plan_split(s, topic, count, jobs))
        return list(edit.tree.list_children(topic))

    def rename_topic(
        self, topic: int, name: str, *, map: str | None = None, overwrite: bool = False
    ) -> Group:
        """Name a topic. The name also selects the topic's current rows, as a group.

        Parameters
        ----------
        topic : int
            The topic id.
        name : str
            1 to 200 characters.
        map : str, optional
            Any map of a study. By default, the main one.
        overwrite : bool, default False
            Take the name from another topic, or delete a saved group of that name.

        Returns
        -------
        Group
        """
        name, map_name = groups.validate_name(name), self.dataset.get_map(map).name
        members = self.select(topic=topic, map=map_name)
        owner = groups.find_named_topic(self.dataset, name)
        if owner not in (None, (map_name, topic)):
            if not overwrite:
                raise InputError(
                    f"Another topic is named {name!r}. Choose another name, merge the topics, or "
                    "move the name with --overwrite."
                )
            self._replace_topic_name(name, None)
        if not overwrite:
            groups.check_name_is_free(self.directory, self.dataset, name, members)
        self._set_topic_name(map_name, topic, name)
        groups.delete_group(self.directory, name, missing_ok=True)
        return self.group(name)

    def hide_topic(self, topic: int, *, undo: bool = False, map: str | None = None) -> None:
        """Hide a topic. Its rows stay searchable, but have no topic in any result.

        Parameters
        ----------
        topic : int
            The topic id. Hiding a broad topic hides its descendants.
        undo : bool, default False
            Show the topic again.
        map : str, optional
            As in `topics`.
        """
        self._edit_topics(
            map, lambda s: topic_edits.plan_hide(s.require_topics().tree, topic, not undo)
        )

    def save_topics(self, count: int, *, map: str | None = None) -> None:
        """Replace the stored topics with the cut that ``topics(count)`` previews.

        A name or a hidden flag moves to the new topic that has most of its rows, if there is one.

        Parameters
        ----------
        count : int
            The number of topics, up to 1,000.
        map : str, optional
            As in `topics`.
        """
        self._edit_topics(map, lambda snapshot: topic_edits.plan_cut(snapshot, count))

    def undo_topic_edit(self, *, map: str | None = None) -> str:
        """Revert the last merge, split, rename, hide or saved cut since the last fit.

        Parameters
        ----------
        map : str, optional
            As in `topics`.

        Returns
        -------
        str
            A description of the reverted edit.
        """
        return self._edit_topics(map, topic_edits.plan_undo).description

    def _clear_non_answers(self, map_name: str, texts: list[str]) -> list[str]:
        """Replace each text that the map would exclude as a non-answer with an empty string."""
        return texts

    def _get_text_map(self, map: str | None) -> Map:
        dataset = self.dataset
        if not dataset.has_respondents:
            self._get_snapshot(map).require_map()
            return dataset.get_map()
        if (target_map := dataset.get_map(map)).kind != "text":
            questions = [name for name, other in dataset.maps.items() if other.kind == "text"]
            hint = f"Name an open question with --map: {format_names(questions)}. " * bool(
                questions
            )
            raise InputError(
                f"The map {target_map.name!r} of this study has groups of respondents, not topics. "
                f"{hint}`textsom survey show` lists the groups."
            )
        return target_map

    def _edit_topics(self, map: str | None, plan_edit: EditPlanner) -> TopicEdit:
        edit = self._commit_topic_edit(self._get_text_map(map).name, plan_edit)
        self.refresh()
        return edit

    def _set_topic_name(self, map_name: str, topic: int, name: str | None) -> None:
        self._edit_topics(
            map_name, lambda s: topic_edits.plan_rename(s.require_topics().tree, topic, name)
        )

    def _replace_topic_name(self, name: str, new_name: str | None) -> bool:
        owner = groups.find_named_topic(self.dataset, name)
        if owner is not None:
            self._set_topic_name(*owner, new_name)
        return owner is not None
