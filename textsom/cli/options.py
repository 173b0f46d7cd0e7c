"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from textsom.errors import InputError

Directory = Annotated[
    Path, typer.Argument(metavar="DIR", help="The directory of a collection or a study.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Jobs = Annotated[int | None, typer.Option(help="The number of threads. Default: all cores.")]
Wait = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="The timeout for acquiring the write lock.")
]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace the directory's collection or study. Groups and edited topics are kept.",
    ),
]
OverwriteFile = Annotated[
    bool,
    typer.Option(
        "--overwrite",
        help="Replace the output file even if textsom did not write it, or it was edited since. "
        "A source file is never replaced.",
    ),
]
Encoding = Annotated[
    str | None, typer.Option(help="The input's encoding, such as cp1252. Default: detected.")
]
Language = Annotated[
    str | None, typer.Option(help="Language codes, such as fi or en,fi,sv. Default: detected.")
]
Tokenizer = Annotated[
    str | None, typer.Option(help="The tokenizer; `textsom plugins` lists them. Default: standard.")
]
Stemmer = Annotated[
    str | None, typer.Option(help="The stemmer. Default: the best one installed for the language.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="COMPONENT.KEY=VALUE",
        help="A component setting, such as lsi.dimensions=64. May be repeated.",
    ),
]
ResetTopics = Annotated[
    bool,
    typer.Option(
        "--reset-topics", help="Cluster afresh, and drop the topics' ids, names and edits."
    ),
]
TextMap = Annotated[
    str | None, typer.Option("--map", metavar="NAME", help="The open question to use, in a study.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Parse `--set` pairs. JSON scalars are decoded; any other value stays a string."""
    settings = {}
    for pair in pairs or ():
        key, separator, text = pair.partition("=")
        if not separator:
            raise InputError(
                f"--set takes COMPONENT.KEY=VALUE, like lsi.dimensions=64, not {pair!r}."
            )
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        settings[key.strip()] = text if isinstance(value, list | dict) else value
    return settings
