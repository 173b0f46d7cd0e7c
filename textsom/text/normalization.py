"""Character-level normalization of words and texts."""

import re
import unicodedata

import numpy as np

from textsom.kernels.string_arrays import StringArray

SOFT_HYPHEN = "\u00ad"
_SCAN_BYTES = 1 << 18
"""Texts are scanned in blocks that fit in the CPU cache."""

_CHARACTER_MAP = str.maketrans(
    dict.fromkeys("\u00ad\u200d")
    | {"’": "'", "\u2010": "-", "\u2011": "-"}
    | {ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄ"}
)
# A hyphen before a conjunction is a suspended hyphen, as in "maa- ja metsätalous".
_LINE_END_HYPHEN = re.compile(
    r"-(?<=[^\W\d_]-)\r?\n[ \t]*+(?=[a-zß-öø-ÿα-ωа-я])"
    r"(?!(?:and|or|to|ja|tai|sekä|och|eller|og|und|oder|bzw|en|of)\b)"
)


def normalize_word(word: str) -> str:
    """Return `word` in NFC, without soft hyphens, joiners, ligatures or typographic punctuation."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", word.translate(_CHARACTER_MAP)) or word


def fold_case(text: str) -> str:
    """Return `text` in lower case. Unlike `str.casefold`, this preserves ß."""
    return text.replace("İ", "i").lower()


def join_hyphenated_lines(text: str) -> str:
    """Replace each line break inside a hyphenated word by soft hyphens, preserving all offsets."""
    return _LINE_END_HYPHEN.sub(lambda match: "-".ljust(len(match[0]), SOFT_HYPHEN), text)


def join_all_hyphenated_lines(texts: StringArray) -> StringArray:
    """Apply `join_hyphenated_lines`, decoding only the texts with a hyphen at a line end."""
    data = texts.data
    offsets = np.concatenate(
        [
            start + np.flatnonzero(data[start : start + _SCAN_BYTES] == ord("\n"))
            for start in range(0, len(data) + 1, _SCAN_BYTES)
        ]
    )
    line_ends = offsets - (data[offsets - 1] == ord("\r"))
    follows_letter = data[line_ends.clip(2) - 2] >= ord("A")  # unlike a line of dashes
    offsets = offsets[follows_letter & (data[line_ends.clip(1) - 1] == ord("-"))]
    rows = np.unique(texts.starts.searchsorted(offsets, "right") - 1)
    if not len(rows):
        return texts
    joined = StringArray.from_strings(map(join_hyphenated_lines, texts.take(rows)))
    return texts.replace_rows(rows, joined)
