"""Protocols of the component kinds, and the dataclasses that are passed between components.

A component is a class whose constructor takes its settings as keywords and only stores them.
textsom reconstructs it from its name, its settings and, if it is fitted, its arrays. A constructor
with a `language` parameter receives the collection's language code.

The `Supports*` protocols declare optional capabilities. A component has a capability if it has
the member; it need not inherit from any protocol.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
lazy import polars as pl

if TYPE_CHECKING:
    from scipy import sparse  # a dataclass field's annotation would resolve a lazy import

    from textsom.index.index import Index
    from textsom.sources.column_metadata import CodedTable
    from textsom.text.analyzer import Analyzer
    from textsom.text.stream import TextBatch


class Source(Protocol):
    """A reader of rows from a file or directory.

    Optional capabilities: `SupportsEncoding` and `SupportsCodedRead`.
    """

    def accepts(self, location: Path) -> bool:
        """Test whether this source reads `location` when the user specifies no source.

        Parameters
        ----------
        location : Path
            A file or directory.

        Returns
        -------
        bool
            True to read it. Plugins are asked before the built-in sources.
        """

    def read(self, location: Path) -> Iterator[pl.DataFrame]:
        """Read all rows at `location`.

        Parameters
        ----------
        location : Path
            A file or directory.

        Yields
        ------
        polars.DataFrame
            Batches of rows, each small enough to fit in memory.
        """


@runtime_checkable
class SupportsEncoding(Protocol):
    """A `Source` that decodes text files.

    Attributes
    ----------
    encoding : str or None
        Name of the character encoding. If it is None after construction, textsom assigns the
        value of `--encoding` to it.
    """

    encoding: str | None


@runtime_checkable
class SupportsCodedRead(Protocol):
    """A `Source` whose format stores column metadata, such as SPSS value labels."""

    def read_coded(self, location: Path) -> CodedTable:
        """Read a whole file without replacing codes by labels. Surveys prefer this to `read`.

        Parameters
        ----------
        location : Path
            A file that the source accepts.

        Returns
        -------
        CodedTable
            The same rows as `read` yields, and the metadata of their columns.
        """


MASK_KINDS = ("repeated", "code", "quote", "boilerplate", "excluded")
"""The kinds of masked spans. Where spans overlap, the later kind applies. Stored by index."""


class MaskedSpan(NamedTuple):
    """A part of a text that stays searchable, but is not the document's content.

    Attributes
    ----------
    start, end : int
        Character offsets.
    kind : str, default "boilerplate"
        "boilerplate", "quote", "repeated" (learned from the corpus), or "code", which `similar`
        still compares. These are unmasked if a document has no other content; "excluded" is not.
    """

    start: int
    end: int
    kind: str = "boilerplate"


@dataclass(frozen=True)
class TextEdit:
    """The output of a `Preprocessor` for one text.

    Attributes
    ----------
    text : str, optional
        The text to index instead, such as the text without markup. The stored text is unchanged.
    spans : sequence of MaskedSpan
        The spans to mask, in `text` if it is given. They may overlap.
    """

    text: str | None = None
    spans: Sequence[MaskedSpan] = ()


class Preprocessor(Protocol):
    """A stage before the tokenizer that rewrites texts or masks parts of them.

    It must be thread-safe once fitted. Optional capabilities: `SupportsTriggers` and
    `SupportsTitleMasking`.
    """

    def fit(self, sample: Sequence[str]) -> None:
        """Learn from the corpus.

        Parameters
        ----------
        sample : sequence of str
            Up to 20,000 distinct texts, in an order that depends only on their content. The middle
            of a text of over 6,000 characters is omitted.
        """

    def transform(self, texts: Sequence[str]) -> Mapping[int, TextEdit]:
        """Edit texts. A text's edit must not depend on the rest of the batch.

        Parameters
        ----------
        texts : sequence of str
            The texts, as the preceding preprocessors rewrote them.

        Returns
        -------
        mapping of int to TextEdit
            By index in `texts`. An unchanged text needs no entry.
        """

    def arrays(self) -> Mapping[str, np.ndarray]:
        """Export the fitted state for storage.

        Returns
        -------
        mapping of str to ndarray
            Numeric arrays that hold everything that `fit` learned.
        """

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Load a fitted state, instead of calling `fit`.

        Parameters
        ----------
        arrays : mapping of str to ndarray
            The result of an earlier call to `arrays`.
        """


