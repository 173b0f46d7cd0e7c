"""Identification of the languages of a mixed corpus, and of each document among them.

Two kinds of evidence are combined: stop word counts, which are fast and decide most long texts,
and py3langid's naive Bayes model over byte n-grams, which is loaded only when they do not.
"""

import copy
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from textsom.text import languages


@dataclass(frozen=True)
class MixtureParameters:
    """Parameters of language identification in mixed corpora.

    They were set by hand; `python -m benchmarks.analysis` measures the classifier's accuracy.

    Attributes
    ----------
    min_text_count, min_proportion
        A further language must have this many of the sampled texts, and this proportion of them.
    min_stop_word_count : int
        Those texts must contain this many distinct stop words that no known language has.
    max_characters : int
        The length of the prefix by which a text is classified.
    decisive_margin : int
        A lead of this many distinct stop words decides a text without the n-gram model.
    stop_word_log_odds : float
        The evidence of one stop word, on the scale of the model's calibrated log odds.
    main_language_log_odds : float
        The prior in favour of the first language, which decides names and numbers.
    """

    min_text_count: int = 2
    min_proportion: float = 0.01
    min_stop_word_count: int = 3
    max_characters: int = 400
    decisive_margin: int = 3
    stop_word_log_odds: float = 2.0
    main_language_log_odds: float = 0.5


_PARAMETERS = MixtureParameters()
_WORD = re.compile(r"(?<![^\s(\"“])[^\W\d_]++(?:'[^\W\d_]++)?(?=[.,;:!?)\"”]*+(?:\s|$))")
_SCRIPT_ALIASES = {"HIRAGANA": "CJK", "KATAKANA": "CJK", "HALFWIDTH": "CJK", "FULLWIDTH": "LATIN"}


class LanguageClassifier:
    """Assigns each text to one of the language `codes`, independently of the other texts."""

    def __init__(self, codes: Sequence[str]) -> None:
        self.codes = codes
        self._stop_words = [languages.stop_words(code) for code in codes]

    def classify_text(self, text: str) -> int:
        """Return the index in `codes` of the language of `text`; 0 without evidence."""
        prefix = _normalize_prefix(text)
        words = set(_WORD.findall(prefix))
        counts = [len(words & stop_words) for stop_words in self._stop_words]
        second, best = sorted(counts)[-2:]
        if best - second >= _PARAMETERS.decisive_margin:
            return counts.index(best)
        if not any(map(str.isalpha, prefix)):
            return 0
        scores = np.array(counts) * _PARAMETERS.stop_word_log_odds + self._score_ngrams(prefix)
        scores[0] += _PARAMETERS.main_language_log_odds
        return int(scores.argmax())

    def _score_ngrams(self, text: str) -> list[float]:
        """Return each language's log odds. One that the model lacks gets those of the best."""
        scores = languages.score_ngrams(f" {text} ", self._identifier)
        return [scores.get(code, 0.0) for code in self.codes]

    @cached_property
    def _identifier(self) -> Any:
        identifier = copy.copy(languages.load_identifier())
        labels = [x for x in identifier.labels if languages.resolve_alias(x) in self.codes]
        identifier.set_languages(labels or None)
        return identifier


def detect_languages(texts: Iterable[str]) -> list[str]:
    """Identify the languages of a corpus.

    The result does not depend on the order of the texts or on duplicates.

    Parameters
    ----------
    texts : iterable of str

    Returns
    -------
    list of str
        At least one ISO 639-1 code, in descending order of text count.
    """
    sample = languages.sample_prefixes(texts)
    codes = [languages.detect(sample)]
    min_count = max(_PARAMETERS.min_text_count, _PARAMETERS.min_proportion * len(sample))
    prefixes = list(map(_normalize_prefix, sample))
    word_sets = [set(_WORD.findall(prefix)) for prefix in prefixes]
    codes += _find_other_scripts(prefixes, codes[0], min_count)
    while code := _find_next_language(prefixes, word_sets, codes, min_count):
        codes.append(code)
    if len(codes) == 1:
        return codes
    # The first code was detected from the mixture, so it may have few texts or none.
    counts = Counter(map(LanguageClassifier(codes).classify_text, sample))
    return [codes[i] for i, count in counts.most_common() if count >= min_count] or codes[:1]


def _find_next_language(
    texts: Sequence[str], word_sets: Sequence[set[str]], known: Sequence[str], min_count: float
) -> str | None:
    """Return the commonest language whose texts the `known` languages do not explain.

    A text counts for a language if it has more of its stop words than of any known language's,
    and if the n-gram model agrees.
    """
    codes_by_word = _index_stop_words()
    known_words = frozenset().union(*map(languages.stop_words, known))
    candidates: dict[str, list[int]] = {}
    for row, words in enumerate(word_sets):
        counts = Counter(code for word in words for code in codes_by_word.get(word, ()))
        known_count = max(counts[code] for code in known)
        for code in [code for code, count in counts.items() if count > known_count]:
            candidates.setdefault(code, []).append(row)

    def is_supported(code: str, rows: list[int]) -> bool:
        words = set().union(*(word_sets[row] for row in rows)) & languages.stop_words(code)
        new_word_count = sum(len(word) > 1 for word in words - known_words)
        return len(rows) >= min_count and new_word_count >= _PARAMETERS.min_stop_word_count

    detect_row = cache(lambda row: languages.detect_by_ngrams(texts[row]))
    confirmed = {
        code: [row for row in rows if detect_row(row) == code]
        for code, rows in sorted(candidates.items())
        if is_supported(code, rows)
    }
    supported = [code for code, rows in confirmed.items() if is_supported(code, rows)]
    return max(supported, key=lambda code: len(confirmed[code]), default=None)


def _find_other_scripts(texts: Sequence[str], known: str, min_count: float) -> list[str]:
    """Return the dominant language of each script, if there are several; some lack stop words."""
    texts_by_script: dict[str, list[str]] = {}
    for text in texts:
        if script := _find_script(text):
            texts_by_script.setdefault(script, []).append(text)
    groups = {name: group for name, group in texts_by_script.items() if len(group) >= min_count}
    if len(groups) < 2:
        return []
    return sorted({languages.detect(group) for group in groups.values()} - {known})


def _find_script(text: str) -> str | None:
    """Return the first word of the Unicode names of most of the letters of `text`."""
    if text.isascii():
        return "LATIN" if _WORD.search(text) else None
    names = [unicodedata.name(letter, "?").split()[0] for letter in filter(str.isalpha, text)]
    scripts = Counter(_SCRIPT_ALIASES.get(name, name) for name in names)
    return max(scripts, key=scripts.__getitem__, default=None)


@cache
def _index_stop_words() -> dict[str, list[str]]:
    codes_by_word: dict[str, list[str]] = {}
    for code in languages.LANGUAGE_NAMES:
        for word in languages.stop_words(code):
            codes_by_word.setdefault(word, []).append(code)
    return codes_by_word


def _normalize_prefix(text: str) -> str:
    return unicodedata.normalize("NFC", text[: _PARAMETERS.max_characters]).lower()
