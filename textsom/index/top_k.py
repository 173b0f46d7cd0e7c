"""Top-k collector for kernels: a min-heap of int64 sort keys, with a parallel array of documents.

Usage: start from k zero keys, call `replace_heap_min` for each key greater than `keys[0]`, and
finish with `sort_heap`.
"""

import numpy as np

from textsom.kernels.compilation import kernel

SCAN_BLOCK_SIZE = 256
"""Scores per vectorised threshold test. Most blocks have no competitive score and are skipped."""


@kernel(inline="always")
def count_at_least(scores: np.ndarray, start: int, size: int, threshold: float) -> np.uint16:
    """Count the values >= `threshold` in `scores[start:start + size]`; uint16 lets it vectorise."""
    count = np.uint16(0)
    for offset in range(size):
        count = np.uint16(count + (scores[np.uint64(start + offset)] >= threshold))
    return count


@kernel(inline="always")
def pack_sort_key(score: float, id_rank: int) -> np.int64:
    """Pack a positive `score` and `id_rank` into an int64; on ties the lower rank is greater.

    Positive IEEE 754 floats have the same order as their bit patterns.
    """
    return (np.int64(np.float32(score).view(np.int32)) << 32) | (0x7FFFFFFF - id_rank)


@kernel(inline="always")
def unpack_score(key: int) -> np.float32:
    """Return the score that `pack_sort_key` packed into `key`."""
    return np.int32(key >> 32).view(np.float32)


@kernel
def replace_heap_min(keys: np.ndarray, docs: np.ndarray, size: int, key: int, doc: int) -> None:
    """Replace the root of a min-heap of `size` entries with (`key`, `doc`) and sift it down."""
    parent = np.int64(0)
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size:
            child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[parent], docs[parent] = keys[child], docs[child]
        parent = child
    keys[parent], docs[parent] = key, doc


@kernel
def sort_heap(keys: np.ndarray, docs: np.ndarray, scores: np.ndarray) -> int:
    """Sort `docs` by descending key and fill `scores`, consuming the heap.

    Returns the number of used entries; an unused entry has the key 0.
    """
    hit_count = 0
    for last in range(len(keys) - 1, -1, -1):
        key, doc = keys[0], docs[0]
        replace_heap_min(keys, docs, last, keys[last], docs[last])
        docs[last], scores[last] = doc, unpack_score(key)
        hit_count += key > 0
    return hit_count
