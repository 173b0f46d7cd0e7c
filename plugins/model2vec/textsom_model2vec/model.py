"""Selection and loading of Model2Vec models."""

import logging
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

lazy from model2vec import StaticModel

from textsom.errors import PluginError

log = logging.getLogger("textsom.model2vec")

ENGLISH_MODEL = "minishlab/potion-base-32M"
MULTILINGUAL_MODEL = "minishlab/potion-multilingual-128M"
MODEL_VARIABLE = "TEXTSOM_MODEL2VEC_MODEL"
"""The environment variable that replaces the default model of every language."""


def select_default_model(languages: Sequence[str]) -> str:
    """Return the name of the model for texts in `languages`."""
    model = ENGLISH_MODEL if list(languages) == ["en"] else MULTILINGUAL_MODEL
    return os.environ.get(MODEL_VARIABLE) or model


def resolve_model_name(name: str) -> str:
    """Return the absolute path if `name` is a directory, or else `name`."""
    directory = Path(name).expanduser()
    return str(directory.resolve()) if directory.is_dir() else name


def load_model(name: str) -> StaticModel:
    """Load a model from a directory or the local cache, or else download it from Hugging Face."""
    return _load_resolved_model(resolve_model_name(name))


@lru_cache(maxsize=2)
def _load_resolved_model(name: str) -> StaticModel:
    log.info("Loading the model %s", name)
    try:
        return StaticModel.from_pretrained(name, force_download=False)
    except Exception as error:  # the hub client, safetensors and tokenizers share no base class
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise PluginError(
            f"The model {name!r} is not a readable Model2Vec directory, is not cached, and cannot "
            f"be downloaded: {reason}"
        ) from error
