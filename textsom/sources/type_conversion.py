"""Conversion of columns to text, numbers or dates. Stored cells keep their input form."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

NULL_MARKERS = (
    *("", "na", "n/a", "nan", "null", "none", "-", "–", ".", "<na>", "nat"),
    *("#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#puuttuu!"),
)
"""Lower-case strings that denote a missing value in a numeric or date column."""

_DATE_FORMATS = (
    *("%Y-%m-%d", "%d.%m.%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y"),
    *("%d-%b-%Y", "%d/%b/%Y", "%d-%b-%y", "%d/%b/%y", "%d %b %y"),
)
_TIME_FORMATS = ("", " %H:%M:%S%.f", " %H:%M", " %H.%M.%S", " %H.%M", " %I:%M:%S %p", " %I:%M %p")
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\s+"
_DATE_SHAPE = re.compile(
    rf"(?:{_WEEKDAY})?"
    r"(\d{1,4}[-./ ]\w{1,9}[-./ ]\d{2,4}|\d{4}[-/]\d\d?[-/]\d|[A-Za-z]{3,9} +\d\d?,? \d\d).{0,64}"
)
_ZONE = (
    r"(?<time>\d[:.]\d\d(?:\.\d+)?(?: [AP]M)?) ?"
    r"(?:(?:GMT|UTC)?(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?"
    r"|(?<utc>Z|UTC?|GMT)|[A-Z]{2,4}T|MSK)(?: \([^)]*\))?$"
)
"""A time of day and the zone after it: an offset, or an abbreviation such as EEST."""
_NUMBER_SHAPE = re.compile(r"[\W\d_]*(e|inf|infinity)?[\W\d_]*", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_MAX_SHORT_COLUMN_LENGTH = 5000
_MAX_SMALL_COLUMN_BYTES = 20_000
_VERSION_NAME = re.compile(r"versio|release|firmware", re.IGNORECASE)
_PRECHECK_ROW_COUNT = 64
_MAX_VALUE_LENGTH = 400


def to_text(series: pl.Series) -> pl.Series:
    """Convert a column to strings, keeping nulls. The float 7.0 and the integer 7 give `7`."""
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Datetime):
        return series.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(series.name, [format_cell(cell) for cell in series.to_list()], pl.String)
    return series.cast(pl.String)


def format_cell(cell: Any) -> str | None:
    """Convert one Python value to a string, as `to_text` converts a column."""
    if cell is None or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, dict | list | tuple | bool):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
    return text if text.isascii() else text.encode(errors="replace").decode()


def format_duration(seconds: float) -> str:
    """Format a duration as `26:00:00`, with milliseconds if it has any."""
    whole_seconds, milliseconds = divmod(round(abs(seconds) * 1000), 1000)
    text = f"{whole_seconds // 3600:02}:{whole_seconds // 60 % 60:02}:{whole_seconds % 60:02}"
    return "-" * (seconds < 0) + text + (f".{milliseconds:03}" if milliseconds else "")


def is_nonblank(column: pl.Expr) -> pl.Expr:
    """Return an expression that is true for cells with a non-whitespace character."""
    return column.str.contains(r"\S").fill_null(False)


def has_match(column: pl.Series, pattern: str) -> bool:
    """Test whether a cell of a string column contains `pattern`, which is valid in Python and Rust.

    A small column is tested in Python, since Polars' cost per call dominates in a wide table.
    Python's `\\s` also matches U+001C to U+001F, and its `$` also matches before a final newline.
    """
    if len(column) > _MAX_SHORT_COLUMN_LENGTH or column.estimated_size() > _MAX_SMALL_COLUMN_BYTES:
        return column.str.contains(pattern).any()
    search = re.compile(pattern).search
    return any(search(cell) for cell in set(column.to_list()) if cell is not None)


def parse_numbers(series: pl.Series, *, assume_numeric: bool = False) -> pl.Series | None:
    """Parse a column as numbers, with a decimal point or comma and thousands separators.

    Parameters
    ----------
    series : polars.Series
        The column. `NULL_MARKERS` become null.
    assume_numeric : bool
        Accept leading zeros, and read an ambiguous comma as the decimal separator. By default,
        codes such as `007`, `1,234`, multi-select answers such as `2,5` and versions such as
        `1.10` are not numbers.

    Returns
    -------
    polars.Series of Float64, or None
        None if a cell is not a number, or if the column is ambiguous.
    """
    if series.dtype.is_numeric():
        return series.cast(pl.Float64).fill_nan(None)
    if not _has_string_dtype(series) or not _match_first_cells(series, _NUMBER_SHAPE):
        return None
    series = series.cast(pl.String)
    if (numbers := _parse_plain_numbers(series)) is not None:
        return numbers
    text = _clean_cells(series).str.normalize("NFKC").str.replace("[−–]", "-")
    if text.null_count() == len(text) or (not assume_numeric and _are_codes(text)):
        return None
    if text.str.contains("[, ]").any():
        normalized = _normalize_separators(text, assume_numeric)
        if normalized is None:
            return None
        text = normalized
    numbers = text.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == text.null_count() else None


def _parse_plain_numbers(series: pl.Series) -> pl.Series | None:
    """Parse a short column of plain decimals in Python, or return None for any other column.

    Each Polars string operation costs about 0.5 ms, which dominates in a wide table.
    """
    if len(series) > _MAX_SHORT_COLUMN_LENGTH or _VERSION_NAME.search(series.name):
        return None
    cells = series.to_list()
    values = {cell for cell in set(cells) if cell and cell.lower() not in NULL_MARKERS}
    if not values or not all(map(_PLAIN_NUMBER.fullmatch, values)):
        return None
    if any(value.endswith(".10") and value[:-1] in values for value in values):
        return None
    return pl.Series(series.name, list(map({v: float(v) for v in values}.get, cells)), pl.Float64)


def _are_codes(text: pl.Series) -> bool:
    """Test for leading zeros, or for versions, of which 1.10 follows 1.9 and differs from 1.1."""
    if text.str.contains(r"^0\d").any():
        return True
    if _VERSION_NAME.search(text.name):
        return text.str.contains(r"^\d+\.\d\d").any()
    tenth_versions = text.filter(text.str.ends_with(".10"))
    return len(tenth_versions) > 0 and text.is_in(tenth_versions.str.head(-1).implode()).any()


def _normalize_separators(text: pl.Series, certain: bool) -> pl.Series | None:
    """Remove thousands separators and use a decimal point. Return None if ambiguous."""

    def match_convention(thousands_separator: str, decimal_separator: str) -> bool:
        integer_part = rf"([1-9]\d{{0,2}}({thousands_separator}\d{{3}})+|\d*)"
        return text.str.contains(
            rf"^[-+]?{integer_part}({decimal_separator}\d+)?([eE][-+]?\d+)?$"
        ).all()

    is_point_decimal, is_comma_decimal = (
        match_convention("[, ]", r"\."),
        match_convention("[. ]", ","),
    )
    comma_cells = text.filter(text.str.contains(",", literal=True))
    if (
        is_comma_decimal
        and len(comma_cells)
        and not certain
        and (is_point_decimal or _can_be_multi_select(text))
    ):
        return None
    if is_comma_decimal:
        return text.str.replace_all("[. ]", "").str.replace(",", ".", literal=True)
    return text.str.replace_all("[, ]", "") if is_point_decimal else None


def _can_be_multi_select(cells: pl.Series) -> bool:
    """Test for only small codes and ascending pairs such as `2,5`, excluding steps of 0.5."""
    if not cells.str.contains(r"^(-?\d\d?|[1-9]\d?,[1-9]\d?)$").all():
        return False
    pairs = [
        tuple(map(int, cell.split(","))) for cell in cells.drop_nulls().unique() if "," in cell
    ]
    are_halves = len(pairs) > 2 and all(second == 5 for _, second in pairs)
    return not are_halves and all(first < second for first, second in pairs)


def parse_dates(series: pl.Series) -> pl.Series | None:
    """Parse a column as timestamps.

    Parameters
    ----------
    series : polars.Series
        The column. `NULL_MARKERS` become null.

    Returns
    -------
    polars.Series of Datetime, or None
        Naive timestamps, each in the time zone of its own cell. None if a cell is not a date, or
        if no cell determines the order of day and month in dates such as 01/02/2024.
    """
    readings = list_date_readings(series)
    return readings[0] if len(readings) == 1 else None


def list_date_readings(series: pl.Series) -> list[pl.Series]:
    """Return the distinct ways to read all cells as dates: two if day and month are ambiguous."""
    if isinstance(series.dtype, pl.Datetime):
        return [series.dt.replace_time_zone(None).cast(pl.Datetime("us"))]
    if series.dtype == pl.Date:
        return [series.cast(pl.Datetime("us"))]
    if not _has_string_dtype(series) or not _match_first_cells(series, _DATE_SHAPE):
        return []
    text = _normalize_timestamps(series).str.replace(_ZONE, "${time}")
    first_cell = next(iter(text.drop_nulls()), None)
    if first_cell is None:
        return []
    if match := re.match(r"\d\d?([-/])\d\d?\1(\d{4}|\d\d)\b", first_cell):
        year = "%Y" if len(match[2]) == 4 else "%y"
        date_formats = [match[1].join((*order, year)) for order in (("%d", "%m"), ("%m", "%d"))]
        readings = [d for f in date_formats if (d := _parse_with_format(text, f)) is not None]
        if match[1] == "-" and year == "%y":  # as likely to be a code or to start with the year
            return []
        return readings[:1] if len(readings) == 2 and readings[0].equals(readings[1]) else readings
    parsed = (_parse_with_format(text, date_format) for date_format in _DATE_FORMATS)
    return next(([dates] for dates in parsed if dates is not None), [])


def parse_utc_offsets(series: pl.Series) -> pl.Series:
    """Return each timestamp's offset from UTC in minutes, or null if its cell gives none."""
    if getattr(series.dtype, "time_zone", None):
        return (series.dt.base_utc_offset() + series.dt.dst_offset()).dt.total_minutes()
    zones = _normalize_timestamps(series).str.extract_groups(_ZONE).struct.unnest()
    minutes = 60 * pl.col("hours").cast(pl.Int64) + pl.col("minutes").cast(pl.Int64).fill_null(0)
    offset = pl.when(pl.col("utc").is_not_null()).then(0).when(sign="-").then(-minutes)
    return zones.select(offset.otherwise(minutes)).to_series()


