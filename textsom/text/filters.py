"""Token filters: small steps around the stemmer that make the spellings of a word match.

A filter updates a `WordBatch` of distinct words. Its result for a word depends on that word alone,
so documents and queries agree. A collection stores the names of its filters.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress, count
from operator import ne
from typing import NamedTuple

import regex

from textsom.errors import create_unknown_name_error
from textsom.text.affixes import split_hebrew_prefixes, strip_korean_particles
from textsom.text.british_spelling import find_american_spellings
from textsom.text.languages import NO_LANGUAGE
from textsom.text.normalization import fold_case
from textsom.text.word_batch import WordBatch, find_rows_containing

type Step = Callable[[WordBatch], None]

_ALPHABET_LETTERS = {
    "az": "çğıöşü", "bs": "čćđšž", "cs": "čřšž", "da": "æøå", "de": "äöü", "eo": "ĉĝĥĵŝŭ",
    "es": "ñ", "et": "äöõüšž", "eu": "ñ", "fi": "åäö", "gl": "ñ", "hr": "čćđšž", "hu": "öőüű",
    "is": "áéíóúýæö", "lt": "ąčęėįšųūž", "lv": "āčēģīķļņšūž", "no": "æøå", "pl": "ąćęłńóśźż",
    "ro": "ăâîșțşţ", "sk": "čšž", "sl": "čšž", "sr": "čćđšž", "sv": "åäö", "tr": "çğıöşü",
    "vi": "ăâđêôơư" + "".join(map(chr, range(0x1EA0, 0x1EFA))) + "àáãèéìíĩòóõùúũý",
}  # fmt: skip
"""Accented characters that are letters of their own in a language's alphabet."""
_UNDECOMPOSED_LETTERS = {"æ": "ae", "œ": "oe", "ß": "ss", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}
_LATIN_RANGES = (range(0xC0, 0x250), range(0x1E00, 0x1F00))
_VOWEL_POINT_RANGES = (range(0x591, 0x5C8), range(0x64B, 0x653))
"""The optional vowel and cantillation marks of Hebrew and Arabic."""

_TURKIC_LANGUAGES = ("tr", "az")
_ELIDING_LANGUAGES = ("fr", "it", "ca")
_MAX_SHORT_PART_LENGTH = 3
_WIDTH_VARIANT = re.compile("[\uff00-\uffee]")
_EMOJI_MODIFIER = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")
_CASE_BOUNDARY = regex.compile(
    r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|[^\p{L}\p{N}\p{M}]+"
)
_ASCII_CASE_RUN = re.compile(r"[A-Z]+(?=[A-Z][a-z]{2})|[A-Z]*[a-z\d]+|[A-Z]+")
"""A faster equivalent of splitting at `_CASE_BOUNDARY`."""
_WORD_HYPHEN = re.compile(r"(?<=[^\W\d_]{2})-(?=[^\W\d_])")
_LETTERS_AND_NUMBER = re.compile(r"([^\W\d_]+)(-?)(\d[\d.]*)|(\d+)(-?)([^\W\d_]+)")


class TokenFilter(NamedTuple):
    """A filter's step at each stage of the analysis, if any.

    Attributes
    ----------
    normalize : callable, optional
        Edits words and forms, before stop words are flagged.
    split : callable, optional
        Adds parts to words.
    respell : callable, optional
        Edits the forms of words and parts, before they are stemmed.
    finish : callable, optional
        Edits terms.
    """

    normalize: Step | None = None
    split: Step | None = None
    respell: Step | None = None
    finish: Step | None = None


def fold_widths(batch: WordBatch) -> None:
    """Convert full-width Latin and half-width katakana to their usual forms."""
    for row in batch.non_ascii_rows:
        if _WIDTH_VARIANT.search(batch.words[row]):
            batch.words[row] = unicodedata.normalize("NFKC", batch.words[row])
            batch.forms[row] = fold_case(batch.words[row])


