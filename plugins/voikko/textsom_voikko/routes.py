"""The two backends (routes) of Voikko's transducer. Each yields `FSTOUTPUT` strings per word."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

lazy from kfst import TokenizationException
lazy from pyvoikko import VOIKKO_FST

from textsom.errors import PluginError, create_unknown_name_error
from textsom_voikko.library import Libvoikko

Route = Callable[[Sequence[str]], Iterator[list[str]]]
ROUTES = ("auto", "libvoikko", "pyvoikko")

_REPEATED_BOUNDARY_VOWEL = re.compile(
    r"([aeiouyäö])(?:\[\w+\])*\[Bc\](?:\[X[pr]\][^[]*|\[\w+\])*+\1"
)
"""Equal vowels at a compound boundary require a hyphen. Only libvoikko enforces that."""


def _analyze_with_pyvoikko(words: Sequence[str]) -> Iterator[list[str]]:
    for word in words:
        try:
            yield [
                output
                for output, _ in VOIKKO_FST.lookup(word)
                if not _REPEATED_BOUNDARY_VOWEL.search(output)
            ]
        except TokenizationException:
            yield []


@cache
def open_route(name: str) -> Route:
    """Return the backend `name`. "auto" is libvoikko if it and its dictionary are installed."""
    if name not in ROUTES:
        raise create_unknown_name_error("Voikko route", name, ROUTES)
    if name == "pyvoikko":
        return _analyze_with_pyvoikko
    try:
        return Libvoikko()
    except OSError as error:
        if name == "auto":
            return _analyze_with_pyvoikko
        raise PluginError(
            f"libvoikko cannot be opened ({error}). Install it with its Finnish dictionary (on "
            "Debian: apt install libvoikko1 voikko-fi), or leave stemmer.route unset."
        ) from error
