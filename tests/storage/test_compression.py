"""Compression is lossless, and no result depends on it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from whoosh.index import open_dir
from whoosh.qparser import QueryParser

from textsom import Collection
from textsom.collection import map_training
from textsom.kernels import compressed_strings
from textsom.kernels.packed_arrays import PackedArray, pack_array
from textsom.kernels.string_arrays import StringArray
from textsom.storage import compression, writer

TICKETS = Path(__file__).parents[2] / "corpora" / "tickets.csv"


@pytest.mark.parametrize("width", range(33))
def test_packed_integers_round_trip(width):
    rng = np.random.default_rng(width)
    values = (rng.integers(2**width, size=128 * 3 + width) - 2**width // 2).astype(np.int32)
    for array in (values, np.sort(values), values.astype(np.int64), values.astype(np.uint16)):
        rows = rng.integers(len(array), size=2)
        packed = PackedArray(**pack_array(array))
        assert np.array_equal(packed[rows], array[rows])
        assert np.array_equal(packed[127:257], array[127:257])
        np.testing.assert_array_equal(np.asarray(packed), array, strict=True)


def test_packing_is_refused_unless_lossless():
    vectors = np.float32(np.arange(-600, 600).reshape(-1, 12) / 512)
    packed = PackedArray(**pack_array(vectors))
    assert np.array_equal(packed[np.array([42, 10])], vectors[[42, 10]])
    assert np.array_equal(packed[vectors[:, 0] > 1], vectors[vectors[:, 0] > 1])
    assert np.array_equal(pickle.loads(pickle.dumps(packed)), vectors)
    for array in (np.float32([0.1]), np.float32([np.nan]), np.float32([1e30]), np.int64([2**31])):
        assert pack_array(array) is None


def test_compressed_strings_equal_the_input(monkeypatch):
    monkeypatch.setattr(compressed_strings, "BLOCK_BYTES", 16)
    monkeypatch.setattr(compression, "MIN_COMPRESSED_BYTES", 1)
    rng = np.random.default_rng(0)
    texts = ["", *("ä" * rng.choice([0, 3, 8, 40]) + str(n) * (n % 3) for n in range(200)), ""]
    stored = compression.compress_arrays("texts", StringArray.from_strings(texts).to_arrays("t"))
    strings = StringArray.from_arrays(compression.expand_arrays("texts", stored), "t")
    assert isinstance(strings, compressed_strings.CompressedStringArray)
    assert [strings[row] for row in range(-len(texts), 0)] == texts
    for size in (0, 1, 2, 5, 30, 1000):
        rows = rng.integers(len(texts), size=size)
        assert list(strings.take(rows)) == [texts[row] for row in rows]
    assert list(strings.take([len(texts) - 1, 0])) == ["", ""]
    assert list(strings) == texts


@pytest.mark.parametrize("is_repetitive", [False, True])
def test_threads_read_strings_that_share_a_dictionary(is_repetitive):
    texts = ["x" * 300] * 1000 if is_repetitive else TICKETS.read_text("utf-8").splitlines() * 8
    stored = compression.compress_arrays("texts", StringArray.from_strings(texts).to_arrays("t"))
    assert is_repetitive or "t.data:dictionary" in stored
    strings = StringArray.from_arrays(compression.expand_arrays("texts", stored), "t")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(strings.__getitem__, range(len(texts)))) == texts


def run_operations(directory):
    """Return the results of operations that each start with nothing decoded."""
    collection = Collection.build(TICKETS, directory, segment_size=200)
    collection.add([{"key": "T-1", "title": "Lift", "description": "The lift is stuck."}])
    operations = [
        lambda c: c.search("printer offline").to_dict(explain=True),
        lambda c: c.search('"paper jam" OR title:password', syntax=True).to_dict(),
        lambda c: c.similar(id="T-7").to_dict(explain=True),
        lambda c: c.concordance("printer"),
        lambda c: c.duplicates(),
        lambda c: c.topics(),
    ]
    results = [repr(operation(Collection.open(directory))) for operation in operations]
    index = open_dir(directory / "whoosh")
    with index.searcher() as searcher:
        query = QueryParser("text", index.schema).parse('"paper jam" OR printer')
        results.append([(hit["id"], hit.score) for hit in searcher.search(query)])
    collection.refit()
    collection.check()
    table = collection.table()
    assert collection.place(table["description"], table["title"]) == table["node"].to_list()
    return results, table, sum(path.stat().st_size for path in directory.glob("data/[tv]e*"))


def test_compressed_collection_gives_the_same_results(tmp_path, monkeypatch):
    monkeypatch.setattr(map_training, "_MIN_ROUNDED_DOCUMENTS", 1)
    monkeypatch.setattr(compression, "MIN_COMPRESSED_BYTES", 1 << 40)
    expected_results, expected_table, plain_size = run_operations(tmp_path / "plain")
    monkeypatch.setattr(compression, "MIN_COMPRESSED_BYTES", 1)
    monkeypatch.setattr(writer, "MIN_BACKGROUND_WRITE_BYTES", 1)
    monkeypatch.setattr("textsom.index.index._MIN_TRANSIENT_GATHER_SIZE", 20)
    results, table, size = run_operations(tmp_path / "compressed")
    assert results == expected_results
    assert_frame_equal(table, expected_table)
    assert size < plain_size / 2
