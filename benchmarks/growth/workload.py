"""The input files and arguments of the operations, for one corpus at one size."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyreadstat

from benchmarks.growth.corpora import Corpus

_SCALE_LABELS = {1: "never", 2: "rarely", 3: "sometimes", 4: "often", 5: "always"}
_QUERY_COUNT = 20


@dataclass(frozen=True)
class Workload:
    """What the operations read. Batches grow with the table, except for the queries."""

    data: Path
    spec: Path
    """The study's specification. A collection has none."""
    map: str | None
    """The study's open question."""
    title: str
    """The title column, or an empty string."""
    additions: Path
    """One percent of the rows, with new ids."""
    ids: list[str]
    """The ids of one percent of the rows."""
    texts: list[str]
    """Five percent of the texts."""
    texts_file: Path
    word: str
    query: str
    boolean_query: str
    queries: dict[str, str]
    queries_file: Path
    qrels_file: Path
    codes: dict[str, dict[str, object]]
    codebook_file: Path
    output: Path
    """The path, without a suffix, of anything that an operation writes."""


def write_workload(corpus: Corpus, size: int, directory: Path) -> Workload:
    """Generate the table of `corpus` at `size`, and write the input files to `directory`."""
    table = corpus.generate_table(size)
    sample, (word, other_word) = table.head(max(1, len(table) // 100)), corpus.words
    query_rows = table.head(_QUERY_COUNT).select("id", pl.col("text").str.head(60))
    workload = Workload(
        data=directory / f"data{corpus.suffix}",
        spec=directory / "spec.toml",
        map="text" if corpus.kind == "study" else None,
        title="title" if "title" in table.columns else "",
        additions=directory / f"additions{corpus.suffix}",
        ids=sample["id"].to_list(),
        texts=table["text"].head(len(table) // 20).to_list(),
        texts_file=directory / "texts.jsonl",
        word=word,
        query=f"{word} {other_word}",
        boolean_query=f'({word[:3]}* OR "{word} {other_word}") AND NOT {other_word}',
        queries=dict(query_rows.iter_rows()),
        queries_file=directory / "queries.jsonl",
        qrels_file=directory / "qrels.tsv",
        codes={
            "first": {"query": word},
            "second": {"query": f"{other_word} AND NOT {word}"},
            "learned": {"include": table["id"].head(10).to_list(), "learn": True},
        },
        codebook_file=directory / "codebook.toml",
        output=directory / "output" / "result",
    )
    _write_table(table, workload.data)
    additions = sample.with_columns(id="new " + pl.col("id"), text=pl.col("text") + f" {word}")
    _write_table(additions, workload.additions)
    _write_table(pl.DataFrame({"text": workload.texts}), workload.texts_file)
    _write_table(query_rows, workload.queries_file)
    workload.qrels_file.write_text("".join(f"{id}\t{id}\t1\n" for id in workload.queries))
    codebook = (_format_section(f"codes.{name}", rule) for name, rule in workload.codes.items())
    workload.codebook_file.write_text("".join(['name = "themes"\n', *codebook]), "utf-8")
    if corpus.kind == "study":
        workload.spec.write_text(_format_spec(table.columns, workload.data))
    return workload


def _write_table(table: pl.DataFrame, path: Path) -> None:
    if path.suffix == ".sav":
        labels = {name: _SCALE_LABELS for name in table.columns if name.startswith("block")}
        pyreadstat.write_sav(table, str(path), variable_value_labels=labels)
    elif path.suffix == ".csv":
        table.write_csv(path)
    else:
        table.write_ndjson(path)


def _format_section(name: str, entries: dict[str, object]) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in entries.items())
    return (f"[{name}]\n" if name else "") + "".join(lines)


def _format_spec(columns: list[str], data: Path) -> str:
    design = {"data": data.name, "id": "id", "weight": "weight", "cluster": "school"}
    background = ["year", "gender", "label", "second_label", "region", "score", "created"]
    blocks: dict[str, list[str]] = {}
    for column in columns:
        if column.startswith("block"):
            blocks.setdefault(column.partition("_")[0], []).append(column)
    return (
        _format_section("", {**design, "background": background})
        + "".join(_format_section(f"blocks.{name}", {"items": blocks[name]}) for name in blocks)
        + _format_section("texts.text", {"column": "text"})
    )
