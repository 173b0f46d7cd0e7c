"""Accuracy, calibration and speed of `train_classifier`, against word tf-idf with LinearSVC.

python -m benchmarks.classifiers [--encoder hybrid] [--draws 5] [few all tickets answers speed]
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import Ratio, get_data_directory, print_ratios, print_table, time_interleaved
from textsom import Collection

CORPORA = ("banking77", "stackoverflow", "clinc150")
ROWS_PER_CLASS = 10
CODED_ANSWER_COUNT = 200
TRAINING_FRACTION = 0.8


def read_corpus(name: str) -> pl.DataFrame:
    return pl.read_ndjson(next((get_data_directory() / "topics").glob(f"{name}.jsonl.*")))


def join_texts(table: pl.DataFrame) -> pl.Series:
    texts = table["text"].fill_null("")
    return table["title"].fill_null("") + " " + texts if "title" in table.columns else texts


def fit_baseline(texts: list[str], labels: np.ndarray) -> Pipeline:
    baseline = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=0))
    return baseline.fit(texts, labels)


def draw_rows_per_class(table: pl.DataFrame, seed: int) -> np.ndarray:
    """Return a mask of `ROWS_PER_CLASS` random rows of each class."""
    keys = pl.Series("key", np.random.default_rng(seed).random(len(table)))
    is_drawn = pl.col("key").rank().over("label") <= ROWS_PER_CLASS
    return table.with_columns(keys).select(is_drawn).to_series().to_numpy()


def draw_rows(table: pl.DataFrame, count: float, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(len(table)) < count


def build_collection(
    table: pl.DataFrame, masks: list[np.ndarray], directory: Path, encoder: str
) -> Collection:
    """Index all rows, with a column `draw_N` that has the labels of the rows of each mask."""
    draws = [
        table["label"].set(pl.Series(~m), None).alias(f"draw_{i}") for i, m in enumerate(masks)
    ]
    title = "title" if "title" in table.columns else ""
    rows = table.select("id", "text", *filter(None, [title]), *draws)
    return Collection.build(
        rows, directory, id="id", text="text", title=title, encoder=encoder, overwrite=True
    )


def compare_classifiers(
    collection: Collection, table: pl.DataFrame, mask: np.ndarray, draw: int
) -> pl.DataFrame:
    """Return both predictions of the rows outside `mask`."""
    texts = join_texts(table)
    collection.train_classifier(f"draw_{draw}")
    baseline = fit_baseline(texts.filter(mask).to_list(), table["label"].filter(mask).to_numpy())
    predictions = collection.dataset.table.select(
        ours=pl.col(f"draw_{draw}_predicted").fill_null(""),
        confidence=f"draw_{draw}_confidence",
        baseline=pl.Series(baseline.predict(texts.to_list()), dtype=pl.String),
        label=table["label"],
    )
    collection.remove_classifier(f"draw_{draw}")
    return predictions.filter(~mask)


def compute_calibration_error(predictions: pl.DataFrame) -> float:
    """Return the expected calibration error over ten confidence bins of equal width."""
    confidences = predictions["confidence"].fill_null(0).to_numpy()
    residuals = (predictions["ours"] == predictions["label"]).to_numpy() - confidences
    bins = (confidences * 10).astype(int).clip(max=9)
    return float(np.abs(np.bincount(bins, residuals)).sum() / len(bins))


def compute_accuracies(predictions: pl.DataFrame) -> list[float]:
    labels = predictions["label"]
    return [float((predictions[n] == labels).to_numpy().mean()) for n in ("baseline", "ours")]


def measure_corpora(
    names: list[str], directory: Path, encoder: str, draw_count: int, uses_all_rows: bool
) -> Iterator[list[object]]:
    for name in names:
        table = read_corpus(name)
        masks = [draw_rows_per_class(table, seed) for seed in range(draw_count)]
        masks += [draw_rows(table, TRAINING_FRACTION * len(table), 0)] * uses_all_rows
        collection = build_collection(table, masks, directory, encoder)
        results = [compare_classifiers(collection, table, m, i) for i, m in enumerate(masks)]
        groups = {f"{ROWS_PER_CLASS} per class": results[:draw_count], "80%": results[draw_count:]}
        for labelled, frames in groups.items():
            if frames:
                baseline, ours = np.mean([*map(compute_accuracies, frames)], axis=0)
                error = float(np.mean([*map(compute_calibration_error, frames)]))
                reduction = f"{1 - (1 - ours) / (1 - baseline):.0%}"
                yield [name, labelled, baseline, ours, reduction, error]


def measure_ratios() -> list[Ratio]:
    """Time training on 80% of the rows. `LinearSVC` cannot use more than one thread.

    The baseline's time is tokenizing and fitting. textsom starts from a built collection, and its
    time includes cross-validation, calibration, predicting every row, and the commit.
    """
    ratios = []
    for name in CORPORA:
        table = read_corpus(name)
        mask = draw_rows(table, TRAINING_FRACTION * len(table), 0)
        examples = join_texts(table).filter(mask).to_list(), table["label"].filter(mask).to_numpy()
        with tempfile.TemporaryDirectory() as directory:
            collection = build_collection(table, [mask], Path(directory) / "collection", "lsi")
            jobs = {
                "baseline": partial(fit_baseline, *examples),
                "one thread": partial(collection.train_classifier, "draw_0", jobs=1),
                "all cores": partial(collection.train_classifier, "draw_0"),
            }
            times = time_interleaved(jobs, rounds=3)
        peer_time = times.pop("baseline")
        ratios += [
            Ratio(f"Train on {name}, {threads}", "tf-idf and LinearSVC", peer_time, time, "s", 2)
            for threads, time in times.items()
        ]
    return ratios


def measure_tickets(directory: Path, encoder: str) -> list[float]:
    """Return the baseline's and our mean macro F1, with one classifier per repository."""
    issues = pl.read_ndjson(get_data_directory() / "tickets/github-issues.jsonl.gz")
    scores = []
    for table in issues.partition_by("repo"):
        mask = (table["split"] == "train").to_numpy()
        collection = build_collection(table, [mask], directory, encoder)
        frame = compare_classifiers(collection, table, mask, 0)
        options = {"labels": table["label"].unique().to_list(), "average": "macro"}
        scores.append([f1_score(frame["label"], frame[n], **options) for n in ("baseline", "ours")])
    return np.mean(scores, axis=0).tolist()


