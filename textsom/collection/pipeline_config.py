"""The stored pipeline configuration: the components that turn texts into terms and maps."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from textsom.errors import InputError, LimitError, PluginError, create_unknown_name_error
from textsom.registry import (
    CORE_PLUGIN,
    default_registry,
    get_keyword_defaults,
    reject_unknown_settings,
)
from textsom.storage.schema import Key
from textsom.text import languages
from textsom.text.analyzer import Analyzer
from textsom.text.filters import DEFAULT_FILTERS, list_steps
from textsom.text.normalization import fold_case, normalize_word
lazy from textsom.encoders.word_map import check_word_map_settings
lazy from textsom.text.multilingual import MultilingualAnalyzer

log = logging.getLogger(__name__)

MAX_LAYERS = 10
WORD_MAP_COMPONENT = "words"
"""The component name of the word map in `--set`."""
_ANALYZER_COMPONENT = "analyzer"
_QUOTED_STOP_WORDS = ("a", "and", "for", "from", "in", "of", "that", "the", "this", "to", "with")
"""In a mixed collection with English, these are stop words in all languages, which quote them."""
_DEFAULT_COMPONENTS = {"tokenizer": "standard", "encoder": "lsi", "labeler": "lagus-kaski"}
_PROBE_TEXT = (
    "Printers weren't studying generously: W-2, v2.1.3, Größe, kouluissa, rautatieasemalla, "
    "häusern, continuellement, hablando, книгами, 东京大学"
)


@dataclass(frozen=True)
class ComponentConfig:
    """A registered component's name, its constructor settings, and the plugin that provides it."""

    name: Annotated[str, Key("name")]
    settings: Annotated[dict[str, Any], Key("settings")]
    plugin: Annotated[str, Key("plugin")]

    @classmethod
    def from_settings(cls, kind: str, name: str, settings: Mapping[str, Any]) -> ComponentConfig:
        """Validate `settings`, and store the defaults too: a later release may change them."""
        registry = default_registry()
        defaults = {
            key: value
            for key, value in registry.get_default_settings(kind, name).items()
            if isinstance(value, str | int | float) and key not in ("language", "encoding")
        }
        settings = registry.validate_settings(kind, name, settings)
        json_settings = json.loads(json.dumps({**defaults, **settings}, default=str))
        return cls(name, json_settings, registry.get_entry(kind, name).plugin)

    def create(self, kind: str, **context: Any) -> Any:
        registry = default_registry()
        if self.name not in registry.list_names(kind):
            hint = (
                "Upgrade textsom"
                if self.plugin == CORE_PLUGIN
                else f"Install the plugin {self.plugin}"
            )
            raise PluginError(
                f"This collection uses the {kind} {self.name!r}, which is not installed. {hint}."
            )
        return registry.create(kind, self.name, self.settings, **context)


@dataclass(frozen=True)
class AnalyzerProbe:
    """A sample text and its terms at indexing time, which detect a changed tokenizer or stemmer."""

    text: Annotated[str, Key("text")] = ""
    terms: Annotated[tuple[str, ...], Key("terms")] = ()


@dataclass(frozen=True)
class LanguageConfig:
    """The stemmer and the stop words of one language."""

    code: Annotated[str, Key("language")]
    stemmer: Annotated[ComponentConfig, Key("stemmer")]
    stop_words: Annotated[list[str], Key("stop_words")]


