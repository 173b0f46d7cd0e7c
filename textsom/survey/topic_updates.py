"""Topic edits in a study, and their effect on the proposed groups and the concluding map."""

from dataclasses import replace
from pathlib import Path

from textsom.collection.job import Job
from textsom.collection.migration import open_for_update
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_api import EditPlanner
from textsom.collection.topic_edits import TopicEdit, apply_edit, plan_rename
from textsom.som.projections import limit_blas_threads
from textsom.storage.schema import to_json
from textsom.survey.concluding import fit_concluding, retrain_on_all_groups
from textsom.survey.duplicate_answers import list_docs_with_duplicates
from textsom.survey.jobs import restore_concluding_inputs
from textsom.survey.maps import StudyMap
from textsom.survey.open_questions import build_question_map
from textsom.survey.previous_run import PreviousRun
from textsom.survey.snapshot import StudySnapshot


def edit_question_topics(
    directory: Path, map_name: str, plan_edit: EditPlanner, wait: float
) -> TopicEdit:
    """Plan an edit of the latest topics of the open question `map_name`, and commit it."""
    with open_for_update(directory, wait) as (writer, reader):
        study, job = StudySnapshot(reader), Job(writer, quiet=True)
        maps, question = dict(study.maps), study.maps[study.dataset.get_map(map_name).name]
        assert question.collection_manifest is not None
        old = Snapshot(writer, question.collection_manifest)
        edit = plan_edit(old)
        new = apply_edit(job, old, edit, list_docs_with_duplicates)
        maps[map_name] = replace(question, collection_manifest=new.manifest)
        has_new_groups = edit.doc_topics is not None or (
            edit.tree.visible_leaves != old.require_topics().tree.visible_leaves
        )
        if has_new_groups:
            maps = _rebuild_groups(study, map_name, new, job, edit.doc_topics is not None)
        manifest = replace(study.manifest, maps=[m.save(writer) for m in maps.values()])
        if has_new_groups and not study.responses.blocks and len(maps) > 1:
            PreviousRun(study).freeze_lost_names(manifest, manifest.maps[0].name)
        writer.commit(to_json(manifest))
    if has_new_groups:
        restore_concluding_inputs(directory, study.manifest.maps[0].input_group_names, None, wait)
    return edit


def rename_respondent_group(
    directory: Path, map_name: str, topic: int, name: str | None, wait: float
) -> None:
    """Name a proposed group of a block's map or the concluding map, or remove its name."""
    with open_for_update(directory, wait) as (writer, reader):
        study = StudySnapshot(reader)
        tree = plan_rename(study.dataset.get_map(map_name).topic_tree, topic, name).tree
        entries = [
            replace(entry, topic_tree=tree) if entry.name == map_name else entry
            for entry in study.manifest.maps
        ]
        writer.commit(to_json(replace(study.manifest, maps=entries)))


def _rebuild_groups(
    study: StudySnapshot, map_name: str, snapshot: Snapshot, job: Job, has_new_members: bool
) -> dict[str, StudyMap]:
    """Return the study's maps with the topics of `snapshot` as the groups of `map_name`.

    The concluding map is trained on their memberships. Its clusters change only in a survey
    without blocks, where they are made of topics.
    """
    maps, responses, order = dict(study.maps), study.responses, study.sample_order
    statuses = maps[map_name].assignments.statuses
    assert statuses is not None
    unchanged_groups = () if has_new_members else maps[map_name].groups
    stabilities = {group.topic: group.stability for group in unchanged_groups}
    with limit_blas_threads():
        maps[map_name] = build_question_map(
            map_name, snapshot, responses, statuses, order, job, stabilities
        )
        main_map, *others = maps.values()
        if main_map.kind != "concluding":
            return maps
        if responses.blocks:
            main_map = retrain_on_all_groups(main_map, others, responses.blocks, order, job.jobs)
        else:
            group_count = study.manifest.parse_spec().groups
            main_map = fit_concluding(main_map.name, others, {}, order, group_count, job.jobs)
            main_map = PreviousRun(study).transfer_names(main_map, responses.ids)
    return maps | {main_map.name: main_map}
