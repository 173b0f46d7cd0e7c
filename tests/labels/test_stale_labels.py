"""After a removal, every stored keyword occurs in a remaining document."""

from itertools import permutations

import pytest

from textsom import Collection
from textsom.collection.stale_labels import remove_stale_labels
from textsom.index.index import Index

PAIRS = list(permutations(["jam", "tray", "paper", "queue", "toner"], 2))
BASE_TEXTS = [f"The {a} is wrong. A hard disk, {b} and battery" for a, b in PAIRS]
RARE_PHRASE_TEXTS = [
    f"{a} Zorblax-Quux {b} {index} wrong battery {a}" for index, (a, b) in enumerate(PAIRS)
]


def collect_keywords(labels):
    layers = [labels.topics, *map(labels.get_layer_keywords, range(labels.depth + 1))]
    return {keyword for layer in layers for keywords in layer for keyword in keywords}


@pytest.mark.parametrize("first_removed", [len(BASE_TEXTS), 0])
def test_keywords_of_removed_documents_are_dropped(tmp_path, first_removed):
    rows = [
        {"id": str(index), "text": text}
        for index, text in enumerate(BASE_TEXTS + RARE_PHRASE_TEXTS)
    ]
    collection = Collection.build(rows, tmp_path / "notes", language="en")
    before = collect_keywords(collection.snapshot.labels)
    assert {"Zorblax-Quux", "wrong battery", "hard disk"} <= before

    ids, snapshot = [row["id"] for row in rows[first_removed:]], collection.snapshot.copy_with()
    docs = collection.snapshot.index.find_documents(ids)
    snapshot.index = Index([collection.snapshot.index.segments[0].with_deletions(docs)])
    after = remove_stale_labels(snapshot, docs)
    collection.remove(ids)
    assert collect_keywords(after) == {k for k in before if collection.concordance(k).occurrences}
    assert "Zorblax-Quux" not in list(after.words)
