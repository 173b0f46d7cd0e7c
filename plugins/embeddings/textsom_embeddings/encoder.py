"""The embeddings encoder. PyTorch is imported on the first call that encodes text."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from textsom.errors import PluginError, create_unknown_name_error
from textsom.kernels.string_arrays import StringArray
lazy from textsom.text.stream import TextBatch
lazy from textsom_embeddings.model import Model, load_model

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRECISIONS = ("auto", "float32", "bfloat16", "float16")
_PROBE_TEXT = "The printer on the second floor is offline again."
_MIN_PROBE_SIMILARITY = 0.98
"""The minimum cosine between one model's probe embeddings across hardware and precisions."""


class EmbeddingsEncoder:
    """Encodes documents with a pretrained sentence-transformers model.

    Parameters
    ----------
    model : str, optional
        A Hugging Face model name or a directory. The default is a small model for `language`.
    prompt, query_prompt : str, optional
        Prefixes for documents and for queries. They override the model's own prompts.
    device : str, optional
        A PyTorch device, such as "cpu" or "cuda". The default is the best available one.
    precision : {"auto", "float32", "bfloat16", "float16"}, default "auto"
        "auto" is bfloat16 on a CPU with native support for it, and float32 otherwise.
    language : str, default "en"
        The collection's language code.
    """

    encodes_queries = True
    semantic = True
    sample_size = 1

    def __init__(
        self,
        model: str | None = None,
        prompt: str | None = None,
        query_prompt: str | None = None,
        device: str | None = None,
        precision: str = "auto",
        language: str = "en",
    ) -> None:
        if precision not in PRECISIONS:
            raise create_unknown_name_error("precision", precision, PRECISIONS)
        self.model = str(model or (ENGLISH_MODEL if language == "en" else MULTILINGUAL_MODEL))
        self.prompts = {"document": prompt, "query": query_prompt}
        self.device = device
        self.precision = precision
        self._verified = False
        self._default_prompts: dict[str, str] | None = None

    def fit(self, sample: TextBatch) -> None:
        """Record the model's absolute path, its prompts, and an identifying probe embedding."""
        directory = Path(self.model).expanduser()
        if directory.is_dir():
            self.model = str(directory.resolve())
        model = self._load_model()
        self._default_prompts = {role: model.get_default_prompt(role) for role in self.prompts}
        self.probe, self._verified = self._encode_probe(model), True

    def transform(self, batch: TextBatch) -> np.ndarray:
        return self._encode_batch(batch, "document")

    def transform_queries(self, batch: TextBatch) -> np.ndarray:
        return self._encode_batch(batch, "query")

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"probe": self.probe, **StringArray.from_strings([self.model]).to_arrays("model")}
        if self._default_prompts is not None:
            arrays |= StringArray.from_strings(self._default_prompts.values()).to_arrays("prompts")
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.model, self.probe = StringArray.from_arrays(arrays, "model")[0], arrays["probe"]
        self._default_prompts = None
        if "prompts.data" in arrays:
            prompts = StringArray.from_arrays(arrays, "prompts")
            self._default_prompts = dict(zip(self.prompts, prompts, strict=True))

    def _encode_batch(self, batch: TextBatch, role: str) -> np.ndarray:
        vectors = np.zeros((len(batch), len(self.probe)), np.float32)
        # Texts without content words, such as "...", keep zero vectors and are not mapped.
        stream = batch.stream
        content_offsets = np.concatenate([[0], np.cumsum(~stream.word_stops[stream.tokens])])
        rows = np.flatnonzero(np.diff(content_offsets[stream.starts]))
        if len(rows):
            vectors[rows] = self._encode_texts([batch.texts[row] for row in rows], role, batch.jobs)
        return vectors

    def _encode_texts(self, texts: list[str], role: str, jobs: int | None) -> np.ndarray:
        model, prompt = self._load_verified_model(), self.prompts[role]
        if self._default_prompts is None:
            # Release 0.1.0 stored no prompts. Match its vectors: truncated, on the default route.
            prompt = model.get_configured_prompt([role]) if prompt is None else prompt
            return model.encode(texts, prompt, jobs)
        prompt = self._default_prompts[role] if prompt is None else prompt
        return model.encode_pooled(texts, prompt, jobs, task=role)

    def _encode_probe(self, model: Model) -> np.ndarray:
        task = None if self._default_prompts is None else "document"
        return model.encode([_PROBE_TEXT], "", task=task)[0]

    def _load_model(self) -> Model:
        return load_model(self.model, self.device, self.precision)

    def _load_verified_model(self) -> Model:
        model = self._load_model()
        if not self._verified:
            probe = self._encode_probe(model)
            if probe.shape != self.probe.shape or probe @ self.probe < _MIN_PROBE_SIMILARITY:
                raise PluginError(
                    f"The model {self.model!r} has changed since the collection was built, so its "
                    "vectors cannot be compared with the stored ones. Restore that model, or "
                    "run `textsom refit`."
                )
            self._verified = True
        return model
