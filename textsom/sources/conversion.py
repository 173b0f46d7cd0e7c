"""The output of the document converters, and the layout of its text.

A heading is a line that starts with one `#` per level, and a form feed ends each page. Passages are
derived from these marks, so no structure is stored apart from the text.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from textsom.errors import InputError, TextsomError
from textsom.sources import limits

PAGE_BREAK = "\f"
MAX_HEADING_LEVEL = 6
_HEADING_MARK = re.compile(r"^(?=#{1,6} )", re.MULTILINE)


class ConversionError(InputError):
    """A file has no readable text. The message completes a sentence about the file."""


class Block(NamedTuple):
    """A paragraph, or a heading if `level` is positive. `text` may contain page breaks."""

    text: str
    level: int = 0


@dataclass(frozen=True)
class ConvertedDocument:
    """The title, the text and the other columns of one document. Empty `metadata` is omitted."""

    title: str
    text: str
    metadata: dict[str, str | None] = field(default_factory=dict)
    encoding: str | None = None
    """The codec of a text file, to be reported."""
    warning: str | None = None
    """Completes a sentence about the file, if a part of it could not be read."""


def describe_failure(name: str, error: Exception) -> str:
    """Return a sentence that says why the file or message `name` could not be read."""
    if isinstance(error, ConversionError):
        return f"{name} {error}."
    if isinstance(error, TextsomError):
        return str(error) if name in str(error) else f"{name}: {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{name} cannot be read: {error.strerror}. Check its name and permissions."
    return f"{name} is damaged, or not in the format of its extension ({error!s:.200})."


def format_blocks(blocks: Iterable[Block], separator: str = "\n\n") -> str:
    """Join `blocks` with `separator`, and mark the headings. Raise `LimitError` if too long."""
    parts: list[str] = []
    length = 0
    for text, level in blocks:
        if not text.strip():
            parts.append(PAGE_BREAK * text.count(PAGE_BREAK))
            continue
        if level:
            marks = PAGE_BREAK * text.count(PAGE_BREAK) + "#" * min(level, MAX_HEADING_LEVEL)
            text = f"{marks} {' '.join(text.split())}"
        else:  # indent a line that only resembles a heading, such as a shell comment
            text = _HEADING_MARK.sub(" ", text.strip(" \t\n"))
        parts += [text, separator]
        length += len(text)
        if length > limits.MAX_DOCUMENT_BYTES:
            raise limits.create_document_size_error("Its text")
    return "".join(parts).rstrip("\n")


def select_title(declared_title: str | None, blocks: Iterable[Block]) -> str:
    """Return `declared_title`, or else the first non-empty block if it is a heading."""
    first = next((block for block in blocks if block.text.strip()), Block(""))
    return " ".join(((declared_title or "").strip() or (first.text if first.level else "")).split())
