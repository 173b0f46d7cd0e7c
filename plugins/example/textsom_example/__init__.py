"""The plugin of textsom's tutorial: a stemmer, a source and a command."""

from textsom import hookimpl


@hookimpl
def textsom_stemmers() -> dict[str, str]:
    return {"abbreviations": "textsom_example.abbreviations:AbbreviationsStemmer"}


@hookimpl
def textsom_sources() -> dict[str, str]:
    return {"webvtt": "textsom_example.webvtt:WebVttSource"}


@hookimpl
def textsom_commands() -> dict[str, str]:
    return {"speakers": "textsom_example.speakers:list_speakers"}
