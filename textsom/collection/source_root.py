"""The source root: the directory that the ids of one-file documents are relative to.

Without a stored root, adding `day2/1.txt` would replace `day1/1.txt`, and adding `docs/a/1.txt`
alone would duplicate the `a/1.txt` that was read with the directory `docs`.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from textsom.collection.snapshot import Snapshot
from textsom.index.index import Index
from textsom.sources.document_files import StoredFiles, make_file_id
from textsom.sources.inputs import Input, read_batches

log = logging.getLogger(__name__)

_COMPARISON_SAMPLE_SIZE = 50


def find_source_root(inputs: Sequence[Input]) -> str | None:
    """Return the directory of the one-file documents in `inputs`, if there are any."""
    return next((str(item.location) for item in inputs if item.files), None)


def apply_source_root(
    inputs: Sequence[Input], root: str | None, index: Index, prune: bool
) -> tuple[list[Input], str | None]:
    """Make the ids of one-file documents relative to the stored root, unless the root has moved.

    Parameters
    ----------
    inputs : sequence of Input
    root : str or None
        The collection's stored source root.
    index : Index
        The existing documents, which are compared with the files to detect a moved root.
    prune : bool
        Whether `inputs` are meant to replace the whole collection.

    Returns
    -------
    inputs : list of Input
    root : str or None
        The source root to store.
    """
    result = []
    for item in inputs:
        if item.files and root not in (None, str(item.location)):
            rebased_item = replace(item, location=Path(str(root)))
            if _is_root_moved(item, rebased_item, index, prune):
                log.info("Treating %s as the new location of %s.", item.location, root)
            else:
                item = rebased_item
        result.append(item)
    return result, find_source_root(result) or root


def attach_stored_files(
    inputs: Sequence[Input], snapshot: Snapshot, skip_unchanged: bool
) -> tuple[list[Input], StoredFiles]:
    """Let the document files of `inputs` look up the rows that they gave to `snapshot` earlier."""
    stored = StoredFiles(skip_unchanged)
    if any(item.files for item in inputs) and "id" in snapshot.column_names:
        docs = snapshot.index.live_docs
        columns = [name for name in ("id", "path", "checksum") if name in snapshot.column_names]
        stored.register_rows(docs.tolist(), snapshot.read_rows(docs, columns))
    return [
        replace(item, files=replace(item.files, stored=stored)) if item.files else item
        for item in inputs
    ], stored


def _is_root_moved(item: Input, rebased_item: Input, index: Index, prune: bool) -> bool:
    """Return whether `item`'s directory supersedes the stored root.

    It must match more existing ids than `rebased_item`, and either `prune` is set or most of the
    sampled files are unchanged.
    """
    if _count_existing_ids(item, index) <= _count_existing_ids(rebased_item, index):
        return False
    if prune:
        return True
    assert item.files is not None
    sources = list(item.files.sources.items())
    sample = dict(sources[:: max(1, len(sources) // _COMPARISON_SAMPLE_SIZE)])
    unchanged_count = row_count = 0
    for rows in read_batches(replace(item, files=replace(item.files, sources=sample))):
        row_count += len(rows)
        docs = index.find_documents(rows["id"].to_list())
        texts = rows["text"].filter(docs >= 0)
        unchanged_count += sum(
            a == b for a, b in zip(texts, index.get_stored_texts(docs[docs >= 0]), strict=True)
        )
    return 2 * unchanged_count > row_count


def _count_existing_ids(item: Input, index: Index) -> int:
    assert item.location is not None
    ids = [make_file_id(item.location, file) for file in item.files or ()]
    return int(np.count_nonzero(index.find_documents(ids) >= 0))
