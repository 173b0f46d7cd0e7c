"""The encoder for precomputed document vectors."""

from collections.abc import Mapping

import numpy as np

from textsom.encoders.sparse_rows import normalize_rows
from textsom.errors import InputError
lazy from textsom.text.stream import TextBatch


class VectorsEncoder:
    """L2-normalizes precomputed vectors, so that the map compares them by cosine similarity."""

    encodes_queries = False
    semantic = True
    sample_size = 1

    def fit(self, sample: TextBatch) -> None:
        self.dimensions = _copy_and_validate_vectors(sample).shape[1]

    def transform(self, batch: TextBatch) -> np.ndarray:
        vectors = _copy_and_validate_vectors(batch)
        if vectors.shape[1] != self.dimensions:
            raise InputError(
                f"The vectors have {vectors.shape[1]} dimensions; the collection's have "
                f"{self.dimensions}. Compute them with the same model, or build a new collection."
            )
        return normalize_rows(vectors)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"dimensions": np.array([self.dimensions])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.dimensions = int(arrays["dimensions"][0])


def _copy_and_validate_vectors(batch: TextBatch) -> np.ndarray:
    """Return `batch.vectors` as a new, finite float32 matrix with one row per document."""
    if batch.vectors is None:
        raise InputError(
            "The 'vectors' encoder requires one vector per document, but vectors is not set. "
            "Pass vectors with the documents, or choose another encoder."
        )
    try:
        with np.errstate(over="ignore"):
            vectors = np.array(batch.vectors, np.float32, order="C")
    except TypeError, ValueError:
        raise InputError("The vectors must be numeric rows of equal length.") from None
    if vectors.ndim != 2 or len(vectors) != len(batch) or not vectors.shape[1]:
        raise InputError(
            f"The vectors have shape {vectors.shape} for {len(batch):,} documents. "
            "Pass a 2-D array with one row per document."
        )
    invalid_rows = np.flatnonzero(~np.isfinite(vectors).all(axis=1))
    if len(invalid_rows):
        text = batch.titles[invalid_rows[0]] or batch.bodies[invalid_rows[0]]
        raise InputError(
            f"The vector of the document that starts {text[:40]!r} contains NaN or infinity. "
            "Recompute it, or pass a zero vector to exclude the document from the map."
        )
    return vectors
