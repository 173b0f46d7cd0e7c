"""Search speed on 100,000 arXiv abstracts with 2,000 title queries, against bm25s and tantivy.

All jobs run warm on one thread and include query analysis. textsom's hits include their ids; the
peers fetch theirs only with snippets. Pass a directory to reuse the indexes between runs.
"""

import re
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import bm25s
import polars as pl
import Stemmer
import tantivy

from benchmarks.common import Ratio, get_data_directory, print_ratios, time_interleaved
from benchmarks.directory_size import build_tantivy_index
from benchmarks.explorer import ApiConnection, run_server, send_request
from textsom import Collection
from textsom.retrieval.snippets import SNIPPET_LENGTH

Job = Callable[[], object]
ADDITIONS = 500
SNIPPET_QUERY_COUNT = 1000
STEMMER = Stemmer.Stemmer("english")
BM25S_SCRIPT = """
import sys, bm25s, Stemmer
index = bm25s.BM25.load(sys.argv[1], mmap=True)
stemmer = Stemmer.Stemmer("english")
tokens = bm25s.tokenize(sys.argv[2], stopwords="en", stemmer=stemmer, show_progress=False)
print(index.retrieve(tokens, k=10, show_progress=False))
"""


def make_per_query_job(call: Callable[[str], object], queries: list[str]) -> Job:
    """Return a job that calls `call` per query and discards each result, as a server does."""
    return lambda: deque(map(call, queries), maxlen=0)


def tokenize(texts: list[str] | str) -> object:
    return bm25s.tokenize(texts, stopwords="en", stemmer=STEMMER, show_progress=False)


def build_indexes(directory: Path) -> None:
    source = get_data_directory() / "topics/arxiv.jsonl.zst"
    table = pl.read_ndjson(source)
    texts = (table["title"] + " " + table["text"]).to_list()
    if not (directory / "textsom").exists():
        Collection.build(source, directory / "textsom")
    if not (directory / "bm25s").exists():
        index = bm25s.BM25()
        index.index(tokenize(texts), show_progress=False)
        index.save(directory / "bm25s")
    if not (directory / "tantivy").exists():
        (directory / "tantivy").mkdir(parents=True)
        build_tantivy_index(source, directory / "tantivy")


def make_bm25s_jobs(directory: Path, queries: list[str]) -> dict[str, Job]:
    index = bm25s.BM25.load(directory / "bm25s", override_params={"backend": "numba"})

    def search(texts: list[str] | str) -> object:
        return index.retrieve(tokenize(texts), k=10, show_progress=False, n_threads=1)

    return {"bm25s": lambda: search(queries), "bm25s, by call": make_per_query_job(search, queries)}


class TantivySearcher:
    """Query stop words are removed and hits are not counted; both make tantivy faster."""

    def __init__(self, directory: Path) -> None:
        self._index = tantivy.Index.open(str(directory / "tantivy"))
        self._searcher, self._schema = self._index.searcher(), self._index.schema
        self._stop_words = {*bm25s.stopwords.STOPWORDS_EN}

    def search(self, text: str) -> object:
        return self._searcher.search(self._parse_query(text), 10, count=False)

    def search_with_snippets(self, text: str) -> object:
        query, searcher, results = self._parse_query(text), self._searcher, []
        generator = tantivy.SnippetGenerator.create(searcher, query, self._schema, "text")
        generator.set_max_num_chars(SNIPPET_LENGTH)
        for _, address in searcher.search(query, 10, count=False).hits:
            document = searcher.doc(address)
            snippet = generator.snippet_from_doc(document)
            results.append((document["id"], snippet.fragment(), snippet.highlighted()))
        return results

    def _parse_query(self, text: str) -> tantivy.Query:
        words = [word for word in re.findall(r"\w+", text.lower()) if word not in self._stop_words]
        return self._index.parse_query(" ".join(words), ["text"])


def make_textsom_jobs(collection: Collection, queries: list[str]) -> dict[str, Job]:
    index = collection.snapshot.index
    ids = list(index.get_ids(index.live_docs[-len(queries) :]))
    return {
        "plain": lambda: collection.search_many(queries, expand="none", jobs=1),
        "plain, by call": make_per_query_job(partial(collection.search, expand="none"), queries),
        "default": make_per_query_job(collection.search, queries),
        "similar": make_per_query_job(collection.similar, ids),
    }


def make_process_jobs(directory: Path, query: str) -> dict[str, Job]:
    def run(*command: object) -> Job:
        return lambda: subprocess.run([*map(str, command)], check=True, capture_output=True)

    return {
        "process": run(
            Path(sys.executable).with_name("textsom"), "search", directory / "textsom", query
        ),
        "bm25s script": run(sys.executable, "-c", BM25S_SCRIPT, directory / "bm25s", query),
    }


