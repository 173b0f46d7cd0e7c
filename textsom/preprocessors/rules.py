"""The base class of preprocessors that apply fixed rules to one text at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from textsom.protocols import MaskedSpan, TextEdit


class RulePreprocessor(ABC):
    """Implements `Preprocessor` with `edit_text`, and learns nothing."""

    @abstractmethod
    def edit_text(self, text: str) -> TextEdit:
        """Return the edit of one text."""

    def fit(self, sample: Sequence[str]) -> None:  # noqa: B027
        pass

    def transform(self, texts: Sequence[str]) -> dict[int, TextEdit]:
        edits = enumerate(map(self.edit_text, texts))
        return {row: edit for row, edit in edits if edit.spans or edit.text is not None}

    def arrays(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        pass


class AnchoredPattern:
    """A regular expression that is tried only at the offsets where one of its anchors matches.

    `re` scans for a leading literal some 20 times faster than it tries a pattern at every offset.

    Parameters
    ----------
    pattern : str
        It must not match the empty string.
    anchors : iterable of str
        Patterns that start with a literal. Every match of `pattern` must start where one of them
        does, or where its group does if it has one.
    flags : int
        The flags of `pattern`.
    """

    def __init__(self, pattern: str, anchors: Iterable[str], flags: int = 0) -> None:
        self.pattern = re.compile(pattern, flags)
        self._anchors = [re.compile(anchor) for anchor in anchors]

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        """Yield the same matches as `self.pattern.finditer`."""
        starts = [m.start(a.groups) for a in self._anchors for m in a.finditer(text)]
        return match_at_offsets(self.pattern, text, sorted(starts))

    def sub(self, replace: Callable[[re.Match[str]], str], text: str) -> str:
        """Return the same text as `self.pattern.sub`."""
        pieces, end = [], 0
        for match in self.finditer(text):
            pieces += [text[end : match.start()], replace(match)]
            end = match.end()
        return "".join([*pieces, text[end:]])


def match_at_offsets(
    pattern: re.Pattern[str], text: str, offsets: Iterable[int]
) -> Iterator[re.Match[str]]:
    """Like `pattern.finditer`, but yield only matches that start at the ascending `offsets`."""
    end = 0
    for start in offsets:
        if start >= end and (match := pattern.match(text, start)):
            end = match.end()
            yield match


def find_spans(
    pattern: re.Pattern[str] | AnchoredPattern, text: str, kind: str
) -> list[MaskedSpan]:
    """Return a span of this `kind` for every match of `pattern`."""
    return [MaskedSpan(*match.span(), kind) for match in pattern.finditer(text)]


def find_line_spans(pattern: re.Pattern[str], text: str, kind: str) -> list[MaskedSpan]:
    """Like `find_spans`, for a `pattern` that starts with a line break, which is faster than `^`.

    `text` counts as preceded by a line break. A span excludes the leading line break.
    """
    return [MaskedSpan(m.start(), m.end() - 1, kind) for m in pattern.finditer(f"\n{text}")]
