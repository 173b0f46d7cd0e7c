"""Header detection in a grid of cells from a CSV file or a sheet.

Spreadsheets often have titles above the header and totals below the data, and survey services
export two or three header rows. These are excluded from the rows; titles and totals are logged.
"""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from textsom.errors import InputError, format_names
from textsom.sources.column_metadata import ColumnMetadata
from textsom.sources.columns import TEXT_NAMES, normalize_name
from textsom.sources.limits import check_columns
from textsom.sources.type_conversion import NULL_MARKERS, is_nonblank

log = logging.getLogger(__name__)

HEAD_ROWS = 60
"""Number of leading rows that `find_header` needs."""

_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")
_UNIT = re.compile(r"[-%€$]|[(\[].{1,10}[)\]]")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|yhteensä:?|summa:?", re.IGNORECASE)
_REFUSAL = re.compile(
    r"(i )?(prefer not|rather not|(don['’]?t|do not) know|not (rated|applicable|sure|stated))"
    r"|no (answer|opinion)|refused|en (osaa|halua|tiedä)|ei (vastausta|kokemusta|arviota)",
    re.IGNORECASE,
)
"""A non-response in a numeric column, which identifies the row as data rather than a header."""
_SURVEYMONKEY_MARKERS = ("Response", "Open-Ended Response", "Other (please specify)")


@dataclass(frozen=True)
class HeaderParameters:
    """Weights and thresholds of header detection: heuristics, not fitted to data.

    A row below the column names is a further header row if its cells' total evidence reaches
    `min_evidence`, so one unusual cell never removes a data row.

    Attributes
    ----------
    max_candidate_rows : int
        Number of non-empty rows that are searched for the column names.
    phrase_evidence, word_evidence : float
        Evidence of several words, or of one word, above a numeric column.
    categorical_evidence : float
        Evidence of three or more words above a categorical column.
    filler_penalty : float
        Subtracted for a null marker, or for a value that fills over half of the row.
    max_distinct_proportion : float
        Maximum proportion of distinct values in a categorical column.
    min_evidence : float
        Minimum total evidence of a header row.
    """

    max_candidate_rows: int = 20
    phrase_evidence: float = 1.0
    word_evidence: float = 0.5
    categorical_evidence: float = 0.7
    filler_penalty: float = 1.0
    max_distinct_proportion: float = 0.6
    min_evidence: float = 2.0


_PARAMETERS = HeaderParameters()


@dataclass(frozen=True)
class Header:
    """A detected header.

    Attributes
    ----------
    names : list of str
        Unique column names.
    column_metadata : dict of str to ColumnMetadata
        Question wording from the second header row.
    end : int
        Index of the first data row.
    unnamed : list of str
        Generated names of the columns without a name. Those without values are dropped.
    """

    names: list[str]
    column_metadata: dict[str, ColumnMetadata]
    end: int
    unnamed: list[str]


def find_header(
    head: Sequence[Sequence[str | None]], input_name: object, header_rows: int | None = None
) -> Header:
    """Detect the header in the first rows of a grid.

    Parameters
    ----------
    head : sequence of sequence of str or None
        The first `HEAD_ROWS` rows.
    input_name : object
        Identifies the input in messages.
    header_rows : int, optional
        Number of header rows, counted from the first non-empty row. Detected by default.

    Returns
    -------
    Header
        It has no names if all rows are empty.
    """
    rows = [[normalize_cell(cell or "") for cell in row] for row in head]
    non_empty_rows = [index for index, row in enumerate(rows) if any(row)]
    if not non_empty_rows:
        return Header([], {}, len(rows), [])
    check_columns(max(map(len, rows)), input_name)
    start = non_empty_rows[0]
    layout: tuple[list[str], list[str], int] | None
    if header_rows is not None:
        if not 1 <= header_rows <= len(rows) - start:
            raise InputError(
                f"The header of {input_name} cannot be {header_rows} rows. Give 1, 2 or 3."
            )
        layout = rows[start], rows[start + 1] if header_rows > 1 else [], header_rows
    elif (layout := _parse_survey_header(rows[start:])) is None:
        start = _find_header_row(rows, non_empty_rows)
        layout = _parse_survey_header(rows[start:]) or _parse_plain_header(rows[start:], input_name)
    if preamble := [" ".join(filter(None, row)) for row in rows[:start] if any(row)]:
        log.warning(
            "%s: skipped the rows above the header: %s.", input_name, format_names(preamble, 3)
        )
    input_names, wording, header_rows = layout
    names = deduplicate_names(input_names)
    if renamed := [new for old, new in zip(input_names, names, strict=True) if old and old != new]:
        log.warning(
            "%s has duplicate or reserved column names, which were renamed to %s.",
            input_name,
            format_names(renamed),
        )
    column_metadata = {
        name: ColumnMetadata(text) for name, text in zip(names, wording, strict=False) if text
    }
    unnamed = [new for old, new in zip(input_names, names, strict=True) if not old]
    return Header(names, column_metadata, start + header_rows, unnamed)


