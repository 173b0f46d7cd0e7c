"""Commands that tabulate variables: crosstab, trends and effects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl

from textsom.cli.options import Directory, Json, OverwriteFile
from textsom.cli.output import format_line, print_json, print_message, print_table
from textsom.cli.selections import Syntax, Where
from textsom.errors import InputError
lazy from textsom.analysis.formatting import format_significance
lazy from textsom.analysis.statistics import SIGNIFICANCE_LEVEL
lazy from textsom.collection.facade import Collection
lazy from textsom.loader import open_directory
lazy from textsom.survey.study import Study
lazy from textsom.views import plots
lazy from textsom.views.crosstabs import (
    format_title,
    get_direction,
    list_notes,
    pivot_crosstab,
    write_crosstab,
)
lazy from textsom.views.exports import write_table

GroupName = Annotated[
    str | None, typer.Option("--group", metavar="NAME", help="Use only a group's members.")
]
Query = Annotated[
    str | None, typer.Option("--query", metavar="TEXT", help="Use only rows with these words.")
]
MapName = Annotated[
    str | None, typer.Option("--map", metavar="NAME", help="A study's map for `topic` and --query.")
]

_TABLE_FORMATS = ".xlsx, .csv, .tsv, .parquet or .jsonl"
_SPARK_CHARACTERS = "▁▂▃▄▅▆▇█"
_MAX_SPARK_LENGTH = 24


def _create_output_option(formats: str) -> Any:
    return typer.Option("--output", "-o", metavar="FILE", help=f"A {formats} file.")


def show_crosstab(
    directory: Directory,
    variable: Annotated[str, typer.Argument(help="A column, item, block or code, or `topic`.")],
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE", help="Add a column for each value. May be repeated."),
    ] = None,
    bands: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE=EDGES", help="Start bands at these values: age=30,45,65."),
    ] = None,
    mean: Annotated[bool, typer.Option("--mean", help="Show a number's mean.")] = False,
    where: Where = None,
    group: GroupName = None,
    query: Query = None,
    syntax: Syntax = False,
    map: MapName = None,
    output: Annotated[Path | None, _create_output_option(_TABLE_FORMATS)] = None,
    overwrite: OverwriteFile = False,
    as_json: Json = False,
) -> None:
    """Tabulate a variable's weighted shares, in total and by other variables."""
    source = open_directory(directory)
    selection = source.select(where, group=group, query=query, syntax=syntax, map=map)
    edges = dict(_parse_bands(text) for text in bands or ())
    frame = source.crosstab(variable, by or (), selection, map=map, bands=edges, mean=mean)
    title = format_title(source.dataset, variable, map)
    notes = list_notes(source.dataset, selection, has_markers=bool(by))
    write = partial(write_crosstab, frame, title=title, notes=notes)
    _save_output(source, write, output, overwrite, "crosstab")
    _print_output(frame, partial(_print_crosstab, title=title), notes, output, as_json)


def show_trends(
    directory: Directory,
    date: Annotated[str, typer.Option(metavar="COLUMN", help="A column of dates or years.")],
    variable: Annotated[
        str, typer.Option("--variable", metavar="VARIABLE", help="The variable to follow.")
    ] = "topic",
    interval: Annotated[str, typer.Option(help="day, week, month, quarter or year.")] = "month",
    where: Where = None,
    group: GroupName = None,
    query: Query = None,
    syntax: Syntax = False,
    map: MapName = None,
    output: Annotated[
        Path | None, _create_output_option(f".png, .svg or .pdf plot, or a {_TABLE_FORMATS}")
    ] = None,
    overwrite: OverwriteFile = False,
    as_json: Json = False,
) -> None:
    """List the rising and falling topics, or values of another variable."""
    source = open_directory(directory)
    selection = source.select(where, group=group, query=query, syntax=syntax, map=map)
    frame = source.compute_trends(date, variable, interval, selection, map=map)
    title = f"{format_title(source.dataset, variable, map)} by {interval} of {date}"
    notes = list_notes(source.dataset, selection)
    write = partial(write_crosstab, frame, title=title, notes=notes)
    if output is not None and output.suffix.lower() in (".png", ".svg", ".pdf"):
        figure = plots.trends(source, date, variable, interval, selection, map=map)
        write = partial(plots.save, figure)
    _save_output(source, write, output, overwrite, "trends")
    _print_output(frame, partial(_print_trends, title=title), notes, output, as_json)


def show_effects(
    directory: Directory,
    outcome: Annotated[str, typer.Argument(help="A score, column or code, or `topic`.")],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIABLE", help="A predictor. May be repeated. Default: the background."
        ),
    ] = None,
    value: Annotated[
        str | None, typer.Option(metavar="CATEGORY", help="Model the odds of this category.")
    ] = None,
    where: Where = None,
    group: GroupName = None,
    map: MapName = None,
    output: Annotated[Path | None, _create_output_option(_TABLE_FORMATS)] = None,
    overwrite: OverwriteFile = False,
    as_json: Json = False,
) -> None:
    """Estimate each predictor's effect on an outcome, adjusted for the other predictors."""
    source = open_directory(directory)
    selection = source.select(where, group=group)
    frame = source.compute_effects(outcome, by or (), selection, value=value, map=map)
    _save_output(source, partial(write_table, frame), output, overwrite, "effects")
    _print_output(frame, _print_effects, list_notes(source.dataset, selection), output, as_json)


