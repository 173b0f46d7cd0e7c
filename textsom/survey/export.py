"""The export table of a study: each respondent's responses, nodes, groups and memberships."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from textsom.analysis.groups import load_saved_groups
from textsom.analysis.topic_columns import TopicColumn, build_name_column
from textsom.collection import topics as collection_topics
from textsom.collection.classifier_prediction import list_series
from textsom.errors import InputError
from textsom.kernels.fork_guard import check_fork_safety
from textsom.som.projections import limit_blas_threads
from textsom.sources.type_conversion import to_text
from textsom.survey.blocks import assign_groups
from textsom.survey.cluster_labels import build_names
from textsom.survey.clustering import MAX_GROUP_COUNT
from textsom.survey.concluding import (
    cluster_across_maps,
    compute_user_memberships,
    describe_clusters,
    fit_user_group,
)
from textsom.survey.fuzzy_coding import compute_scores
from textsom.survey.maps import StudyMap
from textsom.survey.snapshot import StudySnapshot
from textsom.survey.variables import build_status_column, get_score_columns


def build_export_table(snapshot: StudySnapshot, group_count: int | None = None) -> pl.DataFrame:
    """Build a table with one row for each respondent.

    Parameters
    ----------
    snapshot : StudySnapshot
    group_count : int, optional
        Repartition the main map into this many groups for the `topic` and `group` columns.

    Returns
    -------
    polars.DataFrame
        The main map's `id`, `node`, `topic`, `group` and `topic_name`, the input columns, and
        derived columns.
    """
    check_fork_safety()
    main_map = next(iter(snapshot.maps.values()))
    groups, names = main_map.assignments.groups, snapshot.list_group_names(main_map)
    topics, topic_names = main_map.row_topics, _build_topic_name_column(snapshot, main_map)
    if group_count is not None and group_count != len(names):
        groups, names = _repartition(snapshot, main_map, group_count)
        topics, topic_names = groups, _build_name_column("topic_name", groups, names)
    ids = snapshot.ids.to_series("id")
    key_columns = [
        ids,
        _build_index_column("node", main_map.assignments.nodes),
        _build_index_column("topic", topics),
    ]
    inputs = [
        column
        for column in snapshot.responses.table
        if column.name != "id" or not to_text(column).equals(ids)
    ]
    inputs = [
        column.alias(f"input_{column.name}") if column.name in ("id", "node", "topic") else column
        for column in inputs
    ]
    used_names: set[str] = set()
    # Input columns take precedence over derived columns in name collisions.
    key_columns = _deduplicate_names(key_columns, used_names)
    inputs = _deduplicate_names(inputs, used_names)
    group, topic_name, *derived_columns = _deduplicate_names(
        [_build_name_column("group", groups, names), topic_names, *_iter_derived_columns(snapshot)],
        used_names,
    )
    return pl.DataFrame([*key_columns, group, topic_name, *inputs, *derived_columns])


def _iter_derived_columns(snapshot: StudySnapshot) -> Iterator[pl.Series]:
    yield from snapshot.language_columns
    yield from list_series(snapshot.predicted_columns)
    responses, maps = snapshot.responses, list(snapshot.maps.values())
    for study_map in maps:
        if study_map.kind == "block" and study_map.name in get_score_columns(responses):
            yield pl.Series(
                f"{study_map.name}_score",
                compute_scores(responses.blocks[study_map.name]),
                nan_to_null=True,
            )
        if study_map.kind == "text":
            yield build_status_column(study_map).alias(f"{study_map.name}_status")
        if study_map.kind != "concluding":
            yield _build_index_column(f"{study_map.name}_node", study_map.assignments.nodes)
            yield _build_index_column(f"{study_map.name}_topic", study_map.row_topics)
            yield _build_name_column(
                f"{study_map.name}_group",
                study_map.assignments.groups,
                [g.name for g in study_map.groups],
            )
        if study_map.kind == "text":
            yield _build_topic_name_column(snapshot, study_map).alias(
                f"{study_map.name}_topic_name"
            )
            yield _build_confidence_column(snapshot, study_map)
    for study_map in maps:
        for name, memberships in zip(
            snapshot.list_group_names(study_map), study_map.assignments.memberships.T, strict=True
        ):
            yield _build_membership_column(name, memberships)
    for name, group in load_saved_groups(snapshot.directory, snapshot.dataset).items():
        yield pl.Series(f"in {name}", group.selection.mask)
        yield _build_membership_column(
            name, _compute_saved_group_memberships(snapshot, group.selection.mask)
        )


def _build_topic_name_column(snapshot: StudySnapshot, study_map: StudyMap) -> pl.Series:
    dataset_map = snapshot.dataset.maps.get(study_map.name)
    names = {} if dataset_map is None else dataset_map.display_names
    return build_name_column("topic_name", study_map.row_topics, names)


def _build_confidence_column(snapshot: StudySnapshot, study_map: StudyMap) -> pl.Series:
    name = f"{study_map.name}_topic_confidence"
    if (dataset_map := snapshot.dataset.maps.get(study_map.name)) is None:
        return pl.Series(name, [None] * len(snapshot.ids), pl.Float64)
    return TopicColumn(dataset_map, "topic_confidence").build_series(name)


def _compute_saved_group_memberships(snapshot: StudySnapshot, mask: np.ndarray) -> np.ndarray:
    maps = list(snapshot.maps.values())
    if not mask.any():
        return np.zeros(len(mask))
    with limit_blas_threads():
        return compute_user_memberships(
            maps, mask, fit_user_group(maps, mask, snapshot.sample_order)
        )


def _repartition(
    snapshot: StudySnapshot, main_map: StudyMap, group_count: int
) -> tuple[np.ndarray, list[str]]:
    """Return the labels and names of a new partition of the main map."""
    if not 1 <= group_count <= MAX_GROUP_COUNT:
        raise InputError(
            f"`topics` must be from 1 to {MAX_GROUP_COUNT} for a study, got {group_count}."
        )
    if main_map.kind == "text":
        text_map = snapshot.dataset.get_map()
        corpus = snapshot.dataset.get_text_field(text_map.name).corpus
        cut = collection_topics.cut_topics(corpus, text_map, group_count)
        topics = np.append(cut.doc_topics, -1)[main_map.assignments.require_documents()]
        return topics, [cut.names.get(topic, "") for topic in range(len(cut.keywords))]
    maps = [study_map for study_map in snapshot.maps.values() if study_map.kind != "concluding"]
    with limit_blas_threads():
        clustering, features = cluster_across_maps(
            maps, snapshot.responses.blocks, snapshot.sample_order, group_count
        )
        groups = assign_groups(clustering.partition, features)
    traits = describe_clusters(
        maps, snapshot.responses.blocks, groups, groups.max() + 1, snapshot.sample_order
    )
    return groups, build_names(traits, 3)


def _build_index_column(name: str, values: np.ndarray) -> pl.Series:
    return pl.Series(name, values, pl.Int32).replace(-1, None)


def _build_name_column(name: str, groups: np.ndarray, names: Sequence[str]) -> pl.Series:
    """Return each row's group name, or null if it is unassigned or the map has no groups."""
    return pl.Series(name, [*names, None], pl.String)[groups]


def _build_membership_column(group: str, memberships: np.ndarray) -> pl.Series:
    return pl.Series(
        f"membership of {group}", memberships.astype(np.float64).round(3), nan_to_null=True
    )


def _deduplicate_names(columns: Sequence[pl.Series], used_names: set[str]) -> list[pl.Series]:
    """Append underscores until names are unique case-insensitively, as Excel and SPSS require."""
    renamed = []
    for column in columns:
        name = column.name
        while name.casefold() in used_names:
            name += "_"
        used_names.add(name.casefold())
        renamed.append(column.alias(name))
    return renamed
