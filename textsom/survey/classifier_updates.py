"""Training the classifiers of a study's open questions."""

from dataclasses import replace
from pathlib import Path

from textsom.collection.classifier_training import (
    ClassifierUpdate,
    LabelSource,
    retrain_classifiers,
)
from textsom.collection.job import Job
from textsom.collection.manifest import CollectionManifest
from textsom.collection.migration import open_for_update
from textsom.collection.snapshot import Snapshot
from textsom.storage.schema import to_json
from textsom.survey.manifest import StudyManifest
from textsom.survey.responses import Responses
from textsom.survey.snapshot import StudySnapshot
from textsom.survey.variables import build_filter_table


def update_question_classifiers[R](
    directory: Path, map: str | None, update: ClassifierUpdate[R], jobs: int | None, wait: float
) -> R:
    """Apply `update` to the latest state of the open question `map`, and commit it."""
    with open_for_update(directory, wait, jobs) as (writer, reader):
        study = StudySnapshot(reader)
        text_field = study.dataset.get_text_field(map)
        name = next(name for name, field in study.dataset.texts.items() if field is text_field)
        old = Snapshot(writer, text_field.corpus.manifest)
        new, result = update(Job(writer, jobs), old, _create_source(old, name, study.responses))
        writer.commit(to_json(_replace_question(study.manifest, name, new.manifest)))
    return result


def retrain_study_classifiers(
    job: Job, manifest: StudyManifest, responses: Responses, previous: StudyManifest | None
) -> StudyManifest:
    """Train for each question of a new `manifest` the classifiers that it has in `previous`."""
    questions = {entry.name: entry.collection_manifest for entry in manifest.maps}
    for entry in previous.maps if previous else ():
        old, new = entry.collection_manifest, questions.get(entry.name)
        if old is not None and old.classifiers and new is not None:
            snapshot = Snapshot(job.staging, new)
            source = _create_source(snapshot, entry.name, responses)
            snapshot = retrain_classifiers(job, snapshot, old.classifiers, source)
            manifest = _replace_question(manifest, entry.name, snapshot.manifest)
    return manifest


def _create_source(snapshot: Snapshot, name: str, responses: Responses) -> LabelSource:
    docs = snapshot.index.find_documents(responses.ids)
    return LabelSource(build_filter_table(responses, ()), docs, [responses.text_columns[name]])


def _replace_question(
    manifest: StudyManifest, name: str, question: CollectionManifest
) -> StudyManifest:
    maps = [
        replace(m, collection_manifest=question) if m.name == name else m for m in manifest.maps
    ]
    return replace(manifest, maps=maps)
