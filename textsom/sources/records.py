"""Sources and converters for records: JSON Lines, JSON, dictionaries and pandas frames."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, repeat
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import polars as pl
lazy import msgspec

from textsom.errors import InputError, LimitError, format_names
from textsom.sources import limits, streams
from textsom.sources.columns import ID_NAMES, TEXT_NAMES, normalize_name
from textsom.sources.headers import deduplicate_names
from textsom.sources.rich_text import extract_rich_text, is_rich_text
from textsom.sources.type_conversion import format_cell

log = logging.getLogger(__name__)

MAX_NESTED_KEYS = 200
"""A nested object with more distinct keys over all rows stays JSON instead of being flattened."""
MAX_DEPTH = 4
_CHUNK_BYTES = 1 << 19
"""JSON Lines is parsed in chunks whose objects stay in the CPU cache."""
_MAX_PACKED_KEYS = 16
_PYTHON_DTYPES = (pl.String, pl.Int64, pl.Float64, pl.Boolean)
_MAX_BATCH_ROWS = 500_000
"""Limits the memory of parsed records, which are far larger than short lines."""
_JSON_STRING_OR_FLOAT = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\d++(?:\.\d++)?e[-+]\d+|\d++\.0\b)')


class JsonLinesSource:
    """One JSON object per line. Nested objects become columns such as `fields.summary`."""

    def __init__(self, encoding: str | None = None) -> None:
        self.encoding = encoding

    def accepts(self, location: Path) -> bool:
        return (
            streams.get_format_suffix(location) in (".jsonl", ".ndjson") and not location.is_dir()
        )

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        chunk_size = min(_CHUNK_BYTES, limits.BATCH_BYTES)
        chunks = streams.iter_line_blocks(location, self.encoding, chunk_size)
        batch = _JsonLinesBatch(location, first_line=1)
        for chunk in chunks:
            if not batch.has_room(chunk):
                frame, batch = batch.build_frame(), _JsonLinesBatch(location, batch.next_line)
                yield frame
            batch.add_chunk(chunk)
        if batch.byte_count:
            yield batch.build_frame()


class JsonSource:
    """An array of objects or strings, an object that contains such an array, or JSON Lines.

    Parameters
    ----------
    encoding : str, optional
        Detected by default.
    key : str, optional
        The top-level key of the array of rows. Detected by default.
    """

    def __init__(self, encoding: str | None = None, key: str | None = None) -> None:
        self.encoding = encoding
        self.key = key

    def accepts(self, location: Path) -> bool:
        return streams.get_format_suffix(location) == ".json" and not location.is_dir()

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        text = streams.read_text(location, self.encoding, limits.MAX_JSON_BYTES)
        if text is None:
            raise LimitError(
                f"{location} exceeds the limit of {limits.MAX_JSON_BYTES >> 30} GiB for a JSON "
                "file. Write one object per line and name it .jsonl, which has no limit."
            )
        records = _parse_json_values(text, location, 1)
        if len(records) == 1 and text.lstrip().startswith("{"):
            records = self._extract_records(records[0], location)
        yield from_records(records, location)

    def _extract_records(self, envelope: dict, location: Path) -> list:
        """Extract the records from an envelope such as `{"total": 2, "issues": [...]}`."""
        lists = {key: value for key, value in envelope.items() if isinstance(value, list)}
        table_keys = [key for key, rows in lists.items() if rows and isinstance(rows[0], dict)]
        if self.key in lists:
            return lists[self.key]
        if self.key is None:
            text_table_keys = [key for key in table_keys if _has_text(lists[key][0])]
            is_document = _has_text(envelope)
            if is_document and not text_table_keys:
                return [envelope]
            if is_document and any(normalize_name(key) in ID_NAMES for key in envelope):
                raise InputError(
                    f"{location} may be one document, "
                    f"or the rows in {format_names(text_table_keys)}. "
                    "Select the rows with --set json.key=NAME, or the document with --source jsonl."
                )
            if len(candidates := text_table_keys or table_keys) == 1:
                log.info("%s: the rows are taken from %s.", location, format_names(candidates))
                return lists[candidates[0]]
            if lists and len(lists) == len(envelope) and len(set(map(len, lists.values()))) == 1:
                return [
                    dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)
                ]
            if not table_keys and not all(isinstance(value, dict) for value in envelope.values()):
                return [envelope]
        hint = f"Choose one of {format_names(lists)} with --set json.key=NAME" if lists else ""
        raise InputError(
            f"The array of rows in {location} cannot be determined. "
            f"{hint or 'Write them as an array of objects (in pandas, orient=records)'}."
        )


def _has_text(record: dict) -> bool:
    return any(normalize_name(k) in TEXT_NAMES and isinstance(v, str) for k, v in record.items())


class _JsonLinesBatch:
    """Parses strict JSON Lines with msgspec, and anything else with the lenient `json` module.

    The longest strings are moved into series chunk by chunk, so that their memory is reused.
    """

    def __init__(self, location: Path, first_line: int) -> None:
        self.location, self.next_line, self.byte_count = location, first_line, 0
        self._records: list[dict] = []
        self._packed_parts: dict[str, list[pl.Series]] = {}
        self._first_keys: list[str] = []
        # A chunk that msgspec rejects may end inside an indented object, so the rest follows it.
        self._rejected_chunks: list[bytes] = []
        self._first_line = self._rejected_line = first_line

    def has_room(self, chunk: bytes) -> bool:
        """Test the batch's limits. That of rows applies only before an unindented object."""
        if self.next_line - self._first_line >= _MAX_BATCH_ROWS and chunk.startswith(b"{"):
            return False
        return not self.byte_count or self.byte_count + len(chunk) <= limits.BATCH_BYTES

    def add_chunk(self, chunk: bytes) -> None:
        self.byte_count += len(chunk)
        self.next_line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        if self._rejected_chunks or (records := self._parse_objects(chunk)) is None:
            self._rejected_chunks.append(chunk)
            return
        if not self._records:
            self._first_keys = list(records[0])
            lengths = {k: len(v) for k, v in records[0].items() if isinstance(v, str)}
            keys = sorted(lengths, key=lengths.__getitem__)[-_MAX_PACKED_KEYS:]
            self._packed_parts = {key: [] for key in keys}
        for key, parts in list(self._packed_parts.items()):
            values = list(map(dict.pop, records, repeat(key), repeat(None)))
            if set(map(type, values)) <= {str, NoneType}:
                parts.append(pl.Series(values, dtype=pl.String))
            else:
                self._restore_values(key, records, values)
        self._records += records
        self._rejected_line = self.next_line

    def build_frame(self) -> pl.DataFrame:
        rest = b"".join(self._rejected_chunks)
        strict_records = self._parse_objects(rest) if rest else []
        for key in list(self._packed_parts) if rest else ():
            self._restore_values(key)
        if self._records:  # the first record determines the column order
            self._records[0] = dict.fromkeys(self._first_keys) | self._records[0]
        if strict_records is None:
            text = streams.decode_bytes(rest, self.location, "utf-8", self._rejected_line)
            records = _parse_json_values(text, self.location, self._rejected_line)
            return from_records(self._records + records, self.location)
        packed_columns = {key: pl.concat(parts) for key, parts in self._packed_parts.items()}
        builder = _FrameBuilder(self.location, is_json_lines=True, packed_columns=packed_columns)
        return builder.build_frame(self._records + strict_records)

    def _parse_objects(self, data: bytes) -> list[dict] | None:
        """Return None unless `data` is strict JSON, and the batch starts with an object."""
        if not self._records and not data.startswith(b"{"):
            return None
        try:
            records = msgspec.json.Decoder().decode_lines(data)
        except ValueError, RecursionError:
            return None
        return records if set(map(type, records)) <= {dict} else None

    def _restore_values(
        self, key: str, new_records: Sequence[dict] = (), new_values: Sequence[Any] = ()
    ) -> None:
        """Stop packing `key`, and put its values back into the records."""
        values = chain(*self._packed_parts.pop(key), new_values)
        for record, value in zip(chain(self._records, new_records), values, strict=True):
            record[key] = value


