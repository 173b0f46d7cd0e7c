"""The classifiers' features: blocks of tf-idf weighted n-grams, and the document vector."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from textsom.classifiers.ngrams import NgramBlock, assign_ids, extract_ngrams, weight_ngrams
from textsom.classifiers.svm import Features
from textsom.kernels.string_arrays import compute_row_starts
from textsom.storage.schema import Key
from textsom.text.stream import TokenStream


@dataclass(frozen=True)
class FeatureParameters:
    """Constants of `FeatureSpace`.

    The weights are round values, one set for all data, compared with a few alternatives on the
    corpora of benchmarks/classifiers.py.

    Attributes
    ----------
    block_weights : tuple of float
        The norms of the blocks: terms, term bigrams, character n-grams, the title's terms, and
        the terms and bigrams of the lead.
    vector_weight : float
        The norm of the document vector.
    idf_exponent : float
        Below 1, it weights frequent n-grams more, which few labelled rows estimate better.
    variance_exponent : float
        Each vector dimension is scaled by this power of its mean square. The classifier thus
        prefers the directions in which documents cluster (Chapelle et al., 2003).
    max_block_size : int
        A block has at most this many features, the most frequent ones.
    documents_per_occurrence, max_frequency_threshold : int
        Except for terms, a feature must occur in more than one of this many documents, or in more
        than `max_frequency_threshold` documents. Rarer ones only dilute a block's norm.
    """

    block_weights: tuple[float, ...] = (0.7, 0.8, 1.1, 0.5, 0.7)
    vector_weight: float = 0.8
    idf_exponent: float = 0.7
    variance_exponent: float = 0.35
    max_block_size: int = 20_000
    documents_per_occurrence: int = 4_000
    max_frequency_threshold: int = 2


FEATURES = FeatureParameters()


@dataclass(frozen=True)
class FeatureSpace:
    """The vocabulary of a classifier. Create one with `fit_feature_space`.

    Attributes
    ----------
    hashes : ndarray of shape (ngram_count,)
        The hash of each n-gram, block by block.
    idf : ndarray of shape (ngram_count,)
    block_starts : ndarray of shape (block_count + 1,)
    block_weights : ndarray of shape (block_count + 1,)
        The norm of each block, then that of the document vector.
    vector_scales : ndarray of shape (dimensions,)
        The factor of each dimension of the document vector; empty without vectors.
    """

    hashes: Annotated[np.ndarray, Key("hashes")]
    idf: Annotated[np.ndarray, Key("idf")]
    block_starts: Annotated[np.ndarray, Key("block_starts")]
    block_weights: Annotated[np.ndarray, Key("block_weights")]
    vector_scales: Annotated[np.ndarray, Key("vector_scales")]

    def transform(self, stream: TokenStream, vectors: np.ndarray | None) -> Features:
        """Return a row of features for each document. The last column is the constant 1."""
        blocks = extract_ngrams(stream)
        for index, block in enumerate(blocks):
            start, end = self.block_starts[index : index + 2].tolist()
            ids = assign_ids(np.append(self.hashes[start:end], block.ngrams))[end - start :]
            blocks[index] = block._replace(ngrams=np.where(ids < end - start, ids + start, -1))
        return self.compute_features(blocks, vectors)

    def compute_features(self, blocks: list[NgramBlock], vectors: np.ndarray | None) -> Features:
        """Return the features of `blocks`, whose n-grams are columns, and of `vectors`."""
        idf, weights = np.array(self.idf), np.array(self.block_weights)  # the stored are read-only
        starts, columns, values, squared_norms = weight_ngrams(blocks, idf, weights)
        dense_values = np.ones((len(squared_norms), len(self.vector_scales) + 1), np.float32)
        if vectors is not None:
            scaled_vectors = vectors * self.vector_scales
            norms = np.sqrt(np.square(scaled_vectors).sum(axis=1))
            scales = weights[-1] / np.where(norms > 0, norms, 1)
            np.multiply(scaled_vectors, scales[:, None], out=dense_values[:, :-1])
            squared_norms += (norms > 0) * np.square(weights[-1])
        dense_columns = np.arange(dense_values.shape[1], dtype=np.int32) + len(idf)
        return Features(
            starts, columns, values, dense_columns, dense_values.ravel(), squared_norms + 1
        )


def fit_feature_space(
    stream: TokenStream, vectors: np.ndarray | None
) -> tuple[FeatureSpace, Features]:
    """Select and weight the n-grams of documents, labelled or not; also return their features."""
    blocks, block_hashes = [], list[np.ndarray]()
    for block in extract_ngrams(stream):
        ids = assign_ids(block.ngrams)
        blocks.append(block._replace(ngrams=ids + sum(map(len, block_hashes))))
        block_hashes.append(np.empty(ids.max(initial=-1) + 1, np.uint64))
        block_hashes[-1][ids] = block.ngrams
    hashes, starts = np.concatenate(block_hashes), compute_row_starts([*map(len, block_hashes)])
    ones = np.ones(len(hashes) + len(blocks), np.float32)
    frequencies = np.bincount(weight_ngrams(blocks, ones, ones)[1], minlength=len(hashes))
    selections = _select_ngrams(hashes, frequencies, starts, len(stream))
    selected_ids, columns = np.concatenate(selections), np.full(len(hashes), -1, np.int32)
    columns[selected_ids] = np.arange(len(selected_ids))
    idf = 1 + np.log((len(stream) + 1) / (frequencies[selected_ids] + 1))
    squares = np.empty(0) if vectors is None else np.square(vectors, dtype=np.float32).mean(axis=0)
    space = FeatureSpace(
        hashes[selected_ids],
        (idf**FEATURES.idf_exponent).astype(np.float32),
        compute_row_starts([*map(len, selections)]),
        np.array([*FEATURES.block_weights, FEATURES.vector_weight], np.float32),
        (squares**FEATURES.variance_exponent).astype(np.float32),
    )
    blocks = [block._replace(ngrams=columns.take(block.ngrams)) for block in blocks]
    return space, space.compute_features(blocks, vectors)


def _select_ngrams(
    hashes: np.ndarray, frequencies: np.ndarray, block_starts: np.ndarray, document_count: int
) -> list[np.ndarray]:
    """Return the indices of each block's features, by descending document frequency."""
    rare_frequency = document_count // FEATURES.documents_per_occurrence
    threshold, selections = min(rare_frequency, FEATURES.max_frequency_threshold), []
    for index, (start, end) in enumerate(pairwise(block_starts)):
        ids = start + np.flatnonzero(frequencies[start:end] > (threshold if index else 0))
        ids = ids[np.argsort(hashes[ids])]
        order = np.argsort(-frequencies[ids], kind="stable")
        selections.append(ids[order[: FEATURES.max_block_size]])
    return selections
