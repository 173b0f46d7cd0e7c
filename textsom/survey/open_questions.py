"""Fitting the map of an open question. Negations are retained, and non-answers are excluded."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textsom.collection.analyzer_check import has_analyzer_changed
from textsom.collection.build import map_texts
from textsom.collection.default_encoder import select_default_encoder
from textsom.collection.job import Job
from textsom.collection.map_training import label_nodes, write_labels
from textsom.collection.masking_report import describe_degeneracy
from textsom.collection.pipeline_config import PipelineConfig
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_store import list_mapped_docs
from textsom.collection.topic_training import fit_topics, is_continuation
from textsom.errors import InputError
from textsom.registry import default_registry
from textsom.som.tree import train_and_assign
from textsom.survey import duplicate_answers
from textsom.survey.cluster_labels import build_names
from textsom.survey.clustering import compute_best_jaccard
from textsom.survey.encoder import AnswerEncoder
from textsom.survey.manifest import GroupEntry
from textsom.survey.map_model import MapModel
from textsom.survey.maps import MAX_TRAINING_ROWS, Assignments, StudyMap
from textsom.survey.memberships import MembershipModel
from textsom.survey.non_answers import (
    ANSWERED,
    classify_answers,
    find_placeholders,
    get_hedge_words,
)
from textsom.text import languages
from textsom.topics.clustering import fit_region_model
lazy from textsom.survey.responses import Responses
lazy from textsom.survey.spec import Spec

log = logging.getLogger(__name__)

DEFAULT_ENCODER = "answers"


@dataclass(frozen=True)
class TopicParameters:
    """Tuning constants of an open question's topics.

    The values are heuristic. `python -m benchmarks.surveys answers` measures topic quality.
    """

    answers_per_topic: int = 10
    """The default topic count is at most the answer count divided by this."""
    bootstrap_count: int = 8
    bootstrap_sample_size: int = 3000
    max_bootstrap_depth: int = 5


TOPICS = TopicParameters()


def build_pipeline_configs(
    spec: Spec, responses: Responses, language: str | None
) -> dict[str, PipelineConfig]:
    """Return each open question's text analysis configuration."""
    language_by_question = {
        question: tuple(languages.parse_language_codes(text_spec.language or language or "en"))
        for question, text_spec in spec.texts.items()
    }
    placeholders = find_placeholders(text for texts in responses.texts.values() for text in texts)
    config_by_language = {
        codes: PipelineConfig.from_options(
            codes,
            *_select_components(spec, codes),
            stop_words=[*(word for code in codes for word in get_hedge_words(code)), *placeholders],
            keep_negations=True,
        )
        for codes in dict.fromkeys(language_by_question.values())
    }
    return {name: config_by_language[codes] for name, codes in language_by_question.items()}


def _select_components(
    spec: Spec, codes: Sequence[str]
) -> tuple[dict[str, str | None], dict[str, str]]:
    """Return the components' names by kind, and their settings."""
    encoder = spec.encoder or select_default_encoder(codes, fallback=DEFAULT_ENCODER)
    is_wrapper = "lexical_encoder" in default_registry().get_default_settings("encoder", encoder)
    names = {"tokenizer": spec.tokenizer, "stemmer": spec.stemmer, "encoder": encoder}
    return names, {"encoder.lexical_encoder": DEFAULT_ENCODER} if is_wrapper else {}


def fit_question(
    name: str,
    spec: Spec,
    responses: Responses,
    config: PipelineConfig,
    order: np.ndarray,
    topic_count: int | None,
    job: Job,
    previous: Snapshot | None = None,
) -> StudyMap:
    """Index one open question's answers, train their map and extract topics.

    Parameters
    ----------
    name : str
        The question's name in `spec.texts`.
    spec : Spec
    responses : Responses
    config : PipelineConfig
    order : ndarray of shape (respondent_count,)
        Sampling permutation from `compute_sample_order`.
    topic_count : int or None
        Requested number of topics, or None for automatic selection.
    job : Job
    previous : Snapshot, optional
        An earlier run of the question. Its topics are kept if most of its answers remain.

    Returns
    -------
    StudyMap
        It has no groups if no answer has an indexable term.
    """
    statuses = classify_answers(
        responses.texts[name], config.language_list, spec.texts[name].non_answers
    )
    snapshot = _index_answers(name, spec, responses, statuses, config, None, job)
    if snapshot and snapshot.document_map and duplicate_answers.needs_larger_map(snapshot):
        enlarged_config = replace(config, layers=duplicate_answers.DUPLICATES.enlarged_depth)
        snapshot = _index_answers(name, spec, responses, statuses, enlarged_config, None, job)
    if snapshot is None or snapshot.document_map is None:
        log.warning("No answer to %r has a word to map.", name)
        return _attach_snapshot(StudyMap(name, "text"), snapshot, responses, statuses)
    if problem := describe_degeneracy(snapshot):
        log.warning("Open question %r: %s Check that its column holds free text.", name, problem)
    previous = previous if previous and is_continuation(snapshot, previous) else None
    snapshot = _extract_topics(snapshot, topic_count, job, previous)
    return build_question_map(name, snapshot, responses, statuses, order, job)