@dataclass(frozen=True)
class PipelineConfig:
    """Everything needed to reconstruct a collection's analyzer, encoder and labeler.

    Attributes
    ----------
    language : str
        The code of the main language.
    components : dict of str to ComponentConfig
        By kind: tokenizer, stemmer, encoder and labeler.
    stop_words : list of str
        The complete, sorted stop word list of the main language.
    layers : int or None
        The depth of the document map. None derives it from the document count.
    word_map_settings : dict or None
        Keywords for `fit_word_map`. None disables the word map.
    probe : AnalyzerProbe
    filters : tuple of str or None
        The names of the token filters. None is format 1's analysis, which also splits at hyphens.
    other_languages : tuple of LanguageConfig
        The further languages of a mixed collection.
    clustering : {"regions", "documents"}
        Whether fresh topics are regions of the map, as in format 1 and in studies, or are
        clustered and refined on the documents.
    detects_languages : bool
        Whether a refit adds the languages that it detects in the current documents.
    """

    language: Annotated[str, Key("language")]
    components: Annotated[dict[str, ComponentConfig], Key("components")]
    stop_words: Annotated[list[str], Key("stop_words")]
    layers: Annotated[int | None, Key("layers")] = None
    word_map_settings: Annotated[dict[str, Any] | None, Key("word_map")] = field(
        default_factory=dict
    )
    probe: Annotated[AnalyzerProbe, Key("probe")] = AnalyzerProbe()
    filters: Annotated[tuple[str, ...] | None, Key("filters", omit_default=True)] = None
    other_languages: Annotated[
        tuple[LanguageConfig, ...], Key("other_languages", omit_default=True)
    ] = ()
    clustering: Annotated[str, Key("clustering", omit_default=True)] = "regions"
    detects_languages: Annotated[bool, Key("detects_languages", omit_default=True)] = False

    @classmethod
    def from_options(
        cls,
        language: str | Sequence[str],
        names: Mapping[str, str | None] | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        stop_words: Iterable[str] = (),
        keep_negations: bool = False,
        layers: int | None = None,
    ) -> PipelineConfig:
        """Validate the user's choices and complete them with defaults.

        Parameters
        ----------
        language : str or sequence of str
            The language codes, the main one first. A string may list several, with commas.
        names : mapping of str to str, optional
            Component names by kind. A missing or None name selects the default.
        settings : mapping, optional
            Values by `COMPONENT.KEY`, such as ``{"lsi.dimensions": 64}``.
        stop_words : iterable of str
            Words to add to the language's stop words.
        keep_negations : bool
            Remove each language's negations from its stop words.
        layers : int, optional
            The depth of the document map.

        Returns
        -------
        PipelineConfig
        """
        check_layer_count(layers)
        resolved_names = _DEFAULT_COMPONENTS | {
            kind: name for kind, name in (names or {}).items() if name
        }
        codes = languages.parse_language_codes(language)
        stemmers = _select_stemmers(codes, resolved_names.get("stemmer"))
        resolved_names["stemmer"] = stemmers[0]
        stemmer_kinds = {name: f"stemmer:{name}" for name in stemmers} | {stemmers[0]: "stemmer"}
        kind_settings = _group_settings_by_kind(
            settings or {},
            resolved_names
            | {name: name for name in (WORD_MAP_COMPONENT, _ANALYZER_COMPONENT)}
            | {kind: name for name, kind in stemmer_kinds.items()},
        )
        reject_unknown_settings(
            kind_settings[WORD_MAP_COMPONENT],
            get_keyword_defaults(check_word_map_settings),
            "the word map",
        )
        check_word_map_settings(**kind_settings[WORD_MAP_COMPONENT])
        components = {
            kind: ComponentConfig.from_settings(kind, name, kind_settings[kind])
            for kind, name in resolved_names.items()
        }
        added_words = [fold_case(normalize_word(word)) for word in stop_words]
        if "en" in codes:
            added_words += _QUOTED_STOP_WORDS
        main, *others = (
            LanguageConfig(
                code,
                ComponentConfig.from_settings("stemmer", name, kind_settings[stemmer_kinds[name]]),
                sorted(
                    {*languages.stop_words(code), *added_words}
                    - (languages.negations(code) if keep_negations else set())
                ),
            )
            for code, name in zip(codes, stemmers, strict=True)
        )
        return cls(
            main.code,
            components,
            main.stop_words,
            layers,
            kind_settings[WORD_MAP_COMPONENT],
            filters=_parse_filters(kind_settings[_ANALYZER_COMPONENT]),
            other_languages=tuple(others),
        ).with_analyzer_probe()

    @property
    def language_codes(self) -> list[str]:
        return [self.language, *(other.code for other in self.other_languages)]

    @property
    def language_list(self) -> str:
        """The language codes, separated by commas."""
        return ",".join(self.language_codes)

    def create_component(self, kind: str) -> Any:
        """Instantiate the component of this `kind`."""
        return self.components[kind].create(
            kind, language=self.language, languages=self.language_codes
        )

    def create_analyzer(self) -> Analyzer:
        main = LanguageConfig(self.language, self.components["stemmer"], self.stop_words)
        analyzers = [
            Analyzer(
                self.components["tokenizer"].create(
                    "tokenizer", language=config.code, whole_words=self.filters is not None
                ),
                config.stemmer.create("stemmer", language=config.code),
                config.stop_words,
                self.filters or (),
                config.code,
                self.language_codes,
            )
            for config in (main, *self.other_languages)
        ]
        return MultilingualAnalyzer(analyzers) if self.other_languages else analyzers[0]

    def with_stop_words(self, words: Iterable[str]) -> PipelineConfig:
        """Return a copy in which `words` are stop words too, in every language."""
        added_words = {fold_case(normalize_word(word)) for word in words}
        others = (
            replace(other, stop_words=sorted({*other.stop_words, *added_words}))
            for other in self.other_languages
        )
        stop_words = sorted({*self.stop_words, *added_words})
        return replace(self, stop_words=stop_words, other_languages=tuple(others))

    def with_languages(self, codes: Sequence[str]) -> PipelineConfig:
        """Return a copy that also has the languages `codes`, with their default stemmers."""
        added_words = {*self.stop_words} - languages.stop_words(self.language)
        others = (
            LanguageConfig(
                code,
                ComponentConfig.from_settings("stemmer", stemmer, {}),
                sorted({*languages.stop_words(code), *added_words}),
            )
            for code, stemmer in zip(codes, _select_stemmers(codes, None), strict=True)
        )
        config = replace(self, other_languages=(*self.other_languages, *others))
        return config.with_stop_words(_QUOTED_STOP_WORDS if "en" in config.language_codes else ())

    def with_current_filters(self) -> PipelineConfig:
        """Return a copy that has the default token filters if this one predates them."""
        return replace(self, filters=DEFAULT_FILTERS) if self.filters is None else self

    def with_analyzer_probe(self) -> PipelineConfig:
        """Return a copy whose probe records the output of the installed analyzer."""
        text = " ".join([_PROBE_TEXT, *sorted(self.stop_words, key=len)[-10:]])
        return replace(
            self, probe=AnalyzerProbe(text, _analyze_probe_text(self.create_analyzer(), text))
        )

    def is_compatible_with(self, analyzer: Analyzer) -> bool:
        """Return whether `analyzer` reproduces the terms of the stored probe."""
        return _analyze_probe_text(analyzer, self.probe.text) == self.probe.terms


