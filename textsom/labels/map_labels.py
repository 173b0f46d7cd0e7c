"""Keyword extraction for a whole map: its topics, and its nodes on every layer."""

import numpy as np

from textsom.kernels.threads import thread_map
from textsom.labels.keywords import KeywordSelector
from textsom.labels.label_store import MapLabels
from textsom.labels.parameters import KEYWORD_PARAMETERS
from textsom.labels.punctuation import TextReader, verify_keywords
from textsom.labels.term_counts import aggregate_term_counts, count_document_terms
from textsom.protocols import Labeler, NodeTerms
from textsom.som.lattice import find_ancestors
from textsom.text.stream import TokenStream


class MapLabeler:
    """Extracts the keywords of every node on every layer, and then those of a set of topics.

    The nodes do not depend on the topics, so they can be labelled while topics are being fitted.

    Parameters
    ----------
    stream : TokenStream
        Distinct documents in hash order.
    nodes : ndarray of shape (document_count,)
        Each document's node on the finest layer, or -1.
    depth : int
        The index of the finest layer.
    labeler : Labeler
    jobs : int, optional
        The number of threads. It does not affect the result.
    language : str, optional
        See `extract_keywords`.
    """

    def __init__(
        self,
        stream: TokenStream,
        nodes: np.ndarray,
        depth: int,
        labeler: Labeler,
        jobs: int | None = None,
        language: str | None = None,
    ) -> None:
        self.stream = stream
        self._doc_terms = count_document_terms(stream)
        self._selector = KeywordSelector(stream, labeler, language)
        layer_terms = _count_layer_terms(self._doc_terms, nodes, depth)

        def select_layer_keywords(layer: int) -> np.ndarray:
            parameters = KEYWORD_PARAMETERS
            is_fine = layer >= parameters.fine_layer
            return self._selector.select_keywords(
                layer_terms[layer],
                find_ancestors(nodes, depth, layer),
                parameters.fine_layer_keywords if is_fine else parameters.map_keywords,
            )

        self._layer_keywords = thread_map(select_layer_keywords, range(depth, -1, -1), jobs)[::-1]

    def create_labels(
        self, doc_topics: np.ndarray, read_texts: TextReader | None = None
    ) -> MapLabels:
        """Extract the topics' keywords, and check them and the nodes' against the source texts.

        Parameters
        ----------
        doc_topics : ndarray of shape (document_count,)
            Each document's topic, or -1.
        read_texts : callable, optional
            See `extract_keywords`.

        Returns
        -------
        MapLabels
        """
        count, topic_count = KEYWORD_PARAMETERS.map_keywords, int(doc_topics.max(initial=0)) + 1
        topics = self._selector.select_keywords(
            aggregate_term_counts(self._doc_terms, doc_topics, topic_count),
            doc_topics,
            count + KEYWORD_PARAMETERS.spare_keywords,
        )
        (topics, *layer_keywords), words = verify_keywords(
            [topics, *self._layer_keywords], self.stream.words, read_texts
        )
        return MapLabels.from_word_ids([*layer_keywords, topics[:, :count]], words)


def _count_layer_terms(doc_terms: NodeTerms, nodes: np.ndarray, depth: int) -> list[NodeTerms]:
    """Count the terms of each layer's nodes from those of the layer below; the root is first."""
    layer_terms = [aggregate_term_counts(doc_terms, nodes, 4**depth, (2**depth, 2**depth))]
    for layer in reversed(range(depth)):
        parents = find_ancestors(np.arange(4 ** (layer + 1), dtype=np.int32), layer + 1, layer)
        layer_terms.append(
            aggregate_term_counts(layer_terms[-1], parents, 4**layer, (2**layer, 2**layer))
        )
    return layer_terms[::-1]
