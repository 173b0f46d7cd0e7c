"""Reading and validation of a survey's data files according to its specification."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from textsom.errors import InputError, format_names
from textsom.kernels.string_arrays import StringArray
from textsom.sources import inputs
from textsom.sources.binary import apply_value_labels
from textsom.sources.column_metadata import CodedTable, ColumnMetadata
from textsom.sources.columns import resolve_column
from textsom.sources.documents import check_ids, compute_row_digests, generate_content_ids
from textsom.sources.excel import ExcelSource
from textsom.sources.headers import deduplicate_names
from textsom.sources.paths import find_common_directory, to_relative_path
from textsom.sources.streams import get_format_suffix
from textsom.sources.type_conversion import (
    align_column_names,
    concat_frames,
    parse_numbers,
    to_text,
)
from textsom.storage.output_files import protect_sources
from textsom.survey import qualtrics
from textsom.survey.background import create_non_numeric_error, parse_background
from textsom.survey.items import Block, read_block
from textsom.survey.rankings import is_ranking, parse_ranks
from textsom.survey.scales import SurveyColumn
from textsom.survey.spec import ColumnSpec, Spec
from textsom.survey.value_codes import extract_value_codes

__all__ = ["Block", "Responses", "SurveyFiles", "read_answers"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Responses:
    """A survey's responses, with one row per respondent in the order of the files.

    Attributes
    ----------
    ids : list of str
        Respondent ids.
    table : polars.DataFrame
        All input columns. Outside blocks, value labels replace SPSS codes.
    weights : ndarray of shape (respondent_count,) or None
        Sampling weights.
    clusters : polars.Series or None
        Each respondent's sampling cluster.
    background : polars.DataFrame
        Background variables; see `parse_background`. Without any, it has no columns and no rows.
    wave : str or None
        The background variable that identifies waves or populations.
    blocks : dict of str to Block
        Encoded closed questions, by block name.
    texts : dict of str to list of str
        Answers by open question.
    text_columns : dict of str to str
        The column of each open question.
    wording : dict of str to str
        Question text by column, where it differs from the column name.
    strata : polars.Series or None
        Each respondent's sampling stratum.
    value_codes : polars.DataFrame
        The codes of the columns of `table` that hold labels; see `extract_value_codes`.
    """

    ids: list[str]
    table: pl.DataFrame
    weights: np.ndarray | None
    clusters: pl.Series | None
    background: pl.DataFrame
    wave: str | None
    blocks: dict[str, Block]
    texts: dict[str, list[str]]
    text_columns: dict[str, str]
    wording: dict[str, str]
    strata: pl.Series | None = None
    value_codes: pl.DataFrame = field(default_factory=pl.DataFrame)


class SurveyFiles:
    """The data files of one survey. Columns are matched by name, ignoring case."""

    def __init__(self, paths: Sequence[Path], encoding: str | None, sheet: str | None) -> None:
        components = inputs.load_builtin_sources() | {"excel": partial(ExcelSource, sheet)}
        # Excel and SPSS export tab-delimited tables as .txt and .dat files.
        source = (
            "csv" if all(get_format_suffix(path) in (".txt", ".dat") for path in paths) else None
        )
        file_inputs = inputs.resolve_inputs(
            list(paths), source=source, encoding=encoding, components=components
        )
        protect_sources(input.location for input in file_inputs if input.location)
        self.names = _shorten_paths([input.name for input in file_inputs])
        self.tables: list[CodedTable] = []
        self.columns: list[str] = []
        self.notes: list[str] = []
        """Descriptions of the rows that were excluded."""
        self.input_rows: list[pl.DataFrame] = []
        """Each file's retained rows before any cell is recoded, from which ids are derived."""
        for input in file_inputs:
            table = inputs.read_coded(input)
            if table.rows.is_empty():
                raise InputError(f"{input.name} has no respondents. Export the answers again.")
            rows = align_column_names(table.rows, self.columns)
            renamed = dict(zip(table.rows.columns, rows.columns, strict=True))
            column_metadata = {
                renamed[old]: v for old, v in table.column_metadata.items() if old in renamed
            }
            is_qualtrics = qualtrics.is_qualtrics_export(rows)
            self.input_rows.append(self._drop_tests(rows, input.name) if is_qualtrics else rows)
            if is_qualtrics:
                rows = qualtrics.clear_unanswered_cells(self.input_rows[-1])
            self.tables.append(CodedTable(rows, column_metadata))
            self.columns = list(dict.fromkeys([*self.columns, *rows.columns]))
        self.sizes = [len(table.rows) for table in self.tables]

    def _drop_tests(self, rows: pl.DataFrame, file_name: str) -> pl.DataFrame:
        """Remove previews and test responses, unless the file has nothing else."""
        is_test = qualtrics.find_test_responses(rows)
        if is_test.all():
            self.notes.append(f"All rows of {file_name} are previews or tests, and are retained.")
            return rows
        if is_test.any():
            self.notes.append(
                f"Preview and test responses left out of {file_name}: {is_test.sum():,} of "
                f"{len(rows):,} rows."
            )
        return rows.filter(~is_test)

    def get_questions(self, column: str) -> list[SurveyColumn]:
        """Return `column` from each file, with all nulls for a file that lacks it."""
        return [
            SurveyColumn(
                table.rows[column] if column in table.rows else _create_null_column(column, size),
                table.column_metadata.get(column, ColumnMetadata()),
            )
            for table, size in zip(self.tables, self.sizes, strict=True)
        ]

    def get_text(self, column: str) -> pl.Series:
        return pl.concat([question.text for question in self.get_questions(column)])

    def get_wording(self, column: str) -> str:
        texts = (t.column_metadata.get(column, ColumnMetadata()).wording for t in self.tables)
        return next(filter(None, texts), "")

    def get_row_file_names(self) -> pl.Series:
        """Return the name of each respondent's file."""
        return pl.Series(self.names).gather(np.repeat(np.arange(len(self.sizes)), self.sizes))


