"""Map training: fit the encoder, the maps and the labels, and assign documents to nodes."""

from collections.abc import Mapping, Sequence

import numpy as np

from textsom.collection.job import Job
from textsom.collection.manifest import SegmentEntry
from textsom.collection.snapshot import Snapshot
from textsom.collection.topic_training import classify_segments, fit_topics, retain_name_keywords
from textsom.encoders.word_map import fit_word_map
from textsom.errors import InputError, PluginError
from textsom.index.postings import compute_content_lengths
from textsom.kernels.packed_arrays import FIXED_POINT_SCALE
from textsom.kernels.threads import run_concurrently
from textsom.labels.headlines import prepend_headlines
from textsom.labels.map_labels import MapLabeler
from textsom.protocols import Encoder
from textsom.text.stream import TextBatch, TokenStream
from textsom.topics.document_map import MAX_MAP_SAMPLE_SIZE, fit_document_map

_DEFAULT_ENCODER_SAMPLE_SIZE = 30_000
"""The number of training documents for an encoder that declares no `sample_size`."""
_MIN_ROUNDED_DOCUMENTS = 10_000
"""A fit on fewer distinct documents keeps exact vectors, because rounding would save little."""
_ENCODER_HINT = "Test it with textsom.testing.check_encoder."


def fit_maps(
    job: Job, snapshot: Snapshot, previous: Snapshot | None = None, keep_topics: bool = True
) -> Snapshot:
    """Fit all models on a sample of distinct documents, and give each a node and a topic.

    Parameters
    ----------
    job : Job
    snapshot : Snapshot
        The indexed documents. Its models, if any, are discarded.
    previous : Snapshot, optional
        The new document map is rotated or reflected to match this snapshot's.
    keep_topics : bool, default True
        Keep the topics and the layout of `previous`, instead of starting afresh.

    Returns
    -------
    Snapshot
        The same documents with new models, or with none if no document has a non-zero vector.
    """
    # Each step reads through its own `copy_with()`, whose memory maps are released after the step.
    entries = [
        e.with_files(vectors=None, assignments=None, topics=None)
        for e in snapshot.manifest.segments
    ]
    unmapped = snapshot.copy_with(
        segments=tuple(entries),
        models=None,
        topic_tree=None,
        topic_history=(),
        has_topic_edits=False,
    )
    distinct_docs = unmapped.copy_with().distinct_docs
    if not len(distinct_docs):
        return unmapped
    encoder_name = snapshot.pipeline.components["encoder"].name
    with job.track_progress(f"Encoding the documents ({encoder_name})"):
        snapshot = _fit_encoder_and_encode(job, unmapped, distinct_docs)

    docs = distinct_docs[:MAX_MAP_SAMPLE_SIZE]
    map_file = _train_document_map(
        job, snapshot.copy_with(), docs, len(distinct_docs), previous, keep_topics
    )
    if map_file is None:
        return unmapped
    snapshot = snapshot.with_models(document_map=map_file)
    entries = job.run(assign_nodes, snapshot.manifest.segments, snapshot, True)
    previous = previous if keep_topics and previous and previous.topics else None
    with job.track_progress("Labelling the map and training the word map"):
        return _fit_topics_and_labels(job, snapshot.with_segments(entries), docs, previous)


def assign_segments(
    job: Job, entries: Sequence[SegmentEntry], snapshot: Snapshot
) -> list[SegmentEntry]:
    """Encode new segments and give them nodes and topics on `snapshot`'s map, if it has one."""
    if snapshot.document_map is None:
        return list(entries)
    entries = job.run(assign_nodes, job.run(encode_segment, entries, snapshot), snapshot, False)
    return classify_segments(job, entries, snapshot)


def assign_texts(
    snapshot: Snapshot, texts: Sequence[str], titles: Sequence[str] | None, jobs: int | None
) -> list[int | None]:
    """Return the best-matching unit of each text, or None if its vector is zero."""
    document_map = snapshot.require_map()
    nodes, _ = document_map.assign_nodes(encode_texts(snapshot, texts, titles, jobs)[1], jobs)
    return [None if node < 0 else node for node in nodes.tolist()]


def encode_texts(
    snapshot: Snapshot, texts: Sequence[str], titles: Sequence[str] | None, jobs: int | None
) -> tuple[TextBatch, np.ndarray]:
    """Return the content of raw texts, and their vectors."""
    if titles is not None and len(titles) != len(texts):
        raise InputError(f"Expected one title per text; got {len(titles):,} for {len(texts):,}.")
    if not getattr(snapshot.encoder, "encodes_queries", False):
        name = snapshot.pipeline.components["encoder"].name
        raise InputError(f"The encoder {name!r} cannot compute a vector from text alone.")
    batch = snapshot.prepare_batch(texts, titles, jobs)
    return batch, encode_batch(snapshot, batch, compute_content_lengths(batch.stream))


