"""Retrieval evaluation with ir-measures: reads queries and qrels, and writes TREC runs."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
lazy import ir_measures

from textsom.errors import InputError, TextsomError, format_names
from textsom.retrieval.results import Hit
lazy from textsom.sources import streams
lazy from textsom.sources.columns import ID_NAMES, TEXT_NAMES, normalize_name
lazy from textsom.sources.inputs import read_table
lazy from textsom.sources.type_conversion import to_text

log = logging.getLogger(__name__)

MEASURES = ("nDCG@10", "MAP", "P@10", "R@100", "RR")
EVALUATION_DEPTH = 1000
_MAX_ERR_GRADE = 4
"""The highest grade that gdeval, which computes ERR, accepts."""

FilePath = str | os.PathLike[str]
Judgements = Mapping[str, Mapping[str, int]]
"""Relevance grades by query id and document id. A grade of 1 or more is relevant."""


def read_queries(file: FilePath, titles: bool = False) -> dict[str, str]:
    """Read query texts by id from a table, such as BEIR's `queries.jsonl`.

    If `titles` is true, the title column, if any, is prepended to each text as its first line.
    """
    table = read_table(Path(file))
    names = {normalize_name(name): name for name in table.columns}
    id_column = next((names[n] for n in ("queryid", "qid", *ID_NAMES) if n in names), None)
    text_column = next((names[n] for n in ("query", *TEXT_NAMES, "title") if n in names), None)
    if id_column is None or text_column is None:
        raise InputError(
            f"{file} needs the columns _id and text, "
            f"and has {format_names(table.columns) or 'none'}. "
            'A line of JSON would be {"_id": "1", "text": "printer offline"}.'
        )
    ids = to_text(table[id_column]).fill_null("").str.strip_chars()
    if len(
        invalid_ids := ids.filter(ids.is_duplicated() | (ids == "")).unique(maintain_order=True)
    ):
        raise InputError(
            f"{file} has the empty or repeated id {format_names(invalid_ids)}. "
            "Query ids must be unique."
        )
    texts = to_text(table[text_column]).fill_null("")
    if titles and names.get("title", text_column) != text_column:
        texts = to_text(table[names["title"]]).fill_null("") + "\n" + texts
    return dict(zip(ids, texts, strict=True))


def read_judgements(file: FilePath) -> Judgements:
    """Read qrels in BEIR's three columns, with or without a header, or in TREC's four."""
    if not Path(file).is_file():
        raise InputError(f"There is no file {file}. Check its name.")
    content = b"".join(streams.iter_line_blocks(Path(file), None))
    lines = streams.decode_bytes(content, file, "utf-8").splitlines()
    judgements: dict[str, dict[str, int]] = {}
    rows = [
        (line_number, _split_fields(line))
        for line_number, line in enumerate(lines, 1)
        if line.strip()
    ]
    for line_number, fields in rows:
        grade_match = (
            re.fullmatch(r"(-?[0-9]{1,4})(\.0*)?", fields[-1]) if len(fields) in (3, 4) else None
        )
        if grade_match:
            judgements.setdefault(fields[0], {})[fields[-2]] = int(grade_match[1])
        elif line_number != rows[0][0] or re.search(r"\d", fields[-1]):
            raise InputError(
                f"Line {line_number:,} of {file} must have a query id, a document id and an "
                f"integer grade, separated by tabs. It is {lines[line_number - 1][:80]!r}."
            )
    return judgements


def _split_fields(line: str) -> list[str]:
    """Split at tabs if there are enough, because ids may contain spaces; else at white space."""
    fields = [field.strip() for field in line.strip().split("\t")]
    return fields if len(fields) > 2 else line.split()


def select_judged_queries(queries: Mapping[str, str], judgements: Judgements) -> dict[str, str]:
    """Return the queries that have judgements, and log the counts of unmatched ids."""
    judged_queries = {id_: text for id_, text in queries.items() if id_ in judgements}
    if not judged_queries:
        raise InputError(
            "No query has judgements: the queries' ids are "
            f"{format_names(queries, 3) or 'none'}, and "
            f"the judged ones {format_names(judgements, 3) or 'none'}. Check that the files match."
        )
    if len(judged_queries) < len(queries):
        log.warning(
            "Queries skipped because they have no judgements: %s.",
            f"{len(queries) - len(judged_queries):,}",
        )
    if len(judged_queries) < len(judgements):
        log.warning(
            "Judged queries that are missing from the queries: %s.",
            f"{len(judgements) - len(judged_queries):,}",
        )
    return judged_queries


def parse_measures(names: Sequence[str]) -> dict[str, Any]:
    """Parse measure names such as `nDCG@10` into ir-measures objects, keyed by name."""
    try:
        import ir_measures
    except ImportError:
        raise TextsomError(
            "Evaluation needs the package ir-measures. Install it: pip install ir-measures"
        ) from None
    parsed = {}
    for name in names:
        try:
            # ir-measures' own parser fails on a cut-off from Python 3.14 on.
            base_name, separator, cutoff = name.partition("@")
            measure = ir_measures.parse_measure(base_name)
            if separator:
                measure @= float(cutoff) if "." in cutoff else int(cutoff)
            parsed[name] = measure
            ir_measures.evaluator([measure], {"query": {"document": 1}})
        except Exception as error:
            raise InputError(
                f"ir-measures cannot compute {name[:80]!r}. "
                f"Usual measures are {format_names(MEASURES)}."
            ) from error
    return parsed


def compute_measures(
    run: Mapping[str, Sequence[str]], judgements: Judgements, names: Sequence[str] = MEASURES
) -> dict[str, float]:
    """Compute the mean of each measure over the queries of a run.

    Parameters
    ----------
    run : mapping of str to sequence of str
        Ranked document ids by query id. A query without hits scores 0.
    judgements : Judgements
        Must cover every query of `run`.
    names : sequence of str
        Measure names of ir-measures.

    Returns
    -------
    dict of str to float
        The mean of each measure, by name.
    """
    measures = parse_measures(names)
    grades = {query: judgements[query] for query in run}
    max_grade = max((grade for row in grades.values() for grade in row.values()), default=0)
    if max_grade > _MAX_ERR_GRADE and any(measure.NAME == "ERR" for measure in measures.values()):
        raise InputError(f"ERR requires grades up to {_MAX_ERR_GRADE}; the highest is {max_grade}.")
    # Numbers replace the ids, because gdeval accepts neither text as a query id nor any spaces.
    numbers: dict[str, str] = defaultdict(map(str, count(1)).__next__)
    qrels = {
        numbers[query]: {numbers[id_]: grade for id_, grade in row.items()}
        for query, row in grades.items()
    }
    # Negated ranks replace the scores, because trec_eval would break ties differently. A query
    # without hits is omitted, which scores 0; Judged would divide by its hit count.
    scored_run = {
        numbers[query]: {numbers[id_]: -float(rank) for rank, id_ in enumerate(ids)}
        for query, ids in run.items()
        if ids
    }
    if not scored_run:
        return dict.fromkeys(measures, 0.0)
    means = ir_measures.calc_aggregate(list(measures.values()), qrels, scored_run)
    return {name: float(means[measure]) for name, measure in measures.items()}


def format_trec_lines(query: str, hits: Sequence[Hit], first_rank: int = 1) -> Iterator[str]:
    """Yield the TREC run line of each hit of the query id `query`.

    Evaluators ignore the ranks and sort by score, in single precision in trec_eval. A tied score is
    therefore lowered to the next float32 below its predecessor.
    """
    score = np.float32(np.inf)
    for rank, hit in enumerate(hits, first_rank):
        for id_ in (query, hit.id):
            if len(id_.split()) != 1:
                raise InputError(
                    f"The id {id_[:80]!r} has a space, which a TREC run does not allow. Use --json."
                )
        score = min(np.float32(hit.score), np.nextafter(score, np.float32(-np.inf)))
        yield f"{query} Q0 {hit.id} {rank} {float(score)!r} textsom"
