"""Token filters for Korean particles and Hebrew prefixes, which are written as part of a word."""

import re

from textsom.text.word_batch import WordBatch

_FIRST_SYLLABLE, _LAST_SYLLABLE = "가", "힣"
_MAX_KOREAN_WORD_LENGTH = 80
_FINAL_CONSONANT_COUNT = 28
"""Unicode orders Hangul syllables so that every 28th has no final consonant."""
_AFTER_CONSONANT = frozenset(["이", "은", "을", "과", "으로", "이나", "이랑"])
_AFTER_VOWEL = frozenset(["가", "는", "를", "와"])
_PARTICLES = sorted(
    _AFTER_CONSONANT
    | _AFTER_VOWEL
    | {"에", "에서", "에게", "한테", "께서", "의", "로", "도", "만", "들"}
    | {"부터", "까지", "보다", "처럼", "마다", "입니다"},
    key=lambda particle: (-len(particle), particle),
)
_NOUN_ENDINGS = frozenset("이가과와의로도만들")
"""Particles that also end many two-syllable nouns, such as 종이 and 회의."""

_HEBREW_PREFIX = re.compile("ו?(?:כ?ש)?(?:[בכל]|מ?ה|מ)?")
_HEBREW_WORD = re.compile("[א-ת]+")
_MIN_HEBREW_STEM_LENGTH = 3


def strip_korean_particles(batch: WordBatch) -> None:
    """Remove trailing particles, so that 프린터가 and 프린터를 have the term 프린터."""
    for row in batch.non_ascii_rows:
        # Repeat, so that a noun which ends like a particle has one term in all its forms.
        while (stem := _strip_particle(batch.terms[row])) is not None:
            batch.terms[row] = stem


def _strip_particle(word: str) -> str | None:
    if len(word) > _MAX_KOREAN_WORD_LENGTH or not _FIRST_SYLLABLE <= word[-1:] <= _LAST_SYLLABLE:
        return None
    for particle in _PARTICLES:
        stem = word.removesuffix(particle)
        if stem == word or len(stem) < (2 if particle in _NOUN_ENDINGS else 1):
            continue
        if not _FIRST_SYLLABLE <= stem[-1] <= _LAST_SYLLABLE:
            return stem
        ends_in_vowel = (ord(stem[-1]) - ord(_FIRST_SYLLABLE)) % _FINAL_CONSONANT_COUNT == 0
        if particle not in (_AFTER_CONSONANT if ends_in_vowel else _AFTER_VOWEL):
            return stem
    return None


def split_hebrew_prefixes(batch: WordBatch) -> None:
    """Add the word without each possible prefix as an extra term.

    The main term is unchanged, because a prefix letter may belong to the word, as in מדפסת.
    """
    for row in batch.non_ascii_rows:
        term = batch.terms[row]
        if _HEBREW_WORD.fullmatch(term):
            for length in range(1, min(5, len(term) - _MIN_HEBREW_STEM_LENGTH) + 1):
                if _HEBREW_PREFIX.fullmatch(term, 0, length):
                    batch.add_extra_terms(row, [term[length:]])
