"""Clustering across all blocks, and the concluding map, which is trained on all memberships.

Respondents are clustered on the blocks' items only, so the open answers remain an independent
test of the clusters. A survey without blocks is clustered on its open questions' topics.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from textsom.survey.blocks import (
    assign_groups,
    build_group_entries,
    count_groups,
    describe_by_blocks,
    fit_group_model,
    train_som,
)
from textsom.survey.cluster_labels import abbreviate_wording, compute_excess_proportions
from textsom.survey.clustering import STABILITY_THRESHOLD, Clustering, cluster_respondents
from textsom.survey.fuzzy_coding import encode_positions
from textsom.survey.map_model import InputSelection, UserGroupModel
from textsom.survey.maps import MAX_TRAINING_ROWS, StudyMap
from textsom.survey.memberships import MembershipModel
from textsom.survey.pca import compute_moments
lazy from textsom.survey.items import Block


@dataclass(frozen=True)
class ConcludingParameters:
    """Tuning constants of the concluding map. The values are heuristic.

    A variance is the total that one kind of map contributes to the inputs. It is divided equally
    among the maps of that kind.
    """

    concluding_variance: float = 1.0
    block_variance: float = 1.0
    text_variance: float = 0.3
    min_excess_proportion: float = 0.1
    """A topic describes a cluster if its proportion there exceeds the overall one by this much."""
    min_topic_proportion: float = 0.05
    """Lower bound of the proportions that scale topic indicators."""


CONCLUDING = ConcludingParameters()


def fit_concluding(
    name: str,
    maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    order: np.ndarray,
    group_count: int | None,
    jobs: int | None,
) -> StudyMap:
    """Cluster the respondents across all blocks, and train the concluding map.

    Parameters
    ----------
    name : str
    maps : sequence of StudyMap
        The fitted maps of the blocks and open questions.
    blocks : mapping of str to Block
    order : ndarray of shape (respondent_count,)
        Sampling permutation from `compute_sample_order`.
    group_count : int or None
        Requested number of groups, or None for automatic selection.
    jobs : int or None
        Number of threads.

    Returns
    -------
    StudyMap
    """
    clustering, features = cluster_across_maps(maps, blocks, order, group_count)
    labels = assign_groups(clustering.partition, features)
    model = fit_group_model(clustering, labels, features, order)
    traits = describe_clusters(maps, blocks, labels, count_groups(clustering), order)
    groups = build_group_entries(clustering, traits, phrase_count=3)
    concluding = StudyMap(name, "concluding", groups, clustering.verdict, model=model)
    # The nodes are placeholders until the SOM is trained, which needs these memberships.
    concluding = concluding.with_assignments(labels, labels, features)
    return retrain_on_all_groups(concluding, maps, blocks, order, jobs)


def retrain_on_all_groups(
    concluding: StudyMap,
    maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    order: np.ndarray,
    jobs: int | None,
) -> StudyMap:
    """Scale the memberships of `maps`, and train the SOM on them. The clusters do not change."""
    scales = _compute_input_scales([concluding, *maps], order[:MAX_TRAINING_ROWS])
    model = replace(concluding.model, input_scales=scales, input_selection=None)
    concluding = replace(concluding, model=model, input_group_names=[])
    return _train_concluding_som(concluding, maps, blocks, order, jobs)


def assign_concluding(
    concluding: StudyMap, maps: Sequence[StudyMap], blocks: Mapping[str, Block], jobs: int | None
) -> StudyMap:
    """Assign respondents without retraining. Existing respondents must keep their row indices."""
    features = _build_features(maps, blocks)[0]
    labels = assign_groups(concluding.model.partition, features)
    concluding = concluding.with_assignments(labels, labels, features)
    inputs = _build_som_inputs(concluding, maps)
    return concluding.with_nodes(concluding.require_som().tree.assign(inputs, jobs)[0])


def retrain_concluding(
    all_maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    proposed_columns: Mapping[str, int],
    user_masks: Mapping[str, np.ndarray],
    order: np.ndarray,
    jobs: int | None,
) -> StudyMap:
    """Retrain the concluding map on selected groups, or on all proposed ones if there are none.

    Parameters
    ----------
    all_maps : sequence of StudyMap
        The concluding map, followed by the others.
    blocks : mapping of str to Block
    proposed_columns : mapping of str to int
        Selected proposed groups, each with its column in the concatenated memberships.
    user_masks : mapping of str to ndarray of shape (respondent_count,)
        Selected user-defined groups, each with its boolean member mask.
    order : ndarray of shape (respondent_count,)
    jobs : int or None

    Returns
    -------
    StudyMap
    """
    concluding, *maps = all_maps
    names = [*proposed_columns, *user_masks]
    user_groups = tuple(
        UserGroupModel(fit_user_group(all_maps, mask, order), np.flatnonzero(mask))
        for mask in user_masks.values()
    )
    selection = InputSelection(np.array(list(proposed_columns.values()), np.int64), user_groups)
    model = replace(concluding.model, input_selection=selection if names else None)
    concluding = replace(concluding, model=model, input_group_names=names)
    return _train_concluding_som(concluding, maps, blocks, order, jobs)


def fit_user_group(
    all_maps: Sequence[StudyMap], mask: np.ndarray, order: np.ndarray
) -> MembershipModel:
    """Fit centroids for `mask` and its complement, in the space of the proposed memberships."""
    rows, labels = _encode_user_group(all_maps, mask)
    return MembershipModel.fit(rows[order], labels[order], 2)


def compute_user_memberships(
    all_maps: Sequence[StudyMap], mask: np.ndarray, model: MembershipModel
) -> np.ndarray:
    """Return each respondent's membership in the user-defined group `mask`."""
    memberships = model.compute_memberships(*_encode_user_group(all_maps, mask))
    return np.where(mask, np.float32(1), memberships[:, 0])


