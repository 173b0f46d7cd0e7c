"""The `analyze` command: show the output of the analysis chain for a text."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from textsom.cli import options
from textsom.cli.output import print_json, print_message, print_table
from textsom.errors import InputError, LimitError
lazy from textsom.collection.pipeline_config import PipelineConfig
lazy from textsom.collection.snapshot import Snapshot
lazy from textsom.sources.streams import check_encoding, decode_text
lazy from textsom.text import languages
lazy from textsom.text.analyzer import Analyzer

MAX_BYTES = 10 * 2**20


def analyze_text(
    text: Annotated[
        list[str] | None, typer.Argument(help="The text to analyse. Default: standard input.")
    ] = None,
    language: options.Language = None,
    tokenizer: options.Tokenizer = None,
    stemmer: options.Stemmer = None,
    settings: options.Settings = None,
    like: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use this collection's analysis settings.")
    ] = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Show the index terms that the tokenizer and stemmer produce for each word of a text."""
    if like is not None and (language or tokenizer or stemmer or settings):
        raise InputError(
            "--like takes the language and components from the collection, so it cannot be "
            "combined with --language, --tokenizer, --stemmer or --set."
        )
    input_text = " ".join(text) if text else _read_standard_input(encoding)
    if like is None:
        analyzer = _create_analyzer(
            input_text, language, {"tokenizer": tokenizer, "stemmer": stemmer}, settings
        )
    else:
        analyzer = Snapshot.open(like).analyzer
    words = analyzer.select_analyzer(input_text).analyze_words(input_text)
    if as_json:
        keys = "word", "term", "extra", "stop"
        print_json([dict(zip(keys, word, strict=False)) for word in words])
        return
    rows = ([word, term, " ".join(extra), "yes" * stop] for word, term, extra, stop, _ in words)
    print_table(["word", "term", "extra terms", "stop word"], rows)


def _create_analyzer(
    text: str,
    language: str | None,
    component_names: dict[str, str | None],
    settings: list[str] | None,
) -> Analyzer:
    config = PipelineConfig.from_options(
        language or languages.detect(text.splitlines()),
        component_names,
        options.parse_settings(settings),
    )
    descriptions = (f"{kind} {config.components[kind].name}" for kind in component_names)
    print_message(f"Language {config.language_list}, {', '.join(descriptions)}.")
    return config.create_analyzer()


def _read_standard_input(encoding: str | None) -> str:
    if encoding is not None:
        check_encoding(encoding)
    if sys.stdin.isatty():
        print_message("Type the text, and end it with Ctrl-D (Ctrl-Z on Windows).")
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise LimitError(f"`analyze` takes at most {MAX_BYTES >> 20} MiB. Pass a shorter text.")
    return decode_text(data, "Standard input", encoding)
