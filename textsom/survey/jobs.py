"""The jobs that write a study: run, conclude, subset and add."""

import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from textsom import storage
from textsom.analysis.groups import find_group
from textsom.collection.job import Job
from textsom.collection.migration import open_for_update, release_topic_groups
from textsom.collection.topic_training import TopicChanges
from textsom.errors import InputError, LimitError, StorageError, format_names
from textsom.kernels.string_arrays import StringArray
from textsom.som.projections import limit_blas_threads
from textsom.storage.schema import from_json, to_json
from textsom.survey.blocks import assign_block, fit_block
from textsom.survey.classifier_updates import retrain_study_classifiers
from textsom.survey.clustering import MAX_GROUP_COUNT
from textsom.survey.codebook_drafts import draft_codebooks
from textsom.survey.concluding import assign_concluding, fit_concluding, retrain_concluding
from textsom.survey.manifest import StudyManifest
from textsom.survey.maps import StudyMap, compute_sample_order
from textsom.survey.open_questions import assign_question, build_pipeline_configs, fit_question
from textsom.survey.previous_run import ParentRun, PreviousRun
from textsom.survey.response_store import save_responses, select_respondents
from textsom.survey.responses import Responses, read_answers
from textsom.survey.snapshot import StudySnapshot
from textsom.survey.spec import Spec, load_spec
from textsom.survey.waves import add_file_key, concatenate_waves
from textsom.text import languages
from textsom.text.mixed_languages import detect_languages

log = logging.getLogger(__name__)

MAX_CODED_COLUMNS = 5000
"""Limit on the sum over blocks of item count times choice count."""
CONCLUDING_MAP_NAME = "concluding"
StrPath = str | os.PathLike[str]


def run_study(
    spec_path: StrPath,
    output_directory: StrPath,
    overwrite: bool,
    jobs: int | None,
    wait: float,
    reset_topics: bool = False,
) -> dict[str, TopicChanges]:
    """Analyse a survey, and write the study.

    Parameters
    ----------
    spec_path : path-like
        The TOML specification.
    output_directory : path-like
        An existing study there is replaced, keeping its topics, its saved groups and its selection
        of inputs for the concluding map.
    overwrite : bool
        Also replace a collection, or a study with added waves that the specification omits.
    jobs : int or None
        Number of threads.
    wait : float
        Timeout in seconds for the write lock.
    reset_topics : bool, default False
        Drop the existing study's topics, with their names and edits.

    Returns
    -------
    dict of str to TopicChanges
        By open question. Empty unless an existing study's topics could be kept.
    """
    spec = load_spec(spec_path)
    previous = _read_existing_manifest(output_directory)
    can_replace = overwrite or previous is not None
    with storage.open_writer(
        output_directory, create=True, overwrite=can_replace, wait=wait
    ) as writer:
        responses = read_answers(spec)
        file_names, file_column = [spec.data[0].name], None
        unprefixed_id_file: str | None = file_names[0]
        if len(spec.data) > 1:
            file_names, file_column = _list_file_names(responses), responses.table.columns[-1]
            unprefixed_id_file = previous.unprefixed_id_file if previous else None
        if previous and not overwrite:
            _check_added_waves(previous, file_names)
        previous_run = PreviousRun.open(writer.directory) if previous and not reset_topics else None
        manifest = replace(
            _fit_study(spec, responses, Job(writer, jobs), previous_run),
            file_names=file_names,
            file_column=file_column,
            unprefixed_id_file=unprefixed_id_file,
            source_paths=_resolve_paths([spec_path, *spec.data]),
        )
        manifest = retrain_study_classifiers(Job(writer, jobs), manifest, responses, previous)
        changes = {}
        if previous_run is not None:
            changes = previous_run.compare_questions(manifest, writer)
            previous_run.freeze_lost_names(manifest)
        with release_topic_groups(writer.directory) if previous else nullcontext():
            writer.commit(to_json(manifest))
    if previous:
        restore_concluding_inputs(output_directory, previous.maps[0].input_group_names, jobs, wait)
    return changes


def restore_concluding_inputs(
    directory: StrPath, group_names: Sequence[str], jobs: int | None, wait: float
) -> None:
    """Train the concluding map on the groups that a user had selected, if they still exist."""
    if group_names:
        try:
            conclude_study(directory, group_names, jobs, wait)
        except InputError as error:
            log.warning("The concluding map was reset to use all proposed groups. %s", error)