class SupportsTriggers(Protocol):
    """A `Preprocessor` that lets textsom skip work. Either attribute may be omitted.

    Attributes
    ----------
    triggers : sequence of str
        Only texts that contain one of these strings are passed to `transform`; one compiled scan
        finds them. A string that starts with a line break also matches at the start of a text.
    rewrites : bool
        False if `transform` only masks. In its input, line breaks then overwrite the spans that
        earlier preprocessors masked, except code.
    """

    triggers: Sequence[str]
    rewrites: bool


class SupportsTitleMasking(Protocol):
    """A `Preprocessor` that also masks parts of titles, which are never rewritten."""

    def transform_titles(self, titles: Sequence[str]) -> Mapping[int, TextEdit]:
        """Mask parts of titles.

        Parameters
        ----------
        titles : sequence of str
            The titles, which may be empty.

        Returns
        -------
        mapping of int to TextEdit
            By index in `titles`, with `spans` only.
        """


@dataclass(frozen=True)
class Tokens:
    """The output of a `Tokenizer`. Each field has one list per text, with one entry per word.

    Attributes
    ----------
    words : sequence of sequence of str
        The surface forms, exactly as they occur in the text.
    lemmas : sequence of sequence of str, optional
        Lemmas determined in context. If present, they are the terms, instead of stems.
    spans : sequence of sequence of (int, int), optional
        Start and end of each word, as character offsets into the input text.
    """

    words: Sequence[Sequence[str]]
    lemmas: Sequence[Sequence[str]] | None = None
    spans: Sequence[Sequence[tuple[int, int]]] | None = None


class Tokenizer(Protocol):
    """A splitter of texts into words. textsom then normalizes and case-folds the words.

    Optional capability: `SupportsPretokenization`.

    Attributes
    ----------
    context_free : bool
        True if splitting a text at whitespace first does not change its words. Each distinct
        whitespace-delimited string is then tokenized only once.
    """

    context_free: bool

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> Tokens:
        """Split each text into words.

        Parameters
        ----------
        texts : sequence of str
            The texts, which may be empty.
        spans : bool
            Whether `Tokens.spans` is required.

        Returns
        -------
        Tokens
            One list of words per text.
        """


class SupportsPretokenization(Protocol):
    """A context-free `Tokenizer` whose input may be split further before it is tokenized.

    This reduces the number of distinct strings to tokenize, and must not change the words. Either
    attribute may be omitted, and defaults to the empty string.

    Attributes
    ----------
    separators : str
        ASCII characters that are never part of a word. They are treated as whitespace.
    trailing : str
        ASCII characters that never end a word. They are stripped from the end of each string.
    """

    separators: str
    trailing: str


@dataclass(frozen=True)
class Stems:
    """The output of a `Stemmer`.

    Attributes
    ----------
    terms : sequence of str
        The index term of each word.
    extra : sequence of sequence of str, optional
        For each word, additional terms that match it in a search, such as compound parts.
    are_lemmas : bool
        True if the terms are dictionary forms. Every form of a stop word is then a stop word.
    """

    terms: Sequence[str]
    extra: Sequence[Sequence[str]] | None = None
    are_lemmas: bool = False


class Stemmer(Protocol):
    """A mapping from words to index terms. It must be thread-safe."""

    def stem(self, words: Sequence[str]) -> Stems:
        """Stem each word.

        Parameters
        ----------
        words : sequence of str
            Distinct words, in Unicode NFC and lower case.

        Returns
        -------
        Stems
            One term per word.
        """


