"""The word category map: a TS-SOM of term feature vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from textsom.encoders.sparse_rows import normalize_rows
from textsom.encoders.validation import check_integer
from textsom.encoders.word_features import (
    ContextFeatures,
    SpellingFeatures,
    restore_features,
    select_most_frequent,
)
from textsom.errors import create_unknown_name_error
from textsom.kernels.string_arrays import StringArray
from textsom.som.lattice import find_ancestors
from textsom.som.message_length import choose_layer
from textsom.som.quality import find_two_bmus
from textsom.som.tree import TreeMap, train_and_assign
from textsom.text.surface_forms import select_surface_forms
lazy from textsom.text.stream import TokenStream

CODINGS = ("context", "spelling")
_MAX_LAYERS = 8
_MAX_TERMS = 1_000_000
_QUANTIZATION_SCALE = 127
"""Vectors are stored as int8, so that their dot products are exact on every platform."""


@dataclass(frozen=True)
class WordMapParameters:
    """Parameters of `fit_word_map` and of the neighbor search. The values were set by hand."""

    max_context_terms: int = 10_000
    max_spelling_terms: int = 200_000
    """Upper bounds of the default vocabulary size, by coding."""
    min_context_count: int = 4
    min_terms: int = 400
    """Terms with fewer than `min_context_count` occurrences are used only to reach `min_terms`."""
    terms_per_node: int = 6
    """Determines the default number of layers."""
    max_exhaustive_nodes: int = 1024
    """Up to this map size, context vectors are assigned by exhaustive best-matching-unit search."""
    search_radius: int = 3
    similar_node_count: int = 32
    """Neighbors are sought within `search_radius`, and in this many most similar nodes."""


_PARAMETERS = WordMapParameters()


@dataclass(frozen=True)
class WordMap:
    """A fitted word category map.

    Attributes
    ----------
    tree : TreeMap
    features : ContextFeatures or SpellingFeatures
        Computes the vectors of terms that are not on the map.
    terms : StringArray
        The mapped terms, sorted.
    surface_forms : StringArray
        The display form of each term.
    counts : ndarray of shape (term_count,)
        Occurrences in the training documents.
    nodes : ndarray of shape (term_count,)
        Each term's node on the finest layer.
    vectors : ndarray of shape (term_count, dimensions), dtype int8
        Quantized feature vectors.
    """

    tree: TreeMap
    features: ContextFeatures | SpellingFeatures
    terms: StringArray
    surface_forms: StringArray
    counts: np.ndarray
    nodes: np.ndarray
    vectors: np.ndarray

    @property
    def layer(self) -> int:
        """The finest layer, to which `nodes` refers."""
        return self.tree.depth

    @cached_property
    def default_layer(self) -> int:
        """The layer with the minimum message length, but at least 4 x 4 if the map has that."""
        vectors = normalize_rows(self.vectors.astype(np.float32))
        return max(choose_layer(self.tree, vectors, self.nodes).layer, min(2, self.layer))

    @property
    def coding_name(self) -> str:
        return CODINGS[isinstance(self.features, SpellingFeatures)]

    @cached_property
    def _prototypes(self) -> np.ndarray:
        return self.tree.get_prototypes()

    def find_neighbors(self, term: str, k: int = 10) -> list[tuple[int, float]]:
        """Find the most similar terms in the map neighborhood of a term.

        Parameters
        ----------
        term : str
        k : int, default 10
            The maximum number of neighbors.

        Returns
        -------
        list of (int, float)
            Indices into `terms` with their cosine similarities, in descending order. Empty if
            `term` is not on the map, unless the map uses spelling features.
        """
        term_index = self.terms.find([term])[0]
        if term_index >= 0:
            return self._rank_neighbors(
                self.vectors[term_index], int(self.nodes[term_index]), k, term_index
            )
        if isinstance(self.features, SpellingFeatures):
            return self.find_vector_neighbors(self.features.encode_strings([term])[0], k)[1]
        return []

    def find_vector_neighbors(
        self, vector: np.ndarray, k: int = 10
    ) -> tuple[int, list[tuple[int, float]]]:
        """Return the node and the `k` neighbors of the feature vector of an unmapped term."""
        node = int(self.tree.assign(vector[None], jobs=1)[0][0])
        return node, self._rank_neighbors(_quantize_vectors(vector[None])[0], node, k, -1)

    def _rank_neighbors(
        self, vector: np.ndarray, node: int, k: int, excluded_index: int
    ) -> list[tuple[int, float]]:
        """Rank the terms near `node` by cosine, widening the radius until there are `k`.

        A 2-D map splits some word classes, so the nodes most similar to `vector` are searched too.
        """
        side = self.tree.get_shape()[1]
        distances = np.maximum(
            abs(self.nodes // side - node // side), abs(self.nodes % side - node % side)
        )
        similarities = np.einsum("ij,j->i", self._prototypes, vector.astype(np.float32))
        distances[
            np.isin(
                self.nodes,
                np.argsort(-similarities, kind="stable")[: _PARAMETERS.similar_node_count],
            )
        ] = 0
        radius = max(
            _PARAMETERS.search_radius, int(np.bincount(distances).cumsum().searchsorted(k + 1))
        )
        candidates = np.flatnonzero(
            (distances <= radius) & (np.arange(len(distances)) != excluded_index)
        )
        candidate_vectors, query_vector = (
            self.vectors[candidates].astype(np.int32),
            vector.astype(np.int32),
        )
        cosines = (
            candidate_vectors
            @ query_vector
            / np.sqrt((candidate_vectors**2).sum(axis=1) * float(query_vector @ query_vector))
        )
        order = np.lexsort((candidates, -self.counts[candidates], -cosines))[:k]
        return list(zip(candidates[order].tolist(), cosines[order].tolist(), strict=True))

    def list_node_words(self, layer: int | None = None, count: int = 5) -> list[list[str]]:
        """Return each node's `count` most frequent words; `layer` defaults to `default_layer`."""
        layer = self.default_layer if layer is None else layer
        nodes = find_ancestors(self.nodes, self.layer, layer).tolist()
        words: list[list[str]] = [[] for _ in range(4**layer)]
        for term_index in np.argsort(-self.counts, kind="stable").tolist():
            if len(words[nodes[term_index]]) < count:
                words[nodes[term_index]].append(self.surface_forms[term_index])
        return words

    def to_arrays(self) -> dict[str, np.ndarray]:
        term_arrays = {"counts": self.counts, "nodes": self.nodes, "vectors": self.vectors}
        strings = self.terms.to_arrays("terms") | self.surface_forms.to_arrays("spellings")
        return self.tree.to_arrays() | self.features.to_arrays() | strings | term_arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> WordMap:
        return cls(
            TreeMap.from_arrays(arrays),
            restore_features(arrays),
            StringArray.from_arrays(arrays, "terms"),
            StringArray.from_arrays(arrays, "spellings"),
            arrays["counts"],
            arrays["nodes"],
            arrays["vectors"],
        )


