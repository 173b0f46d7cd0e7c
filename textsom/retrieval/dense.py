"""Dense retrieval: exact cosine search over the vectors of a semantic encoder."""

from collections.abc import Sequence

import numpy as np

from textsom.errors import PluginError
from textsom.index.index import Index
from textsom.kernels.compilation import kernel
from textsom.protocols import Corpus

_DENSE_DEPTH = 100
"""The rank at which the dense score reaches 0."""


def is_semantic(corpus: Corpus) -> bool:
    return bool(getattr(corpus.encoder, "semantic", False))


def encode_texts(
    corpus: Corpus, texts: Sequence[str], titles: Sequence[str] | None = None
) -> np.ndarray | None:
    """Encode `texts` as queries or, if `titles` is given, as documents.

    Returns an array of shape (text_count, dimensions), or None if there are no texts or the encoder
    cannot encode raw text.
    """
    encoder = corpus.encoder
    if encoder is None or not (encoder.encodes_queries and texts):
        return None
    transform = encoder.transform
    if titles is None:
        transform = getattr(encoder, "transform_queries", transform)
    vectors = np.require(
        transform(corpus.analyzer.create_batch(texts, titles)), np.float32, ["C", "W"]
    )
    expected_shape = (len(texts), corpus.index.get_vectors([]).shape[1])
    if vectors.shape != expected_shape or not np.isfinite(vectors).all():
        raise PluginError(
            f"The encoder {type(encoder).__name__} returned shape {vectors.shape}; expected shape "
            f"{expected_shape} with only finite values. Test it with textsom.testing.check_encoder."
        )
    return vectors


def compute_cosines(index: Index, vector: np.ndarray) -> np.ndarray:
    """Return the cosine of `vector` with each document's vector; 0 if either is zero."""
    cosines = np.empty(index.size, np.float32)
    for segment, offset in zip(index.segments, index.offsets, strict=False):
        _fill_cosines(segment.vectors, vector, cosines[offset:])
    return cosines


def compute_dense_scores(index: Index, vector: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Return each document's cosine with `vector`, min-max normalised over the `allowed` documents.

    The nearest scores 1. The one at rank `_DENSE_DEPTH`, or the median if that ranks higher, scores
    0. Normalisation makes the scores independent of each model's range of cosines.
    """
    cosines = compute_cosines(index, vector)
    allowed_cosines = cosines[allowed]
    if not len(allowed_cosines):
        return np.zeros_like(cosines)
    depth = min(_DENSE_DEPTH, len(allowed_cosines) // 2)
    cutoff = np.partition(allowed_cosines, -depth - 1)[-depth - 1] if depth else 0
    floor = max(cutoff, np.float32(0))
    return (cosines - floor).clip(0) / max(allowed_cosines.max() - floor, np.float32(1e-6))


@kernel
def _fill_cosines(vectors: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(vectors)):
        out[row] = compute_cosine(vectors[row], vector)


@kernel(fastmath={"reassoc"})
def compute_cosine(row: np.ndarray, vector: np.ndarray) -> np.float32:
    """Compute one cosine. BLAS is avoided because its rounding depends on the segment size."""
    product = row_squares = vector_squares = np.float32(0)
    for column in range(len(vector)):
        product += row[column] * vector[column]
        row_squares += row[column] * row[column]
        vector_squares += vector[column] * vector[column]
    return product / np.sqrt(row_squares * vector_squares) if product else np.float32(0)
