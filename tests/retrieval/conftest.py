import csv
from pathlib import Path

import numpy as np
import pytest

from textsom import Collection

TICKETS = Path(__file__).parents[2] / "corpora/tickets.csv"


@pytest.fixture(scope="session")
def ticket_rows():
    with TICKETS.open(encoding="utf-8") as file:
        return {row["key"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tickets") / "c"
    return Collection.build(TICKETS, directory, id="key", text="description", title="title")


@pytest.fixture
def build(tmp_path):
    """A factory of collections from lists of texts, with the ids "0", "1" and so on."""

    def build_collection(texts, name="c", **options):
        rows = [{"id": str(index), "text": text} for index, text in enumerate(texts)]
        return Collection.build(rows, tmp_path / name, **{"language": "en"} | options)

    return build_collection


@pytest.fixture(scope="session")
def build_segmented(tmp_path_factory):
    """A factory of multi-segment collections without maps, with `removed_ids` deleted."""

    def build_collection(rows, segment_size, removed_ids):
        directory = tmp_path_factory.mktemp("segments") / "c"
        collection = Collection.build(
            rows, directory, language="en", map=False, segment_size=segment_size
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("textsom.collection.merge_policy._should_merge", lambda *_: False)
            collection.remove(removed_ids)
        assert len(collection.snapshot.index.segments) > 1
        return collection

    return build_collection


@pytest.fixture(scope="session")
def generate_texts():
    """A generator of texts of synthetic words such as `w17x`, with Zipf-distributed frequencies."""

    def generate(count, seed, max_length=40, vocabulary_size=3000):
        rng = np.random.default_rng(seed)
        lengths = rng.integers(1, max_length + 1, count)
        word_ids = (vocabulary_size ** rng.random(lengths.sum())).astype(int)
        return [
            " ".join(f"w{n}x" for n in text) for text in np.split(word_ids, lengths.cumsum()[:-1])
        ]

    return generate
