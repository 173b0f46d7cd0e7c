"""The distinct words that pass through the token filters together, stored by column.

A vocabulary has hundreds of thousands of words, so the loops over all of them run in C, through
`map` and `compress`. Python code runs only for the words that a filter applies to.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import chain, compress, count, repeat
from operator import contains, not_

import regex

from textsom.text.normalization import fold_case, normalize_word
from textsom.text.tokenizers import UNSPACED

VARIANT_MARK = "~"
"""A word that a filter has respelled also has the extra term ``term + VARIANT_MARK``."""

_SUBWORD = regex.compile(rf"(?V1){UNSPACED}\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]{{2,}}")
_ASCII_SUBWORD = re.compile("[A-Za-z0-9]{2,}")
"""A faster equivalent of `_SUBWORD`."""
_FIRST_UNSPACED_CHARACTER = "\u0e00"


class WordBatch:
    """Distinct words and their analysis so far, which token filters update in place.

    Parameters
    ----------
    words : iterable of str
        The tokenizer's words.
    language : str
        The language code of the words.
    languages : sequence of str
        The codes of all of the collection's languages.

    Attributes
    ----------
    words : list of str
        Normalized surface forms.
    forms : list of str
        The stemmer's input. Row i belongs to word i; the parts of words follow in further rows.
    non_ascii_rows : list of int
        The rows that were not ASCII initially.
    code_rows : list of int
        The content words that consist neither of one alphanumeric run nor of hyphenated letters.
    stop_flags : list of bool
        Whether each word is a stop word.
    terms : list of str
        The stemmer's output for each form.
    variant_rows : set of int
        The rows that are a variant spelling of their term.
    """

    def __init__(self, words: Iterable[str], language: str, languages: Sequence[str]) -> None:
        self.words, self.language, self.languages = list(words), language, languages
        self.forms = list(map(str.lower, self.words))
        self.non_ascii_rows = list(find_rows_failing(str.isascii, self.words))
        for row in self.non_ascii_rows:
            self.words[row] = normalize_word(self.words[row])
            self.forms[row] = fold_case(self.words[row])
        self.code_rows: list[int] = []
        self.stop_flags: list[bool] = []
        self.terms: list[str] = []
        self.variant_rows: set[int] = set()
        # Parallel lists: a word's row, and the form of one of its parts or one of its extra terms.
        self._part_owners: list[int] = []
        self._part_forms: list[str] = []
        self._extra_owners: list[int] = []
        self._extra_terms: list[str] = []
        self._part_rows: list[int] = []

    def add_parts(self, row: int, parts: Sequence[str]) -> None:
        """Give the word in `row` the terms of the case-folded `parts` as extra terms."""
        self._part_owners += [row] * len(parts)
        self._part_forms += parts

    def add_extra_terms(self, row: int, terms: Sequence[str]) -> None:
        self._extra_owners += [row] * len(terms)
        self._extra_terms += terms

    def apply_steps(self, steps: Iterable[Callable[[WordBatch], None]]) -> None:
        for step in steps:
            step(self)

    def flag_stop_words(self, stop_words: Container[str]) -> None:
        self.stop_flags = list(map(stop_words.__contains__, self.forms))

    def split_subwords(self) -> None:
        """Add the alphanumeric runs of each content word, and the characters of a bigram."""
        forms, stop_flags = self.forms, self.stop_flags
        rows = [
            row
            for row in self.non_ascii_rows
            if forms[row] >= _FIRST_UNSPACED_CHARACTER and forms[row].isalnum()
        ]
        rows += find_rows_failing(str.isalnum, forms)
        hyphenated_rows: list[int] = []
        for row in rows:
            if not stop_flags[row]:
                is_simple = (form := forms[row]).isascii() and form.replace("-", "").isalpha()
                (hyphenated_rows if is_simple else self.code_rows).append(row)
        for row in self.code_rows:
            form = forms[row]
            self.add_parts(row, (_ASCII_SUBWORD if form.isascii() else _SUBWORD).findall(form))
        hyphenated = list(map(forms.__getitem__, hyphenated_rows))
        parts = "-".join(hyphenated).split("-") if hyphenated else []
        part_counts = map((1).__add__, map(str.count, hyphenated, repeat("-")))
        owners = chain.from_iterable(map(repeat, hyphenated_rows, part_counts, strict=True))
        is_retained = list(map((1).__lt__, map(len, parts)))
        self._part_owners += compress(owners, is_retained)
        self._part_forms += compress(parts, is_retained)

    def append_parts(self, stop_words: Container[str]) -> None:
        """Give each distinct part that is not a stop word a row in `forms`."""
        is_content = list(map(not_, map(stop_words.__contains__, self._part_forms)))
        first_row = len(self.forms)
        rows: dict[str, int] = defaultdict(count(first_row).__next__)
        self._part_owners = list(compress(self._part_owners, is_content))
        self._part_rows = list(map(rows.__getitem__, compress(self._part_forms, is_content)))
        parts = list(rows)
        self.non_ascii_rows += [first_row + i for i in find_rows_failing(str.isascii, parts)]
        self.forms += parts

    def collect_terms(self, include_nested: bool) -> tuple[list[str], list[int], list[int]]:
        """List the main terms and the extra terms.

        With `include_nested`, a word also gets the extra terms of its parts.

        Returns
        -------
        terms : list of str
            Each word's main term, then the extra terms. Terms may repeat.
        owners, indices : list of int
            Parallel lists: a word's row, and the index of one of its extra terms. A pair may
            repeat, or have the word's main term.
        """
        word_count, terms = len(self.words), self.terms.copy()
        owners, indices = self._part_owners.copy(), self._part_rows.copy()
        variants = (
            (row, terms[row] + VARIANT_MARK) for row in self.variant_rows if row < word_count
        )
        nested: dict[int, list[int]] = {}
        for row, term in chain(variants, zip(self._extra_owners, self._extra_terms, strict=True)):
            if term and row < word_count:
                owners.append(row)
                indices.append(len(terms))
                terms.append(term)
            elif term and include_nested:
                nested.setdefault(row, []).append(len(terms))
                terms.append(term)
        for owner, row in zip(self._part_owners, self._part_rows, strict=True) if nested else ():
            owners += [owner] * len(nested.get(row, ()))
            indices += nested.get(row, ())
        return terms, owners, indices


def find_rows_failing(predicate: Callable[[str], bool], strings: Iterable[str]) -> Iterator[int]:
    return compress(count(), map(not_, map(predicate, strings)))


def find_rows_containing(strings: Iterable[str], substring: str) -> Iterator[int]:
    return compress(count(), map(contains, strings, repeat(substring)))