def build_question_map(
    name: str,
    snapshot: Snapshot,
    responses: Responses,
    statuses: np.ndarray,
    order: np.ndarray,
    job: Job,
    known_stabilities: Mapping[int | None, float] | None = None,
) -> StudyMap:
    """Propose a group for each visible, non-empty topic of `snapshot`, and fit its memberships.

    If `known_stabilities` has the id of every such topic, the bootstrap is skipped.
    """
    stored = snapshot.require_topics()
    topic_ids = np.intersect1d(stored.tree.visible_leaves, stored.doc_topics).tolist()
    if not topic_ids:
        raise InputError(f"Every answer to {name!r} would be in a hidden topic. Unhide one first.")
    documents = snapshot.index.find_documents(responses.ids)[order]
    documents = documents[documents >= 0][:MAX_TRAINING_ROWS]
    vectors = snapshot.index.get_vectors(documents)
    labels = _get_document_groups(snapshot, topic_ids)[documents]
    membership_model = MembershipModel.fit(vectors, labels, len(topic_ids))
    if known_stabilities is not None and known_stabilities.keys() >= set(topic_ids):
        stabilities = [known_stabilities[topic] for topic in topic_ids]
    else:
        stabilities = _estimate_stabilities(snapshot, topic_ids, job)
    groups = _build_topic_entries(snapshot, topic_ids, membership_model, stabilities)
    proportions = np.bincount(labels[labels >= 0], minlength=len(groups)) / len(labels)
    study_map = StudyMap(name, "text", groups, model=MapModel(membership_model, proportions))
    return _attach_snapshot(study_map, snapshot, responses, statuses)


def assign_question(study_map: StudyMap, spec: Spec, responses: Responses, job: Job) -> StudyMap:
    """Reindex all answers to a question, and assign them to its map without retraining."""
    name, previous = study_map.name, _open_snapshot(study_map, job)
    if previous and has_analyzer_changed(previous, for_update=True):
        raise InputError(
            "An upgrade has changed this study's text analysis, so new answers are incompatible "
            "with its maps. List every wave in the specification, and use `textsom survey run`."
        )
    language = previous.pipeline.language_list if previous else spec.language or "en"
    statuses = classify_answers(responses.texts[name], language, spec.texts[name].non_answers)
    snapshot = (
        _index_answers(name, spec, responses, statuses, previous.pipeline, previous, job)
        if previous
        else None
    )
    return _attach_snapshot(study_map, snapshot, responses, statuses)


def _open_snapshot(study_map: StudyMap, job: Job) -> Snapshot | None:
    manifest = study_map.collection_manifest
    return None if manifest is None else Snapshot(job.staging, manifest)


def _index_answers(
    name: str,
    spec: Spec,
    responses: Responses,
    statuses: np.ndarray,
    config: PipelineConfig,
    template: Snapshot | None,
    job: Job,
) -> Snapshot | None:
    """Index and map the valid answers, if any. With `template`, reuse its encoder and map."""
    rows = np.flatnonzero(statuses == ANSWERED).tolist()
    ids, texts = [responses.ids[row] for row in rows], [responses.texts[name][row] for row in rows]
    return (
        map_texts(
            job.staging,
            ids,
            texts,
            config,
            preprocessors=spec.preprocessors,
            reference=template,
            jobs=job.jobs,
        )
        if rows
        else None
    )


def _get_document_groups(snapshot: Snapshot, topic_ids: Sequence[int]) -> np.ndarray:
    """Return the index in `topic_ids` of each document's topic, or -1."""
    stored = snapshot.require_topics()
    indices = np.full(stored.tree.next_id + 1, -1, np.int32)
    indices[topic_ids] = np.arange(len(topic_ids))
    return indices[stored.doc_topics]


def _attach_snapshot(
    study_map: StudyMap, snapshot: Snapshot | None, responses: Responses, statuses: np.ndarray
) -> StudyMap:
    """Return `study_map` with the snapshot's per-document results arranged by respondent."""
    assignments = Assignments.create_unassigned(len(statuses))
    documents = (
        assignments.nodes if snapshot is None else snapshot.index.find_documents(responses.ids)
    )
    if snapshot is not None and study_map.groups:
        index = snapshot.index
        vectors = index.get_vectors(np.arange(index.size))
        by_document = study_map.with_assignments(
            index.nodes, _get_document_groups(snapshot, study_map.topic_ids), vectors
        ).assignments
        gather = partial(_gather_by_document, documents)
        assignments = Assignments(
            gather(by_document.nodes, -1),
            gather(by_document.groups, -1),
            gather(by_document.memberships, np.nan),
        )
    return replace(
        study_map,
        collection_manifest=None if snapshot is None else snapshot.manifest,
        assignments=replace(assignments, statuses=statuses, documents=documents),
    )


