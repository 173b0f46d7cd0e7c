"""Word-level commands: nearest neighbours on the word map, and concordances."""

from dataclasses import asdict
from typing import Annotated

import typer
lazy from rich.cells import cell_len

from textsom.analysis.formatting import format_count
from textsom.cli.options import Directory, Json, TextMap
from textsom.cli.output import (
    escape_controls,
    format_line,
    print_json,
    print_message,
    print_result,
    print_table,
)
lazy from textsom.loader import open_directory


def list_similar_words(
    directory: Directory,
    word: Annotated[str, typer.Argument(help="A word, in any inflection.")],
    k: Annotated[int, typer.Option("-k", min=1, help="The number of neighbours to show.")] = 10,
    map: TextMap = None,
    as_json: Json = False,
) -> None:
    """List a word's neighbours on the word map: words with similar contexts or spelling."""
    neighbours = open_directory(directory).words(word, k, map=map)
    if as_json:
        print_json([asdict(neighbour) for neighbour in neighbours])
    elif neighbours:
        rows = [(format_line(n.word, 60), n.similarity, n.documents, n.node) for n in neighbours]
        print_table(("Word", "Similarity", "Documents", "Node"), rows)


def show_concordance(
    directory: Directory,
    phrase: Annotated[
        list[str], typer.Argument(metavar="WORD", help="A word or a phrase, in any inflection.")
    ],
    k: Annotated[int, typer.Option("-k", min=0, help="The number of occurrences to show.")] = 20,
    offset: Annotated[int, typer.Option(min=0, help="The number of occurrences to skip.")] = 0,
    width: Annotated[int, typer.Option(min=0, help="Characters of context on each side.")] = 40,
    map: TextMap = None,
    as_json: Json = False,
) -> None:
    """Show the occurrences of a word or a phrase in context (KWIC)."""
    text = " ".join(phrase)
    result = open_directory(directory).concordance(text, k, offset=offset, width=width, map=map)
    if not result.occurrences:
        print_message(
            f"No document holds {text[:80]!r} in any form. `textsom search` also looks inside "
            "compounds and codes, and suggests spellings."
        )
    elif offset >= result.occurrences:
        print_message(
            f"The occurrences end at number {result.occurrences:,}. Give a smaller --offset."
        )
    if as_json:
        return print_json(asdict(result))
    if result.occurrences:
        forms = ", ".join(f"{form} {n:,}" for form, n in list(result.forms.items())[:8])
        occurrence_text = format_count(result.occurrences, "time")
        document_text = format_count(result.documents, "document")
        print_result(f"{occurrence_text} in {document_text}: {forms}\n")
    left_contexts = [
        (format_line(line.id, 24), escape_controls(line.before)) for line in result.lines
    ]
    left_width = max((cell_len(id_ + before) for id_, before in left_contexts), default=0) + 2
    for (id_, before), line in zip(left_contexts, result.lines, strict=True):
        print_result(
            f"{id_}{' ' * (left_width - cell_len(id_ + before))}{before}[{line.match}]{line.after}"
        )
    return None
