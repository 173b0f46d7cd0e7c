"""Topics through a refit, the detection of new subjects, splits, and `predict`'s confidence."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

from benchmarks.common import get_data_directory, print_table
from benchmarks.topics import load_corpus
from textsom import Collection

CORPORA = ("banking77", "stackoverflow", "clinc150")
WITHHELD_CLASS_COUNT = 3


def load_shuffled(name: str) -> pl.DataFrame:
    if name == "hadoop":
        table = pl.read_ndjson(get_data_directory() / "duplicates/hadoop/corpus.jsonl.gz")
    else:
        table = load_corpus(name)
    return table.sample(fraction=1, shuffle=True, seed=0).with_row_index("row")


def build_collection(table: pl.DataFrame, directory: Path) -> Collection:
    return Collection.build(table.select("row", "title", "text"), directory, id="row")


def add_and_refit(source: Collection, rows: pl.DataFrame) -> tuple[Collection, list[int]]:
    """Add `rows` to a copy of `source` and refit it; return it and its new topics."""
    directory = tempfile.mkdtemp(dir=source.directory.parent)
    collection = Collection.open(shutil.copytree(source.directory, directory, dirs_exist_ok=True))
    collection.add(rows.select("row", "title", "text"))
    return collection, collection.refit().new_topics


def measure_stability() -> Iterator[tuple[object, ...]]:
    for name in ("hadoop", *CORPORA):
        table = load_shuffled(name)
        old_count = len(table) * 4 // 5
        with tempfile.TemporaryDirectory() as directory:
            source = build_collection(table[:old_count], Path(directory, "built"))
            old_topics, cells = source.table()["topic"], []
            for proportion in (0.01, 0.25):
                rows = table[old_count:][: round(proportion * old_count)]
                refitted, new_topics = add_and_refit(source, rows)
                kept = refitted.table()["topic"][:old_count].eq_missing(old_topics).mean()
                cells += [kept, len(new_topics)]
            yield name, *cells


def measure_new_subjects() -> Iterator[tuple[object, ...]]:
    """Withhold some classes and a fifth of the other rows, then add each class with that fifth."""
    for name in CORPORA:
        table = load_shuffled(name)
        labels = table["label"].unique().sort().sample(WITHHELD_CLASS_COUNT, seed=0)
        others = table.filter(~pl.col("label").is_in(labels.implode()))
        old_count = len(others) * 4 // 5
        with tempfile.TemporaryDirectory() as directory:
            source = build_collection(others[:old_count], Path(directory, "built"))
            for label in labels:
                members = table.filter(label=label)
                refitted, new_topics = add_and_refit(
                    source, pl.concat([others[old_count:], members])
                )
                is_new = refitted.table()["topic"].is_in(new_topics).fill_null(False)
                hit_count = is_new[-len(members) :].sum()
                precision = hit_count / max(is_new.sum(), 1)
                yield name, label, len(new_topics), hit_count / len(members), precision


def measure_split() -> Iterator[tuple[object, ...]]:
    table = load_shuffled("banking77")
    with tempfile.TemporaryDirectory() as directory:
        collection = build_collection(table, Path(directory, "built"))
        largest = max(collection.topics(), key=lambda topic: topic.size)
        parts = collection.split_topic(largest.topic)
        table = table.with_columns(collection.table()["topic"]).filter(pl.col("topic").is_in(parts))
        nmi = normalized_mutual_info_score(table["label"], table["topic"])
        yield largest.name, largest.size, f"NMI {nmi:.2f}"
        for topic in collection.topics():
            if topic.topic in parts:
                counts = table.filter(topic=topic.topic)["label"].value_counts(sort=True)[:2]
                classes = ", ".join(f"{label} {n / topic.size:.0%}" for label, n in counts.rows())
                yield topic.name, topic.size, classes


def measure_out_of_scope_auroc() -> float:
    """Build on 80% of CLINC150, and rank the rest and the out-of-scope queries by confidence."""
    table = load_shuffled("clinc150")
    held_out = table[: len(table) // 5]["text"]
    outliers = pl.read_ndjson(get_data_directory() / "topics/clinc150-out-of-scope.jsonl")["text"]
    with tempfile.TemporaryDirectory() as directory:
        collection = build_collection(table[len(held_out) :], Path(directory, "built"))
        confidences = collection.predict([*held_out, *outliers])["confidence"]
    return float(roc_auc_score(np.arange(len(confidences)) < len(held_out), confidences))


def main() -> None:
    header = ["Corpus", "Kept after +1%", "New topics", "Kept after +25%", "New topics"]
    print_table("Refits", header, measure_stability())
    header = ["Corpus", "Withheld class", "New topics", "Recall", "Precision"]
    print_table("New subjects", header, measure_new_subjects())
    print_table("Splitting the largest topic", ["Topic", "Size", "Classes"], measure_split())
    print_table("Out-of-scope queries", ["AUROC"], [[measure_out_of_scope_auroc()]])


if __name__ == "__main__":
    main()
