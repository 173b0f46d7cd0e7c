"""Build time against tantivy, model2vec and bm25s, on raw text, and `add` against a rebuild."""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import bm25s
import polars as pl
import Stemmer
import tantivy
from model2vec import StaticModel
from sklearn.cluster import MiniBatchKMeans

from benchmarks.common import (
    Ratio,
    get_data_directory,
    measure_min_time,
    print_ratios,
    print_table,
    time_interleaved,
)
from benchmarks.directory_size import build_tantivy_index
from textsom import Collection
from textsom.kernels.threads import resolve_thread_count

ARXIV = "topics/arxiv.jsonl.zst"
NEWSGROUPS = "topics/20newsgroups.jsonl.zst"
GITHUB_ISSUES = "tickets/github-issues.jsonl.gz"
CLUSTER_COUNT = 50


def read_texts(path: Path) -> list[str]:
    return pl.read_ndjson(path).select(pl.col("title") + " " + pl.col("text")).to_series().to_list()


def build_collection(path: Path, map: bool) -> None:
    with tempfile.TemporaryDirectory() as directory:
        Collection.build(path, Path(directory, "c"), map=map)


def index_file_with_tantivy(path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        build_tantivy_index(path, Path(directory), resolve_thread_count(None))


def index_texts_with_tantivy(texts: list[str]) -> None:
    """Index texts that are in memory, and store none of them."""
    schema = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="en_stem").build()
    with tempfile.TemporaryDirectory() as directory:
        index = tantivy.Index(schema, path=directory)
        writer = index.writer(512_000_000, resolve_thread_count(None))
        for text in texts:
            writer.add_document(tantivy.Document(text=text))
        writer.commit()
        writer.wait_merging_threads()


def index_texts_with_bm25s(texts: list[str]) -> None:
    stemmer = Stemmer.Stemmer("english")
    tokens = bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False)
    bm25s.BM25().index(tokens, show_progress=False)


def cluster_embeddings(model: StaticModel, texts: list[str]) -> None:
    MiniBatchKMeans(CLUSTER_COUNT, random_state=0).fit(model.encode(texts))


def measure_ratios() -> list[Ratio]:
    """Compare with peers that start from texts in memory, while textsom starts from the file."""
    path = get_data_directory() / ARXIV
    texts = read_texts(path)
    model = StaticModel.from_pretrained("minishlab/potion-base-8M", force_download=False)
    jobs = {
        "tantivy": partial(index_texts_with_tantivy, texts),
        "index": partial(build_collection, path, map=False),
        "clusters": partial(cluster_embeddings, model, texts),
        "default": partial(build_collection, path, map=True),
    }
    tantivy_time, index_time, cluster_time, default_time = time_interleaved(jobs, 2).values()
    peers = "tantivy, plus model2vec's potion-base-8M with MiniBatchKMeans"
    return [
        Ratio("File to saved index, `--no-map`", "tantivy", tantivy_time, index_time, "s", 2),
        Ratio("The default build", peers, tantivy_time + cluster_time, default_time, "s", 1.5),
    ]


def time_add(path: Path) -> float:
    """Return the median time of adding 100 documents."""
    queries = pl.read_ndjson(path.with_name("arxiv-queries.jsonl"))
    new_rows = pl.read_ndjson(path)[: len(queries)].with_columns(
        id="new" + pl.col("id"), title=queries["text"]
    )
    with tempfile.TemporaryDirectory() as directory:
        collection = Collection.build(path, Path(directory, "c"))
        batches = new_rows.iter_slices(100)
        return statistics.median(
            measure_min_time(lambda: collection.add(next(batches)), 1) for _ in range(9)
        )


def measure_other_jobs(with_bertopic: bool) -> Iterator[tuple[str, float]]:
    data = get_data_directory()
    texts = read_texts(data / ARXIV)
    jobs = {
        "arXiv, tantivy from the file, storing texts": partial(
            index_file_with_tantivy, data / ARXIV
        ),
        "arXiv, bm25s from memory, saving nothing": partial(index_texts_with_bm25s, texts),
    }
    for name, file in (("20 Newsgroups", NEWSGROUPS), ("GitHub issues", GITHUB_ISSUES)):
        jobs[f"{name}, `--no-map`"] = partial(build_collection, data / file, map=False)
        jobs[f"{name}, default"] = partial(build_collection, data / file, map=True)
    yield from time_interleaved(jobs, rounds=1).items()
    yield "arXiv, adding 100 documents", time_add(data / ARXIV)
    if with_bertopic:
        from bertopic import BERTopic

        texts = read_texts(data / NEWSGROUPS)
        seconds = measure_min_time(lambda: BERTopic().fit_transform(texts), repeats=1)
        yield "20 Newsgroups, BERTopic", seconds


def main() -> None:
    print_ratios("Building", measure_ratios())
    print_table("Other builds", ["Job", "Seconds"], measure_other_jobs("--bertopic" in sys.argv))


if __name__ == "__main__":
    main()
