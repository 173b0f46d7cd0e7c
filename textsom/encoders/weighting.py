"""The vocabulary and the L2-normalized tf-idf rows that the lexical encoders share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from textsom.encoders.sparse_rows import SparseRows, normalize_rows
from textsom.errors import create_unknown_name_error
from textsom.kernels.compilation import kernel
from textsom.kernels.threads import map_blocks
from textsom.text.tfidf import compute_idf, compute_sublinear_tf
lazy from textsom.text.stream import TextBatch, TokenStream

TF_SCHEMES = ("log", "relative")
_MAX_SAMPLE_TOKENS = 3_000_000
_MIN_SAMPLE_DOCUMENTS = 5_000
_BLOCK_SIZE = 4096
_compute_sublinear_tf = kernel(compute_sublinear_tf, inline="always")


@dataclass(frozen=True)
class Vocabulary:
    """The terms that an encoder was fitted on. A term's index is its column.

    Attributes
    ----------
    hashes : ndarray of shape (term_count,)
        Term hashes in ascending order.
    document_frequencies : ndarray of shape (term_count,)
        The number of sample documents that contain each term.
    document_count : int
        The size of the sample.
    """

    hashes: np.ndarray
    document_frequencies: np.ndarray
    document_count: int

    @classmethod
    def from_stream(cls, sample: TokenStream, max_terms: int) -> Vocabulary:
        """Select the `max_terms` most frequent terms, plus one per document left without any."""
        hashes, term_count = sample.terms.compute_hashes(), len(sample.terms)
        rows = compute_tfidf_rows(
            sample, sample.mask_stop_words(), np.ones(term_count, np.float32), True
        )
        frequencies = np.bincount(rows.columns, minlength=term_count)
        used_terms = np.flatnonzero(frequencies)
        ranked_terms = used_terms[np.lexsort((hashes[used_terms], -frequencies[used_terms]))]
        ranks = np.empty(term_count, np.int32)
        ranks[ranked_terms] = np.arange(len(ranked_terms))
        best_ranks = np.minimum.reduceat(
            ranks[rows.columns], rows.starts[:-1][np.diff(rows.starts) > 0]
        )
        selected = np.concatenate(
            [ranked_terms[:max_terms], ranked_terms[np.unique(best_ranks[best_ranks >= max_terms])]]
        )
        selected = selected[np.argsort(hashes[selected])]
        return cls(hashes[selected], frequencies[selected].astype(np.int32), len(sample))

    def __len__(self) -> int:
        return len(self.hashes)

    def compute_idf(self) -> np.ndarray:
        """Return the unsmoothed inverse document frequency of each term."""
        return compute_idf(self.document_frequencies, self.document_count)

    def find_columns(self, hashes: np.ndarray) -> np.ndarray:
        """Return the column of each term hash, or -1 if it is out of vocabulary."""
        columns = np.searchsorted(self.hashes, hashes).astype(np.int32)
        in_range = np.flatnonzero(columns < len(self))
        is_match = np.zeros(len(hashes), bool)
        is_match[in_range] = self.hashes[columns[in_range]] == hashes[in_range]
        columns[~is_match] = -1
        return columns

    def find_word_columns(self, stream: TokenStream) -> np.ndarray:
        """Return the column of each word of `stream`; -1 for stop words and unknown terms."""
        columns = self.find_columns(stream.terms.compute_hashes())[stream.word_terms]
        columns[stream.word_stops] = -1
        return columns

    def to_arrays(self) -> dict[str, np.ndarray]:
        document_count = np.array([self.document_count])
        return {
            "hashes": self.hashes,
            "frequencies": self.document_frequencies,
            "documents": document_count,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Vocabulary:
        return cls(arrays["hashes"], arrays["frequencies"], int(arrays["documents"][0]))


def truncate_sample(sample: TokenStream) -> TokenStream:
    """Return a prefix of `sample` with about `_MAX_SAMPLE_TOKENS` tokens, to bound fit time."""
    document_count = max(
        int(np.searchsorted(sample.starts, _MAX_SAMPLE_TOKENS)), _MIN_SAMPLE_DOCUMENTS
    )
    return sample if document_count >= len(sample) else sample.take(np.arange(document_count))


def is_sublinear_tf(tf: str) -> bool:
    """Validate the `tf` setting, and return whether it is "log"."""
    if tf not in TF_SCHEMES:
        raise create_unknown_name_error("term frequency", str(tf), TF_SCHEMES)
    return tf == "log"


def compute_tfidf_rows(
    stream: TokenStream,
    word_columns: np.ndarray,
    weights: np.ndarray,
    sublinear_tf: bool,
    start: int = 0,
    stop: int | None = None,
    title_weight: int = 1,
) -> SparseRows:
    """Compute L2-normalized tf-idf rows, with entries in order of first occurrence.

    Parameters
    ----------
    stream : TokenStream
    word_columns : ndarray of shape (word_count,)
        The column of each word, or -1 to skip it.
    weights : ndarray of shape (column_count,)
        The global weight of each column, such as its idf.
    sublinear_tf : bool
        If True, tf is ``1 + ln(count)``; otherwise it is the count. Lensu's equation 7 divides
        the count by the document's maximum, which cancels in the normalization.
    start, stop : int, optional
        The range of documents; all by default.
    title_weight : int, default 1
        The count that one occurrence in the title contributes.

    Returns
    -------
    SparseRows
    """
    document_starts = stream.starts[start : None if stop is None else stop + 1]
    capacity = document_starts[-1] - document_starts[0]
    rows = SparseRows(
        np.zeros(len(document_starts), np.int64),
        np.empty(capacity, np.int32),
        np.empty(capacity, "f4"),
    )
    counts = np.zeros(len(weights), np.int32)
    documents = (document_starts, stream.tokens, stream.title_lengths[start:stop], title_weight)
    _fill_tfidf_rows(*documents, word_columns, weights, sublinear_tf, counts, *rows)
    return SparseRows(rows.starts, rows.columns[: rows.starts[-1]], rows.values[: rows.starts[-1]])


def encode_documents(
    batch: TextBatch,
    word_columns: np.ndarray,
    weights: np.ndarray,
    sublinear_tf: bool,
    project: Callable[[SparseRows], np.ndarray],
    dimensions: int,
    title_weight: int = 1,
) -> np.ndarray:
    """Compute tf-idf rows, project them and L2-normalize the result, in blocks and in parallel.

    Parameters
    ----------
    batch : TextBatch
    word_columns, weights, sublinear_tf, title_weight
        See `compute_tfidf_rows`.
    project : callable
        Maps a block of tf-idf rows to an array of shape (row_count, dimensions).
    dimensions : int

    Returns
    -------
    ndarray of shape (document_count, dimensions), dtype float32
    """
    out = np.empty((len(batch), dimensions), np.float32)

    def encode_range(range_start: int, range_stop: int) -> None:
        for start in range(range_start, range_stop, _BLOCK_SIZE):
            stop = min(start + _BLOCK_SIZE, range_stop)
            rows = compute_tfidf_rows(
                batch.stream, word_columns, weights, sublinear_tf, start, stop, title_weight
            )
            out[start:stop] = project(rows)
            normalize_rows(out[start:stop])

    map_blocks(encode_range, len(batch), batch.jobs)
    return out


@kernel
def _fill_tfidf_rows(
    document_starts: np.ndarray,
    tokens: np.ndarray,
    title_lengths: np.ndarray,
    title_weight: int,
    word_columns: np.ndarray,
    weights: np.ndarray,
    sublinear_tf: bool,
    counts: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    end = 0
    for row in range(len(document_starts) - 1):
        body_start = document_starts[row] + title_lengths[row]
        for position in range(document_starts[row], document_starts[row + 1]):
            column = word_columns[tokens[position]]
            if column >= 0:
                columns[end] = column
                end += counts[column] == 0
                counts[column] += title_weight if position < body_start else 1
        squared_norm = 0.0
        for entry in range(starts[row], end):
            tf = np.float64(counts[columns[entry]])
            counts[columns[entry]] = 0
            if sublinear_tf and tf > 1:
                tf = _compute_sublinear_tf(tf)
            values[entry] = tf * weights[columns[entry]]
            squared_norm += np.float64(values[entry]) ** 2
        scale = 1 / np.sqrt(squared_norm)
        for entry in range(starts[row], end):
            values[entry] *= scale
        starts[row + 1] = end
