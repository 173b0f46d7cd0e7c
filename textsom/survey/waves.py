"""Appending a new wave's responses to a study, recoded to the study's items and scales."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from textsom.errors import InputError, format_names
from textsom.sources.headers import deduplicate_names
from textsom.sources.type_conversion import concat_frames, parse_numbers, to_text
from textsom.survey.items import EMPTY_CODE, Block
from textsom.survey.multi_select import OTHER
from textsom.survey.responses import Responses
from textsom.survey.scale_lexicon import normalize_answer, sort_scale_labels
from textsom.survey.value_codes import concatenate_value_codes

log = logging.getLogger(__name__)

_RERUN_HINT = (
    "To retrain on all waves, list them in the specification and use `textsom survey run`."
)


def add_file_key(responses: Responses, file_name: str) -> Responses:
    """Prefix the ids with `file_name` and add a file column, as for a multi-file survey."""
    name = deduplicate_names([*responses.table.columns, "file"])[-1]
    column = pl.Series(name, [file_name] * len(responses.ids), pl.String)
    return replace(
        responses,
        ids=[f"{file_name}:{id_}" for id_ in responses.ids],
        table=responses.table.with_columns(column),
        background=pl.DataFrame([*responses.background, column]),
        wave=responses.wave or name,
    )


def concatenate_waves(old: Responses, new: Responses) -> Responses:
    """Append a wave, matching blocks and open questions by name.

    Parameters
    ----------
    old, new : Responses
        The study's responses and the new wave's. Both must be keyed by file.

    Returns
    -------
    Responses
        The rows of `old`, then those of `new`.
    """
    for key, old_values, new_values in [
        ("weight", old.weights, new.weights),
        ("cluster", old.clusters, new.clusters),
        ("strata", old.strata, new.strata),
    ]:
        if (old_values is None) != (new_values is None):
            raise InputError(f"`{key}` must be set for every wave or for none. {_RERUN_HINT}")
    unknown_maps = [
        n for n in [*new.blocks, *new.texts] if n not in old.blocks and n not in old.texts
    ]
    if unknown_maps:
        raise InputError(f"The study has no map named {format_names(unknown_maps)}. {_RERUN_HINT}")
    row_count = len(new.ids)
    column_renames = {new.text_columns[n]: old.text_columns[n] for n in new.texts if n in old.texts}
    if collisions := [
        column
        for column in column_renames.values()
        if column in new.table.columns and column not in column_renames
    ]:
        raise InputError(
            f"The new wave uses {format_names(collisions)} for a different question. "
            "Rename the column."
        )
    weights = [responses.weights for responses in (old, new) if responses.weights is not None]
    clusters = [responses.clusters for responses in (old, new) if responses.clusters is not None]
    strata = [responses.strata for responses in (old, new) if responses.strata is not None]
    return replace(
        old,
        ids=old.ids + new.ids,
        table=concat_frames([old.table, new.table.rename(column_renames)]),
        weights=np.concatenate(weights) if weights else None,
        clusters=pl.concat(clusters) if clusters else None,
        strata=pl.concat(strata) if strata else None,
        background=_concatenate_background(old.background, new.background),
        blocks={
            n: _concatenate_blocks(n, block, new.blocks.get(n), row_count)
            for n, block in old.blocks.items()
        },
        texts={
            name: texts + new.texts.get(name, [""] * row_count) for name, texts in old.texts.items()
        },
        wording=new.wording | old.wording,
        value_codes=concatenate_value_codes(old.value_codes, new.value_codes, new.table),
    )


def _concatenate_blocks(name: str, old: Block, new: Block | None, row_count: int) -> Block:
    codes = np.full((row_count, len(old.items)), EMPTY_CODE, old.codes.dtype)
    if new is None:
        log.warning("The new wave lacks the block %r, so it is not assigned to that map.", name)
        return replace(old, codes=np.vstack([old.codes, codes]))
    off_scale = tuple(dict.fromkeys([*old.off_scale, *new.off_scale]))
    # Negative codes index from the end: -1 is empty, and -2 - j is `off_scale[j]`.
    off_scale_codes = [-2 - off_scale.index(label) for label in reversed(new.off_scale)]
    recoded = np.array(
        [*_match_choices(name, old, new), *off_scale_codes, EMPTY_CODE], codes.dtype
    )[new.codes]
    if old.kind == "multi":
        codes[(recoded >= 0).any(axis=1)] = 0
    for index, target_index in enumerate(_match_items(name, old, new)):
        if target_index is not None:
            codes[:, target_index] = (
                np.maximum(codes[:, target_index], recoded[:, index])
                if old.kind == "multi"
                else recoded[:, index]
            )
    return replace(old, codes=np.vstack([old.codes, codes]), off_scale=off_scale)


def _match_choices(name: str, old: Block, new: Block) -> list[int]:
    """Return the index in `old.labels` of each of `new.labels`."""
    index_by_key = {normalize_answer(label): index for index, label in enumerate(old.labels)}
    if new.kind == old.kind and all(
        normalize_answer(label) in index_by_key for label in new.labels
    ):
        return [index_by_key[normalize_answer(label)] for label in new.labels]
    if new.kind == old.kind == "ordered" and _are_scales_aligned(old.labels, new.labels):
        log.warning(
            "Block %r: matching %s to %s by position.",
            name,
            format_names(new.labels),
            format_names(old.labels),
        )
        return list(range(len(old.labels)))
    raise InputError(
        f"The block {name!r} has the answers {format_names(new.labels)} in the new wave, "
        "but its map "
        f"was trained on {format_names(old.labels)}. {_RERUN_HINT}"
    )


def _are_scales_aligned(old_labels: tuple[str, ...], new_labels: tuple[str, ...]) -> bool:
    """Test whether two scales can be matched by position, as a translation can.

    They cannot if a shared label changes position, or if they run in opposite directions.
    """
    old_keys, new_keys = (
        list(map(normalize_answer, labels)) for labels in (old_labels, new_labels)
    )
    if len(old_keys) != len(new_keys) or any(
        key in old_keys and old_keys[index] != key for index, key in enumerate(new_keys)
    ):
        return False
    is_ascending = {
        ascending[0] == labels[0]
        for labels in (old_labels, new_labels)
        if (ascending := sort_scale_labels(labels))
    }
    return len(is_ascending) < 2


def _match_items(name: str, old: Block, new: Block) -> list[int | None]:
    """Return the index in `old.items` of each new item: by name, or else by wording."""
    index_by_name = {item.casefold(): index for index, item in enumerate(old.items)}
    indices = [index_by_name.get(item.casefold()) for item in new.items]
    if all(index is None for index in indices) and len(set(old.wording)) == len(old.items):
        index_by_wording = {text: index for index, text in enumerate(old.wording) if text}
        indices = [index_by_wording.get(text) for text in new.wording] or indices
    if all(index is None for index in indices) and old.kind != "multi":
        raise InputError(
            f"The block {name!r} has the items {format_names(new.items)} in the new wave, but "
            f"{format_names(old.items)} in the study. Rename the columns, or give each item the "
            "study's `wording` under [columns]."
        )
    if unknown_items := [
        item for item, index in zip(new.items, indices, strict=True) if index is None
    ]:
        log.warning(
            "Map %r was not trained on the items %s, which are ignored.",
            name,
            format_names(unknown_items),
        )
    other_index = next(
        (index for index, item in enumerate(old.items) if item.endswith(f"[{OTHER}]")), None
    )
    return [other_index if index is None else index for index in indices]


def _concatenate_background(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for name in dict.fromkeys([*old.columns, *new.columns]):
        sources = [frame[name] for frame in (old, new) if name in frame.columns]
        sources = [part for part in sources if part.null_count() < len(part)] or sources
        dtype = _find_common_dtype(name, sources)
        parts = [
            _cast_column(dtype, frame.get_column(name, default=None), len(frame))
            for frame in (old, new)
        ]
        columns.append(pl.concat(parts).alias(name))
    return pl.DataFrame(columns)


def _find_common_dtype(name: str, parts: list[pl.Series]) -> pl.DataType:
    if len({part.dtype for part in parts}) == 1:
        return parts[0].dtype
    has_numbers = any(part.dtype == pl.Float64 for part in parts)
    if has_numbers and all(parse_numbers(part) is not None for part in parts):
        # The waves differ on whether the numbers are category codes, so the first one decides.
        if parts[0].dtype == pl.Float64:
            return pl.Float64()
        parts = [parts[0], *map(to_text, parts[1:])]
    elif has_numbers:
        raise InputError(
            f"{name!r} is numeric in one wave and categorical in the other. Give it `missing` or "
            f"`kind` under [columns] in the new wave's specification. {_RERUN_HINT}"
        )
    if any(part.dtype == pl.List(pl.String) for part in parts):
        return pl.List(pl.String)
    orders = [
        part.dtype.categories
        if isinstance(part.dtype, pl.Enum)
        else part.drop_nulls().unique().sort()
        for part in parts
    ]
    return pl.Enum(list(dict.fromkeys(category for order in orders for category in order)))


def _cast_column(dtype: pl.DataType, column: pl.Series | None, row_count: int) -> pl.Series:
    if column is None or column.null_count() == row_count:
        return pl.Series([None] * row_count, dtype=dtype)
    if column.dtype == dtype:
        return column
    cells = to_text(column)
    if dtype == pl.List(pl.String):
        return pl.Series([None if cell is None else [cell] for cell in cells], dtype=dtype)
    return cells.cast(dtype)
