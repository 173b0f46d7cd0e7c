"""Masks the passages that a corpus repeats around its content: templates, forms and footers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from textsom.kernels.string_arrays import StringArray
from textsom.preprocessors.boilerplate_learning import (
    PARAMETERS,
    learn_boilerplate,
    list_field_values,
    list_units,
)
from textsom.preprocessors.formulas import list_phrases
from textsom.preprocessors.shingles import HashedWords, match_hashes
from textsom.protocols import MaskedSpan, TextEdit

_PILOT_BYTES = 600_000
_BLOCK_BYTES = 1 << 22
"""Texts are scanned in blocks of about this size, which bounds the memory for word arrays."""
_LEADING_MARKS = re.compile(r"^(?:[^\w\n]|_){1,12}\Z", re.MULTILINE)
_TRAILING_MARKS = re.compile(r"[.,:;!?)\]_*]{0,12}")


class BoilerplatePreprocessor:
    """Learns repeated lines and word sequences from a sample, and masks them in every text.

    The fitted state consists of hashes, not of text.

    Parameters
    ----------
    min_documents : int, default 5
        The number of distinct sample texts that must share a passage.
    """

    rewrites = False

    def __init__(self, min_documents: int = PARAMETERS.min_documents) -> None:
        if min_documents < 2:
            raise ValueError(f"min_documents={min_documents} must be at least 2")
        self.min_documents = min_documents
        self.hashes: dict[str, np.ndarray] = {}

    def fit(self, sample: Sequence[str]) -> None:
        texts = StringArray.from_strings(sample)
        self.hashes = {}
        # A pilot run on a part of a large sample, with a low threshold, rejects clean text cheaply.
        if len(texts.data) > 2 * _PILOT_BYTES:
            pilot = texts[: int(texts.starts.searchsorted(_PILOT_BYTES))]
            if not learn_boilerplate(HashedWords(pilot), min(3, self.min_documents)):
                return
        self.hashes = learn_boilerplate(HashedWords(texts), self.min_documents)

    def transform(self, texts: Sequence[str]) -> dict[int, TextEdit]:
        if not self.hashes:
            return {}
        packed, spans = StringArray.from_strings(texts), dict[int, list[MaskedSpan]]()
        cuts = packed.starts.searchsorted(np.arange(0, len(packed.data), _BLOCK_BYTES))
        for start, stop in pairwise(sorted({*cuts.tolist(), len(packed)})):
            for row, span in self._find_spans(HashedWords(packed[start:stop])):
                spans.setdefault(start + row, []).append(span)
        return {
            row: TextEdit(spans=_include_marks(row_spans, packed[row]))
            for row, row_spans in spans.items()
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return self.hashes

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.hashes = dict(arrays)

    def _find_spans(self, words: HashedWords) -> Iterator[tuple[int, MaskedSpan]]:
        is_repeated = match_hashes(words.hashes, self.hashes["words"])
        is_common = np.zeros(len(words), bool)
        for name, units in list_units(words).items():
            matches = units.select(match_hashes(units.hashes, self.hashes[name]))
            is_repeated |= words.cover(matches.starts, matches.ends)
            matches = matches.select(match_hashes(matches.hashes, self.hashes["common"]))
            is_common |= words.cover(matches.starts, matches.ends)
        if len(formula_hashes := self.hashes["formulas"]):
            phrases = list_phrases(words)
            phrases = phrases.select(match_hashes(phrases.hashes, formula_hashes))
            is_repeated |= words.cover(phrases.starts, phrases.ends)
        values = list_field_values(words)
        values = values.select(values.lengths <= PARAMETERS.max_value_words)
        values = values.select(match_hashes(values.hashes, self.hashes["fields"]))
        is_repeated |= words.cover(values.starts, values.ends)
        for kind, is_masked in (("repeated", is_repeated), ("boilerplate", is_common)):
            for row, start, end in _convert_to_characters(words, is_masked):
                yield row, MaskedSpan(start, end, kind)


def _include_marks(spans: list[MaskedSpan], text: str) -> list[MaskedSpan]:
    """Extend `spans` over a line's leading marks, such as bullets, and over closing punctuation."""
    extended = []
    for start, end, kind in spans:
        leading = _LEADING_MARKS.search(text, max(start - 12, 0), start)
        trailing = _TRAILING_MARKS.match(text, end)
        extended.append(
            MaskedSpan(
                leading.start() if leading else start, trailing.end() if trailing else end, kind
            )
        )
    return extended


def _convert_to_characters(words: HashedWords, is_masked: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Yield the text, and the character offsets in it, of each run of masked words."""
    starts, ends = words.find_runs(is_masked)
    rows, texts = words.documents[starts], words.texts
    offsets = np.array([texts.starts[rows], words.byte_starts[starts], words.byte_ends[ends - 1]])
    offsets -= np.flatnonzero((texts.data & 0xC0) == 0x80).searchsorted(
        offsets
    )  # UTF-8 trail bytes
    return zip(rows.tolist(), *(offsets[1:] - offsets[0]).tolist(), strict=True)
