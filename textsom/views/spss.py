"""Export to an SPSS system file, with variable labels, value labels and user-missing codes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat

from textsom.analysis.codes import list_code_columns
from textsom.analysis.dataset import Dataset
from textsom.analysis.variables import OTHER_CATEGORY, Variable
from textsom.errors import LimitError
from textsom.sources.type_conversion import parse_numbers, to_text
from textsom.storage.output_files import open_output_file
lazy from textsom.collection.base import MappedCorpus

_MAX_NAME_BYTES, _MAX_LABEL_BYTES, _MAX_VALUE_LABEL_BYTES, _MAX_STRING_BYTES = 64, 255, 120, 32_767
_MAX_DISCRETE_MISSING = 3
_RESERVED_NAMES = "all and by eq ge gt le lt ne not or to with"


@dataclass
class _Column:
    """One SPSS variable. The name of `cells` is not yet a valid SPSS name."""

    cells: pl.Series
    label: str = ""
    value_labels: Mapping[float, str] = field(default_factory=dict)
    missing_codes: list[float] = field(default_factory=list)
    measure: str = "nominal"


def write_spss(
    source: MappedCorpus,
    path: str | os.PathLike[str],
    *,
    topics: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write the export table of a study or a collection as an SPSS .sav file.

    Categories become labelled codes, and a multi-valued column one 0/1 variable per value. A name
    that SPSS does not allow is changed, and stored as the label if there is no question wording.

    Parameters
    ----------
    source : Study or Collection
        The rows to export.
    path : path-like
        The destination.
    topics : int, optional
        Cut the main map into this many topics.
    overwrite : bool, default=False
        Replace an existing file even if it is not an unmodified output of textsom.
    """
    table, dataset = source.table(topics, typed=False), source.dataset
    for name in dataset.codebooks:  # `_convert_column` writes these with labels.
        table = table.drop(list_code_columns(dataset.variables[name]))
    topic_labels = _collect_topic_labels(table, dataset, is_recut=topics is not None)
    columns = []
    for cells in table:
        if cells.name in topic_labels:
            columns.append(_Column(cells, value_labels=topic_labels[cells.name]))
        else:
            columns += _convert_column(dataset, cells)
    by_name = dict(zip(_make_names([c.cells.name for c in columns]), columns, strict=True))
    # pyreadstat writes only to a path.
    with tempfile.TemporaryDirectory() as directory:
        temporary_path = Path(directory, "export.sav")
        _write_columns(by_name, temporary_path)
        with (
            open_output_file(path, overwrite=overwrite, source_paths=source.source_paths) as file,
            temporary_path.open("rb") as temporary_file,
        ):
            shutil.copyfileobj(temporary_file, file)


def _write_columns(columns: Mapping[str, _Column], path: Path) -> None:
    labels = {n: c.label or c.cells.name * (n != c.cells.name) for n, c in columns.items()}
    pyreadstat.write_sav(
        pl.DataFrame({name: column.cells for name, column in columns.items()}),
        path,
        row_compress=True,
        column_labels={n: _truncate(text, _MAX_LABEL_BYTES) for n, text in labels.items() if text},
        variable_value_labels={
            name: {k: _truncate(v, _MAX_VALUE_LABEL_BYTES) for k, v in column.value_labels.items()}
            for name, column in columns.items()
            if column.value_labels
        },
        missing_ranges={
            name: [*codes]
            if len(codes) <= _MAX_DISCRETE_MISSING
            else [{"lo": min(codes), "hi": max(codes)}]
            for name, column in columns.items()
            if (codes := column.missing_codes)
        },
        variable_measure={name: column.measure for name, column in columns.items()},
    )


def _collect_topic_labels(
    table: pl.DataFrame, dataset: Dataset, is_recut: bool
) -> dict[str, dict[float, str]]:
    """Return the value labels of the `topic` and `MAP_topic` columns."""
    maps = {f"{name}_topic": source_map for name, source_map in dataset.maps.items()}
    if dataset.maps and not is_recut:
        maps["topic"] = dataset.get_map()
    return {
        name: {t: source_map.format_topic_label(t) for t in table[name].drop_nulls().unique()}
        for name, source_map in maps.items()
        if (name in table.columns and name not in dataset.table.columns) or name == "topic"
    }