def encode_batch(snapshot: Snapshot, batch: TextBatch, lengths: np.ndarray) -> np.ndarray:
    """Encode documents with the stored encoder, and validate its output.

    Parameters
    ----------
    snapshot : Snapshot
    batch : TextBatch
    lengths : ndarray of shape (doc_count,)
        Token counts without stop words. A document of length 0 gets the zero vector, unless the
        batch has precomputed vectors.

    Returns
    -------
    ndarray of shape (doc_count, dimensions), dtype float32
    """
    assert snapshot.encoder is not None
    vectors = snapshot.encoder.transform(batch)
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or len(vectors) != len(batch):
        shape = getattr(vectors, "shape", None)
        raise _make_encoder_error(snapshot, f"shape {shape}", f"a 2-D array of {len(batch)} rows")
    vectors = np.require(vectors, np.float32, ["C", "W"])
    dimensions = vectors.shape[1]
    if not dimensions or not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
        raise _make_encoder_error(snapshot, "empty vectors, NaN or infinity", "finite values")
    document_map = snapshot.document_map
    if document_map is not None and dimensions != document_map.tree.feature_count:
        expected = f"{document_map.tree.feature_count}, as in training"
        raise _make_encoder_error(snapshot, f"{dimensions} dimensions", expected)
    if batch.vectors is None:
        vectors[lengths == 0] = 0
    if snapshot.model_files.rounds_vectors:
        _round_unit_vectors(vectors)
    return vectors


def _round_unit_vectors(vectors: np.ndarray) -> None:
    """Round the rows of unit length to fixed point in place, so that storage can bit-pack them.

    The error of a cosine has a standard deviation of about 1e-3, for any number of dimensions.
    """
    is_unit = np.abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < 0.01
    vectors *= FIXED_POINT_SCALE
    np.rint(vectors, out=vectors, where=is_unit[:, None])
    vectors /= FIXED_POINT_SCALE
    vectors += 0  # replaces -0.0, which packing does not preserve


def encode_segment(job: Job, entry: SegmentEntry, snapshot: Snapshot) -> SegmentEntry:
    """Build step: write a segment's document vectors."""
    segment = snapshot.load_segment(entry)
    input_vectors = segment.arrays.get("given")
    titles, texts = segment.mask.apply_to_texts(segment.titles, segment.texts)
    batch = TextBatch(segment.mask.apply_to(segment.stream), titles, texts, input_vectors, job.jobs)
    vectors = encode_batch(snapshot, batch, compute_content_lengths(batch.stream))
    return entry.with_files(vectors=job.staging.write_arrays("vectors", {"vectors": vectors}))


def assign_nodes(
    job: Job, entry: SegmentEntry, snapshot: Snapshot, predates_fit: bool
) -> SegmentEntry:
    """Build step: write each document's best-matching unit and quantization error.

    `predates_fit` is False for documents added after training, which drift detection examines.
    """
    assert entry.files.vectors is not None
    vectors = np.asarray(job.staging.read_arrays(entry.files.vectors)["vectors"])
    nodes, errors = snapshot.require_map().assign_nodes(vectors, job.jobs)
    arrays = {"nodes": nodes, "errors": errors, "fitted": np.full(len(nodes), predates_fit)}
    return entry.with_files(assignments=job.staging.write_arrays("places", arrays))


def label_nodes(job: Job, snapshot: Snapshot, docs: np.ndarray, stream: TokenStream) -> MapLabeler:
    """Extract the keywords of the map's nodes from `stream`, the content of `docs`."""
    return MapLabeler(
        stream,
        snapshot.copy_with().index.nodes[docs],
        snapshot.require_map().tree.depth,
        snapshot.pipeline.create_component("labeler"),
        job.jobs,
        snapshot.pipeline.language_list,
    )


def write_labels(
    job: Job, snapshot: Snapshot, docs: np.ndarray, labeler: MapLabeler, previous: Snapshot | None
) -> str:
    """Add the topics' keywords to those from `label_nodes`; return the name of their file.

    `previous` is the snapshot whose topics were kept, if any.
    """
    topics, language = snapshot.require_topics(), snapshot.pipeline.language_list
    stream = labeler.stream

    def read_texts(rows: np.ndarray) -> list[str]:
        return snapshot.index.get_batch(docs[rows]).texts

    labels = labeler.create_labels(topics.doc_topics[docs], read_texts)
    keywords = prepend_headlines(
        labels.topics, stream, topics.doc_topics[docs], language, read_texts
    )
    labels = labels.with_topics([*keywords, *[[]] * (max(topics.tree.leaves) + 1 - len(keywords))])
    if previous is not None:
        labels = retain_name_keywords(labels, snapshot, previous)
    return job.staging.write_arrays("labels", labels.to_arrays())