def measure_answers(data: Path, directory: Path, encoder: str, draw_count: int) -> list[float]:
    """Return the baseline's and our mean kappa on Patient Joe's uncoded answers."""
    table = pl.read_csv(data / "surveys/patient_joe.csv")
    masks = [draw_rows(table, CODED_ANSWER_COUNT, seed) for seed in range(draw_count)]
    collection = build_collection(table, masks, directory, encoder)
    frames = [compare_classifiers(collection, table, m, i) for i, m in enumerate(masks)]
    scores = [[cohen_kappa_score(f["label"], f[n]) for n in ("baseline", "ours")] for f in frames]
    return np.mean(scores, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.classifiers", description=__doc__)
    parser.add_argument("parts", nargs="*", default=["few", "all", "tickets", "answers", "speed"])
    parser.add_argument("--corpus", action="append", help=f"by default, {CORPORA}")
    parser.add_argument("--encoder", default="lsi")
    parser.add_argument("--draws", type=int, default=5, help="Patient Joe gets twice as many")
    options = parser.parse_args()
    parts, encoder, header = options.parts, options.encoder, ["Baseline", "textsom"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / "collection"
        if "answers" in parts:
            kappas = measure_answers(get_data_directory(), directory, encoder, 2 * options.draws)
            print_table("Patient Joe, kappa", header, [kappas])
        if "few" in parts or "all" in parts:
            print_table(
                "Accuracy",
                ["Corpus", "Labelled", *header, "Fewer errors", "ECE"],
                measure_corpora(
                    options.corpus or [*CORPORA],
                    directory,
                    encoder,
                    options.draws * ("few" in parts),
                    "all" in parts,
                ),
            )
        if "tickets" in parts:
            print_table("GitHub issues, macro F1", header, [measure_tickets(directory, encoder)])
    if "speed" in parts:
        print_ratios("Training time", measure_ratios())


if __name__ == "__main__":
    main()
