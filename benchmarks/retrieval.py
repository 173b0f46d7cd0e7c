"""Search quality against bm25s: rankings, ablations, cross-validated tuning and duplicate recall.

Pass any of `quality`, `parts`, `tuning`, `duplicates`, `embeddings` and `reranking` to run only
those tables. The last two need plugins/embeddings and run only on request.
"""

import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bm25s
import numpy as np
import polars as pl
import Stemmer
from scipy.stats import binomtest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.common import get_data_directory, print_table
from textsom import Collection
from textsom.registry import default_registry
from textsom.retrieval import evaluation
from textsom.retrieval.default_ranker import RankerParameters
from textsom.retrieval.options import SearchOptions
from textsom.retrieval.searcher import Searcher

ENGLISH = ("cranfield", "cisi", "npl", "scifact")
FINNISH = "tydiqa-fi"
MEASURES = ("nDCG@10", "MAP")
PARTS = ("burstiness", "variants", "title", "feedback", "map", "smoothing", "proximity")
LEVELS = {
    "k1": (0.6, 0.9, 1.2),
    "b": (0.55, 0.65, 0.75),
    "burstiness": (0.0, 0.5, 1.0),
    "variants": (0.0, 0.25, 0.5),
    "title": (0.0, 1.0, 2.0),
    "feedback": (1.0, 2.0, 3.0),
    "feedback_exponent": (4.0, 8.0, 16.0),
    "map": (0.0, 0.2, 0.4),
    "smoothing": (0.0, 0.3, 0.6),
    "proximity": (0.0, 0.6, 1.2),
}
TRIALS, TUNING_DEPTH, TUNING_QUERY_COUNT = 100, 100, 150
RERANKED_QUERY_COUNTS = {"cranfield": 25, "npl": 40, "scifact": 20}
"""Small samples, because the model takes up to four CPU seconds per query."""


def run_bm25s(
    corpus: pl.DataFrame, queries: Mapping[str, str], k: int, language: str = "english"
) -> dict[str, list[str]]:
    """Run bm25s with its defaults and Snowball. It has stop words for English only."""
    options = {
        "stopwords": "en" if language == "english" else None,
        "stemmer": Stemmer.Stemmer(language),
        "show_progress": False,
    }
    index, ids = bm25s.BM25(), corpus["_id"].to_numpy()
    texts = (corpus["title"].fill_null("") + " " + corpus["text"].fill_null("")).to_list()
    index.index(bm25s.tokenize(texts, **options), show_progress=False)
    query_tokens = bm25s.tokenize(list(queries.values()), **options)
    docs, scores = index.retrieve(query_tokens, k=min(k, len(ids)), show_progress=False)
    return {q: ids[d[s > 0]].tolist() for q, d, s in zip(queries, docs, scores, strict=True)}


type JudgedQueries = tuple[dict[str, str], evaluation.Judgements]


def sample_queries(judged_queries: JudgedQueries, count: int) -> JudgedQueries:
    """Return a seeded sample of at most `count` queries, with their judgements."""
    queries, judgements = judged_queries
    ids = np.random.default_rng(0).choice(sorted(queries), min(count, len(queries)), False).tolist()
    return {id_: queries[id_] for id_ in ids}, {id_: judgements[id_] for id_ in ids}


class Task:
    """A default build of a test collection, with its queries. Metrics follow `MEASURES`."""

    def __init__(self, directory: Path, output_directory: Path, **options: Any) -> None:
        self.directory, self.name = directory, directory.name
        self.collection = Collection.build(
            directory / "corpus.jsonl.gz", output_directory / self.name, overwrite=True, **options
        )
        self.test = self._read_queries("")
        suffix = "-train" if (directory / "qrels-train.tsv").exists() else ""
        self.training = sample_queries(self._read_queries(suffix), TUNING_QUERY_COUNT)

    def _read_queries(self, suffix: str) -> JudgedQueries:
        judgements = evaluation.read_judgements(self.directory / f"qrels{suffix}.tsv")
        queries = evaluation.read_queries(self.directory / f"queries{suffix}.jsonl")
        return {id_: text for id_, text in queries.items() if id_ in judgements}, judgements

    def evaluate(
        self, settings: RankerParameters | None = None, tuning: bool = False, **options: Any
    ) -> np.ndarray:
        queries, judgements = self.training if tuning else self.test
        searcher = Searcher(self.collection.snapshot, settings)
        depth = TUNING_DEPTH if tuning else evaluation.EVALUATION_DEPTH
        results = searcher.search_many(queries.values(), depth, SearchOptions(**options))
        run = {id_: [hit.id for hit in hits] for id_, hits in zip(queries, results, strict=True)}
        return np.array([*evaluation.compute_measures(run, judgements, MEASURES).values()])

    @cached_property
    def peer_metrics(self) -> np.ndarray:
        corpus = pl.read_ndjson(self.directory / "corpus.jsonl.gz")
        language = "finnish" if self.name == FINNISH else "english"
        run = run_bm25s(corpus, self.test[0], evaluation.EVALUATION_DEPTH, language)
        return np.array([*evaluation.compute_measures(run, self.test[1], MEASURES).values()])


