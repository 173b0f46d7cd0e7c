"""The analysis chain: tokenizer, normalization, token filters, stemmer and stop words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain, compress, count, repeat
from typing import Any, NamedTuple

import numpy as np

from textsom.errors import LimitError, PluginError
from textsom.kernels.string_arrays import (
    StringArray,
    compute_row_starts,
    sort_distinct,
    sort_unique,
)
from textsom.kernels.threads import resolve_thread_count
from textsom.protocols import Stemmer, Tokenizer, Tokens
from textsom.text import normalization
from textsom.text.bulk_tokenization import tokenize_pretokens
from textsom.text.filters import list_steps
from textsom.text.languages import NO_LANGUAGE
from textsom.text.normalization import fold_case, normalize_word
from textsom.text.pretokenizer import PretokenizedDocuments, RaggedArray
from textsom.text.stemmers import SnowballStemmer
from textsom.text.stream import TextBatch, TokenStream
from textsom.text.tokenizers import StandardTokenizer
from textsom.text.word_batch import WordBatch, find_rows_failing

MAX_WORD_LENGTH = 100_000
MAX_STEMMED_LENGTH = 80
"""Longer words, such as hashes, are indexed without stemming."""
_MAX_CACHED_WORDS = 100_000
_FAST_PATH_MIN_PRETOKENS = 100
_TOKENIZER_BATCH_SIZE = 512
"""Texts per tokenizer call. A batch's word lists are freed before their number reaches the garbage
collector's threshold, so the collector does not traverse them."""

type _RawWord = Any
"""A word as the tokenizer returned it, or a (word, lemma) pair if the tokenizer has lemmas."""


class Word(NamedTuple):
    """The analysis of one word.

    Attributes
    ----------
    word : str
        The normalized surface form, in its original letter case.
    term : str
        The index term.
    extra_terms : tuple of str
        Search-only terms, such as the parts of a compound.
    is_stop_word : bool
    alternatives : tuple of Word
        The word's differing analyses in the collection's other languages.
    """

    word: str
    term: str
    extra_terms: tuple[str, ...]
    is_stop_word: bool
    alternatives: tuple[Word, ...] = ()

    @property
    def all_terms(self) -> list[str]:
        """The word's term in each of the collection's languages."""
        return [self.term, *(word.term for word in self.alternatives)]


