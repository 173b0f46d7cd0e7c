"""A searchable text field of a dataset: a collection's documents, or one open question."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from textsom.analysis.keyness import TermCounter
from textsom.index.index import Index
from textsom.protocols import MaskedSpan
lazy from textsom.retrieval.synonyms import Synonyms


@dataclass(eq=False)
class TextField:
    """An indexed text field, and the mapping between dataset rows and index documents.

    Attributes
    ----------
    corpus : Snapshot
        The index, analyzer and maps that a `Searcher` reads.
    documents : ndarray of shape (row_count,)
        Each row's document number in the index, or -1.
    columns : tuple of str
        The source columns of the text.
    match_documents : callable
        Takes the arguments of `match_rows`, and returns a mask over documents.
    count_duplicates : bool
        Whether identical texts each have full weight in keyword counts, as the answers of two
        respondents do. Otherwise they share the weight of one text.
    """

    corpus: Any
    documents: np.ndarray
    columns: tuple[str, ...]
    match_documents: Callable[[str, bool, Any], np.ndarray]
    count_duplicates: bool = False

    @property
    def index(self) -> Index:
        return self.corpus.index

    @cached_property
    def rows(self) -> np.ndarray:
        """Each document's row index, or -1."""
        rows = np.full(self.index.size, -1, np.int64)
        indexed_rows = np.flatnonzero(self.documents >= 0)
        rows[self.documents[indexed_rows]] = indexed_rows
        return rows

    @cached_property
    def has_terms(self) -> np.ndarray:
        """Whether each row has at least one term that is not a stop word."""
        return np.append(self.index.lengths > 0, False)[self.documents]

    def build_term_counter(self, weights: np.ndarray) -> TermCounter:
        """Build a term counter for per-row `weights`. `Dataset.get_term_counter` caches it."""
        documents = np.where(self.has_terms, self.documents, -1)
        return TermCounter(self.index, documents, weights, self.count_duplicates)

    def match_rows(
        self, query: str, syntax: bool = False, synonyms: Synonyms | None = None
    ) -> np.ndarray:
        """Return a mask of the rows that match `query`. A Boolean query ignores `synonyms`."""
        return np.append(self.match_documents(query, syntax, synonyms), False)[self.documents]

    def read_masked_spans(self, row: int) -> list[MaskedSpan]:
        """Return the spans of the text of `row` that are not content."""
        if self.documents[row] < 0:
            return []
        segment, document = self.index.locate_document(self.documents[row])
        return segment.mask.get_spans(document, len(segment.titles[document]))

    def read_row(self, row: int) -> tuple[str, str]:
        """Return the title and text of `row`; both are empty if it has no document."""
        if self.documents[row] < 0:
            return "", ""
        segment, document = self.index.locate_document(self.documents[row])
        return segment.titles[document], segment.texts[document]
