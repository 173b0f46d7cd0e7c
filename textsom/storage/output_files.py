"""Atomic writes of output files (exports, plots, reports), with overwrite protection.

Formats such as CSV have no metadata that could identify their writer, so each write stores a
record of the file's path and SHA-256 digest in the user's state directory. A file can be replaced
without `overwrite` only while it matches its record. Editing the file invalidates the digest, and
reading it as a source deletes the record. A lost record can only cause a refusal, never data loss.
"""

import filecmp
import hashlib
import json
import logging
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

lazy from platformdirs import user_state_path

from textsom.errors import InputError, StorageError
from textsom.storage import filesystem

log = logging.getLogger(__name__)


@contextmanager
def open_output_file(
    path: str | os.PathLike[str], *, overwrite: bool = False, source_paths: Iterable[Path] = ()
) -> Iterator[IO[bytes]]:
    """Open a temporary file that atomically replaces `path` when the block succeeds.

    Parameters
    ----------
    path : path-like
        The destination. Missing parent directories are created, symbolic links are followed, and
        an existing file's permissions are preserved.
    overwrite : bool, default=False
        Also replace a file that is not an unmodified output of textsom. An empty file, or one
        that already has the new content, is accepted without it.
    source_paths : iterable of Path
        The files that the output derives from. They are never replaced, even with `overwrite`.

    Yields
    ------
    binary file

    Raises
    ------
    InputError
        If `path` is protected.
    StorageError
        If the operating system reports an error.
    """
    target = Path(path).resolve()
    if (file_id := _get_file_id(target)) and file_id in map(_get_file_id, source_paths):
        raise InputError(
            f"{path} is a source file of this data, and textsom never overwrites a source. "
            "Choose another output path."
        )
    temporary_path = target.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                if target.is_file():
                    temporary_path.chmod(target.stat().st_mode)
                yield file
                file.flush()
                filesystem.sync_descriptor(file.fileno())
            if overwrite or _is_replaceable(target):
                digest = _hash_file(temporary_path)
                filesystem.replace_file(temporary_path, target)
                _save_record(target, digest)
            elif not filecmp.cmp(temporary_path, target, shallow=False):
                raise InputError(
                    f"{path} already exists, and textsom has no record of writing it, or it has "
                    "since been edited or read as a source. Choose another output path, or pass "
                    "--overwrite (overwrite=True in Python) to replace it."
                )
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"{path} cannot be written: {error.strerror or error}. Close it in other programs, "
            "free disk space, or choose another path."
        ) from error


def protect_sources(source_paths: Iterable[Path]) -> None:
    """Delete the output records of `source_paths`, so that replacing them requires `overwrite`.

    Records of files that no longer exist are deleted too, which bounds the state directory.
    """
    record_paths = list(_get_record_directory().glob("*.json"))
    source_ids = set(map(_get_file_id, source_paths)) if record_paths else set()
    for record_path in record_paths:
        file_id = _get_file_id(Path(_read_record(record_path).get("path", "")))
        if file_id is None or file_id in source_ids:
            with suppress(OSError):
                record_path.unlink()


def _is_replaceable(path: Path) -> bool:
    """Return whether `path` is missing, an empty file, or an unmodified output of textsom."""
    if not path.is_file():
        return not path.exists()
    recorded_digest = _read_record(_get_record_path(path)).get("sha256")
    return path.stat().st_size == 0 or (
        recorded_digest is not None and recorded_digest == _hash_file(path)
    )


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return the device and inode numbers, which all links to a file share; None if missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record_directory() -> Path:
    return user_state_path("textsom", appauthor=False) / "outputs"


def _get_record_path(path: Path) -> Path:
    return _get_record_directory() / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.json"


def _read_record(record_path: Path) -> dict[str, str]:
    """Return a record's fields, or no fields if it is missing or truncated."""
    try:
        return dict(json.loads(record_path.read_bytes()))
    except OSError, ValueError:
        return {}


def _save_record(path: Path, digest: str) -> None:
    record_path = _get_record_path(path)
    try:
        record_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record_path.write_text(json.dumps({"path": str(path), "sha256": digest}), "utf-8")
    except OSError as error:
        log.warning(
            "Cannot record the output in %s: %s. Replacing %s will require --overwrite.",
            record_path.parent,
            error.strerror or error,
            path,
        )