def check_word_map_settings(
    coding: str = "context", layers: int | None = None, terms: int | None = None
) -> None:
    """Raise `InputError` for settings that `fit_word_map` would reject, without fitting."""
    if coding not in CODINGS:
        raise create_unknown_name_error("coding of words", str(coding), CODINGS)
    if layers is not None:
        check_integer("word map's layers", layers, _MAX_LAYERS)
    if terms is not None:
        check_integer("word map's terms", terms, _MAX_TERMS)


def fit_word_map(
    stream: TokenStream,
    *,
    coding: str = "context",
    layers: int | None = None,
    terms: int | None = None,
    jobs: int | None = None,
) -> WordMap | None:
    """Train a word category map on the most frequent terms, excluding stop words.

    Parameters
    ----------
    stream : TokenStream
        Distinct documents, in an order that depends only on their content.
    coding : {"context", "spelling"}, default "context"
        The term features.
    layers : int, optional
        The map has ``4 ** layers`` nodes. The default depends on the number of terms.
    terms : int, optional
        The vocabulary size. The default depends on the term frequencies.
    jobs : int, optional
        The number of threads; all cores by default.

    Returns
    -------
    WordMap or None
        None if there are fewer than two terms.
    """
    check_word_map_settings(coding, layers, terms)
    word_counts = np.where(stream.word_stops, 0, stream.count_words())
    counts = np.bincount(stream.word_terms, word_counts, len(stream.terms)).astype(np.int64)
    if terms is None:
        terms = _choose_vocabulary_size(counts, coding)
    term_ids = select_most_frequent(counts, terms)
    if len(term_ids) < 2:
        return None
    if layers is None:
        layers = min(
            max(1, round(np.log(len(term_ids) / _PARAMETERS.terms_per_node) / np.log(4))),
            _MAX_LAYERS,
        )
    features, vectors, tree, nodes = train_term_map(stream, term_ids, coding, layers, jobs)
    if coding == "context" and 4**layers <= _PARAMETERS.max_exhaustive_nodes:
        # Tree search misses the best-matching unit for about 2% of terms, which splits classes.
        nodes = find_two_bmus(vectors, tree.get_prototypes(), jobs)[0][:, 0].copy()
    word_ids = select_surface_forms(
        stream, word_counts * np.isin(stream.word_terms, term_ids)
    ).by_term[term_ids]
    term_strings, surface_forms = stream.terms.take(term_ids), stream.words.take(word_ids)
    return WordMap(
        tree,
        features,
        term_strings,
        surface_forms,
        counts[term_ids],
        nodes,
        _quantize_vectors(vectors),
    )


def _choose_vocabulary_size(term_counts: np.ndarray, coding: str) -> int:
    if coding == "context":
        min_count, max_terms = _PARAMETERS.min_context_count, _PARAMETERS.max_context_terms
    else:
        min_count, max_terms = 1, _PARAMETERS.max_spelling_terms
    eligible_count = int(np.count_nonzero(term_counts >= min_count))
    return min(max(eligible_count, _PARAMETERS.min_terms), max_terms)


def train_term_map(
    stream: TokenStream, terms: np.ndarray, coding: str, layers: int, jobs: int | None
) -> tuple[ContextFeatures | SpellingFeatures, np.ndarray, TreeMap, np.ndarray]:
    """Return the feature extractor, and the vectors, TS-SOM and nodes of the term ids `terms`."""
    features = (
        ContextFeatures() if coding == "context" else SpellingFeatures.fit(stream.terms.take(terms))
    )
    vectors = features.encode(stream, terms, jobs)
    tree, nodes, _ = train_and_assign(vectors, layers, jobs=jobs)
    return features, vectors, tree, nodes


def _quantize_vectors(vectors: np.ndarray) -> np.ndarray:
    return np.rint(
        vectors * (_QUANTIZATION_SCALE / np.abs(vectors).max(axis=1, keepdims=True))
    ).astype(np.int8)
