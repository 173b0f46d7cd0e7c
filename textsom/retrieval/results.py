"""Search results. Expensive details, such as snippets, are computed on access."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import MemberDescriptorType
from typing import Any, Protocol

lazy import polars as pl

from textsom.kernels.fork_guard import check_fork_safety
from textsom.retrieval.snippets import Passage, Snippet


@dataclass(frozen=True)
class WeightedTerm:
    word: str
    """The surface form to display."""
    term: str
    weight: float


@dataclass(frozen=True)
class Explanation:
    """The executed query. In a search, a word that occurs once has the initial weight 1."""

    terms: list[WeightedTerm]
    added: list[WeightedTerm]
    """The expansion terms, in descending order of their contribution to the top ten hits."""
    nodes: dict[int, float]
    """The votes of the finest-layer nodes whose documents were boosted, in descending order."""
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        nodes = [{"node": node, "weight": weight} for node, weight in self.nodes.items()]
        terms, added = ([dict(vars(term)) for term in group] for group in (self.terms, self.added))
        return {"terms": terms, "added": added, "nodes": nodes, "note": self.note}


class HitExplainer(Protocol):
    """Computes the lazy properties of `Hit` and `Hits`.

    `doc` is a document number, or a passage number if passages were ranked.
    """

    columns: Mapping[int, Mapping[str, Any]]
    """The values of the `show` columns, by document number."""
    facets: Mapping[str, Mapping[str, int]]

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def query(self) -> str: ...

    @property
    def explanation(self) -> Explanation: ...

    @property
    def suggestion(self) -> str | None: ...

    def get_title(self, doc: int) -> str: ...

    def get_text(self, doc: int) -> str: ...

    def get_node(self, doc: int) -> int | None: ...

    def get_passage(self, doc: int) -> Passage: ...

    def build_snippet(self, doc: int) -> Snippet: ...

    def find_title_spans(self, doc: int) -> list[tuple[int, int]]: ...

    def compute_word_scores(self, doc: int) -> dict[str, float]: ...

    def compute_score_parts(self, doc: int) -> dict[str, float]: ...

    def explain_empty_result(self) -> str: ...


class Hit:
    """One retrieved document. Two hits are equal if their ids and scores are.

    Attributes
    ----------
    id : str
        The document's id.
    score : float
        Positive; higher is better.
    document : int
        The document's number in the index.
    """

    __slots__ = ("_explainer", "_key", "document", "id", "score")

    def __init__(self, id: str, score: float, document: int, explainer: HitExplainer) -> None:
        self.id = id
        self.score = score
        self.document = self._key = document
        self._explainer = explainer

    @property
    def title(self) -> str:
        return self._explainer.get_title(self._key)

    @property
    def text(self) -> str:
        return self._explainer.get_text(self._key)

    @property
    def node(self) -> int | None:
        """The document's node on the finest map layer, or None if it has none."""
        return self._explainer.get_node(self._key)

    @property
    def passage(self) -> Passage:
        """The passage that best matches the query: `text`, `heading`, `page`, `start` and `end`."""
        return self._explainer.get_passage(self._key)

    @property
    def snippet(self) -> Snippet:
        """The excerpt of the passage that best matches the query."""
        return self._explainer.build_snippet(self._key)

    @property
    def title_spans(self) -> list[tuple[int, int]]:
        """The start and end of each matching word in the title."""
        return self._explainer.find_title_spans(self._key)

    @property
    def terms(self) -> dict[str, float]:
        """The score contribution of each matching word, in descending order."""
        return self._explainer.compute_word_scores(self._key)

    @property
    def parts(self) -> dict[str, float]:
        """The named parts of the score, which sum to it."""
        return self._explainer.compute_score_parts(self._key)

    @property
    def columns(self) -> Mapping[str, Any]:
        """The values of the columns named in `show`."""
        return self._explainer.columns.get(self.document, {})

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """Return JSON-compatible data. `explain` adds `terms` and `parts`."""
        snippet = self.snippet
        fields: dict[str, Any] = {
            "id": self.id,
            "score": self.score,
            "title": self.title,
            "snippet": snippet.text,
            "spans": snippet.spans,
            "title_spans": self.title_spans,
            "node": self.node,
            "passage": dict(vars(self.passage)),
        }
        if self.columns:
            fields["columns"] = dict(self.columns)
        return fields | {"terms": self.terms, "parts": self.parts} if explain else fields

    def __reduce__(self) -> tuple[Any, ...]:
        return _DetachedHit, (_evaluate_attributes(self, Hit),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and (self.id, self.score) == (other.id, other.score)

    def __hash__(self) -> int:
        return hash((self.id, self.score))

    def __repr__(self) -> str:
        preview = f"title={title[:70]!r}" if (title := self.title) else f"text={self.text[:70]!r}"
        return f"Hit(id={self.id!r}, score={self.score:.4g}, {preview})"


class Hits(list[Hit]):
    """A list of hits in descending score order, with details of the query."""

    __slots__ = ("explainer",)

    def __init__(self, hits: Iterable[Hit], explainer: HitExplainer) -> None:
        super().__init__(hits)
        self.explainer = explainer

    @property
    def reason(self) -> str | None:
        """Why there are no hits, or None if there are some."""
        return None if self else self.explainer.explain_empty_result()

    @property
    def suggestion(self) -> str | None:
        """The query with its unknown words corrected, or None if there is no correction."""
        return self.explainer.suggestion

    @property
    def query(self) -> str:
        """The executed query: `suggestion` if all typed words are unknown, else the typed one."""
        return self.explainer.query

    @property
    def notes(self) -> list[str]:
        """How the executed query differs from the typed one, such as a phrase that was dropped."""
        return list(self.explainer.notes)

    @property
    def facets(self) -> dict[str, dict[str, int]]:
        """For each name in `facets`, the number of matches with each value, in descending order."""
        return {name: dict(counts) for name, counts in self.explainer.facets.items()}

    @property
    def explanation(self) -> Explanation:
        """The terms, expansion terms and map nodes of the executed query."""
        return self.explainer.explanation

    def __reduce__(self) -> tuple[Any, ...]:
        return _DetachedHits, (list(self), _evaluate_attributes(self, Hits))

    def _repr_html_(self) -> str:
        return import_module("textsom.views.notebook").render_hits(self)

    def to_dict(self, explain: bool = False) -> dict[str, Any]:
        """Return JSON-compatible data. `explain` adds each hit's `terms` and `parts`."""
        return {
            "hits": [hit.to_dict(explain) for hit in self],
            "reason": self.reason,
            "suggestion": self.suggestion,
            "notes": self.notes,
            "facets": self.facets,
            "explanation": self.explanation.to_dict(),
        }

    def to_frame(self) -> pl.DataFrame:
        """Return a row per hit: `id`, `score`, `title`, `snippet`, `node` and the `show` columns.

        The best passage is in `passage_text`, `passage_heading` and `passage_page`.
        A `show` column that has one of these names gets the prefix `input_`.
        """
        check_fork_safety()
        schema = {"id": str, "score": float, "title": str, "snippet": str, "node": int}
        schema |= {"passage_text": str, "passage_heading": str, "passage_page": int}
        rows = [
            (hit.id, hit.score, hit.title, hit.snippet.text, hit.node, p.text, p.heading, p.page)
            for hit in self
            for p in [hit.passage]
        ]
        return pl.DataFrame(rows, schema, orient="row").with_columns(
            pl.Series(f"input_{name}" if name in schema else name, [h.columns[name] for h in self])
            for name in (self[0].columns if self else ())
        )


class _Detached:
    """Answers from precomputed attribute values, so that a pickle need not contain the index."""

    _values: dict[str, Any]

    def __getattribute__(self, name: str) -> Any:
        values = object.__getattribute__(self, "_values")
        return values[name] if name in values else object.__getattribute__(self, name)


class _DetachedHit(_Detached, Hit):
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values


class _DetachedHits(_Detached, Hits):
    def __init__(self, hits: list[Hit], values: dict[str, Any]) -> None:
        self._values = values
        self.extend(hits)


def _evaluate_attributes(instance: object, result_type: type) -> dict[str, Any]:
    """Return the values of the public slots and properties of `result_type`."""
    return {
        name: getattr(instance, name)
        for name, member in vars(result_type).items()
        if isinstance(member, property | MemberDescriptorType) and not name.endswith("explainer")
    }
