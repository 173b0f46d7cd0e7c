"""Relative paths that also work across Windows drives, which have no common directory."""

import os
from collections.abc import Sequence
from pathlib import Path

type StrPath = str | os.PathLike[str]


def to_relative_path(path: StrPath, root: StrPath) -> str:
    """Return `path` relative to `root` with forward slashes; absolute if it is on another drive."""
    try:
        result = os.path.relpath(path, root)
    except ValueError:
        result = os.path.abspath(path)  # noqa: PTH100
    return result.replace(os.sep, "/")


def find_common_directory(paths: Sequence[StrPath]) -> Path:
    """Return the longest common path of those `paths` that are on the drive of the first."""
    drives = [os.path.splitdrive(path)[0].lower() for path in paths]
    return Path(
        os.path.commonpath([p for p, d in zip(paths, drives, strict=True) if d == drives[0]])
    )