def _fit_encoder_and_encode(job: Job, unmapped: Snapshot, distinct_docs: np.ndarray) -> Snapshot:
    encoder = unmapped.pipeline.create_component("encoder")
    encoder_docs = distinct_docs[: getattr(encoder, "sample_size", _DEFAULT_ENCODER_SAMPLE_SIZE)]
    encoder.fit(unmapped.copy_with().index.get_batch(encoder_docs, job.jobs))
    entries = unmapped.manifest.segments
    is_rounded = len(distinct_docs) >= _MIN_ROUNDED_DOCUMENTS and not entries[0].files.input_vectors
    snapshot = unmapped.with_models(encoder=_write_encoder(job, encoder), rounds_vectors=is_rounded)
    return snapshot.with_segments(job.run(encode_segment, entries, snapshot))


def _train_document_map(
    job: Job,
    snapshot: Snapshot,
    docs: np.ndarray,
    distinct_count: int,
    previous: Snapshot | None,
    warm_start: bool,
) -> str | None:
    """Train on the sample `docs`; return the map's file name, or None if all vectors are zero."""
    vectors = snapshot.copy_with().index.get_vectors(docs)
    nonzero_mask = vectors.any(axis=1)
    if not nonzero_mask.any():
        return None
    if not nonzero_mask.all():
        distinct_count = round(distinct_count * nonzero_mask.mean())
        docs, vectors = docs[nonzero_mask], vectors[nonzero_mask]
    previous_layout = None
    if previous is not None and previous.document_map is not None:
        previous_docs = previous.index.find_documents(snapshot.index.get_ids(docs))
        previous_nodes = np.where(previous_docs >= 0, previous.index.nodes[previous_docs], -1)
        previous_layout = previous_nodes, previous.document_map.tree.depth
    with job.track_progress(f"Training the map on {len(docs):,} distinct documents"):
        document_map = fit_document_map(
            vectors,
            layers=snapshot.pipeline.layers,
            document_count=distinct_count,
            jobs=job.jobs,
            previous=previous_layout,
            warm_start=warm_start,
        )
    return job.staging.write_arrays("map", document_map.to_arrays())


def _fit_topics_and_labels(
    job: Job, snapshot: Snapshot, docs: np.ndarray, previous: Snapshot | None
) -> Snapshot:
    """Fit the topics, the labels and the word map on `docs`, overlapping independent steps."""
    docs = docs[snapshot.copy_with().index.nodes[docs] >= 0]
    # Read before the threads start, or both would hold a decoded index.
    stream = snapshot.copy_with().index.get_content_stream(docs)
    with_topics, labeler = run_concurrently(
        lambda: fit_topics(job, snapshot.copy_with(), previous),
        lambda: label_nodes(job, snapshot, docs, stream),
        job.jobs,
    )
    settings = snapshot.pipeline.word_map_settings
    labels_file, word_map = run_concurrently(
        lambda: write_labels(job, with_topics.copy_with(), docs, labeler, previous),
        lambda: None if settings is None else fit_word_map(stream, jobs=job.jobs, **settings),
        job.jobs,
    )
    word_map_file = word_map and job.staging.write_arrays("words", word_map.to_arrays())
    return with_topics.with_models(labels=labels_file, word_map=word_map_file)


def _write_encoder(job: Job, encoder: Encoder) -> str:
    arrays = encoder.arrays()
    if not isinstance(arrays, Mapping) or any(
        np.asarray(array).dtype.kind not in "biuf" for array in arrays.values()
    ):
        encoder_class = type(encoder)
        raise PluginError(
            f"{encoder_class.__module__}.{encoder_class.__name__}.arrays must map names to numeric "
            f"arrays. {_ENCODER_HINT}"
        )
    return job.staging.write_arrays("encoder", arrays)


def _make_encoder_error(snapshot: Snapshot, actual: str, expected: str) -> PluginError:
    encoder = snapshot.pipeline.components["encoder"]
    return PluginError(
        f"The encoder {encoder.name!r} from {encoder.plugin} returned {actual}; expected "
        f"{expected}. {_ENCODER_HINT}"
    )
