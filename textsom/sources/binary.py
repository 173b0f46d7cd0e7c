"""Sources for Parquet and SPSS files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
lazy import pyreadstat

from textsom.errors import InputError
from textsom.sources import limits, streams
from textsom.sources.column_metadata import CodedTable, ColumnMetadata
from textsom.sources.headers import normalize_cell
from textsom.sources.type_conversion import format_cell, format_duration

_SECONDS_PER_DAY = 86_400


def create_format_error(location: Path, format_name: str, error: BaseException) -> InputError:
    """Create the error for a file that a format's library rejects with `error`."""
    reason = str(error).strip().partition("\n")[0][:200]
    return InputError(
        f"{location} cannot be read as {format_name} ({reason}). It may be empty, truncated, "
        "encrypted, or not in the format of its extension. Save it again, or use --source."
    )


def _decompress(location: Path) -> Path | bytes:
    """Return the content of a compressed file, or the path of an uncompressed one."""
    if location.suffix.lower() not in streams.COMPRESSION_SUFFIXES:
        return location
    return b"".join(streams.iter_raw_blocks(location, limits.BATCH_BYTES))


class ParquetSource:
    """Parquet files. Columns keep their dtypes."""

    def accepts(self, location: Path) -> bool:
        return streams.get_format_suffix(location) in (".parquet", ".pq") and not location.is_dir()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        try:
            table = pl.scan_parquet(_decompress(location), glob=False)
            limits.check_columns(len(table.collect_schema()), location)
            pending, size = [], 0.0
            for rows in table.collect_batches(chunk_size=2000):
                pending.append(rows)
                size += rows.estimated_size()
                if size > limits.BATCH_BYTES:
                    yield pl.concat(pending)
                    pending, size = [], 0.0
            yield pl.concat(pending) if pending else table.clear().collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise create_format_error(location, "Parquet", error) from error


class SpssSource:
    """SPSS system files. Value labels replace the codes of fully labeled columns."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding

    def accepts(self, location: Path) -> bool:
        return location.suffix.lower() in (".sav", ".zsav") and not location.is_dir()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        table = self.read_coded(location)
        yield pl.DataFrame(
            [
                apply_value_labels(column, table.column_metadata[column.name])
                for column in table.rows
            ]
        )

    def read_coded(self, location: Path) -> CodedTable:
        rows, meta = self._read_file(location)
        limits.check_columns(rows.width, location)
        column_metadata = {
            name: ColumnMetadata(
                normalize_cell(meta.column_names_to_labels.get(name) or ""),
                meta.variable_value_labels.get(name, {}),
                _get_missing_ranges(meta, name),
                meta.variable_measure.get(name) == "nominal",
            )
            for name in rows.columns
        }
        if temporal_names := [column.name for column in rows if column.dtype.is_temporal()]:
            codes, code_meta = self._read_file(
                location, usecols=temporal_names, disable_datetime_conversion=True
            )
            for name in temporal_names:
                metadata = ColumnMetadata(missing=_get_missing_ranges(code_meta, name))
                rows = rows.with_columns(
                    _correct_temporal_column(rows[name], codes[name], metadata)
                )
                column_metadata[name] = replace(column_metadata[name], labels={}, missing=())
        return CodedTable(rows, column_metadata)

    def _read_file(self, location: Path, **options: Any) -> tuple[pl.DataFrame, Any]:
        options |= {"user_missing": True, "output_format": "polars", "encoding": self.encoding}
        try:
            return pyreadstat.read_sav(location, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise create_format_error(location, "an SPSS file", error) from error


def _get_missing_ranges(meta: Any, name: str) -> tuple:
    return tuple((span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, ()))


def _correct_temporal_column(
    column: pl.Series, seconds: pl.Series, metadata: ColumnMetadata
) -> pl.Series:
    """Set missing codes to null, and restore durations, which pyreadstat wraps at 24 hours."""
    missing_codes = [code for code in seconds.drop_nulls().unique() if metadata.is_missing(code)]
    is_valid = ~seconds.is_in(missing_codes) & seconds.is_not_null()
    is_time_of_day = seconds.filter(is_valid).is_between(0, _SECONDS_PER_DAY, "left").all()
    if column.dtype == pl.Time and not is_time_of_day:
        column = pl.Series(column.name, [format_duration(value or 0) for value in seconds])
    return column.zip_with(is_valid, column.clear(len(column)))


def apply_value_labels(
    column: pl.Series, metadata: ColumnMetadata, keep_missing: bool = True
) -> pl.Series:
    """Replace codes by their labels if every valid code has one; else set missing codes to null.

    With `keep_missing`, a labeled column keeps its user-missing codes as labels.
    """
    if not metadata.labels and not metadata.missing:
        return column
    codes = [code for code in column.drop_nulls().unique() if code != ""]
    valid_codes = [code for code in codes if not metadata.is_missing(code)]
    if valid_codes and all(code in metadata.labels for code in valid_codes):
        retained_codes = codes if keep_missing else valid_codes
        labels = {code: metadata.labels.get(code) or format_cell(code) for code in retained_codes}
        return column.replace_strict(labels, default=None, return_dtype=pl.String)
    return column.set(~column.is_in(valid_codes).fill_null(False), None)
