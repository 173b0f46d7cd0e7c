"""Splitting of a text into passages, at its headings, page breaks and paragraphs.

A heading is a line that starts with one `#` per level, and a form feed ends each page.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from textsom.protocols import MaskedSpan

STRUCTURE_MARKS = ("# ", "\f")
"""A text without these that has at most `max_length` characters is one passage."""
HEADING_SEPARATOR = " > "
_HEADING = re.compile(r"(#(?<![^\n\f]#)#{0,5}) +(\S[^\n\f]{0,399})(?![^\n\f])")
_PAGE_BREAK = re.compile(r"\f")
_PARAGRAPH_BREAKS = tuple(
    map(re.compile, (r"\n[ \t\r]*\n", r"[.!?。][\"'”’)]?[ \r]*\n", r"\n(?<=[^\n]{199}[^-\n]\n)"))
)
_INNER_BREAKS = tuple(map(re.compile, (r"[.!?] (?![a-z])|[。！？]", r"(?<![-\r])\r?\n")))
_WORD_BREAK = re.compile(r"(?<=[^\s-])\s|[。、，]")
_NON_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class PassageParameters:
    """Lengths in characters, set by hand so that a passage fits a 512-token model; not tuned.

    Attributes
    ----------
    min_length, max_length : int
        A section longer than `max_length` is cut at the first paragraph break after `min_length`.
    min_full_page_length : int
        A paragraph is taken to continue on the next page only after a page of this length.
    """

    min_length: int = 700
    max_length: int = 2_500
    min_full_page_length: int = 1_000


PARAMETERS = PassageParameters()


class Heading(NamedTuple):
    """A heading line, and the heading of the section that contains it."""

    start: int
    end: int
    level: int
    title: str
    parent: Heading | None

    @property
    def path(self) -> str:
        return f"{self.parent.path}{HEADING_SEPARATOR}{self.title}" if self.parent else self.title


class PassageSpan(NamedTuple):
    """The character offsets of a passage, and the innermost heading that it is under."""

    start: int
    end: int
    heading: Heading | None


def split_passages(text: str, masked_spans: Sequence[MaskedSpan] = ()) -> list[PassageSpan]:
    """Split `text` into at least one passage. Only white space lies between passages.

    Parameters
    ----------
    text : str
    masked_spans : sequence of MaskedSpan
        Sorted and disjoint. A `#` line in a span of code is a comment, not a heading.
    """
    if len(text) <= PARAMETERS.max_length and "#" not in text and "\f" not in text:
        end = len(text.rstrip())
        return [PassageSpan(min(end, len(text) - len(text.lstrip())), end, None)]
    headings = find_headings(text, masked_spans)
    cuts = {0, len(text), *_iter_page_cuts(text), *(heading.start for heading in headings)}
    for heading in headings:  # a heading stays with what follows, unless a sibling does
        following = _NON_SPACE.search(text, heading.end)
        end = following.start() if following else len(text)
        cuts.difference_update(range(heading.end, end))
        index = bisect_left(headings, (end,))
        if index < len(headings) and headings[index].start == end:
            if headings[index].parent is heading:
                cuts.discard(end)
        elif following:
            cuts.discard(end)
    passages = []
    for section_start, section_end in pairwise(sorted(cuts)):
        for start, end in _split_section(text, section_start, section_end):
            passages.append(PassageSpan(start, end, get_heading(headings, end)))
    return passages or [PassageSpan(0, 0, None)]


def find_headings(text: str, masked_spans: Sequence[MaskedSpan] = ()) -> list[Heading]:
    """Return the headings of `text` in order. See `split_passages` for `masked_spans`."""
    headings: list[Heading] = []
    for match in _HEADING.finditer(text):
        index = bisect_right(masked_spans, (match.start() + 1,)) - 1
        if (
            index >= 0
            and masked_spans[index].kind == "code"
            and match.start() < masked_spans[index].end
        ):
            continue
        level, parent = len(match[1]), headings[-1] if headings else None
        while parent is not None and parent.level >= level:
            parent = parent.parent
        headings.append(Heading(*match.span(), level, match[2].rstrip(), parent))
    return headings


def get_heading(headings: Sequence[Heading], offset: int) -> Heading | None:
    """Return the last of `headings` that starts before `offset`."""
    index = bisect_left(headings, (offset,))
    return headings[index - 1] if index else None


def find_page(text: str, offset: int) -> int | None:
    """Return the page of the character `offset`, from 1, or None if `text` has no pages."""
    return 1 + text.count("\f", 0, offset) if "\f" in text else None


def _iter_page_cuts(text: str) -> Iterator[int]:
    page_start = 0
    for match in _PAGE_BREAK.finditer(text):
        offset = match.start()
        is_full = offset - page_start >= PARAMETERS.min_full_page_length
        if not is_full or text.endswith(("\n\n", ".\n", "."), 0, offset):
            yield offset
        page_start = offset


def _split_section(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the non-blank pieces of `text[start:end]`, without surrounding white space."""
    while first := _NON_SPACE.search(text, start, end):
        start = first.start()
        cut = end if end - start <= PARAMETERS.max_length else _find_cut(text, start, end)
        yield start, start + len(text[start:cut].rstrip())
        start = cut


def _find_cut(text: str, start: int, end: int) -> int:
    """Return the first break of the strongest kind that gives a passage of permitted length."""
    limit = start + PARAMETERS.max_length
    for patterns, length in (
        (_PARAGRAPH_BREAKS, PARAMETERS.min_length),
        (_INNER_BREAKS, PARAMETERS.max_length // 2),
    ):
        for pattern in patterns:
            if match := pattern.search(text, start + length, limit):
                return match.end()
    match = _WORD_BREAK.search(text, start + PARAMETERS.max_length // 2, end)
    return match.end() if match else end
