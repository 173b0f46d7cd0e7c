"""Storage and row selection of a study's validated responses."""

from dataclasses import replace

import numpy as np
import polars as pl

from textsom.kernels.string_arrays import StringArray
from textsom.sources.type_conversion import to_text
from textsom.storage.staging import DataFiles, StagingArea
from textsom.survey.items import Block
from textsom.survey.manifest import BlockEntry, ResponsesEntry
from textsom.survey.responses import Responses


def save_responses(staging: StagingArea, responses: Responses) -> ResponsesEntry:
    """Write `responses` to `staging`, and return their manifest entry."""
    arrays = StringArray.from_strings(responses.ids).to_arrays("ids")
    arrays |= {
        f"codes{index}": block.codes for index, block in enumerate(responses.blocks.values())
    }
    if responses.weights is not None:
        arrays["weights"] = responses.weights
    if responses.clusters is not None:
        arrays |= StringArray.from_series(responses.clusters).to_arrays("cluster_names")
        arrays["clusters"] = _index_groups(responses.clusters, responses.strata)
    if responses.strata is not None:
        arrays |= StringArray.from_series(responses.strata).to_arrays("stratum_names")
        arrays["strata"] = _index_groups(responses.strata)
    background, value_codes = responses.background, responses.value_codes
    return ResponsesEntry(
        respondent_count=len(responses.ids),
        arrays_file=staging.write_arrays("answers", arrays),
        table_file=staging.write_table("table", responses.table),
        background_file=staging.write_table("background", background) if background.width else None,
        blocks=tuple((name, _build_block_entry(block)) for name, block in responses.blocks.items()),
        text_columns=tuple(responses.text_columns.items()),
        wave_column=responses.wave,
        wording=responses.wording,
        value_codes_file=staging.write_table("table", value_codes) if value_codes.width else None,
    )


def load_responses(files: DataFiles, entry: ResponsesEntry) -> Responses:
    """Read the responses that `save_responses` wrote."""
    arrays, table = files.read_arrays(entry.arrays_file), files.read_table(entry.table_file)
    clusters = StringArray.from_arrays(arrays, "cluster_names") if "clusters" in arrays else None
    strata = StringArray.from_arrays(arrays, "stratum_names") if "strata" in arrays else None
    return Responses(
        ids=list(StringArray.from_arrays(arrays, "ids")),
        table=table,
        weights=arrays.get("weights"),
        clusters=None if clusters is None else clusters.to_series(),
        strata=None if strata is None else strata.to_series(),
        background=files.read_table(entry.background_file)
        if entry.background_file
        else pl.DataFrame(),
        wave=entry.wave_column,
        blocks={
            name: _restore_block(block_entry, arrays[f"codes{index}"])
            for index, (name, block_entry) in enumerate(entry.blocks)
        },
        texts={
            name: to_text(table[column]).fill_null("").to_list()
            for name, column in entry.text_columns
        },
        text_columns=dict(entry.text_columns),
        value_codes=files.read_table(entry.value_codes_file)
        if entry.value_codes_file
        else pl.DataFrame(),
        wording=entry.wording,
    )


def select_respondents(responses: Responses, rows: np.ndarray) -> Responses:
    """Return the responses at the row indices `rows`."""
    row_indices = rows.tolist()
    return replace(
        responses,
        ids=[responses.ids[row] for row in row_indices],
        table=responses.table[rows],
        value_codes=pl.DataFrame([column.gather(rows) for column in responses.value_codes]),
        weights=None if responses.weights is None else responses.weights[rows],
        clusters=None if responses.clusters is None else responses.clusters.gather(rows),
        strata=None if responses.strata is None else responses.strata.gather(rows),
        background=responses.background[rows]
        if responses.background.width
        else responses.background,
        blocks={
            name: replace(block, codes=block.codes[rows])
            for name, block in responses.blocks.items()
        },
        texts={
            name: [texts[row] for row in row_indices] for name, texts in responses.texts.items()
        },
    )


def _index_groups(names: pl.Series, strata: pl.Series | None = None) -> np.ndarray:
    """Index the distinct `names` from 0. Equal names in different `strata` are distinct."""
    indices = names.rank("dense").cast(pl.Int64).to_numpy() - 1
    if strata is not None:
        indices = np.unique(indices * len(names) + _index_groups(strata), return_inverse=True)[1]
    return indices.astype(np.int32)


def _build_block_entry(block: Block) -> BlockEntry:
    return BlockEntry(
        items=block.items,
        kind=block.kind,
        labels=block.labels,
        values=block.values,
        off_scale_labels=block.off_scale,
        reversed_items=block.reverse,
        wording=block.wording,
    )


def _restore_block(entry: BlockEntry, codes: np.ndarray) -> Block:
    return Block(
        items=entry.items,
        kind=entry.kind,
        labels=entry.labels,
        values=entry.values,
        codes=codes,
        off_scale=entry.off_scale_labels,
        reverse=entry.reversed_items,
        wording=entry.wording,
    )