def cluster_across_maps(
    maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    order: np.ndarray,
    cluster_count: int | None,
) -> tuple[Clustering, np.ndarray]:
    """Cluster the respondents, and return the clustering with its feature matrix."""
    features, step_sizes = _build_features(maps, blocks)
    clustering = cluster_respondents(
        features[order], step_sizes, cluster_count=cluster_count, fit_mixtures=bool(blocks)
    )
    if (
        not blocks
        and not cluster_count
        and min(clustering.stabilities, default=1) < STABILITY_THRESHOLD
    ):
        return Clustering("unrelated"), features
    return clustering, features


def describe_clusters(
    maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    labels: np.ndarray,
    cluster_count: int,
    order: np.ndarray,
) -> list[list[str]]:
    """Return each cluster's traits from `blocks`, or else from its over-represented topics."""
    if blocks or not cluster_count:
        return describe_by_blocks(blocks, labels, cluster_count, order)
    candidates: list[list[tuple[float, str]]] = [[] for _ in range(cluster_count)]
    for study_map in (study_map for study_map in maps if study_map.groups):
        topics, topic_count = study_map.assignments.groups, len(study_map.groups)
        excess_matrix = compute_excess_proportions(topics, topic_count, labels, cluster_count)
        for cluster, excess in enumerate(excess_matrix):
            if excess.max() >= CONCLUDING.min_excess_proportion:
                keywords = study_map.groups[excess.argmax()].traits[:2]
                phrase = f"{' / '.join(keywords)} ({abbreviate_wording(study_map.name)})"
                candidates[cluster].append((-excess.max(), phrase))
    return [[phrase for _, phrase in sorted(pairs)] for pairs in candidates]


def _encode_user_group(
    all_maps: Sequence[StudyMap], mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scaled memberships, and labels: 0 in `mask`, 1 outside, -1 without responses."""
    rows = _scale_memberships(all_maps)
    return rows, np.where(np.isnan(rows).all(axis=1), -1, ~mask)


def _stack_memberships(maps: Sequence[StudyMap]) -> np.ndarray:
    return np.hstack([study_map.assignments.memberships for study_map in maps])


def _scale_memberships(all_maps: Sequence[StudyMap]) -> np.ndarray:
    memberships, scales = _stack_memberships(all_maps), all_maps[0].model.input_scales
    return memberships if scales is None else memberships * scales


def _build_som_inputs(concluding: StudyMap, maps: Sequence[StudyMap]) -> np.ndarray:
    """Return the concluding SOM's input matrix: all scaled memberships, or the selected ones."""
    all_maps, selection = [concluding, *maps], concluding.model.input_selection
    if selection is None:
        return _scale_memberships(all_maps)
    memberships = _stack_memberships(all_maps)
    columns = list(memberships[:, selection.proposed_columns].T)
    for user_group in selection.user_groups:
        mask = np.zeros(len(memberships), bool)
        mask[user_group.member_rows] = True
        columns.append(compute_user_memberships(all_maps, mask, user_group.membership_model))
    return np.column_stack(columns)


def _train_concluding_som(
    concluding: StudyMap,
    maps: Sequence[StudyMap],
    blocks: Mapping[str, Block],
    order: np.ndarray,
    jobs: int | None,
) -> StudyMap:
    topics = [study_map.assignments.groups for study_map in maps if study_map.kind == "text"]
    codes = np.column_stack([*(block.codes for block in blocks.values()), *topics])
    inputs = _build_som_inputs(concluding, maps)
    som, nodes = train_som(inputs, codes, concluding.assignments.groups, order, jobs)
    return replace(concluding, model=replace(concluding.model, som=som)).with_nodes(nodes)


def _build_features(
    maps: Sequence[StudyMap], blocks: Mapping[str, Block]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the feature matrix for clustering, and each column's step size."""
    if blocks:
        positions, step_sizes = zip(*map(encode_positions, blocks.values()), strict=True)
        return np.hstack(positions), np.concatenate(step_sizes)
    features = np.hstack([_encode_topics(study_map) for study_map in maps if study_map.groups])
    return features, np.zeros(features.shape[1])


def _encode_topics(study_map: StudyMap) -> np.ndarray:
    """One-hot encode the topics, scaled by ``proportion ** -0.5`` as in correspondence analysis.

    With this scaling, the leading components reflect only associations between questions.
    """
    assert study_map.model.topic_proportions is not None
    scales = np.maximum(study_map.model.topic_proportions, CONCLUDING.min_topic_proportion) ** -0.5
    lookup_table = np.vstack([np.diag(scales), scales * np.nan]).astype(np.float32)
    return lookup_table[study_map.assignments.groups]


def _compute_input_scales(maps: Sequence[StudyMap], sample: np.ndarray) -> np.ndarray:
    """Return column multipliers that make each map's variance independent of its group count."""
    variance_by_kind = {
        "concluding": CONCLUDING.concluding_variance,
        "block": CONCLUDING.block_variance,
        "text": CONCLUDING.text_variance,
    }
    kinds = [study_map.kind for study_map in maps if study_map.groups]
    scales = []
    for study_map in maps:
        memberships = study_map.assignments.memberships[sample].astype(np.float64)
        variance = max(np.trace(compute_moments(memberships)[1]), 1e-6)
        target_variance = variance_by_kind[study_map.kind] / max(kinds.count(study_map.kind), 1)
        scales += [np.sqrt(target_variance / variance)] * memberships.shape[1]
    return np.array(scales, np.float32)
