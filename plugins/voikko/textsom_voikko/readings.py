"""Disambiguation, lemmas and compound parts from the output of Voikko's finite-state transducer.

*rautatiellä* yields `[Ln][Xp]rauta[X]raut[Sn][Ny]a[Bh][Bc][Ln][Xp]tie[X]tie[Sade][Ny]llä`.
The text outside tags is the surface form. `[Bc]` is a compound boundary. `[Xp]...[X]` encloses the
lemma of the following stem, and `[Xj]...[X]` that of a derivational suffix. Other tags are
morphological features.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from textsom_voikko.lexicon import FREQUENT_LEMMAS

Reading = list[str]
"""One morphological analysis: the transducer's output for each compound part of a word."""

_MARKUP = re.compile(r"\[X[pjrs]\][^[]*\[X\]|\[[^]]*\]")
_LEMMA = re.compile(r"\[X[pj]\]([^[]*)\[X\]")
_TAG = re.compile(r"\[([^]]*)\]")
_PARTICIPLE = re.compile(r"\[R[vtua]\]")
_CLITIC = re.compile(r"\[F[^]]*\].*")

_TAG_COSTS = {
    "Sin": 4, "Sko": 6, "Sab": 3, "Ses": 1, "Nm": 1,  # rare cases, plural
    "Tk": 5, "Tm": 6, "Tn2": 2,  # imperative, potential, e-infinitive
    "Lt": 1, "Tn3": -1, "Tn4": -1, "Ai": -1,  # verbs: -maan, -minen, past tense
    "Rm": 2, "Rv": 1, "Ra": 1, "Rt": 1, "Ru": 1,  # participles
    "Xj": 2, "Cs": 1,  # derivation, superlative
    "O1y": 3, "O2y": 4, "O1m": 3, "O2m": 4, "O3": 1,  # possessive suffixes
    "Fkin": 2, "Fkaan": 2, "Fko": 2,  # clitics
    "Lee": 2, "Les": 3, "Lep": 1, "Lem": 2, "La": 2, "Lh": 3,  # names, abbreviations, interjections
    "Ls": -2, "Ld": -2, "Lc": -3, "Lr": -3, "Lk": -3,  # adverbs and function words
}  # fmt: skip
"""The cost of each tag when a word has several readings; the lowest total is preferred. These
costs and the two constants below were set by hand. Accuracy is tested on UD Finnish-TDT."""
_FREQUENT_LEMMA_COST = -3
_ALTERNATIVE_MARGIN = 2
"""Readings within this cost of the best are retained as alternatives."""

_memoize = lru_cache(maxsize=30_000)


def rank_readings(outputs: Sequence[str]) -> list[Reading]:
    """Return a word's most likely reading, followed by its close alternatives.

    Readings are ordered by number of parts, then by tag cost, then by amount of inflection. The
    order of `outputs`, which differs between the routes, does not affect the result.
    """
    readings = [output.split("[Bc]") for output in outputs]
    if len(readings) > 1:
        min_parts = min(map(len, readings))
        readings = [parts for parts in readings if len(parts) == min_parts]
    if len(readings) < 2:
        return readings
    ranked = sorted(
        [
            (sum(map(_compute_cost, reading)), _measure_inflection(reading[-1]), reading)
            for reading in readings
        ]
    )
    return [parts for cost, _, parts in ranked if cost <= ranked[0][0] + _ALTERNATIVE_MARGIN]


def extract_lemma(parts: Reading) -> str:
    """Return the lemma of a reading. Only the last part of a compound is inflected."""
    if len(parts) == 1:
        return _extract_part_lemma(parts[0])
    return "".join(map(_strip_tags, parts[:-1])) + _extract_part_lemma(parts[-1])


def extract_compound_parts(parts: Reading) -> list[str]:
    """Return the lemmas of a compound's parts and of their adjacent pairs.

    *rautatieasema* yields *rauta*, *tie*, *asema*, *rautatie* and *tieasema*.
    """
    if len(parts) == 1:
        return []
    # Skip prefixes such as epä-.
    words = [_extract_part_lemma(part) for part in parts if "[Xp]" in part or "[Lp]" not in part]
    if len(parts) > 2:
        words += [extract_lemma(parts[index : index + 2]) for index in range(len(parts) - 1)]
    return [word.strip("-") for word in words]


def _measure_inflection(part: str) -> tuple[bool, int]:
    return _extract_part_lemma(part) != _strip_tags(part), len(_extract_part_lemma(part))


@_memoize
def _compute_cost(part: str) -> int:
    tag_cost = sum([_TAG_COSTS.get(tag, 0) for tag in _TAG.findall(part)])
    return tag_cost + _FREQUENT_LEMMA_COST * (_extract_part_lemma(part) in FREQUENT_LEMMAS)


@_memoize
def _strip_tags(output: str) -> str:
    return _MARKUP.sub("", output)


def _extract_part_lemma(part: str) -> str:
    stem, separator, suffix = part.rpartition("[X]")
    if not separator or "[Ssti]" in suffix or part.startswith(("[Ls]", "[Ld]")):
        return _strip_tags(_CLITIC.sub("", part))  # adverbs are lemmas: nopeasti, sinne
    if "[Tn4]" in suffix:
        return _strip_tags(part.rpartition("[Tn4]")[0]) + "minen"  # verbal noun: tekeminen
    return _extract_stem_lemma(stem) or _strip_tags(part)


@_memoize
def _extract_stem_lemma(stem: str) -> str:
    segments = _LEMMA.split(stem + "[X]")  # tagged surface text and lemmas alternate
    if len(segments) > 3 and _PARTICIPLE.search(segments[-3]):
        del segments[-2:]  # a participle maps to its verb: tehnyt, tehdä
    return "".join([*map(_strip_tags, segments[:-2:2]), *segments[-2:-1]]).replace("=", "").lower()