def _parse_json_values(text: str, location: Path, first_line: int) -> list:
    """Parse all JSON values in `text`, flattening top-level arrays."""
    decoder, records, offset = json.JSONDecoder(strict=False), [], 0
    skip_whitespace = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    while (offset := skip_whitespace(text, offset).end()) < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{location}, line {first_line + error.lineno - 1:,} is not valid JSON "
                f"({error.msg}, near {text[max(error.pos - 15, offset) : error.pos + 25]!r}). "
                "Correct or remove it."
            ) from None
        except RecursionError, ValueError:
            raise InputError(
                f"{location} holds JSON that is nested too deeply, or a number with thousands "
                "of digits. Remove that value."
            ) from None
        records.extend(value if isinstance(value, list) else [value])
    return records


def from_records(records: Sequence[Any], input_name: object) -> pl.DataFrame:
    """Build a frame from dictionaries, or from strings, which fill the column `text`."""
    rows = []
    for row_index, record in enumerate(records):
        if isinstance(record, str) or record is None or _is_nan(record):
            record = {"text": record}
        elif not isinstance(record, Mapping):
            raise InputError(
                f"Row {row_index + 1:,} of {input_name} is {format_cell(record)!r:.60}. Each row "
                "must be a string, or an object with a key for each column."
            )
        rows.append(record)
    return _FrameBuilder(input_name).build_frame(rows)


