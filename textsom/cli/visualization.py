"""Visualization commands: plot and report."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from textsom.cli.options import Directory, OverwriteFile
from textsom.cli.output import print_message
from textsom.errors import InputError
lazy from textsom.loader import open_directory
lazy from textsom.views import plots
lazy from textsom.views.plots.figure_layout import get_image_format
lazy from textsom.views.report import write_report

Title = Annotated[str | None, typer.Option(metavar="TEXT", help="Replace the default title.")]
Smallest = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Suppress groups and cells with fewer rows. "
        "Default: 1 in a collection; 5, the minimum, in a study.",
    ),
]


def plot_map(
    input_path: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="A collection, a study, or a file from `textsom validate --json`."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")
    ],
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="map (the default), counts, u-matrix, plane, glyphs, classes, sammon, pca, "
            "message-length or validity.",
        ),
    ] = None,
    variable: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL", help="The variable for plane, glyphs or classes. May be repeated."
        ),
    ] = None,
    category: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The category whose share a plane shows.")
    ] = None,
    map: Annotated[
        str | None, typer.Option(metavar="NAME", help="The map to plot, in a study.")
    ] = None,
    layer: Annotated[
        int | None, typer.Option(metavar="N", help="Show the layer of 2^N x 2^N nodes.")
    ] = None,
    title: Title = None,
    dpi: Annotated[
        int, typer.Option(min=30, max=600, help="The resolution in pixels per inch.")
    ] = 160,
    smallest: Smallest = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Plot the labelled map, or another view of it."""
    get_image_format(output)
    if input_path.suffix.lower() == ".json" and input_path.is_file():
        source_paths: tuple[Path, ...] = (input_path,)
        figure = plots.validity(_read_validation_results(input_path), title=title or "Lack of fit")
    else:
        source = open_directory(input_path)
        source_paths = source.source_paths
        figure = plots.plot(
            source,
            kind,
            map=map,
            layer=layer,
            variable=variable or (),
            category=category,
            smallest=smallest,
            title=title,
        )
    plots.save(figure, output, dpi, overwrite=overwrite, source_paths=source_paths)
    print_message(f"Saved the plot to {output}.")


def generate_report(
    directory: Directory,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.html", help="The file to write.")
    ],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIABLE", help="Compare its values in every table. May be repeated."
        ),
    ] = None,
    date: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The date of trends. Default: the fullest date column."
        ),
    ] = None,
    language: Annotated[
        str, typer.Option(metavar="CODE", help="The language of the report's own text: en or fi.")
    ] = "en",
    title: Title = None,
    quotations: Annotated[
        int,
        typer.Option(
            min=0, max=20, help="The number of quotations per theme or topic; 0 omits them."
        ),
    ] = 3,
    smallest: Smallest = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Write a self-contained HTML report: findings, trends, toplines, themes and maps."""
    write_report(
        open_directory(directory),
        output,
        by=by or (),
        date=date,
        language=language,
        title=title,
        quotations=quotations,
        smallest=smallest,
        overwrite=overwrite,
    )
    print_message(f"Saved the report to {output}.")


def _read_validation_results(path: Path) -> list[Any]:
    try:
        return list(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as a list of results ({error}). `textsom validate --json` "
            "writes one."
        ) from error
