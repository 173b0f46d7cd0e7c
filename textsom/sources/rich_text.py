"""Conversion of Jira's and Confluence's rich text, the Atlassian Document Format, to plain text."""

import json
from datetime import UTC, datetime
from typing import Any

_LABEL_ATTRIBUTES = ("text", "title", "url", "shortName", "alt")
"""The attributes with the visible text of a node such as a mention, a link card or an emoji."""
_INLINE_TYPES = ("text", "mention", "emoji", "status", "date", "inlineCard", "mediaInline")


def is_rich_text(value: Any) -> bool:
    """Test whether a parsed JSON value is the root of a rich-text document."""
    return (
        isinstance(value, dict)
        and value.get("type") == "doc"
        and isinstance(value.get("content"), list)
    )


def extract_rich_text(document: dict) -> str:
    """Return the visible text of a rich-text `document`, with one line per block node."""
    parts: list[str] = []
    stack: list[Any] = [document]
    while stack:
        node = stack.pop()
        if not isinstance(node, dict) or node.get("type") not in _INLINE_TYPES:
            if parts and parts[-1] != "\n":
                parts.append("\n")
            if not isinstance(node, dict):
                continue
            stack.append(None)  # ends the block after its children
        if label := _get_label(node):
            parts.append(label)
        if isinstance(children := node.get("content"), list):
            stack.extend(reversed(children))
    return "".join(parts).strip()


def parse_rich_text(cell: str) -> str | None:
    """Return the text of a `cell` that holds a rich-text document as JSON, and otherwise None."""
    if not cell.lstrip().startswith("{"):
        return None
    try:
        value = json.loads(cell, strict=False)
    except ValueError, RecursionError:
        return None
    # A JSON escape can encode a lone surrogate, which UTF-8 cannot.
    return (
        extract_rich_text(value).encode(errors="replace").decode() if is_rich_text(value) else None
    )


def _get_label(node: dict) -> str:
    attributes = node["attrs"] if isinstance(node.get("attrs"), dict) else {}
    timestamp = str(attributes.get("timestamp"))
    if node.get("type") == "date" and timestamp.isdecimal() and len(timestamp) <= 13:
        return datetime.fromtimestamp(int(timestamp) / 1000, UTC).date().isoformat()
    labels = (node.get("text"), *map(attributes.get, _LABEL_ATTRIBUTES))
    return next((label for label in labels if isinstance(label, str) and label), "")
