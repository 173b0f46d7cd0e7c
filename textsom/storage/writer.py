"""Atomic commits: write new data files, replace the manifest, then delete unreferenced files.

The rename of the manifest is the commit point. docs/format.md lists the steps.
"""

import gc
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from textsom.errors import CorruptFileError, LockTimeoutError, StorageError, format_names
from textsom.kernels.fork_guard import check_fork_safety
from textsom.storage import filesystem
from textsom.storage.checksummed_json import (
    FORMAT_VERSION,
    decode_checksummed_json,
    encode_checksummed_json,
    write_checksummed_json,
)
from textsom.storage.compression import COMPRESSED_KINDS
from textsom.storage.group_store import GROUP_STORE_LOCK_FILE
from textsom.storage.reader import (
    MANIFEST_FILE,
    UNFINISHED_MARKER_FILE,
    DirectoryReader,
    has_data_files,
    open_reader,
)
from textsom.storage.staging import DATA_DIRECTORY, FILE_NAME_PATTERN, StagingArea

WRITE_LOCK_FILE = "write.lock"
WHOOSH_VIEW_DIRECTORY = "whoosh"
MIN_BACKGROUND_WRITE_BYTES = 8 << 20


@dataclass(frozen=True)
class Writer(StagingArea):
    """The exclusive writer of a directory.

    A large segment file is compressed and written on a background thread. Its checksum is not yet
    known, so `write_arrays` returns a provisional name, which `commit` replaces. The latest such
    arrays of each kind stay in memory, so that a build of one segment decompresses nothing. Texts
    are not written until they are needed or passed to `start_write`: preprocessing may edit them.
    """

    executor: ThreadPoolExecutor
    background_writes: dict[str, Future[str]] = field(default_factory=dict)
    cached_arrays: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def write_arrays(self, kind: str, arrays: Mapping[str, np.ndarray]) -> str:
        arrays = {name: np.require(array, None, ["C", "W"]) for name, array in arrays.items()}
        size = sum(array.nbytes for array in arrays.values())
        if kind not in COMPRESSED_KINDS or size < MIN_BACKGROUND_WRITE_BYTES:
            return super().write_arrays(kind, arrays)
        if any(name.startswith(f"{kind}-") for name in self.cached_arrays):
            self.flush()  # bounds the memory of a build of many segments
            self.cached_arrays.clear()
        name = f"{kind}-{secrets.token_hex(16)}.arrays"
        self.cached_arrays[name] = arrays
        if kind != "texts":
            self.start_write(name)
        return name

    def start_write(self, name: str) -> None:
        if name in self.cached_arrays and name not in self.background_writes:
            self.background_writes[name] = self.executor.submit(
                super().write_arrays, name.rpartition("-")[0], self.cached_arrays[name]
            )

    def discard_write(self, name: str) -> None:
        self.cached_arrays.pop(name, None)

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        arrays = self.cached_arrays.get(name)
        return super().read_arrays(name) if arrays is None else dict(arrays)

    def resolve_name(self, name: str) -> str:
        self.start_write(name)
        if future := self.background_writes.get(name):
            self.final_names[name] = future.result()
        return super().resolve_name(name)

    def flush(self) -> None:
        for name in [*self.cached_arrays, *self.background_writes]:
            self.resolve_name(name)

    def open_uncommitted(self, body: dict[str, Any]) -> DirectoryReader:
        """Return a reader of the state that `commit(body)` would create."""
        manifest_bytes = encode_checksummed_json(self._build_manifest(body), FORMAT_VERSION)
        return DirectoryReader(self.directory, manifest_bytes)

    def commit(self, body: dict[str, Any]) -> None:
        """Atomically replace the manifest. It references each data file whose name is in `body`."""
        with filesystem.translate_write_errors(self.directory):
            manifest = self._build_manifest(body)
            filesystem.sync_directory(self.directory / DATA_DIRECTORY)
            filesystem.sync_directory(self.directory)
            write_checksummed_json(self.directory / MANIFEST_FILE, manifest, FORMAT_VERSION)

    def _build_manifest(self, body: dict[str, Any]) -> dict[str, Any]:
        self.flush()
        body = _replace_strings(body, self.final_names)
        file_sizes = {
            name: (self.directory / DATA_DIRECTORY / name).stat().st_size
            for name in sorted(_find_file_names(body))
        }
        return {"body": body, "files": file_sizes}


@contextmanager
def open_writer(
    directory: str | os.PathLike[str],
    create: bool = False,
    overwrite: bool = False,
    wait: float = 0,
) -> Iterator[Writer]:
    """Acquire the write lock of a directory and yield its writer.

    On exit, with or without an error, data files that the manifest does not reference are deleted.

    Parameters
    ----------
    directory : path-like
        A collection or study directory.
    create : bool, default False
        Start a new build. `directory` must then be absent or empty, unless `overwrite` is True.
    overwrite : bool, default False
        With `create`, allow replacing a collection or study. Other content is never replaced.
    wait : float, default 0
        Lock timeout in seconds.

    Yields
    ------
    Writer

    Raises
    ------
    LockTimeoutError
        If the lock times out.
    """
    check_fork_safety()
    directory = Path(directory).expanduser().absolute()
    is_new = create and not directory.exists()
    if create:
        _check_output_directory(directory, overwrite)
        with filesystem.translate_write_errors(directory):
            directory.mkdir(parents=True, exist_ok=True)
    else:
        open_reader(directory)
    try:
        with filesystem.acquire_lock(directory / WRITE_LOCK_FILE, wait):
            if create:
                # Check again: another build may have committed before the lock was acquired.
                _check_output_directory(directory, overwrite)
            try:
                _initialize_directory(directory)
                with ThreadPoolExecutor(1) as executor:
                    yield Writer(directory, executor)
            finally:
                with suppress(OSError, StorageError):
                    _collect_garbage(directory)
    finally:
        if is_new:
            with suppress(OSError):
                directory.rmdir()  # succeeds only if a failed build left it empty


