"""Diagnostics: a collection's summary statistics, and checksum verification of a directory."""

import os
from typing import Any

import numpy as np

from textsom import storage
from textsom.collection.drift import measure_drift
from textsom.collection.masking_report import find_map_problem, summarize_masking
from textsom.collection.snapshot import Snapshot
from textsom.errors import CorruptFileError
from textsom.storage.checksummed_json import decode_checksummed_json
from textsom.storage.reader import MANIFEST_FILE
lazy from textsom.collection.whoosh_view import find_view_error, write_view


def summarize_collection(snapshot: Snapshot) -> dict[str, Any]:
    """Return the JSON-serializable result of `Collection.info`, without loading any plugin."""
    index, reader = snapshot.index, snapshot.manifest.reader
    document_map, word_map = snapshot.document_map, snapshot.word_map
    summary: dict[str, Any] = {
        "kind": "collection",
        "documents": index.count,
        "language": snapshot.pipeline.language,
        "languages": snapshot.pipeline.language_codes,
        "terms": int(np.count_nonzero(index.document_frequencies)),
        "segments": len(index.segments),
        "format": snapshot.files.format_version,
        "text": list(reader.text_columns),
        "title": reader.title_column,
        "id": reader.id_column,
        "columns": dict(snapshot.manifest.column_types),
        **{kind: component.name for kind, component in snapshot.pipeline.components.items()},
        "preprocessors": snapshot.manifest.preprocessing.names,
        "map_text": list(snapshot.manifest.preprocessing.map_text_columns),
        "masked": summarize_masking(index),
        "classifiers": [entry.column for entry in snapshot.manifest.classifiers],
        "map": None,
        "word_map": None,
        "refit_due": False,
    }
    if word_map is not None:
        summary["word_map"] = {
            "words": len(word_map.terms),
            "shown": _format_layer_shape(word_map.default_layer),
        }
    if document_map is not None:
        drift = measure_drift(index, document_map.baseline_error)
        summary["refit_due"] = drift.refit_due
        summary["map"] = {
            "layers": document_map.tree.depth,
            "finest": _format_layer_shape(document_map.tree.depth),
            "shown": _format_layer_shape(document_map.layer),
            "topics": len(snapshot.require_topics().tree.visible_leaves),
            "unplaced": index.count - int(np.count_nonzero(index.nodes >= 0)),
            "added_since_fit": drift.added_count,
            "error_of_added": drift.error_ratio,
            "new_words": drift.new_words,
            "warning": find_map_problem(snapshot),
        }
    return summary


def _format_layer_shape(layer: int) -> str:
    return f"{2**layer}x{2**layer}"


def verify_directory(directory: str | os.PathLike[str], repair: bool = False) -> int:
    """Verify the checksum of every file of a collection or a study.

    Parameters
    ----------
    directory : path-like
    repair : bool, default False
        Rebuild a missing or corrupt Whoosh view, which is the only derived data.

    Returns
    -------
    int
        The number of data files, plus one for the manifest.

    Raises
    ------
    CorruptFileError
        If a file is missing or corrupt.
    """
    reader = storage.open_reader(directory)
    decode_checksummed_json(reader.manifest_bytes, reader.directory / MANIFEST_FILE, strict=True)
    for name in reader.file_sizes:
        reader.verify(name)
    directory = reader.directory
    storage.read_group_store(directory, strict=True)
    if reader.kind == "collection" and (view_error := find_view_error(directory)):
        if not repair:
            raise CorruptFileError(
                f"{view_error} No data is lost: `textsom check DIR --repair` rebuilds it."
            )
        with storage.open_writer(directory) as writer:
            write_view(writer.directory, Snapshot.open(directory).pipeline)
    return len(reader.file_sizes) + 1
