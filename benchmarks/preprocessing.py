"""Topic NMI of texts wrapped in synthetic noise, and of clean corpora, after preprocessing."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.common import print_table
from benchmarks.noise import NOISES, add_noise
from benchmarks.topics import load_corpus
from textsom import Collection

NOISY_CORPORA = ("banking77", "stackoverflow", "search-snippets")
CLEAN_CORPORA = (*NOISY_CORPORA, "clinc150", "20newsgroups", "eduskunta-fi")
_CLASS_COUNT, _NOISY_SAMPLE_SIZE, _CLEAN_SAMPLE_SIZE = 15, 2_000, 6_000


def sample_corpus(
    name: str, size: int, class_count: int | None = None
) -> tuple[list[str], list[str]]:
    """Return the texts and labels of up to `size` documents of the first `class_count` classes."""
    table = load_corpus(name)
    table = table.filter(pl.col("label").is_in(sorted({*table["label"]})[:class_count]))
    table = table.sample(min(size, len(table)), seed=0)
    texts = [f"{title}\n{text}".strip() for title, text in table.select("title", "text").rows()]
    return texts, table["label"].to_list()


def measure_nmi(texts: Sequence[str], labels: Sequence[str], **options: Any) -> tuple[float, float]:
    """Return the NMI with as many topics as classes, and the share of tokens that are masked."""
    with tempfile.TemporaryDirectory() as directory:
        collection = Collection.build({"text": texts}, Path(directory) / "built", **options)
        topics = collection.table(len({*labels}))["topic"].fill_null(-1)
        return float(normalized_mutual_info_score(labels, topics)), collection.info()["masked"][
            "share"
        ]


def measure_noisy(**options: Any) -> Iterator[tuple[object, ...]]:
    samples = [sample_corpus(name, _NOISY_SAMPLE_SIZE, _CLASS_COUNT) for name in NOISY_CORPORA]
    clean = [measure_nmi(*sample, preprocessors=[])[0] for sample in samples]
    yield "None: NMI without preprocessing", *clean
    for noise in NOISES:
        noisy = [
            measure_nmi(add_noise(texts, noise), labels, **options)[0] for texts, labels in samples
        ]
        yield (
            noise,
            *(f"{nmi / reference:.2f}" for nmi, reference in zip(noisy, clean, strict=True)),
        )


def measure_clean() -> Iterator[tuple[object, ...]]:
    for name in CLEAN_CORPORA:
        sample = sample_corpus(name, _CLEAN_SAMPLE_SIZE)
        nmi, masked_share = measure_nmi(*sample)
        yield name, measure_nmi(*sample, preprocessors=[])[0], nmi, f"{masked_share:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-preprocess", action="store_true", help="leave the noise unmasked")
    options = {"preprocessors": []} if parser.parse_args().no_preprocess else {}
    print_table(
        "NMI as a ratio to the clean text's", ["Noise", *NOISY_CORPORA], measure_noisy(**options)
    )
    print_table("Clean corpora", ["Corpus", "NMI without", "NMI with", "Masked"], measure_clean())


if __name__ == "__main__":
    main()