def _create_null_column(name: str, size: int) -> pl.Series:
    return pl.Series(name, dtype=pl.String).extend_constant(None, size)


def _shorten_paths(paths: list[str]) -> list[str]:
    names = [Path(path).name for path in paths]
    if len(set(names)) == len(names):
        return names
    return [to_relative_path(path, find_common_directory(paths)) for path in paths]


def read_answers(spec: Spec, is_added_wave: bool = False) -> Responses:
    """Read and validate the data files of a specification.

    Parameters
    ----------
    spec : Spec
        The specification, with absolute data paths.
    is_added_wave : bool
        Allow a single cluster or stratum. As with multiple files, ids have the form `FILE:ID`, and
        a `file` column is added.

    Returns
    -------
    Responses
    """
    files = SurveyFiles(spec.data, spec.encoding, spec.sheet)
    for note in files.notes:
        log.warning("%s", note)
    find_column = partial(_resolve_spec_column, files)
    items = {
        name: [find_column(item, f"[blocks.{name}]") for item in b.items]
        for name, b in spec.blocks.items()
    }
    texts = {name: find_column(text.column, f"[texts.{name}]") for name, text in spec.texts.items()}
    column_specs = {
        find_column(name, "[columns]"): column_spec for name, column_spec in spec.columns.items()
    }
    wave = spec.wave and find_column(spec.wave, "`wave`")
    background = [find_column(name, "`background`") for name in spec.background]
    background += [wave] if wave else []
    _check_roles(items, texts, background)
    if wave and wave not in column_specs:
        column_specs[wave] = ColumnSpec(kind="category")

    item_columns = [item for block in items.values() for item in block]
    _warn_about_missing_columns(files, [*item_columns, *texts.values(), *background])
    table = _build_table(files, set(item_columns))
    variables = [
        variable
        for name in dict.fromkeys(background)
        for variable in _read_background(files, name, column_specs.get(name, ColumnSpec()))
    ]
    is_keyed = is_added_wave or len(files.names) > 1
    if is_keyed:
        column = files.get_row_file_names().alias(deduplicate_names([*table.columns, "file"])[-1])
        table, variables, wave = (
            table.with_columns(column),
            [*variables, column],
            wave or column.name,
        )
    wording = {name: files.get_wording(name) for name in files.columns}
    wording |= {
        name: column_spec.wording
        for name, column_spec in column_specs.items()
        if column_spec.wording
    }
    blocks = {
        name: read_block(name, spec.blocks[name], {c: files.get_questions(c) for c in columns})
        for name, columns in items.items()
    }
    return Responses(
        ids=_build_ids(
            files,
            find_column(spec.id, "`id`") if spec.id else None,
            is_keyed,
            table[wave] if wave else None,
        ),
        table=table,
        weights=_read_weights(files, find_column(spec.weight, "`weight`")) if spec.weight else None,
        clusters=_read_design_column(files, spec.cluster, "cluster", is_added_wave),
        strata=_read_design_column(files, spec.strata, "strata", is_added_wave),
        background=pl.DataFrame(variables),
        wave=wave or None,
        blocks={
            name: replace(block, wording=tuple(wording.get(item, "") for item in block.items))
            for name, block in blocks.items()
        },
        texts={name: to_text(table[c]).fill_null("").to_list() for name, c in texts.items()},
        text_columns=texts,
        wording={name: text for name, text in wording.items() if text and text != name},
        value_codes=extract_value_codes(
            files.get_questions(name) for name in files.columns if name not in item_columns
        ),
    )