def format_row(label: str, tasks: Sequence[Task], metrics: Sequence[np.ndarray]) -> list[str]:
    """Format each collection's metrics, and their mean ratio to bm25s over `ENGLISH`."""
    ratios = [
        f / task.peer_metrics
        for task, f in zip(tasks, metrics, strict=True)
        if task.name in ENGLISH
    ]
    return [label, *(f"{a:.3f} / {b:.3f}" for a, b in [*metrics, np.mean(ratios, axis=0)])]


def measure_rankings(tasks: Sequence[Task]) -> Iterator[list[str]]:
    yield format_row("bm25s, stemmed", tasks, [task.peer_metrics for task in tasks])
    for label, options in {
        "`--model tfidf`": {"model": "tfidf"},
        **{
            f"`--expand {name}`": {"expand": name}
            for name in ("none", "rm3", "rocchio", "map", "words")
        },
        "The default": {},
    }.items():
        yield format_row(label, tasks, [task.evaluate(**options) for task in tasks])


def measure_ablations(tasks: Sequence[Task]) -> Iterator[list[str]]:
    default = RankerParameters()
    settings = replace(default, **dict.fromkeys(PARTS, 0.0))
    rankings = {"BM25 with the default's k1 and b": settings}
    for part in PARTS:
        rankings[f"+ {part}"] = settings = replace(settings, **{part: getattr(default, part)})
    rankings |= {f"The default without {part}": replace(default, **{part: 0.0}) for part in PARTS}
    for label, settings in rankings.items():
        yield format_row(label, tasks, [task.evaluate(settings) for task in tasks])


def decode_parameters(points: np.ndarray) -> RankerParameters:
    """Average grid points, whose -1, 0 and 1 select a parameter's low, middle or high level."""
    values = np.take_along_axis(np.array([*LEVELS.values()]).T, np.atleast_2d(points) + 1, axis=0)
    return RankerParameters(**dict(zip(LEVELS, values.mean(axis=0).round(2).tolist(), strict=True)))