def fold_turkish_case(batch: WordBatch) -> None:
    """Fold I to the dotless ı."""
    if batch.language in _TURKIC_LANGUAGES:
        for row in find_rows_containing(batch.words, "I"):
            batch.forms[row] = fold_case(batch.words[row].replace("I", "ı"))


def add_dotted_forms(batch: WordBatch) -> None:
    """Also index a Turkish word with I folded to i, for loanwords such as WIFI."""
    if batch.language in _TURKIC_LANGUAGES:
        for row in find_rows_containing(batch.words, "I"):
            batch.add_parts(row, [fold_case(batch.words[row])])


def strip_emoji_modifiers(batch: WordBatch) -> None:
    """Remove skin tones and variation selectors."""
    for row in batch.non_ascii_rows:
        batch.forms[row] = _EMOJI_MODIFIER.sub("", batch.forms[row]) or batch.forms[row]


def flag_currency_signs(batch: WordBatch) -> None:
    """Make currency signs stop words: searchable, but not labels."""
    for row in batch.code_rows:
        if len(form := batch.forms[row]) == 1 and unicodedata.category(form) == "Sc":
            batch.stop_flags[row] = True


def add_acronym_terms(batch: WordBatch) -> None:
    """Give a stop word in capitals, such as IT or US, itself as an extra term."""
    for row in compress(count(), batch.stop_flags):
        if len(word := batch.words[row]) > 1 and word.isupper() and word.isalpha():
            batch.add_extra_terms(row, [word])


def split_camel_case(batch: WordBatch) -> None:
    """Add the parts of SocketTimeoutException and the like."""
    words = batch.words
    for row in compress(count(), map(ne, words, batch.forms, strict=True)):
        word = words[row]
        if not (word.istitle() or word.isupper() or word[1:].islower()):
            parts = (_ASCII_CASE_RUN.findall if word.isascii() else _CASE_BOUNDARY.split)(word)
            batch.add_parts(row, [fold_case(part) for part in parts if len(part) > 1])


def split_hyphenated_codes(batch: WordBatch) -> None:
    """Add the part covid-19 to non-COVID-19. A code's main term keeps its hyphens."""
    for row in batch.code_rows:
        if "-" in (form := batch.forms[row]) and "@" not in form and _WORD_HYPHEN.search(form):
            batch.add_parts(row, _WORD_HYPHEN.split(form))


def toggle_code_hyphen(term: str) -> str | None:
    """Return gpt-4 for gpt4 and vice versa, which a query also matches; None for other terms."""
    if not (match := _LETTERS_AND_NUMBER.fullmatch(term)):
        return None
    first, hyphen, second = (group for group in match.groups() if group is not None)
    return first + second if hyphen else f"{first}-{second}"


def join_hyphenated_forms(batch: WordBatch) -> None:
    """Stem e-mail as email. In Finnish the hyphen belongs to the spelling that lemmatizers know."""
    if batch.language != "fi":
        _remove_hyphens(batch, batch.forms)


def join_hyphenated_terms(batch: WordBatch) -> None:
    if batch.language == "fi":
        _remove_hyphens(batch, batch.terms)


def _remove_hyphens(batch: WordBatch, strings: list[str]) -> None:
    for row in find_rows_containing(strings, "-"):
        string = strings[row]
        if (joined := string.replace("-", "")).isalpha() or _is_hyphenated_word(string):
            strings[row] = joined
            # Only words with a short part are commonly written closed too: e-mail, log-in.
            if (
                string.find("-") <= _MAX_SHORT_PART_LENGTH
                or len(string) - string.rfind("-") <= _MAX_SHORT_PART_LENGTH
            ):
                batch.variant_rows.add(row)


def _is_hyphenated_word(form: str) -> bool:
    return form.replace("-", "").replace("'", "").isalpha()


def strip_turkish_suffixes(batch: WordBatch) -> None:
    """Remove the suffixes that follow an apostrophe, as in İzmir'de."""
    if batch.language in _TURKIC_LANGUAGES:
        for row in find_rows_containing(batch.forms, "'"):
            if len(name := batch.forms[row].rpartition("'")[0]) > 1:
                batch.forms[row] = name


