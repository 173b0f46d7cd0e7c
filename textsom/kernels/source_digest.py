"""Content digests of the source files that a kernel's machine code can depend on."""

import os
from functools import cache
from pathlib import Path

from xxhash import xxh3_64

TEXTSOM_ROOT = Path(__file__).parents[1]
KERNEL_FREE_PACKAGES = frozenset({"cli", "collection", "datasets", "views"})
"""Subpackages of textsom that are not hashed. They define no kernels, and the layer contract
prevents the modules that do from importing them."""


@cache
def find_source_root(filename: str, package: str | None) -> Path:
    """Return the directory of the top-level package, or the file of a top-level module."""
    path = Path(filename).absolute()
    return path.parents[package.count(".")] if package else path


@cache
def hash_sources(root: Path) -> str:
    """Hash the names and contents of the Python files under `root`, without importing them.

    Files without kernels count too, because Numba freezes imported constants into machine code.
    The digest is memoized: it must describe the code that this process imported, even if the
    package is upgraded while the process runs.
    """
    digest = xxh3_64()
    if root.is_dir():
        _hash_directory(digest, root, KERNEL_FREE_PACKAGES if root == TEXTSOM_ROOT else frozenset())
    else:
        digest.update(root.read_bytes())
    return digest.hexdigest()


def _hash_directory(
    digest: xxh3_64, directory: os.PathLike[str], excluded: frozenset[str] = frozenset()
) -> None:
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        name = entry.name
        if name.endswith(".py") and entry.is_file():
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123 (faster than a Path)
                digest.update(os.fsencode(name) + b"\0" + file.read())
        elif name.isidentifier() and name not in excluded | {"__pycache__"} and entry.is_dir():
            digest.update(os.fsencode(name) + b"/")
            _hash_directory(digest, entry)
