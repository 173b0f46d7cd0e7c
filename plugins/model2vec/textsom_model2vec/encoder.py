"""The hybrid encoder: LSI vectors concatenated with static embeddings."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from textsom.encoders.sparse_rows import SparseRows, normalize_rows
from textsom.errors import InputError, PluginError, create_unknown_name_error
from textsom.kernels.string_arrays import StringArray
from textsom.protocols import Encoder
from textsom.registry import default_registry
from textsom.som.projections import limit_blas_threads
from textsom_model2vec.model import load_model, resolve_model_name, select_default_model
lazy from textsom.text.stream import TextBatch, TokenStream

log = logging.getLogger("textsom.model2vec")

_LEXICAL_ENCODERS = ("lsi", "answers")
_PROBE_TEXT = "The printer on the second floor is offline again."
_MIN_PROBE_SIMILARITY = 0.999


@dataclass(frozen=True)
class HybridParameters:
    """Constants of `HybridEncoder`.

    Attributes
    ----------
    max_static_dimensions : int
        The number of principal components of the embeddings. It equals LSI's default.
    half_weight_length : float
        The median number of content words at which both parts have equal weight. It was chosen
        after comparing the weights 0.5 and 0.8 on the corpora of benchmarks/topics.py.
    max_pca_sample_size, block_size : int
        The documents that the components are fitted to, and that are embedded at a time.
    max_characters : int
        The prefix of a text that is tokenized. The models read 512 tokens.
    """

    max_static_dimensions: int = 128
    half_weight_length: float = 20
    max_pca_sample_size: int = 20_000
    block_size: int = 4096
    max_characters: int = 4000


HYBRID = HybridParameters()


class HybridEncoder:
    """Concatenates a corpus's own LSI vectors with pretrained Model2Vec embeddings.

    The embeddings are centred and reduced by PCA. The cosine of two documents is a weighted mean
    of the two parts' cosines.

    Parameters
    ----------
    model : str, optional
        A Hugging Face model name or a directory. The default depends on `languages`.
    static_weight : float, optional
        The weight of the embeddings, from 0 to 1. By default it decreases with the median document
        length, because long documents give LSI enough co-occurrences.
    dimensions : int, optional
        The number of LSI dimensions. The default is that of `lexical_encoder`.
    lexical_encoder : {"lsi", "answers"}, default "lsi"
        The encoder of the LSI part. A study uses "answers", which marks negated words.
    language : str, default "en"
        The main language code.
    languages : sequence of str, optional
        All language codes of a mixed collection.
    """

    encodes_queries = True
    semantic = False  # static embeddings do not improve the default search on average
    sample_size = 100_000

    def __init__(
        self,
        model: str | None = None,
        static_weight: float | None = None,
        dimensions: int | None = None,
        lexical_encoder: str = "lsi",
        language: str = "en",
        languages: Sequence[str] = (),
    ) -> None:
        if static_weight is not None and not 0 < static_weight <= 1:
            raise InputError(f"static_weight={static_weight!r} must be above 0 and at most 1.")
        if lexical_encoder not in _LEXICAL_ENCODERS:
            raise create_unknown_name_error("lexical encoder", lexical_encoder, _LEXICAL_ENCODERS)
        self.model = str(model or select_default_model(languages or [language]))
        self.fallback_model = str(model or select_default_model([language]))
        self.requested_weight = static_weight
        settings = {} if dimensions is None else {"dimensions": dimensions}
        self.lexical_encoder: Encoder = default_registry().create(
            "encoder", lexical_encoder, settings, language=language, languages=languages
        )

    def fit(self, sample: TextBatch) -> None:
        self.model = resolve_model_name(self._select_available_model())
        self.probe = self._embed_texts([_PROBE_TEXT])[0]
        self.lexical_encoder.fit(sample)
        half_length, length = HYBRID.half_weight_length, np.median(_count_words(sample.stream))
        self.static_weight = self.requested_weight or float(half_length / (half_length + length))
        embeddings = self._embed_texts(sample.texts[: HYBRID.max_pca_sample_size])
        self.mean = embeddings.mean(axis=0)
        centered = embeddings - self.mean
        with limit_blas_threads():
            eigenvectors = np.linalg.eigh((centered.T @ centered).astype(np.float64))[1]
        self.components = eigenvectors[:, ::-1][:, : HYBRID.max_static_dimensions].astype("f4")

    def transform(self, batch: TextBatch) -> np.ndarray:
        self._verify_model()
        lexical_vectors = self.lexical_encoder.transform(batch)
        static_vectors = np.zeros((len(batch), self.components.shape[1]), np.float32)
        for start in range(0, len(batch), HYBRID.block_size):
            block = slice(start, start + HYBRID.block_size)
            static_vectors[block] = self._project(self._embed_texts(batch.texts[block]), batch.jobs)
        static_vectors[_count_words(batch.stream) == 0] = 0
        scales = np.sqrt([1 - self.static_weight, self.static_weight], dtype=np.float32)
        return normalize_rows(np.hstack([scales[0] * lexical_vectors, scales[1] * static_vectors]))

    def arrays(self) -> dict[str, np.ndarray]:
        lexical_arrays = self.lexical_encoder.arrays()
        return {
            **{f"lexical.{name}": array for name, array in lexical_arrays.items()},
            **StringArray.from_strings([self.model]).to_arrays("model"),
            "probe": self.probe,
            "mean": self.mean,
            "components": self.components,
            "static_weight": np.array([self.static_weight]),
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        names = [name for name in arrays if name.startswith("lexical.")]
        self.lexical_encoder.restore({n.removeprefix("lexical."): arrays[n] for n in names})
        self.model, self.probe = StringArray.from_arrays(arrays, "model")[0], arrays["probe"]
        self.mean, self.components = arrays["mean"], arrays["components"]
        self.static_weight = float(arrays["static_weight"][0])

    def _select_available_model(self) -> str:
        """Return `model`, or the main language's default if further languages need a download."""
        try:
            load_model(self.model)
        except PluginError as error:
            if self.fallback_model == self.model:
                raise
            load_model(self.fallback_model)
            log.warning("Using the model %r until the next refit. %s", self.fallback_model, error)
            return self.fallback_model
        return self.model

    def _embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        prefixes = [text[: HYBRID.max_characters] for text in texts]
        return np.asarray(load_model(self.model).encode(prefixes, normalize=True), np.float32)

    def _project(self, embeddings: np.ndarray, jobs: int | None) -> np.ndarray:
        """Project on the components with `SparseRows`, whose result is independent of the batch."""
        row_count, width = embeddings.shape
        # A text without any token of the model has a zero embedding, and keeps it.
        centered = embeddings - self.mean * embeddings.any(axis=1, keepdims=True)
        columns = np.tile(np.arange(width, dtype=np.int32), row_count)
        rows = SparseRows(width * np.arange(row_count + 1), columns, centered.ravel())
        return normalize_rows(rows.multiply(self.components, jobs))

    def _verify_model(self) -> None:
        probe = self._embed_texts([_PROBE_TEXT])[0]
        if probe.shape != self.probe.shape or probe @ self.probe < _MIN_PROBE_SIMILARITY:
            raise PluginError(
                f"The model {self.model!r} has changed since the collection was built, so its "
                "vectors cannot be compared with the stored ones. Restore that model, or "
                "run `textsom refit`."
            )


def _count_words(stream: TokenStream) -> np.ndarray:
    """Return each document's number of tokens that are not stop words."""
    return np.diff(np.append(0, np.cumsum(~stream.word_stops[stream.tokens]))[stream.starts])