class Analyzer:
    """Converts text to index terms.

    Documents and queries both pass through `_analyze_raw_words`, so their terms always agree.

    Parameters
    ----------
    tokenizer : Tokenizer
    stemmer : Stemmer
    stop_words : iterable of str
        In any letter case. Stop words are flagged, not removed.
    filters : sequence of str
        The names of the token filters.
    language : str
        The language code, which the filters depend on.
    languages : sequence of str
        The codes of all of the collection's languages. By default, only `language`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        stemmer: Stemmer,
        stop_words: Iterable[str],
        filters: Sequence[str] = (),
        language: str = NO_LANGUAGE,
        languages: Sequence[str] = (),
    ) -> None:
        self.tokenizer = tokenizer
        self.stemmer = stemmer
        self.stop_words = frozenset(fold_case(normalize_word(word)) for word in stop_words)
        self.filters = filters
        self.language = language
        self.languages = languages or (language,)
        self.analyzers: Sequence[Analyzer] = (self,)
        """The analyzer of each of `languages`."""
        self._steps = list_steps(filters)
        self._joins_hyphens = type(tokenizer) is StandardTokenizer and tokenizer.whole_words
        self._word_cache: dict[_RawWord, Word] = {}
        self._pinned_terms: Mapping[str, Sequence[str]] = {}

    def pin_terms(self, terms: Mapping[str, Sequence[str]]) -> None:
        """Limit `analyze_words` and `analyze_spans` to `terms` for these case-folded words.

        The first of a word's terms replaces any other that the analysis gives.
        """
        if terms or self._pinned_terms:
            self._pinned_terms, self._word_cache = terms, {}

    def select_analyzer(self, text: str) -> Analyzer:
        """Return the analyzer of the one language in which `text` would be indexed."""
        return self

    def join_lines(self, text: str) -> str:
        """Make one word of each word that is hyphenated at a line end, preserving all offsets."""
        return normalization.join_hyphenated_lines(text) if self._joins_hyphens else text

    def analyze_words(self, text: str) -> list[Word]:
        """Return the analysis of every word of `text`, including stop words."""
        return self._lookup_words(self._tokenize([self.join_lines(text)]))

    def analyze_spans(self, text: str) -> list[tuple[int, int, Word]]:
        """Return (start, end, word) for every word of `text`, with character offsets."""
        tokens = self._tokenize([self.join_lines(text)], spans=True)
        spans = _check_output(tokens.spans, 1, self.tokenizer, "lists of spans")[0]
        words = self._lookup_words(tokens)
        _check_output(spans, len(words), self.tokenizer, "spans")
        return [(start, end, word) for (start, end), word in zip(spans, words, strict=True)]

    def find_token_starts(self, text: str) -> list[int]:
        """Return the start offsets of `analyze_spans`, without analyzing the words."""
        tokens = self._tokenize([self.join_lines(text)], spans=True)
        spans = _check_output(tokens.spans, 1, self.tokenizer, "lists of spans")[0]
        return [start for start, _ in spans]

    def create_batch(
        self, texts: Sequence[str], titles: Sequence[str] | None = None, jobs: int | None = None
    ) -> TextBatch:
        """Analyze documents as `create_stream` does, and wrap the result as encoder input."""
        titles = [""] * len(texts) if titles is None else titles
        return TextBatch(self.create_stream(texts, titles, jobs), titles, texts, jobs=jobs)

    def create_stream(
        self, texts: Sequence[str], titles: Sequence[str], jobs: int | None = None
    ) -> TokenStream:
        """Analyze documents in bulk, stemming each distinct word once.

        Parameters
        ----------
        texts, titles : sequence of str
            One body and one title per document.
        jobs : int, optional
            The number of threads; all cores by default. It does not affect any document's terms.

        Returns
        -------
        TokenStream

        Raises
        ------
        LimitError
            If a word is longer than `MAX_WORD_LENGTH`.
        PluginError
            If the tokenizer or the stemmer returns malformed output.
        """
        with ThreadPoolExecutor(1) as executor:
            raw_words, expand = self._tokenize_documents(texts, titles, jobs)
            # `expand` releases the GIL, so it runs concurrently with the stemming below.
            future = executor.submit(expand)
            if resolve_thread_count(jobs) == 1:
                future.result()
            batch = self._analyze_raw_words(raw_words)
            all_terms, owners, indices = batch.collect_terms(include_nested=bool(self.filters))
            terms, term_ids = sort_distinct(all_terms)
            word_terms = term_ids[: len(batch.words)]
            extra_starts, extra_terms = _group_extra_terms(
                np.array(owners, np.int64), term_ids[np.array(indices, np.int64)], word_terms
            )
            field_starts, tokens = future.result()
        return TokenStream(
            tokens=tokens,
            starts=field_starts[::2].copy(),
            title_lengths=np.diff(field_starts)[::2].astype(np.int32),
            words=StringArray.from_words(batch.words),
            word_terms=word_terms,
            word_stops=np.array(batch.stop_flags, bool),
            extra_starts=extra_starts,
            extra_terms=extra_terms,
            terms=terms,
        )

    def count_tokens(self, texts: Sequence[str], jobs: int | None = None) -> np.ndarray:
        """Return the number of tokens that `create_stream` yields per text, without stemming."""
        if not self.tokenizer.context_free:
            return np.diff(self._intern_tokens(texts)[1][0])
        documents = self._pretokenize(texts, [""] * len(texts), jobs)
        _, (word_starts, _) = self._intern_pretokens(documents.pretokens)
        return documents.count_words(np.diff(word_starts), jobs)[1::2]

    def _tokenize_documents(
        self, texts: Sequence[str], titles: Sequence[str], jobs: int | None
    ) -> tuple[list[_RawWord], Callable[[], RaggedArray]]:
        """Return the distinct raw words, and a function that returns each field's word ids."""
        if not self.tokenizer.context_free:
            fields = chain.from_iterable(zip(titles, texts, strict=True))
            raw_words, field_words = self._intern_tokens(fields)
            return raw_words, lambda: field_words
        documents = self._pretokenize(texts, titles, jobs)
        words, pretoken_words = self._intern_pretokens(documents.pretokens)
        raw_words = words.join_lines().split("\n")[:-1] if isinstance(words, StringArray) else words
        expand_jobs = max(1, resolve_thread_count(jobs) - 1)
        return raw_words, lambda: documents.expand(pretoken_words, expand_jobs)

    def _pretokenize(
        self, texts: Sequence[str], titles: Sequence[str], jobs: int | None
    ) -> PretokenizedDocuments:
        titles, texts = StringArray.from_strings(titles), StringArray.from_strings(texts)
        if self._joins_hyphens:
            titles, texts = map(normalization.join_all_hyphenated_lines, (titles, texts))
        separators = getattr(self.tokenizer, "separators", "")
        trailing = getattr(self.tokenizer, "trailing", "")
        return PretokenizedDocuments(titles, texts, separators, trailing, jobs)

    def _intern_tokens(self, texts: Iterable[str]) -> tuple[list[_RawWord], RaggedArray]:
        """Tokenize `texts`; return the distinct raw words and the word ids of each text."""
        word_ids: dict[_RawWord, int] = defaultdict(count().__next__)
        lengths, id_arrays = [np.empty(0, np.int64)], [np.empty(0, np.int32)]
        for tokens in self._tokenize_in_batches(texts):
            starts, ids = _map_to_ids(_get_raw_words(tokens), word_ids)
            lengths.append(np.diff(starts))
            id_arrays.append(ids)
        return list(word_ids), (
            compute_row_starts(np.concatenate(lengths)),
            np.concatenate(id_arrays),
        )

    def _intern_pretokens(
        self, pretokens: StringArray
    ) -> tuple[list[_RawWord] | StringArray, RaggedArray]:
        """Like `_intern_tokens`, with a fast path for `StandardTokenizer`."""
        if type(self.tokenizer) is StandardTokenizer and len(pretokens) >= _FAST_PATH_MIN_PRETOKENS:
            return tokenize_pretokens(self.tokenizer, pretokens)
        return self._intern_tokens(pretokens)

    def _tokenize_in_batches(self, texts: Iterable[str]) -> Iterator[Tokens]:
        for batch in batched(texts, _TOKENIZER_BATCH_SIZE, strict=False):
            yield self._tokenize(list(batch))

    def _tokenize(self, texts: Sequence[str], spans: bool = False) -> Tokens:
        """Call the tokenizer and validate its output."""
        tokenizer = self.tokenizer
        tokens = tokenizer.tokenize(texts, spans=spans)
        _check_output(getattr(tokens, "words", None), len(texts), tokenizer, "word lists")
        if tokens.lemmas is not None:
            _check_output(tokens.lemmas, len(texts), tokenizer, "lemma lists")
            for lemmas, words in zip(tokens.lemmas, tokens.words, strict=True):
                _check_output(lemmas, len(words), tokenizer, "lemmas")
        return tokens

    def _lookup_words(self, tokens: Tokens) -> list[Word]:
        """Return the analyses of the first text of `tokens`, computing those not yet cached."""
        raw_words, cache = _get_raw_words(tokens)[0], self._word_cache
        try:
            return [cache[raw_word] for raw_word in raw_words]
        except KeyError:
            misses = [raw_word for raw_word in dict.fromkeys(raw_words) if raw_word not in cache]
        batch = self._analyze_raw_words(misses)
        extras: list[set[str]] = [set() for _ in misses]
        terms, owners, indices = batch.collect_terms(include_nested=bool(self.filters))
        for row, index in zip(owners, indices, strict=True):
            extras[row].add(terms[index])
        for row, raw_word in enumerate(misses):
            term = batch.terms[row]
            if term not in (pinned := self._pinned_terms.get(fold_case(batch.words[row]), [term])):
                term = pinned[0]
            extra_terms = tuple(sorted(extras[row] - {term}))
            cache[raw_word] = Word(batch.words[row], term, extra_terms, batch.stop_flags[row])
        if len(cache) > _MAX_CACHED_WORDS:
            self._word_cache = {}
        return [cache[raw_word] for raw_word in raw_words]

    def _analyze_raw_words(self, raw_words: Sequence[_RawWord]) -> WordBatch:
        """Pass distinct raw words through the token filters and the stemmer."""
        has_lemmas = bool(raw_words) and isinstance(raw_words[0], tuple)
        words = (word for word, _ in raw_words) if has_lemmas else raw_words
        batch = WordBatch(words, self.language, self.languages)
        _check_word_length(max(batch.words, key=len, default=""))
        normalize_steps, split_steps, respell_steps, finish_steps = self._steps
        batch.apply_steps(normalize_steps)
        batch.flag_stop_words(self.stop_words)
        batch.split_subwords()
        batch.apply_steps(split_steps)
        batch.append_parts(self.stop_words)
        batch.apply_steps(respell_steps)
        are_lemmas = self._stem_forms(batch)
        if has_lemmas:
            lemmas = (fold_case(normalize_word(lemma or word)) for word, lemma in raw_words)
            batch.terms[: len(raw_words)] = lemmas
        if has_lemmas or are_lemmas:
            pairs = zip(batch.stop_flags, batch.terms, strict=False)
            batch.stop_flags = [is_stop or term in self.stop_words for is_stop, term in pairs]
        batch.apply_steps(finish_steps)
        return batch

    def _stem_forms(self, batch: WordBatch) -> bool:
        """Set the terms of `batch` and add the stemmer's extra terms; return if they are lemmas."""
        is_stemmable = list(map(MAX_STEMMED_LENGTH.__ge__, map(len, batch.forms)))
        stemmable = list(compress(batch.forms, is_stemmable))
        is_snowball = type(self.stemmer) is SnowballStemmer  # it is faster than deduplication
        stemmable = stemmable if is_snowball else list(dict.fromkeys(stemmable))
        output = self.stemmer.stem(stemmable)
        terms = _check_output(getattr(output, "terms", None), len(stemmable), self.stemmer, "terms")
        if is_snowball:
            stems = iter(terms)
            batch.terms = [next(stems) if flag else "" for flag in is_stemmable]
        else:
            batch.terms = list(
                map(dict(zip(stemmable, terms, strict=True)).get, batch.forms, repeat(""))
            )
        for row in find_rows_failing(bool, batch.terms):
            batch.terms[row] = batch.forms[row]
        if output.extra is not None:
            lists = _check_output(output.extra, len(terms), self.stemmer, "lists of extra terms")
            extras_by_form = dict(zip(stemmable, lists, strict=True))
            for row, form in enumerate(batch.forms):
                if extras := extras_by_form.get(form):
                    batch.add_extra_terms(row, list(extras))
        return output.are_lemmas


