"""Selection of the `lsi` encoder's term weights by leave-one-corpus-out cross-validation."""

import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import print_table
from benchmarks.topics import TUNING_CORPORA, load_corpus, sample_imbalanced
from textsom import Collection
from textsom.encoders.lsi import LsiEncoder
from textsom.topics.document_map import fit_document_map
from textsom.topics.partition import cluster_documents

SETTINGS = [*product((0, 10, 20), (1, 1.5))]
"""Pairs of `gain_weight` and `weight_exponent`. The first is plain idf."""
SAMPLED_CORPORA = ("arxiv", "eduskunta-fi")
IMBALANCED_CORPORA = ("20newsgroups", "stackoverflow")
_SAMPLE_SIZE, _MAJORITY_CLASS_STEP = 6_000, 7


def score_settings(table: pl.DataFrame) -> np.ndarray:
    """Return the topic NMI of each of `SETTINGS`. The texts are analysed once."""
    with tempfile.TemporaryDirectory() as directory:
        snapshot = Collection.build(
            table.select("title", "text"), Path(directory, "built"), map=False
        ).snapshot
        docs = snapshot.distinct_docs
        batch, classes = snapshot.index.get_batch(docs), table["label"].to_numpy()[docs]
        term_counts, scores = batch.stream.count_terms(), []
        for gain_weight, weight_exponent in SETTINGS:
            encoder = LsiEncoder(gain_weight=gain_weight, weight_exponent=weight_exponent)
            encoder.fit(batch)
            vectors = encoder.transform(batch)
            rows = np.flatnonzero(vectors.any(axis=1))
            document_map = fit_document_map(vectors := vectors[rows])
            nodes, count = document_map.assign_nodes(vectors)[0], len({*classes})
            topics = cluster_documents(document_map, vectors, nodes, count, term_counts[rows])
            scores.append(normalized_mutual_info_score(classes[rows], topics))
    return np.array(scores)


def iter_scores() -> Iterator[tuple[str, str, np.ndarray]]:
    """Yield the name of each task, its corpus, and the NMI of each setting."""
    for name in TUNING_CORPORA:
        yield name, name, score_settings(load_corpus(name))
    for name in SAMPLED_CORPORA:
        yield name, name, score_settings(load_corpus(name).sample(_SAMPLE_SIZE, seed=0))
    for name in IMBALANCED_CORPORA:
        table = load_corpus(name)
        labels = table["label"].unique().sort()[::_MAJORITY_CLASS_STEP]
        scores = [score_settings(sample_imbalanced(table, label)) for label in labels]
        yield f"{name}, one majority class", name, np.mean(scores, axis=0)


def cross_validate() -> Iterator[tuple[object, ...]]:
    """Yield each task's scores, and its score with the best setting of the other corpora."""
    tasks, corpora, task_scores = zip(*iter_scores(), strict=True)
    scores, held_out_scores = np.array(task_scores), []
    for task, corpus, row in zip(tasks, corpora, scores, strict=True):
        best = scores[np.array(corpora) != corpus].mean(axis=0).argmax()
        held_out_scores.append(row[best])
        yield task, *row, "{}, {}".format(*SETTINGS[best]), row[best]
    yield "Mean", *scores.mean(axis=0), "", np.mean(held_out_scores)


def main() -> None:
    header = ["Corpus", *(f"{gain}, {exponent}" for gain, exponent in SETTINGS)]
    header += ["Selected without it", "Its NMI"]
    print_table("NMI by gain_weight and weight_exponent", header, cross_validate())


if __name__ == "__main__":
    main()
