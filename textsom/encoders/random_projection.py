"""Sparse random projection of tf-idf, as in WEBSOM."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from textsom.encoders.sparse_rows import SparseRows
from textsom.encoders.validation import check_integer
from textsom.encoders.weighting import (
    Vocabulary,
    encode_documents,
    is_sublinear_tf,
    truncate_sample,
)
from textsom.kernels.compilation import kernel
lazy from textsom.text.stream import TextBatch


class ProjectionParameters(NamedTuple):
    """Parameters of `RandomProjectionEncoder`. The values were set by hand.

    Stored collections are encoded with them, so changing one changes the vectors of added rows.
    """

    max_terms: int = 100_000
    nonzeros_per_term: int = 5
    rare_term_proportion: float = 0.001
    """The relative document frequency at which a term's idf is halved."""


_PARAMETERS = ProjectionParameters()


class RandomProjectionEncoder:
    """Adds each term's tf-idf weight, with random signs, to dimensions that its hash selects.

    Only document frequencies are fitted. Rare terms are down-weighted: they link few documents and
    add noise to all others. An out-of-vocabulary term has the weight of the rarest fitted term.

    Parameters
    ----------
    dimensions : int, default 512
    tf : {"log", "relative"}, default "log"
        The term frequency: ``1 + ln(count)``, or the count divided by the document's maximum.
    """

    encodes_queries = True
    semantic = False
    sample_size = 100_000

    def __init__(self, dimensions: int = 512, tf: str = "log") -> None:
        self.dimensions = check_integer("encoder's dimensions", dimensions, 16_384)
        self.sublinear_tf = is_sublinear_tf(tf)

    def fit(self, sample: TextBatch) -> None:
        self.restore(
            Vocabulary.from_stream(
                truncate_sample(sample.stream), _PARAMETERS.max_terms
            ).to_arrays()
        )

    def transform(self, batch: TextBatch) -> np.ndarray:
        hashes = batch.stream.terms.compute_hashes()

        def project_rows(rows: SparseRows) -> np.ndarray:
            out = np.zeros((rows.row_count, self.dimensions), np.float32)
            _project_rows(*rows, hashes, _PARAMETERS.nonzeros_per_term, out)
            return out

        weights = self.weights[self.vocabulary.find_columns(hashes)]
        columns = batch.stream.mask_stop_words()
        return encode_documents(
            batch, columns, weights, self.sublinear_tf, project_rows, self.dimensions
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return self.vocabulary.to_arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = Vocabulary.from_arrays(arrays)
        frequencies = self.vocabulary.document_frequencies
        rare_frequency = _PARAMETERS.rare_term_proportion * self.vocabulary.document_count
        weights = self.vocabulary.compute_idf() * frequencies / (frequencies + rare_frequency)
        unknown_weight = weights[frequencies.argmin()] if len(frequencies) else 1
        # Out-of-vocabulary terms have column -1, which indexes the appended weight.
        self.weights = np.append(weights, unknown_weight).astype(np.float32)


@kernel
def _project_rows(
    starts: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    hashes: np.ndarray,
    nonzeros_per_term: int,
    out: np.ndarray,
) -> None:
    """Draw dimensions and signs from the high bits of an LCG that is seeded by the term hash."""
    width = np.uint64(out.shape[1])
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            state = hashes[terms[entry]]
            for _ in range(nonzeros_per_term):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                axis = ((state >> np.uint64(32)) * width) >> np.uint64(32)
                out[row, axis] += values[entry] if state & np.uint64(1 << 31) else -values[entry]
