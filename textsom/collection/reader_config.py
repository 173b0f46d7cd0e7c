"""The stored settings for reading input rows, so that `add` reads them as the build did."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

lazy import polars as pl

from textsom.registry import default_registry
from textsom.storage.schema import Key
lazy from textsom.sources import inputs
lazy from textsom.sources.columns import Columns, find_columns, resolve_column
lazy from textsom.storage.output_files import protect_sources


@dataclass(frozen=True, kw_only=True)
class ReaderConfig:
    """The source component and the column roles of a collection's input.

    Attributes
    ----------
    text_columns : sequence of str
        The columns that are concatenated to form the text.
    title_column, id_column, vector_column : str or None
        The other column roles.
    source : str or None
        The name of the source component. None selects it by file extension.
    encoding : str or None
        The character encoding of text files.
    source_settings : mapping
        Constructor settings by source name.
    suffixes : sequence of str
        The file extensions that `source` applies to.
    source_root : str or None
        The directory that the ids of one-file documents are relative to.
    known_columns : sequence of str
        The columns seen so far; an input column that differs only in case is renamed to match.
        Always empty in a stored manifest, whose `column_types` lists the columns.
    is_resolved : bool
        Whether the roles are final. Until then, a role that is unset is inferred from the data.
    """

    text_columns: Annotated[Sequence[str], Key("text")] = ()
    title_column: Annotated[str | None, Key("title")] = None
    id_column: Annotated[str | None, Key("id")] = None
    vector_column: Annotated[str | None, Key("vectors")] = None
    source: Annotated[str | None, Key("source")] = None
    encoding: Annotated[str | None, Key("encoding")] = None
    source_settings: Annotated[Mapping[str, Any], Key("settings")] = field(default_factory=dict)
    suffixes: Annotated[Sequence[str], Key("suffixes")] = ()
    source_root: Annotated[str | None, Key("root")] = None
    known_columns: Annotated[Sequence[str], Key("known")] = ()
    is_resolved: Annotated[bool, Key("settled")] = False

    @property
    def columns(self) -> Columns:
        return Columns(tuple(self.text_columns), self.title_column, self.id_column)

    def expand_sources(self, sources: Any) -> list[inputs.Input]:
        """Expand paths, globs and tables into inputs that can be read independently."""
        registry = default_registry()
        factories = {
            name: partial(registry.create, "source", name, self.source_settings.get(name))
            for name in registry.list_names("source")
        }
        has_documents = self.source_root is not None and "text" in self.text_columns
        expanded = inputs.resolve_inputs(
            sources,
            source=self.source,
            encoding=self.encoding,
            components=factories,
            expects_documents=has_documents if self.is_resolved else None,
        )
        protect_sources(
            path
            for item in expanded
            if item.location
            for path in (item.location, *(item.files or ()))
        )
        return expanded

    def resolve_columns(self, frame: pl.DataFrame) -> ReaderConfig:
        """Return a resolved copy, with the roles matched to or inferred from `frame`'s columns."""
        if self.is_resolved:
            return self
        columns = find_columns(frame, self.text_columns or None, self.title_column, self.id_column)
        return replace(
            self,
            text_columns=columns.text,
            title_column=columns.title,
            id_column=columns.id,
            vector_column=self.vector_column and resolve_column(self.vector_column, frame.columns),
            known_columns=frame.columns,
            is_resolved=True,
        )


def split_settings(
    settings: Mapping[str, Any] | None, source: str | None
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Split `COMPONENT.KEY` settings into validated settings by source name, and all others.

    The component name "source" stands for `source`.
    """
    registry = default_registry()
    source_settings: dict[str, dict[str, Any]] = {}
    other_settings = {}
    for qualified_key, value in (settings or {}).items():
        name, _, key = qualified_key.partition(".")
        name = source if name == "source" and source else name
        if name not in registry.list_names("source"):
            other_settings[qualified_key] = value
        else:
            validated = registry.validate_settings("source", name, {key: value})
            json_values = json.loads(json.dumps(validated, default=str))
            source_settings.setdefault(name, {}).update(json_values)
    return source_settings, other_settings
