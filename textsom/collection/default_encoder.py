"""Selection of the encoder when the user names none."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from textsom.registry import default_registry

BUILTIN_ENCODER_VARIABLE = "TEXTSOM_BUILTIN_ENCODER"
"""If this environment variable is 1, no plugin changes the default encoder."""


def select_default_encoder(
    languages: Sequence[str], settings: Mapping[str, Any] | None = None, fallback: str = "lsi"
) -> str:
    """Return the encoder that `settings` name, or else a plugin's choice, or else `fallback`.

    Parameters
    ----------
    languages : sequence of str
        The language codes, the main one first.
    settings : mapping, optional
        Values by `COMPONENT.KEY`. ``lsi.dimensions`` selects `lsi` whatever is installed.
    fallback : str, default "lsi"

    Returns
    -------
    str
    """
    registry = default_registry()
    items = [(*key.partition(".")[::2], value) for key, value in (settings or {}).items()]
    components = {component for component, _, _ in items}
    if fallback in components or os.environ.get(BUILTIN_ENCODER_VARIABLE) == "1":
        return fallback
    encoder_names = {"encoder", *registry.list_names("encoder")}
    encoder_settings = {key: value for component, key, value in items if component in encoder_names}
    return registry.select_default_encoder(languages, encoder_settings) or fallback
