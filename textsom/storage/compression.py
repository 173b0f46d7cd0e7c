"""Lossless compression of a segment's large arrays.

A compressed array NAME is stored as several plain arrays named `NAME:PART`. Small arrays stay
plain, because they save little and a small collection then compiles no packing kernels.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

lazy from textsom.kernels.compressed_strings import CompressedBytes, compress_bytes
lazy from textsom.kernels.packed_arrays import PackedArray, pack_array

COMPRESSED_KINDS = ("texts", "ids", "terms", "vectors")
"""The kinds of file that are compressed."""
MIN_COMPRESSED_BYTES = 256 << 10
_LAZY_ARRAYS = ("tokens", "posting_docs", "posting_counts", "vectors")
"""The packed arrays whose users accept a `PackedArray`. The others are decoded on reading."""


def compress_arrays(kind: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the arrays to store in a file of this `kind`."""
    stored: dict[str, np.ndarray] = {}
    for name, array in arrays.items():
        parts = None
        if kind in COMPRESSED_KINDS and array.nbytes >= MIN_COMPRESSED_BYTES:
            is_text = kind == "texts" and name.endswith(".data")
            parts = compress_bytes(array) if is_text else pack_array(array)
        stored |= {f"{name}:{key}": part for key, part in parts.items()} if parts else {name: array}
    return stored


def expand_arrays(kind: str, stored: dict[str, np.ndarray]) -> dict[str, Any]:
    """Invert `compress_arrays`.

    Returns
    -------
    dict
        Arrays by name. A large one of `_LAZY_ARRAYS` is a `PackedArray`, and the bytes of long
        texts are a `CompressedBytes`, which `StringArray.from_arrays` accepts.
    """
    if kind not in COMPRESSED_KINDS:
        return stored
    arrays: dict[str, Any] = {}
    parts_by_name: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for stored_name, array in stored.items():
        name, _, key = stored_name.partition(":")
        (parts_by_name[name] if key else arrays)[key or name] = array
    for name, parts in parts_by_name.items():
        if "frames" in parts:
            arrays[name] = CompressedBytes(**parts)
        else:
            packed = PackedArray(**parts)
            arrays[name] = packed if name in _LAZY_ARRAYS else np.asarray(packed)
    return arrays
