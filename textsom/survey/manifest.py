"""The typed body of a study's manifest.json.

Each field declares its stored key, so renaming a field does not change the format. Reading a
manifest imports neither Polars nor pydantic.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from textsom.analysis.codebook import Codebook
from textsom.collection.manifest import CollectionManifest
from textsom.storage.schema import Key
from textsom.survey.cluster_tendency import Verdict
from textsom.topics.topic_tree import TopicTree
lazy from textsom.survey.spec import Spec

MapKind = Literal["block", "text", "concluding"]


@dataclass(frozen=True)
class BlockEntry:
    """A `Block` without its response codes, which are stored as an array."""

    items: Annotated[tuple[str, ...], Key("items")]
    kind: Annotated[str, Key("kind")]
    labels: Annotated[tuple[str, ...], Key("labels")]
    values: Annotated[tuple[float, ...], Key("values")]
    off_scale_labels: Annotated[tuple[str, ...], Key("off_scale")]
    reversed_items: Annotated[tuple[str, ...], Key("reverse")]
    wording: Annotated[tuple[str, ...], Key("wording")]


@dataclass(frozen=True)
class ResponsesEntry:
    """The data files and metadata of a study's responses."""

    respondent_count: Annotated[int, Key("count")]
    arrays_file: Annotated[str, Key("arrays")]
    table_file: Annotated[str, Key("table")]
    background_file: Annotated[str | None, Key("background")]
    blocks: Annotated[tuple[tuple[str, BlockEntry], ...], Key("blocks")]
    """Pairs of a block's name and its metadata."""
    text_columns: Annotated[tuple[tuple[str, str], ...], Key("texts")]
    """Pairs of an open question's name and its column."""
    wave_column: Annotated[str | None, Key("wave")]
    wording: Annotated[dict[str, str], Key("wording")]
    """Question wording by column."""
    value_codes_file: Annotated[str | None, Key("value_codes", omit_default=True)] = None
    """The codes of the columns whose cells are value labels."""


@dataclass(frozen=True)
class GroupEntry:
    """A proposed group: a cluster of respondents, or a topic of an open question."""

    name: Annotated[str, Key("name")]
    traits: Annotated[list[str], Key("traits")]
    """Descriptive phrases or keywords, strongest first."""
    stability: Annotated[float, Key("stability")]
    """Mean Jaccard index with the best-matching group over bootstrap refits."""
    topic: Annotated[int | None, Key("topic", omit_default=True)] = None
    """The topic id. None means the position of the group on its map."""


@dataclass(frozen=True)
class MapEntry:
    """The metadata and data files of a `StudyMap`, which documents the fields."""

    name: Annotated[str, Key("name")]
    kind: Annotated[MapKind, Key("kind")]
    groups: Annotated[list[GroupEntry], Key("groups")]
    verdict: Annotated[Verdict | None, Key("verdict")]
    input_group_names: Annotated[list[str], Key("chosen")]
    collection_manifest: Annotated[CollectionManifest | None, Key("snapshot")]
    model_file: Annotated[str, Key("model")]
    assignments_file: Annotated[str, Key("places")]
    topic_tree: Annotated[TopicTree | None, Key("topic_tree", omit_default=True)] = None


@dataclass(frozen=True, kw_only=True)
class StudyManifest:
    """The state of a study."""

    kind: Annotated[Literal["study"], Key("kind")] = "study"
    spec_json: Annotated[dict[str, Any], Key("spec")]
    """The specification under its documented TOML keys. `parse_spec` validates it."""
    language: Annotated[str | None, Key("language")]
    responses: Annotated[ResponsesEntry, Key("respondents")]
    maps: Annotated[list[MapEntry], Key("maps")]
    """The main map is first. It is the concluding map, if there is one."""
    file_names: Annotated[list[str], Key("files")] = field(default_factory=list)
    """Names of all the data files that were read."""
    added_file_names: Annotated[list[str], Key("added")] = field(default_factory=list)
    """Those of `file_names` that `survey add` appended after training."""
    file_column: Annotated[str | None, Key("file_column")] = None
    """Column that holds each respondent's file name. If set, ids have the form `FILE:ID`."""
    unprefixed_id_file: Annotated[str | None, Key("bare_ids_of")] = None
    """Name of the file whose ids saved groups may hold without the `FILE:` prefix."""
    source_paths: Annotated[tuple[str, ...], Key("sources", omit_default=True)] = ()
    """Resolved paths of the specifications and data files, which outputs must not overwrite."""
    codebooks: Annotated[tuple[Codebook, ...], Key("codebooks", omit_default=True)] = ()
    """The drafts of the open questions. Users' codebooks are in the group store."""

    def parse_spec(self) -> Spec:
        return Spec.model_validate(self.spec_json)

    def get_map_title(self, name: str) -> str:
        """Return a map's title in the specification, or else its question's wording, or ""."""
        sections = self.spec_json["blocks"] | self.spec_json["texts"]
        column = dict(self.responses.text_columns).get(name)
        wording = "" if column is None else self.responses.wording.get(column, "")
        return sections.get(name, {}).get("title") or wording
