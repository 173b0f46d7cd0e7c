"""Exceptions for errors that a user can fix. Each message states the cause and the fix."""

from collections.abc import Iterable

lazy from rapidfuzz import fuzz, process

_MIN_SUGGESTION_SIMILARITY = 60
"""Minimum normalized Indel similarity, from 0 to 100, of a suggested name."""


class TextsomError(Exception):
    """Base class of textsom's exceptions.

    The CLI prints the message without a traceback and exits with `exit_status`.

    Attributes
    ----------
    exit_status : int
        Exit status of the process.
    """

    exit_status = 1


class InputError(TextsomError, ValueError):
    """A file, table, query or option is invalid."""


class LimitError(InputError):
    """The input exceeds a documented limit."""


class StorageError(TextsomError):
    """A directory cannot be read or written."""


class CorruptFileError(StorageError):
    """A stored file is missing, truncated or corrupt."""


class LockTimeoutError(StorageError):
    """Another process holds the directory's write lock. A retry may succeed."""

    exit_status = 75  # EX_TEMPFAIL in sysexits.h


class PluginError(TextsomError):
    """A plugin is missing, or violates its protocol."""


def format_names(names: Iterable[object], max_count: int = 12) -> str:
    """Format at most `max_count` quoted names for a message: `'a', 'b' and 3 more`."""
    quoted = [repr(str(name)[:80]) for name in names]
    suffix = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def create_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Create the error for an unknown `name`, with the closest and all of the `valid_names`."""
    names = list(valid_names)
    closest = process.extractOne(
        name[:200], names, scorer=fuzz.ratio, score_cutoff=_MIN_SUGGESTION_SIMILARITY
    )
    hint = f" Did you mean {closest[0]!r}?" if closest else ""
    choices = f" The choices are {format_names(names, 40)}." if names else " There are none."
    return InputError(f"There is no {kind} named {name[:200]!r}.{hint}{choices}")
