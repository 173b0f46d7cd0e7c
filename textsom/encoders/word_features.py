"""Feature vectors of terms for the word map, from their contexts or their spelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textsom.encoders.sparse_rows import normalize_rows
from textsom.kernels.compilation import kernel
from textsom.kernels.threads import map_blocks
lazy from textsom.text.stream import TokenStream


@dataclass(frozen=True)
class WordFeatureParameters:
    """Parameters of `ContextFeatures` and `SpellingFeatures`.

    `self_weight` is Ritter and Kohonen's value; the others were set by hand. Stored word maps are
    queried with these values, so changing one invalidates their vectors.
    """

    min_occurrences_per_term: int = 16
    max_occurrences_per_term: int = 256
    max_total_occurrences: int = 10_000_000
    """Bounds on the occurrences whose contexts are read."""
    self_weight: float = 0.2
    count_exponent: float = 0.7
    """A context term that occurs n times has weight ``n ** count_exponent``."""
    alphabet_size: int = 63
    position_decay: float = 0.7
    """The character at position p has weight ``position_decay ** p``."""
    max_term_length: int = 24


_PARAMETERS = WordFeatureParameters()
_CONTEXT_DIMENSIONS, _SELF_DIMENSIONS = 128, 16
"""The lengths of the random vectors of an adjacent term and of the term itself."""
_BOUNDARY_HASH = np.uint64(0x9E3779B97F4A7C15)
"""The hash of the pseudo-term at the start and the end of a title or a body."""
_BYTE_SIGNS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32) * 2 - 1


class ContextFeatures:
    """Ritter and Kohonen's average context vector.

    It concatenates the mean random vector of the preceding terms, that of the following terms, and
    the term's own down-weighted random vector. Term hashes seed the random vectors. Each mean is
    L2-normalized, and counts are damped so that *the* and *of* do not dominate it.
    """

    def encode(self, stream: TokenStream, terms: np.ndarray, jobs: int | None = 1) -> np.ndarray:
        """Return a unit vector for each term id in `terms`, from its contexts in `stream`."""
        seeds = np.append(stream.terms.compute_hashes(), _BOUNDARY_HASH)
        rows = np.full(len(stream.terms), -1, np.int32)
        rows[terms] = np.arange(len(terms))
        word_rows = np.where(stream.word_stops, np.int32(-1), rows[stream.word_terms])
        occurrence_budget = _PARAMETERS.max_total_occurrences // max(1, len(terms))
        max_occurrences = max(
            _PARAMETERS.min_occurrences_per_term,
            min(_PARAMETERS.max_occurrences_per_term, occurrence_budget),
        )
        contexts = np.empty((len(terms), max_occurrences, 2), np.int32)
        sizes = np.zeros(len(terms), np.int32)
        documents = (stream.tokens, stream.starts, stream.title_lengths, stream.word_terms)
        _collect_contexts(*documents, word_rows, len(seeds) - 1, contexts, sizes)
        out = np.zeros((len(terms), 2 * _CONTEXT_DIMENSIONS + _SELF_DIMENSIONS), np.float32)
        self_seeds = seeds[terms]
        weights = (np.arange(max_occurrences + 1) ** _PARAMETERS.count_exponent).astype(np.float32)
        self_scale = np.float32(_PARAMETERS.self_weight / _SELF_DIMENSIONS**0.5)

        def encode_block(start: int, stop: int) -> None:
            block = slice(start, stop)
            term_data = contexts[block], sizes[block], self_seeds[block]
            _compute_context_vectors(*term_data, seeds, weights, self_scale, out[block])

        map_blocks(encode_block, len(terms), jobs)
        return normalize_rows(out)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {}


@dataclass(frozen=True)
class SpellingFeatures:
    """Lensu and Koikkalainen's position-weighted bag of characters.

    Weights decay with position, so suffixes and late typos change a vector little.
    """

    alphabet: np.ndarray
    """The most frequent code points in ascending order; each has its own dimension."""

    @classmethod
    def fit(cls, terms: Sequence[str]) -> SpellingFeatures:
        code_points, counts = np.unique(_to_code_points(terms), return_counts=True)
        counts[code_points == 0] = 0
        return cls(code_points[select_most_frequent(counts, _PARAMETERS.alphabet_size)])

    def encode_strings(self, terms: Sequence[str]) -> np.ndarray:
        """Return a unit vector per term. Characters outside `alphabet` are hashed to dimensions."""
        code_points, width = _to_code_points(terms), len(self.alphabet) + 1
        columns = np.searchsorted(self.alphabet, code_points)
        columns = np.where(
            np.append(self.alphabet, 0)[columns] == code_points, columns, code_points % width
        )
        out, rows = np.zeros((len(code_points), width), np.float32), np.arange(len(code_points))
        for position in range(_PARAMETERS.max_term_length):
            out[rows, columns[:, position]] += (code_points[:, position] > 0) * np.float32(
                _PARAMETERS.position_decay**position
            )
        return normalize_rows(out)

    def encode(self, stream: TokenStream, terms: np.ndarray, jobs: int | None = 1) -> np.ndarray:
        return self.encode_strings(stream.terms.take(terms))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"alphabet": self.alphabet}


def restore_features(arrays: Mapping[str, np.ndarray]) -> ContextFeatures | SpellingFeatures:
    return SpellingFeatures(arrays["alphabet"]) if "alphabet" in arrays else ContextFeatures()


def select_most_frequent(counts: np.ndarray, max_count: int) -> np.ndarray:
    """Return the sorted indices of the `max_count` largest nonzero counts; ties go to the first."""
    nonzero = np.flatnonzero(counts)
    return np.sort(nonzero[np.argsort(-counts[nonzero], kind="stable")[:max_count]])


def _to_code_points(terms: Sequence[str]) -> np.ndarray:
    """Return one row of code points per term, truncated or zero-padded to a fixed length."""
    return (
        np.array(list(terms), f"U{_PARAMETERS.max_term_length}")
        .view(np.uint32)
        .reshape(-1, _PARAMETERS.max_term_length)
    )


@kernel
def _collect_contexts(
    tokens: np.ndarray,
    starts: np.ndarray,
    title_lengths: np.ndarray,
    word_terms: np.ndarray,
    word_rows: np.ndarray,
    boundary_term: int,
    contexts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Record the preceding and following term of each term's first occurrences in `contexts`."""
    for document in range(len(title_lengths)):
        start, stop = starts[document], starts[document + 1]
        body_start = start + title_lengths[document]
        for position in range(start, stop):
            word = np.uint32(tokens[np.uint64(position)])
            row = word_rows[word]
            if row < 0:
                continue
            if sizes[row] == contexts.shape[1]:
                word_rows[word] = -1
                continue
            is_first = position in (start, body_start)
            is_last = position + 1 == body_start or position + 1 == stop
            contexts[row, sizes[row], 0] = (
                boundary_term if is_first else word_terms[tokens[position - 1]]
            )
            contexts[row, sizes[row], 1] = (
                boundary_term if is_last else word_terms[tokens[position + 1]]
            )
            sizes[row] += 1


