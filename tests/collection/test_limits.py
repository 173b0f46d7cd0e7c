"""Work that must not grow faster than the data."""

import pytest

from textsom import Collection
from textsom.errors import LimitError

TEXTS = [f"disk {n}x of server w{n % 7}x is full" for n in range(40)]


def test_map_far_larger_than_collection_is_refused(tmp_path):
    with pytest.raises(LimitError, match=r"layers=7 makes 16,384 nodes for 40 .* is 6"):
        Collection.build(TEXTS, tmp_path / "c", language="en", layers=7)


def test_concordance_builds_no_address_table(tmp_path, monkeypatch):
    collection = Collection.build(TEXTS, tmp_path / "c", language="en", map=False)
    monkeypatch.setattr("textsom.index.lexicon.AddressTable", None)
    assert collection.concordance("is full").occurrences == len(TEXTS)
