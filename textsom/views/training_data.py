"""A map's training vectors, for validating alternative maps on the same data."""

import numpy as np

from textsom.analysis.dataset import Map
from textsom.errors import InputError, format_names
lazy from textsom.collection.base import MappedCorpus
lazy from textsom.survey.fuzzy_coding import encode_fuzzy
lazy from textsom.survey.study import Study


def sample_training_rows(
    source: MappedCorpus, source_map: Map, max_rows: int
) -> tuple[np.ndarray, int]:
    """Return up to `max_rows` training vectors of `source_map`, and the number available."""
    if source_map.kind == "text":
        snapshot = source.dataset.texts[source_map.name].corpus
        docs = snapshot.distinct_docs[snapshot.index.nodes[snapshot.distinct_docs] >= 0]
        return snapshot.index.get_vectors(docs[:max_rows]), len(docs)
    if source_map.kind == "block":
        assert isinstance(source, Study)  # only studies have block maps
        rows = source.snapshot.sample_order[source_map.nodes[source.snapshot.sample_order] >= 0]
        return encode_fuzzy(source.snapshot.responses.blocks[source_map.name])[
            rows[:max_rows]
        ], len(rows)
    other_names = format_names(name for name in source.dataset.maps if name != source_map.name)
    raise InputError(
        f"Lack of fit requires a block or an open question, not the concluding map. "
        f"Name one with --map: {other_names}."
    )