def remove_apostrophes(batch: WordBatch) -> None:
    """Remove the apostrophes that the stemmer leaves in Latin words, such as O'Brien."""
    if batch.language in _ELIDING_LANGUAGES:
        return
    terms, stop_flags = batch.terms, batch.stop_flags
    for row in find_rows_containing(terms, "'"):
        is_stop_word = row < len(stop_flags) and stop_flags[row]  # we'll is not well
        if not is_stop_word and terms[row] < "\u0250" and _is_hyphenated_word(terms[row]):
            terms[row] = terms[row].replace("'", "")
            batch.variant_rows.add(row)


def americanize_forms(batch: WordBatch) -> None:
    """Stem colour as color, and organise as organize."""
    if batch.language == "en":
        for row, form in find_american_spellings(batch.forms).items():
            batch.forms[row] = form
            batch.variant_rows.add(row)


def add_unaccented_forms(batch: WordBatch) -> None:
    """Also stem a word without its accents, because a stemmer may strip -ité but not -ite."""
    table = _build_accent_table(tuple(batch.languages))
    for row in batch.non_ascii_rows:
        form = batch.forms[row]
        if (unaccented := form.translate(table)) != form and not batch.stop_flags[row]:
            batch.add_parts(row, [unaccented])
            batch.variant_rows.add(row)


def fold_accents(batch: WordBatch) -> None:
    """Remove accents from terms, except from the letters of the collection's alphabets."""
    table = _build_accent_table(tuple(batch.languages))
    for row in batch.non_ascii_rows:
        batch.terms[row] = batch.terms[row].translate(table) or batch.terms[row]


@cache
def _build_accent_table(languages: tuple[str, ...]) -> dict[int, str]:
    if NO_LANGUAGE in languages:  # without an alphabet, any accent may make another letter
        return {}
    replacements = dict(_UNDECOMPOSED_LETTERS)
    for code_points in _LATIN_RANGES:
        for letter in map(chr, code_points):
            if (base := unicodedata.normalize("NFD", letter)[0]) != letter:
                replacements[letter] = base
    for code_points in _VOWEL_POINT_RANGES:
        replacements |= dict.fromkeys(filter(unicodedata.combining, map(chr, code_points)), "")
    letters = "".join(_ALPHABET_LETTERS.get(language, "") for language in languages)
    return {ord(old): new for old, new in replacements.items() if old not in letters}


FILTERS = {
    "widths": TokenFilter(normalize=fold_widths),
    "turkish-case": TokenFilter(normalize=fold_turkish_case, split=add_dotted_forms),
    "symbols": TokenFilter(normalize=strip_emoji_modifiers, split=flag_currency_signs),
    "acronyms": TokenFilter(split=add_acronym_terms),
    "camel-case": TokenFilter(split=split_camel_case),
    "british-spelling": TokenFilter(respell=americanize_forms),
    "hyphens": TokenFilter(
        split=split_hyphenated_codes, respell=join_hyphenated_forms, finish=join_hyphenated_terms
    ),
    "apostrophes": TokenFilter(respell=strip_turkish_suffixes, finish=remove_apostrophes),
    "accents": TokenFilter(split=add_unaccented_forms, finish=fold_accents),
    "korean-particles": TokenFilter(finish=strip_korean_particles),
    "hebrew-prefixes": TokenFilter(finish=split_hebrew_prefixes),
}
"""The filters by name, in the order in which their steps run within a stage."""
DEFAULT_FILTERS = tuple(FILTERS)


def list_steps(names: Iterable[str]) -> list[Sequence[Step]]:
    """Return the steps of the filters `names`, as one list per field of `TokenFilter`."""
    selected = set(names)
    for name in sorted(selected - FILTERS.keys()):
        raise create_unknown_name_error("token filter", name, FILTERS)
    filters = [FILTERS[name] for name in FILTERS if name in selected]
    return [
        [step for token_filter in filters if (step := getattr(token_filter, stage))]
        for stage in TokenFilter._fields
    ]
