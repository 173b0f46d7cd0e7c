"""An encoder for textsom that joins LSI with pretrained static embeddings."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from textsom import hookimpl
from textsom.errors import PluginError
lazy from textsom_model2vec.model import load_model, select_default_model

log = logging.getLogger("textsom.model2vec")


@hookimpl
def textsom_encoders() -> dict[str, str]:
    return {"hybrid": "textsom_model2vec.encoder:HybridEncoder"}


@hookimpl
def textsom_default_encoder(languages: Sequence[str], settings: Mapping[str, Any]) -> str | None:
    """Select `hybrid`, unless its default model is needed and is unavailable."""
    if "model" not in settings:
        try:
            load_model(select_default_model(languages))
        except PluginError as error:
            log.warning("Using LSI instead of the encoder 'hybrid'. %s", error)
            return None
    return "hybrid"