def check_layer_count(layers: int | None) -> None:
    if layers is not None and layers not in range(1, MAX_LAYERS + 1):
        raise LimitError(f"layers={layers!r} must be an integer from 1 to {MAX_LAYERS}.")


def _select_stemmers(codes: Sequence[str], requested: str | None) -> list[str]:
    """Return each language's stemmer. One language's own stemmer does not apply to the others."""
    defaults = [default_registry().select_default_stemmer(code) for code in codes]
    if requested and (requested == "snowball" or requested not in defaults):
        return [requested] * len(codes)
    for code, name in zip(codes, defaults, strict=True):
        _warn_about_finnish_stemmer(code, name)
    return defaults


def _parse_filters(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the default token filters, less those in the setting `analyzer.skip`."""
    reject_unknown_settings(settings, {"skip": ""}, "the analyzer")
    skipped = settings.get("skip", "")
    names = str(skipped).replace(",", " ").split() if not isinstance(skipped, list) else skipped
    list_steps(names)
    return tuple(name for name in DEFAULT_FILTERS if name not in names)


def _group_settings_by_kind(
    settings: Mapping[str, Any], names: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """Group `COMPONENT.KEY` settings by kind. COMPONENT is a kind, or its name in `names`."""
    kinds = {name: kind for kind, name in names.items()} | {kind: kind for kind in names}
    kind_settings: dict[str, dict[str, Any]] = {kind: {} for kind in names}
    for qualified_key, value in settings.items():
        component, _, key = qualified_key.partition(".")
        if not key:
            raise InputError(
                f"Setting {qualified_key!r} must have the form COMPONENT.KEY, as in lsi.dimensions."
            )
        if component not in kinds:
            raise create_unknown_name_error("component in use", component, kinds)
        kind_settings[kinds[component]][key] = value
    return kind_settings


def _analyze_probe_text(analyzer: Analyzer, text: str) -> tuple[str, ...]:
    return tuple(" ".join([word.term, *word.extra_terms]) for word in analyzer.analyze_words(text))


def _warn_about_finnish_stemmer(language: str, stemmer: str) -> None:
    if stemmer == "snowball" and language == "fi":
        log.warning(
            "Finnish is stemmed by Snowball. For lemmatization and compound splitting, install "
            "textsom-voikko (pip install ./plugins/voikko in a clone of textsom) and rebuild."
        )
