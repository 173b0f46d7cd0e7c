"""The Voikko stemmer: Finnish lemmatization and decompounding."""

import re
from collections.abc import Iterator, Sequence

from textsom.protocols import Stems
from textsom.text.languages import stop_words
from textsom.text.stemmers import SnowballStemmer
from textsom_voikko.lexicon import LEMMA_OVERRIDES, generate_standard_spellings
from textsom_voikko.readings import extract_compound_parts, extract_lemma, rank_readings
from textsom_voikko.routes import Route, open_route

MAX_WORD_LENGTH = 40
"""The number of readings, and pyvoikko's time, can grow exponentially with a word's length."""
_COLON_SUFFIX = re.compile(r"(?<=.):[a-zäö]+$")  # EU:n
_STOP_WORDS = stop_words("fi")


class VoikkoStemmer:
    """Lemmatizes Finnish words, with the Snowball stemmer as the fallback for unknown words.

    Parameters
    ----------
    route : {"auto", "libvoikko", "pyvoikko"}, default "auto"
        The backend. "auto" is libvoikko if it is installed.
    prefix : int, default 6
        The length of a word prefix that is indexed as an extra search term; 0 disables it.
    """

    def __init__(self, route: str = "auto", prefix: int = 6) -> None:
        self.route = route
        self.prefix = prefix

    def stem(self, words: Sequence[str]) -> Stems:
        route = open_route(self.route)
        stripped = [_COLON_SUFFIX.sub("", word) if ":" in word else word for word in words]
        terms, extras = [], []
        for word, outputs in zip(stripped, route([*map(_sanitize_word, stripped)]), strict=True):
            term, extra = (
                (LEMMA_OVERRIDES[word], []) if word in LEMMA_OVERRIDES else _extract_terms(outputs)
            )
            if 0 < self.prefix <= len(word) and word.isalpha():
                extra.append(word[: self.prefix])
            terms.append(term)
            extras.append(extra)
        unknown = [index for index, term in enumerate(terms) if not term]
        for index, term in zip(
            unknown, _guess_terms([stripped[index] for index in unknown], route), strict=True
        ):
            terms[index] = term
        return Stems(terms, extras, are_lemmas=True)


def _sanitize_word(word: str) -> str:
    return word if 0 < len(word) <= MAX_WORD_LENGTH and word.isprintable() else "?"


def _extract_terms(outputs: list[str]) -> tuple[str, list[str]]:
    """Return the lemma, which is empty if there is no analysis, and the extra terms."""
    if not outputs:
        return "", []
    best, *alternatives = rank_readings(outputs)
    term, extra_terms = extract_lemma(best), extract_compound_parts(best)
    if alternatives:
        extra_terms += sorted({*map(extract_lemma, alternatives)} - {term})
    return LEMMA_OVERRIDES.get(term, term), [
        extra for extra in extra_terms if extra not in _STOP_WORDS
    ]


def _guess_terms(words: list[str], route: Route) -> Iterator[str]:
    """Yield a term per unknown word: the lemma of a standard spelling, else the Snowball stem."""
    spellings = [[*map(_sanitize_word, generate_standard_spellings(word))] for word in words]
    all_candidates = [spelling for candidates in spellings for spelling in candidates]
    # Reject compounds and proper nouns: almost any string has such an analysis.
    lemmas = {
        spelling: _extract_terms(
            [output for output in outputs if "[Bc]" not in output and "[Le" not in output]
        )[0]
        for spelling, outputs in zip(all_candidates, route(all_candidates), strict=True)
    }
    stems = SnowballStemmer("fi").stem(words).terms
    for word, candidates, stem in zip(words, spellings, stems, strict=True):
        # Do not use a stem that equals a stop word: the word would be flagged as one.
        yield next(filter(None, map(lemmas.get, candidates)), word if stem in _STOP_WORDS else stem)
