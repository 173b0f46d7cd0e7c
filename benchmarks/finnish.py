"""Finnish: lemma accuracy, search and build time, with the Voikko plugin and with Snowball."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.common import get_data_directory, measure_min_time, print_table
from textsom import Collection
from textsom.registry import default_registry

STEMMERS = {
    "Snowball": ("snowball", {}),
    "Voikko by libvoikko": ("voikko", {"route": "libvoikko"}),
    "Voikko by pyvoikko": ("voikko", {"route": "pyvoikko"}),
}


def measure_lemma_accuracy(data: Path) -> Iterator[list]:
    """Score alphabetic tokens, ignoring case and compound boundary marks."""
    for name in ("tdt-dev", "pud-test"):
        path = data / "lemmas" / f"{name}.tsv.gz"
        table = pl.read_csv(path, separator="\t", has_header=False, quote_char=None).drop_nulls()
        tokens = [(w.lower(), lemma.lower().replace("#", "")) for w, lemma, _ in table.rows()]
        tokens = [(word, lemma) for word, lemma in tokens if word.isalpha()]
        words = sorted({word for word, _ in tokens})
        term_tables = []
        for stemmer, settings in STEMMERS.values():
            stems = (
                default_registry().create("stemmer", stemmer, settings, language="fi").stem(words)
            )
            term_tables.append(dict(zip(words, stems.terms, strict=True)))
        accuracies = [
            sum(terms[w] == lemma for w, lemma in tokens) / len(tokens) for terms in term_tables
        ]
        agreement = sum(term_tables[1][word] == term_tables[2][word] for word in words) / len(words)
        yield [name, *accuracies, f"{agreement:.4f}"]


def build_collection(source: Path, temp_directory: str, label: str) -> Collection:
    stemmer, settings = STEMMERS[label]
    overrides = {f"stemmer.{key}": value for key, value in settings.items()}
    return Collection.build(
        source, Path(temp_directory, "c"), stemmer=stemmer, set=overrides, overwrite=True
    )


def measure_search_quality(data: Path, temp_directory: str) -> Iterator[list]:
    directory = data / "retrieval" / "tydiqa-fi"
    files = directory / "queries.jsonl", directory / "qrels.tsv"
    for label in STEMMERS:
        collection = build_collection(directory / "corpus.jsonl.gz", temp_directory, label)
        plain, default = (
            collection.evaluate(*files, measures=["nDCG@10"], k=10, **options)["nDCG@10"]
            for options in ({"expand": "none"}, {})
        )
        yield [label, plain, default]


def measure_build_times(data: Path, temp_directory: str) -> Iterator[list]:
    source, times = data / "topics" / "eduskunta-fi.jsonl.zst", []
    for label in STEMMERS:
        repeats = 1 if "pyvoikko" in label else 3
        times.append(
            measure_min_time(
                lambda label=label: build_collection(source, temp_directory, label), repeats
            )
        )
        yield [label, times[-1], times[-1] / times[0]]


def main() -> None:
    if "voikko" not in default_registry().list_names("stemmer"):
        sys.exit("Install plugins/voikko, and Debian's libvoikko1 and voikko-fi.")
    data = get_data_directory()
    print_table(
        "Lemma accuracy", ["treebank", *STEMMERS, "routes agree"], measure_lemma_accuracy(data)
    )
    with tempfile.TemporaryDirectory() as temp_directory:
        header = ["stemmer", "plain BM25", "default search"]
        print_table("nDCG@10 on tydiqa-fi", header, measure_search_quality(data, temp_directory))
        header = ["stemmer", "seconds", "times Snowball's"]
        print_table("Building eduskunta-fi", header, measure_build_times(data, temp_directory))


if __name__ == "__main__":
    main()
