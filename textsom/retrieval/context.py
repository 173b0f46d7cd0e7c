"""A corpus together with the search structures derived from it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from textsom.errors import InputError, format_names
from textsom.index.address_table import AddressTable
from textsom.index.bm25 import BM25
from textsom.index.index import Index
from textsom.index.lexicon import Lexicon
from textsom.kernels.string_arrays import StringArray
from textsom.protocols import Corpus, Encoder
from textsom.retrieval.map_expansion import NodeIndex
from textsom.retrieval.results import Hit, HitExplainer, Hits
lazy from textsom.index.fuzzy_matching import FuzzyMatcher
lazy from textsom.index.tfidf import TfIdf
lazy from textsom.preprocessors.documents import extract_content


class SearchContext:
    """Owns the caches that all rankers of one corpus share. Each is built on first use.

    It implements `Corpus`, and is the corpus that expanders receive during a search. `index`
    replaces the corpus's own index, to search its passages.
    """

    def __init__(self, corpus: Corpus, index: Index | None = None) -> None:
        self._corpus = corpus
        self.index, self.analyzer = index or corpus.index, corpus.analyzer
        self.lexicon = Lexicon(self.index)

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> SearchContext:
        """Return `corpus` itself if it is a context, else a new context around it."""
        return corpus if isinstance(corpus, cls) else cls(corpus)

    @property
    def encoder(self) -> Encoder | None:
        return self._corpus.encoder

    @property
    def document_map(self) -> Any:
        return self._corpus.document_map

    @property
    def word_map(self) -> Any:
        return self._corpus.word_map

    @cached_property
    def similarity_addresses(self) -> AddressTable:
        """The tokens that similarity search compares: each document's content and code."""
        segments = self.index.segments
        if not any(len(segment.mask.spans) for segment in segments):
            return self.lexicon.addresses
        return AddressTable(self.index, [s.mask.unmask_code().apply_to(s.stream) for s in segments])

    def extract_content(self, title: str, text: str, keep_code: bool) -> tuple[str, str]:
        """Return a raw `title` and `text` without what the preprocessors remove or mask."""
        chain = getattr(self._corpus, "preprocessors", None)
        if chain is None:
            return title, text
        return extract_content(chain, self.analyzer, title, text, keep_code)

    @cached_property
    def bm25(self) -> BM25:
        """BM25 with the default `k1` and `b`."""
        return BM25(self.lexicon)

    @cached_property
    def tfidf(self) -> TfIdf:
        return TfIdf(self.lexicon)

    @cached_property
    def fuzzy_matcher(self) -> FuzzyMatcher:
        return FuzzyMatcher(self.index)

    @cached_property
    def node_index(self) -> NodeIndex | None:
        """None if the corpus has no document map."""
        if self.document_map is None:
            return None
        tree = self.document_map.tree
        return NodeIndex(self.lexicon, tree.get_shape(tree.depth))

    def restrict_to_live(self, mask: np.ndarray | None) -> np.ndarray:
        """Return the mask of the live documents in `mask`; None selects all of them."""
        return self.index.live if mask is None else self.index.live & mask

    def resolve_ids(self, ids: Iterable[str]) -> list[int]:
        """Return the document number of each id. Raise `InputError` for an unknown id."""
        id_list = [ids] if isinstance(ids, str) else [str(id) for id in ids]
        docs = self.index.find_documents(id_list).tolist() if id_list else []
        if -1 in docs:
            missing = format_names(id for id, doc in zip(id_list, docs, strict=True) if doc < 0)
            raise InputError(f"No document has the id {missing}. Use the ids that a search shows.")
        return docs

    def build_hits(self, docs: np.ndarray, scores: np.ndarray, explainer: HitExplainer) -> Hits:
        """Wrap ranked `docs` and their `scores` as `Hits`."""
        data, starts = self._packed_ids
        hits = [
            Hit(data[starts[doc] : starts[doc + 1]].decode(), score, doc, explainer)
            for doc, score in zip(docs.tolist(), scores.tolist())  # noqa: B905 (strict is slower)
        ]
        return Hits(hits, explainer)

    @cached_property
    def _packed_ids(self) -> tuple[bytes, memoryview]:
        ids = StringArray.concat([segment.ids for segment in self.index.segments])
        return ids.data.tobytes(), ids.starts.data
