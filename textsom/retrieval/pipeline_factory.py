"""Construction and caching of the ranking pipeline that a `SearchOptions` describes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol

from textsom.errors import create_unknown_name_error
from textsom.index.bm25 import BM25
from textsom.retrieval.context import SearchContext
from textsom.retrieval.default_ranker import RankerParameters, build_default_pipeline
from textsom.retrieval.expander_ranker import add_expanders, build_plain_pipeline
from textsom.retrieval.options import BM25_MAXIMUMS, SearchOptions
from textsom.retrieval.pipeline import RankingPipeline
lazy from textsom.retrieval.reranking import add_reranker
lazy from textsom.retrieval.synonyms import load_synonyms

_MAX_CACHED_COMPONENTS = 32
_MAX_CACHED_CUSTOM_PIPELINES = 4
"""A pipeline with its own `k1` or `b` has its own length norms and impact index, and an HTTP client
can request any number of values."""


class ComponentRegistry(Protocol):
    """The part of `textsom.registry.Registry`, a higher layer, that creates components by name."""

    def list_names(self, kind: str, /) -> Sequence[str]: ...

    def get_default_settings(self, kind: str, name: str, /) -> dict[str, Any]: ...

    def validate_settings(self, kind: str, name: str, settings: Any, /) -> dict[str, Any]: ...

    def create(self, kind: str, name: str, settings: Any, **context: Any) -> Any: ...


class PipelineFactory:
    """Builds the pipelines of one corpus, which share their scorers and components."""

    def __init__(
        self, context: SearchContext, registry: ComponentRegistry, parameters: RankerParameters
    ) -> None:
        self._context, self._registry, self._parameters = context, registry, parameters
        self._get_standard_pipeline = lru_cache(None)(self._build_base_pipeline)
        self._get_custom_pipeline = lru_cache(_MAX_CACHED_CUSTOM_PIPELINES)(
            self._build_base_pipeline
        )
        self._components: dict[str, Any] = {}

    def get_pipeline(self, options: SearchOptions) -> RankingPipeline:
        """Return the pipeline of `options`."""
        model = "auto" if options.uses_default_ranker else options.model
        if options.k1 is None and options.b is None:
            pipeline = self._get_standard_pipeline(model)
        else:
            pipeline = self._get_custom_pipeline(model, **options.bm25_overrides)
        has_components = (
            options.expand not in (None, "auto", "none")
            or options.synonyms is not None
            or options.rerank is not None
            or options.set
        )
        return self._add_components(pipeline, options) if has_components else pipeline

    def _build_base_pipeline(self, model: str, **bm25_overrides: Any) -> RankingPipeline:
        context, parameters = self._context, self._parameters
        if model == "auto":
            return build_default_pipeline(context, replace(parameters, **bm25_overrides))
        if model == "tfidf":
            return build_plain_pipeline(context.tfidf, parameters.feedback_term_count)
        scorer = BM25(context.lexicon, **bm25_overrides) if bm25_overrides else context.bm25
        return build_plain_pipeline(scorer, parameters.feedback_term_count)

    def _add_components(self, pipeline: RankingPipeline, options: SearchOptions) -> RankingPipeline:
        expanders, rerankers = self._create_components(options)
        if expanders and options.is_free_text_bm25:
            pipeline = replace(pipeline, dense_weight=self._parameters.dense_weight)
        if options.synonyms is not None:
            expanders["--synonyms"] = load_synonyms(options.synonyms)
        pipeline = add_expanders(pipeline, self._context, expanders)
        for name, reranker in rerankers.items():
            pipeline = add_reranker(pipeline, self._context, name, reranker)
        return pipeline

    def _create_components(self, options: SearchOptions) -> list[dict[str, Any]]:
        """Return the expanders and the rerankers of `options`, each keyed by name."""
        available = self._registry.list_names("expander")
        for name in options.expander_names:
            if name not in available:
                is_alone = "," not in str(options.expand)
                choices = ["auto", *["none"][:is_alone], *available]
                raise create_unknown_name_error("expander", name, choices)
        selected = [("expander", name) for name in options.expander_names]
        selected += [("reranker", options.rerank)] if isinstance(options.rerank, str) else []
        components: dict[str, dict[str, Any]] = {"expander": {}, "reranker": {}}
        for (kind, name), settings in self._assign_settings(selected, options.set or {}).items():
            components[kind][name] = self._get_component(kind, name, settings)
        for kind, instance in (("expander", options.expand), ("reranker", options.rerank)):
            if instance is not None and not isinstance(instance, str):
                components[kind][type(instance).__name__] = instance
        return list(components.values())

    def _assign_settings(
        self, selected: list[tuple[str, str]], settings: Mapping[str, Any]
    ) -> dict[tuple[str, str], dict[str, Any]]:
        """Give each component the settings that it accepts as NAME.KEY, KIND.KEY or KEY."""
        assigned: dict[tuple[str, str], dict[str, Any]] = {}
        unknown_keys, choices = dict(settings), list(BM25_MAXIMUMS)
        for kind, name in selected:
            assigned[kind, name] = {}
            for key in self._registry.get_default_settings(kind, name) if settings else ():
                choices.append(f"{name}.{key}")
                for spelling in filter(settings.__contains__, (key, f"{kind}.{key}", choices[-1])):
                    assigned[kind, name][key] = settings[spelling]
                    unknown_keys.pop(spelling, None)
        for key in unknown_keys:
            raise create_unknown_name_error("search setting", str(key), choices)
        return assigned

    def _get_component(self, kind: str, name: str, settings: Mapping[str, Any]) -> Any:
        key = repr((kind, name, settings))  # a value may be unhashable
        if (component := self._components.get(key)) is None:
            if len(self._components) >= _MAX_CACHED_COMPONENTS:
                self._components.clear()
            settings = self._registry.validate_settings(kind, name, settings)
            language = self._context.analyzer.language
            component = self._registry.create(kind, name, settings, language=language)
            self._components[key] = component
        return component
