"""Adapters between a dataset's rows and the retrieval layer: filters, columns and evaluation."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from textsom.errors import InputError, format_names
lazy from textsom.analysis.dataset import Dataset
lazy from textsom.analysis.selection import Selection
lazy from textsom.index.index import Index
lazy from textsom.retrieval import evaluation
lazy from textsom.retrieval.evaluation import FilePath, Judgements
lazy from textsom.retrieval.results import Hits

log = logging.getLogger(__name__)

_EVALUATION_BATCH_SIZE = 500
"""The number of queries whose hits are in memory at a time."""


class CachedFilter(NamedTuple):
    """The document mask of the latest filter, which callers typically repeat."""

    snapshot: object
    filter_repr: str
    document_mask: np.ndarray
    notes: list[str]


def to_string_list(values: Iterable[str] | None) -> list[str]:
    """Return `values` as a list, treating a single string as one element."""
    return [values] if isinstance(values, str) else [] if values is None else list(values)


def check_selection(dataset: Dataset, selection: Selection) -> None:
    if not selection.is_valid_for(dataset):
        raise InputError(
            "The selection belongs to another dataset or snapshot. Call `select` again."
        )


def build_document_mask(dataset: Dataset, selection: Selection, map: str | None) -> np.ndarray:
    """Convert a selection of rows to a mask over the documents of the text field `map`."""
    check_selection(dataset, selection)
    return np.append(selection.mask, False)[dataset.get_text_field(map).rows]


def attach_columns(
    dataset: Dataset, results: Sequence[Hits], columns: Sequence[str], map: str | None
) -> None:
    """Read `columns` once for all hits in `results`, and expose them as `hit.columns`."""
    docs = sorted({hit.document for hits in results for hit in hits})
    table = dataset.read_cells(dataset.get_text_field(map).rows[docs], columns, map)
    cells_by_doc = dict(zip(docs, table.iter_rows(named=True), strict=True))
    for hits in results:
        hits.explainer.columns = cells_by_doc


def evaluate_search(
    search_batch: Callable[[list[str]], list[Hits]],
    index: Index,
    queries: FilePath | Mapping[str, str],
    qrels: FilePath | Judgements,
    measures: Sequence[str] | None,
) -> dict[str, float]:
    """Run the judged queries through `search_batch`. See `MappedCorpus.evaluate`."""
    measure_names = to_string_list(measures) or evaluation.MEASURES
    evaluation.parse_measures(measure_names)
    judgements = qrels if isinstance(qrels, Mapping) else evaluation.read_judgements(qrels)
    all_queries = queries if isinstance(queries, Mapping) else evaluation.read_queries(queries)
    judged_queries = evaluation.select_judged_queries(all_queries, judgements)
    query_ids = list(judged_queries)
    _check_judged_documents(index, (id_ for query_id in query_ids for id_ in judgements[query_id]))
    run: dict[str, list[str]] = {}
    for start in range(0, len(query_ids), _EVALUATION_BATCH_SIZE):
        batch_ids = query_ids[start : start + _EVALUATION_BATCH_SIZE]
        results = search_batch([judged_queries[query_id] for query_id in batch_ids])
        for query_id, hits in zip(batch_ids, results, strict=True):
            run[query_id] = [hit.id for hit in hits]
    return evaluation.compute_measures(run, judgements, measure_names)


def _check_judged_documents(index: Index, judged_ids: Iterable[str]) -> None:
    ids = list(dict.fromkeys(judged_ids))
    missing_ids = [id_ for id_, doc in zip(ids, index.find_documents(ids), strict=True) if doc < 0]
    if len(missing_ids) == len(ids):
        raise InputError(
            f"The collection has none of the judged documents, such as {format_names(ids, 3)}. "
            "Build it with --id, naming the column that the judgements use."
        )
    if missing_ids:
        log.warning("The collection lacks the judged documents %s.", format_names(missing_ids, 3))
