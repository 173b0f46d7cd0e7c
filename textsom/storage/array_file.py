"""The `.arrays` file format: named numeric arrays in one memory-mappable file.

Eight bytes give the length of a JSON header, `{name: [dtype, shape, offset]}`. The arrays follow
it, little-endian and in C order. Offsets are relative to the end of the header, and are multiples
of 64.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_ALIGNMENT = 64


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> list[Any]:
    """Serialize `arrays` to a list of buffers that share their memory."""
    header: dict[str, Any] = {}
    chunks: list[Any] = []
    offset = 0
    for name, array_like in arrays.items():
        array = np.asarray(array_like)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"Array {name!r} has dtype {array.dtype}; expected a numeric dtype.")
        array = np.asarray(array, array.dtype.newbyteorder("<"), order="C")
        header[name] = [array.dtype.str, array.shape, offset]
        padding = bytes(-array.nbytes % _ALIGNMENT)
        chunks += [array.reshape(-1).view(np.uint8).data, padding]
        offset += array.nbytes + len(padding)
    header_bytes = json.dumps(header).encode()
    header_bytes += b" " * (-(8 + len(header_bytes)) % _ALIGNMENT)
    return [len(header_bytes).to_bytes(8, "little"), header_bytes, *chunks]


def unpack_arrays(buffer: Any) -> dict[str, np.ndarray]:
    """Return the arrays in `buffer` as zero-copy views."""
    header_end = 8 + int.from_bytes(buffer[:8], "little")
    return {
        name: np.frombuffer(buffer, dtype, math.prod(shape), header_end + offset).reshape(shape)
        for name, (dtype, shape, offset) in json.loads(buffer[8:header_end]).items()
    }
