"""The `codebook` subcommands: draft a codebook, apply it, count its codes, and code rows."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from textsom.cli.options import Directory, Json, OverwriteFile
from textsom.cli.output import (
    format_line,
    print_json,
    print_message,
    print_result,
    print_table,
    quote_path,
)
from textsom.errors import InputError, format_names
from textsom.loader import open_directory
lazy from textsom.analysis.codes import CodeSummary
lazy from textsom.collection.codebook_api import CodedCorpus
lazy from textsom.storage.output_files import open_output_file

app = Typer(help="Code texts with rules. A row can have several codes.", no_args_is_help=True)

TextMaps = Annotated[
    list[str] | None,
    Option("--map", metavar="NAME", help="The open question, in a study. Repeat to pool several."),
]
CodebookName = Annotated[
    str | None,
    Option("--codebook", "--map", metavar="NAME", help="A codebook, or its open question."),
]


@app.command("init")
def draft_codebook(
    directory: Directory,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.toml", help="The codebook to write.")
    ],
    maps: TextMaps = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Draft from the map even if there is a codebook.")
    ] = False,
    overwrite: OverwriteFile = False,
) -> None:
    """Write the current codebook for editing, or draft one from the map."""
    source = open_directory(directory)
    text = source.draft_codebook(maps, fresh=fresh)
    with open_output_file(output, overwrite=overwrite, source_paths=source.source_paths) as file:
        file.write(text.encode())
    print_result(
        f"Wrote {output}. Edit it, then: "
        f"textsom codebook apply {quote_path(directory)} {quote_path(output)}"
    )


@app.command("apply")
def apply_codebook(
    directory: Directory,
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The codebook.")],
    maps: TextMaps = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Discard the manual coding that the file does not list.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store a codebook. Its codes also apply to rows that are added later."""
    source = open_directory(directory)
    name = source.apply_codebook(file, map=maps, overwrite=overwrite)
    summaries = _print_codebooks(source, [name], as_json)
    if unused := [summary.name for summary in summaries if not summary.count]:
        print_message(f"Note: No {source.dataset.noun} has {format_names(unused)}.")
    print_message(
        f"By a variable: textsom crosstab {quote_path(directory)} {quote_path(name)} --by NAME"
    )


@app.command("show")
def show_codes(directory: Directory, codebook: CodebookName = None, as_json: Json = False) -> None:
    """List the codes with their counts, shares and an example."""
    source = open_directory(directory)
    names = list(source.dataset.codebooks)
    if codebook is not None or not names:
        names = [source.dataset.get_codebook(codebook).name]
    _print_codebooks(source, names, as_json)


@app.command("set")
def set_code(
    directory: Directory,
    code: Annotated[str, Argument(metavar="CODE", help="The name of the code.")],
    ids: Annotated[list[str], Argument(metavar="ID...", help="The ids of the rows.")],
    exclude: Annotated[bool, Option("--exclude", help="Remove the code from the rows.")] = False,
    reset: Annotated[bool, Option("--reset", help="Leave the rows to the code's rule.")] = False,
    codebook: CodebookName = None,
) -> None:
    """Give a code to rows, whatever its rule says."""
    if exclude and reset:
        raise InputError("Pass --exclude or --reset, not both.")
    source = open_directory(directory)
    source.set_code(code, ids, None if reset else not exclude, codebook=codebook)
    (summary,) = (s for s in source.codes(codebook, examples=0) if s.name == code)
    print_result(f"{format_line(code)}: {summary.count:,} of {summary.base:,}")


@app.command("delete")
def delete_codebook(
    directory: Directory,
    name: Annotated[str, Argument(metavar="NAME", help="The name of the codebook.")],
) -> None:
    """Delete an applied codebook, with its manual coding."""
    open_directory(directory).delete_codebook(name)
    print_result(f"Deleted the codebook {format_line(name)}.")


def print_codes(summaries: list[CodeSummary], label: str = "Code") -> None:
    """Print a table of counts, shares and one example per code."""
    rows = [
        (
            format_line(summary.name, 60),
            summary.count,
            f"{summary.share:4.0%}",
            format_line(summary.examples[0].text, 90) if summary.examples else "",
        )
        for summary in summaries
    ]
    print_table((label, "n", f"Share of {summaries[0].base:,}", "Example"), rows)


def _print_agreement(source: CodedCorpus, name: str) -> None:
    scores = source.compute_code_agreement(name)
    if scores is not None and scores["kappa"] is not None:
        print_result(
            f"Kappa of the rules with the {scores['evaluated']:,} rows that were coded by id: "
            f"{scores['kappa']:z.2f}"
        )


def _print_codebooks(source: CodedCorpus, names: list[str], as_json: bool) -> list[CodeSummary]:
    summaries = {name: source.codes(name) for name in names}
    if as_json:
        print_json([{"codebook": n} | asdict(s) for n in names for s in summaries[n]])
    for index, name in enumerate(() if as_json else names):
        suffix = " (draft)" * source.dataset.codebooks[name].is_draft
        print_result("\n" * bool(index) + format_line(name) + suffix)
        print_codes(summaries[name])
        _print_agreement(source, name)
    return [summary for name in names for summary in summaries[name]]
