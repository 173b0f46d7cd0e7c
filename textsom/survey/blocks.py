"""Fitting the map of a block of items. The concluding map reuses the individual steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from textsom.som.lattice import find_ancestors
from textsom.som.message_length import choose_layer_categorical
from textsom.som.tree import train_tree
from textsom.survey.cluster_labels import build_names, extract_traits, label_by_score_rank
from textsom.survey.clustering import Clustering, Partition, cluster_respondents
from textsom.survey.fuzzy_coding import encode_fuzzy, encode_positions, is_unidimensional
from textsom.survey.manifest import GroupEntry
from textsom.survey.map_model import LabelledSom, MapModel
from textsom.survey.maps import MAX_TRAINING_ROWS, StudyMap
from textsom.survey.memberships import MembershipModel
lazy from textsom.survey.items import Block


@dataclass(frozen=True)
class MapSizeParameters:
    """Size of block and concluding maps. The values are heuristic."""

    depth_range: tuple[int, int] = (2, 5)
    """Bounds of the TS-SOM's depth: from 4 x 4 to 32 x 32 nodes."""
    rows_per_node: int = 8


MAP_SIZE = MapSizeParameters()


def fit_block(
    name: str,
    block: Block,
    order: np.ndarray,
    group_count: int | None,
    is_only_map: bool,
    jobs: int | None,
) -> StudyMap:
    """Cluster a block's respondents, and train a TS-SOM on their fuzzy codes.

    Parameters
    ----------
    name : str
    block : Block
    order : ndarray of shape (respondent_count,)
        Sampling permutation from `compute_sample_order`.
    group_count : int or None
        Requested number of groups, or None for automatic selection.
    is_only_map : bool
        Whether the study has no other map. Otherwise the block is partitioned even if its items
        are uncorrelated, because the concluding map needs its memberships.
    jobs : int or None
        Number of threads.

    Returns
    -------
    StudyMap
    """
    positions, step_sizes = encode_positions(block)
    has_score = is_unidimensional(replace(block, codes=block.codes[order[:MAX_TRAINING_ROWS]]))
    clustering = cluster_respondents(
        positions[order],
        step_sizes,
        cluster_count=group_count,
        kmeans_counts=[3],
        is_unidimensional=has_score,
        force_partition=not is_only_map,
    )
    labels = assign_groups(clustering.partition, positions)
    fuzzy_codes = encode_fuzzy(block)
    model = fit_group_model(clustering, labels, fuzzy_codes, order)
    group_count = count_groups(clustering)
    traits = None
    if has_score and clustering.verdict != "distinct":
        traits = label_by_score_rank(block, labels, group_count)
    traits = traits or describe_by_blocks({"": block}, labels, group_count, order)
    groups = build_group_entries(clustering, traits, phrase_count=2)
    som, nodes = train_som(fuzzy_codes, block.codes, labels, order, jobs)
    study_map = StudyMap(name, "block", groups, clustering.verdict, model=replace(model, som=som))
    return study_map.with_assignments(nodes, labels, fuzzy_codes)


def assign_block(study_map: StudyMap, block: Block, jobs: int | None) -> StudyMap:
    """Assign the respondents of `block` to a fitted map, without retraining it."""
    fuzzy_codes = encode_fuzzy(block)
    labels = assign_groups(study_map.model.partition, encode_positions(block)[0])
    nodes = study_map.require_som().tree.assign(fuzzy_codes, jobs)[0]
    return study_map.with_assignments(nodes, labels, fuzzy_codes)


def assign_groups(partition: Partition | None, rows: np.ndarray) -> np.ndarray:
    """Return each row's group, or -1 if it is all NaN. Without a partition, all are in group 0."""
    if partition is None:
        return np.where(np.isnan(rows).all(axis=1), -1, 0).astype(np.int32)
    return partition.assign(rows)


def count_groups(clustering: Clustering) -> int:
    """Return the number of groups to propose, which is 0 for a single cluster."""
    cluster_count = len(clustering.stabilities)
    return cluster_count if cluster_count > 1 else 0


