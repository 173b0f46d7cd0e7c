"""JSON files that contain the format version and an XXH3-128 checksum of their content."""

import json
from pathlib import Path
from typing import Any

import xxhash

from textsom.errors import CorruptFileError, StorageError
from textsom.storage import filesystem

FORMAT_VERSION = 2
"""The version of the manifests that this release writes. It reads all earlier ones."""
RECOVERY_HINT = (
    "Restore it from a backup, or rebuild with --overwrite; `textsom check DIR` verifies all files."
)


def encode_checksummed_json(content: dict[str, Any], version: int) -> bytes:
    checksum = xxhash.xxh3_128_hexdigest(json.dumps(content).encode())
    return json.dumps({"format": version, "checksum": checksum, **content}, indent=1).encode()


def decode_checksummed_json(raw: bytes, path: Path, strict: bool = False) -> dict[str, Any]:
    """Parse and verify a checksummed JSON file.

    Parameters
    ----------
    raw : bytes
        The file's bytes.
    path : Path
        The file's path, for error messages.
    strict : bool, default False
        Also reject whitespace changes, such as converted line endings.

    Returns
    -------
    dict
        The content and its `format`, without the `checksum` key.

    Raises
    ------
    CorruptFileError
        If the file is malformed or its checksum does not match.
    StorageError
        If its format version is newer than `FORMAT_VERSION`.
    """
    try:
        content = json.loads(raw)
        version, checksum = content.pop("format"), content.pop("checksum")
        is_newer = version > FORMAT_VERSION
    except ValueError, KeyError, TypeError, AttributeError:
        raise CorruptFileError(
            f"{path} is truncated, corrupt, or not a textsom file. {RECOVERY_HINT}"
        ) from None
    if is_newer:
        raise StorageError(
            f"{path.parent} is in format {version}, from a later version of textsom. This version "
            f"reads formats up to {FORMAT_VERSION}. Upgrade textsom to open it."
        )
    is_intact = checksum == xxhash.xxh3_128_hexdigest(json.dumps(content).encode())
    if (
        not is_intact
        or version < 1
        or (strict and raw != encode_checksummed_json(content, version))
    ):
        raise CorruptFileError(f"{path} is corrupt: checksum mismatch. {RECOVERY_HINT}")
    return {"format": version, **content}


def write_checksummed_json(path: Path, content: dict[str, Any], version: int) -> None:
    """Replace `path` atomically and durably."""
    filesystem.write_file(path, [encode_checksummed_json(content, version)])
    filesystem.sync_directory(path.parent)
