"""Recognition of terms with one root that a stemmer keeps apart, such as crime and criminal."""

import re
from collections.abc import Sequence
from functools import lru_cache

_VOWELS = "aeiouyäöåéè"
_MIN_ROOT_LENGTH = 5
_MAX_SUFFIX_LENGTH = 4
_DISTINCTIVE_PREFIX_LENGTH = 9
_COMPOUNDING_LANGUAGES = frozenset({"da", "de", "et", "fi", "hu", "nl", "no", "sv"})
_ENGLISH_SUFFIX = re.compile(
    r"(?:al|i?an|in|ion|ish|ist|er|or|ous|ship|ment|hood|ag|t?i|ri)(?:al)?(?:i|li)?"
)
"""Derivational suffixes, as Snowball leaves them: "crimin", "economi", "citizenship"."""
_ENGLISH_VOWEL_SUFFIX = re.compile(r"al|i?an|in|ion|ish|ous")
"""Those that can replace a final vowel."""
_FINNISH_VERB_SUFFIX = re.compile(r"(?:minen|d[aä])$")
_NO_MATCH = re.compile("(?!)")
_FINNISH_GRADATION = {"lk": "l", "rk": "r", "ht": "hd", "t": "d"}
"""Stem-final consonants in the strong grade, and in the weak grade."""


def is_same_root(first: str, second: str, languages: Sequence[str]) -> bool:
    """Return whether one term is the other plus a suffix or, in some languages, another word.

    The shorter may lose a final vowel. A long common prefix suffices.
    This is a heuristic for drafts that a user reviews.
    """
    short, long = sorted((first, second), key=len)
    if "fi" in languages and (
        _FINNISH_VERB_SUFFIX.sub("-", short) == _FINNISH_VERB_SUFFIX.sub("-", long)
        or _build_weak_grade_pattern(short).fullmatch(long)
        or _build_weak_grade_pattern(long).fullmatch(short)
    ):
        return True
    if len(short) >= _DISTINCTIVE_PREFIX_LENGTH and long.startswith(
        short[:_DISTINCTIVE_PREFIX_LENGTH]
    ):
        return True
    root = short[:-1] if short[-1] in _VOWELS else short
    if len(short) < _MIN_ROOT_LENGTH or not long.startswith(root):
        return False
    if list(languages) == ["en"]:
        is_derived = long.startswith(short) and _ENGLISH_SUFFIX.fullmatch(long[len(short) :])
        return bool(is_derived or _ENGLISH_VOWEL_SUFFIX.fullmatch(long[len(root) :]))
    if len(long) - len(short) <= _MAX_SUFFIX_LENGTH:
        return True
    return len(root) >= _MIN_ROOT_LENGTH and not _COMPOUNDING_LANGUAGES.isdisjoint(languages)


@lru_cache(50_000)
def _build_weak_grade_pattern(stem: str) -> re.Pattern[str]:
    """Match a Finnish stem's weak grade (sot, sod), also as a genitive in a compound (nälän-)."""
    root, vowels = (stem[:-1], stem[-1]) if stem[-1] in _VOWELS else (stem, _VOWELS)
    for strong, weak in _FINNISH_GRADATION.items():
        if root.endswith(strong) and len(root) > 2:
            weak_root = re.escape(root.removesuffix(strong) + weak)
            return re.compile(rf"{weak_root}([{vowels}](n.+)?)?")
    return _NO_MATCH