def normalize_cell(cell: str) -> str:
    """Remove BOMs, collapse whitespace to single spaces, and normalize to NFC."""
    return unicodedata.normalize("NFC", " ".join(cell.replace("\ufeff", "").split()))


def deduplicate_names(input_names: Iterable[str]) -> list[str]:
    """Make column names unique and non-empty: `a, a, ""` becomes `a, a_2, column_3`."""
    names = [name or f"column_{index + 1}" for index, name in enumerate(input_names)]
    # Polars interprets "*" and "^...$" as column selectors.
    names = [f"{n}_" if n == "*" or n[0] + n[-1] == "^$" else n for n in names]
    used_names, occurrences = set(names), dict.fromkeys(names, 0)
    for index, name in enumerate(names):
        occurrences[name] += 1
        if occurrences[name] > 1:
            while f"{name}_{occurrences[name]}" in used_names:
                occurrences[name] += 1
            names[index] = f"{name}_{occurrences[name]}"
            used_names.add(names[index])
    return names


def _find_header_row(rows: list[list[str]], non_empty_rows: list[int]) -> int:
    """Return the first non-empty row's index, unless a wider row of names follows a preamble."""
    cell_counts = {index: sum(map(bool, rows[index])) for index in non_empty_rows}
    max_width = 0
    for index in non_empty_rows[: _PARAMETERS.max_candidate_rows]:
        row, later_widths = (
            rows[index],
            [cell_counts[other] for other in non_empty_rows if other > index],
        )
        cells = [cell for cell in row if cell]
        if max_width and cell_counts[index] > max_width and not any(map(_NUMBER.fullmatch, cells)):
            has_text_name = any(normalize_name(cell) in TEXT_NAMES for cell in cells)
            spans_later_rows = bool(later_widths) and cell_counts[index] >= max(later_widths) - 1
            is_separated = (
                not any(rows[index - 1]) or max_width == 1 or 2 * max_width < cell_counts[index]
            )
            # pandas and R write the row index as an unnamed first column.
            is_index = (
                index == non_empty_rows[1]
                and not rows[non_empty_rows[0]][0]
                and cell_counts[index] == max_width + 1
            )
            if has_text_name or (spans_later_rows and is_separated and not is_index):
                return index
        max_width = max(max_width, cell_counts[index])
    return non_empty_rows[0]


def _parse_survey_header(rows: list[list[str]]) -> tuple[list[str], list[str], int] | None:
    """Return the names, wording and row count of a Qualtrics or SurveyMonkey header."""
    if len(rows) < 2 or len(rows[0]) != len(rows[1]):
        return None
    top, second = rows[:2]
    keys = [(normalize_name(a), normalize_name(b)) for a, b in zip(top, second, strict=True)]
    has_import_ids = len(rows) > 2 and sum("ImportId" in cell for cell in rows[2]) > len(top) / 2
    if has_import_ids or ("responseid", "responseid") in keys or ("v1", "responseid") in keys:
        # The legacy Qualtrics layout has V1, V2, ... for metadata, with names in the second row.
        names = [b if re.fullmatch(r"V\d+", a) else a for a, b in zip(top, second, strict=True)]
        return names, second, 3 if has_import_ids else 2
    has_markers = any(cell in _SURVEYMONKEY_MARKERS for cell in second)
    if top[0] and not second[0] and any(second) and (has_markers or keys[0][0] == "respondentid"):
        names, question = [], ""
        for above, below in zip(top, second, strict=True):
            question = above or question
            is_single_column = below in _SURVEYMONKEY_MARKERS[:2] or not below
            names.append(above if is_single_column else f"{question} [{below}]")
        return names, [], 2
    return None