@dataclass(frozen=True)
class _FrameBuilder:
    """Converts records to columns, in time proportional to the number of values.

    Attributes
    ----------
    input_name : object
        Identifies the input in messages.
    is_json_lines : bool
        Keep nulls in lists, and write floats in JSON text as `1` and `0.0000001`. The stored row
        digests of JSON Lines files depend on this form.
    packed_columns : mapping of str to polars.Series
        The values of top-level keys whose values the rows lack.
    """

    input_name: object
    is_json_lines: bool = False
    packed_columns: Mapping[str, pl.Series] = field(default_factory=dict)

    def build_frame(self, rows: Sequence[Mapping]) -> pl.DataFrame:
        columns = list(self._flatten(dict(enumerate(rows)), "", 0))
        if len(rows) * len(columns) > limits.MAX_CELLS:
            raise LimitError(
                f"{self.input_name} has {len(columns):,} distinct keys in {len(rows):,} rows, past "
                f"the limit of {limits.MAX_CELLS:,} cells. Move rare keys into one nested object."
            )
        return _build_frame(
            (name, cells if isinstance(cells, pl.Series) else self._build_column(cells, len(rows)))
            for name, cells in columns
        )

    def _flatten(
        self, rows: Mapping[int, Mapping], prefix: str, depth: int
    ) -> Iterator[tuple[str, dict[int, Any] | pl.Series]]:
        """Yield each column's name, and its non-null values by row index."""
        keys = dict.fromkeys(chain.from_iterable(rows.values()))
        limits.check_columns(len(keys), self.input_name)
        columns: dict[Any, dict[int, Any]] = {key: {} for key in keys}
        for index, row in rows.items():
            for key, value in row.items():
                if value is not None:
                    columns[key][index] = value
        for key, cells in columns.items():
            if not depth and key in self.packed_columns:
                yield key, self.packed_columns[key]
                continue
            types = set(map(type, cells.values()))
            if dict in types and any(map(is_rich_text, cells.values())):
                cells = {
                    i: extract_rich_text(v) if is_rich_text(v) else v for i, v in cells.items()
                }
            elif depth < MAX_DEPTH and all(issubclass(t, dict) for t in types):
                # Jira lists every custom field of the site in `fields`.
                max_keys = limits.MAX_COLUMNS if key == "fields" else MAX_NESTED_KEYS
                if 0 < len(set(chain.from_iterable(cells.values()))) <= max_keys:
                    yield from self._flatten(cells, f"{prefix}{key}.", depth + 1)
                    continue
            yield f"{prefix}{key}", cells

    def _build_column(self, cells: dict[int, Any], row_count: int) -> pl.Series:
        series = self.build_series(list(cells.values()))
        if len(cells) == row_count:
            return series
        if series.dtype in _PYTHON_DTYPES:  # `gather` costs 0.5 ms a call, and there may be 20,000
            values = [None] * row_count
            for index, value in zip(cells, series.to_list(), strict=True):
                values[index] = value
            return pl.Series(values, dtype=series.dtype)
        indices = np.full(row_count, len(cells), np.uint32)
        indices[list(cells)] = np.arange(len(cells))
        return series.extend_constant(None, 1).gather(indices)

    def build_series(self, values: list) -> pl.Series:
        """Build a column of the values' common type, or of strings if they have none."""
        if not set(map(type, values)) <= {str, int, bool, list, dict, NoneType}:
            values = [v.tolist() if isinstance(v, np.ndarray | np.generic) else v for v in values]
            values = [None if _is_nan(v) else v for v in values]
        if set(map(type, values)) - {NoneType} == {list}:
            series = self._build_list_series(values)
        else:
            series = _build_scalar_series(values)
        if series is None:
            return pl.Series([self._format_value(value) for value in values], dtype=pl.String)
        return series

    def _build_list_series(self, lists: list[list | None]) -> pl.Series | None:
        """Build the lists from one flat series: Polars would create a series for each list."""
        flat_values = list(chain.from_iterable(filter(None, lists)))
        elements = _build_scalar_series(flat_values)
        if elements is None or (
            0 < elements.null_count() < len(elements) and not self.is_json_lines
        ):
            return None
        lengths = pl.Series([None if v is None else len(v) for v in lists], dtype=pl.Int64)
        counts = lengths.fill_null(0).to_numpy()
        rows = pl.DataFrame({"row": np.repeat(np.arange(len(lists)), counts), "value": elements})
        groups = rows.group_by("row", maintain_order=True).agg("value")["value"]
        indices = np.where(counts > 0, np.cumsum(counts > 0) - 1, len(groups))
        candidates = pl.concat([groups, pl.Series([[], None], dtype=groups.dtype)])
        return candidates.gather(indices + lengths.is_null().to_numpy())

    def _format_value(self, value: Any) -> str | None:
        try:
            text = format_cell(value)
        except RecursionError:
            raise InputError(f"{self.input_name} has a value that is nested too deeply.") from None
        if text is None or isinstance(value, str) or not self.is_json_lines:
            return text
        return _JSON_STRING_OR_FLOAT.sub(
            lambda match: f"{Decimal(match[1]):f}".removesuffix(".0") if match[1] else match[0],
            text,
        )


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and value != value


