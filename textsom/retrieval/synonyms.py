"""Query expansion from a synonym file in Solr's format."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from textsom.errors import InputError, LimitError
from textsom.protocols import Corpus, Expansion, Query
from textsom.text.analyzer import Analyzer
lazy from textsom.sources.streams import read_text

type Synonyms = str | os.PathLike[str] | Sequence[str]
"""The path of a synonym file, or its lines."""
type _Table = dict[tuple[str, ...], list[Sequence[str]]]

MAX_FILE_BYTES = 10 * 2**20
MAX_ENTRY_WORDS = 10
MAX_RULE_ENTRIES = 1000
_SYNONYM_WEIGHT = 0.8
"""Set by hand: below 1, so that the typed word wins between otherwise equal documents."""
_ENTRY = re.compile(r"(?:\\.|[^,])+")


class SynonymExpander:
    """Adds the synonyms of the query's words and phrases, in any inflection.

    Parameters
    ----------
    lines : iterable of str
        Rules: ``a, b, c`` makes the entries equivalent, and ``a, b => c, d`` adds the right side to
        a query that has an entry of the left side. A line that starts with ``#`` is a comment.
    name : str
        The origin of `lines`, for error messages.
    """

    def __init__(self, lines: Iterable[str], name: str = "synonyms") -> None:
        self._rules = [
            _parse_rule(line, f"{name}, line {number}")
            for number, line in enumerate(map(str.strip, lines), 1)
            if line and not line.startswith("#")
        ]
        self._get_table = lru_cache(4)(self._build_table)

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        words: dict[str, float] = {}
        for analyzer in corpus.analyzer.analyzers:
            table, terms = self._get_table(analyzer), _analyze_terms(analyzer, query.text)
            keys = dict.fromkeys(
                terms[start : start + length]
                for start in range(len(terms))
                for length in range(1, MAX_ENTRY_WORDS + 1)
            )
            for targets in (targets for key in keys for targets in table.get(key, ())):
                new_entries = (t for t in targets if _analyze_terms(analyzer, t) not in keys)
                words |= dict.fromkeys(new_entries, _SYNONYM_WEIGHT)
        return Expansion(words=words)

    def _build_table(self, analyzer: Analyzer) -> _Table:
        table: _Table = defaultdict(list)
        for sources, targets in self._rules:
            for key in {_analyze_terms(analyzer, source) for source in sources}:
                table[key].append(targets)
        return table


def load_synonyms(synonyms: Synonyms) -> SynonymExpander:
    """Return the expander of a file or of its lines. A file is read again if it has changed."""
    if not isinstance(synonyms, str | os.PathLike):
        if not isinstance(synonyms, list | tuple) or not all(isinstance(s, str) for s in synonyms):
            raise InputError("synonyms must be a file's path, or a list of rules such as 'a, b'.")
        return _parse_lines(tuple(synonyms))
    if not (path := Path(synonyms).absolute()).is_file():
        raise InputError(f"There is no synonym file {str(synonyms)[:200]!r}.")
    status = path.stat()
    return _read_file(path, status.st_mtime_ns, status.st_size)


@lru_cache(4)
def _parse_lines(lines: tuple[str, ...]) -> SynonymExpander:
    return SynonymExpander(lines)


@lru_cache(4)
def _read_file(path: Path, *_version: int) -> SynonymExpander:
    if (text := read_text(path, None, MAX_FILE_BYTES)) is None:
        raise LimitError(f"The synonym file {path} is larger than {MAX_FILE_BYTES >> 20} MiB.")
    return SynonymExpander(text.splitlines(), path.name)


def _parse_rule(line: str, location: str) -> tuple[list[str], list[str]]:
    """Return the entries that trigger the rule, and those that it adds."""
    sides = [
        [entry.strip().replace("\\,", ",") for entry in _ENTRY.findall(side) if entry.strip()]
        for side in line.split("=>")
    ]
    entries = [entry for side in sides for entry in side]
    if len(sides) > 2 or not all(sides) or len(entries) < 2:
        raise InputError(f"{location}: expected 'a, b' or 'a => b', not {line[:80]!r}.")
    if len(entries) > MAX_RULE_ENTRIES or max(len(e.split()) for e in entries) > MAX_ENTRY_WORDS:
        raise LimitError(
            f"{location}: a rule may have {MAX_RULE_ENTRIES:,} entries of {MAX_ENTRY_WORDS} words."
        )
    return sides[0], sides[-1]


def _analyze_terms(analyzer: Analyzer, text: str) -> tuple[str, ...]:
    """Return the terms of `text`. A stop word in capitals, such as IT, keeps them."""
    return tuple(
        word.word if word.is_stop_word and word.word in word.extra_terms else word.term
        for word in analyzer.analyze_words(text)
    )