def _gather_by_document(documents: np.ndarray, values: np.ndarray, fill_value: float) -> np.ndarray:
    """Return ``values[documents]``, with `fill_value` where a document number is -1."""
    padding = np.full((1, *values.shape[1:]), fill_value, values.dtype)
    return np.concatenate([values, padding])[documents]


def _extract_topics(
    snapshot: Snapshot, topic_count: int | None, job: Job, previous: Snapshot | None
) -> Snapshot:
    """Keep the topics of `previous`, or number fresh ones by descending respondent count."""
    document_map, index = snapshot.require_map(), snapshot.index
    encoder = getattr(snapshot.encoder, "lexical_encoder", snapshot.encoder)
    if topic_count is None and isinstance(encoder, AnswerEncoder):
        max_topic_count = index.count // TOPICS.answers_per_topic
        topic_count = max(2, min(document_map.topic_count, encoder.codes.shape[1], max_topic_count))
        node_topics = duplicate_answers.split_topics(snapshot, document_map.cut(topic_count))
    else:
        node_topics = document_map.cut(topic_count)
    sizes = np.bincount(node_topics[index.nodes[index.nodes >= 0]], minlength=node_topics.max() + 1)
    node_topics = np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[node_topics]
    labels = node_topics[index.nodes[list_mapped_docs(snapshot)]]
    snapshot = fit_topics(job, snapshot, previous, labels)
    docs = duplicate_answers.list_docs_with_duplicates(snapshot)
    labeler = label_nodes(job, snapshot, docs, index.get_content_stream(docs))
    return snapshot.with_models(labels=write_labels(job, snapshot, docs, labeler, previous))


def _build_topic_entries(
    snapshot: Snapshot,
    topic_ids: Sequence[int],
    membership_model: MembershipModel,
    stabilities: Sequence[float],
) -> list[GroupEntry]:
    all_keywords, language = snapshot.require_topics().keywords, snapshot.pipeline.language_list
    keywords = [_filter_keywords(all_keywords[topic], language) for topic in topic_ids]
    names = build_names(keywords, 3)
    miscellaneous_mask = np.zeros(len(names), bool)
    if isinstance(snapshot.encoder, AnswerEncoder) and len(names) > 2:
        miscellaneous_mask = snapshot.encoder.is_miscellaneous(membership_model.centroids)
    return [
        GroupEntry(f"miscellaneous ({name})" if is_miscellaneous else name, words, stability, topic)
        for name, is_miscellaneous, words, stability, topic in zip(
            names, miscellaneous_mask, keywords, stabilities, topic_ids, strict=True
        )
    ]


def _filter_keywords(keywords: Sequence[str], language: str) -> list[str]:
    """Remove non-answer phrases such as "don't know", unless no keyword would remain."""
    pairs = zip(keywords, classify_answers(keywords, language), strict=True)
    return [word for word, status in pairs if status == ANSWERED] or list(keywords)


def _estimate_stabilities(snapshot: Snapshot, topic_ids: Sequence[int], job: Job) -> list[float]:
    """Return each topic's mean Jaccard index with its best match over bootstrap refits."""
    document_map, index, topics = (
        snapshot.require_map(),
        snapshot.index,
        _get_document_groups(snapshot, topic_ids),
    )
    docs = snapshot.distinct_docs[topics[snapshot.distinct_docs] >= 0][
        : TOPICS.bootstrap_sample_size
    ]
    vectors, topic_count, batch = (
        index.get_vectors(docs),
        len(topic_ids),
        index.get_batch(docs, job.jobs),
    )
    depth = min(document_map.tree.depth, TOPICS.max_bootstrap_depth)
    rng, jaccard_sums = np.random.default_rng(0), np.zeros(topic_count)
    for _ in range(TOPICS.bootstrap_count):
        resample = np.unique(rng.integers(len(docs), size=len(docs)))
        # Other encoders are not refitted, since they can take minutes per resample.
        if isinstance(snapshot.encoder, AnswerEncoder):
            encoder = AnswerEncoder(
                snapshot.encoder.codes.shape[1] - 1, languages=snapshot.pipeline.language_codes
            )
            encoder.fit(index.get_batch(docs[resample], job.jobs))
            vectors = encoder.transform(batch)
        sample = vectors[resample]
        tree, nodes, _ = train_and_assign(sample, depth, jobs=job.jobs)
        node_topics = fit_region_model(tree, sample, nodes).cut(topic_count)
        refit_topics = node_topics[tree.assign(vectors, job.jobs)[0]]
        refit_topics[~vectors.any(axis=1)] = topic_count
        jaccard_sums += compute_best_jaccard(topics[docs], refit_topics, topic_count)
    return (jaccard_sums / TOPICS.bootstrap_count).round(3).tolist()
