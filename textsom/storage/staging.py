"""Content-addressed data files: each file name contains its checksum, so files are immutable."""

import io
import mmap
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
lazy import polars as pl

from textsom.errors import CorruptFileError
from textsom.kernels.fork_guard import check_fork_safety
from textsom.storage import array_file, filesystem
from textsom.storage.checksummed_json import FORMAT_VERSION, RECOVERY_HINT
from textsom.storage.compression import compress_arrays, expand_arrays

DATA_DIRECTORY = "data"
FILE_NAME_PATTERN = re.compile(r"[\w-]+-([0-9a-f]{32})\.(?:arrays|parquet)", re.ASCII)


def map_file(path: Path) -> mmap.mmap:
    """Memory-map `path` without retaining a file descriptor, of which a process may have only 256.

    The map is copy-on-write, because read-only arrays would make Numba recompile its kernels.
    """
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY, trackfd=False)


def build_file_name(kind: str, suffix: str, chunks: list[Any]) -> str:
    """Return `KIND-CHECKSUM.SUFFIX` for the content in `chunks`."""
    checksum = xxhash.xxh3_128()
    for chunk in chunks:
        checksum.update(chunk)
    name = f"{kind}-{checksum.hexdigest()}.{suffix}"
    if not FILE_NAME_PATTERN.fullmatch(name):
        raise ValueError(f"kind={kind!r} must contain only ASCII letters, digits, _ and -.")
    return name


def is_checksum_valid(name: str, content: Any) -> bool:
    """Return whether `content` has the checksum in the file name `name`."""
    return name.rsplit("-", 1)[1][:32] == xxhash.xxh3_128_hexdigest(content)


class DataFiles(ABC):
    """Read access to a directory's data files by name.

    A file's checksum is verified before its first use, because kernels index by its arrays without
    bounds checks.
    """

    directory: Path
    verified_names: set[str]
    format_version: int = FORMAT_VERSION

    @abstractmethod
    def get_memory_map(self, name: str) -> mmap.mmap:
        """Return the memory map of the file `name`, without verifying it."""

    def resolve_name(self, name: str) -> str:
        """Return the name under which the file `name` is stored."""
        return name

    def _read_content(self, name: str) -> mmap.mmap:
        name = self.resolve_name(name)
        if name not in self.verified_names:
            self.verify(name)
        return self.get_memory_map(name)

    def verify(self, name: str) -> None:
        """Raise `CorruptFileError` if the file `name` does not match its checksum."""
        name = self.resolve_name(name)
        if not is_checksum_valid(name, self.get_memory_map(name)):
            raise self.make_corruption_error(name, "is corrupt: checksum mismatch")
        self.verified_names.add(name)

    def make_corruption_error(self, name: str, error_detail: str) -> CorruptFileError:
        return CorruptFileError(
            f"{self.directory / DATA_DIRECTORY / name} {error_detail}. {RECOVERY_HINT}"
        )

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        """Return the arrays of an `.arrays` file, which may be lazy; see `expand_arrays`."""
        kind = name.rpartition("-")[0]
        return expand_arrays(kind, array_file.unpack_arrays(self._read_content(name)))

    def read_table(self, name: str, columns: Collection[str] | None = None) -> pl.DataFrame:
        """Read a Parquet file: all columns, or those of `columns` that it contains."""
        check_fork_safety()
        table = pl.scan_parquet(self._read_content(name)[:])
        if columns is not None:
            # Select by index: Polars interprets a name such as "*" as a pattern.
            column_names = table.collect_schema().names()
            table = table.select(
                pl.nth([index for index, column in enumerate(column_names) if column in columns])
            )
        return table.collect()


@dataclass(frozen=True)
class StagingArea(DataFiles):
    """Writes data files, which readers cannot see until a committed manifest references them.

    It is picklable, so Dask workers receive a copy.

    Attributes
    ----------
    final_names : dict of str to str
        The file name for each provisional name that a `Writer` has returned.
    """

    directory: Path
    verified_names: set[str] = field(default_factory=set, compare=False, kw_only=True)
    final_names: dict[str, str] = field(default_factory=dict, compare=False, kw_only=True)

    def resolve_name(self, name: str) -> str:
        return self.final_names.get(name, name)

    def get_memory_map(self, name: str) -> mmap.mmap:
        return map_file(self.directory / DATA_DIRECTORY / name)

    def write_arrays(self, kind: str, arrays: Mapping[str, np.ndarray]) -> str:
        """Write `arrays` and return the file name, which starts with the identifier `kind`."""
        chunks = array_file.pack_arrays(compress_arrays(kind, arrays))
        return self._write_file(build_file_name(kind, "arrays", chunks), chunks)

    def write_table(self, kind: str, table: pl.DataFrame) -> str:
        """Write `table` as Parquet and return the file name, which starts with `kind`."""
        buffer = io.BytesIO()
        table.write_parquet(buffer, compression="zstd", compression_level=1, statistics=False)
        chunks = [buffer.getvalue()]
        return self._write_file(build_file_name(kind, "parquet", chunks), chunks)

    def start_write(self, name: str) -> None:
        """Start a deferred write of the file `name`. This class defers nothing."""

    def discard_write(self, name: str) -> None:
        """Cancel a deferred write of the file `name`, which must not be used again."""

    def flush(self) -> None:
        """Block until all pending writes are on disk. This class writes synchronously."""

    def _write_file(self, name: str, chunks: list[Any]) -> str:
        path = self.directory / DATA_DIRECTORY / name
        with filesystem.translate_write_errors(self.directory):
            # Skip an identical file: Windows cannot replace one that a reader has memory-mapped.
            is_stored = (
                path.exists() and path.stat().st_size and is_checksum_valid(name, map_file(path))
            )
            if not is_stored:
                filesystem.write_file(path, chunks)
        self.verified_names.add(name)
        return name
