"""Keyword-in-context (KWIC) concordances of a word or phrase."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from textsom.index.index import Index
from textsom.index.lexicon import Lexicon
from textsom.text.analyzer import Analyzer, Word
from textsom.text.normalization import fold_case
from textsom.text.stream import TokenStream
from textsom.text.surface_forms import join_words

_CHUNK_LENGTH = 2_000
_FIRST_BATCH_SIZE = 16
_CHUNK_END = re.compile(r"(?<=[^\s-])[ \t\r\n]")


@dataclass(frozen=True)
class ConcordanceLine:
    """One occurrence in its original spelling, with its left and right context."""

    id: str
    before: str
    match: str
    after: str


@dataclass(frozen=True)
class Concordance:
    occurrences: int
    documents: int
    forms: dict[str, int]
    """The count of each case-folded surface form, in descending order."""
    lines: list[ConcordanceLine]
    """The requested page of occurrences, ordered by document id and then by position."""


def find_matching_documents(index: Index, words: Sequence[Word]) -> np.ndarray:
    """Return the live documents that contain the terms of all `words`, in id order."""
    docs = np.flatnonzero(_match_documents(index, words))
    return docs[np.argsort(index.id_ranks[docs])]


def has_occurrence(index: Index, analyzer: Analyzer, text: str) -> bool:
    """Return whether `build_concordance` finds `text`, reading the documents until one has it."""
    for words in _list_spellings(analyzer, text):
        docs = np.flatnonzero(_match_documents(index, words))
        start, end = 0, _FIRST_BATCH_SIZE
        while start < len(docs):
            for segment, local_docs, _ in index.group_by_segment(docs[start:end]):
                if len(find_occurrences(segment.stream.take(local_docs), words)[0]):
                    return True
            start, end = end, 4 * end
    return False


def _match_documents(index: Index, words: Sequence[Word]) -> np.ndarray:
    lexicon, match_mask = Lexicon(index), np.full(index.size, bool(words))
    for word in set(words):
        match_mask &= lexicon.match_any(lexicon.find_word_terms(word))
    return match_mask


def build_concordance(
    index: Index,
    analyzer: Analyzer,
    text: str,
    *,
    k: int = 20,
    offset: int = 0,
    width: int = 60,
) -> Concordance:
    """Find the occurrences of a word or phrase, in any inflection.

    As in labels, a part of a compound word does not count as an occurrence.

    Parameters
    ----------
    index : Index
    analyzer : Analyzer
        The analyzer that built `index`.
    text : str
        The word or phrase.
    k, offset : int
        The number of lines to return, and the number to skip.
    width : int
        Characters of context on each side.

    Returns
    -------
    Concordance
        Its counts cover all occurrences, not only the returned lines.
    """
    spellings = _list_spellings(analyzer, text)
    docs = np.unique(np.concatenate([find_matching_documents(index, s) for s in spellings]))
    if not len(docs):
        return Concordance(0, 0, {}, [])
    docs = docs[np.argsort(index.id_ranks[docs])]
    stream = index.get_stream(docs)
    matches = [
        np.stack([rows, positions, np.full(len(rows), len(words))], axis=1)
        for words in spellings
        for rows, positions in [find_occurrences(stream, words)]
    ]
    occurrences = np.concatenate(matches)
    occurrences = occurrences[np.argsort(occurrences[:, 1], kind="stable")]
    get_locator = lru_cache(1)(partial(_create_locator, index, analyzer))
    lines = []
    for row, token, length in occurrences[offset : offset + k].tolist():
        position = token - stream.starts[row]
        segment, local_doc = index.locate_document(docs[row])
        in_title = bool(position < stream.title_lengths[row])
        locator = get_locator(int(docs[row]), in_title)
        first = position if in_title else position - stream.title_lengths[row]
        if match_spans := locator.find_spans(first, length):
            lines.append(
                _format_line(
                    segment.ids[local_doc],
                    locator.text,
                    match_spans[0][0],
                    match_spans[-1][1],
                    width,
                )
            )
    document_count = len(np.unique(occurrences[:, 0]))
    return Concordance(len(occurrences), document_count, _count_forms(stream, matches), lines)


class _TokenLocator:
    """Maps token positions to character offsets, analysing only the chunks that contain them."""

    def __init__(self, text: str, analyzer: Analyzer) -> None:
        self.text, self._analyzer = text, analyzer
        self._chunk_starts, self._token_starts = [0], [0]
        self._analyze_spans = lru_cache(1)(analyzer.analyze_spans)

    def find_spans(self, first: int, count: int) -> list[tuple[int, int]]:
        """Return the character spans of `count` tokens from the position `first` on."""
        start, end, skipped_count = 0, len(self.text), 0
        if end > _CHUNK_LENGTH and self._analyzer.tokenizer.context_free:
            while self._token_starts[-1] < first + count and self._chunk_starts[-1] < end:
                self._count_more_chunks()
            low = bisect_right(self._token_starts, first) - 1
            high = min(bisect_left(self._token_starts, first + count), len(self._chunk_starts) - 1)
            start, end = self._chunk_starts[low], self._chunk_starts[high]
            skipped_count = self._token_starts[low]
        spans = self._analyze_spans(self.text[start:end])[first - skipped_count :][:count]
        return [(start + span[0], start + span[1]) for span in spans]

    def _count_more_chunks(self) -> None:
        """Count the tokens of as many chunks again as are counted, with the bulk tokenizer."""
        text, starts, chunks = self.text, self._chunk_starts, []
        for _ in range(len(starts)):
            if starts[-1] < len(text):
                match = _CHUNK_END.search(text, starts[-1] + _CHUNK_LENGTH)
                starts.append(match.start() if match else len(text))
                chunks.append(text[starts[-2] : starts[-1]])
        counts = self._analyzer.count_tokens(chunks, jobs=1)
        self._token_starts += (self._token_starts[-1] + counts.cumsum()).tolist()


def _create_locator(index: Index, analyzer: Analyzer, doc: int, in_title: bool) -> _TokenLocator:
    segment, local_doc = index.locate_document(doc)
    return _TokenLocator((segment.titles if in_title else segment.texts)[local_doc], analyzer)


def _list_spellings(analyzer: Analyzer, text: str) -> list[list[Word]]:
    """Return the words of `text` and, for a phrase, also the one word that hyphens make of it."""
    words = analyzer.analyze_words(text)
    joined = analyzer.analyze_words("-".join(word.word for word in words))
    return [words, joined] if analyzer.filters and len(words) > len(joined) == 1 else [words]


def find_occurrences(stream: TokenStream, words: Sequence[Word]) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and first token of each match. No match spans both title and body."""
    positions = np.flatnonzero(_match_word(stream, words[0], stream.tokens))
    for step, word in enumerate(words[1:], 1):
        positions = positions[positions + step < len(stream.tokens)]
        positions = positions[_match_word(stream, word, stream.tokens[positions + step])]
    rows = stream.starts.searchsorted(positions, "right") - 1
    body_starts = stream.starts[rows] + stream.title_lengths[rows]
    is_within_field = positions + len(words) <= np.where(
        positions < body_starts, body_starts, stream.starts[rows + 1]
    )
    return rows[is_within_field], positions[is_within_field]


