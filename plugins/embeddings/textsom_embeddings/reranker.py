"""The cross-encoder reranker. PyTorch is imported on the first call that scores texts."""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
lazy import torch
lazy from sentence_transformers import CrossEncoder

from textsom.errors import InputError
lazy from textsom_embeddings.model import load_network

ENGLISH_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
_MAX_CHARACTERS = 20_000
"""Longer texts exceed the token limit of such models, so their rest is not tokenized."""
_BATCH_SIZE = 4
"""The library sorts pairs by length, so small batches need little padding."""
_model_lock = threading.Lock()


class CrossEncoderReranker:
    """Scores each pair of query and text with a pretrained cross-encoder.

    Parameters
    ----------
    model : str, optional
        A Hugging Face model name or a directory. The default is a small model for `language`.
    depth : int, default 20
        The number of hits to rerank.
    weight : float, default 0.5
        The model's share of the final order. The default is an even split, and is not tuned.
    device : str, optional
        A PyTorch device, such as "cpu" or "cuda". The default is the best available one.
    language : str, default "en"
        The collection's language code.
    """

    def __init__(
        self,
        model: str | None = None,
        depth: int = 20,
        weight: float = 0.5,
        device: str | None = None,
        language: str = "en",
    ) -> None:
        self.model = str(model or (ENGLISH_MODEL if language == "en" else MULTILINGUAL_MODEL))
        self.depth, self.weight, self.device = depth, weight, device

    def score(self, query: str, texts: Sequence[str]) -> np.ndarray:
        pairs = [(query[:_MAX_CHARACTERS], text[:_MAX_CHARACTERS]) for text in texts]
        with _model_lock:  # a Hugging Face tokenizer is not thread-safe
            return _load_cross_encoder(self.model, self.device).predict(
                pairs,
                batch_size=_BATCH_SIZE,
                show_progress_bar=False,
                activation_fn=torch.nn.Identity(),
            )


@lru_cache(maxsize=2)
def _load_cross_encoder(name: str, device: str | None) -> CrossEncoder:
    network = load_network(CrossEncoder, name, device, "reranker")
    if network.num_labels != 1:
        raise InputError(f"The model {name!r} has {network.num_labels} labels; a reranker has one.")
    return network
