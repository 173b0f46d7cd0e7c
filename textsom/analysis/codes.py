"""Evaluation of codebooks: their variables, their table columns, and each code's share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
lazy import polars as pl

from textsom.analysis.codebook import Code, Codebook
from textsom.analysis.dataset import Dataset
from textsom.errors import InputError
lazy from textsom.analysis.code_learning import predict_code
lazy from textsom.analysis.profile import truncate_text
lazy from textsom.analysis.variables import Variable

_MAX_EXAMPLE_CANDIDATES = 200
_MAX_CACHED_CODES = 200
_learned_codes: WeakKeyDictionary[Any, dict[Any, np.ndarray]] = WeakKeyDictionary()
"""By text field, the probabilities that were learned from each set of examples."""


@dataclass(frozen=True)
class CodeExample:
    """A row that has a code, with the text field that matched and an excerpt of its text."""

    row: int
    id: str
    map: str
    text: str


@dataclass(frozen=True)
class CodeSummary:
    """The frequency of one code.

    Attributes
    ----------
    name, query : str
    count, base : int
        The unweighted numbers of rows that have the code, and that could have it.
    share : float
        The weighted proportion of the base.
    examples : list of CodeExample
        Rows of typical length that have few other codes.
    """

    name: str
    query: str
    count: int
    base: int
    share: float
    examples: list[CodeExample]


def attach_codebooks(dataset: Dataset, codebooks: Iterable[Codebook]) -> Dataset:
    """Return `dataset` with a variable and a list column for each codebook, evaluated on demand.

    A codebook without any of its text fields is omitted. An input column that has a codebook's
    name gets the prefix `input_`.
    """
    active = {
        codebook.name: codebook
        for codebook in codebooks
        if codebook.codes and not dataset.texts.keys().isdisjoint(codebook.maps)
    }
    if not active:
        return dataset

    def load_variables() -> Iterator[Variable]:
        for name, variable in dataset.variables.items():
            yield replace(variable, name=f"input_{name}") if name in active else variable
        for codebook in active.values():
            yield evaluate_codebook(dataset, codebook)

    def load_table() -> pl.DataFrame:
        columns = [build_list_column(coded.variables[name]) for name in active]
        return _append_columns(dataset.table, columns)

    def load_cells(rows: np.ndarray, names: Sequence[str]) -> pl.DataFrame:
        columns = [coded.table[name][rows] for name in active if name in names]
        others = [name for name in names if name not in active]
        return pl.DataFrame([*(dataset.read_cells(rows, others) if others else ()), *columns])

    coded = replace(
        dataset,
        load_table=load_table,
        load_variables=load_variables,
        load_cells=load_cells if dataset.load_cells else None,
        codebooks=active,
    )
    return coded


def evaluate_codebook(dataset: Dataset, codebook: Codebook) -> Variable:
    """Return the multi-valued variable of `codebook`. Its base is the rows that have a text."""
    maps = [name for name in codebook.maps if name in dataset.texts]
    fields = [dataset.texts[name] for name in maps]
    values = np.zeros((len(dataset), len(codebook.codes)), bool, order="F")
    for index, (name, code) in enumerate(codebook.codes.items()):
        try:
            values[:, index] = estimate_code(dataset, codebook, code) > 0.5
        except InputError as error:
            raise InputError(f"The code {name!r} of {codebook.name!r}: {error}") from error
    titles = (dataset.maps[name].title for name in maps if name in dataset.maps)
    return Variable(
        codebook.name,
        "choices",
        values,
        tuple(codebook.codes),
        role="code",
        label=next(filter(None, titles), ""),
        derived_from=tuple(column for field in fields for column in field.columns),
        base=np.logical_or.reduce([values.any(axis=1), *(f.documents >= 0 for f in fields)]),
    )


def summarize_codes(dataset: Dataset, name: str, example_count: int = 3) -> list[CodeSummary]:
    """Return the share and examples of each code of the codebook `name`, by descending share."""
    codebook, variable = dataset.codebooks[name], dataset.variables[name]
    weights, code_counts = dataset.row_weights, variable.values.sum(axis=1)
    base, base_weight = int(variable.answered.sum()), weights[variable.answered].sum()
    summaries = []
    for (code_name, code), mask in zip(codebook.codes.items(), variable.values.T, strict=True):
        share = float(weights[mask].sum() / base_weight) if base_weight else 0.0
        examples = _find_examples(dataset, codebook, code, mask, code_counts, example_count)
        summaries.append(CodeSummary(code_name, code.query, int(mask.sum()), base, share, examples))
    return sorted(summaries, key=lambda summary: -round(summary.share, 10))


def build_list_column(variable: Variable) -> pl.Series:
    """Return each row's codes as a list, or null outside the variable's base."""
    rows, indices = np.nonzero(variable.values)
    pairs = pl.DataFrame({"row": rows, "code": pl.Series(variable.categories).gather(indices)})
    lists = pairs.group_by("row", maintain_order=True).agg("code")["code"]
    has_code = variable.values.any(axis=1)
    positions = np.where(has_code, np.cumsum(has_code) + 1, variable.answered)
    padding = pl.Series([None, []], dtype=pl.List(pl.String))
    return pl.concat([padding, lists]).gather(positions).alias(variable.name)


def append_code_columns(table: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
    """Append to an export each codebook's list column, and a Boolean column for each code."""
    columns = {}
    for name in dataset.codebooks:
        variable = dataset.variables[name]
        columns[name] = build_list_column(variable)
        outside_rows = np.flatnonzero(~variable.answered)
        for code, column in zip(variable.categories, list_code_columns(variable), strict=True):
            columns[column] = pl.Series(column, variable.get_indicator(code)).scatter(
                outside_rows, None
            )
    return _append_columns(table, list(columns.values()))