def conclude_study(
    directory: StrPath, group_names: Sequence[str], jobs: int | None, wait: float
) -> None:
    """Retrain the concluding map on `group_names`, or on all proposed groups if it is empty."""
    with open_for_update(directory, wait, jobs) as (writer, reader):
        snapshot = StudySnapshot(reader)
        maps, dataset, responses = (
            list(snapshot.maps.values()),
            snapshot.dataset,
            snapshot.responses,
        )
        if maps[0].kind != "concluding":
            raise InputError("The study has one map, so there is no concluding map to train.")
        groups = [find_group(snapshot.directory, dataset, name) for name in group_names]
        for group in groups:
            if background := sorted(group.selection.defined_by & {*responses.background.columns}):
                raise InputError(
                    f"The group {group.name!r} is defined by the background "
                    f"{format_names(background)}, "
                    "and background variables cannot be training inputs. Omit that group."
                )
            if not len(group):
                raise InputError(f"The group {group.name!r} is empty. Omit that group.")
        proposed_names = list(dataset.proposed)
        columns = {
            group.name: proposed_names.index(group.name) for group in groups if group.proposed
        }
        masks = {group.name: group.selection.mask for group in groups if not group.proposed}
        with limit_blas_threads():
            concluding = retrain_concluding(
                maps, responses.blocks, columns, masks, snapshot.sample_order, jobs
            )
        entries = [concluding.save(writer), *snapshot.manifest.maps[1:]]
        writer.commit(to_json(replace(snapshot.manifest, maps=entries)))


def write_subset(
    snapshot: StudySnapshot,
    rows: np.ndarray,
    output_directory: StrPath,
    overwrite: bool,
    jobs: int | None,
) -> None:
    """Fit a new study to the respondents at `rows`, and write it to `output_directory`."""
    if not len(rows):
        raise InputError("The selection has no respondents. Widen it.")
    if Path(output_directory).resolve() == snapshot.directory.resolve():
        raise InputError("A subset cannot replace its source study. Choose another directory.")
    responses = select_respondents(snapshot.responses, rows)
    if responses.weights is not None and not responses.weights.any():
        raise InputError("Every respondent in the selection has weight 0. Widen it.")
    parent = snapshot.manifest
    with storage.open_writer(output_directory, create=True, overwrite=overwrite) as writer:
        manifest = replace(
            _fit_study(
                _derive_subset_spec(parent), responses, Job(writer, jobs), ParentRun(snapshot, rows)
            ),
            file_names=parent.file_names,
            file_column=parent.file_column,
            unprefixed_id_file=parent.unprefixed_id_file,
            source_paths=parent.source_paths,
        )
        manifest = retrain_study_classifiers(Job(writer, jobs), manifest, responses, parent)
        writer.commit(to_json(manifest))


def add_wave(directory: StrPath, sources: Sequence[StrPath], jobs: int | None, wait: float) -> int:
    """Assign a new wave's respondents to a study's maps, without retraining them.

    Parameters
    ----------
    directory : path-like
        The study.
    sources : sequence of path-like
        Data files that match the study's specification, or one TOML specification.
    jobs : int or None
        Number of threads.
    wait : float
        Timeout in seconds for the write lock.

    Returns
    -------
    int
        Number of respondents added.
    """
    with open_for_update(directory, wait, jobs) as (writer, reader):
        snapshot = StudySnapshot(reader)
        manifest, spec = snapshot.manifest, snapshot.manifest.parse_spec()
        wave_spec = _load_wave_spec(spec, sources)
        wave = read_answers(wave_spec, is_added_wave=True)
        file_names = _list_file_names(wave)
        if duplicates := [name for name in file_names if name in manifest.file_names]:
            raise InputError(
                f"The study already holds {format_names(duplicates)}. "
                "Give a new wave a unique file "
                "name. To apply changes to an existing wave, use `textsom survey run`."
            )
        existing, file_column = snapshot.responses, manifest.file_column
        if file_column is None:
            existing = add_file_key(existing, manifest.file_names[0])
            file_column = existing.table.columns[-1]
        if wave.table.columns[-1] != file_column:
            raise InputError("Only one of the waves has a column named 'file'. Rename that column.")
        responses = concatenate_waves(existing, wave)
        maps = _assign_respondents(list(snapshot.maps.values()), spec, responses, Job(writer, jobs))
        manifest = replace(
            manifest,
            responses=save_responses(writer, responses),
            maps=[study_map.save(writer) for study_map in maps],
            file_names=manifest.file_names + file_names,
            added_file_names=manifest.added_file_names + file_names,
            file_column=file_column,
            source_paths=_resolve_paths(
                [*manifest.source_paths, *spec.data, *sources, *wave_spec.data]
            ),
        )
        writer.commit(to_json(manifest))
    return len(wave.ids)


def _read_existing_manifest(directory: StrPath) -> StudyManifest | None:
    """Return the manifest of the study in `directory`, or None if there is no readable study."""
    with suppress(StorageError):
        body = storage.open_reader(directory).body
        if body["kind"] == "study":
            return from_json(StudyManifest, body)
    return None


def _check_added_waves(previous: StudyManifest, file_names: Sequence[str]) -> None:
    if omitted := [name for name in previous.added_file_names if name not in file_names]:
        raise InputError(
            f"The study also holds {format_names(omitted)}, "
            "which `data` in the specification does not "
            "list. List it there, or pass --overwrite to drop those respondents."
        )


def _resolve_paths(paths: Iterable[StrPath]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(Path(path).resolve()) for path in paths))


