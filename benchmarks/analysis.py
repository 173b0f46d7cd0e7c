"""Mixed languages: retrieval quality in a bilingual collection, and language identification."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import get_data_directory, print_table
from textsom import Collection
from textsom.retrieval import evaluation
from textsom.text.languages import stop_words
from textsom.text.mixed_languages import LanguageClassifier

COLLECTIONS = {"scifact": "en", "tydiqa-fi": "fi"}
SHORT_ANSWERS = {
    "fi": ("fsd2821_dev_coop_2012_fi", "q11_3"),
    "en": ("gadarian", "open.ended.response"),
}


def measure_mixed_retrieval(
    data_directory: Path, output_directory: Path
) -> tuple[dict[str, tuple[float, float]], set[str]]:
    """Return each collection's nDCG@10 alone and mixed, and the labels that are stop words."""
    directories = {name: data_directory / "retrieval" / name for name in COLLECTIONS}
    corpora = {
        name: pl.read_ndjson(directory / "corpus.jsonl.gz").select(
            (name + pl.col("_id")).alias("id"), "title", "text"
        )
        for name, directory in directories.items()
    }
    mixed = Collection.build(pl.concat(corpora.values()), output_directory / "mixed")
    scores = {}
    for name, directory in directories.items():
        judgements = {
            query: {name + id_: grade for id_, grade in grades.items()}
            for query, grades in evaluation.read_judgements(directory / "qrels.tsv").items()
        }
        alone, combined = (
            collection.evaluate(directory / "queries.jsonl", judgements, measures=["nDCG@10"])
            for collection in (Collection.build(corpora[name], output_directory / name), mixed)
        )
        scores[name] = alone["nDCG@10"], combined["nDCG@10"]
    labels = {word.lower() for topic in mixed.topics() for word in topic.keywords}
    return scores, labels & frozenset().union(*map(stop_words, COLLECTIONS.values()))


def measure_identification(data_directory: Path) -> Iterator[list[object]]:
    """Classify the answers of one-language surveys, with their language as the last candidate."""
    for code, (name, column) in SHORT_ANSWERS.items():
        answers = pl.read_csv(data_directory / "surveys" / f"{name}.csv", infer_schema=False)[
            column
        ]
        texts = answers.filter(answers.str.contains(r"\p{L}")).to_list()
        classifier = LanguageClassifier([*(c for c in ("sv", "fi", "en") if c != code), code])
        is_correct = np.array([classifier.classify_text(text) == 2 for text in texts])
        is_short = np.array([len(text.split()) <= 2 for text in texts])
        yield [
            name,
            len(texts),
            is_correct.mean(),
            int(is_short.sum()),
            is_correct[is_short].mean(),
        ]


def main() -> None:
    data_directory = get_data_directory()
    with tempfile.TemporaryDirectory() as directory:
        scores, function_words = measure_mixed_retrieval(data_directory, Path(directory))
    print_table(
        "nDCG@10 in a bilingual collection",
        ["Collection", "Alone", "Mixed", "Ratio"],
        ([name, alone, mixed, mixed / alone] for name, (alone, mixed) in scores.items()),
    )
    print("\nStop words among the labels:", ", ".join(sorted(function_words)) or "none")
    print_table(
        "Language identification among Finnish, Swedish and English",
        ["Survey", "Answers", "Accuracy", "Answers of 1 or 2 words", "Their accuracy"],
        measure_identification(data_directory),
    )


if __name__ == "__main__":
    main()