def describe_by_blocks(
    blocks: Mapping[str, Block], labels: np.ndarray, group_count: int, order: np.ndarray
) -> list[list[str]]:
    """Return each group's traits, extracted from a sample of the assigned respondents."""
    rows = _sample_assigned_rows(labels, order)
    sample = {name: replace(block, codes=block.codes[rows]) for name, block in blocks.items()}
    return extract_traits(sample, labels[rows], group_count)


def fit_group_model(
    clustering: Clustering, labels: np.ndarray, rows: np.ndarray, order: np.ndarray
) -> MapModel:
    """Return a model with the clustering's partition and a membership model fitted to `rows`."""
    group_count = count_groups(clustering)
    if not group_count:
        return MapModel()
    sample = _sample_assigned_rows(labels, order)
    membership_model = MembershipModel.fit(rows[sample], labels[sample], group_count)
    return MapModel(membership_model, partition=clustering.partition)


def build_group_entries(
    clustering: Clustering, traits: Sequence[list[str]], phrase_count: int
) -> list[GroupEntry]:
    """Return an entry for each list in `traits`, named by its first `phrase_count` phrases."""
    return [
        GroupEntry(name, traits[index], round(clustering.stabilities[index], 3))
        for index, name in enumerate(build_names(traits, phrase_count))
    ]


def train_som(
    rows: np.ndarray, codes: np.ndarray, labels: np.ndarray, order: np.ndarray, jobs: int | None
) -> tuple[LabelledSom, np.ndarray]:
    """Train a TS-SOM on `rows`, and return it with each row's best-matching unit.

    The displayed layer is selected by the message length of the categorical `codes`.
    """
    answered_rows = order[~np.isnan(rows).all(axis=1)[order]]
    sample = answered_rows[:MAX_TRAINING_ROWS]
    depth = _choose_depth(len(answered_rows), codes[sample])
    tree = train_tree(rows[sample], depth, jobs=jobs)
    nodes = tree.assign(rows, jobs)[0]
    layer_choice = choose_layer_categorical(codes, nodes, depth)
    return LabelledSom(tree, layer_choice, _find_majority_groups(nodes, labels, depth)), nodes


def _sample_assigned_rows(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    return order[labels[order] >= 0][:MAX_TRAINING_ROWS]


def _choose_depth(respondent_count: int, codes: np.ndarray) -> int:
    """Return a depth for `rows_per_node`, limited to one node per distinct response pattern."""
    pattern_count = len({row.tobytes() for row in np.maximum(codes, -1)})
    target_depth = np.ceil(np.log2(max(respondent_count / MAP_SIZE.rows_per_node, 1)) / 2)
    max_depth = np.log2(max(pattern_count, 1)) // 2
    return int(np.clip(min(target_depth, max_depth), *MAP_SIZE.depth_range))


def _find_majority_groups(nodes: np.ndarray, labels: np.ndarray, depth: int) -> np.ndarray:
    """Return each finest-layer node's most frequent group. Its ancestors' counts break ties."""
    is_assigned = (nodes >= 0) & (labels >= 0)
    group_count = int(labels.max(initial=0)) + 1
    leaves = np.arange(4**depth, dtype=np.int32)
    cells = nodes[is_assigned] * group_count + labels[is_assigned]
    leaf_counts = np.bincount(cells, minlength=len(leaves) * group_count).reshape(-1, group_count)
    votes = np.zeros((len(leaves), group_count))
    for layer in range(depth + 1):
        ancestor_nodes = find_ancestors(leaves, depth, layer)
        layer_counts = np.zeros((4**layer, group_count))
        np.add.at(layer_counts, ancestor_nodes, leaf_counts)
        votes = layer_counts[ancestor_nodes] + votes / (votes.sum(axis=1, keepdims=True) + 1)
    return votes.argmax(axis=1).astype(np.int32)
