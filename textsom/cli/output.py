"""Terminal output. All user data passes through `escape_controls` before it is printed."""

import json
import logging
import math
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import Any

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

# Terminals interpret control characters, and bidirectional overrides can hide text.
_UNSAFE_CODE_POINTS = [*range(32), *range(127, 160), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_TEXT_ESCAPES = {
    code: ascii(chr(code))[1:-1] for code in _UNSAFE_CODE_POINTS if chr(code) not in "\t\n"
}
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in _UNSAFE_CODE_POINTS if code >= 127}


def escape_controls(text: object) -> str:
    """Replace control characters with escapes such as `\\x1b`, except newlines and tabs."""
    return str(text).replace("\r\n", "\n").translate(_TEXT_ESCAPES)


def format_line(text: object, max_length: int = 200) -> str:
    """Return `text` escaped, on one line, and truncated to `max_length` characters."""
    line = escape_controls(" ".join(str(text)[: 20 * max_length].split()))
    return line if len(line) <= max_length else line[: max_length - 1].rstrip() + "…"


def quote_path(path: object) -> str:
    """Quote `path` for use in a shell command."""
    return shlex.quote(str(path))


def print_result(text: object = "") -> None:
    """Print a result to standard output."""
    print(escape_controls(text))


def print_message(text: object) -> None:
    """Print progress, a warning or an error to standard error."""
    print(escape_controls(text), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Print one JSON value. NumPy values become built-in types, NaN null, and dates strings."""
    text = json.dumps(
        _to_json_value(value), ensure_ascii=not _is_stdout_utf8(), indent=2, default=str
    )
    print(text.translate(_JSON_ESCAPES))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Print a table to standard output, with control characters escaped.

    Numeric columns are right-aligned. Cells wrap only if the output is a terminal.

    Parameters
    ----------
    header : sequence of str
        The column names.
    rows : iterable of sequence
        One value per column in each row. None and NaN are printed as empty cells.
    title : str, optional
        A line to print above the table.
    """
    row_list = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        is_numeric = all(isinstance(row[index], int | float | None) for row in row_list)
        table.add_column(
            Text(escape_controls(name)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in row_list:
        table.add_row(*(Text(escape_controls(_format_cell(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    if title:
        console.print(Text(escape_controls(title), style="bold"))
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")


class StderrHandler(logging.Handler):
    """A logging handler that prints the library's progress and warnings to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(("Note: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def _format_cell(value: object) -> object:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        return f"{value:,.3f}"
    return f"{value:,}" if type(value) is int else value


def _to_json_value(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _is_stdout_utf8() -> bool:
    return (getattr(sys.stdout, "encoding", None) or "utf-8").lower() in ("utf-8", "utf8")
