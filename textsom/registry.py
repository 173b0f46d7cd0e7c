"""Plugin discovery, and construction of components from their names and settings."""

import inspect
import logging
import os
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from traceback import walk_tb
from typing import Any, get_type_hints

import pluggy
lazy from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from textsom import hookspecs
from textsom.errors import (
    InputError,
    PluginError,
    TextsomError,
    create_unknown_name_error,
    format_names,
)
from textsom.sources import REPLACEABLE_SOURCES

log = logging.getLogger(__name__)

CORE_PLUGIN = "textsom"
COMPONENT_KINDS = (
    "source",
    "preprocessor",
    "tokenizer",
    "stemmer",
    "encoder",
    "labeler",
    "expander",
    "reranker",
    "command",
)
_REQUIRED_MEMBERS = {
    "source": ("accepts", "read"),
    "preprocessor": ("fit", "transform", "arrays", "restore"),
    "tokenizer": ("context_free", "tokenize"),
    "stemmer": ("stem",),
    "encoder": ("fit", "transform", "arrays", "restore"),
    "labeler": ("score",),
    "expander": ("expand",),
    "reranker": ("score",),
}
_FIRST_PARTY_PLUGINS = {
    ("stemmer", "voikko"): "voikko",
    ("tokenizer", "spacy"): "spacy",
    ("encoder", "embeddings"): "embeddings",
    ("encoder", "hybrid"): "model2vec",
    ("reranker", "cross-encoder"): "embeddings",
}
_BUILT_IN_PACKAGES = (
    "sources",
    "preprocessors",
    "text",
    "encoders",
    "labels",
    "retrieval",
    "survey",
    "cli",
)


@dataclass(frozen=True)
class ComponentEntry:
    """A registered component: its factory or import string, and its provider."""

    target: Callable[..., Any] | str
    plugin: str
    """Name of the distribution that provides the component."""


