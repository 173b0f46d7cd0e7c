"""The stored keys are part of the format. A key may be added here, but never renamed or removed."""

import json
import re
from pathlib import Path

import pytest

from textsom import Collection, storage
from textsom.analysis.codebook import Code, Codebook
from textsom.classifiers.calibration import Calibration
from textsom.classifiers.features import FeatureSpace
from textsom.classifiers.model import TextClassifier
from textsom.collection.manifest import (
    ClassifierEntry,
    CollectionManifest,
    ModelFiles,
    SegmentEntry,
    SegmentFiles,
    TopicRevision,
)
from textsom.collection.pipeline_config import AnalyzerProbe, ComponentConfig, PipelineConfig
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.collection.reader_config import ReaderConfig
from textsom.storage.schema import from_json, list_stored_keys, to_json
from textsom.survey.clustering import Partition
from textsom.survey.manifest import BlockEntry, GroupEntry, MapEntry, ResponsesEntry, StudyManifest
from textsom.survey.map_model import MapModel
from textsom.survey.maps import Assignments
from textsom.survey.memberships import MembershipModel
from textsom.survey.pca import PrincipalAxes
from textsom.text.content import ContentMask
from textsom.text.stream import TokenStream
from textsom.topics.classifier import TermFrequencies, TopicClassifier, TopicPrototypes
from textsom.topics.diffusion_map import DiffusionMap
from textsom.topics.topic_tree import TopicRecord, TopicTree

FORMAT_1_DIRECTORY = Path(__file__).with_name("format1")
TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"
STORED_KEYS = {
    CollectionManifest: (
        "kind recipe reading preprocessing columns segments maps sources"
        " topic_tree topic_history topics_edited classifiers"
    ),
    ClassifierEntry: "column classes multi_label model",
    TextClassifier: "features. weights calibration.",
    FeatureSpace: "hashes idf block_starts block_weights vector_scales",
    Calibration: "slope intercepts",
    TopicTree: "topics next_id",
    TopicRecord: "id parent name hidden",
    TopicRevision: "edit tree assignments keywords digest",
    TopicClassifier: "prototypes. inverse_temperature typicalities terms.",
    TopicPrototypes: "vectors topics",
    TermFrequencies: "hashes frequencies document_count",
    PipelineConfig: (
        "language components stop_words layers word_map probe filters other_languages clustering "
        "detects_languages"
    ),
    ComponentConfig: "name settings plugin",
    PreprocessingConfig: "components map_text state",
    ContentMask: "mask_starts mask_spans",
    AnalyzerProbe: "text terms",
    ReaderConfig: "text title id vectors source encoding settings suffixes root known settled",
    SegmentEntry: "rows text_column files predictions",
    SegmentFiles: "texts ids terms given vectors places topics deleted",
    ModelFiles: "encoder documents labels words rounded classifier",
    Code: "query include exclude learn manual",
    Codebook: "name maps codes draft",
    StudyManifest: (
        "kind spec language respondents maps files added file_column bare_ids_of sources codebooks"
    ),
    ResponsesEntry: "count arrays table background blocks texts wave wording value_codes",
    BlockEntry: "items kind labels values off_scale reverse wording",
    MapEntry: "name kind groups verdict chosen snapshot model places topic_tree",
    GroupEntry: "name traits stability topic",
    Assignments: "nodes groups memberships statuses documents",
    MapModel: "centres. shares scales",
    MembershipModel: "means unit",
    PrincipalAxes: "means signal vectors",
    Partition: "axes. partition.slopes partition.offsets",
    TokenStream: (
        "tokens starts title_lengths words word_terms word_stops extra_starts extra_terms terms"
        " languages"
    ),
    DiffusionMap: "coordinates strengths discounts patches links",
}


def list_array_names(directory):
    """Return the array names in a directory's data files, by file kind."""
    reader = storage.open_reader(directory)
    return {
        re.sub(r"-\w{32}\.arrays", "", file_name): set(reader.read_arrays(file_name))
        for file_name in reader.file_sizes
        if file_name.endswith(".arrays")
    }


@pytest.mark.parametrize("record_type", STORED_KEYS)
def test_stored_keys_are_pinned(record_type):
    assert sorted(list_stored_keys(record_type)) == sorted(STORED_KEYS[record_type].split())


@pytest.mark.parametrize(
    ("kind", "manifest_type"), [("collection", CollectionManifest), ("study", StudyManifest)]
)
def test_format_1_manifest_round_trips_without_loss(kind, manifest_type):
    body = json.loads((FORMAT_1_DIRECTORY / kind / "manifest.json").read_text("utf-8"))["body"]
    assert to_json(from_json(manifest_type, body)) == body


def test_new_collection_has_the_array_names_of_format_1(tmp_path):
    collection = Collection.build(TICKETS, tmp_path / "tickets")
    collection.remove("T-1")
    expected = list_array_names(FORMAT_1_DIRECTORY / "collection")
    array_names = list_array_names(collection.directory)
    assert array_names["topics"] == {"topics", "confidences", "classified"}
    assert {kind: array_names[kind] for kind in expected} == expected
