"""Language identification, language codes and stop word lists.

A file in `stop_words/` lists the language's negations, then a blank line, then its other function
words and the suffixes that tokenizers split off (the ssä of §:ssä). For the languages whose
Snowball list Whoosh provides, the file contains only additions to that list.
"""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import regex
lazy from py3langid import langid
lazy from whoosh.lang.stopwords import stoplists

from textsom.errors import create_unknown_name_error

SNOWBALL_ALGORITHMS = {
    "ar": "arabic", "ca": "catalan", "cs": "czech", "da": "danish", "de": "german",
    "el": "greek", "en": "english", "eo": "esperanto", "es": "spanish", "et": "estonian",
    "eu": "basque", "fa": "persian", "fi": "finnish", "fr": "french", "ga": "irish",
    "hi": "hindi", "hu": "hungarian", "hy": "armenian", "id": "indonesian", "it": "italian",
    "lt": "lithuanian", "ne": "nepali", "nl": "dutch", "no": "norwegian", "pl": "polish",
    "pt": "portuguese", "ro": "romanian", "ru": "russian", "sr": "serbian", "st": "sesotho",
    "sv": "swedish", "ta": "tamil", "tr": "turkish", "uk": "ukrainian", "yi": "yiddish",
}  # fmt: skip
"""Snowball algorithm names by ISO 639-1 code."""
LANGUAGE_NAMES = SNOWBALL_ALGORITHMS | {
    "ja": "japanese",
    "ko": "korean",
    "th": "thai",
    "zh": "chinese",
}
"""English names by ISO 639-1 code, for the languages that have a stop word list."""
COMPOUNDING_LANGUAGES = frozenset({"da", "de", "fi", "nl", "no", "sv"})
"""The languages in which a query word also matches longer words that contain it."""
NO_LANGUAGE = "xx"
"""The language code that disables stemming and stop words."""

_ISO_639_1 = """aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu
cv cy da de dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu
hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li
ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nd ne ng nl no nr nv ny oc oj om or os pa pi pl ps
pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn
to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu"""
_CODES = frozenset(_ISO_639_1.split())
_ALIASES = {
    "nb": "no", "nn": "no", "none": NO_LANGUAGE, "suomi": "fi", "svenska": "sv", "deutsch": "de",
    "eng": "en", "fin": "fi", "swe": "sv", "deu": "de", "fra": "fr", "spa": "es",
    "arz": "ar", "ary": "ar", "wuu": "zh", "yue": "zh",
}  # fmt: skip

_WHOOSH_LIST_LANGUAGES = ("da", "de", "es", "fr", "hu", "it", "nl", "no", "pt", "ru", "sv", "tr")
_CONTENT_WORDS = """estado estados sentido sentidos sentida sentidas sentir siente cikk cikkek
cikkeket jó jól nagy új человек жизнь хорошо лучше"""
"""Entries of the Snowball lists that can denote a topic, and so are not used as stop words."""


@dataclass(frozen=True)
class DetectionParameters:
    """Parameters of `detect`.

    The values were set by hand. The priors counter py3langid's errors on tiny inputs: without the
    Finnish prior, one in six single Finnish words was classified as English.
    """

    max_texts: int = 400
    max_characters_per_text: int = 300
    top_word_count: int = 20
    """A language is accepted if half of this many most frequent words are its stop words."""
    stop_word_languages: tuple[str, ...] = ("en", "fi", "de", "fr", "it", "sv")
    """The languages whose stop word lists no other language matches in that test."""
    supported_log_prior: float = 1.0
    """The natural log of the prior odds of a language in `LANGUAGE_NAMES`; others have 0."""
    english_log_prior: float = 4.0
    finnish_log_prior: float = 2.5


_DETECTION = DetectionParameters()
_LOG_PRIORS = dict.fromkeys(LANGUAGE_NAMES, _DETECTION.supported_log_prior) | {
    "en": _DETECTION.english_log_prior,
    "fi": _DETECTION.finnish_log_prior,
}


@cache
def stop_words(language: str) -> frozenset[str]:
    """Return the stop words of a language, including its negations.

    Parameters
    ----------
    language : str
        An ISO 639-1 code.

    Returns
    -------
    frozenset of str
        Lower-case words; empty for a language without a list.
    """
    words = set(_read_stop_word_file(language).split())
    if language in _WHOOSH_LIST_LANGUAGES:
        words |= stoplists[language] - set(_CONTENT_WORDS.split())
    return frozenset(words)


