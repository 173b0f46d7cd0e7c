"""The WEBSOM encoder: a document is a smoothed histogram over a word category map."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from textsom.encoders.sparse_rows import SparseRows, normalize_rows
from textsom.encoders.validation import check_integer, check_number
from textsom.encoders.weighting import Vocabulary, encode_documents, truncate_sample
from textsom.encoders.word_features import SpellingFeatures, restore_features
from textsom.encoders.word_map import check_word_map_settings, train_term_map
from textsom.kernels.compilation import kernel
from textsom.som.lattice import build_neighbour_table, compute_lattice_distances, get_layer_shape
from textsom.som.tree import TreeMap
from textsom.text.stream import TextBatch, TokenStream

_MAX_LAYERS = 6


@dataclass(frozen=True)
class WebsomParameters:
    """Parameters of `WebsomEncoder`. The values were set by hand.

    `centering` applies in `transform`, so changing it affects rows added to stored collections.
    """

    context_terms: int = 8_000
    spelling_terms: int = 30_000
    """The default vocabulary sizes of the two codings."""
    mean_sample_size: int = 4_000
    """The number of documents from which the mean histogram is estimated."""
    scale_smoothing: float = 0.015
    """A category is scaled by ``1 / sqrt(mean weight + scale_smoothing)``."""
    centering: float = 0.9
    """The proportion of the component along the mean histogram that is removed. It is below 1 so
    that a document equal to the mean keeps a nonzero vector."""


_PARAMETERS = WebsomParameters()


class WebsomEncoder:
    """Adds each term's tf-idf weight to its node on a word map and to the adjacent nodes.

    Frequent categories are down-weighted and most of the mean histogram is subtracted; otherwise
    all long documents would have similar vectors.

    Parameters
    ----------
    coding : {"context", "spelling"}, default "context"
        The term features of the word map. With "spelling", out-of-vocabulary words such as typos
        are assigned to a category too.
    layers : int, default 5
        The word map has ``4 ** layers`` nodes, one per output dimension.
    terms : int, optional
        The vocabulary size. The default depends on `coding`.
    blur : float, default 0.4
        The standard deviation of the Gaussian smoothing, in lattice units.
    """

    encodes_queries = True
    semantic = False

    def __init__(
        self, coding: str = "context", layers: int = 5, terms: int | None = None, blur: float = 0.4
    ) -> None:
        check_word_map_settings(
            coding, check_integer("encoder's layers", layers, _MAX_LAYERS), terms
        )
        self.coding, self.layers, self.blur = (
            coding,
            layers,
            check_number("encoder's blur", blur, 10),
        )
        self.terms = terms or (
            _PARAMETERS.context_terms if coding == "context" else _PARAMETERS.spelling_terms
        )

    def fit(self, sample: TextBatch) -> None:
        stream = truncate_sample(sample.stream)
        vocabulary = Vocabulary.from_stream(stream, self.terms)
        columns = vocabulary.find_columns(stream.terms.compute_hashes())
        terms = np.flatnonzero(columns >= 0)
        nodes, arrays = np.zeros(len(vocabulary), np.int32), vocabulary.to_arrays()
        if len(terms):
            features, _, tree, nodes[columns[terms]] = train_term_map(
                stream, terms, self.coding, self.layers, sample.jobs
            )
            if isinstance(features, SpellingFeatures):
                arrays |= features.to_arrays() | tree.to_arrays()
        node_count = 4**self.layers
        arrays |= {
            "nodes": nodes,
            "scales": np.ones(node_count, "f4"),
            "mean": np.zeros(node_count, "f4"),
        }
        self.restore(arrays)
        mean_sample = TextBatch(
            stream.take(np.arange(min(len(stream), _PARAMETERS.mean_sample_size))),
            [],
            [],
            jobs=sample.jobs,
        )
        mean = self.transform(mean_sample).sum(axis=0) / max(1, len(mean_sample))
        scales = 1 / np.sqrt(mean + _PARAMETERS.scale_smoothing)
        self.restore(arrays | {"scales": scales, "mean": normalize_rows((mean * scales)[None])[0]})

    def transform(self, batch: TextBatch) -> np.ndarray:
        stream, shape = batch.stream, get_layer_shape(self.layers)
        columns = self.vocabulary.find_columns(stream.terms.compute_hashes())
        nodes = np.append(self._arrays["nodes"], np.int32(-1))[columns]
        if "alphabet" in self._arrays:
            self._assign_unknown_terms(stream, nodes, batch.jobs)
        adjacent_nodes = build_neighbour_table(shape, diagonal=True)
        lattice_distances = compute_lattice_distances(
            np.arange(len(adjacent_nodes))[:, None], adjacent_nodes, shape
        )
        blur_weights = np.exp(-0.5 * (lattice_distances / max(self.blur, 1e-3)) ** 2).astype(
            np.float32
        )

        def project_rows(rows: SparseRows) -> np.ndarray:
            out = np.zeros((rows.row_count, len(adjacent_nodes)), np.float32)
            _accumulate_histograms(*rows, nodes, adjacent_nodes, blur_weights, out)
            _scale_and_center(
                out, self._arrays["scales"], self._arrays["mean"], _PARAMETERS.centering
            )
            return out

        terms = np.where(nodes[stream.word_terms] >= 0, stream.mask_stop_words(), np.int32(-1))
        return encode_documents(
            batch, terms, self.weights[columns], True, project_rows, len(adjacent_nodes)
        )

    def _assign_unknown_terms(
        self, stream: TokenStream, nodes: np.ndarray, jobs: int | None
    ) -> None:
        """Fill in the -1 entries of `nodes` from the spelling of the terms."""
        used_terms = np.unique(stream.word_terms[stream.count_words() > 0])
        unknown_terms = used_terms[nodes[used_terms] < 0]
        if len(unknown_terms):
            vectors = restore_features(self._arrays).encode(stream, unknown_terms)
            nodes[unknown_terms] = TreeMap.from_arrays(self._arrays).assign(vectors, jobs)[0]

    def arrays(self) -> Mapping[str, np.ndarray]:
        return self._arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays, self.vocabulary = arrays, Vocabulary.from_arrays(arrays)
        idf = self.vocabulary.compute_idf()
        # Column -1 is an out-of-vocabulary term. It is more likely a typo than a rare word, so it
        # gets the frequency-weighted mean idf.
        mean_idf = np.average(idf, weights=self.vocabulary.document_frequencies) if len(idf) else 1
        self.weights = np.append(idf, np.float32(mean_idf))


@kernel
def _accumulate_histograms(
    starts: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    nodes: np.ndarray,
    adjacent_nodes: np.ndarray,
    blur_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            node = nodes[terms[entry]]
            out[row, node] += values[entry]
            for j in range(adjacent_nodes.shape[1]):
                if adjacent_nodes[node, j] >= 0:
                    out[row, adjacent_nodes[node, j]] += values[entry] * blur_weights[node, j]


@kernel
def _scale_and_center(
    histograms: np.ndarray, scales: np.ndarray, mean: np.ndarray, centering: float
) -> None:
    for row in histograms:
        projection = 0.0
        for j in range(len(row)):
            row[j] *= scales[j]
            projection += row[j] * mean[j]
        for j in range(len(row)):
            row[j] -= centering * projection * mean[j]
