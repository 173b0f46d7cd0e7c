"""The typed manifest body of a collection. docs/format.md describes the stored keys.

To add a field, annotate it with a `Key` and give it a default: manifests without the key then load
with that default. Add the key to tests/storage/test_stored_keys.py too.
"""

from dataclasses import astuple, dataclass, field, replace
from typing import Annotated, Literal

from textsom.collection.pipeline_config import PipelineConfig
from textsom.collection.preprocessing_config import PreprocessingConfig
from textsom.collection.reader_config import ReaderConfig
from textsom.storage.schema import Key
from textsom.topics.topic_tree import TopicTree


@dataclass(frozen=True)
class SegmentFiles:
    """The names of a segment's array files. Each is None until a build step writes it.

    Attributes
    ----------
    texts : str
        Titles and texts.
    ids : str
        Ids, their sort order, and row digests.
    terms : str
        The token stream, postings and document lengths.
    input_vectors : str or None
        Precomputed vectors from the user, and their hashes.
    vectors : str or None
        The encoder's document vectors.
    assignments : str or None
        Each document's map node and quantization error, and whether it predates the fit.
    topics : str or None
        Each document's topic and confidence, and whether the classifier chose that topic.
    deletions : str or None
        The bitset of deleted documents.
    """

    texts: Annotated[str | None, Key("texts", omit_default=True)] = None
    ids: Annotated[str | None, Key("ids", omit_default=True)] = None
    terms: Annotated[str | None, Key("terms", omit_default=True)] = None
    input_vectors: Annotated[str | None, Key("given", omit_default=True)] = None
    vectors: Annotated[str | None, Key("vectors", omit_default=True)] = None
    assignments: Annotated[str | None, Key("places", omit_default=True)] = None
    topics: Annotated[str | None, Key("topics", omit_default=True)] = None
    deletions: Annotated[str | None, Key("deleted", omit_default=True)] = None

    @property
    def names(self) -> list[str]:
        """The names of the files that exist."""
        return [name for name in astuple(self) if name is not None]


@dataclass(frozen=True)
class SegmentEntry:
    """The manifest entry of one immutable segment.

    Attributes
    ----------
    rows_file : str
        The Parquet file of the input columns.
    text_column : str or None
        The column that is blank in `rows_file` because its values are the segment's texts.
    files : SegmentFiles
    predictions_file : str or None
        Each document's label and confidence from each classifier. A merge recomputes it.
    """

    rows_file: Annotated[str, Key("rows")]
    text_column: Annotated[str | None, Key("text_column")]
    files: Annotated[SegmentFiles, Key("files")]
    predictions_file: Annotated[str | None, Key("predictions", omit_default=True)] = None

    def with_files(self, **file_names: str | None) -> SegmentEntry:
        """Return a copy with the given fields of `files` replaced."""
        return replace(self, files=replace(self.files, **file_names))


@dataclass(frozen=True)
class ModelFiles:
    """The names of the fitted models' array files. Each is None until its model is fitted."""

    encoder: Annotated[str | None, Key("encoder", omit_default=True)] = None
    document_map: Annotated[str | None, Key("documents", omit_default=True)] = None
    labels: Annotated[str | None, Key("labels", omit_default=True)] = None
    word_map: Annotated[str | None, Key("words", omit_default=True)] = None
    rounds_vectors: Annotated[bool, Key("rounded", omit_default=True)] = False
    """Whether the encoder's output is rounded to fixed point, as it was in training."""
    topic_model: Annotated[str | None, Key("classifier", omit_default=True)] = None


@dataclass(frozen=True)
class ClassifierEntry:
    """A trained classifier of an input column.

    Attributes
    ----------
    column : str
    classes : tuple of str
        The column's values, in the order of the model's outputs.
    is_multi_label : bool
        Whether a row can have several classes.
    model_file : str
        The arrays of a `TextClassifier`.
    """

    column: Annotated[str, Key("column")]
    classes: Annotated[tuple[str, ...], Key("classes")]
    is_multi_label: Annotated[bool, Key("multi_label")]
    model_file: Annotated[str, Key("model")]


@dataclass(frozen=True)
class TopicRevision:
    """The state of the topics before an edit, from which `undo` restores them.

    Attributes
    ----------
    description : str
        Describes the edit.
    tree : TopicTree
    assignments_file : str or None
        The previous topics of the affected documents, if the edit moved any.
    keywords : tuple of (int, tuple of str)
        The previous keywords of the affected topics.
    content_digest : str
        Identifies the documents at the time. `keywords` are valid only for those.
    """

    description: Annotated[str, Key("edit")]
    tree: Annotated[TopicTree, Key("tree")]
    assignments_file: Annotated[str | None, Key("assignments", omit_default=True)] = None
    keywords: Annotated[
        tuple[tuple[int, tuple[str, ...]], ...], Key("keywords", omit_default=True)
    ] = ()
    content_digest: Annotated[str, Key("digest", omit_default=True)] = ""


@dataclass(frozen=True, kw_only=True)
class CollectionManifest:
    """The manifest body of a collection, or of one open question of a study.

    Attributes
    ----------
    pipeline : PipelineConfig
        The components that turn texts into terms, vectors and labels.
    reader : ReaderConfig
        How the build read its input, which `add` reuses.
    preprocessing : PreprocessingConfig
        What is removed from the texts, or masked in them.
    column_types : dict of str to str
        The inferred type of every input column.
    segments : tuple of SegmentEntry
        In index order.
    models : ModelFiles or None
        None if the collection has no map.
    topic_tree : TopicTree or None
    topic_history : tuple of TopicRevision
        One revision for each edit since the last fit, oldest first.
    has_topic_edits : bool
        Whether a user has edited these topics, so that a rebuild must keep them.
    classifiers : tuple of ClassifierEntry
    source_paths : tuple of str
        The resolved paths that the build and each `add` read. Exports never overwrite them.
    """

    kind: Annotated[Literal["collection"], Key("kind")] = "collection"
    pipeline: Annotated[PipelineConfig, Key("recipe")]
    reader: Annotated[ReaderConfig, Key("reading")]
    preprocessing: Annotated[PreprocessingConfig, Key("preprocessing", omit_default=True)] = field(
        default_factory=PreprocessingConfig
    )
    column_types: Annotated[dict[str, str], Key("columns")]
    segments: Annotated[tuple[SegmentEntry, ...], Key("segments")] = ()
    models: Annotated[ModelFiles | None, Key("maps")] = None
    topic_tree: Annotated[TopicTree | None, Key("topic_tree", omit_default=True)] = None
    topic_history: Annotated[
        tuple[TopicRevision, ...], Key("topic_history", omit_default=True)
    ] = ()
    has_topic_edits: Annotated[bool, Key("topics_edited", omit_default=True)] = False
    classifiers: Annotated[tuple[ClassifierEntry, ...], Key("classifiers", omit_default=True)] = ()
    source_paths: Annotated[tuple[str, ...], Key("sources", omit_default=True)] = ()
