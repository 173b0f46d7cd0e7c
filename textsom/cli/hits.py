"""Terminal and JSON output of search hits. Avoids Rich, whose import takes longer than a search."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from textsom.cli.output import escape_controls, format_line, print_json, print_message, print_result
lazy from textsom.retrieval.results import Explanation, Hit, Hits

_MAX_SHARED_WORDS = 8
_MAX_FACET_VALUES = 20
_TITLE_WIDTH = 160


def print_query_hits(
    hits: Hits,
    explain: bool,
    as_json: bool,
    first_rank: int = 1,
    show_shared_terms: bool = False,
    show_passages: bool = False,
) -> None:
    print_diagnostics(hits)
    if as_json:
        items = serialize_hits(hits, explain, show_shared_terms)
        return print_json({"hits": items, "facets": hits.facets} if hits.facets else items)
    if explain and hits:
        print_explanation(hits.explanation)
    print_hits(hits, explain, show_shared_terms, first_rank, show_passages)
    return print_facets(hits.facets)


def print_diagnostics(hits: Hits) -> None:
    """Print notes, the reason for an empty result and any spelling suggestion to standard error."""
    for note in hits.notes:
        print_message(f"Note: {note}")
    if hits.reason:
        print_message(f"No hits. {hits.reason}")
    if hits.suggestion and hits.suggestion != hits.query:
        print_message(f"Did you mean: {format_line(hits.suggestion)}")


def serialize_hits(hits: Hits, explain: bool, show_shared_terms: bool) -> list[dict[str, Any]]:
    """Return one dict per hit. With `explain`, each includes the query's explanation."""
    extra_fields = {"explanation": hits.explanation.to_dict()} if explain and hits else {}
    return [hit.to_dict(explain or show_shared_terms) | extra_fields for hit in hits]


def print_explanation(explanation: Explanation) -> None:
    for name, terms in (("Terms", explanation.terms), ("Added", explanation.added)):
        if terms:
            print_result(f"{name}: {_format_weights((term.word, term.weight) for term in terms)}")
    if explanation.nodes:
        nodes = ((f"#{node}", weight) for node, weight in explanation.nodes.items())
        print_result(f"Nodes: {_format_weights(nodes)}")
    if explanation.note:
        print_result(explanation.note)
    print_result()


def print_hits(
    hits: Hits,
    explain: bool,
    show_shared_terms: bool,
    first_rank: int = 1,
    show_passages: bool = False,
) -> None:
    indent = " " * (len(str(first_rank + len(hits) - 1)) + 2)
    for rank, hit in enumerate(hits, first_rank):
        title = _highlight_spans(hit.title[:_TITLE_WIDTH], hit.title_spans)
        print(
            f"{rank:{len(indent) - 2}}. {format_line(hit.id)}  ({hit.score:.2f})  {title}".rstrip()
        )
        passage = hit.passage
        page = f"Page {passage.page}" if passage.page else None
        if location := ": ".join(filter(None, (page, passage.heading))):
            print_result(indent + format_line(location, 2 * _TITLE_WIDTH))
        if show_passages:
            for line in filter(str.strip, passage.text.splitlines()):
                print(indent + _highlight_spans(line, ()))
        elif (snippet := hit.snippet).text:
            print(indent + _highlight_spans(snippet.text, snippet.spans))
        for name, value in _iter_detail_lines(hit, explain, show_shared_terms):
            print_result(f"{indent}{name}: {value}".rstrip())


def print_facets(facets: Mapping[str, Mapping[str, int]]) -> None:
    for name, counts in facets.items():
        print_result(f"\n{format_line(name)}")
        width = len(f"{max(counts.values(), default=0):,}")
        for value, count in list(counts.items())[:_MAX_FACET_VALUES]:
            print_result(f"  {count:{width},}  {format_line(value, 100)}")
        if len(counts) > _MAX_FACET_VALUES:
            print_result(f"  and {len(counts) - _MAX_FACET_VALUES:,} more; --json lists all")


def _iter_detail_lines(
    hit: Hit, explain: bool, show_shared_terms: bool
) -> Iterable[tuple[str, str]]:
    for name, cell in hit.columns.items():
        values = cell if isinstance(cell, list) else [cell]
        text = ", ".join(str(value) for value in values if value is not None)
        yield format_line(name), format_line(text, 2000)
    terms: Mapping[str, float] = hit.terms if explain or show_shared_terms else {}
    if explain:
        yield "Score", _format_weights(hit.parts.items(), " + ")
    if terms and explain:
        yield "Words", _format_weights(terms.items())
    elif terms:
        yield "Shared", ", ".join(format_line(word, 40) for word in list(terms)[:_MAX_SHARED_WORDS])


def _format_weights(pairs: Iterable[tuple[str, float]], separator: str = ", ") -> str:
    return separator.join(f"{format_line(name, 40)} {weight:.2f}" for name, weight in pairs)


def _highlight_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Return `text` escaped and on one line, with `spans` in bold if the terminal supports it."""
    text = "".join(" " if character.isspace() else character for character in text)
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return escape_controls(text)
    fragments, offset = [], 0
    for start, end in spans:
        fragments += [
            escape_controls(text[offset:start]),
            "\x1b[1m",
            escape_controls(text[start:end]),
            "\x1b[0m",
        ]
        offset = end
    return "".join(fragments) + escape_controls(text[offset:])