class Registry:
    """The built-in components and those of plugins, by kind and name.

    A plugin that fails to load is logged and skipped; the other plugins remain usable.

    Parameters
    ----------
    plugins : iterable of object
        Additional modules or objects with `hookimpl` functions.
    installed : bool
        Whether to load the plugins of the entry-point group `textsom`.

    Attributes
    ----------
    entries : dict
        Maps each component kind to a dict from name to `ComponentEntry`.
    problems : list of str
        One message for each plugin error.
    """

    def __init__(self, plugins: Iterable[object] = (), installed: bool = True) -> None:
        self.problems: list[str] = []
        self.entries: dict[str, dict[str, ComponentEntry]] = {kind: {} for kind in COMPONENT_KINDS}
        self._manager = _create_plugin_manager()
        for package in _BUILT_IN_PACKAGES:
            self.add(import_module(f"textsom.{package}"), CORE_PLUGIN)
        plugin_entry_points = entry_points(group=CORE_PLUGIN) if installed else ()
        for entry_point in sorted(
            plugin_entry_points, key=lambda entry_point: (entry_point.name, entry_point.value)
        ):
            name = entry_point.dist.name if entry_point.dist else entry_point.name
            try:
                self.add(entry_point.load(), name)
            except (Exception, SystemExit) as error:
                self._report_problem(
                    name, f"failed on import and is skipped: {_format_exception(error)}"
                )
        for plugin in plugins:
            self.add(plugin)

    def add(self, plugin: object, name: str | None = None) -> None:
        """Register a plugin without installing it.

        Parameters
        ----------
        plugin : object
            A module or object with `hookimpl` functions.
        name : str, optional
            The plugin's name in messages and manifests. Defaults to its module or class name.
        """
        name = name or getattr(plugin, "__name__", type(plugin).__name__)
        isolated_manager = _create_plugin_manager()  # attributes any hook error to this plugin
        try:
            isolated_manager.register(plugin, name)
            isolated_manager.check_pending()
            components_by_kind = {
                kind: dict(*getattr(isolated_manager.hook, f"textsom_{kind}s")())
                for kind in COMPONENT_KINDS
            }
        except Exception as error:
            self._report_problem(name, f"is skipped: {_format_exception(error)}")
            return
        if not isolated_manager.get_hookcallers(plugin):
            self._report_problem(name, "implements no hook. Is @textsom.hookimpl missing?")
        elif not self._manager.is_registered(plugin):
            self._manager.register(plugin, f"{name} {id(plugin)}")
        for kind, components in components_by_kind.items():
            for key, target in components.items():
                existing = self.entries[kind].get(key)
                is_replaceable = kind == "source" and key in REPLACEABLE_SOURCES
                if existing and not (is_replaceable and existing.plugin == CORE_PLUGIN):
                    self._report_problem(
                        name, f"reuses the {kind} name {key!r} of {existing.plugin}"
                    )
                elif isinstance(key, str) and (callable(target) or isinstance(target, str)):
                    self.entries[kind][key] = ComponentEntry(target, name)
                else:
                    self._report_problem(
                        name, f"maps the {kind} {key!r} to neither class nor string"
                    )

    def list_names(self, kind: str) -> list[str]:
        """Return the names of the registered components of `kind`."""
        return list(self.entries[kind])

    def get_entry(self, kind: str, name: str) -> ComponentEntry:
        """Return a component's entry, or raise an error that says how to obtain it."""
        if name not in self.entries[kind]:
            if plugin := _FIRST_PARTY_PLUGINS.get((kind, name)):
                hint = f"Install it from textsom's repository: pip install ./plugins/{plugin}"
                raise PluginError(f"The {kind} {name!r} is in the plugin textsom-{plugin}. {hint}")
            raise create_unknown_name_error(kind, name, self.entries[kind])
        return self.entries[kind][name]

    def load(self, kind: str, name: str) -> Any:
        """Import and return the component's class, or the command's function."""
        entry = self.get_entry(kind, name)
        if not isinstance(entry.target, str):
            return entry.target
        try:
            return resolve_name(entry.target)
        except Exception as error:
            raise _create_plugin_error(kind, name, entry, "could not be imported", error) from error

    def get_default_settings(self, kind: str, name: str) -> dict[str, Any]:
        """Return the component's keyword parameters, with their defaults."""
        return get_keyword_defaults(self.load(kind, name))

    def validate_settings(
        self, kind: str, name: str, settings: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Validate `settings` and convert each value to its parameter's annotated type."""
        reject_unknown_settings(
            settings, self.get_default_settings(kind, name), f"the {kind} {name!r}"
        )
        return {
            key: _convert_setting(self.load(kind, name), f"{name}.{key}", key, value)
            for key, value in settings.items()
        }

    def create(
        self, kind: str, name: str, settings: Mapping[str, Any] | None = None, **context: Any
    ) -> Any:
        """Instantiate a component and check that it has the required members.

        Parameters
        ----------
        kind : str
            One of `COMPONENT_KINDS`.
        name : str
            The registered name.
        settings : mapping, optional
            Constructor keywords. An unknown key raises `InputError`.
        **context
            Values such as `language`, passed only if the constructor has such a parameter.

        Returns
        -------
        object
            The component instance.
        """
        parameters = self.get_default_settings(kind, name)
        reject_unknown_settings(settings or {}, parameters, f"the {kind} {name!r}")
        context_arguments = {
            key: v for key, v in context.items() if key in parameters and v is not None
        }
        try:
            instance = self.load(kind, name)(**{**context_arguments, **(settings or {})})
        except TextsomError:
            raise
        except Exception as error:
            if settings:
                assignments = format_names(f"{key}={value}" for key, value in settings.items())
                raise InputError(f"The {kind} {name!r} rejected {assignments}: {error}") from error
            raise _create_plugin_error(
                kind, name, self.get_entry(kind, name), "failed to initialize", error
            ) from error
        if missing := [
            member for member in _REQUIRED_MEMBERS.get(kind, ()) if not hasattr(instance, member)
        ]:
            plugin = self.get_entry(kind, name).plugin
            raise PluginError(f"The {kind} {name!r} from {plugin} lacks {format_names(missing)}")
        return instance

    def select_default_stemmer(self, language: str) -> str:
        """Return the name of the default stemmer for the `language` code."""
        return self._select_default("stemmer", language=language) or "snowball"

    def select_default_encoder(
        self, languages: Sequence[str], settings: Mapping[str, Any]
    ) -> str | None:
        """Return the encoder that a plugin selects for these language codes, if any."""
        return self._select_default(
            "encoder", language=languages[0], languages=languages, settings=settings
        )

    def _select_default(self, kind: str, **arguments: Any) -> str | None:
        """Return the first name from a `textsom_default_*` hook. A failing hook is skipped."""
        for hook in getattr(self._manager.hook, f"textsom_default_{kind}").get_hookimpls():
            try:
                name = hook.function(*(arguments[parameter] for parameter in hook.argnames))
                if name is not None and self.get_entry(kind, str(name)):
                    return str(name)
            except Exception as error:
                self._report_problem(
                    hook.plugin_name.rsplit(" ", 1)[0], f"failed: {_format_exception(error)}"
                )
        return None

    def wrap_plugin_error(self, error: Exception) -> PluginError | None:
        """Wrap `error` in a `PluginError` if its traceback includes a plugin's code."""
        plugin_by_package = {}
        for entry in (entry for entries in self.entries.values() for entry in entries.values()):
            module = getattr(entry.target, "__module__", None) or str(entry.target)
            plugin_by_package[re.split("[.:]", module)[0]] = entry.plugin
        for frame, line in reversed(list(walk_tb(error.__traceback__))):
            module = frame.f_globals.get("__name__", "")
            if (
                plugin := plugin_by_package.get(module.partition(".")[0], CORE_PLUGIN)
            ) != CORE_PLUGIN:
                location = f"{module}, line {line}"
                return PluginError(
                    f"The plugin {plugin} failed ({location}): {_format_exception(error)}"
                )
        return None

    def _report_problem(self, plugin: str, error_detail: str) -> None:
        self.problems.append(f"The plugin {plugin} {error_detail}")
        log.warning(self.problems[-1])


@cache
def default_registry() -> Registry:
    """Return the process-wide registry, which is created on first use.

    Returns
    -------
    Registry
        The built-in components and those of all installed plugins.
    """
    return Registry()


def get_keyword_defaults(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the keyword parameters of `factory`, with their defaults."""
    # Do not evaluate annotations: a plugin's may refer to imports under TYPE_CHECKING.
    parameters = inspect.signature(factory, annotation_format=Format.STRING).parameters.values()
    keyword_kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {p.name: p.default for p in parameters if p.kind in keyword_kinds}


def reject_unknown_settings(
    settings: Iterable[str], parameters: Mapping[str, Any], owner: str
) -> None:
    """Raise `InputError` for the first key of `settings` that is not in `parameters`."""
    for key in settings:
        if key not in parameters:
            raise create_unknown_name_error(f"setting of {owner}", key, parameters)


def _create_plugin_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager(CORE_PLUGIN)
    manager.add_hookspecs(hookspecs)
    return manager


def _convert_setting(factory: Any, setting: str, key: str, value: Any) -> Any:
    """Convert `value` to the annotated type of the parameter `key`, if it has one."""
    try:
        annotation = get_type_hints(factory.__init__ if inspect.isclass(factory) else factory)[key]
        adapter = TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True))
    except KeyError, NameError, TypeError, PydanticUserError:
        return value
    try:
        return adapter.validate_python(os.fspath(value) if isinstance(value, Path) else value)
    except ValidationError as error:
        raise InputError(f"{setting} cannot be {value!r}. {error.errors()[0]['msg']}.") from None


def _format_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _create_plugin_error(
    kind: str, name: str, entry: ComponentEntry, failure: str, error: Exception
) -> PluginError:
    return PluginError(
        f"The {kind} {name!r} from {entry.plugin} {failure}: {_format_exception(error)}"
    )