def _get_raw_words(tokens: Tokens) -> Sequence[Sequence[_RawWord]]:
    if tokens.lemmas is None:
        return tokens.words
    return [[*zip(*pair, strict=True)] for pair in zip(tokens.words, tokens.lemmas, strict=True)]


def _group_extra_terms(words: np.ndarray, terms: np.ndarray, word_terms: np.ndarray) -> RaggedArray:
    """Convert (word, term) pairs to each word's sorted distinct terms, less its main term."""
    pairs = sort_unique(((words << 32) | terms)[terms != word_terms[words]])
    starts = compute_row_starts(np.bincount(pairs >> 32, minlength=len(word_terms)))
    return starts, pairs.astype(np.int32)


def _map_to_ids(lists: Sequence[Sequence[Any]], ids: Mapping[Any, int]) -> RaggedArray:
    starts = compute_row_starts(np.fromiter(map(len, lists), np.int64, len(lists)))
    values = map(ids.__getitem__, chain.from_iterable(lists))
    return starts, np.fromiter(values, np.int32, starts[-1])


def _check_word_length(word: str) -> None:
    if len(word) > MAX_WORD_LENGTH:
        raise LimitError(
            f"The word that starts {word[:30]!r} has {len(word):,} characters, and the "
            f"limit is {MAX_WORD_LENGTH:,}. Remove it from the text."
        )


def _check_output(output: Any, expected_count: int, component: object, description: str) -> Any:
    """Return a component's `output` if it has `expected_count` items of the right type.

    `description` names the items in the error message. If it contains "list", the items must not
    be strings; if it is "terms", they must be strings or None. Only the first item is inspected.
    """
    if output is None or len(output) != expected_count:
        actual_count = 0 if output is None else len(output)
        error_detail = f"{actual_count} {description}; expected {expected_count}"
    elif expected_count and "list" in description and isinstance(output[0], str):
        error_detail = f"strings; expected {description}"
    elif expected_count and description == "terms" and not isinstance(output[0], str | None):
        error_detail = f"terms of type {type(output[0]).__name__}; expected strings"
    else:
        return output
    component_type = type(component)
    raise PluginError(
        f"{component_type.__module__}.{component_type.__name__} returned {error_detail}. "
        "Test it with textsom.testing."
    )
