"""The default encoder: latent semantic indexing (LSI)."""

from collections.abc import Mapping

import numpy as np

from textsom.encoders.information_gain import compute_information_gain
from textsom.encoders.svd import compute_term_vectors
from textsom.encoders.validation import check_integer, check_number
from textsom.encoders.weighting import (
    Vocabulary,
    compute_tfidf_rows,
    encode_documents,
    is_sublinear_tf,
    truncate_sample,
)
lazy from textsom.text.stream import TextBatch


class LsiEncoder:
    """Projects tf-idf vectors onto their leading singular vectors.

    It differs from standard LSI in adding a term's information gain to its idf
    (`textsom.encoders.information_gain`), and in discounting a term's co-occurrence with itself
    (`textsom.encoders.svd`).

    Parameters
    ----------
    dimensions : int, default 128
        The maximum number of singular vectors.
    terms : int, default 32768
        The vocabulary size. A document without any of these terms adds one of its own.
    tf : {"log", "relative"}, default "log"
        The term frequency: ``1 + ln(count)``, or the count divided by the document's maximum.
    title_weight : int, default 3
        The count that one occurrence in the title contributes.
    gain_weight, weight_exponent : float, default 10 and 1.5
        A term's weight is ``(idf + gain_weight * gain) ** weight_exponent``, so 0 and 1 give plain
        idf. benchmarks/term_weights.py selects the defaults.
    """

    encodes_queries = True
    semantic = False
    sample_size = 100_000

    def __init__(
        self,
        dimensions: int = 128,
        terms: int = 32_768,
        tf: str = "log",
        title_weight: int = 3,
        gain_weight: float = 10,
        weight_exponent: float = 1.5,
    ) -> None:
        self.dimensions = check_integer("encoder's dimensions", dimensions, 2048)
        self.terms = check_integer("encoder's terms", terms, 1_000_000)
        self.sublinear_tf = is_sublinear_tf(tf)
        self.title_weight = check_integer("encoder's title_weight", title_weight, 100)
        self.gain_weight = check_number("encoder's gain_weight", gain_weight, 100)
        self.weight_exponent = check_number("encoder's weight_exponent", weight_exponent, 4)

    def fit(self, sample: TextBatch) -> None:
        stream = truncate_sample(sample.stream)
        self.vocabulary = Vocabulary.from_stream(stream, self.terms)
        weights, vectors = self.vocabulary.compute_idf(), np.zeros((0, 1), np.float32)
        if len(weights):
            columns = self.vocabulary.find_word_columns(stream)
            rows = compute_tfidf_rows(stream, columns, weights, self.sublinear_tf)
            gains = compute_information_gain(rows, self.vocabulary.document_frequencies)
            weights = (weights + self.gain_weight * gains) ** self.weight_exponent
            rows = compute_tfidf_rows(
                stream, columns, weights, self.sublinear_tf, title_weight=self.title_weight
            )
            vectors = compute_term_vectors(
                rows, self.vocabulary.hashes, self.dimensions, sample.jobs
            )
        # Quantize to int8 with one scale per term: a quarter of float32's size and memory traffic.
        scales = np.maximum(np.abs(vectors).max(axis=1) / 127, np.float32(1e-12))
        self.codes = np.rint(vectors / scales[:, None]).astype(np.int8)
        self.weights = weights * scales

    def transform(self, batch: TextBatch) -> np.ndarray:
        return encode_documents(
            batch,
            self.vocabulary.find_word_columns(batch.stream),
            self.weights,
            self.sublinear_tf,
            lambda rows: rows.multiply(self.codes),
            self.codes.shape[1],
            self.title_weight,
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return self.vocabulary.to_arrays() | {"codes": self.codes, "weights": self.weights}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.vocabulary = Vocabulary.from_arrays(arrays)
        self.codes, self.weights = arrays["codes"], arrays["weights"]