def _convert_column(dataset: Dataset, cells: pl.Series) -> Iterator[_Column]:
    """Yield the SPSS variables of one exported column."""
    name = cells.name
    is_renamed = name in ("input_id", "input_node", "input_topic") and name not in dataset.variables
    variable = dataset.variables.get(name.removeprefix("input_") if is_renamed else name)
    if name in ("id", "node") or (variable is not None and variable.role == "score"):
        variable = None
    if variable is None or variable.kind == "date":
        text_map = dataset.maps.get(
            next((n for n, t in dataset.texts.items() if name in t.columns), "")
        )
        yield _convert_plain(cells, text_map.title if text_map else "")
    elif variable.kind == "choices":
        yield _convert_plain(cells, variable.label)
        for option in variable.categories:
            values = np.where(variable.answered, variable.get_indicator(option), np.nan)
            label = f"{variable.label or name}: {option}"
            yield _Column(pl.Series(f"{name}_{option}", values), label, {0: "no", 1: "yes"})
    elif variable.kind == "number" and not variable.levels:
        yield _Column(pl.Series(name, variable.values), variable.label, measure="scale")
    elif not dataset.has_respondents:  # Rare categories are pooled, which would lose cells.
        yield _convert_plain(cells, variable.label)
    else:
        yield _encode_labels(variable, cells, dataset.get_value_codes(variable.name))
    for item in dataset.variables.values():  # the items that were split from this column
        if item.role == "item" and item.derived_from == (name,):
            yield _encode_labels(item, pl.Series(item.name, item.values, nan_to_null=True), None)


def _convert_plain(cells: pl.Series, label: str) -> _Column:
    """Convert a column that has no categories to numbers, dates or strings."""
    if cells.dtype == pl.Boolean:
        return _Column(cells.cast(pl.Float64), label, {0: "no", 1: "yes"})
    if cells.dtype == pl.Date:
        return _Column(cells, label, measure="scale")
    text = cells.list.join("; ") if cells.dtype == pl.List(pl.String) else to_text(cells)
    numbers = text.cast(pl.Float64, strict=False)
    # Text such as 007, or a 20-digit id, would not survive the conversion to a double.
    is_exact = cells.dtype.is_float() or to_text(numbers).equals(text)
    if cells.name != "id" and is_exact:
        return _Column(numbers, label, measure="scale")
    if (text.str.len_bytes() > _MAX_STRING_BYTES).any():
        raise LimitError(
            f"{cells.name!r} has cells above SPSS's limit of {_MAX_STRING_BYTES:,} bytes. "
            "Export it as .csv or .parquet."
        )
    return _Column(text.fill_null(""), label)


def _encode_labels(variable: Variable, cells: pl.Series, value_codes: pl.Series | None) -> _Column:
    """Encode categories with the input's numeric codes if those identify them, or else anew."""
    labels = [*variable.categories, *variable.off_scale]
    indices = variable.values
    if variable.kind == "number":
        indices = np.where(variable.answered, np.searchsorted(variable.levels, variable.values), -1)
    for index, mask in enumerate(variable.off_scale.values(), start=len(variable.categories)):
        indices = np.where(mask, index, indices)
    if variable.categories[-1:] == (OTHER_CATEGORY,) and variable.kind == "category":
        return _convert_plain(cells, variable.label)  # Pooled categories would lose cells.
    valid_codes = list(variable.levels or range(1, len(variable.categories) + 1))
    codes = _read_input_codes(cells if value_codes is None else value_codes.struct["code"], indices)
    if codes is not None and all(codes.get(i, code) == code for i, code in enumerate(valid_codes)):
        codes = dict(enumerate(valid_codes)) | codes  # Label the unused scale points too.
    missing_codes = [c for i, c in (codes or {}).items() if i >= len(valid_codes)]
    if codes is None or len(missing_codes) > _MAX_DISCRETE_MISSING:
        first_missing = 10 ** len(str(int(max(valid_codes, default=0)) + 1)) * 9
        missing_codes = list(range(first_missing, first_missing + len(variable.off_scale)))
        codes = dict(enumerate([*valid_codes, *missing_codes]))
    lookup = np.array([*(codes.get(index, np.nan) for index in range(len(labels))), np.nan])
    return _Column(
        pl.Series(cells.name, lookup[indices]),
        variable.label,
        {code: labels[index] for index, code in codes.items()},
        missing_codes,
        "ordinal" if variable.levels else "nominal",
    )


def _read_input_codes(cells: pl.Series, indices: np.ndarray) -> dict[int, float] | None:
    """Return the number in `cells` for each of `indices`, or None unless they map one-to-one."""
    numbers = parse_numbers(cells.filter(indices >= 0))
    if numbers is None or numbers.null_count():
        return None
    pairs = set(zip(indices[indices >= 0].tolist(), numbers.to_list(), strict=True))
    codes = dict(sorted(pairs))
    return codes if len(pairs) == len(codes) == len(set(codes.values())) else None


def _make_names(names: list[str]) -> Iterator[str]:
    """Yield valid SPSS names that are distinct in any letter case."""
    used_names = set(_RESERVED_NAMES.split())
    for name in names:
        stem = re.sub(r"[^\w.]+", "_", name).strip("_.")
        stem = stem if stem[:1].isalpha() else f"v{stem}"
        candidate, number = _truncate(stem, _MAX_NAME_BYTES).rstrip("_."), 1
        while candidate.casefold() in used_names:
            number += 1
            candidate = f"{_truncate(stem, _MAX_NAME_BYTES - 8)}_{number}"
        used_names.add(candidate.casefold())
        yield candidate


def _truncate(text: str, max_bytes: int) -> str:
    return text.encode()[:max_bytes].decode(errors="ignore")
