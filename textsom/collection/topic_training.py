"""Storing each document's topic: in a fresh fit, in a refit that keeps the topics, and on `add`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_store import fit_classifier, list_mapped_docs, look_up_keys
from textsom.labels.label_store import MapLabels
from textsom.storage.schema import to_arrays
from textsom.topics.emergence import EMERGENCE, find_new_subjects
from textsom.topics.names import NAME_KEYWORD_COUNT
from textsom.topics.partition import build_topic_tree, cluster_documents, compute_node_topics
from textsom.topics.topic_tree import TopicTree


@dataclass(frozen=True)
class TopicChanges:
    """What a refit changed in the topics.

    Attributes
    ----------
    kept, moved : int
        Of the documents that had a topic, the numbers that have the same one and another or none.
    new_topics, removed_topics : list of int
        The ids of the topics for new subjects, and of those dropped for having no documents.
    is_reset : bool
        Whether the topics are those of a fresh fit. The other fields are then empty.
    """

    kept: int = 0
    moved: int = 0
    new_topics: list[int] = field(default_factory=list)
    removed_topics: list[int] = field(default_factory=list)
    is_reset: bool = False

    def describe(self) -> str:
        """Return a summary in one line."""
        if self.is_reset:
            return "The topics are those of a fresh fit."
        summary = f"{self.kept:,} of {self.kept + self.moved:,} texts kept their topic."
        for label, topics in (("New", self.new_topics), ("Dropped as empty", self.removed_topics)):
            summary += f" {label}: {', '.join(map(str, topics))}." * bool(topics)
        return summary


def fit_topics(
    job: Job, snapshot: Snapshot, previous: Snapshot | None = None, labels: np.ndarray | None = None
) -> Snapshot:
    """Give every document that has a node a topic. The keywords are not updated.

    Parameters
    ----------
    job : Job
    snapshot : Snapshot
        Has a map, and every document's node.
    previous : Snapshot, optional
        The topics to keep. A text that it has stays in its topic, unless it is on a new subject.
    labels : ndarray of shape (sample_size,), optional
        A fresh clustering of `list_mapped_docs`. By default, that of `cluster_sample`.

    Returns
    -------
    Snapshot
        It has no undo history.
    """
    index, docs = snapshot.index, list_mapped_docs(snapshot)
    if labels is None:
        labels = cluster_sample(snapshot, docs)
    if previous is None or previous.topics is None:
        tree, doc_topics = build_fresh_topics(snapshot, docs, labels)
        is_classified, has_edits = np.zeros(index.size, bool), False
    else:
        tree, doc_topics, is_classified = _carry_topics(snapshot, previous, docs, labels)
        has_edits = previous.manifest.has_topic_edits
    snapshot = snapshot.copy_with(topic_history=(), has_topic_edits=has_edits)
    return store_topics(job, snapshot, tree, doc_topics, is_classified)


def cluster_sample(snapshot: Snapshot, docs: np.ndarray, count: int | None = None) -> np.ndarray:
    """Partition the sample `docs` into `count` topics, by the pipeline's clustering method."""
    index, document_map = snapshot.index, snapshot.require_map()
    if snapshot.pipeline.clustering == "regions":
        return document_map.cut(count)[index.nodes[docs]]
    # Precomputed vectors need not describe the text, so they alone define their topics.
    is_precomputed = snapshot.manifest.segments[0].files.input_vectors
    term_counts = None if is_precomputed else index.get_content_stream(docs).count_terms()
    vectors, nodes = index.get_vectors(docs), index.nodes[docs]
    return cluster_documents(document_map, vectors, nodes, count, term_counts)


def build_fresh_topics(
    snapshot: Snapshot, docs: np.ndarray, labels: np.ndarray
) -> tuple[TopicTree, np.ndarray]:
    """Return the tree over the `labels` of the sample `docs`, and every document's topic."""
    index, shape = snapshot.index, snapshot.require_map().tree.get_shape()
    node_topics = compute_node_topics(index.nodes[docs], labels, shape)
    tree = build_topic_tree(index.get_vectors(docs), labels, node_topics)
    return tree, extend_labels(snapshot, docs, labels)


