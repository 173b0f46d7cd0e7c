"""The term dictionary of an index: term ids, idf, postings and surface forms."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from textsom.index.address_table import AddressTable, get_segment_postings
from textsom.index.index import Index
from textsom.index.top_k import pack_sort_key, replace_heap_min
from textsom.kernels.compilation import kernel
from textsom.text.analyzer import Word
from textsom.text.tfidf import compute_idf
lazy from textsom.text.surface_forms import lookup_surface_forms

_MAX_CACHED_TERMS = 100_000
_SURFACE_FORM_SAMPLE_SIZE = 5


class _TermIdCache(dict[str, int]):
    """A bounded cache of term ids. As a dict subclass, it runs no Python code on a hit."""

    def __init__(self, index: Index) -> None:
        self._index = index

    def __missing__(self, term: str) -> int:
        terms = self._index.terms
        position = bisect_left(terms, term)
        is_live = (
            position < len(terms)
            and terms[position] == term
            and self._index.document_frequencies[position] > 0
        )
        if len(self) > _MAX_CACHED_TERMS:
            self.clear()
        term_id = self[term] = position if is_live else -1
        return term_id


class Lexicon:
    """Term lookup and statistics over the live documents of `index`.

    A term id is a position in `index.terms`.
    """

    def __init__(self, index: Index) -> None:
        self.index = index
        self.get_term_id: Callable[[str], int] = _TermIdCache(index).__getitem__
        """Return the id of a term, or -1 if no live document contains it."""

    @cached_property
    def addresses(self) -> AddressTable:
        """Built on first use, because that takes time linear in the size of the vocabulary."""
        # Racing threads must get one table: a discarded one frees the arrays that it addresses.
        table: AddressTable = vars(self).setdefault("addresses", AddressTable(self.index))
        return table

    def to_term_ids(self, weights: Mapping[str, float]) -> dict[int, float]:
        """Key `weights` by term id, dropping unknown terms and weights of 0."""
        pairs = ((self.get_term_id(term), float(weight)) for term, weight in weights.items())
        return {term_id: weight for term_id, weight in pairs if term_id >= 0 and weight > 0}

    def to_term_strings(self, weights: Mapping[int, float]) -> dict[str, float]:
        """Key `weights` by term string instead of term id."""
        return {self.index.terms[term_id]: weight for term_id, weight in weights.items()}

    def find_prefix_terms(self, prefix: str) -> np.ndarray:
        """Return the ids of the live terms that start with `prefix`, in ascending order."""
        low = bisect_left(self.index.terms, prefix)
        high = bisect_left(self.index.terms, prefix + "\U0010ffff", low)
        return low + np.flatnonzero(self.index.document_frequencies[low:high])

    @cached_property
    def idf(self) -> np.ndarray:
        """BM25's inverse document frequency, ln(1 + (N - df + 0.5) / (df + 0.5))."""
        return compute_idf(self.index.document_frequencies, self.index.count, smoothing=0.5)

    @cached_property
    def burstiness(self) -> np.ndarray:
        """Each term's expected document frequency under a Poisson model, over the observed one.

        Both are smoothed by adding 1. Topical terms repeat within a document and score above 1.
        """
        count = max(self.index.count, 1)
        expected = -count * np.expm1(self.index.occurrences / -count)
        return ((expected + 1) / (self.index.document_frequencies + 1)).astype(np.float32)

    def find_word_terms(self, word: Word) -> set[int]:
        """Return the ids of the indexed terms of `word`, in all of the collection's languages."""
        return set(map(self.get_term_id, word.all_terms)) - {-1}

    def is_content_term(self, term: str) -> bool:
        """Return whether `term` is the term of some indexed word that is not a stop word."""
        term_id = self.get_term_id(term)
        return term_id >= 0 and any(
            not segment.stream.word_stops[segment.stream.word_terms == to_local[term_id]].all()
            for segment, to_local in zip(self.index.segments, self.index.to_local, strict=True)
        )

    @property
    def stop_terms(self) -> np.ndarray:
        """The ids of the terms that only stop words map to."""
        stops, others = [], []
        for segment, to_global in zip(self.index.segments, self.index.to_global, strict=True):
            terms = to_global[segment.stream.word_terms]
            stops.append(terms[segment.stream.word_stops])
            others.append(terms[~segment.stream.word_stops])
        return np.setdiff1d(np.concatenate(stops), np.concatenate(others))

    def get_postings(self, term: int, titles_only: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the live documents that contain `term`, ascending, and its frequency in each."""
        index, docs, counts = self.index, [np.empty(0, np.int64)], [np.empty(0, np.uint16)]
        for segment, offset, to_local in zip(
            index.segments, index.offsets, index.to_local, strict=False
        ):
            if (local_term := to_local[term]) >= 0:
                postings = segment.title_postings if titles_only else segment.postings
                span = slice(postings.starts[local_term], postings.starts[local_term + 1])
                docs.append(postings.docs[span] + offset)
                counts.append(postings.counts[span])
        all_docs = np.concatenate(docs)
        live = index.live[all_docs]
        return all_docs[live], np.concatenate(counts)[live]

    def match_any(self, terms: Iterable[int], titles_only: bool = False) -> np.ndarray:
        """Return a mask of the live documents that contain any of `terms`."""
        mask = np.zeros(self.index.size, bool)
        for term in terms:
            mask[self.get_postings(term, titles_only)[0]] = True
        return mask

    def get_term_frequencies(self, terms: np.ndarray, docs: np.ndarray) -> np.ndarray:
        """Return the frequency of each of `terms` (columns) in each of the int64 `docs` (rows)."""
        counts = np.empty((len(docs), len(terms)), np.float32)
        _search_term_frequencies(self.addresses.table, self.index.offsets, terms, docs, counts)
        return counts

    def find_surface_forms(self, terms: Sequence[int], docs: Sequence[int] = ()) -> list[str]:
        """Return each term's most common surface form in `docs`, else in a few other documents."""
        index = self.index
        names = [index.terms[term] for term in terms]
        forms = self._lookup_forms(names, docs)
        if missing := [term for term, name in zip(terms, names, strict=True) if name not in forms]:
            sample = np.empty((len(missing), _SURFACE_FORM_SAMPLE_SIZE), np.int64)
            arrays = self.addresses.table, index.offsets, index.id_ranks, index.live
            _find_sample_documents(*arrays, np.array(missing, np.int64), sample)
            missing_names = [name for name in names if name not in forms]
            forms |= self._lookup_forms(missing_names, sorted({*sample.ravel().tolist()} - {-1}))
        return [forms.get(name, name) for name in names]

    def _lookup_forms(self, terms: list[str], docs: Sequence[int]) -> dict[str, str]:
        if not (terms and docs):
            return {}
        stream = self.index.get_stream(docs)
        word_ids, counts = np.unique(stream.tokens, return_counts=True)
        return lookup_surface_forms(terms, [(stream, word_ids, counts)])


@kernel
def _search_term_frequencies(
    table: np.ndarray, offsets: np.ndarray, terms: np.ndarray, docs: np.ndarray, out: np.ndarray
) -> None:
    for column in range(len(terms)):
        for segment in range(len(table)):
            postings, counts = get_segment_postings(table, segment, terms[column])
            for row in range(len(docs)):
                if offsets[segment] <= docs[row] < offsets[segment + 1]:
                    out[row, column] = search_postings(
                        postings, counts, docs[row] - offsets[segment]
                    )


@kernel
def search_postings(docs: np.ndarray, counts: np.ndarray, doc: int) -> np.uint16:
    """Return the count of `doc` in a term's postings, or 0, by branchless binary search."""
    low, size = 0, len(docs)
    while size > 1:
        half = size >> 1
        low += half * (docs[np.uint64(low + half)] <= doc)
        size -= half
    return counts[low] if size and docs[low] == doc else np.uint16(0)


@kernel
def _find_sample_documents(
    table: np.ndarray,
    offsets: np.ndarray,
    id_ranks: np.ndarray,
    live: np.ndarray,
    terms: np.ndarray,
    sample: np.ndarray,
) -> None:
    """Fill each row of `sample` with its term's live documents of lowest id, padded with -1."""
    keys = np.empty(sample.shape[1], np.int64)
    for row in range(len(terms)):
        for slot in range(len(keys)):
            keys[slot], sample[row, slot] = 0, -1
        for segment in range(len(table)):
            for local_doc in get_segment_postings(table, segment, terms[row])[0]:
                doc = offsets[segment] + local_doc
                key = pack_sort_key(1.0, id_ranks[doc])
                if key > keys[0] and live[doc]:
                    replace_heap_min(keys, sample[row], len(keys), key, doc)
