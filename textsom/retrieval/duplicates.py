"""Near-duplicate detection in linear time, by MinHash with locality-sensitive hashing (LSH)."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textsom.errors import InputError
from textsom.index.index import Index
from textsom.kernels.compilation import kernel
from textsom.kernels.string_arrays import compute_row_starts
from textsom.kernels.threads import map_blocks

MIN_THRESHOLD = 0.5
_BLOCK_SIZE = 50_000


class MinHashParameters(NamedTuple):
    """Set by hand. The rows per band are derived from these values and the threshold.

    Attributes
    ----------
    band_count : int
        The number of LSH bands.
    miss_probability : float
        The probability that a pair exactly at the threshold shares no band.
    max_rows_per_band : int
        Bounds the number of hash functions at high thresholds.
    max_comparisons : int
        A document is compared with at most this many leaders per bucket.
    """

    band_count: int = 24
    miss_probability: float = 0.01
    max_rows_per_band: int = 8
    max_comparisons: int = 16


_MINHASH = MinHashParameters()


@dataclass(frozen=True)
class DuplicateSet:
    """A leader, which has the lowest id, and its near-duplicates."""

    ids: list[str]
    """Sorted; the first is the leader."""
    similarities: list[float]
    """The Jaccard similarity of each member's term set with the leader's."""
    title: str
    """The leader's title, or the start of its text."""


def find_duplicate_sets(
    index: Index, threshold: float, allowed: np.ndarray, jobs: int | None = None
) -> list[DuplicateSet]:
    """Find sets of near-duplicates by leader clustering.

    MinHash proposes candidate pairs, and their exact Jaccard similarity decides. In id order, each
    document joins the most similar earlier leader or becomes a leader. Unlike connected components,
    this keeps a chain of small edits from joining dissimilar documents.

    Parameters
    ----------
    index : Index
    threshold : float
        The minimum Jaccard similarity of term sets, from 0.5 to 1.
    allowed : ndarray of shape (index.size,)
        A mask of the documents to compare.
    jobs : int, optional
        The number of threads; None uses all cores.

    Returns
    -------
    list of DuplicateSet
        In descending order of size.
    """
    if not MIN_THRESHOLD <= threshold <= 1:
        raise InputError(f"The threshold must be from {MIN_THRESHOLD} to 1, not {threshold}.")
    docs = np.flatnonzero(allowed & index.live & (index.lengths > 0) & (index.keys != 0))
    if not len(docs):
        return []
    docs = docs[np.argsort(index.id_ranks[docs])]
    starts, terms = _build_term_sets(index, docs)
    # A pair with Jaccard similarity s shares a band with probability 1 - (1 - s^rows)^bands.
    band_probability = 1 - _MINHASH.miss_probability ** (1 / _MINHASH.band_count)
    rows_per_band = int(math.log(band_probability) / math.log(min(threshold, 0.99)))
    hash_count = _MINHASH.band_count * min(rows_per_band, _MINHASH.max_rows_per_band)
    seeds = np.random.default_rng(0).integers(2**31, size=(2, hash_count))
    seeds = (2 * seeds + 1).astype(np.uint32)
    hashes, keys = (
        index.terms.compute_hashes().astype(np.uint32),
        np.empty((len(docs), _MINHASH.band_count), np.uint64),
    )
    map_blocks(
        lambda start, stop: _compute_band_keys(
            starts[start : stop + 1], terms, hashes, seeds, keys[start:stop]
        ),
        len(docs),
        jobs,
    )
    buckets = np.empty(keys.shape, np.int32)
    for band in range(_MINHASH.band_count):
        buckets[:, band] = np.unique(keys[:, band], return_inverse=True)[1]
    leaders, leader_similarities = np.empty(len(docs), np.int64), np.empty(len(docs))
    _assign_leaders(
        starts, terms, buckets, len(index.terms), float(threshold), leaders, leader_similarities
    )
    return _build_sets(index, docs, leaders, leader_similarities)


