"""Commands that inspect or export a collection or a study: info and export."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from textsom.cli.options import Directory, Json, OverwriteFile
from textsom.cli.output import format_line, print_json, print_result, quote_path
from textsom.errors import InputError
from textsom.loader import open_directory
lazy from textsom.collection.facade import Collection
lazy from textsom.views.exports import write_table
lazy from textsom.views.spss import write_spss


def show_info(directory: Directory, as_json: Json = False) -> None:
    """Describe a collection or a study."""
    info = open_directory(directory).info()
    if as_json:
        print_json(info)
        return
    for line in _format_outline(info):
        print_result(line)
    if info.get("refit_due"):
        print_result(
            f"\nThe map no longer fits well. A refit is due: textsom refit {quote_path(directory)}"
        )


def export_table(
    directory: Directory,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .xlsx, .parquet, .jsonl or .sav file.",
        ),
    ],
    topics: Annotated[int | None, Option(min=1, help="Cut the map into this many topics.")] = None,
    whoosh: Annotated[
        bool, Option("--whoosh", help="Write a standard Whoosh index to a new directory instead.")
    ] = False,
    overwrite: OverwriteFile = False,
) -> None:
    """Export every input row with its node and topic."""
    if output.resolve().is_relative_to(directory.resolve()):
        raise InputError(
            f"{output} is inside {directory}, which textsom manages. Choose another path."
        )
    if whoosh:
        Collection.open(directory).export_whoosh(output)
        print_result(f"Wrote a Whoosh index to {output}.")
        return
    source = open_directory(directory)
    if output.suffix.lower() == ".sav":
        write_spss(source, output, topics=topics, overwrite=overwrite)
    else:
        table = source.table(topics, typed=False)
        write_table(table, output, overwrite=overwrite, source_paths=source.source_paths)
    print_result(f"Wrote {len(source):,} rows to {output}.")


def _format_outline(info: dict[str, Any], indent: str = "") -> Iterator[str]:
    """Yield the lines of a nested dict as an indented outline, omitting empty values."""
    for key, value in info.items():
        label = f"{indent}{format_line(key if indent else key.replace('_', ' '))}:"
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = {str(index + 1): item for index, item in enumerate(value)}
        if isinstance(value, dict):
            yield label
            yield from _format_outline(value, indent + "  ")
        elif value not in (None, []):
            yield f"{label} {format_line(_format_value(value), 400)}"


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_format_value, value))
    if isinstance(value, int | float):
        return f"{round(value, 2):,}"
    return str(value)
