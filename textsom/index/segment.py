"""A segment: an immutable set of named arrays that store and index some documents."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import call

import numpy as np

from textsom.index.postings import Postings, build_postings, compute_content_lengths
from textsom.kernels.string_arrays import StringArray, sort_strings
from textsom.kernels.threads import thread_map
from textsom.storage.schema import to_arrays
from textsom.text.content import ContentMask
from textsom.text.stream import TokenStream

Arrays = dict[str, np.ndarray]


def build_text_arrays(
    titles: Sequence[str],
    texts: Sequence[str],
    stored_texts: StringArray | None = None,
    edited_rows: np.ndarray | None = None,
) -> Arrays:
    """Build a segment's arrays of titles, indexed `texts`, and the `stored_texts` that differ.

    If `edited_rows` is given, no other row may differ.
    """
    indexed_texts = StringArray.from_strings(texts)
    arrays = StringArray.from_strings(titles).to_arrays("titles") | indexed_texts.to_arrays("texts")
    if stored_texts is not None and stored_texts is not indexed_texts:
        rows = np.arange(len(texts)) if edited_rows is None else np.sort(edited_rows)
        old, new = (
            t if edited_rows is None else t.take(rows) for t in (stored_texts, indexed_texts)
        )
        rows = rows[old.compute_hashes() != new.compute_hashes()]
        if len(rows):
            arrays |= stored_texts.take(rows).to_arrays("originals") | {"original_rows": rows}
    return arrays


def read_stored_texts(arrays: Mapping[str, np.ndarray]) -> StringArray:
    """Return the exact input texts from the output of `build_text_arrays`."""
    texts = StringArray.from_arrays(arrays, "texts")
    if "original_rows" not in arrays:
        return texts
    return texts.replace_rows(arrays["original_rows"], StringArray.from_arrays(arrays, "originals"))


def build_id_arrays(ids: Sequence[str]) -> Arrays:
    """Build a segment's id arrays, with the permutation that sorts the ids."""
    packed = StringArray.from_strings(ids)
    return packed.to_arrays("ids") | {"id_order": sort_strings(packed)[0].astype(np.int32)}


def build_term_arrays(
    stream: TokenStream, jobs: int | None = 1, mask: ContentMask | None = None
) -> Arrays:
    """Build a segment's token stream, content mask, postings and term statistics arrays."""
    mask = mask or ContentMask.create_empty(len(stream))
    postings = build_postings(stream, jobs)
    statistics = {
        "keys": lambda: _hash_content(stream, mask),
        "lengths": lambda: compute_content_lengths(stream),
        "occurrences": postings.sum_counts,
    }
    values = thread_map(call, statistics.values(), jobs)
    arrays = stream.to_arrays() | mask.to_arrays() | to_arrays(postings)
    return arrays | dict(zip(statistics, values, strict=True))


def _hash_content(stream: TokenStream, mask: ContentMask) -> np.ndarray:
    """Hash each document's unmasked terms. Only the masked documents are copied."""
    keys, rows = stream.hash_documents(), np.flatnonzero(np.diff(mask.starts))
    if len(rows):
        keys[rows] = mask.take(rows).apply_to(stream.take(rows)).hash_documents()
    return keys


class Segment:
    """Documents and postings with segment-local numbering. Postings include deleted documents.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The output of `build_text_arrays`, `build_id_arrays` and `build_term_arrays`; `nodes`,
        `errors` and `vectors` if there is a map; and the bit set `deleted` after a deletion.
        Large postings and vectors may be a `PackedArray`; see `textsom.storage.compression`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self.stream = TokenStream.from_arrays(arrays)
        self.ids = StringArray.from_arrays(arrays, "ids")
        self.titles = StringArray.from_arrays(arrays, "titles")
        self.texts = StringArray.from_arrays(arrays, "texts")
        self.id_order = arrays["id_order"]
        self.posting_starts = arrays["posting_starts"]
        self.posting_docs = arrays["posting_docs"]
        self.posting_counts = arrays["posting_counts"]
        self.lengths = arrays["lengths"]
        self.nodes = arrays.get("nodes")
        self.errors = arrays.get("errors")

    @classmethod
    def build(
        cls,
        stream: TokenStream,
        ids: Sequence[str],
        titles: Sequence[str],
        texts: Sequence[str],
        **extra_arrays: np.ndarray,
    ) -> Segment:
        """Build a segment in memory, with `extra_arrays` such as `nodes` and `vectors`."""
        return cls(
            build_text_arrays(titles, texts)
            | build_id_arrays(ids)
            | build_term_arrays(stream)
            | extra_arrays
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def vectors(self) -> np.ndarray | None:
        return np.asarray(self.arrays["vectors"]) if "vectors" in self.arrays else None

    @cached_property
    def mask(self) -> ContentMask:
        return ContentMask.from_arrays(self.arrays, len(self))

    @cached_property
    def content_stream(self) -> TokenStream:
        """`stream` without the masked tokens."""
        return self.mask.apply_to(self.stream)

    def take_stored_texts(self, docs: np.ndarray) -> StringArray:
        """Return the exact input texts of `docs`. Unlike `texts`, they include any markup."""
        texts = self.texts.take(docs)
        if (rows := self.arrays.get("original_rows")) is None:
            return texts
        indices = np.flatnonzero(np.isin(docs, rows))
        originals = StringArray.from_arrays(self.arrays, "originals")
        return texts.replace_rows(indices, originals.take(rows.searchsorted(docs[indices])))

    def with_deletions(self, docs: Sequence[int] | np.ndarray) -> Segment:
        """Return a copy of the segment in which `docs` are also marked as deleted."""
        deleted = ~self.live
        deleted[np.asarray(docs, np.intp)] = True
        return Segment({**self.arrays, "deleted": np.packbits(deleted)})

    @cached_property
    def live(self) -> np.ndarray:
        if "deleted" not in self.arrays:
            return np.ones(len(self), bool)
        return np.unpackbits(self.arrays["deleted"], count=len(self)) == 0

    @cached_property
    def document_frequencies(self) -> np.ndarray:
        """The number of live documents that contain each term."""
        frequencies = np.diff(self.posting_starts)
        if "deleted" in self.arrays:
            frequencies -= np.diff(self._deleted_postings.starts)
        return frequencies.astype(np.int32)

    @cached_property
    def occurrences(self) -> np.ndarray:
        """The collection frequency of each term in the live documents."""
        if "deleted" in self.arrays:
            return self.arrays["occurrences"] - self._deleted_postings.sum_counts()
        return self.arrays["occurrences"]

    @cached_property
    def _deleted_postings(self) -> Postings:
        return build_postings(self.stream.take(np.flatnonzero(~self.live)))

    @property
    def postings(self) -> Postings:
        return Postings(self.posting_starts, self.posting_docs, self.posting_counts)

    @cached_property
    def title_postings(self) -> Postings:
        """Postings of the title field, built on first use by a `title:` query."""
        return build_postings(self.stream, titles_only=True)

    def find_documents(self, ids: Sequence[str]) -> np.ndarray:
        """Return the local number of the live document with each id, or -1."""
        docs = self.ids.find(ids, self.id_order)
        return np.where((docs >= 0) & self.live[docs], docs, -1) if len(self) else docs
