"""A read-only view of several segments as one index."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from textsom.index.segment import Segment
from textsom.kernels.string_arrays import StringArray, compute_row_starts, merge_sorted
from textsom.text.content import ContentMask
from textsom.text.stream import TextBatch, TokenStream
lazy from textsom.kernels.packed_arrays import PackedArray

Docs = Sequence[int] | np.ndarray
_MIN_TRANSIENT_GATHER_SIZE = 20_000
"""The number of documents from which a gather over several segments retains no decoded blocks."""


class Index:
    """One or more segments with global document numbers and term ids.

    Document numbers run across the segments and include deleted documents. Term ids are positions
    in the sorted union of the segments' terms. Anything that takes time linear in the size of the
    index is computed on first use.

    Parameters
    ----------
    segments : sequence of Segment
        At least one segment.

    Attributes
    ----------
    offsets : ndarray of shape (segment_count + 1,)
        The global number of each segment's first document, then `size`.
    size : int
        The number of documents, including deleted ones.
    """

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = list(segments)
        self.offsets = compute_row_starts([len(segment) for segment in segments])
        self._offset_list: list[int] = self.offsets.tolist()
        self.size = self._offset_list[-1]

    @cached_property
    def live(self) -> np.ndarray:
        return self._concatenate_segments(lambda segment: segment.live)

    @cached_property
    def live_docs(self) -> np.ndarray:
        return np.flatnonzero(self.live)

    @cached_property
    def count(self) -> int:
        """The number of live documents."""
        return int(np.count_nonzero(self.live))

    @cached_property
    def lengths(self) -> np.ndarray:
        return self._concatenate_segments(lambda segment: segment.lengths)

    @cached_property
    def mean_length(self) -> float:
        """The mean length of the live documents; 1 if they contain only stop words."""
        total = int(self.lengths.sum(where=self.live, dtype=np.int64))
        return total / self.count if total else 1.0

    @cached_property
    def nodes(self) -> np.ndarray:
        """Each document's node on the finest layer; -1 if it is deleted or unassigned."""
        nodes = self._concatenate_segments(
            lambda s: np.full(len(s), -1) if s.nodes is None else s.nodes
        )
        return np.where(self.live, nodes, -1).astype(np.int32)

    @cached_property
    def errors(self) -> np.ndarray:
        """Each assigned document's squared distance to its node (quantization error)."""
        return self._concatenate_segments(lambda segment: segment.arrays["errors"])

    @cached_property
    def _vocabulary(self) -> tuple[StringArray, list[np.ndarray]]:
        return merge_sorted([segment.stream.terms for segment in self.segments])

    @property
    def terms(self) -> StringArray:
        """All terms, sorted. A term of deleted documents only has document frequency 0."""
        return self._vocabulary[0]

    @property
    def to_global(self) -> list[np.ndarray]:
        """Per segment, the global term id of each local term id, in ascending order."""
        return self._vocabulary[1]

    @cached_property
    def to_local(self) -> list[np.ndarray]:
        """Per segment, the local term id of each global term id, or -1."""
        lookups = [np.full(len(self.terms), -1, np.int32) for _ in self.segments]
        for lookup, term_ids in zip(lookups, self.to_global, strict=True):
            lookup[term_ids] = np.arange(len(term_ids), dtype=np.int32)
        return lookups

    @cached_property
    def document_frequencies(self) -> np.ndarray:
        """The number of live documents that contain each term."""
        return self._sum_term_statistics(
            [segment.document_frequencies for segment in self.segments]
        )

    @cached_property
    def occurrences(self) -> np.ndarray:
        """The collection frequency of each term in the live documents."""
        return self._sum_term_statistics([segment.occurrences for segment in self.segments])

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each document's content terms, equal for exact duplicates."""
        return self._concatenate_segments(lambda segment: segment.arrays["keys"])

    @cached_property
    def id_ranks(self) -> np.ndarray:
        """Integers that order the documents by id, for tie-breaking."""
        ranks = np.empty(self.size, np.int32)
        if len(self.segments) == 1:
            sorted_ranks = [np.arange(self.size, dtype=np.int32)]
        else:
            sorted_ranks = merge_sorted(
                [segment.ids.take(segment.id_order) for segment in self.segments]
            )[1]
        for segment, offset, segment_ranks in zip(
            self.segments, self.offsets, sorted_ranks, strict=False
        ):
            ranks[offset:][segment.id_order] = segment_ranks
        return ranks

    def find_documents(self, ids: Sequence[str]) -> np.ndarray:
        """Return the number of the live document with each id, or -1."""
        requested_ids = StringArray.from_strings(ids)
        docs = np.full(len(requested_ids), -1, np.int64)
        for segment, offset in zip(self.segments, self.offsets, strict=False):
            local_docs = segment.find_documents(requested_ids)
            np.copyto(docs, local_docs + offset, where=local_docs >= 0)
        return docs

    def locate_document(self, doc: int) -> tuple[Segment, int]:
        """Return the segment of `doc` and its segment-local number."""
        offsets = self._offset_list
        segment_index = bisect_right(offsets, doc) - 1
        return self.segments[segment_index], int(doc) - offsets[segment_index]

    def group_by_segment(self, docs: Docs) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """Group `docs` by segment: yield the segment, local numbers and positions in `docs`."""
        docs = np.asarray(docs, np.int64)
        segment_indices = self.offsets.searchsorted(docs, "right") - 1
        for segment_index in np.unique(segment_indices) if len(docs) else [0]:
            positions = np.flatnonzero(segment_indices == segment_index)
            yield (
                self.segments[segment_index],
                docs[positions] - self.offsets[segment_index],
                positions,
            )

    def get_ids(self, docs: Docs) -> StringArray:
        return self._gather_rows(
            docs, lambda segment, local_docs: segment.ids.take(local_docs), StringArray.concat
        )

    def get_titles(self, docs: Docs) -> StringArray:
        return self._gather_rows(
            docs, lambda segment, local_docs: segment.titles.take(local_docs), StringArray.concat
        )

    def get_texts(self, docs: Docs) -> StringArray:
        return self._gather_rows(
            docs, lambda segment, local_docs: segment.texts.take(local_docs), StringArray.concat
        )

    def get_stored_texts(self, docs: Docs) -> StringArray:
        """Return the exact input texts. `get_texts` returns the indexed ones, without markup."""
        return self._gather_rows(docs, Segment.take_stored_texts, StringArray.concat)

    def get_mask(self, docs: Docs) -> ContentMask:
        return self._gather_rows(
            docs, lambda segment, local_docs: segment.mask.take(local_docs), ContentMask.concat
        )

    def get_vectors(self, docs: Docs) -> np.ndarray:
        return self.get_column("vectors", docs)

    def get_column(self, name: str, docs: Docs) -> np.ndarray:
        """Return the rows `docs` of the per-document array `name`."""
        first = self.segments[0].arrays[name]
        rows = np.empty((len(docs), *first.shape[1:]), first.dtype)
        for segment, local_docs, positions in self.group_by_segment(docs):
            rows[positions] = self._open_for_gather(segment, len(docs)).arrays[name][local_docs]
        return rows

    def get_stream(self, docs: Docs) -> TokenStream:
        """Return the token stream of `docs`. Its term ids refer to its own `terms`."""
        has_multiple_segments = len(self.segments) > 1

        def take_rows(segment: Segment, local_docs: np.ndarray) -> TokenStream:
            return (
                segment.stream.take(local_docs).compact()
                if has_multiple_segments
                else segment.stream.take(local_docs)
            )

        return self._gather_rows(docs, take_rows, TokenStream.concat)

    def get_content_stream(self, docs: Docs) -> TokenStream:
        """Return the token stream of `docs` without their masked tokens."""
        return self.get_mask(docs).apply_to(self.get_stream(docs))

    def get_batch(self, docs: Docs, jobs: int | None = None) -> TextBatch:
        """Return the content of `docs` as the input of an encoder."""
        precomputed_vectors = (
            self.get_column("given", docs) if "given" in self.segments[0].arrays else None
        )
        mask = self.get_mask(docs)
        titles, texts = mask.apply_to_texts(self.get_titles(docs), self.get_texts(docs))
        stream = mask.apply_to(self.get_stream(docs))
        return TextBatch(stream, titles, texts, precomputed_vectors, jobs)

    def _concatenate_segments(self, array: Callable[[Segment], np.ndarray]) -> np.ndarray:
        parts = [array(segment) for segment in self.segments]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _sum_term_statistics(self, by_term: list[np.ndarray]) -> np.ndarray:
        if len(by_term) == 1:
            return by_term[0]
        total = np.zeros(len(self.terms), by_term[0].dtype)
        for values, term_ids in zip(by_term, self.to_global, strict=True):
            total[term_ids] += values
        return total

    def _open_for_gather(self, segment: Segment, doc_count: int) -> Segment:
        """Return `segment`, or for a large gather, a copy that does not retain what it decodes.

        A sample of all segments touches nearly every block, and would leave the index decoded.
        """
        if len(self.segments) == 1 or doc_count < _MIN_TRANSIENT_GATHER_SIZE:
            return segment
        return Segment(
            {
                name: array.copy_undecoded() if isinstance(array, PackedArray) else array
                for name, array in segment.arrays.items()
            }
        )

    def _gather_rows[Rows: (StringArray, TokenStream, ContentMask)](
        self,
        docs: Docs,
        take_rows: Callable[[Segment, np.ndarray], Rows],
        concat: Callable[[Sequence[Rows]], Rows],
    ) -> Rows:
        """Gather rows from each segment with `take_rows`, in the order of `docs`."""
        if len(self.segments) == 1:
            return take_rows(self.segments[0], np.asarray(docs, np.int64))
        groups = list(self.group_by_segment(docs))
        rows = concat(
            [take_rows(self._open_for_gather(s, len(docs)), rows) for s, rows, _ in groups]
        )
        positions = np.concatenate([positions for _, _, positions in groups])
        return rows if np.all(positions[:-1] < positions[1:]) else rows.take(np.argsort(positions))