def _read_background(files: SurveyFiles, name: str, spec: ColumnSpec) -> list[pl.Series]:
    """Return the variables of a background column: one per choice of a ranking, otherwise one."""
    questions = files.get_questions(name)
    if spec.kind in (None, "multi") and is_ranking(questions):
        return parse_ranks(name, questions)
    return [parse_background(name, spec, questions)]


def _resolve_spec_column(files: SurveyFiles, name: str, spec_key: str) -> str:
    try:
        return resolve_column(name, files.columns)
    except InputError as error:
        raise InputError(
            f"The specification's {spec_key} does not match the data. {error}"
        ) from None


def _warn_about_missing_columns(files: SurveyFiles, columns: list[str]) -> None:
    for file, table in zip(files.names, files.tables, strict=True):
        file_columns = set(table.rows.columns)
        if missing := [name for name in dict.fromkeys(columns) if name not in file_columns]:
            log.warning(
                "%s lacks %s, which count as unanswered there.", file, format_names(missing, 5)
            )


def _check_roles(
    items: Mapping[str, list[str]], texts: Mapping[str, str], background: list[str]
) -> None:
    for name, columns in items.items():
        if len(set(columns)) < len(columns):
            raise InputError(f"The block {name!r} lists one column twice. Remove one of them.")
    mapped = {*texts.values(), *(item for columns in items.values() for item in columns)}
    if overlap := [name for name in background if name in mapped]:
        raise InputError(
            f"{format_names(overlap)} cannot be both background and mapped: "
            "background describes the "
            "groups and never shapes them. Remove it from one list."
        )
    if conflicts := [name for name in items if name in background]:
        raise InputError(
            f"The block {conflicts[0]!r} has the name of a background variable. Rename the block."
        )


def _build_table(files: SurveyFiles, items: set[str]) -> pl.DataFrame:
    return concat_frames(
        [
            pl.DataFrame(
                column
                if column.name in items
                else apply_value_labels(
                    column, table.column_metadata.get(column.name, ColumnMetadata())
                )
                for column in table.rows
            )
            for table in files.tables
        ]
    )


def _build_ids(
    files: SurveyFiles, column: str | None, is_keyed: bool, waves: pl.Series | None
) -> list[str]:
    if column is None:
        ids = pl.concat(
            [
                generate_content_ids(compute_row_digests(rows)).to_series()
                for rows in files.input_rows
            ]
        )
    else:
        ids = files.get_text(column).str.strip_chars().fill_null("")
    prefix = files.get_row_file_names() if is_keyed else None
    if prefix is None and waves is not None and ids.is_duplicated().any():
        prefix = to_text(waves).fill_null("")  # panel data: ids repeat across waves
    if prefix is not None:
        ids = (prefix + ":" + ids).zip_with(ids != "", ids)
    if column is not None:
        check_ids(StringArray.from_series(ids), column, "Correct the data, or remove `id`")
    return ids.to_list()


def _read_weights(files: SurveyFiles, column: str) -> np.ndarray:
    parts = []
    for question in files.get_questions(column):
        numbers = parse_numbers(
            apply_value_labels(question.cells, ColumnMetadata(missing=question.metadata.missing)),
            assume_numeric=True,
        )
        if numbers is None and question.counts:
            raise create_non_numeric_error(
                column, question.text, "Correct the weights, or remove `weight`."
            )
        parts.append(
            np.full(len(question.cells), np.nan) if numbers is None else numbers.to_numpy()
        )
    weights = np.concatenate(parts)
    invalid_masks = {
        "missing": np.isnan(weights),
        "negative": weights < 0,
        "infinite": weights == np.inf,
    }
    problems = [
        f"{problem} for {mask.sum():,} of the respondents (first in row {mask.argmax() + 1:,})"
        for problem, mask in invalid_masks.items()
        if mask.any()
    ]
    if problems or not weights.any():
        raise InputError(
            f"The weight {column!r} is {' and '.join(problems) or 'zero for everyone'}. "
            "Correct the data, or remove `weight` for equal weights."
        )
    if zero_count := int((weights == 0).sum()):
        log.warning("%s of the respondents have weight 0 and affect no statistic.", zero_count)
    return weights


def _read_design_column(
    files: SurveyFiles, name: str | None, key: str, allow_constant: bool
) -> pl.Series | None:
    """Read the column `name`, which the specification gives under `key`."""
    if not name:
        return None
    column = _resolve_spec_column(files, name, f"`{key}`")
    cells = files.get_text(column).str.strip_chars().fill_null("")
    if len(empty_rows := (cells == "").arg_true()):
        raise InputError(
            f"The {key} {column!r} is empty for {len(empty_rows):,} of the respondents "
            f"(first in row {empty_rows[0] + 1:,}). Fill it in, or remove `{key}`."
        )
    if not allow_constant and cells.n_unique() < 2:
        raise InputError(f"The {key} {column!r} has only one value. Remove `{key}`.")
    return cells
