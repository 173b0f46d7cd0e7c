"""Verification of keywords against their source texts, since the stream has no punctuation.

This restores the hyphen of *NP-hard*, rejects *poverty, crime* as a phrase, and removes words such
as *org* and *wiki* that occur only in URLs.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from textsom.kernels.string_arrays import StringArray
from textsom.labels.parameters import KEYWORD_PARAMETERS
from textsom.labels.phrases import FALLBACK_WORD, FIRST_DOCUMENT, LAST_DOCUMENT, MAX_PHRASE_LENGTH
from textsom.text.normalization import fold_case

TextReader = Callable[[np.ndarray], Sequence[str]]
"""Maps document indices of a stream to each document's title and body, as one string."""

_GAP = re.compile(r"[\W_]{1,8}")
_JOINING_GAP = re.compile(r"[-–/.:&+]|-?\s+")
"""Gaps that join a phrase. They include a suspended hyphen, as in *maa- ja metsätalous*."""
_THOUSANDS_GROUP = re.compile(r"(?<=\d[\s,.])\d{3}\b")
_NON_URL_CHARACTER = re.compile(r"[^!-~]")
_URL_OR_EMAIL = re.compile(r"://|\bwww\.|\w@[\w-]+\.\w")
_URL_CONTEXT_LENGTH = 200


def verify_keywords(
    record_arrays: Sequence[np.ndarray], words: StringArray, read_texts: TextReader | None
) -> tuple[list[np.ndarray], StringArray]:
    """Restore the punctuation of phrases, and remove keywords that the source texts do not support.

    Parameters
    ----------
    record_arrays : sequence of ndarray of shape (set_count, keyword_count, FIELD_COUNT)
        Keyword records. Earlier arrays are checked first, up to `max_checked_keywords`.
    words : StringArray
        The words that the records index.
    read_texts : callable or None
        If None, nothing is checked.

    Returns
    -------
    word_ids : list of ndarray of shape (set_count, keyword_count, MAX_PHRASE_LENGTH)
    words : StringArray
        `words`, plus one new word for each phrase that contains punctuation.
    """
    records = np.concatenate([array.reshape(-1, array.shape[2]) for array in record_arrays])
    keyword_rows, phrase_rows = (
        np.flatnonzero(records[:, i] >= 0)[: KEYWORD_PARAMETERS.max_checked_keywords]
        for i in (0, 1)
    )
    rows, is_rejected = np.union1d(keyword_rows, phrase_rows), np.zeros(len(records), bool)
    new_words: dict[str, int] = {}
    if read_texts and len(rows):
        document_pairs = records[rows, FIRST_DOCUMENT : LAST_DOCUMENT + 1]
        documents, text_indices = np.unique(document_pairs, return_inverse=True)
        max_length = KEYWORD_PARAMETERS.max_checked_characters
        texts = [
            fold_case(unicodedata.normalize("NFC", text[:max_length]))
            for text in read_texts(documents)
        ]
        for row, pair in zip(rows.tolist(), text_indices.tolist(), strict=True):
            fields, source_texts = records[row].tolist(), [texts[index] for index in pair]
            phrase_words = [words[word] for word in fields[:MAX_PHRASE_LENGTH] if word >= 0]
            phrase = (
                _restore_punctuation(phrase_words, source_texts) if len(phrase_words) > 1 else None
            )
            if phrase is None:
                records[row, :MAX_PHRASE_LENGTH] = fields[FALLBACK_WORD], -1, -1
                is_rejected[row] = _is_only_in_markup(
                    fold_case(words[fields[FALLBACK_WORD]]), source_texts
                )
            elif phrase != " ".join(phrase_words):
                records[row, :MAX_PHRASE_LENGTH] = (
                    new_words.setdefault(phrase, len(words) + len(new_words)),
                    -1,
                    -1,
                )
    split_points = np.cumsum([array.shape[0] * array.shape[1] for array in record_arrays])[:-1]
    chunks = zip(
        np.split(records, split_points),
        np.split(is_rejected, split_points),
        record_arrays,
        strict=True,
    )
    word_ids = [
        _remove_rejected(
            chunk.reshape(array.shape)[:, :, :MAX_PHRASE_LENGTH], mask.reshape(array.shape[:2])
        )
        for chunk, mask, array in chunks
    ]
    return word_ids, StringArray.concat([words, StringArray.from_strings(new_words)])