def _normalize_timestamps(series: pl.Series) -> pl.Series:
    """Rewrite cells as `DATE TIME ZONE`, without a weekday."""
    text = _clean_cells(series.cast(pl.String))
    normalized = (
        pl.first()
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
        .str.replace(f"^{_WEEKDAY}", "")
        .str.replace(r"^(\d{4})/(\d\d?)/", "$1-$2-")  # Two waves' exports can differ in this.
        .str.replace(r"^(\w{3} \d\d?) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$", "$1 $3 $2")  # ctime
        .str.replace(r"(\d)(T| klo | at |, )(\d\d?[:.])", "$1 $3")
    )
    return text.to_frame().select(normalized).to_series()


def _parse_with_format(text: pl.Series, date_format: str) -> pl.Series | None:
    """Parse with `date_format` and any time format. Return None unless all cells parse."""
    if "%Y" in date_format and not text.str.contains(r"\d{4}").all():
        return None
    dates = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for time_format in _TIME_FORMATS:
        parsed = text.str.to_datetime(date_format + time_format, time_unit="us", strict=False)
        dates = dates.fill_null(parsed)
        if dates.null_count() == text.null_count():
            return dates
    return None


def _match_first_cells(series: pl.Series, pattern: re.Pattern[str]) -> bool:
    """Test whether `pattern` matches the first cells, except `NULL_MARKERS`: a cheap precheck."""
    cells = (cell.strip() for cell in series.head(_PRECHECK_ROW_COUNT).to_list() if cell)
    return all(
        len(cell) <= _MAX_VALUE_LENGTH and (cell.lower() in NULL_MARKERS or pattern.fullmatch(cell))
        for cell in cells
    )


