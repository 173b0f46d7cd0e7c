"""The best passage of a document for a query, and the snippet of a passage."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textsom.index.bm25 import DEFAULT_B, DEFAULT_K1
from textsom.retrieval.highlighting import MAX_ANALYZED_LENGTH, Highlighter, Match, merge_spans
from textsom.text.normalization import SOFT_HYPHEN
from textsom.text.passages import PassageSpan, find_page

SNIPPET_LENGTH = 200
_LEADING_CONTEXT = 40
"""The number of characters shown before the first match."""
_WINDOW_LENGTH = SNIPPET_LENGTH - 3 * _LEADING_CONTEXT // 2
_ROUNDING_MARGIN = 1 + 1e-9
"""A running sum of equal windows can differ by rounding, which must not favour the later one."""
_JOINED_LINE_BREAK = re.compile(f"-{SOFT_HYPHEN}+")
_HEADING_MARK = re.compile(r"#(?<![^\n\f]#)#{0,5} ")


@dataclass(frozen=True)
class Snippet:
    """A single line of plain `text`, and the character `spans` of its matching words."""

    text: str
    spans: list[tuple[int, int]]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Passage:
    """A section of a document, or some paragraphs of a long section. A short text is one passage.

    Attributes
    ----------
    text : str
        Equal to ``hit.text[start:end]``.
    heading : str or None
        The headings that it is under, outermost first, joined by `" > "`.
    page : int or None
        The page or slide, from 1. If the passage runs over a page break, that of its best match.
    start, end : int
        Character offsets into the indexed text.
    """

    text: str
    heading: str | None
    page: int | None
    start: int
    end: int

    def __str__(self) -> str:
        return self.text


def select_passage(
    text: str, spans: Sequence[PassageSpan], highlighter: Highlighter
) -> PassageSpan:
    """Return the first of `spans` with the highest BM25 score, by this document's statistics."""
    if len(spans) == 1:
        return spans[0]
    starts = [span.start for span in spans]
    counts = Counter(
        (bisect_right(starts, start) - 1, term) for start, _, term in highlighter.search_forms(text)
    )
    frequencies = Counter(term for _, term in counts)
    scores = [0.0] * len(spans)
    for (index, term), count in counts.items():
        relative_length = (spans[index].end - spans[index].start) * len(spans) / len(text)
        norm = DEFAULT_K1 * (1 - DEFAULT_B + DEFAULT_B * relative_length)
        idf = math.log((len(spans) + 1) / (frequencies[term] + 0.5))
        scores[index] += highlighter.weights[term] * idf * count / (count + norm)
    return spans[scores.index(max(scores))]


def build_passage(text: str, span: PassageSpan, highlighter: Highlighter) -> Passage:
    """Read the passage `span` of `text`."""
    content, offset = text[span.start : span.end], span.start
    if "\f" in content:
        offset += _find_best_window(highlighter.search_forms(content), highlighter.weights)
    heading = span.heading.path if span.heading else None
    return Passage(content, heading, find_page(text, offset), span.start, span.end)


def extract_snippet(text: str, highlighter: Highlighter) -> Snippet:
    """Extract the window of about `SNIPPET_LENGTH` characters with the highest term weight.

    A term counts once per window.
    """
    is_truncated = len(text) > MAX_ANALYZED_LENGTH
    if is_truncated:  # a text without white space is never split into passages
        matches = highlighter.search_forms(text)
        text = text[max(0, matches[0][0] - SNIPPET_LENGTH) if matches else 0 :][
            :MAX_ANALYZED_LENGTH
        ]
    line = _collapse_lines(text, highlighter)
    matches = highlighter.find_matches(line)
    anchor = _find_best_window(matches, highlighter.weights)
    start = max(0, min(anchor - _LEADING_CONTEXT, len(line) - SNIPPET_LENGTH))
    if start and (space := line.find(" ", start - 1, anchor)) >= 0:
        start = space + 1
    end = start + SNIPPET_LENGTH
    if end < len(line) and (space := line.rfind(" ", end - _LEADING_CONTEXT // 2, end + 1)) > 0:
        end = space
    prefix, suffix = "…" if start else "", "…" if end < len(line) else ""
    visible = [(a, min(b, end), term) for a, b, term in matches if start <= a < end]
    return Snippet(prefix + line[start:end] + suffix, merge_spans(visible, len(prefix) - start))


def _collapse_lines(text: str, highlighter: Highlighter) -> str:
    """Return `text` on one line, with single spaces and without heading marks."""
    if text.isprintable() and "  " not in text and not text.startswith("#"):
        return text.strip()
    if "-\n" in text or "-\r" in text:
        text = _JOINED_LINE_BREAK.sub("-", highlighter.analyzer.join_lines(text))
    return " ".join(_HEADING_MARK.sub("", text).split())


def _find_best_window(matches: Sequence[Match], weights: Mapping[str, float]) -> int:
    """Return the offset of the first match that starts a window with the highest weight."""
    best_start = last = 0
    weight = best_weight = 0.0
    counts: dict[str, int] = {}
    for first, (start, _, first_term) in enumerate(matches):
        limit = start + _WINDOW_LENGTH
        while last < len(matches) and (matches[last][1] <= limit or last <= first):
            term, last = matches[last][2], last + 1
            count = counts[term] = counts.get(term, 0) + 1
            if count == 1:
                weight += weights[term]
        if weight > best_weight * _ROUNDING_MARGIN:
            best_start, best_weight = start, weight
        if last == len(matches):  # the other windows are parts of this one
            break
        count = counts[first_term] = counts[first_term] - 1
        if not count:
            weight -= weights[first_term]
    return best_start
