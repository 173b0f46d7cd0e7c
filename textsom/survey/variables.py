"""Conversion of a study's responses to profile variables and to the table that filters query."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from textsom.analysis.variables import Variable, encode_categorical, encode_multi_select
from textsom.sources.type_conversion import parse_numbers
from textsom.survey.fuzzy_coding import compute_scores, decode_item_values
from textsom.survey.maps import StudyMap
from textsom.survey.non_answers import STATUSES
from textsom.survey.responses import Responses


def iter_variables(responses: Responses, file_column: str | None) -> Iterator[Variable]:
    """Yield the background variables, then each block's score and items."""
    background = responses.background
    if file_column and responses.wave and responses.wave != file_column:
        # Omit the file column if it maps one-to-one to the wave.
        pair = pl.DataFrame({"file": background[file_column], "wave": background[responses.wave]})
        if pair.n_unique() == pair["file"].n_unique() == pair["wave"].n_unique():
            background = pl.DataFrame(column for column in background if column.name != file_column)
    for column in background:
        yield _build_background_variable(column, label=responses.wording.get(column.name, ""))
    score_columns = get_score_columns(responses)
    for name, block in responses.blocks.items():
        bounds = (block.values[0], block.values[-1])
        if name in score_columns:
            fields: dict[str, Any] = {"block": name, "derived_from": block.items, "bounds": bounds}
            yield Variable(
                score_columns[name], "number", compute_scores(block), role="score", **fields
            )
        values = np.asfortranarray(decode_item_values(block))
        for index, item in enumerate(block.items):
            fields = {"role": "item", "block": name, "label": responses.wording.get(item, "")}
            fields["off_scale"] = {
                label: block.codes[:, index] == -2 - off_scale_index
                for off_scale_index, label in enumerate(block.off_scale)
            }
            if block.kind == "unordered":
                codes = np.maximum(block.codes[:, index], -1).astype(np.int32)
                yield Variable(item, "category", codes, block.labels, **fields)
            else:
                fields |= {"bounds": bounds, "levels": block.values}
                fields["derived_from"] = _find_source_columns(item, responses)
                yield Variable(item, "number", values[:, index], block.labels, **fields)


def get_score_columns(responses: Responses) -> dict[str, str]:
    """Return each ordered block's score column: its name, or `NAME_score` on a collision."""
    question_columns = {
        *responses.text_columns.values(),
        *(item for b in responses.blocks.values() for item in b.items),
    }
    return {
        name: f"{name}_score" if name in question_columns else name
        for name, block in responses.blocks.items()
        if block.kind == "ordered" and block.items != (name,)
    }


def build_filter_table(responses: Responses, maps: Iterable[StudyMap]) -> pl.DataFrame:
    """Return the input columns, scores and statuses. Missing numeric background codes are null."""
    columns = {column.name: column for column in responses.table}
    columns |= {c.name: c for c in responses.background if c.dtype == pl.Float64}
    for variable in responses.background:  # a missing code must not satisfy `education>=3`
        cells = columns[variable.name]
        if variable.dtype != pl.Float64 and parse_numbers(cells) is not None:
            columns[variable.name] = cells.set(variable.is_null(), None)
    for name, block in responses.blocks.items():
        for index, item in enumerate(block.items):
            if item not in columns:
                columns[item] = pl.Series(decode_item_values(block)[:, index], nan_to_null=True)
        if name in (score_columns := get_score_columns(responses)):
            columns[score_columns[name]] = pl.Series(compute_scores(block), nan_to_null=True)
    for study_map in maps:
        if study_map.assignments.statuses is not None:
            columns.setdefault(f"{study_map.name}_status", build_status_column(study_map))
    return pl.DataFrame(columns)


def build_status_column(study_map: StudyMap) -> pl.Series:
    assert study_map.assignments.statuses is not None
    return pl.Series(STATUSES).gather(study_map.assignments.statuses)


def _build_background_variable(column: pl.Series, label: str) -> Variable:
    if column.dtype == pl.Float64:
        return Variable(column.name, "number", column.to_numpy(), label=label)
    if isinstance(column.dtype, pl.Enum):
        codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Variable(column.name, "category", codes, tuple(column.dtype.categories), label=label)
    return (encode_multi_select if column.dtype.is_nested() else encode_categorical)(
        column, label=label
    )


def _find_source_columns(item: str, responses: Responses) -> tuple[str, ...]:
    """Return the delimited multi-select or ranking column that `item` was split from, if any."""
    if item in responses.table.columns:
        return ()
    return tuple(column for column in responses.table.columns if item.startswith(f"{column} ["))
