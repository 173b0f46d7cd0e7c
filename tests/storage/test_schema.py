import json
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
import pytest

from textsom.kernels.string_arrays import StringArray
from textsom.storage.schema import Key, from_arrays, from_json, to_arrays, to_json


@dataclass(frozen=True)
class Leaf:
    file_name: Annotated[str, Key("file")]
    cache: int = 0


@dataclass(frozen=True)
class Root:
    by_name: Annotated[dict[str, Leaf], Key("named")]
    pairs: Annotated[list[tuple[str, Leaf]], Key("pairs")]
    leaves: Annotated[tuple[Leaf, ...], Key("leaves")] = ()
    parent: Annotated[Leaf | None, Key("parent")] = None
    tags: Annotated[list[str], Key("labels", omit_default=True)] = field(default_factory=list)


class Offsets(NamedTuple):
    offsets: Annotated[np.ndarray, Key("starts")]


@dataclass(frozen=True)
class Bundle:
    vocabulary: Annotated[StringArray, Key("words")]
    postings: Annotated[Offsets, Key("posting_")]
    weights: Annotated[np.ndarray | None, Key("weights")] = None


def test_json_round_trip_restores_nested_records():
    root = Root({"a": Leaf("x")}, [("b", Leaf("y"))], (Leaf("z"),), Leaf("p"), ["t"])
    data = json.loads(json.dumps(to_json(root)))
    assert data == {
        "named": {"a": {"file": "x"}},
        "pairs": [["b", {"file": "y"}]],
        "leaves": [{"file": "z"}],
        "parent": {"file": "p"},
        "labels": ["t"],
    }
    assert from_json(Root, data) == root


def test_absent_keys_get_defaults_and_omit_default_keys_are_not_written():
    root = from_json(Root, {"named": {}, "pairs": [], "unknown": 1})
    assert root == Root({}, [])
    assert to_json(root) == {"named": {}, "pairs": [], "leaves": [], "parent": None}


def test_fields_without_a_key_are_not_stored():
    assert to_json(Leaf("x", cache=3)) == {"file": "x"}
    assert from_json(Leaf, {"file": "x"}, cache=3) == Leaf("x", 3)


def test_dataclass_without_keys_is_rejected():
    @dataclass
    class Unmapped:
        value: int

    with pytest.raises(TypeError, match="Unmapped"):
        to_json([Unmapped(1)])


def test_array_round_trip_uses_prefixed_keys_and_does_not_copy():
    bundle = Bundle(StringArray.from_strings(["a", "bc"]), Offsets(np.arange(3)))
    arrays = to_arrays(bundle, "x.")
    assert list(arrays) == ["x.words.data", "x.words.starts", "x.posting_starts"]
    restored = from_arrays(Bundle, arrays, "x.")
    assert list(restored.vocabulary) == ["a", "bc"]
    assert restored.postings.offsets is bundle.postings.offsets
    assert restored.weights is None
