"""The fitted parameters of a study's map, and their stored array names."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Annotated

import numpy as np

from textsom.som.message_length import LayerChoice
from textsom.som.tree import TreeMap
from textsom.storage.schema import Key, from_arrays, to_arrays
from textsom.survey.clustering import Partition
from textsom.survey.memberships import MembershipModel

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class LabelledSom:
    """A trained TS-SOM, its displayed layer, and the majority group of each finest-layer node."""

    tree: TreeMap
    layer_choice: LayerChoice
    node_groups: np.ndarray


@dataclass(frozen=True)
class UserGroupModel:
    """A user-defined group as an input of the concluding map."""

    membership_model: Annotated[MembershipModel, Key("")]
    """Group 0 is the user's group, and group 1 its complement."""
    member_rows: Annotated[np.ndarray, Key("members")]


@dataclass(frozen=True)
class InputSelection:
    """The groups whose memberships a user selected as the concluding map's inputs."""

    proposed_columns: np.ndarray
    """Indices of proposed groups among the concatenated memberships of all maps."""
    user_groups: tuple[UserGroupModel, ...]


@dataclass(frozen=True)
class MapModel:
    """The fitted parameters of one map. Adding a wave does not change them.

    The fields without a `Key` are serialized by `pack_arrays` and `unpack_arrays`.
    """

    membership_model: Annotated[MembershipModel | None, Key("centres.")] = None
    """None if the map has no proposed groups."""
    topic_proportions: Annotated[np.ndarray | None, Key("shares")] = None
    """For an open question: each topic's proportion of the answers."""
    input_scales: Annotated[np.ndarray | None, Key("scales")] = None
    """For the concluding map: the multiplier of each membership column."""
    partition: Partition | None = None
    som: LabelledSom | None = None
    """None for an open question, whose map belongs to its collection snapshot."""
    input_selection: InputSelection | None = None
    """None if the concluding map is trained on all proposed groups."""

    def pack_arrays(self) -> Arrays:
        """Return all parameters under their stored array names."""
        arrays = ({} if self.partition is None else to_arrays(self.partition)) | to_arrays(self)
        if self.som is not None:
            arrays |= _add_prefix("tree.", self.som.tree.to_arrays())
            arrays |= _add_prefix("choice.", self.som.layer_choice.to_arrays())
            arrays["node_topics"] = self.som.node_groups
        if self.input_selection is not None:
            arrays["chosen.columns"] = self.input_selection.proposed_columns
            for index, user_group in enumerate(self.input_selection.user_groups):
                arrays |= to_arrays(user_group, f"chosen{index}.")
        return arrays

    @classmethod
    def unpack_arrays(cls, arrays: Mapping[str, np.ndarray]) -> MapModel:
        """Restore a model from the output of `pack_arrays`."""
        partition = from_arrays(Partition, arrays) if "partition.slopes" in arrays else None
        som = selection = None
        if "node_topics" in arrays:
            som = LabelledSom(
                TreeMap.from_arrays(_select_prefix("tree.", arrays)),
                LayerChoice.from_arrays(_select_prefix("choice.", arrays)),
                arrays["node_topics"],
            )
        if "chosen.columns" in arrays:
            candidates = (f"chosen{index}." for index in count())
            prefixes = takewhile(lambda prefix: f"{prefix}members" in arrays, candidates)
            user_groups = tuple(from_arrays(UserGroupModel, arrays, prefix) for prefix in prefixes)
            selection = InputSelection(arrays["chosen.columns"], user_groups)
        return from_arrays(cls, arrays, partition=partition, som=som, input_selection=selection)


def _add_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _select_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
