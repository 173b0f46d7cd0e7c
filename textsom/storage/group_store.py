"""The group store, `names.json`: users' named groups and codebooks.

It has its own lock and is not part of the manifest, so builds and refits preserve it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from textsom.errors import CorruptFileError, StorageError
from textsom.storage import filesystem
from textsom.storage.checksummed_json import decode_checksummed_json, write_checksummed_json

GROUP_STORE_FILE = "names.json"
GROUP_STORE_LOCK_FILE = "names.lock"
_GROUP_STORE_VERSION = 1
"""The store is written independently of the manifest, so it has its own format version."""
_LOCK_TIMEOUT_SECONDS = 30


def read_group_store(directory: str | os.PathLike[str], strict: bool = False) -> dict[str, Any]:
    """Return the group store's content, which is empty if the file does not exist."""
    path = Path(directory, GROUP_STORE_FILE)
    try:
        return decode_checksummed_json(filesystem.read_file(path), path, strict)["names"]
    except FileNotFoundError:
        return {}
    except CorruptFileError:
        raise CorruptFileError(
            f"The group store {path} is corrupt. Restore it from a backup, or rename it to "
            "continue without the named groups and the codebooks."
        ) from None
    except OSError as error:
        raise StorageError(f"Could not read {path}: {error.strerror}.") from error


def read_group_store_revision(directory: str | os.PathLike[str]) -> str:
    """Return a token that changes when the store is replaced, without reading it."""
    try:
        stat = Path(directory, GROUP_STORE_FILE).stat()
    except OSError:
        return ""
    return f"{stat.st_mtime_ns:x}.{stat.st_ino:x}.{stat.st_size:x}"


@contextmanager
def edit_group_store(directory: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """Yield the content under the store's lock, and save it unless the block raises."""
    with filesystem.acquire_lock(Path(directory, GROUP_STORE_LOCK_FILE), _LOCK_TIMEOUT_SECONDS):
        content = read_group_store(directory)
        yield content
        with filesystem.translate_write_errors(Path(directory)):
            write_checksummed_json(
                Path(directory, GROUP_STORE_FILE), {"names": content}, _GROUP_STORE_VERSION
            )
