"""The kernels and argument types that a build and a search compile, in the order of first use.

`python -m benchmarks.first_run --record` writes the list. An outdated entry costs compile time but
changes no result, because a call selects its machine code by its own argument types.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from numba import typeof, types

STAGES = ("indexing", "mapping", "search")
_PATH = Path(__file__).with_suffix(".jsonl")
_READ_ONLY_PREFIX = "const "


@dataclass(frozen=True)
class KernelSignature:
    """One specialisation of a kernel.

    Attributes
    ----------
    stage : str
        The first of `STAGES` that calls it.
    kernel : str
        Its import path, as ``module:function``.
    arguments : list
        The argument types, in the notation of `encode_type`.
    """

    stage: str
    kernel: str
    arguments: list[Any]

    def compile_kernel(self) -> None:
        """Load this specialisation from the cache, or compile and cache it."""
        resolve_name(self.kernel).compile(tuple(map(decode_type, self.arguments)))


@cache
def read_signatures() -> list[KernelSignature]:
    lines = _PATH.read_text(encoding="utf-8").splitlines()
    return [KernelSignature(*json.loads(line)) for line in lines]


def write_signatures(signatures: Iterable[KernelSignature]) -> None:
    lines = (json.dumps([entry.stage, entry.kernel, entry.arguments]) for entry in signatures)
    _PATH.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def encode_type(value_type: Any) -> Any:
    """Convert a Numba type to JSON data, such as ``"const float32[][]"`` for a read-only matrix."""
    if isinstance(value_type, types.Array) and value_type.layout == "C":
        prefix = "" if value_type.mutable else _READ_ONLY_PREFIX
        return f"{prefix}{encode_type(value_type.dtype)}{'[]' * value_type.ndim}"
    if isinstance(value_type, types.BaseTuple):
        items = [encode_type(item) for item in cast(Any, value_type).types]
        if not isinstance(value_type, types.BaseNamedTuple):
            return items
        tuple_class = cast(Any, value_type).instance_class
        return {"class": f"{tuple_class.__module__}:{tuple_class.__name__}", "items": items}
    if isinstance(value_type, types.Bytes):
        return "bytes"
    if isinstance(value_type, types.Omitted):
        return {"default": value_type.value}
    if isinstance(value_type, types.Number | types.Boolean | types.NoneType):
        return value_type.name
    raise TypeError(f"The signature list has no notation for the type {value_type}.")


def decode_type(data: Any) -> Any:
    """Return the Numba type that `encode_type` converted to `data`."""
    match data:
        case "bytes":
            return typeof(b"")
        case list():
            return types.BaseTuple.from_types([decode_type(item) for item in data])
        case {"class": name, "items": items}:
            return types.BaseTuple.from_types(list(map(decode_type, items)), resolve_name(name))
        case {"default": value}:
            return types.Omitted(value)
    name = data.removeprefix(_READ_ONLY_PREFIX).rstrip("[]")
    scalar_type = types.boolean if name == "bool" else getattr(types, name)
    is_read_only, ndim = data.startswith(_READ_ONLY_PREFIX), data.count("[]")
    return types.Array(scalar_type, ndim, "C", readonly=is_read_only) if ndim else scalar_type
