"""Preprocessors: they remove markup from texts, and mask the spans that are not content."""

from textsom.hookspecs import Components, hookimpl

DEFAULT_PREPROCESSORS = ("markup", "email", "code", "boilerplate")


@hookimpl
def textsom_preprocessors() -> Components:
    return {
        "markup": "textsom.preprocessors.markup:MarkupPreprocessor",
        "email": "textsom.preprocessors.email:EmailPreprocessor",
        "code": "textsom.preprocessors.code:CodePreprocessor",
        "boilerplate": "textsom.preprocessors.boilerplate:BoilerplatePreprocessor",
    }
