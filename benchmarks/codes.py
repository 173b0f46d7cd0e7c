"""Measure drafted themes on a public survey, and the rule `learn = true` on two corpora."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import precision_recall_fscore_support

from benchmarks.common import get_data_directory, print_table
from textsom import Collection, Study

WORLD_PROBLEMS = {"hunger": "näl[kä]", "poverty": "köyh", "war": r"\bso[dt]", "climate": "ilmasto"}
"""Regular expressions for the reference shares. They are model-written, and not read by textsom."""
CORPORA = {
    "Patient Joe": "surveys/patient_joe.csv",
    "Stack Overflow": "topics/stackoverflow.jsonl.gz",
}
MAX_ROW_COUNT = 2000
MAX_CLASS_COUNT = 6


def run_study(path: Path, settings: str, column: str, directory: Path) -> Study:
    spec = directory.with_suffix(".toml")
    spec.write_text(f"data = '{path}'\n{settings}\n[texts.q]\ncolumn = '{column}'\n", "utf-8")
    return Study.run(spec, directory)


def measure_themes(path: Path, stemmer: str, directory: Path) -> Iterator[list[object]]:
    """Yield each reference theme's share, and the drafted theme that overlaps it most."""
    settings = f"weight = 'paino'\nlanguage = 'fi'\nstemmer = '{stemmer}'"
    study = run_study(path, settings, "q11_3", directory / stemmer)
    dataset, summaries = study.dataset, study.codes(examples=0)
    variable, texts = dataset.variables["q_codes"], study.table()["q11_3"].fill_null("")
    for theme, pattern in WORLD_PROBLEMS.items():
        mask = np.array([bool(re.search(pattern, text.lower())) for text in texts])
        share = np.average(mask[variable.answered], weights=dataset.row_weights[variable.answered])
        best = max(summaries, key=lambda s: (variable.get_indicator(s.name) & mask).sum())
        rank = summaries.index(best) + 1
        yield [stemmer, theme, f"{share:.1%}", best.name, rank, f"{best.share:.1%}"]


def measure_learning(path: Path, directory: Path) -> Iterator[list[object]]:
    """Yield the mean precision, recall and F1 on the rows that a learned code does not list."""
    table = pl.read_csv(path) if path.suffix == ".csv" else pl.read_ndjson(path)
    table = table.sample(min(len(table), MAX_ROW_COUNT), seed=0)
    records = {"id": [*map(str, range(len(table)))], "text": table["text"].to_list()}
    collection = Collection.build(records, directory, text="text", id="id")
    ids, labels = np.array([*collection.dataset.ids]), table["label"].cast(pl.String).to_numpy()
    labels = labels[ids.astype(int)]
    classes, rng = np.unique(labels)[:MAX_CLASS_COUNT], np.random.default_rng(0)
    shuffled_rows = rng.permutation(len(ids))
    for description, count in (("5 examples", 5), ("20 examples", 20), ("200 coded rows", None)):
        scores = []
        for label in classes:
            expected = labels == label
            rows = shuffled_rows[expected[shuffled_rows]][:count] if count else shuffled_rows[:200]
            is_listed = np.isin(np.arange(len(ids)), rows)
            included, excluded = (ids[is_listed & m].tolist() for m in (expected, ~expected))
            rule = {"include": included, "exclude": excluded, "learn": True}
            collection.apply_codebook({"codes": {"code": rule}})
            actual = collection.dataset.variables["codes"].values[:, 0]
            scores.append(
                precision_recall_fscore_support(
                    expected[~is_listed], actual[~is_listed], average="binary", zero_division=0
                )[:3]
            )
        yield [description, *(f"{score:.2f}" for score in np.mean(scores, axis=0))]


def main() -> None:
    data = get_data_directory()
    with tempfile.TemporaryDirectory() as name:
        survey = data / "surveys/fsd2821_dev_coop_2012_fi.csv"
        print_table(
            "Drafted themes of FSD2821 q11_3",
            ["Stemmer", "Theme", "Reference", "Code", "Rank", "Share"],
            [row for s in ("voikko", "snowball") for row in measure_themes(survey, s, Path(name))],
        )
        for corpus, path in CORPORA.items():
            print_table(
                f"Learned codes of {corpus}",
                ["Input", "Precision", "Recall", "F1"],
                measure_learning(data / path, Path(name, corpus)),
            )


if __name__ == "__main__":
    main()