def is_joined_phrase(words: Sequence[str], text: str) -> bool | None:
    """Return whether `words` are a phrase in `text`, or None if they are not adjacent in it."""
    text, folded = fold_case(unicodedata.normalize("NFC", text)), [*map(fold_case, words)]
    offsets = _iter_offsets(folded[0], text)
    if not any(_match_gaps(text, offset + len(folded[0]), folded[1:]) for offset in offsets):
        return None
    return _restore_punctuation(folded, [text]) is not None


def _remove_rejected(word_ids: np.ndarray, is_rejected: np.ndarray) -> np.ndarray:
    """Remove rejected keywords in place, unless that would leave their set without any."""
    for set_id in np.flatnonzero(is_rejected.any(axis=1)):
        accepted = word_ids[set_id, ~is_rejected[set_id] & (word_ids[set_id, :, 0] >= 0)]
        if len(accepted):
            word_ids[set_id] = -1
            word_ids[set_id, : len(accepted)] = accepted
    return word_ids


def _is_only_in_markup(word: str, texts: list[str]) -> bool:
    """Return whether `word` occurs in `texts`, and only inside markup.

    A word before a backslash counts as markup: it is a fragment before a TeX accent command.
    """
    has_occurrence = False
    for text in texts:
        for offset in _iter_offsets(word, text):
            end = offset + len(word)
            if not (text[offset - 1 : offset].isalnum() or text[end : end + 1].isalnum()):
                if not (text.startswith("\\", end) or _is_in_markup(text, offset)):
                    return False
                has_occurrence = True
    return has_occurrence


def _is_in_markup(text: str, offset: int) -> bool:
    """Return whether `offset` is in a URL or an email address, or follows a backslash."""
    if text[offset - 1 : offset] == "\\":
        return True
    sides = (
        text[max(0, offset - _URL_CONTEXT_LENGTH) : offset][::-1],
        text[offset : offset + _URL_CONTEXT_LENGTH],
    )
    before, after = (_NON_URL_CHARACTER.split(side, 1)[0] for side in sides)
    return bool(_URL_OR_EMAIL.search(before[::-1] + after))


def _iter_offsets(word: str, text: str) -> Iterator[int]:
    offset = -1
    while (offset := text.find(word, offset + 1)) >= 0:
        yield offset


def _restore_punctuation(words: list[str], texts: list[str]) -> str | None:
    """Join `words` as `texts` do, or return None if no occurrence of them is a phrase.

    An occurrence is not a phrase if a comma or the like separates the words, or if it starts in a
    URL or at a thousands group, as in *40 000 hectares*.
    """
    folded, is_separated = [fold_case(word) for word in words], False
    for text in texts:
        for offset in _iter_offsets(folded[0], text):
            gaps = _match_gaps(text, offset + len(folded[0]), folded[1:])
            is_joined = gaps and all(map(_JOINING_GAP.fullmatch, gaps))
            if is_joined and not (
                _THOUSANDS_GROUP.match(text, offset) or _is_in_markup(text, offset)
            ):
                gaps = [re.sub(r"\s+", " ", gap) for gap in gaps]
                return "".join(map(str.__add__, words, [*gaps, ""], strict=True))
            is_separated |= bool(gaps)
    return None if is_separated else " ".join(words)


def _match_gaps(text: str, offset: int, words: list[str]) -> list[str]:
    """Return the separator before each of `words` if they follow `offset`, else an empty list."""
    gaps = []
    for word in words:
        gap = _GAP.match(text, offset)
        if not gap or not text.startswith(word, gap.end()):
            return []
        gaps.append(gap[0])
        offset = gap.end() + len(word)
    return gaps