def _build_term_sets(index: Index, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each document's distinct terms in CSR layout: content, code and stop words (*not*)."""
    lengths, parts = [], []
    for start in range(0, len(docs), _BLOCK_SIZE):
        block = docs[start : start + _BLOCK_SIZE]
        stream = index.get_mask(block).unmask_code().apply_to(index.get_stream(block))
        terms = index.terms.find(stream.terms)[stream.word_terms][stream.tokens]
        lengths.append(np.empty(len(stream), np.int64))
        retained_count = _deduplicate_terms(stream.starts, terms, len(index.terms), lengths[-1])
        parts.append(terms[:retained_count].copy())
    return compute_row_starts(np.concatenate(lengths)), np.concatenate(parts)


def _build_sets(
    index: Index, docs: np.ndarray, leaders: np.ndarray, leader_similarities: np.ndarray
) -> list[DuplicateSet]:
    sizes = np.bincount(leaders)[leaders]
    members = np.flatnonzero(sizes > 1)
    members = members[np.lexsort((leaders[members], -sizes[members]))]
    set_starts = np.flatnonzero(leaders[members] == members)
    ids, similarities = list(index.get_ids(docs[members])), leader_similarities[members].tolist()
    leader_docs = docs[members[set_starts]]
    return [
        DuplicateSet(
            ids[start : start + size], similarities[start : start + size], title or text[:200]
        )
        for start, size, title, text in zip(
            set_starts,
            sizes[members[set_starts]],
            index.get_titles(leader_docs),
            index.get_texts(leader_docs),
            strict=True,
        )
    ]


@kernel
def _deduplicate_terms(
    starts: np.ndarray, terms: np.ndarray, term_count: int, lengths: np.ndarray
) -> int:
    """Compact each row of `terms` to its distinct values in place; return the total count."""
    last_row, retained_count = np.zeros(term_count, np.int64), 0
    for row in range(len(lengths)):
        row_start = retained_count
        for position in range(starts[row], starts[row + 1]):
            term = terms[retained_count] = terms[position]
            retained_count += last_row[term] <= row
            last_row[term] = row + 1
        lengths[row] = retained_count - row_start
    return retained_count


@kernel
def _compute_band_keys(
    starts: np.ndarray, terms: np.ndarray, hashes: np.ndarray, seeds: np.ndarray, keys: np.ndarray
) -> None:
    """Compute each row's MinHash signature, and hash each band of it into `keys`."""
    hash_count = seeds.shape[1]
    signature = np.empty(hash_count, np.uint32)
    for row in range(len(keys)):
        for i in range(hash_count):
            signature[i] = 0xFFFFFFFF
        for position in range(starts[row], starts[row + 1]):
            term_hash = hashes[terms[position]]
            for i in range(hash_count):
                signature[i] = min(
                    signature[i], np.uint32(np.uint32(term_hash ^ seeds[0, i]) * seeds[1, i])
                )
        for band in range(_MINHASH.band_count):
            key = np.uint64(0)
            for i in range(band, hash_count, _MINHASH.band_count):
                key = (key + np.uint64(signature[i])) * np.uint64(0x9E3779B97F4A7C15)
            keys[row, band] = key


@kernel
def _assign_leaders(
    starts: np.ndarray,
    terms: np.ndarray,
    buckets: np.ndarray,
    term_count: int,
    threshold: float,
    leaders: np.ndarray,
    leader_similarities: np.ndarray,
) -> None:
    """Each bucket is a linked list of leaders, newest first. Links store row + 1, and 0 is null."""
    bucket_heads, next_links = np.zeros(buckets.shape, np.int32), np.zeros(buckets.shape, np.int32)
    last_row, last_compared = np.zeros(term_count, np.int64), np.zeros(len(buckets), np.int64)
    for row in range(len(buckets)):
        size = starts[row + 1] - starts[row]
        for position in range(starts[row], starts[row + 1]):
            last_row[terms[position]] = row + 1
        best_leader, best_similarity = row, threshold
        for band in range(_MINHASH.band_count):
            other, comparison_count = bucket_heads[buckets[row, band], band] - 1, 0
            while other >= 0 and comparison_count < _MINHASH.max_comparisons:
                if last_compared[other] <= row:
                    last_compared[other], intersection_size = row + 1, 0
                    for position in range(starts[other], starts[other + 1]):
                        intersection_size += last_row[terms[position]] > row
                    similarity = intersection_size / (
                        size + starts[other + 1] - starts[other] - intersection_size
                    )
                    if similarity > best_similarity or (
                        similarity == best_similarity and other < best_leader
                    ):
                        best_leader, best_similarity = other, similarity
                other, comparison_count = next_links[other, band] - 1, comparison_count + 1
        leaders[row], leader_similarities[row] = (
            best_leader,
            1.0 if best_leader == row else best_similarity,
        )
        for band in range(_MINHASH.band_count if best_leader == row else 0):
            next_links[row, band] = bucket_heads[buckets[row, band], band]
            bucket_heads[buckets[row, band], band] = row + 1
