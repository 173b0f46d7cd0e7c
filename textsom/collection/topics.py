"""Topic summaries of a collection, and the table of each row's node and topic."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
lazy import polars as pl

from textsom.collection.classifier_prediction import list_series, load_predicted_columns
from textsom.collection.datasets import MAP_NAME, build_text_field
from textsom.collection.snapshot import Snapshot
from textsom.kernels.fork_guard import check_fork_safety
lazy from textsom.analysis.dataset import Map
lazy from textsom.analysis.topic_columns import build_confidence_column, build_name_column
lazy from textsom.collection.language_column import build_language_columns
lazy from textsom.collection.topic_store import list_mapped_docs
lazy from textsom.collection.topic_training import (
    build_fresh_topics,
    classify_remainder,
    cluster_sample,
)
lazy from textsom.labels.headlines import prepend_headlines
lazy from textsom.labels.keywords import extract_keywords
lazy from textsom.sources.type_conversion import to_text
lazy from textsom.topics.names import build_topic_names
lazy from textsom.topics.topic_tree import TopicTree

log = logging.getLogger(__name__)

_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_CANDIDATES = 2_000
_EXCERPT_CHARS = 300
_MIN_REPORTED_DUPLICATES = 20


@dataclass(frozen=True)
class Example:
    """A representative document of a topic. `text` is truncated to 300 characters."""

    id: str
    title: str
    text: str


@dataclass(frozen=True)
class Topic:
    """A set of documents on one subject.

    Attributes
    ----------
    topic : int
        The id, which no update or refit changes.
    size : int
        The number of documents.
    keywords : list of str
        Words and phrases, the most characteristic first.
    examples : list of Example
        The distinct documents nearest to the topic's centroid.
    name : str
        Unique on its map. A user's name, or else one made of keywords.
    parent : int or None
        The id of the broader topic that contains this one.
    named, hidden : bool
        Whether a user assigned `name`, and whether a user hid this topic or a broader one.
    """

    topic: int
    size: int
    keywords: list[str]
    examples: list[Example]
    name: str
    parent: int | None = None
    named: bool = False
    hidden: bool = False


class Topics(list[Topic]):
    """A list of topics."""

    def to_frame(self) -> pl.DataFrame:
        """Return a row per topic, with a column for each attribute of `Topic`.

        Returns
        -------
        polars.DataFrame
        """
        check_fork_safety()
        example = pl.Struct(dict.fromkeys(("id", "title", "text"), pl.String))
        schema = {
            "topic": pl.Int32,
            "name": pl.String,
            "size": pl.Int64,
            "parent": pl.Int32,
            "keywords": pl.List(pl.String),
            "examples": pl.List(example),
            "named": pl.Boolean,
            "hidden": pl.Boolean,
        }
        return pl.from_dicts([asdict(topic) for topic in self], schema)  # type: ignore[arg-type]


@dataclass(frozen=True)
class TopicCut:
    """The stored topics, or a preview of others.

    Attributes
    ----------
    tree : TopicTree
    doc_topics : ndarray of shape (index.size,)
        Each document's leaf, hidden or not, or -1.
    keywords : sequence of sequence of str
        Each leaf's keywords, by id.
    names : dict of int to str
    is_stored : bool
    """

    tree: TopicTree
    doc_topics: np.ndarray
    keywords: Sequence[Sequence[str]]
    names: dict[int, str]
    is_stored: bool


def summarize_topics(
    snapshot: Snapshot, text_map: Map, count: int | None = None, as_tree: bool = False
) -> Topics:
    """Summarize the non-empty topics of `cut_topics`: the visible leaves, or the whole tree."""
    cut = cut_topics(snapshot, text_map, count)
    tree, doc_topics, docs = cut.tree, cut.doc_topics, list_mapped_docs(snapshot)
    sizes = np.bincount(doc_topics[doc_topics >= 0], minlength=tree.next_id)
    if not sizes.any():
        log.warning("No document is assigned to a map node, so there are no topics.")
    _warn_about_duplicates(snapshot, doc_topics, sizes)
    sample_topics, topics = doc_topics[docs], Topics()
    for topic in tree.iter_descendants() if as_tree else tree.visible_leaves:
        record, is_hidden = tree[topic], tree.is_hidden(topic)
        leaves = tree.list_leaves(topic) if is_hidden else tree.list_visible_leaves(topic)
        if size := int(sizes[leaves].sum()):
            examples = _select_examples(snapshot, docs[np.isin(sample_topics, leaves)])
            keywords, is_named = tree.collect_keywords(topic, cut.keywords), record.name is not None
            name = cut.names[topic]
            topics.append(
                Topic(topic, size, keywords, examples, name, record.parent, is_named, is_hidden)
            )
    return topics


def build_topic_table(snapshot: Snapshot, text_map: Map | None, count: int | None) -> pl.DataFrame:
    """Return the input rows, preceded by their id, node and topic, and the topic's details."""
    index, docs = snapshot.index, snapshot.index.live_docs
    nodes = index.nodes[docs]
    leaves, confidences = np.full(len(docs), -1), np.full(len(docs), np.nan)
    topics, names, labels = leaves, {}, {}
    if text_map is not None:
        cut = cut_topics(snapshot, text_map, count)
        leaves, names = cut.doc_topics[docs], cut.names
        topics = np.where(np.isin(leaves, cut.tree.visible_leaves), leaves, -1)
        labels = {topic: ", ".join(words[:4]) for topic, words in enumerate(cut.keywords)}
        confidences = snapshot.require_topics().confidences[docs] if cut.is_stored else confidences
    rows, ids = snapshot.read_rows(docs), index.get_ids(docs).to_series("id")
    rows = rows.with_columns(build_language_columns([(snapshot, docs)], rows.columns))
    if "id" in rows.columns and to_text(rows["id"]).equals(ids):
        rows = rows.drop("id")
    for name in {"id", "node", "topic"} & {*rows.columns}:
        rows = rows.rename({name: _make_unique_name(f"input_{name}", rows.columns)})
    reasons = [None, "no usable text", "no word that the map knows", "hidden topic"]
    is_unassigned = nodes < 0
    conditions = [is_unassigned & (index.lengths[docs] == 0), is_unassigned & bool(labels)]
    details = [
        build_name_column("topic_keywords", topics, labels),
        pl.Series("unplaced", reasons, pl.String)[
            np.select([*conditions, topics != leaves], [1, 2, 3])
        ],
        build_name_column("topic_name", topics, names),
        build_confidence_column("topic_confidence", confidences, topics < 0),
    ]
    text_fields = {MAP_NAME: build_text_field(snapshot, docs, ())}
    return pl.DataFrame(
        [
            ids,
            pl.Series("node", nodes, pl.Int32).replace(-1, None),
            pl.Series("topic", topics, pl.Int32).replace(-1, None),
            *(column.alias(_make_unique_name(column.name, rows.columns)) for column in details),
            *rows,
            *list_series(load_predicted_columns(text_fields, snapshot.column_names)),
        ]
    )