def erase_unreferenced_files(directory: Path, wait: float) -> None:
    """Ensure that no superseded data file remains, after a commit that must erase data.

    Every writer deletes such files, but ignores failures. On Windows, they include the files that
    the writing process had mapped, so the caller must first release its old snapshot.

    Raises
    ------
    StorageError
        If a file cannot be deleted.
    """
    with filesystem.translate_write_errors(directory):
        if not _list_garbage(directory, _read_referenced_names(directory)):
            return
        gc.collect()  # unmap the files of snapshots in reference cycles
        with filesystem.acquire_lock(directory / WRITE_LOCK_FILE, wait):
            errors = {}
            for path in _list_garbage(directory, _read_referenced_names(directory)):
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    errors[path.name] = error.strerror
    if errors:
        raise StorageError(
            f"The purge is incomplete: the documents are removed, but their data remains in "
            f"{directory / DATA_DIRECTORY}, where {format_names(errors)} cannot be deleted "
            f"({next(iter(errors.values()))}). Fix the cause, and run `textsom refit DIR`, or "
            "delete those files."
        )


def _check_output_directory(directory: Path, overwrite: bool) -> None:
    """Raise `StorageError` unless a new build may write to `directory`."""
    if directory.exists() and not directory.is_dir():
        raise StorageError(f"{directory} is a file. Choose another output directory.")
    if (directory / UNFINISHED_MARKER_FILE).exists() and (directory / WRITE_LOCK_FILE).exists():
        if not (directory / MANIFEST_FILE).exists():
            return
    elif not _is_textsom_directory(directory):
        if any(path.name != WRITE_LOCK_FILE for path in directory.glob("*")):
            raise StorageError(
                f"{directory} already exists and contains other files, which textsom does not "
                "overwrite. Choose a new or empty directory."
            )
        return
    if not overwrite:
        raise StorageError(
            f"{directory} already exists. Pass --overwrite to replace it, or choose another path."
        )


def _is_textsom_directory(directory: Path) -> bool:
    if has_data_files(directory):
        return True
    try:
        return "body" in decode_checksummed_json(
            (directory / MANIFEST_FILE).read_bytes(), directory / MANIFEST_FILE
        )
    except OSError, CorruptFileError:
        return False


def _initialize_directory(directory: Path) -> None:
    with filesystem.translate_write_errors(directory):
        if not _is_textsom_directory(directory):
            (directory / UNFINISHED_MARKER_FILE).touch()
            filesystem.sync_directory(directory)
            filesystem.sync_directory(directory.parent)
        (directory / DATA_DIRECTORY).mkdir(exist_ok=True)


def _collect_garbage(directory: Path) -> None:
    """Delete unreferenced and temporary files, and all output of a failed first build."""
    manifest_path = directory / MANIFEST_FILE
    failed_first_build = (
        not manifest_path.exists() and (directory / UNFINISHED_MARKER_FILE).exists()
    )
    referenced_names = set()
    if not failed_first_build:
        referenced_names = _read_referenced_names(directory)
        # The new manifest must be durable before the files of the old one are deleted.
        filesystem.sync_directory(directory)
    for path in _list_garbage(directory, referenced_names):
        filesystem.remove_file(path)
    if temporary_paths := list(directory.glob(f".*{filesystem.TEMPORARY_SUFFIX}")):
        with (
            suppress(LockTimeoutError),
            filesystem.acquire_lock(directory / GROUP_STORE_LOCK_FILE, timeout=1),
        ):
            for path in temporary_paths:
                filesystem.remove_file(path)
    if failed_first_build:
        shutil.rmtree(directory / WHOOSH_VIEW_DIRECTORY, ignore_errors=True)
        with suppress(FileNotFoundError):
            (directory / DATA_DIRECTORY).rmdir()
    filesystem.remove_file(directory / UNFINISHED_MARKER_FILE)
    if failed_first_build:
        filesystem.remove_file(directory / WRITE_LOCK_FILE)


def _read_referenced_names(directory: Path) -> set[str]:
    path = directory / MANIFEST_FILE
    return set(decode_checksummed_json(filesystem.read_file(path), path)["files"])


def _list_garbage(directory: Path, referenced_names: set[str]) -> list[Path]:
    """Return the temporary and unreferenced files in the data directory."""
    return [
        path
        for path in directory.glob(f"{DATA_DIRECTORY}/*")
        if path.name not in referenced_names
        and (FILE_NAME_PATTERN.fullmatch(path.name) or path.suffix == filesystem.TEMPORARY_SUFFIX)
    ]


def _replace_strings(value: Any, replacements: Mapping[str, str]) -> Any:
    """Return a copy of a JSON value, with the strings in `replacements` replaced."""
    if isinstance(value, dict):
        return {key: _replace_strings(item, replacements) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_strings(item, replacements) for item in value]
    return replacements.get(value, value) if isinstance(value, str) else value


def _find_file_names(value: Any) -> set[str]:
    """Return the data file names that occur in a JSON value."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return {name for item in value for name in _find_file_names(item)}
    return {value} if isinstance(value, str) and FILE_NAME_PATTERN.fullmatch(value) else set()