class Encoder(Protocol):
    """A mapping from documents to the vectors on which the map is trained.

    Optional capabilities: `SupportsSampleSize` and `SupportsQueryTransform`.

    Attributes
    ----------
    encodes_queries : bool
        Whether `transform` accepts text that is not a stored document, such as a query.
    semantic : bool
        True if the vectors carry information beyond the documents' terms. Search then also uses
        dense retrieval.
    """

    encodes_queries: bool
    semantic: bool

    def fit(self, sample: TextBatch) -> None:
        """Fit the encoder.

        Parameters
        ----------
        sample : TextBatch
            Distinct documents, in an order that depends only on their content.
        """

    def transform(self, batch: TextBatch) -> np.ndarray:
        """Encode documents. A document's vector must not depend on the rest of the batch.

        Parameters
        ----------
        batch : TextBatch
            The documents: `batch.texts`, the token stream `batch.stream`, and the term counts
            `batch.counts`, whose columns are `batch.stream.terms` and differ between batches.

        Returns
        -------
        ndarray of shape (document_count, dimension_count), dtype float32
            Finite vectors. A row of zeros excludes its document from the map.
        """

    def arrays(self) -> Mapping[str, np.ndarray]:
        """Export the fitted state for storage.

        Returns
        -------
        mapping of str to ndarray
            Numeric arrays that hold everything that `fit` learned.
        """

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Load a fitted state, instead of calling `fit`.

        Parameters
        ----------
        arrays : mapping of str to ndarray
            The result of an earlier call to `arrays`.
        """


class SupportsSampleSize(Protocol):
    """An `Encoder` that sets the size of its training sample.

    Attributes
    ----------
    sample_size : int or None
        Maximum number of documents passed to `fit`, or None for all distinct documents. Without
        this attribute, the maximum is 30,000.
    """

    sample_size: int | None


class SupportsLexicalEncoder(Protocol):
    """An `Encoder` that extends a built-in one, whose name is its setting `lexical_encoder`.

    A study sets it to "answers", and derives the number of topics from that encoder.

    Attributes
    ----------
    lexical_encoder : Encoder
        The built-in encoder's instance.
    """

    lexical_encoder: Encoder


class SupportsQueryTransform(Protocol):
    """An `Encoder` that encodes queries differently from documents."""

    def transform_queries(self, batch: TextBatch) -> np.ndarray:
        """Encode search queries. Without this method, `transform` encodes them.

        Parameters
        ----------
        batch : TextBatch
            The queries.

        Returns
        -------
        ndarray of shape (query_count, dimension_count), dtype float32
            Finite vectors in the same space as the documents' vectors.
        """


@dataclass(frozen=True)
class NodeTerms:
    """Term statistics of each node of a layer, or of each topic. Duplicates count once.

    Attributes
    ----------
    counts : csr_array of shape (node_count, term_count)
        Term frequencies.
    documents : csr_array of shape (node_count, term_count)
        Document frequencies, with the same sparsity pattern as `counts`.
    sizes : ndarray of shape (node_count,)
        Number of documents in each node.
    shape : (int, int) or None
        Rows and columns of the lattice, or None for sets without a lattice, such as topics.
    """

    counts: sparse.csr_array
    documents: sparse.csr_array
    sizes: np.ndarray
    shape: tuple[int, int] | None


class Labeler(Protocol):
    """A scorer of terms as keywords. It must be thread-safe.

    textsom selects the top-scoring terms and displays their surface forms.
    """

    def score(self, nodes: NodeTerms) -> sparse.csr_array:
        """Score the terms of each node.

        Parameters
        ----------
        nodes : NodeTerms
            Term statistics, which must not be modified.

        Returns
        -------
        csr_array of shape (node_count, term_count)
            Finite scores, where higher is better. Only positive entries can become keywords.
        """


class Corpus(Protocol):
    """An immutable snapshot of a collection, as seen by search.

    Attributes
    ----------
    index : Index
        The inverted index.
    analyzer : Analyzer
        The tokenizer, stemmer and stop words with which the index was built.
    encoder : Encoder or None
        The fitted encoder. None, like both maps, in a collection built without maps.
    document_map : DocumentMap or None
        The self-organizing map of the documents.
    word_map : WordMap or None
        The self-organizing map of the terms.
    """

    @property
    def index(self) -> Index: ...

    @property
    def analyzer(self) -> Analyzer: ...

    @property
    def encoder(self) -> Encoder | None: ...

    @property
    def document_map(self) -> Any: ...

    @property
    def word_map(self) -> Any: ...


@dataclass(frozen=True)
class Query:
    """A query and the top hits of its initial retrieval, for pseudo-relevance feedback.

    Attributes
    ----------
    text : str
        The query string.
    terms : mapping of str to float
        Weight of each query term that occurs in the index: 1 for a single occurrence.
    documents : ndarray of shape (hit_count,)
        Document numbers of the top hits, in rank order. Empty if the query has no hits.
    scores : ndarray of shape (hit_count,)
        Scores of `documents`.
    """

    text: str
    terms: Mapping[str, float]
    documents: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True)
class Expansion:
    """The output of an `Expander`. All weights are finite and non-negative.

    Attributes
    ----------
    terms : mapping of str to float
        Weights to add to the query, where an original query term has weight 1. Terms that are not
        in the index are ignored.
    nodes : mapping of int to float
        For nodes of the finest layer, the score boost of their documents, as a proportion of the
        top hit's score.
    words : mapping of str to float
        Like `terms`, but keyed by words or phrases as people write them, which textsom analyses.
        A document that contains one counts as a match, in facets and when sorting.
    """

    terms: Mapping[str, float] = field(default_factory=dict)
    nodes: Mapping[int, float] = field(default_factory=dict)
    words: Mapping[str, float] = field(default_factory=dict)


class Expander(Protocol):
    """A query expansion method. It must be thread-safe, and may serve several corpora.

    Optional capability: `SupportsFeedback`.
    """

    def expand(self, query: Query, corpus: Corpus) -> Expansion:
        """Propose words, terms or node boosts.

        Parameters
        ----------
        query : Query
            The query and its top hits.
        corpus : Corpus
            The snapshot that is being searched.

        Returns
        -------
        Expansion
            An empty `Expansion()` leaves the query unchanged.
        """


class SupportsFeedback(Protocol):
    """An `Expander` that derives its expansion from the top hits.

    Attributes
    ----------
    needs_hits : bool
        If true, the expander is skipped for a query without hits, and for one that names a document
        or a rare code. It runs after the expanders that do not need hits.
    """

    needs_hits: bool


class Reranker(Protocol):
    """A scorer that reorders the top hits of a search. It must be thread-safe.

    Optional capability: `SupportsRerankSettings`.
    """

    def score(self, query: str, texts: Sequence[str]) -> Sequence[float] | np.ndarray:
        """Score the relevance of texts. A text's score must not depend on the other texts.

        Parameters
        ----------
        query : str
            The query, as it was searched.
        texts : sequence of str
            For each hit, its title and its text on separate lines.

        Returns
        -------
        sequence of float
            One finite score per text, on any scale. Higher is better.
        """


class SupportsRerankSettings(Protocol):
    """A `Reranker` that controls how it is applied. Either attribute may be omitted.

    Attributes
    ----------
    depth : int
        The number of hits to rerank, from 1 to 1,000. The default is 30.
    weight : float
        The reranker's share of the final order, from 0 to 1; the rest is the search's own score.
        Both are min-max normalized. The default is 1.
    """

    depth: int
    weight: float
