"""Batch-invariant inference with a sentence-transformers model.

Matrix routines round differently for each shape and thread count. On a CPU, a text is therefore
always encoded by one thread, without padding, in a batch whose size depends only on its length.
"""

import logging
import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from transformers.utils.logging import disable_progress_bar

from textsom.errors import InputError
from textsom.kernels.threads import thread_map
from textsom.progress import ProgressTask, display_task, log_progress

log = logging.getLogger("textsom.embeddings")

TOKENS_PER_BATCH = 256
_LENGTH_BATCH_SIZE = 256
_MAX_CHARACTERS_PER_TOKEN = 20
"""A text with more characters per token of the limit is assumed to exceed the limit."""
_MIN_CHUNK_CHARACTERS = 16
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}
"""E5 is trained with these prefixes, which its model card gives and its configuration does not."""
_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}
"""The names that `encode_query` and `encode_document` of sentence-transformers look up."""
_LOAD_ERRORS = (OSError, ValueError, RuntimeError, TypeError)
"""An incomplete download raises `TypeError`: the library reads a missing file as no settings."""


class Model:
    """A loaded sentence-transformers model. See `EmbeddingsEncoder` for the parameters."""

    def __init__(self, name: str, device: str | None, precision: str) -> None:
        self.name = name
        self.network = load_network(SentenceTransformer, name, device, "encoder").eval()
        self.on_cpu = self.network.device.type == "cpu"
        if precision == "auto":
            precision = "bfloat16" if self.on_cpu and _has_fast_bfloat16() else "float32"
        self.network.to(getattr(torch, precision))
        self._tokenizer_lock = threading.Lock()
        self._max_tokens = int(min(self.network.max_seq_length or 512, 10**5))

    def get_default_prompt(self, role: str) -> str:
        """Return the prompt that the model was trained with for `role`, "query" or "document"."""
        if prompt := self.get_configured_prompt(_PROMPT_NAMES[role]):
            return prompt
        return _E5_PROMPTS[role] if _E5_NAME.fullmatch(Path(self.name).name) else ""

    def get_configured_prompt(self, names: Sequence[str]) -> str:
        """Return the model's first non-empty prompt among `names` and its default prompt."""
        prompts = map(self.network.prompts.get, [*names, self.network.default_prompt_name or ""])
        return next(filter(None, prompts), "")

    def encode_pooled(
        self, texts: Sequence[str], prompt: str, jobs: int | None = 1, task: str | None = None
    ) -> np.ndarray:
        """Embed texts of any length, with the parameters and the result of `encode`.

        A text beyond the model's token limit gets the mean of its chunks' embeddings, weighted by
        their token counts.
        """
        rows, chunks, lengths = zip(*self._split_chunks(texts, prompt, task), strict=True)
        vectors = self.encode(chunks, prompt, jobs, task) * np.array(lengths, np.float32)[:, None]
        return _normalize_rows(np.add.reduceat(vectors, np.unique(rows, return_index=True)[1]))

    def encode(
        self, texts: Sequence[str], prompt: str, jobs: int | None = 1, task: str | None = None
    ) -> np.ndarray:
        """Embed texts up to the model's token limit, computing each distinct text once.

        Parameters
        ----------
        texts : sequence of str
            At least one text.
        prompt : str
            A prefix for every text.
        jobs : int or None, default 1
            The number of CPU threads. It does not affect the result.
        task : {"query", "document"}, optional
            Selects the route of a model that has a `Router` module.

        Returns
        -------
        ndarray of shape (text_count, dimensions), dtype float32
            L2-normalized embeddings.
        """
        max_length = self._max_tokens * _MAX_CHARACTERS_PER_TOKEN
        truncated = [unicodedata.normalize("NFC", text.strip()[:max_length]) for text in texts]
        text_ids = {text: text_id for text_id, text in enumerate(dict.fromkeys(truncated))}
        if self.on_cpu:
            vectors = self._encode_on_cpu(list(text_ids), prompt, jobs, task)
        else:
            vectors = self.network.encode(
                list(text_ids), prompt=prompt, show_progress_bar=False, task=task
            )
        return _normalize_rows(vectors)[[text_ids[text] for text in truncated]]

    def _split_chunks(
        self, texts: Sequence[str], prompt: str, task: str | None
    ) -> list[tuple[int, str, int]]:
        """Halve texts until no chunk is truncated; return sorted (row, chunk, token count)."""
        [limit] = self._count_tokens(["a " * self._max_tokens], prompt, task)
        max_length = self._max_tokens * _MAX_CHARACTERS_PER_TOKEN
        chunks = []
        pending = [(row, unicodedata.normalize("NFC", t.strip())) for row, t in enumerate(texts)]
        while pending:
            oversized = [item for item in pending if len(item[1]) > max_length]
            candidates = [item for item in pending if len(item[1]) <= max_length]
            lengths = self._count_tokens([text for _, text in candidates], prompt, task)
            for (row, text), length in zip(candidates, lengths, strict=True):
                # A static model has no limit, and no attention mask to count tokens in.
                if 1 < limit <= length and len(text) > _MIN_CHUNK_CHARACTERS:
                    oversized.append((row, text))
                else:
                    chunks.append((row, text, max(length, 1)))
            pending = [(row, half) for row, text in oversized for half in _halve_text(text)]
        return sorted(chunks)

    def _encode_on_cpu(
        self, texts: list[str], prompt: str, jobs: int | None, task: str | None
    ) -> np.ndarray:
        batches = list(self._iter_batches(texts, prompt, task))

        progress = ProgressTask(f"Embedding {len(texts):,} texts", len(batches))

        def encode_batch(index: int) -> np.ndarray:
            rows, size = batches[index]
            progress.completed = index
            if index % 500 == 499:
                log_progress(f"{progress.description}: {100 * index // len(batches)}%")
            batch_texts = [texts[row] for row in rows] + [texts[rows[0]]] * (size - len(rows))
            torch.set_num_threads(1)
            with torch.inference_mode():
                output = self.network(self._tokenize(batch_texts, prompt, task), task=task)
            return output["sentence_embedding"][: len(rows)].float().numpy()

        threads = torch.get_num_threads()
        try:
            with display_task(progress):
                vectors = np.concatenate(thread_map(encode_batch, range(len(batches)), jobs))
        finally:
            torch.set_num_threads(threads)
        return vectors[np.argsort([row for rows, _ in batches for row in rows])]

    def _iter_batches(
        self, texts: list[str], prompt: str, task: str | None
    ) -> Iterator[tuple[list[int], int]]:
        """Yield rows of equal token count, with the size to which their batch must be filled."""
        by_length = defaultdict(list)
        for row, length in enumerate(self._count_tokens(texts, prompt, task)):
            by_length[length].append(row)
        for length, rows in by_length.items():
            size = max(1, TOKENS_PER_BATCH // max(length, 1))
            for start in range(0, len(rows), size):
                yield rows[start : start + size], size

    def _count_tokens(self, texts: list[str], prompt: str, task: str | None) -> list[int]:
        """Count each text's tokens after truncation; 1 if the model has no attention mask."""
        lengths: list[int] = []
        for start in range(0, len(texts), _LENGTH_BATCH_SIZE):
            batch = texts[start : start + _LENGTH_BATCH_SIZE]
            mask = self._tokenize(batch, prompt, task).get("attention_mask")
            lengths += [1] * len(batch) if mask is None else mask.sum(1).tolist()
        return lengths

    def _tokenize(self, texts: list[str], prompt: str, task: str | None) -> dict:
        with self._tokenizer_lock:
            return self.network.preprocess(texts, prompt=prompt or None, task=task)


@lru_cache(maxsize=2)
def load_model(name: str, device: str | None, precision: str) -> Model:
    """Return the cached model, which all collections in the process share."""
    log.info("Loading the model %s", name)
    return Model(name, device, precision)


def _halve_text(text: str) -> tuple[str, str]:
    """Split a stripped text near its middle: at a paragraph, a sentence or a word, if possible."""
    middle = len(text) // 2
    for separator in ("\n\n", ". ", "\n", " "):
        if (index := text.find(separator, middle, middle + len(text) // 6)) >= 0:
            middle = index + 1
            break
    return text[:middle].strip(), text[middle:].strip()


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def load_network[T](load: Callable[..., T], name: str, device: str | None, kind: str) -> T:
    """Load a model with the class `load`. Errors name the settings of the component `kind`."""
    disable_progress_bar()
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {device!r} cannot be used: {_format_first_line(error)}. "
            f"Set {kind}.device to cpu."
        ) from error
    try:
        # Try the local cache first, to avoid network latency and unexpected model revisions.
        try:
            return load(name, device=device, local_files_only=True)
        except _LOAD_ERRORS:
            if Path(name).is_absolute():
                raise
            log.info("Downloading the model %s from Hugging Face, once", name)
            return load(name, device=device)
    except _LOAD_ERRORS as error:
        raise InputError(
            f"The model {name!r} cannot be loaded: {_format_first_line(error)}. Set {kind}.model "
            "to a name on huggingface.co, or to the directory of a sentence-transformers model."
        ) from error


def _format_first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _has_fast_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
