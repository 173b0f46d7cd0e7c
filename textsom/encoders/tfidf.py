"""The tf-idf encoder: one dimension per frequent term."""

from collections.abc import Mapping

import numpy as np

from textsom.encoders.sparse_rows import SparseRows
from textsom.encoders.validation import check_integer
from textsom.encoders.weighting import (
    Vocabulary,
    encode_documents,
    is_sublinear_tf,
    truncate_sample,
)
lazy from textsom.text.stream import TextBatch

_MAX_VOCABULARY_SIZE = 100_000
_RARE_TERM_WEIGHT = 1e-4


class TfidfEncoder:
    """Encodes documents as tf-idf vectors over the most frequent terms.

    All other terms share one last dimension with a negligible weight, so that documents with only
    rare terms get the same nonzero vector.

    Parameters
    ----------
    terms : int, default 1023
        The number of terms that have their own dimension.
    tf : {"log", "relative"}, default "log"
        The term frequency: ``1 + ln(count)``, or the count divided by the document's maximum.
    """

    encodes_queries = True
    semantic = False
    sample_size = 100_000

    def __init__(self, terms: int = 1023, tf: str = "log") -> None:
        self.terms = check_integer("encoder's terms", terms, 16_383)
        self.sublinear_tf = is_sublinear_tf(tf)

    def fit(self, sample: TextBatch) -> None:
        self.restore(
            Vocabulary.from_stream(truncate_sample(sample.stream), _MAX_VOCABULARY_SIZE).to_arrays()
        )

    def transform(self, batch: TextBatch) -> np.ndarray:
        def project_rows(rows: SparseRows) -> np.ndarray:
            out = np.zeros((rows.row_count, self.dimensions), np.float32)
            np.add.at(
                out, (rows.expand_row_indices(), self.column_dimensions[rows.columns]), rows.values
            )
            return out

        columns = self.vocabulary.find_word_columns(batch.stream)
        return encode_documents(
            batch, columns, self.weights, self.sublinear_tf, project_rows, self.dimensions
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return self.vocabulary.to_arrays()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = Vocabulary.from_arrays(arrays)
        top_terms = np.argsort(-self.vocabulary.document_frequencies, kind="stable")[: self.terms]
        self.dimensions = len(top_terms) + 1
        self.column_dimensions = np.full(len(self.vocabulary), len(top_terms))
        self.column_dimensions[top_terms] = np.arange(len(top_terms))
        self.weights = self.vocabulary.compute_idf()
        self.weights[self.column_dimensions == len(top_terms)] = _RARE_TERM_WEIGHT