@kernel
def _compute_context_vectors(
    contexts: np.ndarray,
    sizes: np.ndarray,
    self_seeds: np.ndarray,
    seeds: np.ndarray,
    weights: np.ndarray,
    self_scale: float,
    out: np.ndarray,
) -> None:
    term_counts = np.zeros(len(seeds), np.uint16)
    for row in range(len(out)):
        for side in range(2):
            mean = out[row, side * _CONTEXT_DIMENSIONS : (side + 1) * _CONTEXT_DIMENSIONS]
            for i in range(sizes[row]):
                term_counts[contexts[row, i, side]] += 1
            for i in range(sizes[row]):
                term = contexts[row, i, side]
                if term_counts[term] > 0:
                    _add_random_vector(
                        mean, _CONTEXT_DIMENSIONS, seeds[term], weights[term_counts[term]]
                    )
                    term_counts[term] = 0
            squared_norm = 1e-12
            for j in range(_CONTEXT_DIMENSIONS):
                squared_norm += mean[j] * mean[j]
            scale = 1 / np.sqrt(squared_norm)
            for j in range(_CONTEXT_DIMENSIONS):
                mean[j] *= scale
        _add_random_vector(
            out[row, 2 * _CONTEXT_DIMENSIONS :], _SELF_DIMENSIONS, self_seeds[row], self_scale
        )


@kernel(inline="always")
def _add_random_vector(out: np.ndarray, width: int, state: np.uint64, weight: float) -> None:
    """Add `weight` times a random sign vector, drawn from the high bits of an LCG at `state`."""
    for start in range(0, width, 16):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        high, low = state >> np.uint64(56), (state >> np.uint64(48)) & np.uint64(255)
        for j in range(8):
            out[np.uint64(start + j)] += weight * _BYTE_SIGNS[high, j]
        for j in range(8):
            out[np.uint64(start + 8 + j)] += weight * _BYTE_SIGNS[low, j]