def extend_labels(snapshot: Snapshot, docs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each document's label, given those of `docs`: -1 unless it is a copy of one."""
    keys = snapshot.content_keys
    return np.where(snapshot.index.nodes >= 0, look_up_keys(keys, keys[docs], labels), -1)


def classify_remainder(
    snapshot: Snapshot, docs: np.ndarray, doc_topics: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """Give the documents in `mask` that have no topic the nearest topic of those of `docs`."""
    if not len(pending_docs := np.flatnonzero(mask & (doc_topics < 0))):
        return doc_topics
    classifier, doc_topics = fit_classifier(snapshot, docs, doc_topics[docs]), doc_topics.copy()
    for segment, local_docs, positions in snapshot.index.group_by_segment(pending_docs):
        vectors = segment.arrays["vectors"][local_docs]
        doc_topics[pending_docs[positions]] = classifier.predict_topics(vectors)[0]
    return doc_topics


def store_topics(
    job: Job, snapshot: Snapshot, tree: TopicTree, doc_topics: np.ndarray, is_classified: np.ndarray
) -> Snapshot:
    """Fit the classifier to `doc_topics`, and write it and every segment's topics.

    A document that has a node but the topic -1 gets the predicted topic.
    """
    index, docs = snapshot.index, list_mapped_docs(snapshot)
    if len(docs := docs[doc_topics[docs] >= 0]):
        classifier = fit_classifier(snapshot, docs, doc_topics[docs])
        shape = snapshot.require_map().tree.get_shape()
        node_topics = compute_node_topics(index.nodes[docs], doc_topics[docs], shape)
    else:
        classifier, node_topics = (
            snapshot.require_topics().classifier,
            snapshot.require_topics().node_topics,
        )
    model_file = job.staging.write_arrays(
        "classifier", to_arrays(classifier) | {"node_topics": node_topics}
    )
    snapshot = snapshot.with_models(topic_model=model_file).copy_with(topic_tree=tree)
    boundaries = index.offsets[1:-1]
    tasks = zip(
        snapshot.manifest.segments,
        np.split(doc_topics, boundaries),
        np.split(is_classified, boundaries),
        strict=True,
    )
    return snapshot.with_segments(job.run(write_segment_topics, [*tasks], snapshot))


def classify_segments(
    job: Job, entries: Sequence[SegmentEntry], reference: Snapshot
) -> list[SegmentEntry]:
    """Give new segments the topics of `reference`. A copy of one of its texts gets that text's."""
    topics, tasks = reference.require_topics(), []
    for entry in entries:
        copies = topics.find_copies(reference.with_segments([entry]).content_keys)
        known_topics = np.append(topics.doc_topics, -1)[copies]
        tasks.append((entry, known_topics, np.append(topics.is_classified, True)[copies]))
    return job.run(write_segment_topics, tasks, reference)


def write_segment_topics(
    job: Job, task: tuple[SegmentEntry, np.ndarray, np.ndarray], snapshot: Snapshot
) -> SegmentEntry:
    """Build step: write a segment's topics and confidences.

    `task` is the segment, its documents' known topics or -1, and their `is_classified` flags.
    """
    entry, known_topics, is_classified = task
    segment, classifier = snapshot.load_segment(entry), snapshot.require_topics().classifier
    topics, confidences = classifier.predict_topics(
        np.asarray(segment.arrays["vectors"]), segment.mask.apply_to(segment.stream), known_topics
    )
    arrays = {"topics": topics, "confidences": confidences, "classified": is_classified}
    return entry.with_files(topics=job.staging.write_arrays("topics", arrays))


def match_documents(snapshot: Snapshot, other: Snapshot) -> np.ndarray:
    """Return for each document of `snapshot` a live one of `other` with the same input, or -1.

    Titles and texts are compared, because ids and terms may differ between two builds.
    """
    has_vectors = all(s.manifest.segments[0].files.input_vectors for s in (snapshot, other))

    def hash_inputs(source: Snapshot) -> np.ndarray:
        segments = source.index.segments
        parts = [
            s.texts.compute_hashes() + np.uint64(3) * s.titles.compute_hashes() for s in segments
        ]
        if has_vectors:
            parts = [part ^ s.arrays["given_keys"] for part, s in zip(parts, segments, strict=True)]
        return np.concatenate(parts)

    docs = other.index.live_docs
    return look_up_keys(hash_inputs(snapshot), hash_inputs(other)[docs], docs)


def is_continuation(snapshot: Snapshot, previous: Snapshot) -> bool:
    """Return whether `previous` has topics that `snapshot` should keep.

    That requires half of its texts, or a subset of them for which `covers_edited_topics` holds.
    """
    if previous.topics is None or not previous.index.count:
        return False
    live_docs = previous.index.live_docs
    docs = live_docs[match_documents(previous, snapshot)[live_docs] >= 0]
    is_subset = len(docs) >= snapshot.index.count
    return 2 * len(docs) >= len(live_docs) or (is_subset and covers_edited_topics(previous, docs))


def covers_edited_topics(snapshot: Snapshot, docs: np.ndarray) -> bool:
    """Return whether a user edited the topics, and over half of them have some of `docs`.

    A selection of fewer topics is taken to be a request for finer ones.
    """
    if snapshot.topics is None or not snapshot.manifest.has_topic_edits:
        return False
    topics = snapshot.topics.doc_topics
    covered_count, count = (len(np.unique(t[t >= 0])) for t in (topics[docs], topics))
    return 2 * covered_count > count


def retain_name_keywords(labels: MapLabels, snapshot: Snapshot, previous: Snapshot) -> MapLabels:
    """Put first the keywords that named each topic in `previous`, so that its name is stable.

    If texts were removed or the analysis changed, only those that are still keywords are retained.
    """
    is_complete = (match_documents(previous, snapshot)[previous.index.live_docs] >= 0).all()
    is_same_analysis = (
        replace(previous.pipeline, layers=snapshot.pipeline.layers) == snapshot.pipeline
    )
    keywords = [*labels.topics]
    for topic, old_words in enumerate(previous.require_topics().keywords[: len(keywords)]):
        words = keywords[topic]
        retained = [
            word
            for word in old_words[:NAME_KEYWORD_COUNT]
            if words and (word in words or (is_complete and is_same_analysis))
        ]
        keywords[topic] = [*dict.fromkeys([*retained, *words])][: max(len(words), len(retained))]
    return labels.with_topics(keywords)


def compare_topics(snapshot: Snapshot, previous: Snapshot) -> TopicChanges:
    """Summarize how the topics of `previous` changed in `snapshot`, which kept them."""
    new, old = snapshot.require_topics(), previous.require_topics()
    old_topics = np.append(old.doc_topics, -1)[match_documents(snapshot, previous)]
    had_topic = (old_topics >= 0) & snapshot.index.live
    kept_count = int(np.count_nonzero(had_topic & (old_topics == new.doc_topics)))
    return TopicChanges(
        kept=kept_count,
        moved=int(had_topic.sum()) - kept_count,
        new_topics=[topic for topic in new.tree.leaves if topic not in old.tree],
        removed_topics=[topic for topic in old.tree.leaves if topic not in new.tree],
    )


def _carry_topics(
    snapshot: Snapshot, previous: Snapshot, docs: np.ndarray, fresh_labels: np.ndarray
) -> tuple[TopicTree, np.ndarray, np.ndarray]:
    """Return the arguments of `store_topics` for the topics of `previous` and any new subjects."""
    old, index, keys = previous.require_topics(), snapshot.index, snapshot.content_keys
    sources = match_documents(snapshot, previous)
    was_fitted = previous.index.get_column("fitted", previous.index.live_docs).all()
    has_additions = not was_fitted or (sources[docs] < 0).any()
    is_matched = sources >= 0
    sources = np.where(
        is_matched, sources, look_up_keys(keys, keys[is_matched], sources[is_matched])
    )
    doc_topics = np.where(index.nodes >= 0, np.append(old.doc_topics, -1)[sources], -1)
    is_classified = np.append(old.is_classified, True)[sources] | (doc_topics < 0)
    # Without clustered documents, a topic that a user customized would look like a new subject.
    for topic in set(old.tree.leaves) - set(np.unique(doc_topics[~is_classified]).tolist()):
        is_classified &= (doc_topics != topic) | (not old.tree[topic].is_customized)

    tree = old.tree
    if is_classified[docs].all() or (has_additions and is_classified[docs].any()):
        subjects = _assign_new_subjects(snapshot, docs, doc_topics, is_classified, fresh_labels)
        doc_topics = np.where(subjects >= 0, tree.next_id + subjects, doc_topics)
        tree = tree.add_topics(int(subjects.max()) + 1)
        is_classified &= subjects < 0
    if is_classified[docs].mean() > EMERGENCE.max_pending_proportion:
        is_classified[:] = False
    empty_topics = set(tree.leaves) - set(np.unique(doc_topics).tolist())
    obsolete_topics = [topic for topic in empty_topics if not tree[topic].is_customized]
    return tree.remove_topics(obsolete_topics), doc_topics, is_classified


def _assign_new_subjects(
    snapshot: Snapshot,
    docs: np.ndarray,
    doc_topics: np.ndarray,
    is_classified: np.ndarray,
    fresh_labels: np.ndarray,
) -> np.ndarray:
    """Return each document's new subject, numbered from 0 by descending size, or -1."""
    index, is_candidate = snapshot.index, is_classified[docs]
    if is_candidate.all():
        cores = fresh_labels
    else:
        cores = find_new_subjects(index.get_vectors(docs), is_candidate, fresh_labels)
    if cores.max() < 0:
        return np.full(index.size, -1)
    # The subjects' cores compete with the old topics for all classified documents.
    offset = int(doc_topics.max()) + 1
    core_labels = extend_labels(snapshot, docs, np.where(cores >= 0, offset + cores, -1))
    labels = np.where(is_classified, core_labels, doc_topics)
    labels = classify_remainder(snapshot, docs[labels[docs] >= 0], labels, index.nodes >= 0)
    subjects = np.where(labels >= offset, labels - offset, -1)
    sizes = np.bincount(subjects + 1)[1:]
    return np.append(np.argsort(np.argsort(-sizes, kind="stable")), -1)[subjects]
