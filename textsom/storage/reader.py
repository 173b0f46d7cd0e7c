"""Point-in-time reading of a stored directory, isolated from concurrent writers."""

import mmap
import os
from pathlib import Path
from typing import Any

from textsom.errors import CorruptFileError, StorageError
from textsom.storage import filesystem
from textsom.storage.checksummed_json import RECOVERY_HINT, decode_checksummed_json
from textsom.storage.staging import DATA_DIRECTORY, FILE_NAME_PATTERN, DataFiles, map_file

MANIFEST_FILE = "manifest.json"
UNFINISHED_MARKER_FILE = "unfinished"
"""An empty file that exists from the start of a first build until its manifest is committed."""


class DirectoryReader(DataFiles):
    """One committed state of a directory: the manifest and memory maps of all its data files.

    The maps stay valid after a writer deletes the files.

    Attributes
    ----------
    body : dict
        The manifest body as JSON, for `textsom.storage.schema.from_json`.
    file_sizes : dict of str to int
        The size in bytes of each data file.
    format_version : int
        The manifest's format version.
    """

    def __init__(self, directory: Path, manifest_bytes: bytes) -> None:
        manifest = decode_checksummed_json(manifest_bytes, directory / MANIFEST_FILE)
        self.directory = directory
        self.manifest_bytes = manifest_bytes
        self.format_version = manifest["format"]
        self.verified_names = set()
        self.body: dict[str, Any] = manifest["body"]
        self.file_sizes: dict[str, int] = manifest["files"]
        self._memory_maps = {name: self._open_file(name) for name in self.file_sizes}

    @property
    def kind(self) -> str:
        """The directory's content type: "collection" or "study"."""
        return self.body["kind"]

    def get_memory_map(self, name: str) -> mmap.mmap:
        return self._memory_maps[name]

    def is_current(self) -> bool:
        """Return whether no other manifest has been committed since this one was read."""
        return _read_manifest_bytes(self.directory) == self.manifest_bytes

    def _open_file(self, name: str) -> mmap.mmap:
        if not FILE_NAME_PATTERN.fullmatch(name):
            raise self.make_corruption_error(name, "is not a valid data file name")
        path = self.directory / DATA_DIRECTORY / name
        try:
            size = path.stat().st_size
            if size == self.file_sizes[name]:
                return map_file(path)
        except FileNotFoundError:
            raise self.make_corruption_error(name, "is missing") from None
        except OSError as error:
            raise StorageError(f"Could not read {path}: {error.strerror}.") from error
        defect = "truncated" if size < self.file_sizes[name] else "corrupt"
        raise self.make_corruption_error(
            name, f"is {defect}: it has {size:,} bytes; expected {self.file_sizes[name]:,}"
        )


def open_reader(directory: str | os.PathLike[str]) -> DirectoryReader:
    """Open the latest committed state of a directory, without locking.

    Parameters
    ----------
    directory : path-like
        A collection or study directory.

    Returns
    -------
    DirectoryReader

    Raises
    ------
    StorageError
        If `directory` has no committed manifest, or a data file is missing or has the wrong size.
    """
    directory = Path(directory).expanduser().absolute()
    while True:
        manifest_bytes = _read_manifest_bytes(directory)
        try:
            return DirectoryReader(directory, manifest_bytes)
        except CorruptFileError:
            # Retry if a concurrent commit replaced the manifest and deleted the old files.
            if _read_manifest_bytes(directory) == manifest_bytes:
                raise


def _read_manifest_bytes(directory: Path) -> bytes:
    try:
        return filesystem.read_file(directory / MANIFEST_FILE)
    except FileNotFoundError, NotADirectoryError:
        pass
    except OSError as error:
        raise StorageError(
            f"Could not read {directory / MANIFEST_FILE}: {error.strerror}."
        ) from error
    if not directory.exists():
        raise StorageError(f"There is no directory {directory}. Create it with `textsom build`.")
    if (directory / UNFINISHED_MARKER_FILE).exists():
        raise StorageError(f"The build of {directory} has not finished. Wait, or rerun the build.")
    if has_data_files(directory):
        raise CorruptFileError(
            f"{directory} is incomplete: it has no {MANIFEST_FILE}. {RECOVERY_HINT}"
        )
    raise StorageError(
        f"{directory} is not a collection or a study. Pass the output directory of "
        "`textsom build` or `textsom survey run`."
    )


def has_data_files(directory: Path) -> bool:
    return any(
        FILE_NAME_PATTERN.fullmatch(path.name) for path in directory.glob(f"{DATA_DIRECTORY}/*")
    )