def cut_topics(snapshot: Snapshot, text_map: Map, count: int | None) -> TopicCut:
    """Return the stored topics, or a fresh cut if `count` is set and is not their number."""
    tree = text_map.topic_tree
    if count is None or count == len(tree.visible_leaves):
        doc_topics = snapshot.require_topics().doc_topics
        return TopicCut(tree, doc_topics, text_map.topic_labels, text_map.display_names, True)
    tree, doc_topics = compute_cut(snapshot, count)
    keywords = extract_topic_keywords(snapshot, doc_topics, list_mapped_docs(snapshot))
    return TopicCut(tree, doc_topics, keywords, build_topic_names(tree, keywords), False)


def compute_cut(snapshot: Snapshot, count: int) -> tuple[TopicTree, np.ndarray]:
    """Cluster the documents into `count` topics; return the tree and each document's leaf."""
    index, docs = snapshot.index, list_mapped_docs(snapshot)
    if not len(docs):
        return TopicTree(), np.full(index.size, -1)
    tree, doc_topics = build_fresh_topics(snapshot, docs, cluster_sample(snapshot, docs, count))
    return tree, classify_remainder(snapshot, docs, doc_topics, index.nodes >= 0)


def extract_topic_keywords(
    snapshot: Snapshot, doc_topics: np.ndarray, docs: np.ndarray
) -> list[list[str]]:
    """Extract from the sample `docs` the keywords of each topic id up to the largest."""
    index, language = snapshot.index, snapshot.pipeline.language_list
    stream, topics = index.get_content_stream(docs), doc_topics[docs]

    def read_texts(rows: np.ndarray) -> list[str]:
        return index.get_batch(docs[rows]).texts

    keywords = extract_keywords(
        stream,
        topics,
        int(doc_topics.max(initial=0)) + 1,
        snapshot.pipeline.create_component("labeler"),
        language=language,
        read_texts=read_texts,
    )
    if snapshot.model_files.topic_model is None:  # format 1 has no headlines
        return keywords
    return prepend_headlines(keywords, stream, topics, language, read_texts)


def _warn_about_duplicates(snapshot: Snapshot, doc_topics: np.ndarray, sizes: np.ndarray) -> None:
    """Warn if copies of one text are most of a topic, because its keywords count them once."""
    index = snapshot.index
    docs = np.flatnonzero((doc_topics >= 0) & (index.lengths > 0))
    docs = docs[np.argsort(index.id_ranks[docs])]
    _, first_indices, copy_counts = np.unique(
        index.keys[docs], return_index=True, return_counts=True
    )
    docs = docs[first_indices]
    topic_sizes = sizes[doc_topics[docs]]
    is_majority = (topic_sizes < 2 * copy_counts) & (copy_counts < topic_sizes)
    for i in np.flatnonzero((copy_counts >= _MIN_REPORTED_DUPLICATES) & is_majority):
        (title,), (text,) = index.get_titles(docs[[i]]), index.get_texts(docs[[i]])
        log.warning(
            "%s of the %s documents of topic %s are copies of %r, which its keywords count once.",
            f"{copy_counts[i]:,}",
            f"{topic_sizes[i]:,}",
            doc_topics[docs[i]],
            (title or text)[:60],
        )


def _select_examples(snapshot: Snapshot, docs: np.ndarray) -> list[Example]:
    """Return the documents nearest to the centroid of the first candidates in `docs`."""
    index, docs = snapshot.index, docs[:_MAX_EXAMPLE_CANDIDATES]
    vectors = index.get_vectors(docs)
    distances = np.square(vectors - vectors.mean(axis=0)).sum(axis=1) if len(docs) else []
    nearest = docs[np.argsort(distances, kind="stable")[:_EXAMPLE_COUNT]]
    fields = zip(
        index.get_ids(nearest), index.get_titles(nearest), index.get_texts(nearest), strict=True
    )
    return [Example(id_, title, text[:_EXCERPT_CHARS]) for id_, title, text in fields]


def _make_unique_name(name: str, existing_names: list[str]) -> str:
    while name in existing_names:
        name += "_"
    return name
