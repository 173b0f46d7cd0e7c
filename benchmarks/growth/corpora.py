"""The corpora: public data where there is some, and seeded synthetic data otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from benchmarks.common import get_data_directory
from textsom.datasets.school_survey import generate_school_survey

_LOG_TEMPLATES = (
    "INFO request {a:x} from 10.{b}.{c}.1 served in {b} ms by worker-{c}",
    "WARN connection timeout to db-{b}.internal after {c} retries, session {a:x}",
    "ERROR failed to write block blk_{a} to /data/disk{b}/part-{c}: no space left",
    "INFO user u{a} logged in from terminal tty{b} with key {c}",
    "DEBUG cache miss for key item:{a}, loading {b} rows from shard {c}",
    "ERROR connection refused by queue-{b} on port {c}, dropping message {a:x}",
    "INFO checkpoint {a} completed, {b} segments merged and {c} deleted",
    "WARN certificate of host-{b} expires in {c} days, serial {a:x}",
)
_FIRST_HAN_CODE_POINT = 0x4E00


@dataclass(frozen=True)
class Corpus:
    """A family of tables with the columns `text` and `label`, by size."""

    generate: Callable[[int], pl.DataFrame]
    size: int
    """N, in `unit`."""
    unit: str
    words: tuple[str, str]
    """Two frequent words, for queries."""
    kind: Literal["collection", "study"] = "collection"
    suffix: str = ".csv"

    def generate_table(self, size: int) -> pl.DataFrame:
        """Return the table of `size`, with an id and synthetic variables to tabulate."""
        table, rng = self.generate(size), np.random.default_rng(0)
        row_count = len(table)
        labels = table["label"].cast(pl.String)
        return table.with_columns(
            id=pl.Series([f"r{row}" for row in range(row_count)]),
            label=labels,
            second_label=labels.zip_with(
                pl.Series(rng.random(row_count) < 0.8), labels.shuffle(seed=0)
            ),
            region=pl.Series(rng.choice(["north", "south", "east", "west"], row_count)),
            score=pl.Series(rng.normal(50, 10, row_count).round(1)),
            created=pl.Series(
                [
                    date(2024, 1, 1) + timedelta(int(day))
                    for day in rng.integers(730, size=row_count)
                ]
            ),
        )


@cache
def _read_shuffled(path: str) -> pl.DataFrame:
    return pl.read_ndjson(get_data_directory() / path).sample(fraction=1, shuffle=True, seed=0)


def _sample_rows(path: str, row_count: int) -> pl.DataFrame:
    return _read_shuffled(path).head(row_count).select("text", "label")


def _sample_titles(row_count: int) -> pl.DataFrame:
    return _sample_rows("topics/stackoverflow.jsonl.gz", row_count)


def _sample_finnish(row_count: int) -> pl.DataFrame:
    return _sample_rows("topics/eduskunta-fi.jsonl.zst", row_count)


def _sample_tickets(row_count: int) -> pl.DataFrame:
    table = _read_shuffled("tickets/github-issues.jsonl.gz")
    return table.head(row_count).select("title", "text", "label")


def _concatenate_abstracts(abstract_count: int) -> pl.DataFrame:
    """Return 40 documents, each of `abstract_count` abstracts from one of four arXiv fields."""
    table = _read_shuffled("topics/arxiv.jsonl.zst")
    fields = table["label"].str.split(".").list.first()
    rows = []
    for field in ("math", "cs", "astro-ph", "cond-mat"):
        texts = table["text"].filter(fields == field)
        parts = (texts.slice(index * abstract_count, abstract_count) for index in range(10))
        rows += [{"text": "\n\n".join(part), "label": field} for part in parts]
    return pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=0)


def _generate_logs(row_count: int) -> pl.DataFrame:
    """Return messages from a few templates, each with a unique token."""
    rng = np.random.default_rng(0)
    fields = rng.integers([len(_LOG_TEMPLATES), 2**40, 250, 250], size=(row_count, 4)).tolist()
    texts = [_LOG_TEMPLATES[index].format(a=a, b=b, c=c) for index, a, b, c in fields]
    return pl.DataFrame({"text": texts, "label": [text.split()[0] for text in texts]})


def _generate_chinese(row_count: int) -> pl.DataFrame:
    """Return unspaced sentences of two-character words with Zipfian frequencies, on 8 subjects."""
    rng = np.random.default_rng(0)
    characters = rng.integers(3000, size=(20_000, 2)) + _FIRST_HAN_CODE_POINT
    words = np.array(["问题", "系统", *(chr(first) + chr(second) for first, second in characters)])
    probabilities = 1 / np.arange(1, len(words) + 1)
    ranks = rng.choice(len(words), (row_count, 4, 10), p=probabilities / probabilities.sum())
    subjects = rng.integers(8, size=row_count)
    is_specific = rng.random(ranks.shape) < 0.5
    indices = (ranks + is_specific * (subjects[:, None, None] + 1) * 2000) % len(words)
    texts = ["。".join(map("".join, clauses)) + "。" for clauses in words[indices].tolist()]
    return pl.DataFrame({"text": texts, "label": [f"subject {index}" for index in subjects]})


def _generate_wide_table(column_count: int) -> pl.DataFrame:
    """Return 300 titles with `column_count` columns of numbers and categories."""
    table, rng = _sample_titles(300), np.random.default_rng(0)
    choices = (np.arange(1000), np.array(["yes", "no", "maybe"]), np.arange(100) / 10)
    return table.with_columns(
        pl.Series(f"field{index}", rng.choice(choices[index % 3], len(table)))
        for index in range(column_count)
    )


def _sample_answers(row_count: int) -> pl.DataFrame:
    """Return support questions of the first 10 intents by name, and of others as "other"."""
    table = _sample_rows("topics/banking77.jsonl.gz", row_count)
    intents = _read_shuffled("topics/banking77.jsonl.gz")["label"].unique().sort().head(10)
    is_listed = pl.col("label").is_in(intents.to_list())
    return table.with_columns(label=pl.when(is_listed).then("label").otherwise(pl.lit("other")))


def _generate_survey(respondent_count: int) -> pl.DataFrame:
    """Return the synthetic school survey, with real short texts as its open answers."""
    table = generate_school_survey(pupil_count=respondent_count)[0]
    items = table.select(pl.col(pl.Int8))
    items.columns = [f"block{index // 5}_{index % 5}" for index in range(items.width)]
    design = table.select("year", "school", "weight", "gender")
    return design.hstack(items).hstack(_sample_answers(respondent_count))


def _generate_wide_survey(item_count: int) -> pl.DataFrame:
    """Return 1,400 respondents, with blocks of 10 correlated five-point items."""
    table, rng = _generate_survey(1400).drop(r"^block.*$"), np.random.default_rng(0)
    factors = rng.normal(size=(item_count // 10, 1, len(table))) + rng.normal(size=len(table)) / 2
    latent = factors + rng.normal(size=(item_count // 10, 10, len(table)))
    return table.with_columns(
        pl.Series(f"block{block}_{item}", np.clip(np.rint(3 + 0.8 * values), 1, 5))
        for block, block_values in enumerate(latent)
        for item, values in enumerate(block_values)
    )


CORPORA = {
    "long": Corpus(_concatenate_abstracts, 20, "abstracts in each of 40 rows", ("model", "field")),
    "tiny": Corpus(_sample_titles, 2000, "rows", ("file", "using")),
    "logs": Corpus(_generate_logs, 2000, "rows", ("connection", "timeout"), suffix=".jsonl"),
    "Chinese": Corpus(_generate_chinese, 500, "rows", ("问题", "系统")),
    "Finnish": Corpus(_sample_finnish, 1000, "rows", ("hallitus", "Suomen")),
    "tickets": Corpus(_sample_tickets, 300, "rows", ("error", "version"), suffix=".jsonl"),
    "wide": Corpus(_generate_wide_table, 50, "columns of 300 rows", ("file", "using")),
    "survey": Corpus(_generate_survey, 500, "respondents", ("card", "account"), "study"),
    "wide-survey": Corpus(
        _generate_wide_survey,
        20,
        "items of 1,400 respondents",
        ("card", "account"),
        "study",
        ".sav",
    ),
}
