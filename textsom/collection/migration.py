"""The migration of a collection or a study from format 1 to the current format.

Reading never migrates: a stored key or array that format 1 lacks has a default that behaves as
format 1 did. An update first converts the data under the write lock, and commits the conversion
together with its own changes. A failed update therefore leaves the directory in format 1.
"""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from textsom import storage
from textsom.collection.job import Job
from textsom.collection.manifest import CollectionManifest
from textsom.collection.snapshot import Snapshot
from textsom.storage.checksummed_json import FORMAT_VERSION
from textsom.storage.schema import from_json, to_json
from textsom.storage.staging import DataFiles
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.analysis.groups import load_frozen_groups
lazy from textsom.collection.topic_training import store_topics
lazy from textsom.topics.partition import find_matching_topic

type Conversion = Callable[[Job, Snapshot, str | None], Snapshot]
"""Converts a collection (map name None), or the named open question of a study.

It writes new data files to `job.staging`, and returns a snapshot that references them.
"""


@contextmanager
def open_for_update(
    directory: str | os.PathLike[str], wait: float, jobs: int | None = None
) -> Iterator[tuple[storage.Writer, storage.DirectoryReader]]:
    """Acquire the write lock of an existing directory, and read it in the current format.

    Parameters
    ----------
    directory : path-like
        A collection or a study.
    wait : float
        Lock timeout in seconds.
    jobs : int, optional
        The number of threads for the conversion.

    Yields
    ------
    writer : Writer
    reader : DirectoryReader
        The latest committed state, converted if it is in format 1. The conversion is committed
        only if the caller commits a body that derives from this one.
    """
    with storage.open_writer(directory, wait=wait) as writer:
        reader = storage.open_reader(directory)
        if reader.format_version < FORMAT_VERSION:
            reader = writer.open_uncommitted(_convert_body(Job(writer, jobs, quiet=True), reader))
        with release_topic_groups(writer.directory):
            yield writer, reader


def attach_topic_names(dataset: Dataset, files: DataFiles) -> Dataset:
    """Give a format 1 dataset its topic names, which are groups with the key `topic_of`.

    A name goes to the topic that matches the group's rows, and of several names, the last.
    """
    if files.format_version >= FORMAT_VERSION:
        return dataset
    for group in load_frozen_groups(files.directory, dataset).values():
        if (named_map := dataset.maps.get(group.topic_of or "")) is not None:
            topic = find_matching_topic(group.selection.mask, named_map.leaf_topics)
            if topic is not None:
                tree = named_map.topic_tree
                named_map.topic_tree = tree.with_records(replace(tree[topic], name=group.name))
    return dataset


@contextmanager
def release_topic_groups(directory: Path) -> Iterator[None]:
    """Delete the groups that only name a topic, once the block has committed the names.

    A group whose members differ from its topic's is retained, because no topic could restore it.
    """
    names = []
    if (dataset := _open_named_dataset(directory)) is not None:
        groups = load_frozen_groups(directory, dataset)
        names = [
            name
            for named_map in dataset.maps.values()
            for topic, name in named_map.topic_tree.user_names.items()
            if not groups[name].missing
            and np.array_equal(groups[name].selection.mask, named_map.leaf_topics == topic)
        ]
    yield
    if names and storage.open_reader(directory).format_version >= FORMAT_VERSION:
        with storage.edit_group_store(directory) as group_store:
            for name in names:
                group_store["groups"].pop(name, None)


def _open_named_dataset(directory: Path) -> Dataset | None:
    """Return the dataset of `directory`, if that is in format 1 and has topic names."""
    if storage.open_reader(directory).format_version >= FORMAT_VERSION:
        return None
    records = storage.read_group_store(directory).get("groups", {}).values()
    if not any(record["topic_of"] for record in records):
        return None
    # Imported by name, because studies are a layer above this one.
    return import_module("textsom.loader").open_directory(directory).dataset


def _convert_body(job: Job, reader: storage.DirectoryReader) -> dict[str, Any]:
    body = copy.deepcopy(reader.body)
    if (dataset := _open_named_dataset(reader.directory)) is not None:
        _store_topic_names(body, dataset)
    if reader.kind == "collection":
        return _convert_collection(job, body, None)
    for map_entry in body["maps"]:
        if map_entry["snapshot"] is not None:
            map_entry["snapshot"] = _convert_collection(
                job, map_entry["snapshot"], map_entry["name"]
            )
    return body


def _convert_collection(job: Job, body: dict[str, Any], map_name: str | None) -> dict[str, Any]:
    snapshot = Snapshot(job.staging, from_json(CollectionManifest, body))
    for convert in _CONVERSIONS:
        snapshot = convert(job, snapshot, map_name)
    return to_json(snapshot.manifest)


def _store_topic_names(body: dict[str, Any], dataset: Dataset) -> None:
    """Put the tree of each map of `dataset` that has names into the manifest `body`."""
    for name, named_map in dataset.maps.items():
        if named_map.topic_tree.user_names:
            owner = body
            if dataset.has_respondents:
                owner = next(entry for entry in body["maps"] if entry["name"] == name)
                owner = owner["snapshot"] or owner
            owner["topic_tree"] = to_json(named_map.topic_tree)
            if named_map.kind == "text":
                owner["topics_edited"] = True


def _convert_topics(job: Job, snapshot: Snapshot, map_name: str | None) -> Snapshot:
    """Store each document's topic, which is that of its node, and fit the classifier."""
    if (topics := snapshot.topics) is None:
        return snapshot
    return store_topics(job, snapshot, topics.tree, topics.doc_topics, topics.is_classified)


_CONVERSIONS: tuple[Conversion, ...] = (_convert_topics,)
"""The conversions of format 1 data, in the order in which they run."""
