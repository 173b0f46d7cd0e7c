"""The options that select and configure a ranking, shared by Python, the CLI and HTTP."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

from textsom.errors import InputError, create_unknown_name_error
from textsom.protocols import Expander, Reranker
lazy from textsom.retrieval.synonyms import Synonyms

type Expand = str | Expander | None
"""`none`, comma-separated expander names that may include `auto`, or an expander instance."""

MODELS = ("bm25", "tfidf")
BM25_MAXIMUMS = {"k1": 100, "b": 1}
"""The upper bound of each BM25 parameter. Both lower bounds are 0."""


@dataclass(frozen=True, slots=True)
class SearchOptions:
    """Ranking options, validated on construction.

    Parameters
    ----------
    expand : str or Expander, optional
        "auto" for the default ranker, "none" for no expansion, comma-separated expander names, or
        an expander; "auto,NAME" adds NAME to the default ranker.
        The default is "auto", or "none" with `syntax` or the tf-idf model.
    model : {"bm25", "tfidf"}
        The retrieval model.
    syntax : bool
        Parse the query as a Boolean query.
    k1 : float, optional
        BM25's term frequency saturation, from 0 to 100. The default is 0.96 with "auto", else 1.2.
    b : float, optional
        BM25's length normalisation, from 0 to 1. The default is 0.63 with "auto", else 0.75.
    synonyms : path-like or sequence of str, optional
        A synonym file, or its lines.
    rerank : str or Reranker, optional
        Reorders the top hits.
    set : mapping, optional
        Settings of the named expanders and the reranker, as "NAME.KEY". It may also have k1 and b.
    passages : bool
        Return a hit for each matching passage, instead of one for each document.

    Raises
    ------
    InputError
        If a value is invalid, or two options conflict.
    """

    expand: Expand = None
    model: str = "bm25"
    syntax: bool = False
    k1: float | None = None
    b: float | None = None
    synonyms: Synonyms | None = None
    rerank: str | Reranker | None = None
    set: Mapping[str, Any] | None = None
    passages: bool = False

    def __post_init__(self) -> None:
        if self.set is not None:
            self._extract_bm25_settings()
        if self.syntax and self.synonyms is not None:
            raise InputError("synonyms do not apply to a Boolean query. Write a OR b instead.")
        if self.model not in MODELS:
            raise create_unknown_name_error("model", str(self.model), MODELS)
        if self.expand is not None and not self.is_free_text_bm25 and self.uses_default_ranker:
            raise InputError(
                "expand='auto' requires model='bm25' and a query without Boolean syntax. "
                "Omit expand, or name an expander such as rocchio."
            )
        if self.k1 is not None or self.b is not None:
            self._check_bm25_parameters()

    @property
    def is_free_text_bm25(self) -> bool:
        """Whether the default ranker and dense retrieval are applicable."""
        return self.model == "bm25" and not self.syntax

    @property
    def uses_default_ranker(self) -> bool:
        """Whether `expand` includes "auto", explicitly or by default."""
        if isinstance(self.expand, str):
            return "auto" in map(str.strip, self.expand.split(","))
        return self.expand is None and self.is_free_text_bm25

    @property
    def expander_names(self) -> list[str]:
        """The names in `expand`, without "auto"."""
        if not isinstance(self.expand, str) or self.expand == "none":
            return []
        return [name for name in map(str.strip, self.expand.split(",")) if name != "auto"]

    @property
    def bm25_overrides(self) -> dict[str, Any]:
        """Those of `k1` and `b` that are set."""
        return {name: value for name in BM25_MAXIMUMS if (value := getattr(self, name)) is not None}

    def to_keywords(self) -> dict[str, Any]:
        """Return the options as keyword arguments of `Collection.search`.

        `passages` is included only if set, so that `evaluate`, which ranks documents, accepts them.
        """
        names = [name for name in self.__slots__ if name != "passages" or self.passages]
        return {name: getattr(self, name) for name in names}

    def _extract_bm25_settings(self) -> None:
        if not isinstance(self.set, Mapping):
            raise InputError(f"set must map names to values, not be a {type(self.set).__name__}.")
        settings = dict(self.set)
        for name in BM25_MAXIMUMS.keys() & settings.keys():
            value = settings.pop(name)
            with suppress(ValueError):
                value = float(value) if isinstance(value, str) else value
            object.__setattr__(self, name, value)
        object.__setattr__(self, "set", settings)

    def _check_bm25_parameters(self) -> None:
        for name, value in self.bm25_overrides.items():
            maximum = BM25_MAXIMUMS[name]
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (is_number and 0 <= value <= maximum):
                raise InputError(f"{name} must be a number from 0 to {maximum}, not {value!r:.80}.")
            if self.model != "bm25":
                raise InputError(
                    f"{name} is a BM25 parameter and does not apply to model={self.model!r}. "
                    f"Omit {name}, or use model='bm25'."
                )
            # A NumPy float32 or a Fraction would change the precision of the length norms.
            object.__setattr__(self, name, float(value))


DEFAULT_OPTIONS = SearchOptions()