def _derive_subset_spec(parent: StudyManifest) -> Spec:
    """Return the parent's specification without group counts, which apply to the full sample."""
    spec = parent.parse_spec()
    blocks = {
        name: block.model_copy(update={"groups": None}) for name, block in spec.blocks.items()
    }
    texts = {name: text.model_copy(update={"topics": None}) for name, text in spec.texts.items()}
    return spec.model_copy(
        update={"groups": None, "language": parent.language, "blocks": blocks, "texts": texts}
    )


def _load_wave_spec(spec: Spec, sources: Sequence[StrPath]) -> Spec:
    paths = [Path(source).absolute() for source in sources]
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        return load_spec(paths[0])
    if not paths:
        raise InputError("`sources` is empty. Pass the new wave's data files or specification.")
    return spec.model_copy(update={"data": tuple(dict.fromkeys(paths))})


def _list_file_names(responses: Responses) -> list[str]:
    """Return the file names of responses that are keyed by file, from their last column."""
    return responses.table[:, -1].unique(maintain_order=True).to_list()


def _fit_study(
    spec: Spec, responses: Responses, job: Job, previous: PreviousRun | None = None
) -> StudyManifest:
    """Fit and save all maps. The caller fills in the manifest's fields about source files."""
    _check_limits(spec, responses)
    log.info("Respondents: %s", f"{len(responses.ids):,}")
    language = _resolve_language(spec, responses)
    maps = _fit_maps(spec, responses, language, job, previous)
    if previous is not None:
        maps = [previous.transfer_names(study_map, responses.ids) for study_map in maps]
    return StudyManifest(
        spec_json=spec.model_dump(mode="json", by_alias=True),
        language=language,
        responses=save_responses(job.staging, responses),
        maps=[study_map.save(job.staging) for study_map in maps],
        codebooks=draft_codebooks(spec, responses, maps, job),
    )


def _fit_maps(
    spec: Spec, responses: Responses, language: str | None, job: Job, previous: PreviousRun | None
) -> list[StudyMap]:
    order, blocks = compute_sample_order(StringArray.from_strings(responses.ids)), responses.blocks
    is_only_map = len(blocks) + len(responses.texts) == 1
    default_count = spec.groups if is_only_map else None
    configs = build_pipeline_configs(spec, responses, language)
    maps = []
    with limit_blas_threads():
        for name, block in blocks.items():
            group_count = spec.blocks[name].groups or default_count
            with job.track_progress(f"Mapping the block {name}"):
                maps.append(fit_block(name, block, order, group_count, is_only_map, job.jobs))
        for name, config in configs.items():
            topic_count = spec.texts[name].topics or default_count
            snapshot = previous.get_question_snapshot(name, spec) if previous else None
            with job.track_progress(f"Mapping the answers to {name}"):
                maps.append(
                    fit_question(name, spec, responses, config, order, topic_count, job, snapshot)
                )
        if len(maps) > 1 and any(study_map.groups for study_map in maps):
            name = CONCLUDING_MAP_NAME
            while name in blocks or name in responses.texts:
                name += "_"
            with job.track_progress("Clustering the respondents"):
                maps.insert(0, fit_concluding(name, maps, blocks, order, spec.groups, job.jobs))
    return maps


def _assign_respondents(
    fitted_maps: Sequence[StudyMap], spec: Spec, responses: Responses, job: Job
) -> list[StudyMap]:
    with limit_blas_threads():
        maps = [
            assign_block(study_map, responses.blocks[study_map.name], job.jobs)
            if study_map.kind == "block"
            else assign_question(study_map, spec, responses, job)
            for study_map in fitted_maps
            if study_map.kind != "concluding"
        ]
        if fitted_maps[0].kind == "concluding":
            maps.insert(0, assign_concluding(fitted_maps[0], maps, responses.blocks, job.jobs))
    return maps


def _resolve_language(spec: Spec, responses: Responses) -> str | None:
    """Return the comma-separated codes of the answers' languages."""
    if spec.language:
        return ",".join(languages.parse_language_codes(spec.language))
    texts = [text for column in responses.texts.values() for text in column if text]
    return ",".join(detect_languages(texts)) if texts else None


def _check_limits(spec: Spec, responses: Responses) -> None:
    column_count = sum(len(block.items) * len(block.labels) for block in responses.blocks.values())
    if column_count > MAX_CODED_COLUMNS:
        raise LimitError(
            f"The blocks have {column_count:,} choices over all their items, and the limit is "
            f"{MAX_CODED_COLUMNS:,}. Split the specification in two."
        )
    requested_counts = [spec.groups, *(block.groups for block in spec.blocks.values())]
    requested_counts += [text.topics for text in spec.texts.values()]
    if (max_count := max(count or 0 for count in requested_counts)) > MAX_GROUP_COUNT:
        raise LimitError(
            f"A map has at most {MAX_GROUP_COUNT} groups, but {max_count:,} were requested. "
            "Lower `groups` or `topics`."
        )
