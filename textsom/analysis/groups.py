"""Groups: named selections. A saved group is a frozen list of ids; a named topic is live."""

import logging
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from textsom.analysis.dataset import Dataset
from textsom.analysis.selection import Selection, select_by_mask, select_by_topics
from textsom.errors import InputError, create_unknown_name_error, format_names
from textsom.storage.group_store import edit_group_store, read_group_store

log = logging.getLogger(__name__)
MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Group:
    """A named selection, saved by a user or proposed by a survey analysis.

    Attributes
    ----------
    name : str
        NFC-normalized, with whitespace collapsed.
    selection : Selection
        The members that exist in the dataset.
    definition : str
        Description of the criteria that selected the members.
    missing : tuple of str
        Ids of members that are not in the dataset. They rejoin if their rows are added again.
    proposed : bool
        True if the analysis proposed the group.
    topic_of : str, optional
        The map's name, if the group was made by naming one of its topics.
    is_topic : bool
        True if the members are a topic's current rows, and not a frozen list.
    """

    name: str
    selection: Selection
    definition: str
    missing: tuple[str, ...] = ()
    proposed: bool = False
    topic_of: str | None = None
    is_topic: bool = False

    def __len__(self) -> int:
        return len(self.selection)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "size": len(self),
            "definition": self.definition,
            "proposed": self.proposed,
            "topic": self.is_topic,
            "missing": len(self.missing),
        }


def load_saved_groups(directory: Path, dataset: Dataset) -> dict[str, Group]:
    """Load the groups that users made, keyed by name: frozen groups, then named topics."""
    groups = load_frozen_groups(directory, dataset)
    return groups | {
        n: group for n, group in build_topic_groups(dataset).items() if n not in groups
    }


def build_topic_groups(dataset: Dataset) -> dict[str, Group]:
    """Build a group of the current rows of each topic that a user named."""
    groups = {}
    for map_name, named_map in dataset.maps.items():
        for topic, name in named_map.topic_tree.user_names.items():
            selection = select_by_topics(dataset, topic, map_name).with_description(name)
            definition = f"topic {topic}" + f" on {map_name}" * (len(dataset.maps) > 1)
            groups[name] = Group(name, selection, definition, topic_of=map_name, is_topic=True)
    return groups


def find_named_topic(dataset: Dataset, name: str) -> tuple[str, int] | None:
    """Return the map name and the id of the topic that a user named `name`, if there is one."""
    name = _normalize_name(name)
    for map_name, named_map in dataset.maps.items():
        for topic, topic_name in named_map.topic_tree.user_names.items():
            if topic_name == name:
                return map_name, topic
    return None


def check_name_is_free(
    directory: Path, dataset: Dataset, name: str, members: Selection | None = None
) -> None:
    """Raise `InputError` if a topic or a saved group has `name`, and other rows than `members`."""
    group = load_saved_groups(directory, dataset).get(name)
    if group is None:
        return
    if members is None:
        raise InputError(f"There is already a group named {name!r}. Choose another name.")
    if group.missing or not np.array_equal(group.selection.mask, members.mask):
        raise _create_conflict_error(name)


def freeze_lost_names(directory: Path, dataset: Dataset, retained_names: Collection[str]) -> None:
    """Save as frozen groups the named topics of `dataset` that a rebuild does not retain."""
    frozen_groups = load_frozen_groups(directory, dataset)
    for name, group in build_topic_groups(dataset).items():
        if name not in retained_names and name not in frozen_groups and len(group):
            _write_group(directory, dataset, name, group.selection, overwrite=True)
            log.warning("No new topic corresponds to %r, so its rows were saved as a group.", name)


def load_frozen_groups(directory: Path, dataset: Dataset) -> dict[str, Group]:
    """Load the lists of ids that are saved in `directory`, keyed by name."""
    records = read_group_store(directory).get("groups", {})
    return {name: _deserialize_group(name, record, dataset) for name, record in records.items()}


def build_proposed_groups(dataset: Dataset) -> dict[str, Group]:
    """Build the groups that the survey analysis proposed, keyed by name."""
    groups = {}
    for name, (map_name, topic) in dataset.proposed.items():
        selection = select_by_topics(dataset, topic, map_name).with_description(name)
        groups[name] = Group(name, selection, f"topic {topic} on {map_name}", proposed=True)
    return groups


