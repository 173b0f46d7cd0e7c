"""A table of the memory addresses of every segment's arrays, so one kernel call covers them all.

Passing tuples of arrays would make Numba compile each kernel once per segment count, and one
call per segment would cost more than a short query.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textsom.index.index import Index
from textsom.kernels.compilation import kernel
from textsom.kernels.packed_arrays import PackedArray, decode_range
from textsom.kernels.pointers import wrap_address
from textsom.text.stream import TokenStream

POSTING_STARTS, POSTING_DOCS, POSTING_COUNTS, TO_LOCAL = range(4)
STARTS, TOKENS, TITLE_LENGTHS, WORD_TERMS, VECTORS = range(4, 9)
HAS_EXTRAS, EXTRA_STARTS, EXTRA_TERMS, TO_GLOBAL, LOCAL_WORD_TERMS = range(9, 14)
STOP = -1
"""The `WORD_TERMS` entry of a stop word. Other words map to their global term id."""


class AddressTable:
    """The addresses of an index's arrays. They are valid while this object is alive.

    Parameters
    ----------
    index : Index
    streams : sequence of TokenStream, optional
        For each segment, a subset of its tokens to address instead of all of them.

    Attributes
    ----------
    table : ndarray of shape (segment_count, array_count, 3)
        The address and the length of each array, indexed by the constants of this module, and the
        address of its `PackedArray`, or 0 if it is not packed.
    """

    def __init__(self, index: Index, streams: Sequence[TokenStream] | None = None) -> None:
        streams = streams or [segment.stream for segment in index.segments]
        self._arrays: list[list[np.ndarray | PackedArray]] = [
            [
                np.ascontiguousarray(segment.posting_starts, np.int64),
                _require_dtype(segment.posting_docs, np.int32),
                _require_dtype(segment.posting_counts, np.uint16),
                np.ascontiguousarray(to_local, np.int32),
                np.ascontiguousarray(stream.starts, np.int64),
                _require_dtype(stream.stored_tokens, np.int32),
                np.ascontiguousarray(stream.title_lengths, np.int32),
                np.where(
                    segment.stream.word_stops, STOP, to_global[segment.stream.word_terms]
                ).astype(np.int32),
                _require_dtype(segment.arrays.get("vectors", ()), np.float32),
                (stream.extra_starts[1:] > stream.extra_starts[:-1]) & ~stream.word_stops,
                np.ascontiguousarray(stream.extra_starts, np.int64),
                np.ascontiguousarray(stream.extra_terms, np.int32),
                np.ascontiguousarray(to_global, np.int32),
                np.ascontiguousarray(stream.word_terms, np.int32),
            ]
            for segment, stream, to_local, to_global in zip(
                index.segments, streams, index.to_local, index.to_global, strict=True
            )
        ]
        self.table = np.array([list(map(_locate_array, row)) for row in self._arrays], np.int64)

    def decode_postings(self) -> None:
        """Decode all postings, which spares a long run of queries the checks of their blocks."""
        for row in self._arrays:
            np.asarray(row[POSTING_DOCS])
            np.asarray(row[POSTING_COUNTS])


def _require_dtype(array: Any, dtype: type) -> np.ndarray | PackedArray:
    is_usable = isinstance(array, PackedArray) and array.dtype == dtype
    return array if is_usable else np.ascontiguousarray(array, dtype)


def _locate_array(array: np.ndarray | PackedArray) -> tuple[int, int, int]:
    if isinstance(array, PackedArray):
        return array.buffer.ctypes.data, array.buffer.size, array.address
    return array.ctypes.data, array.size, 0


@kernel(inline="always")
def get_segment_array(table: np.ndarray, segment: int, array_index: int, dtype: Any) -> np.ndarray:
    """Return one array of a segment. `dtype` must equal its dtype in `AddressTable`.

    Postings, `TOKENS` and `VECTORS` are valid only in the ranges passed to `decode_segment_range`.
    """
    return wrap_address(table[segment, array_index, 0], table[segment, array_index, 1], dtype)


@kernel(inline="always")
def decode_segment_range(
    table: np.ndarray, segment: int, array_index: int, start: int, stop: int
) -> None:
    """Make a range of one array of a segment readable, if the array is packed."""
    if table[segment, array_index, 2]:
        decode_range(table[segment, array_index, 2], np.int64(start), np.int64(stop))


@kernel(inline="always")
def get_segment_postings(
    table: np.ndarray, segment: int, term: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the segment-local documents that contain `term`, and the term frequency in each."""
    local_term = get_segment_array(table, segment, TO_LOCAL, np.int32)[term]
    starts = get_segment_array(table, segment, POSTING_STARTS, np.int64)
    start, end = (starts[local_term], starts[local_term + 1]) if local_term >= 0 else (0, 0)
    decode_segment_range(table, segment, POSTING_DOCS, start, end)
    decode_segment_range(table, segment, POSTING_COUNTS, start, end)
    docs = get_segment_array(table, segment, POSTING_DOCS, np.uint32)
    return docs[start:end], get_segment_array(table, segment, POSTING_COUNTS, np.uint16)[start:end]


@kernel(inline="always")
def locate_document(offsets: np.ndarray, doc: int) -> tuple[int, int]:
    """Return the segment index and the segment-local number of the global document `doc`."""
    segment = 0
    while doc >= offsets[segment + 1]:
        segment += 1
    return segment, doc - offsets[segment]
