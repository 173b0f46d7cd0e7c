"""The `predict` command: the topics or labels of texts that are not in a collection or a study."""

from pathlib import Path
from typing import Annotated

from typer import Option

from textsom.cli.options import Directory, Encoding, Jobs, Json, OverwriteFile, TextMap
from textsom.cli.output import format_line, print_json, print_result, print_table
from textsom.errors import InputError
from textsom.loader import open_directory
lazy from textsom.collection.classifier_prediction import find_classifier_field
lazy from textsom.collection.facade import Collection
lazy from textsom.collection.prediction_input import read_prediction_input
lazy from textsom.collection.reader_config import ReaderConfig
lazy from textsom.views.exports import write_table


def predict_texts(
    directory: Directory,
    text: Annotated[str | None, Option(help="One text.")] = None,
    input_path: Annotated[
        Path | None,
        Option("--input", metavar="FILE", help="A table or a directory, as `add` reads it."),
    ] = None,
    column: Annotated[
        str | None,
        Option("--column", metavar="COLUMN", help="Predict a column that `train` has learned."),
    ] = None,
    text_columns: Annotated[
        list[str] | None,
        Option(
            "--text-column", metavar="COLUMN", help="The input's text column. Default: the build's."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a .csv, .xlsx or other table."),
    ] = None,
    overwrite: OverwriteFile = False,
    encoding: Encoding = None,
    map: TextMap = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Predict the topic or a label of new texts, with a confidence. Nothing is added."""
    if (text is None) == (input_path is None):
        raise InputError("Give one of --text and --input.")
    source = open_directory(directory)
    if column is not None and map is None and source.dataset.has_respondents:
        map = find_classifier_field(source.dataset.texts, column)
    if input_path is None:
        table = source.predict([text], column=column, map=map, jobs=jobs)
    else:
        if isinstance(source, Collection):
            reader = source.snapshot.manifest.reader
        else:
            reader = ReaderConfig(text_columns=source.dataset.get_text_field(map).columns)
        rows = read_prediction_input(input_path, reader, text_columns or (), encoding)
        table = source.predict(
            rows["text"], titles=rows["title"], column=column, map=map, jobs=jobs
        )
        table = table.insert_column(0, rows["id"])
    if output is not None:
        sources = [*source.source_paths, *filter(None, [input_path])]
        write_table(table, output, overwrite=overwrite, source_paths=sources)
    if as_json:
        print_json(table.to_dicts())
    elif output is not None:
        print_result(f"Wrote {len(table):,} rows to {output}.")
    else:
        cells = ([_format_cell(cell) for cell in row] for row in table.iter_rows())
        print_table(table.columns, cells)


def _format_cell(cell: object) -> object:
    cell = ", ".join(cell) if isinstance(cell, list) else cell
    return format_line(cell, 80) if isinstance(cell, str) else cell
