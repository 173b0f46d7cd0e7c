"""Users' edits of the topic tree: merge, split, rename, hide, saving a cut, and undo.

A `plan_` function validates an edit and describes its result. `apply_edit` stores that result, and
appends the previous state to the undo history.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from textsom.collection.job import Job
from textsom.collection.manifest import TopicRevision
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_store import list_mapped_docs, look_up_keys
from textsom.collection.topic_training import (
    classify_remainder,
    extend_labels,
    store_topics,
)
from textsom.collection.topics import compute_cut, extract_topic_keywords
from textsom.errors import InputError, format_names
from textsom.topics.partition import split_documents, transfer_customizations
from textsom.topics.topic_tree import TopicTree

log = logging.getLogger(__name__)

MAX_HISTORY_LENGTH = 50
MAX_SAVED_TOPICS = 1_000

type DocumentSampler = Callable[[Snapshot], np.ndarray]
"""Returns the documents from which keywords are extracted."""


@dataclass(frozen=True)
class TopicEdit:
    """The result of an edit, before it is stored.

    Attributes
    ----------
    description : str
    tree : TopicTree
    doc_topics : ndarray of shape (index.size,) or None
        Each document's leaf in `tree`. None if no document changes its topic.
    is_undo : bool
        Whether the edit restores the last revision of the history.
    """

    description: str
    tree: TopicTree
    doc_topics: np.ndarray | None = None
    is_undo: bool = False


def plan_rename(tree: TopicTree, topic: int, name: str | None) -> TopicEdit:
    if name is not None and name != tree[topic].name and name in tree.user_names.values():
        raise InputError(f"Another topic is named {name!r}. Choose another name.")
    return TopicEdit(f"rename topic {topic}", tree.with_records(replace(tree[topic], name=name)))


def plan_hide(tree: TopicTree, topic: int, is_hidden: bool) -> TopicEdit:
    tree = tree.with_records(replace(tree[topic], is_hidden=is_hidden))
    if not tree.visible_leaves:
        raise InputError(f"Hiding topic {topic} would leave no topic to show.")
    if not is_hidden and tree.is_hidden(topic):
        ancestor = next(a for a in tree.list_ancestors(topic) if tree[a].is_hidden)
        raise InputError(f"Topic {topic} is part of the hidden topic {ancestor}. Unhide that one.")
    return TopicEdit(f"{'hide' if is_hidden else 'unhide'} topic {topic}", tree)


def plan_merge(snapshot: Snapshot, topics: Sequence[int]) -> TopicEdit:
    stored = _require_documents(snapshot).require_topics()
    topics = [*dict.fromkeys(stored.tree[topic].id for topic in topics)]
    leaves = {leaf for topic in topics for leaf in stored.tree.list_leaves(topic)}
    if not leaves - {*topics[:1]}:
        raise InputError(f"A merge needs two different topics, or a broad topic; got {topics}.")
    tree = stored.tree.merge_topics(topics)
    if not tree.visible_leaves:
        raise InputError(f"Topic {topics[0]} is hidden, so the merge would leave no topic to show.")
    doc_topics = np.where(np.isin(stored.doc_topics, [*leaves]), topics[0], stored.doc_topics)
    return TopicEdit(f"merge topics {', '.join(map(str, topics))}", tree, doc_topics)


def plan_split(snapshot: Snapshot, topic: int, count: int | None, jobs: int | None) -> TopicEdit:
    stored, index = snapshot.require_topics(), snapshot.index
    tree, topic = stored.tree, stored.tree[topic].id
    if count is not None:
        _check_count(count, 2)
    if children := tree.list_children(topic):
        raise InputError(
            f"Topic {topic} already consists of the topics {', '.join(map(str, children))}. Split "
            "one of those, or merge them first."
        )
    docs = list_mapped_docs(snapshot)
    docs = docs[stored.doc_topics[docs] == topic]
    labels = split_documents(index.get_vectors(docs), count, jobs) if len(docs) > 1 else docs * 0
    if (part_count := int(labels.max(initial=0)) + 1) < 2:
        raise InputError(f"Topic {topic} cannot be split: it has no two dissimilar texts.")
    if count is not None and part_count < count:
        log.warning("Topic %s has too few different texts for %s parts.", topic, f"{count:,}")
    mask = stored.doc_topics == topic
    parts = classify_remainder(snapshot, docs, extend_labels(snapshot, docs, labels), mask)
    doc_topics = np.where(mask, tree.next_id + parts, stored.doc_topics)
    return TopicEdit(f"split topic {topic}", tree.add_topics(part_count, topic), doc_topics)


def plan_cut(snapshot: Snapshot, count: int) -> TopicEdit:
    """Replace the topics with a cut of the map, numbered as `Collection.topics` shows it."""
    _check_count(count, 1)
    stored = _require_documents(snapshot).require_topics()
    description = f"save a cut into {count:,} topics"
    if count == len(stored.tree.visible_leaves):
        return TopicEdit(description, stored.tree)
    tree, doc_topics = compute_cut(snapshot, count)
    tree = transfer_customizations(stored.tree, stored.doc_topics, tree, doc_topics)
    return TopicEdit(description, tree, doc_topics)


def plan_undo(snapshot: Snapshot) -> TopicEdit:
    """Restore the last revision. A document added since then gets the nearest restored topic."""
    if not snapshot.manifest.topic_history:
        raise InputError("There is no topic edit to undo. A refit clears the history of edits.")
    stored, revision = snapshot.require_topics(), snapshot.manifest.topic_history[-1]
    tree = replace(revision.tree, next_id=max(revision.tree.next_id, stored.tree.next_id))
    if revision.assignments_file is None:
        return TopicEdit(revision.description, tree, is_undo=True)
    arrays = _require_documents(snapshot).files.read_arrays(revision.assignments_file)
    mask = np.isin(stored.doc_topics, arrays["new_topics"])
    restored = np.where(
        mask, look_up_keys(snapshot.content_keys, arrays["keys"], arrays["topics"]), -1
    )
    docs = list_mapped_docs(snapshot)
    if len(docs := docs[restored[docs] >= 0]):
        restored = classify_remainder(snapshot, docs, restored, mask)
    else:
        restored[mask] = arrays["old_topics"][0]
    return TopicEdit(revision.description, tree, np.where(mask, restored, stored.doc_topics), True)


def apply_edit(
    job: Job, snapshot: Snapshot, edit: TopicEdit, sample_docs: DocumentSampler = list_mapped_docs
) -> Snapshot:
    """Write the result of `edit`, and return the snapshot to commit."""
    stored, history = snapshot.require_topics(), snapshot.manifest.topic_history
    if edit.tree == stored.tree and edit.doc_topics is None and not edit.is_undo:
        return snapshot
    edited = snapshot.copy_with(topic_tree=edit.tree)
    revision = TopicRevision(edit.description, stored.tree)
    if edit.doc_topics is not None:
        old_topics, new_topics = _list_changed_leaves(snapshot, edit.tree, edit.doc_topics)
        edited = store_topics(job, snapshot, edit.tree, edit.doc_topics, stored.is_classified)
        edited = _update_keywords(job, edited, new_topics, sample_docs, edit.is_undo)
        if not edit.is_undo:
            revision = _record_assignments(job, snapshot, revision, old_topics, new_topics)
            _warn_about_lost_names(stored.tree, edit.tree)
    history = history[:-1] if edit.is_undo else (*history, revision)[-MAX_HISTORY_LENGTH:]
    return edited.copy_with(topic_history=history, has_topic_edits=True)


def _list_changed_leaves(
    snapshot: Snapshot, tree: TopicTree, doc_topics: np.ndarray
) -> tuple[list[int], list[int]]:
    """Return the leaves of the stored tree, and those of `tree`, that differ in the other."""
    stored = snapshot.require_topics()
    is_moved = stored.doc_topics != doc_topics
    changed = {*stored.tree.leaves} ^ {*tree.leaves}
    changed |= {*np.union1d(stored.doc_topics[is_moved], doc_topics[is_moved]).tolist()}
    if changed and not changed & {*tree.leaves}:  # an empty topic was merged into another
        changed = {*stored.tree.leaves}
    return sorted(changed & {*stored.tree.leaves}), sorted(changed & {*tree.leaves})


def _record_assignments(
    job: Job,
    snapshot: Snapshot,
    revision: TopicRevision,
    old_topics: list[int],
    new_topics: list[int],
) -> TopicRevision:
    """Add to `revision` the documents and keywords of the leaves that an edit changes."""
    stored = snapshot.require_topics()
    docs = np.flatnonzero(np.isin(stored.doc_topics, old_topics))
    arrays = {
        "keys": snapshot.content_keys[docs],
        "topics": stored.doc_topics[docs],
        "old_topics": np.array(old_topics, np.int32),
        "new_topics": np.array(new_topics, np.int32),
    }
    return replace(
        revision,
        assignments_file=job.staging.write_arrays("history", arrays),
        keywords=tuple((topic, tuple(stored.keywords[topic])) for topic in old_topics),
        content_digest=_digest_content(snapshot),
    )


def _update_keywords(
    job: Job, snapshot: Snapshot, topics: list[int], sample_docs: DocumentSampler, is_undo: bool
) -> Snapshot:
    """Replace the keywords of `topics`. An undo restores them, unless the documents changed."""
    stored, labels = snapshot.require_topics(), snapshot.labels
    assert labels is not None
    revision = snapshot.manifest.topic_history[-1] if is_undo else None
    keywords: dict[int, Sequence[str]] = dict(enumerate(stored.keywords))
    if revision is not None and revision.content_digest == _digest_content(snapshot):
        keywords |= dict(revision.keywords)
    else:
        extracted = extract_topic_keywords(snapshot, stored.doc_topics, sample_docs(snapshot))
        keywords |= {topic: extracted[topic] if topic < len(extracted) else [] for topic in topics}
    leaves = {*stored.tree.leaves}
    labels = labels.with_topics(
        [keywords.get(topic, []) if topic in leaves else [] for topic in range(max(leaves) + 1)]
    )
    return snapshot.with_models(labels=job.staging.write_arrays("labels", labels.to_arrays()))


def _digest_content(snapshot: Snapshot) -> str:
    return f"{snapshot.content_keys[snapshot.index.live].sum(dtype=np.uint64):x}"


def _warn_about_lost_names(old_tree: TopicTree, tree: TopicTree) -> None:
    names = tree.user_names.values()
    if lost_names := [name for name in old_tree.user_names.values() if name not in names]:
        log.warning(
            "No topic is named %s after this edit. `textsom topic undo` reverts it.",
            format_names(lost_names),
        )


def _check_count(count: int, min_count: int) -> None:
    if not isinstance(count, Integral) or not min_count <= count <= MAX_SAVED_TOPICS:
        raise InputError(
            f"The number of topics must be from {min_count} to {MAX_SAVED_TOPICS:,}; got {count!r}."
        )


def _require_documents(snapshot: Snapshot) -> Snapshot:
    if not (snapshot.index.nodes >= 0).any():
        raise InputError("No document is on the map, so there are no topics to edit.")
    return snapshot
