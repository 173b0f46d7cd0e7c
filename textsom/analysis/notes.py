"""Notes about a request that succeeded, such as a filter value that no row has.

A note is logged as a warning, unless the caller collects it. A server collects notes for its
response, because they quote users' data.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_collected_notes: ContextVar[list[str] | None] = ContextVar("collected_notes", default=None)


def report_notes(*notes: str) -> None:
    """Add `notes` to the innermost `collect_notes` list, or log them if there is none."""
    collected = _collected_notes.get()
    for note in notes:
        if collected is None:
            log.warning("%s", note)
        elif note not in collected:
            collected.append(note)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Yield the list that receives the notes of the current context, instead of the log."""
    notes: list[str] = []
    with _collected_notes.set(notes):
        yield notes


def get_collected_notes() -> list[str]:
    """Return a copy of the innermost `collect_notes` list, or an empty list if there is none."""
    return list(_collected_notes.get() or ())