def list_code_columns(variable: Variable) -> list[str]:
    """Return the names of the exported Boolean columns of a codebook's variable."""
    return [f"{variable.name} [{code}]" for code in variable.categories]


def build_id_mask(dataset: Dataset, ids: Sequence[str]) -> np.ndarray:
    """Return the row mask of `ids`. Ids that are not in `dataset` are ignored."""
    mask = np.zeros(len(dataset) + 1, bool)
    if ids:
        mask[dataset.find_rows(ids)] = True
    return mask[:-1]


def estimate_code(
    dataset: Dataset, codebook: Codebook, code: Code, use_decisions: bool = True
) -> np.ndarray:
    """Return each row's probability of `code`. Only learned ones are between 0 and 1.

    Without `use_decisions`, an included or excluded row gets the result of the rule: the query's
    match, or else the cross-validated probability of a learned code.
    """
    maps = [name for name in codebook.maps if name in dataset.texts]
    included, excluded = build_id_mask(dataset, code.include), build_id_mask(dataset, code.exclude)
    estimates = np.zeros(len(dataset), bool)
    for name in maps if code.query else ():
        estimates |= dataset.texts[name].match_rows(code.query, syntax=True)
    if code.learn:
        positives = (estimates | included) & ~excluded
        # A row that a user gave only other codes is a negative example.
        coded_ids = [id_ for other in codebook.codes.values() for id_ in other.include]
        negatives = excluded | (build_id_mask(dataset, coded_ids) & ~positives)
        estimates = np.maximum(estimates, _learn_code(dataset, maps, positives, negatives))
    return np.where(included | excluded, ~excluded, estimates) if use_decisions else estimates


def _learn_code(
    dataset: Dataset, maps: list[str], positives: np.ndarray, negatives: np.ndarray
) -> np.ndarray:
    cache = _learned_codes.setdefault(dataset.texts[maps[0]], {})
    key = (*maps, np.packbits([positives, negatives]).tobytes())
    if (probabilities := cache.get(key)) is None:
        if len(cache) >= _MAX_CACHED_CODES:
            cache.clear()
        probabilities = cache[key] = predict_code(dataset, maps, positives, negatives)
    return probabilities


def _append_columns(table: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    for column in columns:
        if column.name in table.columns:
            new_name = f"input_{column.name}"
            while new_name in table.columns:
                new_name += "_"
            table = table.rename({column.name: new_name})
    return pl.DataFrame([*table, *columns])


def _find_examples(
    dataset: Dataset,
    codebook: Codebook,
    code: Code,
    mask: np.ndarray,
    code_counts: np.ndarray,
    count: int,
) -> list[CodeExample]:
    """Return up to `count` distinct texts of the rows of `mask`."""
    matches = {
        name: dataset.texts[name].match_rows(code.query, syntax=True) if code.query else mask
        for name in codebook.maps
        if count and name in dataset.texts
    }
    has_match = np.logical_or.reduce([np.zeros_like(mask), *matches.values()])
    candidates = []
    for name, is_match in matches.items():
        field = dataset.texts[name]
        # Of pooled boxes, only those that match the query are evidence for the code.
        rows = np.flatnonzero(mask & (field.documents >= 0) & (is_match | ~has_match))
        if not len(rows):
            continue
        lengths = field.index.lengths[field.documents[rows]].astype(np.int64)
        deviations = np.abs(lengths - int(np.median(lengths)))
        keys = ~is_match[rows], code_counts[rows], deviations, dataset.row_hashes[rows]
        for index in np.lexsort(keys[::-1])[:_MAX_EXAMPLE_CANDIDATES].tolist():
            candidates.append(([key[index] for key in keys], name, int(rows[index])))
    examples: dict[str, CodeExample] = {}
    for _, name, row in sorted(candidates):
        text = truncate_text(" ".join(filter(None, dataset.texts[name].read_row(row))))
        examples.setdefault(text.casefold(), CodeExample(row, dataset.ids[row], name, text))
        if len(examples) == count:
            break
    return list(examples.values())