def _match_word(stream: TokenStream, word: Word, tokens: np.ndarray) -> np.ndarray:
    """Return which `tokens` have the term and the stop flag of `word` in any language."""
    analyses = word, *word.alternatives
    terms, is_match = stream.word_terms[tokens], np.zeros(len(tokens), bool)
    for analysis, term in zip(analyses, stream.terms.find(word.all_terms), strict=True):
        positions = np.flatnonzero(terms == term)
        is_match[positions] |= stream.word_stops[tokens[positions]] == analysis.is_stop_word
    return is_match


def _count_forms(stream: TokenStream, matches: Sequence[np.ndarray]) -> dict[str, int]:
    """Count surface forms. Each of `matches` has the rows (row, position, length) of one length."""
    forms: Counter[str] = Counter()
    for occurrences in filter(len, matches):
        tokens = stream.tokens[occurrences[:, 1:2] + np.arange(occurrences[0, 2])]
        for word_ids, count in Counter(map(tuple, tokens.tolist())).items():
            forms[fold_case(join_words([stream.words[word_id] for word_id in word_ids]))] += count
    return dict(sorted(forms.items(), key=lambda form: (-form[1], form[0])))


def _format_line(id_: str, text: str, start: int, end: int, width: int) -> ConcordanceLine:
    """Cut `width` characters of context at word boundaries, collapsing white space."""
    low, high = max(0, start - 4 * width), end + 4 * width
    before = " ".join(f"{text[low:start]}|".split())[:-1]
    after = " ".join(f"|{text[end:high]}".split())[1:]
    if low > 0 or len(before) > width:
        before = before[len(before) - min(width, len(before)) :]
        before = "…" + before[before.find(" ", 0, width // 2) + 1 :]
    if high < len(text) or len(after) > width:
        cut = after.rfind(" ", width // 2, width)
        after = after[: cut if cut > 0 else width] + "…"
    return ConcordanceLine(id_, before, " ".join(text[start:end].split()), after)
