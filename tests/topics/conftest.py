import shutil
from pathlib import Path

import numpy as np
import pytest

from textsom import Collection

TICKETS = Path(__file__).parents[2] / "corpora/tickets.csv"


@pytest.fixture(scope="session")
def built_tickets(tmp_path_factory):
    return Collection.build(TICKETS, tmp_path_factory.mktemp("topics") / "t", id="key")


@pytest.fixture
def tickets(built_tickets, tmp_path):
    """A copy of the collection that a test may modify."""
    return Collection.open(shutil.copytree(built_tickets.directory, tmp_path / "t"))


@pytest.fixture(scope="session")
def create_rows(built_tickets):
    """A factory of synthetic tickets: shuffled copies of stored ones, or texts made of `words`."""

    def create(count, words=None, prefix="new"):
        rng, table = np.random.default_rng(0), built_tickets.table()
        sources = (
            [words] * count if words else (table["title"] + " " + table["description"])[:count]
        )
        texts = [rng.permutation(text.split())[: 6 if words else None] for text in sources]
        return [
            {"key": f"{prefix}{index}", "title": "", "description": " ".join(text)}
            for index, text in enumerate(texts)
        ]

    return create
