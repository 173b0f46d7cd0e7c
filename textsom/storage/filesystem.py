"""Durable file system primitives. Every write to a stored directory uses these."""

import errno
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
lazy import fcntl

lazy from filelock import FileLock, Timeout

from textsom.errors import LockTimeoutError, StorageError

TEMPORARY_SUFFIX = ".partial"
_RETRY_DELAYS_SECONDS = (0.001, 0.004, 0.015, 0.03, 0.05, 0.1, 0.3, 0.5)


def write_file(path: Path, chunks: Iterable[Any]) -> None:
    """Replace `path` atomically: write a temporary file, fsync it, and rename it."""
    temporary_path = path.with_name(f".{secrets.token_hex(8)}{TEMPORARY_SUFFIX}")
    try:
        with temporary_path.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            sync_descriptor(file.fileno())
        replace_file(temporary_path, path)
    except BaseException:
        remove_file(temporary_path)
        raise


def read_file(path: Path) -> bytes:
    """Read a file that another process may be replacing."""
    return _retry_sharing_violation(path.read_bytes)


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` over a `target` that another process may be reading."""
    _retry_sharing_violation(lambda: source.replace(target))


def _retry_sharing_violation[T](operation: Callable[[], T]) -> T:
    """Retry for a second: Windows denies access while a read and a replacement overlap."""
    for delay in _RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return operation()
        time.sleep(delay)
    return operation()


def sync_descriptor(descriptor: int) -> None:
    """Flush a file or directory to permanent storage.

    On macOS, `fsync` leaves the data in the drive's cache, and `F_FULLFSYNC` flushes that too. Some
    file systems, such as network shares, do not support the latter.
    """
    if os.name == "posix" and hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Fsync the entries of `directory`. Does nothing on Windows, which has no equivalent."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync_descriptor(descriptor)
        finally:
            os.close(descriptor)


def remove_file(path: Path) -> None:
    """Delete `path`, ignoring errors: the next writer's garbage collection retries."""
    with suppress(OSError):
        path.unlink()


@contextmanager
def translate_write_errors(directory: Path) -> Iterator[None]:
    """Re-raise an `OSError` as a `StorageError` that names `directory`."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Could not write to {directory}: {error.strerror or error}. The stored data is "
            "intact. Fix the cause and retry."
        ) from error


@contextmanager
def acquire_lock(path: Path, timeout: float) -> Iterator[None]:
    """Hold an exclusive file lock, which the operating system releases if the process exits.

    Raises `BusyError` if the lock is not acquired within `timeout` seconds.
    """
    lock = FileLock(path, timeout=max(timeout, 0))
    with translate_write_errors(path.parent):
        try:
            lock.acquire()
        except Timeout:
            raise LockTimeoutError(
                f"{path.parent} is busy: another process holds {path.name}. Retry later, or pass "
                "--wait SECONDS."
            ) from None
    try:
        yield
    finally:
        lock.release()