def _save_output(
    source: Collection | Study,
    write: Callable[..., object],
    output: Path | None,
    overwrite: bool,
    subject: str,
) -> None:
    if output is not None:
        write(output, overwrite=overwrite, source_paths=source.source_paths)
        print_message(f"Saved the {subject} to {output}.")


def _print_output(
    frame: pl.DataFrame,
    print_frame: Callable[[pl.DataFrame], None],
    notes: list[str],
    output: Path | None,
    as_json: bool,
) -> None:
    """Print `frame` as JSON or, unless it was saved to `output`, as a table with `notes`."""
    if as_json:
        print_json(frame.to_dicts())
    elif output is None:
        print_frame(frame)
        print_message("\n".join(notes))


def _parse_bands(text: str) -> tuple[str, list[float]]:
    name, _, edges = text.rpartition("=")
    try:
        if name:
            return name, [float(edge) for edge in edges.split(",")]
    except ValueError:
        pass
    raise InputError(f"--bands takes VARIABLE=EDGES, like age=30,45,65, not {text!r}.")


def _print_crosstab(frame: pl.DataFrame, title: str) -> None:
    if frame.is_empty():
        print_message(f"No selected row has a value in {format_line(title)}.")
        return
    table = pivot_crosstab(frame)

    def format_estimate(value: float | None) -> str:
        return (
            "" if value is None else format(value, "6.1%" if table.statistic == "share" else ".2f")
        )

    has_several_variables = frame["by_variable"].drop_nulls().n_unique() > 1
    header = ["", "Total"] + [
        format_line(f"{cell['by_variable']}: " * has_several_variables + cell["by"], 30)
        for cell in table.headers[1:]
    ]
    rows = [["Base", *(f"{cell['base']:,}" for cell in table.headers)]]
    for value, cells in table.rows.items():
        row = [
            format_estimate(cell[table.statistic]) + (" ▼", "", " ▲")[get_direction(cell) + 1]
            for cell in cells
        ]
        if len(cells) == 1:
            bounds = (format_estimate(cells[0][key]).strip() for key in ("ci_low", "ci_high"))
            row += [f"{cells[0]['count']:,}", " to ".join(filter(None, bounds))]
        rows.append([format_line(value, 60), *row])
    if len(table.headers) == 1:
        header, rows[0] = [*header, "Count", "95% interval"], [*rows[0], "", ""]
    print_table(header, rows, format_line(title))


def _print_trends(frame: pl.DataFrame, title: str) -> None:
    table, rows = pivot_crosstab(frame), []
    if not table.rows:
        print_message(f"No selected row has a value in {format_line(title)}.")
        return
    for value, (total, *cells) in table.rows.items():
        shares = (total["early_share"], total["late_share"])
        rows.append(
            (
                format_line(value, 50),
                total["count"],
                *("" if share is None else f"{share:6.1%}" for share in shares),
                total["direction"],
                _format_test(total["adjusted_p"]),
                _format_sparkline(cells),
            )
        )
    total, span = table.headers[0], f"{table.headers[1]['by']} to {table.headers[-1]['by']}"
    halves = f"First {total['early_base']:,}", f"Last {total['late_base']:,}"
    print_table(("", "n", *halves, "Trend", "Significant", span), rows, format_line(title))


def _format_sparkline(cells: list[dict[str, Any]]) -> str:
    """Draw the shares of `cells`, pooling adjacent ones if there are too many."""
    step = -(-len(cells) // _MAX_SPARK_LENGTH)
    groups = (cells[start : start + step] for start in range(0, len(cells), step))
    shares = [sum(c["share"] * c["base"] for c in g) / sum(c["base"] for c in g) for g in groups]
    scale = (len(_SPARK_CHARACTERS) - 1) / (max(shares) or 1)
    return "".join(_SPARK_CHARACTERS[round(share * scale)] for share in shares)


def _print_effects(frame: pl.DataFrame) -> None:
    first = frame.row(0, named=True)
    is_logistic = first["model"] == "logistic"
    if is_logistic:
        frame = frame.with_columns(pl.col("estimate", "ci_low", "ci_high").exp())
    spec, rows = "#.3g" if is_logistic else "+#.3g", []
    for term in frame.iter_rows(named=True):
        name = term["variable"] + ("" if term["value"] is None else f": {term['value']}")
        estimate = "" if term["estimate"] is None else format(term["estimate"], spec)
        bounds = (format(term[key], spec) for key in ("ci_low", "ci_high") if term[key] is not None)
        cells = (estimate, " to ".join(bounds), _format_test(term["adjusted_p"]))
        cells = ("reference", "", "") if term["reference"] else cells
        rows.append((format_line(name, 60), term["count"], *cells))
    header = ("Predictor", "n", "Odds ratio" if is_logistic else "Effect", "95% interval")
    title = (
        f"{format_line(first['outcome'])}: {first['model']} regression on {first['base']:,} rows"
    )
    print_table((*header, "Significant"), rows, title)


def _format_test(adjusted_p: float | None) -> str:
    is_significant = adjusted_p is not None and adjusted_p < SIGNIFICANCE_LEVEL
    return format_significance({"adjusted_p": adjusted_p, "significant": is_significant})
