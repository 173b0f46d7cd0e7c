"""Serialization of records to JSON or to named arrays, under explicit stored keys.

A record is a dataclass or a named tuple whose stored fields are annotated with `Key`::

    @dataclass(frozen=True)
    class Segment:
        rows_file: Annotated[str, Key("rows")]
        comment: Annotated[str | None, Key("comment", omit_default=True)] = None

The format consists of the keys alone, so renaming a field cannot change it. A field whose key is
absent from the stored data gets its default, so a new field with a default needs no migration. A
field without a `Key` is not stored. Stored keys that no field declares are ignored.
"""

import dataclasses
import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

lazy from textsom.kernels.string_arrays import StringArray


@dataclasses.dataclass(frozen=True)
class Key:
    """The stored key of a record's field.

    Parameters
    ----------
    name : str
        The JSON key or the array name. In `to_arrays`, the key of a nested record is a prefix of
        that record's array names, and may be empty.
    omit_default : bool, default False
        If True, `to_json` omits the key while the field equals its default.
    """

    name: str
    omit_default: bool = False


class _StoredField(NamedTuple):
    name: str
    key: Key
    annotation: Any
    default: Any


def list_stored_keys(record_type: type) -> list[str]:
    """Return the stored keys of `record_type` in field order."""
    return [field.key.name for field in _list_stored_fields(record_type)]


def to_json(value: Any) -> Any:
    """Convert a record, or containers of records, to dicts, lists and scalars."""
    if fields := _list_stored_fields(type(value)):
        return {
            field.key.name: to_json(getattr(value, field.name))
            for field in fields
            if not (field.key.omit_default and getattr(value, field.name) == field.default)
        }
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if dataclasses.is_dataclass(value):
        raise TypeError(f"{type(value).__name__} has no field that is annotated with a Key.")
    return value


def from_json[R](record_type: type[R], data: Mapping[str, Any], /, **unstored: Any) -> R:
    """Construct a record from the output of `to_json`.

    Parameters
    ----------
    record_type : type
        The record class. Its annotations determine how nested records and tuples are restored.
    data : mapping
        The stored values by key.
    **unstored
        Values of fields that have no `Key`, by field name.

    Returns
    -------
    record_type
    """
    values = {
        field.name: _decode_json(field.annotation, data[field.key.name])
        for field in _list_stored_fields(record_type)
        if field.key.name in data
    }
    return record_type(**values, **unstored)


def to_arrays(record: Any, prefix: str = "") -> dict[str, np.ndarray]:
    """Flatten a record into arrays named `prefix` + key, without copying them.

    Fields may be arrays, string arrays, nested records, or None, which is omitted.
    """
    arrays: dict[str, np.ndarray] = {}
    for field in _list_stored_fields(type(record)):
        name, value = prefix + field.key.name, getattr(record, field.name)
        if isinstance(value, StringArray):
            arrays |= value.to_arrays(name)
        elif _list_stored_fields(type(value)):
            arrays |= to_arrays(value, name)
        elif value is not None:
            arrays[name] = value
    return arrays


def from_arrays[R](
    record_type: type[R], arrays: Mapping[str, np.ndarray], prefix: str = "", /, **unstored: Any
) -> R:
    """Construct a record from the output of `to_arrays`, without copying the arrays.

    Parameters
    ----------
    record_type : type
        The record class.
    arrays : mapping of str to ndarray
        The stored arrays. Those of other records are ignored.
    prefix : str, default ""
        The prefix that was passed to `to_arrays`.
    **unstored
        Values of fields that have no `Key`, by field name.

    Returns
    -------
    record_type
    """
    values: dict[str, Any] = {}
    for field in _list_stored_fields(record_type):
        name = prefix + field.key.name
        if field.annotation is StringArray:
            if f"{name}.data" in arrays:
                values[field.name] = StringArray.from_arrays(arrays, name)
        elif _list_stored_fields(field.annotation):
            if any(array_name.startswith(name) for array_name in arrays):
                values[field.name] = from_arrays(field.annotation, arrays, name)
        elif name in arrays:
            values[field.name] = arrays[name]
    return record_type(**values, **unstored)


def _list_stored_fields(record_type: Any) -> tuple[_StoredField, ...]:
    """Return the fields that have a `Key`; there are none if the type is not a record."""
    return _inspect_annotations(record_type) if _is_subclass(record_type, object) else ()


@cache
def _inspect_annotations(record_type: Any) -> tuple[_StoredField, ...]:
    if dataclasses.is_dataclass(record_type):
        defaults = {field.name: _get_default(field) for field in dataclasses.fields(record_type)}
    elif hasattr(record_type, "_field_defaults"):
        defaults = record_type._field_defaults
    else:
        return ()
    return tuple(
        _StoredField(name, key, _strip_none(hint.__origin__), defaults.get(name))
        for name, hint in get_type_hints(record_type, include_extras=True).items()
        if get_origin(hint) is Annotated
        for key in hint.__metadata__
        if isinstance(key, Key)
    )


def _get_default(field: dataclasses.Field[Any]) -> Any:
    factory = field.default_factory
    return factory() if callable(factory) else field.default


def _strip_none(annotation: Any) -> Any:
    """Reduce `T | None` to `T`; return any other annotation unchanged."""
    if get_origin(annotation) is not Union:
        return annotation
    members = [member for member in get_args(annotation) if member is not types.NoneType]
    return members[0] if len(members) == 1 else annotation


def _decode_json(annotation: Any, value: Any) -> Any:
    annotation = _strip_none(annotation)
    container_type, item_types = get_origin(annotation), get_args(annotation)
    if isinstance(value, dict):
        if _list_stored_fields(annotation):
            return from_json(annotation, value)
        if _is_subclass(container_type, Mapping):
            return {key: _decode_json(item_types[1], item) for key, item in value.items()}
    elif isinstance(value, list) and _is_subclass(container_type, Iterable):
        if container_type is tuple and item_types[-1] is not ...:
            return tuple(map(_decode_json, item_types, value, strict=True))
        if item_types[0] is not str:
            value = [_decode_json(item_types[0], item) for item in value]
        return tuple(value) if container_type is tuple else value
    return value


def _is_subclass(candidate: Any, base: type) -> bool:
    return isinstance(candidate, type) and issubclass(candidate, base)
