"""The stored preprocessing configuration, so that `add` and `place` mask as the build did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from textsom.collection.pipeline_config import ComponentConfig
from textsom.preprocessors import DEFAULT_PREPROCESSORS
from textsom.storage.schema import Key
lazy from textsom.preprocessors.chain import PreprocessorChain


@dataclass(frozen=True)
class PreprocessingConfig:
    """What decides a collection's content. The default instance leaves every text unchanged.

    Attributes
    ----------
    components : tuple of ComponentConfig
        The preprocessors, in order of application.
    map_text_columns : tuple of str
        The only text and title columns that are content. If empty, all of them are.
    state_file : str or None
        The array file of the preprocessors' fitted state.
    """

    components: Annotated[tuple[ComponentConfig, ...], Key("components")] = ()
    map_text_columns: Annotated[tuple[str, ...], Key("map_text", omit_default=True)] = ()
    state_file: Annotated[str | None, Key("state", omit_default=True)] = None

    @classmethod
    def from_options(
        cls, names: str | Sequence[str] | None = None, settings: Mapping[str, Any] | None = None
    ) -> PreprocessingConfig:
        """Validate the preprocessors' `names` and those of `settings` that start with one of them.

        None, or the name "default", stands for the built-in preprocessors.
        """
        listed = ["default"] if names is None else [names] if isinstance(names, str) else names
        expanded = [
            n for name in listed for n in (DEFAULT_PREPROCESSORS if name == "default" else [name])
        ]
        grouped: dict[str, dict[str, Any]] = {name: {} for name in expanded}
        for qualified_key, value in (settings or {}).items():
            name, _, key = qualified_key.partition(".")
            if name in grouped:
                grouped[name][key] = value
        return cls(
            tuple(ComponentConfig.from_settings("preprocessor", *g) for g in grouped.items())
        )

    @property
    def names(self) -> list[str]:
        return [component.name for component in self.components]

    def create_chain(self, language: str) -> PreprocessorChain:
        """Instantiate the preprocessors, without their fitted state."""
        return PreprocessorChain(
            {c.name: c.create("preprocessor", language=language) for c in self.components}
        )