def negations(language: str) -> frozenset[str]:
    """Return the stop words that negate a statement. Survey analysis retains them.

    Parameters
    ----------
    language : str
        An ISO 639-1 code, or several separated by commas.

    Returns
    -------
    frozenset of str
        Lower-case words; empty for a language without a list.
    """
    sections = (_read_stop_word_file(code).partition("\n\n")[0] for code in language.split(","))
    return frozenset(" ".join(sections).split())


@cache
def _read_stop_word_file(language: str) -> str:
    if language not in LANGUAGE_NAMES:
        return ""
    return (Path(__file__).parent / "stop_words" / f"{language}.txt").read_text("utf-8")


def parse_language_code(language: str) -> str:
    """Return the ISO 639-1 code for a `language` such as fi, fi_FI, Finnish or suomi."""
    codes = {code: code for code in (*_CODES, NO_LANGUAGE)}
    names = {name: code for code, name in LANGUAGE_NAMES.items()}
    primary_subtag = language.strip().lower().replace("_", "-").partition("-")[0]
    code = (codes | names | _ALIASES).get(primary_subtag)
    if code is None:
        raise create_unknown_name_error(
            "language", language, [*LANGUAGE_NAMES, NO_LANGUAGE, *names]
        )
    return code


def parse_language_codes(language_list: str | Sequence[str]) -> list[str]:
    """Return the distinct codes of a comma-separated string or a sequence of languages."""
    names = language_list.split(",") if isinstance(language_list, str) else language_list
    return list(dict.fromkeys(map(parse_language_code, names)))


def resolve_alias(label: str) -> str:
    """Return the ISO 639-1 code for a py3langid `label` such as nb or yue."""
    return _ALIASES.get(label, label)


def sample_prefixes(texts: Iterable[str]) -> list[str]:
    """Return the distinct text prefixes with the lowest hashes."""
    prefixes = {text[: _DETECTION.max_characters_per_text] for text in texts if text}
    return heapq.nsmallest(
        _DETECTION.max_texts,
        prefixes,
        key=lambda text: (crc32(text.encode(errors="replace")), text),
    )


def detect(texts: Iterable[str]) -> str:
    """Identify the dominant language of a corpus.

    The result does not depend on the order of the texts or on duplicates.

    Parameters
    ----------
    texts : iterable of str

    Returns
    -------
    str
        An ISO 639-1 code; "en" if the texts contain no words.
    """
    sample_text = unicodedata.normalize("NFC", " ".join(sample_prefixes(texts))).lower()
    word_counts = Counter(
        regex.findall(r"(?<!\S)\p{P}?(\p{L}[\p{L}\p{M}\p{P}]*?)\p{P}*+(?!\S)", sample_text)
    )
    return _detect_by_stop_words(word_counts) or detect_by_ngrams(" ".join(word_counts))


def _detect_by_stop_words(word_counts: Counter[str]) -> str | None:
    """Fast path for unambiguous input, which avoids the 0.5 s that py3langid takes to load."""
    top_words = {word for word, _ in word_counts.most_common(_DETECTION.top_word_count)}
    for language in _DETECTION.stop_word_languages:
        if 2 * len(top_words & stop_words(language)) >= _DETECTION.top_word_count:
            return language
    return None


def detect_by_ngrams(text: str) -> str:
    """Classify `text` with py3langid's naive Bayes model over byte n-grams, plus priors."""
    if not text:
        return "en"
    scores = score_ngrams(text, load_identifier()).items()
    return max(
        (score + _LOG_PRIORS.get(code, 0), code) for code, score in scores if code in _CODES
    )[1]


@cache
def load_identifier() -> Any:
    """Load py3langid's model. Its global instance could be restricted by other code."""
    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE)


def score_ngrams(text: str, identifier: Any) -> dict[str, float]:
    """Return the log odds of each of the identifier's languages against the best, by code."""
    # Temperature scaling by sqrt(length), as in py3langid's own calibration.
    temperature = len(text.encode(errors="replace")) ** 0.5
    ranked = identifier.rank(text)
    # Subtract the top score: without evidence all scores are so low that adding a prior is lost.
    return {
        resolve_alias(label): (log_probability - ranked[0][1]) / temperature
        for label, log_probability in reversed(ranked)
    }