def _build_scalar_series(values: list) -> pl.Series | None:
    """Build a series of the values' common type. Return None if no type holds all exactly."""
    types = set(map(type, values)) - {NoneType}
    try:
        if types == {int, float} and all(float(v) == v for v in values if type(v) is int):
            return pl.Series(values, dtype=pl.Float64)
        if len(types) < 2 and types.isdisjoint((dict, list)):
            series = pl.Series(values)
            return None if series.dtype == pl.Object else series
    except TypeError, ValueError, OverflowError, pl.exceptions.PolarsError:
        pass
    return None


def _build_frame(columns: Iterable[tuple[str, pl.Series]]) -> pl.DataFrame:
    columns = list(columns)
    names = deduplicate_names(format_cell(name) or "" for name, _ in columns)
    return pl.DataFrame([series.alias(n) for n, (_, series) in zip(names, columns, strict=True)])


def from_pandas(frame: Any) -> pl.DataFrame:
    """Convert a pandas object, keeping a named index. Unlike Polars, this needs no PyArrow."""
    if frame.ndim == 1:
        frame = frame.to_frame("text")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    return _build_frame((str(name), _from_pandas_column(column)) for name, column in frame.items())


def _from_pandas_column(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    values = column.astype(object).where(column.notna(), None).tolist()
    return _FrameBuilder("the table").build_series(values)