def _parse_plain_header(
    rows: list[list[str]], input_name: object
) -> tuple[list[str], list[str], int]:
    """Return the names, wording and row count of a header with up to two extra rows."""
    width = len(rows[0])
    rows = [(row + [""] * width)[:width] for row in rows]
    for row_count in (3, 2):
        extra, data = rows[1:row_count], rows[row_count:]
        if data and all(_is_header_row(row, data) for row in extra):
            preview = format_names(filter(None, extra[0]), 3)
            log.warning(
                "%s: the first %s rows are read as the header (%s). If they are not, set the "
                "source's header_rows, as in --set csv.header_rows=1.",
                *(input_name, row_count, preview),
            )
            return rows[0], extra[0], row_count
    return rows[0], [], 1


def _is_header_row(row: list[str], data: list[list[str]]) -> bool:
    """Test whether `row` has units, or words where `data` has numbers or categories."""
    data_values = {cell.casefold() for other in data for cell in other}
    evidence, are_units = 0.0, not row[0] and any(row)
    for cell, column in zip(row, zip(*data, strict=True), strict=True):
        values = [value for value in column if value.lower() not in NULL_MARKERS]
        if not cell or not values:
            continue
        if cell.casefold() in data_values or _NUMBER.fullmatch(cell) or _REFUSAL.match(cell):
            return False
        is_numeric, word_count = all(map(_NUMBER.fullmatch, values)), len(cell.split())
        are_units &= is_numeric and _UNIT.fullmatch(cell) is not None
        if cell.lower() in NULL_MARKERS or row.count(cell) > len(row) / 2:
            evidence -= _PARAMETERS.filler_penalty
        elif is_numeric:
            evidence += _PARAMETERS.phrase_evidence if word_count > 1 else _PARAMETERS.word_evidence
        elif (
            len(set(values)) <= _PARAMETERS.max_distinct_proportion * len(values) and word_count > 2
        ):
            evidence += _PARAMETERS.categorical_evidence
    return are_units or evidence >= _PARAMETERS.min_evidence


def drop_non_data_rows(rows: pl.DataFrame, header: Header, input_name: object) -> pl.DataFrame:
    """Drop empty rows, repeated headers, a final totals row, and unnamed empty columns."""
    if not rows.width:
        return rows
    rows = rows.drop([name for name in header.unnamed if not rows[name].str.contains(r"\S").any()])
    keep_mask = rows.select(pl.any_horizontal(is_nonblank(pl.all()))).to_series()
    if rows.width == 1:  # an empty line is an empty text here; drop only trailing ones
        keep_mask = keep_mask.cum_max(reverse=True)
    if empty_count := len(keep_mask) - int(keep_mask.sum()):
        log.warning(
            "%s: skipped %s empty row%s.", input_name, f"{empty_count:,}", "s" * (empty_count > 1)
        )
        rows = rows.filter(keep_mask)
    if rows.width > 1 and rows.columns[-1] in rows[:, -1]:  # concatenated files
        named = [name for name in rows.columns if name not in header.unnamed]
        cells = (pl.col(name).str.strip_prefix("\ufeff").eq_missing(name) for name in named)
        if repeat_count := len(rows) - len(rows := rows.filter(~pl.all_horizontal(cells))):
            log.warning("%s: skipped repeated header rows (%s).", input_name, repeat_count)
    last_row = (
        [cell.strip() for cell in rows.row(-1) if cell and cell.strip()] if len(rows) > 1 else []
    )
    if (
        len(last_row) > 1
        and _TOTAL.fullmatch(last_row[0])
        and all(map(_NUMBER.fullmatch, last_row[1:]))
    ):
        log.warning(
            "%s: skipped the last row, which holds totals: %s.",
            input_name,
            format_names(last_row, 4),
        )
        return rows.head(-1)
    return rows