def find_group(directory: Path, dataset: Dataset, name: str) -> Group:
    """Return the saved group, named topic or proposed group `name`. Log any missing members."""
    name = _normalize_name(name)
    records = read_group_store(directory).get("groups", {})
    if name in records:
        group = _deserialize_group(name, records[name], dataset)
        log_missing_members(group)
        return group
    if name in (topic_groups := build_topic_groups(dataset)):
        return topic_groups[name]
    if name in dataset.proposed:
        return build_proposed_groups(dataset)[name]
    raise create_unknown_name_error("group", name, [*records, *topic_groups, *dataset.proposed])


def save_group(
    directory: Path,
    dataset: Dataset,
    name: str,
    selection: Selection,
    *,
    overwrite: bool = False,
) -> Group:
    """Store a selection as a group.

    Parameters
    ----------
    directory : Path
        Directory of the collection or study.
    dataset : Dataset
        The dataset that `selection` was made on.
    name : str
        1 to `MAX_NAME_LENGTH` characters, without control characters.
    selection : Selection
        The members. Must not be empty.
    overwrite : bool
        Replace a group with the same name and different members.

    Returns
    -------
    Group
        The saved group.
    """
    name = validate_name(name)
    if not len(selection):
        raise InputError(f"No {dataset.noun} is in the selection ({selection.description}).")
    if not overwrite and find_named_topic(dataset, name):
        check_name_is_free(directory, dataset, name, selection)
        return find_group(directory, dataset, name)
    _write_group(directory, dataset, name, selection, overwrite)
    return Group(name, selection.with_description(name), selection.description)


def rename_group(directory: Path, name: str, new_name: str, missing_ok: bool = False) -> None:
    """Rename the saved group `name`. `new_name` must be unused."""
    name, new_name = _normalize_name(name), validate_name(new_name)
    if missing_ok and name not in read_group_store(directory).get("groups", {}):
        return
    with edit_group_store(directory) as names:
        records = _require_group(names, name)
        if new_name in records and new_name != name:
            raise InputError(f"There is already a group named {new_name!r}. Choose another name.")
        names["groups"] = {
            new_name if key == name else key: record for key, record in records.items()
        }


def delete_group(directory: Path, name: str, missing_ok: bool = False) -> None:
    """Delete the saved group `name`. Its rows are unaffected."""
    name = _normalize_name(name)
    if not missing_ok or name in read_group_store(directory).get("groups", {}):
        with edit_group_store(directory) as names:
            del _require_group(names, name)[name]


def log_missing_members(group: Group) -> None:
    """Log a warning if members of `group` are not in the dataset."""
    if group.missing:
        log.warning(
            "%s of the %s members of the group %r are no longer in the data: %s.",
            f"{len(group.missing):,}",
            f"{len(group.missing) + len(group):,}",
            group.name,
            format_names(group.missing, 5),
        )


def _write_group(
    directory: Path, dataset: Dataset, name: str, selection: Selection, overwrite: bool
) -> None:
    record = {
        "ids": sorted(dataset.ids.take(selection.rows)),
        "defined_by": sorted(selection.defined_by),
        "definition": selection.description,
        "topic_of": None,
    }
    with edit_group_store(directory) as names:
        records = names.setdefault("groups", {})
        if name in records and not overwrite and records[name]["ids"] != record["ids"]:
            raise _create_conflict_error(name)
        records[name] = record


def _create_conflict_error(name: str) -> InputError:
    return InputError(
        f"There is already a group named {name!r}, with other members. Choose another "
        "name, or replace it with --overwrite."
    )


def _deserialize_group(name: str, record: dict[str, Any], dataset: Dataset) -> Group:
    rows = dataset.find_rows(record["ids"])
    mask = np.zeros(len(dataset), bool)
    mask[rows[rows >= 0]] = True
    missing = tuple(record["ids"][index] for index in np.flatnonzero(rows < 0))
    selection = select_by_mask(dataset, mask, record["defined_by"], name)
    return Group(name, selection, record["definition"], missing, topic_of=record["topic_of"])


def _require_group(names: dict[str, Any], name: str) -> dict[str, Any]:
    """Return the stored group records; raise InputError if `name` is not among them."""
    records = names.get("groups", {})
    if name not in records:
        raise create_unknown_name_error("saved group", name, records)
    return records


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def validate_name(name: str) -> str:
    """Return the normalized `name` of a group or a topic, or raise `InputError`."""
    name = _normalize_name(name)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A name must have from 1 to {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"The name {name!r} contains a control character. Remove it.")
    return name