def predict_gains(task: Task, trials: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Predict the mean metric ratio to plain BM25 at each point of `grid`.

    A quadratic response surface fitted to `trials` replaces a full grid search and smooths noise.
    """
    plain = task.evaluate(tuning=True, expand="none")
    gains = [
        np.mean(task.evaluate(decode_parameters(point), tuning=True) / plain) for point in trials
    ]
    surface = make_pipeline(PolynomialFeatures(2), Ridge(alpha=1.0))
    return surface.fit(trials, gains).predict(grid)


def select_parameters(tasks: Sequence[Task]) -> dict[str, RankerParameters]:
    """Select parameters with each collection left out, and with none left out (key `none`).

    The objective is the sum of the mean gain and the minimum gain over the collections. The optimum
    is flat, so the top 1% of the grid points are averaged.
    """
    grid = np.array([*product((-1, 0, 1), repeat=len(LEVELS))])
    trials = np.random.default_rng(0).choice(grid, TRIALS, replace=False)
    gains = {task.name: predict_gains(task, trials, grid) for task in tasks}
    selected = {}
    for left_out in [*gains, "none"]:
        others = np.array([gain for name, gain in gains.items() if name != left_out])
        best = np.argsort(-others.mean(axis=0) - others.min(axis=0))[: len(grid) // 100]
        selected[left_out] = decode_parameters(grid[best])
    return selected


def find_duplicate_hits(directory: Path, output_directory: Path) -> dict[str, list[bool]]:
    """For each link, return whether the duplicate is in the query report's top 10."""
    source = directory / "corpus.jsonl.gz"
    links = pl.read_csv(directory / "duplicates.tsv", separator="\t", infer_schema=False)
    query_ids, duplicate_ids = links.get_columns()
    corpus = pl.read_ndjson(source)
    texts = dict(zip(corpus["_id"], corpus["title"] + " " + corpus["text"], strict=True))
    run = run_bm25s(corpus, {id_: texts[id_] for id_ in query_ids}, 11)
    results = Collection.build(
        source, output_directory / directory.name, overwrite=True
    ).similar_many(query_ids)
    top_ids = {
        "bm25s": [[other for other in run[id_] if other != id_][:10] for id_ in query_ids],
        "similar": [[hit.id for hit in hits] for hits in results],
    }
    return {
        name: [*map(list.__contains__, top, duplicate_ids, strict=True)]
        for name, top in top_ids.items()
    }


def measure_duplicate_recall(data: Path, output_directory: Path) -> Iterator[list[object]]:
    for name in ("hadoop", "eclipse"):
        outcomes = find_duplicate_hits(data / "duplicates" / name, output_directory)
        cells = []
        for hits in outcomes.values():
            low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
            cells.append(f"{np.mean(hits):.1%} ({low:.0%} to {high:.0%})")
        yield [name, len(outcomes["similar"]), *cells]


def measure_encoders(data: Path, output_directory: Path) -> Iterator[list[object]]:
    for encoder in ("lsi", "embeddings"):
        task = Task(data / "retrieval/scifact", output_directory, encoder=encoder)
        yield [encoder, *task.evaluate()]


def measure_reranking(tasks: Sequence[Task]) -> Iterator[list[object]]:
    """Compare nDCG@10 on a seeded sample of queries, with the model's scores computed once."""
    model = default_registry().create("reranker", "cross-encoder")
    model.score("warm-up", ["text"])
    score_texts = cache(model.score)
    for task in tasks:
        sample = sample_queries(task.test, RERANKED_QUERY_COUNTS[task.name])
        evaluate = partial(task.collection.evaluate, *sample, measures=["nDCG@10"], k=10, jobs=1)
        scores, start = [evaluate()["nDCG@10"]], time.process_time()
        for weight in (model.weight, 1.0):
            reranker = SimpleNamespace(
                score=lambda query, texts: score_texts(query, tuple(texts)),
                depth=model.depth,
                weight=weight,
            )
            scores.append(evaluate(rerank=reranker)["nDCG@10"])
        yield [task.name, *scores, (time.process_time() - start) / len(sample[0])]


def print_search_tables(data: Path, output_directory: Path, table_names: Sequence[str]) -> None:
    tasks = [Task(data / "retrieval" / name, output_directory) for name in (*ENGLISH, FINNISH)]
    header = ["nDCG@10 / MAP", *ENGLISH, FINNISH, "Mean ratio to bm25s, English"]
    if "quality" in table_names:
        print_table("Rankings", header, measure_rankings(tasks))
    if "parts" in table_names:
        print_table("The default's parts", header, measure_ablations(tasks))
    if "tuning" in table_names:
        selected = select_parameters(tasks)
        parameter_sets = selected | {"(the default)": RankerParameters()}
        rows = (
            [name, *(f"{getattr(s, key):g}" for key in LEVELS)]
            for name, s in parameter_sets.items()
        )
        print_table("Chosen settings", ["Left out", *LEVELS], rows)
        metrics = [task.evaluate(selected[task.name]) for task in tasks]
        print_table(
            "Each set left out", header, [format_row("The default, left out", tasks, metrics)]
        )


def main(table_names: Sequence[str] = ()) -> None:
    default_names = ("quality", "parts", "tuning", "duplicates")
    if {*table_names} - {*default_names, "embeddings", "reranking"}:
        sys.exit(__doc__)
    data, table_names = get_data_directory(), table_names or default_names
    with tempfile.TemporaryDirectory() as directory:
        output_directory = Path(directory)
        if {"quality", "parts", "tuning"} & {*table_names}:
            print_search_tables(data, output_directory, table_names)
        if "duplicates" in table_names:
            header = ["Reports", "Links", "bm25s", "`similar`"]
            title = "The duplicate is in the top 10, with 95% Wilson intervals"
            print_table(title, header, measure_duplicate_recall(data, output_directory))
        if "reranking" in table_names:
            tasks = [
                Task(data / "retrieval" / name, output_directory) for name in RERANKED_QUERY_COUNTS
            ]
            header = ["nDCG@10", "The default", "Reranked", "`weight=1`", "CPU seconds per query"]
            print_table("The cross-encoder", header, measure_reranking(tasks))
        if "embeddings" in table_names:
            print_table(
                "SciFact by encoder",
                ["Encoder", *MEASURES],
                measure_encoders(data, output_directory),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