def make_addition_jobs(directory: Path, temp_directory: Path, queries: list[str]) -> dict[str, Job]:
    """Search the same documents in a fresh build and after `ADDITIONS` adds of five rows."""
    table = pl.read_ndjson(get_data_directory() / "topics/arxiv.jsonl.zst")
    initial_count = len(table) - 5 * ADDITIONS
    incremental = Collection.build(table[:initial_count], temp_directory / "grown", overwrite=True)
    for start in range(initial_count, len(table), 5):
        incremental.add(table[start : start + 5])
    collections = {"fresh": Collection.open(directory / "textsom"), "grown": incremental}
    return {
        f"{name} {expand}": partial(collection.search_many, queries, expand=expand, jobs=1)
        for name, collection in collections.items()
        for expand in ("none", "auto")
    }


def read_queries() -> list[str]:
    return pl.read_ndjson(get_data_directory() / "topics/arxiv-queries.jsonl")["text"].to_list()


def time_per_query(jobs: dict[str, Job], query_count: int) -> dict[str, float]:
    """Return each job's milliseconds per query."""
    return {name: 1000 * time / query_count for name, time in time_interleaved(jobs, 3).items()}


def measure_snippets(directory: Path) -> Iterator[Ratio]:
    """Both of textsom's rows use the default ranking. The peer has no HTTP server in either."""
    collection, queries = Collection.open(directory / "textsom"), read_queries()
    queries = queries[:SNIPPET_QUERY_COUNT]
    with run_server(collection.directory) as url, closing(ApiConnection(url)) as connection:

        def search_over_http() -> None:
            connection.close()  # the server closes a connection that idles during other jobs
            for query in queries:
                send_request(connection, "search", {"query": query})

        jobs = {
            "tantivy": make_per_query_job(TantivySearcher(directory).search_with_snippets, queries),
            "in Python": make_per_query_job(
                lambda query: [hit.snippet for hit in collection.search(query)], queries
            ),
            "over HTTP": search_over_http,
        }
        times = time_per_query(jobs, len(queries))
    for name in ("in Python", "over HTTP"):
        job, peer = f"A search with ten snippets, {name}", "tantivy with its snippet generator"
        yield Ratio(job, peer, times["tantivy"], times[name], "ms", 1)


def measure_rankings(directory: Path) -> Iterator[Ratio]:
    queries = read_queries()
    jobs = make_textsom_jobs(Collection.open(directory / "textsom"), queries)
    jobs |= make_bm25s_jobs(directory, queries)
    jobs["tantivy"] = make_per_query_job(TantivySearcher(directory).search, queries)
    times, per_query_peers = time_per_query(jobs, len(queries)), ("bm25s, by call", "tantivy")
    for job, name, peers, target in [
        ("Default search, no snippets", "default", ("tantivy",), 1),
        ("Plain BM25, in a batch", "plain", ("bm25s", "tantivy"), 3),
        ("Plain BM25, one call per query", "plain, by call", per_query_peers, 2),
        ("`similar`, one call per document", "similar", per_query_peers, 0.5),
    ]:
        peer = min(peers, key=times.__getitem__)
        yield Ratio(job, peer.split(",")[0], times[peer], times[name], "ms", target)


def measure_process(directory: Path) -> Ratio:
    times = time_interleaved(make_process_jobs(directory, read_queries()[0]), rounds=5)
    job, peer = "`textsom search` as a process", "a script that loads a bm25s index"
    return Ratio(job, peer, times["bm25s script"], times["process"], "s", 1.2)


def measure_additions(directory: Path, temp_directory: Path) -> Iterator[Ratio]:
    queries = read_queries()
    times = time_per_query(make_addition_jobs(directory, temp_directory, queries), len(queries))
    for name, expand in (("Plain BM25", "none"), ("Default search", "auto")):
        job, costs = (
            f"{name} after {ADDITIONS} additions",
            (times[f"fresh {expand}"], times[f"grown {expand}"]),
        )
        yield Ratio(job, "a fresh build", *costs, "ms", 0.67)


def measure_ratios(directory: Path | None = None) -> list[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        build_indexes(directory := directory or Path(name))
        return [
            *measure_snippets(directory),
            *measure_rankings(directory),
            measure_process(directory),
        ]


def main(directory: Path | None = None) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = directory or Path(name)
        print_ratios("Searching", measure_ratios(directory))
        print_ratios("Searching after additions", measure_additions(directory, Path(name)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
