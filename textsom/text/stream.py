"""The token stream: the words of a set of documents as integer ids, with their vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
lazy from scipy import sparse

from textsom.kernels.compilation import kernel
from textsom.kernels.packed_arrays import PackedArray
from textsom.kernels.string_arrays import (
    StringArray,
    compute_row_starts,
    concatenate_starts,
    gather_rows,
    merge_sorted,
)
from textsom.storage import schema
from textsom.storage.schema import Key


@dataclass(frozen=True)
class TokenStream:
    """Analyzed documents. Document d is ``tokens[starts[d]:starts[d + 1]]``, title first.

    Word ids and term ids are local to a stream. Terms are sorted, so their relative order is the
    same in all streams. The order of words is arbitrary, and no result may depend on it.

    Attributes
    ----------
    tokens : ndarray of shape (token_count,)
        The word id of each token.
    starts : ndarray of shape (document_count + 1,)
        Document offsets into `tokens`.
    title_lengths : ndarray of shape (document_count,)
        The number of title tokens in each document.
    words : StringArray
        Surface forms, in their original letter case.
    word_terms : ndarray of shape (word_count,)
        The term id of each word.
    word_stops : ndarray of shape (word_count,), dtype bool
        Whether each word is a stop word. *Mining* is not, although its term is *mine*.
    extra_starts, extra_terms : ndarray
        A ragged array of each word's search-only term ids, such as the parts of a compound.
    terms : StringArray
        The distinct terms, sorted.
    languages : ndarray of shape (document_count,) or None
        Each document's index into the collection's languages; None if there is only one.
    """

    tokens: Annotated[np.ndarray, Key("tokens")]
    starts: Annotated[np.ndarray, Key("starts")]
    title_lengths: Annotated[np.ndarray, Key("title_lengths")]
    words: Annotated[StringArray, Key("words")]
    word_terms: Annotated[np.ndarray, Key("word_terms")]
    word_stops: Annotated[np.ndarray, Key("word_stops")]
    extra_starts: Annotated[np.ndarray, Key("extra_starts")]
    extra_terms: Annotated[np.ndarray, Key("extra_terms")]
    terms: Annotated[StringArray, Key("terms")]
    languages: Annotated[np.ndarray | None, Key("languages")] = None

    def __len__(self) -> int:
        return len(self.title_lengths)

    @property
    def stored_tokens(self) -> np.ndarray | PackedArray:
        """The tokens without decoding them, which the first access to `tokens` does."""
        return vars(self)["tokens"]

    def decode_documents(self, documents: np.ndarray) -> np.ndarray:
        """Return an array that equals `tokens` at least in the ranges of `documents`."""
        tokens = self.stored_tokens
        if isinstance(tokens, PackedArray):
            return tokens.decode_ranges(self.starts[documents], self.starts[documents + 1])
        return tokens

    def take(self, documents: Sequence[int] | np.ndarray) -> TokenStream:
        """Return a stream of the given `documents` that shares this stream's vocabulary."""
        rows = np.asarray(documents, np.intp)
        starts, tokens = gather_rows(self.starts, self.decode_documents(rows), rows)
        return replace(
            self,
            tokens=tokens,
            starts=starts,
            title_lengths=self.title_lengths[rows],
            languages=None if self.languages is None else self.languages[rows],
        )

    def count_words(self) -> np.ndarray:
        """Return the number of occurrences of each word."""
        counts = np.zeros(len(self.words), np.int64)
        _count_words(self.tokens, counts)
        return counts

    def mask_stop_words(self) -> np.ndarray:
        """Return the term id of each word, or -1 for a stop word."""
        return np.where(self.word_stops, np.int32(-1), self.word_terms)

    def count_terms(self) -> sparse.csr_array:
        """Build the document-term count matrix, excluding stop words and extra terms.

        Returns
        -------
        csr_array of shape (document_count, term_count), dtype float32
            A row's entries are in order of first occurrence, not sorted, so that a sum over a row
            is bit-identical in any batch.
        """
        token_count = len(self.tokens)
        starts = np.empty(len(self) + 1, np.int32 if token_count < 2**31 else np.int64)
        terms, counts = np.empty(token_count, np.int32), np.empty(token_count, np.float32)
        slots = np.full(len(self.terms), -1, np.int64)
        _count_document_terms(
            self.starts, self.tokens, self.mask_stop_words(), slots, starts, terms, counts
        )
        entries = (counts[: starts[-1]], terms[: starts[-1]], starts)
        return sparse.csr_array(entries, shape=(len(self), len(self.terms)))

    def hash_documents(self) -> np.ndarray:
        """Hash each document's term sequence, ignoring letter case and punctuation."""
        keys = np.empty(len(self), np.uint64)
        _hash_documents(
            self.starts, self.tokens, self.terms.compute_hashes()[self.word_terms], keys
        )
        return keys

    def compact(self) -> TokenStream:
        """Return the same documents with unused words and terms removed from the vocabulary."""
        words = np.flatnonzero(self.count_words())
        extra_starts, extra_terms = gather_rows(self.extra_starts, self.extra_terms, words)
        is_used = np.zeros(len(self.terms), bool)
        is_used[self.word_terms[words]] = is_used[extra_terms] = True
        new_term_ids = (np.cumsum(is_used) - 1).astype(np.int32)
        new_word_ids = np.empty(len(self.words), np.int32)
        new_word_ids[words] = np.arange(len(words))
        return replace(
            self,
            tokens=new_word_ids[self.tokens],
            words=self.words.take(words),
            word_terms=new_term_ids[self.word_terms[words]],
            word_stops=self.word_stops[words],
            extra_starts=extra_starts,
            extra_terms=new_term_ids[extra_terms],
            terms=self.terms.take(np.flatnonzero(is_used)),
        )

    @classmethod
    def concat(cls, streams: Sequence[TokenStream]) -> TokenStream:
        """Concatenate the documents of `streams` and merge their vocabularies."""
        if len(streams) == 1:
            return streams[0]
        terms, term_id_maps = merge_sorted([stream.terms for stream in streams])
        stream_maps = list(zip(streams, term_id_maps, strict=True))
        words = StringArray.concat([stream.words for stream in streams])
        word_terms = np.concatenate([id_map[stream.word_terms] for stream, id_map in stream_maps])
        word_stops = np.concatenate([stream.word_stops for stream in streams])
        extra_starts = concatenate_starts(stream.extra_starts for stream in streams)
        extra_terms = np.concatenate([id_map[stream.extra_terms] for stream, id_map in stream_maps])
        # A word is a surface form with its analysis, which may depend on context or on language.
        extra_sums = np.diff(compute_row_starts(extra_terms + 1)[extra_starts])
        analyses = (extra_sums << 32) + 2 * word_terms.astype(np.int64) + word_stops
        _, unique_words, new_word_ids = np.unique(
            words.compute_hashes() + analyses.astype(np.uint64),
            return_index=True,
            return_inverse=True,
        )
        word_id_maps = np.split(
            new_word_ids.astype(np.int32), np.cumsum([len(s.words) for s in streams])
        )
        extra_starts, extra_terms = gather_rows(extra_starts, extra_terms, unique_words)
        languages = [stream.languages for stream in streams if stream.languages is not None]
        return cls(
            tokens=np.concatenate([word_id_maps[i][s.tokens] for i, s in enumerate(streams)]),
            starts=concatenate_starts(stream.starts for stream in streams),
            title_lengths=np.concatenate([stream.title_lengths for stream in streams]),
            words=words.take(unique_words),
            word_terms=word_terms[unique_words],
            word_stops=word_stops[unique_words],
            extra_starts=extra_starts,
            extra_terms=extra_terms,
            terms=terms,
            languages=np.concatenate(languages) if languages else None,
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return schema.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TokenStream:
        is_packed = isinstance(arrays["tokens"], PackedArray)
        return schema.from_arrays(_PackedTokenStream if is_packed else cls, arrays)


class _PackedTokenStream(TokenStream):
    """A stored stream, whose tokens are decoded on first use."""

    @property
    def tokens(self) -> np.ndarray:
        return np.asarray(self.stored_tokens)

    @tokens.setter
    def tokens(self, tokens: np.ndarray) -> None:
        vars(self)["tokens"] = tokens


@dataclass(frozen=True)
class TextBatch:
    """The input of an encoder: documents both as text and as a token stream.

    Attributes
    ----------
    stream : TokenStream
    titles, bodies : sequence of str
    vectors : ndarray of shape (document_count, dimensions) or None
        Precomputed vectors, if the collection is built from them.
    jobs : int or None
        The number of threads that the encoder may use.
    """

    stream: TokenStream
    titles: Sequence[str]
    bodies: Sequence[str]
    vectors: np.ndarray | None = None
    jobs: int | None = None

    def __len__(self) -> int:
        return len(self.stream)

    @cached_property
    def texts(self) -> list[str]:
        """Each document's title and body, joined by a blank line."""
        pairs = zip(self.titles, self.bodies, strict=True)
        return [f"{title}\n\n{body}" if title else body for title, body in pairs]

    @cached_property
    def counts(self) -> sparse.csr_array:
        """The document-term matrix. Its columns are `stream.terms`, which vary between batches."""
        return self.stream.count_terms()


@kernel
def _count_document_terms(
    starts: np.ndarray,
    tokens: np.ndarray,
    word_terms: np.ndarray,
    slots: np.ndarray,
    row_starts: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
) -> None:
    row_starts[0] = end = 0
    for document in range(len(starts) - 1):
        row_start = end
        for position in range(starts[document], starts[document + 1]):
            term = word_terms[tokens[position]]
            if term < 0:
                continue
            if slots[term] >= row_start:
                counts[slots[term]] += 1
            else:
                slots[term], terms[end], counts[end] = end, term, 1
                end += 1
        row_starts[document + 1] = end


@kernel
def _count_words(tokens: np.ndarray, counts: np.ndarray) -> None:
    for word in tokens:
        counts[np.uint32(word)] += 1


@kernel
def _hash_documents(
    starts: np.ndarray, tokens: np.ndarray, word_hashes: np.ndarray, out: np.ndarray
) -> None:
    for document in range(len(out)):
        state = np.uint64(0)
        for position in range(starts[document], starts[document + 1]):
            state += word_hashes[np.uint32(tokens[np.uint64(position)])]
            state = (state ^ (state >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        out[document] = state
