"""Agreement of topics with each corpus's class labels, for the default and each encoder."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.common import get_data_directory, print_table
from textsom import Collection

ENGLISH = ("20newsgroups", "stackoverflow", "banking77")
TUNING_CORPORA = (*ENGLISH, "search-snippets", "clinc150")
OTHER_CORPORA = ("arxiv", "eduskunta-fi")
ENCODERS: dict[str, dict[str, Any]] = {
    "lsi": {},
    "tfidf": {"encoder": "tfidf"},
    "random-projection": {"encoder": "random-projection"},
    "websom, context": {"encoder": "websom"},
    "websom, spelling": {"encoder": "websom", "set": {"websom.coding": "spelling"}},
}


class Scores(NamedTuple):
    nmi: float
    """NMI with the topic count set to the class count."""
    default_count: int
    default_nmi: float
    largest: float
    """The proportion of documents in the largest default topic."""
    purity: float
    """The proportion of documents in their node's majority class, on the 16 x 16 layer."""
    seconds: float
    """The CPU time of the whole build."""
    k_means: float | None


@cache
def load_corpus(name: str) -> pl.DataFrame:
    [path] = (get_data_directory() / "topics").glob(f"{name}.jsonl.*")
    return pl.read_ndjson(path)


def sample_imbalanced(table: pl.DataFrame, label: str) -> pl.DataFrame:
    """Return all rows of class `label` and an equal number sampled from the other classes."""
    majority = table.filter(pl.col("label") == label)
    others = table.filter(pl.col("label") != label)
    sampled_rows = np.random.default_rng(0).choice(len(others), len(majority), replace=False)
    return pl.concat([majority, others[sampled_rows]])


def sample_rows(table: pl.DataFrame, proportion: float, seed: int) -> pl.DataFrame:
    return table.filter(np.random.default_rng(seed).random(len(table)) < proportion)


def score_topics(table: pl.DataFrame, k_means: bool = False, **options: Any) -> Scores:
    """Build from titles and texts only. Documents without a node count as one extra topic."""
    classes, count = table["label"].to_numpy(), table["label"].n_unique()

    def compute_nmi(topics: Any) -> float:
        return float(normalized_mutual_info_score(classes, topics))

    with tempfile.TemporaryDirectory() as directory:
        start = time.process_time()
        collection = Collection.build(
            table.select("title", "text"), Path(directory) / "built", **options
        )
        seconds = time.process_time() - start
        default = collection.table()["topic"].fill_null(-1)
        index, tree = collection.snapshot.index, collection.snapshot.require_map().tree
        vectors = index.get_vectors(index.live_docs)
        nodes = contingency_matrix(classes, tree.assign(vectors, layer=min(tree.depth, 4))[0])
        peer = KMeans(count, max_iter=50, random_state=0)
        return Scores(
            compute_nmi(collection.table(count)["topic"].fill_null(-1)),
            len(collection.topics()),
            compute_nmi(default),
            default.unique_counts().max() / len(table),
            float(nodes.max(axis=0).sum() / len(table)),
            seconds,
            compute_nmi(peer.fit_predict(vectors)) if k_means else None,
        )


def measure_samples(encoder: str, sample_count: int) -> Iterator[tuple[object, ...]]:
    """Average the scores of each tuning corpus over random samples of 98% of its rows."""
    means = []
    for name in TUNING_CORPORA:
        tables = (sample_rows(load_corpus(name), 0.98, seed) for seed in range(sample_count))
        scores = [score_topics(table, encoder=encoder) for table in tables]
        nmis, counts, default_nmis = np.array([result[:3] for result in scores]).T
        means.append((nmis.mean(), default_nmis.mean()))
        nmi_range, count_range = (
            f"{nmis.min():.3f}-{nmis.max():.3f}",
            f"{counts.min():.0f}-{counts.max():.0f}",
        )
        yield name, nmis.mean(), nmi_range, count_range, default_nmis.mean()
    mean_nmi, mean_default_nmi = np.mean(means, axis=0)
    yield "Mean", mean_nmi, "", "", mean_default_nmi


def measure_stability(sample_count: int, **options: Any) -> list[float]:
    """Return the adjusted Rand index of each pair of builds that differ in 1% of their rows."""
    path = get_data_directory() / "duplicates" / "hadoop" / "corpus.jsonl.gz"
    table, results = pl.read_ndjson(path).select("title", "text").with_row_index("id"), []
    for seed in range(sample_count):
        with tempfile.TemporaryDirectory() as directory:
            rows = sample_rows(table, 0.995, seed)
            collection = Collection.build(rows, Path(directory) / "built", id="id", **options)
            results.append(collection.table().select("id", pl.col("topic").fill_null(-1)))
    pairs = (first.join(second, on="id") for first, second in combinations(results, 2))
    return [float(adjusted_rand_score(pair["topic"], pair["topic_right"])) for pair in pairs]


def measure_other_corpora() -> Iterator[tuple[object, ...]]:
    for name in OTHER_CORPORA:
        table = load_corpus(name)
        scores = score_topics(table, k_means=True)
        size = f"{len(table):,} / {table['label'].n_unique()}"
        default = scores.default_count, scores.default_nmi, f"{scores.largest:.0%}"
        yield name, size, scores.nmi, scores.k_means, *default


def measure_imbalanced() -> Iterator[tuple[object, ...]]:
    for name in ENGLISH[:2]:
        table = load_corpus(name)
        scores = [
            score_topics(sample_imbalanced(table, label), True)
            for label in table["label"].unique().sort()
        ]
        nmis, peers = np.array([(result.nmi, result.k_means) for result in scores]).T
        counts = [result.default_count for result in scores]
        yield (
            name,
            nmis.mean(),
            nmis.min(),
            nmis.max(),
            peers.mean(),
            f"{min(counts)}-{max(counts)}",
        )


def measure_encoders(encoders: dict[str, dict[str, Any]]) -> Iterator[tuple[object, ...]]:
    for name, options in encoders.items():
        score_topics(load_corpus(ENGLISH[0])[::50], **options)  # compiles, and loads a model
        scores = [score_topics(load_corpus(corpus), **options) for corpus in ENGLISH]
        yield name, *(result.nmi for result in scores), scores[0].purity, f"{scores[0].seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", action="store_true", help="add the plugin: 10 CPU minutes")
    parser.add_argument("--hybrid", action="store_true", help="add the model2vec plugin")
    parser.add_argument("--samples", type=int, default=5, help="samples per corpus")
    options = parser.parse_args()
    plugin = {"embeddings": {"encoder": "embeddings"}} if options.embeddings else {}
    for encoder in ["lsi", "hybrid"] if options.hybrid else ["lsi"]:
        header = ["Corpus", "NMI", "Range", "Default topics", "NMI"]
        print_table(f"Samples, with {encoder}", header, measure_samples(encoder, options.samples))
        indices = measure_stability(options.samples, encoder=encoder)
        row = np.mean(indices), min(indices), max(indices)
        print_table("Adjusted Rand index of Hadoop builds", ["Mean", "Lowest", "Highest"], [row])
    header = ["Corpus", "Documents / classes", "NMI", "k-means", "Default topics", "NMI", "Largest"]
    print_table("Other corpora", header, measure_other_corpora())
    header = ["Corpus", "Mean NMI", "Lowest", "Highest", "k-means", "Default topics"]
    print_table("Each class in turn as half of the corpus", header, measure_imbalanced())
    header = ["Encoder", *ENGLISH, "Node purity", "CPU seconds"]
    print_table("Encoders", header, measure_encoders(ENCODERS | plugin))


if __name__ == "__main__":
    main()
