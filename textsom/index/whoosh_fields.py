"""The id, title and text fields of the Whoosh view, over live documents renumbered from 0."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from textsom.index.index import Index
from textsom.kernels.string_arrays import StringArray


class IdField:
    """The id field, which has one term per document."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.lengths = np.zeros(index.count, np.int64)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.index.id_ranks[self.index.live_docs])

    @cached_property
    def terms(self) -> StringArray:
        return self.index.get_ids(self.index.live_docs[self._order])

    def get_postings(self, text: str) -> tuple[list[int], list[int]]:
        term = self.terms.find([text])[0]
        return ([], []) if term < 0 else ([int(self._order[term])], [1])


class WordField:
    """The title field if `titles_only`, else the text field, which includes the title."""

    def __init__(self, index: Index, titles_only: bool) -> None:
        self.index = index
        self.titles_only = titles_only

    @cached_property
    def _lengths(self) -> np.ndarray:
        streams = [segment.stream for segment in self.index.segments]
        parts = [s.title_lengths if self.titles_only else np.diff(s.starts) for s in streams]
        return np.concatenate(parts)

    @cached_property
    def lengths(self) -> np.ndarray:
        return self._lengths[self.index.live_docs]

    @cached_property
    def terms(self) -> StringArray:
        """The sorted terms that occur in this field of a live document."""
        is_live = self.index.document_frequencies > 0
        if self.titles_only:
            is_live[:] = False
            for segment, term_ids in zip(self.index.segments, self.index.to_global, strict=True):
                starts, docs, _ = segment.title_postings
                live_before = np.concatenate([[0], np.cumsum(segment.live[docs])])
                is_live[term_ids] |= np.diff(live_before[starts]) > 0
        return self.index.terms.take(np.flatnonzero(is_live))

    def get_postings(self, text: str) -> tuple[list[int], list[int]]:
        """Return the documents that contain the term `text`, and its frequency in each."""
        docs, counts = [], []
        for segment, offset in zip(self.index.segments, self.index.offsets, strict=False):
            term = segment.stream.terms.find([text])[0]
            if term >= 0:
                postings = segment.title_postings if self.titles_only else segment.postings
                span = slice(*postings.starts[term : term + 2])
                live = segment.live[postings.docs[span]]
                docs += self.index.live_docs.searchsorted(
                    offset + postings.docs[span][live]
                ).tolist()
                counts += postings.counts[span][live].tolist()
        return docs, counts

    def build_position_reader(self, text: str) -> Callable[[int], list[int]]:
        """Return a function from a document to the term's positions. Extra terms have none."""
        terms = {id(s): s.stream.terms.find([text])[0] for s in self.index.segments}

        def read_positions(docnum: int) -> list[int]:
            segment, doc = self.index.locate_document(self.index.live_docs[docnum])
            start = segment.stream.starts[doc]
            words = segment.stream.tokens[start : start + self.lengths[docnum]]
            return np.flatnonzero(segment.stream.word_terms[words] == terms[id(segment)]).tolist()

        return read_positions