def _has_string_dtype(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def _clean_cells(series: pl.Series) -> pl.Series:
    """Strip whitespace, and replace `NULL_MARKERS` with null."""
    text = series.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(NULL_MARKERS).fill_null(False), None)


def concat_frames(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames vertically. Columns with conflicting dtypes become floats or text."""
    if len(frames) == 1:
        return frames[0]
    names: list[str] = []
    dtypes_by_column: dict[str, set[pl.DataType]] = {}
    aligned = []
    for frame in frames:
        frame = align_column_names(frame, names)
        aligned.append(frame)
        for column in frame:
            dtypes = dtypes_by_column.setdefault(column.name, set())
            if column.null_count() < len(column):
                dtypes.add(column.dtype)
        names = list(dtypes_by_column)
    common_dtypes = {name: _find_common_dtype(dtypes) for name, dtypes in dtypes_by_column.items()}
    for column in (column for frame in aligned for column in frame if column.dtype == pl.Int64):
        if common_dtypes[column.name] == pl.Float64 and (column.abs() > 2**53).any():
            common_dtypes[column.name] = pl.String()  # Float64 would lose precision
    return pl.concat(
        [pl.DataFrame([_cast_column(f, *c) for c in common_dtypes.items()]) for f in aligned]
    )


def align_column_names(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Rename the columns that differ from one of `names` only in letter case."""
    names, frame_names = set(names), set(frame.columns)
    missing_names = {name.casefold(): name for name in sorted(names - frame_names)}
    extra_names = [name for name in frame.columns if name not in names]
    return frame.rename(
        {n: missing_names.pop(n.casefold()) for n in extra_names if n.casefold() in missing_names}
    )


def _find_common_dtype(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    if types and all(dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128) for dtype in types):
        return pl.Int64()
    if types and all(dtype.is_float() or dtype in (pl.Int32, pl.Int64) for dtype in types):
        return pl.Float64()
    inner = {dtype.inner for dtype in types if isinstance(dtype, pl.List | pl.Array)}
    if types and all(t.is_nested() for t in types) and inner and all(t.is_numeric() for t in inner):
        return pl.List(pl.Float64)
    return pl.String()


def _cast_column(frame: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    column = frame.get_column(name, default=None)
    if column is None or column.null_count() == len(column):
        return pl.Series(name, dtype=dtype).extend_constant(None, len(frame))
    return to_text(column) if dtype == pl.String else column.cast(dtype)
